//! Which selected tests a report lacks. Several runners exit 0 when a filter matches nothing.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use camino::Utf8Path;

use super::declared::Declared;
use crate::{
    formats::{
        execution::{Excuse, ExcusedTest},
        partitions::{ClassScope, Fragment},
    },
    model::{TestId, project::TestFramework, test_result::TestResult},
};

pub struct Comparison<'a> {
    pub fragment: &'a Fragment,
    pub module: &'a Utf8Path,
    /// The same project's assemblies for its other frameworks.
    pub siblings: &'a [&'a Utf8Path],
    pub has_user_filter: bool,
}

impl Comparison<'_> {
    /// The selected tests that the report lacks: those that should have run, and those with an excuse.
    pub fn absent(&self, results: &[TestResult]) -> (Vec<String>, Vec<ExcusedTest>) {
        let mut reported = HashMap::<_, HashSet<_>>::new();
        for result in results {
            reported.entry(result.class.as_str()).or_default().insert(result.method.as_str());
        }
        let mut missing = Vec::new();
        let mut excused = Vec::new();
        let compiled = OnceCell::new();
        for class in &self.fragment.classes {
            let ran = reported.get(class.name.as_str());
            let methods = class.methods.iter().filter(|method| ran.is_none_or(|ran| !ran.contains(method.as_str())));
            // A class whose methods are not listed is missing as a whole, if none of its tests ran.
            let itself = (class.methods.is_empty() && ran.is_none()).then_some(None);
            for method in methods.map(Some).chain(itself) {
                let name = method.map_or(class.name.clone(), |method| TestId::qualified_name(&class.name, method));
                match self.excuse(class, method, &compiled) {
                    Some(reason) => excused.push(ExcusedTest { name, reason }),
                    None => missing.push(name),
                }
            }
        }
        (missing, excused)
    }

    /// Whether a full run might find none of the fragment's tests either.
    pub fn may_be_empty(&self) -> bool {
        self.has_user_filter || self.fragment.may_be_empty && !Declared::read(self.module).has_any_plain_test()
    }

    /// How many tests the runner must report, at the least.
    pub fn fewest_tests(&self) -> usize {
        let classes = self.fragment.classes.iter().filter(|_| !self.has_user_filter);
        classes.map(|class| class.methods.len().saturating_sub(class.conditional.len())).sum()
    }

    /// Why a full run would not run the test either, or without a method any test of the class.
    /// `compiled` caches what the assemblies declare: first this fragment's, then its siblings.
    fn excuse(
        &self,
        class: &ClassScope,
        method: Option<&String>,
        compiled: &OnceCell<Vec<Declared>>,
    ) -> Option<Excuse> {
        let compiled =
            compiled.get_or_init(|| [self.module].iter().chain(self.siblings).map(|it| Declared::read(it)).collect());
        let own = &compiled[0];
        let others = &compiled[1..];
        let is_conditional = method.map_or(class.may_be_empty, |method| class.conditional.contains(method));
        if is_conditional && !own.has_plain_test(&class.name, method) {
            Some(Excuse::NotCompiled)
        } else if self.has_user_filter && own.may_have(&class.name, method) {
            Some(Excuse::UserFilter)
        } else if others.iter().any(|other| own.lacks_test_of(other, &class.name, method)) {
            // A project file may leave a source file out of some frameworks.
            Some(Excuse::NotCompiled)
        } else {
            // NUnit leaves no trace of a method whose source of cases is empty.
            let is_nunit = self.fragment.runner.framework == TestFramework::NUnit;
            (is_nunit && own.may_have_no_cases(&class.name, method)).then_some(Excuse::NoCases)
        }
    }
}
