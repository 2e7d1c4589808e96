//! `etp doctor`: says what in the repository keeps selections wide.

use camino::Utf8Path;

use super::output;
use crate::{
    pipeline::{
        Context, ContextOptions, Events,
        plan::{self, Survey},
        results,
    },
    report::{self, diagnosis},
    sys::Result,
};

/// Prints the `top` places of each cause. The file gets every place.
pub fn doctor(context: &ContextOptions, top: usize, file: Option<&Utf8Path>) -> Result<()> {
    let context = Context::open(context, Events::to_terminal())?;
    let survey = Survey::of_head(&context)?;
    let found = plan::diagnose(&survey)?;
    output::write(file, &found)?;
    report::print(diagnosis::render(&found, top) + &results::untraced(&survey.graph))
}
