using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using Microsoft.Build.Evaluation;

namespace Etp;

// What the text of a target may stand for when it runs. No target is run, so every assignment counts.
internal sealed partial class Facts
{
    private const int MostReadings = 256;

    /// <summary>Stands for the output of a task, which may be any text.</summary>
    private const string TaskOutput = "__task_output__";

    private static readonly Regex PlainProperty = new(@"\$\((\w+)\)");
    private static readonly Regex ItemMetadata = new(@"%\((?:(?<type>\w+)\.)?(?<name>\w+)\)");
    private static readonly Regex ListedType = new(@"^@\(\s*(?<type>\w+)(?:.*?->\s*'(?<transform>[^']*)')?");

    private readonly Dictionary<string, List<string>> lateValues = new(AnyCase);
    private readonly Dictionary<string, List<KnownItem>> knownItems = new(AnyCase);

    private IEnumerable<string> PathsInTarget(BuildFile file, string text) =>
        Readings(file, text).SelectMany(reading => Paths(file, reading)).Distinct();

    /// <summary>The text with the properties that targets set, and with items, filled in. It is not expanded.</summary>
    private IEnumerable<string> Readings(BuildFile file, string text)
    {
        var plain = ItemExpression.Replace(Placed(file, text), Listed);
        IEnumerable<string> readings = new[] { plain };
        foreach (var name in PlainProperty.Matches(text).Select(match => match.Groups[1].Value).Distinct(AnyCase))
        {
            var values = LateValues(name);
            readings = readings.SelectMany(reading => values
                .Select(value => reading.Replace($"$({name})", value, StringComparison.OrdinalIgnoreCase))
                .Append(reading));
        }
        foreach (var type in ItemMetadata.Matches(text).Select(match => match.Groups["type"].Value).Distinct(AnyCase))
        {
            var items = KnownItems(type);
            readings = readings.SelectMany(reading => items.Select(item => Fill(reading, type, item)).Append(reading));
        }
        return readings.Take(MostReadings).Append(plain).Distinct();
    }

    private string Listed(Match expression)
    {
        var parts = ListedType.Match(expression.Value).Groups;
        var (type, each) = (parts["type"].Value, parts["transform"].Success ? parts["transform"].Value : "%(Identity)");
        var items = KnownItems(type);
        // A wildcard stands for those that were left out.
        var all = items.Count < MostReadings ? items : items.Append(new KnownItem("*", _ => "*"));
        return string.Join(';', all.Select(item => Fill(Fill(each, type, item), "", item)));
    }

    private List<string> LateValues(string name) => Once(lateValues, name, () =>
    {
        var assigned = from file in OwnFiles
                       from property in file.PropertiesInTargets
                       where AnyCase.Equals(property.Name, name)
                       from reading in Readings(file, property.Value)
                       select reading;
        var outputs = OwnFiles.SelectMany(file => file.TaskOutputs);
        return outputs.Any(output => AnyCase.Equals(output.PropertyName, name)) ? assigned.Prepend(TaskOutput) : assigned;
    });

    /// <summary>The SDK's own types, and the files that a wildcard finds, are reported by themselves.</summary>
    private List<KnownItem> KnownItems(string type) => Once(knownItems, type, () =>
    {
        if (type.Length == 0 || NotFiles.Contains(type) || SdkFileTypes.Contains(type, AnyCase))
        {
            return Enumerable.Empty<KnownItem>();
        }
        var named = NamedItems(type).Select(item => new KnownItem(item.EvaluatedInclude, item.GetMetadataValue));
        var projects = globs.Value.Where(glob => AnyCase.Equals(glob.ItemElement.ItemType, type)).SelectMany(Includes)
            .Where(pattern => pattern.EndsWith("proj", StringComparison.OrdinalIgnoreCase));
        var late = from file in OwnFiles
                   from item in file.ItemsInTargets
                   where AnyCase.Equals(item.ItemType, type)
                   from path in PathsInTarget(file, item.Include)
                   select new KnownItem(path, name => Expand(
                       file, item.Metadata.LastOrDefault(found => AnyCase.Equals(found.Name, name))?.Value ?? "*"));
        return named.Concat(projects.Select(pattern => new KnownItem(pattern, _ => "*"))).Concat(late);
    });

    /// <summary>A name that is made from itself has no value while it is worked out.</summary>
    private static List<T> Once<T>(Dictionary<string, List<T>> known, string name, Func<IEnumerable<T>> find)
    {
        if (known.TryAdd(name, new()))
        {
            known[name] = find().Take(MostReadings).ToList();
        }
        return known[name];
    }

    private string Fill(string text, string type, KnownItem item) => ItemMetadata.Replace(text, match =>
        AnyCase.Equals(match.Groups["type"].Value, type)
            ? ProjectCollection.Escape(Metadata(item, match.Groups["name"].Value))
            : match.Value);

    private string Metadata(KnownItem item, string name) => name.ToUpperInvariant() switch
    {
        "IDENTITY" => item.Identity,
        "FULLPATH" => Full(item.Identity),
        _ when item.Identity.Contains('*') => "*",
        "ROOTDIR" or "RECURSIVEDIR" => "",
        "DIRECTORY" or "RELATIVEDIR" => Path.GetDirectoryName(Full(item.Identity)) + "/",
        "FILENAME" => Path.GetFileNameWithoutExtension(Full(item.Identity)),
        "EXTENSION" => Path.GetExtension(item.Identity),
        _ => item.Metadata(name),
    };

    private sealed record KnownItem(string Identity, Func<string, string> Metadata);
}
