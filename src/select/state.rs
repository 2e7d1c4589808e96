//! State that outlives a test. Tests share a process, so changed code that writes it can break a test which never runs that code.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use rayon::prelude::*;

use super::{Analysis, Change, edits::Edit};
use crate::{
    formats::CodeReason,
    graph::{
        MemberId, Members, Name, Node, Program, ProjectAspect, Symbol, TypeAspect, TypeId, UseSite, names,
        unit::{Expr, ExprId, Flags, MemberKind, TypeKind, Use},
    },
    libraries::runtime::{self, Observers},
    model::project::TestFramework,
};

/// How many calls deep writes are looked for. A call that both sides have may still pass on other values, and one that
/// came or went brings or takes all that it does.
const BELOW_KEPT_CALL: usize = 1;
const BELOW_OTHER_CALL: usize = 4;

/// For each edited member that writes such state, the changes that the readers of that state reach.
pub fn changes(analysis: &Analysis, edits: &[Edit]) -> Vec<Change> {
    let program = analysis.program();
    let shared = SharedTypes { analysis, holders: OnceLock::new() };
    let changes_of = |edit: &Edit| {
        let Writes { state, settings, .. } = Writes::of(&shared, edit);
        let change = |nodes| edit.indirect_change(program, CodeReason::SharedState, nodes);
        let (statics, of_objects): (Vec<_>, Vec<_>) = state.into_iter().partition(|&id| program[id].is(Flags::STATIC));
        let mut changes = vec![change(readers(program, &statics, &settings))];
        // Other instances of the class are a test's own, so a reader must also get at the shared one.
        for members in of_objects.chunk_by(|&a, &b| program[a].owner == program[b].owner) {
            let conditions = shared.holders_of(program[members[0]].owner).to_vec();
            changes.push(Change { conditions, ..change(readers(program, members, &[])) });
        }
        changes.retain(|change| !change.nodes.is_empty());
        changes
    };
    edits.par_iter().filter(|edit| edit.has_other_body()).flat_map_iter(changes_of).collect()
}

/// The classes of which one instance may serve many tests. They are found on first use.
struct SharedTypes<'p> {
    analysis: &'p Analysis<'p>,
    holders: OnceLock<BTreeMap<TypeId, Vec<Node>>>,
}

impl SharedTypes<'_> {
    /// What a test reaches if it can have such an instance. Empty for any other type.
    fn holders_of(&self, ty: TypeId) -> &[Node] {
        self.holders.get_or_init(|| self.find()).get(&ty).map_or(&[], Vec::as_slice)
    }

    /// Whether `this`, in code of the class, can be a shared instance. A base class may be shared through another of its
    /// subclasses, and that says nothing of this one.
    fn may_be_shared(&self, ty: TypeId) -> bool {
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
fn holds_value(member: &Symbol) -> bool {
    match member.decl.kind {
        MemberKind::Field => !member.is(Flags::CONST),
        MemberKind::Property => !member.is(Flags::HAS_BODY) || member.is(Flags::HAS_INITIALIZER),
        _ => false,
    }
}

struct Writes<'p> {
    program: &'p Program<'p>,
    shared: &'p SharedTypes<'p>,
    /// Whether the code being searched is a constructor, whose object is new.
    in_constructor: bool,
    /// Fields and properties that are static, or belong to a shared type.
    state: BTreeSet<MemberId>,
    settings: Vec<Observers>,
    /// Each member that was searched, with how many calls deep.
    searched: BTreeSet<(MemberId, usize)>,
}

impl<'p> Writes<'p> {
    fn of(shared: &'p SharedTypes<'p>, edit: &Edit) -> Self {
        let program = shared.analysis.program();
        let mut writes = Self {
            program,
            shared,
            in_constructor: false,
            state: BTreeSet::new(),
            settings: Vec::new(),
            searched: BTreeSet::new(),
        };
        let called = |side: usize| -> BTreeSet<Name> {
            let uses = edit.sides[side].iter().flat_map(|&(source, member)| program[source].unit.code(member.code));
            uses.filter_map(Use::call).map(|(name, _)| name).collect()
        };
        let kept = &called(0) & &called(1);
        // A member that came or went is followed further from the edited callers that it has.
        let is_on_both_sides = !edit.sides.iter().any(Vec::is_empty);
        for &(source, member) in edit.sides.iter().flatten() {
            writes.in_constructor = member.kind == MemberKind::Constructor;
            for found in program[source].unit.code(member.code) {
                let is_kept = found.call().is_none_or(|(name, _)| kept.contains(&name));
                let depth = if is_kept || !is_on_both_sides { BELOW_KEPT_CALL } else { BELOW_OTHER_CALL };
                writes.follow(UseSite::new(source, Some(edit.owner)), found, depth);
            }
        }
        writes
    }

    fn follow(&mut self, site: UseSite, found: &Use, depth: usize) {
        let unit = self.program[site.source].unit;
        if let Use::Writes(target) = *found {
            return self.write(site, target);
        }
        if let Some((name, call)) = found.call()
            && unit.call(call).arguments.is_some()
        {
            self.settings.extend(runtime::observers_of(name));
        }
        if depth == 0 {
            return;
        }
        for callee in bound(self.program, site, found) {
            let member = self.program[callee];
            let is_new_call =
                depth == BELOW_OTHER_CALL && matches!(member.decl.kind, MemberKind::Method | MemberKind::Constructor);
            if is_new_call || is_called_for_effect(member) {
                self.search(callee, depth - 1);
            }
        }
    }

    fn search(&mut self, id: MemberId, depth: usize) {
        let member = self.program[id];
        if self.searched.insert((id, depth)) {
            let was_in_constructor = self.in_constructor;
            self.in_constructor |= member.decl.kind == MemberKind::Constructor;
            for found in member.unit.code(member.decl.code) {
                self.follow(member.site(), found, depth);
            }
            self.in_constructor = was_in_constructor;
        }
    }

    /// `Settings.Current.Digits = 0` writes to what the static `Current` holds.
    fn write(&mut self, site: UseSite, target: ExprId) {
        let program = self.program;
        let mut link = Some(target);
        while let Some(id) = link {
            let (name, members, holder) = match program[site.source].unit.expr(id) {
                Expr::Name { name, .. } => (name, program.members_in_scope(site, name), None),
                Expr::Member { of, name, .. } => (name, members_on(program, site, of, name), Some(of)),
                _ => return,
            };
            if members.is_empty() {
                self.settings.extend(runtime::observers_of(name));
            }
            for id in members {
                let member = program[id];
                let is_data = matches!(member.decl.kind, MemberKind::Field | MemberKind::Property);
                let lasts = || {
                    let is_of_this = holder.is_none();
                    let is_shared = || match site.within {
                        Some(within) if is_of_this => self.shared.may_be_shared(within),
                        _ => true,
                    };
                    member.is(Flags::STATIC)
                        || !self.in_constructor && !self.shared.holders_of(member.owner).is_empty() && is_shared()
                };
                if is_data && !member.is(Flags::CONST) && lasts() && self.state.insert(id) {
                    self.write_behind(id);
                }
            }
            link = holder;
        }
    }

    /// The accessors of a property keep its value in the fields that they name.
    fn write_behind(&mut self, id: MemberId) {
        let program = self.program;
        let property = program[id];
        if !property.is(Flags::HAS_BODY) {
            return;
        }
        let named = property.unit.code(property.decl.code).iter().flat_map(|it| bound(program, property.site(), it));
        let is_field = |&id: &MemberId| {
            let field = program[id];
            field.decl.kind == MemberKind::Field
                && holds_value(&field)
                && field.is(Flags::STATIC) == property.is(Flags::STATIC)
        };
        self.state.extend(named.filter(is_field));
        self.search(id, 0);
    }
}

fn readers(program: &Program, state: &[MemberId], settings: &[Observers]) -> Vec<Node> {
    if settings.contains(&Observers::Everyone) {
        return program.projects.ids().map(|id| Node::Project(ProjectAspect::Started, id)).collect();
    }
    let mut getters: BTreeSet<Name> = BTreeSet::new();
    for setting in settings {
        if let Observers::Callers(names) = setting {
            getters.extend(*names);
        }
    }
    if state.is_empty() && getters.is_empty() {
        return Vec::new();
    }
    let names: BTreeSet<Name> = state.iter().map(|&id| program[id].decl.name).collect();
    // On a receiver of unknown type, only the graph knows who may name an instance member.
    let of_objects = state.iter().filter(|&&id| !program[id].is(Flags::STATIC | Flags::PRIVATE));
    let reads = |id: &MemberId| {
        let member = program[*id];
        member.unit.code(member.decl.code).iter().any(|found| {
            let Some((name, _)) = found.call() else { return false };
            getters.contains(&name)
                || names.contains(&name) && bound(program, member.site(), found).iter().any(|id| state.contains(id))
        })
    };
    let members = (0..program.members.len() as u32).into_par_iter().map(MemberId);
    let mut readers: Vec<Node> = members.filter(reads).map(MemberId::body).collect();
    readers.extend(of_objects.map(|id| id.named()));
    readers
}

/// What a method writes on its way to a result is mostly a cache or a pool, which changes no other test's result.
fn is_called_for_effect(member: Symbol) -> bool {
    let result = member.decl.ty.map(|ty| member.unit.type_ref(ty));
    let gives_nothing =
        result.is_some_and(|ty| ty.arity == 0 && names!["void", "Task", "ValueTask"].contains(&ty.name));
    member.decl.kind == MemberKind::Method && (gives_nothing || runtime::changes_receiver(member.text()))
}

/// The members that a use plainly binds to.
fn bound(program: &Program, site: UseSite, found: &Use) -> Members {
    match *found {
        Use::Name { name, .. } => program.members_in_scope(site, name),
        Use::Member { of, name, .. } => {
            let mut members = members_on(program, site, of, name);
            if members.is_empty() {
                members.extend(program.extensions(site, name));
            }
            members
        }
        Use::Create { like, .. } => {
            let types = program.infer(site, like).into_iter().flatten().filter_map(|typed| typed.ty);
            let constructors = types.flat_map(|ty| program.members_named(ty, Name::CONSTRUCTOR));
            constructors.filter(|(_, member)| member.is_instance_constructor()).map(|(id, _)| id).collect()
        }
        _ => Members::new(),
    }
}

fn members_on(program: &Program, site: UseSite, receiver: ExprId, name: Name) -> Members {
    let mut members = Members::new();
    for ty in program.infer_receiver(site, receiver, name).into_iter().flatten().filter_map(|typed| typed.ty) {
        program.look_up(ty, name, &mut members);
    }
    members
}
