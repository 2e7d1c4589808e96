//! Recorded results in a store.

use std::{fs, thread};

use etp::{
    formats::{
        results::{Ending, Item, Record, RecordedResult, SharedResults},
        workflow::layout,
        workflow_receipt::WorkflowReceipt,
    },
    reuse::{
        green_states::{JobStates, RecordedRun, StoredResults},
        shared_store::{CiJob, Origin, Scope, SharedStore},
    },
    sys::{self, CiSystem, Digest, Element, TemporaryFolder},
};
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{
    PRICES,
    hosts::{Event, stage},
};
use crate::support::{Outcome, Repo};

/// Every test can reach `Refunded`, and only `Refunds` runs it.
const SHOP: &str = r#"
-- src/Lib/Prices.cs --
namespace Lib;

public static class Prices
{
    public static int Taxed(int cents) => cents < 0 ? Refunded(cents) : cents + cents / 5;

    static int Refunded(int cents) => cents * 2;
}
-- tests/Lib.Tests/PricesTests.cs --
namespace Lib.Tests;

public class PricesTests
{
    [Fact]
    public void Taxes() => Assert.Equal(120, Prices.Taxed(100));

    [Fact]
    public void Refunds() => Assert.Equal(-200, Prices.Taxed(-100));

    [Fact]
    public void Pays() => Assert.Equal(6, Prices.Taxed(System.Environment.GetEnvironmentVariable("TILL_PIN")!.Length));
}
"#;

/// The tests that ran, and those that were reused.
fn report(repo: &Repo) -> [Vec<String>; 2] {
    let report = Element::parse(&fs::read(repo.scratch("junit.xml")).unwrap()).unwrap();
    let mut names = [Vec::new(), Vec::new()];
    for case in report.descendants().filter(|element| element.is("testcase")) {
        let is_reused = case.children.iter().any(|child| child.is("skipped"));
        names[usize::from(is_reused)].push(case.attribute("name").unwrap().to_owned());
    }
    names.iter_mut().for_each(|names| names.sort());
    names
}

fn store_files(repo: &Repo) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = WalkDir::new(repo.scratch("store")).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| Some((entry.path().to_owned(), fs::read(entry.path()).ok()?))).collect()
}

#[test]
fn the_results_of_the_default_branch_serve_other_checkouts() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests"]);
    repo.lay_out(SHOP).commit("shop");
    let job = |checkout: &str, event, words: &str| {
        if !repo.scratch(checkout).exists() {
            repo.git(&["clone", "--quiet", ".", repo.scratch(checkout).as_str()]);
        }
        let mut command = stage(&repo, CiSystem::GitHub, event, &format!("{words} --run-root ../{checkout}-run"));
        Outcome::of(command.current_dir(repo.scratch(checkout)).env("TILL_PIN", "73914").env("HOSTNAME", checkout))
    };
    let run = "run --store ../store --junit ../junit.xml";
    let first = job("first", Event::Push, run).succeeds();
    assert!(first.stderr.contains("depends on TILL_PIN, since"), "{first:#?}");
    assert!(repo.etp(&["store", "inspect", "../store"]).succeeds().stdout.contains("; results of 2 tests"));

    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents * 2", "cents * 3").commit("broken");
    let plan = job("second", Event::PullRequest, "plan --store ../store --verbose").succeeds();
    assert!(plan.stderr.contains("git status") && !plan.stderr.contains("evaluator.dll"), "{plan:#?}");
    job("second", Event::PullRequest, "build").succeeds();
    assert_eq!(job("second", Event::PullRequest, "test").code, 1);
    job("second", Event::PullRequest, "finalize --store ../store --junit ../junit.xml");
    assert_eq!(report(&repo), [&["Pays", "Refunds"][..], &["Taxes"]]);
    let receipt: WorkflowReceipt = sys::read_document(&repo.scratch("second-run").join(layout::RECEIPT)).unwrap();
    assert_eq!((receipt.tests.passed, receipt.recorded_results.unwrap().reused_methods), (1, 1));

    assert_eq!(job("second", Event::PullRequest, run).code, 1);
    assert_eq!(report(&repo)[0], ["Pays", "Refunds", "Taxes"], "a test beside the failed one may have broken it");

    let stored = store_files(&repo);
    repo.edit(PRICES, "cents * 3", "cents + cents");
    let mut developer = repo.command();
    developer.args(["test", "--store", "../store", "--junit", "../junit.xml"]).env("TILL_PIN", "73914");
    let outcome = Outcome::of(&mut developer).succeeds();
    assert_eq!(report(&repo), [&["Pays", "Refunds"][..], &["Taxes"]], "{outcome:#?}");
    assert!(stored == store_files(&repo), "a developer writes nothing");
}

#[test]
fn eight_writers_lose_no_result_and_replace_a_damaged_object() {
    let folder = TemporaryFolder::new().unwrap();
    let store = SharedStore::open(folder.path().as_str()).unwrap();
    let key = Digest::of("key");
    let now = Timestamp::now();
    let read = || StoredResults::new(&store, "a/b", &Scope::DefaultBranch, key).read(now);
    let foreign = sys::encode_document(sys::Encoding::MessagePack, &SharedResults::empty(Digest::of("other")));
    for bytes in [&foreign[..], b"damaged"] {
        store.objects("a/b", &Scope::DefaultBranch).put(&format!("results/{key}"), bytes).unwrap();
        assert!(read().is_err());
    }

    let job = CiJob {
        repository: "a/b".into(),
        run: "1".into(),
        default_branch: "main".into(),
        origin: Origin::DefaultBranch,
    };
    let states = &JobStates { store: store.clone(), job };
    thread::scope(|threads| {
        for writer in 0..8 {
            let mut record = Record::default();
            let versions = record.add_versions([(Item::Conditions, writer)]);
            let trace = record.add_trace(versions);
            let time = now.as_second();
            let result = RecordedResult { ending: Ending::Passed, trace, own_part: trace, time, milliseconds: 1.0 };
            record.tests.insert(("Tests".into(), writer.to_string()), vec![result]);
            let mut made = SharedResults::empty(key);
            made.records.insert(("Tests.csproj".into(), "net10.0".into()), record);
            let run = RecordedRun { made, offered: &[], is_green: true, started_at: now, ended_at: now };
            threads.spawn(move || states.add_results(run).unwrap());
        }
    });
    assert_eq!(read().unwrap().test_count(), 8);
}
