//! The layout of the metadata tables.

use Column::{Blob, Coded, Guid, Index, Str, U16, U32};

#[derive(Clone, Copy, Debug)]
pub enum Column {
    U16,
    U32,
    Str,
    Guid,
    Blob,
    Index(Table),
    /// A row of one of several tables, told apart by the low bits.
    Coded(&'static [Table]),
}

macro_rules! tables {
    ($($name:ident = $number:literal $columns:tt)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Table {
            $($name = $number),+
        }

        impl Table {
            pub fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)+
                    _ => None,
                }
            }

            pub(super) fn columns(self) -> &'static [Column] {
                use Table::*;
                match self {
                    $($name => const { &$columns }),+
                }
            }
        }
    };
}

// The pointer and edit-and-continue tables are left out: compilers write neither into an assembly.
tables! {
    Module = 0x00 [U16, Str, Guid, Guid, Guid]
    TypeRef = 0x01 [Coded(&[Module, ModuleRef, AssemblyRef, TypeRef]), Str, Str]
    TypeDef = 0x02 [U32, Str, Str, TYPE, Index(Field), Index(MethodDef)]
    Field = 0x04 [U16, Str, Blob]
    MethodDef = 0x06 [U32, U16, U16, Str, Blob, Index(Param)]
    Param = 0x08 [U16, U16, Str]
    InterfaceImpl = 0x09 [Index(TypeDef), TYPE]
    MemberRef = 0x0a [Coded(&[TypeDef, TypeRef, ModuleRef, MethodDef, TypeSpec]), Str, Blob]
    Constant = 0x0b [U16, Coded(&[Field, Param, Property]), Blob]
    CustomAttribute = 0x0c [Coded(ATTRIBUTED.split_at(22).0), Coded(&[Unused, Unused, MethodDef, MemberRef, Unused]), Blob]
    FieldMarshal = 0x0d [Coded(&[Field, Param]), Blob]
    DeclSecurity = 0x0e [U16, Coded(&[TypeDef, MethodDef, Assembly]), Blob]
    ClassLayout = 0x0f [U16, U32, Index(TypeDef)]
    FieldLayout = 0x10 [U32, Index(Field)]
    StandAloneSig = 0x11 [Blob]
    EventMap = 0x12 [Index(TypeDef), Index(Event)]
    Event = 0x14 [U16, Str, TYPE]
    PropertyMap = 0x15 [Index(TypeDef), Index(Property)]
    Property = 0x17 [U16, Str, Blob]
    MethodSemantics = 0x18 [U16, Index(MethodDef), Coded(&[Event, Property])]
    MethodImpl = 0x19 [Index(TypeDef), METHOD, METHOD]
    ModuleRef = 0x1a [Str]
    TypeSpec = 0x1b [Blob]
    ImplMap = 0x1c [U16, Coded(&[Field, MethodDef]), Str, Index(ModuleRef)]
    FieldRva = 0x1d [U32, Index(Field)]
    Assembly = 0x20 [U32, U16, U16, U16, U16, U32, Blob, Str, Str]
    AssemblyRef = 0x23 [U16, U16, U16, U16, U32, Blob, Str, Str, Blob]
    File = 0x26 [U32, Str, Blob]
    ExportedType = 0x27 [U32, U32, Str, Str, IMPLEMENTATION]
    ManifestResource = 0x28 [U32, U32, Str, IMPLEMENTATION]
    NestedClass = 0x29 [Index(TypeDef), Index(TypeDef)]
    GenericParam = 0x2a [U16, U16, Coded(&[TypeDef, MethodDef]), Str]
    MethodSpec = 0x2b [METHOD, Blob]
    GenericParamConstraint = 0x2c [Index(GenericParam), TYPE]
    Document = 0x30 [Blob, Guid, Blob, Guid]
    MethodDebugInformation = 0x31 [Index(Document), Blob]
    LocalScope = 0x32 [Index(MethodDef), Index(ImportScope), Index(LocalVariable), Index(LocalConstant), U32, U32]
    LocalVariable = 0x33 [U16, U16, Str]
    LocalConstant = 0x34 [Str, Blob]
    ImportScope = 0x35 [Index(ImportScope), Blob]
    StateMachineMethod = 0x36 [Index(MethodDef), Index(MethodDef)]
    CustomDebugInformation = 0x37 [Coded(ATTRIBUTED), Guid, Blob]
    Unused = 0x3f []
}

const TYPE: Column = Coded(&[Table::TypeDef, Table::TypeRef, Table::TypeSpec]);
const METHOD: Column = Coded(&[Table::MethodDef, Table::MemberRef]);
const IMPLEMENTATION: Column = Coded(&[Table::File, Table::AssemblyRef, Table::ExportedType]);

/// What can have custom debug information. The first 22 can have custom attributes.
#[rustfmt::skip]
const ATTRIBUTED: &[Table] = {
    use Table::*;
    &[
        MethodDef, Field, TypeRef, TypeDef, Param, InterfaceImpl, MemberRef, Module, DeclSecurity, Property, Event,
        StandAloneSig, ModuleRef, TypeSpec, Assembly, AssemblyRef, File, ExportedType, ManifestResource, GenericParam,
        GenericParamConstraint, MethodSpec, Document, LocalScope, LocalVariable, LocalConstant, ImportScope,
    ]
};

/// A row of a table. Rows count from 1, and row 0 is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token {
    pub table: Table,
    pub row: u32,
}

impl Table {
    pub fn row(self, row: u32) -> Token {
        Token { table: self, row }
    }
}

impl Token {
    /// From the form in IL: the table's number in the top byte.
    pub fn decode(value: u32) -> Option<Self> {
        Table::from_number(value >> 24).map(|table| table.row(value & 0x00ff_ffff))
    }

    pub fn encode(self) -> u32 {
        (self.table as u32) << 24 | self.row
    }

    pub fn is_nil(self) -> bool {
        self.row == 0
    }
}

/// How many low bits of a coded index name the table.
pub(super) fn tag_bits(tables: &[Table]) -> u32 {
    tables.len().next_power_of_two().trailing_zeros()
}
