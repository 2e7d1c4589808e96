using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json.Nodes;
using Microsoft.Build.Framework;

namespace Etp;

/// <summary>
/// A logger that notes what each project imported and ran in one build, and writes that as JSON to the file that its
/// parameter names. From this etp decides whether it can repeat the build without MSBuild.
/// </summary>
public sealed class BuildTrace : ILogger
{
    private readonly Dictionary<string, Project> projects = new();
    private readonly Dictionary<(int Node, int Context), Project> byContext = new();
    private readonly Dictionary<int, Evaluation> evaluations = new();
    private readonly Dictionary<(int Node, int Context, int Target), Target> targets = new();
    private string? entry;
    private bool isRestoring = true;
    private bool isWhole = true;

    public LoggerVerbosity Verbosity { get; set; }

    public string? Parameters { get; set; }

    public void Initialize(IEventSource eventSource) => eventSource.AnyEventRaised += (_, news) =>
    {
        try
        {
            Note(news);
        }
        catch (Exception error) when (error is not OutOfMemoryException)
        {
            // A fault here must cost the trace, and not the build.
            isWhole = false;
        }
    };

    public void Shutdown()
    {
        if (!isWhole || entry == null)
        {
            return;
        }
        foreach (var evaluation in evaluations.Values.Where(evaluation => !evaluation.HasImports))
        {
            evaluation.Project.LacksImports = true;
        }
        var described = projects.Values.Where(project => project.File != entry).Select(Describe);
        File.WriteAllText(Parameters!.Trim('"'), new JsonArray(described.ToArray()).ToJsonString());
    }

    private void Note(BuildEventArgs news)
    {
        if (news.BuildEventContext is not { } at)
        {
            return;
        }
        var targetKey = (at.NodeId, at.ProjectContextId, at.TargetId);
        switch (news)
        {
            case ProjectEvaluationStartedEventArgs started:
                evaluations[at.EvaluationId] = new Evaluation(ProjectAt(started.ProjectFile!));
                break;
            case ProjectImportedEventArgs { ImportedProjectFile.Length: > 0 } imported:
                evaluations[at.EvaluationId].HasImports = true;
                evaluations[at.EvaluationId].Project.Imports.Add(imported.ImportedProjectFile);
                break;
            case ProjectStartedEventArgs started:
                entry ??= started.ProjectFile;
                byContext[(at.NodeId, at.ProjectContextId)] = ProjectAt(started.ProjectFile!);
                if (started.ParentProjectBuildEventContext is { } parent
                    && byContext.TryGetValue((parent.NodeId, parent.ProjectContextId), out var caller))
                {
                    caller.Calls.Add(started.ProjectFile!);
                }
                break;
            case TargetStartedEventArgs started:
                isRestoring &= !(started.ProjectFile == entry && started.TargetName == "Build");
                targets[targetKey] = TargetOf(at, started.TargetFile, started.TargetName);
                targets[targetKey].HasStarted = true;
                break;
            case TargetSkippedEventArgs { SkipReason: TargetSkipReason.ConditionWasFalse } skipped:
                TargetOf(at, skipped.TargetFile, skipped.TargetName);
                break;
            case TargetSkippedEventArgs { SkipReason: TargetSkipReason.OutputsUpToDate }:
                targets[targetKey].WasUpToDate = true;
                break;
            case TaskParameterEventArgs
            {
                Kind: TaskParameterMessageKind.SkippedTargetInputs or TaskParameterMessageKind.SkippedTargetOutputs,
            } files:
                var names = files.Items.Cast<object>().Select(file => (file as ITaskItem)?.ItemSpec ?? $"{file}");
                targets[targetKey].Compared.UnionWith(names);
                break;
            case TaskStartedEventArgs started:
                targets[targetKey].Tasks.Add(started.TaskName);
                break;
            case TaskCommandLineEventArgs { TaskName: "Csc" } command:
                byContext[(at.NodeId, at.ProjectContextId)].Commands.Add(command.CommandLine);
                break;
        }
    }

    private Project ProjectAt(string file)
    {
        if (!projects.TryGetValue(file, out var project))
        {
            projects[file] = project = new Project(file);
        }
        return project;
    }

    private Target TargetOf(BuildEventContext at, string file, string name)
    {
        var known = byContext[(at.NodeId, at.ProjectContextId)].Targets;
        if (!known.TryGetValue((file, name, isRestoring), out var target))
        {
            known[(file, name, isRestoring)] = target = new Target();
        }
        return target;
    }

    private static JsonNode Describe(Project project)
    {
        var targets = project.Targets.Select(pair => new JsonObject
        {
            ["File"] = pair.Key.File,
            ["Name"] = pair.Key.Name,
            ["InRestore"] = pair.Key.InRestore,
            ["HasStarted"] = pair.Value.HasStarted,
            ["WasUpToDate"] = pair.Value.WasUpToDate,
            ["Tasks"] = Strings(pair.Value.Tasks),
            ["Compared"] = Strings(pair.Value.Compared),
        });
        return new JsonObject
        {
            ["File"] = project.File,
            ["LacksImports"] = project.LacksImports || project.Imports.Count == 0,
            ["Imports"] = Strings(project.Imports),
            ["Calls"] = Strings(project.Calls),
            ["Commands"] = Strings(project.Commands),
            ["Targets"] = new JsonArray(targets.ToArray<JsonNode>()),
        };
    }

    private static JsonArray Strings(IEnumerable<string> texts) => new(texts.Select(text => (JsonNode?)text).ToArray());

    /// <summary>All builds of one project file, whatever their frameworks and properties.</summary>
    private sealed record Project(string File)
    {
        public bool LacksImports { get; set; }
        public HashSet<string> Imports { get; } = new();
        public HashSet<string> Calls { get; } = new();
        public List<string> Commands { get; } = new();
        public Dictionary<(string File, string Name, bool InRestore), Target> Targets { get; } = new();
    }

    private sealed record Evaluation(Project Project)
    {
        /// <summary>A node that an earlier build started may not log imports.</summary>
        public bool HasImports { get; set; }
    }

    private sealed class Target
    {
        public bool HasStarted { get; set; }
        public bool WasUpToDate { get; set; }
        public HashSet<string> Tasks { get; } = new();

        /// <summary>The inputs and outputs by whose times MSBuild found it up to date.</summary>
        public HashSet<string> Compared { get; } = new();
    }
}
