//! Talking to the user, whether or not anyone is still listening.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::{Error, Result};

/// Writes a line to standard error.
pub(super) fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes to standard output. A reader that has gone away is no failure.
pub(super) fn print(text: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::write("to standard output", error))
        }
        _ => Ok(()),
    }
}

/// A progress bar that appears on a terminal once work has taken a second, and goes when dropped.
pub(super) struct Progress {
    bar: ProgressBar,
    due: Option<Instant>,
    shown: Once,
}

impl Progress {
    pub fn new(label: &'static str, total: usize, quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(label)
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            due: (!quiet).then(|| Instant::now() + Duration::from_secs(1)),
            shown: Once::new(),
        }
    }

    /// Counts `done` more of the total.
    pub fn advance(&self, done: usize) {
        if self.due.is_some_and(|due| Instant::now() >= due) {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(done as u64);
    }
}
