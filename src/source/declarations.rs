//! Namespaces and types. A file is read once for each set of symbols that it tells apart, into one unit.

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    code::Code,
    literals::wild_uses,
    tree::{Node, Tree},
    types::dotted_name,
};
use crate::{
    graph::{
        Name, UnitBuilder,
        unit::{Attribute, Base, Flags, Grant, Span, TypeDecl, TypeKind, TypeRefId, Unit, Use},
    },
    libraries::files::PathContext,
};

const MAX_NESTING: usize = 64;

#[derive(Default)]
pub struct File {
    pub builder: UnitBuilder,
    /// The bits of the variant being read.
    pub variant: u32,
    pub paths: PathContext,
    pub class_type_parameters: Vec<Name>,
    pub method_type_parameters: Vec<Name>,
    /// The most that the code read so far does with those type parameters.
    pub class_grant: Grant,
    pub method_grant: Grant,
    /// The members that code has given a `new()`.
    pub assigned_new: FxHashSet<Name>,
    /// The type arguments of `using static` directives, which any code of the file may pass on unwritten.
    pub imported_arguments: Vec<TypeRefId>,
    /// Members by owner, key and hashes, so that one that is the same in two variants is kept once.
    pub known_members: FxHashMap<(u32, Name, u64, u64), u32>,
    assembly_attributes: Vec<Attribute>,
    assembly_code: Vec<Use>,
    type_variants: Vec<u32>,
    nesting: usize,
}

impl File {
    pub fn new(builder: UnitBuilder) -> Self {
        Self { builder, ..Self::default() }
    }

    pub fn read(&mut self, tree: &Tree, variant: u32, scope_directives: &str) {
        let root = tree.root();
        self.variant = variant;
        self.paths = PathContext::of(root.text());
        self.change_scope(xxh3_64_with_seed(scope_directives.as_bytes(), 0));
        self.container(root, "");
        let statements: Vec<Node> = root.children_of("global_statement").collect();
        if let (Some(first), Some(last)) = (statements.first(), statements.last()) {
            let name = self.builder.text("Program");
            let line = first.line();
            let end_line = last.end_line();
            let program =
                self.add_type(TypeDecl { name, flags: Flags::PARTIAL, line, end_line, ..TypeDecl::default() });
            self.entry_point(program, &statements);
        }
        if tree.has_loose_error() {
            self.change_scope(root.hash(0));
            if has_error_outside_bodies(root) {
                self.builder.unit.in_doubt = true;
                self.assembly_code.extend(wild_uses(root.text()));
            }
        }
    }

    pub fn finish(mut self, all_variants: u32) -> Unit {
        let assembly_code = self.builder.code(self.assembly_code);
        let mut unit = self.builder.unit;
        let start = unit.attributes.len();
        unit.attributes.extend(self.assembly_attributes);
        let mut present: FxHashMap<(u32, Name), u32> = FxHashMap::default();
        for member in &unit.members {
            *present.entry((member.owner, member.key)).or_default() |= member.variants;
        }
        for member in &mut unit.members {
            member.flags.set(Flags::CONDITIONAL, present[&(member.owner, member.key)] != all_variants);
        }
        for (ty, variants) in unit.types.iter_mut().zip(self.type_variants) {
            if variants != all_variants {
                ty.flags |= Flags::CONDITIONAL;
                ty.hash ^= u64::from(variants);
            }
        }
        for names in [&mut unit.long_text_words, &mut unit.qualifiers] {
            names.sort_unstable();
            names.dedup();
        }
        Unit { assembly_attributes: Span::between(start, unit.attributes.len()), assembly_code, ..unit }
    }

    /// Adding is blind to the order of usings, and to how the project's symbol sets group into variants.
    fn change_scope(&mut self, hash: u64) {
        let scope = &mut self.builder.unit.scope_hash;
        *scope = scope.wrapping_add(hash.wrapping_mul(self.variant.into()));
    }

    fn container(&mut self, node: Node, namespace: &str) {
        if self.nesting > MAX_NESTING {
            self.builder.unit.in_doubt = true;
            return;
        }
        self.nesting += 1;
        let mut namespace = namespace.to_owned();
        for child in node.children() {
            match child.kind() {
                "using_directive" | "extern_alias_directive" => {
                    self.change_scope(child.hash(Name::of(&namespace).bits()));
                    if child.kind() == "using_directive" {
                        self.import(child, &namespace);
                    }
                }
                "namespace_declaration" | "file_scoped_namespace_declaration" => {
                    let name = child.field("name").map(dotted_name).unwrap_or_default();
                    let inner = if namespace.is_empty() { name } else { format!("{namespace}.{name}") };
                    self.container(child.field("body").unwrap_or(child), &inner);
                    if child.kind() == "file_scoped_namespace_declaration" {
                        namespace = inner;
                    }
                }
                "global_attribute" => self.assembly_attribute(child),
                "ERROR" => self.container(child, &namespace),
                _ => drop(self.type_declaration(child, &namespace, None)),
            }
        }
        self.nesting -= 1;
    }

    fn assembly_attribute(&mut self, list: Node) {
        for node in list.children_of("attribute") {
            let attribute = self.attribute_row(node);
            if !self.assembly_attributes.contains(&attribute) {
                self.assembly_attributes.push(attribute);
            }
        }
        let mut code = Code::new(self);
        code.walk(list);
        let uses = code.uses;
        self.assembly_code.extend(uses);
    }

    /// Returns false if the node declares no type.
    fn type_declaration(&mut self, node: Node, namespace: &str, outer: Option<u32>) -> bool {
        let kind = match node.kind() {
            "record_declaration" if node.has_modifier("struct") => TypeKind::Struct,
            "class_declaration" | "record_declaration" => TypeKind::Class,
            "struct_declaration" | "union_declaration" => TypeKind::Struct,
            "interface_declaration" => TypeKind::Interface,
            "enum_declaration" => TypeKind::Enum,
            "delegate_declaration" => TypeKind::Delegate,
            _ => return false,
        };
        let Some(name) = node.field("name").filter(|_| self.nesting <= MAX_NESTING) else {
            self.builder.unit.in_doubt = true;
            return true;
        };
        self.nesting += 1;
        let own_parameters = type_parameters(node);
        let inherited_parameters = self.class_type_parameters.len();
        self.class_type_parameters.extend(&own_parameters);
        let outer_grant = std::mem::take(&mut self.class_grant);
        self.grant_constructible(node);

        let body = node.field("body");
        let is_one_unit = matches!(kind, TypeKind::Enum | TypeKind::Delegate);
        let mut flags = modifiers(node);
        flags.set(Flags::RECORD, node.kind() == "record_declaration");
        let (attributes, attribute_code) = self.attributes_of(node);
        let declaration = TypeDecl {
            name: self.builder.text(&name.identifier()),
            namespace: self.builder.text(namespace),
            outer,
            type_parameters: own_parameters,
            kind,
            flags,
            bases: self.bases(node),
            attributes,
            attribute_code,
            grant: Grant::Mention,
            hash: node.hash_tokens(0, |part| {
                !is_one_unit && (Some(part) == body || is_constructor_part(part) || is_semicolon(node, part))
            }),
            line: node.line(),
            end_line: node.end_line(),
        };
        let index = self.add_type(declaration);
        self.implicit_members(node, index);
        for child in body.into_iter().flat_map(Node::children) {
            if !self.type_declaration(child, namespace, Some(index)) {
                self.member(child, index, None);
            }
        }

        if !self.class_type_parameters.is_empty() {
            self.grant_assigned_members(index);
        }
        let grant = &mut self.builder.unit.types[index as usize].grant;
        *grant = self.class_grant.max(*grant);
        // A nested type can pass on its outer type's parameters.
        self.class_grant = self.class_grant.max(outer_grant);
        self.class_type_parameters.truncate(inherited_parameters);
        self.nesting -= 1;
        true
    }

    fn bases(&mut self, node: Node) -> Vec<Base> {
        let listed = node.child("base_list").into_iter().flat_map(Node::children);
        let mut bases = Vec::new();
        for base in listed.filter(|base| base.kind() != "argument_list") {
            let ty = self.type_of(base);
            self.grant_type_parameters(ty, self.builder.unit.type_ref(ty).grant);
            bases.push(Base { ty, text: self.builder.text(base.last_word()) });
        }
        bases
    }

    fn add_type(&mut self, declaration: TypeDecl) -> u32 {
        let types = &mut self.builder.unit.types;
        let same = |known: &TypeDecl| {
            (known.line, known.name, known.outer, known.hash)
                == (declaration.line, declaration.name, declaration.outer, declaration.hash)
        };
        let is_first_variant = self.variant & 1 == 1;
        let index = if is_first_variant { None } else { types.iter().position(same) }.unwrap_or_else(|| {
            types.push(declaration);
            self.type_variants.push(0);
            types.len() - 1
        });
        self.type_variants[index] |= self.variant;
        index as u32
    }
}

/// The parts of a type's header that belong to its primary constructor.
fn is_constructor_part(part: Node) -> bool {
    matches!(part.kind(), "parameter_list" | "argument_list")
}

/// `class A;` and `class A { }` are one header.
fn is_semicolon(declaration: Node, part: Node) -> bool {
    part.kind() == ";" && declaration.all_children().last() == Some(part)
}

pub fn type_parameters(node: Node) -> Vec<Name> {
    let listed = node.child("type_parameter_list").into_iter().flat_map(Node::children);
    listed.filter_map(|parameter| Some(parameter.field("name")?.name())).collect()
}

pub fn modifiers(node: Node) -> Flags {
    let flag = |modifier: Node| match modifier.text() {
        "static" => Flags::STATIC,
        "const" => Flags::STATIC | Flags::CONST,
        "public" => Flags::PUBLIC,
        "protected" => Flags::PROTECTED,
        "abstract" => Flags::ABSTRACT,
        "virtual" => Flags::VIRTUAL,
        "override" => Flags::OVERRIDE,
        "sealed" => Flags::SEALED,
        "partial" => Flags::PARTIAL,
        "file" => Flags::FILE_LOCAL,
        _ => Flags::empty(),
    };
    node.children_of("modifier").map(flag).collect()
}

/// An error within a body that is closed leaves the declarations around it sound.
fn has_error_outside_bodies(root: Node) -> bool {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let closed = node.all_children().last().is_some_and(|brace| brace.text() == "}") && has_balanced_braces(node);
        match node.kind() {
            "block" if closed => {}
            "arrow_expression_clause" | "attribute_list" if has_balanced_braces(node) => {}
            _ if node.kind() == "ERROR" || !node.all_children().any(Node::is_broken) => return true,
            _ => pending.extend(node.all_children().filter(|child| child.is_broken())),
        }
    }
    false
}

fn has_balanced_braces(node: Node) -> bool {
    let count = |brace: &str| node.descendants().filter(|token| token.kind() == brace && token.text() == brace).count();
    count("{") == count("}")
}
