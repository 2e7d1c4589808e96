//! Collectors of coverage: which one a project has, and where VSTest finds it.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Executor,
    dialect::{Host, Launch},
    runsettings::RunSettings,
};
use crate::{
    model::project::TestFramework,
    msbuild::restore_folder_in_artifacts,
    sys::{self, Element, Error, Result},
};

/// The packages that bring a collector for VSTest, in lower case, each with the collector's name. The test SDK always
/// brings Microsoft's, so a project that has coverlet too has chosen that.
const PACKAGES: [(&str, &str); 2] =
    [("coverlet.collector", "XPlat Code Coverage"), ("microsoft.codecoverage", "Code Coverage")];
/// The assemblies that do so for the testing platform, each with its switch.
const EXTENSIONS: [(&str, &str); 2] =
    [("coverlet.MTP.dll", "--coverlet"), ("Microsoft.Testing.Extensions.CodeCoverage.dll", "--coverage")];
const COLLECTORS: [&str; 2] = ["DataCollectionRunSettings", "DataCollectors"];

pub enum Collector {
    Extension { switch: &'static str },
    OfVsTest { name: &'static str },
}

/// The one that `--coverage` stands for in this project.
pub fn choose(executor: &Executor, launch: &Launch) -> Result<Collector> {
    let has_beside = |file: &str| launch.module.with_file_name(file).is_file();
    let extension = EXTENSIONS.iter().find(|(file, _)| has_beside(file));
    // Under a hook, `dotnet test` decides which host runs, and etp cannot move to another.
    let hook_is_on_platform = launch.fragment.hook.as_ref().map(|hook| hook.on_platform);
    let is_on_platform = hook_is_on_platform.unwrap_or(launch.host() != Host::VsTest);
    if let Some(&(_, switch)) = extension.filter(|_| is_on_platform) {
        return Ok(Collector::Extension { switch });
    }
    let framework = launch.fragment.runner.framework;
    let can_run_on_vstest = framework != TestFramework::TUnit && launch.installed.has_vstest_for(framework);
    // VSTest would not apply what the project sets for the testing platform.
    let may_move =
        hook_is_on_platform.is_none() && launch.start.arguments.is_empty() && launch.start.variables.is_empty();
    if !is_on_platform || may_move && can_run_on_vstest {
        let found = packages(executor, launch)?;
        if let Some(&(_, name)) = PACKAGES.iter().find(|(package, _)| found.contains_key(package)) {
            return Ok(Collector::OfVsTest { name });
        }
    }
    let package = if is_on_platform { "Microsoft.Testing.Extensions.CodeCoverage" } else { "coverlet.collector" };
    let project = &launch.fragment.project_path;
    Err(Error::usage(format!("{project} has no collector for --coverage; add the package {package} to it")))
}

/// The names of the data collectors that the settings turn on.
pub fn collectors_in(settings: &RunSettings) -> Vec<&str> {
    let collectors = settings.find(&COLLECTORS).into_iter().flat_map(|list| &list.children);
    let is_on = |collector: &&Element| collector.attribute("enabled").is_none_or(|it| it.eq_ignore_ascii_case("true"));
    collectors
        .filter(is_on)
        .map(|it| it.attribute("friendlyName").or(it.attribute("uri")).unwrap_or_default())
        .collect()
}

/// Whether an argument of the testing platform turns a collector on.
pub fn is_switch(argument: &str) -> bool {
    EXTENSIONS.iter().any(|&(_, switch)| switch == argument)
}

pub fn measures(collector: &str) -> bool {
    collector.to_lowercase().contains("coverage")
}

/// An entry that the settings have turned off keeps its configuration.
pub fn turn_on(settings: &mut RunSettings, name: &str) {
    let collectors = &mut settings.element(&COLLECTORS).children;
    let is_named = |it: &&mut Element| it.attribute("friendlyName").is_some_and(|it| it.eq_ignore_ascii_case(name));
    if let Some(collector) = collectors.iter_mut().find(is_named) {
        collector.attributes.retain(|(key, _)| key != "enabled");
        return;
    }
    let attributes = vec![("friendlyName".to_owned(), name.to_owned())];
    collectors.push(Element { name: "DataCollector".to_owned(), attributes, ..Element::default() });
}

pub fn add_search_folders(settings: &mut RunSettings, folders: impl Iterator<Item = Utf8PathBuf>) {
    let paths = &mut settings.element(&["RunConfiguration", "TestAdaptersPaths"]).text;
    for folder in folders {
        if !paths.trim().is_empty() {
            paths.push(';');
        }
        paths.push_str(folder.as_str());
    }
}

/// What a restore wrote of a project.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assets {
    /// By target framework, then by `Name/Version`.
    targets: BTreeMap<String, BTreeMap<String, Library>>,
    package_folders: BTreeMap<Utf8PathBuf, IgnoredAny>,
}

#[derive(Deserialize)]
struct Library {
    /// The MSBuild files that it imports.
    #[serde(default)]
    build: BTreeMap<Utf8PathBuf, IgnoredAny>,
}

/// The folder of each of [`PACKAGES`] that the project has. A collector is not copied to the output: it lies beside
/// its package's MSBuild files, which hand that folder to `dotnet test`.
pub fn packages(executor: &Executor, launch: &Launch) -> Result<BTreeMap<&'static str, Utf8PathBuf>> {
    let file = assets_file(executor, launch)?;
    let assets: Assets = serde_json::from_slice(&sys::read(&file)?)
        .map_err(|error| Error::file(&file, format!("{error}; restore the project again")))?;
    let own = assets.targets.get(&launch.fragment.target_framework);
    let mut found = BTreeMap::new();
    for (id, library) in own.into_iter().chain(assets.targets.values()).flatten() {
        let id = id.to_lowercase();
        let Some(&(package, _)) = PACKAGES.iter().find(|(package, _)| id.split('/').next() == Some(package)) else {
            continue;
        };
        let Some(inner) = library.build.keys().find_map(|file| file.parent()) else { continue };
        let mut folders = assets.package_folders.keys().map(|root| root.join(&id).join(inner));
        if let Some(folder) = folders.find(|folder| folder.is_dir()) {
            found.entry(package).or_insert(folder);
        }
    }
    Ok(found)
}

/// MSBuild takes a second to answer, so it is asked only where the project has neither of the SDK's own layouts.
fn assets_file(executor: &Executor, launch: &Launch) -> Result<Utf8PathBuf> {
    const NAME: &str = "project.assets.json";
    let project = launch.fragment.project_path.under(executor.workspace);
    let in_artifacts = restore_folder_in_artifacts(launch.module).map(|folder| folder.join(NAME));
    let beside = project.with_file_name("obj").join(NAME);
    if let Some(file) = in_artifacts.into_iter().chain([beside]).find(|file| file.is_file()) {
        return Ok(file);
    }
    let mut command = executor.dotnet.command();
    command.current_dir(executor.workspace).args(["msbuild", project.as_str(), "-getProperty:ProjectAssetsFile"]);
    // As variables, the properties need no quoting.
    command.envs(executor.builder.properties);
    let output = sys::output(&mut command).map_err(|error| Error::program("dotnet msbuild", error))?;
    let file = Utf8PathBuf::from(sys::decode_text(&output.stdout).trim());
    if !file.is_file() {
        return Err(Error::file(project, "its collectors cannot be found without a restore; run `dotnet restore`"));
    }
    Ok(file)
}
