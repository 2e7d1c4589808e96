//! Projects whose files git checks out with other bytes after a change of .gitattributes.

use std::collections::BTreeSet;

use super::{Request, Side, build_files::BuildFiles, claims, kinds::lies_in, ledger::Claim};
use crate::{
    manifest::{ChangeKind, FileChange, Pattern, RepoPath, inputs::InputReason},
    store::{Result, decode_text},
};

const CONVERSIONS: &[&str] = &["text", "eol", "crlf", "binary", "filter", "ident", "working-tree-encoding"];

pub fn claims(request: &Request, files: &BuildFiles, path: &RepoPath) -> Result<Vec<Claim>> {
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
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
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
fn conversions(request: &Request, side: Side, path: &RepoPath) -> Result<Vec<(Pattern, String)>> {
    let converts =
        |word: &&str| CONVERSIONS.contains(&word.trim_start_matches(['-', '!']).split('=').next().unwrap_or(word));
    let rule = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| !name.starts_with('#'))?;
        let pattern = match name {
            // Sets of letters, quoted names and macros are taken to match every file.
            _ if name.contains(['[', '"']) => "**".to_owned(),
            _ if name.contains('/') => name.to_owned(),
            _ => format!("**/{name}"),
        };
        let set = words.filter(converts).collect::<Vec<_>>().join(" ");
        (!set.is_empty()).then(|| (Pattern::new(&pattern), set))
    };
    let bytes = request.revisions.read(side, path)?.unwrap_or_default();
    Ok(decode_text(&bytes).lines().filter_map(rule).collect())
}
