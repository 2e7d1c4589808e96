//! An affected-test planner for .NET. docs/architecture.md describes the layers, and tests/suite/layers.rs enforces them.

// Only `report::console` writes to the two streams: the macros pass any text on, and panic if a stream is full.
#![cfg_attr(not(test), deny(clippy::print_stderr, clippy::print_stdout))]

pub mod cli;
pub mod server;

pub mod commands;

pub mod pipeline;

pub mod reuse;

pub mod build;
pub mod git;
pub mod msbuild;
pub mod report;
pub mod run;

#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod ownership;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod partition;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod select;

#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod carrier;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod source;

#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod libraries;

#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod formats;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod graph;

#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod model;

pub mod sys;
