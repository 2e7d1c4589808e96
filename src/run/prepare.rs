//! Builds what fragments need before they start, and finds each one's assembly.

use std::{collections::BTreeSet, fs};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::{Executor, clock::Stopwatch};
use crate::{
    build::{Build, Builder},
    formats::{execution::Outcome, partition_settings::ExecutionStrategy, partitions::Fragment},
    model::RepoPath,
    msbuild::{SharedOutput, shared_outputs},
    sys::{self, Error, IoContext, Result},
};

pub const NO_RUNTIME: &str = "no runtime for this framework is installed, so its tests did not run; install one, or set \
                              DOTNET_ROLL_FORWARD=Major to use a newer .NET, or choose frameworks with `etp test --framework`";

/// Why a fragment failed, and what to do about it.
pub type Unrunnable = (Outcome, String);
pub type Module = Result<Utf8PathBuf, Unrunnable>;

/// The module of each fragment. A path that leaves its root is an error, found before anything is built.
pub fn prepare(executor: &Executor, nodes: u32, fragments: &[&Fragment], folder: &Utf8Path) -> Result<Vec<Module>> {
    let named = fragments.iter().map(|fragment| named_module(executor, fragment)).collect::<Result<Vec<_>>>()?;
    let built = build_prerequisites(executor, nodes, fragments, folder)?;
    let is_unbound = |(fragment, named): &(&&Fragment, &Option<_>)| named.is_none() && !builds_itself(fragment);
    let unbound = fragments.iter().zip(&named).filter(is_unbound);
    let unbound: BTreeSet<_> = unbound.map(|(it, _)| (&it.project_path, it.target_framework.as_str())).collect();
    let located = if unbound.is_empty() {
        Build::default()
    } else {
        executor.builder.locate(&Vec::from_iter(unbound), &folder.join("locate"))?
    };
    let module = |(fragment, named): (&&Fragment, Option<Utf8PathBuf>)| {
        if !built.succeeded() && prerequisites(fragment).next().is_some() {
            return Err((Outcome::BuildFailed, format!("{}\nThe log is {}", built.errors[0], built.log)));
        }
        let found = |build: &Build| build.assembly(&fragment.project_path, &fragment.target_framework).map(Into::into);
        let module = if builds_itself(fragment) { found(&built).or(named) } else { named.or_else(|| found(&located)) };
        let unknown = || {
            located.errors.first().cloned().unwrap_or("MSBuild names no assembly for this framework; plan again".into())
        };
        runnable(module.ok_or_else(|| (Outcome::ModuleMissing, unknown()))?)
    };
    Ok(fragments.iter().zip(named).map(module).collect())
}

/// What the caller has just built, else what the manifest names.
pub fn named_module(executor: &Executor, fragment: &Fragment) -> Result<Option<Utf8PathBuf>> {
    if let Some(path) =
        executor.built.and_then(|build| build.assembly(&fragment.project_path, &fragment.target_framework))
    {
        return Ok(Some(path.to_owned()));
    }
    let Some(module) = &fragment.test_module else { return Ok(None) };
    let root = executor.module_root.unwrap_or(executor.workspace);
    let path = root.join(if module.is_absolute() { module.clone() } else { module.as_str().replace('\\', "/").into() });
    let below = path.strip_prefix(root).or(path.strip_prefix(executor.workspace));
    if !below.is_ok_and(|below| below.components().all(|part| part != Utf8Component::ParentDir)) {
        return Err(Error::usage(format!(
            "the test module {module} lies outside {root}; pass the folder that holds it as --module-root, and name it from there"
        )));
    }
    Ok(Some(path))
}

fn builds_itself(fragment: &Fragment) -> bool {
    fragment.execution_strategy == ExecutionStrategy::BuildBeforeTest
}

fn prerequisites(fragment: &Fragment) -> impl Iterator<Item = &RepoPath> {
    fragment.required_build_projects.iter().chain(builds_itself(fragment).then_some(&fragment.project_path))
}

/// Builds the prerequisites that the caller has not just built. Assemblies under a module root do not count as built,
/// since prerequisites are wanted in the repository's own layout.
fn build_prerequisites(executor: &Executor, nodes: u32, fragments: &[&Fragment], folder: &Utf8Path) -> Result<Build> {
    let builder = &Builder { max_node_count: Some(nodes), ..executor.builder };
    let in_place = executor.built.filter(|_| executor.module_root.is_none());
    let done = BTreeSet::from_iter(in_place.iter().flat_map(|build| &build.assemblies).map(|built| &built.project));
    let is_missing = |project: &RepoPath| !done.contains(project);
    let building = || fragments.iter().filter(|fragment| prerequisites(fragment).next().is_some());
    let roots: BTreeSet<_> = building()
        .flat_map(|fragment| prerequisites(fragment))
        .map(|it| RepoPath::new(it))
        .filter(is_missing)
        .collect();
    let first: BTreeSet<_> = building()
        .flat_map(|fragment| &fragment.bootstrap_projects)
        .map(|it| RepoPath::new(it))
        .filter(is_missing)
        .collect();
    if let Some(outside) = roots.iter().chain(&first).find(|project| project.starts_with("../")) {
        return Err(Error::usage(format!(
            "{outside} must be built first, but lies outside the workspace; check the settings"
        )));
    }
    // The tools of the build must exist before the roots are evaluated.
    let one_node = Builder { max_node_count: Some(1), ..*builder };
    let bootstrapped = one_node.build(&Vec::from_iter(first), &[], &folder.join("bootstrap"))?;
    if !bootstrapped.succeeded() {
        return Ok(bootstrapped);
    }
    let roots = Vec::from_iter(roots);
    if roots.is_empty() || nodes <= 1 {
        return builder.build(&roots, &[], folder);
    }
    build_in_parallel(builder, &roots, folder)
}

/// Refuses a graph in which two builds of one project would write the same files at once.
fn build_in_parallel(builder: &Builder, roots: &[RepoPath], folder: &Utf8Path) -> Result<Build> {
    let stopwatch = Stopwatch::start();
    let properties = builder.global_properties();
    fs::create_dir_all(folder).doing("create", folder)?;
    let log = folder.join("output-validation.log");
    let record = folder.join("output-validation.txt");
    let shared = shared_outputs(builder.dotnet, builder.workspace, &properties, roots, &log)?;
    let errors: Vec<_> = shared.iter().flatten().map(collision).collect();
    let finding = match shared {
        None => format!("the references could not be evaluated, so they are built on one node; see {log}"),
        Some(_) if errors.is_empty() => "no two builds of a project share a folder".to_owned(),
        Some(_) => errors.join("\n"),
    };
    sys::write_atomic(&record, format!("checked in {} ms\n{finding}\n", stopwatch.milliseconds()).as_bytes())?;
    if !errors.is_empty() {
        return Ok(Build { errors, log: record, ..Build::default() });
    }
    let max_node_count = if shared.is_some() { builder.max_node_count } else { Some(1) };
    Builder { max_node_count, ..*builder }.build(roots, &[], folder)
}

fn collision(SharedOutput { project, folder, properties }: &SharedOutput) -> String {
    format!(
        "{project} would be built into {folder} more than once, with different values of {}; give its references the \
         same properties, or each build its own OutputPath and IntermediateOutputPath, or pass --build-max-node-count 1",
        properties.join(", ")
    )
}

fn runnable(module: Utf8PathBuf) -> Module {
    if !module.is_file() {
        let detail = format!("{module} does not exist; build its project first, or use the strategy build-before-test");
        Err((Outcome::ModuleMissing, detail))
    } else if module.extension() == Some("exe") && !cfg!(windows) {
        Err((Outcome::RuntimeMissing, NO_RUNTIME.to_owned()))
    } else {
        Ok(module)
    }
}
