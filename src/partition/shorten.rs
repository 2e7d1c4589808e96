//! Keeps a long filter from costing more than it saves.
//!
//! xUnit holds every test against every term of its filter, so the cost grows with the product of the two. With 10,000
//! trivial tests, naming half of them takes twice as long as running all. The other runners look names up, or test the
//! class first. None of this applies unless every test of the project is known, and one process takes the whole filter.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Context, cost::Costs, scope::Inventory};
use crate::{
    formats::partitions::{ClassScope, Patterns},
    model::{TestId, project::TestFramework},
};

/// Holding one test against one term, and starting and reporting one test, as measured on xUnit v3.
const MATCH_MILLISECONDS: f64 = 0.000_1;
const TEST_OVERHEAD_MILLISECONDS: f64 = 0.2;
/// A filter that costs less is left as it is.
const NOTABLE_MILLISECONDS: f64 = 100.0;

/// Whether the project runs on `framework`, and a filter with that many terms would slow it down.
pub fn is_costly(inventory: &Inventory, framework: TestFramework, terms: usize, context: Context) -> bool {
    context.settings.max_filter_length == 0
        && inventory.project.inventory_complete
        && inventory.targets().all(|(_, runner)| runner.framework == framework)
        && milliseconds(inventory, terms) >= NOTABLE_MILLISECONDS
}

fn milliseconds(inventory: &Inventory, terms: usize) -> f64 {
    terms as f64 * inventory.test_count as f64 * MATCH_MILLISECONDS
}

/// Whether the tests of a class that were not picked are known to take less time than the terms that keep them out.
pub fn is_cheaper_whole(inventory: &Inventory, costs: Costs, class: &str, picked: &BTreeSet<&str>) -> bool {
    let others = Vec::from_iter(inventory.runnable(class).filter(|method| !picked.contains(method)));
    let weight = costs.methods(class, others.iter().copied(), &BTreeSet::new());
    let running = weight.total() as f64 + others.len() as f64 * TEST_OVERHEAD_MILLISECONDS;
    weight.is_duration() && running < milliseconds(inventory, picked.len().min(others.len()))
}

/// The fewest of xUnit v3's patterns that run just `classes`: by naming either them or all the rest.
pub fn patterns(inventory: &Inventory, classes: &[ClassScope]) -> Patterns {
    let scopes = BTreeMap::from_iter(classes.iter().map(|class| (class.name.as_str(), class)));
    let mut picked = Vec::new();
    let mut others = Vec::new();
    for &class in inventory.classes.keys() {
        let scope = scopes.get(class);
        let methods = HashSet::<&str>::from_iter(scope.iter().flat_map(|it| &it.methods).map(String::as_str));
        for method in inventory.runnable(class) {
            let is_picked = scope.is_some_and(|scope| scope.whole) || methods.contains(method);
            let side = if is_picked { &mut picked } else { &mut others };
            side.push(TestId::qualified_name(class, method));
        }
    }
    // A selection may name a test that the inventory lacks, and the run must then look for it too.
    for class in classes {
        picked.extend(class.methods.iter().map(|method| TestId::qualified_name(&class.name, method)));
        if inventory.runnable(&class.name).next().is_none() {
            picked.push(TestId::qualified_name(&class.name, "*"));
        }
    }

    let included = cover(&picked, &stems(&others));
    // xUnit ignores letter case, so a test that differs from a picked one in nothing else cannot be left out.
    let picked_stems = stems(&picked);
    others.retain(|name| !picked_stems.contains(&name.to_uppercase()));
    let excluded = cover(&others, &picked_stems);
    let are_excluded = excluded.len() < included.len();
    Patterns { are_excluded, names: if are_excluded { excluded } else { included } }
}

/// In upper case, each name and each start of it that ends in a dot.
fn stems(names: &[String]) -> HashSet<String> {
    names.iter().flat_map(|name| starts(name).chain([name.as_str()])).map(str::to_uppercase).collect()
}

fn starts(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(|(at, _)| &name[..=at])
}

/// For each name, its widest namespace or class in which nothing is to be avoided, else the name itself.
fn cover(names: &[String], avoided: &HashSet<String>) -> Vec<String> {
    let pattern = |name: &String| match starts(name).find(|start| !avoided.contains(&start.to_uppercase())) {
        Some(start) => format!("{start}*"),
        None => name.clone(),
    };
    Vec::from_iter(BTreeSet::from_iter(names.iter().map(pattern)))
}
