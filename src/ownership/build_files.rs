//! The text of project files and imports: whether an edit means anything, and what evaluation cannot tell of them.

use std::{cell::RefCell, rc::Rc};

use rustc_hash::FxHashMap;

use super::{OwnershipQuery, Side, central_edit::PackageEdit, kinds, ledger::Entry, quoted::QuotedNames};
use crate::{
    formats::inputs::InputReason,
    model::{ChangeKind, RepoPath, project::ProjectId},
    sys::{Element, Result, decode_distinctly, decode_settings},
};

/// Properties that a real build may set otherwise than etp's evaluation did, by the start of their names.
const LATE_PROPERTIES: &[&str] =
    &["istest", "configuration", "platform", "runtimeidentifier", "solution", "pkg", "nuget", "msbuildrestore"];

/// What an edit means to the projects that parse the file.
pub enum Edit {
    Substantial,
    /// Comments and layout alone.
    Layout,
    Malformed(String),
    /// Package entries and properties alone.
    Packages(PackageEdit),
}

/// The head's MSBuild files, each read and parsed at most once.
pub struct BuildFiles<'a> {
    request: &'a OwnershipQuery<'a>,
    parsed: RefCell<FxHashMap<RepoPath, Option<Rc<Element>>>>,
    pub quoted: QuotedNames,
}

impl<'a> BuildFiles<'a> {
    pub fn new(request: &'a OwnershipQuery) -> Self {
        Self { request, parsed: RefCell::default(), quoted: QuotedNames::default() }
    }

    /// `None` if it is absent or malformed.
    pub fn get(&self, path: &RepoPath) -> Result<Option<Rc<Element>>> {
        if let Some(known) = self.parsed.borrow().get(path) {
            return Ok(known.clone());
        }
        let bytes = self.request.revisions.read(Side::Head, path)?;
        let root = bytes.and_then(|bytes| Element::parse(&bytes).ok()).map(Rc::new);
        self.parsed.borrow_mut().insert(path.clone(), root.clone());
        Ok(root)
    }

    /// The project file and its imports.
    pub fn of(&self, id: ProjectId) -> impl Iterator<Item = &'a RepoPath> + use<'a> {
        let project = &self.request.graph[id];
        std::iter::once(&project.path).chain(&project.imports)
    }

    /// Whether a property function takes the content or the date of a file, and does not only ask if it exists.
    pub fn read_files_in_evaluation(&self, id: ProjectId) -> Result<bool> {
        self.any_value(id, |value| ["file]::read", "file]::get"].iter().any(|call| value.contains(call)))
    }

    pub fn use_none_items(&self, id: ProjectId) -> Result<bool> {
        self.use_items(id, "None")
    }

    pub fn use_items(&self, id: ProjectId, item_type: &str) -> Result<bool> {
        Ok(self.spell(id, &format!("@({item_type}"))? || self.spell(id, &format!("%({item_type}."))?)
    }

    pub fn spell(&self, id: ProjectId, name: &str) -> Result<bool> {
        let name = name.to_ascii_lowercase();
        self.any_value(id, |value| value.contains(&name))
    }

    /// Whether a build runs a command that holds this text.
    pub fn run_programs(&self, id: ProjectId, text: &str) -> Result<bool> {
        let runs =
            |element: &Element| element.is("Exec") || element.is("PreBuildEvent") || element.is("PostBuildEvent");
        self.any_element(id, |element| runs(element) && values(element).any(|value| value.contains(text)))
    }

    fn any_value(&self, id: ProjectId, test: impl Fn(&str) -> bool) -> Result<bool> {
        self.any_element(id, |element| values(element).any(|value| test(&value)))
    }

    /// True also if one of the files cannot be parsed.
    pub fn any_element(&self, id: ProjectId, test: impl Fn(&Element) -> bool) -> Result<bool> {
        for path in self.of(id) {
            if self.get(path)?.is_none_or(|root| root.descendants().any(&test)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn edit(&self, entry: &Entry) -> Result<Edit> {
        if self.request.assumed || entry.change.kind != ChangeKind::Modified || entry.parsers().is_empty() {
            return Ok(Edit::Substantial);
        }
        let path = entry.path();
        let revisions = self.request.revisions;
        let (Some(base), Some(head)) = (revisions.read(Side::Base, path)?, revisions.read(Side::Head, path)?) else {
            return Ok(Edit::Substantial);
        };
        let same = if path.has_extension("json") {
            let json = |bytes| decode_settings::<serde_json::Value>(path.as_str().into(), bytes).ok();
            json(&base).is_some_and(|base| Some(base) == json(&head))
        } else if path.has_extension("rsp") || path.file_name().starts_with("paket.") {
            significant_lines(&base, &['#']) == significant_lines(&head, &['#'])
        } else if kinds::ANALYZER_CONFIGS.hold(path) || entry.has_claim(InputReason::AnalyzerConfig) {
            significant_lines(&base, &['#', ';']) == significant_lines(&head, &['#', ';'])
        } else {
            return Ok(xml_edit(&base, &head, !entry.has_claim(InputReason::ProjectFile)));
        };
        Ok(if same { Edit::Layout } else { Edit::Substantial })
    }
}

fn significant_lines(bytes: &[u8], comment_marks: &[char]) -> Vec<String> {
    let significant = |line: &&str| !line.is_empty() && !line.starts_with(comment_marks);
    decode_distinctly(bytes).lines().map(str::trim).filter(significant).map(str::to_owned).collect()
}

fn xml_edit(base: &[u8], head: &[u8], shared: bool) -> Edit {
    match (Element::parse(base).map(without_layout), Element::parse(head).map(without_layout)) {
        (Err(error), _) => Edit::Malformed(format!("{error}, at the base")),
        (_, Err(error)) => Edit::Malformed(error.to_string()),
        (Ok(base), Ok(head)) if base == head => Edit::Layout,
        (Ok(base), Ok(head)) if shared => PackageEdit::between(&base, &head).map_or(Edit::Substantial, Edit::Packages),
        _ => Edit::Substantial,
    }
}

/// Drops what MSBuild gives no meaning: labels, the namespace, empty groups, and text that is all white space.
pub fn without_layout(mut element: Element) -> Element {
    let is_group = |element: &Element| element.is("PropertyGroup") || element.is("ItemGroup");
    if is_group(&element) || element.is("Project") || element.is("ImportGroup") {
        element.attributes.retain(|(name, _)| name != "Label" && name != "xmlns");
    }
    if element.text.trim().is_empty() {
        element.text.clear();
    }
    let kept = element.children.into_iter().filter(|child| !(is_group(child) && child.children.is_empty()));
    Element { children: kept.map(without_layout).collect(), ..element }
}

/// The element's own attribute values and text, in lower case.
pub fn values(element: &Element) -> impl Iterator<Item = String> {
    element.attributes.iter().map(|(_, value)| value).chain([&element.text]).map(|value| value.to_ascii_lowercase())
}

/// The properties that an expression reads, in lower case.
pub fn properties_in(expression: &str) -> Vec<String> {
    let ends_name = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
    let names = expression.split("$(").skip(1).filter_map(|rest| rest.trim_start().split(ends_name).next());
    names.map(str::to_ascii_lowercase).collect()
}

/// Whether a real build may take the element otherwise than etp's evaluation did.
pub fn is_late(element: &Element) -> bool {
    let late = |name: &String| LATE_PROPERTIES.iter().any(|start| name.starts_with(start));
    element.is("Target")
        || element.attribute("Condition").is_some_and(|condition| properties_in(condition).iter().any(late))
        || element.is("Choose") && element.children.iter().any(is_late)
}
