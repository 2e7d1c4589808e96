//! What the code of one member writes and calls.

use super::holders::holds_value;
use crate::{
    graph::{
        MemberId, Members, Name, Program, Symbol, UseSite, names,
        unit::{Expr, ExprId, Flags, MemberKind, TypeKind, Use},
    },
    libraries::{
        runtime::{self, Observers},
        sharing,
    },
};

#[derive(Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    pub settings: Vec<Observers>,
    pub calls: Vec<Callee>,
}

#[derive(Clone, Copy)]
pub struct Write {
    /// A field or a property.
    pub state: MemberId,
    /// Whether it is written with no receiver, and so on the object whose code runs.
    pub is_of_this: bool,
    /// False if an outside method may or may not change it, or an element of it is written.
    pub is_plain: bool,
}

#[derive(Clone, Copy)]
pub struct Callee {
    pub id: MemberId,
    /// False for an implementation of what is called.
    pub is_plain: bool,
}

impl Effects {
    pub fn of<'u>(program: &Program, site: UseSite, code: impl IntoIterator<Item = &'u Use>) -> Self {
        let unit = program[site.source].unit;
        let mut effects = Self::default();
        for found in code {
            match *found {
                Use::Writes(target) => effects.write(program, site, target, true),
                Use::Fill { like } => effects.write(program, site, like, false),
                Use::Create { .. } => effects.call(program, &bound(program, site, found), false),
                Use::Name { name, call } | Use::Member { name, call, .. } => {
                    let callees = bound(program, site, found);
                    let is_on_base = matches!(*found, Use::Member { of, .. } if unit.expr(of) == Expr::Base);
                    effects.call(program, &callees, !is_on_base);
                    if unit.call(call).arguments.is_some() {
                        effects.settings.extend(runtime::observers_of(name));
                        if let Use::Member { of, .. } = *found
                            && callees.is_empty()
                        {
                            effects.call_unbound(program, site, of, name);
                        }
                    }
                }
                _ => {}
            }
        }
        effects
    }

    fn call(&mut self, program: &Program, callees: &[MemberId], may_dispatch: bool) {
        for &id in callees {
            let member = program[id];
            if !matches!(member.decl.kind, MemberKind::Method | MemberKind::Constructor) {
                continue;
            }
            self.calls.push(Callee { id, is_plain: true });
            let owner = &program[member.owner];
            let is_virtual = member.is(Flags::VIRTUAL | Flags::ABSTRACT | Flags::OVERRIDE);
            if may_dispatch && (is_virtual || owner.kind == TypeKind::Interface) {
                let others = owner.subs.iter().flat_map(|&sub| program.members_named(sub, member.decl.name));
                self.calls.extend(others.map(|(id, _)| Callee { id, is_plain: false }));
            }
        }
    }

    /// A method of an outside type may change its object. On a receiver of unknown type, any of that name may be meant.
    fn call_unbound(&mut self, program: &Program, site: UseSite, receiver: ExprId, method: Name) {
        if sharing::only_reads(method) {
            return;
        }
        match program.infer_receiver(site, receiver, method) {
            Some(types) if types.iter().all(|typed| sharing::keeps_no_state(typed.name)) => {}
            Some(_) => self.write(program, site, receiver, false),
            None => {
                let methods =
                    namesakes(program, site, method).filter(|&id| program[id].decl.kind == MemberKind::Method);
                self.calls.extend(methods.map(|id| Callee { id, is_plain: false }));
            }
        }
    }

    /// `Settings.Current.Digits = 0` writes to what the static `Current` holds.
    fn write(&mut self, program: &Program, site: UseSite, target: ExprId, is_plain: bool) {
        let mut link = Some(target);
        while let Some(id) = link {
            let (name, members, holder) = match program[site.source].unit.expr(id) {
                Expr::Name { name, .. } => (name, program.members_in_scope(site, name), None),
                Expr::Member { of, name, .. } => (name, members_on(program, site, of, name), Some(of)),
                Expr::Element(sequence) => return self.write(program, site, sequence, false),
                _ => return,
            };
            if members.is_empty() && is_plain {
                self.settings.extend(runtime::observers_of(name));
            }
            for state in members {
                self.note(program, Write { state, is_of_this: holder.is_none(), is_plain });
            }
            link = holder;
        }
    }

    fn note(&mut self, program: &Program, write: Write) {
        let member = program[write.state];
        if matches!(member.decl.kind, MemberKind::Field | MemberKind::Property) && !member.is(Flags::CONST) {
            self.writes.push(write);
        }
    }
}

/// The instance members of that name that the code can see.
fn namesakes(program: &Program, site: UseSite, name: Name) -> impl Iterator<Item = MemberId> {
    let project = program[site.source].project;
    program.all_members_named(name).iter().copied().filter(move |&id| {
        let member = program[id];
        !member.is(Flags::STATIC)
            && program.sees(project, program[member.source].project)
            && (!member.is(Flags::PRIVATE) || program.enclosing(site).any(|ty| ty == member.owner))
    })
}

/// The accessors of a property keep its value in the fields that they name.
pub fn backing_fields(program: &Program, property: Symbol) -> Vec<MemberId> {
    let named = property.unit.code(property.decl.code).iter().flat_map(|it| bound(program, property.site(), it));
    let is_field = |&id: &MemberId| {
        let field = program[id];
        field.decl.kind == MemberKind::Field
            && holds_value(&field)
            && field.is(Flags::STATIC) == property.is(Flags::STATIC)
    };
    named.filter(is_field).collect()
}

/// What a method writes on its way to a result is mostly a cache or a pool, which changes no other test's result.
pub fn is_called_for_effect(member: Symbol) -> bool {
    let result = member.decl.ty.map(|ty| member.unit.type_ref(ty));
    let gives_nothing =
        result.is_some_and(|ty| ty.arity == 0 && names!["void", "Task", "ValueTask"].contains(&ty.name));
    member.decl.kind == MemberKind::Method && (gives_nothing || runtime::changes_receiver(member.text()))
}

/// The members that a use plainly binds to.
pub fn bound(program: &Program, site: UseSite, found: &Use) -> Members {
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
