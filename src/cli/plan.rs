use camino::Utf8PathBuf;
use clap::Args;

use super::{
    Exit,
    budgets::BudgetArgs,
    ownership::{ListArgs, PolicyArgs},
};
use crate::{
    commands::plan,
    formats::selection::AnalysisDepth,
    git::{ChangeScope, Range},
    msbuild::{Properties, set_property},
    pipeline::{CacheOptions, ContextOptions, plan::PlanOptions},
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which tests the changes can break, and why
    Plan(Box<PlanCommand>),
    /// Show the chain from a selected test to the change
    Explain(ExplainCommand),
    /// Evaluate the project graph, and write it with the changes and each project's fingerprints
    Prepare(PrepareCommand),
    /// Fill the cache, so that later plans start warm
    Index(IndexCommand),
}

#[derive(Args, Clone, Debug)]
pub struct WorkspaceArgs {
    /// The folder whose projects count [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    pub workspace: Option<Utf8PathBuf>,
    /// Evaluate and build through this .sln, .slnx or .slnf file [default: the one that `dotnet test` would pick]
    #[arg(long, value_name = "FILE")]
    pub solution: Option<Utf8PathBuf>,
    /// A global property of the build, such as Configuration=Release; repeat for more
    #[arg(long = "msbuild-property", short = 'p', value_name = "NAME=VALUE", value_parser = property)]
    pub properties: Vec<(String, String)>,
    /// Keep the cache in this folder [default: ETP_CACHE_DIR, else the user's cache folder]
    #[arg(long, value_name = "FOLDER", help_heading = "Cache")]
    pub cache_directory: Option<Utf8PathBuf>,
    /// Keep parsed code in this folder, outside every worktree, for several clones to share
    #[arg(long, value_name = "FOLDER", env = "ETP_SHARED_CACHE_ROOT", help_heading = "Cache")]
    pub shared_cache_root: Option<String>,
    /// Fail if the cache cannot be written
    #[arg(long, help_heading = "Cache")]
    pub cache_required: bool,
    /// Evaluate and parse everything afresh, and keep none of it
    #[arg(long, conflicts_with = "cache_required", help_heading = "Cache")]
    pub no_cache: bool,
}

#[derive(Args, Clone, Debug)]
pub struct RangeArgs {
    /// Compare with the merge base of this branch, tag or commit [default: the pull request's target, else origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    pub base_ref: Option<String>,
    /// The commit to plan [default: the one checked out]
    #[arg(long, value_name = "REF")]
    pub head_ref: Option<String>,
    /// Which changes count
    #[arg(long, value_enum, default_value_t, value_name = "SCOPE")]
    pub changes: ChangeScope,
}

/// The flags of every command that plans.
#[derive(Args, Clone, Debug)]
pub struct PlanArgs {
    #[command(flatten)]
    pub range: RangeArgs,
    /// How far to follow a change
    #[arg(long, value_enum, default_value_t, value_name = "DEPTH")]
    pub analysis_depth: AnalysisDepth,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct PlanCommand {
    #[command(flatten)]
    plan: PlanArgs,
    /// Write the selection manifest: JSON, or MessagePack for .mpack and .msgpack
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Plan as if these files, folders, globs or projects had changed, in place of the real changes
    #[arg(long, value_name = "PATH", num_args = 1..)]
    assume_changed: Vec<String>,
    #[command(flatten)]
    list: ListArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
    #[command(flatten)]
    profile: ProfileArgs,
}

#[derive(Args)]
pub struct ExplainCommand {
    /// A selection's id, or any part of a test's name
    #[arg(required_unless_present = "selection")]
    test: Option<String>,
    /// The same as TEST
    #[arg(long, visible_alias = "selection-id", value_name = "TEST", conflicts_with = "test")]
    selection: Option<String>,
    /// The selection manifest, or the ZIP of a run root [default: the last plan made in this checkout]
    #[arg(long, value_name = "FILE")]
    manifest: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub struct PrepareCommand {
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    /// Write the prepare manifest here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub struct IndexCommand {
    /// The depth of the plans to come; fast-project needs the project graph only
    #[arg(long, value_enum, default_value_t, value_name = "DEPTH")]
    analysis_depth: AnalysisDepth,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    /// Write a list of what was indexed
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    profile: ProfileArgs,
}

#[derive(Args)]
struct ProfileArgs {
    /// Write how long each project's code took to read, and the slowest files
    #[arg(long, value_name = "FILE")]
    reference_index_profile: Option<Utf8PathBuf>,
}

pub fn property(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let pair = text.split_once('=').filter(|(name, _)| is_name(name.trim()));
    pair.map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

/// MSBuild ignores the letter case of a property's name, and the last value wins.
pub fn properties(pairs: &[(String, String)]) -> Properties {
    let mut properties = Properties::new();
    for (name, value) in pairs {
        set_property(&mut properties, name, value);
    }
    properties
}

impl WorkspaceArgs {
    pub fn options(&self) -> ContextOptions {
        let cache = CacheOptions {
            directory: self.cache_directory.clone(),
            shared: self.shared_cache_root.as_ref().filter(|folder| !folder.is_empty()).map(Into::into),
            off: self.no_cache,
            required: self.cache_required,
        };
        ContextOptions {
            workspace: self.workspace.clone(),
            solution: self.solution.clone(),
            paths: Vec::new(),
            properties: properties(&self.properties),
            cache,
        }
    }
}

impl RangeArgs {
    pub fn range(&self) -> Range {
        Range {
            base_ref: self.base_ref.clone(),
            head_ref: self.head_ref.clone(),
            changes: self.changes,
            ..Range::default()
        }
    }
}

impl PlanArgs {
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            range: self.range.range(),
            depth: self.analysis_depth,
            inputs: self.policy.options(),
            ..PlanOptions::default()
        }
    }
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Plan(command) => command.run()?,
            Self::Explain(command) => command.run()?,
            Self::Prepare(command) => command.run()?,
            Self::Index(command) => command.run()?,
        }
        Ok(Exit::Done)
    }
}

impl PlanCommand {
    fn run(self) -> Result<()> {
        let mut options = self.plan.options();
        options.inputs.assumed = self.assume_changed;
        options.inputs.budgets = self.budgets.budgets();
        let profile = self.profile.reference_index_profile.as_deref();
        let workspace = &self.plan.workspace;
        plan::plan(&workspace.options(), &options, &self.list.options(workspace), self.output.as_deref(), profile)
    }
}

impl ExplainCommand {
    fn run(self) -> Result<()> {
        plan::explain(self.manifest.as_deref(), &self.test.or(self.selection).unwrap_or_default())
    }
}

impl PrepareCommand {
    fn run(self) -> Result<()> {
        let options =
            PlanOptions { range: self.range.range(), inputs: self.policy.options(), ..PlanOptions::default() };
        plan::prepare(&self.workspace.options(), &options, self.output.as_deref())
    }
}

impl IndexCommand {
    fn run(self) -> Result<()> {
        let options = PlanOptions { depth: self.analysis_depth, ..PlanOptions::default() };
        let profile = self.profile.reference_index_profile.as_deref();
        plan::index(&self.workspace.options(), &options, self.output.as_deref(), profile)
    }
}
