//! What each command does, as a short composition of the stages in `pipeline`.

pub mod audit;
pub mod ci;
pub mod output;
pub mod test;
pub mod workflow;
