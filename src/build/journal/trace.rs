//! Reads what a traced build left: the logger's account of each project, and a list of files for each unit.

use std::fs;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::sys;

/// The logger writes it, in the folder of the trace.
pub const TRACE_FILE: &str = "projects.json";

/// For every project to import. It writes one line for each fact: its kind, and one or two values.
pub const UNIT_TARGET: &str = r#"  <Target Name="EtpTraceUnit" AfterTargets="Build" Condition="'$(EtpBuildTrace)' != '' and '$(IsCrossTargetingBuild)' != 'true'">
    <ItemGroup>
      <_EtpFact Include="project|$(MSBuildProjectFullPath);framework|$(TargetFramework);assembly|$(TargetPath)" />
      <_EtpFact Include="output-folder|$(OutDir);intermediate-folder|$(IntermediateOutputPath)" />
      <_EtpFact Include="assets|$(ProjectAssetsFile);lock-file|$(NuGetLockFilePath);packages|$(NuGetPackageRoot)" />
      <_EtpFact Include="server|$(UseSharedCompilation);server-name|$(SharedCompilationId)" />
      <_EtpFact Include="all-warnings-fatal|$(MSBuildTreatWarningsAsErrors)" />
      <_EtpFact Include="fatal-warnings|$([MSBuild]::Escape($(MSBuildWarningsAsErrors)))" />
      <_EtpFact Include="one-of-several|true" Condition="'$(TargetFrameworks)' != ''" />
      <_EtpFact Include="compiler-variables|true" Condition="'$(CscEnvironment)' != ''" />
    </ItemGroup>
    <WriteLinesToFile File="$(EtpBuildTrace)/$([System.Guid]::NewGuid()).unit" Lines="@(_EtpFact);
      @(Compile->'input|%(Identity)');@(ReferencePathWithRefAssemblies->'input|%(Identity)');@(Analyzer->'input|%(Identity)');
      @(AdditionalFiles->'input|%(Identity)');@(EditorConfigFiles->'input|%(Identity)');@(EmbeddedFiles->'input|%(Identity)');
      @(CustomAdditionalCompileInputs->'input|%(Identity)');input|$(KeyOriginatorFile);input|$(ApplicationIcon);
      input|$(Win32Resource);input|$(Win32Manifest);input|$(ResolvedCodeAnalysisRuleSet);
      @(EmbeddedResource->'resource|%(Identity)|%(DependentUpon)');
      @(IntermediateAssembly->'output|%(Identity)|$(OutDir)%(Filename)%(Extension)');
      @(IntermediateRefAssembly->'output|%(Identity)|$(TargetRefPath)');
      @(_DebugSymbolsIntermediatePath->'output|%(Identity)|$(OutDir)%(Filename)%(Extension)');
      @(DocFileItem->'output|%(Identity)|$(OutDir)%(Filename)%(Extension)');
      @(ReferenceCopyLocalPaths->'copy|%(Identity)|$(OutDir)%(DestinationSubDirectory)%(Filename)%(Extension)');
      @(_SourceItemsToCopyToOutputDirectory->'copy|%(Identity)|$(OutDir)%(TargetPath)');
      @(_SourceItemsToCopyToOutputDirectoryAlways->'copy|%(Identity)|$(OutDir)%(TargetPath)');
      @(_SourceItemsToCopyToOutputDirectoryIfDifferent->'copy|%(Identity)|$(OutDir)%(TargetPath)');
      @(FileWrites->'written|%(Identity)');@(FileWritesShareable->'written|%(Identity)')" />
  </Target>
"#;

pub struct Trace {
    pub projects: Vec<ProjectTrace>,
    pub units: Vec<UnitTrace>,
}

/// All builds of one project file, whatever their frameworks. BuildTrace.cs writes it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProjectTrace {
    pub file: Utf8PathBuf,
    pub lacks_imports: bool,
    pub imports: Vec<Utf8PathBuf>,
    /// The projects that it had MSBuild work on.
    pub calls: Vec<Utf8PathBuf>,
    /// Those of the C# compiler, with the program's path.
    pub commands: Vec<String>,
    pub targets: Vec<TargetTrace>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TargetTrace {
    pub file: Utf8PathBuf,
    pub name: String,
    pub in_restore: bool,
    /// If not, its condition was false.
    pub has_started: bool,
    pub was_up_to_date: bool,
    pub tasks: Vec<String>,
    /// The inputs and outputs by whose times MSBuild found it up to date.
    pub compared: Vec<String>,
}

/// What [`UNIT_TARGET`] wrote, with absolute paths.
#[derive(Default)]
pub struct UnitTrace {
    pub project: Utf8PathBuf,
    pub framework: String,
    /// Whether its project lists `TargetFrameworks`, even if the list has one entry.
    pub is_one_of_several: bool,
    pub assembly: Utf8PathBuf,
    /// Those of its outputs and intermediate files.
    pub folders: Vec<Utf8PathBuf>,
    pub assets_file: Option<Utf8PathBuf>,
    pub lock_file: Option<Utf8PathBuf>,
    pub packages: Option<Utf8PathBuf>,
    pub avoids_server: bool,
    pub server_name: Option<String>,
    pub sets_compiler_variables: bool,
    pub are_all_warnings_fatal: bool,
    pub fatal_warnings: Vec<String>,
    pub inputs: Vec<Utf8PathBuf>,
    /// Each with the source file from whose first class it may take its name.
    pub resources: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// The compiler's, with the assembly first.
    pub outputs: Vec<Utf8PathBuf>,
    pub copies: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    pub written: Vec<Utf8PathBuf>,
}

impl Trace {
    /// None if any part is missing or cannot be read.
    pub fn read(folder: &Utf8Path) -> Option<Self> {
        let projects = serde_json::from_slice(&fs::read(folder.join(TRACE_FILE)).ok()?).ok()?;
        let mut units = Vec::new();
        for entry in folder.read_dir_utf8().ok()? {
            let file = entry.ok()?.into_path();
            if file.extension() == Some("unit") {
                units.push(UnitTrace::parse(&sys::decode_text(&fs::read(file).ok()?))?);
            }
        }
        Some(Self { projects, units })
    }
}

impl UnitTrace {
    fn parse(text: &str) -> Option<Self> {
        let project = Utf8Path::new(text.lines().next()?.strip_prefix("project|")?);
        let folder = project.parent()?;
        let path = |text: &str| resolve(folder, text);
        let mut unit = Self { project: project.to_owned(), ..Self::default() };
        let mut is_in_list_of_warnings = false;
        for line in text.lines().skip(1) {
            let fields = Vec::from_iter(line.split('|'));
            // That list is the one value which people spread over several lines.
            is_in_list_of_warnings = fields[0] == "fatal-warnings" || (is_in_list_of_warnings && fields.len() == 1);
            if is_in_list_of_warnings {
                let codes = fields[fields.len() - 1].split([';', ',']).map(str::trim);
                unit.fatal_warnings.extend(codes.filter(|code| !code.is_empty()).map(str::to_uppercase));
                continue;
            }
            match fields[..] {
                [_, ""] => {}
                ["framework", name] => unit.framework = name.to_owned(),
                ["assembly", file] => unit.assembly = file.into(),
                ["output-folder" | "intermediate-folder", folder] => unit.folders.push(path(folder)),
                ["assets", file] => unit.assets_file = Some(path(file)),
                ["lock-file", file] => unit.lock_file = Some(path(file)),
                ["packages", folder] => unit.packages = Some(path(folder)),
                ["server", value] => unit.avoids_server = value.eq_ignore_ascii_case("false"),
                ["server-name", name] => unit.server_name = Some(name.to_owned()),
                ["one-of-several", _] => unit.is_one_of_several = true,
                ["compiler-variables", _] => unit.sets_compiler_variables = true,
                ["all-warnings-fatal", value] => unit.are_all_warnings_fatal = !value.eq_ignore_ascii_case("false"),
                ["input", file] => unit.inputs.push(path(file)),
                ["resource", file, ""] => unit.resources.push((path(file), namesake_source(&path(file)))),
                ["resource", file, source] => unit.resources.push((path(file), resolve(path(file).parent()?, source))),
                ["output", file, ""] => unit.outputs.push(path(file)),
                ["output", file, copy] => {
                    unit.outputs.push(path(file));
                    unit.copies.push((path(file), path(copy)));
                }
                ["copy", file, copy] => unit.copies.push((path(file), path(copy))),
                ["written", file] => unit.written.push(path(file)),
                _ => return None,
            }
        }
        Some(unit)
    }
}

/// Form.resx and Form.de.resx both go with Form.cs.
fn namesake_source(resource: &Utf8Path) -> Utf8PathBuf {
    let source = resource.with_extension("cs");
    if source.exists() { source } else { resource.with_extension("").with_extension("cs") }
}

/// A path as MSBuild reads it: with either slash, and with `..` folded before any link is followed.
pub fn resolve(folder: &Utf8Path, path: &str) -> Utf8PathBuf {
    let mut resolved = Utf8PathBuf::new();
    for step in folder.join(path.trim().replace('\\', "/")).components() {
        match step {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(step),
        }
    }
    resolved
}
