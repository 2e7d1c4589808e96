//! `etp test`: builds what a plan needs, and runs what it selected.

use std::collections::BTreeSet;

use camino::Utf8Path;

use crate::{
    build::{Build, Builder, carriers::Checkout, refine},
    formats::{
        durations::Durations, execution::Status, partition_settings::PartitionSettings, partitions::PartitionManifest,
        selection::SelectionManifest,
    },
    model::RepoPath,
    msbuild::{Dotnet, Properties},
    partition::{self, MOST_PARTITIONS},
    pipeline::plan::Plan,
    report::{self, count, junit, progress::Progress, run_events},
    run::{
        Execution, Executor, Options, RunFolder,
        durations::{self, Observer},
    },
    sys::{self, Encoding, Error, Result},
};

/// The key and the name of the durations that `etp test` keeps in the cache.
const LEARNED: &str = "durations.mpack";
/// The selection that ran, in the folder of the logs.
pub const SELECTION_FILE: &str = "selection.mpack";

pub struct TestRun<'a> {
    pub plan: &'a Plan,
    pub properties: &'a Properties,
    pub options: &'a Options,
    /// If any are named, the tests of other target frameworks do not run.
    pub frameworks: &'a [String],
    pub junit: Option<&'a Utf8Path>,
    /// Whether the compiled assemblies may narrow the plan.
    pub refine: bool,
    /// What to build and run in place of the plan's selection.
    pub broad: Option<&'a SelectionManifest>,
    /// For an experiment: a new folder for the logs. Nothing is then printed.
    pub scratch: Option<&'a Utf8Path>,
}

pub struct Finished {
    pub status: Status,
    /// The plan, after refinement.
    pub selection: SelectionManifest,
    pub build_errors: Vec<String>,
    /// None if nothing was built.
    pub execution: Option<Execution>,
}

impl TestRun<'_> {
    pub fn run(&self) -> Result<Finished> {
        if !self.plan.diff.head_is_checked_out() {
            return Err(Error::usage(
                "tests run on the checkout, and --head-ref names another commit; check it out first",
            ));
        }
        let (settings, mut selection, mut broad) = (self.settings()?, self.plan.manifest.clone(), self.broad.cloned());
        broad.iter_mut().chain([&mut selection]).try_for_each(|selection| self.keep_frameworks(selection))?;
        let to_build = broad.as_ref().unwrap_or(&selection);
        if roots(to_build).is_empty() {
            return self.conclude(selection, Vec::new(), None);
        }
        let (dotnet, folder) = (Dotnet::locate()?, self.folder()?);
        let build = self.build(&dotnet, to_build, &settings, &folder.path)?;
        if !build.succeeded() {
            return self.conclude(selection, build.errors, None);
        }
        if self.refine {
            selection = self.refined(&selection, &build)?;
        }
        let (history, to_run) = (self.recall(), broad.as_ref().unwrap_or(&selection));
        sys::write_document(&folder.path.join(SELECTION_FILE), to_run)?;
        let partitions = partition::partition(to_run, &settings, &history, 1)?;
        if !partitions.explicit_selections.is_empty() {
            self.say(format!(
                "Not started, as in a full run: {}\n",
                count(partitions.explicit_selections.len(), "explicit test")
            ))?;
        }
        let executor = Executor {
            dotnet: &dotnet,
            workspace: &self.plan.workspace,
            run_root: &folder.path,
            module_root: None,
            built: Some(&build),
            properties: self.properties,
            options: self.options,
            events: if self.scratch.is_some() { &|_| {} } else { &run_events::show },
        };
        let execution = executor.execute(&partitions)?;
        self.learn(history, &partitions, to_run, &execution);
        self.conclude(selection, Vec::new(), Some(execution))
    }

    fn folder(&self) -> Result<RunFolder> {
        match self.scratch {
            Some(folder) => Ok(RunFolder::private(folder.to_owned())),
            None => RunFolder::claim(&self.plan.workspace),
        }
    }

    fn say(&self, text: String) -> Result<()> {
        if self.scratch.is_some() { Ok(()) } else { report::print(text) }
    }

    /// The executor looks the settings up again, and gives the warnings.
    fn settings(&self) -> Result<PartitionSettings> {
        Ok(PartitionSettings {
            execution_slot_count: self.options.max_parallelism().min(MOST_PARTITIONS as usize) as u32,
            // What one run has learned must not change which tests the next one runs.
            economic_coalescing: false,
            prioritize_recent_failures: true,
            ..self.options.settings.find(&self.plan.workspace, &|_| {})?.settings.without_command_limits()
        })
    }

    fn keep_frameworks(&self, selection: &mut SelectionManifest) -> Result<()> {
        if self.frameworks.is_empty() {
            return Ok(());
        }
        let targets = selection.test_projects.iter().flat_map(|project| &project.targets);
        let known: BTreeSet<_> = targets.map(|target| target.framework.to_lowercase()).collect();
        if let Some(unknown) = self.frameworks.iter().find(|name| !known.contains(&name.to_lowercase())) {
            return Err(Error::usage(format!(
                "no test project targets {unknown}; choose from {}",
                Vec::from_iter(known).join(", ")
            )));
        }
        for project in selection.test_projects.iter_mut().filter(|project| !project.targets.is_empty()) {
            project
                .targets
                .retain(|target| self.frameworks.iter().any(|name| name.eq_ignore_ascii_case(&target.framework)));
            if project.targets.iter().all(|target| target.runner.is_none()) {
                selection.selections.retain(|selected| selected.project_path != project.path);
            }
        }
        Ok(())
    }

    fn build(
        &self,
        dotnet: &Dotnet,
        selection: &SelectionManifest,
        settings: &PartitionSettings,
        folder: &Utf8Path,
    ) -> Result<Build> {
        let builder = Builder {
            dotnet,
            workspace: &self.plan.workspace,
            properties: self.properties,
            configuration: settings.configuration.as_deref(),
            isolated_outputs: None,
            max_node_count: self.options.build_max_node_count.or(settings.build_max_node_count),
            binlog: false,
        };
        let roots = roots(selection);
        let bootstrap = settings.bootstrap_projects(&self.plan.graph, &roots);
        let build = {
            let _progress = Progress::start(format!("Building {}", count(roots.len(), "project")));
            builder.build_after(&bootstrap, &roots, &selection.recompile_projects, &folder.join("build"))?
        };
        let time = run_events::seconds((build.restore_time + build.build_time).as_millis() as u64);
        let built: BTreeSet<_> = build.assemblies.iter().map(|assembly| &assembly.project).collect();
        self.say(match build.succeeded() {
            true => format!("\nBuilt {} in {time}\n", count(built.len(), "project")),
            false => format!(
                "\nThe build failed, so no test ran:\n  {}\nThe log is {}\n",
                build.errors.join("\n  "),
                build.log
            ),
        })?;
        Ok(build)
    }

    fn refined(&self, selection: &SelectionManifest, build: &Build) -> Result<SelectionManifest> {
        let Plan { workspace, graph, cache, .. } = self.plan;
        let refinement = refine::from_assemblies(Checkout { workspace, graph, cache }, selection, &build.assemblies)?;
        self.say(report::refinement::savings(&refinement.receipt))?;
        Ok(refinement.manifest)
    }

    fn recall(&self) -> Durations {
        let kept = self.plan.cache.get_bytes(&LEARNED);
        kept.and_then(|bytes| sys::decode_document(LEARNED.into(), &bytes).ok()).unwrap_or_default()
    }

    fn learn(
        &self,
        history: Durations,
        partitions: &PartitionManifest,
        selection: &SelectionManifest,
        execution: &Execution,
    ) {
        let mut observer = Observer::default();
        for fragment in execution.receipt.fragments() {
            let rows = &execution.results[&fragment.id];
            observer.tests(&fragment.project_path, rows, false);
            fragment.attempts.last().into_iter().for_each(|attempt| observer.process(&fragment.id, attempt, rows));
        }
        observer.calibrate();
        observer.attribute(partitions, Some(selection), &history);
        let learned = durations::merge(history, observer.finish(), durations::DEFAULT_ALPHA);
        self.plan.cache.put_bytes(&LEARNED, &sys::encode_document(Encoding::of(LEARNED.into()), &learned));
    }

    fn conclude(
        &self,
        selection: SelectionManifest,
        build_errors: Vec<String>,
        execution: Option<Execution>,
    ) -> Result<Finished> {
        let junit = || match &execution {
            Some(execution) => junit::of_execution(&execution.receipt, &execution.results),
            None => junit::without_tests(&build_errors),
        };
        self.junit.map_or(Ok(()), |path| sys::write_atomic(path, junit().as_bytes()))?;
        let of_build = if build_errors.is_empty() { Status::Succeeded } else { Status::Failed };
        let status = execution.as_ref().map_or(of_build, |execution| execution.receipt.status);
        Ok(Finished { status, selection, build_errors, execution })
    }
}

/// The projects with selected tests, and those whose compilation the change can break.
pub fn roots(selection: &SelectionManifest) -> Vec<RepoPath> {
    let selected = selection.selections.iter().map(|selected| &selected.project_path);
    selected.chain(&selection.build_projects).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
