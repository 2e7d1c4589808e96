//! Projects whose files git checks out with other bytes after a change of .gitattributes.

use std::collections::BTreeSet;

use super::{OwnershipQuery, Side, build_files::BuildFiles, claims, kinds::lies_in, ledger::Claim};
use crate::{
    formats::inputs::InputReason,
    model::{ChangeKind, FileChange, Pattern, RepoPath},
    sys::{Result, decode_text},
};

const CONVERSIONS: &[&str] = &["text", "eol", "crlf", "binary", "filter", "ident", "working-tree-encoding"];

pub fn claims(request: &OwnershipQuery, files: &BuildFiles, path: &RepoPath) -> Result<Vec<Claim>> {
    if path.file_name() != ".gitattributes" {
        return Ok(Vec::new());
    }
    let base = if request.assumed { Vec::new() } else { conversions(request, Side::Base, path)? };
    let head = conversions(request, Side::Head, path)?;
    // A later line overrules an earlier one, so their order counts.
    let rules_for = |rules: &[(Pattern, String)], file: &str| -> Vec<String> {
        rules.iter().filter(|(pattern, _)| pattern.matches(file)).map(|(_, rule)| rule.clone()).collect()
    };
    let is_converted = |file: &RepoPath| {
        let inner = file.strip_prefix(path.folder()).unwrap_or(file).trim_start_matches('/');
        lies_in(file, path.folder()) && rules_for(&base, inner) != rules_for(&head, inner)
    };
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    for path in request.revisions.files().into_iter().filter(is_converted) {
        let change = FileChange { path, kind: ChangeKind::Modified };
        for claim in claims::of(request, files, &change)?.into_iter().filter(|claim| seen.insert(claim.project)) {
            let detail = format!("changes how git checks out {}", change.path);
            found.push(Claim::new(claim.project, InputReason::ConventionInput, detail));
        }
        if seen.len() == request.graph.projects.len() {
            break;
        }
    }
    Ok(found)
}

/// The lines that convert content: a pattern from the file's folder, and what it sets.
fn conversions(request: &OwnershipQuery, side: Side, path: &RepoPath) -> Result<Vec<(Pattern, String)>> {
    let bytes = request.revisions.read(side, path)?.unwrap_or_default();
    let text = decode_text(&bytes);
    let macros = text.lines().filter_map(|line| line.strip_prefix("[attr]")?.split_whitespace().next());
    let converting: Vec<&str> = CONVERSIONS.iter().copied().chain(macros).collect();
    let converts =
        |word: &&str| converting.contains(&word.trim_start_matches(['-', '!']).split('=').next().unwrap_or(word));
    let rule = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| !name.starts_with('#'))?;
        let set = Some(words.filter(converts).collect::<Vec<_>>().join(" ")).filter(|set| !set.is_empty())?;
        // A quoted name or a macro is taken to match every file, and so any edit of its line counts.
        if name.starts_with('"') || name.starts_with("[attr]") {
            return Some((Pattern::new("**"), line.trim().to_owned()));
        }
        let (name, anywhere) = (without_sets(name), if name.contains('/') { "" } else { "**/" });
        Some((Pattern::new(&format!("{anywhere}{name}")), set))
    };
    Ok(text.lines().filter_map(rule).collect())
}

/// Each set of letters, such as `[Pp]` or `[[:space:]]`, becomes `?`.
fn without_sets(name: &str) -> String {
    let mut parts = name.split('[');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.filter_map(|part| part.rsplit_once(']')).fold(start, |pattern, (_, after)| format!("{pattern}?{after}"))
}
