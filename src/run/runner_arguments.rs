//! What follows `--` on the command line, which `dotnet test` reads in one of two ways.

use crate::sys::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RunnerArguments {
    #[default]
    None,
    /// For Microsoft Testing Platform, as they were typed.
    Switches(Vec<String>),
    /// To be laid over the project's run settings.
    Settings(Vec<Setting>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    /// `RunConfiguration.MaxCpuCount=1`
    Element { path: Vec<String>, value: String },
    /// `TestRunParameters.Parameter(name="url", value="localhost")`
    Parameter { name: String, value: String },
}

impl RunnerArguments {
    pub fn parse(words: Vec<String>) -> Result<Self> {
        let Some(first) = words.first() else { return Ok(Self::None) };
        if first.starts_with(['-', '@']) {
            return Ok(Self::Switches(words));
        }
        let mut settings = Vec::new();
        for (word, number) in words.iter().zip(1..) {
            // The word is not repeated, since it may hold a secret.
            settings.push(Setting::parse(word).ok_or_else(|| {
                Error::usage(format!(
                    "argument {number} after -- is no run setting; write Section.Name=Value, or \
                     TestRunParameters.Parameter(name=\"N\", value=\"V\"), or start with a switch of the testing platform"
                ))
            })?);
        }
        Ok(Self::Settings(settings))
    }

    /// Whether they can keep tests from running. A response file may hold anything.
    pub fn may_filter(&self) -> bool {
        let is_filter = |setting: &Setting| match setting {
            Setting::Element { path, .. } => path.last().is_some_and(|key| key == "TestCaseFilter" || key == "Where"),
            Setting::Parameter { .. } => false,
        };
        match self {
            Self::None => false,
            Self::Switches(words) => super::mtp_arguments::has_filter(words),
            Self::Settings(settings) => settings.iter().any(is_filter),
        }
    }
}

impl Setting {
    fn parse(word: &str) -> Option<Self> {
        if let Some(arguments) = word.strip_prefix("TestRunParameters.Parameter(") {
            let (name, rest) = after_key(arguments, "name")?.split_once('"')?;
            let value = after_key(rest.trim_start().strip_prefix(',')?, "value")?;
            let value = value.strip_suffix(')')?.trim_end().strip_suffix('"')?;
            return Some(Self::Parameter { name: name.to_owned(), value: value.to_owned() });
        }
        let (path, value) = word.split_once('=')?;
        let path = Vec::from_iter(path.trim().split('.').map(str::to_owned));
        let is_name = |name: &String| {
            name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        path.iter().all(is_name).then(|| Self::Element { path, value: value.to_owned() })
    }
}

/// What follows `key="`.
fn after_key<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.trim_start().strip_prefix(key)?.trim_start().strip_prefix('=')?.trim_start().strip_prefix('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(words: &[&str]) -> Result<RunnerArguments> {
        RunnerArguments::parse(words.iter().map(|&word| word.to_owned()).collect())
    }

    #[test]
    fn the_first_word_tells_switches_from_settings() {
        assert_eq!(parsed(&["--seed", "A=1"]).unwrap(), RunnerArguments::Switches(vec!["--seed".into(), "A=1".into()]));
        let settings = vec![
            Setting::Element { path: vec!["NUnit".into(), "Where".into()], value: "cat==A".into() },
            Setting::Parameter { name: "url".into(), value: "a\", b)".into() },
        ];
        let words = ["NUnit.Where=cat==A", r#"TestRunParameters.Parameter(name="url", value="a", b)")"#];
        assert_eq!(parsed(&words).unwrap(), RunnerArguments::Settings(settings));
        for bad in ["CartTests", "A..B=1", "<A>=1", "TestRunParameters.Parameter(name=url)"] {
            assert!(parsed(&["A=1", bad]).unwrap_err().to_string().contains("argument 2"), "{bad}");
        }
    }
}
