//! Builds the cases under fixtures/cases, and checks that narrowing by carriers keeps each test that a case selects.
//!
//! Each case has a repository of its own, but one run of MSBuild builds all their bases, and another all their changes.

#[path = "suite/support/mod.rs"]
mod support;

use std::{
    collections::BTreeMap,
    process::ExitCode,
    sync::{Arc, LazyLock},
};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    formats::{refinement::RefinementReceipt, selection::SelectionManifest},
    sys,
};
use libtest_mimic::{Arguments, Failed, Trial};
use rayon::prelude::*;
use support::{
    Outcome, Repo,
    case::{Case, belongs_to, holds},
};

/// Restores and builds the projects of `PROJECTS`, and goes on past those that fail.
const BATCH_PROJECT: &str = r#"<Project>
  <ItemGroup>PROJECTS</ItemGroup>
  <Target Name="Restore">
    <MSBuild Projects="@(Case)" Targets="Restore" BuildInParallel="true" ContinueOnError="true" />
  </Target>
  <Target Name="Build">
    <MSBuild Projects="@(Case)" BuildInParallel="true" ContinueOnError="true" />
  </Target>
  <Target Name="StopCompiler">
    <Exec Command='"$(DOTNET_HOST_PATH)" "$(MSBuildExtensionsPath)Roslyn/bincore/VBCSCompiler.dll" -shutdown -pipename:$(SharedCompilationId)' />
  </Target>
</Project>
"#;

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let trial_of = |case: &Case| Trial::test(&case.name, || Ok(())).with_ignored_flag(is_unbuilt(case));
    let mut wanted = Case::all();
    wanted.retain(|case| !arguments.is_filtered_out(&trial_of(case)) && !arguments.is_ignored(&trial_of(case)));
    // The first test to run builds for all, so that a mere listing builds nothing.
    let batch = Arc::new(LazyLock::new(move || Batch::build(wanted)));

    let trials = Case::all().into_iter().map(|case| {
        let batch = batch.clone();
        let is_ignored = is_unbuilt(&case);
        Trial::test(case.name.clone(), move || batch.check(&case.name)).with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn is_unbuilt(case: &Case) -> bool {
    case.values("unbuilt").next().is_some()
}

struct Batch {
    /// Holds the batch's project, its logs, and the cache that the cases share.
    home: Repo,
    checkouts: BTreeMap<String, Checkout>,
    /// The lines in which MSBuild reported an error.
    errors: Vec<String>,
}

struct Checkout {
    case: Case,
    repo: Repo,
}

impl Batch {
    /// Leaves each repository at its change, built, with the carriers of its base beside it.
    fn build(cases: Vec<Case>) -> Self {
        let checkouts =
            cases.into_par_iter().map(|case| (case.name.clone(), Checkout { repo: case.at_buildable_base(), case }));
        let mut batch = Self { home: Repo::empty(), checkouts: checkouts.collect(), errors: Vec::new() };
        batch.restore_and_build();
        batch.checkouts.par_iter().for_each(|(_, Checkout { case, repo })| {
            // A root that could not be written fails the case later, when it is narrowed.
            batch.etp(repo, "build-index --root ../base --allow-partial");
            case.change(repo);
        });
        batch.restore_and_build();
        batch.run_msbuild("StopCompiler");
        batch
    }

    /// With `-restore`, one case that cannot be restored would keep all from being built.
    fn restore_and_build(&mut self) {
        let projects = self.checkouts.values().flat_map(Checkout::test_projects);
        let items: String = projects.map(|project| format!(r#"<Case Include="{project}" />"#)).collect();
        self.home.write("batch.proj", BATCH_PROJECT.replace("PROJECTS", &items));
        self.run_msbuild("Restore");
        self.run_msbuild("Build");
    }

    fn run_msbuild(&mut self, target: &str) {
        let server = format!("-p:UseSharedCompilation=true;SharedCompilationId=etp-cases-{}", std::process::id());
        let target = format!("-target:{target}");
        let outcome =
            self.home.dotnet(&["msbuild", "-maxCpuCount", "-terminalLogger:off", "-v:quiet", &target, &server]);
        self.errors.extend(outcome.stdout.lines().filter(|line| line.contains(": error ")).map(str::to_owned));
    }

    /// Runs a command line whose words hold no space.
    fn etp(&self, repo: &Repo, line: &str) -> Outcome {
        Outcome::of(repo.command().args(line.split_whitespace()).env("ETP_CACHE_DIR", self.home.cache()))
    }

    fn check(&self, name: &str) -> Result<(), Failed> {
        let Checkout { case, repo } = &self.checkouts[name];
        let errors: Vec<&str> =
            self.errors.iter().map(String::as_str).filter(|line| line.contains(repo.path().as_str())).collect();
        if !errors.is_empty() {
            return Err(format!("does not build; mend it, or say why under `unbuilt:`\n{}", errors.join("\n")).into());
        }
        self.etp(repo, "build-index --root ../head --allow-partial").succeeds();

        let mut faults = Vec::new();
        // At the shallowest depth the plan holds whole projects, so the carriers alone pick the tests.
        for flags in [case.args().join(" "), "--analysis-depth fast-project".to_owned()] {
            self.etp(repo, &format!("plan --output ../plan.json {flags}")).succeeds();
            for base in ["", "--build-impact-predecessor-root ../base"] {
                let (plan, receipt) = self.narrow(repo, base);
                for fault in faults_of(case, &plan, &receipt) {
                    faults.push(format!("`plan {flags}`, then `refine-post-build {base}`: {fault}"));
                }
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
    }

    fn narrow(&self, repo: &Repo, flags: &str) -> (SelectionManifest, RefinementReceipt) {
        let line = format!(
            "ci refine-post-build --conservative-selection ../plan.json --build-impact-root ../head {flags} \
             --selection-output ../narrowed.json --receipt-output ../receipt.json"
        );
        self.etp(repo, &line).succeeds();
        let plan = sys::read_document(&repo.scratch("narrowed.json")).unwrap();
        let receipt = sys::read_document(&repo.scratch("receipt.json")).unwrap();
        (plan, receipt)
    }
}

impl Checkout {
    /// The projects of the tests that the case selects.
    fn test_projects(&self) -> Vec<Utf8PathBuf> {
        let listing = self.repo.git(&["ls-files", "*.csproj"]);
        let projects = listing.lines().filter(|path| has_selected_test(&self.case, path));
        projects.map(|path| self.repo.path().join(path)).collect()
    }
}

fn has_selected_test(case: &Case, project: &str) -> bool {
    let name = Utf8Path::new(project).file_stem().unwrap();
    case.values("selects").any(|test| belongs_to(test, name))
}

fn faults_of(case: &Case, plan: &SelectionManifest, receipt: &RefinementReceipt) -> Vec<String> {
    let mut faults = Vec::new();
    for test in case.values("selects") {
        if !holds(plan, test) && case.values("narrows").all(|allowed| allowed != test) {
            faults.push(format!("drops {test}"));
        }
    }
    // Without usable carriers a project keeps its tests, and the case would show nothing.
    for project in &receipt.diagnostic_evidence.undecided_test_projects {
        if let Some(problem) = &project.problem
            && has_selected_test(case, &project.path)
        {
            faults.push(format!("has no usable carriers for {}: {problem}", project.path));
        }
    }
    faults
}
