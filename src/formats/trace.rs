//! What the recorder saw in the processes of one test command. Methods have the ids of its `ProbePlan`.

use super::probes::Observation;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub scopes: Vec<TracedScope>,
    pub observed: Vec<Observed>,
}

/// All that ran, and was observed, below one method.
#[derive(Clone, Debug, Default)]
pub struct TracedScope {
    /// None for what the test framework did by itself.
    pub method: Option<u32>,
    /// The class of `this`, where the probe asked for it. For a keeper, see [`Self::is_by_maker`].
    pub class: String,
    /// Whether the framework called the method, and no other scope was credited with its work.
    pub has_owned: bool,
    /// Whether work that it started went on after it had ended.
    pub has_run_late: bool,
    /// Whether a call of it threw, or never ended.
    pub is_unfinished: bool,
    /// When it first began and last ended, by a clock that all processes share.
    pub period: (i64, i64),
    pub methods: Vec<u32>,
    /// Indices into [`Trace::observed`].
    pub observed: Vec<u32>,
    /// How many of each, from the first on, are surely its own. The rest had no known caller, and happened while other
    /// scopes were under way too.
    pub sure_methods: usize,
    pub sure_observed: usize,
}

impl TracedScope {
    /// Whether it is the work of a keeper on the objects that the tests of `class` have made. Only those who use such an
    /// object depend on it, and they have observed that.
    pub fn is_by_maker(&self) -> bool {
        !self.has_owned && !self.class.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observed {
    pub kind: Observation,
    /// The full path of a file or an assembly, or a name.
    pub subject: String,
    /// In an assembly, the token of a type or the name of a resource. For a translation, the culture.
    pub detail: String,
}
