//! Heat diffusion.

mod cpu;
mod gpu;
mod pace;
mod plan;
mod scaled;
mod scene;
mod state;

use std::fmt;

use kernels_gpu::heat::rule::HOTTEST;
use kernels_gpu::heat::tuning::STRIP_STEPS;
use kernels_gpu::heat::{Layout, Role};

use self::pace::Pace;
use self::plan::Plan;
pub use self::scene::HeatScene;
use self::state::State;
use crate::{Device, Error, Geometry, Grid, Result, Size};

/// How long heat flows, and from where.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HeatOptions<'a> {
    /// Cells that keep a fixed temperature: those of this grid that are neither zero nor missing.
    /// A source in a cell that is missing at the start has no effect.
    pub sources: Option<&'a Grid<f32>>,
    /// Whether a zero among the sources holds its cell at zero.
    pub zero_is_source: bool,
    duration: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Duration {
    Steps { steps: u64, rate: f32 },
    Physical { diffusivity: f64, seconds: f64, geometry: Geometry },
}

impl<'a> HeatOptions<'a> {
    /// `steps` steps of `u += rate × (left + right + up + down − 4u)`. The rate is above 0 and at
    /// most 0.25.
    pub const fn steps(steps: u64, rate: f32) -> Self {
        Self::lasting(Duration::Steps { steps, rate })
    }

    /// `seconds` of diffusion at `diffusivity` square metres a second, on cells of their true size, in
    /// as many steps as keep it stable.
    pub const fn physical(diffusivity: f64, seconds: f64, geometry: Geometry) -> Self {
        Self::lasting(Duration::Physical { diffusivity, seconds, geometry })
    }

    /// The same, with these [`sources`](Self::sources).
    #[must_use]
    pub const fn with_sources(self, sources: &'a Grid<f32>) -> Self {
        Self { sources: Some(sources), ..self }
    }

    const fn lasting(duration: Duration) -> Self {
        Self { sources: None, zero_is_source: false, duration }
    }

    /// The steps that these options come to on a grid of `size`, or why they cannot work on it.
    pub(crate) fn count_steps(&self, size: Size) -> Result<u64> {
        Ok(Pace::of(self.duration, size)?.steps)
    }
}

/// Lets heat diffuse from the temperatures in `start`.
///
/// No heat crosses the border or enters a missing cell, and missing cells stay missing. The result is
/// the same, bit for bit, on every device and however a run is divided.
///
/// ```
/// use rasterkern::{Device, Grid, HeatOptions, Size};
///
/// let start = Grid::from_slice(&Device::cpu(), Size::new(3, 1), &[0.0, 8.0, 0.0])?;
/// let end = rasterkern::heat(&start, &HeatOptions::steps(1, 0.25))?;
/// assert_eq!(end.to_vec()?, [2.0, 4.0, 2.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn heat(start: &Grid<f32>, options: &HeatOptions) -> Result<Grid<f32>> {
    let mut run = HeatRun::new(start, options)?;
    run.advance(run.steps_left())?;
    run.temperatures()
}

/// A run of [`heat`] that can be looked at on the way. It takes 9 bytes a cell on its grid's device.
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
    state: State,
    /// How the GPU divides the work. The CPU needs none.
    plan: Option<Plan>,
    steps_left: u64,
}

impl HeatRun {
    /// Starts a run, with the sources applied. Fails if a temperature is infinite, or beyond ±10³⁰.
    pub fn new(start: &Grid<f32>, options: &HeatOptions) -> Result<Self> {
        options.sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        let Pace { steps, rule } = Pace::of(options.duration, start.size())?;
        let mut state = State::allocate(start.device(), Layout::of(start.size()), rule)?;
        let (plan, too_hot) = match start.device().as_gpu() {
            Some(gpu) => {
                gpu::prepare(gpu, start, options, &mut state)?;
                let survey = gpu::survey(gpu, &state)?;
                (Some(gpu::plan(gpu, &state, &survey)?), survey.is_too_hot())
            }
            None => (None, cpu::prepare(start, options, &mut state)?),
        };
        if too_hot {
            return Err(too_hot_error(&state)?);
        }
        Ok(Self { state, plan, steps_left: steps })
    }

    /// The steps between here and the end that the options set.
    pub fn steps_left(&self) -> u64 {
        self.steps_left
    }

    /// Takes `steps` steps, or as many as are left. On a GPU this only queues them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let steps = steps.min(self.steps_left);
        self.steps_left -= steps;
        let device = self.state.device().clone();
        match device.as_gpu().zip(self.plan.as_ref()) {
            Some((gpu, plan)) => gpu::advance(gpu, &mut self.state, plan, steps),
            None => cpu::advance(&mut self.state, steps),
        }
    }

    /// The temperatures now.
    pub fn temperatures(&self) -> Result<Grid<f32>> {
        let mut out = Grid::for_output(self.state.device(), self.state.layout.size)?;
        match self.state.device().as_gpu() {
            Some(gpu) => gpu::export(gpu, &self.state, &mut out)?,
            None => cpu::export(&self.state, &mut out)?,
        }
        Ok(out)
    }

    pub(crate) fn device(&self) -> &Device {
        self.state.device()
    }

    /// Steps that take a fraction of a second, or else the fewest that run at full speed.
    pub(crate) fn batch(&self) -> u64 {
        let cell_steps: u64 = if self.device().is_gpu() { 1 << 36 } else { 1 << 30 };
        let steps = (cell_steps / self.state.layout.cells() as u64).clamp(1, 1 << 14);
        steps.next_multiple_of(STRIP_STEPS as u64)
    }

    /// The most bytes that a run and its grids take, if the inputs are dropped once it has started.
    pub(crate) fn bytes(size: Size, has_sources: bool) -> u64 {
        let cell = (3 + usize::from(has_sources)) * size_of::<f32>() + size_of::<Role>();
        (Layout::of(size).cells() as u64).saturating_mul(cell as u64)
    }
}

impl fmt::Debug for HeatRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, device) = (self.state.layout.size, self.state.device());
        write!(f, "HeatRun({size} on {device}, {} steps left)", self.steps_left)
    }
}

fn too_hot_error(state: &State) -> Result<Error> {
    let roles = state.roles.to_vec()?;
    let first = roles.iter().position(|&role| role == Role::TOO_HOT).unwrap_or_default();
    let (column, row) = (first % state.layout.pitch, first / state.layout.pitch);
    let cause = format!(
        "the temperature or source at column {column}, row {row} is infinite or beyond \
         ±{HOTTEST:e}; if that value stands for a missing cell, declare it as nodata"
    );
    Ok(Error::data("diffuse heat", cause))
}
