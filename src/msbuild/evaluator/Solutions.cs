using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Etp;

/// <summary>Finds what SolutionDir may be when a project is built through a solution.</summary>
internal static class Solutions
{
    private static readonly string[] Wildcards = { "*.sln", "*.slnx" };

    /// <summary>Of the solutions above the project, and of those one folder aside that list it.</summary>
    public static List<string> Folders(Workspace workspace, string project, ISet<string> probes)
    {
        var solutions = new List<string>();
        for (var folder = Path.GetDirectoryName(project);
            folder != null && workspace.InRepository(folder);
            folder = Path.GetDirectoryName(folder))
        {
            var aside = Directory.EnumerateDirectories(folder).SelectMany(In).ToList();
            solutions.AddRange(In(folder));
            solutions.AddRange(aside.Where(file => Lists(file, project)));
            probes.UnionWith(aside);
            probes.UnionWith(Wildcards.SelectMany(name => new[] { $"{folder}/{name}", $"{folder}/*/{name}" }));
        }
        return solutions.Select(file => Path.GetDirectoryName(file)!).DefaultIfEmpty(workspace.Folder)
            .Select(folder => folder + Path.DirectorySeparatorChar).Distinct().ToList();
    }

    private static bool Lists(string solution, string project) =>
        File.Exists(File.ResolveLinkTarget(solution, returnFinalTarget: true)?.FullName ?? solution)
        && File.ReadAllText(solution).Contains(Path.GetFileName(project), StringComparison.OrdinalIgnoreCase);

    private static IEnumerable<string> In(string folder) => Wildcards.SelectMany(name =>
        Directory.EnumerateFiles(folder, name, new EnumerationOptions { MatchCasing = MatchCasing.CaseInsensitive }));
}
