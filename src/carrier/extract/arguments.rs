//! Decodes the arguments of a custom attribute.
//!
//! The blob does not say how wide an enum is, and the enum may be in another assembly. So the decoder guesses four
//! bytes, and tries other widths until the blob reads exactly to its end.

use xxhash_rust::xxh3::xxh3_64;

use super::{layout::Layout, names::Names};
use crate::{
    carrier::ecma::{Cursor, Malformed, Parsed, Signature, Table, Token, Type},
    formats::carrier::Value,
};

const ENUM_WIDTHS: [u32; 4] = [4, 1, 2, 8];
/// How many distinct enums of one attribute may have another width than four.
const GUESSED_ENUMS: u32 = 4;
const DEEPEST: u32 = 8;
const UNREADABLE: Malformed = Malformed("the arguments of an attribute cannot be read");

#[derive(Clone)]
enum Kind {
    Number(u32),
    /// With a hash that tells it from other enums.
    Enum(u64),
    Text,
    Type,
    Boxed,
    Array(Box<Kind>),
}

enum Raw<'a> {
    Name(&'a [u8]),
    Text(&'a [u8]),
    Type(&'a [u8]),
    Number(u64),
    Null,
}

pub fn primitive_size(code: u8) -> Option<u32> {
    match code {
        0x02 | 0x04 | 0x05 => Some(1),
        0x03 | 0x06 | 0x07 => Some(2),
        0x08 | 0x09 | 0x0c => Some(4),
        0x0a | 0x0b | 0x0d => Some(8),
        _ => None,
    }
}

pub fn decode(names: &mut Names, layout: &Layout, constructor: Token, blob: &[u8]) -> Parsed<Vec<Value>> {
    if blob.is_empty() {
        return Ok(Vec::new());
    }
    let parameters = parameters(names, layout, constructor)?;
    for guess in 0..(ENUM_WIDTHS.len() as u32).pow(GUESSED_ENUMS) {
        layout.metadata.spend(blob.len() + parameters.len())?;
        let mut attempt = Attempt {
            cursor: Cursor::at(blob, 2)?,
            guess,
            enums: Vec::new(),
            values: Vec::new(),
            boxed_enums: Vec::new(),
        };
        if attempt.read(&parameters).is_ok() && attempt.cursor.is_empty() {
            let mut values = Vec::new();
            for raw in attempt.values.into_iter().chain(attempt.boxed_enums) {
                intern(names, raw, &mut values);
            }
            return Ok(values);
        }
    }
    Err(UNREADABLE)
}

fn parameters(names: &mut Names, layout: &Layout, constructor: Token) -> Parsed<Vec<Kind>> {
    let mut type_arguments = Vec::new();
    if constructor.table == Table::MemberRef
        && let owner = layout.metadata.row(constructor)?.target(0)?
        && owner.table == Table::TypeSpec
        && let Type::Named(_, arguments) = Type::parse(layout.metadata.row(owner)?.blob(0)?)?
    {
        type_arguments = arguments;
    }
    let signature = Signature::parse(layout.name_and_signature(constructor)?.1)?;
    signature.types.iter().skip(1).map(|ty| kind_of(names, ty, &type_arguments)).collect()
}

fn kind_of(names: &mut Names, ty: &Type, type_arguments: &[Type]) -> Parsed<Kind> {
    Ok(match ty {
        Type::Primitive(0x0e) => Kind::Text,
        Type::Primitive(0x1c) => Kind::Boxed,
        Type::Primitive(code) => Kind::Number(primitive_size(*code).ok_or(UNREADABLE)?),
        Type::Array(element, _) => Kind::Array(kind_of(names, element, type_arguments)?.into()),
        Type::TypeParameter(index) => kind_of(names, type_arguments.get(*index as usize).ok_or(UNREADABLE)?, &[])?,
        Type::Named(token, _) => match names.resolve(*token)? {
            found if names.simple_name(found.ty) == "Type" => Kind::Type,
            found => Kind::Enum(found.hash.stored),
        },
        _ => return Err(UNREADABLE),
    })
}

fn intern(names: &mut Names, raw: Raw, values: &mut Vec<Value>) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match raw {
        Raw::Name(name) => values.push(Value::Name(names.text(text(name)))),
        Raw::Text(literal) => values.push(Value::Text(names.text(text(literal)))),
        Raw::Number(number) => values.push(Value::Number(number)),
        Raw::Null => values.push(Value::Null),
        // ``Ns.Outer+Inner`1[[Ns.Argument, Assembly]], Assembly``: what follows a space is no type.
        Raw::Type(name) => {
            for part in
                text(name).split(['[', ']', ',', '*', '&']).filter(|part| !part.is_empty() && !part.starts_with(' '))
            {
                let (namespace, name) = part.rsplit_once('.').unwrap_or(("", part));
                values.push(Value::Type(names.named(namespace, name)));
            }
        }
    }
}

struct Attempt<'a> {
    cursor: Cursor<'a>,
    /// Two bits for each enum, in the order met: an index into `ENUM_WIDTHS`.
    guess: u32,
    enums: Vec<u64>,
    values: Vec<Raw<'a>>,
    /// No signature names these types. They follow the arguments, which so keep their places.
    boxed_enums: Vec<Raw<'a>>,
}

impl<'a> Attempt<'a> {
    fn read(&mut self, parameters: &[Kind]) -> Parsed<()> {
        for kind in parameters {
            self.value(kind, 0)?;
        }
        for _ in 0..self.cursor.u16()? {
            if !matches!(self.cursor.u8()?, 0x53 | 0x54) {
                return Err(UNREADABLE);
            }
            let kind = self.tagged_kind(0)?;
            self.text(Raw::Name)?;
            self.value(&kind, 0)?;
        }
        Ok(())
    }

    fn tagged_kind(&mut self, depth: u32) -> Parsed<Kind> {
        Ok(match self.cursor.u8()? {
            0x0e => Kind::Text,
            0x1d if depth < DEEPEST => Kind::Array(self.tagged_kind(depth + 1)?.into()),
            0x50 => Kind::Type,
            0x51 => Kind::Boxed,
            0x55 => Kind::Enum(xxh3_64(self.cursor.counted()?)),
            code => Kind::Number(primitive_size(code).ok_or(UNREADABLE)?),
        })
    }

    fn value(&mut self, kind: &Kind, depth: u32) -> Parsed<()> {
        match kind {
            _ if depth > DEEPEST => Err(UNREADABLE),
            Kind::Number(width) => self.number(*width),
            Kind::Enum(id) => {
                if !self.enums.contains(id) && self.enums.len() < GUESSED_ENUMS as usize {
                    self.enums.push(*id);
                }
                let place = self.enums.iter().position(|known| known == id);
                self.number(ENUM_WIDTHS[place.map_or(0, |place| self.guess as usize >> (2 * place) & 3)])
            }
            Kind::Text => self.text(Raw::Text),
            Kind::Type => self.text(Raw::Type),
            Kind::Boxed => {
                if let [0x55, name @ ..] = self.cursor.0 {
                    self.boxed_enums.push(Raw::Type(Cursor(name).counted()?));
                }
                self.tagged_kind(0).and_then(|kind| self.value(&kind, depth + 1))
            }
            Kind::Array(element) => match self.cursor.u32()? {
                u32::MAX => Ok(()),
                count => (0..count).try_for_each(|_| self.value(element, depth + 1)),
            },
        }
    }

    fn number(&mut self, width: u32) -> Parsed<()> {
        let bytes = self.cursor.take(width as usize)?;
        self.values.push(Raw::Number(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))));
        Ok(())
    }

    fn text(&mut self, wrap: fn(&'a [u8]) -> Raw<'a>) -> Parsed<()> {
        let is_null = self.cursor.0.first() == Some(&0xff);
        self.values.push(if is_null { self.cursor.u8().map(|_| Raw::Null)? } else { wrap(self.cursor.counted()?) });
        Ok(())
    }
}
