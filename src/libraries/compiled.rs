//! What a call in a compiled assembly does.
//!
//! The tables serve source and IL alike. IL adds the namespace and the parameter types of a member, and holds the calls
//! that a compiler writes for expression trees and late binding. It lacks the way in which arguments were written.

use super::{
    Form, Reference, Role, catalog::system_http::DESCRIBES_API, is_familiar_namespace, lookup, member_facts,
    method_grant,
};
use crate::graph::{Fact, Facts, unit::Grant};

/// A member that compiled code names.
pub struct Callee<'a> {
    pub namespace: &'a str,
    /// The simple name of the declaring type.
    pub owner: &'a str,
    pub name: &'a str,
    /// Absent for a field or an accessor.
    pub arguments: Option<usize>,
    /// For a static method, the type of its first parameter, which it may extend.
    pub extended: Option<&'a str>,
    /// The names of the parameters' types. An array or a generic type counts as the types that it holds.
    pub parameter_types: Vec<&'a str>,
}

impl Callee<'_> {
    /// What it does if it is outside the repository. `is_given_text` says that the caller passes a string literal.
    pub fn facts(&self, is_given_text: bool) -> Facts {
        let facts =
            if self.is_written_for_expression_tree() { Facts::empty() } else { self.known_facts(is_given_text) };
        // A package that no table knows may read any object that it is given.
        if self.owner.is_empty() || is_familiar(self.namespace) { facts } else { facts | Fact::Reads }
    }

    /// What it does with its type arguments.
    pub fn generic_grant(&self) -> Grant {
        if stores_values(self.namespace, self.owner) && !matches!(self.name, "CreateInstance" | "TypeOf" | "As") {
            return Grant::Mention;
        }
        method_grant(self.owner, self.name)
    }

    /// What it does with a `Type` that it is given, or is called on.
    pub fn grant(&self) -> Grant {
        let only_describes = match (self.namespace, self.owner) {
            ("System", "Type") => {
                self.name.starts_with("Is")
                    || matches!(self.name, "op_Equality" | "op_Inequality" | "FullName" | "Namespace" | "Assembly")
            }
            ("System.Reflection", "MemberInfo") => self.name == "Name",
            ("System.Linq.Expressions", "Expression") => {
                matches!(self.name, "Parameter" | "Constant" | "Convert" | "TypeIs" | "TypeAs")
            }
            _ => false,
        };
        if only_describes { Grant::Inspect } else { method_grant(self.owner, self.name).max(Grant::Reflect) }
    }

    /// Whether it takes any delegate, and so must look at the delegate's signature to call it.
    pub fn binds_delegates(&self) -> bool {
        self.namespace != "System" && self.takes("Delegate")
    }

    /// Whether it serves C#'s `dynamic`, or Visual Basic without `Option Strict`.
    pub fn binds_late(&self) -> bool {
        self.namespace == "Microsoft.CSharp.RuntimeBinder"
            || self.namespace == "Microsoft.VisualBasic.CompilerServices"
                && matches!(self.owner, "NewLateBinding" | "LateBinding" | "Versioned")
    }

    /// Whether it may look up operators and conversions at run time.
    pub fn may_call_operators(&self) -> bool {
        self.binds_late()
            || self.owner == "Expression"
            || self.known_facts(false).intersects(Fact::Reads | Fact::ListsMethods)
    }

    fn takes(&self, type_name: &str) -> bool {
        self.parameter_types.contains(&type_name)
    }

    /// The compiler builds an expression tree from the handles of members, and each handle is a reference already.
    fn is_written_for_expression_tree(&self) -> bool {
        self.owner == "Expression" && !self.takes("String") && !(self.name == "New" && self.takes("Type"))
    }

    fn known_facts(&self, is_given_text: bool) -> Facts {
        let reference = Reference {
            receiver: self.owner,
            name: self.name,
            arguments: self.arguments,
            spells_target: is_given_text && self.takes("String"),
            takes_computed_type: self.takes("Type"),
            form: Form::Compiled,
        };
        let mut facts = member_facts(&reference) | type_facts(self.owner);
        // The tables know an extension method by what it is called on.
        if let Some(receiver) = self.extended {
            facts |= member_facts(&Reference { receiver, form: Form::NamesOnly, ..reference });
        }
        // A carrier does not tell which string goes to which call, so any URL or command line is possible.
        let holds_client = self.parameter_types.iter().chain([&self.owner]).any(|ty| Role::HttpClient.fits(ty));
        if holds_client || Role::SendsRequest.fits(self.name) {
            facts |= Facts::of(DESCRIBES_API) | Fact::Requests;
        }
        if facts.contains(Fact::ParsesCommand) {
            facts |= Fact::RunsAnyCommand;
        }
        let is_in_class_library = self.namespace.starts_with("System");
        // A package that is handed an assembly will look through it.
        if !is_in_class_library && self.takes("Assembly") {
            facts |= Fact::Scans;
        }
        if is_in_class_library || Role::NoHost.fits(self.owner) {
            facts.remove(Fact::SetsUpPackage);
        }
        widened(facts)
    }
}

/// What an outside type does, for compiled code that names it.
pub fn type_facts(name: &str) -> Facts {
    widened(lookup::facts_of_type(&Reference { form: Form::Compiled, ..Reference::to("", name) }))
}

/// What an outside generic type does with its type arguments.
pub fn type_grant(namespace: &str, name: &str) -> Grant {
    if stores_values(namespace, name) { Grant::Mention } else { lookup::type_grant(name) }
}

/// What an attribute does when its property of this name is set.
pub fn property_facts(name: &str) -> Facts {
    let scans = member_facts(&Reference::to("", name)).contains(Fact::Scans);
    if scans { widened(Fact::Scans.into()) } else { Facts::empty() }
}

pub fn is_familiar(namespace: &str) -> bool {
    is_familiar_namespace(namespace) || Role::LanguageRuntime.fits(namespace)
}

/// Whether the member gives the type arguments of a `Type`, so that any generic type's may be reflected on.
pub fn reads_type_arguments(clr_name: &str) -> bool {
    matches!(clr_name, "GetGenericArguments" | "get_GenericTypeArguments")
}

/// Whether the generic code of a type only stores and passes values.
fn stores_values(namespace: &str, name: &str) -> bool {
    let is_listed = Role::StoresValues.fits(namespace)
        || matches!(
            (namespace, name),
            ("System.Linq", _) | ("System", "MemoryExtensions") | ("System.Linq.Expressions", "Expression")
        );
    is_listed && !matches!(name, "CallSite" | "LazyInitializer" | "ConditionalWeakTable")
}

/// The rules that guess what a framework picks out of a scan go by how source is written. In compiled code, whoever
/// scans may call any method.
fn widened(facts: Facts) -> Facts {
    let scans = facts.intersects(Fact::Scans | Fact::SetsUpPackage | Fact::RendersViews);
    if scans { facts | Fact::Scans | Fact::ListsMethods } else { facts }
}
