//! Adds code to a method body. The profiler compiles this file too.

use super::{Body, Malformed, Parsed, Region, il::op::SWITCH};

const RET: u16 = 0x2a;
const TAIL: u16 = 0xfe14;
const FILTER_REGION: u32 = 1;
const FAT_HEADER: u16 = 0x3003;
const HAS_REGIONS: u16 = 0x08;
const ZEROES_LOCALS: u16 = 0x10;
const FAT_REGIONS: u32 = 0x41;
const REGION_SIZE: u32 = 24;
const BAD_TARGET: Malformed = Malformed("a branch or a handler points at no instruction");

/// Each piece must leave the stack as it found it.
pub struct Insertions<'a> {
    pub at_start: &'a [u8],
    pub before_return: &'a [u8],
    /// How many slots of the stack they need.
    pub stack: u16,
}

pub struct Rewritten {
    /// The whole body, with its header and its handlers.
    pub bytes: Vec<u8>,
    /// The old and the new offset of each instruction, and then of the end. Stack traces find their lines by it.
    pub offsets: Vec<(u32, u32)>,
}

pub fn rewrite(body: &Body, insertions: &Insertions) -> Parsed<Rewritten> {
    let instructions = body.instructions().collect::<Parsed<Vec<_>>>()?;
    let mut code = insertions.at_start.to_vec();
    let mut offsets = Vec::with_capacity(instructions.len() + 1);
    let mut jumps = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        let end = instructions.get(index + 1).map_or(body.code.len() as u32, |next| next.offset);
        offsets.push((instruction.offset, code.len() as u32));
        // Nothing may come between a tail call and its return.
        let follows_tail_call = index >= 2 && instructions[index - 2].opcode == TAIL;
        if instruction.opcode == RET && !follows_tail_call {
            code.extend(insertions.before_return);
        }
        let Some(targets) = instruction.branch_targets() else {
            code.extend(&body.code[instruction.offset as usize..end as usize]);
            continue;
        };
        code.push(long_form(instruction.opcode as u8));
        if instruction.opcode == SWITCH {
            code.extend((targets.len() as u32).to_le_bytes());
        }
        let from = code.len() + 4 * targets.len();
        for target in targets {
            jumps.push(Jump { place: code.len(), from, target });
            code.extend([0; 4]);
        }
    }
    offsets.push((body.code.len() as u32, code.len() as u32));

    for Jump { place, from, target } in jumps {
        let distance = moved(&offsets, target)?.wrapping_sub(from as u32);
        code[place..place + 4].copy_from_slice(&distance.to_le_bytes());
    }
    let mut bytes = header(body, insertions.stack, code.len() as u32);
    bytes.extend(code);
    write_regions(&body.regions, &offsets, &mut bytes)?;
    Ok(Rewritten { bytes, offsets })
}

/// A distance that is written once every instruction has its place.
struct Jump {
    place: usize,
    /// The new offset that the distance counts from.
    from: usize,
    /// An old offset.
    target: u32,
}

/// Inserted code may put a target out of a short branch's reach.
fn long_form(branch: u8) -> u8 {
    match branch {
        0x2b..=0x37 => branch + 13,
        0xde => 0xdd,
        _ => branch,
    }
}

fn moved(offsets: &[(u32, u32)], old: u32) -> Parsed<u32> {
    let index = offsets.binary_search_by_key(&old, |&(old, _)| old).map_err(|_| BAD_TARGET)?;
    Ok(offsets[index].1)
}

fn header(body: &Body, more_stack: u16, code_size: u32) -> Vec<u8> {
    let mut flags = FAT_HEADER;
    if body.zeroes_locals {
        flags |= ZEROES_LOCALS;
    }
    if !body.regions.is_empty() {
        flags |= HAS_REGIONS;
    }
    let mut header = Vec::from(flags.to_le_bytes());
    header.extend(body.max_stack.saturating_add(more_stack).to_le_bytes());
    header.extend(code_size.to_le_bytes());
    header.extend(body.locals.map_or(0, |token| token.encode()).to_le_bytes());
    header
}

fn write_regions(regions: &[Region], offsets: &[(u32, u32)], bytes: &mut Vec<u8>) -> Parsed<()> {
    if regions.is_empty() {
        return Ok(());
    }
    let span = |start: u32, length: u32| {
        let end = moved(offsets, start.checked_add(length).ok_or(BAD_TARGET)?)?;
        let start = moved(offsets, start)?;
        Ok([start, end - start])
    };
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    let size = 4 + REGION_SIZE * regions.len() as u32;
    bytes.extend((size << 8 | FAT_REGIONS).to_le_bytes());
    for region in regions {
        let [try_offset, try_length] = span(region.try_offset, region.try_length)?;
        let [handler_offset, handler_length] = span(region.handler_offset, region.handler_length)?;
        let selector = if region.kind == FILTER_REGION { moved(offsets, region.selector)? } else { region.selector };
        for field in [region.kind, try_offset, try_length, handler_offset, handler_length, selector] {
            bytes.extend(field.to_le_bytes());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of the instruction that each branch leads to, with inserted code counted as what follows it.
    fn targets(body: &Body, starts: &[u32]) -> Vec<usize> {
        let targets = body.instructions().filter_map(|instruction| instruction.unwrap().branch_targets()).flatten();
        targets.map(|target| starts.binary_search(&target).unwrap()).collect()
    }

    #[test]
    fn short_code_of_every_shape_is_refused_or_keeps_its_branches() {
        const PIECES: [&[u8]; 7] = [
            &[0x00],
            &[0x2a],
            &[0x2b, 0x01],
            &[0x2c, 0xfd],
            &[0xde, 0x00],
            &[0x45, 1, 0, 0, 0, 1, 0, 0, 0],
            &[0x1f, 0x2a],
        ];
        let insertions = Insertions { at_start: &[0; 3], before_return: &[0; 200], stack: 1 };
        let mut rewritten_count = 0;
        for shape in 0..PIECES.len().pow(5) {
            let code = Vec::from_iter((0..5).flat_map(|place| PIECES[shape / 7usize.pow(place) % 7]).copied());
            let body = Body { code: &code, locals: None, zeroes_locals: true, max_stack: 8, regions: Vec::new() };
            let Ok(Rewritten { bytes, offsets }) = rewrite(&body, &insertions) else { continue };
            let (old, new): (Vec<_>, Vec<_>) = offsets.into_iter().unzip();
            assert_eq!(targets(&Body::parse(&bytes).unwrap(), &new), targets(&body, &old), "{code:x?}");
            rewritten_count += 1;
        }
        assert!(rewritten_count > 1000);
    }
}
