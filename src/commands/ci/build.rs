//! `etp ci build`: the build stage alone.

use camino::Utf8PathBuf;

use super::require_head;
use crate::{
    commands::{output, workflow::roots::work_root},
    formats::{
        ci::CiBuild,
        overrides::SettingsOverrides,
        workflow::{BuildStatus, Phase},
    },
    model::RepoPath,
    pipeline::{
        self, Context, ContextOptions, Events,
        build::{BuildOptions, Built},
        plan::{Survey, read_selection},
    },
    run::settings::Lookup,
    sys::Result,
};

pub struct CiBuildOptions {
    pub context: ContextOptions,
    pub settings: Lookup,
    pub roots: Roots,
    pub building: BuildOptions,
    /// A folder in the work root, if none.
    pub logs: Option<Utf8PathBuf>,
    /// Standard output, if none.
    pub receipt: Option<Utf8PathBuf>,
}

/// What to build.
pub enum Roots {
    /// What the selection in this file needs, or without a file the checkout's last plan.
    OfSelection(Option<Utf8PathBuf>),
    Named(Vec<RepoPath>),
}

pub fn build(options: CiBuildOptions) -> Result<BuildStatus> {
    let mut context = Context::open(&options.context, Events::to_ci_log("ci-build"))?;
    context.load_settings(&options.settings, &SettingsOverrides::default())?;
    let (roots, recompile) = match options.roots {
        Roots::Named(roots) => (roots, Vec::new()),
        Roots::OfSelection(file) => {
            let selection = read_selection(file.as_deref())?;
            require_head(context.repository()?, &selection.head_commit)?;
            (pipeline::build::roots(&selection), selection.recompile_projects)
        }
    };
    let graph = Survey::of_head(&context)?.graph;
    let logs = match options.logs {
        Some(folder) => folder,
        None => work_root(None, &context.workspace)?.join("ci-build"),
    };

    let mut built = Built::nothing(options.building, &logs, &recompile);
    pipeline::build(&context, &graph, &roots, Phase::SelectedBuild, &mut built)?;
    let receipt = CiBuild {
        schema_version: Default::default(),
        status: if built.succeeded() { BuildStatus::Succeeded } else { BuildStatus::Failed },
        head_commit: context.repository()?.commit("HEAD")?,
        elapsed_milliseconds: context.events.milliseconds(),
        steps: built.steps,
    };
    output::deliver(options.receipt.as_deref(), &receipt)?;
    Ok(receipt.status)
}
