//! The cache changes how long a plan takes, and nothing else.

use std::{fs, process::Stdio};

use etp::formats::index::{IndexProfile, ProfileStatus};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::support::{Outcome, Repo};

const LIB: &str = "src/Lib/Lib.csproj";
const LIB_PROJECT: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <Import Project="../../eng/*.props" />
  <Import Project="local.props" Condition="Exists('local.props')" />
  <PropertyGroup><DefineConstants>$(DefineConstants);$(LIB_FLAVOUR)</DefineConstants></PropertyGroup>
  <ItemGroup><ProjectReference Include="../../plugins/*/*.csproj" /></ItemGroup>
</Project>"#;
const EXTRA_SYMBOL: &str = "<Project><PropertyGroup><DefineConstants>EXTRA</DefineConstants></PropertyGroup></Project>";
const CONDITIONAL_CODE: &str = "namespace Lib;\nclass Optional {\n#if EXTRA\nint A() => Prices.Halved(1);\n#endif\n}";

/// Each step writes one of these files, or takes it back to what the base has.
const EDITS: &[(&str, &str)] = &[
    (
        "src/Lib/Prices.cs",
        "namespace Lib; public static class Prices { public static int Taxed(int c) => c; public static int Halved(int cents) => cents / 2; }",
    ),
    ("src/Lib/New/Optional.cs", CONDITIONAL_CODE),
    ("src/Lib/Made.g.cs", "namespace Lib; class Made { }"),
    ("src/Other/Greeter.cs", "namespace Other; class {"),
    (
        "tests/Lib.Tests/MoreTests.cs",
        "namespace Lib.Tests; public class MoreTests { [Fact] public void Again() => Prices.Taxed(1); }",
    ),
    ("src/Lib/local.props", EXTRA_SYMBOL),
    ("eng/extra.props", EXTRA_SYMBOL),
    ("src/Directory.Build.targets", EXTRA_SYMBOL),
    ("../Directory.Build.targets", EXTRA_SYMBOL),
    ("src/Directory.Build.rsp", "-p:LIB_FLAVOUR=EXTRA"),
    ("plugins/One/One.csproj", r#"<Project Sdk="Microsoft.NET.Sdk" />"#),
    ("src/Other/Other.csproj", r#"<Project Sdk="Microsoft.NET.Sdk"><Import Project="../Lib/local.props" /></Project>"#),
];

#[derive(Clone, Debug)]
enum Step {
    Toggle(usize),
    ToggleVariable,
    Commit,
}

fn manifest_text(repo: &Repo, flavour: &str, flags: &[&str]) -> String {
    let output = repo.scratch("plan.json");
    Outcome::of(repo.command().args(["plan", "--output", output.as_str()]).args(flags).env("LIB_FLAVOUR", flavour))
        .succeeds();
    fs::read_to_string(output).unwrap()
}

#[test]
fn a_cached_plan_equals_a_fresh_one_after_any_edits() {
    let every_step: Vec<_> = (0..EDITS.len()).map(Step::Toggle).chain([Step::ToggleVariable, Step::Commit]).collect();
    let again = prop::sample::subsequence(every_step.clone(), 5);
    let sequences = again.prop_flat_map(move |again| Just([every_step.clone(), again].concat()).prop_shuffle());
    let config = Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&sequences, |steps| {
        let repo = Repo::sample();
        repo.write(LIB, LIB_PROJECT).write(".gitignore", "*.g.cs\n").commit("base");
        repo.git(&["checkout", "-qb", "topic"]);
        let originals: Vec<_> = EDITS.iter().map(|(path, _)| fs::read(repo.path().join(path)).ok()).collect();
        let (mut applied, mut flavour) = (vec![false; EDITS.len()], "");
        manifest_text(&repo, flavour, &[]);
        for step in steps {
            match step {
                Step::Toggle(index) => {
                    let (path, edited) = EDITS[index];
                    applied[index] ^= true;
                    match (applied[index], &originals[index]) {
                        (true, _) => repo.write(path, edited),
                        (false, Some(original)) => repo.write(path, original),
                        (false, None) => repo.delete(path),
                    };
                }
                Step::ToggleVariable => flavour = if flavour.is_empty() { "EXTRA" } else { "" },
                Step::Commit => drop(repo.commit("work")),
            }
            prop_assert_eq!(
                manifest_text(&repo, flavour, &[]),
                manifest_text(&repo, flavour, &["--no-cache"]),
                "after {:?}",
                step
            );
        }
        Ok(())
    });
    outcome.unwrap();
}

#[cfg(unix)]
#[test]
fn only_what_is_stale_is_evaluated_again_in_any_worktree() {
    use std::os::unix::fs::PermissionsExt;

    let repo = Repo::sample();
    let (shim, log) = (repo.scratch("tools/dotnet"), repo.scratch("requests"));
    let real = crate::support::dotnet().real_path();
    let script =
        format!("#!/bin/sh\necho \"$1\" >> '{log}'\n[ -f \"$6\" ] && cat \"$6\" >> '{log}'\nexec '{real}' \"$@\"\n");
    repo.write(shim.as_str(), script);
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", repo.scratch("tools"), std::env::var("PATH").unwrap());
    let requests = |folder: &camino::Utf8Path| {
        fs::write(&log, "").unwrap();
        Outcome::of(repo.command().arg("plan").current_dir(folder).env("PATH", &path)).succeeds();
        fs::read_to_string(&log).unwrap()
    };
    assert_eq!(requests(repo.path()).matches(".csproj").count(), 4);

    repo.edit("src/Lib/Prices.cs", "/ 5", "/ 4")
        .write("src/Lib/New/Added.cs", "class Added { }")
        .delete("src/Other/Greeter.cs");
    assert_eq!(requests(repo.path()), "");

    repo.edit(LIB, "</Project>", "<PropertyGroup><Edited>1</Edited></PropertyGroup></Project>");
    assert!(requests(repo.path()).contains(r#""Projects":["src/Lib/Lib.csproj"]"#));

    let linked = repo.scratch("deeper/down/linked");
    repo.git(&["worktree", "add", "-q", "--detach", linked.as_str()]);
    assert_eq!(requests(&linked), "");
}

fn edited_sample() -> Repo {
    let repo = Repo::sample();
    repo.edit("src/Lib/Prices.cs", "/ 5", "/ 4");
    repo
}

#[test]
fn two_plans_may_fill_one_cache_inside_the_checkout_at_once() {
    let repo = edited_sample();
    let in_checkout = ["--cache-directory", ".etp/cache"];
    let start = || repo.command().arg("plan").args(in_checkout).stdout(Stdio::piped()).spawn().unwrap();
    let planners = [start(), start()];
    let [first, second] = planners.map(|child| Outcome::from(child.wait_with_output().unwrap()).succeeds());
    assert_eq!(first.stdout, second.stdout);
    assert_eq!(repo.plan(&in_checkout).changed_files.len(), 1, "the cache is no change");
}

#[test]
fn a_damaged_cache_changes_no_plan() {
    let repo = edited_sample();
    let expected = repo.plan(&[]);
    for entry in repo.cache().join("etp-entries").read_dir_utf8().unwrap().map(Result::unwrap) {
        if entry.path().extension() == Some("etp") {
            let bytes = fs::read(entry.path()).unwrap();
            fs::write(entry.path(), &bytes[..bytes.len() / 2]).unwrap();
        }
    }
    assert_eq!(repo.plan(&[]), expected);
}

#[test]
fn an_unwritable_cache_is_a_warning_unless_a_cache_is_required() {
    let repo = edited_sample();
    let expected = repo.etp(&["plan"]).succeeds().stdout;
    let below_a_file = repo.scratch("gitconfig/cache");
    let warned = repo.etp(&["plan", "--cache-directory", below_a_file.as_str()]).succeeds();
    assert!(warned.stderr.contains("nothing was cached"), "{warned:#?}");
    assert_eq!(warned.stdout, expected);
    let required = repo.etp(&["plan", "--cache-directory", below_a_file.as_str(), "--cache-required"]);
    required.refuses_with("a cache is required");

    // As on a full disk, a file can be made but soon takes no more.
    #[cfg(unix)]
    {
        repo.write("src/Lib/Many.cs", String::from_iter((0..200).map(|n| format!("class Class{n} {{ }}\n"))));
        let mut full = repo.isolate(std::process::Command::new("sh"));
        full.args(["-c", r#"trap '' XFSZ; ulimit -f 2; exec "$0" plan --cache-required"#, env!("CARGO_BIN_EXE_etp")]);
        // Or git, which has the same limit, may fail first as it refreshes its index.
        full.env("GIT_OPTIONAL_LOCKS", "0");
        crate::support::Outcome::of(&mut full).refuses_with("a cache is required");
    }
}

#[test]
fn after_index_a_plan_parses_only_what_changed() {
    let repo = Repo::sample();
    let file = repo.scratch("profile.json");
    let profile = |command| {
        repo.etp(&[command, "--reference-index-profile", file.as_str()]).succeeds();
        etp::sys::read_document::<IndexProfile>(&file).unwrap()
    };
    assert_eq!(profile("index").projects.len(), 4);

    repo.edit("src/Lib/Prices.cs", "/ 5", "/ 4");
    let parsed = profile("plan").slowest_files;
    assert_eq!(parsed.iter().map(|file| file.path.as_str()).collect::<Vec<_>>(), ["src/Lib/Prices.cs"]);
    repo.commit("edit");
    assert_eq!(profile("index").status, ProfileStatus::CacheHit);
}
