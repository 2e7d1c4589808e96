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
