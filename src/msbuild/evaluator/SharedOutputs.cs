using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Text.Json.Nodes;
using Microsoft.Build.Execution;
using Microsoft.Build.Graph;

namespace Etp;

/// <summary>Finds the projects that one build would build more than once into the same folder.</summary>
internal static class SharedOutputs
{
    private static readonly string[] FolderProperties = { "OutDir", "IntermediateOutputPath" };

    public static void Run(string requestFile, Stream output)
    {
        using var document = JsonDocument.Parse(File.ReadAllBytes(requestFile));
        var workspace = document.RootElement.GetProperty("Workspace").ToString();
        var graph = new ProjectGraph(Requested.All(document.RootElement)
            .Select(root => new ProjectGraphEntryPoint(Workspace.Resolve(workspace, root.Path), root.Properties)));
        var shared = graph.ProjectNodes.Select(node => node.ProjectInstance)
            .Where(build => build.GetPropertyValue("IsCrossTargetingBuild") != "true")
            .SelectMany(build => Folders(build).Select(folder => (Key: (build.FullPath, Folder: folder), Build: build)))
            .GroupBy(use => use.Key, use => use.Build)
            .Where(builds => builds.Count() > 1)
            .OrderBy(builds => builds.Key)
            .Select(builds => new JsonObject
            {
                ["Project"] = Path.GetRelativePath(workspace, builds.Key.FullPath),
                ["Folder"] = Path.GetRelativePath(workspace, builds.Key.Folder),
                ["Properties"] = Facts.Strings(DifferingProperties(builds)),
            });
        Evaluator.Print(output, "SharedOutputs", new JsonArray(shared.ToArray<JsonNode?>()));
    }

    private static IEnumerable<string> Folders(ProjectInstance build) =>
        FolderProperties.Select(build.GetPropertyValue)
            .Where(folder => folder.Length > 0)
            .Select(folder => Path.TrimEndingDirectorySeparator(Workspace.Resolve(build.Directory, folder)))
            .Distinct();

    /// <summary>Only the names, since a value may be a secret.</summary>
    private static IEnumerable<string> DifferingProperties(IEnumerable<ProjectInstance> builds)
    {
        static string? Value(ProjectInstance build, string name) =>
            build.GlobalProperties.TryGetValue(name, out var value) ? value : null;
        return builds.SelectMany(build => build.GlobalProperties.Keys)
            .Where(name => builds.Select(build => Value(build, name)).Distinct().Count() > 1);
    }
}
