//! The objects that outlive a test, and what holds them.

use std::{collections::BTreeMap, sync::OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Holder;
use crate::{
    graph::{
        MemberId, Node, Program, Symbol, TypeAspect, TypeId,
        unit::{ExprId, Flags, MemberKind, TypeKind, TypeRefId, Unit, Use},
    },
    libraries::{runtime, sharing},
    model::project::TestFramework,
    select::Analysis,
};

/// The classes of which one instance may serve many tests. They are found on first use.
pub struct SharedTypes<'p> {
    analysis: &'p Analysis<'p>,
    holders: OnceLock<BTreeMap<TypeId, Vec<Node>>>,
    nesting: OnceLock<Nesting>,
}

/// Which objects keep which others. Each is listed under the type that it is declared as.
#[derive(Default)]
struct Nesting {
    statics: FxHashMap<TypeId, Vec<Node>>,
    /// The types that have it in a field or a property.
    keepers: FxHashMap<TypeId, Vec<TypeId>>,
    singletons: FxHashSet<TypeId>,
    static_containers: Vec<Node>,
    container_keepers: Vec<TypeId>,
}

impl<'p> SharedTypes<'p> {
    pub fn new(analysis: &'p Analysis<'p>) -> Self {
        Self { analysis, holders: OnceLock::new(), nesting: OnceLock::new() }
    }

    /// What a test reaches if it can have such an instance. Empty for any other type.
    pub fn holders_of(&self, ty: TypeId) -> &[Node] {
        self.holders.get_or_init(|| self.find()).get(&ty).map_or(&[], Vec::as_slice)
    }

    /// Whether `this`, in code of the class, can be a shared instance. A base class may be shared through another of its
    /// subclasses, and that says nothing of this one.
    pub fn may_be_shared(&self, ty: TypeId) -> bool {
        let program = self.analysis.program();
        let is_held_as = |base: &TypeId| {
            // A holder that is listed for no subclass names the base itself, and so can hold any subclass.
            let is_of_subclass = |holder: &Node| {
                let all = self.holders.get_or_init(|| self.find());
                all.iter()
                    .any(|(other, own)| other != base && program[*other].supers.contains(base) && own.contains(holder))
            };
            !self.holders_of(*base).iter().all(is_of_subclass)
        };
        !self.holders_of(ty).is_empty() || program[ty].supers.iter().any(is_held_as)
    }

    /// What holds such an instance in any way: by a base type, in a collection, in another object or in a container.
    pub fn outer_holders_of(&self, ty: TypeId) -> Vec<Holder> {
        let program = self.analysis.program();
        let nesting = self.nesting.get_or_init(|| Nesting::of(program));
        let with_subs = |ty: TypeId| std::iter::once(ty).chain(program[ty].subs.iter().copied());
        let mut pending = Vec::from_iter(with_subs(ty));
        let mut seen = FxHashSet::default();
        let mut holders = Vec::new();
        let mut is_in_container = false;
        while let Some(held) = pending.pop() {
            if program[held].kind == TypeKind::Interface || !seen.insert(held) {
                continue;
            }
            let holder = |&node: &Node| Holder { node, object: held.is(TypeAspect::Present) };
            holders.extend(self.holders_of(held).iter().map(holder));
            // Following a base type from object to object would soon put every object of a model into each other.
            pending.extend(nesting.keepers.get(&held).into_iter().flatten().flat_map(|&it| with_subs(it)));
            for declared in &program[held].supers {
                holders.extend(nesting.statics.get(declared).into_iter().flatten().map(holder));
                if nesting.singletons.contains(declared) {
                    holders.extend(nesting.static_containers.iter().map(holder));
                    if !std::mem::replace(&mut is_in_container, true) {
                        pending.extend(nesting.container_keepers.iter().flat_map(|&it| with_subs(it)));
                    }
                }
            }
        }
        holders
    }

    /// What a static holds, what is named as a fixture, and a test class whose framework keeps one instance.
    fn find(&self) -> BTreeMap<TypeId, Vec<Node>> {
        let program = self.analysis.program();
        let mut holders: BTreeMap<TypeId, Vec<Node>> = BTreeMap::new();
        let mut hold = |held: TypeId, holder: Node| {
            if program[held].kind == TypeKind::Class {
                for &ty in &program[held].supers {
                    holders.entry(ty).or_default().push(holder);
                }
            }
        };
        for (id, member) in (0..).map(MemberId).zip(&program.members) {
            if !member.is(Flags::STATIC) || !holds_value(member) {
                continue;
            }
            if let Some(declared) = member.decl.ty {
                for ty in program.resolve_own(member.site(), declared) {
                    hold(ty, id.body());
                }
            }
            for found in member.unit.code(member.decl.code) {
                let Use::Create { like, .. } = *found else { continue };
                for ty in program.infer(member.site(), like).into_iter().flatten().filter_map(|typed| typed.ty) {
                    if !only_builds_value(program, member, like, ty) {
                        hold(ty, id.body());
                    }
                }
            }
        }
        for ty in program.type_ids() {
            for &(site, base) in &program[ty].outside_bases {
                if runtime::shares_type_argument(program[site.source].unit.text(base.text)) {
                    program.each_type_in(site, base.ty, &mut |fixture| hold(fixture, ty.is(TypeAspect::Present)));
                }
            }
            let mut runners = program.projects[program[ty].project].targets.iter().filter_map(|target| target.runner);
            let keeps_instance = runners.any(|runner| runner.framework == TestFramework::NUnit);
            if keeps_instance && self.analysis.inventory.is_test_class(ty) {
                hold(ty, ty.is(TypeAspect::Present));
            }
        }
        holders
    }
}

impl Nesting {
    fn of(program: &Program) -> Self {
        let mut nesting = Self::default();
        for (id, member) in (0..).map(MemberId).zip(&program.members) {
            if let Some(written) =
                member.decl.ty.filter(|&written| holds_value(member) && is_exposed(program, member, written))
            {
                nesting.keep(program, id, written);
            }
        }
        for ty in program.type_ids() {
            for &(site, base) in &program[ty].outside_bases {
                let unit = program[site.source].unit;
                if runtime::shares_type_argument(unit.text(base.text)) {
                    nesting.static_containers.extend(is_container(unit, base.ty).then_some(ty.is(TypeAspect::Present)));
                } else if sharing::is_container(unit.type_ref(base.ty).name) {
                    nesting.container_keepers.push(ty);
                } else if sharing::is_collection(unit.type_ref(base.ty).name) {
                    program.each_type_in(site, base.ty, &mut |element| {
                        nesting.keepers.entry(element).or_default().push(ty);
                    });
                }
            }
        }
        if !nesting.static_containers.is_empty() || !nesting.container_keepers.is_empty() {
            nesting.singletons = program.members.iter().flat_map(|member| singletons(program, member)).collect();
        }
        nesting
    }

    fn keep(&mut self, program: &Program, id: MemberId, written: TypeRefId) {
        let member = program[id];
        if sharing::holds_no_type_argument(member.unit.type_ref(written).name) {
            return;
        }
        let is_static = member.is(Flags::STATIC);
        program.each_type_in(member.site(), written, &mut |held| {
            if is_static {
                self.statics.entry(held).or_default().push(id.body());
            } else {
                self.keepers.entry(held).or_default().push(member.owner);
            }
        });
        if is_container(member.unit, written) {
            if is_static {
                self.static_containers.push(id.body());
            } else {
                self.container_keepers.push(member.owner);
            }
        }
    }
}

/// Whether a test can get at the value. What the product keeps to itself is mostly a cache or a pool.
fn is_exposed(program: &Program, member: &Symbol, written: TypeRefId) -> bool {
    let name = member.unit.type_ref(written).name;
    let gives_it = |(_, other): (MemberId, Symbol)| {
        !other.is(Flags::PRIVATE) && other.decl.ty.is_some_and(|ty| other.unit.type_ref(ty).name == name)
    };
    !member.is(Flags::PRIVATE)
        || program.projects[program[member.owner].project].is_test()
        || !sharing::keeps_no_state(name) && program.members_of(member.owner).any(gives_it)
}

fn is_container(unit: &Unit, written: TypeRefId) -> bool {
    let ty = unit.type_ref(written);
    sharing::is_container(ty.name) || unit.type_list(ty.arguments).iter().any(|&inner| is_container(unit, inner))
}

/// The types that the member registers for as long as the container lives.
fn singletons(program: &Program, member: &Symbol) -> Vec<TypeId> {
    let code = member.unit.code(member.decl.code);
    let site = member.site();
    let mut found = Vec::new();
    let mut has_untyped_call = false;
    for (_, call) in code.iter().filter_map(Use::call).filter(|&(name, _)| sharing::registers_singleton(name)) {
        let written = member.unit.type_list(member.unit.call(call).type_arguments);
        has_untyped_call |= written.is_empty();
        found.extend(written.iter().flat_map(|&ty| program.resolve_own(site, ty)));
    }
    // An instance, a `typeof`, or an earlier call of the same chain then says which type is meant.
    for used in code.iter().filter(|_| has_untyped_call) {
        match *used {
            Use::Mention(ty) | Use::Give { ty, .. } => found.extend(program.resolve_own(site, ty)),
            Use::Create { like, .. } => {
                found.extend(program.infer(site, like).into_iter().flatten().filter_map(|typed| typed.ty));
            }
            _ => {}
        }
    }
    found
}

/// Whether the object that an initializer creates only makes the value, as in `Pipeline Default = new Builder().Build()`.
fn only_builds_value(program: &Program, holder: &Symbol, created: ExprId, ty: TypeId) -> bool {
    let is_receiver = holder.unit.code(holder.decl.code).iter().any(|found| {
        matches!(*found, Use::Member { of, call, .. } if of == created && holder.unit.call(call).arguments.is_some())
    });
    let mut declared = Vec::new();
    if let Some(written) = holder.decl.ty {
        program.each_type_in(holder.site(), written, &mut |ty| declared.push(ty));
    }
    is_receiver && !declared.is_empty() && !declared.iter().any(|own| program[ty].supers.contains(own))
}

/// False for a constant, and for a property that computes its value each time.
pub fn holds_value(member: &Symbol) -> bool {
    match member.decl.kind {
        MemberKind::Field => !member.is(Flags::CONST),
        MemberKind::Property => !member.is(Flags::HAS_BODY) || member.is(Flags::HAS_INITIALIZER),
        _ => false,
    }
}
