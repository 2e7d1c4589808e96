//! Runs the whole suite in the other copy with `dotnet test`, and reads the reports of its runners.

use std::{fs, process::Command};

use camino::Utf8Path;

use super::{
    compare::{SuiteRun, has_failed},
    side::Side,
};
use crate::{
    build::property_switch,
    model::RepoPath,
    msbuild::{GlobalJson, SOLUTION_PROPERTY, is_solution_file},
    pipeline::{Context, plan::Survey},
    run::{durations::files, results},
    sys::{IoContext, Result},
};

pub struct DotnetTest {
    /// Of this side's copy. It only serves to find the test projects, which is not timed.
    context: Context,
    pub side: Side,
}

impl DotnetTest {
    pub fn new(side: Side, original: &Context) -> Result<Self> {
        Ok(Self { context: side.sandbox.context_like(original)?, side })
    }

    /// What to give `dotnet test`, one after the other, so that it has every test that a plan can select: the
    /// solution, and each test project outside it.
    pub fn entries(&self) -> Result<Vec<RepoPath>> {
        let Survey { graph, solution, .. } = Survey::of_head(&self.context)?;
        let is_member = |path: &RepoPath| solution.as_ref().is_some_and(|solution| solution.member(path).is_some());
        let others = graph.projects.iter().filter(|project| project.is_test() && !is_member(&project.path));
        let paths = solution.iter().map(|solution| &solution.path).chain(others.map(|project| &project.path));
        Ok(paths.cloned().collect())
    }

    pub fn run(&mut self, entries: &[RepoPath]) -> Result<SuiteRun> {
        let mut run = SuiteRun::default();
        for entry in entries {
            let reports = self.side.sandbox.scratch("reports");
            let _ = fs::remove_dir_all(&reports);
            fs::create_dir_all(&reports).doing("create", &reports)?;
            let command = self.command(entry, &reports)?;
            let ended = self.side.run("dotnet test", command)?;
            run.elapsed += ended.elapsed;

            let mut rows = Vec::new();
            for file in files(&[reports])?.iter().filter(|file| matches!(file.extension(), Some("trx" | "diag"))) {
                // A process that only watches another writes a log with no tests. A crash shows in the exit code.
                rows.extend(results::read(file).unwrap_or_default());
            }
            if ended.code != Some(0) {
                if let Some(error) = ended.output.lines().find(|line| is_build_error(line)) {
                    run.build_error.get_or_insert(error.trim().to_owned());
                } else if !rows.iter().any(has_failed) {
                    run.unnamed_failure.get_or_insert(ended.last_lines());
                }
            }
            run.rows.extend(rows);
        }
        Ok(run)
    }

    fn command(&self, entry: &RepoPath, reports: &Utf8Path) -> Result<Command> {
        let file = entry.under(&self.context.workspace);
        let folder = file.with_file_name("");
        let mut command = self.context.dotnet()?.command();
        command.current_dir(&folder).arg("test");
        if GlobalJson::nearest(&folder)?.selects_testing_platform {
            command.arg(if is_solution_file(entry) { "--solution" } else { "--project" }).arg(&file);
        } else {
            command.arg(&file).args(["--logger", "trx", "--results-directory", reports.as_str()]);
        }
        for (name, value) in &self.context.properties {
            if !name.eq_ignore_ascii_case(SOLUTION_PROPERTY) {
                command.arg(property_switch(name, value));
            }
        }
        // No switch for a report works in every project on Microsoft Testing Platform, but its log has each result.
        command.envs([
            ("TESTINGPLATFORM_DIAGNOSTIC", "1"),
            ("TESTINGPLATFORM_DIAGNOSTIC_VERBOSITY", "Trace"),
            ("TESTINGPLATFORM_DIAGNOSTIC_OUTPUT_DIRECTORY", reports.as_str()),
        ]);
        Ok(command)
    }
}

/// MSBuild's errors have a code and name their project or solution. A test's message may quote a compiler error, but
/// not so, and the errors by which MSBuild passes on a failed test run have no code or are MSB4181.
fn is_build_error(line: &str) -> bool {
    let Some((origin, rest)) = line.trim_end().split_once(": error ") else { return false };
    let code = rest.split(':').next().unwrap_or_default();
    let has_code = !code.contains(' ') && code.ends_with(|last: char| last.is_ascii_digit());
    let is_of_project = origin.ends_with("proj ") || origin.contains(".sln") || rest.ends_with(']');
    has_code && is_of_project && code != "MSB4181"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_test_is_no_build_error() {
        for line in [
            "src/A.cs(2,7): error CS0103: no such name [src/A.csproj::TargetFramework=net8.0]",
            "src/A.csproj : error NU1101: Unable to find package B",
        ] {
            assert!(is_build_error(line), "{line}");
        }
        for line in [
            "  Expected no diagnostics, but got Test0.cs(1,1): error CS0103: no such name",
            "bin/A.dll : error run failed: Tests failed: 'A.log' [net8.0|x64] [A.csproj]",
            "Microsoft.TestPlatform.targets(48,5): error MSB4181: The task returned false [A.csproj]",
        ] {
            assert!(!is_build_error(line), "{line}");
        }
    }
}
