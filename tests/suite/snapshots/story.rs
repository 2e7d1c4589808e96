//! The life of a pull request, with four real builds.

use std::fs;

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
    support::{Repo, copy_folder, selected},
};

const PRICES: &str = "src/Lib/Prices.cs";
const PULL_REQUEST: &str = "--repository acme/shop --pull-request-number 7";
const TAXES: &str = "method:Lib.Tests.PricesTests.Taxes()";
const GREETS: &str = "method:Other.Tests.GreeterTests.Greets()";

#[test]
fn each_push_tests_what_changed_since_the_last_green_one() {
    let repo = &Repo::sample();
    let main = repo.git(&["rev-parse", "HEAD"]);
    let run =
        receipt(etp(repo, &format!("workflow affected-tests run {STORE} --run-root ~/main --complete-snapshot")), 0);
    assert_eq!(run["Tests"]["Passed"], 3);
    let flags = "--affected-tests-run-root ~/main --require-complete-workspace";
    let snapshot = receipt(etp(repo, &format!("build-impact-snapshot publication publish {STORE} {flags}")), 0);

    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents / 5", "cents / 4").commit("break");
    assert_reason(&push(repo, "push1", 1, 2), "affected-tests-run-not-green");

    let green = repo.edit(PRICES, "cents / 4", "cents * 2 / 10").commit("mend");
    let second = push(repo, "push2", 0, 0);
    assert_eq!(start_of(repo, "push2"), (BaselineSource::Snapshot, main.clone(), vec![TAXES.into()]));
    keep_as_fixture(&snapshot, &second);
    copy_folder(path_of(&second, "objectRoot"), &repo.scratch("parent"));
    fs::copy(path_of(&second, "pointerPath"), repo.scratch("parent.json")).unwrap();

    repo.edit("src/Other/Greeter.cs", r#""Hello, " + name"#, r#"$"Hello, {name}!".TrimEnd('!')"#).commit("more");
    assert_eq!(push(repo, "push3", 0, 0)["checkpoint"]["parentCertifiedHeadSha"], green);
    assert_eq!(start_of(repo, "push3"), (BaselineSource::Checkpoint, green.clone(), vec![GREETS.into()]));
    a_host_does_the_same_step_by_step(repo, &main, &green);
    a_script_composes_its_own_checkpoint(repo, &main);
    a_developer_imports_the_baseline(repo, &green);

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

fn a_host_does_the_same_step_by_step(repo: &Repo, main: &str, green: &str) {
    let (manifest, prepared) = ("--manifest ~/parent/checkpoint.mpack", "prepare-manifest ~/prepare.json");
    for line in [
        format!(
            "build-impact-snapshot restore {STORE} --expected-commit main --output-root ~/base --output ~/restore.json"
        ),
        format!("prepare --base-ref {green} --output ~/prepare.json"),
        format!(
            "build-impact-delta resolution decide {PULL_REQUEST} --pointer ~/parent.json {manifest} --base-snapshot-root ~/base --validation-request-output ~/request.json"
        ),
        format!(
            "build-impact-delta materialize {manifest} --validation-request ~/request.json --base-root ~/base --output ~/parent.mpack"
        ),
        format!(
            "build-impact-delta materialize-ephemeral --repository acme/shop --base-or-merge-base {main} --base-root ~/base --{prepared} --parent-overlay ~/parent.mpack --fragment ~/push3/{} --output ~/head.mpack",
            layout::CARRIERS
        ),
    ] {
        etp(repo, &line).succeeds();
    }
    let overlay = format!("--build-impact-root ~/base --build-impact-overlay ~/head.mpack --build-impact-{prepared}");
    // At this depth the sources select a whole project, which only carriers can narrow.
    let coarse = format!("--base-ref {green} --analysis-depth fast-project {overlay}");
    let plan = receipt(etp(repo, &format!("ci plan {coarse}")), 0);
    assert_eq!(plan["CostEvidence"]["ImpactEvidenceMode"], "snapshot-overlay");
    etp(repo, &format!("ci plan {coarse} -p Configuration=Release")).refuses_with("other properties");

    let plan = "workflow affected-tests plan --run-root ~/host --build-impact-restore-receipt ~/restore.json";
    let parent = "--build-impact-parent-checkpoint ~/parent/checkpoint.mpack";
    etp(repo, &format!("{plan} --base-ref {green}")).refuses_with(&format!("pass --base-ref {main}"));
    etp(repo, &format!("{plan} --base-ref {green} {overlay} {parent} --precompile-narrowing on")).succeeds();
    assert_eq!(start_of(repo, "host"), (BaselineSource::Checkpoint, green.into(), vec![GREETS.into()]));
}

fn a_script_composes_its_own_checkpoint(repo: &Repo, main: &str) {
    let (head, folder) = (repo.git(&["rev-parse", "HEAD"]), repo.scratch("receipts"));
    let fragment = format!("~/push3/{}", layout::CARRIERS);
    let compose = |test_exit: i32, parent: &str| {
        for (kind, exit) in [("build", 0), ("test", test_exit)] {
            let ended = json!({"schemaVersion": "etp.external-execution-receipt.v1", "kind": kind, "headSha": head, "exitCode": exit});
            sys::write_document(&folder.join(kind), &ended).unwrap();
        }
        fs::copy(repo.scratch("push3").join(layout::CI_PLAN), folder.join("plan")).unwrap();
        let [plan, build, test] =
            ["plan", "build", "test"].map(|name| Artifact::of_file(&folder, InnerPath::new(name).unwrap()).unwrap());
        let request = json!({
            "repository": "acme/shop", "pullRequestNumber": 7, "headSha": head, "baseOrMergeBaseSha": main,
            "baseSnapshotRoot": "base", "receipts": {"plan": plan, "build": build, "test": test},
        });
        sys::write_document(&repo.scratch("compose.json"), &request).unwrap();
        let files = "--request ~/compose.json --artifact-root ~/receipts --output ~/composed.json";
        etp(repo, &format!("build-impact-delta compose {files} --fragment {fragment} {parent}"))
    };
    let parent = "--parent-manifest ~/parent/checkpoint.mpack";
    for (refused, reason) in [(compose(1, parent), "receipt-not-green"), (compose(0, ""), "plan-base-unproven")] {
        assert!(refused.code == 2 && refused.stderr.contains(reason), "{refused:#?}");
    }
    compose(0, parent).succeeds();
    etp(
        repo,
        &format!("build-impact-delta validate {PULL_REQUEST} --manifest ~/composed.json --artifact-root ~/receipts"),
    )
    .succeeds();

    let roots =
        format!("--predecessor-root ~/base --predecessor-root ~/push2/{} --source-root {fragment}", layout::CARRIERS);
    let flags = "--repository acme/shop --candidate-root ~/candidate --require-complete-workspace";
    assert_eq!(
        receipt(etp(repo, &format!("build-impact-snapshot publication prepare {roots} {flags}")), 0)["decision"],
        "create"
    );
}

fn a_developer_imports_the_baseline(repo: &Repo, green: &str) {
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
