//! `etp evaluate`: what its modes share, and the cases of a corpus, each planned from a temporary export.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Finding,
    history::{self, History},
    median,
    mutate::{MutationOptions, mutate},
};
use crate::{
    commands::output,
    formats::{
        audit::{Miss, MissKind},
        evaluation::{Case, Corpus, Evaluation, Mode, Times, Trial, TrialOutcome, WideningCause},
        scope::{Held, Scope, listed},
        selection::{SelectionManifest, TestProject},
    },
    git::{ChangeScope, Range},
    model::RepoPath,
    pipeline::{
        self, Context, ContextOptions, Events,
        plan::{PlanOptions, inputs::read_policy},
    },
    report::{self, count, progress::Progress},
    run,
    sys::{self, Error, ProcessScope, Result},
};

/// What the planner is tried on.
pub enum Trials {
    History(History),
    Corpus(Utf8PathBuf),
    /// So many methods, broken one at a time. The same seed picks the same methods.
    Mutations {
        methods: usize,
        seed: u64,
        running: Box<run::Options>,
    },
}

/// `etp evaluate`.
pub fn run(
    context: &ContextOptions,
    planning: &PlanOptions,
    trials: &Trials,
    file: Option<&Utf8Path>,
) -> Result<Finding> {
    let evaluation = match trials {
        Trials::History(last) => history::evaluate(&open(context, planning)?, planning, last)?,
        Trials::Corpus(cases) => corpus(context, planning, cases)?,
        Trials::Mutations { methods, seed, running } => {
            mutate(&MutationOptions { context, planning, running, methods: *methods, seed: *seed })?
        }
    };
    report::print(report::evaluation::render(&evaluation))?;
    output::write(file, &evaluation)?;
    Ok(Finding::faulty_if(evaluation.has_failed()))
}

fn corpus(context: &ContextOptions, options: &PlanOptions, file: &Utf8Path) -> Result<Evaluation> {
    let Corpus { cases, .. } = sys::read_settings(file)?;
    check_ids(file, cases.iter().map(|case| case.id.as_str()))?;
    let context = open(context, options)?;
    let progress = Progress::counting("Planning cases", cases.len());
    let mut trials = Vec::new();
    for case in &cases {
        let check = |trial: &mut Trial, scope: &Scope, inventory: &[TestProject]| check(case, scope, inventory, trial);
        let range = Range {
            base_ref: Some(case.base_ref.clone().unwrap_or_else(|| format!("{}~1", case.head_ref))),
            head_ref: Some(case.head_ref.clone()),
            changes: ChangeScope::BaseHead,
            ..Range::default()
        };
        let trial = attempt(&context, options, range, check)?;
        progress.advance();
        trials.push(Trial { id: case.id.clone(), title: case.head_ref.clone(), ..trial });
    }
    Ok(summarize(Mode::Corpus, trials))
}

/// Opens the repository and reads the policy once, so that a mistake in the flags does not count against each commit.
fn open(context: &ContextOptions, options: &PlanOptions) -> Result<Context> {
    let context = Context::open(context, Events::silent())?;
    context.dotnet()?;
    if let Some(file) = &options.inputs.policy {
        read_policy(file, &context.workspace)?;
    }
    Ok(context)
}

pub(super) fn check_ids<'a>(file: &Utf8Path, mut ids: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match ids.find(|&id| !seen.insert(id)) {
        Some(id) => Err(Error::file(file, format!("two cases have the id `{id}`; rename one"))),
        None if seen.is_empty() => Err(Error::file(file, "has no cases; add one")),
        None => Ok(()),
    }
}

/// Plans one change. A commit that cannot be planned gives a trial that says so, and no error.
pub(super) fn attempt(
    context: &Context,
    options: &PlanOptions,
    range: Range,
    check: impl FnOnce(&mut Trial, &Scope, &[TestProject]),
) -> Result<Trial> {
    // Ctrl-C must wait until the export is deleted.
    let _signals = ProcessScope::new()?;
    let options = PlanOptions { range, ..options.clone() };
    let planned = pipeline::plan(context, &options).and_then(|plan| {
        let inventory = plan.all_tests()?;
        let mut trial = measure(&plan.manifest, &inventory);
        let broken = plan.graph.projects.iter().filter(|project| project.failure.is_some()).count();
        if broken > 0 {
            trial.notes.push(format!("{} did not evaluate", count(broken, "project")));
        }
        check(&mut trial, &Scope::new(&inventory, &plan.manifest.selections), &inventory);
        Ok(trial)
    });
    let unplanned =
        |error: Error| Trial { outcome: TrialOutcome::NotPlanned, notes: vec![error.to_string()], ..Trial::default() };
    if sys::interrupted() { Err(Error::Interrupted) } else { Ok(planned.unwrap_or_else(unplanned)) }
}

/// How much of an inventory is selected, and what widened it.
pub(super) fn measure(selection: &SelectionManifest, inventory: &[TestProject]) -> Trial {
    let scope = Scope::new(inventory, &selection.selections);
    let selected = listed(inventory).filter(|test| scope.holds(test) == Held::Yes);
    Trial {
        selected_tests: selected.count(),
        listed_tests: listed(inventory).count(),
        has_unlisted_tests: inventory.iter().any(|project| !project.inventory_complete),
        widenings: selection.widenings.iter().filter(|it| !it.test_projects.is_empty()).cloned().collect(),
        ..Trial::default()
    }
}

fn check(case: &Case, scope: &Scope, inventory: &[TestProject], trial: &mut Trial) {
    let mut unmet = Vec::new();
    for (names, wanted) in [(&case.must_select, true), (&case.must_not_select, false)] {
        for name in names {
            let tests = named(name, scope, inventory);
            if tests.is_empty() {
                unmet.push(format!("no test is named {name}"));
            }
            for (project, test, _) in tests.into_iter().filter(|&(_, _, is_held)| is_held != wanted) {
                if wanted {
                    let project_path = Some(project.clone());
                    let detail = format!("the case demands {name}");
                    trial.misses.push(Miss { test, project_path, kind: MissKind::Expected, detail });
                } else {
                    unmet.push(format!("{test} is selected, and must not be"));
                }
            }
        }
    }
    if let Some(most) = case.max_selected_tests
        && trial.selected_tests > most
    {
        unmet.push(format!("more than {} selected", count(most, "test")));
    }
    trial.outcome = if !trial.misses.is_empty() {
        TrialOutcome::Missed
    } else if !unmet.is_empty() {
        TrialOutcome::Unmet
    } else {
        TrialOutcome::Met
    };
    trial.notes.extend(unmet);
}

/// The tests that a case means by a name, each with its project and whether it is selected.
fn named(name: &str, scope: &Scope, inventory: &[TestProject]) -> Vec<(RepoPath, String, bool)> {
    let path = RepoPath::new(name);
    let dotted = name.trim().trim_end_matches("()").replace('+', ".");
    let is_project = |project: &RepoPath| project.eq_ignore_ascii_case(&path);
    let unlisted = inventory.iter().filter(|project| !project.inventory_complete && is_project(&project.path));
    let unlisted = unlisted.map(|it| (it.path.clone(), it.path.to_string(), scope.holds_whole(&it.path, None)));
    let tests = listed(inventory).filter_map(|test| {
        let name = test.to_string();
        let fits = is_project(&test.project) || [&test.class, &name].iter().any(|own| own.replace('+', ".") == dotted);
        fits.then(|| (test.project.clone(), name, scope.holds(&test) == Held::Yes))
    });
    tests.chain(unlisted).collect()
}

pub(super) fn summarize(mode: Mode, trials: Vec<Trial>) -> Evaluation {
    let shares = Vec::from_iter(trials.iter().filter_map(Trial::selected_percent));
    Evaluation {
        schema_version: Default::default(),
        mode,
        mean_selected_percent: (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64),
        median_selected_percent: median(shares),
        total_time: trials.iter().filter_map(|trial| trial.time).reduce(Times::plus),
        warm_up_time: None,
        widening_causes: widening_causes(&trials),
        already_failing: Vec::new(),
        trials,
    }
}

fn widening_causes(trials: &[Trial]) -> Vec<WideningCause> {
    let mut by_reason = BTreeMap::<_, (BTreeSet<usize>, BTreeMap<&RepoPath, usize>)>::new();
    for (index, trial) in trials.iter().enumerate() {
        for widening in &trial.widenings {
            let (trials, files) = by_reason.entry(widening.reason).or_default();
            trials.insert(index);
            *files.entry(&widening.file).or_default() += 1;
        }
    }
    let mut causes = Vec::from_iter(by_reason.into_iter().map(|(reason, (trials, counts))| {
        let mut files = Vec::from_iter(counts.keys().map(|&file| file.clone()));
        files.sort_by_key(|file| Reverse(counts[&file]));
        WideningCause { reason, trials: trials.len(), files }
    }));
    causes.sort_by_key(|cause| Reverse(cause.trials));
    causes
}
