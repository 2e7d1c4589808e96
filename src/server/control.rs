//! `etp server start` and `etp server stop`. Each says what it found.

use super::Session;
use crate::{report, sys::Result};

pub fn start(session: &Session) -> Result<()> {
    let has_started = super::start(session)?;
    announce(session, if has_started { "has started" } else { "was running already" })
}

pub fn stop(session: &Session) -> Result<()> {
    let has_stopped = super::stop(session)?;
    announce(session, if has_stopped { "has stopped" } else { "was not running" })
}

fn announce(session: &Session, news: &str) -> Result<()> {
    report::print(format!("The server of session {:?} {news}\n", session.name))
}
