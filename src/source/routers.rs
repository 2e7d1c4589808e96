//! Code that is handed to an HTTP or command-line router under a constant key, and the requests that ask for it.

use super::{code::Code, locals::simple_name, tree::Node};
use crate::{
    graph::{
        Fact, Facts, Name,
        unit::{Expr, ExprId, Grant, Router, TypeRefId, Use},
    },
    libraries::Role,
};

/// Code that the member around it only registers.
pub struct Handler<'a> {
    pub router: Router,
    pub key: String,
    pub site: Node<'a>,
    /// A lambda's body, which is hashed with the handler and not with the member.
    pub body: Option<Node<'a>>,
    pub uses: Vec<Use>,
}

impl<'a> Code<'a, '_> {
    /// Reads the call if it registers a handler or an alias.
    pub fn registration(&mut self, function: Node<'a>, list: Node<'a>) -> bool {
        let Some(receiver) = function.field("expression") else { return false };
        let method = function.last_word();
        let values: Vec<Node> = list.children().filter_map(Node::last).collect();
        let key = values.first().and_then(|first| first.string_value());
        let maps_route = Role::MapsRoute.fits(method);
        if maps_route && let (&[_, handler], Some(route)) = (values.as_slice(), &key) {
            self.add_facts(Fact::Reads);
            self.handler(Router::Http, route, handler);
        } else if maps_route || Role::MapsAnyRoute.fits(method) || key.is_some() && Role::MapsPath.fits(method) {
            // With no route to go by, the handler counts as run by all who register it.
            self.add_facts(Fact::Reads);
            for &value in &values {
                self.bind_parameters(value);
            }
            return false;
        } else if let &[handler, ref symbols @ ..] = values.as_slice()
            && Role::SetsCommandHandler.fits(method)
        {
            let Some(command) = self.command_name(receiver) else { return false };
            for &symbol in symbols {
                self.walk(symbol);
            }
            self.handler(Router::Cli, &command, handler);
        } else if let ([_], Some(command)) = (values.as_slice(), &key)
            && Role::AddsCommandClass.fits(method)
            && function.text().ends_with('>')
        {
            return self.command_class(function, command);
        } else if let &[value] = values.as_slice()
            && Role::AddsAlias.fits_member(receiver.last_word(), method)
        {
            self.alias(value);
            if value.string_value().is_none() {
                self.walk(value);
            }
        } else {
            return false;
        }
        self.reference(function, Some(list));
        true
    }

    fn handler(&mut self, router: Router, key: &str, site: Node<'a>) {
        let mut uses = Vec::new();
        let mut body = None;
        if site.kind() == "lambda_expression" {
            let parameters = site.child("parameter_list").map_or("", Node::text);
            let is_spread = Role::SpreadsParameter.names().iter().any(|attribute| parameters.contains(attribute));
            for ty in self.parameter_types(site) {
                self.give(ty, if is_spread { Grant::Survey } else { Grant::Inspect });
                self.file.grant_type_parameters(ty, Grant::Reflect);
                uses.push(Use::Give { ty, grant: Grant::Reflect });
            }
            self.function_with(site, |code, part, result| {
                uses.extend(code.apart(|code| code.body(part, result)));
                body = Some(part);
            });
        } else if let Some((of, name)) = self.method_group(site) {
            self.uses.push(Use::Registers { of, name, binds: false });
            if let Some(receiver) = site.field("expression") {
                self.walk(receiver);
            }
            uses = self.apart(|code| code.walk(site));
            uses.push(Use::Registers { of, name, binds: true });
        } else {
            self.bind_parameters(site);
            return self.walk(site);
        }
        self.handlers.push(Handler { router, key: key.to_owned(), site, body, uses });
    }

    /// A router creates the arguments of a lambda, a local function or a method.
    fn bind_parameters(&mut self, handler: Node<'a>) {
        if let Some((of, name)) = self.method_group(handler) {
            return self.uses.push(Use::Registers { of, name, binds: true });
        }
        let held = simple_name(handler).and_then(|(name, _)| self.local(name)?.initializer);
        for ty in self.parameter_types(held.unwrap_or(handler)) {
            self.give(ty, Grant::Reflect);
        }
    }

    /// The receiver and the name, if the expression may name a member.
    fn method_group(&mut self, node: Node<'a>) -> Option<(ExprId, Name)> {
        let (name, _) =
            simple_name(node.field("name").unwrap_or(node)).filter(|(name, _)| self.local(*name).is_none())?;
        // Its parameters may have any type argument that is written here, or that the code around it was given.
        for argument in node.descendants().filter(|it| it.kind() == "type_argument_list").flat_map(Node::children) {
            let ty = self.file.type_of(argument);
            self.give(ty, Grant::Reflect);
        }
        self.file.class_grant = self.file.class_grant.max(Grant::Reflect);
        let of = node.field("expression").map_or(Expr::This, |receiver| self.shape(receiver));
        Some((self.file.builder.expr(of), name))
    }

    fn parameter_types(&mut self, function: Node<'a>) -> Vec<TypeRefId> {
        let parameters = function.child("parameter_list").into_iter().flat_map(Node::children);
        parameters.filter_map(|parameter| Some(self.file.type_of(parameter.field("type")?))).collect()
    }

    /// Another name for a command or an option.
    pub fn alias(&mut self, value: Node<'a>) {
        self.uses.push(match value.string_value() {
            Some(alias) => Use::CommandAlias(self.file.builder.text(&alias)),
            None => Use::Facts(Fact::RunsAnyCommand.into()),
        });
    }

    /// Reads a call that takes the class of a command as its type argument. Returns false if it has no such argument.
    fn command_class(&mut self, function: Node<'a>, command: &str) -> bool {
        let syntax = function.field("name").and_then(|name| name.child("type_argument_list")?.first());
        let (Some(receiver), Some(syntax)) = (function.field("expression"), syntax) else { return false };
        self.walk(receiver);
        // The repository may declare a method of that name itself.
        self.implicit_calls(&[Name::of(function.last_word())]);
        let ty = self.mention(syntax);
        self.give(ty, Grant::Inspect);
        let uses = self.apart(|code| code.give(ty, Grant::Reflect));
        self.handlers.push(Handler {
            router: Router::Cli,
            key: command.to_owned(),
            site: function.last().unwrap_or(function),
            body: None,
            uses,
        });
        true
    }

    /// The uses that `read` records, which are kept out of those of the code around it.
    fn apart(&mut self, read: impl FnOnce(&mut Self)) -> Vec<Use> {
        let outer = std::mem::take(&mut self.uses);
        read(self);
        std::mem::replace(&mut self.uses, outer)
    }

    /// The name of the command that `receiver` holds, if it was made with a constant one.
    fn command_name(&self, receiver: Node<'a>) -> Option<String> {
        let name = match receiver.kind() {
            "this" => self.own_command?,
            "identifier" => {
                let creation =
                    self.local(receiver.name())?.initializer.filter(|value| Role::Command.fits(value.last_word()))?;
                creation.child("argument_list")?.first()?
            }
            _ => return None,
        };
        Some(name.string_value()?.into_owned())
    }

    /// Reads the arguments if they declare a command. Its name is left out there, since it is no request for the command.
    pub fn command_declaration(&mut self, ty: Option<Node<'a>>, list: Node<'a>) -> bool {
        let declares = ty.is_some_and(|ty| Role::Command.fits(ty.last_word()))
            && list.first().is_some_and(|name| name.string_value().is_some());
        if declares {
            list.children().skip(1).for_each(|argument| self.walk(argument));
        }
        declares
    }

    /// The facts of a call that may be an HTTP client's.
    pub fn request(&mut self, method: &str, arguments: Option<Node>) -> Facts {
        if !Role::SendsRequest.fits(method) {
            return Facts::empty();
        }
        match arguments.and_then(Node::first).and_then(Node::string_value) {
            Some(url) => {
                self.uses.push(Use::Request(self.file.builder.text(&url)));
                Fact::Requests.into()
            }
            None => Fact::RequestsAnyRoute.into(),
        }
    }
}
