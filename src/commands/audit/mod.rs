//! Checks selections against broad runs and history.
//!
//! Every kind of evidence becomes a list of `observation`s, and one rule judges them: a test that the change affected
//! and that the selection does not hold is a miss.

pub mod benchmark;
pub mod broad;
pub mod ci;
mod coverage;
pub mod evaluate;
pub mod history;
pub mod mutate;
mod observation;
mod reports;
mod sandbox;
pub mod subject;

/// Whether a command here found something wrong with what it examined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Sound,
    /// A test was missed, an expectation or a threshold was not met, or two plans that must agree do not.
    Faulty,
}

impl Finding {
    fn faulty_if(is_faulty: bool) -> Self {
        if is_faulty { Self::Faulty } else { Self::Sound }
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    let lower = values[(values.len() - 1) / 2];
    Some((lower + upper) / 2.0)
}
