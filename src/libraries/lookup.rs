//! The rows of all libraries, indexed once, and the questions that they answer.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{
    Callbacks, Conventions, Reference, Role,
    catalog::{LIBRARIES, unknown},
    table::{Effect, Row, Subject, SubjectKind},
};
use crate::{
    graph::{CommonTypes, Facts, Name, unit::Grant},
    model::project::TestFramework,
};

/// What a member does if it turns out to be outside the repository.
pub fn member_facts(reference: &Reference) -> Facts {
    let mut facts = Facts::empty();
    let mut is_fully_known = false;
    for (caused, is_all) in TABLES.member_facts.matching(reference) {
        facts |= caused;
        is_fully_known |= is_all;
    }
    if !is_fully_known && let Some(guessed) = unknown::guess(reference) {
        facts |= guessed;
    }
    facts
}

/// What an outside type does, for code that creates it or names it.
pub fn type_facts(name: &str) -> Facts {
    facts_of_type(&Reference::to("", name))
}

pub(super) fn facts_of_type(reference: &Reference) -> Facts {
    TABLES.type_facts.matching(reference).fold(Facts::empty(), |all, facts| all | facts)
}

/// The facts that a string literal brings.
pub fn text_facts(text: &str) -> Facts {
    TABLES.text_facts.matching(&Reference::to("", text)).fold(Facts::empty(), |all, facts| all | facts)
}

/// What an outside generic method, or one that takes a `Type`, does with the type.
pub fn method_grant(receiver: &str, name: &str) -> Grant {
    TABLES.method_grants.matching(&Reference::to(receiver, name)).max().unwrap_or(Grant::Reflect)
}

/// The same for a type parameter that is passed on. A harmless name is trusted less here, because the method may be one
/// of the caller's own class, or of a class that it reads data with.
pub fn forwarded_grant(receiver: &str, name: &str) -> Grant {
    match method_grant(receiver, name) {
        Grant::Mention if receiver.is_empty() || Role::CommonMethodName.fits(name) => Grant::Reflect,
        grant => grant,
    }
}

/// What an outside generic type does with its type arguments.
pub fn type_grant(name: &str) -> Grant {
    TABLES.type_grants.matching(&Reference::to("", name)).max().unwrap_or(Grant::Reflect)
}

/// Which members outside code can call on a type that has this outside base.
pub fn callbacks(base: &str) -> Callbacks {
    TABLES.callbacks.matching(&Reference::to("", base)).next().unwrap_or(Callbacks::AnyPublic)
}

/// The member that an outside member finds by reflection and calls.
pub fn member_called_by_name(receiver: &str, name: &str) -> Option<Name> {
    TABLES.calls_by_name.matching(&Reference::to(receiver, name)).next()
}

/// Whether the tables cover what this namespace does with the objects that it is given.
pub fn is_familiar_namespace(namespace: &str) -> bool {
    Role::Familiar.fits(namespace) && !Role::Reflective.fits(namespace)
}

pub fn conventions(framework: Option<TestFramework>) -> Conventions {
    let listed = TABLES.conventions.iter().find(|(known, _)| Some(*known) == framework);
    listed.map_or(Conventions::USUAL, |&(_, conventions)| conventions)
}

/// What the graph, which lies below this module, needs to know of outside types to infer the types of expressions.
pub fn common_types() -> CommonTypes {
    CommonTypes {
        awaitables: Role::Awaitable.hashed_names(),
        sequences: Role::Sequence.hashed_names(),
        static_classes: Role::CommonStaticClass.hashed_names(),
        is_queryable: |base| Role::Queryable.fits(base),
    }
}

impl Role {
    pub fn fits(self, name: &str) -> bool {
        self.fits_member("", name)
    }

    pub fn fits_member(self, receiver: &str, name: &str) -> bool {
        self.holders().index.matching(&Reference::to(receiver, name)).next().is_some()
    }

    pub fn fits_name(self, name: Name) -> bool {
        self.hashed_names().contains(&name)
    }

    pub fn names(self) -> &'static [&'static str] {
        &self.whole_names().names
    }

    pub fn hashed_names(self) -> &'static [Name] {
        &self.whole_names().hashed_names
    }

    fn whole_names(self) -> &'static Holders {
        let holders = self.holders();
        debug_assert!(!holders.has_partial_rows, "the rows of {self:?} must list whole names, with no condition");
        holders
    }

    fn holders(self) -> &'static Holders {
        TABLES.roles.get(self as usize).unwrap_or_else(|| &NO_HOLDERS)
    }
}

static TABLES: LazyLock<Tables> = LazyLock::new(Tables::index);
static NO_HOLDERS: LazyLock<Holders> = LazyLock::new(Holders::default);

/// The rows of all libraries, by the question that they answer.
#[derive(Default)]
struct Tables {
    /// With each row's facts, whether they are all that the member does.
    member_facts: Index<(Facts, bool)>,
    type_facts: Index<Facts>,
    text_facts: Index<Facts>,
    method_grants: Index<Grant>,
    type_grants: Index<Grant>,
    callbacks: Index<Callbacks>,
    calls_by_name: Index<Name>,
    /// By role.
    roles: Vec<Holders>,
    conventions: Vec<(TestFramework, Conventions)>,
}

/// The names that have one role.
#[derive(Default)]
struct Holders {
    index: Index<()>,
    names: Vec<&'static str>,
    hashed_names: Vec<Name>,
    /// Whether some row says more than `names` can.
    has_partial_rows: bool,
}

impl Tables {
    fn index() -> Self {
        let mut tables = Self::default();
        for library in LIBRARIES {
            tables.conventions.extend(library.conventions);
            for row in library.rows {
                tables.add(row);
            }
        }
        tables
    }

    fn add(&mut self, Row { subject, effect }: &'static Row) {
        match (subject.kind, *effect) {
            (SubjectKind::Member, Effect::Causes { facts, is_all }) => self.member_facts.add(subject, (facts, is_all)),
            (SubjectKind::Type, Effect::Causes { facts, .. }) => self.type_facts.add(subject, facts),
            (SubjectKind::Text, Effect::Causes { facts, .. }) => self.text_facts.add(subject, facts),
            (SubjectKind::Member, Effect::Grants(grant)) => self.method_grants.add(subject, grant),
            (SubjectKind::Type, Effect::Grants(grant)) => self.type_grants.add(subject, grant),
            (SubjectKind::Type, Effect::CallsBack(callbacks)) => self.callbacks.add(subject, callbacks),
            (SubjectKind::Member, Effect::CallsByName(target)) => self.calls_by_name.add(subject, target),
            (_, Effect::Is(role)) => {
                let place = role as usize;
                if self.roles.len() <= place {
                    self.roles.resize_with(place + 1, Holders::default);
                }
                self.roles[place].add(subject);
            }
            (kind, effect) => panic!("the row of {:?} gives {effect:?} to a {kind:?}", subject.names),
        }
    }
}

impl Holders {
    fn add(&mut self, subject: &'static Subject) {
        self.index.add(subject, ());
        self.has_partial_rows |= subject.condition.is_some() || !subject.receivers.is_empty();
        for &name in subject.names {
            if Pattern::parse(subject.kind, name).is_some() {
                self.has_partial_rows = true;
            } else if !self.names.contains(&name) {
                self.names.push(name);
                self.hashed_names.push(Name::of(name));
            }
        }
    }
}

/// Rows with a value each. Only those whose name has a `*` are tried one by one.
struct Index<T> {
    by_name: FxHashMap<&'static str, Vec<Entry<T>>>,
    /// The rows that are about every member of a receiver.
    by_receiver: FxHashMap<&'static str, Vec<Entry<T>>>,
    by_pattern: Vec<(Pattern, Entry<T>)>,
}

type Entry<T> = (&'static Subject, T);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { by_name: FxHashMap::default(), by_receiver: FxHashMap::default(), by_pattern: Vec::new() }
    }
}

impl<T: Copy> Index<T> {
    fn add(&mut self, subject: &'static Subject, value: T) {
        for &name in subject.names {
            if name == "*" && !subject.receivers.is_empty() {
                for &receiver in subject.receivers {
                    self.by_receiver.entry(receiver).or_default().push((subject, value));
                }
            } else if let Some(pattern) = Pattern::parse(subject.kind, name) {
                self.by_pattern.push((pattern, (subject, value)));
            } else {
                self.by_name.entry(name).or_default().push((subject, value));
            }
        }
    }

    fn matching(&self, reference: &Reference) -> impl Iterator<Item = T> {
        let named = self.by_name.get(reference.name).into_iter().flatten();
        let of_receiver = self.by_receiver.get(reference.receiver).into_iter().flatten();
        let patterned =
            self.by_pattern.iter().filter(|(pattern, _)| pattern.matches(reference.name)).map(|(_, entry)| entry);
        let applies = |(subject, _): &&Entry<T>| {
            (subject.receivers.is_empty() || subject.receivers.contains(&reference.receiver))
                && subject.condition.is_none_or(|holds| holds(reference))
        };
        named.chain(of_receiver).chain(patterned).filter(applies).map(|&(_, value)| value)
    }
}

#[derive(Clone, Copy)]
enum Pattern {
    Prefix(&'static str),
    Suffix(&'static str),
    Part(&'static str),
    /// A namespace, or one that lies in it.
    Within(&'static str),
}

impl Pattern {
    /// `None` for a name that matches only itself.
    fn parse(kind: SubjectKind, name: &'static str) -> Option<Self> {
        if let Some(rest) = name.strip_prefix('*') {
            return Some(rest.strip_suffix('*').map_or(Self::Suffix(rest), Self::Part));
        }
        if let Some(prefix) = name.strip_suffix('*') {
            return Some(Self::Prefix(prefix));
        }
        (kind == SubjectKind::Namespace).then_some(Self::Within(name))
    }

    fn matches(self, name: &str) -> bool {
        match self {
            Self::Prefix(prefix) => name.starts_with(prefix),
            Self::Suffix(suffix) => name.ends_with(suffix),
            Self::Part(part) => name.contains(part),
            Self::Within(root) => name.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Fact;

    fn call(receiver: &str, name: &str) -> Facts {
        member_facts(&Reference { arguments: Some(1), ..Reference::to(receiver, name) })
    }

    #[test]
    fn an_unknown_name_is_assumed_to_do_the_most() {
        assert_eq!(method_grant("widgets", "Frobnicate"), Grant::Reflect);
        assert_eq!(type_grant("Frobnicator"), Grant::Reflect);
        assert_eq!(callbacks("IFrobnicator"), Callbacks::AnyPublic);
        assert_eq!(call("services", "AddFrobnication"), Fact::SetsUpPackage.into());
    }

    #[test]
    fn the_highest_grant_of_the_matching_rows_holds() {
        assert_eq!(method_grant("Unsafe", "SizeOf"), Grant::Mention);
        assert_eq!(method_grant("Unsafe", "As"), Grant::Construct);
        assert_eq!(method_grant("Assert", "Equivalent"), Grant::Reflect);
    }

    #[test]
    fn a_fully_known_member_is_not_guessed_at() {
        assert!(call("builder", "ApplyWidgetsFromAssembly").contains(Fact::Scans));
        let known = call("builder", "ApplyConfigurationsFromAssembly");
        assert!(known.registers_a_library() && !known.contains(Fact::Scans));
    }

    #[test]
    fn a_namespace_covers_those_in_it_and_no_namesake() {
        assert!(is_familiar_namespace("Moq") && is_familiar_namespace("Moq.Protected"));
        assert!(!is_familiar_namespace("Moqs") && !is_familiar_namespace("System.Web.Mvc"));
    }

    /// These two questions take the first row that matches, so the order of rows would matter if two disagreed.
    #[test]
    fn rows_that_give_one_answer_agree() {
        for &base in TABLES.callbacks.by_name.keys() {
            assert!(TABLES.callbacks.matching(&Reference::to("", base)).all(|row| row == callbacks(base)), "{base}");
        }
        for (name, entries) in &TABLES.calls_by_name.by_name {
            assert!(entries.iter().all(|(_, target)| *target == entries[0].1), "{name}");
        }
    }

    #[test]
    fn a_star_stands_only_at_the_ends_of_a_name() {
        for row in LIBRARIES.iter().flat_map(|library| library.rows) {
            assert!(row.subject.names.iter().all(|name| !name.trim_matches('*').contains('*')));
            assert!(row.subject.receivers.iter().all(|receiver| !receiver.contains('*')));
        }
    }
}
