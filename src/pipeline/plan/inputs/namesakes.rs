//! Finds the other files through which code may come by the name of a changed file: a list that holds the name, or a
//! neighbour whose name differs in a word.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::{
    formats::inputs::{Impact, InputReport},
    graph::{Name, identifier_runs},
    model::RepoPath,
    pipeline::plan::Survey,
    select::{
        self, ProjectCode,
        file_names::{self, FileNames},
    },
    sys::{Result, decode_text},
};

/// How much text one plan searches. A file past that is taken to hold every name.
const MOST_BYTES: u64 = 16 << 20;

/// Pictures, sound, fonts and programs hold no lists of the repository's files.
const BINARY: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "ico", "bmp", "webp", "mp3", "mp4", "ttf", "woff", "woff2", "dll", "exe", "so",
    "dylib",
];

/// Fills in `DataImpact::named_with`. A file that goes into a build is left as it is: a test may read what the build
/// makes of it, under any name.
pub(in crate::pipeline::plan) fn find(
    survey: &Survey,
    code: &[ProjectCode],
    report: &InputReport,
    impact: &mut Impact,
) -> Result<()> {
    let unowned = report.input_outcomes.iter().filter(|input| input.projects.is_empty());
    let unowned: FxHashSet<&RepoPath> = unowned.map(|input| &input.path).collect();
    let mut units = code.iter().flat_map(|project| &project.head).map(|file| &file.unit);
    if unowned.is_empty() || !units.any(|unit| select::reads_outside(unit)) {
        return Ok(());
    }
    let at_head = survey.diff.head.files.iter().map(|file| &file.path).filter(|path| !path.has_extension("cs"));
    let files: BTreeSet<&RepoPath> = at_head.chain(unowned.iter().copied()).collect();
    let mentions = Mentions::read(survey, code, files.into_iter().collect())?;
    for data in impact.data.iter_mut().filter(|data| unowned.contains(&data.file)) {
        data.named_with = mentions.leading_to(&data.file);
    }
    Ok(())
}

/// Files go by their places in `files`, which is sorted.
struct Mentions<'a> {
    files: Vec<&'a RepoPath>,
    /// The files that code, or a file that it leads to, names.
    named: BTreeSet<usize>,
    /// For each file, those whose text names it.
    holders: Vec<Vec<usize>>,
    /// Named files that were too large to search.
    unread: Vec<usize>,
    /// The files that a script or a CI job names beside a variable which the code reads.
    in_variables: BTreeSet<usize>,
}

impl<'a> Mentions<'a> {
    fn read(survey: &Survey, code: &[ProjectCode], files: Vec<&'a RepoPath>) -> Result<Self> {
        let mut names = FileNames::default();
        for (index, file) in files.iter().enumerate() {
            names.add(file, index);
        }
        let units = code.par_iter().flat_map(|project| &project.head).map(|file| &file.unit);
        let spelled: FxHashSet<&str> =
            units.flat_map_iter(|unit| unit.texts_in(&unit.uses).flat_map(file_names::words)).collect();
        let mut named = named_by(&names, spelled);
        named.extend((0..files.len()).filter(|&index| is_read_unnamed(files[index])));
        let in_variables = named_in_variables(survey, code, &files, &names)?;
        named.extend(&in_variables);

        let size = |index: usize| files[index].under(survey.diff.workspace()).metadata().map_or(0, |file| file.len());
        let mut pending = Vec::from_iter(named.iter().copied());
        let mut holders = vec![Vec::new(); files.len()];
        let mut unread = Vec::new();
        let mut bytes_left = MOST_BYTES;
        while !pending.is_empty() {
            pending.retain(|&index| !BINARY.iter().any(|extension| files[index].has_extension(extension)));
            pending.sort_by_cached_key(|&index| (!is_read_unnamed(files[index]), size(index)));
            let mut searched = Vec::new();
            for index in pending.drain(..) {
                match bytes_left.checked_sub(size(index)) {
                    Some(left) => {
                        bytes_left = left;
                        searched.push(index);
                    }
                    None => unread.push(index),
                }
            }
            let diff = &survey.diff;
            let search = |&index: &usize| {
                let bytes = diff.read_head(files[index])?.unwrap_or_default();
                Ok(named_by(&names, file_names::words(&decode_text(&bytes)).collect()))
            };
            let found: Vec<BTreeSet<usize>> = searched.par_iter().map(search).collect::<Result<_>>()?;
            for (index, others) in searched.into_iter().zip(found) {
                for other in others {
                    holders[other].push(index);
                    if named.insert(other) {
                        pending.push(other);
                    }
                }
            }
        }
        Ok(Self { files, named, holders, unread, in_variables })
    }

    /// `None` if a file that is loaded without being named leads to it.
    fn leading_to(&self, file: &RepoPath) -> Option<Vec<RepoPath>> {
        let mut pending = self.unread.clone();
        pending.push(self.files.binary_search(&file).ok()?);
        let mut found = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                pending.extend(&self.holders[index]);
            }
        }
        if found.iter().any(|&index| is_read_unnamed(self.files[index]) || self.in_variables.contains(&index)) {
            return None;
        }
        let extension = file_names::extension(file.file_name());
        let is_neighbour = |other: &RepoPath| other.folder() == file.folder() && other.has_extension(extension);
        found.extend(self.named.iter().filter(|&&index| is_neighbour(self.files[index])));
        Some(found.into_iter().map(|index| self.files[index].clone()).collect())
    }
}

/// The name of a variable need not say that it holds a path, but the line that sets it does.
fn named_in_variables(
    survey: &Survey,
    code: &[ProjectCode],
    files: &[&RepoPath],
    names: &FileNames,
) -> Result<BTreeSet<usize>> {
    const SCRIPTS: [&str; 9] = ["yml", "yaml", "sh", "ps1", "cmd", "bat", "props", "targets", "csproj"];
    let units = code.iter().flat_map(|project| &project.head).map(|file| &file.unit);
    let variables: FxHashSet<Name> = units.flat_map(|unit| &unit.variables).copied().collect();
    let is_script = |file: &RepoPath| {
        SCRIPTS.iter().any(|extension| file.has_extension(extension))
            || matches!(file.file_name(), "Makefile" | "Dockerfile" | "Jenkinsfile")
    };
    let mut named = BTreeSet::new();
    for file in files.iter().filter(|file| !variables.is_empty() && is_script(file)) {
        let bytes = survey.diff.read_head(file)?.unwrap_or_default();
        for line in decode_text(&bytes).lines() {
            if identifier_runs(line).any(|word| variables.contains(&Name::of(word))) {
                named.extend(named_by(names, file_names::words(line).collect()));
            }
        }
    }
    Ok(named)
}

fn named_by(names: &FileNames, words: FxHashSet<&str>) -> BTreeSet<usize> {
    let mut named = BTreeSet::new();
    for word in words {
        named.extend(names.named_by(&word.to_lowercase()));
    }
    named
}

/// Settings and neutral resources, which a host or generated code loads.
fn is_read_unnamed(file: &RepoPath) -> bool {
    let name = file.file_name().to_ascii_lowercase();
    name.starts_with("appsettings") && name.ends_with(".json")
        || name.ends_with(".resx") && !file.file_stem().contains('.')
        || [".runsettings", "launchsettings.json", "testconfig.json", "app.config", ".env"]
            .iter()
            .any(|end| name.ends_with(end))
}
