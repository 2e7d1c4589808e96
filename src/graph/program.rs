//! The declarations of many units, joined into one table of types and members.

use std::ops::Index;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    CommonTypes, Name, Node, Typed,
    name::NameFilter,
    names_interface,
    resolve::Scope,
    unit::{Attribute, Base, Flags, Grant, Member, MemberKind, Router, TypeDecl, TypeKind, TypeRefId, Unit},
};
use crate::model::{
    RepoPath,
    project::{ProjectGraph, ProjectId},
};

macro_rules! ids {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);
    )+};
}

ids!(SourceId, TypeId, MemberId, NameId);

/// A unit as one project compiles it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub unit: &'a Unit,
    pub path: &'a RepoPath,
    pub project: ProjectId,
    /// The base's version of a changed file. What it alone declares stays, so that its former users reach it.
    pub ghost: bool,
}

/// Where a name is used: the file and the type around it, which decide what the name can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UseSite {
    pub source: SourceId,
    pub within: Option<TypeId>,
    /// In a using directive, which sees no alias and may stand in any namespace of its file.
    pub(super) in_using: bool,
}

impl UseSite {
    pub fn new(source: SourceId, within: Option<TypeId>) -> Self {
        Self { source, within, in_using: false }
    }

    pub(super) fn of_using(source: SourceId) -> Self {
        Self { source, within: None, in_using: true }
    }
}

/// A type with all its parts.
pub struct Type<'a> {
    pub project: ProjectId,
    pub name: Name,
    pub text: &'a str,
    pub namespace: &'a str,
    pub outer: Option<TypeId>,
    pub arity: u8,
    pub kind: TypeKind,
    pub flags: Flags,
    pub ghost: bool,
    /// The most that it does with its type arguments, or a generic subtype that a container may give for it.
    pub grant: Grant,
    pub parts: Vec<(SourceId, &'a TypeDecl)>,
    /// Sorted by name.
    pub members: Vec<(Name, MemberId)>,
    member_names: NameFilter<4>,
    pub bases: SmallVec<[TypeId; 2]>,
    pub outside_bases: Vec<(UseSite, Base)>,
    /// Itself, then all that it derives from or implements, the nearest first.
    pub supers: SmallVec<[TypeId; 4]>,
    /// All that derive from it or implement it, at any depth. Sorted.
    pub subs: Vec<TypeId>,
    /// Whether an outside class that it derives from, or a generator, may declare more members.
    pub(super) has_unseen_members: bool,
    /// The dotted name of its namespace and outer types, and the last part of that.
    pub(super) container: (Name, Name),
    /// Its namespace and those around it.
    pub(super) namespaces: SmallVec<[Name; 6]>,
}

/// A member, where it is declared.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub decl: &'a Member,
    pub unit: &'a Unit,
    pub source: SourceId,
    pub owner: TypeId,
    pub ghost: bool,
    // Copies from the declaration. The rules ask for these too often to fetch them from there.
    flags: Flags,
    pub has_attributes: bool,
}

/// A name that some type or member bears, and the members that do.
pub struct Namesakes {
    pub name: Name,
    pub members: SmallVec<[MemberId; 4]>,
}

/// Each list is sorted by project.
type ByName<T> = FxHashMap<Name, SmallVec<[(ProjectId, T); 2]>>;

pub struct Program<'a> {
    pub projects: &'a ProjectGraph,
    pub sources: Vec<Source<'a>>,
    pub types: Vec<Type<'a>>,
    pub members: Vec<Symbol<'a>>,
    /// The members that are handed to a router.
    handlers: Vec<MemberId>,
    pub(super) common_types: CommonTypes,
    /// By source: the id of each of its `types`, and of its first member if it is no ghost.
    declared: Vec<(Vec<TypeId>, MemberId)>,
    by_project: Vec<(std::ops::Range<u32>, std::ops::Range<u32>)>,
    name_ids: FxHashMap<Name, NameId>,
    namesakes: Vec<Namesakes>,
    // Apart from the members, since most searches for these find nothing, and do so sooner in a small table.
    types_by_name: ByName<TypeId>,
    extensions_by_name: ByName<MemberId>,
    generics_by_name: ByName<MemberId>,
    /// The names of all types and aliases. Most names in code are neither, and need no search.
    pub(super) type_names: Box<NameFilter<1024>>,
    pub(super) closures: Vec<(Vec<ProjectId>, FixedBitSet)>,
    pub(super) file_scopes: Vec<Scope>,
    pub(super) project_scopes: Vec<Scope>,
    pub(super) namespaces: FxHashSet<Name>,
}

type TypeKey = (Name, Name, u8, Option<TypeId>, Option<Name>);

impl<'a> Program<'a> {
    pub fn new(projects: &'a ProjectGraph, mut sources: Vec<Source<'a>>, common_types: CommonTypes) -> Self {
        sources.sort_by_key(|source| (source.project, source.ghost));
        let members = sources.iter().map(|source| source.unit.members.len()).sum();
        let mut program = Self {
            projects,
            types: Vec::with_capacity(sources.iter().map(|source| source.unit.types.len()).sum()),
            members: Vec::with_capacity(members),
            sources,
            handlers: Vec::new(),
            common_types,
            declared: Vec::new(),
            by_project: Vec::new(),
            name_ids: FxHashMap::with_capacity_and_hasher(members / 2, Default::default()),
            namesakes: Vec::with_capacity(members / 2),
            types_by_name: ByName::default(),
            extensions_by_name: ByName::default(),
            generics_by_name: ByName::default(),
            type_names: Box::new(NameFilter::EMPTY),
            closures: closures(projects),
            file_scopes: Vec::new(),
            project_scopes: Vec::new(),
            namespaces: FxHashSet::default(),
        };
        for project in projects.ids() {
            let first_source = program.declared.len() as u32;
            let first_type = program.types.len() as u32;
            let mut known = FxHashMap::default();
            while program.sources.get(program.declared.len()).is_some_and(|source| source.project == project) {
                program.declare(SourceId(program.declared.len() as u32), &mut known);
            }
            program
                .by_project
                .push((first_source..program.declared.len() as u32, first_type..program.types.len() as u32));
        }
        program.types.par_iter_mut().for_each(|ty| ty.members.sort_unstable());
        program.read_imports();
        // A base can be a type nested in an outer type's base, which only a second round can see.
        program.link_bases();
        program.link_bases();
        for id in program.type_ids() {
            let is_partial = program[id].supers.iter().any(|&base| program[base].flags.contains(Flags::PARTIAL));
            let extends_outside = program.outside_supers(id).any(|(base, ..)| !names_interface(base));
            program.types[id.0 as usize].has_unseen_members = is_partial || extends_outside;
            let own = &program[id];
            let stand_ins =
                own.subs.iter().map(|&sub| &program[sub]).filter(|sub| own.arity > 0 && sub.arity == own.arity);
            let bases = own.supers.iter().map(|&base| &program[base]).filter(|base| own.arity > 0 && base.arity > 0);
            let inherited = bases.flat_map(|base| &base.parts).map(|(_, decl)| decl.grant);
            program.types[id.0 as usize].grant =
                stand_ins.map(|sub| sub.grant).chain(inherited).fold(own.grant, Grant::max);
        }
        program
    }

    fn declare(&mut self, id: SourceId, known: &mut FxHashMap<TypeKey, TypeId>) {
        let source @ Source { unit, ghost, project, .. } = self[id];
        let mut types: Vec<TypeId> = Vec::with_capacity(unit.types.len());
        for decl in &unit.types {
            let outer = decl.outer.map(|outer| types[outer as usize]);
            let file = decl.flags.contains(Flags::FILE_LOCAL).then(|| Name::of(source.path));
            let name = Name::of(unit.text(decl.name));
            let namespace = Name::of(unit.text(decl.namespace));
            let ty = *known
                .entry((name, namespace, decl.type_parameters.len() as u8, outer, file))
                .or_insert_with(|| self.add_type(source, decl, outer));
            let joined = &mut self.types[ty.0 as usize];
            joined.parts.push((id, decl));
            joined.grant = joined.grant.max(decl.grant);
            if ghost == joined.ghost {
                joined.flags |= decl.flags;
            }
            types.push(ty);
        }
        let first_member = MemberId(self.members.len() as u32);
        let mut surviving = FxHashSet::default();
        if ghost {
            let members = types.iter().flat_map(|&ty| self.members_of(ty));
            surviving.extend(members.map(|(_, symbol)| (symbol.owner, symbol.decl.key, symbol.decl.signature_hash)));
        }
        for decl in &unit.members {
            let owner = types[decl.owner as usize];
            if ghost
                && (matches!(decl.kind, MemberKind::Handler { .. })
                    || surviving.contains(&(owner, decl.key, decl.signature_hash)))
            {
                continue;
            }
            let member = MemberId(self.members.len() as u32);
            let has_attributes = decl.attributes.len > 0;
            self.members.push(Symbol { decl, unit, source: id, owner, ghost, flags: decl.flags, has_attributes });
            self.types[owner.0 as usize].members.push((decl.name, member));
            self.types[owner.0 as usize].member_names.insert(decl.name);
            self.namesakes_mut(decl.name).members.push(member);
            if matches!(decl.kind, MemberKind::Handler { .. }) {
                self.handlers.push(member);
            }
            if decl.is(Flags::EXTENSION) {
                self.extensions_by_name.entry(decl.name).or_default().push((project, member));
            } else if decl.is(Flags::GENERIC) && !decl.is(Flags::STATIC | Flags::PRIVATE) {
                // Methods of one project that treat their type arguments alike give the same edges, so one is enough.
                let manner = |it: &Member| (it.grant, it.flags, it.min_arguments, it.max_arguments);
                let known = self.generics_by_name.entry(decl.name).or_default();
                let mut in_project = known.iter().rev().take_while(|entry| entry.0 == project);
                if !in_project.any(|entry| manner(self.members[entry.1.0 as usize].decl) == manner(decl)) {
                    known.push((project, member));
                }
            }
        }
        self.declared.push((types, first_member));
    }

    fn add_type(&mut self, source: Source<'a>, decl: &'a TypeDecl, outer: Option<TypeId>) -> TypeId {
        let text = source.unit.text(decl.name);
        let namespace = source.unit.text(decl.namespace);
        let inner = namespace.split('.').filter(|part| !part.is_empty()).scan(Name::EMPTY, |name, part| {
            *name = name.child(part);
            Some(*name)
        });
        let namespaces: SmallVec<_> = std::iter::once(Name::EMPTY).chain(inner).collect();
        self.namespaces.extend(&namespaces);
        let container = match outer {
            Some(outer) => (self[outer].container.0.child(self[outer].text), self[outer].name),
            None => (Name::of(namespace), Name::of(namespace.rsplit('.').next().unwrap_or_default())),
        };
        let id = TypeId(self.types.len() as u32);
        let name = Name::of(text);
        self.namesakes_mut(name);
        self.type_names.insert(name);
        self.types_by_name.entry(name).or_default().push((source.project, id));
        self.types.push(Type {
            project: source.project,
            name,
            text,
            namespace,
            outer,
            arity: decl.type_parameters.len() as u8,
            kind: decl.kind,
            flags: decl.flags,
            ghost: source.ghost,
            grant: Grant::Mention,
            parts: Vec::new(),
            members: Vec::new(),
            member_names: NameFilter::EMPTY,
            bases: SmallVec::new(),
            outside_bases: Vec::new(),
            supers: SmallVec::from_slice(&[id]),
            subs: Vec::new(),
            has_unseen_members: false,
            container,
            namespaces,
        });
        id
    }

    fn namesakes_mut(&mut self, name: Name) -> &mut Namesakes {
        let id = *self.name_ids.entry(name).or_insert_with(|| {
            self.namesakes.push(Namesakes { name, members: SmallVec::new() });
            NameId(self.namesakes.len() as u32 - 1)
        });
        &mut self.namesakes[id.0 as usize]
    }

    fn link_bases(&mut self) {
        let direct: Vec<_> = self.par_type_ids().map(|id| self.direct_bases(id)).collect();
        for (ty, (bases, outside)) in self.types.iter_mut().zip(direct) {
            ty.bases = bases;
            ty.outside_bases = outside;
            ty.subs = Vec::new();
        }
        // By type: the last type among whose supers it was put.
        let mut listed_for: Vec<Option<TypeId>> = vec![None; self.types.len()];
        for id in self.type_ids() {
            listed_for[id.0 as usize] = Some(id);
            let mut supers: SmallVec<[TypeId; 4]> = SmallVec::from_slice(&[id]);
            let mut next = 0;
            while let Some(&current) = supers.get(next) {
                for &base in &self[current].bases {
                    if listed_for[base.0 as usize].replace(id) != Some(id) {
                        supers.push(base);
                    }
                }
                next += 1;
            }
            for base in &supers[1..] {
                self.types[base.0 as usize].subs.push(id);
            }
            self.types[id.0 as usize].supers = supers;
        }
    }

    fn direct_bases(&self, id: TypeId) -> (SmallVec<[TypeId; 2]>, Vec<(UseSite, Base)>) {
        let mut bases = SmallVec::new();
        let mut outside = Vec::new();
        for (site, base) in self.base_list(id) {
            let found: SmallVec<[TypeId; 2]> =
                self.resolve(site, base.ty).iter().filter_map(|typed| typed.ty).filter(|&ty| ty != id).collect();
            if found.iter().all(|&ty| self[ty].ghost) {
                outside.push((site, base));
            }
            bases.extend(found);
        }
        (bases, outside)
    }

    /// The bases as they are written, over all parts.
    pub fn base_list(&self, id: TypeId) -> impl Iterator<Item = (UseSite, Base)> {
        self[id]
            .parts
            .iter()
            .flat_map(move |&(source, decl)| decl.bases.iter().map(move |&base| (UseSite::new(source, Some(id)), base)))
    }

    /// The direct bases that the repository declares, with their type arguments.
    pub fn own_bases(&self, id: TypeId) -> impl Iterator<Item = Typed> {
        self.base_list(id).flat_map(|(site, base)| self.resolve(site, base.ty)).filter(|typed| typed.ty.is_some())
    }

    /// The outside bases of a type and of all its supers, with their simple names.
    pub fn outside_supers(&self, id: TypeId) -> impl Iterator<Item = (&'a str, UseSite, Base)> {
        let listed = self[id].supers.iter().flat_map(|&ty| &self[ty].outside_bases);
        listed.map(|&(site, base)| (self[site.source].unit.text(base.text), site, base))
    }

    pub fn type_ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len() as u32).map(TypeId)
    }

    pub fn par_type_ids(&self) -> impl IndexedParallelIterator<Item = TypeId> + use<> {
        (0..self.types.len() as u32).into_par_iter().map(TypeId)
    }

    pub fn types_in(&self, project: ProjectId) -> impl Iterator<Item = TypeId> + use<> {
        self.by_project[project.index()].1.clone().map(TypeId)
    }

    /// The types of the project and of all that it references, but for those of test projects.
    pub fn product_types_seen_by(&self, project: ProjectId) -> impl Iterator<Item = TypeId> {
        self.closure(project).iter().filter(|&&id| !self.projects[id].is_test()).flat_map(|&id| self.types_in(id))
    }

    pub fn sources_in(&self, project: ProjectId) -> impl Iterator<Item = SourceId> + use<> {
        self.by_project[project.index()].0.clone().map(SourceId)
    }

    /// The id of each of a source's `Unit::types`.
    pub fn types_declared_by(&self, source: SourceId) -> &[TypeId] {
        &self.declared[source.0 as usize].0
    }

    /// The id of one of `Unit::members`, in a source that is no ghost.
    pub fn member_at(&self, source: SourceId, index: usize) -> MemberId {
        MemberId(self.declared[source.0 as usize].1.0 + index as u32)
    }

    /// The members that are handed to this router, each with the route or command name that leads to it.
    pub fn handlers_of(&self, wanted: Router) -> impl Iterator<Item = (MemberId, &'a str)> {
        self.handlers.iter().filter_map(move |&id| match self[id].decl.kind {
            MemberKind::Handler { router, key, .. } if router == wanted => Some((id, self[id].unit.text(key))),
            _ => None,
        })
    }

    /// The member that hands this one to a router, if it is such a handler.
    pub fn registrar_of(&self, handler: MemberId) -> Option<MemberId> {
        let MemberKind::Handler { parent, .. } = self[handler].decl.kind else { return None };
        Some(self.member_at(self[handler].source, parent as usize))
    }

    pub fn members_of(&self, ty: TypeId) -> impl Iterator<Item = (MemberId, Symbol<'a>)> {
        self[ty].members.iter().map(|&(_, id)| (id, self[id]))
    }

    pub fn members_named(&self, ty: TypeId, name: Name) -> impl Iterator<Item = (MemberId, Symbol<'a>)> {
        let members = if self[ty].member_names.may_hold(name) { &self[ty].members[..] } else { &[] };
        let from = members.partition_point(|&(own, _)| own < name);
        members[from..].iter().take_while(move |&&(own, _)| own == name).map(|&(_, id)| (id, self[id]))
    }

    /// The attributes on all parts of a type, with their simple names.
    pub fn type_attributes(&self, ty: TypeId) -> impl Iterator<Item = (&'a str, UseSite, &'a Attribute)> {
        self[ty].parts.iter().flat_map(move |&(source, decl)| {
            let unit = self[source].unit;
            let site = UseSite::new(source, Some(ty));
            unit.attribute_list(decl.attributes)
                .iter()
                .map(move |attribute| (unit.text(attribute.name), site, attribute))
        })
    }

    pub fn name_id(&self, name: Name) -> Option<NameId> {
        self.name_ids.get(&name).copied()
    }

    pub fn all_members_named(&self, name: Name) -> &[MemberId] {
        self.name_id(name).map_or(&[], |id| &self[id].members)
    }

    pub fn all_types_named(&self, name: Name) -> &[(ProjectId, TypeId)] {
        self.types_by_name.get(&name).map_or(&[], |types| types)
    }

    pub fn all_extensions_named(&self, name: Name) -> &[(ProjectId, MemberId)] {
        self.extensions_by_name.get(&name).map_or(&[], |extensions| extensions)
    }

    /// The generic instance methods that other types can call.
    pub(super) fn all_generics_named(&self, name: Name) -> &[(ProjectId, MemberId)] {
        self.generics_by_name.get(&name).map_or(&[], |methods| methods)
    }

    pub fn project_of(&self, node: Node) -> Option<ProjectId> {
        match node {
            Node::Project(_, project) => Some(project),
            Node::Type(_, ty) | Node::LibraryType(_, ty) => Some(self[ty].project),
            Node::Member(_, member) => Some(self[self[member].source].project),
            _ => None,
        }
    }

    /// The project and all that it references.
    pub fn closure(&self, project: ProjectId) -> &[ProjectId] {
        &self.closures[project.index()].0
    }

    pub fn sees(&self, from: ProjectId, to: ProjectId) -> bool {
        self.closures[from.index()].1.contains(to.index())
    }

    /// Whether the project, or one that it references, has a package whose id starts with `prefix`.
    pub fn has_package(&self, project: ProjectId, prefix: &str) -> bool {
        let mut packages = self.closure(project).iter().flat_map(|&id| &self.projects[id].packages);
        packages.any(|package| package.id.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
    }

    /// The name as the runtime spells it: ``Shop.Outer+Inner`1``.
    pub fn clr_name(&self, id: TypeId) -> String {
        let ty = &self[id];
        let container = match ty.outer {
            Some(outer) => self.clr_name(outer) + "+",
            None if ty.namespace.is_empty() => String::new(),
            None => format!("{}.", ty.namespace),
        };
        if ty.arity == 0 { container + ty.text } else { format!("{container}{}`{}", ty.text, ty.arity) }
    }

    pub fn label(&self, id: MemberId) -> String {
        format!("{}.{}", self.clr_name(self[id].owner), self[id].text().trim_start_matches('.'))
    }
}

fn closures(projects: &ProjectGraph) -> Vec<(Vec<ProjectId>, FixedBitSet)> {
    let direct: Vec<Vec<ProjectId>> =
        projects.ids().map(|id| projects.references(id).map(|(target, _)| target).collect()).collect();
    let close = |id| {
        let closure = projects.walk([id], |from, next| next.extend(&direct[from.index()]));
        let set = closure.iter().map(|id| id.index()).collect();
        (closure, set)
    };
    projects.ids().map(close).collect()
}

impl<'a> Symbol<'a> {
    pub fn site(&self) -> UseSite {
        UseSite::new(self.source, Some(self.owner))
    }

    pub fn text(&self) -> &'a str {
        self.unit.text(self.decl.text)
    }

    pub fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Its attributes, with their simple names.
    pub fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a Attribute)> + use<'a> {
        let unit = self.unit;
        let listed = if self.has_attributes { unit.attribute_list(self.decl.attributes) } else { &[] };
        listed.iter().map(move |attribute| (unit.text(attribute.name), attribute))
    }

    pub fn parameters(&self) -> &'a [TypeRefId] {
        self.unit.type_list(self.decl.parameters)
    }

    pub fn is_instance_constructor(&self) -> bool {
        self.decl.kind == MemberKind::Constructor && !self.is(Flags::STATIC)
    }
}

macro_rules! index {
    ($($id:ty => $table:ident: $item:ty),+) => {$(
        impl<'a> Index<$id> for Program<'a> {
            type Output = $item;

            fn index(&self, id: $id) -> &Self::Output {
                &self.$table[id.0 as usize]
            }
        }
    )+};
}

index!(SourceId => sources: Source<'a>, TypeId => types: Type<'a>, MemberId => members: Symbol<'a>, NameId => namesakes: Namesakes);
