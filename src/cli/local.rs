use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{Exit, baseline::ImportCommand};
use crate::{commands::workflow::gc, report, sys::Result};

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
        let found = gc::collect(self.root.as_deref(), self.max_bytes, self.dry_run)?;
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        let removed = found.removed.iter().map(|(root, bytes)| format!("{verb} {bytes} bytes in {root}\n"));
        let skipped = found.skipped.iter().map(|(root, reason)| format!("Kept {root}: {reason}\n"));
        let total = format!("Build outputs: {} bytes before, {} after\n", found.bytes_before, found.bytes_after);
        report::print(String::from_iter(removed.chain(skipped)) + &total)?;
        found.failed.iter().for_each(|error| eprintln!("error: {error}"));
        Ok(if found.failed.is_empty() { Exit::Done } else { Exit::Declined })
    }
}
