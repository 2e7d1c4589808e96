//! The CI system that etp runs in.

use std::env;

use serde_json::Value;

use super::{Result, read_settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiSystem {
    GitHub,
    GitLab,
    Azure,
}

impl CiSystem {
    pub fn detect() -> Option<Self> {
        Self::of(&|name| env::var(name).unwrap_or_default())
    }

    /// `variable` gives the value of an environment variable, or nothing.
    pub fn of(variable: &dyn Fn(&str) -> String) -> Option<Self> {
        let marks = [("GITHUB_ACTIONS", Self::GitHub), ("GITLAB_CI", Self::GitLab), ("TF_BUILD", Self::Azure)];
        marks.into_iter().find(|(name, _)| variable(name).eq_ignore_ascii_case("true")).map(|(_, system)| system)
    }
}

/// What GitHub Actions says of the event that started the job. Null anywhere else.
pub fn github_event() -> Result<Value> {
    match env::var("GITHUB_EVENT_PATH") {
        Ok(file) if !file.is_empty() => read_settings(file.as_ref()),
        _ => Ok(Value::Null),
    }
}

/// The variable that shows this to be a CI job, if one does.
pub fn ci_variable() -> Option<&'static str> {
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !["", "0", "false"].contains(&&*value.to_lowercase()));
    ["CI", "GITHUB_ACTIONS", "TF_BUILD"].into_iter().find(is_set)
}
