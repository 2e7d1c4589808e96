//! What `etp watch` shows. A run writes its `news`, the `board` sums them up, and the `screen` draws that.

mod board;
mod news;
mod screen;

pub use board::{Board, Tests};
pub use news::{News, NewsReader, NewsWriter};
pub use screen::{Key, Screen};
