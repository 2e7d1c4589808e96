//! VSTest's test host, run without its console, ends as it does under the console.

use crate::support::{Outcome, Repo};

const LAYOUT: &str = r#"
-- tests/Directory.Build.props --
<Project><Import Project="../Directory.Build.props" /></Project>
-- tests/Old/Old.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup>
    <PackageReference Include="xunit" VersionOverride="2.9.3" />
    <PackageReference Include="xunit.runner.visualstudio" VersionOverride="3.1.5" />
    <PackageReference Include="Microsoft.NET.Test.Sdk" VersionOverride="18.10.2" />
  </ItemGroup>
</Project>
-- tests/Old/TillTests.cs --
public class Till : IDisposable
{
    public static string Trouble => Environment.GetEnvironmentVariable("TROUBLE");
    public void Dispose() => Xunit.Assert.NotEqual("clean-up", Trouble);
}

public class TillTests(Xunit.Abstractions.ITestOutputHelper output) : Xunit.IClassFixture<Till>
{
    [Xunit.Fact]
    public void Opens()
    {
        output.WriteLine("half a pair: \ud800");
        if (Till.Trouble == "exit") Environment.Exit(0);
        if (Till.Trouble == "thread") new Thread(() => Thread.Sleep(-1)) { IsBackground = false }.Start();
    }
}
"#;

#[test]
fn an_exit_and_an_error_outside_any_test_fail_the_run_and_a_thread_left_running_does_not() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src", "tests/Other.Tests", "tests/Lib.Tests"]);
    repo.lay_out(LAYOUT).commit("an older runner");
    let test = |trouble: &str, variables: &[(&str, &str)]| {
        let mut command = repo.command();
        command.args(["test", "--all", "--no-record", "-v"]).env("TROUBLE", trouble).envs(variables.iter().copied());
        Outcome::of(&mut command)
    };
    for (trouble, code) in [("thread", 0), ("exit", 1), ("clean-up", 1)] {
        let alone = test(trouble, &[]);
        assert!(alone.code == code && !alone.stderr.contains("vstest.console"), "{trouble}: {alone:#?}");
        let under_console = test(trouble, &[("VSTEST_CONNECTION_TIMEOUT", "90")]);
        assert!(under_console.code == code && under_console.stderr.contains("vstest.console"), "{under_console:#?}");
    }
}

#[test]
fn a_host_that_starts_during_the_build_runs_the_new_code_and_leaves_a_trace() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src", "tests/Other.Tests", "tests/Lib.Tests"]);
    repo.lay_out(LAYOUT).write(
        "tests/Old/Sums.cs",
        "public class Sums { [Xunit.Fact] public void Adds() => Xunit.Assert.Equal(2, 1 + 1); }",
    );
    repo.commit("an older runner");
    repo.etp(&["test", "--all"]).succeeds();
    let test = |old: &str, new: &str| {
        repo.edit("tests/Old/Sums.cs", old, new);
        let outcome = repo.etp(&["test", "-v"]);
        (outcome.code, outcome.stderr.contains("has started during the build"))
    };
    let can_start_early = cfg!(unix) && std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(test("1 + 1", "1 + 2"), (1, can_start_early));
    assert_eq!(test("Equal(2", "Equal(3"), (0, can_start_early));
    // Only a trace lets a result outlast the edit of another file.
    repo.write("notes.txt", "").commit("more");
    assert!(repo.etp(&["test"]).succeeds().stdout.contains("no test had to run"));
    // One more method makes for other probes.
    assert_eq!(test("1 + 2); }", "Four()); static int Four() => 4; }"), (1, false));
}
