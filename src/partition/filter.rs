//! The filter language of each test framework. Each function takes the classes of one fragment.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::partitions::{ClassScope, Fragment, Patterns},
    model::{
        TestId,
        project::{Runner, Target, TestFramework},
        test_start::{TestMode, TestStart},
    },
};

/// The most that any language adds to the names in one term.
const TERM_SYNTAX: usize = 32;
/// For `AssemblySelectLimit`: past that many tests, NUnit's adapter runs the whole assembly.
pub const NUNIT_NO_LIMIT: &str = "2147483647";

pub fn can_filter(runner: Runner) -> bool {
    runner.framework != TestFramework::Other
}

/// Whether the filter for a whole class is a substring of the tests' names, as it is for xUnit v2 and v3 on VSTest.
pub(super) fn may_name_classes_by_substring(target: &Target, runner: Runner) -> bool {
    matches!(runner.framework, TestFramework::XunitV2 | TestFramework::XunitV3)
        && target.start.mode(runner) == TestMode::VsTest
}

/// xUnit v3's patterns. Classes are method patterns too, since filters of two kinds must both match.
fn xunit_methods(classes: &[ClassScope]) -> Vec<String> {
    terms(classes, |class| format!("{}.*", class.name), TestId::qualified_name)
}

/// xUnit v3's patterns for a fragment, in their shortest form. With no pattern at all, every test runs.
pub fn xunit_patterns(fragment: &Fragment) -> Patterns {
    let shortened = fragment.patterns.clone().filter(|_| !fragment.filtered().is_empty());
    shortened.unwrap_or_else(|| Patterns { are_excluded: false, names: xunit_methods(fragment.filtered()) })
}

/// The language of VSTest's `TestCaseFilter`, for xUnit and MSTest.
pub fn test_case_filter(framework: TestFramework, classes: &[ClassScope]) -> String {
    let text = |name: &str| escape(name, r"\()&|=!~");
    let whole = |class: &ClassScope| match framework {
        TestFramework::MsTest => format!("ClassName={}", text(&class.name)),
        _ => {
            let others: String =
                class.lookalikes.iter().map(|it| format!("&FullyQualifiedName!~{}.", text(it))).collect();
            format!("(FullyQualifiedName~{}.{others})", text(&class.name))
        }
    };
    terms(classes, whole, |class, method| format!("FullyQualifiedName={}.{}", text(class), text(method))).join("|")
}

/// NUnit's `Where`. Unlike a name, it finds generic, renamed and parameterised fixtures.
pub fn nunit_where(classes: &[ClassScope]) -> String {
    // Unless a filter names a category, the adapter swaps it for the names of the cases that it matches, and so loses
    // each case whose name does not survive XML. No category has a `!` in its name.
    const EVERY_CATEGORY: &str = "cat!='!'";
    let text = |name: &String| escape(name, r"\'");
    let of_class = |class: &ClassScope| {
        let methods: String = if class.whole {
            class.explicit.iter().map(|method| format!(" and method!='{}'", text(method))).collect()
        } else {
            let any = Vec::from_iter(class.methods.iter().map(|method| format!("method=='{}'", text(method))));
            format!(" and ({})", any.join(" or "))
        };
        format!("(class=='{}'{methods})", text(&class.name))
    };
    match Vec::from_iter(classes.iter().map(of_class)).join(" or ") {
        any if any.is_empty() => any,
        any => format!("({any}) and {EVERY_CATEGORY}"),
    }
}

/// TUnit's one tree filter. It runs every named method of every named class, which may be more than was selected.
/// A `plain` filter has no alternatives, so a segment with several names matches all.
pub fn tunit_tree(classes: &[ClassScope], plain: bool) -> String {
    let any_of = |names: BTreeSet<String>| match &Vec::from_iter(names)[..] {
        [only] => only.clone(),
        _ if plain => "*".to_owned(),
        several => format!("({})", several.join("|")),
    };
    // Its name for a generic class has no arity, and older versions name a nested class without the class around it.
    let short = |class: &ClassScope| {
        let name = class.name.rsplit('.').next().unwrap_or_default();
        if plain && name.contains('+') {
            return "*".to_owned();
        }
        name.split_once('`').map_or(name.to_owned(), |(before, _)| format!("{before}*"))
    };
    let methods = if classes.iter().any(|class| class.whole) {
        "*".to_owned()
    } else {
        any_of(classes.iter().flat_map(|class| class.methods.clone()).collect())
    };
    format!("/*/*/{}/{methods}", any_of(classes.iter().map(short).collect()))
}

/// What to put after `dotnet test PROJECT --`. It never runs less than `classes`; none stands for all.
pub fn dotnet_test_arguments(
    runner: Runner,
    start: &TestStart,
    classes: &[ClassScope],
    mtp_arguments: &[String],
) -> Vec<String> {
    use TestFramework::*;
    if start.mode(runner) == TestMode::VsTest {
        return match runner.framework {
            _ if classes.is_empty() => Vec::new(),
            Other | TUnit => Vec::new(),
            NUnit => {
                vec![
                    format!("NUnit.Where={}", nunit_where(classes)),
                    format!("NUnit.AssemblySelectLimit={NUNIT_NO_LIMIT}"),
                ]
            }
            framework => vec![format!("RunConfiguration.TestCaseFilter={}", test_case_filter(framework, classes))],
        };
    }
    let mut arguments = match runner.framework {
        _ if classes.is_empty() || takes_no_second_filter(start) => Vec::new(),
        // On its new platform NUnit takes a sound filter only from a file.
        Other | NUnit => Vec::new(),
        TUnit => vec!["--treenode-filter".to_owned(), tunit_tree(classes, start.needs_plain_filter)],
        XunitV3 => xunit_methods(classes).into_iter().flat_map(|it| ["--filter-method".to_owned(), it]).collect(),
        framework => vec!["--filter".to_owned(), test_case_filter(framework, classes)],
    };
    arguments.extend_from_slice(mtp_arguments);
    arguments
}

/// Whether the project passes an argument that the runner refuses beside a filter, or that only a whole run meets.
fn takes_no_second_filter(start: &TestStart) -> bool {
    const SWITCHES: [&str; 5] =
        ["--filter", "--filter-query", "--filter-uid", "--treenode-filter", "--minimum-expected-tests"];
    let lines = start.settings.platform_arguments.iter().chain(&start.settings.run_arguments);
    let mut words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "=:".contains(c)));
    words.any(|word| SWITCHES.contains(&word))
}

fn terms(
    classes: &[ClassScope],
    whole: impl Fn(&ClassScope) -> String,
    one: impl Fn(&str, &str) -> String,
) -> Vec<String> {
    let of_class = |class: &ClassScope| {
        if class.whole {
            vec![whole(class)]
        } else {
            class.methods.iter().map(|method| one(&class.name, method)).collect()
        }
    };
    classes.iter().flat_map(of_class).collect()
}

fn escape(name: &str, special: &str) -> String {
    name.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// For each class, in lower case, the others whose tests' names contain its name and a dot.
pub(super) fn lookalikes<'a>(classes: impl Iterator<Item = &'a str>) -> BTreeMap<String, Vec<String>> {
    let classes: Vec<_> = classes.map(|class| (class, class.to_lowercase())).collect();
    let mut found: BTreeMap<_, _> = classes.iter().map(|(_, lower)| (lower.clone(), Vec::new())).collect();
    for (class, lower) in &classes {
        for end in lower.match_indices('.').map(|(at, _)| at).chain([lower.len()]) {
            for (start, _) in lower[..end].char_indices() {
                let inner = &lower[start..end];
                if inner != lower
                    && let Some(others) = found.get_mut(inner)
                {
                    others.push((*class).to_owned());
                }
            }
        }
    }
    found
}

/// At least the characters that one method, or with no method one class, adds to a filter.
pub(super) fn term_length(class: &str, method: &str) -> usize {
    class.len() + method.len() + TERM_SYNTAX
}

pub(super) fn length(class: &ClassScope) -> usize {
    if class.whole {
        [&class.name].into_iter().chain(&class.explicit).chain(&class.lookalikes).map(|it| term_length(it, "")).sum()
    } else {
        class.methods.iter().map(|method| term_length(&class.name, method)).sum()
    }
}

/// Splits items, in order, into batches of at most `limit` characters. 0 is no limit.
pub(super) fn batch<T>(items: impl Iterator<Item = T>, length: impl Fn(&T) -> usize, limit: usize) -> Vec<Vec<T>> {
    // The switch that carries the filter takes room too.
    const SWITCH: usize = 2 * TERM_SYNTAX;
    let mut batches: Vec<Vec<T>> = Vec::new();
    let mut used = SWITCH;
    for item in items {
        let length = length(&item);
        match batches.last_mut().filter(|_| limit == 0 || used + length <= limit) {
            Some(batch) => batch.push(item),
            None => {
                batches.push(vec![item]);
                used = SWITCH;
            }
        }
        used += length;
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_read_as_syntax() {
        let classes = [ClassScope { name: "N.C".into(), methods: vec!["it's (a|b)".into()], ..ClassScope::default() }];
        assert_eq!(test_case_filter(TestFramework::MsTest, &classes), r"FullyQualifiedName=N.C.it's \(a\|b\)");
        assert_eq!(nunit_where(&classes), r"((class=='N.C' and (method=='it\'s (a|b)'))) and cat!='!'");
    }

    #[test]
    fn an_old_tunit_gets_no_alternatives() {
        let class =
            |name: &str| ClassScope { name: name.into(), methods: vec!["Adds".into()], ..ClassScope::default() };
        let classes = [class("N.Cart"), class("N.Sums")];
        assert_eq!(tunit_tree(&classes, false), "/*/*/(Cart|Sums)/Adds");
        assert_eq!(tunit_tree(&classes, true), "/*/*/*/Adds");
        assert_eq!(tunit_tree(&classes[..1], true), "/*/*/Cart/Adds");
    }

    #[test]
    fn arguments_for_dotnet_test_follow_its_mode() {
        let runner = Runner { framework: TestFramework::XunitV3, platform: crate::model::project::TestPlatform::Mtp };
        let classes = [ClassScope { name: "C".into(), methods: vec!["M".into()], ..ClassScope::default() }];
        let arguments = |mode| {
            dotnet_test_arguments(runner, &TestStart { mode: Some(mode), ..TestStart::default() }, &classes, &[])
        };
        assert_eq!(arguments(TestMode::Bridge), ["--filter-method", "C.M"]);
        assert_eq!(arguments(TestMode::VsTest), ["RunConfiguration.TestCaseFilter=FullyQualifiedName=C.M"]);
    }

    #[test]
    fn lookalikes_contain_the_name_before_a_dot() {
        let found = lookalikes(["Cart", "SavedCart", "Carts", "Shop.cart.Sums", "Cart+Inner"].into_iter());
        assert_eq!(found["cart"], ["SavedCart", "Shop.cart.Sums"]);
        assert!(found["savedcart"].is_empty());
    }
}
