//! What runs of each project: the selection without overlaps and explicit tests, widened only as the settings ask.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, cost::Costs, filter, shorten};
use crate::{
    formats::{
        Reason,
        partitions::{PartitionReason, Weight},
        selection::{Selection, SelectionKind, SelectionManifest, TestClass, TestProject},
    },
    model::project::{Runner, Target, TestFramework},
    sys::{Error, Result},
};

/// A test project's tests, for look-up.
pub struct Inventory<'a> {
    pub project: &'a TestProject,
    pub classes: BTreeMap<&'a str, &'a TestClass>,
    pub test_count: usize,
    /// Whether the settings let several of its processes run at once.
    pub is_isolated_safe: bool,
}

pub struct Scope<'a> {
    pub inventory: Inventory<'a>,
    pub whole: bool,
    /// What was selected by name. It is kept when the scope widens, so that the run can be checked against it.
    pub classes: BTreeMap<&'a str, Pick<'a>>,
    pub selected_for: BTreeSet<Reason>,
    pub widened: Option<PartitionReason>,
    pub selection_count: usize,
}

#[derive(Default)]
pub struct Pick<'a> {
    pub whole: bool,
    pub methods: BTreeSet<&'a str>,
    pub selected_for: BTreeSet<Reason>,
    pub widened: Option<PartitionReason>,
}

/// The projects with something to run, and the ids of the selections that are explicit.
pub fn settle<'a>(manifest: &'a SelectionManifest, context: Context) -> Result<(Vec<Scope<'a>>, Vec<String>)> {
    let projects: BTreeMap<_, _> = manifest.test_projects.iter().map(|project| (&project.path, project)).collect();
    let mut by_project = BTreeMap::<_, Vec<_>>::new();
    for selection in &manifest.selections {
        by_project.entry(&selection.project_path).or_default().push(selection);
    }
    let mut scopes = Vec::new();
    let mut explicit = Vec::new();
    for (path, selections) in by_project {
        let project = projects.get(path).filter(|project| project.targets.iter().any(|target| target.runner.is_some()));
        let project = project.ok_or_else(|| {
            Error::usage(format!(
                "{path} is selected, but the plan knows no test runner for it; mend the project, and plan again"
            ))
        })?;
        let mut scope = Scope::new(Inventory::new(project, context));
        for selection in selections {
            if !scope.add(selection)? {
                explicit.push(selection.id.clone());
            }
        }
        if scope.whole || !scope.classes.is_empty() {
            scope.widen(context);
            scopes.push(scope);
        }
    }
    explicit.sort();
    Ok((scopes, explicit))
}

impl<'a> Inventory<'a> {
    fn new(project: &'a TestProject, context: Context) -> Self {
        Self {
            project,
            classes: project.classes.iter().map(|class| (class.name.as_str(), class)).collect(),
            test_count: project.classes.iter().map(|class| class.methods.len()).sum(),
            is_isolated_safe: context
                .settings
                .process_isolated_safe_projects
                .iter()
                .any(|it| it.is_match(&project.path)),
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = (&'a Target, Runner)> + use<'a> {
        self.project.targets.iter().filter_map(|target| Some((target, target.runner?)))
    }

    /// The methods of a class that a full run starts.
    pub fn runnable(&self, class: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let methods = |class: &'a TestClass| class.methods.iter().filter(|method| !class.explicit.contains(method));
        self.classes.get(class).copied().into_iter().flat_map(methods).map(String::as_str)
    }

    pub fn runnable_classes(&self) -> impl Iterator<Item = &'a str> {
        self.classes.keys().copied().filter(|class| self.runnable(class).next().is_some())
    }

    /// Whether some build of the class may have no test to start.
    pub fn may_be_empty(&self, name: &str) -> bool {
        let is_conditional = |class: &TestClass| {
            let conditional: BTreeSet<_> = class.conditional.iter().map(String::as_str).collect();
            self.runnable(name).all(|method| conditional.contains(method))
        };
        self.classes.get(name).is_some_and(|class| is_conditional(class))
    }

    pub fn shares_collection(&self, class: &str) -> bool {
        self.classes.get(class).is_some_and(|class| class.shares_collection)
    }

    pub fn shares_order(&self, class: &str) -> bool {
        self.classes.get(class).is_some_and(|class| class.shares_order)
    }

    fn is_explicit(&self, name: &str, method: Option<&str>) -> bool {
        self.classes.get(name).is_some_and(|class| match method {
            Some(method) => class.explicit.iter().any(|explicit| explicit == method),
            None => {
                self.project.inventory_complete && !class.explicit.is_empty() && self.runnable(name).next().is_none()
            }
        })
    }
}

impl<'a> Scope<'a> {
    fn new(inventory: Inventory<'a>) -> Self {
        // A runner that etp has no filter for runs whole.
        let whole = !inventory.targets().all(|(_, runner)| filter::can_filter(runner));
        Self {
            inventory,
            whole,
            classes: BTreeMap::new(),
            selected_for: BTreeSet::new(),
            widened: None,
            selection_count: 0,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = (&'a Target, Runner)> + use<'a> {
        self.inventory.targets()
    }

    /// Whether the classes that were picked are all that there is to run.
    pub fn picks_everything(&self) -> bool {
        self.inventory.project.inventory_complete
            && self.inventory.runnable_classes().all(|class| self.classes.get(class).is_some_and(|pick| pick.whole))
    }

    /// Returns false for an explicit test: some runners start one if a filter names nothing else.
    fn add(&mut self, selection: &'a Selection) -> Result<bool> {
        let name = |name: &'a Option<String>| {
            name.as_deref().filter(|name| !name.is_empty() && !name.contains(char::is_control)).ok_or_else(|| {
                Error::usage(format!(
                    "the selection {:?} lacks a proper class or method name; plan again",
                    selection.id
                ))
            })
        };
        self.selected_for.extend(&selection.reasons);
        if selection.kind == SelectionKind::Project {
            self.whole = true;
        } else {
            let class = name(&selection.class_name)?;
            let method = (selection.kind == SelectionKind::Method).then(|| name(&selection.method_name)).transpose()?;
            if self.inventory.is_explicit(class, method) {
                return Ok(false);
            }
            let pick = self.classes.entry(class).or_default();
            pick.whole |= method.is_none();
            pick.methods.extend(method);
            pick.selected_for.extend(&selection.reasons);
        }
        self.selection_count += 1;
        Ok(true)
    }

    fn widen(&mut self, context: Context) {
        let costs = Costs::new(&self.inventory, context);
        for (class, pick) in self.classes.iter_mut().filter(|(_, pick)| !pick.whole) {
            pick.widened = pick.reason_to_widen(class, &self.inventory, costs, context);
            pick.whole = pick.widened.is_some();
        }
        if !self.whole {
            self.widened = self.reason_to_widen(costs, context);
            self.whole = self.widened.is_some();
        }
        if !self.whole && !self.picks_everything() {
            self.cheapen_filter(context);
        }
    }

    fn cheapen_filter(&mut self, context: Context) {
        let inventory = &self.inventory;
        let terms = self.classes.values().map(|pick| if pick.whole { 1 } else { pick.methods.len() }).sum();
        if shorten::is_costly(inventory, TestFramework::XunitV3, terms, context) {
            let costs = Costs::new(inventory, context);
            for (class, pick) in self.classes.iter_mut().filter(|(_, pick)| !pick.whole) {
                if shorten::is_cheaper_whole(inventory, costs, class, &pick.methods) {
                    pick.whole = true;
                    pick.widened = Some(PartitionReason::EconomicClass);
                }
            }
        } else if shorten::is_costly(inventory, TestFramework::XunitV2, terms, context) {
            // VSTest looks names up, unless one term is a substring, as that of a whole class is.
            for (class, pick) in self.classes.iter_mut().filter(|(_, pick)| pick.whole) {
                pick.methods.extend(inventory.runnable(class));
                pick.whole = inventory.runnable(class).next().is_none();
            }
        }
    }

    fn reason_to_widen(&self, costs: Costs, context: Context) -> Option<PartitionReason> {
        let settings = context.settings;
        let count = self.classes.len();
        let is_complete = self.inventory.project.inventory_complete;
        let coverage = settings.class_selection_project_coverage_threshold;
        let is_cheaper_whole = || {
            let picked = self.classes.iter().map(|(class, pick)| pick.weight(class, costs)).sum();
            let length = self.classes.iter().map(|(class, pick)| pick.filter_length(class)).sum();
            !self.picks_everything() && saves_time(costs.project(&self.selected_for), picked, length, context)
        };
        if settings.whole_project_fragments {
            Some(PartitionReason::WholeProjects)
        } else if (1..count).contains(&settings.max_class_fragments_per_project) {
            Some(PartitionReason::ClassCount)
        } else if is_complete && coverage.is_reached(count, self.inventory.runnable_classes().count()) {
            Some(PartitionReason::ClassCoverage)
        } else {
            (is_complete && settings.economic_coalescing && is_cheaper_whole())
                .then_some(PartitionReason::EconomicProject)
        }
    }
}

impl Pick<'_> {
    pub fn weight(&self, class: &str, costs: Costs) -> Weight {
        if self.whole {
            costs.class(class, &self.selected_for)
        } else {
            costs.methods(class, self.methods.iter().copied(), &self.selected_for)
        }
    }

    fn filter_length(&self, class: &str) -> usize {
        if self.whole {
            filter::term_length(class, "")
        } else {
            self.methods.iter().map(|method| filter::term_length(class, method)).sum()
        }
    }

    fn reason_to_widen(
        &self,
        class: &str,
        inventory: &Inventory,
        costs: Costs,
        context: Context,
    ) -> Option<PartitionReason> {
        let settings = context.settings;
        let count = self.methods.len();
        let is_listed = inventory.project.inventory_complete && inventory.classes.contains_key(class);
        let coverage = settings.method_selection_class_coverage_threshold;
        let is_cheaper_whole = || {
            saves_time(
                costs.class(class, &self.selected_for),
                self.weight(class, costs),
                self.filter_length(class),
                context,
            )
        };
        if is_listed && inventory.runnable(class).all(|method| self.methods.contains(method)) {
            Some(PartitionReason::AllMethodsSelected)
        } else if (1..count).contains(&settings.max_method_fragments_per_class) {
            Some(PartitionReason::MethodCount)
        } else if is_listed && coverage.is_reached(count, inventory.runnable(class).count()) {
            Some(PartitionReason::MethodCoverage)
        } else {
            (is_listed && settings.economic_coalescing && is_cheaper_whole()).then_some(PartitionReason::EconomicClass)
        }
    }
}

/// Whether one process for `whole` beats those that a filter of this length needs for `part`. Only durations can tell.
fn saves_time(whole: Weight, part: Weight, filter_length: usize, context: Context) -> bool {
    let extra_processes = filter_length.saturating_sub(1).checked_div(context.settings.max_filter_length).unwrap_or(0);
    whole.is_duration() && part.is_duration() && whole.total() < part.total() + extra_processes as u64 * context.startup
}
