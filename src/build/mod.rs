//! Drives MSBuild, and reads what it wrote.

pub mod carriers;
mod diagnostics;
mod driver;
pub mod freshness;
pub mod reuse;
mod script;
mod shutdown;

pub use driver::{Assembly, Build, Builder, Frameworks, Recompile, Remedy};
pub use shutdown::Shutdown;
