use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use super::{
    Exit,
    output::answer,
    plan::{WorkspaceArgs, warn},
};
use crate::{
    build::carriers::{self, Checkout, Requirements, Root},
    model::RepoPath,
    pipeline::plan::Survey,
    reuse::overlay::check_prepared,
    sys::{self, Result},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the assemblies of a build into a carrier root, and tell whether it describes this checkout
    BuildIndex(BuildIndexCommand),
}

#[derive(Args)]
pub struct BuildIndexCommand {
    /// The carrier root. Projects that were not built keep the evidence that it holds
    #[arg(long, value_name = "FOLDER")]
    root: Utf8PathBuf,
    /// Read the assemblies that this MSBuild binary log names [default: those where the projects say]
    #[arg(long, value_name = "FILE")]
    binlog: Option<Utf8PathBuf>,
    /// Read no assembly and leave the root as it is
    #[arg(long, conflicts_with = "binlog")]
    inspect_only: bool,
    /// Accept unusable evidence of projects that are not required
    #[arg(long)]
    allow_partial: bool,
    /// Exit 2 unless this project has usable evidence; repeat for more
    #[arg(long, value_name = "PROJECT")]
    require_project: Vec<Utf8PathBuf>,
    /// Exit 2 unless every test project, and all that they reference, has usable evidence
    #[arg(long)]
    require_complete_workspace: bool,
    /// Refuse to go on unless this manifest of `etp prepare` is for the commit that is checked out
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    /// Write the receipt here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::BuildIndex(command) => command.run(),
        }
    }
}

impl BuildIndexCommand {
    fn run(self) -> Result<Exit> {
        let Survey { diff, graph, cache, .. } = Survey::of_head(&self.workspace.options())?;
        warn(&graph, &cache);
        check_prepared(self.prepare_manifest.as_deref(), None, &diff.head_commit)?;
        let checkout = Checkout { workspace: diff.workspace(), graph: &graph, cache: &cache };
        let root =
            if self.inspect_only { Root::open(&self.root)?.checked(checkout) } else { self.updated_root(checkout)? };
        let requirements = Requirements {
            allow_partial: self.allow_partial,
            projects: self.require_project.iter().map(|path| project_path(checkout.workspace, path)).collect(),
            complete_workspace: self.require_complete_workspace,
        };
        let inspection = root.inspect(&graph, &requirements);
        let exit = answer(self.output.as_deref(), &inspection, inspection.accepted)?;
        for project in &inspection.projects {
            project.problem.iter().for_each(|problem| eprintln!("{}: {problem}", project.path));
        }
        if inspection.projects.is_empty() {
            eprintln!(
                "no assembly was found; build first, and pass the build's properties with -p or its log with --binlog"
            );
        }
        Ok(exit)
    }

    fn updated_root(&self, checkout: Checkout) -> Result<Root> {
        let assemblies = match &self.binlog {
            Some(log) => carriers::assemblies_of_binlog(checkout, log)?,
            None => carriers::assemblies_of_graph(checkout),
        };
        let earlier = Root::exists(&self.root).then(|| Root::open(&self.root)).transpose()?;
        let root =
            Root::compose(earlier.into_iter().chain([carriers::read_build(checkout, &assemblies)?])).checked(checkout);
        if !assemblies.is_empty() {
            root.write_to(&self.root)?;
        }
        Ok(root)
    }
}

/// A project is given by its path from the workspace, or by an absolute one.
fn project_path(workspace: &Utf8Path, path: &Utf8Path) -> RepoPath {
    match sys::real_path(path) {
        Ok(real) if path.is_absolute() => RepoPath::between(workspace, &real),
        _ => RepoPath::new(path.as_str()),
    }
}
