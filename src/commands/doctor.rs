//! `etp doctor`: says what in the repository keeps selections wide.

use camino::Utf8Path;

use super::output;
use crate::{
    pipeline::plan::{self, Survey},
    report::{self, diagnosis},
    sys::Result,
};

/// Prints the `top` places of each cause. The file gets every place.
pub fn doctor(planning: &plan::Options, top: usize, file: Option<&Utf8Path>) -> Result<()> {
    let found = plan::diagnose(&Survey::of_head(planning)?)?;
    output::write(file, &found)?;
    report::print(diagnosis::render(&found, top))
}
