//! What the SDK does with the properties, items and analyzer settings that leave compiled code alone.
//! Anything that is not listed here may change how a test behaves.

use crate::sys::Element;

/// These steer warnings, analyzers or `dotnet pack`, and reach no assembly.
const DIAGNOSTICS_AND_PACKAGING: &[&str] = &[
    "AnalysisLevel",
    "AnalysisMode",
    "CheckEolTargetFramework",
    "CodeAnalysisRuleSet",
    "CodeAnalysisTreatWarningsAsErrors",
    "DevelopmentDependency",
    "EnableNETAnalyzers",
    "EnablePackageValidation",
    "EnforceCodeStyleInBuild",
    "EnforceExtendedAnalyzerRules",
    "IncludeSource",
    "IncludeSymbols",
    "IsPackable",
    "MSBuildTreatWarningsAsErrors",
    "MSBuildWarningsAsErrors",
    "MSBuildWarningsAsMessages",
    "NoPackageAnalysis",
    "NoWarn",
    "NuGetAudit",
    "NuGetAuditLevel",
    "NuGetAuditMode",
    "PackageIcon",
    "PackageIconUrl",
    "PackageLicenseExpression",
    "PackageLicenseFile",
    "PackageLicenseUrl",
    "PackageOutputPath",
    "PackageProjectUrl",
    "PackageReadmeFile",
    "PackageReleaseNotes",
    "PackageRequireLicenseAcceptance",
    "PackageTags",
    "PackageValidationBaselineVersion",
    "RepositoryType",
    "RunAnalyzers",
    "RunAnalyzersDuringBuild",
    "RunAnalyzersDuringLiveAnalysis",
    "SuppressNETCoreSdkPreviewMessage",
    "SuppressTfmSupportBuildWarnings",
    "SymbolPackageFormat",
    "Title",
    "TreatWarningsAsErrors",
    "WarningLevel",
    "WarningsAsErrors",
    "WarningsNotAsErrors",
];

/// The SDK and Nerdbank.GitVersioning compute these from one another, and write them into an assembly's name and attributes.
const VERSIONS: &[&str] = &[
    "AssemblyFileVersion",
    "AssemblyInformationalVersion",
    "AssemblyVersion",
    "BuildVersion",
    "BuildVersion3Components",
    "BuildVersionSimple",
    "FileVersion",
    "InformationalVersion",
    "MajorMinorVersion",
    "NuGetPackageVersion",
    "PackageVersion",
    "Version",
    "VersionPrefix",
    "VersionSuffix",
];

/// The same for the attributes that describe an assembly.
const DESCRIPTIONS: &[&str] = &[
    "AssemblyTitle",
    "Authors",
    "Company",
    "Copyright",
    "Description",
    "PackageDescription",
    "Product",
    "PublishRepositoryUrl",
    "RepositoryUrl",
];

/// Packages that hold analyzers alone: no library, and no source generator.
const ANALYZER_PACKAGES: &[&str] = &[
    "AsyncFixer",
    "IDisposableAnalyzers",
    "Meziantou.Analyzer",
    "Microsoft.CodeAnalysis.Analyzers",
    "Microsoft.CodeAnalysis.BannedApiAnalyzers",
    "Microsoft.CodeAnalysis.NetAnalyzers",
    "Microsoft.CodeAnalysis.PublicApiAnalyzers",
    "Microsoft.VisualStudio.Threading.Analyzers",
    "NSubstitute.Analyzers.CSharp",
    "NUnit.Analyzers",
    "Roslynator.Analyzers",
    "Roslynator.CodeAnalysis.Analyzers",
    "Roslynator.Formatting.Analyzers",
    "SerilogAnalyzer",
    "SonarAnalyzer.CSharp",
    "StyleCop.Analyzers",
    "xunit.analyzers",
];

/// How the keys of an .editorconfig start that editors, formatters and analyzers read.
const STYLE_KEYS: &[&str] = &[
    "charset",
    "csharp_",
    "dotnet_analyzer_diagnostic.",
    "dotnet_code_quality",
    "dotnet_diagnostic.",
    "dotnet_naming_",
    "dotnet_separate_import_directive_groups",
    "dotnet_sort_system_directives_first",
    "dotnet_style_",
    "end_of_line",
    "file_header_template",
    "fsharp_",
    "ij_",
    "indent_",
    "insert_final_newline",
    "max_line_length",
    "resharper_",
    "roslynator_",
    "spelling_",
    "tab_width",
    "trim_trailing_whitespace",
    "visual_basic_",
];

fn holds(list: &[&str], name: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

pub fn steers_diagnostics_or_packaging(property: &str) -> bool {
    holds(DIAGNOSTICS_AND_PACKAGING, property)
}

pub fn is_version(property: &str) -> bool {
    holds(VERSIONS, property)
}

/// For a property that an assembly's attributes show, all that may change with it. Empty for any other.
pub fn attribute_family(property: &str) -> &'static [&'static str] {
    [VERSIONS, DESCRIPTIONS].into_iter().find(|family| holds(family, property)).unwrap_or_default()
}

pub fn is_analyzer_package(id: &str) -> bool {
    holds(ANALYZER_PACKAGES, id)
}

/// Such a package adds the commit to an assembly's version and symbols, as the SDK does without it.
pub fn is_source_link(id: &str) -> bool {
    id.to_ascii_lowercase().starts_with("microsoft.sourcelink.")
}

/// Whether the id sounds like that of a package which compiles a project's version or description into its code.
pub fn may_write_attributes_as_code(package: &str) -> bool {
    let id = package.to_ascii_lowercase();
    ["sourcegen", ".generators", "assemblyinfo", "assemblymetadata", "buildinfo", "thisassembly", "stamp"]
        .iter()
        .any(|word| id.contains(word))
}

/// The key is in lower case.
pub fn is_style_key(key: &str) -> bool {
    STYLE_KEYS.iter().any(|start| key.starts_with(start))
}

/// Whether the element adds a file to the project's package, and says nothing else of it.
pub fn is_only_packed(item: &Element) -> bool {
    const PACKING: &[&str] = &["Include", "Condition", "Pack", "PackagePath", "Visible"];
    let attributes = item.attributes.iter().map(|(name, _)| name);
    let mut names = attributes.chain(item.children.iter().map(|child| &child.name));
    item.is("None") && item.attribute("Include").is_some() && names.all(|name| holds(PACKING, name))
}
