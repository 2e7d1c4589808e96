//! Gives each test all that it may depend on: its own scope, and every other scope that may have worked for it.

use std::{cmp::Reverse, collections::BTreeSet};

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    Analysed,
    keepers::Audience,
    links::{Links, Node},
    meaning::Surroundings,
    program::TEST_ASSEMBLY,
};
use crate::{
    formats::{
        carrier::Attribute,
        results::{Item, Part, TestName},
        trace::{Trace, TracedScope},
    },
    libraries::recording,
};

/// A container makes a singleton once for each host, and a serializer makes its objects in many tests.
const FEW_MAKERS: usize = 4;

pub struct Credits {
    pub items: Vec<Item>,
    /// One for each test that was asked about.
    pub tests: Vec<Credit>,
    /// What decides which tests there are.
    pub roster: Credit,
}

#[derive(Default)]
pub struct Credit {
    /// Indices into [`Credits::items`].
    pub items: Vec<u32>,
    /// Those of `items` that are members which the test surely ran itself, or files that it or its set-up surely read.
    pub own_part: Vec<u32>,
    /// Whether the recorder saw the test itself run.
    pub has_scope: bool,
    /// Whether some of its set-up or clean-up threw. A runner may report that as no test's failure.
    pub has_unfinished_set_up: bool,
    /// Those of `items` that stand for static state which the test itself may have written.
    pub written: Vec<u32>,
    /// The scopes besides its own that it depends on.
    other_scopes: Vec<u32>,
}

/// Where the credit of one test starts.
#[derive(Default)]
struct Start {
    /// The scopes of the test itself.
    own: Vec<u32>,
    nodes: Vec<u32>,
}

/// A scope that a test depends on only if it has certain objects from elsewhere. All numbers are those of nodes.
struct Offer {
    scope: u32,
    /// The test must depend on this node.
    reached: Option<u32>,
    /// One of these methods must have run in a scope that is not the test's own.
    lent: Option<Vec<u32>>,
    /// The test must not have run this method itself.
    bypassed: Option<u32>,
}

/// A class of which a test may use an instance that another scope has made.
struct Loan {
    /// Its instance methods. The test itself must have run one, or depend on code that names one of `fields`.
    methods: Vec<u32>,
    fields: Vec<u32>,
    constructors: Vec<u32>,
    makers: Vec<u32>,
    /// Whether a container seems to have made a few instances. Then a test that has another may have one of those too.
    may_be_singleton: bool,
}

struct Crediting<'p, 'a> {
    analysed: &'p Analysed<'a>,
    trace: &'p Trace,
    links: Links<'p, 'a>,
    offers: Vec<Offer>,
    loans: Vec<Loan>,
    /// For each scope, whether it is that of a reported test.
    is_test: Vec<bool>,
}

/// What one test has been found to depend on so far.
#[derive(Clone)]
struct Spread {
    reached: FixedBitSet,
    /// What ran in the reached scopes that are not its own.
    lent: FixedBitSet,
}

impl Credits {
    /// For tests of which nothing was seen.
    pub fn untraced(tests: usize) -> Self {
        Self { items: Vec::new(), tests: (0..tests).map(|_| Credit::default()).collect(), roster: Credit::default() }
    }
}

impl Analysed<'_> {
    /// `tests` are those that the runner reported.
    pub fn credit(&self, trace: &Trace, surroundings: &Surroundings, tests: &[TestName]) -> Credits {
        let links = Links::new(self, trace, surroundings);
        let mut crediting =
            Crediting { analysed: self, trace, links, offers: Vec::new(), loans: Vec::new(), is_test: Vec::new() };
        let (starts, mut common) = crediting.starts(tests);
        let roster = crediting.roster_start();
        common.nodes.extend(crediting.common_items(surroundings));
        crediting.offers = crediting.offers();
        crediting.loans = crediting.loans();

        let mut items = Vec::new();
        let mut item_of = |node| {
            items.push(crediting.links.item(node)?);
            Some(items.len() as u32 - 1)
        };
        let item_indices = Vec::from_iter(crediting.links.nodes.iter().map(&mut item_of));
        let mut written_by: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        let of_states = self.keepers.writers.iter().map(|(&state, writers)| (Node::Reads(state), writers));
        for (node, writers) in of_states.chain([(Node::Other(Item::ProcessSettings), &self.keepers.process_setters)]) {
            let item = crediting.links.number(&node).and_then(|number| item_indices[number as usize]);
            writers.iter().for_each(|&writer| written_by.entry(writer).or_default().extend(item));
        }
        let empty = FixedBitSet::with_capacity(item_indices.len());
        let shared = crediting.spread(Spread { reached: empty.clone(), lent: empty }, &common);
        let is_file = |&item: &u32| items[item as usize].is_in_workspace();
        let sure_files = |scope: &TracedScope| {
            let observed = scope.observed[..scope.sure_observed].iter().filter(|_| scope.has_owned);
            let nodes = observed.filter_map(|&index| crediting.links.number(&Node::Observed(index)));
            let targets = nodes.flat_map(|node| &crediting.links.edges[node as usize]);
            Vec::from_iter(targets.filter_map(|&node| item_indices[node as usize]).filter(is_file))
        };
        let files_of_scopes = Vec::from_iter(trace.scopes.iter().map(sure_files));
        let credit = |start: &Start| {
            let reached = crediting.spread(shared.clone(), start).reached;
            let scopes = reached.ones().take_while(|&node| node < trace.scopes.len());
            let others = Vec::from_iter(scopes.map(|scope| scope as u32).filter(|scope| !start.own.contains(scope)));
            let is_unfinished_set_up =
                |&scope: &u32| trace.scopes[scope as usize].is_unfinished && !crediting.is_test[scope as usize];
            let own = || start.own.iter().map(|&scope| &trace.scopes[scope as usize]);
            let member = |&method: &u32| self.program.methods[method as usize].member;
            let member_item = |member| item_indices[crediting.links.number(&Node::Member(member))? as usize];
            let members = own().flat_map(|scope| &scope.methods).filter_map(member);
            let written = members.flat_map(|member| written_by.get(&member)).flatten();
            let sure_members = own().flat_map(|scope| &scope.methods[..scope.sure_methods]).filter_map(member);
            let files = start.own.iter().chain(&others).flat_map(|&scope| &files_of_scopes[scope as usize]);
            Credit {
                written: written.copied().collect(),
                items: reached.ones().filter_map(|node| item_indices[node]).collect(),
                own_part: sure_members.filter_map(member_item).chain(files.copied()).collect(),
                has_scope: !start.own.is_empty(),
                has_unfinished_set_up: others.iter().any(is_unfinished_set_up),
                other_scopes: others,
            }
        };
        let tests = starts.par_iter().map(credit).collect();
        let roster = credit(&roster);
        let credits = Credits { items, tests, roster };
        if tracing::enabled!(tracing::Level::DEBUG) {
            self.log_widest(trace, &credits);
        }
        credits
    }

    /// Names the scopes that add most to the traces of other tests, for whoever wonders why much runs again.
    fn log_widest(&self, trace: &Trace, credits: &Credits) {
        const SHOWN: usize = 12;
        let mut tests = vec![0; trace.scopes.len()];
        credits.tests.iter().flat_map(|it| &it.other_scopes).for_each(|&scope| tests[scope as usize] += 1);
        let mut scopes = Vec::from_iter(trace.scopes.iter().zip(tests));
        scopes.sort_by_key(|(scope, tests)| Reverse(scope.methods.len() * tests));
        for (scope, tests) in scopes.into_iter().take(SHOWN).filter(|(_, tests)| *tests > 0) {
            let member = scope.method.and_then(|method| self.program.member_of(method));
            let name = member.map(|it| format!("{}.{}", self.program.types[it.ty as usize].name, it.name.name));
            let name = name.unwrap_or("the test framework".to_owned());
            tracing::debug!("{tests} tests depend on the {} methods that ran below {name}", scope.methods.len());
        }
    }
}

impl<'a> Crediting<'_, 'a> {
    /// The start of each test, and the one that all share.
    fn starts(&mut self, tests: &[TestName]) -> (Vec<Start>, Start) {
        let Analysed { program, entries, .. } = self.analysed;
        let mut starts = Vec::from_iter(tests.iter().map(|_| Start::default()));
        let mut common = Start::default();
        let places: FxHashMap<(&str, &str), usize> = tests.iter().map(|(it, name)| (&**it, &**name)).zip(0..).collect();
        let mut by_class: FxHashMap<&str, Vec<u32>> = tests.iter().map(|(class, _)| (&**class, Vec::new())).collect();
        for (index, scope) in (0..).zip(&self.trace.scopes) {
            let test = self.analysed.test_of(scope).and_then(|name| places.get(&name));
            let member = scope.method.and_then(|method| program.member_of(method));
            self.is_test.push(test.is_some());
            if let Some(&test) = test {
                starts[test].own.push(index);
            } else if let Some(scopes) = by_class.get_mut(scope.class.as_str()).filter(|_| !scope.is_by_maker()) {
                scopes.push(index);
            } else if scope.method.is_none()
                || scope.has_owned && !member.is_some_and(|member| entries.serves_users_of_type(program, member))
            {
                common.nodes.push(index);
            }
        }
        let of_collections = Vec::from_iter((0..self.is_test.len() as u32).filter(|&scope| {
            let traced = &self.trace.scopes[scope as usize];
            let member = traced.method.filter(|_| traced.has_owned).and_then(|method| program.member_of(method));
            member.is_some_and(|member| entries.collection_fixtures.contains(member.ty as usize))
        }));
        let late = Vec::from_iter(self.test_scopes().filter(|&it| self.trace.scopes[it as usize].has_run_late));
        for ((class, _), start) in tests.iter().zip(&mut starts) {
            start.nodes.extend(&by_class[class.as_str()]);
            if !of_collections.is_empty() && self.is_in_collection(class) {
                start.nodes.extend(&of_collections);
            }
            // It holds the attributes of every test, and so their rows and whether they are skipped.
            start.nodes.extend(program.types_named(class).iter().map(|&ty| self.links.add(Node::Declarations(ty))));
            // A worker that outlived one test may have served those that ran beside it.
            start.nodes.extend(late.iter().filter(|&&it| start.own.iter().any(|&own| self.overlap(own, it))));
            start.nodes.extend(start.own.iter().flat_map(|&own| self.prerequisites(own)));
        }
        (starts, common)
    }

    /// An attribute of the assembly may put all its classes in one.
    fn is_in_collection(&self, class: &str) -> bool {
        let program = &self.analysed.program;
        let has = |assembly, attributes: &[Attribute], is_wanted: fn(&str) -> bool| {
            attributes.iter().any(|it| is_wanted(program.carrier(assembly).member_key(it.constructor).type_name))
        };
        let mut classes = program.types_named(class).iter().flat_map(|&ty| program.chain(ty));
        has(TEST_ASSEMBLY, &program.carrier(TEST_ASSEMBLY).attributes, recording::arranges_collections)
            || classes.any(|ty| {
                let class = &program.types[ty as usize];
                has(class.assembly, &class.compiled.attributes, recording::joins_collection)
            })
    }

    fn test_scopes(&self) -> impl Iterator<Item = u32> {
        (0..self.is_test.len() as u32).filter(|&scope| self.is_test[scope as usize])
    }

    fn overlap(&self, one: u32, other: u32) -> bool {
        let [one, other] = [one, other].map(|scope| self.trace.scopes[scope as usize].period);
        one.0 <= other.1 && other.0 <= one.1
    }

    /// For a test that asks for others to run first, every test that ended before it began.
    fn prerequisites(&self, own: u32) -> Vec<u32> {
        let program = &self.analysed.program;
        let scope = &self.trace.scopes[own as usize];
        let Some(member) = scope.method.and_then(|method| program.member_of(method)) else { return Vec::new() };
        let mut attributes =
            member.compiled.attributes.iter().chain(&program.types[member.ty as usize].compiled.attributes);
        let carrier = program.carrier(member.assembly);
        if !attributes.any(|it| recording::names_prerequisites(carrier.member_key(it.constructor).type_name)) {
            return Vec::new();
        }
        self.test_scopes().filter(|&other| self.trace.scopes[other as usize].period.0 < scope.period.0).collect()
    }

    fn roster_start(&mut self) -> Start {
        let Analysed { program, entries, .. } = self.analysed;
        let sources = (0..).zip(&self.trace.scopes).filter(|(_, scope)| scope.has_owned && scope.class.is_empty());
        let mut nodes = Vec::from_iter(sources.map(|(index, _)| index).filter(|&it: &u32| !self.is_test[it as usize]));
        let with_tests = entries.test_classes.ones().map(|ty| program.types[ty].assembly).chain([TEST_ASSEMBLY]);
        for assembly in BTreeSet::from_iter(with_tests) {
            let name = program.assemblies[assembly as usize].anatomy.name.clone();
            nodes.push(self.links.add(Node::Other(Item::Assembly(name, Part::Declarations))));
        }
        Start { own: Vec::new(), nodes }
    }

    fn common_items(&mut self, surroundings: &Surroundings) -> Vec<u32> {
        let mut nodes = vec![self.links.add(Node::Module(TEST_ASSEMBLY))];
        let mut items = vec![Item::Conditions, Item::SetUp, Item::ProcessSettings];
        // No code that ran leads to these, so nobody knows whom they worked for.
        for (index, package) in (0..).zip(&surroundings.packages) {
            if self.links.number(&Node::Package(index)).is_none() {
                items.push(Item::File(package.place.clone()));
            }
        }
        nodes.extend(items.into_iter().map(|item| self.links.add(Node::Other(item))));
        nodes
    }

    fn method_nodes(&self, ty: u32, is_wanted: impl Fn(&super::program::Member) -> bool) -> Vec<u32> {
        let program = &self.analysed.program;
        let methods = program.members_of(ty).filter(|it| is_wanted(it)).filter_map(|it| program.own_method(it));
        methods.filter_map(|method| self.links.number(&Node::Method(method))).collect()
    }

    fn offers(&self) -> Vec<Offer> {
        let number = |node| self.links.number(&node);
        let mut offers = Vec::new();
        for (scope, traced) in (0..).zip(&self.trace.scopes) {
            let Some(method) = traced.method.filter(|_| !traced.is_by_maker()) else { continue };
            let bypassed = number(Node::Method(method));
            for audience in self.analysed.keepers.audiences.get(&method).into_iter().flatten() {
                let offer = match *audience {
                    Audience::ReadersOf(state) if !state.is_static => number(Node::Reads(state)).map(|reads| {
                        let lent = Some(self.method_nodes(state.ty, |member| member.is_constructor()));
                        Offer { scope, reached: Some(reads), lent, bypassed: None }
                    }),
                    Audience::BorrowersFrom(creator) => number(Node::Method(creator)).map(|creator| Offer {
                        scope,
                        reached: None,
                        lent: Some(vec![creator]),
                        bypassed,
                    }),
                    Audience::BypassersOf(ty) => {
                        let offer = |node| Offer { scope, reached: Some(node), lent: None, bypassed };
                        // A scan may have found the type, so that no code names it.
                        let scanned = Item::Assembly(self.analysed.program.type_key(ty).assembly, Part::Declarations);
                        offers.extend(number(Node::Other(scanned)).map(offer));
                        number(Node::Shape(ty)).map(offer)
                    }
                    _ => None,
                };
                offers.extend(offer);
            }
        }
        offers
    }

    fn loans(&self) -> Vec<Loan> {
        let program = &self.analysed.program;
        let mut makers: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for (index, scope) in (0..).zip(&self.trace.scopes).filter(|(_, scope)| scope.has_owned) {
            let members = scope.methods.iter().filter_map(|&method| program.member_of(method));
            for ty in BTreeSet::from_iter(members.filter(|member| member.is_constructor()).map(|member| member.ty)) {
                makers.entry(ty).or_default().push(index);
            }
        }
        let loan = |(ty, makers): (u32, Vec<u32>)| {
            let methods = self.method_nodes(ty, |member| !member.is_static() && !member.is_constructor());
            // Code may name a field on a path that it does not take, so that counts only where it costs little.
            let mut fields = Vec::new();
            if makers.len() == 1 {
                let own = program.members_of(ty).filter(|member| member.name.is_field && !member.is_static());
                fields.extend(own.filter_map(|field| self.links.number(&Node::Member(field.id))));
            }
            let may_be_singleton = makers.len() <= FEW_MAKERS && makers.iter().any(|&it| self.has_hidden_maker(it, ty));
            Loan {
                may_be_singleton,
                methods,
                fields,
                constructors: self.method_nodes(ty, |member| member.is_constructor()),
                makers,
            }
        };
        let is_lendable =
            |&(ty, _): &(u32, _)| program.is_class(ty) && !self.analysed.entries.test_classes.contains(ty as usize);
        makers.into_iter().filter(is_lendable).map(loan).collect()
    }

    /// Whether no method that ran in the scope calls a constructor of the class.
    fn has_hidden_maker(&self, scope: u32, ty: u32) -> bool {
        let program = &self.analysed.program;
        let constructs = |&id: &u32| {
            let method = &program.methods[id as usize];
            let carrier = program.carrier(method.assembly);
            let mut callees = method.effects.calls.iter().map(|&call| carrier.member_name(call));
            callees.any(|it| it.name == ".ctor" && program.own_type(method.assembly, it.owner) == Some(ty))
        };
        !self.trace.scopes[scope as usize].methods.iter().any(constructs)
    }

    fn spread(&self, mut spread: Spread, start: &Start) -> Spread {
        let has_run =
            |node: u32| start.own.iter().any(|&scope| self.links.edges[scope as usize].binary_search(&node).is_ok());
        let end = start.own.iter().map(|&scope| self.trace.scopes[scope as usize].period.1).max();
        let mut pending = [&start.own[..], &start.nodes].concat();
        while !pending.is_empty() {
            self.follow(&mut spread, pending, &start.own);
            // What all tests share may hold an object that only some of them use.
            let Some(end) = end else { break };
            let is_reached = |node: u32| spread.reached.contains(node as usize);
            let applies = |offer: &&Offer| {
                !is_reached(offer.scope)
                    && offer.reached.is_none_or(is_reached)
                    && offer.lent.as_ref().is_none_or(|any| any.iter().any(|&it| spread.lent.contains(it as usize)))
                    && !offer.bypassed.is_some_and(has_run)
            };
            pending = self.offers.iter().filter(applies).map(|offer| offer.scope).collect();
            if !pending.is_empty() {
                continue;
            }
            // An object whose making no rule has explained may come from any scope that made one in time.
            let is_borrowed = |loan: &&Loan| {
                (loan.may_be_singleton || !loan.constructors.iter().copied().any(is_reached))
                    && (loan.methods.iter().copied().any(has_run) || loan.fields.iter().copied().any(is_reached))
            };
            pending.extend(self.loans.iter().filter(is_borrowed).flat_map(|loan| &loan.makers));
            pending.retain(|&maker| !is_reached(maker) && self.trace.scopes[maker as usize].period.0 <= end);
        }
        spread
    }

    fn follow(&self, spread: &mut Spread, mut pending: Vec<u32>, own: &[u32]) {
        pending.retain(|&node| !spread.reached.put(node as usize));
        while let Some(node) = pending.pop() {
            let is_lender = (node as usize) < self.trace.scopes.len() && !own.contains(&node);
            for &next in &self.links.edges[node as usize] {
                if is_lender {
                    spread.lent.insert(next as usize);
                }
                if !spread.reached.put(next as usize) {
                    pending.push(next);
                }
            }
        }
    }
}
