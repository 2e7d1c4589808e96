//! The files under fixtures/cases, whose README has the format.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use etp::formats::selection::SelectionManifest;

use super::{Repo, layout::sections};

const KEYS: [&str; 7] = ["selects", "spares", "widens", "args", "commit", "narrows", "unbuilt"];

#[derive(Clone)]
pub struct Case {
    /// The group and the file's name, such as `code/calls`.
    pub name: String,
    header: Vec<(String, String)>,
    base: String,
    change: String,
    /// What the base needs besides, to compile.
    to_build: String,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let root = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/cases");
        let mut cases = Vec::new();
        for entry in walkdir::WalkDir::new(&root).min_depth(2).sort_by_file_name() {
            let file = Utf8PathBuf::try_from(entry.unwrap().into_path()).unwrap();
            let name = file.strip_prefix(&root).unwrap().with_extension("").as_str().replace('\\', "/");
            cases.push(Self::parse(name, &fs::read_to_string(file).unwrap()));
        }
        cases
    }

    fn parse(name: String, text: &str) -> Self {
        let Some((base, change)) = text.split_once("== change ==") else {
            panic!("{name} has no `== change ==` line");
        };
        let (change, to_build) = change.split_once("== to build ==").unwrap_or((change, ""));
        let mut header = Vec::new();
        let (preamble, _) = sections(base);
        for (key, value) in preamble.lines().filter_map(|line| line.split_once(": ")) {
            // The description may hold a colon too.
            if key.bytes().all(|byte| byte.is_ascii_lowercase()) {
                assert!(KEYS.contains(&key), "{name} has the unknown key {key}");
                header.push((key.to_owned(), value.trim().to_owned()));
            }
        }
        Self { name, header, base: base.to_owned(), change: change.to_owned(), to_build: to_build.to_owned() }
    }

    /// The values of the header lines with this key.
    pub fn values(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.header.iter().filter(move |(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }

    /// The case's own flags for `etp plan`.
    pub fn args(&self) -> Vec<&str> {
        self.values("args").flat_map(str::split_whitespace).collect()
    }

    /// A new repository, with the base committed on main.
    pub fn at_base(&self) -> Repo {
        let repo = Repo::sample();
        repo.lay_out(&self.base).commit("case");
        repo
    }

    /// The same, with what it takes to compile the case.
    pub fn at_buildable_base(&self) -> Repo {
        let repo = self.at_base();
        repo.lay_out(&self.to_build).commit("make it build");
        repo
    }

    /// Makes the change on a new branch.
    pub fn change(&self, repo: &Repo) {
        repo.git(&["checkout", "-qb", "topic"]);
        repo.lay_out(&self.change);
        if self.values("commit").all(|value| value != "no") {
            repo.commit("change");
        }
    }
}

/// Whether the plan runs the test, by itself or as a part of its class or its project.
pub fn holds(plan: &SelectionManifest, test: &str) -> bool {
    let (class, method) = test.rsplit_once('.').unwrap_or_default();
    plan.selections.iter().any(|selection| {
        belongs_to(test, selection.project_path.file_stem())
            && selection.class_name.as_ref().is_none_or(|own| own == class)
            && selection.method_name.as_ref().is_none_or(|own| own == method)
    })
}

/// A test's namespace starts with the name of its project.
pub fn belongs_to(test: &str, project_name: &str) -> bool {
    let (class, _) = test.rsplit_once('.').unwrap_or_default();
    class.starts_with(&format!("{project_name}."))
}
