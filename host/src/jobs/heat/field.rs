//! A band's temperatures during a run, wherever they are kept.

use rayon::prelude::*;

use crate::files::{Sink, Staged, warn};
use crate::jobs::job::Job;
use crate::jobs::preview::Look;
use crate::picture::{Extremes, Shrink};
use crate::{CellType, Grid, HeatRun, Result};

/// The share of the change that rounding the output may come to without a warning.
const TOLERANCE: f64 = 0.005;

pub(super) trait Field {
    fn is_f64(&self) -> bool;

    fn steps_taken(&self) -> u64;

    /// Those that a steady state took.
    fn iterations(&self) -> usize {
        0
    }

    /// Takes `steps` steps, each this `share` of the job, or fewer if the caller wants to finish.
    fn advance(&mut self, steps: u64, share: f64) -> Result<()>;

    fn extremes(&self) -> Result<Extremes>;

    /// A grid that, shrunk as it comes with, has the pixels that the temperatures have by `shrink`.
    fn for_picture(&self, shrink: Shrink) -> Result<(Grid<f32>, Shrink)>;

    fn draw(&self, look: &Look, preview: &Staged) -> Result<()>;

    /// Writes the temperatures in the run's precision.
    fn write(&self, sink: &Sink) -> Result<()>;

    /// Ends the run, writes it likewise, and warns of what rounding has done.
    fn conclude(self: Box<Self>, sink: Option<&Sink>) -> Result<()>;
}

/// Takes `steps` steps, each this `share` of the job, in batches of a fraction of a second. After each, the
/// job may be cancelled, and the run `stops` or goes on.
pub(super) fn advance(
    job: &Job,
    run: &mut HeatRun,
    mut steps: u64,
    share: f64,
    stops: impl Fn() -> bool,
) -> Result<()> {
    loop {
        let batch = steps.min(run.batch());
        run.advance(batch)?;
        run.device().synchronize()?;
        job.caller.advance(share * batch as f64)?;
        steps -= batch;
        if steps == 0 || stops() {
            return Ok(());
        }
    }
}

/// The most that a run in `f64` has changed a cell, and that storing it as Float32 does.
#[derive(Clone, Copy, Default)]
pub(super) struct Rounding {
    change: f64,
    error: f64,
}

impl Rounding {
    /// Whether the job's output is Float32.
    pub fn applies(job: &Job) -> bool {
        job.options.cell_type.is_none_or(|it| it == CellType::Float32)
    }

    /// Maxima pass over missing cells.
    pub fn with(self, first: &[f32], last: &[f64]) -> Self {
        let greatest =
            |a: Self, b: Self| Self { change: a.change.max(b.change), error: a.error.max(b.error) };
        let cells = first.par_iter().zip(last).map(|(&first, &last)| Self {
            change: (last - f64::from(first)).abs(),
            error: (last - f64::from(last as f32)).abs(),
        });
        cells.reduce(|| self, greatest)
    }

    pub fn warn(self) {
        if self.error > TOLERANCE * self.change {
            warn(format_args!(
                "Float32 rounds the result by up to {:.1e}, which is more than 0.5% of any cell's change; use \
                 `cell_type` Float64.",
                self.error
            ));
        }
    }
}
