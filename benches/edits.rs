//! From an edit to the verdict, against `dotnet test` with its servers warm: `cargo bench --bench edits`.
//!
//! The repository is generated: one core library, and pairs of a library and its tests that all depend on it.
//! `ETP_BENCH_PROJECTS` sets about how many projects it has, and `ETP_BENCH_ROUNDS` how often each edit is timed. Each
//! tool works in a checkout of its own, where the edits add up.

#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::{env, process::ExitCode, time::Instant};

use support::{Outcome, Repo};

const PROJECTS: usize = 100;
const CLASSES: usize = 10;
const ROUNDS: usize = 3;
const CORE: &str = "src/Core/Rules.cs";

/// Its name, how many times as fast as `dotnet test` etp must be, and what it does in a round.
type Edit = (&'static str, f64, fn(&Repo, usize));

const EDITS: [Edit; 6] = [
    ("a body in the core library", 10.0, |repo, round| {
        repo.edit(CORE, "Rule0(int number) => ", &format!("Rule0(int number) => {round} - {round} + "));
    }),
    ("no further edit", 20.0, |_, _| {}),
    ("a new test", 1.0 / 1.1, |repo, round| {
        let text = format!("public class New{round} {{ [Fact] public void Runs() => Assert.NotEmpty(\"a\"); }}");
        repo.write(&format!("tests/Part0.Tests/New{round}.cs"), text);
    }),
    ("a signature in the core library", 1.0 / 1.1, |repo, round| {
        repo.edit(CORE, "Unused(int first", &format!("Unused(int first, int other{round}"));
    }),
    ("a project file", 1.0 / 1.1, |repo, round| {
        let constant =
            format!("<PropertyGroup><DefineConstants>ROUND{round}</DefineConstants></PropertyGroup></Project>");
        repo.edit("src/Part0/Part0.csproj", "</Project>", &constant);
    }),
    ("a branch switch", 1.0 / 1.1, |repo, round| {
        repo.git(&["switch", "--quiet", &format!("topic{}", round % 2)]);
    }),
];

fn main() -> ExitCode {
    let setting = |name, usual| env::var(name).map_or(usual, |text| text.parse().expect("a number"));
    let pairs = (setting("ETP_BENCH_PROJECTS", PROJECTS) / 2).max(2);
    let rounds = setting("ETP_BENCH_ROUNDS", ROUNDS).max(1);
    println!("{} projects, {} tests", 1 + 2 * pairs, pairs * CLASSES);
    // This starts the servers, so that neither tool pays for that.
    dotnet_test(&generated(2));

    let [theirs, ours] = [(); 2].map(|()| generated(pairs));
    let mut all_met = report("the first run", 1.0 / 1.25, dotnet_test(&theirs), etp_test(&ours, &["--all"]));
    for (name, goal, edit) in EDITS {
        let time = |repo: &Repo, test: &dyn Fn(&Repo) -> f64| {
            let round = |round| {
                edit(repo, round);
                test(repo)
            };
            let mut times = Vec::from_iter((1..=rounds).map(round));
            times.sort_by(f64::total_cmp);
            times[rounds / 2]
        };
        let dotnet = time(&theirs, &dotnet_test);
        all_met &= report(name, goal, dotnet, time(&ours, &|repo| etp_test(repo, &["--base-ref", "main"])));
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn report(name: &str, goal: f64, dotnet: f64, etp: f64) -> bool {
    let ratio = dotnet / etp;
    println!("{name}: dotnet test {dotnet:.2} s, etp test {etp:.2} s, {ratio:.2} times as fast (goal {goal:.2})");
    ratio >= goal
}

fn dotnet_test(repo: &Repo) -> f64 {
    timed(repo.isolate(support::dotnet().command()).arg("test"))
}

fn etp_test(repo: &Repo, flags: &[&str]) -> f64 {
    timed(repo.command().arg("test").args(flags))
}

fn timed(command: &mut std::process::Command) -> f64 {
    for name in ["CI", "TF_BUILD", "MSBUILDDISABLENODEREUSE", "UseSharedCompilation"] {
        command.env_remove(name);
    }
    let start = Instant::now();
    Outcome::of(command).succeeds();
    start.elapsed().as_secs_f64()
}

/// On main, with the branches topic0 and topic1, which each edit one library.
fn generated(pairs: usize) -> Repo {
    let repo = Repo::sample();
    repo.git(&["rm", "-rq", "src", "tests/Lib.Tests", "tests/Other.Tests"]);
    repo.write("global.json", r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#);
    let mut members = String::new();
    let mut add_project = |folder: &str, name: &str, reference: Option<&str>| {
        let item = reference.map(|to| format!(r#"<ProjectReference Include="../../src/{to}/{to}.csproj" />"#));
        let text = format!(
            r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup>{}</ItemGroup></Project>"#,
            item.unwrap_or_default()
        );
        repo.write(&format!("{folder}/{name}/{name}.csproj"), text);
        members += &format!("<Project Path=\"{folder}/{name}/{name}.csproj\" />\n");
    };
    add_project("src", "Core", None);
    let mut rules = String::from("public static void Unused(int first) {}\n");
    for pair in 0..pairs {
        let part = format!("Part{pair}");
        add_project("src", &part, Some("Core"));
        add_project("tests", &format!("{part}.Tests"), Some(&part));
        rules += &format!("public static int Rule{pair}(int number) => number + 1;\n");
        for class in 0..CLASSES {
            let code =
                format!("public static class Step{class} {{ public static int Take() => Rules.Rule{pair}({class}); }}");
            repo.write(&format!("src/{part}/Step{class}.cs"), format!("namespace {part};\n{code}\n"));
            let test = format!("[Fact] public void Takes() => Assert.Equal({}, Step{class}.Take());", class + 1);
            let text = format!("namespace {part};\npublic class Step{class}Tests {{ {test} }}\n");
            repo.write(&format!("tests/{part}.Tests/Step{class}Tests.cs"), text);
        }
    }
    repo.write(CORE, format!("public static class Rules {{\n{rules}}}\n"));
    repo.write("All.slnx", format!("<Solution>\n{members}</Solution>\n")).commit("generated");
    for topic in 0..2 {
        repo.git(&["switch", "--quiet", "--create", &format!("topic{topic}")]);
        repo.edit(&format!("src/Part{topic}/Step0.cs"), "=> Rules", "=> 0 + Rules").commit("an edit");
        repo.git(&["switch", "--quiet", "main"]);
    }
    repo
}
