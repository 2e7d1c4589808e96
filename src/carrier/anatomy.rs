//! What recording needs to know of an assembly, beyond its carrier. It takes no PDB, and so suits woven assemblies too.

use serde::{Deserialize, Serialize};

use crate::formats::carrier::{Carrier, MemberId, TypeId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Anatomy {
    pub name: String,
    /// Without documents and strings.
    pub carrier: Carrier,
    /// One for each of the carrier's types.
    pub types: Vec<TypeDigests>,
    /// One for each row of `MethodDef`.
    pub methods: Vec<Method>,
    /// The index of the entry point in `methods`.
    pub entry_point: Option<u32>,
    /// The assembly that each type from outside is said to come from.
    pub origins: Vec<(TypeId, String)>,
    /// Covers what only describes the assembly: its versions, its key, and attributes such as the title.
    pub identity: u128,
    /// Covers its other attributes, its processor and the types that it forwards.
    pub module: u128,
    pub resources: Vec<(String, u128)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypeDigests {
    /// Its row of `TypeDef`, by which reflection names it.
    pub row: u32,
    /// Covers its flags, bases and attributes.
    pub header: u128,
    pub members: Vec<MemberDigests>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberDigests {
    pub signature: u128,
    pub body: u128,
    /// Its own index in [`Anatomy::methods`]. None for a field.
    pub method: Option<u32>,
    /// The indices of its lambdas, local functions and state machines' methods.
    pub folded: Vec<u32>,
}

/// What one method's own IL does with state. A property counts as a field, and is named by an accessor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Method {
    pub loads: Vec<MemberId>,
    /// Those of `loads` that decide a branch.
    pub tests: Vec<Access>,
    pub stores: Vec<MemberId>,
    /// Those of `stores` that are given something other than null.
    pub sets: Vec<Access>,
    pub stores_element: bool,
    pub calls: Vec<MemberId>,
    /// The methods that it makes delegates of.
    pub delegates: Vec<Target>,
    pub memos: Vec<Memo>,
    /// The fields that it may give a dictionary for memos which it has not just made.
    pub given_dictionaries: Vec<MemberId>,
    pub returns: Returns,
}

/// One call of a method such as `GetOrAdd`, which computes a value only if it does not have it yet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Memo {
    pub callee: MemberId,
    /// The field of the first argument, mostly `this`, whose dictionary it is surely called on.
    pub field: Option<MemberId>,
    /// With `field`, the method of the delegate that was made for this call alone.
    pub factory: Option<Target>,
}

/// The first place in a method's IL where it does something with a state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Access {
    pub state: MemberId,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Member(MemberId),
    /// A lambda or a local function, by its index in [`Anatomy::methods`].
    Folded(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Returns {
    /// Its work is done when it returns.
    #[default]
    Value,
    Task,
    /// With the token of that type.
    ValueTask(u32),
    OtherPromise,
}

/// What a package's assembly may lead to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub name: String,
    pub references: Vec<String>,
    pub native_libraries: Vec<String>,
}
