//! Type syntax, and the usings that give it meaning.

use super::{declarations::File, tree::Node};
use crate::{
    graph::{
        Name, UnitBuilder,
        unit::{Import, ImportKind, Qualifier, Span, TypeRef, TypeRefId},
    },
    libraries::{self, Role},
    model::project::Using,
};

const MAX_DEPTH: usize = 32;

/// A type with no qualifier and no arguments.
pub fn plain_type(name: Name) -> TypeRef {
    TypeRef::simple(name, 0, Qualifier::None)
}

/// The type of a built-in keyword or literal.
pub fn system_type(name: &str) -> TypeRef {
    TypeRef { qualifier: Qualifier::Exact(Name::of("System")), ..plain_type(Name::of(name)) }
}

fn open_type(name: Name) -> TypeRef {
    TypeRef { qualifier: Qualifier::Open, ..plain_type(name) }
}

fn clr_name(keyword: &str) -> &str {
    match keyword {
        "string" => "String",
        "int" => "Int32",
        "long" => "Int64",
        "short" => "Int16",
        "uint" => "UInt32",
        "ulong" => "UInt64",
        "ushort" => "UInt16",
        "byte" => "Byte",
        "sbyte" => "SByte",
        "bool" => "Boolean",
        "char" => "Char",
        "double" => "Double",
        "float" => "Single",
        "decimal" => "Decimal",
        "object" => "Object",
        "nint" => "IntPtr",
        "nuint" => "UIntPtr",
        other => other,
    }
}

impl File {
    pub fn type_of(&mut self, node: Node) -> TypeRefId {
        self.type_at(node, 0)
    }

    fn type_at(&mut self, node: Node, depth: usize) -> TypeRefId {
        let ty = self.type_syntax(node, depth).unwrap_or(open_type(Name::EMPTY));
        self.builder.type_ref(ty)
    }

    fn type_syntax(&mut self, node: Node, depth: usize) -> Option<TypeRef> {
        if depth > MAX_DEPTH {
            return None;
        }
        Some(match node.kind() {
            "predefined_type" => system_type(clr_name(node.text())),
            "identifier" if self.is_type_parameter(node.name()) || matches!(node.text(), "dynamic" | "var") => {
                open_type(node.name())
            }
            "identifier" => plain_type(node.name()),
            "generic_name" => {
                let head = node.first()?;
                let list = node.child("type_argument_list")?;
                let arguments = self.types_at(list.children(), depth);
                let arity = list.children_of(",").count() as u8 + 1;
                TypeRef { arity, arguments, grant: libraries::type_grant(head.text()), ..plain_type(head.name()) }
            }
            "qualified_name" | "member_access_expression" | "alias_qualified_name" => {
                let left = node.first()?;
                if let Some(root) = left.descendants().find(|part| part.kind() == "identifier") {
                    self.note_qualifier(root);
                }
                let qualifier = match left.last_identifier() {
                    Some(last) if left.text() != "global" => Qualifier::Last(last.name()),
                    _ => Qualifier::Exact(Name::EMPTY),
                };
                TypeRef { qualifier, ..self.type_syntax(node.field("name")?, depth + 1)? }
            }
            "array_type" | "pointer_type" => {
                TypeRef { arguments: self.types_at(node.field("type").into_iter(), depth), ..plain_type(Name::ARRAY) }
            }
            "tuple_type" => {
                let elements = node.children().filter_map(|element| element.field("type"));
                TypeRef { arguments: self.types_at(elements, depth), ..system_type("ValueTuple") }
            }
            "nullable_type" | "ref_type" | "scoped_type" | "primary_constructor_base_type" => {
                self.type_syntax(node.field("type")?, depth + 1)?
            }
            _ => return None,
        })
    }

    fn types_at<'a>(&mut self, nodes: impl Iterator<Item = Node<'a>>, depth: usize) -> Span {
        let types: Vec<TypeRefId> = nodes.map(|node| self.type_at(node, depth + 1)).collect();
        self.builder.type_list(&types)
    }

    pub fn types_of<'a>(&mut self, nodes: impl Iterator<Item = Node<'a>>) -> Span {
        self.types_at(nodes, 0)
    }

    /// A package can be used by its full name, with no `using`.
    pub fn note_qualifier(&mut self, root: Node) {
        if root.text().starts_with(char::is_uppercase)
            && !Role::SharedRoot.fits(root.text())
            && !libraries::is_familiar_namespace(root.text())
        {
            self.builder.unit.qualifiers.push(root.name());
        }
    }

    /// Reads a `using` directive that stands in `namespace`.
    pub fn import(&mut self, node: Node, namespace: &str) {
        let Some(target) = node.last() else { return };
        let global = node.has_modifier("global");
        let hash = Name::of(&node.hash(0).to_string());
        let mut kinds = Vec::new();
        if let Some(alias) = node.field("name").filter(|alias| *alias != target) {
            kinds.push(ImportKind::Alias { name: alias.name(), target: self.type_of(target) });
        } else if node.has_modifier("static") {
            let ty = self.type_of(target);
            let unit = &self.builder.unit;
            self.imported_arguments.extend(unit.type_list(unit.type_ref(ty).arguments));
            kinds.push(ImportKind::Static(ty));
        } else {
            let dotted = dotted_name(target);
            let familiar = libraries::is_familiar_namespace(&dotted);
            // Inside a namespace the name may be relative to it, or to any namespace around it.
            let outer = namespace.match_indices('.').map(|(at, _)| &namespace[..at]).chain([namespace]);
            let relative = outer.filter(|outer| !outer.is_empty()).map(|outer| Name::of(outer).child(&dotted));
            kinds.extend(relative.map(|name| ImportKind::Namespace { name, familiar: true }));
            kinds.push(ImportKind::Namespace { name: Name::of(&dotted), familiar });
        }
        for import in kinds.into_iter().map(|kind| Import { global, kind, hash }) {
            if !self.builder.unit.imports.contains(&import) {
                self.builder.unit.imports.push(import);
            }
        }
    }
}

/// `A.B.C`, without layout, escapes or `global::`.
pub fn dotted_name(node: Node) -> String {
    let parts = node.descendants().filter(|part| part.kind() == "identifier" && part.role() != "alias");
    parts.map(Node::identifier).collect::<Vec<_>>().join(".")
}

pub fn import_from_text(builder: &mut UnitBuilder, using: &Using) {
    let dotted = using.name.trim().trim_start_matches("global::");
    let (path, generic) = dotted.split_once('<').unwrap_or((dotted, ""));
    let mut parts = path.rsplit('.');
    let ty = TypeRef {
        arity: if generic.is_empty() { 0 } else { generic.matches(',').count() as u8 + 1 },
        ..plain_type(Name::of(parts.next().unwrap_or_default()))
    };
    let target = builder.type_ref(TypeRef {
        qualifier: parts.next().map_or(Qualifier::None, |last| Qualifier::Last(Name::of(last))),
        ..ty
    });
    let kind = match &using.alias {
        Some(alias) => ImportKind::Alias { name: Name::of(alias), target },
        None if using.is_static => ImportKind::Static(target),
        None => ImportKind::Namespace { name: Name::of(path), familiar: libraries::is_familiar_namespace(path) },
    };
    builder.unit.imports.push(Import { global: true, kind, hash: Name::of(dotted) });
}
