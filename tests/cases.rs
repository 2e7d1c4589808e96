//! Plans each case under fixtures/cases, whose README has the format.

#[path = "suite/support/mod.rs"]
mod support;

use std::{process::ExitCode, sync::Arc};

use camino::Utf8Path;
use etp::sys::TemporaryFolder;
use libtest_mimic::{Arguments, Failed, Trial};
use support::case::{Case, holds};

fn main() -> ExitCode {
    // Most cases leave the skeleton's projects alone, so with one cache they need no MSBuild.
    let cache = Arc::new(TemporaryFolder::new().unwrap());
    let trials = Case::all().into_iter().map(|case| {
        let cache = cache.clone();
        Trial::test(case.name.clone(), move || run(&case, cache.path()))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn run(case: &Case, cache: &Utf8Path) -> Result<(), Failed> {
    let repo = case.at_base();
    case.change(&repo);
    let mut args = case.args();
    args.extend(["--cache-directory", cache.as_str()]);
    let plan = repo.plan(&args);

    for test in case.values("selects").chain(case.values("spares")) {
        // Fails if no file has the method, which would make `spares` hold for a misspelt name.
        repo.git(&["grep", "--quiet", "--untracked", "--word-regexp", test.rsplit('.').next().unwrap_or(test)]);
    }
    let mut faults = Vec::new();
    for test in case.values("selects") {
        if !holds(&plan, test) {
            faults.push(format!("misses {test}"));
        }
    }
    for test in case.values("spares") {
        if holds(&plan, test) {
            faults.push(format!("needlessly selects {test}"));
        }
    }
    for code in case.values("widens") {
        if !plan.widenings.iter().any(|widening| widening.reason.to_string() == code) {
            faults.push(format!("does not widen for {code}"));
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    Err(format!("{}\n\n{}", faults.join("\n"), etp::report::summary::render(&plan)).into())
}
