//! What generic types and methods do with their type parameters.

use super::{declarations::File, tree::Node};
use crate::{
    graph::{
        Fact, Name,
        unit::{Flags, Grant, Member, Qualifier, TypeRefId, Use},
    },
    libraries::Role,
};

impl File {
    pub fn is_type_parameter(&self, name: Name) -> bool {
        self.class_type_parameters.contains(&name) || self.method_type_parameters.contains(&name)
    }

    /// Notes that the code does `grant` with each type parameter that `ty` holds.
    pub fn grant_type_parameters(&mut self, ty: TypeRefId, grant: Grant) {
        let ty = self.builder.unit.type_ref(ty);
        if ty.qualifier == Qualifier::Open {
            let of_method = self.method_type_parameters.contains(&ty.name);
            let most = if of_method { &mut self.method_grant } else { &mut self.class_grant };
            *most = grant.max(*most);
        }
        for index in ty.arguments.range() {
            self.grant_type_parameters(self.builder.unit.type_lists[index], grant);
        }
    }

    /// Notes the type parameters that `where T : new()` lets the declaration create. Returns whether there is one.
    pub fn grant_constructible(&mut self, declaration: Node) -> bool {
        let clauses = declaration.children_of("type_parameter_constraints_clause");
        let constructible =
            clauses.filter(|clause| clause.descendants().any(|it| it.kind() == "constructor_constraint"));
        let mut found = false;
        for parameter in constructible.filter_map(Node::first) {
            let ty = self.type_of(parameter);
            self.grant_type_parameters(ty, Grant::Construct);
            found = true;
        }
        found
    }

    /// Sums up a member whose code, `uses`, has just been read. `block` is the extension block around it.
    pub fn describe_type_parameters(
        &mut self,
        member: &mut Member,
        declaration: Node,
        block: Option<Node>,
        uses: &[Use],
    ) {
        let is_constructible =
            self.grant_constructible(declaration) | block.is_some_and(|it| self.grant_constructible(it));
        // A helper that returns a mock looks at constructors to mock the type, not to create it.
        let returns_mock = declaration.field("returns").is_some_and(|ty| Role::Mock.fits(ty.last_word()));
        if self.method_grant == Grant::Construct && returns_mock {
            self.method_grant = Grant::Mock;
        }
        // What an overriding body does with the type argument is not known here.
        let is_open = !member.is(Flags::HAS_BODY) || member.is(Flags::VIRTUAL);
        member.grant = if is_open { self.method_grant.max(Grant::Reflect) } else { self.method_grant };

        let unit = &self.builder.unit;
        let constructs = self.method_grant >= Grant::Construct;
        let mut parameters = declaration.field("parameters").into_iter().flat_map(Node::children);
        let hands_back = parameters.any(|parameter| parameter.has_modifier("out") || parameter.has_modifier("ref"));
        let reflective = Fact::Reads | Fact::Activates | Fact::ListsMethods;
        let reflects = uses.iter().any(|found| {
            unit.facts_of(found).intersects(reflective)
                || found.call().is_some_and(|(name, _)| Role::Deserializer.fits_name(name))
        });
        member.flags.set(Flags::CREATES_TYPE_ARGUMENT, is_constructible || constructs && hands_back);
        member
            .flags
            .set(Flags::REFLECTS_TYPE_PARAMETER, reflects && (constructs || self.class_grant >= Grant::Construct));
    }

    /// `member = new()` creates the type that the member is declared with.
    pub fn grant_assigned_members(&mut self, owner: u32) {
        let members = self.builder.unit.members.iter().rev().take_while(|member| member.owner >= owner);
        let assigned = members.filter(|member| self.assigned_new.contains(&member.name));
        for ty in Vec::from_iter(assigned.filter_map(|member| member.ty)) {
            self.grant_type_parameters(ty, self.builder.unit.type_ref(ty).grant);
        }
    }
}
