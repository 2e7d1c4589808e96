//! The single steps of `etp ci`.

use std::fs;

use etp::{
    formats::{
        ci::{CiBuild, CiPlan, EconomicDecision, GraphFingerprint, PlanOutcome, TestInventory},
        lanes::{LaneDecision, LanePlan, LaneReceipt},
    },
    sys,
};
use serde::de::DeserializeOwned;

use crate::support::{Outcome, Repo};

const LANES: &str = r#"
-- eng/lanes/lib.json --
{"projects": ["tests/Lib.Tests/"]}
-- eng/lanes/other.json --
{"projects": ["**", "!**/Lib*"]}
"#;

fn changed_sample() -> Repo {
    let repo = Repo::sample();
    repo.lay_out(LANES).commit("lanes");
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit("src/Lib/Prices.cs", "cents + cents / 5", "cents / 5 + cents").commit("change");
    repo
}

fn ci(repo: &Repo, words: &str) -> Outcome {
    Outcome::of(repo.command().arg("ci").args(words.split_whitespace()))
}

#[track_caller]
fn printed<T: DeserializeOwned>(outcome: Outcome) -> T {
    serde_json::from_str(&outcome.succeeds().stdout).unwrap()
}

#[test]
fn a_plan_is_widened_only_when_asked() {
    let repo = changed_sample();
    let plan = |flags: &str| printed::<CiPlan>(ci(&repo, &format!("plan {flags}")));
    let usual = plan("--github-output ../outputs");
    assert_eq!((usual.outcome, usual.selected_test_count, usual.partition_count), (PlanOutcome::Selected, 1, 1));
    assert!(fs::read_to_string(repo.scratch("outputs")).unwrap().contains("\nhas-tests=true\n"));
    assert_eq!(plan("--base-ref HEAD").outcome, PlanOutcome::Empty);
    assert_eq!(plan("--refresh").outcome, PlanOutcome::Refresh);
    let full = plan("--force-full --partition-count 4");
    assert_eq!((full.outcome, full.partition_count), (PlanOutcome::ForcedFull, 2));
    assert_ne!(full.schema_hash, usual.schema_hash);

    let (lib, other) = ("tests/Lib.Tests/Lib.Tests.csproj", "tests/Other.Tests/Other.Tests.csproj");
    let tests = serde_json::json!([
        {"ProjectPath": lib, "FullyQualifiedName": "Lib.Tests.PricesTests.Taxes", "DurationMilliseconds": 1000},
        {"ProjectPath": lib, "FullyQualifiedName": "Lib.Tests.PricesTests.Halves", "DurationMilliseconds": 1000},
        {"ProjectPath": other, "DurationMilliseconds": 1000},
    ]);
    let history = serde_json::json!({"SchemaVersion": "etp.history.v1", "Tests": tests});
    fs::write(repo.scratch("history.json"), history.to_string()).unwrap();
    let weighed = "--test-duration-baseline ../history.json --economic-min-saving-ms 1500 --planner-p95-ms";
    let worth_it = plan(&format!("{weighed} 400")).cost_evidence;
    assert_eq!(
        (worth_it.economic_decision, worth_it.expected_net_saving_milliseconds),
        (EconomicDecision::Select, Some(1600))
    );
    assert_eq!(plan(&format!("{weighed} 600")).outcome, PlanOutcome::ConservativeFallback);
    assert_eq!(plan("--economic-min-saving-ms 1").cost_evidence.economic_decision, EconomicDecision::NoEvidence);

    ci(&repo, "inventory --output ../inventory.mpack").succeeds();
    let mut inventory: TestInventory = sys::read_document(&repo.scratch("inventory.mpack")).unwrap();
    assert_eq!((&*inventory.projects[0].assembly_name, &inventory.projects[0].sdk_version[..3]), ("Lib.Tests", "10."));
    plan("--test-inventory ../inventory.mpack");
    inventory.projects.pop();
    sys::write_document(&repo.scratch("inventory.mpack"), &inventory).unwrap();
    ci(&repo, "plan --test-inventory ../inventory.mpack").refuses_with("Other.Tests.csproj");
}

#[test]
fn the_graph_fingerprint_follows_build_files_and_nothing_else() {
    let repo = Repo::sample();
    let fingerprint = || ci(&repo, "graph-fingerprint --output ../receipt.json").succeeds().stdout;
    let first = fingerprint();
    repo.write("src/Lib/New.cs", "").write("src/Lib/obj/Lib.g.props", "<Project />");
    assert_eq!(fingerprint(), first);
    repo.write(
        "tests/global.json",
        "\u{feff}{ // any\r\n\"sdk\": {\"version\": \"10.0.100\", \"rollForward\": \"latestFeature\"}}",
    );
    assert_ne!(fingerprint(), first);
    let receipt: GraphFingerprint = sys::read_document(&repo.scratch("receipt.json")).unwrap();
    let contexts =
        Vec::from_iter(receipt.sdks.iter().map(|sdk| (sdk.requested_version.as_deref(), sdk.projects.len())));
    assert_eq!(contexts, [(None, 2), (Some("10.0.100"), 2)]);

    repo.write("tests/global.json", r#"{"sdk": {"version": "99.0.100"}}"#);
    ci(&repo, "graph-fingerprint").refuses_with("found no SDK");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(repo.scratch("receipt.json"), repo.path().join("Outside.props")).unwrap();
        ci(&repo, "graph-fingerprint").refuses_with("is a link");
    }
}

#[test]
fn a_lane_runs_its_share_on_what_was_built() {
    let repo = changed_sample();
    ci(&repo, "lane-plan --output ../lanes.mpack --github-output ../outputs").succeeds();
    let plan: LanePlan = sys::read_document(&repo.scratch("lanes.mpack")).unwrap();
    assert_eq!(
        Vec::from_iter(plan.lanes.iter().map(|lane| lane.decision)),
        [LaneDecision::Selected, LaneDecision::Skip]
    );
    assert_eq!(fs::read_to_string(repo.scratch("outputs")).unwrap(), "lanes=[\"lib\"]\n");

    let build: CiBuild = printed(ci(&repo, "build"));
    assert_eq!(build.steps[0].projects, plan.lanes[0].build_roots);
    let test = |lane: &str, root: &str| {
        ci(
            &repo,
            &format!(
                "lane-test --lane-plan ../lanes.mpack --lane-manifest eng/lanes/{lane}.json --run-root {root} --report-trx"
            ),
        )
    };
    assert_eq!(printed::<LaneReceipt>(test("lib", "bin/lib")).tests.passed, 1);
    assert_eq!(printed::<LaneReceipt>(test("other", "bin/other")).tests.passed, 0);
    test("lib", "bin/lib").refuses_with("holds files already");
    test("lib", "../lib").refuses_with("lies outside");

    repo.write("eng/lanes/lib.json", r#"{"projects": ["src/Lib/"]}"#);
    test("lib", "bin/again").refuses_with("was not made with this lane");
    ci(&repo, "lane-plan").refuses_with("no lane would run them");
}
