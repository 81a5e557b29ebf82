//! The warnings that rounding has spoilt a result.

use rayon::prelude::*;

use crate::files::{Sink, warn};
use crate::grid::Window;
use crate::jobs::job::{Job, Stage};
use crate::ops::heat::{LOST_STEPS, Readings, Temperatures};
use crate::{CellType, Grid, HeatRun, Result};

/// The share of the change that rounding the output may come to without a warning.
const TOLERANCE: f64 = 0.005;

/// What is kept of a run's start, to judge its end by.
pub(super) struct Baseline {
    /// Of a run in `f32` that could lose its steps.
    readings: Option<Readings>,
    /// Of a run in `f64` that will be written as Float32.
    temperatures: Option<Grid<f32>>,
}

impl Baseline {
    pub fn of(run: &HeatRun, job: &Job, has_output: bool) -> Result<Self> {
        let is_float32 = job.options.cell_type.is_none_or(|it| it == CellType::Float32);
        let is_rounded = run.is_f64() && run.steps_left() > 0 && has_output && is_float32;
        let temperatures = is_rounded.then(|| run.temperatures()).transpose()?;
        Ok(Self { readings: run.first_readings()?, temperatures })
    }

    /// Ends a run, writes it in the precision that it had, and warns of what rounding has done.
    pub fn conclude(self, run: HeatRun, job: &Job, sink: Option<&Sink>) -> Result<()> {
        if let Some(first) = &self.readings
            && job.stage(Stage::Compute, || run.has_lost_steps(first))?
        {
            warn(LOST_STEPS);
        }
        let Some(sink) = sink else { return Ok(()) };
        let whole = Window::whole(sink.size());
        let result = job.stage(Stage::Compute, || run.into_result())?;
        job.stage(Stage::Write, || {
            let result = match result {
                Temperatures::F32(result) => return sink.write_values(whole, &result.into_vec()?),
                Temperatures::F64(result) => result.into_vec()?,
            };
            if let Some(first) = self.temperatures {
                check_float32(&first.into_vec()?, &result);
            }
            sink.write_values(whole, &result)
        })
    }
}

/// Warns if Float32 is too coarse for the change from `first` to `last`. Maxima pass over missing cells.
fn check_float32(first: &[f32], last: &[f64]) {
    let greatest = |a: (f64, f64), b: (f64, f64)| (a.0.max(b.0), a.1.max(b.1));
    let cells = first.par_iter().zip(last).map(|(&first, &last)| {
        ((last - f64::from(first)).abs(), (last - f64::from(last as f32)).abs())
    });
    let (change, rounding) = cells.reduce(|| (0.0, 0.0), greatest);
    if rounding > TOLERANCE * change {
        warn(format_args!(
            "Float32 rounds the result by up to {rounding:.1e}, which is more than 0.5% of any \
             cell's change; use `cell_type` Float64."
        ));
    }
}
