//! Which tests ran changed code, by per-test coverage maps.

use std::{collections::HashMap, ops::RangeInclusive};

use camino::{Utf8Path, Utf8PathBuf};

use super::observation::Observations;
use crate::{
    formats::{
        coverage_map::{CoverageMap, CoveredFile, CoveringTest},
        scope::Scope,
        selection::{SelectionManifest, SymbolChange},
    },
    model::{RepoPath, TestId},
    run::results::split_name,
    sys::{self, Error, Result},
};

const SIZE_LIMIT: u64 = 256 << 20;

/// The changed lines of each changed file, by its path in lower case.
struct Changes(HashMap<String, Vec<RangeInclusive<u32>>>);

pub fn observe(selection: &SelectionManifest, scope: &Scope, maps: &[Utf8PathBuf]) -> Result<Observations> {
    let changes = Changes::of(selection);
    let mut observations = Observations::default();
    for map in maps {
        for test in read(map)? {
            let name = test.name.trim().replace("::", ".");
            let (class, method) = split_name(&name);
            let (project, held) = scope.find(assembly_name(&test.assembly), class, method);
            let effect = test.files.iter().find_map(|file| changes.touched_by(file));
            observations.add(project, TestId::qualified_name(class, method), held, effect);
        }
    }
    Ok(observations)
}

/// Some tools write the assembly's file in place of its name, with or without the folder.
fn assembly_name(written: &str) -> &str {
    let name = written.rsplit(['/', '\\']).next().unwrap_or_default();
    name.strip_suffix(".dll").unwrap_or(name)
}

impl Changes {
    fn of(selection: &SelectionManifest) -> Self {
        let mut files =
            HashMap::from_iter(selection.changed_files.iter().map(|it| (it.path.to_lowercase(), Vec::new())));
        // A removed symbol has no lines at the head, and a declaration spans members that did not change.
        let runnable = [SymbolChange::Body, SymbolChange::Added];
        for symbol in selection.changed_symbols.iter().filter(|symbol| runnable.contains(&symbol.change)) {
            files.entry(symbol.file.to_lowercase()).or_insert_with(Vec::new).push(symbol.line..=symbol.end_line);
        }
        Self(files)
    }

    fn touched_by(&self, file: &CoveredFile) -> Option<String> {
        let path = RepoPath::new(&file.path).to_lowercase();
        let is_absolute = file.path.starts_with(['/', '\\']) || file.path.get(1..2) == Some(":");
        let tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]).filter(|_| is_absolute);
        let changed = [path.as_str()].into_iter().chain(tails).find_map(|tail| self.0.get(tail))?;
        let Some(lines) = &file.lines else { return Some(format!("depends on {}", file.path)) };
        let line = lines.iter().find(|&line| changed.iter().any(|range| range.contains(line)))?;
        Some(format!("runs {}:{line}", file.path))
    }
}

fn read(path: &Utf8Path) -> Result<Vec<CoveringTest>> {
    let bytes = sys::read_at_most(path, SIZE_LIMIT)?;
    let text = sys::decode_text(&bytes);
    match text.trim_start().get(..3) {
        Some("TN:" | "SF:") => lcov(&text).map_err(|problem| Error::file(path, problem)),
        Some(start) if start.starts_with('<') => Err(Error::file(
            path,
            "is XML, and not a map of the lines that each test runs; see `etp schema coverage-map`, or pass LCOV",
        )),
        _ => Ok(sys::decode_settings::<CoverageMap>(path, &bytes)?.tests),
    }
}

fn lcov(text: &str) -> Result<Vec<CoveringTest>, String> {
    let mut tests: Vec<CoveringTest> = Vec::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let test = tests.last_mut().filter(|test| !test.name.is_empty());
        match (line.trim().split_once(':'), test) {
            (Some(("TN", name)), _) => tests.push(CoveringTest { name: name.to_owned(), ..CoveringTest::default() }),
            (Some(("SF", path)), Some(test)) => {
                test.files.push(CoveredFile { path: path.to_owned(), lines: Some(Vec::new()) })
            }
            (Some(("SF", _)), None) => {
                return Err(format!("line {number}: no `TN:` line names the test; measure coverage for each test"));
            }
            (Some(("DA", counts)), test) => {
                let lines = test.and_then(|test| test.files.last_mut()?.lines.as_mut());
                let (lines, (ran, hits)) = (lines.zip(line_and_hits(counts))).ok_or_else(|| {
                    format!("line {number}: expected `DA:LINE,HITS` after `SF:`; write the map again")
                })?;
                if hits > 0 {
                    lines.push(ran);
                }
            }
            _ => {}
        }
    }
    Ok(tests)
}

fn line_and_hits(counts: &str) -> Option<(u32, u64)> {
    let mut fields = counts.split(',').map(str::trim);
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}
