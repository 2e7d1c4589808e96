//! `etp why` and `etp hotspots`.

use etp::{formats::selection::SelectionManifest, sys};
use serde_json::{Value, json};

use crate::support::{Outcome, Repo, selected};

/// Two tests reach `Prices.Taxed` through `Total` and `Line`, one through `Line`, and the sample's `Taxes` directly.
const CART: &str = "
-- src/Lib/Cart.cs --
namespace Lib;

public static class Cart
{
    public static int Total() => Line(100) + Line(50);

    public static int Line(int cents) => Prices.Taxed(cents);

    public static int Forgotten() => 0;
}
-- tests/Lib.Tests/CartTests.cs --
namespace Lib.Tests;

public class CartTests
{
    [Fact] public void Totals() => Assert.Equal(180, Cart.Total());
    [Fact] public void TotalsTwice() => Assert.Equal(Cart.Total(), Cart.Total());
    [Fact] public void PricesALine() => Assert.Equal(12, Cart.Line(10));
}
";

fn shop() -> Repo {
    let repo = Repo::evaluated_sample();
    repo.lay_out(CART).commit("a cart");
    repo
}

/// The method names of the tests that `etp why` lists.
#[track_caller]
fn tests_that_reach(repo: &Repo, target: &str) -> Vec<String> {
    let printed = repo.etp(&["why", target]).succeeds().stdout;
    let tests = printed.lines().filter(|line| line.starts_with("  ") && line.contains(".Tests."));
    tests.map(|test| test.rsplit('.').next().unwrap().to_owned()).collect()
}

/// What `etp hotspots` prints, and the report that it writes.
#[track_caller]
fn hotspots(repo: &Repo, flags: &[&str]) -> (String, Value) {
    let outcome = Outcome::of(repo.command().args(["hotspots", "--output", "../hotspots.json"]).args(flags));
    let printed = outcome.succeeds().stdout;
    (printed, sys::read_document(&repo.scratch("hotspots.json")).unwrap())
}

#[test]
fn a_member_is_reached_directly_and_through_its_callers() {
    let expected = "\
Code
  Lib.Prices.Taxed  src/Lib/Prices.cs:5

4 of 6 tests can reach it

tests/Lib.Tests/Lib.Tests.csproj
  Lib.Tests.CartTests.PricesALine
  Lib.Tests.CartTests.Totals
  Lib.Tests.CartTests.TotalsTwice
  Lib.Tests.PricesTests.Taxes
";
    assert_eq!(shop().etp(&["why", "Prices.Taxed"]).succeeds().stdout, expected);
}

#[test]
fn a_type_or_a_file_stands_for_all_its_members() {
    let repo = shop();
    for target in ["Prices", "src/Lib/Prices.cs"] {
        assert_eq!(tests_that_reach(&repo, target), ["PricesALine", "Totals", "TotalsTwice", "Halves", "Taxes"]);
    }
}

#[test]
fn a_line_stands_for_the_member_that_holds_it_however_its_path_is_written() {
    let repo = shop();
    assert_eq!(tests_that_reach(&repo, "src/Lib/Prices.cs:7"), ["Halves"]);
    assert_eq!(tests_that_reach(&repo, r"src\Lib\Prices.cs:7"), ["Halves"]);
    let beside = Outcome::of(repo.command().args(["why", "Prices.cs:7"]).current_dir(repo.path().join("src/Lib")));
    assert!(beside.stdout.ends_with("\n  Lib.Tests.PricesTests.Halves\n"), "{beside:#?}");
}

#[test]
fn code_that_no_test_reaches_is_no_error() {
    let printed = shop().etp(&["why", "Forgotten"]).succeeds().stdout;
    assert!(printed.ends_with("\n0 of 6 tests can reach it\n"), "{printed}");
}

#[test]
fn uncommitted_code_counts() {
    let repo = shop();
    repo.edit("src/Lib/Cart.cs", "Line(50)", "Forgotten()");
    assert_eq!(tests_that_reach(&repo, "Forgotten"), ["Totals", "TotalsTwice"]);
}

#[test]
fn a_chain_gives_each_step_with_its_place() {
    let printed = shop().etp(&["why", "Prices.Taxed", "--chains"]).succeeds().stdout;
    let chain = "
  Lib.Tests.CartTests.Totals
    Lib.Tests.CartTests.Totals                      tests/Lib.Tests/CartTests.cs:5
    calls Lib.Cart.Total [named at CartTests.cs:5]  src/Lib/Cart.cs:5
    calls Lib.Cart.Line [named at Cart.cs:5]        src/Lib/Cart.cs:7
    calls Lib.Prices.Taxed [named at Cart.cs:7]     src/Lib/Prices.cs:5
";
    assert!(printed.contains(chain), "{printed}");
}

#[test]
fn the_written_tests_are_those_that_an_edit_would_select() {
    let repo = shop();
    repo.etp(&["why", "Cart.Line", "--output", "../why.json"]).succeeds();
    let written: SelectionManifest = sys::read_document(&repo.scratch("why.json")).unwrap();
    assert_eq!(written.selections.len(), 3);

    repo.edit("src/Lib/Cart.cs", "Taxed(cents)", "Taxed(cents + 1)");
    assert_eq!(selected(&written), selected(&repo.plan(&[])));
}

#[test]
fn a_target_that_names_no_code_is_refused() {
    let repo = shop();
    for name in ["Nowhere", "axed", "taxed"] {
        repo.etp(&["why", name]).refuses_with(&format!("no file, type or member is named {name}"));
    }
    for place in ["src/Lib/Prices.cs:99", "src/Lib/Gone.cs", "src/Lib/Lib.csproj"] {
        repo.etp(&["why", place]).refuses_with(&format!("no C# project declares anything at {place}"));
    }
}

#[test]
fn hotspots_rank_the_code_between_the_tests_and_the_change() {
    let repo = shop();
    repo.edit("src/Lib/Prices.cs", "cents / 5", "cents / 4").plan(&[]);
    let (printed, report) = hotspots(&repo, &[]);
    let expected = "\
4 of 4 selections have a recorded chain

Selections whose shortest chain passes through
      3  calls Lib.Cart.Line  src/Lib/Cart.cs:7
      2  calls Lib.Cart.Total  src/Lib/Cart.cs:5

Selections by kind of step
      4  calls
";
    assert_eq!(printed, expected);
    let expected = json!({
        "SchemaVersion": "etp.hotspots.v1",
        "Selections": 4,
        "WitnessedSelections": 4,
        "Nodes": [
            {"Label": "Lib.Cart.Line", "Via": "calls", "File": "src/Lib/Cart.cs", "Line": 7, "Selections": 3},
            {"Label": "Lib.Cart.Total", "Via": "calls", "File": "src/Lib/Cart.cs", "Line": 5, "Selections": 2},
        ],
        "EdgeKinds": {"calls": 4},
        "WideningScopes": [],
    });
    assert_eq!(report, expected);
}

#[test]
fn hotspots_list_the_busiest_nodes_of_a_named_manifest() {
    let repo = shop();
    repo.etp(&["why", "Prices.Taxed", "--output", "../why.mpack"]).succeeds();
    let (printed, report) = hotspots(&repo, &["--manifest", "../why.mpack", "--top", "1"]);
    assert!(printed.contains("Lib.Cart.Line") && !printed.contains("Lib.Cart.Total"), "{printed}");
    assert_eq!(report["Nodes"].as_array().unwrap().len(), 1);
}

#[test]
fn hotspots_name_the_change_that_selects_a_whole_project() {
    let repo = shop();
    let property = "<PropertyGroup><Nullable>enable</Nullable></PropertyGroup></Project>";
    repo.edit("src/Other/Other.csproj", "</Project>", property).plan(&[]);
    let (printed, report) = hotspots(&repo, &[]);
    assert!(printed.contains("src/Other/Other.csproj"), "{printed}");
    assert_eq!(report["Nodes"], json!([]));
    assert_eq!(report["WideningScopes"][0]["TestProjects"], json!(["tests/Other.Tests/Other.Tests.csproj"]));
}

#[test]
fn hotspots_need_a_plan() {
    let repo = shop();
    repo.etp(&["hotspots"]).refuses_with("run `etp plan` first");
    repo.etp(&["hotspots", "--manifest", "src/Lib/Cart.cs"]).refuses_with("not the kind of file");
}
