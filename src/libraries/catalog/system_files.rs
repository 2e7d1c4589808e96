//! The class library: paths, folders and the environment, as far as they lead out of the output folder.

use crate::{
    graph::{Fact, Facts},
    libraries::{
        Form, Reference, Role,
        table::{Library, has_empty_argument_list, is_compiled, members, texts, types},
    },
};

/// The value may be the path of any file.
pub const GIVEN_PATH: &[Fact] = &[Fact::LeavesOutput, Fact::IsGivenPath];

const LISTINGS: &[&str] = &[
    "GetFiles",
    "EnumerateFiles",
    "GetFileSystemEntries",
    "EnumerateFileSystemEntries",
    "GetFileSystemInfos",
    "EnumerateFileSystemInfos",
];

pub const LIBRARY: Library = Library::of(&[
    types(&["Stream", "MemoryStream", "TextWriter", "TextReader", "StringWriter"]).call_only_overrides(),
    // Code that both locates the output folder and shortens a path may leave the folder.
    members(&["BaseDirectory", "CodeBase", "GetFullPath", "ProcessPath", "FullyQualifiedName"])
        .cause(&[Fact::LocatesOutput]),
    members(&["Location"]).when(is_on_assembly).cause(&[Fact::LocatesOutput]),
    members(&["FullName"]).when(is_on_folder).cause(&[Fact::LocatesOutput]),
    members(&["GetDirectoryName"]).when(|call| !takes_assembly_file(call)).cause(&[Fact::ShortensPath]),
    texts(&["*"]).when(|text| starts_output_path(text.name)).cause(&[Fact::ShortensPath]),
    // These leave it by themselves.
    members(&["GetParent"]).on(&["Directory"]).cause(&[Fact::LeavesOutput]),
    members(&["GetCurrentDirectory", "CurrentDirectory"]).cause(&[Fact::LeavesOutput]),
    members(&["ExpandEnvironmentVariables"]).cause(GIVEN_PATH),
    members(&["GetEnvironmentVariables"]).cause(&[Fact::LeavesOutput, Fact::ReadsVariable]),
    members(&["GetEnvironmentVariable"]).when(may_name_path_variable).cause(&[Fact::LeavesOutput, Fact::ReadsVariable]),
    members(&["GetEnvironmentVariable"]).when(may_name_file_variable).cause(GIVEN_PATH),
    members(&["GetEnvironmentVariable"]).are(Role::ReadsVariable),
    members(&["Parse", "TryParse"]).on(&["bool", "int", "long", "double", "Enum", "TimeSpan"]).are(Role::TestsText),
    members(&["IsNullOrEmpty", "IsNullOrWhiteSpace", "Equals"]).on(&["string", "String"]).are(Role::TestsText),
    members(&["GetData"]).on(&["AppContext"]).cause(GIVEN_PATH),
    // A stack frame's, which gives the path of a source file.
    members(&["GetFileName"]).when(has_empty_argument_list).cause(&[Fact::LeavesOutput]),
    types(&["AssemblyMetadataAttribute"]).cause(&[Fact::LeavesOutput, Fact::IsGivenPath, Fact::ReadsAssembly]),
    texts(&["*"]).when(|text| climbs(text.name)).cause(&[Fact::LeavesOutput]),
    // IL names the declaring type, so these are certain there. For source, see `PathContext`.
    members(&["Parent"]).on(&["DirectoryInfo"]).when(is_compiled).cause(&[Fact::LeavesOutput]),
    members(&["Directory", "DirectoryName"]).on(&["FileInfo"]).when(is_compiled).cause(&[Fact::LeavesOutput]),
    members(&["GetDirectoryName"]).on(&["Path"]).when(is_compiled).cause(&[Fact::LeavesOutput]),
    members(LISTINGS).cause(&[Fact::ListsFiles]),
    members(LISTINGS).when(|call| !has_pattern_with_extension(call)).cause(&[Fact::ReadsAnyFile]),
    members(LISTINGS).are(Role::ListsFolder),
    members(&["GetDirectories", "EnumerateDirectories"]).cause(&[Fact::ReadsAnyFile]),
    members(&["GetDirectories", "EnumerateDirectories"]).are(Role::ListsFolder),
    members(&["CreateFromDirectory", "CreateFromDirectoryAsync"]).cause(&[Fact::ListsFiles, Fact::ReadsAnyFile]),
    types(&["FileSystemEnumerable", "FileSystemEnumerator", "FileSystemWatcher"]).cause(&[Fact::ReadsAnyFile]),
    members(&["Path", "Combine", "ChangeExtension", "File", "Directory"]).are(Role::HandlesPaths),
    members(&["Delete"]).are(Role::DeletesFolder),
    types(&["Directory"]).are(Role::FolderClass),
    // What takes a path. The names are generous, since one that is missing hides a reader.
    types(&[
        "File*",
        "*File",
        "Directory",
        "DirectoryInfo",
        "DirectoryAssert",
        "WebRequest",
        "Bitmap",
        "Icon",
        "Image",
    ])
    .cause(&[Fact::OpensFiles]),
    types(&["*Reader"]).when(may_take_path).cause(&[Fact::OpensFiles]),
    types(&["*Connection", "X509Certificate*", "XPathDocument", "XmlSchemaSet", "TextFieldParser"])
        .cause(&[Fact::OpensFiles]),
    types(&["ResourceSet", "CanvasImage", "WebClient", "NativeLibrary", "AssemblyDependencyResolver"])
        .cause(&[Fact::OpensFiles]),
    members(&["*File", "*FileAsync", "Load*", "Open*", "ReadAll*", "ReadLines*", "ReadXml*", "Exist*", "UseSqlite"])
        .cause(&[Fact::OpensFiles]),
    members(&["GetAssemblyName", "GetVersionInfo", "Transform", "CopyTo", "MoveTo"]).cause(&[Fact::OpensFiles]),
    texts(&["*BaseDirectory*", "*CodeBase*", "*.Location*", "*ProcessPath*"]).are(Role::OutputPath),
]);

/// What a source file speaks of, which tells whether a property with a common name may be a path's.
#[derive(Clone, Copy, Default)]
pub struct PathContext {
    mentions_folders: bool,
    mentions_assemblies: bool,
}

impl PathContext {
    pub fn of(file_text: &str) -> Self {
        Self {
            mentions_folders: file_text.contains("Directory") || file_text.contains("FileInfo"),
            mentions_assemblies: file_text.contains("Assembly"),
        }
    }

    pub fn facts_of(self, property: &str) -> Facts {
        match property {
            "Parent" | "Directory" if self.mentions_folders => Fact::LeavesOutput.into(),
            "Location" if self.mentions_assemblies => Fact::LocatesOutput.into(),
            _ => Facts::empty(),
        }
    }
}

/// Whether a short expression may give a path that it holds as it is, and not a file below it or a file's content.
pub fn keeps_path(expression: &str) -> bool {
    expression.len() <= 200 && !["Combine(", "Join(", "Read", "Headers"].iter().any(|word| expression.contains(word))
}

/// The class library's other readers read what something else has opened.
fn may_take_path(reader: &Reference) -> bool {
    let kind = reader.name.trim_end_matches("Reader");
    !["String", "Text", "Binary", "Utf8Json", "Pipe", "Channel", "Sequence"].contains(&kind)
}

fn is_on_assembly(member: &Reference) -> bool {
    member.receiver == "asm" || member.receiver.to_ascii_lowercase().contains("assembly")
}

fn is_on_folder(member: &Reference) -> bool {
    let receiver = member.receiver.to_ascii_lowercase();
    receiver.contains("dir") || receiver.contains("folder")
}

/// The folder of an assembly's own file is the output folder, and not one above it.
fn takes_assembly_file(call: &Reference) -> bool {
    matches!(call.form, Form::Written { argument_list, .. } if argument_list.ends_with("Location)"))
}

/// False where the name of the variable says that it holds a switch or a secret.
fn may_name_path_variable(call: &Reference) -> bool {
    const SWITCHES: &[&str] = &["CI", "TF_BUILD", "GITHUB_ACTIONS", "NO_COLOR", "TERM"];
    const LAST_WORDS: &[&str] =
        &["TOKEN", "PAT", "SECRET", "PASSWORD", "USERNAME", "ENVIRONMENT", "ID", "REGION", "PORT", "MODE", "ENABLED"];
    let Form::Written { first_literal: Some(variable), .. } = call.form else { return true };
    let last_word = variable.rsplit('_').next().unwrap_or_default();
    !SWITCHES.contains(&variable) && !LAST_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last_word))
}

/// Whether the name of the variable is computed, or speaks of a file.
fn may_name_file_variable(call: &Reference) -> bool {
    const WORDS: &[&str] = &["PATH", "FILE", "CONFIG", "SETTINGS", "DATA", "DIR", "FOLDER", "ROOT", "LOCATION"];
    let Form::Written { first_literal: Some(variable), .. } = call.form else { return true };
    may_name_path_variable(call) && WORDS.iter().any(|word| variable.to_ascii_uppercase().contains(word))
}

/// Whether an argument is a literal such as `"*.md"`. The string then says which files are listed.
fn has_pattern_with_extension(call: &Reference) -> bool {
    let Form::Written { argument_list, .. } = call.form else { return false };
    argument_list.split(',').any(|argument| {
        let literal = argument.trim().trim_start_matches('(').trim_end_matches(')').strip_prefix("\"*.");
        let extension = literal.and_then(|rest| rest.strip_suffix('"'));
        extension.is_some_and(|it| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || c == '.'))
    })
}

fn climbs(path: &str) -> bool {
    path.split(['/', '\\']).any(|segment| segment == ".." || segment.starts_with("..{"))
}

/// Code finds the project's folder by cutting the path of the output folder at such a string.
fn starts_output_path(path: &str) -> bool {
    let mut folders = path.split(['/', '\\']).filter(|segment| !segment.is_empty());
    folders.next() == Some("bin") && matches!(folders.next(), None | Some("Debug" | "Release"))
}
