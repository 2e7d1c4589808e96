//! Keeps the manual true: etp prints the output that its first pages show, and every link leads somewhere.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::ROOT;
use crate::support::Repo;

/// These pages tell one story, in this order. It starts with the edit that scripts/demo makes.
const PAGES_WITH_OUTPUT: [&str; 3] = ["README.md", "docs/getting-started.md", "docs/why-a-test-ran.md"];

#[test]
fn etp_prints_the_output_that_the_pages_show() {
    let repo = Repo::from_fixture("sample");
    repo.edit("src/Shop/Shipping.cs", "500 + 100 * (grams / 1000)", "100 * (5 + grams / 1000)");
    for page in PAGES_WITH_OUTPUT {
        let examples = console_examples(&read(&Utf8Path::new(ROOT).join(page)));
        assert!(!examples.is_empty(), "{page} shows no output");
        for example in examples {
            let arguments: Vec<_> = example.arguments.split(' ').collect();
            let printed = repo.etp(&arguments).succeeds().stdout;
            assert!(
                masked(&printed) == masked(&example.output),
                "{page} is out of date: `etp {}` prints\n{printed}",
                example.arguments
            );
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Utf8Path::new(ROOT);
    let mut pages = vec![root.join("README.md"), root.join("CHANGELOG.md")];
    for entry in WalkDir::new(root.join("docs")) {
        let path = Utf8PathBuf::try_from(entry.unwrap().into_path()).unwrap();
        if path.extension() == Some("md") {
            pages.push(path);
        }
    }
    let mut broken = Vec::new();
    for page in &pages {
        for rest in read(page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            if !link.starts_with("https://") && !leads_somewhere(page, link) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

struct Example {
    arguments: String,
    output: String,
}

/// Each `$ etp` line of a page's `console` blocks, with the lines below it.
fn console_examples(page: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    for block in page.split("```").filter_map(|block| block.strip_prefix("console\n")) {
        for text in block.split("$ etp ").skip(1) {
            let (arguments, output) = text.split_once('\n').unwrap();
            examples.push(Example { arguments: arguments.to_owned(), output: output.to_owned() });
        }
    }
    examples
}

/// Replaces what differs from run to run: durations, dates and commit ids.
fn masked(output: &str) -> String {
    let mut text = String::new();
    for line in output.trim_end().lines() {
        let words: Vec<_> = line.split(' ').collect();
        for (index, word) in words.iter().enumerate() {
            let next = words.get(index + 1).copied().unwrap_or_default();
            let is_duration = bare(word).parse::<f64>().is_ok() && bare(next) == "s";
            let is_date = bare(word).parse::<jiff::Timestamp>().is_ok();
            let is_commit = bare(word).len() == 8 && bare(word).chars().all(|digit| digit.is_ascii_hexdigit());
            text += if is_duration || is_date || is_commit { "*" } else { word };
            text.push(' ');
        }
        text.push('\n');
    }
    text
}

fn bare(word: &str) -> &str {
    word.trim_matches(['(', ')', ',', ';'])
}

fn leads_somewhere(page: &Utf8Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if !target.exists() {
        return false;
    }
    wanted.is_empty() || read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
}

/// The name that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|letter| letter.is_alphanumeric() || ['-', '_'].contains(letter)).collect()
}

fn read(page: &Utf8Path) -> String {
    fs::read_to_string(page).unwrap().replace("\r\n", "\n")
}
