//! Attributes: a row that rules can match by name, and the code that creates them.

use super::{code::Code, declarations::File, tree::Node};
use crate::{
    graph::{
        Name, identifier_runs,
        unit::{Argument, Attribute, Expr, Grant, Span, TypeRef, TypeRefId, Use},
    },
    libraries::{self, Role},
};

impl File {
    /// The rows of a declaration's own attributes, and the code of those and of its parameters' and accessors'.
    pub fn attributes_of(&mut self, declaration: Node) -> (Span, Span) {
        let own = declaration.children_of("attribute_list").flat_map(|list| list.children_of("attribute"));
        let rows: Vec<Attribute> = own.map(|node| self.attribute_row(node)).collect();
        let start = self.builder.unit.attributes.len();
        self.builder.unit.attributes.extend(&rows);

        let lists = ["parameter_list", "bracketed_parameter_list", "type_parameter_list", "accessor_list"];
        let inner = declaration.children().filter(|child| lists.contains(&child.kind()));
        let holders = inner.flat_map(|list| std::iter::once(list).chain(list.children()));
        let mut code = Code::new(self);
        for holder in std::iter::once(declaration).chain(holders) {
            holder.children_of("attribute_list").for_each(|list| code.walk(list));
        }
        let uses = code.uses;
        (Span::between(start, start + rows.len()), self.builder.code(uses))
    }

    pub fn attribute_row(&mut self, node: Node) -> Attribute {
        let arguments = node.child("attribute_argument_list").into_iter().flat_map(Node::children);
        let mut positional = arguments.clone().filter(|argument| argument.child("=").is_none()).map(Node::last);
        let mut next_argument = || match positional.next().flatten().map(|value| (value, value.string_value())) {
            None => Argument::Absent,
            Some((_, Some(text))) => Argument::Literal(self.builder.text(&text)),
            Some((value, None)) if matches!(value.kind(), "identifier" | "member_access_expression") => {
                Argument::Named(Name::of(value.last_word()))
            }
            Some(_) => Argument::Other,
        };
        let argument = next_argument();
        let second_argument = next_argument();
        let is_explicit = |argument: Node| {
            let text: String = argument.text().split_whitespace().collect();
            text.strip_suffix("=true").is_some_and(|property| Role::ExplicitProperty.fits(property))
        };
        let is_order = |argument: Node| {
            argument.text().split_once('=').is_some_and(|(property, _)| Role::OrderProperty.fits(property.trim()))
        };
        Attribute {
            ty: self.attribute_types(node)[0],
            name: self.builder.text(short_name(node)),
            argument,
            second_argument,
            explicit: arguments.clone().any(is_explicit),
            ordered: arguments.clone().any(is_order),
            hash: node.hash(0),
        }
    }

    /// `[A]` names `AAttribute`, or `A`.
    fn attribute_types(&mut self, node: Node) -> [TypeRefId; 2] {
        let written = self.type_of(node.field("name").unwrap_or(node));
        let name = Name::of(short_name(node)).then("Attribute");
        [self.builder.type_ref(TypeRef { name, ..self.builder.unit.type_ref(written) }), written]
    }
}

pub fn short_name<'a>(attribute: Node<'a>) -> &'a str {
    let name = attribute.last_word().trim_start_matches('@');
    name.strip_suffix("Attribute").unwrap_or(name)
}

impl<'a> Code<'a, '_> {
    pub fn attribute(&mut self, node: Node<'a>) {
        let types = self.file.attribute_types(node);
        let suffixed = self.file.builder.expr(Expr::Typed(types[0]));
        self.uses.push(Use::Create { like: suffixed, arguments: Some(u8::MAX) });
        self.uses.push(Use::Attribute(types[1]));
        self.add_facts(libraries::type_facts(short_name(node)));
        if Role::NamesTypesInText.fits(short_name(node)) {
            self.uses.extend(identifier_runs(node.text()).map(|word| Use::Wild(Name::of(word))));
        }
        let arguments = self.file.builder.unit.type_ref(types[0]).arguments;
        for index in arguments.range() {
            self.give(self.file.builder.unit.type_lists[index], Grant::Reflect);
        }
        for argument in node.child("attribute_argument_list").into_iter().flat_map(Node::children) {
            let Some(value) = argument.last() else { continue };
            if let Some(property) = argument.first().filter(|_| argument.child("=").is_some()) {
                self.implicit_call(suffixed, property.name());
            }
            self.walk(value);
        }
    }
}
