//! The text of changed source files, at the base and at the head.

use std::collections::BTreeSet;

use camino::Utf8Path;
use git2::{DiffOptions, Patch};

use crate::{
    formats::{
        inputs::InputReason,
        selection::{SelectionManifest, SymbolChange},
    },
    git::Repository,
    model::RepoPath,
    select::refine::{EditedFile, Hunk},
    sys::{self, Error, Result},
};

/// The plan knows which C# members changed, so only files of other languages are compared.
pub fn edited_files(workspace: &Utf8Path, plan: &SelectionManifest) -> Result<Vec<EditedFile>> {
    let at_head = |path: &RepoPath| EditedFile {
        path: path.clone(),
        head: sys::read(&path.under(workspace)).map(|bytes| text_of(&bytes)).unwrap_or_default(),
        ..EditedFile::default()
    };
    let bodies = plan
        .changed_symbols
        .iter()
        .filter(|symbol| symbol.change == SymbolChange::Body && symbol.file.has_extension("cs"));
    let csharp: BTreeSet<_> = bodies.map(|symbol| &symbol.file).collect();
    let mut files: Vec<_> = csharp.into_iter().map(at_head).collect();
    let is_other =
        |reason: &InputReason| matches!(reason, InputReason::MarkupSource | InputReason::OtherLanguageSource);
    let others: Vec<_> = plan.inputs.input_outcomes.iter().filter(|input| input.reasons.iter().any(is_other)).collect();
    if others.is_empty() {
        return Ok(files);
    }
    let repository = Repository::open(Some(workspace))?;
    let tree = repository.tree(&repository.commit(&plan.base_commit)?)?;
    for input in others {
        // A blob that this repository does not hold, as in a submodule, counts as absent, which keeps the plan.
        let blob = tree.get(&input.path).and_then(|file| repository.read_blob(file.id.as_ref()?).ok());
        let file = EditedFile { base: blob.map(|bytes| text_of(&bytes)).unwrap_or_default(), ..at_head(&input.path) };
        files.push(EditedFile {
            hunks: hunks(&file.base, &file.head).map_err(|error| Error::program("git", error))?,
            ..file
        });
    }
    Ok(files)
}

/// git may store other line ends than the checkout has.
fn text_of(bytes: &[u8]) -> String {
    sys::decode_distinctly(bytes).replace("\r\n", "\n")
}

fn hunks(base: &str, head: &str) -> Result<Vec<Hunk>, git2::Error> {
    let mut options = DiffOptions::new();
    let patch = Patch::from_buffers(
        base.as_bytes(),
        None,
        head.as_bytes(),
        None,
        Some(options.context_lines(0).force_text(true)),
    )?;
    // An empty run is given by the line before it.
    let lines = |start: u32, count: u32| {
        let first = if count == 0 { start } else { start - 1 } as usize;
        first..first + count as usize
    };
    let hunk = |index| {
        patch
            .hunk(index)
            .map(|(hunk, _)| (lines(hunk.old_start(), hunk.old_lines()), lines(hunk.new_start(), hunk.new_lines())))
    };
    (0..patch.num_hunks()).map(hunk).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_count_lines_from_zero() {
        assert_eq!(hunks("a\nb\nc\nd\ne\n", "new\na\nB\nc\ne\n").unwrap(), [(0..0, 0..1), (1..2, 2..3), (3..4, 4..4)]);
    }
}
