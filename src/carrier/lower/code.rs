//! What the code and the attributes of a compiled member refer to.

use super::{
    Lowering,
    callee::OPERATORS,
    spelling::{member_spelling, simple_name},
};
use crate::{
    formats::carrier::{Attribute, Carrier, CompiledMember, MemberId, Reference, TypeId, TypeName, Value},
    graph::{
        Fact, Name,
        unit::{self, Argument, Expr, Grant, Qualifier, Span, TypeRef, Use},
    },
    libraries::{
        self, Role,
        compiled::{property_facts, type_facts},
        reflection::SpelledName,
    },
};

/// Longer strings are data, and not names or paths.
const LONGEST_TEXT: usize = 200;

impl Lowering<'_> {
    pub fn code(&mut self, member: &CompiledMember) -> Span {
        let name = self.carrier.member_name(member.name);
        // A field holds a struct or an enum that no code need create, and reflection can create any type of a signature.
        let signature = name.parameters.iter().chain([&name.result]);
        let mut uses: Vec<Use> = signature.map(|&ty| Use::Mention(self.ty(ty))).collect();
        for reference in &member.references {
            match *reference {
                Reference::Member(id) => self.refer(id, false, &mut uses),
                Reference::MemberWithText(id) => self.refer(id, true, &mut uses),
                Reference::Creates(ty) => {
                    uses.push(Use::Create { like: self.builder.expr(Expr::Typed(self.ty(ty))), arguments: None })
                }
                Reference::Mentions(ty) => uses.push(Use::Mention(self.ty(ty))),
                Reference::TypeOf(ty, _) | Reference::InDelegate(ty) => {
                    uses.push(Use::Give { ty: self.ty(ty), grant: self.grant_of(*reference, member) });
                }
                Reference::Text(text) => self.text(self.carrier.text(text), &mut uses),
                Reference::SourcePath => uses.push(Use::Facts(Fact::LeavesOutput.into())),
            }
        }
        self.implied_by_attributes(member, &mut uses);
        let unit = &self.builder.unit;
        let cuts = |reference: &Reference| match *reference {
            Reference::Member(id) | Reference::MemberWithText(id) => {
                Role::CutsText.fits(&self.carrier.member_name(id).name)
            }
            _ => false,
        };
        if uses.iter().any(|found| unit.facts_of(found).contains(Fact::LocatesOutput))
            && member.references.iter().any(cuts)
        {
            uses.push(Use::Facts(Fact::LeavesOutput.into()));
        }
        self.builder.code(uses)
    }

    /// What may be done with the type of a `typeof`, or with one in a delegate's signature.
    pub fn grant_of(&self, reference: Reference, member: &CompiledMember) -> Grant {
        let mut called = member.references.iter().filter_map(|reference| match reference {
            Reference::Member(id) | Reference::MemberWithText(id) => Some(&self.callees[id.0 as usize]),
            _ => None,
        });
        match reference {
            Reference::TypeOf(_, Some(taker)) => self.callees[taker.0 as usize].grant,
            // It is stored or passed among other values, and so may go to any method that is called here.
            Reference::TypeOf(_, None) => called.map(|callee| callee.grant).fold(Grant::Reflect, Grant::max),
            _ if called.any(|callee| callee.binds_delegates) => Grant::Reflect,
            _ => Grant::Mention,
        }
    }

    fn implied_by_attributes(&mut self, member: &CompiledMember, uses: &mut Vec<Use>) {
        let carrier = self.carrier;
        let name = carrier.member_name(member.name);
        for attribute in member.attributes.iter().filter(|attribute| !attribute.inner) {
            match simple_name(carrier, carrier.member_name(attribute.constructor).owner) {
                // The runtime writes the body, which reaches a private member of the same name or of the attribute's.
                (_, "UnsafeAccessorAttribute") => {
                    uses.extend([
                        Use::Wild(Name::of(member_spelling(name).0)),
                        Use::Give { ty: self.ty(name.result), grant: Grant::Invoke },
                    ]);
                    uses.extend(name.parameters.first().map(|&ty| Use::Give { ty: self.ty(ty), grant: Grant::Invoke }));
                }
                // A test framework converts the values of a data row to the types of the parameters.
                (namespace, _) if !namespace.starts_with("System") && !name.parameters.is_empty() => {
                    uses.extend(OPERATORS[..2].iter().map(|&name| Use::Wild(name)));
                }
                _ => {}
            }
        }
    }

    fn refer(&self, id: MemberId, with_text: bool, uses: &mut Vec<Use>) {
        let callee = &self.callees[id.0 as usize];
        uses.push(if with_text { callee.with_text } else { callee.exact });
        uses.extend(&callee.also);
    }

    fn text(&mut self, text: &str, uses: &mut Vec<Use>) {
        if text.len() > LONGEST_TEXT {
            return;
        }
        uses.extend([Use::Facts(libraries::text_facts(text)), Use::Text(self.builder.text(text))]);
        let Some(spelled) = SpelledName::parse(text) else { return };
        uses.extend(spelled.members().map(Use::Spells));
        let ty = self.builder.type_ref(spelled.type_ref());
        uses.push(Use::Give { ty, grant: Grant::Reflect });
    }

    /// The rows of a declaration's own attributes, and the code of those and of its inner ones.
    pub fn attributes(&mut self, attributes: &[Attribute]) -> (Span, Span) {
        let start = self.builder.unit.attributes.len();
        let mut uses = Vec::new();
        for attribute in attributes {
            if !attribute.inner {
                let row = self.attribute_row(attribute);
                self.builder.unit.attributes.push(row);
            }
            self.attribute_code(attribute, &mut uses);
        }
        (Span::between(start, self.builder.unit.attributes.len()), self.builder.code(uses))
    }

    fn attribute_row(&mut self, attribute: &Attribute) -> unit::Attribute {
        let carrier = self.carrier;
        let owner = carrier.member_name(attribute.constructor).owner;
        let is_explicit = |pair: &[Value]| matches!(*pair, [Value::Name(name), Value::Number(1)] if Role::ExplicitProperty.fits(carrier.text(name)));
        let is_order =
            |value: &Value| matches!(*value, Value::Name(name) if Role::OrderProperty.fits(carrier.text(name)));
        let mut positional = attribute.arguments.iter().take_while(|value| !matches!(value, Value::Name(_)));
        let mut next_argument = || match positional.next() {
            None => Argument::Absent,
            Some(&Value::Text(text)) => Argument::Literal(self.builder.text(carrier.text(text))),
            Some(_) => Argument::Other,
        };
        let argument = next_argument();
        let second_argument = next_argument();
        unit::Attribute {
            ty: self.ty(owner),
            name: self.builder.text(attribute_name(carrier, owner)),
            argument,
            second_argument,
            explicit: attribute.arguments.windows(2).any(is_explicit),
            ordered: attribute.arguments.iter().any(is_order),
            // The declaration's own hash covers its attributes.
            hash: 0,
        }
    }

    fn attribute_code(&mut self, attribute: &Attribute, uses: &mut Vec<Use>) {
        let carrier = self.carrier;
        let owner = carrier.member_name(attribute.constructor).owner;
        let like = self.builder.expr(Expr::Typed(self.ty(owner)));
        uses.push(Use::Create { like, arguments: Some(u8::MAX) });
        uses.push(Use::Facts(type_facts(attribute_name(carrier, owner))));
        if let TypeName::Constructed { arguments, .. } = carrier.type_name(owner) {
            uses.extend(arguments.iter().map(|&ty| Use::Give { ty: self.ty(ty), grant: Grant::Reflect }));
        }
        for value in &attribute.arguments {
            match *value {
                Value::Name(name) => uses.extend([
                    Use::Spells(Name::of(carrier.text(name))),
                    Use::Facts(property_facts(carrier.text(name))),
                ]),
                Value::Text(text) => self.text(carrier.text(text), uses),
                Value::Type(ty) => uses.push(Use::Give { ty: self.ty(ty), grant: Grant::Reflect }),
                Value::Number(_) | Value::Null => {}
            }
        }
    }

    /// Adds the row of an attribute that the source would have, and that the assembly shows in another way.
    pub fn implied_attribute(&mut self, namespace: &str, name: &str) -> Span {
        let qualifier = Qualifier::Exact(Name::of(namespace));
        let ty = TypeRef::simple(Name::of(&format!("{name}Attribute")), 0, qualifier);
        let ty = self.builder.type_ref(ty);
        let name = self.builder.text(name);
        self.builder.unit.attributes.push(unit::Attribute {
            ty,
            name,
            argument: Argument::Absent,
            second_argument: Argument::Absent,
            explicit: false,
            ordered: false,
            hash: 0,
        });
        Span { start: self.builder.unit.attributes.len() as u32 - 1, len: 1 }
    }
}

fn attribute_name(carrier: &Carrier, ty: TypeId) -> &str {
    let name = simple_name(carrier, ty).1;
    name.strip_suffix("Attribute").unwrap_or(name)
}
