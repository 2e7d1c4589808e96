//! Recorded results around one run: they narrow it, say what to record in it, and learn from it.

use std::{collections::BTreeSet, sync::OnceLock, thread, time::SystemTime};

use camino::Utf8Path;
use rayon::prelude::*;

use super::{
    Context,
    plan::{Plan, suite},
};
use crate::{
    build::{Assembly, carriers::Checkout},
    formats::{
        durations::Durations,
        execution::Outcome,
        inputs::InputReason,
        partitions::{Fragment, PartitionManifest},
        probes::ProbePlan,
        reuse::Reuse,
        selection::SelectionManifest,
        trace::Trace,
    },
    git::Diff,
    model::{RepoPath, TestId, project::ProjectGraph, test_result::TestResult},
    report,
    reuse::results::{Output, Ran, Records, Setting, Sharing, Subject, read_outputs},
    run::{
        self, Conditions, Execution, Standby,
        recorder::{self, Kit, Recorder},
    },
    sys::{Cache, Result},
};

pub fn records(context: &Context) -> Records {
    Records::open(&context.cache, &context.properties)
}

/// Keeps what results did for a checkout's last run, whatever the cache options say: an older account would mislead.
pub fn remember(workspace: &Utf8Path, reuse: &Reuse) {
    Cache::of_user().put(&("last reuse", workspace), reuse);
}

pub fn recall(workspace: &Utf8Path) -> Reuse {
    recall_from(&Cache::of_user(), workspace)
}

/// The same, for a run that had another folder as the user's cache.
pub fn recall_from(cache: &Cache, workspace: &Utf8Path) -> Reuse {
    cache.get(&("last reuse", workspace)).unwrap_or_default()
}

/// Does the work, such as a build, while the recorder is made ready for the tests that follow, if they are to be recorded.
pub fn while_preparing<T>(context: &Context, will_record: bool, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        if will_record {
            scope.spawn(|| context.dotnet().map(|dotnet| recorder::prepare(dotnet, &context.workspace)));
        }
        work()
    })
}

/// Has the standby start hosts for these projects. `run_folder` is the one that [`Outputs::read`] will get.
pub fn start_hosts(context: &Context, standby: &Standby, projects: &[RepoPath], run_folder: &Utf8Path) {
    standby.start(projects, || provide_kit(context, run_folder).is_some_and(|kit| kit.is_ok()));
}

/// None where no test can be recorded.
fn provide_kit(context: &Context, run_folder: &Utf8Path) -> Option<Result<Kit>> {
    let provide = |dotnet| Kit::provide(dotnet, &context.workspace, &run_folder.join("recorder"));
    recorder::obstacle().is_none().then(|| context.dotnet().and_then(provide))
}

/// Says which tests cannot be traced. Empty if all can.
pub fn untraced(graph: &ProjectGraph) -> String {
    let mut frameworks = Vec::new();
    for project in graph.projects.iter().filter(|project| project.is_test()) {
        let old = project.targets.iter().filter(|it| it.runner.is_some() && !recorder::takes_probes(&it.framework));
        frameworks.extend(old.map(|target| format!("{} ({})", project.path, target.framework)));
    }
    report::reuse::untraced(recorder::obstacle(), frameworks)
}

/// The files that results are held against.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub checkout: Checkout<'a>,
    pub diff: &'a Diff,
    /// When `diff` was taken.
    pub taken_at: SystemTime,
    /// Set if the results are those of a store.
    pub sharing: Option<&'a Sharing>,
}

impl<'a> Site<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        Self { checkout: plan.checkout(), diff: &plan.diff, taken_at: plan.started_at, sharing: None }
    }
}

/// The output folders of a selection's test projects, which [`Results`] borrows.
pub struct Outputs<'a> {
    context: &'a Context,
    setting: Setting<'a>,
    outputs: Vec<(Output, Conditions)>,
    run_folder: Option<&'a Utf8Path>,
}

impl<'a> Outputs<'a> {
    /// It leaves out the assemblies whose runs are watched as a whole, since their results are neither kept nor reused.
    pub fn read(
        context: &'a Context,
        plan: &'a Plan,
        selection: &SelectionManifest,
        assemblies: &[Assembly],
        options: &run::Options,
        run_folder: Option<&'a Utf8Path>,
    ) -> Result<Self> {
        Self::read_at(context, Site::of(plan), selection, assemblies, options, run_folder)
    }

    pub fn read_at(
        context: &'a Context,
        site: Site<'a>,
        selection: &SelectionManifest,
        assemblies: &[Assembly],
        options: &run::Options,
        run_folder: Option<&'a Utf8Path>,
    ) -> Result<Self> {
        let selected = BTreeSet::from_iter(selection.selections.iter().map(|selected| &selected.project_path));
        let mut whole = suite::whole(selection, InputReason::ForcedFull);
        whole.selections.retain(|project| selected.contains(&project.project_path));
        let partitions = super::partition(context, &whole, &Durations::default(), 1)?;
        let conditions = |assembly: &Assembly| {
            let fragment = partitions.fragments().find(|fragment| runs(fragment, assembly))?;
            let movable = site.sharing.and_then(|sharing| sharing.movable_folder(&assembly.path));
            run::conditions(fragment, &assembly.path, &context.workspace, movable, options)
        };
        let wanted = Vec::from_iter(assemblies.iter().filter(|assembly| selected.contains(&assembly.project)));
        let with_conditions = |output: Output| conditions(&output.assembly).map(|conditions| (output, conditions));
        let dotnet = context.dotnet()?.installed_for(&context.workspace)?.real_path();
        let sdk = context.dotnet()?.remembered_sdk(&context.workspace)?.version;
        let setting = Setting::new(site.diff, site.taken_at, &dotnet, sdk, run_folder, site.sharing);
        let outputs = read_outputs(site.checkout, &setting, &wanted).into_iter().filter_map(with_conditions).collect();
        Ok(Self { context, setting, outputs, run_folder })
    }

    pub fn results(&'a self) -> Results<'a> {
        self.results_in(records(self.context))
    }

    pub fn results_in(&'a self, records: Records) -> Results<'a> {
        let subject =
            |(output, conditions): &'a (Output, Conditions)| Subject::new(output, &self.setting, conditions.clone());
        Results {
            context: self.context,
            records,
            subjects: self.outputs.iter().map(subject).collect(),
            run_folder: self.run_folder,
            kit: OnceLock::new(),
            standby: None,
        }
    }
}

pub struct Results<'a> {
    context: &'a Context,
    pub records: Records,
    pub subjects: Vec<Subject<'a>>,
    run_folder: Option<&'a Utf8Path>,
    /// Made when the first test process is about to start.
    kit: OnceLock<Option<Kit>>,
    standby: Option<&'a Standby>,
}

impl<'a> Results<'a> {
    pub fn with_standby(self, standby: &'a Standby) -> Self {
        Self { standby: Some(standby), ..self }
    }

    /// Keeps the results of an execution that began at that time. Returns the tests that have turned out to be flaky.
    pub fn learn(&self, partitions: &PartitionManifest, execution: &Execution, began: SystemTime) -> BTreeSet<TestId> {
        let learn = |subject: &Subject| {
            let assembly = &subject.output.assembly;
            let mut flaky = Vec::new();
            for fragment in partitions.fragments().filter(|fragment| runs(fragment, assembly)) {
                let Some(ran) = ran(fragment, execution, began) else { continue };
                let tests = subject.learn(&self.records, &ran).into_iter();
                flaky.extend(tests.map(|(class, method)| TestId { project: assembly.project.clone(), class, method }));
            }
            flaky
        };
        self.subjects.par_iter().flat_map_iter(learn).collect()
    }

    fn subject(&self, module: &Utf8Path) -> Option<&Subject<'a>> {
        self.subjects.iter().find(|subject| subject.module() == module)
    }

    fn kit(&self) -> Option<&Kit> {
        let provide = || {
            let context = self.context;
            let kit = provide_kit(context, self.run_folder?)?;
            kit.inspect_err(|error| context.events.warn(format!("the tests run without being traced: {error}"))).ok()
        };
        self.kit.get_or_init(provide).as_ref()
    }
}

impl Recorder for Results<'_> {
    fn plan(&self, module: &Utf8Path) -> Option<(&Kit, ProbePlan)> {
        let subject = self.subject(module)?;
        if subject.output.probed.is_empty() || !recorder::takes_probes(&subject.output.assembly.framework) {
            return None;
        }
        let paths = subject.output.probed.iter().map(|probed| probed.path.to_string());
        Some((self.kit()?, subject.analysed().probe_plan(paths)))
    }

    fn may_have_disturbed(&self, module: &Utf8Path, trace: Option<&Trace>, rows: &[TestResult]) -> bool {
        self.subject(module).is_some_and(|subject| subject.analysed().may_have_disturbed(trace, rows))
    }

    fn standby(&self) -> Option<&Standby> {
        self.standby
    }
}

fn runs(fragment: &Fragment, assembly: &Assembly) -> bool {
    fragment.project_path == assembly.project && fragment.target_framework == assembly.framework
}

/// None unless the fragment's one attempt ran to its end. After a crash or a retry, no row can be trusted alone.
fn ran<'e>(fragment: &Fragment, execution: &'e Execution, began: SystemTime) -> Option<Ran<'e>> {
    let result = execution.receipt.fragments().find(|result| result.id == fragment.id)?;
    let [attempt] = &result.attempts[..] else { return None };
    let has_passed = attempt.outcome_reason == Outcome::Passed;
    let has_only_failed_tests = attempt.outcome_reason == Outcome::TestsFailed && attempt.detail.is_none();
    (has_passed || has_only_failed_tests).then_some(Ran {
        rows: execution.results.get(&fragment.id)?,
        recorded: execution.recorded.get(&fragment.id),
        has_passed,
        is_whole: fragment.filtered().is_empty(),
        began,
    })
}
