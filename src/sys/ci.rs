use std::env;

/// The variable that shows this to be a CI job, if one does.
pub fn ci_variable() -> Option<&'static str> {
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !["", "0", "false"].contains(&&*value.to_lowercase()));
    ["CI", "GITHUB_ACTIONS", "TF_BUILD"].into_iter().find(is_set)
}
