using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.IO.Enumeration;
using System.Linq;

namespace Etp;

/// <summary>Finds what SolutionDir may be when a project is built through a solution.</summary>
internal static class Solutions
{
    private static readonly string[] Extensions = { ".sln", ".slnx" };

    /// <summary>The same folders as probe.rs leaves out.</summary>
    private static readonly string[] NotSearched = { ".git", "bin", "node_modules", "obj" };

    private static readonly ConcurrentDictionary<string, Lazy<List<string>>> ByRepository = new();

    /// <summary>Of the solutions above the project, and of all others that list it.</summary>
    public static List<string> Folders(Workspace workspace, string project, ISet<string> probes)
    {
        var all = ByRepository.GetOrAdd(workspace.RepositoryRoot, root => new(() => Below(root))).Value;
        var above = all.Where(file => project.StartsWith(FolderOf(file), Workspace.PathCase)).ToList();
        var aside = all.Except(above).ToList();
        probes.UnionWith(aside);
        probes.UnionWith(Extensions.Select(extension => $"{workspace.RepositoryRoot}/**/*{extension}"));
        return above.Concat(aside.Where(file => Lists(file, project))).Select(FolderOf)
            .DefaultIfEmpty(workspace.Folder + Path.DirectorySeparatorChar).Distinct().ToList();
    }

    private static string FolderOf(string file) => Path.GetDirectoryName(file) + Path.DirectorySeparatorChar;

    private static bool Lists(string solution, string project) =>
        File.Exists(File.ResolveLinkTarget(solution, returnFinalTarget: true)?.FullName ?? solution)
        && File.ReadAllText(solution).Contains(Path.GetFileName(project), StringComparison.OrdinalIgnoreCase);

    private static List<string> Below(string root) => new FileSystemEnumerable<string>(
        root,
        (ref FileSystemEntry entry) => entry.ToFullPath(),
        new EnumerationOptions { RecurseSubdirectories = true, AttributesToSkip = 0 })
    {
        ShouldIncludePredicate = (ref FileSystemEntry entry) =>
            !entry.IsDirectory && Extensions.Contains(Path.GetExtension(entry.FileName).ToString(), Facts.AnyCase),
        ShouldRecursePredicate = (ref FileSystemEntry entry) =>
            !entry.Attributes.HasFlag(FileAttributes.ReparsePoint) && !NotSearched.Contains(entry.FileName.ToString()),
    }.OrderBy(file => file, StringComparer.Ordinal).ToList();
}
