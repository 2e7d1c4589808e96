using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;

namespace Etp;

// The C# that targets write.
internal sealed partial class Facts
{
    private static readonly Regex SourceName = new(@"(?i)\.cs\b");
    private static readonly Regex Identifier = new(@"%[0-9A-Fa-f]{2}|(?<word>[\p{L}_]\w*)");

    /// <summary>The words of all targets and inline tasks, if any target may add C# to the compilation.</summary>
    private IEnumerable<string> WrittenWords()
    {
        var texts = (from file in OwnFiles
                     from mention in file.Mentions
                     where mention.Place is "target" or "using-task"
                     from reading in Readings(file, mention.Text)
                     select Expand(file, reading)).ToList();
        var writes = texts.Any(SourceName.IsMatch) || OwnFiles.Any(file => file.TargetsAddSources);
        return from text in writes ? texts : new()
               from match in Identifier.Matches(text.Replace(workspace.Folder, ""))
               let word = match.Groups["word"].Value
               where word.Length > 0 && !HoldsEnvironmentValue(word)
               select word;
    }
}
