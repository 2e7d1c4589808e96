use camino::{Utf8Path, Utf8PathBuf};
use clap::{Args, Subcommand};

use super::{Exit, output, plan::WorkspaceArgs};
use crate::{
    formats::records::RECORDS_PATH,
    model::RepoPath,
    ownership::ListFormat,
    pipeline::plan::{
        Plan, Survey,
        inputs::{
            self,
            listing::{self, ListOptions},
            records,
        },
    },
    report::{self, count, summary},
    sys::{self, Encoding, Error, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Check and draft the reviewed records of what tests read from the repository
    #[command(subcommand)]
    Ownership(RecordCommand),
}

#[derive(Subcommand)]
pub enum RecordCommand {
    /// Report the records of eng/etp-input-ownership.json that no longer hold, and exit 1 if there are any
    Check {
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
    /// Print a record for a person to review and fill in
    Draft {
        /// The C# file that holds the tests
        file: Utf8PathBuf,
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
}

#[derive(Args, Clone, Debug, Default)]
pub struct PolicyArgs {
    /// A JSON file that says which files cannot break a test
    #[arg(long, value_name = "FILE")]
    pub input_policy: Option<Utf8PathBuf>,
}

#[derive(Args, Clone, Debug)]
pub struct ListArgs {
    /// List the affected projects in place of the summary; to --output unless that names a manifest
    #[arg(long, value_enum, help_heading = "Project list")]
    format: Option<ListFormat>,
    /// Also list all that the affected projects reference
    #[arg(long, requires = "format", help_heading = "Project list")]
    include_dependencies: bool,
    /// The solution that a filter is made for [default: the one nearest the top]
    #[arg(long, value_name = "FILE", requires = "format", help_heading = "Project list")]
    solution: Option<Utf8PathBuf>,
}

impl PolicyArgs {
    pub fn options(&self) -> inputs::Options {
        inputs::Options { policy: self.input_policy.clone(), ..inputs::Options::default() }
    }
}

impl ListArgs {
    /// Writes the plan's result: the manifest to `output`, and the list if one was asked for, else the summary.
    pub fn deliver(&self, plan: &Plan, output: Option<&Utf8Path>) -> Result<()> {
        if self.solution.is_some() && self.format != Some(ListFormat::Slnf) {
            return Err(Error::usage("--solution is for a solution filter; add --format slnf, or leave it out"));
        }
        let file = output.filter(|file| self.format.is_some() && !names_manifest(file));
        if let Some(manifest) = output.filter(|_| file.is_none()) {
            sys::write_document(manifest, &plan.manifest)?;
        }
        let Some(format) = self.format else { return report::print(summary::render(&plan.manifest)) };
        let (with_dependencies, solution) = (self.include_dependencies, self.solution.as_deref());
        let (text, left_out) = listing::render(plan, &ListOptions { format, with_dependencies, solution, file })?;
        warn("these affected projects are not in the solution, so the filter lacks them", left_out);
        eprint!("{}", report::inputs::notes(&plan.manifest.inputs).trim_start());
        file.map_or_else(|| report::print(&text), |file| sys::write_atomic(file, text.as_bytes()))
    }
}

fn names_manifest(file: &Utf8Path) -> bool {
    Encoding::of(file) == Encoding::MessagePack || RepoPath::new(file.as_str()).has_extension("json")
}

fn warn(heading: &str, paths: Vec<&RepoPath>) {
    eprint!("{}", summary::section(&format!("warning: {heading}"), paths.iter().map(ToString::to_string)).trim_start());
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Ownership(RecordCommand::Check { workspace }) => check(&Survey::of_head(&workspace.options())?),
            Self::Ownership(RecordCommand::Draft { file, workspace }) => {
                draft(&Survey::of_head(&workspace.options())?, &file)
            }
        }
    }
}

fn check(survey: &Survey) -> Result<Exit> {
    let (valid, rejected) = records::check(survey)?;
    let faults: String = rejected.iter().map(|rejected| format!("{rejected}\n")).collect();
    let all = count(valid.len() + rejected.len(), "record");
    report::print(format!("{faults}{} of {all} in {RECORDS_PATH} valid\n", valid.len()))?;
    if rejected.is_empty() {
        return Ok(Exit::Done);
    }
    eprintln!("Review each file again; `etp ownership draft FILE` prints its present digests.");
    Ok(Exit::Failed)
}

fn draft(survey: &Survey, file: &Utf8Path) -> Result<Exit> {
    let (record, closure) = records::draft(survey, file)?;
    let files: String = closure.iter().map(|file| format!("  {file}\n")).collect();
    eprint!(
        "Find what this code reads, fill in the inputs and the reason, and add the record to {RECORDS_PATH}:\n{files}"
    );
    output::deliver(None, &record)
}
