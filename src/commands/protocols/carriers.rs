//! `etp build-index`: reads the assemblies of a build into a carrier root, and compares that root with the checkout.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Answer, answer};
use crate::{
    build::carriers::{self, Checkout, Requirements, Root},
    model::RepoPath,
    pipeline::{Context, ContextOptions, Events, plan::Survey},
    report,
    reuse::overlay::check_prepared,
    sys::{self, Result},
};

pub struct BuildIndexOptions {
    pub context: ContextOptions,
    pub root: Utf8PathBuf,
    /// The log that names the assemblies. Without one they are looked for where the projects put them.
    pub binlog: Option<Utf8PathBuf>,
    pub inspect_only: bool,
    pub allow_partial: bool,
    pub required_projects: Vec<Utf8PathBuf>,
    pub require_complete_workspace: bool,
    pub prepare_manifest: Option<Utf8PathBuf>,
    pub receipt: Option<Utf8PathBuf>,
}

pub fn build_index(options: &BuildIndexOptions) -> Result<Answer> {
    let context = Context::open(&options.context, Events::to_terminal())?;
    let Survey { diff, graph, cache, .. } = Survey::of_head(&context)?;
    check_prepared(options.prepare_manifest.as_deref(), None, &diff.head_commit)?;
    let checkout = Checkout { workspace: diff.workspace(), graph: &graph, cache: &cache };
    let root = if options.inspect_only {
        Root::open(&options.root)?.checked(checkout)
    } else {
        update_root(options, checkout)?
    };
    let requirements = Requirements {
        allow_partial: options.allow_partial,
        projects: options.required_projects.iter().map(|path| project_path(checkout.workspace, path)).collect(),
        complete_workspace: options.require_complete_workspace,
    };
    let inspection = root.inspect(&graph, &requirements);
    let answer = answer(options.receipt.as_deref(), &inspection, inspection.accepted)?;
    for project in &inspection.projects {
        if let Some(problem) = &project.problem {
            report::tell(format!("{}: {problem}", project.path));
        }
    }
    if inspection.projects.is_empty() {
        report::tell(
            "no assembly was found; build first, and pass the build's properties with -p or its log with --binlog",
        );
    }
    Ok(answer)
}

/// Lays the carriers of the build over those that the root already holds.
fn update_root(options: &BuildIndexOptions, checkout: Checkout) -> Result<Root> {
    let assemblies = match &options.binlog {
        Some(log) => carriers::assemblies_of_binlog(checkout, log)?,
        None => carriers::assemblies_of_graph(checkout),
    };
    let mut layers = Vec::new();
    if Root::exists(&options.root) {
        layers.push(Root::open(&options.root)?);
    }
    layers.push(carriers::read_build(checkout, &assemblies)?);
    let root = Root::compose(layers).checked(checkout);
    if !assemblies.is_empty() {
        root.write_to(&options.root)?;
    }
    Ok(root)
}

/// A project is given by its path from the workspace, or by an absolute one.
fn project_path(workspace: &Utf8Path, path: &Utf8Path) -> RepoPath {
    match sys::real_path(path) {
        Ok(real) if path.is_absolute() => RepoPath::between(workspace, &real),
        _ => RepoPath::new(path.as_str()),
    }
}
