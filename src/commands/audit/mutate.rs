//! Breaks methods in a temporary copy, one at a time, and compares each plan with a run of the whole suite.

use std::{collections::BTreeMap, fs, sync::Arc, time::Duration};

use camino::Utf8PathBuf;
use rayon::prelude::*;

use super::{
    broad::{run_all, run_only},
    evaluate::{measure, summarize},
    observation::{Observations, Reported},
    sandbox::{NUGET_SETTINGS_PROPERTY, Sandbox},
};
use crate::{
    commands::{
        test,
        test::{Finished, TestRun},
    },
    formats::{
        audit::MissKind,
        evaluation::{Evaluation, Mode, Trial, TrialOutcome},
        execution::Status,
        selection::TestProject,
    },
    git::{Range, Repository},
    model::{RepoPath, project::ProjectGraph},
    pipeline::{
        self, Context, ContextOptions, Events,
        plan::{Plan, PlanOptions},
    },
    report,
    report::count,
    run::{self},
    source::mutation::{Mutation, mutations},
    sys::{self, Digest, Error, IoContext, ProcessScope, Result},
};

/// A repository's style rules must not keep a mutation from compiling.
const LENIENT: [(&str, &str); 3] =
    [("RunAnalyzers", "false"), ("EnforceCodeStyleInBuild", "false"), ("TreatWarningsAsErrors", "false")];

/// A mutation can make a loop spin for ever, so a test process gets a time limit: this many times the longest process
/// of the unchanged suite, plus the margin.
const TIME_LIMIT_FACTOR: u32 = 5;
const TIME_LIMIT_MARGIN: Duration = Duration::from_secs(30);

pub struct MutationOptions<'a> {
    pub context: &'a ContextOptions,
    pub planning: &'a PlanOptions,
    pub running: &'a run::Options,
    pub methods: usize,
    /// The same seed picks the same methods.
    pub seed: u64,
}

/// The copy of the repository, and how to plan, build and test in it.
struct Lab<'a> {
    sandbox: Sandbox,
    planning: PlanOptions,
    context: Context,
    /// The same, with the properties that let a mutation compile.
    build_context: Context,
    running: &'a run::Options,
}

/// Chooses which tests a run has, and runs them.
type Tests<'a> = dyn Fn(TestRun) -> Result<Finished> + 'a;

/// What the suite is like with no mutation.
struct Baseline {
    inventory: Vec<TestProject>,
    failing: Vec<Reported>,
    /// The options for the runs with a mutation, with a time limit that comes from this run.
    running: run::Options,
}

/// One method to break, and how.
struct MutationTarget {
    path: RepoPath,
    file: Utf8PathBuf,
    /// The text that the mutation was found in. Git may restore the file with other line endings.
    text: Arc<str>,
    mutation: Mutation,
}

pub fn mutate(options: &MutationOptions) -> Result<Evaluation> {
    // Ctrl-C must wait until the copy is deleted.
    let _signals = ProcessScope::new()?;
    let lab = Lab::new(options)?;
    let plan = lab.plan()?;
    let targets = lab.targets(&plan.graph);
    if targets.is_empty() {
        return Err(Error::usage("no test project references a C# project with a method to break; check --workspace"));
    }
    let targets = sample(targets, options.seed, options.methods);
    report::tell(format!(
        "Running the whole suite in a copy: once as it is, and then for {}",
        count(targets.len(), "mutation")
    ));
    let baseline = lab.baseline(&plan)?;
    let mut trials = Vec::new();
    for (target, number) in targets.iter().zip(1..) {
        let trial = lab.try_out(target, &baseline)?;
        report::tell(format!("{number} of {}: {} {}", targets.len(), trial.title, trial.outcome));
        trials.push(trial);
    }
    let already_failing = baseline.failing.into_iter().map(|reported| reported.name).collect();
    Ok(Evaluation { already_failing, ..summarize(Mode::Mutation, trials) })
}

/// One mutation each of some members. Up to a third are code that may run once, where a recorded result is most easily wrong.
fn sample(mut targets: Vec<MutationTarget>, seed: u64, size: usize) -> Vec<MutationTarget> {
    let member = |target: &MutationTarget| (target.path.clone(), target.mutation.line, target.mutation.label.clone());
    targets.sort_by_cached_key(|target| {
        [Digest::of_value(&(seed, member(target))), Digest::of_value(&(seed, member(target), target.mutation.change()))]
    });
    targets.dedup_by_key(|target| member(target));
    let mut chosen = Vec::from_iter(targets.extract_if(.., |target| target.mutation.may_run_once).take(size / 3));
    chosen.extend(targets);
    chosen.truncate(size);
    chosen
}

impl<'a> Lab<'a> {
    fn new(request: &MutationOptions<'a>) -> Result<Self> {
        let sandbox = Sandbox::copy_of(&Repository::open(request.context.workspace.as_deref())?)?;
        let range = Range { base_ref: Some("HEAD".to_owned()), ..Range::default() };
        let planning = PlanOptions { range, ..request.planning.clone() };
        let mut options = request.context.clone();
        // The path of a solution leads into the user's checkout, but the property that stands for it holds in the copy.
        if options.solution.take().is_some() {
            options.properties = Context::open(request.context, Events::silent())?.properties.clone();
        }
        options.workspace = Some(sandbox.repository.workspace().to_owned());
        options.cache.directory.get_or_insert_with(|| sandbox.scratch("cache"));
        let context = Context::open(&options, Events::silent())?;

        let nuget = sandbox.nuget_settings_folder.iter().map(|folder| (NUGET_SETTINGS_PROPERTY, folder.as_str()));
        for (name, value) in LENIENT.into_iter().chain(nuget) {
            if !options.properties.keys().any(|set| set.eq_ignore_ascii_case(name)) {
                options.properties.insert(name.to_owned(), value.to_owned());
            }
        }
        let build_context = test::open(&options, request.running, Events::silent())?;
        Ok(Self { sandbox, planning, context, build_context, running: request.running })
    }

    fn plan(&self) -> Result<Plan> {
        pipeline::plan(&self.context, &self.planning)
    }

    /// The methods of the projects that tests reference.
    fn targets(&self, graph: &ProjectGraph) -> Vec<MutationTarget> {
        let tested = graph.closure(graph.ids().filter(|&id| graph[id].is_test())).into_iter().map(|id| &graph[id]);
        let files = BTreeMap::from_iter(tested.filter(|it| it.is_csharp() && !it.is_test()).flat_map(|project| {
            let symbols = project.symbol_sets.first().map_or(&[][..], Vec::as_slice);
            project.sources.iter().map(move |path| (path, symbols))
        }));
        let of_file = |(path, symbols): (&RepoPath, &[String])| {
            let file = self.sandbox.own_file(path)?;
            let text = Arc::<str>::from(sys::decode_text(&fs::read(&file).ok()?));
            // Writing back a file in a legacy code page would change more than the one method.
            if text.contains(char::REPLACEMENT_CHARACTER) {
                return None;
            }
            let found = mutations(&text, symbols);
            let target =
                |mutation| MutationTarget { path: path.clone(), file: file.clone(), text: text.clone(), mutation };
            Some(found.into_iter().map(target).collect())
        };
        let targets: Vec<Vec<MutationTarget>> = files.into_par_iter().filter_map(of_file).collect();
        targets.into_iter().flatten().collect()
    }

    fn baseline(&self, plan: &Plan) -> Result<Baseline> {
        let inventory = plan.all_tests()?;
        // Only this run is recorded, so that each mutation is judged against the results of the unchanged code.
        let finished = self.run(plan, self.running, &|run| run_all(TestRun { record: true, ..run }))?;
        let Some(execution) = &finished.execution else {
            return Err(Error::usage(format!(
                "a copy of the files that git does not ignore fails to build; mend that, or pass what it needs with -p:\n  {}",
                finished.build_errors.join("\n  ")
            )));
        };
        let processes = || execution.receipt.fragments();
        if execution.receipt.test_counts().passed == 0 && execution.receipt.status == Status::Failed {
            let cause = processes().find_map(|process| process.attempts.last()?.detail.as_deref());
            return Err(Error::usage(format!(
                "no test passes in a copy of the files that git does not ignore, so none can show a mutation: {}",
                cause.unwrap_or("mend the tests first")
            )));
        }
        let failing = Observations::of_execution(&finished.selection, execution).affected().cloned().collect();
        let longest = Duration::from_millis(processes().map(|it| it.elapsed_milliseconds).max().unwrap_or(0));
        let running =
            run::Options { time_limit: Some(longest * TIME_LIMIT_FACTOR + TIME_LIMIT_MARGIN), ..self.running.clone() };
        Ok(Baseline { inventory, failing, running })
    }

    /// Builds and tests the copy, and then undoes every edit to it.
    fn run(&self, plan: &Plan, options: &run::Options, tests: &Tests) -> Result<Finished> {
        let logs = self.sandbox.scratch("logs");
        let _ = fs::remove_dir_all(&logs);
        let finished = tests(TestRun {
            build_steps: Default::default(),
            context: &self.build_context,
            plan,
            options,
            frameworks: &[],
            junit: None,
            refine: true,
            reuse: true,
            store: None,
            record: false,
            broad: None,
            scratch: Some(&logs),
        })?;
        if sys::interrupted() {
            return Err(Error::Interrupted);
        }
        self.sandbox.restore()?;
        Ok(finished)
    }

    fn try_out(&self, target: &MutationTarget, baseline: &Baseline) -> Result<Trial> {
        let MutationTarget { path, file, text, mutation } = target;
        let run = |tests: &Tests| {
            fs::write(file, mutation.apply(text)).doing("write", file)?;
            self.run(&self.plan()?, &baseline.running, tests)
        };
        let Finished { selection, build_errors, execution, .. } = run(&run_all)?;
        let id = format!("{path}:{}", mutation.line);
        let title = mutation.label.clone() + &mutation.change();
        let trial = Trial { id, title, ..measure(&selection, &baseline.inventory) };
        let Some(execution) = execution else {
            return Ok(Trial { outcome: TrialOutcome::NotBuilt, notes: build_errors, ..trial });
        };
        let observe = |execution| {
            let mut observed = Observations::of_execution(&selection, &execution);
            for test in &baseline.failing {
                observed.forget(test);
            }
            observed
        };
        let mut observed = observe(execution);
        if observed.misses(MissKind::Failed).any(|miss| miss.kind == MissKind::Unidentified) {
            // A process died without naming a test. A run of the plan alone shows whether it catches that too.
            let planned = run(&|planned| planned.run())?;
            observed.settle(&planned.execution.map(observe).unwrap_or_default());
        }
        let failed_tests = observed.tally().affected;
        // A test that throws half way can leave shared state broken for any other. If the others pass without it, the
        // failure that etp reports is the whole cause.
        let others = observed.all_but_caught(&baseline.inventory);
        let mut notes = Vec::new();
        if !others.is_empty() {
            let again = run(&|run| run_only(run, &others, &baseline.inventory))?;
            let excused = observed.excuse(&again.execution.map(observe).unwrap_or_default());
            notes.extend(excused.iter().map(|test| format!("{test} failed too, and passes without the caught tests")));
        }
        let misses = Vec::from_iter(observed.misses(MissKind::Failed));
        let outcome = match failed_tests {
            0 => TrialOutcome::Survived,
            _ if misses.is_empty() => TrialOutcome::Caught,
            _ => TrialOutcome::Missed,
        };
        Ok(Trial { outcome, failed_tests, misses, notes, ..trial })
    }
}
