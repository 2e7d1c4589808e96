//! What a front end makes of one source file or one assembly: declarations, and what their code refers to.
//!
//! A unit is a few flat tables, so that thousands load from the cache in milliseconds. Nothing in it is resolved:
//! it depends on its own file alone.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

use super::{Facts, Name};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// Read from IL. Every call is spelled out, so the rules that stand in for the compiler do not apply.
    pub compiled: bool,
    /// Text outside any body did not parse, so declarations may be missing.
    pub in_doubt: bool,
    pub imports: Vec<Import>,
    /// The first words of dotted names, which may be a package's namespaces.
    pub qualifiers: Vec<Name>,
    /// Covers what changes the meaning of every declaration here: usings, `#define`, `#nullable`.
    pub scope_hash: u64,
    /// Covers the documentation comments, and what they stand before. Absent if there is none.
    pub documentation_hash: Option<u64>,
    /// An outer type comes before the types in it.
    pub types: Vec<TypeDecl>,
    pub members: Vec<Member>,
    pub assembly_attributes: Span,
    /// The code of the assembly attributes; in a unit in doubt, also every name in the file.
    pub assembly_code: Span,
    /// What C# that a target writes may use. Any test that loads the assembly may run it.
    pub written_code: Span,
    /// The capitalised words of strings too long to keep. A source generator's templates name code with them.
    pub long_text_words: Vec<Name>,
    /// The capitalised words of the project's `AdditionalFiles`, if it runs a generator of the repository.
    pub generator_input_words: Vec<Name>,
    /// The environment variables that its code reads by a literal name.
    pub variables: Vec<Name>,
    /// Whether a string declares a partial type whose name is computed.
    pub computes_partial_type: bool,
    /// The types and extension methods that its strings declare. [`Name::EMPTY`] stands for a name that is computed.
    pub template_declarations: Vec<Name>,
    /// All the facts of all the code here.
    pub facts: Facts,
    pub uses: Vec<Use>,
    pub calls: Vec<Call>,
    pub exprs: Vec<Expr>,
    pub type_refs: Vec<TypeRef>,
    pub type_lists: Vec<TypeRefId>,
    pub attributes: Vec<Attribute>,
    pub strings: String,
}

/// A run of entries in one of a unit's tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

/// A run of `Unit::strings`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text(pub Span);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TypeRefId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExprId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    pub global: bool,
    pub kind: ImportKind,
    /// Tells one directive from another.
    pub hash: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImportKind {
    /// `familiar` says that what this outside namespace does with objects is known.
    Namespace {
        name: Name,
        familiar: bool,
    },
    Static(TypeRefId),
    Alias {
        name: Name,
        target: TypeRefId,
    },
}

/// One part of a type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeDecl {
    /// Without the arity.
    pub name: Text,
    /// Dotted. A nested type repeats its outer type's.
    pub namespace: Text,
    /// An index into `Unit::types`.
    pub outer: Option<u32>,
    /// Its own, without those of outer types.
    pub type_parameters: Vec<Name>,
    pub kind: TypeKind,
    pub flags: Flags,
    pub bases: Vec<Base>,
    pub attributes: Span,
    /// The code of its attributes.
    pub attribute_code: Span,
    /// The most that it does with its type arguments.
    pub grant: Grant,
    /// Covers the header, and all of an enum or a delegate.
    pub hash: u64,
    pub line: u32,
    pub end_line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub ty: TypeRefId,
    /// The simple name.
    pub text: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeKind {
    #[default]
    Class,
    Struct,
    Interface,
    Enum,
    /// Its signature is a member named `Invoke`.
    Delegate,
    /// The class that a Razor file compiles to.
    Markup,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// An index into `Unit::types`.
    pub owner: u32,
    /// As calls spell it: `.ctor`, `this[]`, a property without `get_`, an explicit implementation without its interface.
    pub name: Name,
    pub text: Text,
    /// Tells it from its overloads.
    pub key: Name,
    pub kind: MemberKind,
    pub flags: Flags,
    /// The type of a field or property; what a method returns.
    pub ty: Option<TypeRefId>,
    /// In `Unit::type_lists`. An extension's receiver comes first.
    pub parameters: Span,
    /// How many arguments a call can have, an extension's receiver included. `u8::MAX` is no limit.
    pub min_arguments: u8,
    pub max_arguments: u8,
    /// The most that it does with its own type arguments.
    pub grant: Grant,
    pub attributes: Span,
    /// The code of its attributes and of those on its parameters.
    pub attribute_code: Span,
    pub code: Span,
    pub signature_hash: u64,
    pub body_hash: u64,
    /// Covers the arguments of its calls as they are written, which `CallerArgumentExpression` captures.
    pub argument_layout_hash: u32,
    /// Covers the line of each call, which `CallerLineNumber` captures.
    pub line_hash: u32,
    /// One bit for each set of preprocessor symbols under which it has this form.
    pub variants: u32,
    pub line: u32,
    pub end_line: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberKind {
    #[default]
    Method,
    /// Static too.
    Constructor,
    Finalizer,
    /// Also a conversion.
    Operator,
    /// Also an indexer, or an event with accessors.
    Property,
    Field,
    /// Code that the member at index `parent` hands to a router, which runs it when `key` is asked for.
    Handler {
        parent: u32,
        router: Router,
        key: Text,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Router {
    Http,
    Cli,
}

/// What modifiers and shape say of a type or member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(u32);

bitflags! {
    impl Flags: u32 {
        const STATIC = 1;
        const PRIVATE = 1 << 1;
        const PUBLIC = 1 << 2;
        const PROTECTED = 1 << 3;
        const ABSTRACT = 1 << 4;
        const VIRTUAL = 1 << 5;
        const OVERRIDE = 1 << 6;
        const SEALED = 1 << 7;
        const PARTIAL = 1 << 8;
        const CONST = 1 << 9;
        const RECORD = 1 << 10;
        /// A `file` type.
        const FILE_LOCAL = 1 << 11;
        /// An explicit implementation of an interface member.
        const EXPLICIT = 1 << 12;
        /// An extension method, or a member of an extension block.
        const EXTENSION = 1 << 13;
        const HAS_BODY = 1 << 14;
        const HAS_INITIALIZER = 1 << 15;
        const GENERIC = 1 << 16;
        /// It can create a type argument, which a call may leave to inference.
        const CREATES_TYPE_ARGUMENT = 1 << 17;
        /// Frameworks find methods of this name by convention.
        const CONVENTIONAL = 1 << 18;
        const CAPTURES_ARGUMENT_TEXT = 1 << 19;
        const CAPTURES_LINE = 1 << 20;
        const CAPTURES_FILE = 1 << 21;
        /// Missing under some set of preprocessor symbols.
        const CONDITIONAL = 1 << 22;
        /// A member of an extension block, whose calls do not count the receiver.
        const IN_EXTENSION_BLOCK = 1 << 23;
        /// It hands a type parameter, its own or its class's, to reflective code.
        const REFLECTS_TYPE_PARAMETER = 1 << 24;
        /// It takes or gives any `Delegate`, whose arguments a router may create.
        const PASSES_DELEGATE = 1 << 25;
        /// Markup that declares tests.
        const HOLDS_TESTS = 1 << 26;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    /// Spelled with the `Attribute` suffix.
    pub ty: TypeRefId,
    /// The simple name without the suffix.
    pub name: Text,
    pub argument: Argument,
    pub second_argument: Argument,
    /// Whether a named argument keeps the test that it marks out of a run that does not ask for it.
    pub explicit: bool,
    /// Whether a named argument gives the test that it marks a place in an order.
    pub ordered: bool,
    /// Covers its tokens.
    pub hash: u64,
}

/// A positional argument of an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    Absent,
    Literal(Text),
    /// The last identifier of a name, as in `HookType.Assembly`.
    Named(Name),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeRef {
    /// Without the arity. A built-in type goes by its CLR name, such as `Int32`.
    pub name: Name,
    pub qualifier: Qualifier,
    pub arity: u8,
    /// In `Unit::type_lists`. Empty for an open generic type.
    pub arguments: Span,
    /// What creating this type, or deriving from it, does with `arguments` if it is an outside type.
    pub grant: Grant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Qualifier {
    None,
    /// The identifier before the last dot.
    Last(Name),
    /// The whole dotted name of the namespace and outer types, without arities.
    Exact(Name),
    /// A type parameter or `dynamic`: any type.
    Open,
}

/// What code that receives a type, as a type argument or a `Type`, can do with it. Ordered from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Grant {
    #[default]
    Mention,
    /// Look at its declarations.
    Inspect,
    /// Look at its declarations, and at those of its properties' types.
    Survey,
    /// Ask a container for the classes that serve it, such as its handlers or validators.
    Request,
    /// Make a proxy whose overridable members do nothing.
    Mock,
    /// Run a constructor, with arguments made the same way.
    Construct,
    /// Create and read it, and the types of its properties.
    Reflect,
    /// Also call any of its methods.
    Invoke,
}

/// As much of an expression as it takes to find its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Unknown,
    This,
    Base,
    /// A value of a type that is written out.
    Typed(TypeRefId),
    /// `typeof(T)`.
    TypeOf(TypeRefId),
    /// A member in scope, a type or a namespace.
    Name {
        name: Name,
        arity: u8,
    },
    Member {
        of: ExprId,
        name: Name,
        arity: u8,
    },
    /// What calling a `Name` or `Member` returns.
    Result(ExprId),
    Awaited(ExprId),
    /// What `foreach` yields.
    Element(ExprId),
}

/// One thing that code refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Use {
    /// A simple name: a member in scope, or a type.
    Name {
        name: Name,
        call: CallId,
    },
    Member {
        of: ExprId,
        name: Name,
        call: CallId,
    },
    /// A member that the compiler chose. A constructor does not create its type: add `Create`.
    Exact {
        of: TypeRefId,
        name: Name,
        key: Name,
        call: CallId,
    },
    /// A method that is handed to a router, which looks at its signature, and if it `binds` creates its arguments.
    Registers {
        of: ExprId,
        name: Name,
        binds: bool,
    },
    Mention(TypeRefId),
    /// An attribute's name as it is written, which is its class's if that lacks the suffix.
    Attribute(TypeRefId),
    /// Creates the type of `like`. With `arguments` absent, another use names the constructor; `u8::MAX` is any.
    Create {
        like: ExprId,
        arguments: Option<u8>,
    },
    /// A collection expression that takes the type of `like`.
    Collect {
        like: ExprId,
    },
    /// Outside code sets the properties of this object, and creates their values.
    Fill {
        like: ExprId,
    },
    /// A field or property that is assigned, or whose object is changed.
    Writes(ExprId),
    /// An operator token, which an extension block may define.
    Operator(Name),
    Give {
        ty: TypeRefId,
        grant: Grant,
    },
    /// A string that spells the name of a member.
    Spells(Name),
    /// A name in text that was not understood: it may be any type or member.
    Wild(Name),
    Text(Text),
    /// A constant URL that an HTTP client asks for.
    Request(Text),
    /// Another name for some command of a command line.
    CommandAlias(Text),
    Facts(Facts),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// Absent where the name is not invoked.
    pub arguments: Option<u8>,
    /// In `Unit::type_lists`: the types of the leading arguments, as far as they are plain to see.
    pub argument_types: Span,
    pub form: ArgumentForm,
    /// It is computed with, so it is no method group.
    pub is_operand: bool,
    /// In `Unit::type_lists`.
    pub type_arguments: Span,
    /// What an outside member of this name does with the type arguments.
    pub grant: Grant,
    /// What an outside member of this name does.
    pub facts: Facts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ArgumentForm {
    /// Literals, and collections of them.
    Constant,
    /// Those, and the calling member's own parameters.
    Forwarded,
    #[default]
    Computed,
}

impl Span {
    pub fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

impl Unit {
    pub fn text(&self, text: Text) -> &str {
        &self.strings[text.0.range()]
    }

    pub fn code(&self, span: Span) -> &[Use] {
        &self.uses[span.range()]
    }

    /// The string literals among these uses.
    pub fn texts_in<'u>(&'u self, uses: &'u [Use]) -> impl Iterator<Item = &'u str> {
        uses.iter().filter_map(|found| if let Use::Text(text) = *found { Some(self.text(text)) } else { None })
    }

    pub fn type_list(&self, span: Span) -> &[TypeRefId] {
        &self.type_lists[span.range()]
    }

    pub fn attribute_list(&self, span: Span) -> &[Attribute] {
        &self.attributes[span.range()]
    }

    pub fn type_ref(&self, id: TypeRefId) -> TypeRef {
        self.type_refs[id.0 as usize]
    }

    pub fn holds_type_parameter(&self, id: TypeRefId) -> bool {
        let ty = self.type_ref(id);
        ty.qualifier == Qualifier::Open || self.type_list(ty.arguments).iter().any(|&ty| self.holds_type_parameter(ty))
    }

    pub fn expr(&self, id: ExprId) -> Expr {
        self.exprs[id.0 as usize]
    }

    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.0 as usize]
    }

    pub fn facts_of(&self, found: &Use) -> Facts {
        match found {
            Use::Facts(facts) => *facts,
            _ => found.call().map_or(Facts::empty(), |(_, call)| self.call(call).facts),
        }
    }
}

impl TypeRef {
    /// A reference whose type arguments, if any, are not recorded.
    pub fn simple(name: Name, arity: u8, qualifier: Qualifier) -> Self {
        Self { name, qualifier, arity, arguments: Span::default(), grant: Grant::Mention }
    }
}

impl Member {
    pub fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn takes(&self, arguments: u8) -> bool {
        (self.min_arguments..=self.max_arguments).contains(&arguments)
    }
}

impl Use {
    /// The name and the call, if this refers to a member.
    pub fn call(&self) -> Option<(Name, CallId)> {
        match self {
            Self::Name { name, call } | Self::Member { name, call, .. } | Self::Exact { name, call, .. } => {
                Some((*name, *call))
            }
            _ => None,
        }
    }
}
