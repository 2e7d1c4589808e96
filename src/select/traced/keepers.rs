//! Finds the methods that may run for one test and leave their result for others.

use std::{collections::BTreeSet, mem};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    entries::Entries,
    memos::Memos,
    program::{Member, Method, Program, TEST_ASSEMBLY},
};
use crate::{
    carrier::anatomy::{Access, Target},
    formats::{
        carrier::{MemberId, TypeId, TypeName},
        probes::Probe,
    },
    libraries::{recording, reflection},
};

/// A field or a property of the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct State<'a> {
    pub ty: u32,
    pub name: &'a str,
    pub is_static: bool,
}

/// Which tests depend on what has run below a keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience<'a> {
    /// Those that read the state. If it is an object's, they must also have such an object from elsewhere.
    ReadersOf(State<'a>),
    /// All that read it, since their own objects may have been given the same collection.
    AllReadersOf(State<'a>),
    UsersOfType(u32),
    UsersOfAssembly(u32),
    Callers,
    /// The same, but the result stays in a dictionary of `this` that no other object has.
    CallersOnThis,
    /// Those that have a delegate of it from elsewhere, which that method made, and did not run it themselves.
    BorrowersFrom(u32),
    /// Those that use the type and did not run it themselves: a package may have called it once for all.
    BypassersOf(u32),
}

pub struct Keepers<'a> {
    /// For each method.
    pub probes: Vec<Probe>,
    pub audiences: FxHashMap<u32, BTreeSet<Audience<'a>>>,
    /// The members that write each static state, or have another write it. They can break a test that never runs them.
    pub writers: FxHashMap<State<'a>, BTreeSet<u32>>,
    /// The members that set something for the whole process.
    pub process_setters: BTreeSet<u32>,
}

impl<'a> State<'a> {
    /// A property, its accessors and its backing field are one state.
    pub fn named(program: &Program<'a>, assembly: u32, id: MemberId) -> Option<Self> {
        let member = program.own_member(assembly, id)?;
        let name = member.name.name.as_str();
        let backed = name.strip_prefix('<').and_then(|rest| rest.strip_suffix(">k__BackingField"));
        let name = backed.or(reflection::accessed_property(name).filter(|_| !member.name.is_field)).unwrap_or(name);
        Some(Self { ty: member.ty, name, is_static: member.is_static() })
    }
}

impl<'a> Keepers<'a> {
    pub fn of(program: &Program<'a>, entries: &Entries) -> Self {
        let mut finder = Finder {
            program,
            entries,
            keepers: Self {
                probes: vec![Probe::default(); program.methods.len()],
                audiences: FxHashMap::default(),
                writers: FxHashMap::default(),
                process_setters: BTreeSet::new(),
            },
            memos: Memos::of(program),
            plain_setters: FxHashMap::default(),
            guarded: Vec::new(),
            unguarded: Vec::new(),
        };
        for member in &program.members {
            finder.add_callback(member);
            finder.add_state_writes(member);
            finder.add_delegates(member);
        }
        finder.add_caches_in_objects();
        finder.add_callers_of_setters();
        finder.add_entry_points();
        finder.choose_probes();
        finder.keepers
    }
}

struct Finder<'p, 'a> {
    program: &'p Program<'a>,
    entries: &'p Entries,
    keepers: Keepers<'a>,
    memos: Memos<'p, 'a>,
    /// The members that write static state without looking at it first, so that their caller decides.
    plain_setters: FxHashMap<u32, Vec<State<'a>>>,
    /// The methods that give an object's state a value after it has been looked at, and those that just do so.
    guarded: Vec<(u32, State<'a>)>,
    unguarded: Vec<(u32, State<'a>)>,
}

impl<'a> Finder<'_, 'a> {
    fn keep(&mut self, method: u32, audience: Audience<'a>) {
        self.keepers.audiences.entry(method).or_default().insert(audience);
    }

    /// What the runtime or a package calls, and perhaps only once.
    fn add_callback(&mut self, member: &Member<'a>) {
        let program = self.program;
        let Some(method) = program.own_method(member) else { return };
        if member.is_type_initializer() {
            let is_for_module = program.types[member.ty as usize].name == "<Module>";
            let audience = if is_for_module {
                Audience::UsersOfAssembly(member.assembly)
            } else {
                Audience::UsersOfType(member.ty)
            };
            self.keep(method, audience);
        } else if member.is_virtual()
            && !self.entries.is_in_test_class(member)
            && !recording::is_called_each_time(&member.name.name)
            && program.outside_bases(member.ty).any(|(namespace, _)| recording::may_keep_results(namespace))
        {
            self.keep(method, Audience::BypassersOf(member.ty));
        } else if member.is_constructor()
            && !self.entries.is_in_test_class(member)
            && program.root_base(member.ty).is_some_and(recording::may_keep_results)
        {
            // A validator or a mapping profile has no other code, so nothing else shows who uses it.
            self.keep(method, Audience::BypassersOf(member.ty));
        }
    }

    /// A test host runs an application's `Main` once, for whichever test comes first.
    fn add_entry_points(&mut self) {
        let program = self.program;
        for (assembly, found) in (0..).zip(&program.assemblies).filter(|(index, _)| *index != TEST_ASSEMBLY) {
            let Some(method) = found.anatomy.entry_point.map(|index| found.first_method + index) else { continue };
            let main = program.methods.get(method as usize).and_then(|it| it.member);
            let calls_main = |caller: &Method| {
                let mut callees = caller.effects.calls.iter().filter_map(|&id| program.own_member(caller.assembly, id));
                callees.any(|callee| Some(callee.id) == main)
            };
            // Tests that call it themselves each get a run of their own.
            if main.is_some() && !program.methods.iter().any(calls_main) {
                self.keep(method, Audience::UsersOfAssembly(assembly));
            }
        }
    }

    fn add_state_writes(&mut self, member: &Member<'a>) {
        let program = self.program;
        let methods = || program.methods_of(member).map(|id| (id, &program.methods[id as usize]));
        let tested: FxHashSet<_> =
            methods().flat_map(|(_, it)| self.accesses(it, &it.effects.tests).into_keys()).collect();
        let is_test_code = self.entries.is_in_test_class(member);
        for (id, method) in methods() {
            let looks_up = program.calls(method).any(|callee| recording::looks_up(callee.name));
            let filled = self.filled(method);
            let fills_if_empty =
                filled.len() == 1 && recording::fills_if_empty(program.calls(method).map(|it| it.name));
            let set = self.accesses(method, &method.effects.sets);
            let own_tests = self.accesses(method, &method.effects.tests);
            // A local function may store what the method around it has tested.
            let is_lazy = |state| {
                set.get(&state)
                    .is_some_and(|set| tested.contains(&state) && own_tests.get(&state).is_none_or(|it| it < set))
            };
            let stored = self.states(method, &method.effects.stores).map(|state| (state, is_lazy(state)));
            let filled = filled
                .into_iter()
                .map(|state| (state, looks_up || (state.is_static || fills_if_empty) && tested.contains(&state)));
            for (state, is_guarded) in Vec::from_iter(stored.chain(filled)) {
                if !state.is_static {
                    // What a constructor sets up is covered by the rule for borrowed objects.
                    let is_initial = member.is_constructor() && !method.is_folded;
                    if is_guarded && !is_initial {
                        self.guarded.push((id, state));
                    } else if set.contains_key(&state) && !is_initial && !member.name.name.starts_with("set_") {
                        self.unguarded.push((id, state));
                    }
                    continue;
                }
                if member.is_type_initializer() && member.ty == state.ty && !method.is_folded {
                    continue;
                }
                self.keepers.writers.entry(state).or_default().insert(member.id);
                if is_guarded || !is_test_code {
                    self.keep(id, Audience::ReadersOf(state));
                }
                if !is_guarded {
                    self.plain_setters.entry(member.id).or_default().push(state);
                }
            }
            self.add_guarded_calls(method, &tested);
            self.add_writes_through_statics(member, method);
            self.add_known_calls(member, id);
        }
    }

    fn add_known_calls(&mut self, member: &Member<'a>, id: u32) {
        let program = self.program;
        let method = &program.methods[id as usize];
        if recording::seeds_database(program.calls(method).map(|callee| callee.name)) {
            self.keep(id, Audience::Callers);
        }
        for audience in self.memos.audiences(method) {
            self.keep(id, audience);
        }
        let mut of_class_library = program.calls(method).filter(|callee| recording::is_class_library(callee.namespace));
        if of_class_library.any(|callee| recording::sets_process_state(callee.name)) {
            self.keepers.process_setters.insert(member.id);
        }
    }

    /// Finds the callees that fill state which the caller has just looked at, as in `if (table == null) Load();` and
    /// `if (!known.TryGetValue(key, out value)) value = Learn(key);`.
    fn add_guarded_calls(&mut self, caller: &Method<'a>, tested: &FxHashSet<State<'a>>) {
        let program = self.program;
        let looks_up = program.calls(caller).any(|callee| recording::looks_up(callee.name));
        if tested.is_empty() && !looks_up {
            return;
        }
        let loaded: FxHashSet<_> = self.states(caller, &caller.effects.loads).collect();
        for callee in caller.effects.calls.iter().filter_map(|&id| program.own_member(caller.assembly, id)) {
            if callee.is_constructor() || callee.name.name.starts_with("set_") {
                continue;
            }
            for id in program.methods_of(callee) {
                let method = &program.methods[id as usize];
                let mut states = Vec::new();
                if callee.name.parameters.is_empty() {
                    states.extend(
                        self.accesses(method, &method.effects.sets).into_keys().filter(|it| tested.contains(it)),
                    );
                }
                let is_guard =
                    |state: &State| state.is_static && tested.contains(state) || looks_up && loaded.contains(state);
                states.extend(self.filled(method).into_iter().filter(is_guard));
                for state in states {
                    if state.is_static {
                        self.keep(id, Audience::ReadersOf(state))
                    } else {
                        self.guarded.push((id, state))
                    }
                }
            }
        }
    }

    /// Every object has state that methods test and set. It is taken for a cache if at most one method just overwrites
    /// it, as a `Reload` would, and if the code is the object's own or the object is plainly one that tests share.
    fn add_caches_in_objects(&mut self) {
        let program = self.program;
        let guarded = FxHashSet::from_iter(mem::take(&mut self.guarded));
        let mut overwriters: FxHashMap<State, usize> = FxHashMap::default();
        for (_, state) in self.unguarded.iter().filter(|write| !guarded.contains(write)) {
            *overwriters.entry(*state).or_default() += 1;
        }
        let mut shared = self.entries.fixtures.clone();
        for field in program.members.iter().filter(|member| member.name.is_field && member.is_static()) {
            let held = program.own_type(field.assembly, field.name.result);
            shared.extend(held.into_iter().flat_map(|held| program.chain(held)).map(|ty| ty as usize));
        }
        for (method, state) in guarded {
            let is_own = program.member_of(method).is_some_and(|it| program.chain(it.ty).any(|ty| ty == state.ty));
            if overwriters.get(&state) <= Some(&1) && (is_own || shared.contains(state.ty as usize)) {
                let is_given = self.filled(&program.methods[method as usize]).contains(&state) && self.is_given(state);
                self.keep(method, if is_given { Audience::AllReadersOf(state) } else { Audience::ReadersOf(state) });
            }
        }
    }

    /// Whether a constructor may take what the state holds as an argument.
    fn is_given(&self, state: State<'a>) -> bool {
        let program = self.program;
        let is_state = |it: &&Member| State::named(program, it.assembly, it.compiled.name) == Some(state);
        let held = Vec::from_iter(program.members_of(state.ty).filter(is_state).map(|member| member.name.result));
        let mut constructors = program.members_of(state.ty).filter(|member| member.is_constructor());
        constructors.any(|constructor| constructor.name.parameters.iter().any(|given| held.contains(given)))
    }

    /// Counts a write to an object in a static member as one to that member, as in `Options.Global.Culture = french`.
    fn add_writes_through_statics(&mut self, member: &Member<'a>, method: &Method<'a>) {
        let program = self.program;
        let stored = Vec::from_iter(self.states(method, &method.effects.stores).filter(|state| !state.is_static));
        if stored.is_empty() || member.is_constructor() || member.is_type_initializer() {
            return;
        }
        for &id in &method.effects.loads {
            let Some(holder) = State::named(program, method.assembly, id).filter(|it| it.is_static) else { continue };
            let held = program.own_type(method.assembly, program.carrier(method.assembly).member_name(id).result);
            if held.is_some_and(|held| program.chain(held).any(|ty| stored.iter().any(|state| state.ty == ty))) {
                self.keepers.writers.entry(holder).or_default().insert(member.id);
            }
        }
    }

    fn add_callers_of_setters(&mut self) {
        let program = self.program;
        for (id, method) in (0..).zip(&program.methods) {
            let Some(caller) = program.member_of(id) else { continue };
            for callee in method.effects.calls.iter().filter_map(|&it| program.own_member(method.assembly, it)) {
                for state in self.plain_setters.get(&callee.id).cloned().unwrap_or_default() {
                    self.keepers.writers.entry(state).or_default().insert(caller.id);
                    // The caller has computed what is kept.
                    if !callee.name.parameters.is_empty() && !self.entries.is_in_test_class(caller) {
                        self.keep(id, Audience::ReadersOf(state));
                    }
                }
            }
        }
    }

    /// A delegate that outlives the test which made it may be the factory of a `Lazy` or of a singleton.
    fn add_delegates(&mut self, member: &Member<'a>) {
        let program = self.program;
        for id in program.methods_of(member) {
            let method = &program.methods[id as usize];
            let maps_routes = || program.calls(method).any(|it| recording::maps_route(it.namespace, it.name));
            let mut delegates = method.effects.delegates.clone();
            // These need no scope of their own, since the method is a keeper itself.
            for factory in self.memos.factories(method) {
                if let Some(place) = delegates.iter().position(|&target| target == factory)
                    && let Some(factory) = program.target(method.assembly, delegates.swap_remove(place))
                {
                    self.keepers.probes[factory as usize].flags |= Probe::FLOWS;
                }
            }
            for target in delegates {
                let is_handler = matches!(target, Target::Member(_)) && maps_routes();
                if let Some(target) = program.target(method.assembly, target).filter(|_| !is_handler) {
                    self.keep(target, Audience::BorrowersFrom(id));
                    for overriding in self.overrides_of(target) {
                        self.keep(overriding, Audience::BorrowersFrom(id));
                    }
                }
            }
        }
    }

    /// The methods that may take a virtual one's place, going by their names.
    fn overrides_of(&self, method: u32) -> Vec<u32> {
        let program = self.program;
        let is_folded = program.methods[method as usize].is_folded;
        let Some(slot) = program.member_of(method).filter(|it| it.is_virtual() && !is_folded) else {
            return Vec::new();
        };
        let fits = |other: &&Member| {
            other.is_virtual()
                && other.name.name.rsplit('.').next() == Some(&slot.name.name)
                && other.name.parameters.len() == slot.name.parameters.len()
        };
        program.members.iter().filter(fits).filter_map(|other| program.own_method(other)).collect()
    }

    fn choose_probes(&mut self) {
        let program = self.program;
        let probes = &mut self.keepers.probes;
        for (&id, audiences) in &self.keepers.audiences {
            let method = &program.methods[id as usize];
            let class = program.member_of(id).filter(|it| !it.is_static() && !method.is_folded).map(|it| it.ty);
            let class = class.filter(|&class| program.is_class(class));
            let is_in_this = |audience: &Audience| match *audience {
                Audience::ReadersOf(state) => {
                    !state.is_static && class.is_some_and(|class| program.chain(class).any(|ty| ty == state.ty))
                }
                _ => false,
            };
            let probe = &mut probes[id as usize];
            if let [&Audience::BorrowersFrom(creator)] = Vec::from_iter(audiences)[..] {
                probe.flags |= Probe::DELEGATE;
                probe.creator = creator;
            } else {
                probe.flags |= Probe::KEEPS;
            }
            if may_start_work(program, method) {
                probe.flags |= Probe::FLOWS;
            }
            let is_by_maker = audiences.iter().eq([&Audience::CallersOnThis]);
            if let Some(class) = class.filter(|_| is_by_maker || audiences.iter().all(is_in_this)) {
                probe.flags |= if is_by_maker { Probe::BY_MAKER } else { Probe::IN_THIS };
                let constructors = program.members_of(class).filter(|member| member.is_constructor());
                for constructor in constructors.filter_map(|member| program.own_method(member)) {
                    probes[constructor as usize].flags |= Probe::MAKES;
                }
            }
        }
    }

    /// The states that the accesses are to, each with the offset of the first access to it.
    fn accesses(&self, method: &Method, accesses: &[Access]) -> FxHashMap<State<'a>, u32> {
        let mut firsts = FxHashMap::default();
        for access in accesses {
            let Some(state) = State::named(self.program, method.assembly, access.state) else { continue };
            let first = firsts.entry(state).or_insert(access.offset);
            *first = access.offset.min(*first);
        }
        firsts
    }

    fn states(&self, method: &Method, ids: &'a [MemberId]) -> impl Iterator<Item = State<'a>> {
        let assembly = method.assembly;
        ids.iter().filter_map(move |&id| State::named(self.program, assembly, id))
    }

    /// The states that hold a collection, or some other object, which the method may add to or take from.
    fn filled(&self, method: &Method<'a>) -> Vec<State<'a>> {
        let program = self.program;
        let carrier = program.carrier(method.assembly);
        let is_changing = |id: &&MemberId| recording::changes_receiver(&carrier.member_name(**id).name);
        let changed =
            Vec::from_iter(method.effects.calls.iter().filter(is_changing).map(|&id| carrier.member_name(id)));
        let is_filled = |id: &&MemberId| {
            let held = carrier.member_name(**id).result;
            match carrier.type_name(held) {
                TypeName::ArrayOf(_) => {
                    method.effects.stores_element && method.effects.tests.iter().any(|it| it.state == **id)
                }
                _ => changed.iter().any(|callee| self.may_be_called_on(method.assembly, callee.owner, held)),
            }
        };
        let filled = method.effects.loads.iter().filter(is_filled);
        filled.filter_map(|&id| State::named(program, method.assembly, id)).collect()
    }

    /// The bases of an outside type are not known, but they and its extension methods mostly share its namespace.
    fn may_be_called_on(&self, assembly: u32, owner: TypeId, held: TypeId) -> bool {
        let program = self.program;
        let namespace = |ty| program.carrier(assembly).spelling(ty).0;
        match (program.own_type(assembly, owner), program.own_type(assembly, held)) {
            (Some(owner), Some(held)) => program.chain(held).any(|ty| ty == owner),
            (None, Some(held)) => {
                program.outside_bases(held).any(|(base, _)| base != "System" && base == namespace(owner))
            }
            (None, None) => !matches!(namespace(held), "" | "System") && namespace(held) == namespace(owner),
            (Some(_), None) => false,
        }
    }
}

fn may_start_work(program: &Program, method: &Method) -> bool {
    let carrier = program.carrier(method.assembly);
    let callees = method.effects.calls.iter().map(|&call| carrier.member_name(call));
    let mut named = callees.flat_map(|callee| [callee.owner, callee.result]).map(|ty| carrier.spelling(ty));
    named.any(|(namespace, name)| recording::may_start_work(namespace, name))
}
