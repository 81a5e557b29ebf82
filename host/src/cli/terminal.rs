//! Talking to the user, whether or not anyone is still listening.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::{Error, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Writes a line to standard error.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes to standard output. A reader that has gone away is no failure.
pub fn print(text: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(unwritable("to standard output", error))
        }
        _ => Ok(()),
    }
}

pub fn unwritable(path: impl Into<PathBuf>, cause: io::Error) -> Error {
    Error::Write { path: path.into(), cause: cause.to_string() }
}

/// A progress bar that appears on a terminal once work has taken a second.
#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    /// When it appears, unless it has.
    due: Option<Instant>,
}

impl Progress {
    const STEPS: u64 = 1_000_000;

    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(Self::STEPS), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(label.to_owned());
        Self { bar, due: Some(Instant::now() + Duration::from_secs(1)) }
    }

    /// A run that only the user ends never gets a step done, and so has no bar.
    pub fn show(&mut self, done: f64) {
        let steps = (done * Self::STEPS as f64) as u64;
        if self.due.take_if(|due| Instant::now() >= *due && steps > 0).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(steps);
    }

    /// As [`say`], above the bar.
    pub fn say(&self, message: impl Display) {
        self.bar.suspend(|| say(message));
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
