//! Code that source generators write, which the source tier cannot see.

use rustc_hash::FxHashSet;

use super::{Rules, implicit::is_marked_method};
use crate::{
    graph::{
        Edges, Fact, Name, NameAspect, Node, Program, ProjectAspect, Symbol, TypeAspect, TypeId, UseSite,
        identifier_runs,
        unit::{Flags, MemberKind, TypeKind, TypeRefId, Unit, Use},
    },
    libraries::{self, Callbacks, Claim, Role},
    model::project::{Project, ProjectId, ReferenceKind},
};

/// What the strings of the generators that a project runs spell.
#[derive(Default)]
pub struct Templates {
    words: FxHashSet<Name>,
    declarations: FxHashSet<Name>,
    /// A type's name with a word of the templates before or after it, as in `OrderBuilder`.
    derived_names: FxHashSet<Name>,
    /// Some of their templates are embedded files, which may name anything.
    has_unread: bool,
    /// Whether they look at the project's code, and so may name any of its types.
    sees_code: bool,
    /// Whether they may add a part to a type whose name their strings and their input files do not spell.
    extends_any_type: bool,
}

impl Templates {
    pub fn of(program: &Program, project: ProjectId) -> Option<Self> {
        if !generators_call(program, project, Role::AddsGeneratedSource) {
            return None;
        }
        let has_unread = generators(program, project).any(|id| embeds_templates(&program.projects[id]));
        let mut mentioned = generator_units(program, project).flat_map(|unit| &unit.type_refs);
        let sees_code = has_unread
            || generators_call(program, project, Role::ShowsCompilation)
            || mentioned.any(|ty| Role::ShowsCompilation.fits_name(ty.name));
        let mut templates = Self { has_unread, sees_code, extends_any_type: sees_code, ..Self::default() };
        if !sees_code {
            let inputs = program.sources_in(project).flat_map(|source| &program[source].unit.generator_input_words);
            templates.words.extend(inputs);
        }
        let mut suffixes = FxHashSet::default();
        for unit in generator_units(program, project) {
            for found in &unit.uses {
                match *found {
                    Use::Text(text) => {
                        templates.words.extend(identifier_runs(unit.text(text)).map(Name::of));
                        suffixes.extend(identifier_runs(unit.text(text)).next());
                    }
                    Use::Spells(name) => {
                        templates.words.insert(name);
                    }
                    _ => {}
                }
            }
            templates.words.extend(&unit.long_text_words);
            templates.declarations.extend(&unit.template_declarations);
            templates.extends_any_type |= unit.computes_partial_type;
        }
        if templates.declarations.contains(&Name::EMPTY) {
            let marked = program.types_in(project).filter(|&ty| program.type_attributes(ty).next().is_some());
            for ty in marked.map(|ty| &program[ty]) {
                templates.derived_names.extend(suffixes.iter().map(|suffix| ty.name.then(suffix)));
                templates.derived_names.extend(templates.words.iter().map(|prefix| prefix.then(ty.text)));
            }
        }
        Some(templates)
    }

    fn may_extend(&self, ty: Name) -> bool {
        self.extends_any_type || self.words.contains(&ty)
    }

    pub fn declares_tests(&self) -> bool {
        let marks = Role::MarksGeneratedTest.hashed_names();
        marks.iter().any(|mark| self.words.contains(mark) || self.words.contains(&mark.then("Attribute")))
    }

    /// Whether generated code can be entered with no name that is known here.
    pub fn runs_unnamed(&self) -> bool {
        self.declarations.contains(&Name::EMPTY)
            || ["ModuleInitializer", "InterceptsLocation"].iter().any(|word| self.words.contains(&Name::of(word)))
    }
}

/// Whether a generator that the project runs may copy its documentation comments into code.
pub fn generates_from_documentation(program: &Program, project: ProjectId) -> bool {
    generators_call(program, project, Role::AddsGeneratedSource)
        && generators_call(program, project, Role::ReadsDocumentationComment)
}

/// The project's analyzers, and all that they reference.
fn generators(program: &Program, project: ProjectId) -> impl Iterator<Item = ProjectId> {
    let analyzers = program.projects.references(project).filter(|(_, kind)| *kind == ReferenceKind::Analyzer);
    analyzers.flat_map(|(analyzer, _)| program.closure(analyzer)).copied()
}

fn generator_units<'a>(program: &'a Program, project: ProjectId) -> impl Iterator<Item = &'a Unit> {
    let sources = generators(program, project).flat_map(|id| program.sources_in(id));
    sources.map(|source| program[source].unit).filter(|unit| !unit.compiled)
}

fn generators_call(program: &Program, project: ProjectId, role: Role) -> bool {
    generator_units(program, project)
        .flat_map(|unit| &unit.uses)
        .filter_map(Use::call)
        .any(|(name, _)| role.fits_name(name))
}

fn embeds_templates(project: &Project) -> bool {
    let named = project.items.iter().map(|item| (&item.item_type, item.path.as_str()));
    let matched = project.globs.iter().flat_map(|glob| glob.include.iter().map(|it| (&glob.item_type, it.as_str())));
    named.chain(matched).any(|(item_type, path)| item_type == "EmbeddedResource" && !path.ends_with(".resx"))
}

impl Rules<'_> {
    pub fn generates_tests(&self, project: ProjectId) -> bool {
        self.templates[project.index()].as_ref().is_some_and(Templates::declares_tests)
    }

    /// A name that nothing declares may be a generated type's, and such a type may list any that its generator sees.
    pub(super) fn unresolved(&self, site: UseSite, name: Name, out: &mut Edges) {
        if !self.has_templates {
            return;
        }
        for &project in self.program.closure(self.program[site.source].project) {
            let Some(templates) = &self.templates[project.index()] else { continue };
            if name != Name::EMPTY && templates.declarations.contains(&name) || templates.derived_names.contains(&name)
            {
                out.to(Node::Project(ProjectAspect::Generated, project));
                if templates.sees_code || self.widest {
                    out.to(Node::Project(ProjectAspect::Scanned, project));
                }
            }
        }
    }

    pub(super) fn generated_code(&self, project: ProjectId, out: &mut Edges) {
        let mut words: Vec<Name> =
            self.templates[project.index()].iter().flat_map(|templates| templates.words.iter().copied()).collect();
        words.sort_unstable();
        for word in words {
            self.to_name(NameAspect::Wild, word, out);
        }
        if self.templates[project.index()].as_ref().is_some_and(|templates| templates.has_unread) {
            out.direct.extend(self.program.product_types_seen_by(project).map(|ty| ty.is(TypeAspect::Invoked)));
        }
    }

    pub(super) fn has_generated_part(&self, ty: TypeId) -> bool {
        let program = self.program;
        let own = &program[ty];
        if own.kind == TypeKind::Markup {
            return true;
        }
        let invites_generator = |(id, member): (_, Symbol)| {
            let is_marked = member.attributes().any(|(name, _)| !Role::Inert.fits(name)) && !self.inventory.is_test(id);
            is_marked && !(is_marked_method(member) && self.libraries.claims(ty, Claim::Routed))
                || self.awaits_generator(member)
                || self.serves_generator(member)
        };
        own.flags.contains(Flags::PARTIAL)
            && !self.is_compiled(ty)
            && (self.widest
                || self.templates[own.project.index()].as_ref().is_some_and(|it| it.may_extend(own.name))
                || program.type_attributes(ty).any(|(name, ..)| !Role::Inert.fits(name))
                || program.members_of(ty).any(invites_generator)
                || program.outside_supers(ty).any(|(name, ..)| libraries::callbacks(name) == Callbacks::AnyPublic)
                || self.markup_twins(ty).next().is_some())
    }

    /// A partial member with no body anywhere, unless it is for a generator that calls nothing.
    fn awaits_generator(&self, member: Symbol) -> bool {
        member.is(Flags::PARTIAL)
            && !self
                .program
                .members_named(member.owner, member.decl.name)
                .any(|(_, part)| part.is(Flags::HAS_BODY) && part.decl.key == member.decl.key)
            && !member.attributes().any(|(name, _)| Role::SelfContainedGenerator.fits(name))
    }

    /// The body of a partial method that only generated code declares.
    fn serves_generator(&self, member: Symbol) -> bool {
        let mut parts = self.program.members_named(member.owner, member.decl.name);
        member.is(Flags::PARTIAL) && parts.all(|(_, part)| part.is(Flags::HAS_BODY))
    }

    /// Markup and its code-behind class are one type.
    fn markup_twins(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        let program = self.program;
        let own = &program[ty];
        program
            .all_types_named(own.name)
            .iter()
            .filter(move |&&(project, other)| {
                project == own.project && (program[other].kind == TypeKind::Markup) != (own.kind == TypeKind::Markup)
            })
            .map(|&(_, other)| other)
    }

    pub(super) fn generated_part(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let own = &program[ty];
        out.to(Node::Project(ProjectAspect::Generated, own.project));
        out.direct.extend(self.markup_twins(ty).map(|twin| twin.is(TypeAspect::Reflected)));
        // The repository's generators may follow properties to any depth.
        if self.templates[own.project.index()].is_some() && program.type_attributes(ty).next().is_some() {
            out.facts(Fact::Reads);
        }
        if own.kind == TypeKind::Markup {
            let shared = program
                .types_in(own.project)
                .filter(|&other| program[other].kind == TypeKind::Markup && program[other].text.starts_with('_'));
            out.direct.extend(shared.map(|other| other.is(TypeAspect::Built)));
        }
        let mut maps = false;
        for &holder in own.supers.iter().filter(|&&holder| program[holder].kind != TypeKind::Interface) {
            for (id, member) in program.members_of(holder).filter(|(id, member)| {
                !self.inventory.is_test(*id) && !matches!(member.decl.kind, MemberKind::Handler { .. })
            }) {
                if holder == ty || member.is(Flags::PROTECTED) {
                    out.to(id.named());
                }
                if holder == ty && self.awaits_generator(member) {
                    maps = true;
                    member
                        .decl
                        .ty
                        .iter()
                        .chain(member.parameters())
                        .for_each(|&written| self.map_types(member.site(), written, out));
                }
            }
        }
        self.type_attribute_code(ty, out);
        if !maps {
            return;
        }
        // A generated mapper calls the mappers that marked fields and properties hold.
        for (_, member) in program.members_of(ty).filter(|(_, member)| member.has_attributes) {
            if let Some(written) = member.decl.ty {
                self.map_types(member.site(), written, out);
            }
        }
        for &(source, decl) in &own.parts {
            for found in program[source].unit.code(decl.attribute_code) {
                if let Use::Give { ty: written, .. } = *found {
                    self.map_types(UseSite::new(source, Some(ty)), written, out);
                }
            }
        }
    }

    pub(super) fn mapped(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Invoked));
        self.to_bases(ty, TypeAspect::Mapped, out);
        for (_, member) in self.program.members_of(ty) {
            match member.decl.kind {
                MemberKind::Constructor => {
                    member.parameters().iter().for_each(|&written| self.map_types(member.site(), written, out))
                }
                MemberKind::Property | MemberKind::Field => {
                    if let Some(written) = member.decl.ty {
                        self.map_types(member.site(), written, out);
                    }
                }
                _ => {}
            }
        }
    }

    fn map_types(&self, site: UseSite, written: TypeRefId, out: &mut Edges) {
        self.program.each_type_in(site, written, &mut |ty| out.to(ty.is(TypeAspect::Mapped)));
    }
}
