//! The stages from a diff to a verdict.

pub mod plan;
