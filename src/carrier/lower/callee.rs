//! What follows from naming a member, above all if it turns out to be outside the repository.

use super::{
    Lowering,
    spelling::{Accessor, member_spelling, simple_name},
};
use crate::{
    formats::carrier::{Carrier, MemberId, MemberName, TypeName},
    graph::{
        Fact, Name, names,
        unit::{Call, Grant, Use},
    },
    libraries::{self, Role, compiled},
};

/// What code can reach through syntax alone when it binds at run time.
#[rustfmt::skip]
pub const OPERATORS: &[Name] = names![
    "op_Implicit", "op_Explicit", "op_CheckedExplicit", "op_Equality", "op_Inequality", "op_LessThan", "op_GreaterThan",
    "op_LessThanOrEqual", "op_GreaterThanOrEqual", "op_Addition", "op_Subtraction", "op_Multiply", "op_Division",
    "op_Modulus", "op_Exponent", "op_Concatenate", "op_UnaryNegation", "op_UnaryPlus", "op_LogicalNot", "op_OnesComplement",
    "op_Increment", "op_Decrement", "op_True", "op_False", "op_BitwiseAnd", "op_BitwiseOr", "op_ExclusiveOr", "op_LeftShift",
    "op_RightShift", "op_UnsignedRightShift",
];

/// All that follows from naming a member.
#[derive(Clone)]
pub struct Callee {
    pub key: Name,
    pub exact: Use,
    /// The same, given a string literal, which may spell what it looks for.
    pub with_text: Use,
    pub also: Vec<Use>,
    /// What it does with its type arguments, if it is outside.
    pub generic_grant: Grant,
    /// What it does with a `typeof` that it takes.
    pub grant: Grant,
    /// Whether it takes any delegate, and so must look at the signature to call it.
    pub binds_delegates: bool,
}

impl Lowering<'_> {
    pub fn callee(&mut self, id: MemberId) -> Callee {
        let member = self.carrier.member_name(id);
        let outside = as_outside_member(self.carrier, member);
        let key = Name::of(&member.name).then(&member.overload.to_string());
        let generic_grant = outside.generic_grant();
        let call = Call {
            arguments: outside.arguments.map(|count| count.min(usize::from(u8::MAX - 1)) as u8),
            type_arguments: self.type_list(&member.type_arguments),
            grant: generic_grant,
            ..Call::default()
        };
        let of = self.ty(member.owner);
        let mut exact_use = |is_given_text| Use::Exact {
            of,
            name: Name::of(outside.name),
            key,
            call: self.builder.call(Call { facts: outside.facts(is_given_text), ..call }),
        };
        Callee {
            key,
            exact: exact_use(false),
            with_text: exact_use(true),
            also: self.side_effects(member, &outside, generic_grant),
            generic_grant,
            grant: outside.grant(),
            binds_delegates: outside.binds_delegates(),
        }
    }

    fn side_effects(&self, member: &MemberName, outside: &compiled::Callee, generic_grant: Grant) -> Vec<Use> {
        let carrier = self.carrier;
        let mentioned = member.type_arguments.iter().chain([&member.owner, &member.result]);
        let mut uses: Vec<_> = mentioned.map(|&ty| Use::Mention(self.ty(ty))).collect();
        for &ty in &member.type_arguments {
            uses.push(Use::Facts(compiled::type_facts(simple_name(carrier, ty).1)));
        }
        // A static method of an outside generic type can do with the type arguments what an instance can.
        if let TypeName::Constructed { generic, arguments } = carrier.type_name(member.owner)
            && !(member.has_this || member.is_field || self.declared.contains(generic))
        {
            let grant = self.builder.unit.type_ref(self.ty(member.owner)).grant;
            uses.extend(arguments.iter().map(|&ty| Use::Give { ty: self.ty(ty), grant }));
        }
        let is_of_mock = Role::Mock.fits(outside.owner);
        // A mock's own members can call those of its base class, which a carrier does not tell from a virtual call.
        if generic_grant == Grant::Mock || is_of_mock {
            uses.push(Use::Facts(Fact::MocksCallBase.into()));
        }
        // A set-up expression may lead through several members, whose results are then mocks too.
        if is_of_mock && Role::SetsUpMock.fits_member(outside.owner, outside.name) {
            uses.push(Use::Facts(Fact::MocksResults.into()));
        }
        uses.extend(libraries::member_called_by_name(outside.owner, outside.name).map(Use::Spells));
        if outside.binds_late() {
            uses.extend([Use::Wild(Name::INDEXER), Use::Facts(Fact::Reads | Fact::ListsMethods)]);
        }
        if outside.may_call_operators() {
            uses.extend(OPERATORS.iter().map(|&name| Use::Wild(name)));
        }
        uses
    }
}

/// The member in the terms that the tables of libraries use.
fn as_outside_member<'a>(carrier: &'a Carrier, member: &'a MemberName) -> compiled::Callee<'a> {
    let (namespace, owner) = simple_name(carrier, member.owner);
    let (name, accessor) = member_spelling(member);
    let mut parameter_types = Vec::new();
    for ty in &member.parameters {
        let held = match carrier.type_name(*ty) {
            TypeName::ArrayOf(element) => std::slice::from_ref(element),
            TypeName::Constructed { arguments, .. } => arguments,
            _ => std::slice::from_ref(ty),
        };
        parameter_types.extend(held.iter().map(|&ty| carrier.spelling(ty).1));
    }
    compiled::Callee {
        namespace,
        owner,
        name,
        arguments: (!member.is_field && accessor == Accessor::None).then_some(member.parameters.len()),
        extended: member.parameters.first().filter(|_| !member.has_this).map(|&first| simple_name(carrier, first).1),
        parameter_types,
    }
}
