//! `etp plan`, `explain`, `prepare` and `index`.

use std::thread;

use camino::Utf8Path;

use super::{
    listing::{self, ListingOptions},
    output,
};
use crate::{
    git::Repository,
    pipeline::{
        self, Context, ContextOptions, Events,
        plan::{self, PlanOptions},
        results,
    },
    report::{self, count, explain},
    sys::{self, Result},
};

/// `profile_file` gets the timings of reading the code.
pub fn plan(
    context: &ContextOptions,
    options: &PlanOptions,
    listing: &ListingOptions,
    file: Option<&Utf8Path>,
    profile_file: Option<&Utf8Path>,
) -> Result<()> {
    let context = Context::open(context, Events::to_terminal())?;
    let plan = pipeline::plan(&context, options)?;
    // Both mostly wait for the disk.
    thread::scope(|scope| {
        scope.spawn(|| plan.remember());
        output::write(profile_file, &plan.profile)?;
        listing::deliver(&plan, &results::records(&context), listing, file)
    })
}

pub fn explain(manifest: Option<&Utf8Path>, test: &str) -> Result<()> {
    let repository = Repository::open(None).ok();
    let workspace = repository.as_ref().map(Repository::workspace);
    let of_plan = explain::render(&plan::read_selection(manifest)?, test, workspace);
    // A plan from a file need not be the one that last ran here.
    let reuse = workspace.filter(|_| manifest.is_none()).map(results::recall).unwrap_or_default();
    let of_run = report::reuse::explain(&reuse, test);
    match of_plan {
        Err(_) if !of_run.is_empty() => report::print(of_run.trim_start()),
        of_plan => report::print(of_plan? + &of_run),
    }
}

pub fn prepare(context: &ContextOptions, options: &PlanOptions, file: Option<&Utf8Path>) -> Result<()> {
    let context = Context::open(context, Events::to_terminal())?;
    let manifest = plan::prepare(&context, options)?;
    let Some(file) = file else { return output::print(&manifest) };
    sys::write_document(file, &manifest)?;
    let projects = count(manifest.projects.len(), "project");
    report::print(format!("Prepared {projects}, {} of them affected\n", manifest.affected_projects.len()))
}

pub fn index(
    context: &ContextOptions,
    options: &PlanOptions,
    file: Option<&Utf8Path>,
    profile_file: Option<&Utf8Path>,
) -> Result<()> {
    let mut context = context.clone();
    context.cache.required = true;
    let context = Context::open(&context, Events::to_terminal())?;
    let (manifest, profile) = plan::index(&context, options)?;
    output::write(file, &manifest)?;
    output::write(profile_file, &profile)?;
    let files = count(manifest.projects.iter().map(|project| project.indexed_files).sum(), "file");
    report::print(format!("Indexed {files} in {}\n", count(manifest.projects.len(), "project")))
}
