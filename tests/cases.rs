//! One test for each file in a folder under fixtures/cases, whose README has the format.

#[path = "suite/support/mod.rs"]
mod support;

use std::{fs, process::ExitCode, sync::Arc};

use camino::Utf8Path;
use etp::{formats::selection::SelectionManifest, sys::TemporaryFolder};
use libtest_mimic::{Arguments, Failed, Trial};
use support::{Repo, layout::sections};

const KEYS: [&str; 5] = ["selects", "spares", "widens", "args", "commit"];

fn main() -> ExitCode {
    let root = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/cases");
    // Most cases leave the skeleton's projects alone, so with one cache they need no MSBuild.
    let cache = Arc::new(TemporaryFolder::new().unwrap());
    let files = walkdir::WalkDir::new(&root).min_depth(2).sort_by_file_name().into_iter().map(Result::unwrap);
    let trials = files.map(|file| {
        let name = file.path().strip_prefix(&root).unwrap().with_extension("").to_string_lossy().replace('\\', "/");
        let cache = cache.clone();
        Trial::test(name, move || run(&fs::read_to_string(file.path())?, cache.path()))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn run(case: &str, cache: &Utf8Path) -> Result<(), Failed> {
    let (base, change) = case.split_once("== change ==").ok_or("there is no `== change ==` line")?;
    let preamble = sections(base).0;
    let is_key = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    let header: Vec<_> =
        preamble.lines().filter_map(|line| line.split_once(": ")).filter(|(key, _)| is_key(key)).collect();
    if let Some((key, _)) = header.iter().find(|(key, _)| !KEYS.contains(key)) {
        return Err(format!("unknown key {key}").into());
    }
    let values = |wanted| header.iter().filter(move |(key, _)| *key == wanted).map(|(_, value)| value.trim());

    let repo = Repo::sample();
    repo.lay_out(base).commit("case");
    repo.git(&["checkout", "-qb", "topic"]);
    repo.lay_out(change);
    if values("commit").all(|value| value != "no") {
        repo.commit("change");
    }
    let args: Vec<_> = ["--cache-directory", cache.as_str()]
        .into_iter()
        .chain(values("args").flat_map(str::split_whitespace))
        .collect();
    let plan = repo.plan(&args);

    let mut faults = Vec::new();
    for test in values("selects").chain(values("spares")) {
        // Fails if no file has the method, which would make `spares` hold for a misspelt name.
        repo.git(&["grep", "--quiet", "--untracked", "--word-regexp", test.rsplit('.').next().unwrap_or(test)]);
    }
    faults.extend(values("selects").filter(|test| !holds(&plan, test)).map(|test| format!("misses {test}")));
    faults.extend(values("spares").filter(|test| holds(&plan, test)).map(|test| format!("needlessly selects {test}")));
    let is_widened = |code: &str| plan.widenings.iter().any(|widening| widening.reason.to_string() == code);
    faults.extend(values("widens").filter(|code| !is_widened(code)).map(|code| format!("does not widen for {code}")));
    if faults.is_empty() {
        Ok(())
    } else {
        Err(format!("{}\n\n{}", faults.join("\n"), etp::report::summary::render(&plan)).into())
    }
}

fn holds(plan: &SelectionManifest, test: &str) -> bool {
    let (class, method) = test.rsplit_once('.').unwrap_or_default();
    plan.selections.iter().any(|selection| {
        class.starts_with(&format!("{}.", selection.project_path.file_stem()))
            && selection.class_name.as_ref().is_none_or(|own| own == class)
            && selection.method_name.as_ref().is_none_or(|own| own == method)
    })
}
