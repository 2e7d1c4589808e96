//! `etp test --list`: the tests that would run, as their sources show them.

use std::collections::BTreeSet;

use crate::{
    formats::{
        scope::{Held, Scope},
        selection::{SelectionManifest, TestClass, TestProject},
    },
    model::{
        TestId,
        project::TestFramework,
        test_filter::{TestFacts, TestFilter},
    },
    pipeline::Events,
    report,
    sys::Result,
};

/// Prints each test's full name on a line. The selection must list the classes of every test project.
pub fn list(selection: &SelectionManifest, filter: Option<&TestFilter>, events: &Events) -> Result<()> {
    let scope = Scope::of(selection);
    let selected = BTreeSet::from_iter(selection.selections.iter().map(|selected| &selected.project_path));
    let mut lines = String::new();
    for project in selection.test_projects.iter().filter(|project| selected.contains(&project.path)) {
        if !project.inventory_complete {
            events.warn(format!("{} may have more tests than its source shows", project.path));
        }
        for class in &project.classes {
            for method in class.methods.iter().filter(|method| !class.explicit.contains(method)) {
                let test = TestId::new(&project.path, &class.name, method);
                let is_allowed = filter.is_none_or(|filter| allows(filter, project, class, method));
                if is_allowed && scope.holds(&test) == Held::Yes {
                    lines += &format!("{test}\n");
                }
            }
        }
    }
    if lines.is_empty() {
        events.note(if filter.is_some() { "No selected test matches the filter." } else { "No test is selected." });
    }
    report::print(lines)
}

fn allows(filter: &TestFilter, project: &TestProject, class: &TestClass, method: &String) -> bool {
    let runner = project.targets.iter().find_map(|target| target.runner);
    let framework = runner.map_or(TestFramework::Other, |runner| runner.framework);
    let labels = class.traits.iter().filter(|(_, methods)| methods.binary_search(method).is_ok());
    filter.matches(&TestFacts {
        framework,
        class: &class.name,
        method,
        display_name: &TestId::qualified_name(&class.name, method),
        traits: labels.filter_map(|(label, _)| label.split_once('=')).collect(),
    })
}
