//! Which files a string can name.

use rustc_hash::FxHashMap;

use crate::model::RepoPath;

/// Files that are looked up by the words of strings. Each has a number of the caller's choice.
#[derive(Default)]
pub struct FileNames {
    /// Names in lower case, by what follows their last dot. One with no dot stands under itself.
    by_extension: FxHashMap<String, Vec<(String, usize)>>,
}

impl FileNames {
    pub fn add(&mut self, file: &RepoPath, number: usize) {
        let name = last_word(file.file_name());
        self.by_extension.entry(extension(&name).to_owned()).or_default().push((name, number));
    }

    /// The files whose name the word is, ends as a resource's name does, or completes as `*.md` and `.g.json` do.
    pub fn named_by(&self, word: &str) -> impl Iterator<Item = usize> {
        let end = word.rsplit(['*', '?']).next().unwrap_or_default();
        let is_named = move |name: &str| {
            end.contains('.') && name.ends_with(end)
                || end.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
        };
        let alike = self.by_extension.get(extension(end)).into_iter().flatten();
        alike.filter(move |(name, _)| is_named(name)).map(|&(_, number)| number)
    }
}

/// The parts of a text that may each be the name of a file or a folder, or a pattern of such names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || "/\\\"'`;:,=|<>(){}[]".contains(c);
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// Whether a string whose segment `at` stands for the segment `place` of a file's path agrees with that path around it.
/// Code may add to either end of the string.
pub fn may_lead_along(segments: &[&str], at: usize, path: &[String], place: usize) -> bool {
    let is_open = |segment: &str| matches!(segment, "" | "." | "..") || segment.contains(['*', '?', '$', '%', ' ']);
    let mut before = segments[..at].iter().rev().zip(path[..place].iter().rev());
    let follows_parent = before.next().is_none_or(|(own, parent)| is_open(own) || parent.ends_with(own));
    let after = segments[at + 1..].iter().zip(&path[place + 1..]);
    let mut spelled = after.take_while(|(own, _)| !is_open(own));
    let climbs_back = segments[at + 1..].contains(&"..");
    follows_parent && (climbs_back || spelled.all(|(own, next)| next.starts_with(own)))
}

/// The word, in lower case, by which a string that holds this name is known.
fn last_word(name: &str) -> String {
    words(name).last().unwrap_or(name).to_lowercase()
}

pub fn extension(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_only_where_its_segments_agree() {
        let path = ["src", "data", "rates.csv"].map(str::to_owned);
        let leads = |text: &str| {
            let segments = Vec::from_iter(text.split('/'));
            may_lead_along(&segments, segments.iter().position(|it| *it == "data").unwrap(), &path, 1)
        };
        for text in ["data", "../data/", "/app/src/data", "data/rat", "data/*", "data/old/..", "$root/data"] {
            assert!(leads(text), "{text}");
        }
        for text in ["docs/data", "data/old", "src/.vs/data/"] {
            assert!(!leads(text), "{text}");
        }
    }

    #[test]
    fn a_file_is_named_whole_by_its_end_or_by_a_pattern() {
        let mut names = FileNames::default();
        names.add(&"data/Exchange Rates.v2.CSV".into(), 0);
        let is_named = |text: &str| words(text).any(|word| names.named_by(word).next().is_some());
        for text in [r"..\data\exchange rates.v2.csv", "*.csv", "{0}.v2.csv", ".csv", "shop.data.rates.v2.csv"] {
            assert!(is_named(text), "{text}");
        }
        for text in ["..", "*", "*.md", "prices.csv", "*.v1.csv"] {
            assert!(!is_named(text), "{text}");
        }
    }
}
