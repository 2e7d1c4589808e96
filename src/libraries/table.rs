//! The form in which a library is described.
//!
//! A row starts with its subject, may be limited by `on` and `when`, and ends with what holds for the subject:
//!
//! ```text
//! members(&["Of", "Get"]).on(&["Mock"]).grant(Grant::Mock)
//! ```
//!
//! Names are simple names: no namespace, no arity, and for an attribute no `Attribute` suffix. A `*` at the start or
//! the end of a name stands for any text.

use super::{
    Role,
    rules::{Rules, Step},
};
use crate::{
    formats::CodeReason,
    graph::{Fact, Facts, LibraryId, Name, Node, Program, unit::Grant},
    model::project::TestFramework,
};

pub struct Library {
    pub rows: &'static [Row],
    /// Finds what the library's rules need to know of a program.
    pub rules: Option<FindRules>,
    /// How a witness shows one of the library's own nodes. It leaves out those that get `None`.
    pub step: fn(Node) -> Option<Step>,
    /// The reason codes that the library adds to a path from a test to a change.
    pub reasons: fn(&Program, &[Node]) -> Vec<CodeReason>,
    /// For a test framework, how it finds tests.
    pub conventions: Option<(TestFramework, Conventions)>,
}

pub type FindRules = for<'p> fn(&'p Program<'p>) -> Box<dyn Rules + 'p>;

impl Library {
    /// A library that has a table and nothing else.
    pub const fn of(rows: &'static [Row]) -> Self {
        Self { rows, rules: None, step: |_| None, reasons: |_, _| Vec::new(), conventions: None }
    }
}

/// Where test frameworks differ in which methods they run.
#[derive(Clone, Copy, Debug)]
pub struct Conventions {
    /// If present, a class runs the tests of its base classes only when it has an attribute whose name ends so.
    pub inheritance_attribute: Option<&'static str>,
    /// If present, a class may be passed over unless it has an attribute whose name holds this word.
    pub class_attribute: Option<&'static str>,
    /// The attribute, if any, that keeps a method or a class out of a run that does not ask for it.
    pub explicit_attribute: Option<&'static str>,
    /// Whether an attribute can give an open generic class its type arguments, so that it runs.
    pub runs_generic_classes: bool,
    /// Whether an override of a test is a test even without an attribute of its own.
    pub runs_unmarked_overrides: bool,
    /// Whether it starts the tests that a test depends on, even if a filter leaves them out.
    pub starts_prerequisites: bool,
}

impl Conventions {
    pub const USUAL: Self = Self {
        inheritance_attribute: None,
        class_attribute: None,
        explicit_attribute: None,
        runs_generic_classes: false,
        runs_unmarked_overrides: false,
        starts_prerequisites: false,
    };
}

/// A place where code names something that may be outside the repository. Rows are matched against it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference<'a> {
    /// The last identifier of the receiver, or the simple name of the declaring type. Empty if there is none.
    pub receiver: &'a str,
    pub name: &'a str,
    /// Absent where the member is not invoked.
    pub arguments: Option<usize>,
    /// Whether an argument is a string literal or `nameof`, so that the code spells what it looks for.
    pub spells_target: bool,
    /// Whether it may take a type as a value, and not as a type argument or a `typeof`.
    pub takes_computed_type: bool,
    pub form: Form<'a>,
}

/// What a front end can see of a reference besides its names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form<'a> {
    #[default]
    NamesOnly,
    /// Parsed C#, with the text of the argument list and the value of the first argument if that is a string literal.
    Written { argument_list: &'a str, first_literal: Option<&'a str> },
    /// IL, where the receiver is the declaring type for certain.
    Compiled,
}

impl<'a> Reference<'a> {
    pub fn to(receiver: &'a str, name: &'a str) -> Self {
        Self { receiver, name, ..Self::default() }
    }
}

pub fn is_called(reference: &Reference) -> bool {
    reference.arguments.is_some()
}

pub fn has_arguments(reference: &Reference) -> bool {
    reference.arguments > Some(0)
}

pub fn has_empty_argument_list(reference: &Reference) -> bool {
    reference.arguments == Some(0)
}

pub fn is_compiled(reference: &Reference) -> bool {
    reference.form == Form::Compiled
}

pub fn takes_computed_type(reference: &Reference) -> bool {
    reference.takes_computed_type
}

/// Which members of a type outside code can call, given one of the type's outside bases. Overrides can always be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callbacks {
    Only(&'static [Name]),
    /// `Handle`, for a message of the first type argument.
    Message,
    AnyPublic,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub subject: Subject,
    pub effect: Effect,
}

/// The references that a row is about.
#[derive(Clone, Copy)]
pub struct Subject {
    pub kind: SubjectKind,
    pub names: &'static [&'static str],
    /// Empty for any receiver.
    pub receivers: &'static [&'static str],
    pub condition: Option<fn(&Reference) -> bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubjectKind {
    Member,
    Type,
    Namespace,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    /// If `is_all`, nothing more is guessed from the member's name.
    Causes {
        facts: Facts,
        is_all: bool,
    },
    Grants(Grant),
    CallsBack(Callbacks),
    CallsByName(Name),
    Is(Role),
}

pub const fn members(names: &'static [&'static str]) -> Subject {
    Subject { kind: SubjectKind::Member, names, receivers: &[], condition: None }
}

pub const fn any_member_of(receivers: &'static [&'static str]) -> Subject {
    members(&["*"]).on(receivers)
}

pub const fn types(names: &'static [&'static str]) -> Subject {
    Subject { kind: SubjectKind::Type, ..members(names) }
}

pub const fn attributes(names: &'static [&'static str]) -> Subject {
    types(names)
}

/// These namespaces and all that lie in them.
pub const fn namespaces(names: &'static [&'static str]) -> Subject {
    Subject { kind: SubjectKind::Namespace, ..members(names) }
}

/// String literals, or the other text that a [`Role`] is about.
pub const fn texts(names: &'static [&'static str]) -> Subject {
    Subject { kind: SubjectKind::Text, ..members(names) }
}

impl Subject {
    /// Only where the receiver has one of these names.
    pub const fn on(self, receivers: &'static [&'static str]) -> Self {
        Self { receivers, ..self }
    }

    pub const fn when(self, condition: fn(&Reference) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// Code that names the subject does these things. The facts of all matching rows add up.
    pub const fn cause(self, facts: &[Fact]) -> Row {
        self.with(Effect::Causes { facts: Facts::of(facts), is_all: false })
    }

    /// Like [`Self::cause`], and it turns off the guesses that `catalog/unknown.rs` makes from a member's name.
    pub const fn cause_only(self, facts: &[Fact]) -> Row {
        self.with(Effect::Causes { facts: Facts::of(facts), is_all: true })
    }

    /// Code that names the subject reaches [`Node::Registered`], where the library's rules say what it finds.
    pub const fn register(self, library: LibraryId) -> Row {
        self.with(Effect::Causes { facts: Facts::registering(library), is_all: false })
    }

    /// Like [`Self::register`], and it turns off the guesses as [`Self::cause_only`] does.
    pub const fn register_only(self, library: LibraryId) -> Row {
        self.with(Effect::Causes { facts: Facts::registering(library), is_all: true })
    }

    /// What the method or type does with its type arguments. The highest grant of all matching rows holds.
    pub const fn grant(self, grant: Grant) -> Row {
        self.with(Effect::Grants(grant))
    }

    /// What the library calls on a type that derives from the subject.
    pub const fn call_back(self, callbacks: Callbacks) -> Row {
        self.with(Effect::CallsBack(callbacks))
    }

    /// The library calls nothing but overrides on a type that derives from the subject.
    pub const fn call_only_overrides(self) -> Row {
        self.call_back(Callbacks::Only(&[]))
    }

    /// The member finds `target` by reflection on the objects that it meets, and calls it.
    pub const fn call_by_name(self, target: &str) -> Row {
        self.with(Effect::CallsByName(Name::of(target)))
    }

    pub const fn are(self, role: Role) -> Row {
        self.with(Effect::Is(role))
    }

    const fn with(self, effect: Effect) -> Row {
        Row { subject: self, effect }
    }
}
