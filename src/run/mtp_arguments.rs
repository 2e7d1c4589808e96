//! What etp must know of the user's own arguments for Microsoft Testing Platform.

use crate::model::project::TestFramework;

/// The switches of xUnit v3 on that platform that its own runner has too. Each takes one value.
const NATIVE_SWITCHES: [(&str, &str); 10] = [
    ("--max-threads", "-maxThreads"),
    ("--parallel", "-parallel"),
    ("--parallel-algorithm", "-parallelAlgorithm"),
    ("--culture", "-culture"),
    ("--long-running", "-longRunning"),
    ("--filter-trait", "-trait"),
    ("--filter-not-trait", "-trait-"),
    ("--filter-not-class", "-class-"),
    ("--filter-not-method", "-method-"),
    ("--filter-not-namespace", "-namespace-"),
];

pub const FILTER: &str = "--filter";
pub const TREE_FILTER: &str = "--treenode-filter";
pub const SETTINGS: &str = "--settings";
pub const CONFIG_FILE: &str = "--config-file";
pub const RESULTS_DIRECTORY: &str = "--results-directory";
pub const MINIMUM_TESTS: &str = "--minimum-expected-tests";

/// For xUnit v3's own runner. None if any argument needs the platform itself.
pub fn for_xunit(arguments: &[String]) -> Option<Vec<String>> {
    let native = |pair: &[String]| {
        let (_, switch) = NATIVE_SWITCHES.iter().find(|(mtp, _)| *mtp == pair[0])?;
        Some([(*switch).to_owned(), pair.get(1)?.clone()])
    };
    Some(arguments.chunks(2).map(native).collect::<Option<Vec<_>>>()?.concat())
}

pub fn has(arguments: &[String], switch: &str) -> bool {
    arguments.iter().any(|argument| name(argument) == switch)
}

/// Whether the arguments may filter tests. A response file counts, since it may hold a filter.
pub fn has_filter(arguments: &[String]) -> bool {
    arguments.iter().any(|argument| [FILTER, TREE_FILTER, "@"].iter().any(|start| argument.starts_with(start)))
}

/// Whether the runner would refuse etp's filter beside these, or run what either matches.
pub fn has_rival_filter(arguments: &[String], framework: TestFramework) -> bool {
    let rivals: &[_] = match framework {
        TestFramework::XunitV3 => &[FILTER, "--filter-method", "--filter-query", "--filter-uid"],
        _ => &["--filter-uid"],
    };
    arguments.iter().any(|argument| argument.starts_with('@') || rivals.contains(&name(argument)))
}

/// Whether a testconfig.json has arguments that choose or count tests. Those on the command line would replace them.
pub fn config_chooses_tests(config: &serde_json::Value) -> bool {
    let mut sections = config.as_object().into_iter().flatten();
    sections.any(|(section, options)| {
        let mut names = options.as_object().into_iter().flatten().map(|(name, _)| name.to_ascii_lowercase());
        section.to_ascii_lowercase().starts_with("commandlineoption")
            && names.any(|name| ["filter", "settings", "minimum-expected"].iter().any(|word| name.contains(word)))
    })
}

/// The value of a switch, and the other arguments.
pub fn split_off(arguments: &[String], switch: &str) -> (Option<String>, Vec<String>) {
    let mut others = arguments.to_vec();
    let value = others.iter().position(|argument| name(argument) == switch).and_then(|at| {
        let joined = others[at].get(switch.len() + 1..).map(str::to_owned);
        let words = if joined.is_some() { 1 } else { 2 };
        let value = joined.or(others.get(at + 1).cloned())?;
        others.drain(at..at + words);
        Some(value)
    });
    (value, others)
}

/// Removes a switch, and returns its value.
pub fn take(arguments: &mut Vec<String>, switch: &str) -> Option<String> {
    let (value, others) = split_off(arguments, switch);
    *arguments = others;
    value
}

/// A runner takes `--filter` once, so several become one that matches what all do.
pub fn with_one_filter(mut arguments: Vec<String>) -> Vec<String> {
    let filters = Vec::from_iter(std::iter::from_fn(|| take(&mut arguments, FILTER)));
    match &filters[..] {
        [] => {}
        [only] => arguments.extend([FILTER.to_owned(), only.clone()]),
        several => arguments.extend([FILTER.to_owned(), format!("({})", several.join(")&("))]),
    }
    arguments
}

/// The arguments, less the switches that are unwanted and their values.
pub fn without(arguments: &[String], is_unwanted: impl Fn(&String) -> bool) -> Vec<String> {
    let switches = arguments.chunk_by(|_, next| !next.starts_with(['-', '@']));
    switches.filter(|words| !is_unwanted(&words[0])).flatten().cloned().collect()
}

/// A switch's value may follow in the same word.
fn name(argument: &str) -> &str {
    argument.split(['=', ':', ' ']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_follows_its_switch_in_any_spelling() {
        let words = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
        for spelled in ["-a --filter A=1 -b", "-a --filter=A=1 -b", "-a --filter:A=1 -b"] {
            assert_eq!(split_off(&words(spelled), FILTER), (Some("A=1".to_owned()), words("-a -b")));
        }
        for other in ["--filter-uid 1", "-a --filter"] {
            assert_eq!(split_off(&words(other), FILTER), (None, words(other)));
        }
        assert_eq!(with_one_filter(words("--filter A=1|B=1 -a --filter=C=1")), words("-a --filter (A=1|B=1)&(C=1)"));
    }
}
