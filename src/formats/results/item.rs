//! The things that a test's outcome can depend on.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Item {
    /// Its signature, and its code with that of its lambdas.
    Member {
        ty: TypeKey,
        name: String,
        overload: u64,
    },
    /// What decides how an instance behaves: its bases, attributes, fields and virtual methods.
    Shape(TypeKey),
    /// All that reflection shows of it.
    Declarations(TypeKey),
    /// The code that writes a static field or property.
    Writers {
        ty: TypeKey,
        name: String,
    },
    /// The code that sets something for the whole process.
    ProcessSettings,
    /// The declarations of whatever types have this full name.
    TypeNamed(String),
    Assembly(String, Part),
    /// The attributes and hooks by which a test framework finds what to run around the tests.
    SetUp,
    Resource {
        assembly: String,
        name: String,
    },
    /// The resources that a resource manager falls back through. The language is `*` for all.
    Translation {
        base_name: String,
        language: String,
    },
    File(Place),
    /// Whether there is a file, a folder or nothing.
    Presence(Place),
    Listing(Place),
    Variable(String),
    AllVariables,
    /// The machine and its runtimes, how the runner is started, and which assemblies lie in the output folder.
    Conditions,
    /// Every assembly of the repository, to the byte, and so its line numbers.
    AllCode,
    /// Every file but source code. It stands for what native code may read.
    AllData,
    /// Every file and variable. It stands for what cannot be traced.
    Everything,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TypeKey {
    pub assembly: String,
    /// As the runtime spells it, with its namespace.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    /// What bears on all its code: its attributes, and whether it has a module initializer.
    Module,
    Identity,
    Declarations,
    ResourceNames,
}

/// A path that means the same in every checkout, with `/` between its parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Place {
    /// From the folder of the test assembly.
    Output(String),
    Workspace(String),
    Absolute(String),
}

impl Item {
    pub fn is_in_workspace(&self) -> bool {
        matches!(self, Self::File(place) | Self::Presence(place) | Self::Listing(place) if matches!(place, Place::Workspace(_)))
    }

    /// Whether the repository's assemblies alone decide its digest.
    pub fn is_code(&self) -> bool {
        use Item::*;
        matches!(
            self,
            Member { .. }
                | Shape(_)
                | Declarations(_)
                | Writers { .. }
                | ProcessSettings
                | TypeNamed(_)
                | Assembly(..)
                | SetUp
                | Resource { .. }
        )
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member { ty, name, .. } => write!(f, "{}.{}", ty.name, name.trim_start_matches('.')),
            Self::Shape(ty) => write!(f, "the bases, fields or virtual methods of {}", ty.name),
            Self::Declarations(ty) => write!(f, "the declarations of {}", ty.name),
            Self::Writers { ty, name } => write!(f, "the code that writes {}.{name}", ty.name),
            Self::ProcessSettings => write!(f, "the code that sets variables, culture or console for the process"),
            Self::TypeNamed(name) => write!(f, "the type that is looked up as {name}"),
            Self::Assembly(name, Part::Module) => write!(f, "the attributes of assembly {name}"),
            Self::Assembly(name, Part::Identity) => write!(f, "the version or description of assembly {name}"),
            Self::Assembly(name, Part::Declarations) => write!(f, "the declarations of assembly {name}"),
            Self::Assembly(name, Part::ResourceNames) => write!(f, "the list of resources of assembly {name}"),
            Self::SetUp => write!(f, "the fixtures and hooks of the test project"),
            Self::Resource { assembly, name } => write!(f, "the resource {name} of {assembly}"),
            Self::Translation { base_name, language } => write!(f, "the resources {base_name} for \"{language}\""),
            Self::File(place) => write!(f, "the file {place}"),
            Self::Presence(place) => write!(f, "the presence of {place}"),
            Self::Listing(place) => write!(f, "the list of files in {place}"),
            Self::Variable(name) => write!(f, "the variable {name}"),
            Self::AllVariables => write!(f, "the environment, all of which it reads"),
            Self::Conditions => write!(f, "the runtime, the runner's settings or the set of assemblies"),
            Self::AllCode => write!(f, "some code, and the test reads line numbers, as from a stack trace"),
            Self::AllData => write!(f, "a data file, which its native code may read"),
            Self::Everything => write!(f, "something in the checkout or the environment; this test cannot be traced"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output(path) if path.is_empty() => write!(f, "the output folder"),
            Self::Output(path) => write!(f, "{path} in the output folder"),
            Self::Workspace(path) if path.is_empty() => write!(f, "the workspace"),
            Self::Workspace(path) | Self::Absolute(path) => write!(f, "{path}"),
        }
    }
}
