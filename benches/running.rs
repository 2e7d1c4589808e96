//! How fast and how well selections are partitioned, and what the executor adds to the commands that it starts.

#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use etp::{
    formats::{
        durations::{Average, Durations},
        execution::ExecutionReceipt,
        partition_settings::PartitionSettings,
        selection::{Selection, SelectionManifest, TestClass, TestProject},
    },
    model::{
        TestId,
        project::{TestFramework::*, TestPlatform::*},
    },
    partition::partition,
};
use support::runners::{BUILT, Trial, project, selection, xunit};
use xxhash_rust::xxh3::xxh3_64;

const ROUNDS: usize = 9;

fn main() {
    partitioning();
    executing();
}

fn partitioning() {
    let (plan, history) = large_selection();
    let base = PartitionSettings { process_startup_milliseconds: Some(1000), ..PartitionSettings::default() };
    let cases = [
        ("filters in files", PartitionSettings { max_command_fragments: 0, max_filter_length: 0, ..base.clone() }),
        ("filters on the command line", PartitionSettings { max_command_fragments: 0, ..base }),
    ];
    for ((name, settings), count) in cases.iter().flat_map(|case| [4, 16, 64].map(|count| (case, count))) {
        let run = || partition(&plan, settings, &history, count).unwrap();
        let (time, manifest) = (median((0..ROUNDS).map(|_| timed(run).0).collect()), run());
        println!(
            "{} tests, {count} partitions, {name}: {time:.0?}, {} fragments, makespan {:.3} of its bound ({})",
            plan.selections.len(),
            manifest.accounting.emitted_fragment_count,
            manifest.accounting.makespan as f64 / manifest.lower_bound.total() as f64,
            manifest.lower_bound.binding_constraint,
        );
    }
}

/// 20 of the 25 methods of each of 5,000 classes, in 40 projects of unequal size. A few tests are very slow.
fn large_selection() -> (SelectionManifest, Durations) {
    let random = |seed: &str| (xxh3_64(seed.as_bytes()) >> 11) as f64 / (1u64 << 53) as f64;
    let empty = |index| TestProject {
        classes: Vec::new(),
        inventory_complete: true,
        ..project(&format!("P{index}"), XunitV3, Mtp)
    };
    let mut plan = SelectionManifest { test_projects: (0..40).map(empty).collect(), ..SelectionManifest::default() };
    let mut history = Durations::default();
    for name in (0..5000).map(|index| format!("Company.Product.Area.Feature{index}Tests")) {
        let project = &mut plan.test_projects[(random(&name).powi(2) * 40.0) as usize];
        let methods: Vec<_> = (0..25).map(|index| format!("Does_the_right_thing_in_case_{index}")).collect();
        let known = history.projects.entry(project.path.clone()).or_default().classes.entry(name.clone()).or_default();
        for method in &methods {
            let milliseconds = 10.0 / (random(&format!("{name}.{method}")) + 0.001);
            known.tests.entry(method.clone()).or_default().duration = Some(Average::once(milliseconds));
        }
        plan.selections.extend(
            methods[..20].iter().map(|it| Selection::method(TestId::new(&project.path, &name, it), Vec::new())),
        );
        project.classes.push(TestClass { name, methods, ..TestClass::default() });
    }
    (plan, history)
}

/// Trivial tests are the worst case: the processes are as short as they can be.
fn executing() {
    let projects = [
        xunit(),
        project("OnMSTest", MsTest, Mtp),
        project("OnNUnit", NUnit, Mtp),
        project("XunitV2", XunitV2, VsTest),
    ];
    let trial = Trial::new(
        &selection(&projects.each_ref().map(|project| (project, &["Cart", "Shop.Sums Add"][..]))),
        "{}",
        &[],
    );
    // This run also warms the disk's cache.
    let receipt = trial.run(&["--max-parallelism", "1"], 0);
    let through_etp = || timed(|| trial.run(&["--max-parallelism", "1"], 0)).0.as_secs_f64();
    let directly = || timed(|| start_directly(&trial, &receipt)).0.as_secs_f64();
    // In this order, a machine that slows down or speeds up favours neither.
    let round = |_| {
        let times = [through_etp(), directly(), directly(), through_etp()];
        (times[0] + times[3]) / (times[1] + times[2])
    };
    let ratios: Vec<_> = (0..ROUNDS).map(round).collect();
    println!(
        "executing takes {:.3} of the time of the same commands started directly (rounds: {ratios:.2?})",
        median(ratios.clone())
    );
}

fn start_directly(trial: &Trial, receipt: &ExecutionReceipt) {
    for words in receipt.fragments().map(|fragment| &fragment.attempts[0].command) {
        let mut command = trial.repo.isolate(support::dotnet().command());
        command.args(&words[1..]).current_dir(&*BUILT).env("WITNESS_FOLDER", trial.repo.scratch("witness"));
        assert!(command.stdout(Stdio::null()).status().unwrap().success());
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let (start, outcome) = (Instant::now(), work());
    (start.elapsed(), outcome)
}

fn median<T: PartialOrd>(mut values: Vec<T>) -> T {
    values.sort_by(|one, other| one.partial_cmp(other).unwrap());
    values.swap_remove(values.len() / 2)
}
