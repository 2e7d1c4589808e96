//! What reaches a user: the three ways to install, the help, the completions and the schemas.

mod manual;
mod reference;

use std::{collections::BTreeSet, env::consts, process::Command};

use camino::Utf8Path;
use etp::{cli::help, formats::partition_settings::PartitionSettings};
use serde_json::Value;

use crate::support::{Outcome, Repo};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn etp(args: &[&str]) -> Outcome {
    Outcome::of(Command::new(env!("CARGO_BIN_EXE_etp")).env_remove("ETP_EXECUTION_MODE").args(args))
}

/// The sample, with an edit that breaks two of its tests.
fn broken_shop() -> Repo {
    let repo = Repo::from_fixture("sample");
    repo.edit("src/Shop/Shipping.cs", "Cost(int grams) => 0", "Cost(int grams) => 1");
    repo
}

#[track_caller]
fn assert_finds_the_break(repo: &Repo, program: &Utf8Path) {
    let junit = repo.scratch("results.xml");
    let run = Outcome::of(repo.isolate(Command::new(program)).args(["test", "--junit", junit.as_str()]));
    assert_eq!(run.code, 1, "{run:#?}");
    let results = std::fs::read_to_string(&junit).unwrap();
    assert_eq!(["<testcase ", "<failure"].map(|tag| results.matches(tag).count()), [2, 2], "{results}");
    std::fs::remove_file(junit).unwrap();
}

/// Shares the dependencies that this build compiled. The two settings keep the installed etp's files apart from its own.
fn cargo(repo: &Repo, subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(ROOT)
        .env("CARGO_BUILD_BUILD_DIR", Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    command.args([subcommand, "--locked", "--target-dir", repo.scratch("target").as_str()]);
    for setting in ["incremental=false", "codegen-units=4"] {
        command.arg(format!("--config=profile.dev.package.etp.{setting}"));
    }
    command
}

/// In this order the crate compiles once: the second install finds the first one's work, if the package lacks no file.
#[test]
#[ignore = "it compiles the crate once more, which takes minutes; run it before a release"]
fn cargo_installs_it_from_a_git_url_and_from_the_packaged_crate() {
    let (origin, shop) = (Repo::empty(), broken_shop());
    let install = |folder: &str, source: &[&str]| {
        let root = origin.scratch(folder);
        Outcome::of(cargo(&origin, "install").args(["--debug", "--root", root.as_str()]).args(source)).succeeds();
        assert_finds_the_break(&shop, &root.join(format!("bin/etp{}", consts::EXE_SUFFIX)));
    };
    origin.git(&["--work-tree", ROOT, "add", "--all"]);
    origin.git(&["commit", "--quiet", "--message", "the project"]);
    let url = format!("file:///{}", origin.path().as_str().replace('\\', "/").trim_start_matches('/'));
    install("from-git", &["--git", &url, "etp"]);

    Outcome::of(cargo(&origin, "package").args(["--no-verify", "--allow-dirty"])).succeeds();
    let packages = origin.scratch("target/package");
    Outcome::of(Command::new("tar").args(["-xzf", &format!("etp-{VERSION}.crate")]).current_dir(&packages)).succeeds();
    install("from-crate", &["--offline", "--path", packages.join(format!("etp-{VERSION}")).as_str()]);
}

#[test]
fn dotnet_installs_it_as_a_tool() {
    let shop = broken_shop();
    let [feed, tools, config] = ["feed", "tools", "feed.config"].map(|name| shop.scratch(name));
    let system = consts::OS.replace("windows", "win").replace("macos", "osx");
    let rid = format!("{system}-{}", consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"));
    let pack =
        |pair: &str| Outcome::of(Command::new("sh").current_dir(ROOT).args(["scripts/pack-tool", feed.as_str(), pair]));
    let refused = pack("target/release/etp");
    assert!(refused.code == 2 && refused.stderr.contains("runtime identifier"), "{refused:#?}");
    pack(&format!("{rid}={}", env!("CARGO_BIN_EXE_etp"))).succeeds();

    let sources = r#"<packageSources><clear /><add key="packed" value="feed" /></packageSources>"#;
    std::fs::write(&config, format!("<configuration>{sources}</configuration>")).unwrap();
    shop.dotnet(&["tool", "install", "etp", "--tool-path", tools.as_str(), "--configfile", config.as_str()]).succeeds();
    assert_finds_the_break(&shop, &tools.join(if cfg!(windows) { "etp.cmd" } else { "etp" }));
}

#[test]
fn the_help_lists_every_command_and_starts_with_the_daily_ones() {
    let printed = etp(&["--help"]).succeeds().stdout;
    let entries = printed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let listed: Vec<_> = entries.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('-')).collect();
    assert_eq!(listed[..4], ["test", "watch", "plan", "explain"]);
    let command = help::command();
    let declared = command.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(declared), "name each command in help::GROUPS");
    assert!(!printed.contains('\u{1b}'), "a pipe gets no colours");
    assert!(etp(&["local", "gc", "--help"]).succeeds().stdout.contains("etp local gc --dry-run"));
}

#[test]
fn every_example_parses() {
    help::command().debug_assert();
    for (_, line) in help::examples("etp") {
        let words = line.split_whitespace().filter(|word| *word != "\\").take_while(|word| !["|", ">"].contains(word));
        help::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
}

#[test]
fn each_shell_gets_nested_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = etp(&["completions", shell]).succeeds().stdout;
        assert!(script.contains("affected-tests") && script.contains("base-ref"), "{shell}");
    }
    etp(&["completions", "csh"]).refuses_with("possible values: bash");
}

#[test]
fn each_schema_describes_an_object_that_may_name_it() {
    let keys = |object: &Value| BTreeSet::from_iter(object.as_object().unwrap().keys().cloned());
    let properties = |name: &str| {
        let schema: Value = serde_json::from_str(&etp(&["schema", name]).succeeds().stdout).unwrap();
        assert_eq!(schema["type"], "object", "{name}");
        keys(&schema["properties"])
    };
    let command = help::command();
    for name in command.find_subcommand("schema").unwrap().get_positionals().next().unwrap().get_possible_values() {
        let found = properties(name.get_name());
        assert!(found.contains("$schema") && found.len() > 1, "{name:?}");
    }
    let written = keys(&serde_json::to_value(PartitionSettings::default()).unwrap());
    assert!(written.is_subset(&properties("partition-settings")));
    etp(&["schema", "settings"]).refuses_with("partition-settings");
}
