//! Signatures of methods, fields, properties, local variables and constructed types.

use super::{Cursor, Malformed, Parsed, Table, Token};

const DEEPEST: u32 = 100;
const FIELD: u8 = 6;
const LOCALS: u8 = 7;
const TYPE_ARGUMENTS: u8 = 10;
const GENERIC: u8 = 0x10;
const SENTINEL: u8 = 0x41;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// The element type's code: 0x01 is void, 0x08 int32, 0x0e string, 0x1c object.
    Primitive(u8),
    /// With its type arguments, if it is generic.
    Named(Token, Vec<Type>),
    TypeParameter(u32),
    MethodParameter(u32),
    /// With its rank, which is 0 for the usual array of one dimension.
    Array(Box<Type>, u32),
    Pointer(Box<Type>),
    ByRef(Box<Type>),
    Pinned(Box<Type>),
    Modified {
        required: bool,
        modifier: Token,
        inner: Box<Type>,
    },
    Function(Signature),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The kind of signature, the calling convention, and whether there is a `this`.
    pub header: u8,
    pub generic_count: u32,
    /// The return type and then the parameters; a field's type; local variables; or type arguments.
    pub types: Vec<Type>,
}

impl Signature {
    pub fn parse(blob: &[u8]) -> Parsed<Self> {
        Self::read(&mut Cursor(blob), 0)
    }

    pub fn is_field(&self) -> bool {
        self.header & 0x0f == FIELD
    }

    fn read(cursor: &mut Cursor, depth: u32) -> Parsed<Self> {
        let header = cursor.u8()?;
        let generic_count = if header & GENERIC == 0 { 0 } else { cursor.compressed()? };
        let count = match header & 0x0f {
            FIELD => 1,
            LOCALS | TYPE_ARGUMENTS => cursor.compressed()?,
            _ => cursor.compressed()? + 1,
        };
        Ok(Self { header, generic_count, types: read_types(cursor, count, depth)? })
    }
}

impl Type {
    /// From the blob of a row of `TypeSpec`.
    pub fn parse(blob: &[u8]) -> Parsed<Self> {
        Self::read(&mut Cursor(blob), 0)
    }

    fn read(cursor: &mut Cursor, depth: u32) -> Parsed<Self> {
        if depth > DEEPEST {
            return Err(Malformed("a signature is nested too deeply"));
        }
        let inner = |cursor: &mut Cursor| Self::read(cursor, depth + 1).map(Box::new);
        Ok(match cursor.u8()? {
            code @ (0x01..=0x0e | 0x16 | 0x18 | 0x19 | 0x1c) => Self::Primitive(code),
            0x0f => Self::Pointer(inner(cursor)?),
            0x10 => Self::ByRef(inner(cursor)?),
            0x11 | 0x12 => Self::Named(read_token(cursor)?, Vec::new()),
            0x13 => Self::TypeParameter(cursor.compressed()?),
            0x14 => Self::Array(inner(cursor)?, read_rank(cursor)?),
            0x15 => {
                let _ = cursor.u8()?;
                let generic = read_token(cursor)?;
                let count = cursor.compressed()?;
                Self::Named(generic, read_types(cursor, count, depth + 1)?)
            }
            0x1b => Self::Function(Signature::read(cursor, depth + 1)?),
            0x1d => Self::Array(inner(cursor)?, 0),
            0x1e => Self::MethodParameter(cursor.compressed()?),
            code @ (0x1f | 0x20) => {
                Self::Modified { required: code == 0x1f, modifier: read_token(cursor)?, inner: inner(cursor)? }
            }
            0x45 => Self::Pinned(inner(cursor)?),
            SENTINEL => *inner(cursor)?,
            _ => return Err(Malformed("a signature has an unknown element type")),
        })
    }
}

/// Each type takes at least a byte, so a false count fails before it can allocate much.
fn read_types(cursor: &mut Cursor, count: u32, depth: u32) -> Parsed<Vec<Type>> {
    (0..count).map(|_| Type::read(cursor, depth)).collect()
}

fn read_token(cursor: &mut Cursor) -> Parsed<Token> {
    let coded = cursor.compressed()?;
    let table = [Table::TypeDef, Table::TypeRef, Table::TypeSpec].get(coded as usize & 3);
    table.map(|table| table.row(coded >> 2)).ok_or(Malformed("a signature names no table"))
}

/// Skips the sizes and lower bounds, which are no part of an array type's identity.
fn read_rank(cursor: &mut Cursor) -> Parsed<u32> {
    let rank = cursor.compressed()?;
    for _ in 0..2 {
        for _ in 0..cursor.compressed()? {
            cursor.compressed()?;
        }
    }
    Ok(rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claimed_count_or_depth_is_not_trusted() {
        assert!(Signature::parse(&[0x00, 0xdf, 0xff, 0xff, 0xff, 0x08]).is_err());
        assert_eq!(Type::parse(&[0x1d; 100_000]), Err(Malformed("a signature is nested too deeply")));
    }
}
