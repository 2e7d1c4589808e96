//! What solving found for one test project.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        carrier::{Attribute, Carrier},
        selection::{Selection, TestClass},
    },
    libraries,
    model::TestId,
};

/// The tests of a project in all its frameworks, and those that reach a change in any.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub classes: BTreeMap<String, TestClass>,
    pub is_complete: bool,
    pub reached: BTreeMap<String, BTreeSet<String>>,
}

impl Verdict {
    /// Joins the verdicts of two target frameworks. A test that only one of them has becomes conditional.
    pub fn merge(mut self, mut other: Self) -> Self {
        for name in BTreeSet::from_iter(self.classes.keys().chain(other.classes.keys()).cloned()) {
            let one = self.classes.remove(&name).unwrap_or_default();
            let two = other.classes.remove(&name).unwrap_or_default();
            let union = |a: &[String], b: &[String]| Vec::from_iter(BTreeSet::from_iter(a.iter().chain(b).cloned()));
            let [in_one, in_two] = [&one, &two].map(|class| BTreeSet::from_iter(&class.methods));
            let lone: Vec<_> = in_one.symmetric_difference(&in_two).map(|&method| method.clone()).collect();
            let class = TestClass {
                name: name.clone(),
                shares_collection: one.shares_collection || two.shares_collection,
                shares_order: one.shares_order || two.shares_order,
                is_ordered: one.is_ordered || two.is_ordered,
                methods: union(&one.methods, &two.methods),
                explicit: one.explicit.iter().filter(|method| two.explicit.contains(method)).cloned().collect(),
                conditional: union(&one.conditional, &lone),
                traits: two.traits.into_iter().chain(one.traits).collect(),
            };
            self.classes.insert(name, class);
        }
        for (class, methods) in other.reached {
            self.reached.entry(class).or_default().extend(methods);
        }
        Self { is_complete: self.is_complete && other.is_complete, ..self }
    }

    /// Whether the listed tests can replace a selection of the whole assembly. A filter must be able to name each of
    /// them, and the assembly must have no other method that might be a test.
    pub fn can_stand_for(&self, assembly: &Carrier) -> bool {
        let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_ -".contains(c));
        self.classes.values().all(|class| class.methods.iter().all(is_plain)) && !self.may_lack_a_test_of(assembly)
    }

    /// An attribute from a package that etp does not know might make a method a test.
    fn may_lack_a_test_of(&self, assembly: &Carrier) -> bool {
        let own_namespaces: BTreeSet<_> = assembly.types.iter().map(|ty| assembly.spelling(ty.name).0).collect();
        let is_unknown = |attribute: &Attribute| {
            let namespace = assembly.member_key(attribute.constructor).namespace;
            !attribute.inner
                && !own_namespaces.contains(namespace)
                && !namespace.starts_with("Microsoft.")
                && !libraries::is_familiar_namespace(namespace)
        };
        assembly.members().any(|member| {
            let name = assembly.member_name(member.name);
            let is_method = !name.is_field && !name.name.starts_with("get_") && !name.name.starts_with("set_");
            is_method
                && member.attributes.iter().any(is_unknown)
                && !self.classes.keys().any(|class| self.lists(class, &name.name))
        })
    }

    pub fn lists(&self, class: &str, method: &str) -> bool {
        self.classes
            .get(class)
            .is_some_and(|class| class.methods.binary_search_by(|own| own.as_str().cmp(method)).is_ok())
    }

    pub fn reaches(&self, test: &TestId) -> bool {
        self.reached.get(&test.class).is_some_and(|methods| methods.contains(&test.method))
    }

    /// The listed tests that a selection covers.
    pub fn tests_in(&self, selection: &Selection) -> Vec<TestId> {
        let classes: Vec<_> = match &selection.class_name {
            Some(name) => self.classes.get(name).into_iter().collect(),
            None => self.classes.values().collect(),
        };
        let mut tests = Vec::new();
        for class in classes {
            for method in &class.methods {
                if selection.method_name.as_ref().is_none_or(|selected| selected == method) {
                    tests.push(TestId::new(&selection.project_path, &class.name, method));
                }
            }
        }
        tests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(methods: &[&str], reached: &[&str]) -> Verdict {
        let class = TestClass {
            name: "C".into(),
            methods: methods.iter().map(|&name| name.into()).collect(),
            ..TestClass::default()
        };
        let reached = [("C".into(), reached.iter().map(|&name| name.into()).collect())].into();
        Verdict { classes: [("C".into(), class)].into(), is_complete: true, reached }
    }

    #[test]
    fn a_test_that_reaches_a_change_in_one_framework_stays_in_all() {
        let merged =
            verdict(&["Both", "Old", "Spared"], &["Old"]).merge(verdict(&["Both", "New", "Spared"], &["Both"]));
        assert_eq!(merged.classes["C"].methods, ["Both", "New", "Old", "Spared"]);
        assert_eq!(merged.classes["C"].conditional, ["New", "Old"]);
        assert_eq!(
            ["Both", "New", "Old", "Spared"].map(|name| merged.reaches(&TestId::new(&"P".into(), "C", name))),
            [true, false, true, false]
        );
    }
}
