//! Names, calls, creations and assignments.

use super::{code::Code, locals::simple_name, tree::Node};
use crate::{
    graph::{
        Fact, Facts, Name, names,
        unit::{ArgumentForm, Call, Expr, Grant, Qualifier, Span, Use},
    },
    libraries::{self, Form, Reference, Role, files, http, reflection},
};

impl<'a> Code<'a, '_> {
    pub fn invocation(&mut self, node: Node<'a>) {
        let (Some(function), Some(list)) = (node.field("function"), node.field("arguments")) else {
            return self.walk_children(node);
        };
        if function.text() == "nameof" {
            for named in list.children().filter_map(Node::last) {
                self.name_of(named);
            }
            return;
        }
        if self.registration(function, list) {
            return;
        }
        self.reference(function, Some(list));
        let method = function.last_word();
        let mut inputs = function.field("expression").into_iter().chain(list.first().and_then(Node::last));
        if Role::CutsText.fits(method) && inputs.any(|input| self.is_output_path(input, 0)) {
            self.add_facts(Fact::LeavesOutput);
        }
        if Role::ReadsAllSources.fits(method) {
            self.string("*.cs");
        }
        if Role::DeserializesByExample.fits(method) {
            self.add_facts(Fact::Fills | Fact::Reads);
        }
        if Role::CreatesFirstArgument.fits(method)
            && let Some(variable) = list.first()
        {
            let like = self.shape(variable);
            self.uses.push(Use::Create { like: self.file.builder.expr(like), arguments: Some(0) });
        }
        // The name of a variable, and the pattern of a listing that is harmless, lead to no file and no member.
        if Role::ReadsVariable.fits(method) || Role::ListsFolder.fits(method) && self.harmless_calls.contains(&function)
        {
            if Role::ReadsVariable.fits(method) && !self.harmless_calls.contains(&function) {
                let name = list.first().and_then(Node::string_value);
                self.file.builder.unit.variables.extend(name.map(|name| Name::of(&name)));
            }
            for argument in list.children().filter(|argument| argument.string_value().is_none()) {
                self.walk(argument);
            }
            return;
        }
        let receiver = function.field("expression").map_or("", Node::last_word);
        self.arguments(list, libraries::forwarded_grant(receiver, method));
    }

    /// `grant` is what the callee does with a `typeof` among them.
    pub fn arguments(&mut self, list: Node<'a>, grant: Grant) {
        self.note_writes(list);
        for value in list
            .children()
            .filter_map(|argument| if argument.kind() == "argument" { argument.last() } else { Some(argument) })
        {
            self.note_passed(value);
            if value.kind() == "typeof_expression" {
                self.type_of(value, grant.max(Grant::Inspect))
            } else {
                self.walk(value)
            }
        }
    }

    /// Whether the value may be the path of the output folder, also through locals as in `var folder = Path.GetDirectoryName(location)`.
    fn is_output_path(&self, value: Node, depth: usize) -> bool {
        const MOST_LOCALS: usize = 3;
        let is_held = |part: Node| {
            self.local(part.name())
                .and_then(|local| local.initializer)
                .is_some_and(|held| self.is_output_path(held, depth + 1))
        };
        depth <= MOST_LOCALS
            && files::keeps_path(value.text())
            && (Role::OutputPath.fits(value.text())
                || value.descendants().filter(|part| part.kind() == "identifier").any(is_held))
    }

    /// Code that is handed an HTTP client can ask for any route.
    fn note_passed(&mut self, value: Node) {
        if !http::is_named_like_client(value.last_word()) {
            return;
        }
        let ty = self.plain_type(value);
        if ty.is_none_or(|ty| Role::HttpClient.fits_name(self.file.builder.unit.type_ref(ty).name)) {
            self.add_facts(Fact::RequestsAnyRoute);
        }
    }

    fn name_of(&mut self, named: Node<'a>) {
        let Some(last) = named.last_identifier() else { return };
        if named.kind() != "identifier" || self.local(last.name()).is_none() {
            self.uses.push(Use::Spells(last.name()));
            self.walk(named);
        }
    }

    /// A name or member access; `arguments` if it is invoked.
    pub fn reference(&mut self, node: Node<'a>, arguments: Option<Node<'a>>) {
        let is_operand = self.operand == Some(node);
        let (receiver, simple) = match node.kind() {
            "member_access_expression" | "member_binding_expression" => (node.field("expression"), node.field("name")),
            "identifier" | "generic_name" => (None, Some(node)),
            // `a?.b(…)` may hold the name of the invoked member as its last part.
            "conditional_access_expression" if node.last().is_some_and(|last| last.kind().starts_with("member_")) => {
                if let Some(condition) = node.first() {
                    self.walk(condition);
                }
                if let Some(last) = node.last() {
                    self.reference(last, arguments);
                }
                return;
            }
            _ => return self.walk(node),
        };
        let Some((simple, (name, _))) = simple.and_then(|simple| Some((simple, simple_name(simple)?))) else {
            return self.walk_children(node);
        };
        let word = simple.last_word();
        if simple == node {
            if self.local(name).is_none() || simple.kind() == "generic_name" || matches!(word, "value" | "field") {
                let call = self.call("", simple, arguments);
                self.uses.push(Use::Name { name, call: self.file.builder.call(call) });
                self.add_facts(libraries::type_facts(word));
            }
            return;
        }
        let receiver_word = receiver.map_or("", Node::last_word);
        let mut call = self.call(receiver_word, simple, arguments);
        self.uses.extend(libraries::member_called_by_name(receiver_word, word).map(Use::Spells));
        if receiver_word.is_empty() && Role::SnapshotUnlessChained.fits(word) {
            call.facts = Facts::empty();
        }
        call.facts |= libraries::type_facts(word) | self.request(word, arguments);
        // An extension property can be called by its accessor's name.
        self.uses.extend(reflection::accessed_property(word).map(|property| Use::Wild(Name::of(property))));
        call.is_operand = is_operand;
        call.facts |= self.file.paths.facts_of(word);
        if is_operand && Role::HarmlessAsOperand.fits(word) || self.harmless_calls.contains(&node) {
            call.facts = Facts::empty();
        }
        if call.facts.contains(Fact::Fills)
            && let Some(filled) = arguments.and_then(|list| filled_argument(word, list))
        {
            call.facts.remove(Fact::Fills);
            let like = self.shape(filled);
            self.uses.push(Use::Fill { like: self.file.builder.expr(like) });
        }
        if let Some(root) = receiver.and_then(|it| it.field("expression")).filter(|it| it.kind() == "identifier") {
            self.file.note_qualifier(root);
        }
        let of = receiver.map_or(Expr::Unknown, |receiver| self.shape(receiver));
        let of = if node.child("->").is_some() { self.element_of(of) } else { of };
        let of = self.file.builder.expr(of);
        self.member(of, name, call);
        if let Some(receiver) = receiver {
            self.receiver(receiver, word);
        }
    }

    /// Reads the receiver of `member`, which limits what is done with a `Type`.
    fn receiver(&mut self, node: Node<'a>, member: &str) {
        self.operand = Some(node);
        match node.kind() {
            "typeof_expression" => self.type_of(node, reflection::receiver_grant(member)),
            // The type of an object is only described here, so the call that gives it brings no fact.
            "invocation_expression"
                if reflection::asks_for_type(node.text()) && reflection::receiver_grant(member) == Grant::Inspect =>
            {
                if let Some(object) = node.first().and_then(|function| function.field("expression")) {
                    self.walk(object);
                }
            }
            "identifier" if self.file.is_type_parameter(node.name()) => {
                let ty = self.file.type_of(node);
                self.file.grant_type_parameters(ty, Grant::Invoke);
            }
            // An assembly that is only asked for its place or a resource shows nothing of its name or attributes.
            "member_access_expression"
                if Role::AssemblyOfType.fits(node.last_word()) && Role::FileOfAssembly.fits(member) =>
            {
                self.harmless_calls.push(node);
                self.walk(node)
            }
            _ => self.walk(node),
        }
    }

    fn call(&mut self, receiver: &str, simple: Node<'a>, arguments: Option<Node<'a>>) -> Call {
        let name = simple.last_word();
        let values = arguments.into_iter().flat_map(|list| list.children_of("argument"));
        let count = arguments.map(|_| values.clone().count());
        let mut facts = call_facts(receiver, simple, arguments);
        if arguments.is_some_and(|list| self.passes_assembly(list))
            && !facts.registers_a_library()
            && !Role::IgnoresTypesOfAssembly.fits_member(receiver, name)
        {
            facts |= Fact::PassesAssembly;
        }
        let list = simple.child("type_argument_list");
        let type_arguments = self.file.types_of(list.into_iter().flat_map(Node::children));
        for (index, syntax) in type_arguments.range().zip(list.into_iter().flat_map(Node::children)) {
            self.mention(syntax);
            self.file.grant_type_parameters(
                self.file.builder.unit.type_lists[index],
                libraries::forwarded_grant(receiver, name),
            );
        }
        Call {
            arguments: count.map(|count| count.min(usize::from(u8::MAX - 1)) as u8),
            argument_types: self.argument_types(values.clone()),
            form: arguments.map_or(ArgumentForm::Computed, |_| {
                values.filter_map(Node::last).map(|value| self.form(value)).max().unwrap_or(ArgumentForm::Constant)
            }),
            is_operand: false,
            type_arguments,
            grant: if list.is_some() { libraries::method_grant(receiver, name) } else { Grant::Mention },
            facts,
        }
    }

    fn passes_assembly(&self, list: Node) -> bool {
        list.children_of("argument").filter_map(Node::last).any(|value| self.is_assembly(value, 0))
    }

    /// Whether the value is named or declared as an assembly, or comes from a call that gives one.
    fn is_assembly(&self, value: Node, depth: usize) -> bool {
        const MOST_STEPS: usize = 3;
        match value.kind() {
            _ if depth > MOST_STEPS => false,
            "identifier" if let Some(local) = self.local(value.name()) => {
                let is_declared = matches!(local.value, Expr::Typed(ty)
                    if self.file.builder.unit.type_ref(ty).name == const { Name::of("Assembly") });
                is_declared
                    || reflection::may_hold_assembly(value.text())
                    || local.initializer.is_some_and(|held| self.is_assembly(held, depth + 1))
            }
            "identifier" | "member_access_expression" => reflection::may_hold_assembly(value.last_word()),
            "invocation_expression" => value.field("function").is_some_and(|function| {
                let receiver = function.field("expression").map_or("", Node::last_word);
                Role::GivesAssembly.fits_member(receiver, function.last_word())
            }),
            "collection_expression"
            | "collection_element"
            | "expression_element"
            | "initializer_expression"
            | "implicit_array_creation_expression" => value.children().any(|part| self.is_assembly(part, depth + 1)),
            _ => false,
        }
    }

    /// The leading arguments whose types are plain.
    fn argument_types(&mut self, arguments: impl Iterator<Item = Node<'a>>) -> Span {
        let positional = arguments.take_while(|argument| argument.field("name").is_none());
        let types: Vec<_> = positional.map_while(|argument| self.plain_type(argument)).collect();
        self.file.builder.type_list(&types)
    }

    fn form(&self, value: Node) -> ArgumentForm {
        let parts = value.descendants().take(MAX_CONSTANT_NODES + 1).enumerate();
        let forms = parts.map(|(position, part)| match part.kind() {
            _ if position == MAX_CONSTANT_NODES => ArgumentForm::Computed,
            "identifier" if self.parameters.contains(&part.name()) => ArgumentForm::Forwarded,
            "collection_expression"
            | "implicit_array_creation_expression"
            | "array_creation_expression"
            | "initializer_expression" => ArgumentForm::Constant,
            kind if kind == "identifier" || kind.ends_with("_expression") => ArgumentForm::Computed,
            _ => ArgumentForm::Constant,
        });
        forms.max().unwrap_or_default()
    }

    pub fn chained_constructor(&mut self, receiver: Expr, list: Node<'a>) {
        let of = self.file.builder.expr(receiver);
        let arguments = Some(list.children_of("argument").count().min(usize::from(u8::MAX - 1)) as u8);
        self.member(of, Name::CONSTRUCTOR, Call { arguments, ..Call::default() });
        if receiver == Expr::Base {
            self.own_command = list.first().filter(|first| first.string_value().is_some());
        }
        self.arguments(list, Grant::Reflect);
    }

    pub fn creation(&mut self, node: Node<'a>, target: Expr) {
        let syntax = node.field("type");
        let list = node.child("argument_list");
        let created = self.declared(syntax, target);
        let like = self.file.builder.expr(created);
        let count = list.map_or(0, |list| list.children_of("argument").count());
        if let Expr::Name { name, .. } | Expr::Member { name, .. } = created {
            self.file.assigned_new.insert(name);
        }
        match created {
            Expr::Typed(ty) if self.file.builder.unit.type_ref(ty).qualifier == Qualifier::Open => {
                self.file.grant_type_parameters(ty, Grant::Construct)
            }
            Expr::Typed(ty) => {
                self.file.grant_type_parameters(ty, self.file.builder.unit.type_ref(ty).grant);
                self.uses.push(Use::Create { like, arguments: Some(count.min(usize::from(u8::MAX - 1)) as u8) });
            }
            _ => self.uses.push(Use::Create { like, arguments: Some(count.min(usize::from(u8::MAX - 1)) as u8) }),
        }
        if list.is_some_and(|list| self.passes_assembly(list)) {
            self.add_facts(Fact::PassesAssembly);
        }
        match list {
            Some(list) if self.command_declaration(syntax, list) => {}
            Some(list) => self.arguments(list, Grant::Reflect),
            None => {}
        }
        if let Some(initializer) = node.child("initializer_expression") {
            self.initializer(initializer, created);
        }
    }

    fn initializer(&mut self, node: Node<'a>, created: Expr) {
        let of = self.file.builder.expr(created);
        for entry in node.children() {
            let (Some(left), Some(value), "assignment_expression") =
                (entry.field("left"), entry.field("right"), entry.kind())
            else {
                self.implicit_call(of, Name::of("Add"));
                let element = self.element_of(created);
                self.value(entry, element);
                continue;
            };
            let target = if left.kind() == "identifier" {
                let call = self.call("", left, None);
                self.member(of, left.name(), call);
                self.add_facts(libraries::type_facts(left.text()));
                if created == Expr::Unknown { created } else { Expr::Member { of, name: left.name(), arity: 0 } }
            } else {
                self.implicit_call(of, Name::INDEXER);
                self.walk_children(left);
                Expr::Unknown
            };
            self.note_passed(value);
            if value.kind() == "initializer_expression" {
                if Role::Aliases.fits(left.text()) {
                    value.children().for_each(|alias| self.alias(alias));
                }
                self.initializer(value, target)
            } else {
                self.value(value, target)
            }
        }
    }

    pub fn assignment(&mut self, node: Node<'a>) {
        let (Some(left), Some(value)) = (node.field("left"), node.field("right")) else {
            return self.walk_children(node);
        };
        let operator = node.field("operator").map_or("=", Node::text);
        if operator != "=" {
            self.uses.extend([operator, operator.trim_end_matches('=')].map(|token| Use::Operator(Name::of(token))));
        }
        if left.kind() == "declaration_expression" {
            self.implicit_calls(names!["Deconstruct"]);
        }
        if Role::RequestPath.fits(left.text()) {
            self.add_facts(Fact::Reroutes);
        }
        self.walk(left);
        // A parameter that is assigned no longer holds what the caller passed.
        if left.kind() == "identifier" {
            self.parameters.retain(|&name| name != left.name());
        }
        let target = if matches!(operator, "=" | "??=") { self.shape(left) } else { Expr::Unknown };
        self.value(value, target);
    }
}

const MAX_CONSTANT_NODES: usize = 200;

/// What the member that `simple` names does if it is outside the repository. `list` holds the arguments, if it is called.
fn call_facts(receiver: &str, simple: Node, list: Option<Node>) -> Facts {
    let name = simple.last_word();
    let values = || list.into_iter().flat_map(|list| list.children_of("argument"));
    let arguments = list.map(|_| values().count());
    let first_literal = values().next().and_then(Node::string_value);
    let spells_name = |value: Node| value.string_value().is_some() || value.text().starts_with("nameof(");
    let may_spell = if arguments > Some(1) && Role::NamesTargetSecond.fits(name) { 2 } else { 1 };
    let mut facts = libraries::member_facts(&Reference {
        receiver,
        name,
        arguments,
        spells_target: values().take(may_spell).any(spells_name),
        takes_computed_type: simple.kind() != "generic_name"
            && arguments > Some(0)
            && !values().any(|value| value.text().contains("typeof(")),
        form: Form::Written { argument_list: list.map_or("", Node::text), first_literal: first_literal.as_deref() },
    });
    if list.is_some() && Role::SetsUpMock.fits_member(receiver, name) && values().any(leads_through_members) {
        facts |= Fact::MocksResults;
    }
    // A package that is handed an assembly will look through it. One with rules of its own says what it finds there.
    let takes_assembly =
        values().filter_map(Node::last).any(|value| reflection::is_named_like_assembly(value.last_word()));
    if takes_assembly && !facts.registers_a_library() {
        facts |= Fact::Scans;
    }
    facts
}

/// Whether a lambda goes from its parameter through one member to another, as `shop => shop.Till.Rate` does.
fn leads_through_members(argument: Node) -> bool {
    let Some(lambda) = argument.child("lambda_expression") else { return false };
    let parameter =
        lambda.child("implicit_parameter").or_else(|| lambda.child("parameter_list")?.first()?.field("name"));
    let root = |access: Node<'_>| access.text().split(|c: char| !c.is_alphanumeric() && c != '_').next().map(Name::of);
    let receivers = lambda.descendants().filter(|it| it.kind() == "member_access_expression").filter_map(Node::first);
    receivers
        .filter(|receiver| receiver.kind() != "identifier")
        .any(|receiver| root(receiver) == parameter.map(Node::name))
}

/// The object that a binder or a mapper writes into.
fn filled_argument<'a>(method: &str, list: Node<'a>) -> Option<Node<'a>> {
    if Role::FillsSecondArgument.fits(method) { list.children_of("argument").nth(1) } else { list.last() }
}
