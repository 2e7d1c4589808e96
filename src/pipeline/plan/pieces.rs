//! The names that a build may spell in the C# that it writes, whole or put together from pieces.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::{
    git::Diff,
    graph::{Name, identifier_runs},
    model::project::{ProjectGraph, ProjectId},
    sys::{Result, decode_text},
};

/// The compiler allows no longer name.
const LONGEST_NAME: usize = 1024;

/// How the evaluator writes the output of a task, which may be any text.
const TASK_OUTPUT: &str = "__task_output__";

/// What follows a piece that a value is joined to, as in `Get{name}`, `Get$1` or `"Get" + name`.
const AFTER_A_START: &[&str] = &["{", "$", "%", "<#", "\" +", "\"+", "' +", "'+", "\"$"];
const BEFORE_AN_END: &[&str] = &["}", ")", "%", "#>", "+ \"", "+\"", "+ '", "+'", "\"\""];

#[derive(Default)]
pub struct Words {
    whole: BTreeSet<Name>,
    /// The same in lower case, since a template may change the case of what it fills in.
    fillings: FxHashSet<String>,
    starts: FxHashSet<String>,
    ends: FxHashSet<String>,
    /// The start and the end of each name that has a task's output in it.
    open: BTreeSet<(String, String)>,
}

impl Words {
    pub fn add_from_target(&mut self, word: &str) {
        self.add_word(word);
        if let (Some((start, _)), Some((_, end))) = (word.split_once(TASK_OUTPUT), word.rsplit_once(TASK_OUTPUT))
            && !(start.is_empty() && end.is_empty())
        {
            self.open.insert((start.to_owned(), end.to_owned()));
        }
    }

    pub fn add_text(&mut self, text: &str) {
        for word in identifier_runs(text).filter(|word| !word.is_empty()) {
            self.add_word(word);
            let at = word.as_ptr().addr() - text.as_ptr().addr();
            if AFTER_A_START.iter().any(|mark| text[at + word.len()..].starts_with(mark)) {
                self.starts.insert(word.to_owned());
            }
            if BEFORE_AN_END.iter().any(|mark| text[..at].ends_with(mark)) {
                self.ends.insert(word.to_owned());
            }
            // `%sHandler` is a format.
            self.ends.extend(word.strip_prefix('s').filter(|_| text[..at].ends_with('%')).map(str::to_owned));
        }
    }

    fn add_word(&mut self, word: &str) {
        if self.whole.insert(Name::of(word)) {
            self.fillings.insert(word.to_lowercase());
        }
    }

    /// The whole words, and the names in the code that the project can see which the pieces make.
    pub fn names(mut self, diff: &Diff, graph: &ProjectGraph, id: ProjectId) -> Result<BTreeSet<Name>> {
        if self.starts.is_empty() && self.ends.is_empty() && self.open.is_empty() {
            return Ok(self.whole);
        }
        let mut seen = FxHashSet::default();
        for file in graph.closure([id]).into_iter().flat_map(|other| &graph[other].sources) {
            let bytes = diff.read_head(file)?.unwrap_or_default();
            for name in identifier_runs(&decode_text(&bytes)) {
                if name.len() <= LONGEST_NAME && seen.insert(Name::of(name)) && self.make(name) {
                    self.whole.insert(Name::of(name));
                }
            }
        }
        Ok(self.whole)
    }

    /// Whether the name is a word with a piece before it, after it, or both.
    fn make(&self, name: &str) -> bool {
        let cuts = || name.char_indices().map(|(at, _)| at).skip(1);
        let froms = cuts().filter(|&at| self.starts.contains(&name[..at])).chain([0]);
        let tos = Vec::from_iter(cuts().filter(|&at| self.ends.contains(&name[at..])).chain([name.len()]));
        let mut middles = froms.flat_map(|from| tos.iter().filter_map(move |&to| name.get(from..to)));
        middles.any(|middle| middle.len() < name.len() && self.fillings.contains(&middle.to_lowercase()))
            || self.open.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_made_of_a_piece_and_a_word() {
        let mut words = Words::default();
        words.add_text("for kind in rate fee; do echo \"Get${kind}Table(); new ${kind}Reader()\"; done");
        words.add_from_target("Load__task_output__");
        for name in ["GetRateTable", "FeeReader", "GetFee", "LoadAnything"] {
            assert!(words.make(name), "{name}");
        }
        for name in ["GetTaxTable", "RateWriter", "Reader"] {
            assert!(!words.make(name), "{name}");
        }
    }
}
