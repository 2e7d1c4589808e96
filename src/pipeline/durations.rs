//! How long tests took in earlier runs. That only balances a run, so a history that cannot be read stops nothing.

use camino::Utf8Path;

use super::Context;
use crate::{
    formats::{durations::Durations, partitions::PartitionManifest, selection::SelectionManifest},
    run::{
        Execution,
        durations::{self, Observer},
    },
    sys::{self, Encoding},
};

/// The key and the name of the durations that are kept in the cache.
const LEARNED: &str = "durations.mpack";

/// The durations in a file that the user named. None, with a warning, if it cannot be read.
pub fn read(context: &Context, file: Option<&Utf8Path>) -> Option<Durations> {
    match durations::read_history(file?) {
        Ok(history) => Some(history),
        Err(error) => {
            context.events.warn(format!("the duration baseline is not used: {error}"));
            None
        }
    }
}

/// What [`learn`] has kept on this machine.
pub fn recall(context: &Context) -> Durations {
    let kept = context.cache.get_bytes(&LEARNED);
    kept.and_then(|bytes| sys::decode_document(LEARNED.into(), &bytes).ok()).unwrap_or_default()
}

/// Blends what an execution measured into `history`, and keeps the result in the cache.
pub fn learn(
    context: &Context,
    history: Durations,
    selection: &SelectionManifest,
    partitions: &PartitionManifest,
    execution: &Execution,
) {
    let mut observer = Observer::default();
    for fragment in execution.receipt.fragments() {
        let rows = &execution.results[&fragment.id];
        observer.tests(&fragment.project_path, rows, false);
        if let Some(attempt) = fragment.attempts.last() {
            observer.process(&fragment.id, attempt, rows);
        }
    }
    observer.calibrate();
    observer.attribute(partitions, Some(selection), &history);
    let learned = durations::merge(history, observer.finish(), durations::DEFAULT_ALPHA);
    context.cache.put_bytes(&LEARNED, &sys::encode_document(Encoding::of(LEARNED.into()), &learned));
}
