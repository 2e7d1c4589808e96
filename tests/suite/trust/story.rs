//! A pull request and its merges, with real builds.

use std::{collections::BTreeMap, convert::identity, fs};

use camino::Utf8PathBuf;
use etp::{
    formats::{
        build_outputs::{CompileOutcome, EntryHeader, MANIFEST, OutputManifest},
        publication::{self, Item},
        workflow::layout,
    },
    reuse::{intent::Bound, run_root::RunRoot},
    sys::{self, Artifact, ArtifactTable, Encoding, Lock, ZipLimits, ZipReader},
};
use serde_json::Value;

use super::{NONE, accepted_edits, assert_refused, json_of, unguarded_files};
use crate::support::{Outcome, Repo};

const PRICES: &str = "src/Lib/Prices.cs";
const PULL_REQUEST: &str = "--event pull_request --ref refs/pull/7/merge --pull-request-number 7";
const PUSH: &str = "--event push --ref refs/heads/main";
const PASSED: &str = "--build-outcome success --tests-outcome success";
const SKIPPED: &str = "--build-outcome skipped --tests-outcome skipped";

/// One run of CI. All its folders lie beside the repository.
struct Job<'a> {
    repo: &'a Repo,
    name: &'a str,
    base: &'a str,
}

#[test]
fn a_tree_is_tested_once_and_a_project_compiled_once() {
    let repo = &Repo::sample();
    let base = &repo.git(&["rev-parse", "HEAD"]);
    publish_snapshot_of_base(&Job { repo, name: "base", base });
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents / 2", "(cents + 0) / 2").commit("topic");
    a_pull_request_is_sealed(&Job { repo, name: "pull", base });

    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-ff", "--message", "merge", "topic"]);
    its_merge_is_reused(&Job { repo, name: "merge", base });
    a_forged_output_is_quarantined(&Job { repo, name: "verify", base });

    repo.edit(PRICES, "/ 2;", "/ 20;").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    one_more_byte_is_executed(&Job { repo, name: "byte", base });
}

/// A later snapshot rests on this one for the tests that its run leaves out.
fn publish_snapshot_of_base(job: &Job) {
    job.stage("run --force-full -p IncludeSourceRevisionInInformationalVersion=false").succeeds();
    let store = "--store-root ../snapshots --repository acme/shop --etp-version 1";
    job.etp(&format!("build-impact-snapshot publication publish {store} --affected-tests-run-root ../base/run"))
        .succeeds();
}

fn a_pull_request_is_sealed(job: &Job) {
    assert_eq!(job.plan()["decision"], "execute");
    assert_refused(&job.conclude(PULL_REQUEST, PASSED), 3, "terminal-evidence-rejected");
    job.stage("build --build-output-reuse on --build-output-store ../outputs --complete-snapshot").succeeds();
    assert_eq!(Vec::from_iter(job.compilations().into_values()), [CompileOutcome::Compiled; 4]);
    assert_refused(&job.prepare(), 3, "plan-evidence-rejected");
    fs::copy(job.path("green/first.json"), job.path("green/preparation.json")).unwrap();
    job.stage("test").succeeds();
    job.stage("finalize").succeeds();
    job.stage("publish").refuses_with("--defer-publication");
    let unbound = job.etp(&format!("build-output-store publish --run-root ../{}/run", job.name));
    assert!(unbound.code == 2 && unbound.stdout.contains("build-output-manifest-missing"), "{unbound:#?}");
    job.stage("finalize --defer-publication").succeeds();

    let without_run = job.conclusion(PULL_REQUEST, PASSED).replace("--affected-tests-run-root ../pull/run", "");
    assert_refused(&job.etp(&without_run), 3, "terminal-evidence-rejected");
    let (run, seals) = (job.path("run"), || job.conclude(PULL_REQUEST, PASSED).code == 0);
    assert_eq!(unguarded_files(&run, &[layout::RECEIPT, layout::PLAN, layout::SELECTION], seals), NONE);
    let is_bound = || Bound::read(&run).and_then(|bound| bound.open(&run)).is_ok();
    assert_eq!(accepted_edits(&run.join(publication::layout::INTENT), identity, is_bound), NONE);
    assert_eq!(json_of(&job.conclude(PULL_REQUEST, PASSED).succeeds())["status"], "seal-prepared");
    a_killed_publisher_resumes(job);
}

fn a_killed_publisher_resumes(job: &Job) {
    let graph = etp::commands::ci::graph_fingerprint(job.repo.path(), &crate::support::dotnet()).unwrap().fingerprint;
    let publish = format!(
        "publish --green-tree-root ../pull/green --green-tree-trusted-store-root ../trusted --repository acme/shop \
         --pull-request-number 7 --fallback-target-sha {} --graph-fingerprint {graph} --snapshot-store-root ../snapshots \
         --snapshot-input-fingerprint {graph} --etp-version 1 --evidence-archive ../archive/evidence.zip",
        job.base
    );
    let lock = Lock::try_acquire(&job.path("run").join(publication::layout::LOCK)).unwrap();
    job.stage(&publish).refuses_with("another etp is publishing");
    drop(lock);

    let log = job.path("run").join(publication::layout::RECEIPT);
    for item in Item::ALL {
        let (before, line) = (fs::read(&log).ok(), format!("{publish} --items {item}"));
        assert_eq!(statuses(&job.stage(&line).succeeds()).last().unwrap(), "published", "{item}");
        // As if it had been killed between the work and its record.
        before.map_or_else(|| fs::remove_file(&log), |before| fs::write(&log, before)).unwrap();
        job.stage(&line).succeeds();
    }
    let stores =
        || ArtifactTable::scan(&job.repo.scratch(""), &["trusted", "snapshots", "outputs", "archive"]).unwrap();
    let published = stores();
    fs::write(job.path("run").join(layout::DURATIONS), "reseeded by the host").unwrap();
    assert_eq!(statuses(&job.stage(&format!("{publish} --items build-outputs")).succeeds())[5], "already-present");
    let taken = job.stage(&publish);
    assert_eq!(
        statuses(&taken)[6..],
        ["already-present", "already-present", "already-present", "already-present", "failed"]
    );
    assert_eq!([taken.code, job.stage("publish --items evidence-archive").code], [1, 1]);
    assert_eq!(stores(), published);

    let unpacked = job.repo.scratch("unpacked");
    let mut archive = ZipReader::open(&job.repo.scratch("archive/evidence.zip"), ZipLimits::default()).unwrap();
    for name in Vec::from_iter(archive.names().map(str::to_owned)) {
        sys::write_new(&unpacked.join(&name), &archive.read(&name).unwrap()).unwrap();
    }
    assert!(RunRoot::open(&unpacked).unwrap().receipt().unwrap().certified);
    assert!(unpacked.join("green-tree/trusted-record.json").exists() && !unpacked.join(layout::OUTPUTS).exists());
}

fn its_merge_is_reused(job: &Job) {
    job.etp(&job.planning("--local")).succeeds();
    assert_refused(&job.prepare(), 3, "local-incremental-not-certifiable");
    job.repo.write("notes.txt", "uncommitted");
    job.etp(&job.planning("")).succeeds();
    job.repo.delete("notes.txt");
    assert_refused(&job.prepare(), 3, "plan-evidence-rejected");

    assert_eq!(job.plan()["decision"], "reuse");
    let conclusion = json_of(&job.conclude(PUSH, SKIPPED).succeeds());
    assert!(conclusion["status"] == "reused" && conclusion["source"]["runId"] == "pull", "{conclusion}");
    assert!([layout::BUILD, layout::OUTPUTS, layout::TEST].iter().all(|name| !job.path("run").join(name).exists()));

    // A merge that must build all the same needs neither the compiler nor the tests.
    job.stage("build --build-output-reuse on --build-output-store ../outputs").succeeds();
    assert_eq!(Vec::from_iter(job.compilations().into_values()), [CompileOutcome::Reused; 2]);
    assert_eq!(job.stage("finalize --reuse-preparation ../pull/green/preparation.json").code, 3);
    let receipt = json_of(&job.stage("finalize --reuse-preparation ../merge/green/preparation.json").succeeds());
    assert!(receipt["Certified"] == true && receipt["Tests"]["Passed"] == 0, "{receipt}");
    assert_eq!(receipt["Reused"]["Tests"]["Passed"], 1);
}

fn a_forged_output_is_quarantined(job: &Job) {
    let entries = json_of(&job.etp("build-output-store inspect --store ../outputs").succeeds());
    let is_tests = |entry: &&Value| entry["Project"] == "tests/Lib.Tests/Lib.Tests.csproj";
    let key = entries["Entries"].as_array().unwrap().iter().find(is_tests).unwrap()["Key"].as_str().unwrap();
    let file = job.repo.scratch(&format!("outputs/etp-build-outputs/{key}.zip"));
    let sound = fs::read(&file).unwrap();
    let header = ZipReader::open(&file, ZipLimits::default()).unwrap().read("entry.json").unwrap();
    let mut header: EntryHeader = sys::decode_document(&file, &header).unwrap();
    header.files = header.files.iter().map(|it| Artifact::of(it.path.clone(), b"other")).collect();
    let others = header.files.iter().map(|it| (&*it.path, b"other".to_vec()));
    let forged = others.chain([("entry.json", sys::encode_document(Encoding::Json, &header))]);
    fs::write(&file, sys::write_zip(forged).unwrap()).unwrap();

    job.plan();
    let build = job.stage("build --build-output-reuse verify --build-output-store ../outputs");
    assert!(build.code == 1 && build.stderr.contains("reuse-invalidated-output-mismatch"), "{build:#?}");
    assert_eq!(Vec::from_iter(job.compilations().into_values()), [CompileOutcome::Verified, CompileOutcome::Mismatch]);
    assert_eq!(json_of(&job.etp("build-output-store inspect --store ../outputs"))["Quarantined"][0], key);
    assert_refused(&job.conclude(PUSH, SKIPPED), 3, "terminal-evidence-rejected");

    fs::remove_dir_all(job.repo.scratch("outputs/etp-quarantine")).unwrap();
    fs::write(file, sound).unwrap();
}

fn one_more_byte_is_executed(job: &Job) {
    assert_eq!(job.plan()["decision"], "execute");
    assert_refused(&job.conclude(PUSH, SKIPPED), 3, "authority-needs-not-successful");
    job.stage("build --build-output-reuse on --build-output-store ../outputs").succeeds();
    assert_eq!(Vec::from_iter(job.compilations().into_values()), [CompileOutcome::Compiled, CompileOutcome::Reused]);
    assert_eq!([job.stage("test").code, job.stage("finalize --defer-publication").code], [1, 1]);
    assert_refused(&job.conclude(PUSH, PASSED), 3, "terminal-evidence-rejected");
    let published = job.stage("publish --evidence-archive ../archive/failed.zip").succeeds();
    assert_eq!(statuses(&published), [["skipped-precondition"; 4].as_slice(), &["published"]].concat());
}

fn statuses(publication: &Outcome) -> Vec<String> {
    let attempts = json_of(publication)["attempts"].as_array().unwrap().clone();
    attempts.iter().map(|attempt| attempt["status"].as_str().unwrap().to_owned()).collect()
}

impl Job<'_> {
    fn path(&self, name: &str) -> Utf8PathBuf {
        self.repo.scratch(self.name).join(name)
    }

    fn etp(&self, line: &str) -> Outcome {
        let mut command = self.repo.command();
        ["CI", "TF_BUILD"].iter().for_each(|name| _ = command.env_remove(name));
        Outcome::of(command.args(line.split_whitespace()))
    }

    fn stage(&self, line: &str) -> Outcome {
        self.etp(&format!("workflow affected-tests {line} --run-root ../{}/run", self.name))
    }

    fn planning(&self, flags: &str) -> String {
        let Self { name, base, .. } = self;
        format!(
            "workflow affected-tests plan --run-root ../{name}/run --base-ref {base} {flags} \
             -p IncludeSourceRevisionInInformationalVersion=false"
        )
    }

    /// Returns the preparation.
    fn plan(&self) -> Value {
        self.etp(&self.planning("")).succeeds();
        let preparation = json_of(&self.prepare().succeeds());
        fs::copy(self.path("green/preparation.json"), self.path("green/first.json")).unwrap();
        preparation
    }

    fn green_tree(&self, step: &str) -> String {
        let name = self.name;
        format!(
            "green-tree workflow {step} --workflow CI --finalizer seal --protected-branch main \
             --artifact-root ../{name}/green --affected-tests-run-root ../{name}/run"
        )
    }

    fn prepare(&self) -> Outcome {
        let (Self { name, base, repo }, start) = (self, self.green_tree("prepare"));
        let [head, tree] = ["HEAD", "HEAD^{tree}"].map(|revision| repo.git(&["rev-parse", revision]));
        self.etp(&format!(
            "{start} --repository acme/shop --tested-head {head} --tested-tree {tree} --continuous-coverage-base {base} \
             --trusted-store-root ../trusted --allow-tree-equivalence --output ../{name}/green/preparation.json"
        ))
    }

    fn conclusion(&self, event: &str, outcomes: &str) -> String {
        let (Self { name, base, .. }, start) = (self, self.green_tree("finalize"));
        format!(
            "{start} {event} {outcomes} --preparation ../{name}/green/preparation.json --run-id {name} --run-attempt 1 \
             --base-commit {base} --head-repository acme/shop --verifier ci --protected-definitions-unchanged true"
        )
    }

    fn conclude(&self, event: &str, outcomes: &str) -> Outcome {
        self.etp(&self.conclusion(event, outcomes))
    }

    fn compilations(&self) -> BTreeMap<String, CompileOutcome> {
        let manifest: OutputManifest = sys::read_document(&self.path("run").join(MANIFEST)).unwrap();
        manifest.compilations.iter().map(|it| (it.project.to_string(), it.outcome)).collect()
    }
}
