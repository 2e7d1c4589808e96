//! Holds selections against broad runs and history.
//!
//! Every kind of evidence becomes a list of `observation`s, and one rule judges them: a test that the change affected
//! and that the selection does not hold is a miss.

pub mod benchmark;
pub mod broad;
pub mod ci;
mod coverage;
pub mod evaluate;
pub mod mutate;
mod observation;
mod reports;
mod sandbox;
pub mod subject;

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
