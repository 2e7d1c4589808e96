//! Where a test starts: its method, its class, and all that the test framework and the runtime run around them.

use super::{Rules, implicit::is_marked_method};
use crate::{
    graph::{
        Edges, Fact, Facts, MemberId, Name, Node, ProjectAspect, Symbol, TypeAspect, TypeId, UseSite, names,
        unit::{Argument, Attribute, Flags, Grant, MemberKind, Span, TypeKind, Use},
    },
    libraries::Role,
    model::project::ProjectId,
    select::inventory::{Sequence, Start, is_set_up_fixture},
};

/// What `deep` assumes of every test.
const WIDEST_FACTS: Facts =
    Facts::of(&[Fact::Reads, Fact::RequestsAnyRoute, Fact::RunsAnyCommand, Fact::MocksCallBase, Fact::TakesType]);

impl Rules<'_> {
    pub(super) fn test(&self, index: u32, out: &mut Edges) {
        let test = &self.inventory.tests[index as usize];
        match &test.start {
            Start::Method { class, overloads } => {
                overloads.iter().for_each(|&id| self.test_method(*class, id, out));
                out.to(class.is(TypeAspect::Fixture));
            }
            Start::UnseenInClass(class) => out.to(class.is(TypeAspect::Fixture)),
            Start::UnseenInProject(classes) => {
                out.direct.extend(
                    classes
                        .iter()
                        .flat_map(|class| [TypeAspect::Fixture, TypeAspect::Invoked].map(|aspect| class.is(aspect))),
                );
                out.facts(Fact::Reads);
            }
        }
        out.to(Node::Project(ProjectAspect::Started, test.project));
        if let Some(sequence) = test.class().and_then(|class| self.inventory.sequence_of(class)) {
            self.step_of(sequence, index, out);
        }
    }

    /// Each test of a sequence reaches what all the others do. The first stands between them, to spare edges.
    fn step_of(&self, sequence: &Sequence, index: u32, out: &mut Edges) {
        if index != sequence.tests[0] {
            out.to(Node::Test(sequence.tests[0]));
            return;
        }
        out.direct.extend(sequence.tests[1..].iter().map(|&test| Node::Test(test)));
        // A step that the change deletes, or that is no longer marked as a test, leaves nothing for the later ones.
        for &holder in sequence.classes.iter().flat_map(|&class| &self.program[class].supers) {
            for (id, member) in self.program.members_of(holder) {
                if member.decl.kind == MemberKind::Method && member.is(Flags::PUBLIC) && !self.inventory.is_test(id)
                    || member.ghost && self.inventory.is_test(id)
                {
                    out.to(id.body());
                }
            }
        }
    }

    fn test_method(&self, class: TypeId, id: MemberId, out: &mut Edges) {
        let member = self.program[id];
        out.to(id.body());
        if member.is(Flags::VIRTUAL | Flags::ABSTRACT) {
            out.to(id.named());
        }
        if member.attributes().any(|(name, _)| !Role::PlainData.fits(name)) {
            self.give_parameters(member, Grant::Reflect, out);
        }
        // Frameworks print the arguments that code supplies, to name the test, and convert literals as a type's
        // attributes say.
        let is_printed = member.attributes().any(|(name, _)| Role::PrintedData.fits(name));
        let aspect = if is_printed { TypeAspect::Read } else { TypeAspect::Described };
        for &parameter in member.parameters() {
            self.program.each_type_in(member.site(), parameter, &mut |ty| out.to(ty.is(aspect)));
        }
        for (_, attribute) in member.attributes().filter(|(name, _)| Role::DependsOn.fits(name)) {
            self.prerequisites(class, member.site(), attribute, member.decl.attribute_code, out);
        }
    }

    /// The tests that an attribute says must run first: by method, or all those of a class.
    fn prerequisites(&self, class: TypeId, site: UseSite, attribute: &Attribute, code: Span, out: &mut Edges) {
        let uses = self.program[site.source].unit.code(code);
        let is_constant = matches!(attribute.argument, Argument::Named(_));
        let named_classes =
            uses.iter().filter_map(|found| if let Use::Give { ty, .. } = found { Some(*ty) } else { None });
        let classes: Vec<TypeId> = named_classes.flat_map(|ty| self.program.resolve_own(site, ty)).collect();
        for (index, test) in self.inventory.tests.iter().enumerate() {
            let Start::Method { class: other, overloads } = &test.start else { continue };
            if classes.contains(other)
                || *other == class && (is_constant || uses.contains(&Use::Spells(self.program[overloads[0]].decl.name)))
            {
                out.to(Node::Test(index as u32));
            }
        }
    }

    pub(super) fn fixture(&self, class: TypeId, out: &mut Edges) {
        let program = self.program;
        out.to(class.is(TypeAspect::Injected));
        for &holder in &program[class].supers {
            for (id, member) in program.members_of(holder).filter(|(id, _)| !self.inventory.is_test(*id)) {
                // Set-up and clean-up methods, and properties that the framework fills.
                if is_marked_method(member)
                    || member.decl.kind == MemberKind::Property
                        && (member.has_attributes || Role::InjectedProperty.fits(member.text()))
                {
                    out.to(id.named());
                }
            }
            for (name, site, attribute) in program.type_attributes(holder) {
                if Role::JoinsCollection.fits(name) {
                    self.collection_definitions(class, site, attribute, out);
                }
                if Role::DependsOn.fits(name) {
                    for &(source, decl) in &program[holder].parts {
                        self.prerequisites(
                            class,
                            UseSite::new(source, Some(holder)),
                            attribute,
                            decl.attribute_code,
                            out,
                        );
                    }
                }
            }
        }
        // A theory can take its data from the classes around its own.
        for outer in std::iter::successors(program[class].outer, |&ty| program[ty].outer) {
            for (id, member) in program.members_of(outer) {
                if member.attributes().any(|(name, _)| Role::DataForNestedClasses.fits(name)) {
                    out.to(id.body());
                }
            }
        }
        for &other in self.inventory.shared_set_up(program[class].project) {
            let within = program[class]
                .namespace
                .strip_prefix(program[other].namespace)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
            if other != class && (within || program[other].namespace.is_empty()) && is_set_up_fixture(program, other) {
                out.to(other.is(TypeAspect::Fixture));
            }
        }
    }

    fn collection_definitions(&self, class: TypeId, site: UseSite, collection: &Attribute, out: &mut Edges) {
        let program = self.program;
        let literal = |site: UseSite, attribute: &Attribute| match attribute.argument {
            Argument::Literal(text) => Some(program[site.source].unit.text(text)),
            _ => None,
        };
        let wanted = literal(site, collection);
        for &definition in self.inventory.shared_set_up(program[class].project) {
            let mut names = program
                .type_attributes(definition)
                .filter(|(name, ..)| Role::DefinesCollection.fits(name))
                .map(|(_, site, attribute)| literal(site, attribute));
            if names.any(|name| name.is_none() || wanted.is_none() || name == wanted) {
                out.to(definition.is(TypeAspect::Created));
            }
        }
    }

    pub(super) fn started(&self, project: ProjectId, out: &mut Edges) {
        let program = self.program;
        out.to(Node::Project(ProjectAspect::Attributes, project));
        out.direct.extend(program.closure(project).iter().map(|&id| Node::Project(ProjectAspect::Loaded, id)));
        if self.widest {
            out.facts(WIDEST_FACTS);
        }
        for ty in program.types_in(project) {
            if !Role::GeneratedEntryPoint.fits(program[ty].text) {
                let entries = names!["Main", "<Main>$"].iter().flat_map(|&name| program.members_named(ty, name));
                out.direct.extend(entries.filter(|(_, member)| member.is(Flags::STATIC)).map(|(id, _)| id.body()));
            }
        }
    }

    pub(super) fn loaded(&self, project: ProjectId, out: &mut Edges) {
        let program = self.program;
        for ty in program.types_in(project) {
            // The compiler calls its helpers wherever they are declared.
            let is_polyfill = matches!(
                program[ty].namespace,
                "System" | "System.Runtime.CompilerServices" | "System.Runtime.InteropServices" | "System.Threading"
            ) && COMPILER_HELPERS.contains(&program[ty].name)
                && !self.is_compiled(ty);
            if is_polyfill {
                out.to(ty.is(TypeAspect::Invoked));
            }
            out.direct.extend(
                program.members_of(ty).filter(|(_, member)| runs_for_every_test(*member)).map(|(id, _)| id.body()),
            );
            // A setting, or the environment, can have the runtime call this before the entry point.
            if program[ty].text == "StartupHook" && program[ty].namespace.is_empty() {
                out.direct.extend(program.members_named(ty, const { Name::of("Initialize") }).map(|(id, _)| id.body()));
            }
        }
        for source in program.sources_in(project) {
            self.code(UseSite::new(source, None), program[source].unit.written_code, None, out);
        }
        if !program.projects[project].is_csharp() {
            out.facts(Fact::UsesUnknownCode);
        }
        // What did not parse may be anything, and so may be called from anywhere.
        if program.sources_in(project).any(|source| program[source].unit.in_doubt && !program[source].ghost) {
            out.to(Node::Project(ProjectAspect::Attributes, project));
        }
        if self.templates[project.index()].as_ref().is_some_and(|templates| templates.runs_unnamed()) {
            out.to(Node::Project(ProjectAspect::Generated, project));
        }
    }

    pub(super) fn entry_points(&self, out: &mut Edges) {
        let program = self.program;
        out.facts(Fact::ReadsAssembly);
        for name in names!["Main", "<Main>$", "main"].iter().chain(Role::BuildsHost.hashed_names()) {
            let candidates = program.all_members_named(*name).iter();
            let entries = candidates
                .filter(|&&id| program[id].is(Flags::STATIC) && program[program[id].owner].kind != TypeKind::Interface);
            out.direct.extend(entries.map(|id| id.body()));
        }
    }
}

const COMPILER_HELPERS: &[Name] = names![
    "Index",
    "Range",
    "RuntimeHelpers",
    "ValueTuple",
    "FormattableString",
    "FormattableStringFactory",
    "Span",
    "ReadOnlySpan",
    "MemoryExtensions",
    "DefaultInterpolatedStringHandler",
    "SwitchExpressionException",
    "AsyncIteratorMethodBuilder",
    "AsyncValueTaskMethodBuilder",
    "Lock",
    "CollectionsMarshal",
    "MemoryMarshal",
    "Unsafe",
];

fn runs_for_every_test(member: Symbol) -> bool {
    member.attributes().any(|(name, attribute)| {
        let is_for_own_class =
            matches!(attribute.argument, Argument::Named(scope) if Role::ClassScope.fits_name(scope));
        matches!(name, "ModuleInitializer" | "InterceptsLocation")
            || Role::AssemblyHook.fits(name)
            || Role::ScopedHook.fits(name) && member.is(Flags::STATIC) && !is_for_own_class
    })
}
