//! A module imports only from the rows below its own, or from its right in its own row.

use std::{collections::BTreeSet, fs};

use walkdir::WalkDir;

const ROWS: &[&[&str]] = &[
    &["cli", "server"],
    &["commands"],
    &["pipeline"],
    &["reuse"],
    &["run", "build", "msbuild", "git", "report"],
    &["partition", "select", "ownership"],
    &["source", "carrier"],
    &["libraries"],
    &["graph", "formats"],
    &["model"],
    &["sys"],
];

fn rank(module: &str) -> Option<usize> {
    ROWS.concat().iter().position(|name| *name == module)
}

/// The first segment of each path that starts with `prefix`, looking inside `{a, b::c}` too.
fn first_segments(text: &str, prefix: &str) -> BTreeSet<String> {
    let word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut found = BTreeSet::new();
    for rest in text.split(prefix).skip(1) {
        if !rest.starts_with('{') {
            found.insert(word(rest));
            continue;
        }
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (c, depth) {
                (_, 0) => break,
                ('{' | ',', 1) => drop(found.insert(word(&rest[at + 1..]))),
                _ => {}
            }
        }
    }
    found
}

#[test]
fn imports_point_one_way() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let mut faults = Vec::new();
    for entry in WalkDir::new(root).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let path = entry.path().strip_prefix(root).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap();
        let own = rank(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let text = fs::read_to_string(entry.path()).unwrap();
        let to_root = "super::".repeat(entry.depth() - usize::from(entry.file_name() == "mod.rs"));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let imported = first_segments(&text, "crate::").into_iter().chain(first_segments(code, &to_root));
        let upward = imported.filter(|name| rank(name).is_some_and(|other| other < own));
        faults.extend(upward.map(|name| format!("{} imports {name}", path.display())));
    }
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn only_cli_knows_clap() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let mut users = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(root).unwrap();
        if path.starts_with("cli") || path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap();
        if text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "clap") {
            users.push(path.to_str().unwrap().replace('\\', "/"));
        }
    }
    assert_eq!(users, Vec::<String>::new());
}

#[test]
fn grouped_imports_are_seen() {
    let found = first_segments("use crate::{git::{Tree, diff}, store}; crate::cli::main()", "crate::");
    assert_eq!(Vec::from_iter(found), ["cli", "git", "store"]);
}
