//! Applies `--filter` for xUnit v3 and TUnit, which do not read it: etp picks from the runner's own list of tests.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{
    dialect::Launch,
    listing::{self, Case},
    mtp_arguments::{self, TREE_FILTER},
};
use crate::{
    formats::{
        partitions::{ClassScope, Fragment},
        selection::SelectionKind,
    },
    model::{
        project::TestFramework,
        test_filter::{TestFacts, TestFilter},
    },
    sys::{self, Result},
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct XunitCase {
    #[serde(rename = "ID")]
    id: String,
    display_name: String,
    class: String,
    method: String,
    #[serde(default)]
    traits: BTreeMap<String, Vec<String>>,
}

pub fn listing_arguments(launch: &Launch) -> Result<Vec<String>> {
    if launch.fragment.runner.framework == TestFramework::TUnit {
        return Ok(launch.listing_arguments());
    }
    // Under `dotnet test` each row of a theory is a case, with a name and traits of its own.
    let file = launch.folder.join("list.rsp");
    sys::write_atomic(&file, b"-noColor\n-noLogo\n-preEnumerateTheories\n-list\nfull/json")?;
    Ok(vec!["@@".to_owned(), file.into_string()])
}

/// None if the output is no list.
pub fn cases(framework: TestFramework, output: &str) -> Option<Vec<Case>> {
    if framework == TestFramework::TUnit {
        return listing::cases(output);
    }
    let case = |XunitCase { id, display_name, class, method, traits }| {
        let pairs = traits.iter().flat_map(|(name, values)| values.iter().map(|value| (name.clone(), value.clone())));
        Case { id, display_name, class, method, traits: pairs.collect() }
    };
    Some(listing::first_json::<Vec<XunitCase>>(output, '[')?.into_iter().map(case).collect())
}

/// The fragment and the platform's arguments that run the selected cases which match. None if there are none.
pub fn pick(launch: &Launch, cases: &[Case], filter: &TestFilter) -> Result<Option<(Fragment, Vec<String>)>> {
    let fragment = launch.fragment;
    let mut arguments = launch.start.arguments.clone();
    let framework = fragment.runner.framework;
    let matches = |case: &&Case| {
        let Case { class, method, display_name, .. } = case;
        let traits = case.traits.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        filter.matches(&TestFacts { framework, class, method, display_name, traits })
    };
    let (picked, passed_over): (Vec<_>, Vec<_>) = listing::selected(cases, fragment.filtered()).partition(matches);
    if picked.is_empty() {
        return Ok(None);
    }
    if passed_over.is_empty() {
        return Ok(Some((fragment.clone(), arguments)));
    }

    let mut methods = BTreeMap::<&String, BTreeSet<String>>::new();
    for case in &picked {
        methods.entry(&case.class).or_default().insert(case.method.clone());
    }
    let is_picked = |case: &&Case| methods.get(&case.class).is_some_and(|methods| methods.contains(&case.method));
    // Only the testing platform takes ids, and xUnit can be built without it.
    let can_name_ids =
        launch.installed.has_platform() && picked.iter().all(|case| listing::fits_response_file(&case.id));
    // For xUnit, ids mean the slower testing platform, so they serve only to tell the rows of one method apart.
    if can_name_ids && (framework == TestFramework::TUnit || passed_over.iter().any(is_picked)) {
        let file = launch.folder.join("picked.rsp");
        let ids = String::from_iter(picked.iter().map(|case| format!("\n\"{}\"", case.id)));
        sys::write_atomic(&file, format!("--filter-uid{ids}").as_bytes())?;
        // The listing has applied the tree filter, which the platform does not take beside ids.
        mtp_arguments::take(&mut arguments, TREE_FILTER);
        arguments.push(format!("@{file}"));
        return Ok(Some((Fragment { kind: SelectionKind::Project, ..fragment.clone() }, arguments)));
    }

    let class = |(name, methods): (&String, BTreeSet<String>)| ClassScope {
        name: name.clone(),
        methods: methods.into_iter().collect(),
        ..ClassScope::default()
    };
    let classes = methods.into_iter().map(class).collect();
    Ok(Some((Fragment { kind: SelectionKind::Method, classes, patterns: None, ..fragment.clone() }, arguments)))
}
