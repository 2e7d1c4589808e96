//! The life of a pull request, with four real builds.

use std::{fs, sync::LazyLock};

use camino::Utf8Path;
use etp::{
    formats::{
        baseline::{self, BaselineRecord, BaselineSource},
        selection::SelectionManifest,
        workflow::layout,
    },
    sys::{self, Artifact, ArtifactTable, InnerPath},
};
use serde_json::{Value, json};

use super::{assert_reason, etp, receipt, world::STORE};
use crate::{
    stored::FIXTURES,
    support::{Outcome, Repo, copy_folder, frozen::Frozen, selected},
};

const PRICES: &str = "src/Lib/Prices.cs";
const PULL_REQUEST: &str = "--repository acme/shop --pull-request-number 7";
const OVERLAY: &str =
    "--build-impact-root ~/base --build-impact-overlay ~/head.mpack --build-impact-prepare-manifest ~/prepare.json";
const TAXES: &str = "method:Lib.Tests.PricesTests.Taxes()";
const GREETS: &str = "method:Other.Tests.GreeterTests.Greets()";

/// Main has a snapshot. Pull request 7 has had a red push and two green ones, and is checked out.
///
/// The run roots `main` and `push1` to `push3` lie beside the repository, with the second push's checkpoint as `parent`
/// and its pointer as `parent.json`.
struct Story {
    files: Frozen,
    main: String,
    /// The head of the second push.
    green: String,
    /// The receipts of publishing each push's checkpoint.
    publications: [Value; 3],
}

static STORY: LazyLock<Story> = LazyLock::new(|| {
    let repo = &Repo::sample();
    let main = repo.git(&["rev-parse", "HEAD"]);
    let run = etp(repo, &format!("workflow affected-tests run {STORE} --run-root ~/main --complete-snapshot"));
    assert_eq!(receipt(run, 0)["Tests"]["Passed"], 3);
    let flags = "--affected-tests-run-root ~/main --require-complete-workspace";
    let snapshot = receipt(etp(repo, &format!("build-impact-snapshot publication publish {STORE} {flags}")), 0);

    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents / 5", "cents / 4").commit("break");
    let first = push(repo, "push1", 1, 2);

    let green = repo.edit(PRICES, "cents / 4", "cents * 2 / 10").commit("mend");
    let second = push(repo, "push2", 0, 0);
    keep_as_fixture(&snapshot, &second);
    copy_folder(path_of(&second, "objectRoot"), &repo.scratch("parent"));
    fs::copy(path_of(&second, "pointerPath"), repo.scratch("parent.json")).unwrap();

    repo.edit("src/Other/Greeter.cs", r#""Hello, " + name"#, r#"$"Hello, {name}!".TrimEnd('!')"#).commit("more");
    let third = push(repo, "push3", 0, 0);
    Story { files: Frozen::of(repo), main, green, publications: [first, second, third] }
});

#[test]
fn a_red_push_earns_no_checkpoint_and_the_next_starts_from_the_snapshot() {
    assert_reason(&STORY.publications[0], "affected-tests-run-not-green");
    let expected = (BaselineSource::Snapshot, STORY.main.clone(), vec![TAXES.into()]);
    assert_eq!(start_of(&STORY.files.thaw(), "push2"), expected);
}

#[test]
fn a_push_tests_what_changed_since_the_last_green_one() {
    assert_eq!(STORY.publications[2]["checkpoint"]["parentCertifiedHeadSha"], STORY.green);
    let expected = (BaselineSource::Checkpoint, STORY.green.clone(), vec![GREETS.into()]);
    assert_eq!(start_of(&STORY.files.thaw(), "push3"), expected);
}

#[test]
fn a_checkpoint_spares_no_test_job_with_other_variables() {
    let repo = &STORY.files.thaw();
    etp(repo, &format!("workflow affected-tests plan {STORE} --pull-request-number 7 --run-root ~/again")).succeeds();
    let test = "workflow affected-tests test --run-root ~/again --test-environment MODE=strict";
    etp(repo, test).refuses_with("give `plan` the same one");
}

#[test]
fn a_merge_reuses_the_seal_of_a_push_that_started_from_a_checkpoint() {
    let repo = &STORY.files.thaw();
    let base = &STORY.main;
    let green_tree = |step: &str, name: &str, flags: &str| {
        let who = "--workflow CI --finalizer seal --protected-branch main";
        let roots = format!("--artifact-root ~/{name}-green --affected-tests-run-root ~/{name}");
        receipt(etp(repo, &format!("green-tree workflow {step} {who} {roots} {flags}")), 0)
    };
    let prepare = |name: &str| {
        let [head, tree] = ["HEAD", "HEAD^{tree}"].map(|revision| repo.git(&["rev-parse", revision]));
        let flags = format!(
            "--repository acme/shop --tested-head {head} --tested-tree {tree} --continuous-coverage-base {base} \
             --trusted-store-root ~/trusted --allow-tree-equivalence --output ~/{name}-green/preparation.json"
        );
        green_tree("prepare", name, &flags)["decision"].clone()
    };
    let stage = |words: &str, name: &str| etp(repo, &format!("workflow affected-tests {words} --run-root ~/{name}"));

    repo.write("notes.md", "text").commit("notes");
    stage(&format!("plan {STORE} --pull-request-number 7"), "last").succeeds();
    assert_eq!(start_of(repo, "last").0, BaselineSource::Checkpoint);
    assert_eq!(prepare("last"), "execute");
    stage("finalize --defer-publication", "last").succeeds();
    let ending = format!(
        "--preparation ~/last-green/preparation.json --event pull_request --ref refs/pull/7/merge \
         --pull-request-number 7 --run-id 1 --run-attempt 1 --base-commit {base} --head-repository acme/shop \
         --verifier ci --protected-definitions-unchanged true --build-outcome success --tests-outcome success"
    );
    assert_eq!(green_tree("finalize", "last", &ending)["status"], "seal-prepared");
    stage(
        "publish --items green-tree --green-tree-root ~/last-green --green-tree-trusted-store-root ~/trusted",
        "last",
    )
    .succeeds();

    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-ff", "--message", "merge", "topic"]);
    stage(&format!("plan --base-ref {base}"), "merge").succeeds();
    assert_eq!(start_of(repo, "merge").2, [TAXES, GREETS]);
    assert_eq!(prepare("merge"), "reuse");
    let flags = "--test-environment MODE=strict --precompile-narrowing on --shard-long-poles";
    let log = stage(&format!("plan --base-ref {base} {flags}"), "other").succeeds().stderr;
    assert_eq!(prepare("other"), "execute");
    assert!(log.contains("warning: --precompile-narrowing needs") && log.contains("warning: --shard-long-poles"));
}

#[test]
fn a_rebase_tests_the_whole_pull_request_again() {
    let repo = &STORY.files.thaw();
    repo.git(&["switch", "--quiet", "main"]);
    let newer = repo.commit("elsewhere");
    repo.git(&["rebase", "--quiet", "main", "topic"]);
    etp(repo, &format!("workflow affected-tests plan {STORE} --pull-request-number 7 --run-root ~/rebased")).succeeds();
    assert_eq!(start_of(repo, "rebased"), (BaselineSource::None, newer, vec![TAXES.into(), GREETS.into()]));
    let summary = fs::read_to_string(repo.scratch("rebased").join(layout::PLAN_SUMMARY)).unwrap();
    assert!(summary.contains("checkpoint-head-not-ancestor"), "{summary}");
}

/// Runs one test, and returns the receipt of publishing.
fn push(repo: &Repo, name: &str, run_exit: i32, publish_exit: i32) -> Value {
    let flags = format!("{STORE} --pull-request-number 7");
    let run = receipt(etp(repo, &format!("workflow affected-tests run {flags} --run-root ~/{name}")), run_exit);
    assert!(run["Tests"]["Passed"] == 1 - run_exit && run["Tests"]["Failed"] == run_exit, "{:#}", run["Tests"]);
    receipt(
        etp(repo, &format!("build-impact-delta publication publish {flags} --affected-tests-run-root ~/{name}")),
        publish_exit,
    )
}

/// What a run's plan started from, and what it selected.
fn start_of(repo: &Repo, name: &str) -> (BaselineSource, String, Vec<String>) {
    let record: BaselineRecord = sys::read_document(&repo.scratch(name).join(baseline::layout::RECORD)).unwrap();
    let plan: SelectionManifest = sys::read_document(&repo.scratch(name).join(layout::PLANNED_SELECTION)).unwrap();
    (record.source, plan.base_commit.to_string(), selected(&plan).into_iter().map(str::to_owned).collect())
}

fn path_of<'a>(receipt: &'a Value, field: &str) -> &'a Utf8Path {
    receipt[field].as_str().unwrap().into()
}

/// Restores main's snapshot into the folder `base`, with the receipt in `restore.json`.
fn restore_base(repo: &Repo) {
    let flags = "--expected-commit main --output-root ~/base --output ~/restore.json";
    etp(repo, &format!("build-impact-snapshot restore {STORE} {flags}")).succeeds();
}

/// The story after a host has turned the checkpoint and the last build into an overlay, step by step.
fn story_with_overlay() -> Repo {
    let Story { files, main, green, .. } = &*STORY;
    let repo = files.thaw();
    restore_base(&repo);
    let manifest = "--manifest ~/parent/checkpoint.mpack";
    for line in [
        format!("prepare --base-ref {green} --output ~/prepare.json"),
        format!(
            "build-impact-delta resolution decide {PULL_REQUEST} --pointer ~/parent.json {manifest} --base-snapshot-root ~/base --validation-request-output ~/request.json"
        ),
        format!(
            "build-impact-delta materialize {manifest} --validation-request ~/request.json --base-root ~/base --output ~/parent.mpack"
        ),
        format!(
            "build-impact-delta materialize-ephemeral --repository acme/shop --base-or-merge-base {main} --base-root ~/base --prepare-manifest ~/prepare.json --parent-overlay ~/parent.mpack --fragment ~/push3/{} --output ~/head.mpack",
            layout::CARRIERS
        ),
    ] {
        etp(&repo, &line).succeeds();
    }
    repo
}

#[test]
fn an_overlay_narrows_a_plan_with_the_same_properties() {
    let repo = &story_with_overlay();
    let green = &STORY.green;
    // At this depth the sources select a whole project, which only carriers can narrow.
    let coarse = format!("--base-ref {green} --analysis-depth fast-project {OVERLAY}");
    let plan = receipt(etp(repo, &format!("ci plan {coarse}")), 0);
    assert_eq!(plan["CostEvidence"]["ImpactEvidenceMode"], "snapshot-overlay");
    etp(repo, &format!("ci plan {coarse} -p Configuration=Release")).refuses_with("other properties");
}

#[test]
fn a_workflow_starts_from_the_checkpoint_that_a_host_has_fetched() {
    let Story { main, green, .. } = &*STORY;
    let repo = &story_with_overlay();
    let plan = "workflow affected-tests plan --run-root ~/host --build-impact-restore-receipt ~/restore.json";
    let parent = "--build-impact-parent-checkpoint ~/parent/checkpoint.mpack";
    etp(repo, &format!("{plan} --base-ref {green}")).refuses_with(&format!("pass --base-ref {main}"));
    etp(repo, &format!("{plan} --base-ref {green} {OVERLAY} {parent} --precompile-narrowing on")).succeeds();
    assert_eq!(start_of(repo, "host"), (BaselineSource::Checkpoint, green.into(), vec![GREETS.into()]));
}

/// Composes a checkpoint of the third push, as a script would whose tests ended with this exit code.
fn compose(repo: &Repo, test_exit: i32, flags: &str) -> Outcome {
    restore_base(repo);
    let head = repo.git(&["rev-parse", "HEAD"]);
    let folder = repo.scratch("receipts");
    for (kind, exit) in [("build", 0), ("test", test_exit)] {
        let ended = json!({
            "schemaVersion": "etp.external-execution-receipt.v1", "kind": kind, "headSha": head, "exitCode": exit,
        });
        sys::write_document(&folder.join(kind), &ended).unwrap();
    }
    fs::copy(repo.scratch("push3").join(layout::CI_PLAN), folder.join("plan")).unwrap();
    let artifact = |name| Artifact::of_file(&folder, InnerPath::new(name).unwrap()).unwrap();
    let request = json!({
        "repository": "acme/shop",
        "pullRequestNumber": 7,
        "headSha": head,
        "baseOrMergeBaseSha": STORY.main,
        "baseSnapshotRoot": "base",
        "receipts": {"plan": artifact("plan"), "build": artifact("build"), "test": artifact("test")},
    });
    sys::write_document(&repo.scratch("compose.json"), &request).unwrap();
    let files = "--request ~/compose.json --artifact-root ~/receipts --output ~/composed.json";
    etp(repo, &format!("build-impact-delta compose {files} --fragment ~/push3/{} {flags}", layout::CARRIERS))
}

#[test]
fn a_script_composes_a_valid_checkpoint() {
    let repo = &STORY.files.thaw();
    compose(repo, 0, "--parent-manifest ~/parent/checkpoint.mpack").succeeds();
    let files = "--manifest ~/composed.json --artifact-root ~/receipts";
    etp(repo, &format!("build-impact-delta validate {PULL_REQUEST} {files}")).succeeds();
}

#[test]
fn a_script_composes_no_checkpoint_of_failed_tests() {
    let refused = compose(&STORY.files.thaw(), 1, "--parent-manifest ~/parent/checkpoint.mpack");
    assert!(refused.code == 2 && refused.stderr.contains("receipt-not-green"), "{refused:#?}");
}

#[test]
fn a_script_composes_no_checkpoint_without_the_one_that_its_plan_started_from() {
    let refused = compose(&STORY.files.thaw(), 0, "");
    assert!(refused.code == 2 && refused.stderr.contains("plan-base-unproven"), "{refused:#?}");
}

#[test]
fn partial_builds_and_their_predecessors_make_a_complete_snapshot() {
    let repo = &STORY.files.thaw();
    restore_base(repo);
    let line = format!(
        "build-impact-snapshot publication prepare --repository acme/shop --require-complete-workspace \
         --predecessor-root ~/base --predecessor-root ~/push2/{0} --source-root ~/push3/{0} \
         --candidate-root ~/candidate",
        layout::CARRIERS
    );
    assert_eq!(receipt(etp(repo, &line), 0)["decision"], "create");
}

#[test]
fn an_imported_baseline_serves_only_a_local_run() {
    let repo = &STORY.files.thaw();
    let green = &STORY.green;
    let run = repo.scratch("push3");
    let files = ArtifactTable::scan(&run, &[layout::INPUTS, layout::STATE]).unwrap();
    let zip = sys::write_zip(files.iter().map(|file| (&*file.path, file.read(&run).unwrap()))).unwrap();
    fs::write(repo.scratch("run.zip"), zip).unwrap();
    let folder = etp(repo, "local import-baseline --evidence-zip ~/run.zip").succeeds().stdout;
    let folder = Utf8Path::new(folder.trim()).strip_prefix(repo.scratch("")).unwrap();
    let plan =
        format!("workflow affected-tests plan --run-root ~/local --base-ref {green} --local-baseline ~/{folder}");
    etp(repo, &plan).refuses_with("--local");
    etp(repo, &format!("{plan} --local")).succeeds();
    assert_eq!(start_of(repo, "local").0, BaselineSource::Local);
    let finalized = receipt(etp(repo, "workflow affected-tests finalize --run-root ~/local"), 1);
    assert!(finalized["ReasonCodes"].to_string().contains("local-baseline-not-certifiable"));
}

fn keep_as_fixture(snapshot: &Value, checkpoint: &Value) {
    let Ok(name) = std::env::var("STORED_FIXTURE") else { return };
    let folder = Utf8Path::new(FIXTURES).join(name);
    assert!(!folder.exists(), "{folder} exists, and a release's fixture never changes");
    copy_folder(path_of(snapshot, "objectRoot"), &folder.join("snapshot"));
    copy_folder(path_of(checkpoint, "objectRoot"), &folder.join("checkpoint"));
    fs::copy(path_of(checkpoint, "pointerPath"), folder.join("current.json")).unwrap();
}
