//! Roots and refinement, over real builds.

use std::{fs, sync::LazyLock};

use etp::{
    formats::{
        carrier_index::{Inspection, Unusable},
        partitions::PartitionManifest,
        refinement::{Decision, Kept, RefinementReason, RefinementReceipt},
        selection::SelectionManifest,
    },
    sys::{self, Element},
};

use crate::support::{Outcome, Repo, frozen::Frozen, selected};

const LIB: &str = "src/Lib/Lib.csproj";
const TESTS: &str = "tests/Lib.Tests/Lib.Tests.csproj";
const OUTPUT: &str = "tests/Lib.Tests/bin/Debug/net10.0";

fn repo_with(layout: &str) -> Repo {
    let repo = Repo::sample();
    repo.lay_out(layout).commit("base");
    repo
}

#[test]
fn etp_test_narrows_razor_fsharp_and_visual_basic_to_methods() {
    let repo = repo_with(include_str!("../../../fixtures/refinement/languages.txt"));
    repo.edit("src/Lib/Stars.razor", "Count + 1", "Count + 2").edit("src/Scores/Points.fs", "point * 2", "point * 3");
    repo.edit("src/Rooms/Room.vb", "Lights -= 1", "Lights -= 2").edit("src/Lib/Prices.cs", "cents / 5", "cents / 4");
    assert_eq!(selected(&repo.plan(&[])), [format!("project:{TESTS}")]);

    let (outcome, ran) = run_tests(&repo);
    assert!(outcome.code == 1 && outcome.stdout.contains("show that 4 tests of the plan cannot reach"), "{outcome:#?}");
    assert_eq!(ran, ["Doubles failed", "ShowsStars failed", "SwitchesOff failed", "Taxes failed"]);
}

#[test]
fn refinement_keeps_the_tests_that_reach_a_change_indirectly() {
    let repo = repo_with(include_str!("../../../fixtures/refinement/indirect.txt"));
    for (old, new) in [("10", "20"), ("11", "21"), ("12", "22"), ("14", "24"), ("15", "25")] {
        repo.edit("src/Lib/Indirect.cs", old, new);
    }
    repo.edit("src/Other/Boot.cs", "13", "23");
    let (outcome, ran) = run_tests(&repo);
    let expected = [
        "AfterMain failed",
        "ByAccessor failed",
        "Greets passed",
        "InAField failed",
        "StaticAndExplicit failed",
        "ThroughAMethod failed",
        "ThroughAType failed",
    ];
    assert_eq!(ran, expected, "{outcome:#?}");
}

/// Runs `etp test`, and lists each test that ran with its result.
fn run_tests(repo: &Repo) -> (Outcome, Vec<String>) {
    let junit = repo.scratch("junit.xml");
    let outcome = repo.etp(&["test", "--junit", junit.as_str()]);
    let report = Element::parse(&fs::read(junit).unwrap()).unwrap();
    let cases = report.children.iter().flat_map(|suite| &suite.children).filter(|case| case.name == "testcase");
    let cases = cases.filter(|case| case.child("skipped").is_none());
    let result = |case: &Element| if case.children.is_empty() { "passed" } else { "failed" };
    let mut ran: Vec<_> = cases.map(|case| format!("{} {}", case.attribute("name").unwrap(), result(case))).collect();
    ran.sort();
    (outcome, ran)
}

/// One checkout after each of three builds.
struct Built {
    /// It has no carrier root yet.
    base: Frozen,
    /// With an uncommitted edit of a body. The roots `base` and `head` lie beside the repository.
    body_edit: Frozen,
    /// The same, with a new symbol in the project file and a deleted source file, all committed on a branch.
    project_edit: Frozen,
}

static BUILT: LazyLock<Built> = LazyLock::new(|| {
    let repo = repo_with(include_str!("../../../fixtures/refinement/history.txt"));
    build(&repo);
    let base = Frozen::of(&repo);
    index(&repo, "base", &[]);

    edit_a_body(&repo);
    build(&repo);
    index(&repo, "head", &[]);
    let body_edit = Frozen::of(&repo);

    let symbol = "<PropertyGroup><DefineConstants>ABROAD</DefineConstants></PropertyGroup></Project>";
    repo.edit(LIB, "</Project>", symbol).delete("src/Lib/Express.cs");
    // The SDK stamps every assembly with the commit, the satellite too.
    repo.git(&["checkout", "--quiet", "-b", "topic"]);
    repo.commit("abroad");
    build(&repo);
    index(&repo, "head", &[]);
    Built { base, body_edit, project_edit: Frozen::of(&repo) }
});

const WITH_BASE: [&str; 2] = ["--build-impact-predecessor-root", "../base"];
/// What the sources select for the edit of the body. Only the second test reaches it.
const PLANNED: [&str; 2] = ["SizesByCode()", "SizesByWeight()"];

fn edit_a_body(repo: &Repo) {
    repo.edit("src/Lib/Parcels.cs", "grams > 500", "grams > 700");
}

fn build(repo: &Repo) {
    repo.dotnet(&["build", TESTS, &format!("-bl:{}", repo.scratch("build.binlog"))]).succeeds();
}

/// Runs `etp build-index` on a root beside the repository, and returns its exit code and its receipt.
fn index(repo: &Repo, root: &str, flags: &[&str]) -> (i32, Inspection) {
    let outcome = Outcome::of(repo.command().args(["build-index", "--root", &format!("../{root}")]).args(flags));
    let inspection = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"));
    (outcome.code, inspection)
}

fn problems(inspection: &Inspection) -> Vec<Option<Unusable>> {
    inspection.projects.iter().map(|project| project.problem.as_ref().map(|problem| problem.reason)).collect()
}

struct Refined {
    outcome: Outcome,
    receipt: RefinementReceipt,
    /// The end of each id: a method, or `csproj` for a whole project.
    selections: Vec<String>,
}

/// Plans, and refines the plan from the root `head`.
fn refine(repo: &Repo, flags: &[&str]) -> Refined {
    repo.plan(&[]);
    refine_last_plan(repo, flags)
}

fn refine_last_plan(repo: &Repo, flags: &[&str]) -> Refined {
    let output = repo.scratch("effective.mpack");
    let _ = fs::remove_file(&output);
    let mut command = repo.command();
    command.args(["ci", "refine-post-build", "--conservative-selection", "../selection.json"]);
    command.args(["--build-impact-root", "../head", "--selection-output", output.as_str()]);
    command.args(["--receipt-output", "../receipt.json"]).args(flags);
    let outcome = Outcome::of(&mut command);

    let receipt = sys::read_document(&repo.scratch("receipt.json")).unwrap_or_else(|_| panic!("{outcome:#?}"));
    let effective: SelectionManifest = sys::read_document(&output).unwrap_or_default();
    let selections = selected(&effective).iter().map(|id| id.rsplit('.').next().unwrap().to_owned()).collect();
    Refined { outcome, receipt, selections }
}

#[test]
fn nothing_is_accepted_before_a_build() {
    let repo = Repo::evaluated_sample();
    let (code, inspection) = index(&repo, "base", &["--allow-partial", "--require-project", r"src\Lib\Lib.csproj"]);
    assert_eq!(code, 2);
    assert_eq!(inspection.reasons, [format!("required-project-carrier-missing:{LIB}")]);
    assert!(!repo.scratch("base").exists());
}

#[test]
fn a_missing_root_or_a_bad_log_is_refused() {
    let repo = Repo::evaluated_sample();
    repo.etp(&["build-index", "--root", "none", "--inspect-only"]).refuses_with("holds no carrier index");
    repo.etp(&["build-index", "--root", "none", "--binlog", LIB]).refuses_with("not a whole MSBuild binary log");
}

#[test]
fn the_graph_and_the_binary_log_give_equal_roots() {
    // The log names the assemblies by their full paths, so this test needs a build of its own.
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests"]);
    repo.commit("one test project");
    build(&repo);
    let (code, inspection) = index(&repo, "by-graph", &["--require-complete-workspace"]);
    assert!(code == 0 && inspection.complete_workspace, "{inspection:#?}");
    index(&repo, "by-log", &["--no-cache", "--binlog", "../build.binlog"]);

    let by_graph = fs::read_to_string(repo.scratch("by-graph/index.json")).unwrap();
    assert_eq!(by_graph, fs::read_to_string(repo.scratch("by-log/index.json")).unwrap());
    assert!(!by_graph.contains(repo.path().as_str()));
}

#[test]
fn a_damaged_carrier_is_unusable() {
    let repo = BUILT.base.thaw();
    index(&repo, "base", &[]);
    let carrier = fs::read_dir(repo.scratch("base/carriers")).unwrap().next().unwrap().unwrap().path();
    fs::write(carrier, "damaged").unwrap();
    let (code, inspection) = index(&repo, "base", &["--inspect-only"]);
    assert_eq!(code, 2);
    assert_eq!(problems(&inspection).last(), Some(&Some(Unusable::Damaged)));
}

#[test]
fn an_edit_outdates_a_stored_root() {
    let repo = BUILT.base.thaw();
    index(&repo, "base", &[]);
    edit_a_body(&repo);
    let (code, inspection) = index(&repo, "base", &["--inspect-only", "--allow-partial"]);
    assert_eq!(code, 0);
    assert_eq!(problems(&inspection), [Some(Unusable::InputsChanged); 2]);
}

#[test]
fn an_edit_after_the_build_makes_its_assemblies_stale() {
    let repo = BUILT.base.thaw();
    index(&repo, "base", &[]);
    edit_a_body(&repo);
    let (code, inspection) = index(&repo, "head", &["--allow-partial", "--require-project", LIB]);
    assert_eq!(code, 2);
    assert_eq!(problems(&inspection), [Some(Unusable::AssemblyStale); 2]);
    assert_eq!(inspection.reasons, [format!("required-project-carrier-unusable:{LIB}")]);
    // The valid older root does not mend the newer one.
    assert_eq!(refine(&repo, &WITH_BASE).selections, PLANNED);
}

#[test]
fn a_body_edit_is_narrowed_without_a_base() {
    let refined = refine(&BUILT.body_edit.thaw(), &[]);
    assert_eq!(refined.receipt.decision, Decision::Narrowed);
    assert_eq!(refined.selections, ["SizesByWeight()"]);
    let proof = &refined.receipt.diagnostic_evidence.compiler_decided_test_projects[0];
    assert_eq!(proof.tests, 6);
    assert_eq!(proof.dropped, ["method:Lib.Tests.ParcelTests.SizesByCode()"]);
}

#[test]
fn a_narrowed_plan_is_partitioned_again() {
    let repo = BUILT.body_edit.thaw();
    repo.plan(&[]);
    repo.etp(&["partition", "--manifest", "../selection.json", "--partition-count", "2", "-o", "../before.json"])
        .succeeds();
    refine_last_plan(&repo, &["--conservative-partition", "../before.json", "--partition-output", "../after.json"]);

    let after: PartitionManifest = sys::read_document(&repo.scratch("after.json")).unwrap();
    let classes = after.fragments().flat_map(|fragment| &fragment.classes);
    let methods: Vec<_> = classes.flat_map(|class| &class.methods).collect();
    assert_eq!(methods, ["SizesByWeight"]);
    assert_eq!(after.partitions.len(), 2);
}

#[test]
fn a_plan_for_other_files_is_rejected() {
    let repo = BUILT.body_edit.thaw();
    repo.plan(&[]);
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    let refined = refine_last_plan(&repo, &[]);
    assert_eq!(refined.outcome.code, 2);
    assert!(refined.selections.is_empty());
    assert_eq!(refined.receipt.reason_codes, [RefinementReason::EvidenceMismatch].into());
}

/// Reads the build again, and expects it to narrow nothing for this reason.
#[track_caller]
fn assert_unusable(repo: &Repo, expected: Unusable) {
    index(repo, "head", &[]);
    let Refined { outcome, receipt, selections } = refine(repo, &[]);
    assert_eq!(selections, PLANNED);
    let kept = &receipt.diagnostic_evidence.undecided_test_projects[0];
    assert_eq!(kept.problem.as_ref().map(|problem| problem.reason), Some(expected));
    let printed = outcome.succeeds().stdout;
    assert!(printed.contains(&format!("Lib.Tests runs as planned: {expected}")), "{printed}");
}

fn read_output(repo: &Repo, name: &str) -> Vec<u8> {
    fs::read(repo.path().join(OUTPUT).join(name)).unwrap()
}

#[test]
fn a_missing_pdb_keeps_the_plan() {
    let repo = BUILT.body_edit.thaw();
    repo.delete(&format!("{OUTPUT}/Lib.pdb"));
    assert_unusable(&repo, Unusable::PdbMissing);
}

#[test]
fn the_pdb_of_another_assembly_keeps_the_plan() {
    let repo = BUILT.body_edit.thaw();
    repo.write(&format!("{OUTPUT}/Lib.pdb"), read_output(&repo, "Lib.Tests.pdb"));
    assert_unusable(&repo, Unusable::PdbForeign);
}

#[test]
fn a_truncated_assembly_keeps_the_plan() {
    let repo = BUILT.body_edit.thaw();
    repo.write(&format!("{OUTPUT}/Lib.dll"), &read_output(&repo, "Lib.dll")[..1000]);
    assert_unusable(&repo, Unusable::AssemblyMalformed);
}

#[test]
fn a_missing_assembly_keeps_the_plan() {
    let repo = BUILT.body_edit.thaw();
    repo.delete(&format!("{OUTPUT}/Lib.dll"));
    assert_unusable(&repo, Unusable::AssemblyMissing);
}

#[test]
fn a_project_edit_keeps_the_plan_without_a_base() {
    let refined = refine(&BUILT.project_edit.thaw(), &[]);
    assert_eq!(refined.selections, ["csproj"]);
    let scope = &refined.receipt.diagnostic_evidence.widening_scopes[0];
    assert_eq!(scope.kept_because, Kept::Unsupported);
    assert!(scope.changed_inputs.contains(&LIB.into()), "{scope:#?}");
}

#[test]
fn a_base_narrows_a_project_edit_and_a_deletion() {
    let refined = refine(&BUILT.project_edit.thaw(), &WITH_BASE);
    assert_eq!(refined.selections, ["Hurries()", "Posts()", "SizesByWeight()"]);
    assert_eq!(refined.receipt.diagnostic_evidence.superseded_source_scopes, [format!("project:{TESTS}")]);
}

#[track_caller]
fn assert_output_differs(repo: &Repo) {
    index(repo, "head", &[]);
    let refined = refine(repo, &WITH_BASE);
    assert_eq!(refined.selections, ["csproj"]);
    assert_eq!(refined.receipt.diagnostic_evidence.undecided_test_projects[0].reason, Kept::OutputChanged);
}

#[test]
fn a_new_documentation_file_keeps_the_plan() {
    let repo = BUILT.project_edit.thaw();
    repo.write(&format!("{OUTPUT}/Lib.xml"), "<doc />");
    assert_output_differs(&repo);
}

#[test]
fn other_package_bytes_keep_the_plan() {
    let repo = BUILT.project_edit.thaw();
    repo.write(&format!("{OUTPUT}/xunit.v3.assert.dll"), "other bytes");
    assert_output_differs(&repo);
}
