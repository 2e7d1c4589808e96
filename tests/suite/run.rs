//! The executor, against real test runners.

use std::fs;

use etp::{
    formats::{
        execution::{Excuse, ExecutionReason, Outcome, RECEIPT_FILE, SchedulingMode, Stage, TestCounts},
        partitions::PartitionManifest,
        selection::TestProject,
    },
    model::{
        project::{TestFramework::*, TestPlatform::*},
        test_start::TestMode,
    },
    sys,
};

use crate::support::{
    self,
    runners::{BUILT, Trial, decisive, one_of_each, project, selection, xunit},
};

fn trial(project: &TestProject, tests: &[&str]) -> Trial {
    Trial::new(&selection(&[(project, tests)]), "{}", &[])
}

/// A prefix of another name, rows, a display name, a nested class, an inherited test, a skipped one, and a class whose
/// name ends another's. `more` are method names of `Shop.Box`1`.
fn runs_exactly(project: TestProject, settings: &str, more: &[&str]) {
    let methods = ["Add", "Rows", "Skipped", "Währung_通貨"].map(|method| format!("Shop.Sums {method}"));
    let boxed: Vec<_> = more.iter().map(|method| format!("Shop.Box`1 {method}")).collect();
    let others = ["Cart", "Shop.Derived Inherited", "Shop.Sums+Inner Add"];
    let tests: Vec<_> = methods.iter().chain(&boxed).map(String::as_str).chain(others).collect();
    let trial = Trial::new(&selection(&[(&project, &tests)]), settings, &[]);
    let receipt = trial.run(&[], 0);

    let expected =
        tests.iter().filter(|test| !test.ends_with("Skipped")).map(|test| test.replace("Cart", "Cart Counts"));
    let mut expected: Vec<_> = expected.chain(["Shop.Sums Rows".into()]).map(|test| test.replace(' ', ".")).collect();
    expected.sort();
    assert_eq!(trial.ran(), expected);
    assert_eq!(receipt.test_counts(), TestCounts { passed: expected.len(), failed: 0, skipped: 1 });
    assert_eq!(decisive(&receipt).excused_tests, []);
}

#[test]
fn xunit_v3_runs_exactly() {
    runs_exactly(xunit(), r#"{"mtpArguments": ["--max-threads", "1"], "reportTrx": true}"#, &[]);
}

#[test]
fn xunit_v3_runs_exactly_on_the_testing_platform() {
    runs_exactly(xunit(), r#"{"mtpArguments": ["--no-ansi"]}"#, &[]);
}

#[test]
fn xunit_v3_runs_exactly_on_vstest() {
    let mut project = xunit();
    project.targets[0].run_settings = Some("filtered.runsettings".into());
    project.targets[0].start.mode = Some(TestMode::VsTest);
    runs_exactly(project, "{}", &[]);
}

#[test]
fn xunit_v2_runs_exactly() {
    runs_exactly(project("XunitV2", XunitV2, VsTest), "{}", &[]);
}

#[test]
fn mstest_runs_exactly() {
    runs_exactly(project("OnMSTest", MsTest, Mtp), "{}", &[]);
    runs_exactly(project("OnMSTest", MsTest, VsTest), "{}", &[]);
}

#[test]
fn a_runner_without_a_reporter_is_read_from_its_log() {
    let project = project("NoReporter", MsTest, Mtp);
    runs_exactly(project.clone(), "{}", &[]);
    let failing = trial(&project, &["Shop.Sums Fails", "Shop.Sums Renamed"]);
    assert_eq!(decisive(&failing.run(&["--junit", "junit.xml"], 1)).missing_tests, ["Shop.Sums.Renamed"]);
    let junit = failing.repo.read("junit.xml");
    assert!(junit.contains(r#"name="Fails" classname="Shop.Sums""#) && junit.contains("on&gt; purpose"), "{junit}");
    assert_eq!(decisive(&trial(&project, &["Shop.Faults"]).run(&[], 1)).outcome_reason, Outcome::NoReport);
}

#[test]
fn the_users_own_filter_narrows_the_selection() {
    let tests = ["Cart", "Shop.Sums AddMore", "Shop.Sums Fails"];
    for (project, filter) in [
        (project("OnNUnit", NUnit, Mtp), "--filter=FullyQualifiedName!~.Fails&Name!=Counts"),
        (project("OnTUnit", TUnit, Mtp), "--treenode-filter=/*/*/*/Add*"),
    ] {
        let trial = Trial::new(&selection(&[(&project, &tests)]), &format!(r#"{{"mtpArguments": ["{filter}"]}}"#), &[]);
        assert_eq!(decisive(&trial.run(&[], 0)).excused_tests.len(), 2);
        assert_eq!(trial.ran(), ["Shop.Sums.AddMore"]);
    }
}

#[test]
fn an_argument_that_the_runner_refuses_is_named() {
    let plan = selection(&[(&project("OnMSTest", MsTest, Mtp), &["Cart"])]);
    let receipt = Trial::new(&plan, r#"{"mtpArguments": ["--max-threads", "1"]}"#, &[]).run(&[], 1);
    let detail = decisive(&receipt).detail.as_ref().unwrap();
    assert!(detail.contains("check mtpArguments") && detail.contains("--max-threads"), "{detail}");
}

#[test]
fn a_conditional_test_that_was_compiled_must_run() {
    // MSTest's filter for a class matches nothing in xUnit.
    let mut project = project("XunitV2", MsTest, VsTest);
    project.classes[1].conditional = vec!["Counts".into()];
    assert_eq!(decisive(&trial(&project, &["SavedCart"]).run(&[], 1)).missing_tests, ["SavedCart"]);
}

#[test]
fn nunit_runs_exactly() {
    runs_exactly(project("OnNUnit", NUnit, Mtp), "{}", &["Holds"]);
    runs_exactly(project("OnNUnit", NUnit, VsTest), "{}", &["Holds"]);
}

#[test]
fn tunit_runs_exactly() {
    runs_exactly(project("OnTUnit", TUnit, Mtp), "{}", &["Holds"]);
}

#[test]
fn a_filter_that_matches_nothing_fails_on_every_runner() {
    let projects = one_of_each();
    let picks = projects.each_ref().map(|project| (project, &["Shop.Sums Renamed"][..]));
    let trial = Trial::new(&selection(&picks), "{}", &[]);
    let receipt = trial.run(&[], 1);
    let verdicts: Vec<_> =
        receipt.fragments().map(|it| (it.attempts[0].outcome_reason, it.attempts[0].missing_tests.concat())).collect();
    assert_eq!(verdicts, vec![(Outcome::TestsMissing, "Shop.Sums.Renamed".to_owned()); 5]);
    assert_eq!(trial.ran(), [""; 0]);
}

#[test]
fn what_a_full_run_would_not_run_is_no_failure() {
    let (nunit, tunit) = (project("OnNUnit", NUnit, Mtp), project("OnTUnit", TUnit, Mtp));
    let mut mstest = project("OnMSTest", MsTest, VsTest);
    mstest.targets[0].run_settings = Some("filtered.runsettings".into());
    let mut xunit = xunit();
    xunit.classes[0].conditional = vec!["OnWindows".into()];
    let picks: [(_, &[_]); _] = [
        (&mstest, &["Shop.Sums Fails", "Shop.Sums Skipped"]),
        (&nunit, &["Cart ByHand", "Shop.Box`1 HasNoRows"]),
        (&tunit, &["Cart ByHand"]),
        (&xunit, &["Cart OnWindows", "Shop.Sums Skipped"]),
    ];
    let trial = Trial::new(&selection(&picks), r#"{"mtpArguments": ["--no-ansi"]}"#, &[]);
    let receipt = trial.run(&[], 0);
    let mut excuses: Vec<_> =
        receipt.fragments().flat_map(|it| &it.attempts[0].excused_tests).map(|test| test.reason).collect();
    excuses.sort();
    assert_eq!(excuses, [Excuse::NotCompiled, Excuse::NoCases, Excuse::UserFilter]);
    assert_eq!(trial.ran(), [""; 0]);
}

#[test]
fn a_test_of_another_framework_is_excused_only_if_one_has_it() {
    let mut project = xunit();
    let other = support::runners::project("XunitV2", XunitV2, VsTest).targets.remove(0);
    project.targets.push(etp::model::project::Target { framework: "net9.0".into(), ..other });
    let receipt = trial(&project, &["Shop.Faults SeesItsEnvironment", "Shop.Faults Renamed"]).run(&[], 1);
    let attempt = &receipt.fragments().find(|fragment| fragment.target_framework == "net9.0").unwrap().attempts[0];
    assert_eq!(attempt.excused_tests[0].name, "Shop.Faults.SeesItsEnvironment");
    assert_eq!(attempt.missing_tests, ["Shop.Faults.Renamed"]);
}

#[test]
fn a_failure_is_told_in_events_the_receipt_and_junit() {
    let trial = trial(&xunit(), &["Shop.Sums"]);
    let outcome = support::Outcome::of(trial.command().args(["--junit", "junit.xml"]));
    assert_eq!(outcome.code, 1);
    let events: Vec<_> = outcome
        .stderr
        .lines()
        .filter(|line| line.contains(" event="))
        .map(|line| line.split('"').nth(1).unwrap())
        .filter(|it| *it != "test-failing")
        .collect();
    let expected = "preparation-start preparation-end execution-start partition-start fragment-start test-failure \
                    fragment-end partition-end execution-end";
    assert_eq!(events.join(" "), expected);

    let receipt = serde_json::from_str(&outcome.stdout).unwrap();
    let attempt = decisive(&receipt);
    assert_eq!(attempt.failures[0].name, "Shop.Sums.Fails");
    assert!(
        attempt.failures[0].message.ends_with("broken <on> purpose")
            && attempt.failures[0].stack_trace.contains("Tests.cs")
    );
    assert!(
        attempt
            .resources
            .is_some_and(|used| used.process_tree_cpu_milliseconds > 0 && used.process_tree_peak_memory_bytes > 0)
    );
    assert_eq!(receipt, sys::read_document(&receipt.results_directory.join(RECEIPT_FILE)).unwrap());
    let junit = trial.repo.read("junit.xml");
    assert!(
        junit.contains(r#"tests="7" skipped="1" errors="0" failures="1""#)
            && junit.contains("Rows(row: &quot;a|b&quot;)"),
        "{junit}"
    );
}

#[test]
fn a_host_that_dies_is_never_green() {
    for (fault, expected) in [("Crashes", Outcome::RunnerFailed), ("ExitsQuietly", Outcome::NoReport)] {
        let trial = trial(&xunit(), &[&format!("Shop.Faults {fault}")]);
        assert_eq!(decisive(&trial.run(&["--junit", "junit.xml"], 1)).outcome_reason, expected);
        assert!(trial.repo.read("junit.xml").contains("<error "));
    }
}

#[test]
fn a_flood_of_output_leaves_a_bounded_log() {
    let trial = trial(&xunit(), &["Shop.Faults Floods"]);
    let receipt = trial.run(&[], 0);
    let log = decisive(&receipt).evidence_directory.under(&receipt.results_directory).join("stdout.log");
    let log = fs::read_to_string(log).unwrap();
    assert!(log.len() < 33 << 20 && log.contains("[etp left out ") && log.contains("Total: 1"));
}

#[test]
fn a_retry_repeats_the_failed_test_alone_and_names_it() {
    let tests = ["Shop.Faults FailsOnce", "Cart Counts"];
    let flaky = trial(&xunit(), &tests);
    let receipt = flaky.run(&["--retry-failed-fragments", "--junit", "junit.xml"], 0);
    let first = &receipt.fragments().next().unwrap().attempts[0];
    assert_eq!((decisive(&receipt).tests.passed, receipt.test_counts().passed), (1, first.tests.passed + 1));
    assert_eq!(Vec::from_iter(receipt.flaky_tests()), ["Shop.Faults.FailsOnce"]);
    assert_eq!(flaky.repo.read("junit.xml").matches("<flakyFailure").count(), 1);
    let reread = etp::run::Execution::read(receipt.clone(), &receipt.results_directory).unwrap();
    assert!(first.tests.passed > 0 && reread.rows().count() == first.tests.passed + first.tests.skipped + 1);

    // The first attempt may then have left tests out.
    let stopping = Trial::new(&selection(&[(&xunit(), &tests)]), r#"{"mtpArguments": ["--stop-on-fail", "on"]}"#, &[]);
    assert_eq!(decisive(&stopping.run(&["--retry-failed-fragments"], 0)).carried_tests, None);

    let outcomes: Vec<_> =
        receipt.fragments().flat_map(|it| &it.attempts).map(|attempt| attempt.outcome_reason).collect();
    assert_eq!(outcomes, [Outcome::TestsFailed, Outcome::Passed]);
    assert!(receipt.reason_codes.contains(&ExecutionReason::PassedOnRetry));
    assert_eq!(receipt.stage_timings.last().unwrap().stage, Stage::Retry);
}

#[test]
fn variables_come_from_the_settings_and_then_the_flags() {
    let plan = selection(&[(&xunit(), &["Shop.Faults SeesItsEnvironment"])]);
    let right = Trial::new(&plan, r#"{"testEnvironmentVariables": {"DATA": "{workspace}/data"}}"#, &[]);
    right.run(&[], 0);
    assert!(right.run(&["--no-partition-settings"], 1).reason_codes.contains(&ExecutionReason::StrippedEnvironment));

    let wrong = Trial::new(&plan, r#"{"testEnvironmentVariables": {"DATA": "elsewhere"}}"#, &[]);
    let flags = ["--test-environment", "DATA={workspace}/data", "--test-environment", "TOKEN=hunter2"];
    let outcome = support::Outcome::of(wrong.command().args(flags)).succeeds();
    assert!(outcome.stdout.contains("TOKEN") && !(outcome.stdout + &outcome.stderr).contains("hunter2"));
    for bad in ["ETP_WORKSPACE=hunter2", "A B=hunter2", "hunter2"] {
        let refused =
            support::Outcome::of(wrong.command().args(["--test-environment", bad])).refuses_with("--test-environment");
        assert!(!refused.stderr.contains("hunter2"));
    }
}

#[test]
fn each_partition_runs_its_own_share() {
    let plan = selection(&[(&xunit(), &["Cart", "SavedCart"])]);
    let trial = Trial::new(&plan, "{}", &["--partition-count", "3"]);
    let receipts = ["1", "2", "3"].map(|index| trial.run(&["--partition", index], 0));
    assert_eq!(receipts.each_ref().map(|receipt| receipt.test_counts().passed), [1, 1, 0]);
    assert!(
        receipts.iter().all(|it| it.scheduling_mode == SchedulingMode::PartitionSequential && it.partitions.len() == 1)
    );
    assert_eq!(trial.ran(), ["Cart.Counts", "SavedCart.Counts"]);
    support::Outcome::of(trial.command().args(["--partition", "4"])).refuses_with("partitions are 1 to 3");
}

#[test]
fn the_pool_keeps_apart_what_may_not_overlap() {
    let peak = |other: &TestProject, settings: &str| {
        let xunit = xunit();
        let picks: [(_, &[_]); _] = [(&xunit, &["Cart"]), (other, &["SavedCart"])];
        let receipt =
            Trial::new(&selection(&picks), settings, &["--partition-count", "2"]).run(&["--max-parallelism", "2"], 0);
        assert!(receipt.makespan.unwrap().lower_bound_milliseconds <= receipt.window.elapsed_milliseconds);
        receipt.scheduling.peak_concurrent_fragments
    };
    let twin = TestProject { path: "Twin/Twin.csproj".into(), ..xunit() };
    assert_eq!(peak(&xunit(), "{}"), 1);
    assert_eq!(peak(&xunit(), r#"{"processIsolatedSafeProjects": ["XunitV3/*"]}"#), 2);
    assert_eq!(peak(&twin, r#"{"exclusiveGroups": [{"name": "db", "classGlob": "*Cart"}]}"#), 1);
    assert_eq!(
        peak(&twin, r#"{"exclusiveGroups": [{"name": "db", "project": "Twin/*", "requiresExclusiveHost": true}]}"#),
        1
    );
}

#[test]
fn a_missing_module_or_runtime_fails_its_fragment() {
    let trial = trial(&xunit(), &["Cart"]);
    let outcome = || decisive(&trial.run(&["--module-root", "."], 1)).outcome_reason;
    assert_eq!(outcome(), Outcome::ModuleMissing);

    let module = xunit().targets.remove(0).assembly;
    trial.repo.write(&module, fs::read(module.under(&BUILT)).unwrap());
    let needs = r#"{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "99.0.0"}}}"#;
    trial.repo.write(&module.replace(".dll", ".runtimeconfig.json"), needs);
    assert_eq!(outcome(), Outcome::RuntimeMissing);
}

#[test]
fn a_bad_manifest_is_refused_before_anything_runs() {
    let trial = trial(&xunit(), &["Cart"]);
    let path = trial.repo.path().join("partitions.mpack");
    let (bytes, sound) = (fs::read(&path).unwrap(), sys::read_document::<PartitionManifest>(&path).unwrap());
    let refuses = |edit: &dyn Fn(&mut PartitionManifest), text| {
        let mut manifest = sound.clone();
        edit(&mut manifest);
        sys::write_document(&path, &manifest).unwrap();
        let outcome = support::Outcome::of(&mut trial.command());
        outcome.refuses_with(text);
    };
    refuses(&|it| it.partitions[0].fragments[0].test_module = Some("a/../../b.dll".into()), "lies outside");
    refuses(&|it| it.partitions[0].fragments[0].test_module = Some(trial.repo.scratch("b.dll")), "lies outside");
    refuses(&|it| it.partitions[0].fragments[0].required_build_projects = vec!["../a.csproj".into()], "lies outside");
    refuses(&|it| it.partitions[0].fragments.clear(), "lost or gained");
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    support::Outcome::of(&mut trial.command()).refuses_with("damaged");
    assert_eq!(trial.ran(), [""; 0]);
}

#[cfg(target_os = "linux")]
mod stopping {
    use std::{process::Stdio, thread, time::Duration};

    use etp::formats::execution::{ExecutionReceipt, Status};

    use super::*;

    const HANGS: &[&str] = &["Shop.Faults Hangs"];

    /// The hanging test starts a child in a session of its own, and writes down both ids.
    fn assert_all_ended(trial: &Trial) {
        for id in fs::read_to_string(trial.repo.path().join("pids")).unwrap_or_default().split_whitespace() {
            assert!(
                fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z")),
                "{id} lives"
            );
        }
    }

    #[test]
    fn the_watchdog_ends_a_stalled_tree() {
        let settings = r#"{"fragmentWatchdog": {"stallTimeoutMilliseconds": 1500, "stallCpuCoreThreshold": 0.03}}"#;
        let trial = Trial::new(&selection(&[(&xunit(), HANGS)]), settings, &[]);
        let receipt = trial.run(&[], 1);
        let attempt = decisive(&receipt);
        assert_eq!((attempt.outcome_reason, attempt.exit_code), (Outcome::Stalled, Some(124)));
        assert_eq!(attempt.resources.unwrap().process_tree_process_count, 2);
        let log = attempt.evidence_directory.under(&receipt.results_directory).join("stderr.log");
        assert!(fs::read_to_string(log).unwrap().contains("[etp watchdog] fragment-stalled"));
        assert_all_ended(&trial);
    }

    #[test]
    fn the_watchdog_ends_a_tree_past_its_ceiling() {
        let settings = r#"{"defaultTestDurationMilliseconds": 500,
            "fragmentWatchdog": {"durationCeilingFactor": 2, "durationCeilingFloorMilliseconds": 1}}"#;
        let trial = Trial::new(&selection(&[(&xunit(), HANGS)]), settings, &[]);
        let receipt = trial.run(&[], 1);
        assert!(receipt.reason_codes.contains(&ExecutionReason::WatchdogTimedOut));
        assert_eq!(decisive(&receipt).watchdog.as_ref().unwrap().threshold_milliseconds, 1000);
        assert_all_ended(&trial);
    }

    #[test]
    fn fail_fast_ends_what_runs_and_starts_no_more() {
        let [hanging, failing, late] = ["A", "B", "C"].map(|name| TestProject { path: name.into(), ..xunit() });
        let plan = selection(&[(&hanging, HANGS), (&failing, &["Shop.Sums Fails"]), (&late, &["Cart"])]);
        let trial = Trial::new(&plan, "{}", &[]);
        let receipt = trial.run(&["--fail-fast", "--max-parallelism", "2"], 1);
        assert_eq!((receipt.status, decisive(&receipt).outcome_reason), (Status::Failed, Outcome::Stopped));
        let stop = receipt.fail_fast.unwrap();
        assert_eq!(
            (stop.failed_fragments, stop.interrupted_fragments, stop.not_started_fragments.concat()),
            (1, 1, "C (net10.0)".into())
        );
        assert_all_ended(&trial);
    }

    #[test]
    fn a_signal_ends_the_tests_and_leaves_a_receipt() {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            let trial = trial(&xunit(), HANGS);
            let mut etp = trial.command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            while !trial.repo.path().join("pids").exists() && etp.try_wait().unwrap().is_none() {
                thread::sleep(Duration::from_millis(20));
            }
            // SAFETY: this only sends a signal, to a child of this test.
            unsafe { libc::kill(etp.id() as i32, signal) };
            let output = etp.wait_with_output().unwrap();
            let receipt: ExecutionReceipt = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!((output.status.code(), receipt.status), (Some(4), Status::Cancelled));
            assert_all_ended(&trial);
        }
    }
}
