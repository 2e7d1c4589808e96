//! Flags in, one call, exit code out.

mod audit;
mod baseline;
mod budgets;
mod cache;
mod carriers;
mod checkout;
mod checkpoints;
mod ci;
mod doctor;
mod durations;
pub mod help;
mod local;
mod overlays;
mod ownership;
mod partition;
mod plan;
mod reach;
mod refine;
mod run;
mod server;
mod setup;
mod snapshots;
mod store;
mod trust;
mod values;
mod watch;
mod workflow;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    report,
    sys::{self, Error, Result},
};

/// Finds, builds and runs the .NET tests that a git diff can break
#[derive(Parser)]
#[command(name = "etp", bin_name = "etp", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show each stage, each child process and their times on standard error [ETP_LOG takes a filter]
    #[arg(long, short, global = true, display_order = 998)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Plan(plan::Command),
    #[command(flatten)]
    Run(run::Command),
    /// Run `etp test` at each save, and show the tests that fail
    Watch(Box<watch::WatchCommand>),
    #[command(flatten)]
    Reach(reach::Command),
    /// Say what in the repository keeps selections wide, and how to mend it
    Doctor(doctor::DoctorCommand),
    #[command(flatten)]
    Ownership(ownership::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Workflow(workflow::Command),
    /// Single steps for a CI system that does its own sequencing
    #[command(subcommand)]
    Ci(ci::Command),
    /// Look after the store of `workflow affected-tests run --store`
    #[command(subcommand)]
    Store(store::Command),
    /// Show how much etp keeps in this user's cache folder, or clear it
    Cache(cache::CacheCommand),
    /// Look after the files of local runs
    #[command(subcommand)]
    Local(local::Command),
    /// Keep one etp process running, which serves commands while ETP_EXECUTION_MODE is `server`
    #[command(subcommand)]
    Server(server::Command),
    #[command(flatten)]
    Carriers(carriers::Command),
    #[command(flatten)]
    Snapshots(snapshots::Command),
    #[command(flatten)]
    Trust(trust::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

/// How a command ended. The numbers are part of the documented interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A build or test failed, or an audit found a miss.
    Failed = 1,
    /// The evidence does not allow what was asked.
    Declined = 2,
    /// The evidence is invalid.
    Invalid = 3,
    /// Bad usage, bad input or a fault of the machine.
    Error = 4,
}

pub fn main() -> ExitCode {
    if let Some(compiled) = trust::outputs::compile_for_msbuild() {
        return ExitCode::from(compiled.unwrap_or_else(fail) as u8);
    }
    let arguments = Vec::from_iter(std::env::args_os());
    ExitCode::from(match crate::server::forward(&arguments).transpose() {
        Some(answer) => unless_output_was_lost(answer.unwrap_or_else(|error| fail(error) as u8)),
        None => execute(arguments),
    })
}

/// Runs a command line in this process, and returns its exit code.
fn execute(arguments: Vec<OsString>) -> u8 {
    // Laying out the help takes milliseconds, which only a command line that ends in help or an error should pay.
    let matches = Cli::command().try_get_matches_from(&arguments);
    let matches = matches.or_else(|_| help::command().try_get_matches_from(&arguments));
    let exit = match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => cli.run().unwrap_or_else(fail),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { Exit::Error } else { Exit::Done }
        }
    };
    report::console::end_fold();
    unless_output_was_lost(exit as u8)
}

/// A full disk may have swallowed a warning or a failure, so the command's own code would claim too much.
fn unless_output_was_lost(code: u8) -> u8 {
    if report::console::take_loss() { Exit::Error as u8 } else { code }
}

fn fail(error: Error) -> Exit {
    report::tell(format!("error: {error}"));
    Exit::Error
}

impl Cli {
    fn run(self) -> Result<Exit> {
        sys::start_logging(self.verbose)?;
        let _span = tracing::info_span!("etp").entered();
        self.command.run()
    }
}

impl Command {
    fn run(self) -> Result<Exit> {
        match self {
            Self::Plan(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Watch(command) => command.run(),
            Self::Reach(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Ownership(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Workflow(command) => command.run(),
            Self::Ci(command) => command.run(),
            Self::Store(command) => command.run(),
            Self::Cache(command) => command.run(),
            Self::Local(command) => command.run(),
            Self::Server(command) => command.run(),
            Self::Carriers(command) => command.run(),
            Self::Snapshots(command) => command.run(),
            Self::Trust(command) => command.run(),
            Self::Setup(command) => command.run(),
        }
    }
}
