//! The integration tests, as one binary so that the crate links once.

mod audit;
mod build;
mod cache;
mod carrier;
mod ci;
mod controls;
mod doctor;
mod durations;
mod git;
mod layers;
mod logging;
mod msbuild;
mod ownership;
mod partition;
mod pipeline;
mod plan;
mod report;
mod run;
mod server;
mod shipping;
mod snapshots;
mod stored;
mod support;
mod trust;
mod why;
mod workflow;
