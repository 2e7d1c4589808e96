//! `etp store inspect` and `etp store prune`: look after the green states that `--store` keeps.

use camino::Utf8Path;
use jiff::Timestamp;

use super::workflow::store::open;
use crate::{
    pipeline::Events,
    report::{self, count},
    reuse::{
        green_states::{StateStore, has_expired},
        store::unspell_step,
    },
    sys::Result,
};

pub fn inspect(address: &Utf8Path) -> Result<()> {
    let now = Timestamp::now();
    let mut lines = Vec::new();
    for (folder, store) in StateStore::all(&open(address)?)? {
        lines.push(unspell_step(&folder).unwrap_or(folder));
        for scope in store.scopes()? {
            let states = match store.states(&scope) {
                Ok(states) => states,
                Err(error) => {
                    lines.push(format!("  {}: {error}", scope.folder()));
                    continue;
                }
            };
            let Some(newest) = states.first() else { continue };
            let expired = states.iter().filter(|state| has_expired(state, now)).count();
            lines.push(format!(
                "  {}: {}, {expired} expired; the newest is of run {}, at {:.0}",
                scope.folder(),
                count(states.len(), "green state"),
                newest.run,
                newest.created_at_utc
            ));
        }
    }
    if lines.is_empty() {
        lines.push(format!("{address} holds no green state"));
    }
    report::print(lines.join("\n") + "\n")
}

pub fn prune(address: &Utf8Path) -> Result<()> {
    let now = Timestamp::now();
    let events = Events::to_terminal();
    let mut removed = 0;
    for (_, store) in StateStore::all(&open(address)?)? {
        for scope in store.scopes()? {
            match store.prune(&scope, now) {
                Ok(states) => removed += states,
                Err(error) => events.warn(format!("{} is left as it is: {error}", scope.folder())),
            }
        }
    }
    report::print(format!("Removed {}\n", count(removed, "expired state")))
}
