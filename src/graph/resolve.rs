//! What a type name or a member name may mean. Nothing hides anything: every candidate in scope counts.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    MemberId, Name, Program, SourceId, Symbol, TypeId, Typed, UseSite,
    infer::Candidates,
    unit::{Attribute, Flags, Import, ImportKind, Qualifier, TypeKind, TypeRef, TypeRefId},
};
use crate::model::project::ProjectId;

pub type Members = SmallVec<[MemberId; 4]>;

/// The usings of one file, or the global usings of one project.
#[derive(Default)]
pub(super) struct Scope {
    namespaces: Vec<Name>,
    /// The imported namespaces in which the repository declares nothing.
    outside_namespaces: Vec<Name>,
    statics: Vec<TypeId>,
    aliases: Vec<(Name, SourceId, TypeRefId)>,
    /// It imports an outside namespace that no rule knows.
    unfamiliar: bool,
}

impl<'a> Program<'a> {
    pub(super) fn read_imports(&mut self) {
        self.file_scopes.resize_with(self.sources.len(), Scope::default);
        self.project_scopes.resize_with(self.projects.projects.len(), Scope::default);
        let mut packages: FxHashMap<Name, Vec<ProjectId>> = FxHashMap::default();
        for project in self.projects.ids() {
            for id in self.projects[project].packages.iter().map(|package| package.id.as_str()) {
                for name in [id, id.split('.').next().unwrap_or(id)] {
                    packages.entry(Name::of(name)).or_default().push(project);
                }
            }
        }
        for id in (0..self.sources.len() as u32).map(SourceId) {
            let source = self[id];
            // A benchmark may take an earlier release of the repository itself, which no other project can see.
            let is_package = |name: &Name| {
                let mut users = packages.get(name).into_iter().flatten();
                users.any(|user| {
                    !self.namespaces.contains(name) || self.closures[source.project.index()].1.contains(user.index())
                })
            };
            self.file_scopes[id.0 as usize].unfamiliar = source.unit.qualifiers.iter().any(is_package);
            // A directive inside a namespace gives one import for each way to read it, the relative ones first.
            let mut last_own = None;
            for &Import { global, kind, hash } in &source.unit.imports {
                let mut statics = Vec::new();
                if let ImportKind::Static(ty) = kind {
                    self.each_type_named(UseSite::of_using(id), &source.unit.type_ref(ty), |ty| statics.push(ty));
                }
                let scope = if global {
                    &mut self.project_scopes[source.project.index()]
                } else {
                    &mut self.file_scopes[id.0 as usize]
                };
                match kind {
                    ImportKind::Namespace { name, familiar } if self.namespaces.contains(&name) => {
                        scope.unfamiliar |= !familiar && is_package(&name);
                        last_own = Some(hash);
                        scope.namespaces.push(name)
                    }
                    ImportKind::Namespace { name, familiar } => {
                        scope.unfamiliar |= !familiar && (last_own != Some(hash) || is_package(&name));
                        scope.outside_namespaces.push(name)
                    }
                    ImportKind::Static(_) => scope.statics.extend(statics),
                    ImportKind::Alias { name, target } => {
                        self.type_names.insert(name);
                        scope.aliases.push((name, id, target));
                    }
                }
            }
        }
    }

    fn scopes(&self, site: UseSite) -> [&Scope; 2] {
        [&self.file_scopes[site.source.0 as usize], &self.project_scopes[self[site.source].project.index()]]
    }

    pub fn imports_unfamiliar_code(&self, site: UseSite) -> bool {
        self.scopes(site).iter().any(|scope| scope.unfamiliar)
    }

    /// Whether a `using` opens the namespace, and none makes `name` an alias.
    pub fn imports_plainly(&self, site: UseSite, namespace: Name, name: Name) -> bool {
        let opens =
            |scope: &&Scope| scope.outside_namespaces.contains(&namespace) || scope.namespaces.contains(&namespace);
        self.scopes(site).iter().any(opens) && self.aliases(site, name).next().is_none()
    }

    /// The type of the site and those around it.
    pub fn enclosing(&self, site: UseSite) -> impl Iterator<Item = TypeId> {
        std::iter::successors(site.within, |&ty| self[ty].outer)
    }

    /// The types that a reference may mean. One entry without a type stands for an outside type; none, for any type.
    #[inline]
    pub fn resolve(&self, site: UseSite, ty: TypeRefId) -> Candidates {
        self.resolve_ref(site, self[site.source].unit.type_ref(ty))
    }

    /// The repository's types among them.
    pub fn resolve_own(&self, site: UseSite, ty: TypeRefId) -> impl Iterator<Item = TypeId> + use<> {
        self.resolve(site, ty).into_iter().filter_map(|typed| typed.ty)
    }

    /// Visits the repository's types in a reference and in its type arguments.
    pub fn each_type_in(&self, site: UseSite, written: TypeRefId, visit: &mut impl FnMut(TypeId)) {
        for typed in self.resolve(site, written) {
            if let Some(ty) = typed.ty {
                visit(ty);
            }
            for &argument in self[typed.site.source].unit.type_list(typed.arguments) {
                self.each_type_in(typed.site, argument, visit);
            }
        }
    }

    /// Visits the repository's types among the type arguments of all that `ty` derives from.
    pub fn each_base_argument(&self, ty: TypeId, visit: &mut impl FnMut(TypeId)) {
        for (site, base) in self[ty].supers.iter().flat_map(|&ty| self.base_list(ty)) {
            let unit = self[site.source].unit;
            for &argument in unit.type_list(unit.type_ref(base.ty).arguments) {
                self.each_type_in(site, argument, visit);
            }
        }
    }

    /// The repository's classes that an attribute may be. `[A]` names `AAttribute`, or `A`.
    pub fn attribute_classes(&self, site: UseSite, attribute: &Attribute) -> impl Iterator<Item = TypeId> {
        let unit = self[site.source].unit;
        let plain = TypeRef { name: Name::of(unit.text(attribute.name)), ..unit.type_ref(attribute.ty) };
        let unsuffixed = self.resolve_ref(site, plain).into_iter().filter_map(|typed| typed.ty);
        self.resolve_own(site, attribute.ty).chain(unsuffixed.filter(|&ty| self.is_attribute(ty)))
    }

    pub fn is_attribute(&self, ty: TypeId) -> bool {
        self.outside_supers(ty).any(|(name, ..)| name.ends_with("Attribute"))
    }

    /// The simple names of the classes that a `using` gives the attribute's name to.
    pub fn aliased_classes(&self, site: UseSite, attribute: &Attribute) -> impl Iterator<Item = Name> {
        let unit = self[site.source].unit;
        let names = [Name::of(unit.text(attribute.name)), unit.type_ref(attribute.ty).name];
        let aliases = names.into_iter().flat_map(move |name| self.aliases(site, name));
        aliases.map(|(source, target)| self[source].unit.type_ref(target).name)
    }

    #[inline]
    pub fn resolve_ref(&self, site: UseSite, reference: TypeRef) -> Candidates {
        if reference.qualifier == Qualifier::Open {
            SmallVec::new()
        } else if self.type_names.may_hold(reference.name) {
            self.search_scopes(site, &reference)
        } else {
            smallvec![Typed::new(None, site, &reference)]
        }
    }

    fn search_scopes(&self, site: UseSite, reference: &TypeRef) -> Candidates {
        let mut found = SmallVec::new();
        let mut add = |site, reference: &TypeRef| {
            self.each_type_named(site, reference, |ty| found.push(Typed::new(Some(ty), site, reference)));
            Typed::new(None, site, reference)
        };
        let mut outside = add(site, reference);
        if reference.qualifier == Qualifier::None && reference.arity == 0 && !site.in_using {
            self.aliases(site, reference.name).for_each(|(source, target)| {
                outside = add(UseSite::of_using(source), &self[source].unit.type_ref(target));
            });
        }
        if found.is_empty() {
            found.push(outside);
        }
        found
    }

    pub(super) fn aliases(&self, site: UseSite, name: Name) -> impl Iterator<Item = (SourceId, TypeRefId)> {
        let aliases = self.scopes(site).into_iter().flat_map(|scope| &scope.aliases);
        aliases.filter(move |alias| alias.0 == name).map(|&(_, source, target)| (source, target))
    }

    pub(super) fn each_type_named(&self, site: UseSite, reference: &TypeRef, mut visit: impl FnMut(TypeId)) {
        self.each_visible(site, self.all_types_named(reference.name), |id| {
            if self.may_mean(site, reference, id) {
                visit(id)
            }
        });
    }

    fn may_mean(&self, site: UseSite, reference: &TypeRef, id: TypeId) -> bool {
        let ty = &self[id];
        let in_reach = match reference.qualifier {
            _ if ty.kind == TypeKind::Markup => return true,
            _ if ty.arity != reference.arity => return false,
            Qualifier::None => site.in_using || self.in_scope(site, id),
            Qualifier::Exact(container) => ty.container.0 == container,
            Qualifier::Last(last) => {
                ty.container.1 == last
                    || self.aliases(site, last).next().is_some()
                    || ty.outer.is_some_and(|outer| self[outer].subs.iter().any(|&sub| self[sub].name == last))
            }
            Qualifier::Open => false,
        };
        in_reach && (!ty.flags.contains(Flags::FILE_LOCAL) || self[ty.parts[0].0].path == self[site.source].path)
    }

    /// Visits the entries, sorted by project, that the site's project can see.
    fn each_visible<T: Copy>(&self, site: UseSite, entries: &[(ProjectId, T)], mut visit: impl FnMut(T)) {
        if entries.is_empty() {
            return;
        }
        let from = self[site.source].project;
        if entries.len() <= 4 * self.closure(from).len() {
            for &(project, entry) in entries {
                if self.sees(from, project) {
                    visit(entry);
                }
            }
            return;
        }
        for &project in self.closure(from) {
            let rest = &entries[entries.partition_point(|entry| entry.0 < project)..];
            for &(_, entry) in rest.iter().take_while(|entry| entry.0 == project) {
                visit(entry);
            }
        }
    }

    fn in_scope(&self, site: UseSite, id: TypeId) -> bool {
        match self[id].outer {
            Some(outer) => self.containers(site).any(|ty| self[ty].supers.contains(&outer)),
            None => self.opens_namespace(site, self[id].container.0),
        }
    }

    fn opens_namespace(&self, site: UseSite, namespace: Name) -> bool {
        namespace == Name::EMPTY
            || site.within.is_some_and(|ty| self[ty].namespaces.contains(&namespace))
            || self.scopes(site).iter().any(|scope| scope.namespaces.contains(&namespace))
    }

    /// The types whose members a simple name can mean.
    fn containers(&self, site: UseSite) -> impl Iterator<Item = TypeId> {
        self.enclosing(site).chain(self.scopes(site).into_iter().flat_map(|scope| scope.statics.iter().copied()))
    }

    pub fn members_in_scope(&self, site: UseSite, name: Name) -> Members {
        let mut found = Members::new();
        self.containers(site).for_each(|ty| self.look_up(ty, name, &mut found));
        found
    }

    /// Adds the members that `name` can mean on a value of type `ty`.
    pub fn look_up(&self, ty: TypeId, name: Name, found: &mut Members) {
        let start = found.len();
        let is_interface = self[ty].kind == TypeKind::Interface;
        for &base in self[ty].supers.iter().filter(|&&base| is_interface || self[base].kind != TypeKind::Interface) {
            let nearer = start..found.len();
            for (id, member) in self.members_named(base, name) {
                let overrides = |other: Symbol| {
                    other.decl.key == member.decl.key
                        && other.is(Flags::OVERRIDE)
                        && !other.ghost
                        && !other.is(Flags::CONDITIONAL)
                };
                if !member.is(Flags::EXPLICIT) && !found[nearer.clone()].iter().any(|&other| overrides(self[other])) {
                    found.push(id);
                }
            }
        }
    }

    /// The generic methods that `name` can mean on a value of any type.
    pub fn generic_methods(&self, site: UseSite, name: Name) -> Members {
        let mut found = Members::new();
        self.each_visible(site, self.all_generics_named(name), |id| found.push(id));
        found
    }

    /// The extensions of this name that the site has in scope.
    pub fn extensions(&self, site: UseSite, name: Name) -> SmallVec<[MemberId; 2]> {
        let mut found = SmallVec::new();
        self.each_visible(site, self.all_extensions_named(name), |id| {
            if self.in_scope(site, self[id].owner) || self.containers(site).any(|ty| ty == self[id].owner) {
                found.push(id);
            }
        });
        found
    }
}
