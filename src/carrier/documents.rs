//! Proves which files an assembly was compiled from.
//!
//! A path map can give a document any folder, so a document is matched by its file name and checksum.

use rustc_hash::FxHashMap;

use crate::{
    formats::{
        carrier::{Carrier, Document},
        carrier_index::{GeneratedSource, Problem, Unusable},
    },
    model::RepoPath,
    sys::Digest,
};

/// A source or markup file of a project, as it is in the checkout.
#[derive(Clone, Debug)]
pub struct SourceChecksum {
    pub path: RepoPath,
    pub sha256: Digest,
}

/// Replaces each recorded document with what it is in this checkout, or says how the assembly is stale.
/// A file that it was not compiled from is no fault here, since a condition may have left it out.
pub fn bind(
    carrier: &mut Carrier,
    sources: &[SourceChecksum],
    exists: impl Fn(&RepoPath) -> bool,
) -> Result<(), Problem> {
    let mut by_name = FxHashMap::<_, Vec<_>>::default();
    for source in sources {
        by_name.entry(source.path.file_name().to_lowercase()).or_default().push(source);
    }
    let namesakes = |name: &str| by_name.get(&RepoPath::new(name).file_name().to_lowercase()).into_iter().flatten();
    let mut root = None;
    let mut intermediate = None;
    for document in &mut carrier.documents {
        let Document::Recorded { name, sha256, .. } = document else { continue };
        let same = namesakes(name).filter(|source| Some(source.sha256) == *sha256);
        if let Some(source) = same.max_by_key(|source| shared_tail(name, &source.path)) {
            root = root.or_else(|| name.strip_suffix(source.path.as_str()).map(str::to_owned));
            *document = Document::Source { path: source.path.clone(), sha256: source.sha256 };
        } else if name.contains(".AssemblyAttributes.") || name.contains(".AssemblyInfo.") {
            intermediate = name.rsplit_once('/').map(|(folder, _)| format!("{folder}/"));
        }
    }
    for index in 0..carrier.documents.len() {
        let Document::Recorded { name, sha256, embedded_size } = &carrier.documents[index] else { continue };
        let in_intermediate = intermediate.as_ref().and_then(|folder| name.strip_prefix(folder));
        let own = root.as_ref().and_then(|root| name.strip_prefix(root)).map(RepoPath::new);
        if in_intermediate.is_none() && sha256.is_some() {
            let mut rivals =
                namesakes(name).filter(|source| own.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(&source.path)));
            if let Some(source) = rivals.find(|source| carrier.document_of(&source.path).is_none()) {
                return Err(
                    Unusable::AssemblyStale.because(format_args!("{} has changed since the build", source.path))
                );
            }
            if let Some(gone) =
                own.as_ref().filter(|own| embedded_size.is_none() && !own.contains("obj/") && !exists(own))
            {
                return Err(Unusable::AssemblyStale.because(format_args!("{gone} has gone since the build")));
            }
        }
        // The SDK writes its own files straight into the intermediate folder, and generators below it unless a property
        // names another folder of the repository. A package's files lie outside.
        let is_generated = in_intermediate.map_or(own.is_some() || root.is_none(), |rest| rest.contains('/'));
        carrier.documents[index] = match (sha256, embedded_size) {
            (&Some(sha256), &Some(bytes)) if is_generated => {
                let path = in_intermediate.unwrap_or_else(|| last_segments(name)).to_owned();
                Document::Generated(GeneratedSource { path, sha256, bytes })
            }
            _ => Document::Other,
        };
    }
    Ok(())
}

fn shared_tail(a: &str, b: &str) -> usize {
    a.rsplit('/').zip(b.rsplit('/')).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
}

/// A generator's assembly, its type and the file's name.
fn last_segments(name: &str) -> &str {
    name.rmatch_indices('/').nth(2).map_or(name, |(at, _)| &name[at + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(recorded: &[(&str, &str, bool)], checkout: &[(&str, &str)]) -> Result<Vec<Document>, String> {
        let document = |&(name, text, embedded): &(&str, &str, bool)| Document::Recorded {
            name: name.to_owned(),
            sha256: Some(Digest::of(text)),
            embedded_size: embedded.then_some(text.len() as u32),
        };
        let mut carrier = Carrier { documents: recorded.iter().map(document).collect(), ..Carrier::default() };
        let sources: Vec<_> = checkout
            .iter()
            .map(|&(path, text)| SourceChecksum { path: path.into(), sha256: Digest::of(text) })
            .collect();
        bind(&mut carrier, &sources, |_| false).map(|()| carrier.documents).map_err(|problem| problem.detail)
    }

    #[test]
    fn documents_are_found_under_any_path_map() {
        let source = |path: &str| Document::Source { path: path.into(), sha256: Digest::of("same") };
        for root in ["/_/src/", "C:/Équipe/my repo/src/", "/mapped/"] {
            let names = ["b/Part.cs", "a/part.cs", "obj/Lib.AssemblyInfo.cs", "obj/Gen/Gen.Type/x/Out.g.cs"]
                .map(|name| format!("{root}{name}"));
            let recorded = [
                (&*names[0], "same", false),
                (&names[1], "same", false),
                (&names[2], "v", true),
                (&names[3], "out", true),
            ];
            let generated =
                GeneratedSource { path: "Gen/Gen.Type/x/Out.g.cs".into(), sha256: Digest::of("out"), bytes: 3 };
            assert_eq!(
                bound(
                    &recorded,
                    &[("src/a/Part.cs", "same"), ("src/b/Part.cs", "same"), ("src/Windows.cs", "left out")]
                ),
                Ok(vec![
                    source("src/b/Part.cs"),
                    source("src/a/Part.cs"),
                    Document::Other,
                    Document::Generated(generated)
                ])
            );
        }
    }

    #[test]
    fn an_edit_or_a_deletion_after_the_build_is_named() {
        let recorded = [("/_/A.cs", "a", false), ("/_/B.cs", "b", false)];
        assert_eq!(bound(&recorded, &[("A.cs", "a"), ("B.cs", "new")]), Err("B.cs has changed since the build".into()));
        assert_eq!(
            bound(&recorded, &[("A.cs", "new"), ("B.cs", "new")]),
            Err("A.cs has changed since the build".into())
        );
        assert_eq!(bound(&recorded, &[("A.cs", "a")]), Err("B.cs has gone since the build".into()));
    }
}
