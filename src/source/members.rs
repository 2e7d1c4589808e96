//! The members of a type.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    attributes::short_name,
    code::Code,
    declarations::{File, modifiers, type_parameters},
    routers::Handler,
    tree::Node,
    types::system_type,
    unread::lost_calls,
};
use crate::{
    graph::{
        Fact, Name,
        unit::{Expr, Flags, Grant, Member, MemberKind, TypeKind, Use},
    },
    libraries::Role,
};

#[derive(Clone, Copy)]
struct Parameter<'a> {
    name: Option<Node<'a>>,
    ty: Option<Node<'a>>,
    /// Absent for a `params` parameter, which the grammar leaves loose in the list.
    node: Option<Node<'a>>,
}

/// A member before its code is read.
struct Draft<'a> {
    member: Member,
    declaration: Node<'a>,
    /// The extension block around it.
    block: Option<Node<'a>>,
    parameters: Vec<Parameter<'a>>,
    ty: Option<Node<'a>>,
    bodies: Vec<Node<'a>>,
}

impl File {
    /// `block` is the extension block around the member, if any.
    pub fn member(&mut self, node: Node, owner: u32, block: Option<Node>) {
        let (kind, name) = match node.kind() {
            "field_declaration" | "event_field_declaration" => return self.fields(node, owner),
            "extension_declaration" => {
                let members = node.child("extension_body").into_iter().flat_map(Node::children);
                return members.for_each(|member| self.member(member, owner, Some(node)));
            }
            "method_declaration" => (MemberKind::Method, None),
            "property_declaration" | "event_declaration" => (MemberKind::Property, None),
            "enum_member_declaration" => (MemberKind::Field, None),
            "indexer_declaration" => (MemberKind::Property, Some("this[]".to_owned())),
            "constructor_declaration" => (MemberKind::Constructor, Some(".ctor".to_owned())),
            "destructor_declaration" => (MemberKind::Finalizer, Some("Finalize".to_owned())),
            "operator_declaration" => {
                (MemberKind::Operator, node.field("operator").map(|token| token.text().to_owned()))
            }
            "conversion_operator_declaration" => (MemberKind::Operator, Some("operator".to_owned())),
            _ => return,
        };
        let name = name.or_else(|| Some(node.field("name")?.identifier().into_owned())).unwrap_or_default();
        let mut draft = self.draft(node, owner, kind, &name);
        draft.ty = node.field("returns").or(node.field("type"));
        (draft.bodies, draft.block) = (bodies(node), block);
        let flags = &mut draft.member.flags;
        flags.set(
            Flags::HAS_BODY,
            draft.bodies.iter().any(|body| body.role() != "value" || body.kind() == "arrow_expression_clause"),
        );
        flags.set(Flags::HAS_INITIALIZER, kind == MemberKind::Property && node.initializer().is_some());
        flags.set(Flags::CONVENTIONAL, kind == MemberKind::Method && Role::CalledByConvention.fits(&name));
        if node.kind() == "enum_member_declaration" {
            *flags = Flags::STATIC | Flags::CONST | Flags::PUBLIC;
        }
        self.method_type_parameters = type_parameters(node);
        flags.set(Flags::GENERIC, !self.method_type_parameters.is_empty());
        if let Some(block) = block {
            *flags |= Flags::STATIC | Flags::EXTENSION | Flags::IN_EXTENSION_BLOCK;
            self.method_type_parameters.extend(type_parameters(block));
            let receiver = block.child("receiver_parameter").unwrap_or(block);
            draft.parameters.insert(
                0,
                Parameter { name: receiver.field("name"), ty: receiver.field("type"), node: Some(receiver) },
            );
            draft.member.signature_hash = block.hash_tokens(0, |part| part.kind() == "extension_body");
        }
        self.complete(draft);
        self.method_type_parameters.clear();
    }

    fn fields(&mut self, node: Node, owner: u32) {
        let Some(declaration) = node.child("variable_declaration") else { return };
        for declarator in declaration.children_of("variable_declarator") {
            let name = declarator.field("name").map(Node::identifier).unwrap_or_default();
            let mut draft = self.draft(node, owner, MemberKind::Field, &name);
            draft.ty = declaration.field("type");
            draft.bodies.extend(declarator.initializer());
            draft.member.flags.set(Flags::HAS_INITIALIZER, !draft.bodies.is_empty() && !draft.member.is(Flags::CONST));
            // A constant is copied into its users, so its value is part of its signature.
            let buffer_size = declarator.child("bracketed_argument_list");
            let is_copied = draft.member.is(Flags::CONST) || buffer_size.is_some();
            draft.member.signature_hash = if is_copied { declarator.hash(0) } else { 0 };
            draft.bodies.extend(buffer_size);
            self.complete(draft);
        }
    }

    /// A delegate's `Invoke`, and a primary constructor with its parameters.
    pub fn implicit_members(&mut self, node: Node, owner: u32) {
        let Some(list) = node.child("parameter_list") else { return };
        let owner_type = &self.builder.unit.types[owner as usize];
        let is_delegate = owner_type.kind == TypeKind::Delegate;
        let is_record = owner_type.flags.contains(Flags::RECORD);
        let (kind, name) =
            if is_delegate { (MemberKind::Method, "Invoke") } else { (MemberKind::Constructor, ".ctor") };
        let mut draft = self.draft(list, owner, kind, name);
        draft.member.flags = Flags::PUBLIC | Flags::HAS_BODY;
        (draft.parameters, draft.ty) = (parameters(Some(list)), node.field("type"));
        let bases = node.child("base_list").into_iter().flat_map(|list| std::iter::once(list).chain(list.children()));
        draft.bodies.extend(bases.filter_map(|base| base.child("argument_list")));
        let captured = if is_delegate { Vec::new() } else { draft.parameters.clone() };
        self.complete(draft);

        for parameter in captured {
            let Some(name) = parameter.name else { continue };
            let kind = if is_record { MemberKind::Property } else { MemberKind::Field };
            let mut draft = self.draft(parameter.node.unwrap_or(name), owner, kind, &name.identifier());
            draft.member.flags = if is_record { Flags::PUBLIC } else { Flags::PRIVATE };
            draft.member.key = draft.member.key.then("<parameter>");
            draft.ty = parameter.ty;
            self.complete(draft);
        }
    }

    /// Top-level statements, as `Program.Main`.
    pub fn entry_point(&mut self, owner: u32, statements: &[Node]) {
        let mut code = Code::new(self);
        code.parameters.push(Name::of("args"));
        code.statements(statements.iter().filter_map(|statement| statement.first()));
        let mut uses = code.uses;
        let handlers = code.handlers;
        for &statement in statements.iter().filter(|statement| statement.is_broken()) {
            uses.extend(self.uses_of_broken(statement));
        }
        uses.extend(lost_calls(statements, &uses, &handlers));
        let member = Member {
            owner,
            name: Name::MAIN,
            key: Name::MAIN,
            text: self.builder.text("Main"),
            flags: Flags::STATIC | Flags::HAS_BODY,
            max_arguments: 1,
            line: statements[0].line(),
            end_line: statements[statements.len() - 1].end_line(),
            ..Member::default()
        };
        self.add_member(member, statements, uses, handlers);
    }

    fn draft<'a>(&mut self, declaration: Node<'a>, owner: u32, kind: MemberKind, name: &str) -> Draft<'a> {
        let mut flags = modifiers(declaration);
        let explicit = declaration.child("explicit_interface_specifier");
        if explicit.is_some() {
            flags |= Flags::EXPLICIT;
        } else if !flags.intersects(Flags::PUBLIC | Flags::PROTECTED) && !declaration.has_modifier("internal") {
            let in_interface = self.builder.unit.types[owner as usize].kind == TypeKind::Interface;
            flags |= if in_interface && !declaration.has_modifier("private") { Flags::PUBLIC } else { Flags::PRIVATE };
        }
        let interface = explicit.map_or(String::new(), |specifier| specifier.hash(0).to_string());
        let member = Member {
            owner,
            name: Name::of(name),
            key: Name::of(name).then(&interface).then(if declaration.has_modifier("checked") { "checked" } else { "" }),
            text: self.builder.text(name),
            kind,
            flags,
            line: declaration.line(),
            end_line: declaration.end_line(),
            ..Member::default()
        };
        Draft {
            member,
            declaration,
            block: None,
            parameters: parameters(declaration.field("parameters")),
            ty: None,
            bodies: Vec::new(),
        }
    }

    fn complete(&mut self, draft: Draft) {
        let Draft { mut member, declaration, block, parameters, ty, bodies } = draft;
        self.method_grant = Grant::Mention;
        let earlier_class_grant = std::mem::take(&mut self.class_grant);
        self.describe_parameters(&mut member, &parameters);
        member.ty = ty.map(|ty| self.type_of(ty));
        let is_static_constructor = member.kind == MemberKind::Constructor && member.is(Flags::STATIC);
        let result = ty.filter(|_| member.kind == MemberKind::Operator).map_or("", Node::text);
        member.key = member
            .key
            .then(result)
            .then(if is_static_constructor { "static" } else { "" })
            .then(&"`".repeat(type_parameters(declaration).len()));
        member.signature_hash = declaration.hash_tokens(member.signature_hash, |part| {
            bodies.contains(&part) || matches!(part.kind(), "variable_declarator" | ";")
        });
        (member.attributes, member.attribute_code) = self.attributes_of(declaration);

        let owner = &self.builder.unit.types[member.owner as usize];
        let mut class_names = owner.bases.iter().map(|base| base.text).chain([owner.name]);
        let leaves_output = member.is(Flags::CAPTURES_FILE)
            && !class_names.any(|name| Role::TestAttributeClass.fits(self.builder.unit.text(name)));
        let mut code = Code::new(self);
        if leaves_output {
            code.add_facts(Fact::LeavesOutput);
        }
        let result = code.signature(member.ty, ty, declaration);
        for parameter in &parameters {
            code.parameter(parameter.name, parameter.ty, parameter.node);
        }
        code.accessor_of_private_member(declaration, &member, result);
        bodies.iter().for_each(|&body| code.body(body, result));
        let mut uses = code.uses;
        let handlers = code.handlers;
        uses.extend(self.imported_arguments.iter().map(|&ty| Use::Give { ty, grant: Grant::Reflect }));
        if declaration.is_broken() {
            uses.extend(self.uses_of_broken(declaration));
        }
        uses.extend(lost_calls(&bodies, &uses, &handlers));

        self.describe_type_parameters(&mut member, declaration, block, &uses);
        self.class_grant = self.class_grant.max(earlier_class_grant);
        let unit = &self.builder.unit;
        let mut signature = member.ty.iter().chain(unit.type_list(member.parameters));
        member.flags.set(Flags::PASSES_DELEGATE, signature.any(|&ty| unit.type_ref(ty).name == Name::of("Delegate")));
        self.add_member(member, &bodies, uses, handlers);
    }

    fn describe_parameters(&mut self, member: &mut Member, parameters: &[Parameter]) {
        let types: Vec<_> = parameters
            .iter()
            .map(|parameter| match parameter.ty {
                Some(ty) => self.type_of(ty),
                None => self.builder.type_ref(system_type("Object")),
            })
            .collect();
        member.parameters = self.builder.type_list(&types);
        let is_params = |parameter: &Parameter| parameter.node.is_none_or(|node| node.has_modifier("params"));
        let is_optional = |parameter: &Parameter| {
            is_params(parameter)
                || parameter.node.is_some_and(|node| {
                    node.initializer().is_some() || attribute_names(node).any(|name| name == "Optional")
                })
        };
        let count = |count: usize| count.min(usize::from(u8::MAX)) as u8;
        member.min_arguments = count(parameters.iter().filter(|parameter| !is_optional(parameter)).count());
        member.max_arguments = if parameters.iter().any(is_params) { u8::MAX } else { count(parameters.len()) };
        for parameter in parameters {
            member.key = parameter
                .ty
                .into_iter()
                .flat_map(|ty| ty.text().split_whitespace())
                .fold(member.key.then(","), Name::then);
            let Some(node) = parameter.node else { continue };
            if ["ref", "out", "in"].iter().any(|modifier| node.has_modifier(modifier)) {
                member.key = member.key.then("&");
            }
            if node.has_modifier("this") {
                member.flags |= Flags::EXTENSION;
            }
            member.flags.extend(attribute_names(node).map(|name| match name {
                "CallerArgumentExpression" => Flags::CAPTURES_ARGUMENT_TEXT,
                "CallerLineNumber" => Flags::CAPTURES_LINE,
                "CallerFilePath" => Flags::CAPTURES_FILE,
                _ => Flags::empty(),
            }));
        }
    }

    fn add_member(&mut self, mut member: Member, bodies: &[Node], uses: Vec<Use>, handlers: Vec<Handler>) {
        let is_handler = |part: Node| handlers.iter().any(|handler| handler.body == Some(part));
        member.body_hash = bodies.iter().fold(0, |hash, body| body.hash_tokens(hash, is_handler));
        let mut layout = 0;
        let mut lines = u64::from(member.line);
        for list in bodies.iter().flat_map(|body| body.descendants()).filter(|part| part.kind() == "argument_list") {
            lines = xxh3_64_with_seed(&list.line().to_le_bytes(), lines);
            // Only short arguments are hashed whole, so that nested calls cost no more than their length.
            let text = list.text().as_bytes();
            layout = xxh3_64_with_seed(&text[..text.len().min(1024)], layout ^ text.len() as u64);
        }
        (member.argument_layout_hash, member.line_hash) = (layout as u32, lines as u32);
        let owner = member.owner;
        let key = member.key;
        let parent = self.keep(member, uses);
        for (ordinal, handler) in handlers.into_iter().enumerate() {
            let member = Member {
                owner,
                name: Name::of("<handler>"),
                key: key.then(&handler.key).then(&ordinal.to_string()),
                text: self.builder.text(&format!("<{}>", handler.key)),
                kind: MemberKind::Handler { parent, router: handler.router, key: self.builder.text(&handler.key) },
                flags: Flags::PRIVATE | Flags::HAS_BODY,
                body_hash: handler.body.map_or(0, |body| body.hash(0)),
                line: handler.site.line(),
                end_line: handler.site.end_line(),
                ..Member::default()
            };
            self.keep(member, handler.uses);
        }
    }

    fn keep(&mut self, member: Member, uses: Vec<Use>) -> u32 {
        let identity = (member.owner, member.key, member.signature_hash, member.body_hash);
        let index = *self.known_members.entry(identity).or_insert_with(|| {
            let code = self.builder.code(uses);
            self.builder.unit.members.push(Member { code, ..member });
            self.builder.unit.members.len() as u32 - 1
        });
        self.builder.unit.members[index as usize].variants |= self.variant;
        index
    }
}

impl Code<'_, '_> {
    /// `[UnsafeAccessor]` reaches the member of its own name, or a constructor of what it returns.
    fn accessor_of_private_member(&mut self, declaration: Node, member: &Member, result: Expr) {
        if attribute_names(declaration).any(|name| name == "UnsafeAccessor") {
            let like = self.file.builder.expr(result);
            self.uses.extend([Use::Spells(member.name), Use::Create { like, arguments: Some(u8::MAX) }]);
        }
    }
}

fn attribute_names<'a>(node: Node<'a>) -> impl Iterator<Item = &'a str> {
    node.children_of("attribute_list").flat_map(|list| list.children_of("attribute")).map(short_name)
}

fn parameters(list: Option<Node>) -> Vec<Parameter> {
    let Some(list) = list else { return Vec::new() };
    let named = list.children_of("parameter").map(|node| Parameter {
        name: node.field("name"),
        ty: node.field("type"),
        node: Some(node),
    });
    let loose = list.field("name").map(|name| Parameter { name: Some(name), ty: list.field("type"), node: None });
    named.chain(loose).collect()
}

fn bodies(declaration: Node) -> Vec<Node> {
    let accessors = declaration.field("accessors").into_iter().flat_map(Node::children);
    let holders = std::iter::once(declaration).chain(accessors).flat_map(Node::children);
    holders.filter(|part| matches!(part.role(), "body" | "value") || part.kind() == "constructor_initializer").collect()
}
