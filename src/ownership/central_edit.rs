//! Tells whether an edit of a shared MSBuild file touches only package entries and properties, and which.

use std::collections::{BTreeMap, BTreeSet};

use super::build_files::{is_late, properties_in};
use crate::{model::ChangeKind, sys::Element};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageEdit {
    /// By package id in lower case.
    pub entries: BTreeMap<String, EntryEdit>,
    /// In lower case. Whether they are only versions depends on the other files too.
    pub properties: BTreeSet<String>,
    /// The properties that the changed entries' versions read at the base.
    pub read_by_old_entries: BTreeSet<String>,
    /// Whether some of it stands under a condition that a real build may decide otherwise than an evaluation.
    pub late: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryEdit {
    pub id: String,
    pub change: ChangeKind,
    /// As written.
    pub base_version: Option<String>,
    pub head_version: Option<String>,
    /// Whether it can give a project the package or take it away, and does not only set a version.
    pub references: bool,
}

/// A child of a top-level group, with all that decides its effect.
#[derive(Clone, Copy)]
struct Definition<'a> {
    group: &'a Element,
    element: &'a Element,
    /// How many imports, and items of no single package, come before it. It may move between two of those.
    barriers: usize,
}

impl PartialEq for Definition<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.group.attributes, self.element, self.barriers)
            == (&other.group.attributes, other.element, other.barriers)
    }
}

type Definitions<'a> = BTreeMap<String, Vec<Definition<'a>>>;

impl PackageEdit {
    /// `None` if anything else differs.
    pub fn between(base: &Element, head: &Element) -> Option<Self> {
        let ((base_entries, base_properties), (head_entries, head_properties)) = (definitions(base), definitions(head));
        let mut edit = Self::default();
        for (name, before, after) in differences(&base_properties, &head_properties) {
            edit.properties.insert(name.clone());
            edit.late |= before.iter().chain(after).any(Definition::is_late);
        }
        for (id, before, after) in differences(&base_entries, &head_entries) {
            edit.entries.insert(id.clone(), EntryEdit::between(before, after)?);
            let old_versions = before.iter().filter_map(|old| version(old.element));
            edit.read_by_old_entries.extend(old_versions.flat_map(|version| properties_in(&version)));
            edit.late |= before.iter().chain(after).any(Definition::is_late);
        }
        (edit.remainder(base) == edit.remainder(head)).then_some(edit)
    }

    /// The document without its package entries and its changed properties.
    fn remainder(&self, root: &Element) -> Element {
        let mut root = root.clone();
        root.children.retain_mut(|group| {
            if group.is("ItemGroup") {
                group.children.retain(|item| package_id(item).is_none());
            } else if group.is("PropertyGroup") {
                group.children.retain(|property| !self.properties.contains(&property.name.to_ascii_lowercase()));
            } else {
                return true;
            }
            !group.children.is_empty()
        });
        root
    }
}

impl EntryEdit {
    fn between(before: &[Definition], after: &[Definition]) -> Option<Self> {
        let changed_version = |these: &[Definition], others: &[Definition]| {
            these
                .iter()
                .rfind(|entry| !others.contains(entry))
                .or(these.last())
                .and_then(|entry| version(entry.element))
        };
        Some(Self {
            id: package_id(after.last().or(before.last())?.element)?.to_owned(),
            change: match (before, after) {
                ([], _) => ChangeKind::Added,
                (_, []) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            },
            base_version: changed_version(before, after),
            head_version: changed_version(after, before),
            references: before.iter().chain(after).any(|entry| !entry.element.is("PackageVersion")),
        })
    }

    /// An entry whose text is the same, but which reads a changed property.
    pub fn through_property(entry: &Element, id: &str) -> Self {
        let id = id.to_owned();
        let references = !entry.is("PackageVersion");
        Self {
            id,
            change: ChangeKind::Modified,
            base_version: version(entry),
            head_version: version(entry),
            references,
        }
    }
}

impl Definition<'_> {
    fn is_late(&self) -> bool {
        is_late(self.group) || self.element.descendants().any(is_late)
    }
}

fn is_package_item(item: &Element) -> bool {
    ["PackageVersion", "GlobalPackageReference", "PackageReference"].iter().any(|name| item.is(name))
}

/// The one package that an item is about.
pub fn package_id(item: &Element) -> Option<&str> {
    let id = ["Include", "Update", "Remove"].iter().find_map(|name| item.attribute(name))?.trim();
    (is_package_item(item) && !id.contains(['$', '@', '%', '*', '?', ';'])).then_some(id)
}

fn version(entry: &Element) -> Option<String> {
    entry.attribute("Version").or(entry.child("Version").map(|child| child.text.as_str())).map(str::to_owned)
}

/// The package entries and the properties of the top-level groups, by name in lower case.
fn definitions(root: &Element) -> (Definitions<'_>, Definitions<'_>) {
    let mut entries = Definitions::new();
    let mut properties = Definitions::new();
    let mut barriers = 0;
    for group in &root.children {
        if group.is("PropertyGroup") {
            for element in &group.children {
                let definition = Definition { group, element, barriers: 0 };
                properties.entry(element.name.to_ascii_lowercase()).or_default().push(definition);
            }
        } else if group.is("ItemGroup") {
            for element in &group.children {
                match package_id(element) {
                    Some(id) => {
                        entries.entry(id.to_lowercase()).or_default().push(Definition { group, element, barriers })
                    }
                    None => barriers += 1,
                }
            }
        } else {
            barriers += 1;
        }
    }
    (entries, properties)
}

fn differences<'a, 'b>(
    base: &'b Definitions<'a>,
    head: &'b Definitions<'a>,
) -> impl Iterator<Item = (&'b String, &'b [Definition<'a>], &'b [Definition<'a>])> {
    let side = |all: &'b Definitions<'a>, name: &String| all.get(name).map_or(&[][..], Vec::as_slice);
    let names: BTreeSet<&String> = base.keys().chain(head.keys()).collect();
    let sides = names.into_iter().map(move |name| (name, side(base, name), side(head, name)));
    sides.filter(|(_, before, after)| before != after)
}
