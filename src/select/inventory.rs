//! The tests of each test project, as its runner would list them.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{order, traits::traits};
use crate::{
    formats::selection::TestClass,
    graph::{
        MemberId, Program, Symbol, TypeId, UseSite, names_interface,
        unit::{Argument, Attribute, Flags, MemberKind, TypeKind},
    },
    libraries::{self, Callbacks, Conventions, Role},
    model::project::ProjectId,
};

pub struct Test {
    pub project: ProjectId,
    pub start: Start,
}

pub enum Start {
    /// The methods of one name, as `class` runs them.
    Method { class: TypeId, overloads: Vec<MemberId> },
    /// The tests that a class inherits from an outside or generated base.
    UnseenInClass(TypeId),
    /// Tests that cannot be named, which run the code of these classes.
    UnseenInProject(Vec<TypeId>),
}

#[derive(Default)]
pub struct Inventory {
    /// By project, then by class and method name.
    pub tests: Vec<Test>,
    test_methods: FixedBitSet,
    test_classes: FixedBitSet,
    /// By project: its collection definitions and set-up fixtures.
    shared_set_up: Vec<Vec<TypeId>>,
    sequences: Vec<Sequence>,
    /// The place in `sequences` of each class that is in one.
    sequence_of: FxHashMap<TypeId, usize>,
}

/// Tests that run in one order.
pub struct Sequence {
    pub classes: Vec<TypeId>,
    /// Their places in the inventory.
    pub tests: Vec<u32>,
}

impl Test {
    pub fn class(&self) -> Option<TypeId> {
        match self.start {
            Start::Method { class, .. } | Start::UnseenInClass(class) => Some(class),
            Start::UnseenInProject(_) => None,
        }
    }
}

impl Inventory {
    /// Lists the tests of `projects`, which is sorted.
    pub fn take(program: &Program, projects: &[ProjectId]) -> Self {
        let marked = program
            .members
            .par_iter()
            .enumerate()
            .filter(|(_, member)| member.has_attributes && is_test_method(program, member));
        let mut inventory = Self {
            test_methods: marked.map(|(index, _)| index).collect::<Vec<_>>().into_iter().collect(),
            ..Self::default()
        };
        let tests: Vec<Vec<Test>> = projects.par_iter().map(|&project| inventory.tests_in(program, project)).collect();
        inventory.tests = tests.into_iter().flatten().collect();
        let classes = inventory
            .tests
            .iter()
            .filter_map(|test| if let Start::Method { class, .. } = test.start { Some(class) } else { None });
        inventory.test_classes = classes.map(|class| class.0 as usize).collect();
        let is_shared =
            |&ty: &TypeId| has_attribute(program, ty, Role::DefinesCollection) || is_set_up_fixture(program, ty);
        let shared_in = |project| {
            if program.projects[project].is_test() {
                program.types_in(project).filter(is_shared).collect()
            } else {
                Vec::new()
            }
        };
        inventory.shared_set_up = program.projects.ids().map(shared_in).collect();
        inventory.find_sequences(program, projects);
        inventory
    }

    fn find_sequences(&mut self, program: &Program, projects: &[ProjectId]) {
        let in_project = |&project: &ProjectId| {
            let mut classes = Vec::from_iter(self.tests[self.range_of(project)].iter().filter_map(Test::class));
            classes.dedup();
            order::sequences(program, project, &classes, self.shared_set_up(project))
        };
        let found: Vec<Vec<TypeId>> = projects.par_iter().flat_map_iter(in_project).collect();
        for classes in found {
            self.sequence_of.extend(classes.iter().map(|&class| (class, self.sequences.len())));
            self.sequences.push(Sequence { classes, tests: Vec::new() });
        }
        for (index, test) in self.tests.iter().enumerate() {
            if let Some(&sequence) = test.class().and_then(|class| self.sequence_of.get(&class)) {
                self.sequences[sequence].tests.push(index as u32);
            }
        }
    }

    pub fn sequence_of(&self, class: TypeId) -> Option<&Sequence> {
        self.sequence_of.get(&class).map(|&index| &self.sequences[index])
    }

    pub fn is_test(&self, member: MemberId) -> bool {
        self.test_methods.contains(member.0 as usize)
    }

    pub fn is_test_class(&self, ty: TypeId) -> bool {
        self.test_classes.contains(ty.0 as usize)
    }

    pub fn shared_set_up(&self, project: ProjectId) -> &[TypeId] {
        &self.shared_set_up[project.index()]
    }

    /// The indices of a project's tests.
    pub fn range_of(&self, project: ProjectId) -> std::ops::Range<usize> {
        self.tests.partition_point(|test| test.project < project)
            ..self.tests.partition_point(|test| test.project <= project)
    }

    fn tests_in(&self, program: &Program, project: ProjectId) -> Vec<Test> {
        let is_concrete = |&ty: &TypeId| {
            let own = &program[ty];
            matches!(own.kind, TypeKind::Class | TypeKind::Struct)
                && !own.ghost
                && (!own.flags.contains(Flags::ABSTRACT) || own.flags.contains(Flags::STATIC))
        };
        let mut classes: Vec<TypeId> = program.types_in(project).filter(is_concrete).collect();
        classes.sort_by_cached_key(|&class| program.clr_name(class));
        let in_markup = program.types_in(project).filter(|&ty| program[ty].flags.contains(Flags::HOLDS_TESTS));
        let mut starts = Vec::new();
        // The classes whose code may be run by tests that cannot be listed.
        let mut doubtful = Vec::from_iter(in_markup);
        for class in classes {
            let methods = self.methods_of(program, class);
            let has_unseen_base = program.outside_supers(class).any(|(base, ..)| may_hold_tests(base));
            let has_only_unseen_tests = methods.is_empty()
                && has_unseen_base
                && Role::NamedLikeTests.fits(program[class].text)
                && program[class].outer.is_none()
                && !program.outside_supers(class).any(|(base, ..)| Role::DescribesTestCase.fits(base));
            if has_only_unseen_tests
                || self.has_unknown_marker(program, class)
                || has_attribute(program, class, Role::HasTestsElsewhere)
            {
                doubtful.push(class);
            } else if has_unseen_base && !methods.is_empty() {
                starts.push(Start::UnseenInClass(class));
            }
            starts.extend(methods.into_iter().map(|overloads| Start::Method { class, overloads }));
        }
        if Role::PackageThatGeneratesTests.names().iter().any(|package| program.has_package(project, package)) {
            let is_binding = |&ty: &TypeId| {
                program[ty].supers.iter().any(|&ty| has_attribute(program, ty, Role::HoldsSteps))
                    || program
                        .members_of(ty)
                        .any(|(_, member)| member.attributes().any(|(name, _)| Role::SuppliesSteps.fits(name)))
            };
            doubtful.extend(program.closure(project).iter().flat_map(|&id| program.types_in(id)).filter(is_binding));
            starts.push(Start::UnseenInProject(doubtful));
        } else if !doubtful.is_empty() {
            starts.push(Start::UnseenInProject(doubtful));
        }
        starts.into_iter().map(|start| Test { project, start }).collect()
    }

    /// The class's test methods, own and inherited, grouped by name.
    fn methods_of(&self, program: &Program, class: TypeId) -> Vec<Vec<MemberId>> {
        let conventions = conventions(program, program[class].project);
        // An open generic class runs only where an attribute closes it.
        if program[class].arity > 0 && !conventions.runs_generic_classes {
            return Vec::new();
        }
        let inherits = conventions
            .inheritance_attribute
            .is_none_or(|wanted| program.type_attributes(class).any(|(name, ..)| name.ends_with(wanted)));
        let holders = class_chain(program, class).take(if inherits { usize::MAX } else { 1 });
        let interfaces = program[class].supers.iter().copied().filter(|&ty| program[ty].kind == TypeKind::Interface);
        let declared = holders.chain(interfaces).flat_map(|holder| program.members_of(holder));
        let mut methods: Vec<(&str, MemberId)> = declared
            .filter(|(id, member)| {
                self.is_test(*id) && !member.ghost && (member.owner == class || !member.is(Flags::PRIVATE))
            })
            .map(|(id, member)| (member.text(), id))
            .collect();
        methods.sort_by_key(|&(name, _)| name);
        methods.chunk_by(|a, b| a.0 == b.0).map(|overloads| overloads.iter().map(|&(_, id)| id).collect()).collect()
    }

    /// A package's attribute that sounds as if it marks a test, on a method that is not known to be one.
    fn has_unknown_marker(&self, program: &Program, class: TypeId) -> bool {
        let sounds_like_test = |name: &str| Role::MayMarkTest.fits(name) && !Role::MarksNoTest.fits(name);
        let mut methods = program
            .members_of(class)
            .filter(|(id, member)| member.decl.kind == MemberKind::Method && !member.ghost && !self.is_test(*id));
        methods.any(|(_, member)| {
            let may_mark = |(name, attribute)| {
                sounds_like_test(name)
                    || derives_from(program, member.site(), attribute, sounds_like_test)
                    || program.aliased_classes(member.site(), attribute).next().is_some() && !Role::Inert.fits(name)
            };
            member.is(Flags::PUBLIC) && member.attributes().any(may_mark)
        })
    }

    /// The classes of a project as the manifest lists them.
    pub fn classes(&self, program: &Program, project: ProjectId) -> Vec<TestClass> {
        let explicit_attribute = conventions(program, project).explicit_attribute;
        let mut classes: Vec<(TypeId, TestClass)> = Vec::new();
        for test in &self.tests[self.range_of(project)] {
            let Start::Method { class, ref overloads } = test.start else { continue };

            if classes.last().is_none_or(|last| last.0 != class) {
                let shares_order = self.sequence_of(class).is_some_and(|sequence| sequence.classes.len() > 1);
                classes.push((
                    class,
                    TestClass {
                        name: program.clr_name(class),
                        is_ordered: self.sequence_of(class).is_some(),
                        shares_collection: class_chain(program, class)
                            .any(|ty| has_attribute(program, ty, Role::JoinsCollection))
                            || shares_order,
                        shares_order,
                        ..TestClass::default()
                    },
                ));
            }
            let Some((_, listed)) = classes.last_mut() else { continue };
            let name = program[overloads[0]].text();

            let is_explicit = |&id: &MemberId| {
                program[id].attributes().any(|(name, attribute)| {
                    Some(name) == explicit_attribute || attribute.explicit && Role::HasExplicitProperty.fits(name)
                })
            };
            if overloads.iter().all(is_explicit)
                || program.type_attributes(class).any(|(name, ..)| Some(name) == explicit_attribute)
            {
                listed.explicit.push(name.to_owned());
            }
            if may_be_passed_over(program, class) || overloads.iter().all(|&id| is_conditional(program, id)) {
                listed.conditional.push(name.to_owned());
            }
            for label in traits(program, overloads, class_chain(program, class)) {
                listed.traits.entry(label).or_default().push(name.to_owned());
            }
            listed.methods.push(name.to_owned());
        }
        classes.into_iter().map(|(_, listed)| listed).collect()
    }
}

/// Whether the framework runs the class around the tests of its namespace.
pub fn is_set_up_fixture(program: &Program, class: TypeId) -> bool {
    program[class].supers.iter().flat_map(|&ty| program.type_attributes(ty)).any(|(name, site, attribute)| {
        Role::SetsUpNamespace.fits(name)
            || derives_from(program, site, attribute, |base| Role::SetsUpNamespace.fits(base))
    })
}

/// Whether some build lacks the class, or its framework may not take it for a test class.
fn may_be_passed_over(program: &Program, class: TypeId) -> bool {
    let is_marked = |word: &str| {
        program.type_attributes(class).any(|(name, site, attribute)| {
            name.contains(word) || derives_from(program, site, attribute, |base| base.contains(word))
        })
    };
    let mut nesting = std::iter::successors(Some(class), |&ty| program[ty].outer).map(|ty| &program[ty]);
    nesting.any(|ty| ty.flags.contains(Flags::CONDITIONAL) || !ty.flags.contains(Flags::PUBLIC) || ty.arity > 0)
        || conventions(program, program[class].project).class_attribute.is_some_and(|word| !is_marked(word))
}

/// Whether some build lacks the test, its attribute or its file, or a framework may pass it over.
fn is_conditional(program: &Program, id: MemberId) -> bool {
    let member = program[id];
    let source = program[member.source];
    // A framework may not take an override without the attribute for a test.
    let is_overridden = member.is(Flags::VIRTUAL | Flags::ABSTRACT)
        && !conventions(program, program[member.owner].project).runs_unmarked_overrides;
    let has_plain_form = program
        .members_named(member.owner, member.decl.name)
        .any(|(_, other)| other.decl.key == member.decl.key && !other.ghost && !is_test_method(program, &other));
    member.is(Flags::CONDITIONAL | Flags::STATIC)
        || !member.is(Flags::PUBLIC)
        || has_plain_form
        || is_overridden
        || program.projects[source.project].conditional_sources.iter().any(|pattern| pattern.matches(source.path))
        || program[member.owner].kind == TypeKind::Interface
}

pub fn conventions(program: &Program, project: ProjectId) -> Conventions {
    let runner = program.projects[project].targets.iter().find_map(|target| target.runner);
    libraries::conventions(runner.map(|runner| runner.framework))
}

fn has_attribute(program: &Program, ty: TypeId, role: Role) -> bool {
    program.type_attributes(ty).any(|(name, ..)| role.fits(name))
}

/// The class and its base classes, as the head declares them.
pub fn class_chain(program: &Program, class: TypeId) -> impl Iterator<Item = TypeId> {
    let base_of = |&ty: &TypeId| {
        let listed = program.base_list(ty).filter(|(site, _)| !program[site.source].ghost);
        listed
            .flat_map(|(site, base)| program.resolve_own(site, base.ty))
            .find(|&base| base != ty && program[base].kind == TypeKind::Class && !program[base].ghost)
    };
    std::iter::successors(Some(class), base_of).take(program[class].supers.len())
}

fn is_test_method(program: &Program, member: &Symbol) -> bool {
    member.decl.kind == MemberKind::Method
        && member.attributes().any(|(name, attribute)| {
            let is_own = program.attribute_classes(member.site(), attribute).next().is_some();
            if is_own {
                derives_from(program, member.site(), attribute, |base| Role::MarksTest.fits(base))
            } else {
                Role::MarksTest.fits(name)
                    || is_alias_of_test_attribute(program, member.site(), attribute)
                    || attribute.argument == Argument::Absent && Role::MarksTestWithoutArguments.fits(name)
            }
        })
}

/// An alias that `#if` gives several meanings counts only if each marks a test.
fn is_alias_of_test_attribute(program: &Program, site: UseSite, attribute: &Attribute) -> bool {
    let mut classes = program.aliased_classes(site, attribute).peekable();
    classes.peek().is_some() && classes.all(|class| Role::MarksTestUnderAlias.fits_name(class))
}

pub fn derives_from(program: &Program, site: UseSite, attribute: &Attribute, wanted: impl Fn(&str) -> bool) -> bool {
    let mut bases = program.attribute_classes(site, attribute).flat_map(|ty| program.outside_supers(ty));
    bases.any(|(base, ..)| wanted(base.strip_suffix("Attribute").unwrap_or(base)))
}

fn may_hold_tests(base: &str) -> bool {
    !names_interface(base)
        && libraries::callbacks(base) == Callbacks::AnyPublic
        && (Role::NamedLikeTests.fits(base) || Role::NamedLikeTestBase.fits(base))
}
