//! MediatR, Mediator and FluentValidation: a message reaches its own handlers and validators.

use std::collections::BTreeMap;

use super::outside::{self, Callbacks};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Facts, Name, Node, Program, Site, TypeAspect, TypeId,
        unit::{Base, Flags, Qualifier, TypeKind},
    },
};

/// The other types that a mediator's registration finds. They may run for any message.
const COMPANIONS: &[&str] = &[
    "IRequestPreProcessor",
    "IRequestPostProcessor",
    "IRequestExceptionAction",
    "MessagePreProcessor",
    "MessagePostProcessor",
    "MessageExceptionHandler",
];

/// The message types that a class serves, or `None` if it may serve any.
type Served = Option<Vec<TypeId>>;

#[derive(Default)]
pub struct Messages {
    handlers: BTreeMap<TypeId, Served>,
    validators: BTreeMap<TypeId, Served>,
    handlers_by_message: BTreeMap<TypeId, Vec<TypeId>>,
}

impl Messages {
    pub fn find(program: &Program) -> Self {
        let mut messages = Self::default();
        let handles = |base: &str| outside::callbacks(base) == Callbacks::Message || base.starts_with("IRelational");
        for project in program.projects.ids() {
            let has_mediator =
                ["MediatR", "Mediator", "Eternet."].iter().any(|package| program.has_package(project, package));
            for ty in program.types_in(project).filter(|&ty| program[ty].kind != TypeKind::Interface) {
                if has_mediator && let Some(served) = served(program, ty, &handles) {
                    served
                        .iter()
                        .flatten()
                        .for_each(|&message| messages.handlers_by_message.entry(message).or_default().push(ty));
                    messages.handlers.insert(ty, served);
                }
                if let Some(served) =
                    served(program, ty, &|base| matches!(base, "AbstractValidator" | "IValidator" | "InlineValidator"))
                {
                    messages.validators.insert(ty, served);
                }
            }
        }
        messages
    }

    pub fn is_claimed(&self, ty: TypeId) -> bool {
        self.handlers.contains_key(&ty)
    }

    pub fn is_validator(&self, ty: TypeId) -> bool {
        self.validators.contains_key(&ty)
    }

    pub fn handlers(&self) -> impl Iterator<Item = (TypeId, &[TypeId])> {
        self.handlers.iter().map(|(&handler, served)| (handler, served.as_deref().unwrap_or_default()))
    }

    pub fn expand(&self, program: &Program, node: Node, out: &mut Edges) {
        match node {
            Node::Fact(Facts::MEDIATES) => {
                register(program, &self.handlers, out);
                // The Mediator that is generated builds all its handlers before the first message.
                let is_eager = |&&ty: &&TypeId| {
                    !program[ty].flags.contains(Flags::ABSTRACT)
                        && program.has_package(program[ty].project, "Mediator.")
                };
                out.direct.extend(self.handlers.keys().filter(is_eager).map(|ty| ty.is(TypeAspect::Injected)));
                // A handler is unclaimed where the mediator comes with another package.
                let is_found = |ty, base| {
                    COMPANIONS.contains(&base) || outside::callbacks(base) == Callbacks::Message && !self.is_claimed(ty)
                };
                let companions =
                    program.type_ids().filter(|&ty| program.outside_supers(ty).any(|(base, ..)| is_found(ty, base)));
                out.direct.extend(companions.map(|ty| ty.is(TypeAspect::Injected)));
            }
            // A package may make these registrations for the app.
            Node::Fact(Facts::SETS_UP_PACKAGE) => out.facts(Facts::MEDIATES | Facts::FINDS_VALIDATORS),
            Node::Fact(Facts::FINDS_VALIDATORS) => register(program, &self.validators, out),
            Node::Type(TypeAspect::Wanted, message) => {
                out.to(message.is(TypeAspect::Used));
                out.direct.extend(program[message].bases.iter().map(|base| base.is(TypeAspect::Wanted)));
                for &handler in self.handlers_by_message.get(&message).into_iter().flatten() {
                    handle_methods(program, handler, Some(message))
                        .for_each(|method| out.when(handler.is(TypeAspect::Present), method));
                }
            }
            Node::Type(TypeAspect::Present, handler) if self.handlers.get(&handler) == Some(&None) => {
                out.direct.extend(handle_methods(program, handler, None));
            }
            _ => {}
        }
    }
}

/// The container checks every class, and builds one when its message is sent.
fn register(program: &Program, classes: &BTreeMap<TypeId, Served>, out: &mut Edges) {
    for (&class, served) in classes {
        out.to(class.is(TypeAspect::Inspected));
        match served {
            _ if program[class].flags.contains(Flags::ABSTRACT) => {}
            Some(messages) => messages
                .iter()
                .for_each(|message| out.when(message.is(TypeAspect::Wanted), class.is(TypeAspect::Injected))),
            None => out.to(class.is(TypeAspect::Injected)),
        }
    }
}

/// The `Handle` methods but those that plainly take another message.
fn handle_methods(program: &Program, handler: TypeId, message: Option<TypeId>) -> impl Iterator<Item = Node> {
    let methods = program[handler]
        .supers
        .iter()
        .flat_map(|&ty| program.members_of(ty))
        .filter(|(_, member)| member.text().starts_with("Handle"));
    let taking = methods.filter(move |(_, method)| {
        let taken: Vec<TypeId> =
            method.parameters().iter().take(1).flat_map(|&ty| program.resolve_own(method.site(), ty)).collect();
        message.is_none_or(|message| {
            taken.is_empty()
                || taken.contains(&message)
                || program.members_named(method.owner, method.decl.name).count() == 1
        })
    });
    taking.map(|(id, _)| id.named())
}

/// The first type arguments of the outside bases that `wanted` picks. `None` if the class has no such base.
fn served(program: &Program, class: TypeId, wanted: &dyn Fn(&str) -> bool) -> Option<Served> {
    let mut bases = program.outside_supers(class).filter(|(name, ..)| wanted(name)).peekable();
    bases.peek()?;
    let of_base = |(_, site, base): (&str, Site, Base)| argument(program, class, site, base, 0, 0);
    Some(bases.map(of_base).collect::<Option<Vec<_>>>().map(|lists| lists.concat()))
}

/// The repository's types that `class` gives as one type argument of a base, which is written at `site`.
fn argument(program: &Program, class: TypeId, site: Site, base: Base, position: usize, depth: usize) -> Served {
    let unit = program[site.source].unit;
    let &written = unit.type_list(unit.type_ref(base.ty).arguments).get(position)?;
    if unit.type_ref(written).qualifier != Qualifier::Open {
        return Some(program.resolve_own(site, written).collect()).filter(|types: &Vec<_>| !types.is_empty());
    }
    // A generic base of the repository passes its own type parameter on.
    let (generic, name): (TypeId, Name) =
        (site.within.filter(|_| depth < program[class].supers.len())?, unit.type_ref(written).name);
    let position = program[generic].parts[0].1.type_parameters.iter().position(|&parameter| parameter == name)?;
    let listed = program[class].supers.iter().flat_map(|&ty| program.base_list(ty));
    let deriving = listed.filter(|&(site, base)| program.resolve_own(site, base.ty).any(|ty| ty == generic));
    let lists: Vec<_> = deriving
        .map(|(site, base)| argument(program, class, site, base, position, depth + 1))
        .collect::<Option<_>>()?;
    Some(lists.concat()).filter(|types| !types.is_empty())
}

pub fn reason(path: &[Node]) -> Option<CodeReason> {
    let sends = |node: &Node| matches!(node, Node::Type(TypeAspect::Wanted, _) | Node::Fact(Facts::MEDIATES));
    path.iter().any(sends).then_some(CodeReason::MediatorMessage)
}
