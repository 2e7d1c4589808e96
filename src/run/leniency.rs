//! The ways in which a user has Microsoft Testing Platform pass a run in which a test failed.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use super::dialect::Launch;
use crate::sys;

const IGNORE_VARIABLE: &str = "TESTINGPLATFORM_EXITCODE_IGNORE";
const IGNORE_OPTION: &str = "ignore-exit-code";
const RETRY_OPTION: &str = "retry-failed-tests";

/// Whether the platform's exit code, and not its report, is the verdict.
pub fn forgives_failures(launch: &Launch) -> bool {
    ignores_by_variable(launch) || has_option(launch, IGNORE_OPTION) || retries(launch)
}

pub fn retries(launch: &Launch) -> bool {
    has_option(launch, RETRY_OPTION)
}

pub fn ignores_by_variable(launch: &Launch) -> bool {
    env::var_os(IGNORE_VARIABLE).is_some_and(|codes| !codes.is_empty())
        || launch.start.variables.iter().any(|(name, _)| name == IGNORE_VARIABLE)
        || launch.fragment.environment.iter().any(|(name, _)| name == IGNORE_VARIABLE)
}

/// An option may stand among the arguments, in a response file or in testconfig.json.
fn has_option(launch: &Launch, option: &str) -> bool {
    let arguments = &launch.start.arguments;
    let response_files = arguments.iter().filter_map(|it| Some(launch.start.directory.join(it.strip_prefix('@')?)));
    let files = response_files.chain(launch.config_file());
    let texts = files.filter_map(|file| Some(sys::decode_text(&sys::read(&file).ok()?).into_owned()));
    arguments.iter().cloned().chain(texts).any(|text| text.to_ascii_lowercase().contains(option))
}

/// The report that holds every test. Each try of `--retry-failed-tests` writes into `Retries/RUN/NUMBER`, and only the
/// last, which holds just the tests that had failed, is put where it was asked for.
pub fn report_of_first_try(report: &Utf8Path) -> Utf8PathBuf {
    let runs = report.with_file_name("Retries").read_dir_utf8().into_iter().flatten().flatten();
    let mut reports = runs.map(|run| run.path().join("1").join(report.file_name().unwrap_or_default()));
    reports.find(|first| first.is_file()).unwrap_or_else(|| report.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_try_has_the_whole_report() {
        let folder = sys::TemporaryFolder::new().unwrap();
        let [asked, first, second] =
            ["report.trx", "Retries/x/1/report.trx", "Retries/x/2/report.trx"].map(|name| folder.path().join(name));
        assert_eq!(report_of_first_try(&asked), asked);
        for file in [&asked, &first, &second] {
            sys::write_atomic(file, b"").unwrap();
        }
        assert_eq!(report_of_first_try(&asked), first);
    }
}
