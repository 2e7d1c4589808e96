//! What a file's name alone says of it.

use crate::{
    formats::inputs::InputReason,
    model::{Pattern, RepoPath},
};

/// File names in lower case, each with at most one `*`.
pub struct Names(pub &'static [&'static str]);

impl Names {
    pub fn hold(&self, path: &RepoPath) -> bool {
        let name = path.file_name().to_ascii_lowercase();
        self.0.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => name == *pattern,
        })
    }
}

/// Read for every project below their folder, by tools that run before or around MSBuild's evaluation.
pub const FOLDER_WIDE: Names = Names(&[
    "global.json",
    "nuget.config",
    "directory.build.rsp",
    "directory.solution.props",
    "directory.solution.targets",
    "before.*.targets",
    "after.*.targets",
    "paket.lock",
    "paket.dependencies",
]);

pub const GLOBAL_IMPORTS: Names = Names(&["directory.build.props", "directory.build.targets"]);

pub const CENTRAL_PACKAGES: Names = Names(&["directory.packages.props"]);

pub const ANALYZER_CONFIGS: Names = Names(&[".editorconfig", ".globalconfig"]);

pub const LOCK_FILES: Names = Names(&["packages*.lock.json", "packages.config", "paket.references"]);

/// Picked up from a project's folder by the SDK's targets, or by those of well-known packages. An evaluation shows
/// neither: it runs no target, and restores no package.
pub const BY_CONVENTION: Names = Names(&[
    "runtimeconfig.template.json",
    "app.config",
    "launchsettings.json",
    "*.run.json",
    "illink.*.xml",
    "libman.json",
    "fodyweavers.xml",
    "nativemethods.*",
    "publicapi.*.txt",
    "bannedsymbols*.txt",
    "analyzerreleases.*.md",
    "codemetricsconfig.txt",
    "stylecop.json",
    "reqnroll.json",
    "specflow.json",
    ".graphqlrc.json",
    "*.feature",
    "*.proto",
    "*.graphql",
    "*.refitter",
    "*.nswag",
    "*.g4",
    "*.tt",
    "*.ttinclude",
    "*.xaml",
    "*.axaml",
    "*.resw",
    "*.razor.css",
    "*.razor.js",
]);

/// Inputs of a build that draw in other files by name.
pub const NAMING_FILES: Names = Names(&[
    "*.resx",
    "*.proto",
    "*.xsd",
    "*.xsl",
    "*.xslt",
    "*.g4",
    "*.tt",
    "*.ttinclude",
    "*.ruleset",
    "*.rsp",
    "*.nswag",
    "nswag*.json",
    "*.refitter",
    "*.sh",
    "*.ps1",
    "*.cmd",
    "*.bat",
    "*.py",
    "*.csx",
    "*.fsx",
]);

/// A target that reads one of these may take the names of other files from it.
pub const LISTS: Names = Names(&["*.txt", "*.list", "*.lst", "*.csv", "*.xml", "*.ini", "*.manifest"]);

/// Too common to read them all: they name inputs only where a target leads to them.
pub const PROGRAMS: Names =
    Names(&["*.js", "*.mjs", "*.cjs", "*.ts", "*.mts", "*.bash", "*.psm1", "*.rb", "*.pl", "*.mk", "makefile"]);

/// May be OpenAPI documents or schemas, which draw in others with `$ref`.
pub const DESCRIPTIONS: Names = Names(&["*.json", "*.yaml", "*.yml"]);

pub const SETTINGS_FORMATS: Names = Names(&["*.json", "*.config", "*.xml", "*.yaml", "*.yml", "*.ini", "*.env"]);

pub const MARKUP: Names = Names(&["*.razor", "*.cshtml"]);

const FOR_PEOPLE_AND_TOOLS: Names = Names(&[
    "readme*.md",
    "changelog.md",
    "license.md",
    "licence.md",
    "license-mit",
    "license-apache",
    "license",
    "licence",
    "license.txt",
    "licence.txt",
    "*.http",
    "*.pubxml",
    "*.dotsettings",
    "dockerfile*",
    ".*ignore",
    ".editorconfig",
]);

/// Read by a test host from the folder of its own assembly.
pub const HOST_SETTINGS: Names = Names(&["*xunit.runner.json", "*testconfig.json"]);

const RUN_SETTINGS: Names = Names(&["*.runsettings", "etp-partition-settings.json"]);

pub const SOURCE_AND_BUILD: Names = Names(&[
    "*.cs",
    "*.fs",
    "*.vb",
    "*.razor",
    "*.cshtml",
    "*proj",
    "*.projitems",
    "*.props",
    "*.targets",
    "*.sln",
    "*.slnx",
    "*.slnf",
]);

pub const SCRIPTS_AND_SETTINGS: Names = Names(&[
    "*.ps1", "*.psm1", "*.psd1", "*.sh", "*.bash", "*.cmd", "*.bat", "*.py", "*.js", "*.mjs", "*.cjs", "*.ts",
    "*.json", "*.jsonc", "*.yml", "*.yaml", "*.toml",
]);

fn matches_any(patterns: &[&str], path: &str) -> bool {
    patterns.iter().any(|pattern| Pattern::new(pattern).matches(path))
}

pub fn is_test_execution_config(path: &RepoPath) -> bool {
    HOST_SETTINGS.hold(path) || RUN_SETTINGS.hold(path) || matches_any(&[".etp/partition*.json"], path)
}

/// Whether neither the build of the project in `folder`, nor its running application, is likely to use its file.
/// Markdown among the project's other subfolders may be a page or a template.
pub fn is_for_people_and_tools(path: &RepoPath, folder: &str) -> bool {
    let is_documents = |name: &str| name.eq_ignore_ascii_case("doc") || name.eq_ignore_ascii_case("docs");
    let below = path.folder().strip_prefix(folder).unwrap_or_default();
    FOR_PEOPLE_AND_TOOLS.hold(path)
        || path.has_extension("md") && (below.is_empty() || below.split('/').any(is_documents))
}

pub fn is_infrastructure(path: &str) -> bool {
    ["eng", ".github", "scripts/ci", ".etp"].iter().any(|folder| lies_in(path, folder))
}

pub fn ci_class(path: &str) -> Option<InputReason> {
    const INFRASTRUCTURE: &[&str] =
        &[".github/actions/**", "scripts/ci/**", "eng/ci/**", "eng/Test-*.ps1", ".etp/ci-*.json"];
    if lies_in(path, ".github/workflows") {
        Some(InputReason::Workflow)
    } else {
        matches_any(INFRASTRUCTURE, path).then_some(InputReason::CiInfrastructure)
    }
}

pub fn no_op_reason(path: &RepoPath) -> InputReason {
    if CENTRAL_PACKAGES.hold(path) { InputReason::CentralPackageNoOp } else { InputReason::BuildFileNoOp }
}

/// Whether the path is below the folder, at any depth and in any letter case.
pub fn lies_in(path: &str, folder: &str) -> bool {
    let climbs = |path: &str| path.split('/').take_while(|part| *part == "..").count();
    if folder.split('/').all(|part| part == ".." || part.is_empty()) {
        return climbs(path) <= climbs(folder);
    }
    path.as_bytes().get(folder.len()) == Some(&b'/') && path[..folder.len()].eq_ignore_ascii_case(folder)
}
