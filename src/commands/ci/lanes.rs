//! Shares a plan out among the repository's lanes, and runs one lane's share.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{plan::is_whole_suite, require_head};
use crate::{
    commands::test as affected,
    formats::{
        durations::Durations,
        execution::RECEIPT_FILE,
        lanes::{Lane, LaneDecision, LaneManifest, LanePlan, LaneReceipt},
        partition_settings::ExecutionStrategy,
        partitions::PartitionManifest,
        workflow::layout,
    },
    git::Repository,
    model::RepoPath,
    msbuild::{Dotnet, Properties},
    partition::partition,
    pipeline::plan::Plan,
    report::{self, run_events},
    run::{self, Executor, settings::Found},
    sys::{self, Error, IoContext, Result},
};

pub fn read_lanes(folder: &Utf8Path) -> Result<BTreeMap<String, LaneManifest>> {
    let mut lanes = BTreeMap::new();
    for entry in folder.read_dir_utf8().into_iter().flatten() {
        let file = entry.doing("list", folder)?.into_path();
        if RepoPath::new(file.as_str()).has_extension("json") {
            lanes.insert(name_of(&file).to_owned(), sys::read_settings(&file)?);
        }
    }
    match lanes.is_empty() {
        true => Err(Error::file(folder, r#"holds no lane; add NAME.json with {"projects": ["GLOB"]} for each"#)),
        false => Ok(lanes),
    }
}

fn name_of(file: &Utf8Path) -> &str {
    file.file_stem().unwrap_or_default()
}

pub fn plan(
    plan: &Plan,
    manifests: &BTreeMap<String, LaneManifest>,
    found: &Found,
    history: &Durations,
) -> Result<LanePlan> {
    let selection = &plan.manifest;
    let is_held = |project| manifests.values().any(|lane| lane.holds(project));
    if let Some(lost) = selection.selections.iter().map(|it| &it.project_path).find(|project| !is_held(project)) {
        return Err(Error::usage(format!("{lost} has selected tests, but no lane would run them; add it to one")));
    }
    let lanes = manifests.iter().map(|(name, manifest)| lane(plan, name, manifest, found, history));
    let lanes = lanes.collect::<Result<Vec<_>>>()?;
    let is_built = |project: &RepoPath| lanes.iter().any(|lane| lane.build_roots.contains(project));
    Ok(LanePlan {
        schema_version: Default::default(),
        base_commit: selection.base_commit.clone(),
        head_commit: selection.head_commit.clone(),
        input_policy: selection.inputs.input_policy.clone(),
        unbuilt_projects: selection.build_projects.iter().filter(|project| !is_built(project)).cloned().collect(),
        lanes,
    })
}

fn lane(plan: &Plan, name: &str, manifest: &LaneManifest, found: &Found, history: &Durations) -> Result<Lane> {
    let (graph, mut share) = (&plan.graph, plan.manifest.clone());
    let closure = graph.closure(graph.ids().filter(|&id| manifest.holds(&graph[id].path)));
    if closure.is_empty() {
        return Err(Error::usage(format!("the lane {name} names no project of the workspace; check its globs")));
    }
    share.selections.retain(|selected| manifest.holds(&selected.project_path));
    share.test_projects.retain(|project| manifest.holds(&project.path));
    share.build_projects.retain(|project| graph.find(project).is_some_and(|id| closure.contains(&id)));
    let build_roots = affected::roots(&share);
    let decision = match share.selections.is_empty() {
        true if build_roots.is_empty() => LaneDecision::Skip,
        true => LaneDecision::BuildOnly,
        false if is_whole_suite(&share) => LaneDecision::Full,
        false => LaneDecision::Selected,
    };
    let partitions = partition(&share, &found.settings.clone().without_command_limits(), history, 1)?;
    let partitions = PartitionManifest { partition_settings_source: found.source.clone(), ..partitions };
    Ok(Lane { name: name.to_owned(), manifest_fingerprint: manifest.fingerprint(), decision, build_roots, partitions })
}

/// The lane of a manifest, as a plan for this checkout decided it.
pub fn recorded_lane(repository: &Repository, plan_file: &Utf8Path, manifest_file: &Utf8Path) -> Result<Lane> {
    let (plan, manifest): (LanePlan, LaneManifest) =
        (sys::read_document(plan_file)?, sys::read_settings(manifest_file)?);
    require_head(repository, &plan.head_commit)?;
    let is_same = |lane: &Lane| {
        lane.name == name_of(manifest_file)
            && lane.manifest_fingerprint == manifest.fingerprint()
            && lane.partitions.fragments().all(|fragment| manifest.holds(&fragment.project_path))
    };
    let stale =
        || Error::file(manifest_file, format!("{plan_file} was not made with this lane; run `etp ci lane-plan` again"));
    plan.lanes.into_iter().find(is_same).ok_or_else(stale)
}

pub struct LaneTest<'a> {
    pub workspace: &'a Utf8Path,
    pub run_root: &'a Utf8Path,
    /// Those of the lane's build, which tell where its assemblies lie.
    pub properties: &'a Properties,
    pub options: &'a run::Options,
    pub report_trx: bool,
}

impl LaneTest<'_> {
    /// Builds nothing.
    pub fn run(&self, mut lane: Lane) -> Result<LaneReceipt> {
        let run_root = self.fresh_root()?;
        for fragment in lane.partitions.fragments_mut() {
            fragment.report_trx |= self.report_trx;
            fragment.execution_strategy = ExecutionStrategy::PrebuiltNoBuild;
            fragment.required_build_projects.clear();
        }
        sys::write_document(&run_root.join("partitions.mpack"), &lane.partitions)?;
        let executor = Executor {
            dotnet: &Dotnet::locate()?,
            workspace: self.workspace,
            run_root: &run_root,
            module_root: None,
            built: None,
            properties: self.properties,
            options: self.options,
            events: &run_events::log,
        };
        let execution = executor.execute(&lane.partitions)?.receipt;
        let projects = BTreeSet::from_iter(execution.fragments().map(|fragment| fragment.project_path.clone()));
        let receipt = LaneReceipt {
            schema_version: Default::default(),
            lane: lane.name,
            decision: lane.decision,
            status: execution.status,
            head_commit: execution.head_commit.clone(),
            elapsed_milliseconds: execution.window.elapsed_milliseconds,
            tests: execution.test_counts(),
            projects: projects.into_iter().collect(),
            execution_receipt: RepoPath::between(&run_root, &execution.results_directory.join(RECEIPT_FILE)),
        };
        sys::write_atomic(&run_root.join(layout::SUMMARY), report::workflow::lane_summary(&receipt).as_bytes())?;
        sys::write_document(&run_root.join("lane-test-receipt.json"), &receipt).map(|()| receipt)
    }

    fn fresh_root(&self) -> Result<Utf8PathBuf> {
        let root = sys::future_path(self.run_root)?;
        if !root.starts_with(self.workspace) {
            return Err(Error::file(root, format!("lies outside {}; name a --run-root in it", self.workspace)));
        }
        if sys::has_entries(&root) {
            return Err(Error::file(root, "holds files already; name a new --run-root"));
        }
        Ok(root)
    }
}
