//! Edits of build files that change only which C# is compiled: preprocessor symbols, `Compile` items, and references
//! that lead to no other project than before.
//!
//! The text must show that nothing else differs. Evaluating the base then tells which sources the edit touches.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    OwnershipQuery, Side,
    analyzers::Analyzers,
    build_files::{BuildFiles, properties_in, values},
};
use crate::{
    formats::inputs::{Impact, OldSymbols, SourceImpact},
    graph::identifier_runs,
    libraries::runtime,
    model::{
        ChangeKind, RepoPath,
        project::{Project, ProjectId, ReferenceKind},
    },
    sys::{Element, Result, decode_text},
};

pub const SYMBOLS: &str = "defineconstants";

/// Properties that have the same values in every build as in etp's evaluations. In lower case.
const FIXED_PROPERTIES: &[&str] =
    &[SYMBOLS, "msbuildprojectname", "targetframework", "targetframeworkidentifier", "targetframeworkversion"];

/// The class library and well-known packages have members that are `Conditional` on these.
const OUTSIDE_SYMBOLS: &[&str] = &["CODE_ANALYSIS", "CONTRACTS_", "DEBUG", "JETBRAINS_", "TRACE"];

/// Which kinds of definition differ in one file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CodeEdit {
    symbols: bool,
    sources: bool,
    references: bool,
}

/// What such an edit changes in one project.
#[derive(Clone, Debug)]
pub struct Compiled {
    project: ProjectId,
    sources: Vec<SourceImpact>,
    old_symbols: Option<OldSymbols>,
}

pub struct CodeEdits<'a> {
    pub request: &'a OwnershipQuery<'a>,
    pub files: &'a BuildFiles<'a>,
    pub analyzers: &'a Analyzers<'a>,
}

impl CodeEdit {
    /// Takes the plain items out of both documents. `None` if an evaluation may not show all that differs in them.
    pub fn take(base: &mut Element, head: &mut Element) -> Option<Self> {
        let [before, after] = [&*base, &*head].map(symbol_definitions);
        let symbols = before != after;
        if symbols && !before.iter().chain(&after).all(|(group, element)| is_fixed(group, element)) {
            return None;
        }
        // A `Remove` takes out only what stands before it, so the place among other items and imports counts.
        let in_order = |root: &Element| -> Vec<Element> {
            root.descendants().filter(|it| it.is("Compile") || it.is("Import")).cloned().collect()
        };
        let sources = in_order(base) != in_order(head);
        let [before, after] = [base, head].map(take_plain_items);
        let shared = |own: &[Element], other: &[Element]| -> Vec<Element> {
            own.iter().filter(|item| item.is("Compile") && other.contains(item)).cloned().collect()
        };
        // The order of a partial type's files is the order of its initializers.
        if shared(&before, &after) != shared(&after, &before) {
            return None;
        }
        let differ = |name: &str| !before.iter().filter(|it| it.is(name)).eq(after.iter().filter(|it| it.is(name)));
        Some(Self { symbols, sources, references: differ("ProjectReference") })
    }

    pub fn has_symbols(self) -> bool {
        self.symbols
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// Each with the condition of its group.
fn symbol_definitions(root: &Element) -> Vec<(&str, &Element)> {
    let groups = root.children.iter().filter(|group| group.is("PropertyGroup"));
    let all = groups.flat_map(|group| group.children.iter().map(|it| (group.attribute("Condition").unwrap_or(""), it)));
    all.filter(|(_, element)| element.is(SYMBOLS)).collect()
}

fn is_fixed(condition: &str, definition: &Element) -> bool {
    let texts = values(definition).chain([condition.to_owned()]);
    // A property function gives an empty name.
    let mut read = texts.flat_map(|text| properties_in(&text)).filter(|name| !name.is_empty());
    read.all(|name| FIXED_PROPERTIES.contains(&name.as_str()))
}

/// Those that every build has alike, with no metadata but what an editor shows. A `Folder` is only for the editor.
fn take_plain_items(root: &mut Element) -> Vec<Element> {
    const OF_SOURCES: &[&str] = &[
        "Include",
        "Exclude",
        "Remove",
        "Update",
        "AutoGen",
        "DependentUpon",
        "DesignTime",
        "Link",
        "LinkBase",
        "Visible",
    ];
    let is_plain = |item: &mut Element| {
        let is_literal = item.descendants().flat_map(values).all(|value| {
            let is_place =
                |name: &String| matches!(name.as_str(), "msbuildthisfiledirectory" | "msbuildprojectdirectory");
            !value.contains("@(") && properties_in(&value).iter().all(is_place)
        });
        let is_of_sources = |name: &str| OF_SOURCES.iter().any(|known| known.eq_ignore_ascii_case(name));
        let is_source = item.is("Compile") && metadata(item).all(is_of_sources);
        is_literal && (is_source || is_plain_reference(item) || item.is("Folder"))
    };
    let groups =
        root.children.iter_mut().filter(|group| group.is("ItemGroup") && group.attribute("Condition").is_none());
    groups.flat_map(|group| group.children.extract_if(.., is_plain)).collect()
}

fn metadata(item: &Element) -> impl Iterator<Item = &str> {
    item.attributes.iter().map(|(name, _)| name.as_str()).chain(item.children.iter().map(|child| child.name.as_str()))
}

fn is_plain_reference(item: &Element) -> bool {
    item.is("ProjectReference") && metadata(item).all(|name| name == "Include")
}

impl CodeEdits<'_> {
    /// `None` if the edit may do more to the project than give it other code.
    pub fn compare(&self, edit: CodeEdit, id: ProjectId, base: &Project) -> Result<Option<Compiled>> {
        let head = &self.request.graph[id];
        if !head.is_csharp() || base.failure.is_some() || edit.references && !self.has_same_closure(id, base)? {
            return Ok(None);
        }
        let mut compiled = Compiled { project: id, sources: Vec::new(), old_symbols: None };
        if edit.sources {
            let Some(sources) = self.other_sources(id, base)? else { return Ok(None) };
            compiled.sources = sources;
        }
        if edit.symbols && base.symbol_sets != head.symbol_sets {
            let Some(files) = self.files_with_other_symbols(id, base)? else { return Ok(None) };
            compiled.old_symbols = Some(OldSymbols { sets: base.symbol_sets.clone(), files });
        }
        // Whether an extension generates is read from the code that the head compiles.
        Ok((compiled.is_empty() || !self.is_in_extension(id)).then_some(compiled))
    }

    fn is_in_extension(&self, id: ProjectId) -> bool {
        let graph = self.request.graph;
        let analyzers =
            graph.ids().flat_map(|user| graph.references(user)).filter(|it| it.1 == ReferenceKind::Analyzer);
        graph.closure(analyzers.map(|(tool, _)| tool)).contains(&id)
    }

    /// The SDK hands a project the references of its references, unless one of them says otherwise.
    fn has_same_closure(&self, id: ProjectId, base: &Project) -> Result<bool> {
        let graph = self.request.graph;
        let assemblies = |project: &Project| -> Option<Vec<ProjectId>> {
            let compiled = project.references.iter().filter(|reference| reference.kind == ReferenceKind::Assembly);
            compiled.map(|reference| graph.find(&reference.path)).collect()
        };
        let closure = |project: &Project| {
            Some(graph.walk(assemblies(project)?, |id, next| next.extend(assemblies(&graph[id]).into_iter().flatten())))
        };
        let Some(reached) = closure(&graph[id]).filter(|now| closure(base).as_ref() == Some(now)) else {
            return Ok(false);
        };
        let stops_the_flow = |element: &Element| {
            let is_compiled = element.attribute("ReferenceOutputAssembly") != Some("false");
            let is_conditional = element.is("Choose") || element.attribute("Condition").is_some();
            element.is("DisableTransitiveProjectReferences")
                || element.is("ProjectReference") && is_compiled && !is_plain_reference(element)
                || is_conditional && element.descendants().any(is_plain_reference)
        };
        for other in reached.into_iter().chain([id]) {
            if !graph[other].enables("UsingMicrosoftNETSdk") || self.files.any_element(other, stops_the_flow)? {
                return Ok(false);
            }
        }
        Ok(!self.files.use_items(id, "ProjectReference")?)
    }

    /// The files that only one side compiles.
    fn other_sources(&self, id: ProjectId, base: &Project) -> Result<Option<Vec<SourceImpact>>> {
        let OwnershipQuery { graph, changes, revisions, .. } = *self.request;
        let head = &graph[id];
        if base.conditional_sources != head.conditional_sources || self.files.use_items(id, "Compile")? {
            return Ok(None);
        }
        let mut tracked: BTreeMap<RepoPath, ChangeKind> =
            revisions.files().into_iter().map(|file| (file, ChangeKind::Modified)).collect();
        tracked.extend(changes.iter().map(|change| (change.path.clone(), change.kind)));
        let named = base.items.iter().filter(|item| item.item_type == "Compile").map(|item| &item.path);
        let candidates: BTreeSet<&RepoPath> = tracked.keys().chain(&head.sources).chain(named).collect();
        let mut sources = Vec::new();
        for file in candidates.into_iter().filter(|file| base.compiles(file) != head.compiles(file)) {
            // Git has no base of any other file to compare with.
            let Some(&kind) = tracked.get(file) else { return Ok(None) };
            let at_base = base.compiles(file) && kind != ChangeKind::Added;
            let at_head = head.compiles(file) && kind != ChangeKind::Deleted;
            sources.push(SourceImpact { project: id, file: file.clone(), at_base, at_head });
        }
        Ok(Some(sources))
    }

    /// The sources with an `#if` on a symbol that came or went. `None` if anything else may depend on one.
    fn files_with_other_symbols(&self, id: ProjectId, base: &Project) -> Result<Option<Vec<RepoPath>>> {
        let OwnershipQuery { graph, changes, revisions, .. } = *self.request;
        let head = &graph[id];
        let Some(symbols) = changed_symbols(&base.symbol_sets, &head.symbol_sets) else { return Ok(None) };
        let closure = graph.closure([id]);
        let mut packages = closure.iter().flat_map(|&other| &graph[other].packages);
        if symbols.iter().any(|symbol| OUTSIDE_SYMBOLS.iter().any(|known| symbol.starts_with(known)))
            || packages.any(|package| runtime::may_bring_sources(&package.id))
            || closure.iter().any(|&other| !graph[other].is_csharp())
            || !head.written_words.is_empty()
            || self.analyzers.may_generate_for(id)?
        {
            return Ok(None);
        }
        let quoted: Vec<String> = symbols.iter().map(|symbol| format!("\"{symbol}\"")).collect();
        let spells = |text: &str| identifier_runs(text).any(|word| symbols.contains(word));
        let changed: BTreeSet<&RepoPath> = changes.iter().map(|change| &change.path).collect();
        let mut files = Vec::new();
        for other in closure {
            for file in graph[other].sources.iter().chain(&graph[other].markup) {
                let bytes = revisions.read(Side::Head, file)?.unwrap_or_default();
                let mut text = decode_text(&bytes).to_string();
                if changed.contains(file) {
                    let bytes = revisions.read(Side::Base, file)?.unwrap_or_default();
                    text = format!("{text}\n{}", decode_text(&bytes));
                }
                // `[Conditional("TRACING")]` takes calls out of files that never spell the symbol.
                if quoted.iter().any(|symbol| text.contains(symbol)) {
                    return Ok(None);
                }
                if other == id && text.lines().any(|line| line.trim_start().starts_with('#') && spells(line)) {
                    if !file.has_extension("cs") {
                        return Ok(None);
                    }
                    files.push(file.clone());
                }
            }
        }
        Ok(Some(files))
    }
}

/// The symbols that any one build gains or loses. `None` if the builds of the two sides cannot be paired.
fn changed_symbols<'s>(base: &'s [Vec<String>], head: &'s [Vec<String>]) -> Option<BTreeSet<&'s str>> {
    let by_build = |sets: &'s [Vec<String>]| {
        let names_build = |symbol: &&str| symbol.starts_with("NET") || matches!(*symbol, "DEBUG" | "RELEASE");
        let split = |set: &'s Vec<String>| set.iter().map(String::as_str).partition(names_build);
        let builds: BTreeMap<BTreeSet<&str>, BTreeSet<&str>> = sets.iter().map(split).collect();
        (builds.len() == sets.len()).then_some(builds)
    };
    let (base, head) = (by_build(base)?, by_build(head)?);
    let differences = base.values().zip(head.values()).flat_map(|(before, after)| before ^ after);
    base.keys().eq(head.keys()).then(|| differences.collect())
}

impl Compiled {
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.old_symbols.as_ref().is_none_or(|old| old.files.is_empty())
    }

    /// Comes after the changed files themselves, since it knows better which side compiles one.
    pub fn add_to(&self, impact: &mut Impact) {
        let project = self.project;
        for source in &self.sources {
            impact.sources.retain(|known| (known.project, &known.file) != (project, &source.file));
            impact.sources.extend((source.at_base || source.at_head).then(|| source.clone()));
        }
        let Some(old) = &self.old_symbols else { return };
        for file in &old.files {
            if !impact.sources.iter().any(|known| (known.project, &known.file) == (project, file)) {
                impact.sources.push(SourceImpact { project, file: file.clone(), at_base: true, at_head: true });
            }
        }
        impact.old_symbols.insert(project, old.clone());
    }
}
