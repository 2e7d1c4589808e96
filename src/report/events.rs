//! What the stages tell as they go. [`Terminal`](super::terminal::Terminal) shows it to a person, and
//! [`CiLog`](super::ci_log::CiLog) writes it as lines that a script can read.

use camino::Utf8Path;

use super::{
    run_events::{Field, RunEvent},
    verdict::Verdict,
};
use crate::formats::{
    refinement::RefinementReceipt,
    workflow::{BuildStep, Phase, PhaseTiming},
};

/// Hears events from several threads.
pub trait Listener: Send + Sync {
    fn hear(&self, event: &Event);
}

pub enum Event<'a> {
    /// Something went wrong, and the command goes on.
    Warning {
        text: &'a str,
    },
    /// News in words, for whoever reads along.
    Note {
        text: &'a str,
    },
    /// A named fact with its values, for scripts.
    Milestone {
        name: &'a str,
        fields: &'a [Field<'a>],
    },
    PhaseStart {
        phase: Phase,
    },
    PhaseEnd {
        timing: &'a PhaseTiming,
        succeeded: bool,
    },
    BuildStart {
        roots: usize,
    },
    BuildEnd {
        step: &'a BuildStep,
        /// How many projects were compiled, if the step did without MSBuild.
        compiled: Option<usize>,
        log: &'a Utf8Path,
    },
    Narrowed {
        receipt: &'a RefinementReceipt,
    },
    ExecutionStart {
        /// How many test processes are to run.
        fragments: usize,
        /// How many selected tests are not started, since a full run leaves them out too.
        explicit_tests: usize,
    },
    /// From the test processes.
    Run(&'a RunEvent<'a>),
    /// The last event of a command that builds and tests.
    Concluded(&'a Verdict<'a>),
}
