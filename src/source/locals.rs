//! Local variables, and the type of an expression as far as syntax shows it.

use super::{code::Code, tree::Node, types::system_type};
use crate::{
    graph::{
        Name,
        unit::{Expr, Qualifier, TypeRefId},
    },
    libraries::CONVERSION_GROUPS,
};

const MAX_DEPTH: usize = 24;

#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub name: Name,
    pub value: Expr,
    pub initializer: Option<Node<'a>>,
}

impl<'a> Code<'a, '_> {
    pub fn declare(&mut self, name: Option<Node>, value: Expr) {
        self.locals.extend(name.map(|name| Local { name: name.name(), value, initializer: None }));
    }

    pub fn local(&self, name: Name) -> Option<&Local<'a>> {
        self.locals.iter().rev().find(|local| local.name == name)
    }

    /// Runs `read`, and forgets the locals that it declares.
    pub fn scoped(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        read(self);
        self.locals.truncate(outer);
    }

    /// A value of a written type, or `otherwise` for `var` and no type.
    pub fn declared(&mut self, ty: Option<Node<'a>>, otherwise: Expr) -> Expr {
        match ty.filter(|ty| !matches!(ty.text().trim_start_matches("ref "), "var" | "readonly var")) {
            Some(ty) => Expr::Typed(self.mention(ty)),
            None => otherwise,
        }
    }

    pub fn shape(&mut self, node: Node) -> Expr {
        self.shape_at(node, 0).unwrap_or(Expr::Unknown)
    }

    fn shape_at(&mut self, node: Node, depth: usize) -> Option<Expr> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut inner = |inner: Option<Node>| {
            let shape = self.shape_at(inner?, depth + 1).filter(|shape| *shape != Expr::Unknown)?;
            Some(self.file.builder.expr(shape))
        };
        Some(match node.kind() {
            "this" => Expr::This,
            "base" => Expr::Base,
            "member_access_expression" if node.child("->").is_some() => return None,
            "member_access_expression" => {
                let of = inner(node.field("expression"))?;
                let (name, arity) = simple_name(node.field("name")?)?;
                Expr::Member { of, name, arity }
            }
            "invocation_expression" if node.first()?.text() == "nameof" => self.built_in("String"),
            "invocation_expression" => Expr::Result(inner(node.field("function"))?),
            "await_expression" => Expr::Awaited(inner(node.first())?),
            "identifier" | "generic_name" => {
                let (name, arity) = simple_name(node)?;
                match self.local(name) {
                    Some(local) => local.value,
                    None if self.file.is_type_parameter(name) => Expr::Unknown,
                    None => Expr::Name { name, arity },
                }
            }
            "parenthesized_expression" | "argument" | "ref_expression" => self.shape_at(node.last()?, depth + 1)?,
            "postfix_unary_expression" | "with_expression" => self.shape_at(node.first()?, depth + 1)?,
            "cast_expression" if may_be_no_cast(node) => return None,
            "object_creation_expression" | "cast_expression" | "array_creation_expression" | "default_expression" => {
                Expr::Typed(self.file.type_of(node.field("type")?))
            }
            "as_expression" => Expr::Typed(self.file.type_of(node.field("right")?)),
            "typeof_expression" => Expr::TypeOf(self.file.type_of(node.field("type")?)),
            "predefined_type" | "qualified_name" | "alias_qualified_name" => Expr::Typed(self.file.type_of(node)),
            _ => self.built_in(literal_type(node)?),
        })
    }

    pub fn is_built_in(&self, value: Expr) -> bool {
        let Expr::Typed(ty) = value else { return false };
        CONVERSION_GROUPS.iter().any(|group| group.contains(&self.file.builder.unit.type_ref(ty).name))
    }

    fn built_in(&mut self, name: &str) -> Expr {
        Expr::Typed(self.file.builder.type_ref(system_type(name)))
    }

    /// The type of an argument, if it is written at the argument or at its local's declaration.
    pub fn plain_type(&mut self, argument: Node) -> Option<TypeRefId> {
        match self.shape(argument) {
            Expr::Typed(ty) if self.file.builder.unit.type_ref(ty).qualifier != Qualifier::Open => Some(ty),
            _ => None,
        }
    }
}

/// The name and the number of type arguments.
pub fn simple_name(node: Node) -> Option<(Name, u8)> {
    match node.kind() {
        "identifier" => Some((node.name(), 0)),
        "generic_name" => Some((node.first()?.name(), node.last()?.children_of(",").count() as u8 + 1)),
        _ => None,
    }
}

/// The grammar reads `(most) - used` and `(sizes)[0]` as casts.
pub fn may_be_no_cast(cast: Node) -> bool {
    cast.field("type").is_some_and(|ty| matches!(ty.kind(), "identifier" | "qualified_name"))
        && cast.field("value").is_some_and(|value| value.text().starts_with(['+', '-', '*', '&', '^', '[']))
}

fn literal_type(node: Node) -> Option<&'static str> {
    let text = node.text();
    let suffix = text.chars().last()?.to_ascii_lowercase();
    Some(match node.kind() {
        "string_literal" | "verbatim_string_literal" | "raw_string_literal" if suffix == '"' => "String",
        "interpolated_string_expression" => "String",
        "boolean_literal" => "Boolean",
        "character_literal" => "Char",
        "integer_literal" if text.parse::<i32>().is_ok() => "Int32",
        "integer_literal" => "Number",
        "real_literal" if suffix == 'm' => "Decimal",
        "real_literal" if suffix == 'f' => "Single",
        "real_literal" => "Double",
        _ => return None,
    })
}
