//! Builds until the assemblies are those of the bytes in the checkout.

use std::{collections::BTreeSet, time::SystemTime};

use camino::Utf8Path;
use rayon::prelude::*;

use super::shortcuts::Shortcuts;
use crate::{
    build::{
        Assembly, Build, Builder, Recompile, Way,
        freshness::{Compiled, Inputs, Ledger},
        journal::{Journal, Progress, Subject},
    },
    model::{
        RepoPath,
        project::{MentionPlace, Project, ProjectGraph},
    },
    msbuild::Given,
    pipeline::Context,
    sys::{FileHashes, Result},
};

const MOST_BUILDS: usize = 3;

pub(super) struct Job<'a> {
    pub context: &'a Context,
    pub graph: &'a ProjectGraph,
    pub builder: &'a Builder<'a>,
    pub hashes: &'a FileHashes,
    pub shortcuts: Option<&'a Shortcuts<'a>>,
    pub before_replay: &'a (dyn Fn() + Sync),
    pub roots: &'a [RepoPath],
    /// The projects to build from clean, whatever is known of them.
    pub asked_to_clean: &'a [RepoPath],
    /// The projects that an earlier step has built.
    pub cleaned: &'a BTreeSet<RepoPath>,
    /// When the plan began, if files that were saved between then and the build are to be reported too.
    pub planned_at: Option<SystemTime>,
}

impl Job<'_> {
    /// Adds to `saved_meanwhile` the files that changed during a build. One whose files never settle has failed.
    pub fn build(&self, folder: &Utf8Path, saved_meanwhile: &mut BTreeSet<RepoPath>) -> Result<Build> {
        let mut started_at = SystemTime::now();
        let mut before = self.read_inputs();
        saved_meanwhile.extend(self.saved_since_plan(&before)?);
        let mut round = 1;
        loop {
            let mut journal = self.open_journal(&before);
            let must_restore = self.must_restore(journal.as_ref());
            let progress = match &journal {
                Some(journal) if !must_restore => journal.progress(),
                _ => Progress::Unknown("a restore comes first".to_owned()),
            };
            if let Progress::Current(build) = progress {
                return Ok(*build);
            }

            let ledgers = self.ledgers();
            let replayed = match &mut journal {
                Some(journal) => self.replay(journal, progress, &before, &ledgers, folder)?,
                None => None,
            };
            let mut build = match replayed {
                Some(build) => build,
                None => {
                    let builder = Builder { restore: must_restore, ..*self.builder };
                    builder.build(self.roots, &self.to_recompile(&before, &ledgers, round), folder)?
                }
            };

            let after = self.read_inputs();
            let changes = self.changes(&before, &after, round)?;
            let mut unsettled = BTreeSet::new();
            for ((inputs, ledger), changed) in after.iter().zip(&ledgers).zip(changes) {
                let project = &inputs.project.path;
                let assemblies = Vec::from_iter(build.assemblies.iter().filter(|it| it.project == *project));
                let missed = self.missed(&changed, &assemblies);
                if !matches!(&build.way, Way::Replay(compiled) if !compiled.contains(project)) {
                    ledger.note_built(&assemblies, missed.is_empty().then_some(inputs));
                }
                unsettled.extend(missed);
                saved_meanwhile.extend(changed);
            }
            if let Some(journal) = &mut journal
                && build.way == Way::MsBuild
                && build.succeeded()
                && unsettled.is_empty()
            {
                journal.record(&build, &self.subjects(&after), self.builder.restore, started_at);
            }
            let Some(file) = unsettled.first().filter(|_| build.succeeded()) else { return Ok(build) };
            if round == MOST_BUILDS {
                build.errors.push(format!(
                    "{file} keeps changing: it did during each of {MOST_BUILDS} builds, so no assembly is known to \
                     match the checkout; stop what writes it, or have git ignore it if the build does"
                ));
                return Ok(build);
            }
            self.context.events.warn(format!("{file} changed during the build, so etp builds again"));
            started_at = SystemTime::now();
            before = after;
            round += 1;
        }
    }

    fn open_journal(&self, inputs: &[Inputs]) -> Option<Journal<'_>> {
        let _span = tracing::debug_span!("open_build_journal").entered();
        let sdk = &self.shortcuts?.sdk;
        // A clean build that is asked for without a known cause can never be shown to have been made.
        if self.asked_to_clean.iter().any(|project| self.cause_to_clean(project).is_none()) {
            return None;
        }
        Some(Journal::open(self.builder, sdk, self.graph, self.roots, &self.subjects(inputs), self.hashes))
    }

    fn subjects<'s>(&'s self, inputs: &'s [Inputs<'s>]) -> Vec<Subject<'s>> {
        let Some(Shortcuts { tree, .. }) = self.shortcuts else { return Vec::new() };
        let subject = |inputs: &'s Inputs<'s>| Subject {
            inputs,
            tree,
            cause_to_clean: self.cause_to_clean(&inputs.project.path),
        };
        inputs.iter().map(subject).collect()
    }

    fn must_restore(&self, journal: Option<&Journal>) -> bool {
        match journal {
            Some(journal) if self.builder.restore => {
                journal.check_restore().inspect_err(|doubt| tracing::info!("MSBuild restores: {doubt}")).is_err()
            }
            _ => self.builder.restore,
        }
    }

    /// None if MSBuild must build.
    fn replay(
        &self,
        journal: &mut Journal,
        progress: Progress,
        inputs: &[Inputs],
        ledgers: &[Ledger],
        folder: &Utf8Path,
    ) -> Result<Option<Build>> {
        let outcome = match progress {
            Progress::Current(build) => Ok(*build),
            Progress::Unknown(doubt) => Err(doubt),
            Progress::Behind(projects) => {
                // If the replay is cut short, the next build must not take what it has left for current.
                for (inputs, ledger) in inputs.iter().zip(ledgers) {
                    if projects.contains(&inputs.project.path) {
                        ledger.note_compiling(inputs.project);
                    }
                }
                (self.before_replay)();
                journal.replay(folder)?
            }
        };
        Ok(outcome.inspect_err(|doubt| tracing::info!("MSBuild builds: {doubt}")).ok())
    }

    /// What MSBuild must compile, whatever the timestamps say.
    fn to_recompile(&self, inputs: &[Inputs], ledgers: &[Ledger], round: usize) -> Vec<Recompile> {
        let prepare =
            |(inputs, ledger): (&Inputs, &Ledger)| ledger.prepare(inputs, self.must_clean(&inputs.project.path));
        let mut recompile: Vec<_> = inputs.par_iter().zip(ledgers).flat_map_iter(prepare).collect();
        // Without a cache nothing is known of an isolated assembly, not even of one that the last step built.
        if round == 1 && self.builder.isolated_outputs.is_some() && !self.context.cache.is_on() {
            recompile.retain(|needed| !self.cleaned.contains(&needed.project));
        }
        // Where the cause is known, the project's ledger has decided.
        let is_decided = |project: &RepoPath| {
            self.cause_to_clean(project).is_some() && inputs.iter().any(|inputs| inputs.project.path == *project)
        };
        let asked = self.asked_to_clean.iter().filter(|project| self.must_clean(project) && !is_decided(project));
        recompile.extend(asked.map(Recompile::clean));
        recompile
    }

    fn cause_to_clean(&self, project: &RepoPath) -> Option<u128> {
        self.shortcuts?.causes_to_clean.get(project).copied()
    }

    fn saved_since_plan(&self, inputs: &[Inputs]) -> Result<BTreeSet<RepoPath>> {
        let Some(moment) = self.planned_at else { return Ok(BTreeSet::new()) };
        let touched = inputs.par_iter().flat_map_iter(|inputs| inputs.touched_since(moment, self.builder.workspace));
        let touched: BTreeSet<_> = touched.collect();
        if touched.is_empty() {
            return Ok(touched);
        }
        Ok(&touched - &self.context.repository()?.ignored(touched.iter()))
    }

    fn must_clean(&self, project: &RepoPath) -> bool {
        self.asked_to_clean.contains(project) && !self.cleaned.contains(project)
    }

    fn projects(&self) -> Vec<&Project> {
        let closure = self.graph.closure(self.roots.iter().filter_map(|root| self.graph.find(root)));
        closure.into_iter().map(|id| &self.graph[id]).collect()
    }

    fn read_inputs(&self) -> Vec<Inputs<'_>> {
        let _span = tracing::debug_span!("read_build_inputs").entered();
        self.projects()
            .into_par_iter()
            .map(|project| Inputs::read(project, self.builder.workspace, self.hashes))
            .collect()
    }

    /// One for each project.
    fn ledgers(&self) -> Vec<Ledger<'_>> {
        let Builder { workspace, isolated_outputs, configuration, .. } = *self.builder;
        let properties = self.builder.global_properties();
        let solution = self.builder.solution_of(self.roots);
        let planned_solution = self.builder.solution_of(&self.graph.paths());
        let cache = &self.context.cache;
        let mut ledgers = Vec::new();
        for project in self.projects() {
            let given = Given::of(workspace, solution.as_ref(), &project.path, &properties);
            let planned = planned_solution.as_ref().and_then(|solution| solution.member(&project.path));
            let is_mapped_as_planned = solution.is_some() || planned.is_none_or(|it| it.has_plain_configuration);
            ledgers.push(Ledger {
                workspace,
                cache: cache.scoped(&("built from", workspace, isolated_outputs, given)),
                outputs_as_planned: isolated_outputs.is_none() && configuration.is_none() && is_mapped_as_planned,
                is_asked_to_clean: self.asked_to_clean.contains(&project.path),
                cause_to_clean: self.cause_to_clean(&project.path),
            });
        }
        ledgers
    }

    /// For each project, the files that changed during the build, but for those that the build itself writes. These are
    /// the files that git ignores, and files other than sources that a target names and that have changed a second time.
    fn changes(&self, before: &[Inputs], after: &[Inputs], round: usize) -> Result<Vec<BTreeSet<RepoPath>>> {
        let mut changes = Vec::from_iter(after.iter().zip(before).map(|(after, before)| after.changed_since(before)));
        if changes.iter().all(BTreeSet::is_empty) {
            return Ok(changes);
        }
        let ignored = self.context.repository()?.ignored(changes.iter().flatten());
        let is_named_by_target = |file: &RepoPath| {
            let mut mentions = after.iter().flat_map(|inputs| &inputs.project.mentions);
            mentions.any(|mention| mention.place == MentionPlace::Target && mention.pattern.matches(file))
        };
        for (changed, inputs) in changes.iter_mut().zip(after) {
            let is_rewritten = |file: &RepoPath| round > 1 && !inputs.is_source(file) && is_named_by_target(file);
            changed.retain(|file| !ignored.contains(file) && !is_rewritten(file));
        }
        Ok(changes)
    }

    /// Those of the changed files that the assemblies are not shown to hold as they are now.
    fn missed(&self, changed: &BTreeSet<RepoPath>, assemblies: &[&Assembly]) -> Vec<RepoPath> {
        if changed.is_empty() {
            return Vec::new();
        }
        let compiled = Vec::from_iter(assemblies.iter().map(|assembly| Compiled::read(&assembly.path)));
        let is_held = |file: &RepoPath| {
            compiled.iter().all(|sources| sources.as_ref().is_some_and(|it| it.holds(file, self.builder.workspace)))
        };
        changed.iter().filter(|file| !is_held(file)).cloned().collect()
    }
}
