using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Microsoft.Build.Construction;
using Microsoft.Build.Definition;
using Microsoft.Build.Evaluation;
using Microsoft.Build.Evaluation.Context;
using Microsoft.Build.Exceptions;
using Properties = System.Collections.Generic.Dictionary<string, string>;

namespace Etp;

/// <summary>Decides which evaluations a project needs, and runs them in parallel over shared caches.</summary>
internal sealed class Evaluator
{
    private const ProjectLoadSettings Lenient = ProjectLoadSettings.IgnoreMissingImports
        | ProjectLoadSettings.IgnoreInvalidImports | ProjectLoadSettings.IgnoreEmptyImports;

    private static readonly Regex QuotedPath = new(@"""((?:[A-Za-z]:)?[\\/][^""]+)""");

    private static readonly string[] TestProperties = { "IsTestProject", "IsTestingPlatformApplication" };

    private readonly Workspace workspace;
    private readonly ProjectCollection collection = new();
    private readonly EvaluationContext context =
        EvaluationContext.Create(EvaluationContext.SharingPolicy.Shared, new RecordingFileSystem());
    private readonly ConcurrentDictionary<string, Lazy<BuildFile>> files = new();

    private Evaluator(Workspace workspace) => this.workspace = workspace;

    public static void Run(string requestFile, Stream output)
    {
        using var document = JsonDocument.Parse(File.ReadAllBytes(requestFile));
        var request = document.RootElement;
        string Text(string name) => request.GetProperty(name).ToString();
        var evaluator = new Evaluator(new Workspace(Text("Workspace"), Text("Root"), Text("DotnetRoot")));
        foreach (var names in new[] { TestProperties[..1], TestProperties[1..], TestProperties })
        {
            var settings = string.Concat(names.Select(name => $"<{name}>true</{name}>"));
            File.WriteAllText(TestProps(names), $"<Project><PropertyGroup>{settings}</PropertyGroup></Project>");
        }
        var options = new ParallelOptions { MaxDegreeOfParallelism = Environment.ProcessorCount };
        var queue = Partitioner.Create(Requested.All(request), loadBalance: true);
        Parallel.ForEach(queue, options, project => Print(output, "Project", evaluator.Describe(project)));
        var variables = evaluator.files.Values.SelectMany(file => file.Value.Variables).Concat(Facts.PropertyNames);
        variables = variables.Concat(Facts.HookPropertyNames).Concat(Facts.StartPropertyNames);
        Print(output, "Variables", Facts.Strings(variables));
    }

    public static void Print(Stream output, string kind, JsonNode value)
    {
        var line = Encoding.UTF8.GetBytes("\n" + new JsonObject { [kind] = value }.ToJsonString() + "\n");
        lock (output)
        {
            output.Write(line);
        }
    }

    private JsonObject Describe(Requested requested)
    {
        var job = new Job(Workspace.Resolve(workspace.Folder, requested.Path), requested);
        var failure = Attempt(job);
        if (failure != null)
        {
            job.Settings = Lenient;
            Attempt(job);
        }
        var imports = job.Imports.Where(path => !workspace.InSdk(path));
        // The SDK looks for a restore's assets file, but nothing that is reported here depends on it.
        var probes = job.Probes.Select(path => Workspace.Resolve(job.Folder, path))
            .Where(path => !workspace.InSdk(path) && Path.GetFileName(path) != "project.assets.json");
        return new JsonObject
        {
            ["Path"] = requested.Path,
            ["Failure"] = failure,
            ["Evaluations"] = job.Evaluations,
            ["Imports"] = Facts.Strings(imports.Select(workspace.Relative)),
            ["Probes"] = Facts.Strings(probes.Select(workspace.Relative)),
        };
    }

    /// <summary>Returns what went wrong, if anything did.</summary>
    private string? Attempt(Job job)
    {
        try
        {
            job.Evaluations.Clear();
            var properties = GlobalProperties(job);
            EvaluateConfigurations(job, properties, isDefault: true);
            if (job.AssumedSolutionFolder is { } assumed)
            {
                // A project may be listed in a solution that it does not build in.
                job.Settings |= ProjectLoadSettings.IgnoreMissingImports;
                foreach (var folder in Solutions.Folders(workspace, job.Path, job.Probes).Except(new[] { assumed }))
                {
                    var escaped = ProjectCollection.Escape(folder);
                    EvaluateConfigurations(job, With(properties, "SolutionDir", escaped), isDefault: false);
                }
            }
            return null;
        }
        catch (Exception error) when (IsFaultOfProject(error) || job.Settings != Lenient)
        {
            job.Probes.UnionWith(QuotedPath.Matches(error.Message).Select(match => match.Groups[1].Value));
            var message = error.Message;
            if (error is InvalidProjectFileException { ProjectFile.Length: > 0 } invalid)
            {
                job.Probes.Add(invalid.ProjectFile);
                // Whoever shows the message names the project.
                var isPlaceless = invalid.ProjectFile == job.Path && invalid.LineNumber == 0;
                message = (isPlaceless ? "" : $"{invalid.ProjectFile}({invalid.LineNumber}): ") + invalid.BaseMessage;
            }
            return message.Replace(workspace.Folder + Path.DirectorySeparatorChar, "");
        }
    }

    /// <summary>
    /// Any other error is a fault of this program or of the machine. The project may well build, and then has tests that
    /// nobody knows of, so such an error ends the process unless a second attempt gets past it.
    /// </summary>
    private static bool IsFaultOfProject(Exception error) => error is InvalidProjectFileException;

    private static Properties GlobalProperties(Job job)
    {
        var properties = new Properties(StringComparer.OrdinalIgnoreCase)
        {
            // Without what a restore generates, the result is the same before one and after.
            ["ImportProjectExtensionProps"] = "false",
            ["ImportProjectExtensionTargets"] = "false",
            // These depend on the folders of the sources, which change without a new evaluation.
            ["DiscoverEditorConfigFiles"] = "false",
            ["DiscoverGlobalAnalyzerConfigFiles"] = "false",
        };
        foreach (var (name, value) in job.Requested.Properties)
        {
            properties[name] = value;
        }
        return properties;
    }

    private void EvaluateConfigurations(Job job, Properties properties, bool isDefault)
    {
        foreach (var configuration in EvaluateFrameworks(job, properties, isDefault))
        {
            EvaluateFrameworks(job, With(properties, "Configuration", configuration), isDefault: false);
        }
    }

    /// <summary>Returns the other configurations that may give the project another shape.</summary>
    private SortedSet<string> EvaluateFrameworks(Job job, Properties properties, bool isDefault)
    {
        var configurations = new SortedSet<string>(StringComparer.OrdinalIgnoreCase);
        var outer = Load(job, properties);
        var inner = outer.Frameworks().Select(framework => With(properties, "TargetFramework", framework))
            .Select(own => (Facts: Load(job, own), Properties: own));
        foreach (var (unrestored, own) in inner.DefaultIfEmpty((outer, properties)))
        {
            // Versions of a test package differ in what they set, so both readings count.
            var restored = unrestored.AwaitsTestProperties()
                ? Load(job, With(own, "CustomBeforeMicrosoftCommonProps", TestProps(TestProperties[..1])))
                : unrestored;
            var started = AsStarted(job, own, unrestored, restored);
            job.Probes.UnionWith(started.OrderingFiles());
            foreach (var facts in new[] { restored, unrestored }.Distinct())
            {
                job.Evaluations.Add(facts.Describe(isDefault && facts == restored, job.Sdk ?? "", started));
                job.Probes.UnionWith(facts.Probes());
                job.AssumedSolutionFolder ??= facts.AssumedSolutionFolder();
                configurations.UnionWith(facts.OtherConfigurations().Where(_ => !job.Requested.IsConfigurationFixed));
            }
        }
        return configurations;
    }

    /// <summary>Tests start in one way only, so each property must be set just where a package sets it.</summary>
    private Facts AsStarted(Job job, Properties properties, Facts unrestored, Facts restored)
    {
        var early = unrestored.AwaitedByStart();
        if (!early.Contains(TestProperties[1]))
        {
            return early.Count == 0 ? unrestored : restored;
        }
        if (!unrestored.IsApplicationFromTheStart())
        {
            early.Remove(TestProperties[1]);
            properties = With(properties, "CustomBeforeDirectoryBuildTargets", TestProps(TestProperties[1..]));
        }
        if (early.Count > 0)
        {
            properties = With(properties, "CustomBeforeMicrosoftCommonProps", TestProps(early));
        }
        return Load(job, properties);
    }

    /// <summary>A file that turns these on, in place of a test package's own.</summary>
    private static string TestProps(IEnumerable<string> names) =>
        Path.Combine(AppContext.BaseDirectory, $"{string.Join('.', names)}.props");

    private Facts Load(Job job, Properties properties)
    {
        // Resolving workloads is a large part of an evaluation, and only a framework with a platform needs them.
        var project = Evaluate(job, With(properties, "MSBuildEnableWorkloadResolver", "false"));
        if (project.GetPropertyValue("TargetPlatformIdentifier").ToUpperInvariant() is not ("" or "WINDOWS"))
        {
            project = Evaluate(job, properties);
        }
        var imports = project.Imports.Select(import => import.ImportedProject).ToList();
        job.Imports.UnionWith(imports.Select(import => import.FullPath));
        return new Facts(workspace, project, imports.Prepend(project.Xml).Distinct().Select(Scan).ToList());
    }

    private Project Evaluate(Job job, Properties properties)
    {
        var options = new ProjectOptions
        {
            GlobalProperties = properties,
            ProjectCollection = collection,
            EvaluationContext = context,
            // Without this record, asking for the globs evaluates the project a second time.
            LoadSettings = job.Settings | ProjectLoadSettings.RecordEvaluatedItemElements,
        };
        RecordingFileSystem.RecordInto(job.Probes);
        try
        {
            var project = Project.FromFile(job.Path, options);
            job.Sdk ??= project.Xml.Sdk;
            var lacksSdk = job.Sdk.Length > 0 && project.GetPropertyValue("UsingMicrosoftNETSdk").Length == 0;
            if (job.Settings == Lenient && lacksSdk)
            {
                // An SDK that cannot be found nearly always builds on this one.
                var copy = project.Xml.DeepClone();
                collection.UnloadProject(project);
                (copy.Sdk, copy.FullPath) = ("Microsoft.NET.Sdk", job.Path);
                project = Project.FromProjectRootElement(copy, options);
            }
            collection.UnloadProject(project);
            return project;
        }
        finally
        {
            RecordingFileSystem.RecordInto(null);
        }
    }

    private BuildFile Scan(ProjectRootElement xml) =>
        files.GetOrAdd(xml.FullPath, path => new(() => new BuildFile(xml, workspace.InRepository(path)))).Value;

    private static Properties With(Properties properties, string name, string value) =>
        new(properties, StringComparer.OrdinalIgnoreCase) { [name] = value };

    private sealed record Job(string Path, Requested Requested)
    {
        public string Folder => System.IO.Path.GetDirectoryName(Path)!;
        public ProjectLoadSettings Settings { get; set; }
        public string? Sdk { get; set; }
        public string? AssumedSolutionFolder { get; set; }
        public JsonArray Evaluations { get; } = new();
        public HashSet<string> Imports { get; } = new();
        public HashSet<string> Probes { get; } = new();
    }
}

/// <summary>A project of the request, with the global properties that a build gives it.</summary>
internal sealed record Requested(string Path, Properties Properties, bool IsConfigurationFixed)
{
    public static List<Requested> All(JsonElement request) =>
        request.GetProperty("Projects").EnumerateArray().Zip(request.GetProperty("Given").EnumerateArray(), Read).ToList();

    private static Requested Read(JsonElement path, JsonElement given) => new(
        path.ToString(),
        given.GetProperty("Properties").EnumerateObject().ToDictionary(pair => pair.Name, pair => pair.Value.ToString()),
        given.GetProperty("IsConfigurationFixed").GetBoolean());
}
