using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;
using Microsoft.Build.Construction;

namespace Etp;

// What the targets of one file name and set.
internal sealed partial class BuildFile
{
    private const string Argument = @"(?<argument>(?>[^(),]+|(?<open>\()|(?<-open>\))|(?(open),|(?!)))+)";

    private static readonly Regex FileCall =
        new($@"(?i)System\.IO\.(?:File|Directory)\]::(?!GetParent)(\w+)(?=\({Argument}(?:,{Argument})*\))");
    private static readonly Regex NotRead =
        new(@"(?i)^((Copy|Move)\.Destination\w+|(Message|Warning|Error)\.Text|(Make|Remove)Dir\.Directories|Delete\.Files)$");

    public List<ProjectPropertyElement> PropertiesInTargets { get; } = new();
    public List<ProjectItemElement> ItemsInTargets { get; } = new();
    public List<ProjectOutputElement> TaskOutputs { get; } = new();

    public bool TargetsAddSources => ItemsInTargets.Where(item => item.Include.Length > 0).Select(item => item.ItemType)
        .Concat(TaskOutputs.Select(output => output.ItemType)).Contains("Compile", Facts.AnyCase);

    /// <summary>An item element in a target that includes nothing may change every item of its type.</summary>
    public bool TargetsCopy(string itemType) => ItemsInTargets.Any(item =>
        item.Include.Length == 0 && Facts.AnyCase.Equals(item.ItemType, itemType) && item.Metadata.Any(IsCopying));

    private void ScanInTarget(ProjectElement element, string target)
    {
        IEnumerable<(string Parameter, string Text)> parts = element switch
        {
            ProjectTargetElement own => new[] { ("", own.Inputs) },
            ProjectTaskElement task => task.Parameters.Select(pair => ($"{task.Name}.{pair.Key}", pair.Value)),
            ProjectItemElement item => new[] { ("", item.Include) },
            ProjectPropertyElement property => new[] { ("", property.Value) },
            ProjectMetadataElement metadata => new[] { ("", metadata.Value) },
            _ => Array.Empty<(string, string)>(),
        };
        var condition = ConditionOf(element);
        var calls = parts.Select(part => part.Text).Append(condition).SelectMany(text => FileCall.Matches(text));
        var texts = parts.Where(part => !NotRead.IsMatch(part.Parameter)).Select(part => part.Text)
            .Concat(Tested(condition)).Concat(calls.Select(PathOf)).Where(text => text.Length > 0);
        var command = element is ProjectTaskElement { Name: "Exec" } exec ? exec.GetParameter("Command") : null;
        var workingDirectory = (element as ProjectTaskElement)?.GetParameter("WorkingDirectory") ?? "";
        Mentions.AddRange(texts.Select(text =>
            new Mention("target", target, text, workingDirectory, IsCommand: text == command)));
        // Like metadata, these make no input of all that lies in a folder.
        Mentions.AddRange(parts.Where(part => NotRead.IsMatch(part.Parameter))
            .Select(part => new Mention("metadata", part.Parameter, part.Text)));
        // Expanding the text reads the file, which may list others.
        Probes.AddRange(calls.Where(call => call.Groups[1].Value.StartsWith("Read", StringComparison.OrdinalIgnoreCase))
            .Select(PathOf).Where(path => !path.Contains("%(")));
        PropertiesInTargets.AddRange(new[] { element }.OfType<ProjectPropertyElement>());
        TaskOutputs.AddRange(new[] { element }.OfType<ProjectOutputElement>());
        ItemsInTargets.AddRange(new[] { element }.OfType<ProjectItemElement>());
    }

    private static string PathOf(Match call)
    {
        var arguments = call.Groups["argument"].Captures.Select(text => text.Value.Trim(' ', '\'', '"', '`')).ToList();
        return (call.Groups[1].Value.ToUpperInvariant(), arguments.Count) switch
        {
            ("GETFILES", 1) => $"{arguments[0]}/*",
            ("GETFILES", 2) => $"{arguments[0]}/{arguments[1]}",
            ("GETFILES", _) => $"{arguments[0]}/**/{arguments[1]}",
            _ => arguments[0],
        };
    }
}
