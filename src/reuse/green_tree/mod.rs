//! Green trees: a run's result, kept so that the same tree is never tested twice.
//!
//! An *obligation* fixes what must pass before anything is built. A *proposal* claims that a run met it. The last job
//! of that same run *verifies* the claim against what the CI system says, and *seals* both into a record. Each step
//! repeats the checks of all before it, so no step relies on a document's word that it was checked.

pub mod authority;
mod manifests;
pub mod native;
mod protocol;
pub mod records;
pub mod workflow;

pub use protocol::{create_obligation, decide, propose, seal, verify};

use crate::sys::InnerPath;

fn inner(path: &str) -> InnerPath {
    InnerPath::new(path).expect("the paths of the layout are plain")
}
