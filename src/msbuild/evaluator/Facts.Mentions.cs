using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;

namespace Etp;

// The paths in commands and other free text.
internal sealed partial class Facts
{
    private static readonly Regex PathLike = new(@"^(?!\w+://|-)(.*[\\/].*|.*\.[A-Za-z*]\w*|\.\.)$");
    private static readonly Regex Switch = new(@"^(?:(?:--?|/)[\w-]+:|-[A-Za-z]|@)");
    private static readonly Regex FolderChange = new(
        @"(?i)(?<![\w./\\-])(?:cd|chdir|pushd|(?:set|push)-location|(?-i:-C)|--cwd|--prefix)\s+(?:/d\s+)?"
        + @"(?:""(?<to>[^""]+)|'(?<to>[^']+)|(?<to>[^\s;&|)""']+))");
    private static readonly Regex FileName = new(@"(?<=^|[\\/])[\w-][\w .-]*\.[A-Za-z]\w*$");
    private static readonly Regex BareWord = new(@"^\w[\w-]*$");
    private static readonly Regex BuiltOrCompiled = new(@"(?i)(\.cs|\.dll|\.exe|proj)$|(^|[\\/])(bin|obj)([\\/]|$)");
    private static readonly Regex SecretName = new("(?i)(ApiKey|AccessKey|Token|Secret|Password|ConnectionString)$");

    private List<string>? environmentValues;

    private IEnumerable<JsonNode> Mentioned(BuildFile file, Mention mention)
    {
        IEnumerable<string> Expanded(string text) =>
            (mention.Place is "target" or "attribute" ? Readings(file, text) : new[] { text })
                .Select(reading => Expand(file, reading));
        var others = mention.OtherFolder.Length > 0 ? Expanded(mention.OtherFolder).Select(Full).ToList() : new();
        var paths = Expanded(mention.Text).SelectMany(text => PathsIn(text, others, mention));
        return paths.Where(workspace.InRepository).Select(workspace.Relative).Distinct().Select(path => new JsonObject
        {
            ["Pattern"] = path,
            ["Place"] = mention.Place,
            ["Name"] = mention.Name,
        });
    }

    private IEnumerable<string> PathsIn(string text, List<string> otherFolders, Mention mention)
    {
        var folders = otherFolders.Prepend(project.DirectoryPath).ToList();
        var words = Words(text).Where(word => PathLike.IsMatch(word) && !HoldsEnvironmentValue(word)).ToList();
        var also = Enumerable.Empty<string>();
        if (mention.Place == "target")
        {
            var steps = FolderChange.Matches(text).Select(match => match.Groups["to"].Value);
            foreach (var step in steps.Where(step => !HoldsEnvironmentValue(step)))
            {
                // It may follow the last step, or start anew in a shell of its own.
                var starts = otherFolders.DefaultIfEmpty(project.DirectoryPath).Append(folders[^1]).ToList();
                folders.AddRange(starts.Select(start => Workspace.Resolve(start, step)));
            }
            // A word with no dot or slash may name a file too. Ownership knows that of the project's own folder.
            var bare = Words(text).Where(word => mention.IsCommand && BareWord.IsMatch(word) && !word.Contains(TaskOutput))
                .Where(word => !HoldsEnvironmentValue(word));
            also = folders.Skip(1).Concat(
                bare.SelectMany(word => folders.Skip(1).Select(folder => Workspace.Resolve(folder, word))));
            words = words.SelectMany(WithAnyOutput).ToList();
        }
        else if (mention.IsCode && words.Count > 0 && FileName.Match(text) is { Success: true } name)
        {
            // Code joins a name to a folder that it computes.
            also = new[] { Workspace.Resolve(workspace.Folder, $"**/{name.Value}") };
        }
        return words.SelectMany(word => folders.Select(folder => Workspace.Resolve(folder, word))).Concat(also);
    }

    /// <summary>A task's output may be any name, and at the start of a path any folder.</summary>
    private IEnumerable<string> WithAnyOutput(string word)
    {
        if (!word.Contains(TaskOutput))
        {
            return new[] { word };
        }
        var pattern = Regex.Replace(word.Replace(TaskOutput, "*"), @"\*{2,}(?![\\/])", "*");
        // Outputs mostly name what the build has made, and that is no input.
        if (BuiltOrCompiled.IsMatch(pattern) || !pattern.Any(char.IsLetter))
        {
            return Array.Empty<string>();
        }
        var below = Regex.Replace(pattern, @"^\*[\\/](\.\.[\\/])*", "");
        return new[] { word.StartsWith(TaskOutput) ? Workspace.Resolve(workspace.Folder, $"**/{below}") : pattern };
    }

    /// <summary>Each way to cut the text, since a path may hold what also parts two words.</summary>
    private static IEnumerable<string> Words(string text)
    {
        var phrases = text.Split(new[] { ';', '"', '\'', '\n' }, StringSplitOptions.TrimEntries);
        var words = phrases.Concat(phrases.SelectMany(phrase => phrase.Split(' ', '\t', '=', ',', '<', '>', '|', '&')));
        return words.SelectMany(word => new[] { word, Switch.Replace(word, ""), word.Trim('(', ')', '`') }).Distinct();
    }

    private static bool MayBeSecret(string value) => value.Length >= 12 && !Path.IsPathRooted(value);

    /// <summary>A secret may look like a path, and must not reach the cache.</summary>
    private bool HoldsEnvironmentValue(string word)
    {
        environmentValues ??= OwnFiles.SelectMany(file => file.Variables).Select(Environment.GetEnvironmentVariable)
            .Concat(project.GlobalProperties.Where(pair => SecretName.IsMatch(pair.Key)).Select(pair => pair.Value))
            .OfType<string>().Where(MayBeSecret).ToList();
        return environmentValues.Any(value => word.Contains(value) || value.Contains(word));
    }
}
