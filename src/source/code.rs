//! Walks statements and expressions, and records what they refer to, by name or through syntax alone.

use super::{
    declarations::{File, type_parameters},
    literals::wild_uses,
    locals::{Local, may_be_no_cast},
    routers::Handler,
    tree::Node,
};
use crate::{
    graph::{
        Fact, Facts, Name, names,
        unit::{Call, Expr, ExprId, Grant, TypeRefId, Use},
    },
    libraries,
};

/// Deeper code is read as bare words, which keeps the stack bounded.
const MAX_DEPTH: usize = 200;

const ENUMERATION: &[Name] = names!["GetEnumerator", "MoveNext", "Current", "Dispose"];
const ASYNC_ENUMERATION: &[Name] = names!["GetAsyncEnumerator", "MoveNextAsync", "Current", "DisposeAsync"];
const AWAITING: &[Name] = names!["GetAwaiter", "IsCompleted", "GetResult"];
const SLICING: &[Name] = names!["Length", "Count", "Slice"];
const QUERYING: &[Name] = names![
    "Select",
    "SelectMany",
    "Where",
    "Join",
    "GroupJoin",
    "OrderBy",
    "OrderByDescending",
    "ThenBy",
    "ThenByDescending",
    "GroupBy",
    "Cast",
];

pub struct Code<'a, 'f> {
    pub file: &'f mut File,
    pub uses: Vec<Use>,
    pub handlers: Vec<Handler<'a>>,
    pub locals: Vec<Local<'a>>,
    /// The member's own parameters.
    pub parameters: Vec<Name>,
    /// The name that a constructor gives to its base class, if that is a command.
    pub own_command: Option<Node<'a>>,
    /// The expression about to be read, if its value is computed with.
    pub operand: Option<Node<'a>>,
    /// The invoked names that lead to no file of the repository, though they usually may.
    pub harmless_calls: Vec<Node<'a>>,
    /// What `return` converts to.
    result: Expr,
    depth: usize,
}

impl<'a, 'f> Code<'a, 'f> {
    pub fn new(file: &'f mut File) -> Self {
        Self {
            file,
            uses: Vec::new(),
            handlers: Vec::new(),
            locals: Vec::new(),
            parameters: Vec::new(),
            own_command: None,
            operand: None,
            harmless_calls: Vec::new(),
            result: Expr::Unknown,
            depth: 0,
        }
    }

    /// Reads a member's type and constraints, and returns what its bodies yield.
    pub fn signature(&mut self, ty: Option<TypeRefId>, syntax: Option<Node<'a>>, declaration: Node<'a>) -> Expr {
        declaration.children_of("type_parameter_constraints_clause").for_each(|clause| self.walk(clause));
        let (Some(ty), Some(syntax)) = (ty, syntax) else { return Expr::Unknown };
        self.mention(syntax);
        if declaration.field("accessors").is_some() {
            let keyword = |name| Local { name: Name::of(name), value: Expr::Unknown, initializer: None };
            self.locals.extend(["value", "field"].map(keyword));
        }
        if declaration.has_modifier("async") {
            Expr::Awaited(self.file.builder.expr(Expr::Typed(ty)))
        } else {
            Expr::Typed(ty)
        }
    }

    pub fn parameter(&mut self, name: Option<Node<'a>>, ty: Option<Node<'a>>, node: Option<Node<'a>>) {
        self.parameters.extend(name.map(Node::name));
        self.local_parameter(name, ty, node);
    }

    fn local_parameter(&mut self, name: Option<Node<'a>>, ty: Option<Node<'a>>, node: Option<Node<'a>>) {
        let value = self.declared(ty, Expr::Unknown);
        if node.is_none_or(|node| node.has_modifier("params")) {
            self.collect(value);
        }
        if let Some(default) = node.and_then(Node::initializer) {
            self.value(default, value);
        }
        self.declare(name, value);
    }

    pub fn body(&mut self, node: Node<'a>, result: Expr) {
        let outer = std::mem::replace(&mut self.result, result);
        if self.depth == 0 {
            self.harmless_calls = super::paths::harmless_calls(node);
            if libraries::reflection::computes_binding_flags(node.text()) {
                self.add_facts(Fact::SeesPrivateMembers);
            }
        }
        match node.kind() {
            "argument_list" => self.chained_constructor(Expr::Base, node),
            "arrow_expression_clause" => node.children().for_each(|value| self.value(value, result)),
            _ => self.value(node, result),
        }
        self.result = outer;
    }

    pub fn walk(&mut self, node: Node<'a>) {
        self.value(node, Expr::Unknown);
    }

    pub fn walk_children(&mut self, node: Node<'a>) {
        for child in node.children() {
            match child.role() {
                "type" | "returns" => drop(self.declared(Some(child), Expr::Unknown)),
                "name" | "label" => {}
                _ => self.walk(child),
            }
        }
    }

    /// Reads an expression that converts to the type of `target`.
    pub fn value(&mut self, node: Node<'a>, target: Expr) {
        if self.depth > MAX_DEPTH {
            return self.uses.extend(wild_uses(node.text()));
        }
        self.depth += 1;
        self.note_writes(node);
        if !self.expression(node, target) && !self.binding(node) && !self.statement(node) {
            self.walk_children(node);
        }
        self.depth -= 1;
    }

    fn expression(&mut self, node: Node<'a>, target: Expr) -> bool {
        match node.kind() {
            "identifier" | "generic_name" | "member_access_expression" | "member_binding_expression" => {
                if self.is_built_in(target) {
                    // No method group converts to a number or a string.
                    self.operand = Some(node);
                }
                self.reference(node, None)
            }
            "invocation_expression" => self.invocation(node),
            "object_creation_expression" | "implicit_object_creation_expression" => self.creation(node, target),
            "assignment_expression" => self.assignment(node),
            "string_literal" | "verbatim_string_literal" | "raw_string_literal" => {
                self.string(&node.string_value().unwrap_or_default())
            }
            "interpolated_string_expression" => self.interpolated_string(node),
            "attribute" => self.attribute(node),
            "typeof_expression" => self.type_of(node, Grant::Reflect),
            "cast_expression" if may_be_no_cast(node) => {
                let words = node.field("type").into_iter().flat_map(Node::descendants);
                self.uses.extend(words.filter(|word| word.kind() == "identifier").map(|word| Use::Spells(word.name())));
                self.implicit_calls(&[Name::INDEXER]);
                self.walk_children(node);
            }
            "type_pattern" => node.children().for_each(|ty| self.walk(ty)),
            "qualified_name" => self.type_or_constant(node),
            "alias_qualified_name" | "nullable_type" | "array_type" | "tuple_type" => {
                self.mention(node);
            }
            "parenthesized_expression" | "collection_element" | "expression_element" => {
                node.children().for_each(|inner| self.value(inner, target))
            }
            "conditional_expression" | "switch_expression" | "switch_expression_arm" => self.choice(node, target),
            "binary_expression" => self.binary(node),
            "prefix_unary_expression" | "postfix_unary_expression" => {
                let tokens =
                    node.all_children().filter(|token| token.text().len() <= 2 && token.kind() == token.text());
                self.uses.extend(tokens.map(|token| Use::Operator(Name::of(token.text()))));
                self.walk_children(node);
            }
            "collection_expression" => {
                self.collect(target);
                self.implicit_calls(names!["Add"]);
                let element = self.element_of(target);
                node.children().for_each(|inner| self.value(inner, element));
            }
            "element_access_expression" | "element_binding_expression" => self.element_access(node),
            "with_expression" => self.copy(node),
            "anonymous_object_creation_expression" => node.children().for_each(|inner| self.walk(inner)),
            "spread_element" => self.sugar(node, ENUMERATION),
            "await_expression" => {
                // Outside an async method, `await(x)` and `await[0]` use a member of that name.
                if node.text().starts_with("await(") || node.text().starts_with("await[") {
                    self.uses.push(Use::Spells(Name::of("await")));
                }
                self.sugar(node, AWAITING)
            }
            "query_expression" => self.scoped(|code| {
                node.all_children()
                    .filter(|child| child.role() == "name")
                    .for_each(|name| code.declare(Some(name), Expr::Unknown));
                code.sugar(node, QUERYING);
            }),
            _ => return false,
        }
        true
    }

    /// Syntax that declares locals.
    fn binding(&mut self, node: Node<'a>) -> bool {
        match node.kind() {
            "variable_declaration" => self.variables(node),
            "lambda_expression" | "anonymous_method_expression" | "local_function_statement" => self.function(node),
            "declaration_expression"
            | "declaration_pattern"
            | "recursive_pattern"
            | "catch_declaration"
            | "var_pattern"
            | "from_clause"
            | "join_clause"
            | "let_clause"
            | "join_into_clause" => {
                let value = self.declared(node.field("type"), Expr::Unknown);
                self.declare(node.field("name"), value);
                self.walk_children(node);
            }
            "parenthesized_variable_designation" | "tuple_pattern" => {
                self.implicit_calls(names!["Deconstruct"]);
                for child in node.children() {
                    if child.kind() == "identifier" {
                        self.declare(Some(child), Expr::Unknown)
                    } else {
                        self.walk(child)
                    }
                }
            }
            // The grammar reads some positional patterns as tuples, and some as calls of the type.
            "constant_pattern" if node.child("invocation_expression").is_some() => {
                if let Some(ty) = node.first().and_then(Node::first) {
                    self.mention(ty);
                }
                self.sugar(node, names!["Deconstruct"]);
            }
            "positional_pattern_clause" | "tuple_expression" => self.sugar(node, names!["Deconstruct"]),
            "list_pattern" => {
                self.declare(node.field("name"), Expr::Unknown);
                self.implicit_calls(&[Name::INDEXER]);
                self.sugar(node, SLICING);
            }
            "subpattern" => {
                let path = node.first().filter(|_| node.child(":").is_some());
                let pattern = node.last();
                let properties =
                    path.into_iter().flat_map(Node::descendants).filter(|part| part.kind() == "identifier");
                for property in properties {
                    self.implicit_calls(&[property.name()]);
                    self.add_facts(self.file.paths.facts_of(property.text()));
                }
                if let Some(pattern) = pattern {
                    self.walk(pattern);
                }
            }
            _ => return false,
        }
        true
    }

    fn statement(&mut self, node: Node<'a>) -> bool {
        match node.kind() {
            "block" => self.scoped(|code| code.statements(node.children())),
            "return_statement" => node.children().for_each(|value| self.value(value, self.result)),
            "yield_statement" => {
                let element = self.element_of(self.result);
                node.children().for_each(|value| self.value(value, element));
            }
            "foreach_statement" => self.scoped(|code| code.foreach(node)),
            "using_statement" => self.scoped(|code| code.disposal(node)),
            "local_declaration_statement" if node.has_modifier("using") => self.disposal(node),
            "fixed_statement" => self.scoped(|code| code.sugar(node, names!["GetPinnableReference"])),
            "lock_statement" => self.sugar(node, names!["EnterScope"]),
            "for_statement" | "while_statement" | "do_statement" | "catch_clause" | "switch_body" => {
                self.scoped(|code| code.walk_children(node))
            }
            "if_statement" => node.children().for_each(|part| match part.role() {
                "condition" => self.walk(part),
                _ => self.scoped(|code| code.walk(part)),
            }),
            "switch_section" => self.switch_section(node),
            "constructor_initializer" => {
                let receiver = if node.child("this").is_some() { Expr::This } else { Expr::Base };
                if let Some(list) = node.child("argument_list") {
                    self.chained_constructor(receiver, list);
                }
            }
            _ => return false,
        }
        true
    }

    pub fn statements(&mut self, statements: impl Iterator<Item = Node<'a>> + Clone) {
        for function in statements.clone().filter(|statement| statement.kind() == "local_function_statement") {
            let local = |name: Node| Local { name: name.name(), value: Expr::Unknown, initializer: Some(function) };
            self.locals.extend(function.field("name").map(local));
        }
        statements.for_each(|statement| self.walk(statement));
    }

    /// A pattern's variables end with the section, and a statement's stay for the sections after it.
    fn switch_section(&mut self, node: Node<'a>) {
        let outer = self.locals.len();
        let (statements, labels): (Vec<Node>, Vec<Node>) =
            node.children().partition(|child| child.kind().ends_with("statement") || child.kind() == "block");
        if labels.iter().any(|label| label.kind() == "invocation_expression") {
            self.implicit_calls(names!["Deconstruct"]);
        }
        for label in labels {
            self.walk(label);
        }
        let own = outer..self.locals.len();
        self.statements(statements.into_iter());
        self.locals.drain(own);
    }

    fn variables(&mut self, node: Node<'a>) {
        let written = self.declared(node.field("type"), Expr::Unknown);
        for declarator in node.children_of("variable_declarator") {
            let initializer = declarator.initializer();
            declarator
                .children()
                .filter(|part| part.role() != "name" && Some(*part) != initializer)
                .for_each(|part| self.walk(part));
            if let Some(value) = initializer {
                self.value(value, written);
            }
            let value = match initializer {
                Some(value) if written == Expr::Unknown => self.shape(value),
                _ => written,
            };
            // The variable can later hold a subclass, or another type's `Type`.
            let value = match value {
                Expr::TypeOf(_) | Expr::Base => Expr::Unknown,
                other => other,
            };
            self.locals.extend(declarator.field("name").map(|name| Local { name: name.name(), value, initializer }));
        }
    }

    fn function(&mut self, node: Node<'a>) {
        self.function_with(node, Self::body);
    }

    /// Declares a lambda's or local function's parameters, and lets `read` walk its body.
    pub fn function_with(&mut self, node: Node<'a>, mut read: impl FnMut(&mut Self, Node<'a>, Expr)) {
        let outer = self.file.method_type_parameters.len();
        self.file.method_type_parameters.extend(type_parameters(node));
        // A call of a local function may leave the type that it creates to inference.
        if self.file.grant_constructible(node) {
            self.uses.push(Use::Create { like: self.file.builder.expr(Expr::Unknown), arguments: Some(0) });
        }
        self.scoped(|code| {
            let written = code.declared(node.field("type"), Expr::Unknown);
            let result = if node.has_modifier("async") { Expr::Unknown } else { written };
            for part in node.children() {
                match part.kind() {
                    "implicit_parameter" => code.declare(Some(part), Expr::Unknown),
                    "parameter_list" => {
                        for parameter in part.children_of("parameter") {
                            parameter.children_of("attribute_list").for_each(|list| code.walk(list));
                            code.local_parameter(parameter.field("name"), parameter.field("type"), Some(parameter));
                        }
                        if let Some(name) = part.field("name") {
                            code.local_parameter(Some(name), part.field("type"), None);
                        }
                    }
                    "attribute_list" => code.walk(part),
                    _ if part.role() == "body" || part.kind() == "block" => read(code, part, result),
                    _ => {}
                }
            }
        });
        self.file.method_type_parameters.truncate(outer);
    }

    fn foreach(&mut self, node: Node<'a>) {
        let (Some(left), Some(source)) = (node.field("left"), node.field("right")) else {
            return self.walk_children(node);
        };
        self.walk(source);
        if node.has_modifier("await") {
            self.implicit_calls(ASYNC_ENUMERATION);
            self.implicit_calls(AWAITING);
        } else {
            self.implicit_calls(ENUMERATION);
        }
        let source = self.shape(source);
        let element = self.element_of(source);
        let value = self.declared(node.field("type"), element);
        if left.kind() == "identifier" {
            self.declare(Some(left), value);
        } else {
            self.implicit_calls(names!["Deconstruct"]);
            self.walk(left);
        }
        if let Some(body) = node.field("body") {
            self.walk(body);
        }
    }

    fn disposal(&mut self, node: Node<'a>) {
        if node.has_modifier("await") {
            self.implicit_calls(AWAITING);
            self.sugar(node, names!["DisposeAsync"]);
        } else {
            self.sugar(node, names!["Dispose"]);
        }
    }

    fn choice(&mut self, node: Node<'a>, target: Expr) {
        let is_arm = node.kind() == "switch_expression_arm";
        let outer = self.locals.len();
        let last = node.last();
        for (position, part) in node.children().enumerate() {
            let yields = if is_arm { Some(part) == last } else { position > 0 };
            self.value(part, if yields { target } else { Expr::Unknown });
        }
        if is_arm {
            self.locals.truncate(outer);
        }
    }

    /// A long chain of `+` leans left, and is walked without recursion.
    fn binary(&mut self, node: Node<'a>) {
        let chain: Vec<Node> = std::iter::successors(Some(node), |link| {
            link.field("left").filter(|left| left.kind() == "binary_expression")
        })
        .collect();
        if let Some((left, operator)) = chain.last().and_then(|link| link.field("left").zip(link.field("operator"))) {
            let right = chain.last().and_then(|link| link.field("right"));
            if operator.text() == "+" && right.is_some_and(|right| !right.kind().contains("literal")) {
                // A method group that is added to a delegate is called with it.
                self.walk(left);
            } else {
                self.operand(left, operator.text(), Expr::Unknown);
            }
        }
        for link in chain.into_iter().rev() {
            let (Some(left), Some(operator), Some(right)) =
                (link.field("left"), link.field("operator"), link.field("right"))
            else {
                continue;
            };
            self.uses.push(Use::Operator(Name::of(operator.text())));
            let target = if operator.text() == "??" { self.shape(left) } else { Expr::Unknown };
            self.operand(right, operator.text(), target);
        }
    }

    fn operand(&mut self, node: Node<'a>, operator: &str, target: Expr) {
        // Delegates are compared, combined and defaulted, so a method group can stand beside those operators.
        self.operand =
            Some(node).filter(|_| !matches!(operator, "+" | "-" | "??" | "==" | "!=") || node.role() == "left");
        if node.kind() == "typeof_expression" && matches!(operator, "==" | "!=") {
            self.type_of(node, Grant::Mention);
        } else {
            self.value(node, target);
        }
    }

    fn element_access(&mut self, node: Node<'a>) {
        let receiver = node.field("expression");
        let of = receiver.map_or(Expr::Unknown, |receiver| self.shape(receiver));
        let of = self.file.builder.expr(of);
        self.implicit_call(of, Name::INDEXER);
        // Any argument but a literal may be an `Index` or a `Range`.
        let arguments = node.field("subscript").unwrap_or(node).children_of("argument");
        if !arguments.filter_map(Node::last).all(|value| value.kind().ends_with("literal")) {
            SLICING.iter().for_each(|&name| self.implicit_call(of, name));
        }
        self.walk_children(node);
    }

    /// In a pattern, `A.B` is a type or a constant.
    fn type_or_constant(&mut self, node: Node<'a>) {
        self.mention(node);
        if let Some((qualifier, name)) = node.field("qualifier").zip(node.last_identifier()) {
            let owner = Expr::Typed(self.mention(qualifier));
            let of = self.file.builder.expr(owner);
            self.implicit_call(of, name.name());
        }
    }

    fn copy(&mut self, node: Node<'a>) {
        for part in node.children() {
            match (part.kind(), part.first(), part.last()) {
                ("with_initializer", Some(property), Some(value)) => {
                    self.implicit_calls(&[property.name()]);
                    self.walk(value);
                }
                _ => self.walk(part),
            }
        }
    }

    /// Syntax for which the compiler calls members by fixed names.
    fn sugar(&mut self, node: Node<'a>, names: &[Name]) {
        self.implicit_calls(names);
        self.walk_children(node);
    }

    pub fn implicit_calls(&mut self, names: &[Name]) {
        let unknown = self.file.builder.expr(Expr::Unknown);
        names.iter().for_each(|&name| self.implicit_call(unknown, name));
    }

    pub fn implicit_call(&mut self, of: ExprId, name: Name) {
        let is_operand = names!["Length", "Count", "Current", "IsCompleted"].contains(&name);
        self.member(of, name, Call { is_operand, ..Call::default() });
    }

    pub fn member(&mut self, of: ExprId, name: Name, call: Call) {
        self.uses.push(Use::Member { of, name, call: self.file.builder.call(call) });
    }

    pub fn element_of(&mut self, collection: Expr) -> Expr {
        if collection == Expr::Unknown { collection } else { Expr::Element(self.file.builder.expr(collection)) }
    }

    fn collect(&mut self, target: Expr) {
        let like = self.file.builder.expr(target);
        self.uses.push(Use::Collect { like });
    }

    pub fn mention(&mut self, syntax: Node<'a>) -> TypeRefId {
        let ty = self.file.type_of(syntax);
        self.uses.push(Use::Mention(ty));
        self.add_facts(libraries::type_facts(syntax.last_word()));
        // `Outer<A>.Inner` names more than its last part, and `new int[Size]` holds an expression.
        for part in syntax.descendants() {
            match part.kind() {
                "array_rank_specifier" => self.walk_children(part),
                "generic_name" if part != syntax => {
                    let inner = self.file.type_of(part);
                    // A nested type can create the arguments of the type around it.
                    self.uses.push(match part.role() {
                        "qualifier" => Use::Give { ty: inner, grant: Grant::Reflect },
                        _ => Use::Mention(inner),
                    });
                    self.add_facts(libraries::type_facts(part.last_word()));
                }
                _ => {}
            }
        }
        ty
    }

    pub fn type_of(&mut self, node: Node<'a>, grant: Grant) {
        if let Some(syntax) = node.field("type") {
            let ty = self.mention(syntax);
            self.give(ty, grant);
            // A type argument may be inferred from an object.
            if grant >= Grant::Construct && self.file.method_type_parameters.contains(&syntax.name()) {
                self.add_facts(Fact::TakesType);
            }
        }
    }

    pub fn give(&mut self, ty: TypeRefId, grant: Grant) {
        self.file.grant_type_parameters(ty, grant);
        self.uses.push(Use::Give { ty, grant });
    }

    pub fn add_facts(&mut self, facts: impl Into<Facts>) {
        let facts = facts.into();
        if !facts.is_empty() {
            self.uses.push(Use::Facts(facts));
        }
    }
}
