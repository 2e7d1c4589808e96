//! One etp process that runs the commands of a session, one at a time, and keeps the code graph in memory between them.
//!
//! A `client` finds the `session`'s descriptor, and sends its command line, folder and environment over the `wire`.
//! The `host` takes those on, runs the command as any etp would, and sends back its output and exit code.

mod client;
pub mod control;
mod host;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod session;
mod wire;

pub use client::{forward, start, stop};
pub use host::serve;
pub use session::Session;

use crate::sys::{Error, Result};

const MODE: &str = "ETP_EXECUTION_MODE";

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(fault)?.block_on(work)
}

fn fault(error: impl ToString) -> Error {
    Error::program("etp server", error)
}
