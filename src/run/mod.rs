//! Drives test processes.
//!
//! `execute` prepares the fragments of a partition manifest and hands them to the `pool`. Each `attempt` starts a
//! runner as `dotnet test` would (`start`), in its `dialect`, under `watch`, reads its `results`, and comes to a `verdict`. A
//! `test_host` may run without VSTest's console. Workers never print: they send events, and `receipt` records what came of them.

mod absence;
mod attempt;
mod capture;
mod clock;
mod command_line;
mod conditions;
mod controls;
mod coverage;
mod crash;
mod declared;
mod delivery;
mod dialect;
mod dotnet_test;
pub mod durations;
mod execute;
mod installed;
mod launch_profile;
mod leniency;
mod listing;
mod mtp_arguments;
mod news;
mod picking;
mod platform_pipe;
mod pool;
mod prepare;
mod receipt;
pub mod recorder;
pub mod results;
mod retry;
mod run_folder;
mod runner_arguments;
mod runsettings;
pub mod settings;
mod start;
mod test_host;
mod trace;
mod verbosity;
mod verdict;
mod watch;

pub use conditions::{Conditions, conditions};
pub use execute::{Execution, Executor, Options};
pub use run_folder::{LAST_RUN_FOLDER, LOCK_FILE, RUNS_FOLDER, RunFolder, last_run_folder, lock_checkout};
pub use runner_arguments::RunnerArguments;
pub use test_host::Standby;
