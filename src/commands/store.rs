//! `etp store inspect` and `etp store prune`: look after what `--store` keeps.

use jiff::Timestamp;

use crate::{
    pipeline::Events,
    report::{self, count},
    reuse::{
        green_states::{StateList, StoredResults, has_expired},
        shared_store::{Entry, Objects, SharedStore},
    },
    sys::Result,
};

pub fn inspect(address: &str) -> Result<()> {
    let store = SharedStore::open(address)?;
    let now = Timestamp::now();
    let mut text = String::new();
    let mut last_repository = None;
    for ((repository, scope), entries) in store.contents()? {
        if last_repository.replace(repository.clone()).as_ref() != Some(&repository) {
            text += &format!("{repository}\n");
        }
        let kilobytes = entries.iter().map(|entry| entry.size).sum::<u64>().div_ceil(1024);
        let about = describe(&StateList::new(&store, &repository, &scope), now).unwrap_or_else(|it| it.to_string());
        let about = about + &describe_results(&store.objects(&repository, &scope), &entries, now);
        text += &format!("  {}: {about} ({}, {kilobytes} KB)\n", scope.folder(), count(entries.len(), "object"));
    }
    report::print(if text.is_empty() { format!("{address} holds nothing of etp's\n") } else { text })
}

fn describe(list: &StateList, now: Timestamp) -> Result<String> {
    let states = list.read()?.states;
    let Some(newest) = states.first() else { return Ok("no green state".to_owned()) };
    let expired = states.iter().filter(|state| has_expired(state, now)).count();
    let all = count(states.len(), "green state");
    Ok(format!("{all}, {expired} expired; the newest is of run {}, at {:.0}", newest.run, newest.created_at_utc))
}

/// Empty if the scope has none.
fn describe_results(objects: &Objects, entries: &[Entry], now: Timestamp) -> String {
    let mut tests = 0;
    for stored in entries.iter().filter_map(|entry| StoredResults::named(objects.clone(), &entry.name)) {
        match stored.read(now) {
            Ok(results) => tests += results.test_count(),
            Err(error) => return format!("; {error}"),
        }
    }
    if tests == 0 { String::new() } else { format!("; results of {}", count(tests, "test")) }
}

pub fn prune(address: &str) -> Result<()> {
    let store = SharedStore::open(address)?;
    let now = Timestamp::now();
    let events = Events::to_terminal();
    let mut removed = 0;
    for ((repository, scope), entries) in store.contents()? {
        match StateList::new(&store, &repository, &scope).prune(&entries, now) {
            Ok(states) => removed += states,
            Err(error) => events.warn(format!("{} of {repository} is not pruned: {error}", scope.folder())),
        }
    }
    report::print(format!("Removed {}\n", count(removed, "expired state")))
}
