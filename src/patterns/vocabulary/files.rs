//! Outside members that lead out of the output folder.

use super::Reference;
use crate::graph::{
    Facts, Name, names,
    unit::{Unit, Use},
};

pub fn file_facts(&Reference { receiver, name, arguments, .. }: &Reference) -> Facts {
    match name {
        "GetParent" if receiver == "Directory" => Facts::LEAVES_OUTPUT,
        "GetDirectoryName" => Facts::SHORTENS_PATH,
        "BaseDirectory"
        | "CodeBase"
        | "TestDirectory"
        | "WorkDirectory"
        | "DeploymentDirectory"
        | "GetFullPath"
        | "ProcessPath"
        | "ContentRootPath"
        | "FullyQualifiedName" => Facts::LOCATES_OUTPUT,
        "Location" if receiver.to_ascii_lowercase().contains("assembly") || receiver == "asm" => Facts::LOCATES_OUTPUT,
        "FullName" if is_folder_name(receiver) => Facts::LOCATES_OUTPUT,
        "WithBindMount" | "WithResourceMapping" | "AddUserSecrets" | "GetRepositoryRoot" => Facts::LEAVES_OUTPUT,
        "GetEnvironmentVariable"
        | "GetEnvironmentVariables"
        | "ExpandEnvironmentVariables"
        | "GetCurrentDirectory"
        | "CurrentDirectory"
        | "UseSolutionRelativeContentRoot"
        | "ShouldMatchApproved"
        | "MatchSnapshot"
        | "ShouldMatchSnapshot"
        | "ShouldMatchChildSnapshot" => Facts::LEAVES_OUTPUT,
        "GetData" if receiver == "AppContext" => Facts::LEAVES_OUTPUT,
        "Parameters" | "Properties" | "TestRunDirectory" if receiver == "TestContext" => Facts::LEAVES_OUTPUT,
        "GetFileName" if arguments == Some(0) => Facts::LEAVES_OUTPUT,
        "Match" if receiver == "Snapshot" => Facts::LEAVES_OUTPUT | Facts::READS,
        // A snapshot library, and not a mock's `Verify`.
        _ if name.starts_with("Verify") && matches!(receiver, "" | "Verifier" | "Approvals") && arguments.is_some() => {
            Facts::LEAVES_OUTPUT | Facts::READS
        }
        "GetFiles"
        | "EnumerateFiles"
        | "GetFileSystemEntries"
        | "EnumerateFileSystemEntries"
        | "GetFileSystemInfos"
        | "EnumerateFileSystemInfos"
        | "GetResultsInFullPath"
        | "CreateFromDirectory" => Facts::LISTS_FILES,
        "Start" if receiver == "Process" => LAUNCH,
        "Wrap" if receiver == "Cli" => LAUNCH,
        "LoadFrom" | "LoadFile" | "UnsafeLoadFrom" if receiver == "Assembly" => LAUNCH | Facts::SCANS,
        "LoadFromAssemblyPath" | "ExecuteAssembly" => LAUNCH | Facts::SCANS,
        _ => Facts::empty(),
    }
}

/// Whether one piece of code both takes the output folder's path and cuts text.
pub fn cuts_output_path(unit: &Unit, uses: &[Use]) -> bool {
    const CUTS: &[Name] = names!["IndexOf", "LastIndexOf", "Split", "Substring", "Match"];
    // These two also serve for any other path.
    const GENERAL: &[Name] = names!["GetFullPath", "FullName"];
    let mut calls = uses.iter().filter_map(Use::call);
    calls.clone().any(|(name, call)| unit.call(call).facts.contains(Facts::LOCATES_OUTPUT) && !GENERAL.contains(&name))
        && calls.any(|(name, _)| CUTS.contains(&name))
}

pub fn is_folder_name(identifier: &str) -> bool {
    let lower = identifier.to_ascii_lowercase();
    ["dir", "folder"].iter().any(|word| lower.contains(word))
}

/// Whether the name of an environment variable says that it holds a switch or a secret, and so no path.
pub fn is_not_a_path(variable: &str) -> bool {
    let last = variable.rsplit('_').next().unwrap_or_default().to_ascii_uppercase();
    matches!(variable, "CI" | "TF_BUILD" | "GITHUB_ACTIONS" | "NO_COLOR" | "TERM")
        || matches!(
            last.as_str(),
            "TOKEN"
                | "PAT"
                | "SECRET"
                | "PASSWORD"
                | "USERNAME"
                | "ENVIRONMENT"
                | "ID"
                | "REGION"
                | "PORT"
                | "MODE"
                | "ENABLED"
        )
}

pub const LAUNCH: Facts = Facts::LAUNCHES.union(Facts::LEAVES_OUTPUT);
