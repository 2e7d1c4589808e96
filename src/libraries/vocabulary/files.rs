//! Outside members that lead out of the output folder.

use super::Reference;
use crate::graph::Facts;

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
        "Assent" | "Combination" if arguments.is_some() => Facts::LEAVES_OUTPUT | Facts::READS,
        _ if opens_workspace(name) => Facts::LEAVES_OUTPUT,
        _ if matches!(receiver, "CurrentFile" | "AttributeReader") => Facts::LEAVES_OUTPUT,
        // A snapshot library, and not a mock's `Verify`.
        _ if takes_snapshot(receiver, name) && arguments.is_some() => Facts::LEAVES_OUTPUT | Facts::READS,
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

/// A Roslyn workspace reads every source file.
pub fn opens_workspace(method: &str) -> bool {
    matches!(method, "OpenSolutionAsync" | "OpenProjectAsync")
}

fn takes_snapshot(receiver: &str, name: &str) -> bool {
    let is_library = matches!(receiver, "" | "Verifier" | "Approver") || receiver.ends_with("Approvals");
    is_library && (name.starts_with("Verify") || matches!(name, "Throws" | "ThrowsTask" | "ThrowsValueTask"))
}

/// Whether the method finds or cuts out a part of a string.
pub fn cuts_text(method: &str) -> bool {
    matches!(method, "IndexOf" | "LastIndexOf" | "Split" | "Substring" | "Match")
}

pub fn names_output(expression: &str) -> bool {
    let words =
        ["BaseDirectory", "CodeBase", "TestDirectory", "WorkDirectory", ".Location", "ProcessPath", "ContentRootPath"];
    words.iter().any(|word| expression.contains(word))
}

/// Whether a short expression may give a path that is in it, and not a file below that or the file's content.
pub fn keeps_path(expression: &str) -> bool {
    expression.len() <= 200 && !["Combine(", "Join(", "Read", "Headers"].iter().any(|word| expression.contains(word))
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
