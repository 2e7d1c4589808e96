//! The green states in a store: commits whose every test is known to pass.
//!
//! A test that no change since a green state can break need not run, whether or not that state is an ancestor of the
//! head. So a pull request's last green push spares tests after a rebase, and again when it is squashed into main.
//!
//! `list` keeps the states of one scope. `trust` says which of them a job may rely on, and where its own goes.
//! `results` does both for the recorded results that lie beside them.

mod list;
mod results;
mod snapshot;
mod trust;

use jiff::{SignedDuration, Timestamp};
pub use list::{Blob, StateList, analysis_name};
pub use results::{RecordedRun, StoredResults};
pub use snapshot::{decode_snapshot, encode_snapshot};
pub use trust::{GreenRun, JobStates, Known, Miss, differences};

use crate::formats::green_states::GreenState;

/// After this long without a run of every test, a state proves nothing: packages and services change too.
const LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn has_expired(state: &GreenState, now: Timestamp) -> bool {
    is_past_life(state.all_tested_since_utc, now)
}

fn is_past_life(since: Timestamp, now: Timestamp) -> bool {
    now.duration_since(since) >= LIFE
}
