//! What the items that are code hash to in a build.

use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3;

use super::{
    Analysed, entries,
    keepers::State,
    program::{Member, TEST_ASSEMBLY},
};
use crate::formats::results::{Item, Part};

/// Of a member, a type or a resource that the build does not have.
const ABSENT: u128 = 0;

pub struct CodeDigests<'p, 'a> {
    analysed: &'p Analysed<'a>,
    /// By type. Many items cover the same types.
    declarations: Vec<OnceLock<u128>>,
}

#[derive(Default)]
struct Combined(Xxh3);

impl Combined {
    fn add(&mut self, digest: u128) {
        self.0.update(&digest.to_le_bytes());
    }

    fn add_name(&mut self, name: &str) {
        self.0.update(name.as_bytes());
        self.0.update(&[0]);
    }

    fn of(digests: impl IntoIterator<Item = u128>) -> Self {
        let mut combined = Self::default();
        for digest in digests {
            combined.add(digest);
        }
        combined
    }

    fn finish(&self) -> u128 {
        self.0.digest128()
    }
}

impl<'p, 'a> CodeDigests<'p, 'a> {
    pub fn of(analysed: &'p Analysed<'a>) -> Self {
        Self { analysed, declarations: vec![OnceLock::new(); analysed.program.types.len()] }
    }

    /// None for an item that the assemblies alone do not decide.
    pub fn digest(&self, item: &Item) -> Option<u128> {
        let Analysed { program, keepers, .. } = self.analysed;
        let found = match item {
            Item::Member { ty, name, overload } => {
                program.find_type(ty).and_then(|ty| program.find_member(ty, name, *overload)).map(whole)
            }
            Item::Shape(ty) => program.find_type(ty).map(|ty| self.shape(ty)),
            Item::Declarations(ty) => program.find_type(ty).map(|ty| self.declarations(ty)),
            Item::Writers { ty, name } => {
                let state = program.find_type(ty).map(|ty| State { ty, name, is_static: true });
                let writers: &rustc_hash::FxHashMap<State, _> = &keepers.writers;
                state.and_then(|state| writers.get(&state)).map(|writers| self.members(writers))
            }
            Item::ProcessSettings => Some(self.members(&keepers.process_setters)),
            Item::TypeNamed(name) => Some(self.types(program.types_named(name).iter().copied())),
            Item::Assembly(name, part) => program.assembly_named(name).map(|assembly| self.part(assembly, *part)),
            Item::SetUp => Some(self.set_up()),
            Item::Resource { assembly, name } => {
                let assembly = program.assembly_named(assembly).map(|index| &program.assemblies[index as usize]);
                let mut resources = assembly.into_iter().flat_map(|assembly| &assembly.anatomy.resources);
                resources.find(|(own, _)| own == name).map(|&(_, digest)| digest)
            }
            _ => return None,
        };
        Some(found.unwrap_or(ABSENT))
    }

    fn shape(&self, ty: u32) -> u128 {
        let program = &self.analysed.program;
        let is_class = program.is_class(ty);
        let shapes = |member: &&Member| {
            member.is_virtual()
                || member.is_type_initializer()
                || member.name.is_field && !member.is_static()
                || member.is_constant() && !is_class
        };
        let mut combined = Combined::of(program.members_of(ty).filter(shapes).map(|it| it.digests.signature));
        combined.add(program.types[ty as usize].digests.header);
        combined.finish()
    }

    fn declarations(&self, ty: u32) -> u128 {
        let program = &self.analysed.program;
        *self.declarations[ty as usize].get_or_init(|| {
            let own = &program.types[ty as usize];
            let mut combined = Combined::of(program.members_of(ty).map(|member| member.digests.signature));
            combined.add(own.digests.header);
            combined.add_name(&own.name);
            for nested in program.nested_in(ty) {
                combined.add_name(&nested.name);
            }
            combined.finish()
        })
    }

    fn types(&self, types: impl IntoIterator<Item = u32>) -> u128 {
        Combined::of(types.into_iter().map(|ty| self.declarations(ty))).finish()
    }

    fn members(&self, members: impl IntoIterator<Item = &'p u32>) -> u128 {
        Combined::of(members.into_iter().map(|&id| whole(&self.analysed.program.members[id as usize]))).finish()
    }

    fn part(&self, assembly: u32, part: Part) -> u128 {
        let program = &self.analysed.program;
        let own = &program.assemblies[assembly as usize];
        match part {
            Part::Identity => Combined::of([own.anatomy.identity, own.anatomy.module]).finish(),
            // The first type is `<Module>`, which holds the module initializer.
            Part::Module => Combined::of([own.anatomy.module, self.types(own.types.clone().take(1))]).finish(),
            Part::Declarations => self.types(own.types.clone()),
            Part::ResourceNames => {
                let mut combined = Combined::default();
                for (name, _) in &own.anatomy.resources {
                    combined.add_name(name);
                }
                combined.finish()
            }
        }
    }

    /// A new fixture or hook runs around old tests, though nothing that they ran has changed.
    fn set_up(&self) -> u128 {
        let Analysed { program, entries, .. } = self.analysed;
        let mut combined = Combined::default();
        for ty in program.assemblies[TEST_ASSEMBLY as usize].types.clone() {
            let is_hook = |member: &&Member| {
                !entries.tests.contains(member.id as usize) && entries::has_hook_attribute(program, member)
            };
            let mut hooks = program.members_of(ty).filter(is_hook);
            let attributes = &program.types[ty as usize].compiled.attributes;
            if entries.test_classes.contains(ty as usize) {
                for hook in hooks.filter(|hook| hook.is_static()) {
                    combined.add(hook.digests.signature);
                }
            } else if hooks.next().is_some() || entries::has_outside_meaning(program, TEST_ASSEMBLY, attributes) {
                combined.add(self.declarations(ty));
            }
        }
        combined.finish()
    }
}

fn whole(member: &Member) -> u128 {
    Combined::of([member.digests.signature, member.digests.body]).finish()
}
