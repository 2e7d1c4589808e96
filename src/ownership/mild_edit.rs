//! Changes of build files that leave all compiled code as it was. They touch diagnostics, packaging, or the attributes
//! that name and describe an assembly.
//!
//! An edit is mild only if all that differs is known to be so, and nothing else in a project's build reads it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    OwnershipQuery, Side,
    analyzers::Analyzers,
    build_files::{BuildFiles, properties_in, values, without_layout},
    central_edit::PackageEdit,
    claims::SETS_VERSION,
    code_edit::{CodeEdit, CodeEdits, SYMBOLS},
    kinds,
    ledger::{Claim, Entry, Reading},
    packed, properties,
};
use crate::{
    formats::inputs::InputReason as Reason,
    model::{
        ChangeKind, RepoPath,
        project::{Project, ProjectId},
    },
    sys::{Element, Result, decode_settings, decode_text},
};

/// Under any of these the SDK serves `Content` items, or lists them in the assembly.
const USERS_OF_CONTENT: &[&str] = &["UsingMicrosoftNETSdkWeb", "UsingMicrosoftNETSdkRazor", "UseWPF"];

pub struct MildEdits<'a> {
    pub request: &'a OwnershipQuery<'a>,
    pub files: &'a BuildFiles<'a>,
    pub analyzers: &'a Analyzers<'a>,
    /// The projects that have been evaluated at the base. None for one that it lacks.
    pub at_base: RefCell<BTreeMap<RepoPath, Option<Project>>>,
}

/// All that differs in one MSBuild file.
#[derive(Default)]
struct Difference {
    /// In lower case.
    properties: BTreeSet<String>,
    has_packed_items: bool,
    /// Whether a package came or went that links the assembly to its commit.
    has_source_link: bool,
    code: CodeEdit,
}

impl MildEdits<'_> {
    /// Lowers the claims of the projects for which the change is mild.
    pub fn settle(&self, entry: &mut Entry) -> Result<()> {
        self.settle_content(entry)?;
        self.settle_version_file(entry)?;
        if self.request.assumed || entry.parsers().is_empty() || entry.reasons.contains(&Reason::BuildFileMalformed) {
            return Ok(());
        }
        let base = self.request.revisions.read(Side::Base, entry.path())?.unwrap_or_default();
        let head = self.request.revisions.read(Side::Head, entry.path())?.unwrap_or_default();
        if kinds::ANALYZER_CONFIGS.hold(entry.path()) || entry.has_claim(Reason::AnalyzerConfig) {
            if settings_beyond_style(&base) == settings_beyond_style(&head) {
                self.settle_style(entry)?;
            }
            return Ok(());
        }
        let Some(difference) = Difference::between(&base, &head) else { return Ok(()) };
        let mut mild = Vec::new();
        for (index, claim) in entry.claims.iter().enumerate().filter(|(_, claim)| claim.reading == Reading::Parsed) {
            let is_evaluated = self.files.of(claim.project).any(|file| file == entry.path())
                && claim.reason != Reason::CentralPackageProperty;
            if is_evaluated && let Some(reason) = self.effect(claim.project, &difference)? {
                mild.push((index, reason));
            }
        }
        if !difference.code.is_empty() && !mild.is_empty() {
            mild = self.settle_code(entry, difference.code, mild)?;
        }
        for (index, reason) in mild {
            entry.claims[index].reason = reason;
        }
        Ok(())
    }

    /// Notes the code that the edit changes. Returns those of the claims, each by its place, for which that is all.
    fn settle_code(
        &self,
        entry: &mut Entry,
        edit: CodeEdit,
        mild: Vec<(usize, Reason)>,
    ) -> Result<Vec<(usize, Reason)>> {
        let Self { request, files, analyzers, .. } = *self;
        let mut at_base = self.at_base.borrow_mut();
        let mut paths =
            BTreeSet::from_iter(mild.iter().map(|&(index, _)| request.graph[entry.claims[index].project].path.clone()));
        if paths.iter().any(|path| !at_base.contains_key(path)) {
            // Each evaluation exports the whole base, so the changed project files share one.
            let changed = request.changes.iter().filter(|it| request.graph.find(&it.path).is_some());
            paths.extend(changed.filter(|it| it.kind == ChangeKind::Modified).map(|it| it.path.clone()));
            let paths = Vec::from_iter(paths.into_iter().filter(|path| !at_base.contains_key(path)));
            let evaluated = request.revisions.evaluate_base(&paths)?;
            at_base.extend(paths.into_iter().map(|path| (path, None)));
            at_base.extend(evaluated.into_iter().map(|base| (base.path.clone(), Some(base))));
        }
        let mut settled = Vec::new();
        for (index, reason) in mild {
            let id = entry.claims[index].project;
            let Some(Some(base)) = at_base.get(&request.graph[id].path) else { continue };
            let Some(compiled) = CodeEdits { request, files, analyzers }.compare(edit, id, base)? else { continue };
            if !compiled.is_empty() {
                entry.claims.push(Claim::new(id, Reason::CompiledCode, "it compiles other code"));
            }
            entry.compiled.push(compiled);
            settled.push((index, reason));
        }
        Ok(settled)
    }

    /// Nerdbank.GitVersioning takes the version from a version.json.
    fn settle_version_file(&self, entry: &mut Entry) -> Result<()> {
        if self.request.assumed || !entry.claims.iter().any(|claim| claim.detail == SETS_VERSION) {
            return Ok(());
        }
        let read = |side| -> Result<Option<(Vec<u64>, serde_json::Value)>> {
            let bytes = self.request.revisions.read(side, entry.path())?.unwrap_or_default();
            let settings = decode_settings::<serde_json::Value>(entry.path().as_str().into(), &bytes).ok();
            Ok(settings.and_then(|mut rest| {
                let version = rest.as_object_mut()?.remove("version")?;
                Some((version_numbers(version.as_str()?), rest))
            }))
        };
        let (Some(base), Some(head)) = (read(Side::Base)?, read(Side::Head)?) else { return Ok(()) };
        if head.0 < base.0 || head.1 != base.1 {
            return Ok(());
        }
        let properties = BTreeSet::from(["version".to_owned()]);
        let difference = Difference { properties, ..Difference::default() };
        for claim in entry.claims.iter_mut().filter(|claim| claim.detail == SETS_VERSION) {
            claim.reason = self.effect(claim.project, &difference)?.unwrap_or(claim.reason);
        }
        Ok(())
    }

    /// A generator is handed every key, and may read one that was meant for editors.
    fn settle_style(&self, entry: &mut Entry) -> Result<()> {
        for claim in entry.claims.iter_mut().filter(|claim| claim.reason == Reason::AnalyzerConfig) {
            if !self.analyzers.may_generate_for(claim.project)? {
                claim.reason = Reason::BuildOnly;
            }
        }
        Ok(())
    }

    /// A `Content` item that is neither copied nor served goes only into the package.
    fn settle_content(&self, entry: &mut Entry) -> Result<()> {
        let path = &entry.change.path;
        let mut packers = BTreeSet::new();
        let is_content = |claim: &Claim| claim.reason == Reason::ProjectInput && claim.reading == Reading::RunTime;
        for id in entry.claims.iter().filter(|claim| is_content(claim)).map(|claim| claim.project) {
            let project = &self.request.graph[id];
            let is_plain =
                |(item_type, copied): (&str, bool)| !copied && matches!(item_type, "Content" | "Compile" | "None");
            let is_only_packed = project.items_of(path).any(|(item_type, _)| item_type == "Content")
                && project.items_of(path).all(is_plain)
                && !serves_content(project)
                && !self.files.spell(id, "@(Content")?
                && !self.files.spell(id, "%(Content.")?
                && (project.compiles(path) || !self.may_read_unused(id, path)?);
            if is_only_packed {
                packers.insert(id);
            }
        }
        for claim in entry.claims.iter_mut().filter(|claim| is_content(claim) && packers.contains(&claim.project)) {
            claim.reason = Reason::BuildOnly;
        }
        Ok(())
    }

    /// Whether a program or a package's target may read a file that no step of the SDK does.
    fn may_read_unused(&self, id: ProjectId, path: &RepoPath) -> Result<bool> {
        Ok(self.files.run_programs(id, "")? || packed::may_take(self.request.graph, id, path).is_some())
    }

    /// What the difference changes for the project. `None` if that may be code.
    fn effect(&self, id: ProjectId, difference: &Difference) -> Result<Option<Reason>> {
        let mut documents = Vec::new();
        for path in self.files.of(id) {
            let Some(root) = self.files.get(path)? else { return Ok(None) };
            documents.push(root);
        }
        if difference.has_packed_items
            && (self.files.use_none_items(id)? || documents.iter().any(|root| copies_other_none_items(root)))
        {
            return Ok(None);
        }

        let mut changed = difference.properties.clone();
        changed.extend(difference.has_source_link.then(|| "informationalversion".to_owned()));
        loop {
            let known = changed.len();
            let families = changed.iter().flat_map(|name| properties::attribute_family(name));
            let related: Vec<String> = families.map(|name| name.to_ascii_lowercase()).collect();
            changed.extend(related);
            if !documents.iter().all(|root| follow(root, &mut changed)) {
                return Ok(None);
            }
            if changed.len() == known {
                break;
            }
        }
        // The caller follows the symbols, but only if they differ by their own definitions.
        if difference.code.has_symbols() {
            changed.remove(SYMBOLS);
        }
        if changed.iter().all(|name| properties::steers_diagnostics_or_packaging(name)) {
            return Ok(Some(Reason::BuildOnly));
        }
        // A generator can read the assembly's name and attributes, and write them into code.
        let mut packages = self.request.graph[id].packages.iter();
        let is_stamped = packages.any(|package| properties::may_write_attributes_as_code(&package.id));
        let is_mild =
            changed.iter().all(|name| is_known(name)) && !is_stamped && !self.analyzers.may_generate_for(id)?;
        Ok(is_mild.then_some(Reason::AssemblyInformation))
    }
}

impl Difference {
    /// `None` if anything differs that is not known to be mild.
    fn between(base: &[u8], head: &[u8]) -> Option<Self> {
        let mut base = Element::parse(base).ok()?;
        let mut head = Element::parse(head).ok()?;
        let has_packed_items = take_packed_items(&mut base) != take_packed_items(&mut head);
        let code = CodeEdit::take(&mut base, &mut head)?;
        let edit = PackageEdit::between(&without_layout(base.clone()), &without_layout(head.clone()))?;
        let is_mild =
            edit.entries.keys().all(|id| properties::is_analyzer_package(id) || properties::is_source_link(id))
                && edit.properties.iter().all(|name| is_known(name) || name == SYMBOLS && code.has_symbols())
                && !edit.properties.iter().any(|name| lowers_version(&base, &head, name));
        let has_source_link = edit.entries.keys().any(|id| properties::is_source_link(id));
        is_mild.then_some(Self { properties: edit.properties, has_packed_items, has_source_link, code })
    }
}

fn is_known(property: &str) -> bool {
    properties::steers_diagnostics_or_packaging(property) || !properties::attribute_family(property).is_empty()
}

fn serves_content(project: &Project) -> bool {
    // The SDK gives every framework before .NET 5 the platform Windows. A real one stands in the framework's name.
    let has_platform = project
        .properties
        .get("TargetPlatformIdentifier")
        .is_some_and(|platform| !platform.eq_ignore_ascii_case("Windows") || !project.enables("UsingMicrosoftNETSdk"));
    has_platform
        || project.targets.iter().any(|target| target.framework.contains('-'))
        || USERS_OF_CONTENT.iter().any(|property| project.enables(property))
}

/// Removes them, and returns each with the attributes of its group.
fn take_packed_items(root: &mut Element) -> Vec<(Vec<(String, String)>, Element)> {
    let mut taken = Vec::new();
    for group in root.children.iter_mut().filter(|group| group.is("ItemGroup")) {
        for item in group.children.extract_if(.., |item| properties::is_only_packed(item)) {
            taken.push((group.attributes.clone(), item));
        }
    }
    taken
}

/// Whether an update or a definition may have a `None` item copied that another element added.
fn copies_other_none_items(root: &Element) -> bool {
    let copies = |item: &Element| {
        item.attribute("CopyToOutputDirectory").is_some() || item.child("CopyToOutputDirectory").is_some()
    };
    root.descendants().any(|item| item.is("None") && item.attribute("Include").is_none() && copies(item))
}

/// The runtime refuses an assembly that is older than the one that a package was compiled against.
fn lowers_version(base: &Element, head: &Element, property: &str) -> bool {
    let numbers = |root: &Element| -> Vec<Vec<u64>> {
        let groups = root.descendants().filter(|group| group.is("PropertyGroup"));
        let definitions = groups.flat_map(|group| &group.children).filter(|element| element.is(property));
        definitions.map(|element| version_numbers(&element.text)).collect()
    };
    if !properties::is_version(property) || property == "versionsuffix" {
        return false;
    }
    let before = numbers(base);
    let after = numbers(head);
    after.len() < before.len() || before.iter().zip(&after).any(|(before, after)| after < before)
}

fn version_numbers(version: &str) -> Vec<u64> {
    version.trim().split(['.', '-', '+', '$']).map_while(|part| part.parse().ok()).collect()
}

/// Adds the properties that read a changed one. Returns false if anything but a property or a packed item reads one.
fn follow(element: &Element, changed: &mut BTreeSet<String>) -> bool {
    let reads = |element: &Element, changed: &BTreeSet<String>| {
        values(element).any(|value| properties_in(&value).iter().any(|name| changed.contains(name)))
    };
    if properties::is_only_packed(element) {
        return true;
    }
    // An item such as `CompilerVisibleProperty` hands a property to a generator by its name.
    let included = element.attribute("Include").unwrap_or_default().to_ascii_lowercase();
    if included.split(';').any(|name| changed.contains(name.trim())) {
        return false;
    }
    if element.is("PropertyGroup") {
        let is_conditional = reads(element, changed);
        for property in &element.children {
            if is_conditional || property.descendants().any(|part| reads(part, changed)) {
                changed.insert(property.name.to_ascii_lowercase());
            }
        }
        return true;
    }
    let is_packing = element.is("ItemGroup") && element.children.iter().all(properties::is_only_packed);
    is_packing || !reads(element, changed) && element.children.iter().all(|child| follow(child, changed))
}

/// The lines of an .editorconfig that are no style rules, each with its section.
fn settings_beyond_style(bytes: &[u8]) -> Vec<(String, String)> {
    let mut section = String::new();
    let mut settings = Vec::new();
    for line in decode_text(bytes).lines().map(str::trim) {
        if line.starts_with('[') {
            section = line.to_owned();
        } else if !line.is_empty() && !line.starts_with(['#', ';']) && !properties::is_style_key(&line.to_lowercase()) {
            settings.push((section.clone(), line.to_owned()));
        }
    }
    settings
}
