//! Ctrl-C and its kin. They end etp at once, unless it has child processes to end first.

use std::sync::{
    Arc, LazyLock, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use signal_hook::{consts, flag};

struct Signals {
    received: Arc<AtomicBool>,
    fatal: Arc<AtomicBool>,
    deferrals: Mutex<usize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { received: Arc::default(), fatal: Arc::new(true.into()), deferrals: Mutex::new(0) };
    for signal in consts::TERM_SIGNALS.iter().copied().chain(hangup()) {
        flag::register_conditional_default(signal, signals.fatal.clone())
            .and_then(|_| flag::register(signal, signals.received.clone()))
            .expect("these signals can be caught");
    }
    signals
});

/// Whether a signal came while child processes ran. It stays set, since etp should then end.
pub fn interrupted() -> bool {
    SIGNALS.received.load(Ordering::Relaxed)
}

/// While one exists, a signal only sets `interrupted`.
pub(super) struct Deferral(());

impl Deferral {
    pub(super) fn begin() -> Self {
        count(|deferrals| deferrals + 1);
        Self(())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        count(|deferrals| deferrals - 1);
    }
}

fn count(change: fn(usize) -> usize) {
    let mut deferrals = SIGNALS.deferrals.lock().unwrap_or_else(PoisonError::into_inner);
    *deferrals = change(*deferrals);
    SIGNALS.fatal.store(*deferrals == 0, Ordering::SeqCst);
}

/// SIGHUP, unless `nohup` has turned it off.
#[cfg(unix)]
fn hangup() -> Option<i32> {
    // SAFETY: `sigaction` is plain data, and with no new action the call only reads the current one.
    let current = unsafe {
        let mut current = std::mem::zeroed::<libc::sigaction>();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current
    };
    (current.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hangup() -> Option<i32> {
    None
}
