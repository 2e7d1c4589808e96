//! `etp durations`, and the histories that `etp partition` reads.

use std::fs;

use etp::{
    formats::{
        durations::{Average, Durations},
        execution::{ExecutionReceipt, RECEIPT_FILE},
        partitions::PartitionManifest,
        selection::TestProject,
    },
    sys,
};

use crate::support::{
    Repo,
    runners::{Trial, selection, xunit},
};

fn trx(rows: &[(&str, &str, &str)]) -> String {
    let row = |(name, seconds, outcome): &(_, _, _)| {
        format!(r#"<UnitTestResult testName="{name}" duration="00:00:{seconds}" outcome="{outcome}"/>"#)
    };
    format!("<TestRun><Results>{}</Results></TestRun>", rows.iter().map(row).collect::<String>())
}

#[track_caller]
fn export(repo: &Repo, flags: &[&str]) -> Durations {
    serde_json::from_str(&repo.etp(&[&["durations", "export"], flags].concat()).succeeds().stdout).unwrap()
}

#[test]
fn a_merge_blends_each_method_once_and_keeps_the_rest() {
    let repo = Repo::empty();
    repo.write(
        "old/a.trx",
        trx(&[("C.Rows(1)", "01", "Passed"), ("C.Rows(1)", "01", "Failed"), ("C.Kept", "05", "Failed")]),
    );
    repo.write(
        "new/a.TRX",
        trx(&[("C.Rows(1)", "02", "Passed"), ("C.Rows(2)", "02", "Passed"), ("C.Kept", "00", "NotExecuted")]),
    );
    let timing = |project| {
        format!(
            r#"{{"Graph": "g", "ProjectPath": "{project}", "RestoreDurationMilliseconds": 2, "BuildDurationMilliseconds": 80}}"#
        )
    };
    let timings =
        format!(r#"{{"SchemaVersion": "etp.build-timings.v1", "Entries": [{}, {}]}}"#, timing("a"), timing("b"));
    repo.write("new/build-timings.json", timings);
    repo.etp(&["durations", "export", "--results", "old", "--output", "baseline", "--format", "messagepack"])
        .succeeds();

    let merged = export(&repo, &["--results", "new", "--merge-baseline", "baseline", "--merge-alpha", "0.5"]);
    let tests: Vec<_> =
        merged.tests().map(|(id, test)| (id.method, test.duration.unwrap(), test.recent_failure)).collect();
    let rows = Average { milliseconds: 3000.0, observations: 2 };
    assert_eq!(tests, [("Kept".to_owned(), Average::once(5000.0), true), ("Rows".to_owned(), rows, false)]);
    assert_eq!((merged.total_duration_milliseconds, merged.projects["a"].build), (8000.0, Some(Average::once(40.0))));
    assert!(merged.projects.values().all(|project| project.runner.is_none()));
    let summary = repo.etp(&["durations", "summarize", "--input", "baseline"]).succeeds().stdout;
    assert!(summary.contains("Tests: 2, with 7.0 s") && summary.contains("5000 ms  C.Kept"), "{summary}");
}

#[test]
fn bad_input_is_refused_and_the_output_is_left_alone() {
    let repo = Repo::empty();
    let sound = trx(&[("C.M", "01", "Passed")]);
    repo.write("cut/a.trx", &sound[..sound.len() - 5])
        .write("sound/a.trx", &sound)
        .write("none/a.txt", "")
        .write("kept", "{}");
    let refuses = |flags: &[&str], text| {
        repo.etp(&[&["durations", "export", "--output", "kept"], flags].concat()).refuses_with(text)
    };
    refuses(&["--results", "cut"], "a.trx: malformed XML");
    refuses(&["--results", "none"], "holds no .trx");
    refuses(&["--results", "absent"], "absent");
    refuses(&["--results", "sound", "--partition-manifest", "kept"], "kept: damaged");
    assert_eq!(repo.read("kept"), "{}");
}

#[test]
fn receipts_give_the_time_of_a_project_that_ran_whole_in_parts() {
    let project = TestProject { inventory_complete: true, ..xunit() };
    let trial = Trial::new(&selection(&[(&project, &["Cart", "SavedCart"])]), "{}", &["--partition-count", "2"]);
    let (repo, path) = (&trial.repo, project.path.as_str());
    let manifests =
        ["--results", "results", "--partition-manifest", "partitions.mpack", "--selection-manifest", "selection.json"];
    let first = trial.run(&["--partition", "1"], 0);
    assert_eq!(export(repo, &manifests).projects[path].runner, None);

    let second = trial.run(&["--partition", "2"], 0);
    repo.write(&format!("results/copy/{RECEIPT_FILE}"), fs::read(second.results_directory.join(RECEIPT_FILE)).unwrap());
    let baseline = export(repo, &[&manifests[..], &["--calibrate"]].concat());
    let (own, startup) = (&baseline.projects[path], baseline.calibrated_process_startup_milliseconds.unwrap());
    let elapsed: u64 = first.fragments().chain(second.fragments()).map(|fragment| fragment.elapsed_milliseconds).sum();
    assert_eq!(own.runner, Some(Average::once((elapsed - startup) as f64)));
    assert!(
        own.classes
            .values()
            .all(|class| class.process.is_some() && class.tests["Counts"].duration.unwrap().observations == 1)
    );

    let refuses = |receipt: ExecutionReceipt, text| {
        sys::write_document(&repo.path().join("results/copy").join(RECEIPT_FILE), &receipt).unwrap();
        repo.etp(&[&["durations", "export"], &manifests[..]].concat()).refuses_with(text);
    };
    refuses(ExecutionReceipt { local: true, ..first.clone() }, "local-incremental-not-certifiable");
    refuses(
        ExecutionReceipt { partition_manifest_fingerprint: Default::default(), ..first.clone() },
        "another partition manifest",
    );
    refuses(ExecutionReceipt { critical_path_milliseconds: 0, ..first }, "results of one run");
}

#[test]
fn history_weighs_and_orders_but_never_drops() {
    let repo = Repo::empty();
    let (slow, failed) =
        (TestProject { path: "Slow".into(), ..xunit() }, TestProject { path: "Failed".into(), ..xunit() });
    let plan = selection(&[(&slow, &["N.C Slow", "N.D Shares"]), (&failed, &["N.C Failed"])]);
    sys::write_document(&repo.path().join("plan.json"), &plan).unwrap();
    repo.write("settings.json", r#"{"PrioritizeRecentFailures": true}"#);
    let weights = |history: &str| {
        repo.write("history", history);
        let outcome =
            repo.etp(&["partition", "--manifest", "plan.json", "--settings", "settings.json", "--history", "history"]);
        let manifest: PartitionManifest = serde_json::from_str(&outcome.stdout).unwrap();
        (
            manifest.fragments().map(|fragment| fragment.estimated_weight).collect::<Vec<_>>(),
            outcome.stderr.contains("warning"),
        )
    };
    let json = r#"{"schemaVersion": "etp.history.v1", "tests": [
        {"FullyQualifiedName": "N.C.Slow()", "ProjectPath": "Slow", "DurationMilliseconds": 9000, "Source": "nightly"},
        {"ClassName": "N.D", "DurationMilliseconds": 1},
        {"FullyQualifiedName": "N.C.Failed", "DurationMilliseconds": 2000, "RecentFailure": true}]}"#;
    assert_eq!(weights(json), (vec![2000, 9001], false));
    assert_eq!(
        weights(&trx(&[("N.C.Slow", "09", "Passed"), ("N.C.Failed", "02", "Failed")])),
        (vec![2000, 9001], false)
    );
    assert_eq!(weights(&json[..60]), (vec![2, 1], true));
}
