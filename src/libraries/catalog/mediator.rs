//! MediatR, and the source-generated Mediator that shares its names: a message reaches its own handlers.

use std::collections::BTreeMap;

use super::Known;
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Fact, LibraryId, MemberId, Node, Program, Symbol, TypeAspect, TypeId,
        unit::{Flags, Grant},
    },
    libraries::{
        Callbacks, Claim, CoreRules, Role, Step, callbacks,
        messages::{self, Served},
        rules::Rules,
        table::{Library, Row, members, namespaces, texts, types},
    },
};

/// Registering it finds the handlers.
pub const ID: LibraryId = Known::Mediator.id();

pub const LIBRARY: Library = Library {
    rules: Some(|program| Box::new(Handlers::find(program))),
    step: |_| Some(Step::Calls("a mediator")),
    reasons,
    ..Library::of(ROWS)
};

const ROWS: &[Row] = &[
    namespaces(&["MediatR", "Mediator"]).are(Role::Familiar),
    texts(&["MediatR", "Mediator"]).are(Role::PackageWithMediator),
    members(&["AddMediatR", "AddMediator", "RegisterServicesFromAssembl*"]).register_only(ID),
    members(&["RegisterServicesFromAssemblyContaining"]).grant(Grant::Mention),
    types(&["IMediator", "ISender", "IPublisher", "Mediator"]).register(ID),
    types(&[
        "IRequestHandler",
        "INotificationHandler",
        "IStreamRequestHandler",
        "ICommandHandler",
        "IQueryHandler",
        "IStreamCommandHandler",
        "IStreamQueryHandler",
        "IPipelineBehavior",
        "IStreamPipelineBehavior",
        "IRequestExceptionHandler",
        "NotificationHandler",
        "RequestHandler",
        "AsyncRequestHandler",
    ])
    .call_back(Callbacks::Message),
    types(&["IRequestHandler", "INotificationHandler", "ICommandHandler", "IQueryHandler"]).grant(Grant::Request),
    types(&["IRequest", "ICommand", "IQuery", "IStreamRequest", "IPipelineBehavior", "NotificationHandler"])
        .grant(Grant::Mention),
    types(&["IRequest", "IBaseRequest", "INotification", "IQuery", "IStreamRequest"]).call_only_overrides(),
];

/// The other types that a mediator's registration finds. They may run for any message.
const COMPANIONS: &[&str] = &[
    "IRequestPreProcessor",
    "IRequestPostProcessor",
    "IRequestExceptionAction",
    "MessagePreProcessor",
    "MessagePostProcessor",
    "MessageExceptionHandler",
];

/// The start of the ids of the generated Mediator's packages.
const GENERATED_MEDIATOR: &str = "Mediator.";

fn reasons(_: &Program, path: &[Node]) -> Vec<CodeReason> {
    let sends = path.iter().any(|node| matches!(node, Node::Type(TypeAspect::Wanted, _) | Node::Registered(ID)));
    if sends { vec![CodeReason::MediatorMessage] } else { Vec::new() }
}

/// The handlers of all projects that have a mediator's package.
pub fn handlers(program: &Program) -> BTreeMap<TypeId, Served> {
    let packages = Role::PackageWithMediator.names();
    let projects = program.projects.ids().filter(|&id| packages.iter().any(|name| program.has_package(id, name)));
    let is_handler_base = |base: &str| callbacks(base) == Callbacks::Message || Role::MessageHandler.fits(base);
    messages::find(program, projects.flat_map(|id| program.types_in(id)), is_handler_base)
}

struct Handlers<'p> {
    program: &'p Program<'p>,
    served: BTreeMap<TypeId, Served>,
    by_message: BTreeMap<TypeId, Vec<TypeId>>,
}

impl Rules for Handlers<'_> {
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        match node {
            Node::Registered(ID) => self.register(out),
            // A package may register the mediator for the app.
            Node::Fact(Fact::SetsUpPackage) => out.to(Node::Registered(ID)),
            Node::Type(TypeAspect::Wanted, message) => {
                for &handler in self.by_message.get(&message).into_iter().flatten() {
                    for (id, method) in self.handle_methods(handler) {
                        if self.may_take(method, message) {
                            out.when(handler.is(TypeAspect::Present), id.named());
                        }
                    }
                }
            }
            Node::Type(TypeAspect::Present, handler) => {
                if let Some(Served::AnyMessage) = self.served.get(&handler) {
                    out.direct.extend(self.handle_methods(handler).map(|(id, _)| id.named()));
                }
            }
            _ => {}
        }
    }

    fn claims(&self) -> Vec<(TypeId, Claim)> {
        self.served.keys().map(|&handler| (handler, Claim::Handler)).collect()
    }
}

impl<'p> Handlers<'p> {
    fn find(program: &'p Program<'p>) -> Self {
        let served = handlers(program);
        let mut by_message: BTreeMap<TypeId, Vec<TypeId>> = BTreeMap::new();
        for (&handler, served) in &served {
            for &message in served.messages() {
                by_message.entry(message).or_default().push(handler);
            }
        }
        Self { program, served, by_message }
    }

    fn register(&self, out: &mut Edges) {
        let program = self.program;
        messages::register(program, &self.served, out);
        // The generated Mediator builds all its handlers before the first message.
        for &handler in self.served.keys() {
            let own = &program[handler];
            if !own.flags.contains(Flags::ABSTRACT) && program.has_package(own.project, GENERATED_MEDIATOR) {
                out.to(handler.is(TypeAspect::Injected));
            }
        }
        for ty in program.type_ids() {
            // Where the mediator comes with some other package, its handlers are not listed, and any of them may run.
            let is_unlisted_handler = |base| callbacks(base) == Callbacks::Message && !self.served.contains_key(&ty);
            if program.outside_supers(ty).any(|(base, ..)| COMPANIONS.contains(&base) || is_unlisted_handler(base)) {
                out.to(ty.is(TypeAspect::Injected));
            }
        }
    }

    fn handle_methods(&self, handler: TypeId) -> impl Iterator<Item = (MemberId, Symbol<'p>)> {
        let inherited = self.program[handler].supers.iter().flat_map(|&ty| self.program.members_of(ty));
        inherited.filter(|(_, member)| member.text().starts_with("Handle"))
    }

    /// False only for one of several overloads that plainly takes another message.
    fn may_take(&self, method: Symbol, message: TypeId) -> bool {
        let Some(&first) = method.parameters().first() else { return true };
        let taken: Vec<TypeId> = self.program.resolve_own(method.site(), first).collect();
        taken.is_empty()
            || taken.contains(&message)
            || self.program.members_named(method.owner, method.decl.name).count() == 1
    }
}
