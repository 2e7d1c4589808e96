using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using Microsoft.Build.Evaluation;
using Microsoft.Build.Exceptions;
using Microsoft.Build.Globbing;

namespace Etp;

// The files that an evaluation owns or reads.
internal sealed partial class Facts
{
    private static readonly string[] SdkFileTypes =
        { "Compile", "Content", "None", "EmbeddedResource", "AdditionalFiles" };
    private static readonly HashSet<string> NotFiles = new(StringComparer.OrdinalIgnoreCase)
    {
        "AssemblyAttribute", "AssemblyMetadata", "CompilerVisibleItemMetadata", "CompilerVisibleProperty", "Folder",
        "FrameworkReference", "GlobalPackageReference", "InternalsVisibleTo", "PackageDownload", "PackageReference",
        "PackageVersion", "ProjectCapability", "ProjectReference", "RuntimeHostConfigurationOption", "Service",
        "SourceRoot", "Using",
    };
    private static readonly Regex ThisFile = new(@"(?i)\$\(MSBuildThisFile(Directory|FullPath|Name|)\)");
    private static readonly Regex ItemExpression = new(@"@\((?:'[^']*'|\([^()]*\)|[^'()])*\)");

    /// <summary>Absolute paths and wildcards.</summary>
    public IEnumerable<string> Probes()
    {
        var written = OwnFiles.SelectMany(file => file.Probes
            .SelectMany(text => Paths(file, text))
            .SelectMany(path => new[] { Full(path), Workspace.Resolve(file.Xml.DirectoryPath, path) }));
        var types = OwnFiles.SelectMany(file => file.ReusedTypes).Append("ProjectReference").ToHashSet(AnyCase);
        var listed = globs.Value.Where(glob => types.Contains(glob.ItemElement.ItemType));
        return written.Concat(listed.SelectMany(Includes));
    }

    private static string TypeName(string itemType) =>
        SdkFileTypes.FirstOrDefault(known => AnyCase.Equals(known, itemType)) ?? itemType;

    /// <summary>An escaped semicolon is a part of a name, so it is hidden until the list is split.</summary>
    private IEnumerable<string> Paths(BuildFile file, string text) =>
        Split(Expand(file, text.Replace("%3B", "\u0001", StringComparison.OrdinalIgnoreCase)))
            .Select(path => path.Replace('\u0001', ';'));

    /// <summary>With the properties filled in that depend on which file holds the text.</summary>
    private static string Placed(BuildFile file, string text) => ThisFile.Replace(text, match =>
        ProjectCollection.Escape(match.Groups[1].Value.ToUpperInvariant() switch
        {
            "DIRECTORY" => file.Xml.DirectoryPath + "/",
            "FULLPATH" => file.Xml.FullPath,
            "NAME" => Path.GetFileNameWithoutExtension(file.Xml.FullPath),
            _ => Path.GetFileName(file.Xml.FullPath),
        }));

    /// <summary>Items are left out, since they are reported by themselves.</summary>
    private string Expand(BuildFile file, string text)
    {
        try
        {
            var here = Placed(file, ItemExpression.Replace(text, ""));
            return project.ExpandString(Regex.Replace(here, @"%\([\w.]+\)", "*"));
        }
        catch (InvalidProjectFileException)
        {
            // Text under a false condition, or in a target, need not expand at this point.
            return "";
        }
    }

    /// <summary>Those that no wildcard found.</summary>
    private IEnumerable<ProjectItem> NamedItems(string type)
    {
        bool IsFound(ProjectItem item) => globsByElement.Value[item.Xml].Any(glob =>
            !item.Xml.Include.Contains(';') || glob.MsBuildGlob.IsMatch(item.EvaluatedInclude));
        return project.GetItems(type).Where(item =>
            (SdkFileTypes.Contains(type) || ownXml.Contains(item.Xml.ContainingProject)) && !IsFound(item));
    }

    private IEnumerable<JsonNode> Items() =>
        from type in project.ItemTypes
        where !NotFiles.Contains(type)
        from item in NamedItems(type)
        let path = Full(item.GetMetadataValue("HintPath") is { Length: > 0 } hint ? hint : item.EvaluatedInclude)
        where workspace.InRepository(path) || type == "Compile"
        select new JsonObject
        {
            ["ItemType"] = TypeName(type),
            ["Path"] = workspace.Relative(path),
            ["Copied"] = BuildFile.MeansCopy(item.GetMetadataValue("CopyToOutputDirectory")) || TargetsCopy(type),
        };

    private IEnumerable<string> Includes(GlobResult glob) => InRepository(glob.IncludeGlobs);

    private IEnumerable<string> InRepository(IEnumerable<string> patterns) =>
        patterns.Select(pattern => Full(ProjectCollection.Unescape(pattern))).Where(workspace.InRepository);

    private JsonNode Glob(GlobResult glob)
    {
        var type = glob.ItemElement.ItemType;
        var include = Includes(glob).Select(workspace.Relative).ToList();
        var byDefinition = project.ItemDefinitions.TryGetValue(type, out var definition)
            && BuildFile.MeansCopy(definition.GetMetadataValue("CopyToOutputDirectory"));
        var copiesAll = byDefinition || glob.ItemElement.Metadata.Any(BuildFile.IsCopying) || TargetsCopy(type);
        var updated = from file in files
                      from update in file.CopyingUpdates
                      where AnyCase.Equals(update.ItemType, type)
                      let named = Paths(file, update.Update).Select(Full).Select(workspace.Relative)
                      from pattern in update.Update.Contains("@(") ? include : named
                      select pattern;
        return new JsonObject
        {
            ["ItemType"] = TypeName(type),
            ["Include"] = Strings(include),
            ["Exclude"] = Strings(InRepository(glob.Excludes.Concat(glob.Removes)).Select(workspace.Relative)),
            ["Copy"] = Strings(copiesAll ? include : updated),
        };
    }

    private bool TargetsCopy(string itemType) => OwnFiles.Any(file => file.TargetsCopy(itemType));

    /// <summary>What targets add to the compilation, but for what the build itself writes.</summary>
    private IEnumerable<JsonNode> SourcesInTargets()
    {
        var written = new[] { "BaseIntermediateOutputPath", "IntermediateOutputPath", "BaseOutputPath" }
            .Select(Property).Where(folder => folder.Length > 0).Select(folder => Full(folder + "/"));
        return from file in OwnFiles
               from item in file.ItemsInTargets
               where AnyCase.Equals(item.ItemType, "Compile") && !item.Include.Contains("%(")
               from path in InRepository(PathsInTarget(file, item.Include))
               where path.EndsWith(".cs", Workspace.PathCase)
               where !written.Any(folder => path.StartsWith(folder, Workspace.PathCase))
               let exclude = InRepository(Paths(file, item.Exclude).Concat(written.Select(folder => folder + "**")))
               select new JsonObject
               {
                   ["ItemType"] = "Compile",
                   ["Include"] = new JsonArray(workspace.Relative(path)),
                   ["Exclude"] = Strings(exclude.Select(workspace.Relative)),
                   ["Copy"] = new JsonArray(),
               };
    }
}
