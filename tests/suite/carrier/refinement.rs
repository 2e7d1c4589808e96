//! Roots and refinement, over real builds.

use std::fs;

use camino::Utf8PathBuf;
use etp::{
    formats::{
        carrier_index::{Inspection, Unusable},
        partitions::PartitionManifest,
        refinement::{Decision, Kept, RefinementReason, RefinementReceipt},
        selection::SelectionManifest,
    },
    sys::{self, Element},
};

use crate::support::{Outcome, Repo, selected};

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
    let result = |case: &Element| if case.children.is_empty() { "passed" } else { "failed" };
    let mut ran: Vec<_> = cases.map(|case| format!("{} {}", case.attribute("name").unwrap(), result(case))).collect();
    ran.sort();
    (outcome, ran)
}

/// A repository whose base was built and indexed, as main would.
struct History {
    repo: Repo,
    base_root: Utf8PathBuf,
}

struct Refined {
    outcome: Outcome,
    receipt: RefinementReceipt,
    selections: Vec<String>,
}

impl History {
    fn build(&self) {
        self.repo.dotnet(&["build", TESTS, &format!("-bl:{}", self.repo.scratch("build.binlog"))]).succeeds();
    }

    fn index(&self, root: &str, flags: &[&str]) -> (i32, Inspection) {
        let outcome = self.repo.etp(&[&["build-index", "--root", self.repo.scratch(root).as_str()], flags].concat());
        (outcome.code, serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}")))
    }

    /// Plans, and refines the plan from the root `head`.
    fn refine(&self, flags: &[&str]) -> Refined {
        self.repo.plan(&[]);
        self.refine_last_plan(flags)
    }

    fn refine_last_plan(&self, flags: &[&str]) -> Refined {
        let [plan, root, output, receipt] =
            ["selection.json", "head", "effective.mpack", "receipt.json"].map(|name| self.repo.scratch(name));
        let _ = fs::remove_file(&output);
        let mut command = self.repo.command();
        command.args([
            "ci",
            "refine-post-build",
            "--conservative-selection",
            plan.as_str(),
            "--build-impact-root",
            root.as_str(),
        ]);
        let outcome = Outcome::of(
            command.args(["--selection-output", output.as_str(), "--receipt-output", receipt.as_str()]).args(flags),
        );
        let effective = sys::read_document::<SelectionManifest>(&output).unwrap_or_default();
        let name = |id: &&str| id.rsplit_once("Tests.").map_or(*id, |(_, name)| name).to_owned();
        let receipt = sys::read_document(&receipt).unwrap_or_else(|_| panic!("{outcome:#?}"));
        Refined { outcome, receipt, selections: selected(&effective).iter().map(name).collect() }
    }

    fn with_base(&self) -> [&str; 2] {
        ["--build-impact-predecessor-root", self.base_root.as_str()]
    }
}

#[test]
fn stored_roots_refine_a_plan_and_bad_evidence_keeps_it() {
    let repo = repo_with(include_str!("../../../fixtures/refinement/history.txt"));
    let history = History { base_root: repo.scratch("base"), repo };
    nothing_is_accepted_before_a_build(&history);
    history.build();
    equal_builds_give_equal_roots(&history);

    history.repo.edit("src/Lib/Parcels.cs", "grams > 500", "grams > 700");
    an_edit_after_the_build_makes_evidence_stale(&history);
    history.build();
    a_body_edit_needs_no_base(&history);
    a_plan_for_other_files_is_rejected(&history);
    bad_assemblies_keep_the_plan(&history);

    let symbol = "<PropertyGroup><DefineConstants>ABROAD</DefineConstants></PropertyGroup></Project>";
    history.repo.edit(LIB, "</Project>", symbol).delete("src/Lib/Express.cs");
    // The SDK stamps every assembly with the commit, the satellite too.
    history.repo.git(&["checkout", "--quiet", "-b", "topic"]);
    history.repo.commit("abroad");
    history.build();
    a_base_narrows_a_project_edit_and_a_deletion(&history);
    a_new_documentation_file_keeps_the_plan(&history);
    other_package_bytes_keep_the_plan(&history);
}

fn nothing_is_accepted_before_a_build(history: &History) {
    let (code, inspection) = history.index("base", &["--allow-partial", "--require-project", "src\\Lib\\Lib.csproj"]);
    assert_eq!((code, inspection.reasons), (2, vec![format!("required-project-carrier-missing:{LIB}")]));
    assert!(!history.base_root.exists());
    history.repo.etp(&["build-index", "--root", "none", "--inspect-only"]).refuses_with("holds no carrier index");
    history
        .repo
        .etp(&["build-index", "--root", "none", "--binlog", LIB])
        .refuses_with("not a whole MSBuild binary log");
}

fn equal_builds_give_equal_roots(history: &History) {
    let (code, inspection) = history.index("base", &["--require-complete-workspace"]);
    assert!(code == 0 && inspection.complete_workspace, "{inspection:#?}");
    history.index("logged", &["--no-cache", "--binlog", history.repo.scratch("build.binlog").as_str()]);
    let [by_graph, by_log] =
        ["base", "logged"].map(|root| fs::read_to_string(history.repo.scratch(root).join("index.json")).unwrap());
    assert_eq!(by_graph, by_log);
    assert!(!by_graph.contains(history.repo.path().as_str()));

    let carrier = fs::read_dir(history.repo.scratch("logged/carriers")).unwrap().next().unwrap().unwrap().path();
    fs::write(carrier, "damaged").unwrap();
    let (code, inspection) = history.index("logged", &["--inspect-only"]);
    assert_eq!((code, problems(&inspection).last()), (2, Some(&Some(Unusable::Damaged))));
}

fn problems(inspection: &Inspection) -> Vec<Option<Unusable>> {
    inspection.projects.iter().map(|project| project.problem.as_ref().map(|problem| problem.reason)).collect()
}

fn an_edit_after_the_build_makes_evidence_stale(history: &History) {
    let (code, stored) = history.index("base", &["--inspect-only", "--allow-partial"]);
    assert_eq!((code, problems(&stored)), (0, vec![Some(Unusable::InputsChanged); 2]));
    let (code, read) = history.index("head", &["--allow-partial", "--require-project", LIB]);
    assert_eq!((code, problems(&read)), (2, vec![Some(Unusable::AssemblyStale); 2]));
    assert_eq!(read.reasons, [format!("required-project-carrier-unusable:{LIB}")]);
    // The valid older root does not mend the newer one.
    assert_eq!(history.refine(&history.with_base()).selections, ["SizesByCode()", "SizesByWeight()"]);
}

fn a_body_edit_needs_no_base(history: &History) {
    history.index("head", &[]);
    history.repo.plan(&[]);
    let [plan, before, after] = ["selection.json", "before.json", "after.json"].map(|name| history.repo.scratch(name));
    history
        .repo
        .etp(&["partition", "--manifest", plan.as_str(), "--partition-count", "2", "--output", before.as_str()])
        .succeeds();
    let refined =
        history.refine_last_plan(&["--conservative-partition", before.as_str(), "--partition-output", after.as_str()]);
    assert_eq!(
        (refined.receipt.decision, refined.selections),
        (Decision::Narrowed, vec!["SizesByWeight()".to_owned()])
    );
    let proof = &refined.receipt.diagnostic_evidence.compiler_decided_test_projects[0];
    assert_eq!((proof.tests, &proof.dropped[..]), (6, &["method:Lib.Tests.ParcelTests.SizesByCode()".to_owned()][..]));
    let after: PartitionManifest = sys::read_document(&after).unwrap();
    let methods: Vec<_> =
        after.fragments().flat_map(|fragment| &fragment.classes).flat_map(|class| &class.methods).collect();
    assert_eq!((after.partitions.len(), methods), (2, vec![&"SizesByWeight".to_owned()]));
}

fn a_plan_for_other_files_is_rejected(history: &History) {
    history.repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    let refined = history.refine_last_plan(&[]);
    assert_eq!((refined.outcome.code, refined.selections.len()), (2, 0));
    assert_eq!(Vec::from_iter(refined.receipt.reason_codes), [RefinementReason::EvidenceMismatch]);
    history.repo.edit("src/Lib/Prices.cs", "cents / 3", "cents / 2");
}

fn bad_assemblies_keep_the_plan(history: &History) {
    let file = |name: &str| history.repo.path().join(OUTPUT).join(name);
    let [assembly, other_pdb] = ["Lib.dll", "Lib.Tests.pdb"].map(|name| fs::read(file(name)).unwrap());
    let damage = [
        ("Lib.pdb", None, Unusable::PdbMissing),
        ("Lib.pdb", Some(&other_pdb[..]), Unusable::PdbForeign),
        ("Lib.dll", Some(&assembly[..1000]), Unusable::AssemblyMalformed),
        ("Lib.dll", None, Unusable::AssemblyMissing),
    ];
    for (name, content, expected) in damage {
        let sound = fs::read(file(name)).unwrap();
        content.map_or_else(|| fs::remove_file(file(name)), |content| fs::write(file(name), content)).unwrap();
        history.index("head", &[]);
        let refined = history.refine(&[]);
        let kept = &refined.receipt.diagnostic_evidence.undecided_test_projects[0];
        assert_eq!((refined.outcome.code, refined.selections.len()), (0, 2));
        assert_eq!(kept.problem.as_ref().map(|problem| problem.reason), Some(expected));
        assert!(
            refined.outcome.stdout.contains(&format!("Lib.Tests runs as planned: {expected}")),
            "{:?}",
            refined.outcome
        );
        fs::write(file(name), sound).unwrap();
    }
}

fn a_base_narrows_a_project_edit_and_a_deletion(history: &History) {
    history.index("head", &[]);
    let alone = history.refine(&[]);
    assert_eq!(alone.selections, ["csproj"]);
    let scope = &alone.receipt.diagnostic_evidence.widening_scopes[0];
    assert_eq!((scope.kept_because, scope.changed_inputs.contains(&LIB.into())), (Kept::Unsupported, true));

    let compared = history.refine(&history.with_base());
    assert_eq!(compared.selections, ["Hurries()", "Posts()", "SizesByWeight()"]);
    assert_eq!(compared.receipt.diagnostic_evidence.superseded_source_scopes, [format!("project:{TESTS}")]);
}

fn a_new_documentation_file_keeps_the_plan(history: &History) {
    history.repo.write(&format!("{OUTPUT}/Lib.xml"), "<doc />");
    the_output_differs(history);
    history.repo.delete(&format!("{OUTPUT}/Lib.xml"));
}

fn other_package_bytes_keep_the_plan(history: &History) {
    history.repo.write(&format!("{OUTPUT}/xunit.v3.assert.dll"), "other bytes");
    the_output_differs(history);
}

fn the_output_differs(history: &History) {
    history.index("head", &[]);
    let refined = history.refine(&history.with_base());
    assert_eq!(refined.selections, ["csproj"]);
    assert_eq!(refined.receipt.diagnostic_evidence.undecided_test_projects[0].reason, Kept::OutputChanged);
}
