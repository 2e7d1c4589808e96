//! Where the test framework calls into the repository's code.
//!
//! A mistake here costs time and never a result. Code that is not taken for a test's own is credited to its class or to
//! every test, and a reported test without a scope counts as untraceable.

use fixedbitset::FixedBitSet;

use super::program::{Home, Member, Program, TEST_ASSEMBLY};
use crate::{
    formats::{
        carrier::{Attribute, TypeId},
        probes::Probe,
    },
    libraries::recording,
};

pub struct Entries {
    /// Of each method's probe.
    pub flags: Vec<u32>,
    /// The members that are tests.
    pub tests: FixedBitSet,
    /// The types that have or inherit tests, and their base classes.
    pub test_classes: FixedBitSet,
    /// The types that a framework may create for test classes: those that their constructors and interfaces name.
    pub fixtures: FixedBitSet,
    /// Those that serve a whole collection of classes, which need not name them.
    pub collection_fixtures: FixedBitSet,
}

impl Entries {
    pub fn of(program: &Program) -> Self {
        let is_marked = |member: &&Member| {
            let mut attributes = member.compiled.attributes.iter();
            attributes.any(|attribute| !attribute.inner && marks_test(program, member.assembly, attribute))
        };
        let mut entries = Self {
            flags: vec![0; program.methods.len()],
            tests: program.members.iter().filter(is_marked).map(|member| member.id as usize).collect(),
            test_classes: FixedBitSet::with_capacity(program.types.len()),
            fixtures: FixedBitSet::new(),
            collection_fixtures: collection_fixtures(program),
        };
        entries.tests.grow(program.members.len());
        for ty in 0..program.types.len() as u32 {
            entries.add_class(program, ty);
        }
        entries.fixtures = entries.find_fixtures(program);
        entries.fixtures.union_with(&entries.collection_fixtures);
        let starters = starters(program);
        for member in &program.members {
            let is_in_test_class = entries.is_in_test_class(member);
            if is_in_test_class || member.assembly == TEST_ASSEMBLY && !starters.contains(member.id as usize) {
                for method in program.methods_of(member) {
                    entries.flags[method as usize] = Probe::OWNS_IF_FREE;
                }
            }
            let Some(method) = program.own_method(member) else { continue };
            let is_lifecycle = recording::is_lifecycle_method(&member.name.name);
            let by_class = if member.is_static() || !program.is_class(member.ty) { 0 } else { Probe::BY_CLASS };
            if entries.tests.contains(member.id as usize) {
                entries.flags[method as usize] = Probe::OWNS | Probe::TEST | by_class;
            } else if is_in_test_class && (is_lifecycle || has_hook_attribute(program, member)) {
                entries.flags[method as usize] = Probe::OWNS | by_class;
            } else if is_lifecycle && entries.fixtures.contains(member.ty as usize) {
                entries.flags[method as usize] = Probe::OWNS;
            }
        }
        entries
    }

    pub fn is_in_test_class(&self, member: &Member) -> bool {
        self.test_classes.contains(member.ty as usize)
    }

    /// Whether the framework calls it only for tests that name its type: it is a fixture's, or a class's source of rows.
    pub fn serves_users_of_type(&self, program: &Program, member: &Member) -> bool {
        if self.tests.contains(member.id as usize) || has_hook_attribute(program, member) {
            return false;
        }
        if self.is_in_test_class(member) { member.is_static() } else { self.fixtures.contains(member.ty as usize) }
    }

    fn add_class(&mut self, program: &Program, ty: u32) {
        let members = program.chain(ty).flat_map(|ty| program.members_of(ty));
        let tests = Vec::from_iter(members.filter(|member| self.tests.contains(member.id as usize)));
        if tests.is_empty() {
            return;
        }
        for class in program.chain(ty) {
            self.test_classes.insert(class as usize);
        }
        for member in program.members_of(ty).filter(|member| member.is_virtual()) {
            if tests.iter().any(|test| test.name.name == member.name.name) {
                self.tests.insert(member.id as usize);
            }
        }
    }

    fn find_fixtures(&self, program: &Program) -> FixedBitSet {
        let mut fixtures = FixedBitSet::with_capacity(program.types.len());
        for ty in self.test_classes.ones() {
            let class = &program.types[ty];
            let constructors = program.members_of(ty as u32).filter(|member| member.is_constructor());
            for &named in constructors.flat_map(|it| &it.name.parameters).chain(&class.compiled.interfaces) {
                add_named(program, class.assembly, named, &mut fixtures);
            }
        }
        fixtures
    }
}

fn collection_fixtures(program: &Program) -> FixedBitSet {
    let mut fixtures = FixedBitSet::with_capacity(program.types.len());
    for ty in &program.types {
        for &interface in &ty.compiled.interfaces {
            if recording::shares_fixture_with_collection(program.carrier(ty.assembly).spelling(interface).1) {
                add_named(program, ty.assembly, interface, &mut fixtures);
            }
        }
    }
    fixtures
}

/// Adds the repository's types that a type is made of, with their base classes.
fn add_named(program: &Program, assembly: u32, named: TypeId, types: &mut FixedBitSet) {
    program.parts(assembly, named, &mut |home| {
        if let Home::Own(ty) = home {
            types.extend(program.chain(ty).map(|ty| ty as usize));
        }
    });
}

/// `Main` of the test assembly, and all that it calls there. The whole test framework runs below one of them.
fn starters(program: &Program) -> FixedBitSet {
    let mut starters = FixedBitSet::with_capacity(program.members.len());
    let main = program.assemblies[TEST_ASSEMBLY as usize].anatomy.entry_point;
    let mut pending = Vec::from_iter(main.and_then(|method| program.member_of(method)));
    while let Some(member) = pending.pop() {
        if member.assembly != TEST_ASSEMBLY || starters.put(member.id as usize) {
            continue;
        }
        for method in program.methods_of(member) {
            let calls = &program.methods[method as usize].effects.calls;
            pending.extend(calls.iter().filter_map(|&id| program.own_member(TEST_ASSEMBLY, id)));
        }
    }
    starters
}

fn marks_test(program: &Program, assembly: u32, attribute: &Attribute) -> bool {
    let carrier = program.carrier(assembly);
    let class = carrier.member_name(attribute.constructor).owner;
    match program.own_type(assembly, class) {
        Some(own) => program.outside_bases(own).any(|(_, name)| recording::marks_test(name)),
        None => recording::marks_test(carrier.spelling(class).1),
    }
}

/// Whether a framework may find the member by an attribute, as it finds `[SetUp]`.
pub fn has_hook_attribute(program: &Program, member: &Member) -> bool {
    has_outside_meaning(program, member.assembly, &member.compiled.attributes)
}

pub fn has_outside_meaning(program: &Program, assembly: u32, attributes: &[Attribute]) -> bool {
    let namespace = |attribute: &Attribute| program.carrier(assembly).member_key(attribute.constructor).namespace;
    attributes.iter().any(|attribute| !attribute.inner && !recording::is_class_library(namespace(attribute)))
}
