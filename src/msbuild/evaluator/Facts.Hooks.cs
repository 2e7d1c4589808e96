using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using Microsoft.Build.Construction;
using Microsoft.Build.Exceptions;

namespace Etp;

// What the project hooks onto `dotnet test` itself, and which can decide its verdict.
internal sealed partial class Facts
{
    /// <summary>They are not reported, but the environment may give them.</summary>
    public static readonly string[] HookPropertyNames =
        { "CollectCoverage", "EtpIgnoreTestHooks", "TestingPlatformDotnetTestSupport", "Threshold" };

    private const string RunTarget = "ComputeRunArguments";

    private static readonly string[] ConsoleTargets = { "VSTest", "BuildProject", "_VSTestConsole", "_VSTestMSBuild" };
    private static readonly string[] PlatformTargets =
        { "VSTest", "InvokeTestingPlatform", "_BuildAndInvokeTestingPlatform" };
    private static readonly string[] CoverletTargets = { "GenerateCoverageResult", "GenerateCoverageResultAfterTest" };
    private static readonly string[] ReportingTasks =
        { "Message", "ReportGenerator", "Copy", "MakeDir", "WriteLinesToFile" };

    /// <summary>What a condition may read that only a restore, a build or the test run settles.</summary>
    private static readonly Regex UnsettledCondition = new(@"(?i)IsTest|VSTest|TestingPlatform|Exists|[@%]\(|::");

    /// <summary>The packages whose targets are the way that `dotnet test` works, and which etp stands in for.</summary>
    private static readonly Regex KnownPackage =
        new(@"(?i)[\\/](microsoft\.testing\.platform(\.msbuild)?|coverlet\.(collector|msbuild))[\\/]\d");

    private JsonNode? TestHook()
    {
        if (IsTrue(Property("EtpIgnoreTestHooks")))
        {
            return null;
        }
        if (GlobalJsonSelectsPlatform())
        {
            // In this mode `dotnet test` runs only the target that says how to start the project.
            return Hook(NamesOf(HooksOn(new(AnyCase) { RunTarget })), onPlatform: true, needsBuild: false);
        }
        var support = Property("TestingPlatformDotnetTestSupport");
        // TUnit's own .props, which only a restore brings, turns the support on.
        var onPlatform = IsTrue(support) || (support.Length == 0 && HasPackage("TUnit"));
        var hasCoverlet = HasPackage("coverlet.msbuild") || project.Targets.ContainsKey(CoverletTargets[0]);
        var covers = hasCoverlet && IsTrue(Property("CollectCoverage"));
        var points = (onPlatform ? PlatformTargets : ConsoleTargets).ToHashSet(AnyCase);
        points.UnionWith(CoverletTargets.Where(_ => covers));

        var names = NamesOf(HooksOn(points));
        var needsBuild = !onPlatform && HooksOn(new(AnyCase) { "BuildProject" }).Any();
        if (covers && Regex.IsMatch(Property("Threshold"), "[1-9]"))
        {
            names.Add("the Threshold of coverlet.msbuild");
        }
        if (!onPlatform && OwnProperty("VSTestConsolePath") != null)
        {
            names.Add("its own VSTestConsolePath");
        }
        return Hook(names, onPlatform, needsBuild);
    }

    private static JsonNode? Hook(List<string> names, bool onPlatform, bool needsBuild) => names.Count == 0
        ? null
        : new JsonObject
        {
            ["Name"] = string.Join(" and ", names),
            ["OnPlatform"] = onPlatform,
            ["NeedsBuild"] = needsBuild,
        };

    private static List<string> NamesOf(IEnumerable<ProjectTargetElement> hooks) =>
        hooks.Select(target => $"the target {target.Name}").Distinct().ToList();

    private IEnumerable<ProjectTargetElement> HooksOn(HashSet<string> points) =>
        from file in files
        where file.IsOwn || !workspace.InSdk(file.Xml.FullPath)
        where !KnownPackage.IsMatch(file.Xml.FullPath)
        from target in file.Xml.Targets
        where IsHook(file, target, points)
        select target;

    private bool HasPackage(string id) => project.GetItems("PackageReference")
        .Concat(project.GetItems("GlobalPackageReference")).Any(item => AnyCase.Equals(item.EvaluatedInclude, id));

    private bool IsHook(BuildFile file, ProjectTargetElement target, HashSet<string> points)
    {
        bool NamesPoint(string list) => list.Length > 0 && Paths(file, list).Any(points.Contains);
        var comesFirst = NamesPoint(target.BeforeTargets) || points.Contains(target.Name);
        if (!comesFirst && !NamesPoint(target.AfterTargets))
        {
            return false;
        }
        // Before the tests, even a property or a copied file can be something that they need.
        var isHarmless = comesFirst || points.Contains(RunTarget)
            || AnyCase.Equals(target.AfterTargets.Trim(), "BuildProject")
            ? target.Children.All(child => child is ProjectTaskElement { Name: "Message" })
            : target.Tasks.All(task => ReportingTasks.Contains(task.Name, AnyCase));
        return !(isHarmless && target.DependsOnTargets.Length == 0) && MayHold(file, target.Condition);
    }

    private bool MayHold(BuildFile file, string condition)
    {
        var isSetLater = PlainProperty.Matches(condition).Any(match => LateValues(match.Groups[1].Value).Count > 0);
        if (condition.Length == 0 || isSetLater || UnsettledCondition.IsMatch(condition))
        {
            return true;
        }
        try
        {
            return project.CreateProjectInstance().EvaluateCondition(Placed(file, condition));
        }
        catch (InvalidProjectFileException)
        {
            return true;
        }
    }
}
