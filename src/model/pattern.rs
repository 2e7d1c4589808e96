use std::fmt;

use serde::{Deserialize, Serialize};

use super::RepoPath;

/// A path from the workspace that may hold MSBuild's wildcards: `*`, `?` and a segment `**`. It matches in any letter
/// case, as MSBuild's do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern(RepoPath);

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self(RepoPath::new(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The one path that it names, if it has no wildcard.
    pub fn literal(&self) -> Option<&RepoPath> {
        (!self.0.contains(['*', '?'])).then_some(&self.0)
    }

    /// The folder that holds every match.
    pub fn root(&self) -> &str {
        let fixed = self.0.find(['*', '?']).map_or(self.as_str(), |at| &self.0[..at]);
        fixed.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn matches(&self, path: &str) -> bool {
        // Most patterns end in an extension, and most paths in another.
        let ends_apart = matches!((self.0.bytes().last(), path.bytes().last()), (Some(own), Some(other))
            if own.is_ascii_alphanumeric() && other.is_ascii() && !own.eq_ignore_ascii_case(&other));
        !ends_apart && segments_match(Some(&self.0), Some(path))
    }

    /// Whether it matches everything under the folder.
    pub fn covers(&self, folder: &str) -> bool {
        let stem = ["/**", "/**/*", "/**/*.*"].iter().find_map(|tail| self.0.strip_suffix(tail));
        stem.is_some_and(|stem| segments_match(Some(stem), Some(folder)))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn first_segment(path: &str) -> (&str, Option<&str>) {
    path.bytes().position(|byte| byte == b'/').map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])))
}

/// `None` is a path with no segment left. On a mismatch the last `**` takes one more segment.
fn segments_match(mut pattern: Option<&str>, mut path: Option<&str>) -> bool {
    let mut retry = None;
    while let Some(rest) = path {
        let (name, after_name) = first_segment(rest);
        match pattern.map(first_segment) {
            Some(("**", None)) => return name != "..",
            Some(("**", after)) => (pattern, retry) = (after, Some((after, rest))),
            Some((segment, after)) if name_matches(segment, name) => (pattern, path) = (after, after_name),
            _ => {
                let Some((after, taken)) = retry else { return false };
                let (skipped, Some(remainder)) = first_segment(taken) else { return false };
                if skipped == ".." {
                    return false;
                }
                pattern = after;
                path = Some(remainder);
                retry = Some((after, remainder));
            }
        }
    }
    pattern.is_none()
}

fn name_matches(pattern: &str, name: &str) -> bool {
    if pattern == name || name == ".." {
        return pattern == name;
    }
    let mut wanted = if pattern == "*.*" { "*" } else { pattern }.chars();
    let mut found = name.chars();
    let mut retry = None;
    loop {
        let before = found.clone();
        match (wanted.next(), found.next()) {
            (None, None) => return true,
            (Some('*'), _) => (found, retry) = (before.clone(), Some((wanted.clone(), before))),
            (Some(a), Some(b)) if a == '?' || same_letter(a, b) => {}
            _ => {
                let Some((after_star, taken)) = &mut retry else { return false };
                if taken.next().is_none() {
                    return false;
                }
                wanted = after_star.clone();
                found = taken.clone();
            }
        }
    }
}

fn same_letter(a: char, b: char) -> bool {
    a.eq_ignore_ascii_case(&b) || (!a.is_ascii() && a.to_lowercase().eq(b.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_msbuilds_do() {
        for (pattern, path, expected) in [
            ("src/**/*.cs", "src/A.cs", true),
            ("src/**/*.cs", "SRC/a/b/Ä.CS", true),
            ("src/**/*.cs", "src/A.csx", false),
            ("src/**/*.cs", "src2/A.cs", false),
            ("src/*.cs", "src/a/A.cs", false),
            ("src/**/.*/**", "src/a/.git/x/y", true),
            ("src/**/.*/**", "src/a/.editorconfig", false),
            ("**/a/b/*.cs", "a/a/b/C.cs", true),
            ("data/*.*", "data/LICENSE", true),
            ("data/?.t*t", "data/é.text", true),
            ("bin/**", "bin", false),
            ("**/*.cs", "../A.cs", false),
            ("..\\common\\**\\*.cs", "../common/A.cs", true),
        ] {
            assert_eq!(Pattern::new(pattern).matches(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn a_pattern_knows_the_folders_that_it_starts_in_and_covers() {
        assert_eq!(Pattern::new("src/Lib/Gen*/**/*.cs").root(), "src/Lib");
        assert_eq!(Pattern::new("**/*.cs").root(), "");
        assert!(Pattern::new("src/**/node_modules/**").covers("src/web/node_modules"));
        assert!(!Pattern::new("src/obj/*.cs").covers("src/obj"));
    }
}
