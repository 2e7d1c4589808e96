//! Files whose names a build's script puts together, as in `releases/$1.txt`.

use super::{
    OwnershipQuery,
    kinds::{self, lies_in},
    ledger::Claim,
    scripts::{Scripts, words},
    tools::{named_by_targets, patterns_in_targets},
};
use crate::{
    formats::inputs::InputReason,
    model::{Pattern, RepoPath},
};

pub fn claims(request: &OwnershipQuery, scripts: &Scripts, path: &RepoPath) -> Vec<Claim> {
    let graph = request.graph;
    if kinds::SOURCE_AND_BUILD.hold(path) && !path.has_extension("cs") {
        return Vec::new();
    }
    // A folder of projects, such as `src`, is named for the projects.
    let ends = path.match_indices('/').map(|(at, _)| &path[..at]);
    let folders: Vec<String> = ends
        .filter(|folder| !graph.projects.iter().any(|project| lies_in(&project.path, folder)))
        .map(|folder| RepoPath::new(folder).file_name().to_lowercase())
        .collect();
    let name = path.file_name().to_lowercase();
    let mut claims = Vec::new();
    for id in graph.ids() {
        for (script, text) in scripts.texts_from(named_by_targets(&graph[id])) {
            // A script names its own folder to find other scripts.
            let is_own_folder = |folder: &str| script.folder().to_lowercase().split('/').any(|own| own == folder);
            let names_folder = words(text).any(|word| folders.iter().any(|it| it == word && !is_own_folder(it)));
            if names_folder || computes(text, &name, path) {
                claims.push(Claim::new(id, InputReason::NamedInput, format!("{script} may compute its name")));
            }
        }
        // A command leaves the shell's own variables to the shell.
        let mut commands = patterns_in_targets(&graph[id]).filter(|pattern| pattern.as_str().contains(['$', '%']));
        if commands.any(|pattern| with_wildcards(pattern.as_str()).matches(path)) {
            claims.push(Claim::new(id, InputReason::NamedInput, "a command of its build may compute its name"));
        }
    }
    claims
}

/// Whether the script has a name whose fixed parts fit the file: `$1.txt`, `*.txt`, `name + ".txt"`, `rates-{year}`.
fn computes(script: &str, name: &str, path: &RepoPath) -> bool {
    let folder = path.folder().to_lowercase();
    script.split(|c: char| c.is_whitespace() || "\"'`;=,<>|&".contains(c)).any(|token| {
        let pattern = with_wildcards(token);
        let (parent, last) = pattern.as_str().rsplit_once('/').unwrap_or(("", pattern.as_str()));
        let parent = parent.rsplit('/').next().unwrap_or_default();
        let fits_folder =
            parent.contains('*') || matches!(parent, "" | "..") || folder.split('/').any(|it| it == parent);
        let is_ending = last.starts_with('.') && !name.starts_with('.') && name.ends_with(last);
        let is_computed = last.contains('*') && last.contains(char::is_alphabetic);
        fits_folder && (is_ending || is_computed && Pattern::new(last).matches(name))
    })
}

/// Puts `*` for each variable: `$name`, `${name}`, `$(name)`, `%name%`, `%s` and `{name}`.
fn with_wildcards(text: &str) -> Pattern {
    let mut pattern = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(['$', '%', '{']) {
        pattern.push_str(&rest[..start]);
        pattern.push('*');
        let variable = rest[start..].trim_start_matches(['$', '%', '{', '(']);
        let after = variable.trim_start_matches(|c: char| c.is_alphanumeric() || "_:".contains(c));
        let closed = variable.split_once('}').filter(|_| rest[start..].trim_start_matches('$').starts_with('{'));
        rest = closed.map_or_else(|| after.strip_prefix([')', '%']).unwrap_or(after), |(_, after)| after);
    }
    Pattern::new(&(pattern + rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_computed_name_fits_by_its_fixed_parts() {
        let path = RepoPath::new("data/rates-eu.csv");
        for script in
            ["cat $top/$1.csv", "open(name + '.csv')", "f'rates-{zone}.csv'", "type data\\%zone%.csv", "*.csv"]
        {
            assert!(computes(script, path.file_name(), &path), "{script}");
        }
        for script in ["cat other/$1.csv", "cat $1.txt", "echo $1 $top/*", "cat costs.csv", "costs-${zone}.csv"] {
            assert!(!computes(script, path.file_name(), &path), "{script}");
        }
    }
}
