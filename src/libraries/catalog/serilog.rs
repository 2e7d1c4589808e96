//! Serilog.

use crate::{
    graph::Fact,
    libraries::table::{Library, members, texts},
};

pub const LIBRARY: Library = Library::of(&[
    members(&["Destructure"]).cause(&[Fact::Reads]),
    // A message template that takes its argument apart.
    texts(&["*{@*"]).cause(&[Fact::Reads]),
]);
