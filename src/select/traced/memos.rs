//! Decides whom the result of a call such as `GetOrAdd` may reach.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    keepers::{Audience, State},
    program::{Method, Program},
};
use crate::{
    carrier::anatomy::{Memo, Target},
    libraries::recording,
};

pub struct Memos<'p, 'a> {
    program: &'p Program<'a>,
    /// The fields whose dictionary may be that of another object too.
    given: FxHashSet<State<'a>>,
    /// The types whose objects may be copied field by field, with their bases.
    cloned: FxHashSet<u32>,
    /// How many methods may look something up in each state.
    seekers: FxHashMap<State<'a>, usize>,
}

impl<'p, 'a> Memos<'p, 'a> {
    pub fn of(program: &'p Program<'a>) -> Self {
        let mut memos =
            Self { program, given: FxHashSet::default(), cloned: FxHashSet::default(), seekers: FxHashMap::default() };
        for (id, method) in (0..).zip(&program.methods) {
            let state = |&id| State::named(program, method.assembly, id);
            memos.given.extend(method.effects.given_dictionaries.iter().filter_map(state));
            if program.calls(method).any(|callee| recording::copies_fields(callee.name)) {
                memos.cloned.extend(program.member_of(id).into_iter().flat_map(|member| program.chain(member.ty)));
            }
            if !method.effects.memos.is_empty() || program.calls(method).any(|callee| recording::looks_up(callee.name))
            {
                for loaded in method.effects.loads.iter().filter_map(state) {
                    *memos.seekers.entry(loaded).or_default() += 1;
                }
            }
        }
        memos
    }

    pub fn audiences(&self, method: &Method) -> Vec<Audience<'a>> {
        let program = self.program;
        let mut audiences = Vec::new();
        for memo in &method.effects.memos {
            match memo.field.and_then(|field| State::named(program, method.assembly, field)) {
                Some(state) if self.seekers.get(&state) > Some(&1) => audiences.push(Audience::AllReadersOf(state)),
                Some(state) if self.is_unshared(state) => audiences.push(Audience::CallersOnThis),
                _ if program.own_member(method.assembly, memo.callee).is_none() || self.takes_factory(method, memo) => {
                    audiences.push(Audience::Callers);
                }
                _ => {}
            }
        }
        audiences
    }

    /// The delegates that run only below the method, since it gives each straight to a dictionary.
    pub fn factories(&self, method: &Method) -> Vec<Target> {
        method
            .effects
            .memos
            .iter()
            .filter(|memo| self.takes_factory(method, memo))
            .filter_map(|it| it.factory)
            .collect()
    }

    fn is_unshared(&self, state: State<'a>) -> bool {
        !self.given.contains(&state) && !self.program.chain(state.ty).any(|ty| self.cloned.contains(&ty))
    }

    fn takes_factory(&self, caller: &Method, memo: &Memo) -> bool {
        let carrier = self.program.carrier(caller.assembly);
        carrier.member_name(memo.callee).parameters.iter().any(|&ty| carrier.spelling(ty).1.starts_with("Func`"))
    }
}
