//! The result of `etp plan`: its manifest, and either a summary or the list of affected projects.

use camino::{Utf8Path, Utf8PathBuf};

use super::output;
use crate::{
    model::RepoPath,
    ownership::ListFormat,
    pipeline::plan::{
        Plan,
        inputs::listing::{self, ListOptions},
        traced,
    },
    report::{self, summary},
    reuse::results::Records,
    sys::{self, Encoding, Result},
};

#[derive(Clone, Debug, Default)]
pub struct ListingOptions {
    /// If there is none, the summary is printed in place of a list.
    pub format: Option<ListFormat>,
    pub with_dependencies: bool,
    /// The solution that a filter is made for.
    pub solution: Option<Utf8PathBuf>,
}

/// `file` gets the list if one was asked for, unless its extension is that of a manifest. Otherwise it gets the manifest.
pub fn deliver(plan: &Plan, records: &Records, options: &ListingOptions, file: Option<&Utf8Path>) -> Result<()> {
    let Some(format) = options.format else {
        output::write(file, &plan.manifest)?;
        let expected = traced::expected_to_run(records, plan).map(report::reuse::expectation);
        return report::print(summary::render(&plan.manifest) + &expected.unwrap_or_default());
    };
    let manifest_file = file.filter(|file| names_manifest(file));
    let list_file = file.filter(|file| !names_manifest(file));
    output::write(manifest_file, &plan.manifest)?;

    let list = ListOptions {
        format,
        with_dependencies: options.with_dependencies,
        solution: options.solution.as_deref(),
        file: list_file,
    };
    let (text, left_out) = listing::render(plan, &list)?;
    let heading = "warning: these affected projects are not in the solution, so the filter lacks them";
    report::tell(summary::section(heading, left_out.iter().map(ToString::to_string)).trim_start());
    report::tell(report::inputs::notes(&plan.manifest.inputs).trim_start());
    match list_file {
        Some(file) => sys::write_atomic(file, text.as_bytes()),
        None => report::print(&text),
    }
}

fn names_manifest(file: &Utf8Path) -> bool {
    Encoding::of(file) == Encoding::MessagePack || RepoPath::new(file.as_str()).has_extension("json")
}
