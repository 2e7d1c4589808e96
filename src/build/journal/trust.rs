//! Decides, from what a project's build imported and ran, how far etp can stand in for MSBuild.
//!
//! The SDK's targets are functions of their inputs, and so are those of a few well-known packages. Any other target may
//! only set properties and items, or must have been skipped as up to date. Whatever is not listed here is left to
//! MSBuild.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Doubt,
    trace::{ProjectTrace, TargetTrace, resolve},
};
use crate::sys::Element;

/// The SDK's tasks that read neither the text of a source file nor more of an assembly than its outline, and those
/// whose work a replay does. Tasks that read git are told by their names.
const REPLAYABLE_TASKS: &str = "AllowEmptyTelemetry ApplyImplicitVersions AssignCulture AssignLinkMetadata \
    AssignProjectConfiguration AssignTargetPath CheckForDuplicateFrameworkReferences CheckForDuplicateItemMetadata \
    CheckForDuplicateItems CheckForDuplicateNuGetItemsTask CheckForImplicitPackageReferenceOverrides \
    CheckForTargetInAssetsFile CheckForUnsupportedWinMDReferences CheckIfPackageReferenceShouldBeFrameworkReference \
    CombineTargetFrameworkInfoProperties CombineXmlElements ConvertToAbsolutePath Copy CopyRefAssembly CreateAppHost \
    CreateCSharpManifestResourceName CreateItem CreateProperty Csc Delete FindAppConfigFile FindInList \
    FindItemsFromPackages FindUnderPath GenerateDepsFile GenerateGlobalUsings GenerateMSBuildEditorConfig \
    GenerateResource GenerateRuntimeConfigurationFiles GenerateSupportedTargetFrameworkAlias GetAssemblyAttributes \
    GetAssemblyVersion GetFileHash GetFrameworkPath GetPackageDirectory GetPackagesToPrune GetReferenceAssemblyPaths \
    GetReferenceNearestTargetFrameworkTask GetRestoreProjectStyleTask Hash JoinItems MakeDir MapSourceRoots MSBuild \
    NETSdkInformation NETSdkWarning ParseTargetManifests ProcessFrameworkReferences ReadLinesFromFile RemoveDuplicates \
    ResolveAppHosts ResolveAssemblyReference ResolveCodeAnalysisRuleSet ResolveFrameworkReferences ResolveKeySource \
    ResolveNonMSBuildProjectOutput ResolvePackageAssets ResolvePackageFileConflicts ResolveRuntimePackAssets \
    ResolveTargetingPackAssets SetRidAgnosticValueForProjects ShowPreviewMessage Touch ValidateExecutableReferences \
    WriteCodeFragment WriteLinesToFile";
/// These touch no file.
const HARMLESS_TASKS: &str = "CallTarget Error Message Warning";
/// In a project without markup, the targets of these SDKs work on static files alone.
const WEB_SDKS: [&str; 2] = ["Microsoft.NET.Sdk.Razor", "Microsoft.NET.Sdk.StaticWebAssets"];
/// The SDK's targets that a new assembly or a new copy makes out of date, and whose results a replay gives as well.
const REPLAYED_TARGETS: &str = "CoreCompile CoreGenerateSatelliteAssemblies _CreateAppHost \
    _CopyOutOfDateSourceItemsToOutputDirectory";
/// Packages whose targets work from properties, items and the files in the project's folder. A dot at the end stands
/// for every package whose name starts so.
const KNOWN_PACKAGES: &str = "coverlet.collector coverlet.msbuild microsoft.aspnetcore.mvc.testing \
    microsoft.build.tasks.git microsoft.codecoverage microsoft.net.illink.tasks microsoft.net.test.sdk \
    microsoft.sourcelink. microsoft.testing. minver mstest. nunit nunit3testadapter tunit tunit.core tunit.engine \
    xunit.core xunit.runner.visualstudio xunit.v3.";
/// The classes whose property functions give the same answer in every build.
const STEADY_CLASSES: &str = "msbuild microsoft.build.utilities.toollocationhelper system.boolean system.char \
    system.convert system.double system.enum system.environment system.int32 system.io.path system.math \
    system.operatingsystem system.runtime.interopservices.osplatform system.runtime.interopservices.runtimeinformation \
    system.string system.stringcomparison system.text.regularexpressions.regex \
    system.text.regularexpressions.regexoptions system.version";
const UNSTEADY_MEMBERS: [&str; 4] = ["getrandomfilename", "gettempfilename", "tickcount", "expandenvironmentvariables"];

#[derive(Default)]
pub struct Verdict {
    /// Why even a restore must always run.
    pub bar_to_skipping_restore: Option<Doubt>,
    /// Why MSBuild must always run.
    pub bar_to_skipping: Option<Doubt>,
    /// Why MSBuild must run after any change.
    pub bar_to_replay: Option<Doubt>,
    pub reads_git: bool,
    /// Whether a target of the repository's own took part, which may have looked for files.
    pub has_own_targets: bool,
    /// The files whose times kept a target from running that etp knows nothing about.
    pub guards: BTreeSet<Utf8PathBuf>,
    /// The same for the SDK's targets, whose results depend on content alone.
    pub sdk_guards: BTreeSet<Utf8PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The SDK, or etp itself.
    Sdk,
    KnownPackage,
    OtherPackage,
    Repository,
}

pub struct Judge<'a> {
    dotnet_root: &'a Utf8Path,
    /// Where etp's own MSBuild files lie.
    scripts: &'a Utf8Path,
    packages: &'a [Utf8PathBuf],
    parsed: BTreeMap<Utf8PathBuf, Option<Element>>,
}

impl<'a> Judge<'a> {
    pub fn new(dotnet_root: &'a Utf8Path, scripts: &'a Utf8Path, packages: &'a [Utf8PathBuf]) -> Self {
        Self { dotnet_root, scripts, packages, parsed: BTreeMap::new() }
    }

    pub fn judge(&mut self, project: &ProjectTrace, has_markup: bool) -> Verdict {
        let mut verdict = Verdict::default();
        if let Err(doubt) = self.check_evaluation(project) {
            verdict.bar_to_skipping_restore = Some(doubt.clone());
            verdict.bar_to_skipping = Some(doubt);
        }
        if has_markup {
            verdict.bar_to_replay = Some("it has Razor or XAML files".to_owned());
        }
        let folder = project.file.parent().unwrap_or(&project.file);
        for target in &project.targets {
            if let Err(doubt) = self.check_target(target, folder, &mut verdict) {
                let bar =
                    if target.in_restore { &mut verdict.bar_to_skipping_restore } else { &mut verdict.bar_to_skipping };
                bar.get_or_insert(format!("its target {} {doubt}", target.name));
            }
        }
        verdict
    }

    fn check_evaluation(&mut self, project: &ProjectTrace) -> Result<(), Doubt> {
        if project.lacks_imports {
            return Err("MSBuild did not say what it imports".to_owned());
        }
        for file in project.imports.iter().chain([&project.file]) {
            if matches!(self.origin(file), Origin::Sdk | Origin::KnownPackage) {
                continue;
            }
            for element in self.parse(file)?.children.iter().filter(|element| !element.is("Target")) {
                if !element.is("UsingTask") {
                    check_steady(element).map_err(|doubt| format!("{file} {doubt}"))?;
                } else if let Some(task) = element.attribute("TaskName").filter(|task| is_listed_task(task)) {
                    return Err(format!("{file} replaces the task {task}"));
                }
            }
        }
        Ok(())
    }

    fn check_target(&mut self, target: &TargetTrace, folder: &Utf8Path, verdict: &mut Verdict) -> Result<(), Doubt> {
        let origin = self.origin(&target.file);
        verdict.reads_git |= target.name == "MinVer" || target.tasks.iter().any(|task| reads_git(task));
        verdict.has_own_targets |= origin == Origin::Repository;
        let compared = target.compared.iter().map(|file| resolve(folder, file));
        if target.was_up_to_date && target.compared.is_empty() {
            return Err("was up to date, and MSBuild did not say by which files".to_owned());
        }
        match origin {
            Origin::Sdk if target.tasks.iter().any(|task| task == "Exec") => Err("runs a command".to_owned()),
            Origin::Sdk => {
                let is_web = target.file.iter().any(|step| WEB_SDKS.contains(&step));
                let unknown = target.tasks.iter().find(|task| !is_listed_task(task) && !reads_git(task));
                if let Some(task) = unknown.filter(|_| !is_web && !target.in_restore) {
                    verdict.bar_to_replay.get_or_insert(format!("its target {} runs the task {task}", target.name));
                }
                if !is_in(REPLAYED_TARGETS, &target.name) {
                    verdict.sdk_guards.extend(compared);
                }
                Ok(())
            }
            Origin::KnownPackage => {
                verdict.sdk_guards.extend(compared);
                Ok(())
            }
            Origin::OtherPackage | Origin::Repository => {
                if target.in_restore && target.was_up_to_date {
                    return Err("runs when its files change".to_owned());
                }
                verdict.guards.extend(compared);
                self.check_foreign_target(target)
            }
        }
    }

    fn check_foreign_target(&mut self, target: &TargetTrace) -> Result<(), Doubt> {
        if let Some(task) = target.tasks.iter().find(|task| !is_in(HARMLESS_TASKS, task)) {
            return Err(format!("runs the task {task}"));
        }
        // A name may be made from a property. Every target of the file then stands for it.
        let all = Vec::from_iter(self.parse(&target.file)?.children.iter().filter(|element| element.is("Target")));
        let is_named = |it: &&Element| it.attribute("Name").is_some_and(|own| own.eq_ignore_ascii_case(&target.name));
        let named = Vec::from_iter(all.iter().copied().filter(is_named));
        for element in if named.is_empty() { all } else { named } {
            for (_, text) in &element.attributes {
                check_text(text)?;
            }
            // MSBuild sets the properties and items even of a target that is up to date.
            let has_effect = |child: &&Element| {
                let is_group = child.is("PropertyGroup") || child.is("ItemGroup");
                target.has_started && (is_group || !target.was_up_to_date)
            };
            for child in element.children.iter().filter(has_effect) {
                check_steady(child)?;
            }
        }
        Ok(())
    }

    fn origin(&self, file: &Utf8Path) -> Origin {
        if let Some(inside) = self.packages.iter().find_map(|folder| file.strip_prefix(folder).ok()) {
            let id = inside.iter().next().unwrap_or_default().to_lowercase();
            let names_it = |known: &str| id == known || (known.ends_with('.') && id.starts_with(known));
            let is_known = KNOWN_PACKAGES.split_whitespace().any(names_it);
            return if is_known { Origin::KnownPackage } else { Origin::OtherPackage };
        }
        let is_ours = is_installed(self.dotnet_root, file) || file.starts_with(self.scripts);
        if is_ours { Origin::Sdk } else { Origin::Repository }
    }

    fn parse(&mut self, file: &Utf8Path) -> Result<&Element, Doubt> {
        let read = || Element::parse(&fs::read(file).ok()?).ok();
        self.parsed.entry(file.to_owned()).or_insert_with(read).as_ref().ok_or_else(|| format!("{file} cannot be read"))
    }
}

/// Whether the file came with an SDK or a workload. The user's packages and tools may lie in `dotnet_root` too.
pub fn is_installed(dotnet_root: &Utf8Path, file: &Utf8Path) -> bool {
    let is_of_sdk =
        |inside: &Utf8Path| ["sdk", "sdk-manifests", "packs"].iter().any(|folder| inside.starts_with(folder));
    file.strip_prefix(dotnet_root).is_ok_and(is_of_sdk)
}

fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

/// The name may have its namespace.
fn is_listed_task(task: &str) -> bool {
    let name = task.rsplit('.').next().unwrap_or(task);
    is_in(REPLAYABLE_TASKS, name) || is_in(HARMLESS_TASKS, name)
}

fn reads_git(task: &str) -> bool {
    task.starts_with("Microsoft.Build.Tasks.Git.") || task.starts_with("Microsoft.SourceLink.")
}

fn check_steady(element: &Element) -> Result<(), Doubt> {
    for part in element.descendants() {
        check_text(&part.text)?;
        for (_, text) in &part.attributes {
            check_text(text)?;
        }
    }
    Ok(())
}

/// Refuses text that reads the clock, a random source or a file.
fn check_text(text: &str) -> Result<(), Doubt> {
    let lower = text.to_ascii_lowercase();
    if ["modifiedtime", "createdtime", "accessedtime"].iter().any(|metadata| lower.contains(metadata)) {
        return Err("reads the time of a file".to_owned());
    }
    for (at, mark) in lower.match_indices("]::") {
        let class_start = lower[..at].rfind('[').map_or(0, |bracket| bracket + 1);
        let class = lower[class_start..at].trim();
        let call = lower[at + mark.len()..].trim_start();
        let member = call.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        let is_steady = match class {
            "system.io.file" | "system.io.directory" => ["exists", "getparent"].contains(&member),
            // The year is a premise of every build.
            "system.datetime" => {
                let rest = call[member.len()..].replace(['"', '\'', '`'], "");
                rest.starts_with(".year") || rest.starts_with(".tostring(yyyy)")
            }
            _ => is_in(STEADY_CLASSES, class) && !UNSTEADY_MEMBERS.iter().any(|name| member.starts_with(name)),
        };
        if !is_steady {
            return Err(format!("calls a function of {}", &text[class_start..at]));
        }
    }
    Ok(())
}

/// In upper case, the names that the text of an MSBuild file reads as properties or as environment variables.
pub fn names_read(text: &str) -> impl Iterator<Item = String> {
    let after = ["$(", "EnvironmentVariable("].into_iter().flat_map(move |mark| text.split(mark).skip(1));
    let name = |rest: &str| {
        let rest = rest.trim_start_matches([' ', '\'', '"', '`']);
        let mut words = rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        words.next().filter(|name| !name.is_empty()).map(str::to_ascii_uppercase)
    };
    after.filter_map(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn the_clock_and_files_are_not_steady() {
        for text in [
            "$([System.DateTime]::UtcNow.ToString('yyyyMMdd'))",
            "$([MSBuild]::Add(1, $([System.IO.File]::ReadAllText('n'))))",
            "$([system.guid]::NewGuid())",
            "$([System.IO.Path]::GetRandomFileName())",
            "@(Compile->'%(ModifiedTime)')",
        ] {
            assert!(check_text(text).is_err(), "{text}");
        }
        for text in ["© $([System.DateTime]::Now.Year)", "$([System.DateTime]::Now.ToString(`yyyy`))", "$(A.Trim())"] {
            assert_eq!(check_text(text), Ok(()));
        }
    }

    #[test]
    fn names_are_found_in_properties_and_in_calls() {
        let text = "$(Ci) $( a_b.Trim()) $([System.Environment]::GetEnvironmentVariable('Flavour'))";
        assert_eq!(Vec::from_iter(names_read(text)), ["CI", "A_B", "FLAVOUR"]);
    }

    #[test]
    fn a_target_is_judged_by_where_it_comes_from_and_what_it_ran() {
        let folder = TemporaryFolder::new().unwrap();
        let top = folder.path();
        let verdict = |file: &str, task: &str| {
            let file = top.join(file);
            crate::sys::write_atomic(&file, br#"<Project><Target Name="Step" /></Project>"#).unwrap();
            let tasks = vec![task.to_owned()];
            let target = TargetTrace { file: file.clone(), name: "Step".into(), tasks, ..TargetTrace::default() };
            let (imports, calls, commands) = Default::default();
            let project = ProjectTrace { file, lacks_imports: false, imports, calls, commands, targets: vec![target] };
            let verdict =
                Judge::new(&top.join("dotnet"), &top.join("etp"), &[top.join("nuget")]).judge(&project, false);
            (verdict.bar_to_skipping.is_none(), verdict.bar_to_replay.is_none())
        };
        assert_eq!(verdict("dotnet/sdk/a.targets", "Copy"), (true, true));
        assert_eq!(verdict("dotnet/sdk/a.targets", "PackTask"), (true, false));
        assert_eq!(verdict("nuget/minver/7.0.0/a.targets", "Exec"), (true, true));
        assert_eq!(verdict("src/a.targets", "Message"), (true, true));
        for (file, task) in [("dotnet/sdk/a.targets", "Exec"), ("nuget/fody/6/a.targets", "Weave"), ("a.proj", "Copy")]
        {
            assert!(!verdict(file, task).0, "{file}");
        }
    }
}
