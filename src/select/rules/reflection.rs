//! What code can do with a type that it is given, or finds.

use rustc_hash::FxHashSet;

use super::{Rules, implicit::is_marked_method};
use crate::{
    graph::{
        Edges, Fact, Name, NameAspect, Node, ProjectAspect, Source, Symbol, TypeAspect, TypeId, UseSite,
        unit::{Attribute, Flags, Grant, MemberKind, TypeKind, Use},
    },
    libraries::{self, Callbacks, Claim, Role},
    model::project::{ProjectGraph, ProjectId},
};

impl Rules<'_> {
    pub(super) fn fact(&self, fact: Fact, out: &mut Edges) {
        let mut every_project =
            |aspect| out.direct.extend(self.program.projects.ids().map(|id| Node::Project(aspect, id)));
        match fact {
            Fact::Scans => every_project(ProjectAspect::Scanned),
            Fact::SetsUpPackage => every_project(ProjectAspect::Discovered),
            Fact::ReadsAssembly => every_project(ProjectAspect::Attributes),
            Fact::ListsMethods => out.when(Node::Fact(Fact::TakesType), Node::Fact(Fact::ListsMethodsOfObjects)),
            Fact::SeesPrivateMembers => out.when(Node::Fact(Fact::ListsMethods), Node::Fact(Fact::ListsPrivateMethods)),
            // A serializer writes a type's full name, which a test may compare with a file or hand to a package.
            Fact::Reads => out.when(Node::Fact(Fact::MayOpenFiles), Node::Fact(Fact::NamesAssembly)),
            Fact::Activates => out.when(Node::Fact(Fact::TakesType), Node::Fact(Fact::ActivatesTypesOfObjects)),
            Fact::TakesMemberType => out.when(Node::Fact(Fact::ActivatesTypesOfObjects), Node::Fact(Fact::Fills)),
            Fact::TakesSignatureType => {
                out.when(Node::Fact(Fact::Activates), Node::Fact(Fact::ActivatesSignatureTypes))
            }
            Fact::ShortensPath => out.when(Node::Fact(Fact::LocatesOutput), Node::Fact(Fact::LeavesOutput)),
            Fact::Launches => {
                out.facts(Fact::Hosts | Fact::RequestsAnyRoute | Fact::RunsAnyCommand);
                out.facts(Fact::LoadsAssembly | Fact::ReadsAnyFile);
            }
            Fact::ListsFiles | Fact::ReadsAnyFile => out.facts(Fact::OpensFiles),
            Fact::OpensFiles | Fact::UsesUnknownCode | Fact::TakesSnapshot => out.facts(Fact::MayOpenFiles),
            Fact::IsGivenPath => out.when(Node::Fact(Fact::OpensFiles), Node::Fact(Fact::ReadsAnyFile)),
            Fact::SeeksRepository => out.when(Node::Fact(Fact::UsesUnknownCode), Node::Fact(Fact::ReadsAnyFile)),
            Fact::Hosts => self.entry_points(out),
            Fact::RendersViews => {
                let views = self.program.type_ids().filter(|&ty| self.program[ty].kind == TypeKind::Markup);
                out.direct.extend(views.map(|ty| ty.is(TypeAspect::Reflected)));
            }
            _ => {}
        }
    }

    pub(super) fn assembly_attributes(&self, project: ProjectId, out: &mut Edges) {
        for source in self.program.sources_in(project) {
            self.code(UseSite::new(source, None), self.program[source].unit.assembly_code, None, out);
        }
    }

    pub(super) fn inspected(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Described));
        self.to_bases(ty, TypeAspect::Inspected, out);
        for &(site, base) in &self.program[ty].outside_bases {
            self.give(site, base.ty, Grant::Inspect, out);
        }
        self.program.own_bases(ty).for_each(|base| self.give_arguments(&base, Grant::Inspect, out));
    }

    pub(super) fn inspect_property_types(&self, ty: TypeId, out: &mut Edges) {
        let members = self.program[ty].supers.iter().flat_map(|&ty| self.program.members_of(ty));
        for (_, property) in members.filter(|(_, member)| member.decl.kind == MemberKind::Property) {
            if let Some(held) = property.decl.ty {
                self.give(property.site(), held, Grant::Inspect, out);
            }
        }
    }

    pub(super) fn described(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Used));
        self.to_bases(ty, TypeAspect::Described, out);
        self.type_attribute_code(ty, out);
        for (id, member) in
            self.program.members_of(ty).filter(|(id, member)| !member.ghost && !self.inventory.is_test(*id))
        {
            self.code(member.site(), member.decl.attribute_code, Some(id), out);
        }
    }

    pub(super) fn read(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Described));
        self.to_bases(ty, TypeAspect::Read, out);
        for (id, member) in self.program.members_of(ty) {
            let is_data = matches!(member.decl.kind, MemberKind::Property | MemberKind::Field);
            if is_data && !member.is(Flags::CONST) || member.is(Flags::CONVENTIONAL) && member.decl.max_arguments == 0 {
                out.to(id.named());
            }
            // What is written out may be read back in, as the type that the object has.
            if member.is_instance_constructor() && (member.decl.max_arguments == 0 || member.has_attributes) {
                out.to(id.body());
            }
        }
    }

    pub(super) fn injected(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Built));
        let constructors = self.program.members_named(ty, Name::CONSTRUCTOR).filter(|(_, member)| !member.ghost);
        constructors.for_each(|(_, member)| self.give_parameters(member, Grant::Construct, out));
        if self.program[ty].kind == TypeKind::Interface || self.program[ty].flags.contains(Flags::ABSTRACT) {
            out.when(Node::Fact(Fact::MocksResults), ty.is(TypeAspect::Results));
        }
    }

    pub(super) fn reflected(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        out.direct.extend([TypeAspect::Injected, TypeAspect::Read, TypeAspect::Inspected].map(|aspect| ty.is(aspect)));
        self.listed_methods(ty, out);
        if program[ty].kind == TypeKind::Interface {
            return;
        }
        self.to_bases(ty, TypeAspect::Reflected, out);
        // With no public constructor, a builder of test data takes a static method that returns the type.
        let mut constructors = program.members_named(ty, Name::CONSTRUCTOR).peekable();
        let needs_factory = constructors.peek().is_some() && constructors.all(|(_, member)| !member.is(Flags::PUBLIC));
        let shows_fields = program.type_attributes(ty).any(|(name, ..)| Role::ShowsPrivateFields.fits(name));
        for (id, member) in program.members_of(ty).filter(|(id, _)| !self.inventory.is_test(*id)) {
            let is_data = matches!(member.decl.kind, MemberKind::Property | MemberKind::Field);
            let is_visible = !member.is(Flags::PRIVATE) || member.has_attributes || shows_fields;
            match member.decl.ty {
                _ if member.is_instance_constructor() => self.give_parameters(member, Grant::Reflect, out),
                _ if member.is(Flags::STATIC) && (is_data || is_marked_method(member)) => out.to(id.body()),
                Some(made)
                    if member.is(Flags::STATIC)
                        && needs_factory
                        && member.unit.type_ref(made).name == program[ty].name =>
                {
                    out.to(id.body());
                    self.give_parameters(member, Grant::Reflect, out);
                }
                Some(held) if is_data && is_visible => self.give(member.site(), held, Grant::Reflect, out),
                // A database mapper fills a private field that a string names.
                Some(held) if is_data => {
                    let spelled = program.name_id(member.decl.name).map(|name| Node::Name(NameAspect::Spelled, name));
                    let mut fill =
                        |ty: TypeId| out.gated.extend(spelled.map(|name| (name, ty.is(TypeAspect::Reflected))));
                    self.program.each_type_in(member.site(), held, &mut fill);
                }
                _ if member.is(Flags::CONVENTIONAL) && member.decl.name != Name::MAIN => out.to(id.named()),
                _ => {}
            }
        }
        if self.libraries.knows_callers_of(ty) {
            return;
        }
        // A collection's elements are made with it, and so are the values that a generic base holds.
        program[ty].outside_bases.iter().for_each(|&(site, base)| self.give(site, base.ty, Grant::Reflect, out));
        for typed in program.own_bases(ty) {
            if typed.ty.is_some_and(|base| program[base].kind == TypeKind::Class) {
                self.give_arguments(&typed, Grant::Reflect, out);
            }
        }
    }

    /// Code that lists a test class's methods finds its private helpers only if it asks for private members.
    /// IL has no names for the flags that ask so.
    fn listed_methods(&self, ty: TypeId, out: &mut Edges) {
        let lists = Node::Fact(Fact::ListsMethods);
        if self.widest || !self.inventory.is_test_class(ty) || self.is_compiled(ty) {
            return out.when(lists, ty.is(TypeAspect::Invoked));
        }
        out.when(Node::Fact(Fact::ListsPrivateMethods), ty.is(TypeAspect::Invoked));
        let start = out.direct.len();
        self.call_members(ty, |member| !member.is(Flags::PRIVATE), out);
        out.gate_from(start, lists);
    }

    pub(super) fn invoked(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Reflected));
        self.call_members(ty, |_| true, out);
    }

    fn call_members(&self, ty: TypeId, is_found: impl Fn(&Symbol) -> bool, out: &mut Edges) {
        self.to_bases(ty, TypeAspect::Invoked, out);
        let binds = self.program.outside_supers(ty).any(|(base, ..)| Role::BindsArguments.fits(base));
        for (id, member) in self
            .program
            .members_of(ty)
            .filter(|(id, member)| !self.inventory.is_test(*id) && member.decl.kind != MemberKind::Constructor)
            .filter(|(_, member)| is_found(member))
        {
            out.to(id.named());
            if member.is(Flags::PUBLIC) && !member.is(Flags::STATIC) {
                self.give_parameters(member, if binds { Grant::Reflect } else { Grant::Construct }, out);
            }
        }
    }

    /// A mock runs a constructor and the members that it cannot override.
    pub(super) fn mocked(&self, ty: TypeId, out: &mut Edges) {
        out.direct.extend([TypeAspect::Present, TypeAspect::Described].map(|aspect| ty.is(aspect)));
        self.constructors(ty, u8::MAX, out);
        out.when(Node::Fact(Fact::MocksCallBase), ty.is(TypeAspect::Created));
        out.when(Node::Fact(Fact::MocksResults), ty.is(TypeAspect::Results));
    }

    pub(super) fn mock_results(&self, ty: TypeId, out: &mut Edges) {
        self.to_bases(ty, TypeAspect::Results, out);
        let is_interface = self.program[ty].kind == TypeKind::Interface;
        for (id, member) in self
            .program
            .members_of(ty)
            .filter(|(_, member)| is_interface || member.is(Flags::VIRTUAL | Flags::ABSTRACT))
        {
            if let Some(result) = member.decl.ty {
                self.program.each_type_in(member.site(), result, &mut |made| {
                    out.when(id.named(), made.is(TypeAspect::Reflected))
                });
            }
        }
    }

    /// The classes that serve a base of the type serve the type too. The rules of libraries say which those are.
    pub(super) fn wanted(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Used));
        self.to_bases(ty, TypeAspect::Wanted, out);
    }

    pub(super) fn scanned(&self, project: ProjectId, out: &mut Edges) {
        out.to(Node::Project(ProjectAspect::Attributes, project));
        for ty in self.program.types_in(project) {
            out.to(ty.is(TypeAspect::Reflected));
            self.unnamed_members(ty, out);
        }
    }

    /// A package finds types by a base or an attribute of its own, or by a naming convention. A type found by
    /// convention is one that no other code names.
    pub(super) fn discovered(&self, project: ProjectId, out: &mut Edges) {
        let program = self.program;
        for ty in program.types_in(project).filter(|&ty| {
            program[ty].kind == TypeKind::Class
                && !self.libraries.knows_callers_of(ty)
                && !self.libraries.claims(ty, Claim::Found)
                && !self.inventory.is_test_class(ty)
        }) {
            let is_of_package = |name: &str, site: UseSite, attribute: &Attribute| {
                !Role::Inert.fits(name)
                    && program.imports_unfamiliar_code(site)
                    && program.resolve_own(site, attribute.ty).next().is_none()
            };
            let has_open_base = program.outside_supers(ty).any(|(name, site, _)| {
                libraries::callbacks(name) == Callbacks::AnyPublic && program.imports_unfamiliar_code(site)
            });
            let is_marked =
                program.type_attributes(ty).any(|(name, site, attribute)| is_of_package(name, site, attribute))
                    || program.members_of(ty).any(|(_, member)| {
                        member.attributes().any(|(name, attribute)| is_of_package(name, member.site(), attribute))
                    });
            let is_unnamed = !program[ty].flags.contains(Flags::STATIC)
                && program[ty].text != "Program"
                && !self.is_named(program[ty].name);
            let has_handler = program.members_of(ty).any(|(_, member)| {
                member.is(Flags::PUBLIC)
                    && !self.is_named(member.decl.name)
                    && Role::MayHandleMessages.fits(member.text())
            });
            if has_open_base || is_marked || is_unnamed && !program.projects[project].is_test() || has_handler {
                out.to(ty.is(TypeAspect::Reflected));
                self.unnamed_members(ty, out);
            }
        }
    }

    /// Code that nothing names is there for a framework.
    fn unnamed_members(&self, ty: TypeId, out: &mut Edges) {
        if self.libraries.knows_callers_of(ty) || self.program.projects[self.program[ty].project].is_test() {
            return;
        }
        let is_unnamed_type = !self.is_named(self.program[ty].name) && self.program[ty].supers.len() == 1;
        for (id, member) in self.program.members_of(ty).filter(|(_, member)| {
            member.decl.kind == MemberKind::Method && !member.is(Flags::EXTENSION) && member.decl.name != Name::MAIN
        }) {
            if is_unnamed_type && member.is(Flags::PUBLIC) || !self.is_named(member.decl.name) {
                out.to(id.named());
            }
        }
    }

    fn is_named(&self, name: Name) -> bool {
        self.named.contains(&name)
    }
}

/// Every name that code outside the test projects refers to.
pub fn named_by_product(projects: &ProjectGraph, sources: &[Source]) -> FxHashSet<Name> {
    let mut named = FxHashSet::default();
    for source in sources.iter().filter(|source| !projects[source.project].is_test()) {
        named.extend(source.unit.uses.iter().filter_map(Use::call).map(|(name, _)| name));
        named.extend(source.unit.type_refs.iter().map(|ty| ty.name));
    }
    named
}
