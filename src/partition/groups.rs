//! Exclusive groups: tests that must not overlap.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        partition_settings::ExclusiveGroupRule,
        partitions::{ClassScope, PartitionManifest},
        selection::{SelectionKind, parse_id},
    },
    model::RepoPath,
};

/// What one process would run.
pub struct Subject<'a> {
    pub project: &'a RepoPath,
    pub classes: &'a [ClassScope],
    /// Whether it may run classes beyond these.
    pub is_open: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub name: String,
    pub needs_host: bool,
}

impl Subject<'_> {
    pub fn groups<'r>(&self, rules: &'r [ExclusiveGroupRule]) -> impl Iterator<Item = &'r str> {
        rules.iter().filter(|rule| self.matches(rule)).map(|rule| rule.name.as_str())
    }

    fn matches(&self, rule: &ExclusiveGroupRule) -> bool {
        let any_class = |test: &dyn Fn(&ClassScope) -> bool| self.is_open || self.classes.iter().any(test);
        let has_id = |id: &String| match parse_id(id) {
            Some((SelectionKind::Project, path)) => RepoPath::new(path).eq_ignore_ascii_case(self.project),
            Some((SelectionKind::Class, name)) => any_class(&|class| class.name == name),
            Some((SelectionKind::Method, name)) => any_class(&|class| {
                let method =
                    name.trim_end_matches("()").strip_prefix(&class.name).and_then(|rest| rest.strip_prefix('.'));
                method.is_some_and(|method| class.whole || class.methods.iter().any(|own| own == method))
            }),
            None => false,
        };
        rule.covers(self.project)
            && rule.class_glob.as_ref().is_none_or(|glob| any_class(&|class| glob.is_match(&class.name)))
            && rule.selection_id.as_ref().is_none_or(has_id)
    }
}

/// One group for each set of names. A process in two groups ties them, so they become one, under the first name.
pub fn merge(sets: &[BTreeSet<&str>], rules: &[ExclusiveGroupRule]) -> Vec<Option<Group>> {
    let mut leaders: BTreeMap<&str, &str> = sets.iter().flatten().map(|&name| (name, name)).collect();
    for set in sets.iter().filter(|set| set.len() > 1) {
        let tied: BTreeSet<_> = set.iter().map(|name| leaders[name]).collect();
        let first = *tied.first().expect("the set has names");
        for leader in leaders.values_mut().filter(|leader| tied.contains(*leader)) {
            *leader = first;
        }
    }
    let on_host = rules.iter().filter(|rule| rule.requires_exclusive_host);
    let on_host: BTreeSet<_> = on_host.filter_map(|rule| leaders.get(rule.name.as_str())).collect();
    let group = |name: &&str| Group { name: leaders[name].to_owned(), needs_host: on_host.contains(&leaders[name]) };
    sets.iter().map(|set| set.first().map(group)).collect()
}

/// Adds groups to a manifest that was made without them. Fragments stay in their partitions.
pub fn apply_exclusive_groups(manifest: &mut PartitionManifest, rules: &[ExclusiveGroupRule]) {
    let sets: Vec<BTreeSet<_>> = (manifest.fragments())
        .map(|fragment| {
            let is_open = fragment.kind == SelectionKind::Project;
            let subject = Subject { project: &fragment.project_path, classes: &fragment.classes, is_open };
            subject.groups(rules).chain(fragment.exclusive_group.as_deref()).collect()
        })
        .collect();
    let groups = merge(&sets, rules);
    for (fragment, group) in manifest.fragments_mut().zip(groups) {
        fragment.requires_exclusive_host |= group.as_ref().is_some_and(|group| group.needs_host);
        fragment.exclusive_group = group.map(|group| group.name);
    }
}
