//! Tests that are told to run in an order. Each may rely on what the earlier ones left in an instance, a fixture or a
//! static, so they are selected together or not at all.

use rustc_hash::FxHashMap;

use super::inventory::{class_chain, conventions, derives_from};
use crate::{
    graph::{
        Program, TypeId, UseSite,
        unit::{Argument, Attribute, Flags, MemberKind, Span, Use},
    },
    libraries::Role,
    model::project::ProjectId,
};

/// Classes that have a tie in common run in one order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tie<'a> {
    Class(TypeId),
    /// Among the classes of the project.
    Project,
    /// The name of a collection, or a key. None if it is not a literal, and so may be any other.
    Named(Option<&'a str>),
}

/// An attribute on a test class or on one of its methods, with the code of the attributes around it.
struct Mark<'a> {
    name: &'a str,
    site: UseSite,
    attribute: &'a Attribute,
    code: Span,
    is_on_class: bool,
}

struct Project<'p, 'a> {
    program: &'p Program<'a>,
    starts_prerequisites: bool,
    orders_every_class: bool,
    orders_among_classes: bool,
    /// The names of the collections whose definitions have an orderer.
    ordered_collections: Vec<Option<&'a str>>,
}

/// The sets of `classes` whose tests run in one order. A set of one is a class whose own tests do.
pub fn sequences(program: &Program, project: ProjectId, classes: &[TypeId], set_up: &[TypeId]) -> Vec<Vec<TypeId>> {
    let project = Project::new(program, project, set_up);
    let mut ties: Vec<(TypeId, Tie)> = Vec::new();
    for &class in classes {
        ties.extend(project.ties(class).into_iter().map(|tie| (class, tie)));
    }
    let has_unknown_name = ties.iter().any(|&(_, tie)| tie == Tie::Named(None));

    let mut sets = Sets::default();
    let mut first_with = FxHashMap::default();
    for (class, tie) in ties {
        let other = match tie {
            Tie::Class(other) => other,
            Tie::Named(_) if has_unknown_name => *first_with.entry(Tie::Named(None)).or_insert(class),
            Tie::Project | Tie::Named(_) => *first_with.entry(tie).or_insert(class),
        };
        sets.join(class, other);
    }
    let mut by_root: FxHashMap<TypeId, Vec<TypeId>> = FxHashMap::default();
    for &class in classes.iter().filter(|class| sets.parents.contains_key(class)) {
        by_root.entry(sets.root(class)).or_default().push(class);
    }
    by_root.into_values().collect()
}

#[derive(Default)]
struct Sets {
    parents: FxHashMap<TypeId, TypeId>,
}

impl Sets {
    fn root(&self, mut class: TypeId) -> TypeId {
        while let Some(&parent) = self.parents.get(&class).filter(|&&parent| parent != class) {
            class = parent;
        }
        class
    }

    fn join(&mut self, one: TypeId, other: TypeId) {
        let root = self.root(other);
        self.parents.insert(self.root(one), root);
        self.parents.insert(root, root);
    }
}

impl<'p, 'a> Project<'p, 'a> {
    fn new(program: &'p Program<'a>, id: ProjectId, set_up: &[TypeId]) -> Self {
        let mut project = Self {
            program,
            starts_prerequisites: conventions(program, id).starts_prerequisites,
            orders_every_class: program.projects[id].targets.iter().any(|it| it.start.settings.orders_by_name),
            orders_among_classes: false,
            ordered_collections: Vec::new(),
        };
        for source in program.sources_in(id).filter(|&source| !program[source].ghost) {
            let unit = program[source].unit;
            for attribute in unit.attribute_list(unit.assembly_attributes) {
                let is =
                    |role| has_role(program, unit.text(attribute.name), UseSite::new(source, None), attribute, role);
                project.orders_every_class |= is(Role::OrdersTests);
                project.orders_among_classes |= is(Role::OrdersClasses);
            }
        }
        for &definition in set_up {
            let marks = project.marks(definition);
            if marks.iter().any(|mark| project.is(mark, Role::OrdersTests) || project.is(mark, Role::OrdersClasses)) {
                let names = marks.iter().filter(|mark| Role::DefinesCollection.fits(mark.name));
                let names = Vec::from_iter(names.map(|mark| project.literal(mark)));
                project.ordered_collections.extend(names);
            }
        }
        project
    }

    /// Empty for a class whose tests may run in any order.
    fn ties(&self, class: TypeId) -> Vec<Tie<'a>> {
        let mut ties = Vec::from_iter(self.orders_every_class.then_some(Tie::Class(class)));
        for mark in self.marks(class) {
            let joins_collection = Role::JoinsCollection.fits(mark.name);
            let hints_at_order = Role::MayOrderTests.fits(mark.name);
            if mark.is_on_class
                && (self.is(&mark, Role::OrdersClasses)
                    || self.orders_among_classes && (joins_collection || hints_at_order))
            {
                ties.push(Tie::Project);
            } else if self.is(&mark, Role::OrdersTests) || hints_at_order && self.has_static_state(class) {
                ties.push(Tie::Class(class));
            } else if mark.attribute.ordered && Role::HasOrderProperty.fits(mark.name) {
                let has_key = mark.attribute.argument != Argument::Absent;
                ties.push(if has_key { Tie::Named(self.literal(&mark)) } else { Tie::Project });
            } else if Role::DependsOn.fits(mark.name) && !self.starts_prerequisites {
                ties.push(Tie::Class(class));
                ties.extend(self.classes_named_by(&mark).map(Tie::Class));
            }
            if joins_collection {
                let name = self.literal(&mark);
                if self.ordered_collections.iter().any(|&other| name.is_none() || other.is_none() || other == name) {
                    ties.push(Tie::Named(name));
                }
            }
        }
        ties
    }

    fn marks(&self, class: TypeId) -> Vec<Mark<'a>> {
        let program = self.program;
        let mut marks = Vec::new();
        for holder in class_chain(program, class) {
            for &(source, decl) in &program[holder].parts {
                let unit = program[source].unit;
                let site = UseSite::new(source, Some(holder));
                for attribute in unit.attribute_list(decl.attributes) {
                    let name = unit.text(attribute.name);
                    marks.push(Mark { name, site, attribute, code: decl.attribute_code, is_on_class: true });
                }
            }
            for (_, member) in program.members_of(holder).filter(|(_, it)| it.decl.kind == MemberKind::Method) {
                for attribute in member.unit.attribute_list(member.decl.attributes) {
                    let name = member.unit.text(attribute.name);
                    let code = member.decl.attribute_code;
                    marks.push(Mark { name, site: member.site(), attribute, code, is_on_class: false });
                }
            }
        }
        // Nearly all attributes are these, and it takes a search to learn what any other derives from.
        marks.retain(|mark| !Role::PlainData.fits(mark.name) && !Role::MarksGeneratedTest.fits(mark.name));
        marks
    }

    fn is(&self, mark: &Mark, role: Role) -> bool {
        has_role(self.program, mark.name, mark.site, mark.attribute, role)
    }

    fn literal(&self, mark: &Mark) -> Option<&'a str> {
        match mark.attribute.argument {
            Argument::Literal(text) => Some(self.program[mark.site.source].unit.text(text)),
            _ => None,
        }
    }

    fn classes_named_by(&self, mark: &Mark) -> impl Iterator<Item = TypeId> + use<> {
        let mut classes = Vec::new();
        for found in self.program[mark.site.source].unit.code(mark.code) {
            if let Use::Give { ty, .. } = *found {
                classes.extend(self.program.resolve_own(mark.site, ty));
            }
        }
        classes.into_iter()
    }

    fn has_static_state(&self, class: TypeId) -> bool {
        let mut members = class_chain(self.program, class).flat_map(|holder| self.program.members_of(holder));
        members.any(|(_, member)| {
            matches!(member.decl.kind, MemberKind::Field | MemberKind::Property)
                && member.is(Flags::STATIC)
                && !member.is(Flags::CONST)
        })
    }
}

fn has_role(program: &Program, name: &str, site: UseSite, attribute: &Attribute, role: Role) -> bool {
    role.fits(name) || derives_from(program, site, attribute, |base| role.fits(base))
}
