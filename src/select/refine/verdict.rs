//! What solving found for one test project.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        carrier::{Carrier, CompiledMember},
        selection::{Selection, TestClass},
    },
    libraries,
};

/// The tests of a project in all its frameworks, and those that reach a change in any.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub classes: BTreeMap<String, TestClass>,
    pub is_complete: bool,
    pub reached: BTreeMap<String, BTreeSet<String>>,
}

impl Verdict {
    /// Joins two frameworks. A test that only one has may be missing from a build.
    pub fn merge(mut self, mut other: Self) -> Self {
        for name in BTreeSet::from_iter(self.classes.keys().chain(other.classes.keys()).cloned()) {
            let [one, two] = [&mut self, &mut other].map(|verdict| verdict.classes.remove(&name).unwrap_or_default());
            let union = |a: &[String], b: &[String]| Vec::from_iter(BTreeSet::from_iter(a.iter().chain(b).cloned()));
            let [in_one, in_two] = [&one, &two].map(|class| BTreeSet::from_iter(&class.methods));
            let lone: Vec<_> = in_one.symmetric_difference(&in_two).map(|&method| method.clone()).collect();
            let class = TestClass {
                name: name.clone(),
                shares_collection: one.shares_collection || two.shares_collection,
                methods: union(&one.methods, &two.methods),
                explicit: one.explicit.iter().filter(|method| two.explicit.contains(method)).cloned().collect(),
                conditional: union(&one.conditional, &lone),
                traits: two.traits.into_iter().chain(one.traits).collect(),
            };
            self.classes.insert(name, class);
        }
        other.reached.into_iter().for_each(|(class, methods)| self.reached.entry(class).or_default().extend(methods));
        Self { is_complete: self.is_complete && other.is_complete, ..self }
    }

    /// Whether a filter can name each listed test, and no other method has an attribute of a package that etp does not
    /// know, which might make it a test.
    pub fn can_stand_for(&self, assembly: &Carrier) -> bool {
        let own: BTreeSet<_> = assembly.types.iter().map(|ty| assembly.spelling(ty.name).0).collect();
        let is_unknown_test = |member: &CompiledMember| {
            let name = assembly.member_name(member.name);
            let marks = member.attributes.iter().filter(|attribute| {
                !attribute.inner && !name.is_field && !name.name.starts_with("get_") && !name.name.starts_with("set_")
            });
            let mut namespaces =
                marks.map(|attribute| assembly.spelling(assembly.member_name(attribute.constructor).owner).0);
            namespaces.any(|namespace| {
                !own.contains(namespace)
                    && !namespace.starts_with("Microsoft.")
                    && !libraries::is_familiar_namespace(namespace)
            }) && !self.classes.keys().any(|class| self.lists(class, &name.name))
        };
        let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_ -".contains(c));
        self.classes.values().all(|class| class.methods.iter().all(is_plain))
            && !assembly.members().any(is_unknown_test)
    }

    pub fn lists(&self, class: &str, method: &str) -> bool {
        self.classes
            .get(class)
            .is_some_and(|class| class.methods.binary_search_by(|own| own.as_str().cmp(method)).is_ok())
    }

    pub fn reaches(&self, class: &str, method: &str) -> bool {
        self.reached.get(class).is_some_and(|methods| methods.contains(method))
    }

    /// The listed tests that a selection covers, as class and method.
    pub fn tests_in<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = (&'a str, &'a str)> {
        let classes: Vec<_> = match &selection.class_name {
            Some(name) => self.classes.get(name).into_iter().collect(),
            None => self.classes.values().collect(),
        };
        let tests = classes
            .into_iter()
            .flat_map(|class| class.methods.iter().map(|method| (class.name.as_str(), method.as_str())));
        tests.filter(|(_, method)| selection.method_name.as_deref().is_none_or(|name| name == *method))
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
        assert_eq!(["Both", "New", "Old", "Spared"].map(|name| merged.reaches("C", name)), [true, false, true, false]);
    }
}
