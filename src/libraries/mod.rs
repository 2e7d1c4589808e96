//! Rules for frameworks that call code which no source line names.
//!
//! A pattern adds edges, or stands in for a scan: a request, route or command reaches its own handler. It narrows
//! only edits of bodies, since everyone who starts the framework still inspects every handler's declarations.

mod assertions;
mod cli;
mod compilations;
mod entities;
mod eternet;
mod http;
mod mediator;
pub mod outside;
pub mod vocabulary;

use self::{
    assertions::Assertions, cli::Commands, eternet::Pipelines, http::Routes, mediator::Messages, outside::Callbacks,
};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, MemberId, Name, Node, Program, Site, TypeId, Typed, names,
        unit::{Grant, Use},
    },
};

pub struct Patterns<'p> {
    program: &'p Program<'p>,
    routes: Routes,
    commands: Commands,
    messages: Messages,
    pipelines: Pipelines,
    assertions: Assertions,
}

impl<'p> Patterns<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        Self {
            program,
            routes: Routes::find(program),
            commands: Commands::find(program),
            messages: Messages::find(program),
            pipelines: Pipelines::find(program),
            assertions: Assertions::find(program),
        }
    }

    pub fn expand(&self, node: Node, out: &mut Edges) {
        self.routes.expand(self.program, node, out);
        self.commands.expand(self.program, node, out);
        self.messages.expand(self.program, node, out);
        self.pipelines.expand(self.program, &self.messages, node, out);
        entities::expand(self.program, node, out);
    }

    /// Adds the routes, commands and assertions that a piece of code asks for.
    pub fn code(&self, site: Site, uses: &[Use], member: Option<MemberId>, out: &mut Edges) {
        self.routes.requests(self.program[site.source].unit, uses, out);
        self.commands.requests(self.program, site, uses, member, out);
        self.assertions.calls(uses, out);
        compilations::references(self.program, site, uses, out);
    }

    /// Whether Json.NET or AutoFixture may create a type argument of this method, which a call leaves to inference.
    pub fn creates_inferred_type(&self, site: Site, method: Name) -> bool {
        method == const { Name::of("DeserializeAnonymousType") }
            || names!["AddManyTo", "FromFactory", "Register"].contains(&method)
                && self.program.has_package(self.program[site.source].project, "AutoFixture")
    }

    /// Whether a pattern says when the type's methods run, so that the general rules need not guess.
    pub fn is_claimed(&self, ty: TypeId) -> bool {
        self.is_controller(ty) || self.messages.is_claimed(ty)
    }

    pub fn is_validator(&self, ty: TypeId) -> bool {
        self.messages.is_validator(ty)
    }

    pub fn is_controller(&self, ty: TypeId) -> bool {
        self.routes.is_controller(ty)
    }

    /// The controller and method of a [`Node::Action`].
    pub fn action(&self, action: u32) -> (TypeId, MemberId) {
        self.routes.action(action)
    }

    /// What an outside base calls. A handler interface of an unknown library may call anything.
    pub fn callbacks(&self, ty: TypeId, base: &str) -> Callbacks {
        match outside::callbacks(base) {
            Callbacks::Message if !self.messages.is_claimed(ty) => Callbacks::AnyPublic,
            known => known,
        }
    }

    /// What deriving from a handler or validator base does with the message type, if it is such a base.
    pub fn base_grant(&self, ty: TypeId, base: &str, typed: &Typed) -> Option<Grant> {
        let is_handler_base = outside::callbacks(base) == Callbacks::Message && typed.ty.is_none();
        match self.messages.is_claimed(ty) {
            true => (is_handler_base || typed.grant == Grant::Request).then_some(Grant::Mention),
            false => is_handler_base.then_some(Grant::Reflect),
        }
    }
}

/// The reasons that patterns give for a path from a test to a change.
pub fn reasons(program: &Program, path: &[Node]) -> impl Iterator<Item = CodeReason> {
    let of_node = |node: &Node| match node {
        Node::Command(_) => Some(CodeReason::CliContract),
        Node::Route(_) => Some(CodeReason::HttpContract),
        _ => None,
    };
    path.iter().filter_map(of_node).chain(mediator::reason(path)).chain(eternet::reasons(program, path))
}
