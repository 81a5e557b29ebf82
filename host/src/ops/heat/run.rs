//! A run in either precision.

use std::fmt;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::double::layout::Float;
use kernels_gpu::heat::gauge::Reading;
use kernels_gpu::heat::tuning::{DOUBLE_HALO, STRIP_STEPS};

use super::double::Double;
use super::pace::Pace;
use super::rounding::{self, Audit, FEWEST_AUDITED_STEPS};
use super::single::Single;
use super::{HeatOptions, Precision};
use crate::{Device, Grid, Result, Size};

/// The warning for a run that [has lost steps](HeatRun::has_lost_steps).
pub(crate) const LOST_STEPS: &str = "Some steps were too small for f32 and were lost to rounding, so the \
    result has changed by the wrong amount; use `precision` f64.";

/// A run of [`heat`](crate::heat()) that can be looked at on the way. It takes 9 bytes a cell on its
/// grid's device, or 17 in `f64`.
///
/// ```
/// use rasterkern::{Device, Grid, HeatOptions, HeatRun, Size};
///
/// let start = Grid::from_slice(&Device::cpu(), Size::new(2, 1), &[0.0, 8.0])?;
/// let mut run = HeatRun::new(&start, &HeatOptions::steps(100, 0.25))?;
/// while run.steps_left() > 0 {
///     run.advance(30)?;
///     println!("{:?}", run.temperatures()?.to_vec()?);
/// }
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub struct HeatRun {
    engine: Engine,
    pace: Pace,
    steps_left: u64,
}

enum Engine {
    /// `is_safe` if its rounding is known to be harmless.
    Single {
        single: Single,
        is_safe: bool,
    },
    Double(Double),
}

/// What a gauge read in a run before its first step.
pub(crate) struct Readings(Vec<Reading>);

/// A result, in the precision of its run.
pub(crate) enum Temperatures {
    F32(Grid<f32>),
    F64(Grid<f64>),
}

impl HeatRun {
    /// Starts a run, with the sources applied. Fails if a temperature is infinite, or beyond ±10³⁰.
    pub fn new(start: &Grid<f32>, options: &HeatOptions) -> Result<Self> {
        Self::permitting(start, options, || Ok(()))
    }

    /// As [`new`](Self::new), but `f64` is only taken if `permit_f64` then succeeds.
    pub(crate) fn permitting(
        start: &Grid<f32>,
        options: &HeatOptions,
        permit_f64: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        if options.precision != Precision::F64 {
            let pace = options.pace(start.size())?;
            let single = Single::new(start, options, &pace)?;
            let is_safe =
                options.is_undecided() && rounding::is_harmless(&single.gauge(&pace)?, pace.steps);
            if is_safe || !options.is_undecided() {
                return Ok(Self::of(Engine::Single { single, is_safe }, pace));
            }
        }
        permit_f64()?;
        Self::in_f64(start, options.sources, options)
    }

    /// Starts a run in `f64`, with these sources in place of the options' own.
    pub(crate) fn in_f64<F: Float>(
        start: &Grid<F>,
        sources: Option<&Grid<F>>,
        options: &HeatOptions,
    ) -> Result<Self> {
        let pace = options.pace(start.size())?;
        let double = Double::new(start, sources, options, &pace.rates)?;
        Ok(Self::of(Engine::Double(double), pace))
    }

    /// Whether the squares in `core` would let a run from `start` take `f32`. The core starts at a square's
    /// corner, and a cell or more lies round it wherever the raster has any.
    #[cfg(feature = "arrays")]
    pub(crate) fn suits_f32(
        start: &Grid<f32>,
        options: &HeatOptions,
        core: crate::grid::Window,
    ) -> Result<bool> {
        use kernels_gpu::heat::gauge::{SIDE, squares};
        let pace = options.pace(start.size())?;
        let readings = Single::new(start, options, &pace)?.gauge(&pace)?;
        let (rows, own) = (readings.chunks(squares(start.size()).width), squares(core.size));
        let mut rows = rows.skip(core.row / SIDE).take(own.height);
        Ok(rows
            .all(|row| rounding::is_harmless(&row[core.column / SIDE..][..own.width], pace.steps)))
    }

    fn of(engine: Engine, pace: Pace) -> Self {
        Self { engine, steps_left: pace.steps, pace }
    }

    /// The steps between here and the end that the options set.
    pub fn steps_left(&self) -> u64 {
        self.steps_left
    }

    /// Takes `steps` steps, or as many as are left. On a GPU this only queues them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let steps = steps.min(self.steps_left);
        self.steps_left -= steps;
        match &mut self.engine {
            Engine::Single { single, .. } => single.advance(steps),
            Engine::Double(double) => double.advance(steps),
        }
    }

    /// The temperatures now. A run in `f64` rounds this copy, and goes on from its own.
    pub fn temperatures(&self) -> Result<Grid<f32>> {
        let mut out = Grid::for_output(self.device(), self.layout().size)?;
        self.export(&mut out).map(|()| out)
    }

    /// Copies the temperatures to a grid of the run's size and device.
    pub(crate) fn export(&self, out: &mut Grid<f32>) -> Result<()> {
        match &self.engine {
            Engine::Single { single, .. } => single.export(out),
            Engine::Double(double) => double.export(out),
        }
    }

    /// Ends the run, and gives its temperatures unrounded.
    pub(crate) fn into_result(self) -> Result<Temperatures> {
        match self.engine {
            Engine::Single { .. } => self.temperatures().map(Temperatures::F32),
            Engine::Double(double) => double.into_temperatures().map(Temperatures::F64),
        }
    }

    pub(crate) fn is_f64(&self) -> bool {
        matches!(self.engine, Engine::Double(_))
    }

    /// The readings of a run that has yet to start, unless it cannot lose its steps to rounding.
    pub(crate) fn first_readings(&self) -> Result<Option<Readings>> {
        Ok(self.readings_after(self.steps_left)?.map(Readings))
    }

    /// Whether rounding has eaten the steps that the run has taken.
    pub(crate) fn has_lost_steps(&self, Readings(first): &Readings) -> Result<bool> {
        let (size, steps) = (self.layout().size, self.pace.steps - self.steps_left);
        let rates = self.pace.rates[self.pace.rates.len() / 2];
        let last = self.readings_after(steps)?;
        Ok(last.is_some_and(|last| {
            Audit { size, rates, steps, first, last: &last }.finds_lost_steps()
        }))
    }

    /// The readings now, if so many steps call for an audit.
    fn readings_after(&self, steps: u64) -> Result<Option<Vec<Reading>>> {
        match &self.engine {
            Engine::Single { single, is_safe: false } if steps >= FEWEST_AUDITED_STEPS => {
                single.gauge(&self.pace).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn device(&self) -> &Device {
        match &self.engine {
            Engine::Single { single, .. } => single.state.device(),
            Engine::Double(double) => double.device(),
        }
    }

    fn layout(&self) -> Layout {
        match &self.engine {
            Engine::Single { single, .. } => single.state.layout,
            Engine::Double(double) => double.layout,
        }
    }

    /// Steps that take a fraction of a second, or else the fewest that run at full speed.
    pub(crate) fn batch(&self) -> u64 {
        let cell_steps: u64 = if self.device().is_gpu() { 1 << 36 } else { 1 << 30 };
        // Most GPUs are many times slower in `f64`.
        let (cell_steps, at_once) =
            if self.is_f64() { (cell_steps / 8, DOUBLE_HALO) } else { (cell_steps, STRIP_STEPS) };
        let steps = (cell_steps / self.layout().cells() as u64).clamp(1, 1 << 14);
        steps.next_multiple_of(at_once as u64)
    }

    /// The most bytes that a run in `F` and its grids take, if the inputs are dropped once it has
    /// started.
    pub(crate) fn bytes<F: Float>(size: Size, has_sources: bool) -> u64 {
        let cell = (3 + usize::from(has_sources)) * size_of::<F>() + size_of::<u8>();
        (Layout::of(size).cells() as u64).saturating_mul(cell as u64)
    }
}

impl fmt::Debug for HeatRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, device) = (self.layout().size, self.device());
        write!(f, "HeatRun({size} on {device}, {} steps left)", self.steps_left)
    }
}
