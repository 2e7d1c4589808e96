//! Green trees, with no build: the five steps, and the two of the workflow on plain manifests.

use std::{convert::identity, fs};

use camino::Utf8PathBuf;
use etp::{
    formats::{
        green_tree::{FinalStatus, Obligation, Policy, Preparation, SealPreparation, Source, layout},
        partitions::PartitionManifest,
        selection::{AnalysisDepth, Selection, SelectionManifest},
        trust::{Count, GitId, LaneOutcome, Name, Objection, Verdict},
    },
    reuse::{
        green_tree::{
            self, records,
            workflow::{self, Ending, Input, PlannedRun},
        },
        judge::{Stop, read_stamped},
        stamp::stamped,
        store::Store,
    },
    sys::{self, TemporaryFolder},
};
use jiff::{Timestamp, ToSpan};

use super::{NONE, accepted_edits, assert_refused, json_of, manual::Manual, read_json, restamped, unguarded_files};

#[test]
fn no_change_to_a_record_or_its_files_is_reused() {
    let manual = Manual::followed();
    let (file, root) = (manual.path("trusted-record.json"), manual.path("artifacts"));
    let expected = read_stamped::<Obligation>(&manual.path("obligation.json")).unwrap().identity;
    let reason_at = |now| green_tree::decide(&file, &root, expected.clone(), now).reason;
    let is_reused = || reason_at(Timestamp::now()).is_none();
    assert_eq!(accepted_edits(&file, identity, is_reused), NONE);
    assert_eq!(unguarded_files(&root, &[""], is_reused), NONE);
    // These two are notes, on which no decision rests.
    let notes = ["/verification/verifiedAtUtc", "/verification/verifierIdentity"];
    assert_eq!(accepted_edits(&file, restamped, is_reused), notes);
    assert_eq!(reason_at(Timestamp::now() + 168.hours()), Some(Objection::Expired));

    let decide = "green-tree decide";
    let words = Vec::from_iter(manual.line(decide).split_whitespace());
    for flag in words.windows(2).filter(|pair| pair[0].starts_with("--expected")) {
        let other = if flag[0].contains("tested") { "$BASE" } else { "$DLL_SHA256" };
        let outcome = manual.etp(&manual.line(decide).replace(flag[1], other));
        assert!(outcome.code == 2 && json_of(&outcome)["decision"] == "execute", "{outcome:#?}");
    }
    assert_refused(&manual.with_edit(decide, "trusted-record.json", "4711", "4712"), 3, "authority-invalid");
    fs::remove_file(&file).unwrap();
    assert_refused(&manual.again(decide), 2, "evidence-missing");
}

#[test]
fn only_the_finalizer_of_the_same_run_may_verify() {
    let manual = Manual::followed();
    let verify = "green-tree verify";
    assert_eq!(accepted_edits(&manual.path("authority.json"), identity, || manual.again(verify).code != 3), NONE);
    let claims = [
        ("same-dag-finalizer", "workflow-run-sealer", "authority-not-same-dag"),
        ("in_progress", "completed", "authority-run-not-in-progress"),
        ("\"headRepository\": \"acme", "\"headRepository\": \"fork", "authority-fork"),
        ("Unchanged\": true", "Unchanged\": false", "authority-definitions-changed"),
        ("\"pull_request\"", "\"pull_request_target\"", "authority-event-not-trusted"),
        ("\"tests\": \"success", "\"tests\": \"skipped", "authority-needs-not-successful"),
    ];
    for (old, new, reason) in claims {
        assert_refused(&manual.with_edit(verify, "authority.json", old, new), 3, reason);
    }
    for (old, new) in [("4711", "4712"), ("attempt 1", "attempt 2")] {
        assert_refused(&manual.etp(&manual.line(verify).replace(old, new)), 3, "authority-run-mismatch");
    }
    // The refusal has replaced the earlier verification.
    assert_refused(&manual.again("green-tree seal"), 3, "authority-invalid");
    assert_refused(&manual.with_edit(verify, "proposal.json", "4711", "4712"), 2, "evidence-altered");
}

#[test]
fn a_proposal_must_be_of_its_obligation_and_a_seal_of_its_proposal() {
    let manual = Manual::followed();
    let disposition = |file| manual.etp(&format!("{} --existing-record {file}", manual.line("green-tree seal")));
    fs::copy(manual.path("trusted-record.json"), manual.path("first.json")).unwrap();
    assert_eq!(json_of(&disposition("first.json"))["disposition"], "already-present");
    assert_eq!(json_of(&disposition("absent.json"))["disposition"], "publish");
    assert_refused(&disposition("receipt.json"), 3, "publication-collision");

    manual.with_edit("propose", "proposal-draft.json", "168", "24").succeeds();
    assert_refused(&manual.again("green-tree seal"), 3, "authority-invalid");
    manual.again("green-tree verify").succeeds();
    assert_eq!(json_of(&disposition("first.json"))["disposition"], "already-satisfied");

    let drafts = [
        ("\"build\":", "\"lint\":", "lane-set-mismatch"),
        ("success", "failure", "validation-not-successful"),
        ("\"testedHead\": \"c", "\"testedHead\": \"a", "tested-head-mismatch"),
        ("\"testedTree\": \"d", "\"testedTree\": \"a", "tested-tree-mismatch"),
    ];
    for (old, new, reason) in drafts {
        assert_refused(&manual.with_edit("propose", "proposal-draft.json", old, new), 2, reason);
    }
    let other_selection = manual.with_edit("obligation create", "artifacts/selection.json", "S", "s");
    assert_refused(&other_selection, 2, "validation-scope-mismatch");
}

/// Runs of CI that share a trusted store.
struct Ci(TemporaryFolder);

struct Job {
    root: Utf8PathBuf,
    preparation: Preparation,
}

fn id(digit: &str) -> GitId {
    digit.repeat(40).parse().unwrap()
}

fn ending() -> Ending {
    let source = Source {
        event: Name::fixed("push"),
        run_id: Name::fixed("1"),
        run_attempt: Count(1),
        workflow: Name::fixed("CI"),
        git_ref: Name::fixed("refs/heads/main"),
        head_repository: Name::fixed("Acme/Shop"),
        pull_request_number: None,
        base_commit: id("b"),
    };
    Ending {
        source,
        protected_branch: Name::fixed("main"),
        finalizer: Name::fixed("seal"),
        verifier: Name::fixed("ci"),
        protected_definitions_unchanged: true,
        build: LaneOutcome::Success,
        tests: LaneOutcome::Success,
        run_root: None,
        valid_for_hours: Count(1),
    }
}

fn objection<T>(result: Result<T, Stop>) -> Option<Objection> {
    result.err().map(|stop| match stop {
        Stop::Refused(refusal) => refusal.reason,
        Stop::Failed(error) => panic!("{error}"),
    })
}

impl Ci {
    fn new() -> Self {
        Self(TemporaryFolder::new().unwrap())
    }

    fn store(&self) -> Store {
        Store::at(self.0.path().join("store"))
    }

    fn prepare(&self, head: &str, change: impl Fn(&mut PlannedRun, &mut SelectionManifest)) -> Result<Job, Stop> {
        let root = self.0.path().join(format!("job-{}", self.0.path().read_dir().unwrap().count()));
        let (selection_file, partitions_file) = (root.join("selection.json"), root.join("partitions.mpack"));
        let mut request = PlannedRun {
            repository: Name::fixed("acme/shop"),
            tested_head: id(head),
            tested_tree: id("d"),
            input: Input::Manifests { selection: selection_file.clone(), partitions: partitions_file.clone() },
            coverage_base: id("b"),
            coverage_mode: Name::fixed("diff"),
            analysis_depth: AnalysisDepth::Balanced,
            workflow: Name::fixed("CI"),
            policy: Policy {
                protected_branch: Name::fixed("main"),
                finalizer: Name::fixed("seal"),
                allow_tree_equivalence: true,
            },
            external_inputs: Vec::new(),
            artifact_root: root.clone(),
            trusted_store: self.store(),
        };
        let (base_commit, head_commit) = (id("b").to_string(), id(head).to_string());
        let partitions = PartitionManifest {
            base_commit: base_commit.as_str().into(),
            head_commit: head_commit.as_str().into(),
            ..Default::default()
        };
        let mut selection = SelectionManifest {
            base_commit: base_commit.into(),
            head_commit: head_commit.into(),
            head_ref: head.into(),
            ..Default::default()
        };
        change(&mut request, &mut selection);
        sys::write_document(&selection_file, &selection)?;
        sys::write_document(&partitions_file, &partitions)?;
        let preparation = workflow::prepare(&request, &root, Timestamp::now())?;
        fs::write(root.join("preparation.json"), stamped(&preparation)).unwrap();
        Ok(Job { root, preparation })
    }

    fn decision(&self, head: &str, change: impl Fn(&mut PlannedRun, &mut SelectionManifest)) -> Verdict {
        self.prepare(head, change).unwrap().preparation.decision
    }

    fn seal(&self, job: &Job) -> bool {
        assert_eq!(job.finalize(&ending()).unwrap(), FinalStatus::SealPrepared);
        let seal: SealPreparation = read_stamped(&job.root.join(layout::SEAL)).unwrap();
        records::publish(&self.store(), &seal.record, &job.root, Timestamp::now()).unwrap()
    }
}

impl Job {
    fn finalize(&self, ending: &Ending) -> Result<FinalStatus, Stop> {
        workflow::finalize(&self.root.join("preparation.json"), &self.root, ending, Timestamp::now())
            .map(|it| it.status)
    }
}

#[test]
fn another_commit_reuses_only_the_same_obligation_and_only_if_both_opt_in() {
    let ci = Ci::new();
    let exact = |request: &mut PlannedRun, _: &mut SelectionManifest| request.policy.allow_tree_equivalence = false;
    assert!(ci.seal(&ci.prepare("1", exact).unwrap()));
    assert_eq!(ci.decision("1", exact), Verdict::Reuse);
    assert_eq!([ci.decision("2", exact), ci.decision("2", |_, _| ())], [Verdict::Execute; 2]);

    let (first, rival) = (ci.prepare("1", |_, _| ()).unwrap(), ci.prepare("3", |_, _| ()).unwrap());
    assert_eq!([ci.seal(&first), ci.seal(&rival)], [true, false]);
    assert_eq!(ci.decision("2", |_, _| ()), Verdict::Reuse);
    let changes: [fn(&mut PlannedRun, &mut SelectionManifest); 7] = [
        exact,
        |request, _| request.tested_tree = id("e"),
        |request, _| request.repository = Name::fixed("acme/other"),
        |request, _| request.workflow = Name::fixed("Nightly"),
        |request, _| request.policy.protected_branch = Name::fixed("release"),
        |request, _| request.external_inputs.push((Name::fixed("image"), "new".into())),
        |_, selection| selection.selections.push(Selection::project("A.csproj".into(), Vec::new())),
    ];
    assert_eq!(changes.map(|change| ci.decision("2", change)), [Verdict::Execute; 7]);
}

#[test]
fn a_plan_of_anything_but_the_tested_commit_is_refused() {
    let changes: [fn(&mut PlannedRun, &mut SelectionManifest); 5] = [
        |_, selection| selection.dirty = true,
        |_, selection| selection.inputs.changes_assumed = true,
        |_, selection| selection.analysis_depth = AnalysisDepth::FastProject,
        |request, _| request.tested_head = id("2"),
        |request, _| request.coverage_base = id("a"),
    ];
    assert_eq!(changes.map(|change| objection(Ci::new().prepare("1", change))), [Some(Objection::Plan); 5]);
}

#[test]
fn a_run_without_standing_neither_seals_nor_reuses() {
    let ci = Ci::new();
    let sealing = ci.prepare("1", |_, _| ()).unwrap();
    ci.seal(&sealing);
    let reusing = ci.prepare("2", |_, _| ()).unwrap();
    type Change = fn(&mut Ending);
    let changes: [(Change, Objection); 7] = [
        (|it| it.source.git_ref = Name::fixed("refs/heads/topic"), Objection::UntrustedEvent),
        (|it| it.source.event = Name::fixed("workflow_run"), Objection::UntrustedEvent),
        (|it| it.source.workflow = Name::fixed("Other"), Objection::OtherWorkflow),
        (|it| it.finalizer = Name::fixed("other"), Objection::OtherWorkflow),
        (|it| it.source.base_commit = id("a"), Objection::OtherRun),
        (|it| it.build = LaneOutcome::Failure, Objection::NeedsNotMet),
        (|it| it.tests = LaneOutcome::Cancelled, Objection::NeedsNotMet),
    ];
    for (change, expected) in changes {
        let mut ending = ending();
        change(&mut ending);
        assert_eq!([&sealing, &reusing].map(|job| objection(job.finalize(&ending))), [Some(expected); 2]);
        assert!(expected.is_breach() && !sealing.root.join(layout::SEAL).exists());
    }
    let skipped = Ending { build: LaneOutcome::Skipped, tests: LaneOutcome::Skipped, ..ending() };
    assert_eq!(objection(sealing.finalize(&skipped)), Some(Objection::NeedsNotMet));
    assert_eq!(reusing.finalize(&skipped).unwrap(), FinalStatus::Reused);

    let outsiders: [Change; 2] =
        [|it| it.source.head_repository = Name::fixed("fork/shop"), |it| it.protected_definitions_unchanged = false];
    for change in outsiders {
        let mut endings = [ending(), skipped.clone()];
        endings.iter_mut().for_each(change);
        for job in [&sealing, &reusing] {
            assert_eq!(job.finalize(&endings[0]).unwrap(), FinalStatus::NotSealed);
            assert_eq!(objection(job.finalize(&endings[1])), Some(Objection::NeedsNotMet));
            assert!(!job.root.join(layout::SEAL).exists());
        }
    }
}

#[test]
fn a_reuse_rests_on_the_record_and_not_on_the_preparation() {
    let ci = Ci::new();
    let job = ci.prepare("1", |_, _| ()).unwrap();
    let mut claim = read_json(&job.root.join("preparation.json"));
    ci.seal(&job);
    claim["decision"] = "reuse".into();
    fs::write(job.root.join("preparation.json"), restamped(claim).to_string()).unwrap();
    assert_eq!(objection(job.finalize(&ending())), Some(Objection::Artifact));

    let job = ci.prepare("2", |_, _| ()).unwrap();
    let is_reused = || job.finalize(&ending()).is_ok_and(|status| status == FinalStatus::Reused);
    assert_eq!(accepted_edits(&job.root.join("preparation.json"), identity, is_reused), NONE);
    assert_eq!(unguarded_files(&job.root, &[layout::OBLIGATION, layout::REUSED], is_reused), NONE);
    assert_eq!(unguarded_files(ci.store().root(), &[""], || ci.decision("2", |_, _| ()) == Verdict::Reuse), NONE);
    let expired = records::find(&ci.store(), &job.preparation.obligation.identity, Timestamp::now() + 1.hour());
    assert_eq!(expired.err().map(|refusal| refusal.reason), Some(Objection::Expired));
}
