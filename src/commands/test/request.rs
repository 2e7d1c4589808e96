//! Turns test names and earlier failures into a selection, which then stands in for the plan of the changes.

use std::collections::BTreeSet;

use crate::{
    formats::{
        Reason,
        inputs::InputReason,
        selection::{Selection, TestProject, name_in_id},
    },
    model::{RepoPath, TestId, test_filter::TestFilter, test_result::TestResult},
    run::results::split_name,
    sys::{Error, Result},
};

#[derive(Debug, Default)]
pub struct Request {
    tests: BTreeSet<TestId>,
    projects: BTreeSet<RepoPath>,
    /// The names that fit no listed test. The runners look for them in the projects whose tests cannot be listed.
    unlisted_names: Vec<String>,
}

impl Request {
    /// A full name asks for that one test. Any other text asks for the tests whose full names hold it.
    pub fn add_name(&mut self, inventory: &[TestProject], typed: &str) -> Result<()> {
        let name = without_arguments(name_in_id(typed.trim()));
        let wanted = comparable(&name);
        if wanted.is_empty() || wanted.contains(char::is_control) {
            return Err(Error::usage(format!("{typed:?} is no name of a test; `etp test --all --list` shows them")));
        }
        let mut found = Vec::from_iter(inventory.iter().flat_map(TestProject::tests));
        found.retain(|test| comparable(&test.to_string()).contains(&wanted));
        if found.iter().any(|test| test.to_string() == name) {
            found.retain(|test| test.to_string() == name);
        }
        if !found.is_empty() {
            self.tests.extend(found);
            return Ok(());
        }
        let unlisted = Vec::from_iter(inventory.iter().filter(|project| !project.inventory_complete));
        if unlisted.is_empty() {
            return Err(no_such_test(typed));
        }
        self.projects.extend(unlisted.into_iter().map(|project| project.path.clone()));
        self.unlisted_names.push(name);
        Ok(())
    }

    /// A test that has been deleted since is passed over. Where that cannot be told, its project runs.
    /// Without a method it is the whole class, and without a class the whole project.
    pub fn add(
        &mut self,
        inventory: &[TestProject],
        project: &RepoPath,
        class: Option<&String>,
        method: Option<&String>,
    ) {
        let Some(project) = inventory.iter().find(|listed| listed.path == *project) else { return };
        let mut found = Vec::new();
        for listed in project.classes.iter().filter(|listed| Some(&listed.name) == class) {
            let methods = listed.methods.iter().filter(|&it| method.is_none_or(|method| method == it));
            found.extend(methods.map(|method| TestId::new(&project.path, &listed.name, method)));
        }
        let may_be_unlisted = !project.inventory_complete && (found.is_empty() || method.is_none());
        if class.is_none() || may_be_unlisted {
            self.projects.insert(project.path.clone());
        }
        self.tests.extend(found);
    }

    /// In the order of a manifest.
    pub fn selections(&self, reason: InputReason) -> Vec<Selection> {
        let reasons = || vec![Reason::from(reason)];
        let projects = self.projects.iter().map(|project| Selection::project(project.clone(), reasons()));
        let tests = self.tests.iter().filter(|test| !self.projects.contains(&test.project));
        let mut selections =
            Vec::from_iter(projects.chain(tests.map(|test| Selection::method(test.clone(), reasons()))));
        selections.sort_by(|one, other| one.project_path.cmp(&other.project_path));
        selections
    }

    /// The projects that may hold more tests of the same names.
    pub fn unsearched<'a>(&self, inventory: &'a [TestProject]) -> Vec<&'a RepoPath> {
        let unlisted = inventory.iter().filter(|project| !project.inventory_complete).map(|project| &project.path);
        unlisted.filter(|&project| !self.projects.contains(project)).collect()
    }

    /// Adds to the user's filter the names that the runners must look for.
    pub fn narrow(&self, filter: Option<TestFilter>) -> Option<TestFilter> {
        if self.unlisted_names.is_empty() {
            return filter;
        }
        let listed = self.tests.iter().map(TestId::to_string);
        let names = TestFilter::any_name(&Vec::from_iter(listed.chain(self.unlisted_names.iter().cloned())));
        Some(match filter {
            Some(filter) => filter.and(names),
            None => names,
        })
    }

    /// Refuses a name that the runners did not find either.
    pub fn require_found(&self, rows: &[&TestResult]) -> Result<()> {
        for name in &self.unlisted_names {
            let wanted = comparable(name);
            if !rows.iter().any(|row| comparable(&row.full_name()).contains(&wanted)) {
                return Err(no_such_test(name));
            }
        }
        Ok(())
    }
}

fn no_such_test(name: &str) -> Error {
    let file = RepoPath::new(name);
    if file.has_extension("cs") {
        return Error::usage(format!(
            "tests are chosen by name, and not by file: `etp test {}` runs a class of that name, and `etp why {name}` \
             lists the tests that reach the file",
            file.file_stem()
        ));
    }
    Error::usage(format!("no test's name holds {name:?}; `etp test --all --list` shows the names"))
}

/// A name that was copied from a failure has the arguments of one case.
fn without_arguments(name: &str) -> String {
    if !name.ends_with(')') {
        return name.to_owned();
    }
    match split_name(name) {
        ("", method) => method.to_owned(),
        (class, method) => TestId::qualified_name(class, method),
    }
}

/// People write a nested class with a dot, and runners with a plus.
fn comparable(name: &str) -> String {
    name.to_lowercase().replace('+', ".")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::selection::TestClass;

    fn listed() -> TestProject {
        let class = |name: &str| TestClass {
            name: name.into(),
            methods: vec!["Add".into(), "AddMore".into()],
            ..TestClass::default()
        };
        let classes = vec![class("Shop.Cart"), class("Shop.Cart+Inner")];
        TestProject { path: "A".into(), inventory_complete: true, classes, ..TestProject::default() }
    }

    fn asked(inventory: &[TestProject], name: &str) -> Result<Vec<String>> {
        let mut request = Request::default();
        request.add_name(inventory, name)?;
        Ok(request
            .selections(InputReason::ForcedFull)
            .iter()
            .map(|selected| name_in_id(&selected.id).replace("()", ""))
            .collect())
    }

    #[test]
    fn a_full_name_is_one_test_and_a_part_is_all_that_hold_it() {
        let asked = |name| asked(&[listed()], name).unwrap();
        for one in ["Shop.Cart.Add", "method:Shop.Cart.Add()", "Shop.Cart.Add(text: \"a.b\")"] {
            assert_eq!(asked(one), ["Shop.Cart.Add"]);
        }
        assert_eq!(asked("cart.inner"), ["Shop.Cart+Inner.Add", "Shop.Cart+Inner.AddMore"]);
        assert_eq!(asked("More"), ["Shop.Cart.AddMore", "Shop.Cart+Inner.AddMore"]);
    }

    #[test]
    fn a_name_of_no_listed_test_is_left_to_the_runners_or_refused() {
        let unlisted = TestProject { path: "B".into(), ..TestProject::default() };
        assert_eq!(asked(&[listed(), unlisted], "Removes").unwrap(), ["B"]);
        for name in ["Removes", " "] {
            assert!(asked(&[listed()], name).unwrap_err().to_string().contains("--list"));
        }
        let of_file = asked(&[listed()], "tests/Cart.cs").unwrap_err().to_string();
        assert!(of_file.contains("`etp test Cart`"), "{of_file}");
    }
}
