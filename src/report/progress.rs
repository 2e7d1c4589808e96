//! Shows that a long step is under way, on a terminal only.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::sys;

/// A line on standard error that is cleared on drop.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(text: impl Into<String>) -> Self {
        Self::show(ProgressBar::new_spinner(), "{spinner} {msg}", text.into())
    }

    pub fn counting(text: impl Into<String>, total: usize) -> Self {
        Self::show(ProgressBar::new(total as u64), "{spinner} {msg} {pos}/{len}", text.into())
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn set_text(&self, text: String) {
        self.0.set_message(text);
    }

    /// Whether there is no terminal to draw on.
    pub fn is_hidden(&self) -> bool {
        self.0.is_hidden()
    }

    /// Takes the line away while `write` runs, so that the two do not mix.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.0.suspend(write);
    }

    fn show(bar: ProgressBar, template: &str, text: String) -> Self {
        if sys::is_logging() {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        let bar =
            bar.with_style(ProgressStyle::with_template(template).expect("the templates are fixed")).with_message(text);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
