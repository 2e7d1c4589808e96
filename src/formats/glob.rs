use std::fmt;

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A pattern that a user wrote. `*` stays within a folder and `**` crosses folders; a final slash takes all below.
/// Letter case and the kind of slash do not matter.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Glob {
    text: String,
    matcher: GlobMatcher,
}

impl Glob {
    pub fn new(text: &str) -> Result<Self, String> {
        let slashed = text.trim().replace('\\', "/");
        if slashed.is_empty() {
            return Err("a glob is empty".to_owned());
        }
        // JSON reads the `\r` of `data\rates` as a carriage return.
        if text.trim_end().contains(char::is_control) {
            return Err(format!("{text:?} holds a control character, as from a single backslash; write `/`"));
        }
        let relative = slashed.trim_start_matches("./").trim_start_matches('/');
        let pattern = format!("{relative}{}", if slashed.ends_with('/') { "**" } else { "" });
        let glob = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build();
        let glob = glob.map_err(|error| format!("`{text}` is not a valid glob ({})", error.kind()))?;
        Ok(Self { text: text.to_owned(), matcher: glob.compile_matcher() })
    }

    pub fn is_match(&self, path: &str) -> bool {
        self.matcher.is_match(path)
    }

    /// Like `is_match`, but a folder that is named without a wildcard needs no final slash.
    pub fn covers(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        self.is_match(path) || !self.text.contains(['*', '?']) && folders.any(|folder| self.is_match(folder))
    }

    /// As the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&text)
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Glob {}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slashes_and_letter_case_do_not_matter() {
        for text in ["eng/**/*.ps1", r".\ENG\**\*.PS1", "/eng/", "eng/ci/run.ps1"] {
            assert!(Glob::new(text).unwrap().is_match("eng/ci/Run.ps1"), "{text}");
        }
    }

    #[test]
    fn a_star_stays_within_a_folder() {
        assert!(!Glob::new("eng/*.ps1").unwrap().is_match("eng/ci/run.ps1"));
    }

    #[test]
    fn a_plain_folder_covers_what_is_in_it() {
        let covers = |text| Glob::new(text).unwrap().covers("db/migrations/2/up.sql");
        assert_eq!(["db", r"DB\migrations", "db/mig", "db/*"].map(covers), [true, true, false, false]);
    }

    #[test]
    fn a_bad_glob_is_named() {
        assert!(Glob::new("eng/[ci").unwrap_err().starts_with("`eng/[ci` is not a valid glob"));
        assert!(Glob::new(" ").is_err());
        assert!(Glob::new("data\rates").unwrap_err().contains("single backslash"));
    }
}
