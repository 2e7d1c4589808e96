//! What a verdict depends on besides the repository's files. A green state counts only for a run that agrees in all.

use std::{
    collections::BTreeSet,
    env::{
        self,
        consts::{ARCH, OS},
    },
};

use crate::{
    commands::workflow::{plan::PlanStageOptions, run::VERSION},
    formats::{
        green_states::{Conditions, StoreStart},
        workflow::layout,
    },
    model::RepoPath,
    pipeline::{
        Context,
        plan::{Survey, inputs::read_policy},
    },
    reuse::{green_states::differences, run_root::RunRoot},
    run,
    sys::{Digest, Error, Result},
};

const SYSTEM: &str = "the system";
const TEST_ENVIRONMENT: &str = "--test-environment";

/// Variables that MSBuild takes as properties which choose what is compiled.
const BUILD_VARIABLES: [&str; 5] =
    ["CONFIGURATION", "PLATFORM", "RUNTIMEIDENTIFIER", "TARGETFRAMEWORK", "DEFINECONSTANTS"];

/// Variables by which the runtime chooses its version, culture, time zone and settings.
const RUNTIME_VARIABLES: [&str; 7] = [
    "ASPNETCORE_ENVIRONMENT",
    "DOTNET_ENVIRONMENT",
    "DOTNET_ROLL_FORWARD",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT",
    "LANG",
    "LC_ALL",
    "TZ",
];

/// Variables that only name a run, or a place on its machine. They differ for every job, which could then reuse nothing.
const INCIDENTAL_VARIABLES: &str = "BUILD_BUILDID BUILD_BUILDNUMBER BUILD_SOURCESDIRECTORY BUILD_SOURCEVERSION \
    CI_COMMIT_SHA CI_JOB_ID CI_PIPELINE_ID CI_PIPELINE_IID CI_PROJECT_DIR DOTNET_ROOT GITHUB_RUN_ATTEMPT GITHUB_RUN_ID \
    GITHUB_RUN_NUMBER GITHUB_SHA GITHUB_WORKSPACE HOME NUGET_PACKAGES PATH PWD RUNNER_TEMP TEMP TMP TMPDIR USERPROFILE";

pub fn of_run(context: &Context, survey: &Survey, stage: &PlanStageOptions) -> Result<Conditions> {
    let planning = &stage.select.planning;
    let policy = planning.inputs.policy.as_deref().map(|file| read_policy(file, &context.workspace)).transpose()?;
    let fixed = [
        ("etp's version", Digest::of(VERSION)),
        (SYSTEM, Digest::of_value(&(OS, ARCH))),
        ("the SDK", Digest::of(context.dotnet()?.remembered_sdk(&context.workspace)?.version)),
        ("--workspace", Digest::of_value(&RepoPath::between(context.repository()?.root(), &context.workspace))),
        ("--msbuild-property", Digest::of_value(&context.properties)),
        ("--input-policy", Digest::of_value(&policy.map(|(_, evidence)| evidence.sha256))),
        ("the partition settings", Digest::of_value(&context.settings.source.as_ref().map(|source| source.sha256))),
        ("--scope", Digest::of_value(&stage.scope)),
        (TEST_ENVIRONMENT, Digest::of_value(&stage.test_environment)),
    ];
    let mut conditions = Conditions::from_iter(fixed.map(|(name, digest)| (name.to_owned(), digest)));

    let mut names = named_variables(survey);
    names.extend(BUILD_VARIABLES.iter().chain(&RUNTIME_VARIABLES).map(|&name| name.to_owned()));
    conditions.extend(of_variables(&names));
    Ok(conditions)
}

/// In upper case, those that an MSBuild file names, but for the incidental ones.
pub fn named_variables(survey: &Survey) -> BTreeSet<String> {
    let mut names = survey.evaluator.variables();
    names.retain(|name| !INCIDENTAL_VARIABLES.split_whitespace().any(|incidental| incidental == name));
    names
}

/// A build may run in another job than its plan, and must not differ from it in what the plan's states rest on.
pub fn require_for_build(root: &RunRoot) -> Result<()> {
    require(root, &BUILD_VARIABLES, Conditions::new())
}

/// The same for the job that runs the tests.
pub fn require_for_tests(root: &RunRoot, options: &run::Options) -> Result<()> {
    let has_own_settings = options.settings.explicit.is_some() || options.settings.disabled;
    if has_own_settings && root.artifact(layout::STORE_START).is_some() {
        return Err(Error::usage("this run was planned from a store; give the partition settings to `plan` alone"));
    }
    let flags = [(TEST_ENVIRONMENT.to_owned(), Digest::of_value(&options.test_environment))];
    require(root, &RUNTIME_VARIABLES, flags.into())
}

fn require(root: &RunRoot, variables: &[&str], mut here: Conditions) -> Result<()> {
    let Some(start) = root.read_optional::<StoreStart>(layout::STORE_START)? else { return Ok(()) };
    here.insert(SYSTEM.to_owned(), Digest::of_value(&(OS, ARCH)));
    here.extend(of_variables(&variables.iter().map(|&name| name.to_owned()).collect()));
    let mut planned = start.conditions;
    planned.retain(|name, _| here.contains_key(name) || variables.iter().any(|variable| *name == label(variable)));
    let differing = differences(&planned, &here);
    if differing.is_empty() {
        return Ok(());
    }
    let differing = differing.join(", ");
    Err(Error::usage(format!("this stage differs from its plan in {differing}; with --store, give both the same")))
}

fn label(variable: &str) -> String {
    format!("the variable {variable}")
}

/// Those of the variables that choose what is compiled which are set.
pub fn of_build_variables() -> Conditions {
    of_variables(&BUILD_VARIABLES.map(str::to_owned).into())
}

/// `names` are in upper case, since MSBuild ignores the case of a variable's name.
fn of_variables(names: &BTreeSet<String>) -> Conditions {
    let mut conditions = Conditions::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy().to_ascii_uppercase();
        if names.contains(&name) && !value.is_empty() {
            conditions.insert(label(&name), Digest::of(value.as_encoded_bytes()));
        }
    }
    conditions
}
