//! What each command does, as a short composition of the stages in `pipeline`.

pub mod audit;
pub mod cache;
pub mod ci;
pub mod doctor;
pub mod durations;
pub mod listing;
pub mod local;
pub mod output;
pub mod ownership;
pub mod partition;
pub mod plan;
pub mod protocols;
pub mod reach;
pub mod schema;
pub mod store;
pub mod test;
pub mod watch;
pub mod workflow;
