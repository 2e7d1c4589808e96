//! `etp build-output-store`: fills, lists and trims a store of compiler outputs.

use camino::Utf8Path;

use super::Answer;
use crate::{
    build::reuse::OutputStore,
    commands::output,
    formats::{build_outputs::OutputPublication, publication::ItemReason},
    report,
    reuse::build_outputs::{self, Destination},
    sys::Result,
};

/// Adds the compiler outputs of a certified run. With `allow_unbound`, the run needs no publication intent.
pub fn publish(run_root: &Utf8Path, destination: Destination, allow_unbound: bool) -> Result<Answer> {
    let publication = match build_outputs::publish_run(run_root, destination, allow_unbound)? {
        Ok(publication) => publication,
        Err(reason) => return decline(reason),
    };
    output::print(&publication)?;
    Ok(if publication.failures.is_empty() { Answer::Accepted } else { Answer::Incomplete })
}

pub fn inspect(store: &Utf8Path) -> Result<Answer> {
    output::print(&OutputStore::at(store).inspect()?)?;
    Ok(Answer::Accepted)
}

/// Removes the entries that were used longest ago, until the rest fit.
pub fn prune(store: &Utf8Path, max_bytes: u64) -> Result<Answer> {
    output::print(&OutputStore::at(store).prune(max_bytes)?)?;
    Ok(Answer::Accepted)
}

fn decline(reason: ItemReason) -> Result<Answer> {
    report::tell(format!(
        "refused: only a certified run that was built with --build-output-reuse and finalized with --defer-publication \
         may publish [{reason}]"
    ));
    output::print(&OutputPublication { reason_codes: vec![reason], ..OutputPublication::default() })?;
    Ok(Answer::Declined)
}
