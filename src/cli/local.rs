use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::Exit;
use crate::{
    commands::local::{self, Collected, GcOptions, ImportOptions},
    sys::Result,
};

#[derive(Subcommand)]
pub enum Command {
    /// Delete the outputs of the least recently used local builds and finalized runs, and empty work roots
    Gc(GcCommand),
    /// Keep the baseline of a CI run for --local-baseline, and print its folder
    ImportBaseline(ImportCommand),
}

#[derive(Args)]
pub struct GcCommand {
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// The work root to collect [default: all in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    root: Option<Utf8PathBuf>,
    /// How much of those outputs may stay
    #[arg(long, value_name = "BYTES", default_value_t = 16 << 30)]
    max_bytes: u64,
}

#[derive(Args)]
pub struct ImportCommand {
    /// A ZIP of a CI run's root, after its plan stage or later
    #[arg(long, value_name = "FILE")]
    evidence_zip: Utf8PathBuf,
    /// The folder whose projects count [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
    /// Exit 2 unless the baseline is of this commit
    #[arg(long, value_name = "REF")]
    expected_commit: Option<String>,
    /// Keep it in this folder [default: the work root, in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    shared_cache_root: Option<Utf8PathBuf>,
    /// Write a copy of the receipt here
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Gc(command) => command.run(),
            Self::ImportBaseline(command) => command.run(),
        }
    }
}

impl GcCommand {
    fn run(self) -> Result<Exit> {
        let options = GcOptions { root: self.root, max_bytes: self.max_bytes, dry_run: self.dry_run };
        Ok(match local::gc(&options)? {
            Collected::Fully => Exit::Done,
            Collected::Partly => Exit::Declined,
        })
    }
}

impl ImportCommand {
    fn run(self) -> Result<Exit> {
        let options = ImportOptions {
            evidence_zip: self.evidence_zip,
            workspace: self.workspace,
            expected_commit: self.expected_commit,
            shared_cache_root: self.shared_cache_root,
            receipt: self.output,
        };
        Ok(local::import_baseline(&options)?.into())
    }
}
