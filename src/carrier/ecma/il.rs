//! Method bodies.

use super::{Cursor, Malformed, Parsed, Token};

/// The opcodes that the code graph tells apart. Those of two bytes start with 0xfe.
pub mod op {
    /// `ldnull` and the forms of `ldc`.
    pub const LOADS_CONSTANT: std::ops::RangeInclusive<u16> = 0x14..=0x23;
    /// The short forms of `ldarg` and `ldloc`.
    pub const LOADS_VARIABLE: [u16; 10] = [0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x0e, 0x11];
    /// `pop`, and the two forms of `br`.
    pub const ENDS_ALTERNATIVE: [u16; 3] = [0x26, 0x2b, 0x38];
    pub const LDARG_0: u16 = 0x02;
    pub const LDNULL: u16 = 0x14;
    pub const CALL: u16 = 0x28;
    pub const SWITCH: u16 = 0x45;
    pub const CALLVIRT: u16 = 0x6f;
    pub const NEWOBJ: u16 = 0x73;
    pub const LDFLD: u16 = 0x7b;
    pub const LDFLDA: u16 = 0x7c;
    pub const STFLD: u16 = 0x7d;
    pub const LDSFLD: u16 = 0x7e;
    pub const LDSFLDA: u16 = 0x7f;
    pub const STSFLD: u16 = 0x80;
    pub const LDTOKEN: u16 = 0xd0;
    pub const LDFTN: u16 = 0xfe06;
    pub const LDVIRTFTN: u16 = 0xfe07;

    pub fn is_conditional_branch(opcode: u16) -> bool {
        matches!(opcode, 0x2c..=0x37 | 0x39..=0x45)
    }

    /// How many values it takes from the stack, and how many it leaves. Known only for the instructions that a plain
    /// list of arguments is made of, calls apart.
    pub fn stack_effect(opcode: u16) -> Option<(usize, usize)> {
        Some(match opcode {
            // `nop` and `constrained.`.
            0x00 | 0xfe16 => (0, 0),
            // Variables and their addresses; constants; `ldstr`.
            0x02..=0x09 | 0x0e | 0x0f | 0x11 | 0x12 | 0x14..=0x23 | 0x72 | LDSFLD | LDSFLDA | LDTOKEN => (0, 1),
            // `stloc`, `pop`, and the short `brfalse` and `brtrue`.
            0x0a..=0x0d | 0x13 | 0x26 | 0x2c | 0x2d | STSFLD => (1, 0),
            // `conv`, `castclass` and `box`.
            0x67..=0x6e | 0x74 | 0x8c | LDFLD | LDFLDA => (1, 1),
            // `dup`.
            0x25 => (1, 2),
            STFLD => (2, 0),
            _ => return None,
        })
    }

    pub fn is_element_store(opcode: u16) -> bool {
        matches!(opcode, 0x9b..=0xa2 | 0xa4)
    }

    /// Whether it only moves, converts or compares values: `nop`, variables, constants and `dup`; `ldind`; `conv`;
    /// `isinst`; `box`; `ldlen` and `ldelem`; the comparisons; `volatile.`.
    pub fn may_be_part_of_condition(opcode: u16) -> bool {
        matches!(
            opcode,
            0x00..=0x25 | 0x46..=0x50 | 0x67..=0x6e | 0x75 | 0x8c | 0x8e..=0x9a | 0xa3 | 0xfe01..=0xfe05 | 0xfe13
        )
    }
}

pub struct Body<'a> {
    pub code: &'a [u8],
    /// The row of `StandAloneSig` that lists the local variables.
    pub locals: Option<Token>,
    pub zeroes_locals: bool,
    pub max_stack: u16,
    pub regions: Vec<Region>,
}

/// A `try` block and one of its handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// 0 catch, 1 filter, 2 finally, 4 fault.
    pub kind: u32,
    pub try_offset: u32,
    pub try_length: u32,
    pub handler_offset: u32,
    pub handler_length: u32,
    /// The token of the type caught, or the offset of the filter.
    pub selector: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub offset: u32,
    pub opcode: u16,
    pub operand: Operand<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// A number, a variable's index, branch distances, or nothing.
    Bytes(&'a [u8]),
    Token(Token),
    /// An offset into the heap of user strings.
    String(u32),
}

impl<'a> Body<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let mut cursor = Cursor(bytes);
        let first = cursor.u8()?;
        if first & 3 == 2 {
            let code = cursor.take(usize::from(first >> 2))?;
            return Ok(Self { code, locals: None, zeroes_locals: false, max_stack: 8, regions: Vec::new() });
        }
        if first & 3 != 3 || cursor.u8()? >> 4 != 3 {
            return Err(Malformed("a method body has an unknown header"));
        }
        let max_stack = cursor.u16()?;
        let size = cursor.u32()? as usize;
        let locals = cursor.u32()?;
        let code = cursor.take(size)?;
        let mut regions = Vec::new();
        if first & 8 != 0 {
            cursor.take(size.wrapping_neg() % 4)?;
            regions = read_regions(cursor)?;
        }
        let locals = Token::decode(locals).filter(|token| !token.is_nil());
        Ok(Self { code, locals, zeroes_locals: first & 0x10 != 0, max_stack, regions })
    }

    /// Ends after the first error.
    pub fn instructions(&self) -> impl Iterator<Item = Parsed<Instruction<'a>>> + use<'a> {
        let mut cursor = Cursor(self.code);
        let size = self.code.len();
        std::iter::from_fn(move || {
            let offset = (size - cursor.0.len()) as u32;
            (!cursor.is_empty()).then(|| read_instruction(&mut cursor, offset).inspect_err(|_| cursor.0 = &[]))
        })
    }
}

impl Instruction<'_> {
    /// The offsets that it may jump to, which a malformed body need not have. None if it is no branch.
    pub fn branch_targets(&self) -> Option<Vec<u32>> {
        let Operand::Bytes(operand) = self.operand else { return None };
        // A `switch` has the number of its distances before them.
        let end = self.offset + if self.opcode == op::SWITCH { 5 } else { 1 } + operand.len() as u32;
        let target = |distance| end.wrapping_add_signed(distance);
        match self.opcode {
            0x2b..=0x37 | 0xde => Some(operand.iter().map(|&byte| target((byte as i8).into())).collect()),
            0x38..=op::SWITCH | 0xdd => {
                Some(operand.as_chunks().0.iter().map(|&bytes| target(i32::from_le_bytes(bytes))).collect())
            }
            _ => None,
        }
    }
}

impl Region {
    pub fn caught(&self) -> Option<Token> {
        Token::decode(self.selector).filter(|_| self.kind == 0)
    }
}

fn read_regions(mut cursor: Cursor) -> Parsed<Vec<Region>> {
    let [kind, low, middle, high] = cursor.array()?;
    if kind & 0xbf != 1 {
        return Err(Malformed("a method body has an unknown section"));
    }
    let fat = kind & 0x40 != 0;
    let count = if fat { u32::from_le_bytes([low, middle, high, 0]) / 24 } else { u32::from(low) / 12 };
    let mut regions = Vec::new();
    for _ in 0..count {
        let mut field = |small: usize| {
            let bytes = cursor.take(if fat { 4 } else { small })?;
            Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)))
        };
        regions.push(Region {
            kind: field(2)?,
            try_offset: field(2)?,
            try_length: field(1)?,
            handler_offset: field(2)?,
            handler_length: field(1)?,
            selector: field(4)?,
        });
    }
    Ok(regions)
}

fn read_instruction<'a>(cursor: &mut Cursor<'a>, offset: u32) -> Parsed<Instruction<'a>> {
    let opcode = match cursor.u8()? {
        0xfe => 0xfe00 | u16::from(cursor.u8()?),
        byte => byte.into(),
    };
    #[rustfmt::skip]
    let operand = match opcode {
        0x27..=0x29 | 0x6f..=0x71 | 0x73..=0x75 | 0x79 | 0x7b..=0x81 | 0x8c | 0x8d | 0x8f | 0xa3..=0xa5 | 0xc2 | 0xc6
        | 0xd0 | 0xfe06 | 0xfe07 | 0xfe15 | 0xfe16 | 0xfe1c => {
            Operand::Token(Token::decode(cursor.u32()?).ok_or(Malformed("an instruction names no table"))?)
        }
        0x72 => Operand::String(cursor.u32()? & 0x00ff_ffff),
        0x45 => {
            let targets = cursor.u32()? as usize;
            Operand::Bytes(cursor.take(targets.saturating_mul(4))?)
        }
        0x0e..=0x13 | 0x1f | 0x2b..=0x37 | 0xde | 0xfe12 | 0xfe19 => Operand::Bytes(cursor.take(1)?),
        0xfe09..=0xfe0e => Operand::Bytes(cursor.take(2)?),
        0x20 | 0x22 | 0x38..=0x44 | 0xdd => Operand::Bytes(cursor.take(4)?),
        0x21 | 0x23 => Operand::Bytes(cursor.take(8)?),
        0x24 | 0x77 | 0x78 | 0xa6..=0xb2 | 0xbb..=0xc1 | 0xc4 | 0xc5 | 0xc7..=0xcf | 0xe1..=0xff | 0xfe08 | 0xfe10
        | 0xfe1b | 0xfe1f.. => return Err(Malformed("a method body has an unknown opcode")),
        _ => Operand::Bytes(&[]),
    };
    Ok(Instruction { offset, opcode, operand })
}
