//! Finds the assemblies of a build in its binary log.
//!
//! Since format 18 (SDK 8.0.200) every record starts with its kind and length, and each distinct string is a record of
//! its own. So the `Project -> Assembly` message of each build can be found without decoding any event.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Read},
};

use camino::Utf8Path;
use flate2::read::GzDecoder;

use super::{Assembly, Checkout};
use crate::{
    model::project::Project,
    sys::{Error, IoContext, Result},
};

const FIRST_FRAMED_FORMAT: u32 = 18;
const END_RECORD: u64 = 0;
const STRING_RECORD: u64 = 24;
const LONGEST_MESSAGE: u64 = 1 << 14;

/// The assemblies of the workspace's projects that the log names.
pub fn assemblies_of_binlog(checkout: Checkout, path: &Utf8Path) -> Result<Vec<Assembly>> {
    let log = BufReader::new(GzDecoder::new(File::open(path).doing("read", path)?));
    let messages = output_messages(log).map_err(|cause| {
        Error::file(
            path,
            format!(
                "not a whole MSBuild binary log ({cause}); write one with `dotnet build -bl` on SDK 8.0.200 or later"
            ),
        )
    })?;
    let mut found = BTreeMap::new();
    for (name, output) in messages.iter().filter_map(|message| message.split_once(" -> ")) {
        if let Some((project, framework)) = producer(checkout, name, output) {
            // A project that is built again under other properties keeps its first output.
            found.entry((project.path.clone(), framework.to_owned())).or_insert(output);
        }
    }
    if found.is_empty() {
        return Err(Error::file(path, "names no assembly of this workspace; give the log of a build of it"));
    }
    Ok(found
        .into_iter()
        .map(|((project, framework), output)| Assembly { project, framework, path: output.into() })
        .collect())
}

fn producer<'a>(checkout: Checkout<'a>, name: &str, output: &str) -> Option<(&'a Project, &'a str)> {
    let segments: Vec<_> = output.split(['/', '\\']).collect();
    let namesakes = checkout.graph.projects.iter().filter(|project| project.path.file_stem() == name);
    let project =
        namesakes.max_by_key(|project| project.path.split('/').filter(|part| segments.contains(part)).count())?;
    // A framework has a folder of its own, or is a part of one such as `debug_net10.0`.
    let mut words = segments.iter().rev().flat_map(|segment| segment.split('_'));
    let named =
        words.find_map(|word| project.targets.iter().find(|target| target.framework.eq_ignore_ascii_case(word)));
    let target = named.or(project.targets.first().filter(|_| project.targets.len() == 1))?;
    Some((project, &target.framework))
}

fn output_messages(mut log: impl BufRead) -> io::Result<Vec<String>> {
    let mut header = [0; 8];
    log.read_exact(&mut header)?;
    if u32::from_le_bytes([header[0], header[1], header[2], header[3]]) < FIRST_FRAMED_FORMAT {
        return Err(io::Error::other("its format is too old"));
    }
    let mut messages = Vec::new();
    let mut text = Vec::new();
    loop {
        let kind = read_number(&mut log)?;
        if kind == END_RECORD {
            return Ok(messages);
        }
        let length = read_number(&mut log)?;
        let mut record = log.by_ref().take(length);
        if kind != STRING_RECORD || length > LONGEST_MESSAGE {
            io::copy(&mut record, &mut io::sink())?;
            continue;
        }
        text.clear();
        record.read_to_end(&mut text)?;
        let is_output = |text: &&str| (text.ends_with(".dll") || text.ends_with(".exe")) && text.contains(" -> ");
        messages.extend(str::from_utf8(&text).ok().filter(is_output).map(str::to_owned));
    }
}

/// Seven bits to a byte, lowest first.
fn read_number(log: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..35).step_by(7) {
        let mut byte = [0];
        log.read_exact(&mut byte)?;
        number |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok(number);
        }
    }
    Err(io::Error::other("a record's length is invalid"))
}
