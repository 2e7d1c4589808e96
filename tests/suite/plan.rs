//! `plan`, `explain` and `prepare`, as a user meets them.

use etp::{
    formats::{prepare::PrepareManifest, selection::SelectionManifest},
    sys,
};

use crate::support::{Outcome, Repo, selected};

/// An uncommitted edit of `Taxed`, and a new method that nothing calls.
fn edited_sample() -> Repo {
    let repo = Repo::evaluated_sample();
    repo.edit("src/Lib/Prices.cs", "cents / 5", "cents / 4");
    repo.edit("src/Lib/Prices.cs", "cents / 2;", "cents / 2;\n    static int Unused() => 0;");
    repo
}

#[test]
fn a_clean_checkout_says_that_nothing_changed() {
    assert!(Repo::evaluated_sample().etp(&["plan"]).succeeds().stdout.contains("Nothing changed"));
}

#[test]
fn a_plan_is_summed_up_and_leaves_the_checkout_alone() {
    let repo = edited_sample();
    let planned = repo.etp(&["plan"]).succeeds();
    for line in [
        "with uncommitted work",
        "M src/Lib/Prices.cs: Lib.Prices.Taxed",
        "Selected 1 test in 1 of 2 test projects\n  1 of 2  tests/Lib.Tests/Lib.Tests.csproj",
        "Changed code that no test reaches\n  src/Lib/Prices.cs:8  Lib.Prices.Unused",
    ] {
        assert!(planned.stdout.contains(line), "{line:?} is not in {}", planned.stdout);
    }
    assert_eq!(planned.stderr, "", "no progress is shown in a pipe");
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), " M src/Lib/Prices.cs");
}

#[test]
fn a_plan_is_the_same_in_json_and_in_messagepack() {
    let repo = edited_sample();
    repo.etp(&["plan", "--output", "../plan.mpack"]).succeeds();
    let packed: SelectionManifest = sys::read_document(&repo.scratch("plan.mpack")).unwrap();
    assert_eq!(packed, repo.plan(&[]));
}

#[test]
fn the_shallowest_plan_selects_whole_projects() {
    let plan = edited_sample().plan(&["--analysis-depth", "fast-project"]);
    assert_eq!(selected(&plan), ["project:tests/Lib.Tests/Lib.Tests.csproj"]);
}

#[test]
fn a_head_that_is_not_checked_out_is_planned_like_one_that_is() {
    let repo = edited_sample();
    let checked_out = repo.plan(&[]);
    repo.git(&["checkout", "-qb", "topic"]);
    repo.commit("edit");
    repo.git(&["checkout", "-q", "main"]);
    let exported = repo.plan(&["--head-ref", "topic"]);
    assert_eq!(exported.selections, checked_out.selections);
    assert_eq!(exported.graph_fingerprint, checked_out.graph_fingerprint);
}

#[test]
fn a_selected_test_is_explained_alike_by_its_id_and_by_its_name() {
    let repo = edited_sample();
    let plan = repo.plan(&[]);
    let id = selected(&plan)[0];
    let by_id = repo.etp(&["explain", "--manifest", "../selection.json", "--selection-id", id]).succeeds().stdout;
    assert!(by_id.contains("PricesTests.cs:") && by_id.contains("src/Lib/Prices.cs:5  <- changed"), "{by_id}");

    let by_name = Outcome::of(repo.command().args(["explain", "taxes"]).current_dir(repo.path().join("src")));
    assert_eq!(by_name.succeeds().stdout, by_id);
}

#[test]
fn explain_tells_a_test_that_was_left_out_from_one_that_does_not_exist() {
    let repo = edited_sample();
    repo.plan(&[]);
    assert!(repo.etp(&["explain", "Halves"]).succeeds().stdout.starts_with("Not selected"));
    repo.etp(&["explain", "No_such_test"]).refuses_with("nothing in this plan matches");
}

#[test]
fn explain_needs_a_plan() {
    let repo = Repo::sample();
    repo.etp(&["explain", "Taxes"]).refuses_with("run `etp plan` first");
    repo.etp(&["explain", "Taxes", "--manifest", "src/Lib/Lib.csproj"]).refuses_with("Lib.csproj");
}

/// Refinement finds the compiled member by these lines.
#[test]
fn a_body_edit_is_reported_in_the_if_form_that_holds_it() {
    let repo = Repo::sample();
    let forms = "\n#if DEBUG\n    public static int Rate() => 1;\n#else\n    public static int Rate() => 2;\n#endif\n}";
    repo.edit("src/Lib/Prices.cs", "\n}", forms).commit("forms");
    let lines = || repo.plan(&[]).changed_symbols.iter().map(|symbol| symbol.line).collect::<Vec<_>>();
    repo.edit("src/Lib/Prices.cs", "=> 2", "=> 20");
    assert_eq!(lines(), [11]);
    repo.edit("src/Lib/Prices.cs", "=> 1", "=> 10");
    assert_eq!(lines(), [9, 11]);
}

#[test]
fn prepare_fingerprints_follow_content_and_references() {
    let repo = Repo::sample();
    let prepare = || serde_json::from_str::<PrepareManifest>(&repo.etp(&["prepare"]).succeeds().stdout).unwrap();
    let before = prepare();
    repo.edit("src/Lib/Prices.cs", "/ 5", "/ 4");
    let after = prepare();
    let differences = before.projects.iter().zip(&after.projects).map(|(old, new)| {
        let closure_differs = old.dependency_closure_fingerprint != new.dependency_closure_fingerprint;
        (new.assembly_name.as_str(), old.cache_key != new.cache_key, closure_differs)
    });
    let expected =
        [("Lib", true, true), ("Other", false, false), ("Lib.Tests", false, true), ("Other.Tests", false, false)];
    assert_eq!(differences.collect::<Vec<_>>(), expected);
    assert_eq!(after.affected_projects, ["src/Lib/Lib.csproj".into(), "tests/Lib.Tests/Lib.Tests.csproj".into()]);

    repo.commit("edit");
    assert_eq!(prepare().projects, after.projects);
}

#[test]
fn a_plan_needs_a_repository_with_a_commit() {
    let repo = Repo::empty();
    repo.etp(&["plan"]).refuses_with("no commit yet");
    repo.etp(&["plan", "--workspace", "nowhere"]).refuses_with("nowhere");
    let outside = Outcome::of(repo.command().arg("plan").current_dir(repo.cache()));
    outside.refuses_with("not in the work tree of a git repository");
}

#[test]
fn a_bad_base_or_property_is_refused() {
    let repo = Repo::sample();
    repo.etp(&["plan", "--base-ref", "release/9"]).refuses_with("no commit named release/9");
    repo.etp(&["plan", "--base-ref", "master"]).refuses_with("the default branch is main");
    repo.etp(&["plan", "--base-ref=--output=x"]).refuses_with("no commit named");
    repo.etp(&["plan", "--msbuild-property", "Release"]).refuses_with("NAME=VALUE");
}

#[test]
fn a_global_json_that_gives_no_sdk_is_named() {
    let repo = Repo::sample();
    repo.write("global.json", r#"{ "sdk": { "version": "99.0.100" } }"#);
    repo.etp(&["plan"]).refuses_with("global.json: asks for a .NET SDK that is not installed");
    repo.write("global.json", "{");
    repo.etp(&["plan"]).refuses_with("not valid JSON");
}

#[cfg(unix)]
#[test]
fn a_missing_git_or_dotnet_is_named() {
    let repo = Repo::sample();
    let tools = repo.scratch("tools");
    let plan = || Outcome::of(repo.command().arg("plan").env("PATH", &tools).env_remove("DOTNET_ROOT"));
    plan().refuses_with("install git");
    std::fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink(repo.git(&["--exec-path"]) + "/git", tools.join("git")).unwrap();
    plan().refuses_with("install a .NET SDK");
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_the_checkout_and_the_cache_sound() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let repo = Repo::sample();
    repo.edit("src/Lib/Prices.cs", "/ 5", "/ 4");
    let temporary = repo.scratch("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let mut child = repo.command().arg("plan").env("TMPDIR", &temporary).process_group(0).spawn().unwrap();
    // The evaluator's folder appears as MSBuild is about to start.
    while temporary.read_dir().unwrap().next().is_none() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    // SAFETY: `kill` takes no pointer, and the group is the one just started.
    unsafe { libc::kill(-(child.id() as i32), libc::SIGINT) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));

    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), " M src/Lib/Prices.cs");
    assert_eq!(repo.plan(&[]), repo.plan(&["--no-cache"]));
}
