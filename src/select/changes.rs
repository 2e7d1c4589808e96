//! What changed between the base's and the head's declarations, as nodes that a test can reach.

use std::collections::{BTreeMap, BTreeSet};

use super::{Analysis, documentation, edits, lines, state};
use crate::{
    formats::{
        CodeReason,
        inputs::Impact,
        selection::{ChangedSymbol, SymbolChange},
    },
    graph::{
        Fact, Facts, MemberId, Name, Node, Program, ProjectAspect, SourceId, TypeAspect, TypeId,
        unit::{Flags, Member, MemberKind, TypeDecl, Unit, Use},
    },
    libraries::Role,
    model::{RepoPath, project::ProjectId},
};

/// A test that reaches any of `nodes`, and can see `project`, is selected.
pub struct Change {
    pub project: ProjectId,
    pub nodes: Vec<Node>,
    pub symbol: ChangedSymbol,
    /// Set if the change cannot be held to its nodes, so that every test that can see the project is selected.
    pub widening: Option<CodeReason>,
    /// Whether it can break the compilation of other projects.
    pub is_api: bool,
    /// Whether it is one of documentation comments, which no assembly shows.
    pub is_documentation: bool,
    /// Set if it is no edit but the effect of one, which no assembly shows.
    pub indirect: Option<CodeReason>,
    /// If there are any, a test must also reach one of these.
    pub conditions: Vec<Node>,
    /// Set if it is one of shared state, which some test must write.
    pub(super) leak: Option<state::Leak>,
}

impl Change {
    /// An edit inside the body of a member.
    pub fn body(analysis: &Analysis, id: MemberId) -> Self {
        let program = analysis.program();
        let member = program[id];
        let lines = (member.decl.line, member.decl.end_line);
        Self::new(program, member.source, program.label(id), lines, SymbolChange::Body, vec![id.body()])
    }

    /// Why it selects a project whose tests cannot be listed.
    pub(super) fn reason_to_widen(&self) -> CodeReason {
        if self.is_documentation {
            CodeReason::DocumentationRead
        } else {
            self.indirect.unwrap_or(CodeReason::UnlistedTests)
        }
    }

    /// Its nodes, and the reading of compiled bodies, which sees every change of code.
    pub(super) fn goals(&self) -> impl Iterator<Item = Node> {
        let is_compiled = !self.is_documentation && self.indirect.is_none();
        self.nodes.iter().copied().chain(is_compiled.then_some(Node::Fact(Fact::ReadsBodies)))
    }

    pub(super) fn new(
        program: &Program,
        source: SourceId,
        label: String,
        lines: (u32, u32),
        change: SymbolChange,
        nodes: Vec<Node>,
    ) -> Self {
        let project = program[source].project;
        let project_path = program.projects[project].path.clone();
        let file = program[source].path.clone();
        let symbol =
            ChangedSymbol { label, project_path, file, line: lines.0, end_line: lines.1, change, reached: false };
        Self {
            project,
            nodes,
            symbol,
            widening: None,
            is_api: change != SymbolChange::Body,
            is_documentation: false,
            indirect: None,
            conditions: Vec::new(),
            leak: None,
        }
    }
}

/// What the base and the head have of one thing.
type Sides<T> = [Vec<(SourceId, T)>; 2];

const BASE: usize = 0;
const HEAD: usize = 1;

pub fn find(analysis: &Analysis, impact: &Impact) -> Vec<Change> {
    let mut files: BTreeMap<ProjectId, BTreeSet<&RepoPath>> = BTreeMap::new();
    for source in &impact.sources {
        files.entry(source.project).or_default().insert(&source.file);
    }
    let program = analysis.program();
    let mut changes = Vec::new();
    for (project, files) in files {
        let mut sources: Vec<SourceId> =
            program.sources_in(project).filter(|&id| files.contains(program[id].path)).collect();
        sources.sort_by_key(|&id| program[id].path);
        let mut comparison = Comparison { analysis, program, project, changes: &mut changes };
        comparison.compare_files(&sources);
        comparison.compare_documentation(&sources);
        comparison.compare_types(&sources);
    }
    let edits = edits::of(program, impact);
    changes.extend(state::changes(analysis, &edits));
    changes.extend(lines::changes(program, &edits));
    changes
}

struct Comparison<'c> {
    analysis: &'c Analysis<'c>,
    program: &'c Program<'c>,
    project: ProjectId,
    changes: &'c mut Vec<Change>,
}

impl<'c> Comparison<'c> {
    fn side(&self, source: SourceId) -> usize {
        if self.program[source].ghost { BASE } else { HEAD }
    }

    /// What lies outside any type: global usings, assembly attributes, and text that does not parse.
    fn compare_files(&mut self, sources: &[SourceId]) {
        let program = self.program;
        for &source in sources.iter().filter(|&&source| program[source].unit.in_doubt) {
            let change = self.whole_file(source, "text that does not parse", Vec::new());
            self.changes.push(Change { widening: Some(CodeReason::Unparsed), ..change });
        }
        // The scope covers the `#if` around each.
        let global_usings = |unit: &Unit| {
            unit.imports
                .iter()
                .filter(|import| import.global)
                .map(|import| (import.hash.bits() ^ unit.scope_hash, ""))
                .collect()
        };
        if let Some((source, _)) = self.differences(sources, global_usings).next() {
            let nodes = program.types_in(self.project).map(|ty| ty.is(TypeAspect::Used));
            self.changes.push(self.whole_file(
                source,
                "global usings",
                nodes.chain([Node::Project(ProjectAspect::Attributes, self.project)]).collect(),
            ));
        }
        let attributes = |unit: &'c Unit| {
            let listed = unit.attribute_list(unit.assembly_attributes).iter();
            listed.map(|attribute| (attribute.hash ^ unit.scope_hash, unit.text(attribute.name))).collect()
        };
        let changed: BTreeMap<&str, SourceId> =
            self.differences(sources, attributes).map(|(source, name)| (name, source)).collect();
        for (name, source) in changed {
            let change = self.whole_file(
                source,
                &format!("[assembly: {name}]"),
                vec![Node::Project(ProjectAspect::Attributes, self.project)],
            );
            let only_informs = Role::DescribesAssembly.fits(name);
            self.changes.push(Change { widening: (!only_informs).then_some(CodeReason::AssemblyAttribute), ..change });
        }
    }

    fn compare_documentation(&mut self, sources: &[SourceId]) {
        let comments = |unit: &Unit| Vec::from_iter(unit.documentation_hash.map(|hash| (hash, "")));
        let Some((source, _)) = self.differences(sources, comments).next() else { return };
        let readers = documentation::readers(self.program, self.project);
        if !readers.is_empty() {
            let change = self.whole_file(source, "documentation comments", readers);
            self.changes.push(Change { is_api: false, is_documentation: true, ..change });
        }
    }

    /// The entries, told by their hashes, that only one side has.
    fn differences(
        &self,
        sources: &[SourceId],
        entries: impl Fn(&'c Unit) -> Vec<(u64, &'c str)>,
    ) -> std::vec::IntoIter<(SourceId, &'c str)> {
        let mut found: BTreeMap<u64, Sides<&str>> = BTreeMap::new();
        for &source in sources {
            for (hash, name) in entries(self.program[source].unit) {
                found.entry(hash).or_default()[self.side(source)].push((source, name));
            }
        }
        let lone = found.into_values().filter(|sides| sides.iter().any(Vec::is_empty));
        lone.map(|sides| sides.concat()[0]).collect::<Vec<_>>().into_iter()
    }

    fn whole_file(&self, source: SourceId, label: &str, nodes: Vec<Node>) -> Change {
        Change::new(self.program, source, label.to_owned(), (1, 1), SymbolChange::Declaration, nodes)
    }

    fn compare_types(&mut self, sources: &[SourceId]) {
        let program = self.program;
        let mut types: BTreeMap<TypeId, (Sides<&TypeDecl>, Sides<&Member>)> = BTreeMap::new();
        for &source in sources {
            let unit = program[source].unit;
            let ids = program.types_declared_by(source);
            let side = self.side(source);
            for (decl, &id) in unit.types.iter().zip(ids) {
                types.entry(id).or_default().0[side].push((source, decl));
            }
            for member in &unit.members {
                types.entry(ids[member.owner as usize]).or_default().1[side].push((source, member));
            }
        }
        for (ty, (parts, members)) in types {
            if !self.compare_headers(ty, &parts, &members) {
                self.compare_members(ty, &members);
            }
        }
    }

    /// Returns whether the type changed for all who use it, which covers its members.
    fn compare_headers(&mut self, ty: TypeId, parts: &Sides<&TypeDecl>, members: &Sides<&Member>) -> bool {
        let program = self.program;
        let header = |&(source, decl): &(SourceId, &TypeDecl)| {
            // The order of a partial type's files is the order of its initializers.
            let place = decl.flags.contains(Flags::PARTIAL).then_some(program[source].path);
            (decl.hash, program[source].unit.scope_hash, place)
        };
        let places = |side: usize| parts[side].iter().map(|&(source, _)| program[source].path).collect::<Vec<_>>();
        let is_state = |member: &Member| matches!(member.kind, MemberKind::Field | MemberKind::Property);
        let aspect =
            if !parts[BASE].iter().map(header).eq(parts[HEAD].iter().map(header)) || is_reordered(members, is_state) {
                TypeAspect::Used
            } else if places(BASE) != places(HEAD)
                || is_reordered(members, |member| member.attributes.len > 0 || member.is(Flags::PUBLIC))
                    && !self.analysis.inventory.is_test_class(ty)
            {
                TypeAspect::Inspected
            } else {
                return false;
            };
        let change = match (parts[BASE].len(), parts[HEAD].len()) {
            (0, added) if added == program[ty].parts.len() => SymbolChange::Added,
            _ if program[ty].ghost => SymbolChange::Removed,
            _ => SymbolChange::Declaration,
        };
        let &(source, decl) = parts[HEAD].first().or(parts[BASE].first()).expect("a listed type has a part");
        self.changes.push(Change::new(
            program,
            source,
            program.clr_name(ty),
            (decl.line, decl.end_line),
            change,
            vec![ty.is(aspect)],
        ));
        aspect == TypeAspect::Used
    }

    fn compare_members(&mut self, ty: TypeId, members: &Sides<&'c Member>) {
        let program = self.program;
        let mut by_key: BTreeMap<Name, Sides<&Member>> = BTreeMap::new();
        for (side, &(source, member)) in
            [BASE, HEAD].into_iter().flat_map(|side| members[side].iter().map(move |entry| (side, entry)))
        {
            by_key.entry(member.key).or_default()[side].push((source, member));
        }
        for (key, sides) in by_key {
            let Some(change) = self.member_change(&sides) else { continue };
            let places = self.places(&sides, change);
            let &(_, decl) = places.first().expect("a listed member has a declaration");
            let ids: Vec<MemberId> = program
                .members_named(ty, decl.name)
                .filter(|(_, member)| member.decl.key == key)
                .map(|(id, _)| id)
                .collect();
            // A removed handler leaves no ghost: the member that registered it changed.
            let Some(&first) = ids.first() else { continue };
            let mut nodes: Vec<Node> = ids.iter().map(|id| id.body()).collect();
            if change != SymbolChange::Body && !ids.iter().any(|&id| self.analysis.inventory.is_test(id)) {
                nodes.push(ty.is(TypeAspect::Inspected));
                // A call takes default values, parameter names and its type from here, even if this body never runs.
                let mut types = sides
                    .iter()
                    .flatten()
                    .map(|&(source, member)| member.ty.map(|ty| program[source].unit.type_ref(ty).name));
                let first_type = types.next();
                let is_retyped = types.any(|ty| Some(ty) != first_type);
                let binds = |id: &&MemberId| is_retyped || program[**id].is(Flags::VIRTUAL | Flags::OVERRIDE);
                nodes.extend(ids.iter().filter(|_| change != SymbolChange::Added).filter(binds).map(|id| id.named()));
                // Attributes are read from members that nothing runs.
                nodes.extend(
                    sides
                        .iter()
                        .flatten()
                        .any(|(_, member)| member.attribute_code.len > 0)
                        .then_some(ty.is(TypeAspect::Described)),
                );
            }
            let is_private = sides.iter().flatten().all(|(_, member)| member.is(Flags::PRIVATE));
            for (source, decl) in places {
                let lines = (decl.line, decl.end_line);
                let found = Change::new(program, source, program.label(first), lines, change, nodes.clone());
                self.changes.push(Change { is_api: found.is_api && !is_private, ..found });
            }
        }
    }

    /// Where the change stands. Refinement goes by these lines, so each `#if` form with an edited body is listed.
    fn places(&self, sides: &Sides<&'c Member>, change: SymbolChange) -> Vec<(SourceId, &'c Member)> {
        let is_edited = |(_, form): &(SourceId, &Member)| {
            let twins =
                |side: usize| sides[side].iter().copied().filter(|(_, twin)| twin.variants == form.variants).collect();
            change == SymbolChange::Body && self.member_change(&[twins(BASE), twins(HEAD)]).is_some()
        };
        let mut places: Vec<_> = sides[HEAD].iter().copied().filter(is_edited).collect();
        places.sort_by_key(|&(source, form)| (source, form.line, form.end_line));
        places.dedup_by_key(|&mut (source, form)| (source, form.line, form.end_line));
        if places.is_empty() {
            places.extend(sides[HEAD].first().or(sides[BASE].first()));
        }
        places
    }

    fn member_change(&self, sides: &Sides<&Member>) -> Option<SymbolChange> {
        let differ = |part: &dyn Fn(&Member) -> u64| {
            let forms =
                |side: usize| sides[side].iter().map(|(_, member)| (part(member), member.variants)).collect::<Vec<_>>();
            forms(BASE) != forms(HEAD)
        };
        let paths = |side: usize| sides[side].iter().map(|&(source, _)| self.program[source].path).collect::<Vec<_>>();
        let captures = |flag| sides[HEAD].iter().any(|&(source, member)| self.calls_capturing(source, member, flag));
        if sides[BASE].is_empty() {
            return Some(SymbolChange::Added);
        }
        if sides[HEAD].is_empty() {
            return Some(SymbolChange::Removed);
        }
        if differ(&|member| member.signature_hash) {
            return Some(SymbolChange::Declaration);
        }
        let has_new_body = differ(&|member| member.body_hash)
            || differ(&|member| member.argument_layout_hash.into()) && captures(Flags::CAPTURES_ARGUMENT_TEXT)
            || differ(&|member| member.line_hash.into()) && captures(Flags::CAPTURES_LINE)
            || paths(BASE) != paths(HEAD) && captures(Flags::CAPTURES_FILE);
        has_new_body.then_some(SymbolChange::Body)
    }

    /// Whether the member calls something that has the compiler fill in this fact about the call.
    fn calls_capturing(&self, source: SourceId, member: &Member, flag: Flags) -> bool {
        let program = self.program;
        let unit = program[source].unit;
        let captures = |name: Name| {
            let types = program.all_types_named(name).iter();
            let constructors =
                types.flat_map(|&(_, ty)| program.members_named(ty, Name::CONSTRUCTOR)).map(|(id, _)| id);
            program.all_members_named(name).iter().copied().chain(constructors).any(|id| program[id].is(flag))
        };
        let outside = match flag {
            Flags::CAPTURES_ARGUMENT_TEXT => Fact::QuotesArguments.into(),
            Flags::CAPTURES_FILE => Fact::LeavesOutput.into(),
            _ => Facts::empty(),
        };
        unit.code(member.code).iter().any(|found| match *found {
            Use::Mention(ty) => captures(unit.type_ref(ty).name),
            _ => unit.facts_of(found).intersects(outside) || found.call().is_some_and(|(name, _)| captures(name)),
        })
    }
}

/// Whether the members that both sides have, among those that `counts` picks, stand in another order.
fn is_reordered(members: &Sides<&Member>, counts: impl Fn(&Member) -> bool) -> bool {
    let keys = |side: usize| members[side].iter().filter(|(_, member)| counts(member)).map(|(_, member)| member.key);
    let (base, head): (BTreeSet<Name>, BTreeSet<Name>) = (keys(BASE).collect(), keys(HEAD).collect());
    let shared = |side: usize| {
        let mut seen = BTreeSet::new();
        keys(side).filter(|key| base.contains(key) && head.contains(key) && seen.insert(*key)).collect::<Vec<_>>()
    };
    shared(BASE) != shared(HEAD)
}
