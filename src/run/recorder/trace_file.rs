//! Reads what `hook/TraceFile.cs` writes.

use crate::{
    carrier::ecma::{Cursor, Malformed, Parsed},
    formats::{
        probes::Observation,
        trace::{Observed, Trace, TracedScope},
    },
};

const END_OF_LIST: u32 = u32::MAX;
const END_OF_FILE: u32 = 0x7074_6521;
const OUT_OF_RANGE: Malformed = Malformed("it names a method or an observation that there is not");

/// Adds one process's scopes to the trace.
pub fn add(trace: &mut Trace, bytes: &[u8], method_count: usize) -> Parsed<()> {
    let mut cursor = Cursor(bytes);
    let mut scopes = (0..cursor.u32()?).map(|_| scope(&mut cursor)).collect::<Parsed<Vec<_>>>()?;
    let mut observed = (0..cursor.u32()?).map(|_| observed(&mut cursor)).collect::<Parsed<Vec<_>>>()?;
    if cursor.u32()? != END_OF_FILE {
        return Err(Malformed("it does not end as it should"));
    }
    observed.sort_by_key(|(number, _)| *number);
    let first = trace.observed.len() as u32;
    for scope in &mut scopes {
        if scope.methods.iter().chain(&scope.method).any(|&method| method as usize >= method_count)
            || scope.observed.iter().any(|&number| number as usize >= observed.len())
        {
            return Err(OUT_OF_RANGE);
        }
        scope.observed.iter_mut().for_each(|number| *number += first);
    }
    trace.scopes.extend(scopes);
    trace.observed.extend(observed.into_iter().map(|(_, observed)| observed));
    Ok(())
}

fn scope(cursor: &mut Cursor) -> Parsed<TracedScope> {
    let mut scope = TracedScope {
        method: next_in_list(cursor)?,
        class: text(cursor)?,
        has_owned: cursor.u8()? != 0,
        has_run_late: cursor.u8()? != 0,
        is_unfinished: cursor.u8()? != 0,
        period: (cursor.u64()? as i64, cursor.u64()? as i64),
        ..TracedScope::default()
    };
    add_contents(&mut scope, cursor)?;
    scope.sure_methods = scope.methods.len();
    scope.sure_observed = scope.observed.len();
    add_contents(&mut scope, cursor)?;
    Ok(scope)
}

fn add_contents(scope: &mut TracedScope, cursor: &mut Cursor) -> Parsed<()> {
    while let Some(word) = next_in_list(cursor)? {
        let first = word.checked_mul(32).ok_or(OUT_OF_RANGE)?;
        let bits = cursor.u32()?;
        scope.methods.extend((0..32).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit));
    }
    while let Some(number) = next_in_list(cursor)? {
        scope.observed.push(number);
    }
    Ok(())
}

fn observed(cursor: &mut Cursor) -> Parsed<(u32, Observed)> {
    let number = cursor.u32()?;
    let kind = Observation::from_number(cursor.u32()?).ok_or(OUT_OF_RANGE)?;
    Ok((number, Observed { kind, subject: text(cursor)?, detail: text(cursor)? }))
}

fn next_in_list(cursor: &mut Cursor) -> Parsed<Option<u32>> {
    cursor.u32().map(|number| (number != END_OF_LIST).then_some(number))
}

fn text(cursor: &mut Cursor) -> Parsed<String> {
    let length = cursor.u32()? as usize;
    Ok(String::from_utf8_lossy(cursor.take(length)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One scope, in which method 33 ran and the variable `A` was read.
    fn sample() -> Vec<u8> {
        let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let contents = words(&[1, 2, END_OF_LIST, 0, END_OF_LIST, END_OF_LIST, END_OF_LIST]);
        let scope = [words(&[1, 33, 0]), vec![1, 0, 0], vec![0; 16], contents];
        let observed = [words(&[1, 0, Observation::ReadsVariable as u32, 1]), b"A".to_vec(), words(&[0, END_OF_FILE])];
        [scope.concat(), observed.concat()].concat()
    }

    #[test]
    fn the_observations_of_a_second_process_follow_those_of_the_first() {
        let mut trace = Trace::default();
        (0..2).for_each(|_| add(&mut trace, &sample(), 34).unwrap());
        assert_eq!(trace.scopes[1].methods, [33]);
        assert_eq!(trace.scopes[1].observed, [1]);
        assert_eq!(trace.observed[1].subject, "A");
    }

    #[test]
    fn a_file_that_is_cut_short_or_of_another_program_is_refused() {
        let sample = sample();
        for length in 0..sample.len() {
            assert!(add(&mut Trace::default(), &sample[..length], 34).is_err(), "{length}");
        }
        assert_eq!(add(&mut Trace::default(), &sample, 33), Err(OUT_OF_RANGE));
    }
}
