//! `etp workflow affected-tests publish`: publishes what a finalized run deferred, and prints the log of it.

use super::Answer;
use crate::{
    commands::{output, workflow::publish},
    report,
    sys::Result,
};

pub fn publish(options: &publish::Options) -> Result<Answer> {
    let log = publish::publish(options)?;
    output::print(&log)?;
    let unsettled = Vec::from_iter(log.unsettled().map(|attempt| attempt.item.code()));
    if unsettled.is_empty() {
        return Ok(Answer::Accepted);
    }
    report::tell(format!("Not published: {}. Mend the cause, then publish again.", unsettled.join(", ")));
    Ok(Answer::Incomplete)
}
