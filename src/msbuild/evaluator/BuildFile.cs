using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using Microsoft.Build.Construction;

namespace Etp;

/// <summary>What the text of one MSBuild file says that an evaluation does not tell.</summary>
internal sealed partial class BuildFile
{
    private static readonly Regex Variable = new(@"(?:\$\(\s*|EnvironmentVariable\(\W*)([A-Za-z_][\w-]*)");
    private static readonly Regex ExistsCall = new(@"(?i)\bExists\s*\(\s*(?:'((?:\$\([^)]*\)|[^'])*)'|(\$\(\w+\)))");
    private static readonly Regex FileFunction = new(
        @"(?i)System\.IO\.(?:File|Directory)\]::(?!GetParent)(\w+)\(\s*"
        + @"(?:(['""`])(?<path>(?:\$\(\w+\)|[^$])*?)\2|(?<path>(?:\$\(\w+\)|[^$,()])+)[,)])?");
    private static readonly Regex BuildEvent = new("(?i)^(Pre|Post)BuildEvent$");
    private static readonly Regex OutsideAttribute = new(@"^(System|Microsoft)\.");
    private static readonly Regex ComparedConfiguration = new(@"(?i)\$\(Configuration\)[^=!]*[=!]=\s*'?([\w .-]*\w)");
    private static readonly Regex OneConfiguration = new(@"(?i)^\s*'?\$\(Configuration\)'?\s*==\s*'(\w+)'\s*$");

    public BuildFile(ProjectRootElement xml, bool isOwn)
    {
        (Xml, IsOwn) = (xml, isOwn);
        Variables = NamesIn(File.Exists(xml.FullPath) ? File.ReadAllText(xml.FullPath) : "").ToHashSet();
        var items = xml.Items.Where(item => TargetOf(item) == null).ToList();
        var marks = isOwn ? new[] { '*', '?', '$' } : new[] { '*' };
        var wildcards = items.Where(item => item.Include.IndexOfAny(marks) >= 0);
        GlobTypes = wildcards.Select(item => item.ItemType).Distinct().ToList();
        CopyingUpdates = items.Where(item => item.Update.Length > 0 && item.Metadata.Any(IsCopying)).ToList();
        foreach (var element in isOwn ? xml.AllChildren : Enumerable.Empty<ProjectElement>())
        {
            ScanAttribute(element);
            if (TargetOf(element) is { } target)
            {
                ScanInTarget(element, target.Name);
            }
            else
            {
                ScanEvaluated(element);
            }
        }
    }

    public ProjectRootElement Xml { get; }

    /// <summary>Whether it is the repository's, and not the SDK's or a package's.</summary>
    public bool IsOwn { get; }

    /// <summary>Every property that it reads. The environment may give any of them.</summary>
    public HashSet<string> Variables { get; }

    public List<string> GlobTypes { get; }
    public List<ProjectItemElement> CopyingUpdates { get; }

    /// <summary>Unexpanded paths and wildcards whose files decide what an evaluation gives.</summary>
    public List<string> Probes { get; } = new();

    public bool ReadsUnnamedFiles { get; private set; }

    /// <summary>Item types that other items are made from.</summary>
    public List<string> ReusedTypes { get; } = new();

    public List<Mention> Mentions { get; } = new();

    /// <summary>The properties that its conditions, items, imports and other properties are made from.</summary>
    public HashSet<string> ShapingProperties { get; } = new(StringComparer.OrdinalIgnoreCase);

    /// <summary>The configurations that its conditions name.</summary>
    public IEnumerable<string> Configurations => UnderConfiguration.SelectMany(found => found.Conditions)
        .SelectMany(condition => ComparedConfiguration.Matches(condition)).Select(match => match.Groups[1].Value);

    private List<(ProjectElement Element, List<string> Conditions)> UnderConfiguration { get; } = new();

    public static bool IsCopying(ProjectMetadataElement metadata) =>
        metadata.Name.Equals("CopyToOutputDirectory", StringComparison.OrdinalIgnoreCase) && MeansCopy(metadata.Value);

    public static bool MeansCopy(string value) => value.Trim().ToUpperInvariant() is not ("" or "NEVER");

    /// <summary>Whether another configuration may add an item or an import, or set a property that matters.</summary>
    public bool VariesFrom(string configuration, Func<string, bool> matters) =>
        UnderConfiguration.Any(found => found.Element switch
        {
            ProjectPropertyElement property => matters(property.Name),
            ProjectItemElement { Include.Length: > 0 } => !found.Conditions.Any(text => Requires(text, configuration)),
            _ => true,
        });

    /// <summary>Whether the condition is false in every other configuration.</summary>
    private static bool Requires(string condition, string configuration) =>
        !Regex.IsMatch(condition, @"(?i)\b(or|else)\b|!\s*\(") && Regex.Split(condition, @"(?i)\band\b").Any(term =>
            OneConfiguration.Match(term).Groups[1].Value.Equals(configuration, StringComparison.OrdinalIgnoreCase));

    private static IEnumerable<string> NamesIn(string text) =>
        Variable.Matches(text).Select(match => match.Groups[1].Value);

    private static ProjectTargetElement? TargetOf(ProjectElement element) =>
        element.AllParents.Prepend(element).OfType<ProjectTargetElement>().FirstOrDefault();

    private static bool NamesConfiguration(string text) =>
        NamesIn(text).Contains("Configuration", StringComparer.OrdinalIgnoreCase);

    private static string ConditionOf(ProjectElement element) => element switch
    {
        // The branches of a Choose depend on one another.
        ProjectChooseElement choice =>
            string.Join(" else ", choice.WhenElements.Select(branch => branch.Condition)) + " else",
        ProjectOtherwiseElement or ProjectRootElement or ProjectExtensionsElement or ProjectSdkElement => "",
        ProjectUsingTaskBodyElement or UsingTaskParameterGroupElement or ProjectUsingTaskParameterElement => "",
        _ => element.Condition,
    };

    /// <summary>Code that reads an attribute of the runtime shows by itself that it may get a path.</summary>
    private void ScanAttribute(ProjectElement element)
    {
        if (element is ProjectMetadataElement { Parent: ProjectItemElement { ItemType: "AssemblyAttribute" } item } part
            && !OutsideAttribute.IsMatch(item.Include))
        {
            Mentions.Add(new Mention("attribute", item.Include, part.Value));
        }
    }

    private void ScanEvaluated(ProjectElement element)
    {
        var text = element switch
        {
            ProjectPropertyElement property => property.Value,
            ProjectItemElement item => $"{item.Include};{item.Exclude};{item.Remove}",
            ProjectImportElement import => import.Project,
            ProjectMetadataElement metadata => metadata.Value,
            _ => "",
        };
        var condition = ConditionOf(element);
        ScanReads(element, text, condition);
        var name = (element as ProjectPropertyElement)?.Name;
        ShapingProperties.UnionWith(
            NamesIn(text + condition).Where(other => !other.Equals(name, StringComparison.OrdinalIgnoreCase)));
        if (element is ProjectPropertyElement or ProjectItemElement or ProjectImportElement && name != "Configuration")
        {
            var conditions = element.AllParents.Prepend(element).Select(ConditionOf).Where(NamesConfiguration).ToList();
            if (conditions.Count > 0 || NamesConfiguration(text))
            {
                UnderConfiguration.Add((element, conditions));
            }
        }
        Mentions.AddRange(element switch
        {
            ProjectPropertyElement command when BuildEvent.IsMatch(command.Name) =>
                new[] { new Mention("target", command.Name, $"$({command.Name})", "$(OutDir)", IsCommand: true) },
            ProjectPropertyElement property => new[] { new Mention("property", property.Name, $"$({property.Name})") },
            ProjectMetadataElement metadata =>
                new[] { new Mention("metadata", $"{metadata.Parent.ElementName}.{metadata.Name}", text) },
            ProjectUsingTaskElement task =>
                new[] { new Mention("using-task", task.TaskName, task.AssemblyFile, Xml.DirectoryPath) },
            ProjectUsingTaskBodyElement { Parent: ProjectUsingTaskElement task } body =>
                Regex.Matches(body.TaskBody, "\"([^\"\n]*)\"")
                    .Select(match => new Mention("using-task", task.TaskName, match.Groups[1].Value, IsCode: true)),
            _ => Array.Empty<Mention>(),
        });
    }

    private static IEnumerable<string> Tested(string condition) =>
        ExistsCall.Matches(condition).Select(match => match.Groups[1].Value + match.Groups[2].Value);

    private void ScanReads(ProjectElement element, string text, string condition)
    {
        // MSBuild answers Exists for a file that it has loaded without asking the file system.
        Probes.AddRange(Tested(condition));
        foreach (var call in FileFunction.Matches(text + " " + condition).Cast<Match>())
        {
            var lists = call.Groups[1].Value.ToUpperInvariant() is "GETFILES" or "GETDIRECTORIES";
            ReadsUnnamedFiles |= !call.Groups["path"].Success;
            Probes.Add(call.Groups["path"].Value + (lists ? "/**" : ""));
        }
        if (element is ProjectImportElement { Sdk.Length: 0 })
        {
            Probes.Add(text);
        }
        if (element is ProjectItemElement item)
        {
            ReusedTypes.AddRange(Regex.Matches(item.Include, @"@\(\s*(\w+)").Select(match => match.Groups[1].Value));
        }
    }
}

/// <summary>Unexpanded text that may name files, from the project's folder or from another.</summary>
internal sealed record Mention(
    string Place, string Name, string Text, string OtherFolder = "", bool IsCode = false, bool IsCommand = false);
