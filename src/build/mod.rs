//! Drives MSBuild, and reads what it wrote.

pub mod carriers;
mod diagnostics;
mod driver;
pub mod freshness;
pub mod journal;
pub mod reuse;
mod script;
mod servers;
mod shutdown;

pub use driver::{Assembly, Build, Builder, Frameworks, Recompile, Remedy, Way, property_switch};
pub use servers::Servers;
pub use shutdown::Shutdown;
