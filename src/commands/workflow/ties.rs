//! Finds the test modules that are tied to the machine of their build, by a path that it wrote into them.

use std::collections::BTreeSet;

use camino::Utf8Path;
use memchr::memmem;
use rayon::prelude::*;

use super::share::Share;
use crate::{
    formats::partitions::Fragment,
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    sys::{self, Result},
};

/// What compilers and test attributes record for stack traces and editors. No test opens these.
const SYMBOL_FILES: [&str; 4] = [".pdb", ".cs", ".fs", ".vb"];

/// The projects whose modules name one of the `gone` folders. Assemblies count only if tests may leave their output.
pub fn tied_projects(
    share: &Share,
    graph: &ProjectGraph,
    gone: &[&Utf8Path],
    tests_may_leave_output: bool,
) -> Result<Vec<RepoPath>> {
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    let is_tied = |file: &Utf8Path| {
        let names: fn(&[u8], &str) -> bool = match file.extension() {
            Some("json") => json_names,
            Some("dll" | "exe") if tests_may_leave_output => assembly_names,
            _ => return Ok(false),
        };
        let bytes = sys::read(&share.place.root.join(file))?;
        Ok(gone.iter().any(|folder| names(&bytes, folder.as_str())))
    };
    let files = share.files.par_iter().map(|file| Utf8Path::new(&*file.path));
    let tied = files.filter_map(|file| is_tied(file).map(|is_tied| is_tied.then_some(file)).transpose());
    let tied = tied.collect::<Result<Vec<_>>>()?;
    let users = share.fragments.iter().filter(|fragment| tied.iter().any(|file| uses(fragment, file, graph)));
    Ok(BTreeSet::from_iter(users.map(|fragment| fragment.project_path.clone())).into_iter().collect())
}

/// Whether the file lies with the fragment's module, or is the assembly of a project that the module references.
fn uses(fragment: &Fragment, file: &Utf8Path, graph: &ProjectGraph) -> bool {
    let is_named_after = |id: ProjectId| file.file_stem() == Some(&graph[id].assembly_name);
    fragment.test_module.as_ref().and_then(|module| module.parent()).is_some_and(|folder| file.starts_with(folder))
        || graph.closure(graph.find(&fragment.project_path)).into_iter().any(is_named_after)
}

fn json_names(bytes: &[u8], folder: &str) -> bool {
    // Writers differ in what they escape.
    let text = serde_json::from_str::<serde_json::Value>(&sys::decode_text(bytes)).map(|value| value.to_string());
    text.is_ok_and(|text| text.contains(&folder.replace('\\', r"\\")))
}

/// As a string literal, such as a `[CallerFilePath]` argument, or as an attribute's argument.
fn assembly_names(bytes: &[u8], folder: &str) -> bool {
    let literal = sys::encode_utf16(folder);
    let is_argument = |start: usize| {
        let rest = bytes[start + folder.len()..].split(u8::is_ascii_control).next().unwrap_or_default();
        !SYMBOL_FILES.iter().any(|extension| memmem::find(rest, extension.as_bytes()).is_some())
    };
    memmem::find(bytes, &literal).is_some() || memmem::find_iter(bytes, folder).any(is_argument)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_counts_unless_it_only_serves_symbols() {
        let literal = Vec::from_iter("/ci/é/T.cs".encode_utf16().flat_map(u16::to_le_bytes));
        assert!(assembly_names(&literal, "/ci/é") && assembly_names(b"\x04Root\x05/ci/a\0\0T.cs", "/ci/a"));
        assert!(!assembly_names(b"/ci/a/obj/T.pdb\0\x0a/ci/a/T.csA\0", "/ci/a"));
        assert!(json_names(br#"{"Web": "\/ci\/a\/src"}"#, "/ci/a") && json_names(br#"["C:\\a\\src"]"#, r"C:\a"));
    }
}
