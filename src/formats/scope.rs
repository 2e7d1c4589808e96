//! Whether a list of selections holds a test, as a runner's report names it.

use std::collections::{HashMap, HashSet};

use super::selection::{Selection, SelectionManifest, TestProject};
use crate::model::{RepoPath, TestId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Yes,
    No,
    /// The name fits several tests, and only some of them are selected.
    Unknown,
}

#[derive(Default)]
pub struct Scope<'a> {
    projects: HashMap<&'a RepoPath, ProjectScope<'a>>,
    by_assembly: HashMap<String, Vec<&'a RepoPath>>,
    by_class: HashMap<String, Vec<&'a RepoPath>>,
    /// The answer for a class that no project lists.
    unlisted: Option<Held>,
}

#[derive(Default)]
struct ProjectScope<'a> {
    is_whole: bool,
    classes: HashMap<String, ClassScope<'a>>,
}

#[derive(Default)]
struct ClassScope<'a> {
    is_whole: bool,
    selected: HashSet<&'a str>,
    listed: HashSet<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn of(manifest: &'a SelectionManifest) -> Self {
        Self::new(&manifest.test_projects, &manifest.selections)
    }

    pub fn new(inventory: &'a [TestProject], selections: &'a [Selection]) -> Self {
        let mut scope = Self::default();
        for project in inventory {
            scope.list(project);
        }
        for selection in selections {
            scope.select(selection);
        }
        let partly_listed = inventory.iter().filter(|project| !project.inventory_complete);
        scope.unlisted = agreed(partly_listed.map(|project| scope.holds_in(&project.path, "", "")));
        scope
    }

    fn list(&mut self, project: &'a TestProject) {
        let assemblies = project.targets.iter().map(|target| target.assembly.file_stem().to_lowercase());
        for assembly in HashSet::<_>::from_iter(assemblies) {
            self.by_assembly.entry(assembly).or_default().push(&project.path);
        }
        let classes = &mut self.projects.entry(&project.path).or_default().classes;
        for class in &project.classes {
            self.by_class.entry(dotted(&class.name)).or_default().push(&project.path);
            classes.entry(dotted(&class.name)).or_default().listed.extend(class.methods.iter().map(String::as_str));
        }
    }

    fn select(&mut self, selection: &'a Selection) {
        let project = self.projects.entry(&selection.project_path).or_default();
        let Some(class) = &selection.class_name else {
            project.is_whole = true;
            return;
        };
        let class = project.classes.entry(dotted(class)).or_default();
        match &selection.method_name {
            Some(method) => {
                class.selected.insert(method.trim_end_matches("()"));
            }
            None => class.is_whole = true,
        }
    }

    pub fn holds(&self, test: &TestId) -> Held {
        self.holds_in(&test.project, &test.class, &test.method)
    }

    fn holds_in(&self, project: &RepoPath, class: &str, method: &str) -> Held {
        let Some(project) = self.projects.get(project) else { return Held::No };
        let method = method.trim_end_matches("()");
        match project.classes.get(&dotted(class)) {
            _ if project.is_whole => Held::Yes,
            None => Held::No,
            Some(class) if class.is_whole || class.selected.contains(method) => Held::Yes,
            Some(class) if class.selected.is_empty() || class.listed.contains(method) => Held::No,
            // NUnit's TRX has display names, which need not show the method.
            Some(_) => Held::Unknown,
        }
    }

    /// Whether all of a class is selected, or without one all of the project, listed or not.
    pub fn holds_whole(&self, project: &RepoPath, class: Option<&str>) -> bool {
        self.projects.get(project).is_some_and(|project| {
            project.is_whole
                || class.and_then(|class| project.classes.get(&dotted(class))).is_some_and(|it| it.is_whole)
        })
    }

    /// For a test of which only the project is known, or not even that.
    pub fn holds_some_test_of(&self, project: Option<&RepoPath>) -> Held {
        let held =
            |project: &ProjectScope| match project.classes.values().any(|it| it.is_whole || !it.selected.is_empty()) {
                _ if project.is_whole => Held::Yes,
                true => Held::Unknown,
                false => Held::No,
            };
        match project {
            Some(project) => self.projects.get(project).map(held),
            None => agreed(self.projects.values().map(held)),
        }
        .unwrap_or(Held::No)
    }

    /// For a test whose project is not known. `assembly` may be empty. Also gives the project, if only one fits.
    pub fn find(&self, assembly: &str, class: &str, method: &str) -> (Option<&'a RepoPath>, Held) {
        let of_class = self.by_class.get(&dotted(class)).map_or(&[][..], Vec::as_slice);
        let mut fitting = of_class.to_vec();
        if !assembly.is_empty() {
            let of_assembly = self.by_assembly.get(&assembly.to_lowercase()).map_or(&[][..], Vec::as_slice);
            fitting.retain(|project| of_assembly.contains(project));
            if fitting.is_empty() {
                fitting = if of_assembly.is_empty() { of_class } else { of_assembly }.to_vec();
            }
        }
        let held = agreed(fitting.iter().map(|project| self.holds_in(project, class, method)));
        let held = held.or(self.unlisted.filter(|_| assembly.is_empty())).unwrap_or(Held::No);
        (fitting.first().copied().filter(|_| fitting.len() == 1), held)
    }
}

/// Reports differ in how they write a nested class.
fn dotted(class: &str) -> String {
    class.replace('+', ".")
}

fn agreed(answers: impl Iterator<Item = Held>) -> Option<Held> {
    answers.reduce(|one, other| if one == other { one } else { Held::Unknown })
}

/// Every listed test of these projects.
pub fn listed(inventory: &[TestProject]) -> impl Iterator<Item = TestId> {
    inventory.iter().flat_map(TestProject::tests)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{formats::selection::TestClass, model::project::Target};

    fn project(name: &str, listed: Option<&str>) -> TestProject {
        let class =
            |name: &str| TestClass { name: name.into(), methods: vec!["M".into(), "N".into()], ..TestClass::default() };
        TestProject {
            path: RepoPath::new(name),
            targets: vec![Target { assembly: RepoPath::new(&format!("bin/{name}.dll")), ..Target::default() }],
            inventory_complete: listed.is_some(),
            classes: listed.map(class).into_iter().collect(),
            ..TestProject::default()
        }
    }

    #[test]
    fn a_name_is_held_only_if_every_test_that_fits_it_is() {
        let inventory = [project("A", Some("C+D")), project("B", Some("C+D")), project("Whole", None)];
        let selections = [
            Selection::method(TestId::new(&"A".into(), "C+D", "M()"), Vec::new()),
            Selection::project("Whole".into(), Vec::new()),
        ];
        let scope = Scope::new(&inventory, &selections);
        let held = |assembly, class, method| scope.find(assembly, class, method).1;

        assert_eq!([held("a", "C.D", "M"), held("Whole", "C+D", "N"), held("", "Unlisted", "M")], [Held::Yes; 3]);
        assert_eq!([held("A", "C+D", "N"), held("B", "C+D", "M"), held("Foreign", "Unlisted", "M")], [Held::No; 3]);
        assert_eq!([held("", "C+D", "M"), held("A", "C+D", "a display name")], [Held::Unknown; 2]);
        let of_projects = ["Whole", "A", "B"].map(|name| scope.holds_some_test_of(Some(&name.into())));
        assert_eq!(
            (of_projects, scope.holds_some_test_of(None)),
            ([Held::Yes, Held::Unknown, Held::No], Held::Unknown)
        );
    }
}
