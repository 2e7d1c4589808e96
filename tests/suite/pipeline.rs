//! Every command gets the same behaviour from a stage, whichever way it reaches it.

use std::fs;

use etp::{
    formats::{
        ci::CiBuild,
        partitions::PartitionManifest,
        refinement::{Decision, RefinementReason, RefinementReceipt},
        selection::SelectionManifest,
    },
    sys,
};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::support::{Outcome, Repo};

/// Two overloads that only the compiler can tell apart, each with a test.
const OVERLOADS: &str = r#"
-- src/Lib/Scale.cs --
namespace Lib;

public static class Scale
{
    public static int Weigh(int grams) => grams + 1;

    public static int Weigh(string code) => code.Length;
}
-- tests/Lib.Tests/ScaleTests.cs --
namespace Lib.Tests;

public class ScaleTests
{
    [Fact]
    public void ByGrams() => Assert.Equal(2, new[] { 1 }.Sum(each => Scale.Weigh(each)));

    [Fact]
    public void ByCode() => Assert.Equal(1, new[] { "a" }.Sum(each => Scale.Weigh(each)));
}
"#;

const REFINE: &str = "ci refine-post-build --conservative-selection ../plan.json --build-impact-root ../root \
                      --selection-output ../narrowed.json --receipt-output ../receipt.json";

fn etp(repo: &Repo, words: &str) -> Outcome {
    Outcome::of(repo.command().args(words.split_whitespace()).env_remove("CI"))
}

fn read<T: DeserializeOwned>(repo: &Repo, name: &str) -> T {
    sys::read_document(&repo.scratch(name)).unwrap()
}

/// A branch with one overload edited.
fn edited() -> Repo {
    let repo = Repo::sample();
    repo.lay_out(OVERLOADS).commit("overloads");
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit("src/Lib/Scale.cs", "grams + 1", "1 + grams").commit("edit");
    repo
}

/// Plans with these flags, builds, and writes the carriers to `root`.
fn planned_and_built(flags: &str) -> Repo {
    let repo = edited();
    etp(&repo, &format!("ci plan --selection-output ../plan.json --partition-output ../before.json {flags}"))
        .succeeds();
    etp(&repo, "ci build").succeeds();
    etp(&repo, "build-index --root ../root --allow-partial").succeeds();
    repo
}

fn files_in(repo: &Repo, folder: &str) -> usize {
    WalkDir::new(repo.scratch(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file()).count()
}

#[test]
fn a_forced_plan_of_a_clean_main_builds_every_test_project() {
    let repo = Repo::sample();
    etp(&repo, "ci plan --force-full").succeeds();
    etp(&repo, "ci build --output ../build.json").succeeds();

    let build: CiBuild = read(&repo, "build.json");
    let roots = Vec::from_iter(build.steps.iter().flat_map(|step| &step.roots).map(|root| root.file_stem()));
    assert_eq!(roots, ["Lib.Tests", "Other.Tests"]);
}

#[test]
fn narrowing_keeps_the_flags_of_the_partitions_and_does_without_a_bad_history() {
    let repo = planned_and_built("--shard-long-poles --execution-slot-count 3");
    fs::write(repo.scratch("history.json"), "{").unwrap();
    let files = "--conservative-partition ../before.json --partition-output ../after.json --history ../history.json";
    let outcome = etp(&repo, &format!("{REFINE} {files}")).succeeds();

    assert_eq!(read::<RefinementReceipt>(&repo, "receipt.json").decision, Decision::Narrowed);
    assert!(outcome.stderr.contains("warning: the duration baseline is not used"), "{outcome:#?}");
    let after: PartitionManifest = read(&repo, "after.json");
    assert!(after.settings_overrides.expand_project_fragments_to_classes);
    assert_eq!(after.lower_bound.slots, 3);
}

#[test]
fn narrowing_leaves_the_last_plan_alone() {
    let repo = planned_and_built("");
    let explained = etp(&repo, "explain ByGrams").succeeds().stdout;
    etp(&repo, REFINE).succeeds();

    assert_eq!(etp(&repo, "explain ByGrams").succeeds().stdout, explained);
}

#[test]
fn a_forced_selection_with_a_carrier_for_each_test_project_goes_on_whole() {
    let repo = planned_and_built("--force-full");
    etp(&repo, REFINE).succeeds();

    let receipt: RefinementReceipt = read(&repo, "receipt.json");
    assert_eq!(Vec::from_iter(receipt.reason_codes), [RefinementReason::ForcedFullRetained]);
    assert_eq!(read::<SelectionManifest>(&repo, "narrowed.json"), read(&repo, "plan.json"));
}

#[test]
fn a_forced_selection_without_carriers_needs_the_flag() {
    let repo = planned_and_built("");
    etp(&repo, "ci plan --force-full --selection-output ../plan.json").succeeds();

    let refused = etp(&repo, REFINE);
    assert!(refused.code == 2 && refused.stderr.contains("Other.Tests.csproj gives no carrier"), "{refused:#?}");
    etp(&repo, &format!("{REFINE} --allow-retained-forced-full")).succeeds();
}

#[test]
fn a_workflow_without_a_cache_builds_without_one() {
    let repo = edited();
    etp(&repo, "workflow affected-tests plan --run-root ../run --no-cache").succeeds();
    let before = files_in(&repo, "cache");
    etp(&repo, "workflow affected-tests build --run-root ../run").succeeds();

    assert_eq!(files_in(&repo, "cache"), before);
}

#[test]
fn a_workflow_builds_with_the_cache_folder_of_its_plan() {
    let repo = edited();
    etp(&repo, "workflow affected-tests plan --run-root ../run --cache-directory ../own").succeeds();
    let usual_before = files_in(&repo, "cache");
    let own_before = files_in(&repo, "own");
    etp(&repo, "workflow affected-tests build --run-root ../run").succeeds();

    assert_eq!(files_in(&repo, "cache"), usual_before);
    assert!(files_in(&repo, "own") > own_before);
}
