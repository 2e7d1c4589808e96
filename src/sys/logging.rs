//! Sends `tracing`'s spans and events to standard error, when the user asks for them.
//!
//! Stages and child processes are at the level `info`, and the steps inside a stage at `debug`.

use std::{env, io, sync::OnceLock};

use tracing_subscriber::{
    EnvFilter, Layer, Registry,
    fmt::{self, format::FmtSpan, time},
    layer::SubscriberExt,
    reload,
    util::SubscriberInitExt,
};

use super::{Error, Result, inert};

const FILTER_VARIABLE: &str = "ETP_LOG";

type Log = Box<dyn Layer<Registry> + Send + Sync>;

/// A process can have only one subscriber, but a server runs many commands. Each one swaps its own log in through this.
static CURRENT_LOG: OnceLock<reload::Handle<Log, Registry>> = OnceLock::new();

/// Sets up the log of one command. Until some command asks for a log there is no subscriber, so spans cost nothing.
pub fn start_logging(verbose: bool) -> Result<()> {
    let directives = if verbose { "debug".to_owned() } else { env::var(FILTER_VARIABLE).unwrap_or_default() };
    let directives = directives.trim();
    if directives.is_empty() && CURRENT_LOG.get().is_none() {
        return Ok(());
    }
    // A filter with no directives lets nothing through.
    let filter = EnvFilter::builder().parse(directives).map_err(|error| {
        Error::usage(format!("{FILTER_VARIABLE} is {directives:?} ({error}); set it to info or debug, or unset it"))
    })?;
    let lines = fmt::layer()
        .with_writer(|| InertStderr)
        .with_timer(time::uptime())
        .with_target(false)
        .with_span_events(FmtSpan::CLOSE)
        .log_internal_errors(false);
    let log = filter.and_then(lines).boxed();
    match CURRENT_LOG.get() {
        Some(current) => current.reload(log).expect("the subscriber lives as long as the process"),
        None => {
            let (layer, current) = reload::Layer::new(log);
            Registry::default().with(layer).init();
            CURRENT_LOG.get_or_init(|| current);
        }
    }
    Ok(())
}

/// The log has file names in it. It is handed one whole entry at a time.
struct InertStderr;

impl io::Write for InertStderr {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(inert(&String::from_utf8_lossy(entry)).as_bytes())?;
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Whether the current command writes a log, which a progress line would garble.
pub fn is_logging() -> bool {
    tracing::level_filters::LevelFilter::current() >= tracing::Level::INFO
}
