//! The MSBuild files that drive a build.
//!
//! The roots are items of a plain project, since a solution would build all of its members. That project hands them what
//! the solution would.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Recompile, Remedy, journal::UNIT_TARGET};
use crate::{
    model::RepoPath,
    msbuild::{Solution, is_project_file},
    sys::Digest,
};

/// The global property that names the folder in which each project records its assembly.
pub const RECORDS: &str = "EtpBuildRecords";
/// The file in that folder that is written when the restore ends. It holds the SDK's folder.
pub const RESTORED: &str = "restored";
/// The global property that names the folder of the trace, if the build is traced.
pub const TRACE: &str = "EtpBuildTrace";
/// The global property that names one more file for every project to import.
pub const EXTRA_TARGETS: &str = "EtpExtraTargets";

/// A project to start on, with the global properties that are its alone.
pub struct Root<'a> {
    pub file: Utf8PathBuf,
    pub properties: Vec<(&'a str, &'a str)>,
}

impl Root<'_> {
    fn item(&self) -> String {
        let pairs = Vec::from_iter(self.properties.iter().map(|(name, value)| format!("{name}={}", literal(value))));
        format!(r#"<Root Include="{}" AdditionalProperties="{}" />"#, literal(self.file.as_str()), pairs.join(";"))
    }
}

pub fn build(roots: &[Root]) -> String {
    let items = lines(roots, Root::item);
    let restored =
        lines(roots, |root| format!(r#"<RestoreGraphProjectInputItems Include="{}" />"#, literal(root.file.as_str())));
    format!(
        r#"<Project>
  <ItemGroup>
{items}{restored}  </ItemGroup>
  <Import Project="$(MSBuildToolsPath)/NuGet.targets" />
  <Target Name="Build">
    <WriteLinesToFile File="$({RECORDS})/{RESTORED}" Lines="$(MSBuildToolsPath)" />
    <MSBuild Projects="@(Root)" BuildInParallel="true" />
  </Target>
</Project>
"#
    )
}

pub fn locate(roots: &[Root]) -> String {
    let items = lines(roots, Root::item);
    format!(
        r#"<Project>
  <ItemGroup>
{items}  </ItemGroup>
  <Target Name="Build">
    <MSBuild Projects="@(Root)" Targets="EtpRecordAssembly" BuildInParallel="true" />
  </Target>
</Project>
"#
    )
}

/// Imported by every project. A build that a target starts lacks the global property, and is left alone.
///
/// `NonExistentFile` is an output of the compiler's target, which therefore runs. `EtpDropStaleCopies` deletes each copy
/// that differs from its source, since MSBuild would keep it if it were newer. The files of packages never change.
pub fn hooks(workspace: &Utf8Path, recompile: &[Recompile], solution_properties: &str) -> String {
    let marks = lines(recompile, |Recompile { project, framework, remedy }| {
        let mut condition = format!("'$(MSBuildProjectFullPath)' == '{}'", literal(project.under(workspace).as_str()));
        if let Some(framework) = framework {
            condition += &format!(" and '$(TargetFramework)' == '{}'", literal(framework));
        }
        match remedy {
            Remedy::Clean => format!(r#"<EtpRecompile Condition="{condition}">true</EtpRecompile>"#),
            Remedy::Compile => {
                format!(r#"<NonExistentFile Condition="{condition}">__NonExistentSubDir__/etp</NonExistentFile>"#)
            }
        }
    });
    format!(
        r#"<Project>
  <PropertyGroup Condition="'$({RECORDS})' != ''">
{marks}{solution_properties}  </PropertyGroup>
  <Import Project="$({EXTRA_TARGETS})" Condition="'$({EXTRA_TARGETS})' != ''" />
  <Target Name="EtpRecompile" BeforeTargets="BeforeBuild" DependsOnTargets="CoreClean" Condition="'$(EtpRecompile)' == 'true'" />
  <Target Name="EtpDropStaleCopies" BeforeTargets="_CopyOutOfDateSourceItemsToOutputDirectory" Condition="'$({RECORDS})' != ''">
    <ItemGroup>
      <_EtpToCopy Include="@(_SourceItemsToCopyToOutputDirectory);@(_SourceItemsToCopyToOutputDirectoryIfDifferent)" />
      <_EtpCopied Include="@(_EtpToCopy)" Condition="Exists('%(_EtpToCopy.FullPath)') and Exists('$(OutDir)%(_EtpToCopy.TargetPath)')" />
    </ItemGroup>
    <FindUnderPath Files="@(_EtpCopied)" Path="$([MSBuild]::ValueOrDefault($(NuGetPackageRoot), $(MSBuildToolsPath)))">
      <Output TaskParameter="OutOfPath" ItemName="_EtpOwn" />
    </FindUnderPath>
    <GetFileHash Files="@(_EtpOwn)" MetadataName="EtpSourceHash" Condition="'@(_EtpOwn)' != ''">
      <Output TaskParameter="Items" ItemName="_EtpSource" />
    </GetFileHash>
    <GetFileHash Files="@(_EtpSource->'$(OutDir)%(TargetPath)')" MetadataName="EtpCopyHash" Condition="'@(_EtpSource)' != ''">
      <Output TaskParameter="Items" ItemName="_EtpCopy" />
    </GetFileHash>
    <Delete Files="@(_EtpCopy)" Condition="'%(_EtpCopy.EtpSourceHash)' != '%(_EtpCopy.EtpCopyHash)'" />
  </Target>
  <Target Name="EtpRecordAssembly" AfterTargets="Build" Condition="'$({RECORDS})' != ''">
    <WriteLinesToFile File="$({RECORDS})/$([System.Guid]::NewGuid())" Lines="$(MSBuildProjectFullPath);$(TargetFramework);$(TargetPath)" />
  </Target>
{UNIT_TARGET}</Project>
"#
    )
}

/// The properties from which a project learns how to build the projects that it references, or depends on in the
/// solution. A reference that the solution lacks gets its own defaults, unless the user chose for all projects.
pub fn solution_properties(workspace: &Utf8Path, solution: &Solution, is_chosen_by_user: bool) -> String {
    let id = |project: &RepoPath| {
        let hash = Digest::of(project.to_lowercase()).to_string().to_uppercase();
        format!("{{{}-{}-{}-{}-{}}}", &hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], &hash[20..32])
    };
    let mut contents = String::from("<SolutionConfiguration>");
    for member in solution.members() {
        let Some(configuration) = &member.configuration else { continue };
        let file = member.path.under(workspace);
        let own = format!("{}|{}", configuration.build_type, configuration.platform);
        contents += &format!(
            r#"<ProjectConfiguration Project="{}" AbsolutePath="{}" BuildProjectInSolution="{}">{}"#,
            id(&member.path),
            quick_xml::escape::escape(file.as_str()),
            member.is_built,
            quick_xml::escape::escape(own.as_str()),
        );
        for dependency in member.build_dependencies.iter().filter(|it| is_project_file(it) && solution.builds(it)) {
            contents += &format!(r#"<ProjectDependency Project="{}" />"#, id(dependency));
        }
        contents += "</ProjectConfiguration>";
    }
    contents += "</SolutionConfiguration>";
    let properties = [
        ("CurrentSolutionConfigurationContents", literal(&contents)),
        ("ShouldUnsetParentConfigurationAndPlatform", (!is_chosen_by_user).to_string()),
    ];
    lines(&properties, |(name, value)| format!(r#"<{name} Condition="'$({name})' == ''">{value}</{name}>"#))
}

/// The SDK names isolated outputs after the project alone, so two projects of one name would share them.
pub fn output_names(workspace: &Utf8Path) -> String {
    let workspace = literal(workspace.as_str());
    format!(
        r#"<Project>
  <PropertyGroup Condition="'$({RECORDS})' != ''">
    <EtpWorkspace>{workspace}</EtpWorkspace>
    <EtpProjectPath>$([MSBuild]::MakeRelative($(EtpWorkspace), $(MSBuildProjectFullPath)))</EtpProjectPath>
    <ArtifactsProjectName>$(MSBuildProjectName)-$([MSBuild]::StableStringHash($(EtpProjectPath)).ToString('x8'))</ArtifactsProjectName>
  </PropertyGroup>
</Project>
"#
    )
}

fn lines<T>(values: &[T], line: impl Fn(&T) -> String) -> String {
    values.iter().map(|value| format!("    {}\n", line(value))).collect()
}

/// Text that neither MSBuild nor XML reads as syntax.
pub fn literal(text: &str) -> String {
    escape(text, "%$@;'?*()<>&\"")
}

/// A property's value for the command line.
pub fn argument(value: &str) -> String {
    escape(value, "%;,\"")
}

fn escape(text: &str, special: &str) -> String {
    let escaped =
        |c: char| if special.contains(c) || c.is_ascii_control() { format!("%{:02X}", c as u8) } else { c.into() };
    text.chars().map(escaped).collect()
}
