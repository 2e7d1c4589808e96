//! What follows from naming a member, above all if it turns out to be outside the repository.

use super::{
    Lowering,
    spelling::{Accessor, member_spelling, simple_name},
};
use crate::{
    formats::carrier::{Carrier, MemberId, MemberName, TypeName},
    graph::{
        Facts, Name, names,
        unit::{Call, Grant, Use},
    },
    libraries::{outside, vocabulary},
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
        let (carrier, member) = (self.carrier, self.carrier.member_name(id));
        let (namespace, receiver) = simple_name(carrier, member.owner);
        let (name, accessor) = member_spelling(member);
        let key = Name::of(&member.name).then(&member.overload.to_string());
        let generic_grant =
            match is_plumbing(namespace, receiver) && !matches!(name, "CreateInstance" | "TypeOf" | "As") {
                true => Grant::Mention,
                false => vocabulary::method_grant(receiver, name),
            };
        let arguments = (!member.is_field && accessor == Accessor::None).then_some(member.parameters.len());
        let facts = [false, true].map(|spells_target| {
            facts_of(carrier, member, vocabulary::Reference { receiver, name, arguments, spells_target })
        });
        let call = Call {
            arguments: arguments.map(|count| count.min(usize::from(u8::MAX - 1)) as u8),
            type_arguments: self.type_list(&member.type_arguments),
            grant: generic_grant,
            ..Call::default()
        };
        // A package that no rule knows may read any object that it is given.
        let unknown = if receiver.is_empty() || is_familiar(namespace) { Facts::empty() } else { Facts::READS };
        let [exact, with_text] = facts.map(|facts| Use::Exact {
            of: self.ty(member.owner),
            name: Name::of(name),
            key,
            call: self.builder.call(Call { facts: facts | unknown, ..call }),
        });
        Callee {
            key,
            exact,
            with_text,
            also: self.side_effects(member, generic_grant, facts[0]),
            generic_grant,
            grant: type_grant(namespace, receiver, name),
            binds_delegates: namespace != "System" && takes(carrier, member, "Delegate"),
        }
    }

    fn side_effects(&self, member: &MemberName, grant: Grant, facts: Facts) -> Vec<Use> {
        let (carrier, (namespace, receiver)) = (self.carrier, simple_name(self.carrier, member.owner));
        let mentioned = member.type_arguments.iter().chain([&member.owner, &member.result]);
        let mut uses: Vec<_> = mentioned.map(|&ty| Use::Mention(self.ty(ty))).collect();
        uses.extend(member.type_arguments.iter().map(|&ty| Use::Facts(type_facts(simple_name(carrier, ty).1))));
        // A static method of an outside generic type can do with the type arguments what an instance can.
        if let TypeName::Constructed { generic, arguments } = carrier.type_name(member.owner)
            && !(member.has_this || member.is_field || self.declared.contains(generic))
        {
            let grant = self.builder.unit.type_ref(self.ty(member.owner)).grant;
            uses.extend(arguments.iter().map(|&ty| Use::Give { ty: self.ty(ty), grant }));
        }
        // A mock's own members can call those of its base class, which a carrier does not tell from a virtual call.
        if grant == Grant::Mock || receiver == "Mock" {
            uses.push(Use::Facts(Facts::MOCKS_CALL_BASE));
        }
        let name = member_spelling(member).0;
        // A set-up expression may lead through several members, whose results are then mocks too.
        if receiver == "Mock" && vocabulary::sets_up_mock(receiver, name) {
            uses.push(Use::Facts(Facts::MOCKS_RESULTS));
        }
        uses.extend(vocabulary::reflected_member(receiver, name).map(Use::Spells));
        if binds_late(namespace, receiver) {
            uses.extend([Use::Wild(Name::INDEXER), Use::Facts(Facts::READS | Facts::LISTS_METHODS)]);
        }
        if binds_late(namespace, receiver)
            || receiver == "Expression"
            || facts.intersects(Facts::READS | Facts::LISTS_METHODS)
        {
            uses.extend(OPERATORS.iter().map(|&name| Use::Wild(name)));
        }
        uses
    }
}

/// Whether the generic code of a type only stores and passes values.
pub fn is_plumbing(namespace: &str, name: &str) -> bool {
    let roots = [
        "System.Runtime.CompilerServices",
        "System.Collections",
        "System.Threading",
        "System.Buffers",
        "Microsoft.FSharp.Co",
    ];
    let is_listed = roots.iter().any(|root| namespace.starts_with(root))
        || matches!(
            (namespace, name),
            ("System.Linq", _) | ("System", "MemoryExtensions") | ("System.Linq.Expressions", "Expression")
        );
    is_listed && !matches!(name, "CallSite" | "LazyInitializer" | "ConditionalWeakTable")
}

pub fn is_familiar(namespace: &str) -> bool {
    outside::is_familiar_namespace(namespace)
        || ["Microsoft.FSharp", "Microsoft.VisualBasic"].iter().any(|root| namespace.starts_with(root))
}

/// Whether a parameter is of the type of this name, or is a collection of it.
fn takes(carrier: &Carrier, member: &MemberName, name: &str) -> bool {
    member.parameters.iter().any(|&ty| match carrier.type_name(ty) {
        TypeName::ArrayOf(element) => carrier.spelling(*element).1 == name,
        TypeName::Constructed { arguments, .. } => arguments.iter().any(|&ty| carrier.spelling(ty).1 == name),
        _ => carrier.spelling(ty).1 == name,
    })
}

/// C#'s `dynamic`, and Visual Basic without `Option Strict`.
fn binds_late(namespace: &str, receiver: &str) -> bool {
    namespace == "Microsoft.CSharp.RuntimeBinder"
        || namespace == "Microsoft.VisualBasic.CompilerServices"
            && matches!(receiver, "NewLateBinding" | "LateBinding" | "Versioned")
}

fn facts_of(carrier: &Carrier, member: &MemberName, mut reference: vocabulary::Reference) -> Facts {
    let vocabulary::Reference { receiver, name, .. } = reference;
    // The compiler's expression trees hold the handle of each member, which is a reference already.
    if receiver == "Expression"
        && !takes(carrier, member, "String")
        && !(name == "New" && takes(carrier, member, "Type"))
    {
        return Facts::empty();
    }
    reference.spells_target &= takes(carrier, member, "String");
    let mut facts = vocabulary::member_facts(&reference) | type_facts(receiver);
    // Source knows an extension method by what it is called on.
    if let Some(&first) = member.parameters.first().filter(|_| !member.has_this) {
        facts |=
            vocabulary::member_facts(&vocabulary::Reference { receiver: simple_name(carrier, first).1, ..reference });
    }
    if vocabulary::is_http_call(name) || receiver == "HttpClient" || takes(carrier, member, "HttpClient") {
        facts |= Facts::REQUESTS | vocabulary::DESCRIBES_API;
    }
    if takes(carrier, member, "Type") {
        facts |= vocabulary::facts_with_computed_type(name);
    }
    if facts.contains(Facts::PARSES_COMMAND) {
        facts |= Facts::RUNS_ANY_COMMAND;
    }
    let climbs = matches!(
        (receiver, name),
        ("DirectoryInfo", "Parent") | ("FileInfo", "Directory" | "DirectoryName") | ("Path", "GetDirectoryName")
    );
    facts.set(Facts::LEAVES_OUTPUT, climbs || facts.contains(Facts::LEAVES_OUTPUT));
    // A package that is handed an assembly will look through it.
    let namespace = simple_name(carrier, member.owner).0;
    let in_runtime = namespace.starts_with("System") && receiver != "AssemblyCatalog";
    facts.set(Facts::SCANS, facts.contains(Facts::SCANS) || !in_runtime && takes(carrier, member, "Assembly"));
    // F#'s `%A` prints any object by its properties.
    facts.set(Facts::READS, facts.contains(Facts::READS) || name.starts_with("PrintFormat"));
    // These builders are no hosts, and their `Add` methods set up no package.
    if in_runtime || receiver == "RenderTreeBuilder" {
        facts -= Facts::SETS_UP_PACKAGE;
    }
    widened(facts)
}

pub fn type_facts(name: &str) -> Facts {
    // Blazor's router finds its pages by a scan.
    widened(vocabulary::type_facts(name) | if name == "Router" { Facts::SCANS } else { Facts::empty() })
}

/// What an attribute does whose property of this name is set.
pub fn property_facts(name: &str) -> Facts {
    widened(vocabulary::member_facts(&vocabulary::Reference { name, ..Default::default() }) & Facts::SCANS)
}

/// The rules that guess what a framework will pick out of a scan go by how source is written. Here it may call anything.
fn widened(facts: Facts) -> Facts {
    let scans = facts.intersects(Facts::SCANS | Facts::SETS_UP_PACKAGE | Facts::RENDERS_VIEWS);
    if scans { facts | Facts::SCANS | Facts::LISTS_METHODS } else { facts }
}

/// What a method does with a `Type` that it is given, or called on.
fn type_grant(namespace: &str, receiver: &str, name: &str) -> Grant {
    match (namespace, receiver, name) {
        ("System", "Type", "op_Equality" | "op_Inequality" | "FullName" | "Namespace" | "Assembly") => Grant::Inspect,
        ("System", "Type", _) if name.starts_with("Is") => Grant::Inspect,
        ("System.Reflection", "MemberInfo", "Name") => Grant::Inspect,
        ("System.Linq.Expressions", "Expression", "Parameter" | "Constant" | "Convert" | "TypeIs" | "TypeAs") => {
            Grant::Inspect
        }
        _ => vocabulary::method_grant(receiver, name).max(Grant::Reflect),
    }
}
