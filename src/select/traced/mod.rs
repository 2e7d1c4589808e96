//! From what the recorder saw to what each test depends on. docs/results.md explains the rules with examples.
//!
//! A [`Program`] is the repository's assemblies in one output folder. `entries` finds where the test framework calls
//! into it, and `keepers` the methods that may leave a result for another test. Each of those opens a scope when it
//! runs. Afterwards `credit` gives each test its own scope, and every other scope that may have worked for it.
//! `digests` says what the items of such a trace hash to in a later build.

mod credit;
mod digests;
mod entries;
mod keepers;
mod links;
mod meaning;
mod memos;
mod program;

pub use self::{
    credit::{Credit, Credits},
    digests::CodeDigests,
    meaning::{Folders, Package, Surroundings},
    program::Program,
};
use self::{entries::Entries, keepers::Keepers};
use crate::{
    carrier::anatomy::Returns,
    formats::{
        probes::{Probe, ProbePlan, ProbedModule, Watch},
        trace::Trace,
    },
    libraries::recording,
    model::test_result::{TestOutcome, TestResult},
};

/// A program, with the methods that have a part to play when it is recorded.
pub struct Analysed<'a> {
    program: Program<'a>,
    entries: Entries,
    keepers: Keepers<'a>,
}

impl<'a> Analysed<'a> {
    pub fn of(program: Program<'a>) -> Self {
        let entries = Entries::of(&program);
        let keepers = Keepers::of(&program, &entries);
        Self { program, entries, keepers }
    }

    /// `paths` are those of the program's assemblies.
    pub fn probe_plan(&self, paths: impl IntoIterator<Item = String>) -> ProbePlan {
        let module = |(assembly, path): (&program::Assembly, String)| ProbedModule {
            path,
            first_id: assembly.first_method,
            method_count: assembly.anatomy.methods.len() as u32,
        };
        let watch = |watch: &Watch<&str>| Watch {
            assembly: watch.assembly.to_owned(),
            owner: watch.owner.to_owned(),
            method: watch.method.to_owned(),
            observation: watch.observation,
            passes: watch.passes,
            is_optional: watch.is_optional,
        };
        ProbePlan {
            modules: self.program.assemblies.iter().zip(paths).map(module).collect(),
            methods: (0..self.program.methods.len() as u32).map(|id| self.probe(id)).collect(),
            watches: recording::WATCHES.iter().map(watch).collect(),
        }
    }

    fn probe(&self, id: u32) -> Probe {
        let mut probe = self.keepers.probes[id as usize];
        probe.flags |= self.entries.flags[id as usize];
        if probe.flags & (Probe::OWNS | Probe::OWNS_IF_FREE) != 0 {
            match self.program.methods[id as usize].effects.returns {
                Returns::Value => {}
                Returns::Task => probe.flags |= Probe::RETURNS_TASK,
                Returns::ValueTask(token) => {
                    probe.flags |= Probe::RETURNS_TASK;
                    probe.boxed_as = token;
                }
                Returns::OtherPromise => probe.flags |= Probe::OUTLIVES_RETURN,
            }
        }
        probe
    }

    /// Whether the probes may be why one of these tests failed.
    pub fn may_have_disturbed(&self, trace: Option<&Trace>, rows: &[TestResult]) -> bool {
        let program = &self.program;
        let may_notice = |&id: &u32| {
            let method = &program.methods[id as usize];
            program.calls(method).any(|callee| {
                recording::may_notice_probes(callee.type_name, callee.name)
                    || method.assembly == program::TEST_ASSEMBLY
                        && recording::measures_time(callee.type_name, callee.name)
            })
        };
        let is_in_doubt = |row: &TestResult| {
            let scopes = trace.into_iter().flat_map(|trace| &trace.scopes);
            let mut own = scopes.filter(|scope| self.test_of(scope) == Some((&row.class, &row.method)));
            recording::may_blame_probes(&row.message) || own.any(|scope| scope.methods.iter().any(may_notice))
        };
        rows.iter().filter(|row| row.outcome == TestOutcome::Failed).any(is_in_doubt)
    }

    /// Whether a build has a method of this name in a test class or its bases.
    pub fn has_method(&self, class: &str, name: &str) -> bool {
        let program = &self.program;
        let mut classes = program.types_named(class).iter().flat_map(|&ty| program.chain(ty));
        classes.any(|ty| program.members_of(ty).any(|member| member.name.name == name))
    }

    /// The class and method that a runner would report for a scope, if it were that of a test.
    fn test_of<'s>(&'s self, scope: &'s crate::formats::trace::TracedScope) -> Option<(&'s str, &'s str)> {
        let member = self.program.member_of(scope.method.filter(|_| scope.has_owned)?)?;
        let class = if scope.class.is_empty() { &self.program.types[member.ty as usize].name } else { &scope.class };
        Some((class, &member.name.name))
    }
}
