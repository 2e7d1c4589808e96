//! `etp ci lane-plan`: shares a plan out among the repository's lanes.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::plan::SelectOptions;
use crate::{
    commands::output,
    formats::{
        durations::Durations,
        lanes::{Lane, LaneDecision, LaneManifest, LanePlan},
    },
    model::RepoPath,
    pipeline::{
        self, Context, Events,
        build::roots,
        durations,
        plan::{Plan, suite},
    },
    report::{github, summary},
    sys::{self, Error, IoContext, Result},
};

/// `folder` holds the lane manifests, and starts from the workspace.
pub fn plan(
    options: &SelectOptions,
    folder: &Utf8Path,
    file: Option<&Utf8Path>,
    github_output: Option<&Utf8Path>,
) -> Result<()> {
    let mut context = options.open(Events::to_ci_log("ci-lane-plan"))?;
    context.settings.values.lift_command_limits();
    let manifests = read_lanes(&context.workspace.join(folder))?;
    let plan = pipeline::plan(&context, &options.planning)?;
    plan.remember();
    let history = durations::read(&context, options.partitioning.history.as_deref()).unwrap_or_default();
    let shared_out = share_out(&context, &plan, &manifests, &history)?;

    if !shared_out.unbuilt_projects.is_empty() {
        let unbuilt = shared_out.unbuilt_projects.iter().map(ToString::to_string);
        context.events.warn(summary::section("the change can break these, and no lane builds them", unbuilt).trim());
    }
    let busy = shared_out.lanes.iter().filter(|lane| lane.decision != LaneDecision::Skip).map(|lane| &*lane.name);
    github::append(github_output, &[("lanes", serde_json::Value::from_iter(busy).to_string())])?;
    output::deliver(file, &shared_out)
}

fn read_lanes(folder: &Utf8Path) -> Result<BTreeMap<String, LaneManifest>> {
    let mut lanes = BTreeMap::new();
    for entry in folder.read_dir_utf8().into_iter().flatten() {
        let file = entry.doing("list", folder)?.into_path();
        if RepoPath::new(file.as_str()).has_extension("json") {
            lanes.insert(name_of(&file).to_owned(), sys::read_settings(&file)?);
        }
    }
    if lanes.is_empty() {
        return Err(Error::file(folder, r#"holds no lane; add NAME.json with {"projects": ["GLOB"]} for each"#));
    }
    Ok(lanes)
}

/// A lane takes the name of its manifest's file.
pub(super) fn name_of(file: &Utf8Path) -> &str {
    file.file_stem().unwrap_or_default()
}

fn share_out(
    context: &Context,
    plan: &Plan,
    manifests: &BTreeMap<String, LaneManifest>,
    history: &Durations,
) -> Result<LanePlan> {
    let selection = &plan.manifest;
    let is_held = |project| manifests.values().any(|lane| lane.holds(project));
    let mut tested = selection.selections.iter().map(|selected| &selected.project_path);
    if let Some(lost) = tested.find(|project| !is_held(project)) {
        return Err(Error::usage(format!("{lost} has selected tests, but no lane would run them; add it to one")));
    }
    let mut lanes = Vec::new();
    for (name, manifest) in manifests {
        lanes.push(lane(context, plan, name, manifest, history)?);
    }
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

fn lane(context: &Context, plan: &Plan, name: &str, manifest: &LaneManifest, history: &Durations) -> Result<Lane> {
    let graph = &plan.graph;
    let closure = graph.closure(graph.ids().filter(|&id| manifest.holds(&graph[id].path)));
    if closure.is_empty() {
        return Err(Error::usage(format!("the lane {name} names no project of the workspace; check its globs")));
    }
    let mut share = plan.manifest.clone();
    share.selections.retain(|selected| manifest.holds(&selected.project_path));
    share.test_projects.retain(|project| manifest.holds(&project.path));
    share.build_projects.retain(|project| graph.find(project).is_some_and(|id| closure.contains(&id)));

    let build_roots = roots(&share);
    let decision = if build_roots.is_empty() {
        LaneDecision::Skip
    } else if share.selections.is_empty() {
        LaneDecision::BuildOnly
    } else if suite::is_whole(&share) {
        LaneDecision::Full
    } else {
        LaneDecision::Selected
    };
    let partitions = pipeline::partition(context, &share, history, 1)?;
    Ok(Lane { name: name.to_owned(), manifest_fingerprint: manifest.fingerprint(), decision, build_roots, partitions })
}
