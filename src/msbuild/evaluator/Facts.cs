using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using Microsoft.Build.Construction;
using Microsoft.Build.Evaluation;

namespace Etp;

/// <summary>Reads one evaluation, in the shapes of model/project.rs.</summary>
internal sealed partial class Facts
{
    public static readonly string[] PropertyNames =
    {
        "AssemblyName", "CentralPackageTransitivePinningEnabled", "Configuration", "DefineConstants",
        "DisableImplicitFrameworkDefines", "EnableMSTestRunner", "EnableNUnitRunner", "ImplicitUsings",
        "IsRoslynComponent", "IsTestProject", "IsTestingPlatformApplication", "LangVersion",
        "ManagePackageVersionsCentrally", "Nullable", "OutputType", "RestorePackagesWithLockFile", "RootNamespace",
        "RuntimeIdentifier", "TargetFramework", "TargetFrameworkIdentifier", "TargetFrameworkVersion",
        "TargetPlatformIdentifier", "TargetPlatformVersion", "UseMicrosoftTestingPlatformRunner", "UseVSTest", "UseWPF",
        "UseWindowsForms", "UsingMicrosoftNETSdk", "UsingMicrosoftNETSdkRazor", "UsingMicrosoftNETSdkWeb",
        "CodePage", "PackageId",
    };

    public static readonly StringComparer AnyCase = StringComparer.OrdinalIgnoreCase;

    private static readonly Regex ShapingProperty =
        new("(?i)^(DefineConstants|ImplicitUsings|TargetFrameworks?|EnableDefault.*|.*ItemExcludes)$");
    private static readonly Regex TestPackage =
        new(@"(?i)^(Microsoft\.NET\.Test\.Sdk|MSTest|TUnit|xunit(\.v3)?(\.core|\.mtp-.*)?)$");

    private readonly Workspace workspace;
    private readonly Project project;
    private readonly List<BuildFile> files;
    private readonly Lazy<List<GlobResult>> globs;
    private readonly Lazy<ILookup<ProjectItemElement, GlobResult>> globsByElement;
    private readonly HashSet<ProjectRootElement> ownXml;

    public Facts(Workspace workspace, Project project, List<BuildFile> files)
    {
        (this.workspace, this.project, this.files) = (workspace, project, files);
        var types = files.SelectMany(file => file.GlobTypes).Distinct(AnyCase);
        globs = new(() => types.SelectMany(project.GetAllGlobs).Where(glob => Includes(glob).Any()).ToList());
        globsByElement = new(() => globs.Value.ToLookup(glob => glob.ItemElement));
        ownXml = OwnFiles.Select(file => file.Xml).ToHashSet();
    }

    private IEnumerable<BuildFile> OwnFiles => files.Where(file => file.IsOwn);

    public static JsonArray Strings(IEnumerable<string> texts) =>
        List(texts.Distinct().Select(text => (JsonNode)text!));

    /// <summary>Empty unless this is the outer evaluation of a project with several.</summary>
    public List<string> Frameworks() =>
        Property("TargetFramework").Length > 0 ? new() : Split(Property("TargetFrameworks")).Distinct(AnyCase).ToList();

    /// <summary>Whether the repository's files read an IsTestProject that only a restore would turn on.</summary>
    public bool AwaitsTestProperties() => !IsTrue(Property("IsTestProject"))
        && OwnFiles.Any(file => file.ShapingProperties.Contains("IsTestProject"))
        && project.GetItems("PackageReference").Any(item => TestPackage.IsMatch(item.EvaluatedInclude));

    /// <summary>Null unless the repository's files read a SolutionDir that a solution would overrule.</summary>
    public string? AssumedSolutionFolder() => !project.GlobalProperties.ContainsKey("SolutionDir")
        && OwnFiles.Any(file => file.Variables.Contains("SolutionDir", AnyCase)) ? Full(Property("SolutionDir")) : null;

    public IEnumerable<string> OtherConfigurations()
    {
        var current = Property("Configuration");
        bool Matters(string name) =>
            ShapingProperty.IsMatch(name) || OwnFiles.Any(file => file.ShapingProperties.Contains(name));
        if (!OwnFiles.Any(file => file.VariesFrom(current, Matters)))
        {
            return Array.Empty<string>();
        }
        var named = OwnFiles.SelectMany(file => file.Configurations).Concat(Split(Property("Configurations")));
        return named.Append("Release").Except(new[] { current }, AnyCase);
    }

    public JsonObject Describe(bool isDefault, string sdk, Facts started) => new()
    {
        ["IsDefault"] = isDefault,
        ["Properties"] = new JsonObject(
            PropertyNames.Where(IsReported).Select(name => KeyValuePair.Create(name, (JsonNode?)Property(name)))),
        ["Sdks"] = Strings(project.Imports.Select(import => import.ImportingElement.Sdk).Append(sdk).SelectMany(Split)),
        ["Assembly"] = Relative(Property("TargetPath")) ?? "",
        ["RestoreFolder"] = Relative(Property("MSBuildProjectExtensionsPath")) ?? "",
        ["RunSettings"] = Relative(started.RunSettingsFile ?? ""),
        ["Start"] = started.Start(),
        ["PlatformVersions"] =
            Strings(project.GetItems("SdkSupportedTargetPlatformVersion").Select(item => item.EvaluatedInclude)),
        ["References"] = List(References()),
        ["Packages"] = List(Packages()),
        ["PinnedPackages"] = List(IsTrue(Property("CentralPackageTransitivePinningEnabled"))
            ? project.GetItems("PackageVersion").Select(item => Package(item, null)) : Array.Empty<JsonNode>()),
        ["Usings"] = List(project.GetItems("Using").Select(item => new JsonObject
        {
            ["Name"] = item.EvaluatedInclude,
            ["Alias"] = item.GetMetadataValue("Alias") is { Length: > 0 } alias ? alias : null,
            ["IsStatic"] = IsTrue(item.GetMetadataValue("Static")),
        })),
        ["Items"] = List(Items()),
        ["Globs"] = List(globs.Value.Where(glob => !NotFiles.Contains(glob.ItemElement.ItemType)).Select(Glob)),
        ["SourcesInTargets"] = List(SourcesInTargets()),
        ["Mentions"] = List(OwnFiles.SelectMany(file => file.Mentions.SelectMany(mention => Mentioned(file, mention)))
            .Concat(started.MentionedInArguments())),
        ["ReadsUnnamedFiles"] = OwnFiles.Any(file => file.ReadsUnnamedFiles),
        ["DocumentationFiles"] = Strings(Split(Property("DocumentationFile")).Select(path => path.Split('/', '\\')[^1])),
        ["WrittenWords"] = Strings(WrittenWords()),
        ["TestHook"] = TestHook(),
        ["PassedProperties"] = List(PassedProperties().Select(passed => new JsonArray(passed.Path, passed.Values))),
        ["ShapingProperties"] = Strings(OwnFiles.SelectMany(file => file.ShapingProperties)
            .Concat(PassedProperties().SelectMany(passed => passed.Values).Select(pair => pair.Key).Where(IsShaping))
            .Select(name => name.ToUpperInvariant())),
    };

    private static JsonArray List(IEnumerable<JsonNode> nodes) => new(nodes.ToArray());

    private static bool IsShaping(string name) =>
        ShapingProperty.IsMatch(name) || name.EndsWith("DocumentationFile", StringComparison.OrdinalIgnoreCase);

    private static bool IsTrue(string value) => AnyCase.Equals(value.Trim(), "true");

    private static string[] Split(string list) =>
        list.Split(';', StringSplitOptions.TrimEntries | StringSplitOptions.RemoveEmptyEntries);

    private string Property(string name) => project.GetPropertyValue(name).Trim();

    private bool IsReported(string name)
    {
        // A test package is imported after the .props files, and so overrules one that turns IsTestProject off.
        var source = project.GetProperty(name)?.Xml?.ContainingProject.FullPath ?? "";
        var isOverruled = name == "IsTestProject" && !IsTrue(Property(name)) && Regex.IsMatch(source, @"(?i)\.props$");
        var isDefault = name == "PackageId" && Property(name) == Property("AssemblyName");
        return Property(name).Length > 0 && !isOverruled && !isDefault;
    }

    private string Full(string path) => Workspace.Resolve(project.DirectoryPath, path);

    private string? Relative(string path) => path.Length > 0 ? workspace.Relative(Full(path)) : null;

    private IEnumerable<JsonNode> References()
    {
        JsonNode Reference(string path, string kind) => new JsonObject { ["Path"] = Relative(path), ["Kind"] = kind };
        foreach (var item in project.GetItems("ProjectReference"))
        {
            var isAnalyzer = AnyCase.Equals(item.GetMetadataValue("OutputItemType").Trim(), "Analyzer");
            var isAssembly = !AnyCase.Equals(item.GetMetadataValue("ReferenceOutputAssembly").Trim(), "false");
            var kind = isAnalyzer ? "analyzer" : isAssembly ? "assembly" : "build-order";
            yield return Reference(item.EvaluatedInclude, kind);
            if (isAnalyzer && isAssembly)
            {
                yield return Reference(item.EvaluatedInclude, "assembly");
            }
        }
        var inTargets = OwnFiles.SelectMany(file => file.ItemsInTargets
            .Where(item => item.ItemType == "ProjectReference").SelectMany(item => Paths(file, item.Include)));
        foreach (var path in inTargets)
        {
            yield return Reference(path, "assembly");
        }
    }

    /// <summary>Each reference that sets global properties for its project, with those.</summary>
    private IEnumerable<(string? Path, JsonObject Values)> PassedProperties()
    {
        var sources =
            new[] { "Properties", "SetConfiguration", "SetPlatform", "SetTargetFramework", "AdditionalProperties" };
        foreach (var item in project.GetItems("ProjectReference"))
        {
            var passed = new JsonObject();
            // A value may be a list itself.
            var pairs = sources.SelectMany(name => Regex.Split(item.GetMetadataValue(name), @";(?=\s*[\w-]+\s*=)"));
            foreach (var parts in pairs.Select(pair => pair.Split('=', 2)).Where(parts => parts.Length == 2))
            {
                passed[parts[0].Trim(';').Trim().ToUpperInvariant()] = parts[1].Trim().TrimEnd(';');
            }
            if (passed.Count > 0)
            {
                yield return (Relative(item.EvaluatedInclude), passed);
            }
        }
    }

    private IEnumerable<JsonNode> Packages()
    {
        var central = project.GetItems("PackageVersion").ToLookup(item => item.EvaluatedInclude, AnyCase);
        var used = new[] { "PackageReference", "GlobalPackageReference", "PackageDownload" }
            .SelectMany(project.GetItems);
        return used.Select(item => Package(item, central[item.EvaluatedInclude].LastOrDefault()));
    }

    private static JsonNode Package(ProjectItem item, ProjectItem? entry)
    {
        var own = new[] { "VersionOverride", "Version" }.Select(item.GetMetadataValue)
            .FirstOrDefault(version => version.Length > 0);
        var metadata = item.Metadata.Concat((own == null ? entry?.Metadata : null) ?? Array.Empty<ProjectMetadata>())
            .Where(found => !found.Name.StartsWith("Version", StringComparison.OrdinalIgnoreCase))
            .Where(found => found.EvaluatedValue.Length > 0)
            .Select(found => $"{found.Name}={found.EvaluatedValue}");
        var isEntry = item.ItemType.ToUpperInvariant() is "PACKAGEVERSION" or "GLOBALPACKAGEREFERENCE";
        return new JsonObject
        {
            ["Id"] = item.EvaluatedInclude,
            ["Version"] = (own ?? entry?.GetMetadataValue("Version") ?? "").Trim(),
            ["Central"] = own == null || isEntry,
            ["Metadata"] = Strings(metadata.OrderBy(text => text, StringComparer.Ordinal)),
        };
    }
}
