//! `etp why` and `etp hotspots`: which tests reach some code, and which code brings in the most tests.

use camino::Utf8Path;

use super::output;
use crate::{
    formats::hotspots::Hotspots,
    pipeline::{Context, ContextOptions, Events, plan, results},
    report::{self, reach},
    sys::Result,
};

/// Lists the tests that can reach the target. The file gets them as a selection manifest.
pub fn why(context: &ContextOptions, target: &str, with_chains: bool, file: Option<&Utf8Path>) -> Result<()> {
    let context = Context::open(context, Events::to_terminal())?;
    let manifest = plan::why(&context, target)?;
    output::write(file, &manifest)?;
    let recorded = plan::traced::tests_touching(&results::records(&context), &manifest);
    report::print(reach::why(&manifest, with_chains, &context.workspace) + &report::reuse::seen_running(&recorded))
}

/// Lists the `top` nodes of a plan's chains. Without a manifest, that is the last plan made in this checkout.
pub fn hotspots(manifest: Option<&Utf8Path>, top: usize, file: Option<&Utf8Path>) -> Result<()> {
    let hotspots = Hotspots::of(&plan::read_selection(manifest)?, top);
    output::write(file, &hotspots)?;
    report::print(reach::hotspots(&hotspots))
}
