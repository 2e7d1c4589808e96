//! The tests of each test project, as its runner would list them.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::traits::traits;
use crate::{
    formats::selection::TestClass,
    graph::{
        MemberId, Program, Site, Symbol, TypeId, names_interface,
        unit::{Argument, Attribute, Flags, MemberKind, TypeKind},
    },
    libraries::outside::{self, Callbacks},
    model::project::{ProjectId, TestFramework},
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
}

impl Inventory {
    /// Lists the tests of `projects`, which is sorted.
    pub fn take(program: &Program, projects: &[ProjectId]) -> Self {
        let marked = program
            .members
            .par_iter()
            .enumerate()
            .filter(|(_, member)| member.decl.attributes.len > 0 && is_test_method(program, member));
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
        let is_shared = |&ty: &TypeId| {
            program.type_attributes(ty).any(|(name, ..)| name == "CollectionDefinition")
                || is_set_up_fixture(program, ty)
        };
        let shared_in = |project| match program.projects[project].is_test() {
            true => program.types_in(project).filter(is_shared).collect(),
            false => Vec::new(),
        };
        inventory.shared_set_up = program.projects.ids().map(shared_in).collect();
        inventory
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
        let (mut starts, mut doubtful) = (Vec::new(), Vec::from_iter(in_markup));
        for class in classes {
            let methods = self.methods_of(program, class);
            let has_unseen_base = program.outside_supers(class).any(|(base, ..)| may_hold_tests(base));
            if methods.is_empty()
                && has_unseen_base
                && looks_like_tests(program[class].text)
                && program[class].outer.is_none()
                && !program.outside_supers(class).any(|(base, ..)| is_test_builder(base))
                || self.has_unknown_marker(program, class)
                || program.type_attributes(class).any(|(name, ..)| name == "FeatureFile")
            {
                doubtful.push(class);
            } else if has_unseen_base && !methods.is_empty() {
                starts.push(Start::UnseenInClass(class));
            }
            starts.extend(methods.into_iter().map(|overloads| Start::Method { class, overloads }));
        }
        if ["Reqnroll", "SpecFlow"].iter().any(|package| program.has_package(project, package)) {
            let is_binding = |&ty: &TypeId| {
                program[ty].supers.iter().any(|&ty| program.type_attributes(ty).any(|(name, ..)| name == "Binding"))
                    || program
                        .members_of(ty)
                        .any(|(_, member)| member.attributes().any(|(name, _)| name.ends_with("Dependencies")))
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
        let framework = framework(program, program[class].project);
        let has = |ty: TypeId, wanted: &str| program.type_attributes(ty).any(|(name, ..)| name.ends_with(wanted));
        let inherits = framework != Some(TestFramework::TUnit) || has(class, "InheritsTests");
        // An open generic class runs only where an attribute closes it.
        let is_runnable =
            program[class].arity == 0 || matches!(framework, Some(TestFramework::NUnit | TestFramework::TUnit));
        let holders = class_chain(program, class).take(if inherits { usize::MAX } else { 1 }).filter(|_| is_runnable);
        let interfaces =
            program[class].supers.iter().copied().filter(|&ty| is_runnable && program[ty].kind == TypeKind::Interface);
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
        let sounds_like_test = |name: &str| {
            ["Test", "Spec", "Scenario", "Property", "Example", "AutoData", "AutoMoqData", "Feature"]
                .iter()
                .any(|word| name.ends_with(word))
                && ![
                    "BeforeScenario",
                    "AfterScenario",
                    "BeforeFeature",
                    "AfterFeature",
                    "ObservableProperty",
                    "JsonProperty",
                ]
                .contains(&name)
        };
        let mut methods = program
            .members_of(class)
            .filter(|(id, member)| member.decl.kind == MemberKind::Method && !member.ghost && !self.is_test(*id));
        methods.any(|(_, member)| {
            let may_mark = |(name, attribute)| {
                sounds_like_test(name)
                    || derives_from(program, member.site(), attribute, sounds_like_test)
                    || program.is_aliased(member.site(), attribute) && !outside::is_inert_attribute(name)
            };
            member.is(Flags::PUBLIC) && member.attributes().any(may_mark)
        })
    }

    /// The classes of a project as the manifest lists them.
    pub fn classes(&self, program: &Program, project: ProjectId) -> Vec<TestClass> {
        let mut classes: Vec<(TypeId, TestClass)> = Vec::new();
        for test in &self.tests[self.range_of(project)] {
            let Start::Method { class, ref overloads } = test.start else { continue };
            let class_has = |wanted: &str| {
                class_chain(program, class).any(|ty| program.type_attributes(ty).any(|(name, ..)| name == wanted))
            };
            if classes.last().is_none_or(|last| last.0 != class) {
                classes.push((
                    class,
                    TestClass {
                        name: program.clr_name(class),
                        shares_collection: class_has("Collection"),
                        ..TestClass::default()
                    },
                ));
            }
            let Some((_, listed)) = classes.last_mut() else { continue };
            let name = program[overloads[0]].text();
            let knows_explicit =
                matches!(framework(program, project), Some(TestFramework::NUnit | TestFramework::TUnit));
            let is_explicit = |&id: &MemberId| {
                program[id].attributes().any(|(name, attribute)| {
                    knows_explicit && name == "Explicit" || attribute.explicit && matches!(name, "Fact" | "Theory")
                })
            };
            if overloads.iter().all(is_explicit)
                || knows_explicit && program.type_attributes(class).any(|(name, ..)| name == "Explicit")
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

/// NUnit runs such a class around the tests of its namespace.
pub fn is_set_up_fixture(program: &Program, class: TypeId) -> bool {
    program[class].supers.iter().flat_map(|&ty| program.type_attributes(ty)).any(|(name, site, attribute)| {
        name == "SetUpFixture" || derives_from(program, site, attribute, |base| base == "SetUpFixture")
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
        || framework(program, program[class].project) == Some(TestFramework::MsTest) && !is_marked("TestClass")
}

/// Whether some build lacks the test, its attribute or its file, or a framework may pass it over.
fn is_conditional(program: &Program, id: MemberId) -> bool {
    let member = program[id];
    let source = program[member.source];
    // A framework may not take an override without the attribute for a test.
    let is_overridden = member.is(Flags::VIRTUAL | Flags::ABSTRACT)
        && framework(program, program[member.owner].project) != Some(TestFramework::XunitV3);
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

fn framework(program: &Program, project: ProjectId) -> Option<TestFramework> {
    program.projects[project].targets.iter().find_map(|target| Some(target.runner?.framework))
}

/// The class and its base classes, as the head declares them.
fn class_chain(program: &Program, class: TypeId) -> impl Iterator<Item = TypeId> {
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
            // FsCheck's `[Property]` marks a test. NUnit's labels one, and has arguments.
            let is_property = name == "Property" && attribute.argument == Argument::Absent;
            if is_own {
                derives_from(program, member.site(), attribute, marks_test)
            } else {
                marks_test(name) || is_property
            }
        })
}

fn derives_from(program: &Program, site: Site, attribute: &Attribute, wanted: impl Fn(&str) -> bool) -> bool {
    let mut bases = program.attribute_classes(site, attribute).flat_map(|ty| program.outside_supers(ty));
    bases.any(|(base, ..)| wanted(base.strip_suffix("Attribute").unwrap_or(base)))
}

fn marks_test(attribute: &str) -> bool {
    matches!(attribute, "Test" | "TestCase" | "TestCaseSource" | "ITestBuilder" | "ISimpleTestBuilder" | "IFact")
        || matches!(attribute, "Combinatorial" | "Pairwise" | "Sequential")
        || ["Fact", "Theory", "TestMethod"].iter().any(|suffix| attribute.ends_with(suffix))
}

fn may_hold_tests(base: &str) -> bool {
    !names_interface(base)
        && outside::callbacks(base) == Callbacks::AnyPublic
        && (looks_like_tests(base) || base.contains("TestBase") || base.contains("TestsBase"))
}

/// Roslyn's `CSharpAnalyzerTest` and the like describe one case for a test to run.
fn is_test_builder(base: &str) -> bool {
    ["AnalyzerTest", "CodeFixTest", "SourceGeneratorTest", "CodeRefactoringTest"]
        .iter()
        .any(|suffix| base.ends_with(suffix))
}

fn looks_like_tests(class: &str) -> bool {
    ["Test", "Tests", "Spec", "Specs", "Specification", "Suite", "Facts"].iter().any(|suffix| class.ends_with(suffix))
}
