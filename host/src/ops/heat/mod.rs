//! Heat diffusion by the explicit forward-time, centred-space (FTCS) scheme on a five-point stencil, in
//! finite-volume form where cells differ in size. Steps are fused by temporal blocking with overlapped tiles.

mod cpu;
mod double;
mod effort;
mod gpu;
mod pace;
mod plan;
mod rounding;
mod run;
mod scaled;
mod scene;
mod single;
mod state;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::rule::HOTTEST;

pub(crate) use self::effort::{check_steps, cost};
use self::pace::Pace;
pub use self::run::HeatRun;
pub(crate) use self::run::{LOST_STEPS, Readings, Temperatures};
pub use self::scene::HeatScene;
use crate::{Error, Geometry, Grid, Result, Size, ViewMut};

/// The numbers that heat is computed in. An `f32` loses any step that is below half the distance to its
/// neighbour, which is 1.5 × 10⁻⁵ at 288 K.
///
/// ```
/// use rasterkern::{Device, Grid, HeatOptions, Precision, Size};
///
/// let start = Grid::from_slice(&Device::cpu(), Size::new(2, 1), &[288.0, 290.0])?;
/// let mut options = HeatOptions::steps(10_000, 1e-6);
/// assert_eq!(rasterkern::heat(&start, &options)?.to_vec()?[0], 288.0);
/// options.precision = Precision::F64;
/// assert!(rasterkern::heat(&start, &options)?.to_vec()?[0] > 288.019);
/// # Ok::<(), rasterkern::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// `f32` for [`HeatOptions::steps`]. For [`HeatOptions::physical`], `f32` if its rounding is sure to
    /// stay within 0.5% of the change, and otherwise `f64`. Every device chooses alike.
    #[default]
    Auto,
    /// `f32`, whatever it loses.
    F32,
    /// `f64`, which is slower and takes about twice the memory. Only the result is rounded to `f32`.
    F64,
}

/// How long heat flows, and from where.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HeatOptions<'a> {
    /// Cells that keep a fixed temperature: those of this grid that are neither zero nor missing.
    /// A source in a cell that is missing at the start has no effect.
    pub sources: Option<&'a Grid<f32>>,
    /// Whether a zero among the sources holds its cell at zero.
    pub zero_is_source: bool,
    /// The numbers that the run computes in.
    pub precision: Precision,
    duration: Duration,
    /// For a window: its raster's size, and its own first column and row there.
    pub(crate) within: Option<(Size, [usize; 2])>,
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
        Self {
            sources: None,
            zero_is_source: false,
            precision: Precision::Auto,
            duration,
            within: None,
        }
    }

    /// Whether the temperatures decide the precision.
    pub(crate) fn is_undecided(&self) -> bool {
        self.precision == Precision::Auto && matches!(self.duration, Duration::Physical { .. })
    }

    /// The steps that these options come to on a grid of `size`, or why they cannot work on it.
    pub(crate) fn count_steps(&self, size: Size) -> Result<u64> {
        Ok(self.pace(size)?.steps)
    }

    fn pace(&self, size: Size) -> Result<Pace> {
        let (raster, [_, first_row]) = self.within.unwrap_or((size, [0, 0]));
        let Pace { steps, rates } = Pace::of(self.duration, raster)?;
        let rows = if rates.len() == 1 { 0..1 } else { first_row..first_row + size.height };
        Ok(Pace { steps, rates: rates[rows].to_vec() })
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

/// As [`heat`], into cells of the start's size and device.
pub fn heat_into(start: &Grid<f32>, options: &HeatOptions, out: &mut ViewMut<f32>) -> Result<()> {
    start.check_matches(out)?;
    let mut run = HeatRun::new(start, options)?;
    run.advance(run.steps_left())?;
    run.export(out.grid_mut())
}

/// Names the first cell of a layout that is marked `too_hot`.
fn too_hot_error<M: PartialEq>(
    layout: Layout,
    marks: &[M],
    too_hot: M,
    options: &HeatOptions,
) -> Error {
    let first = marks.iter().position(|mark| *mark == too_hot).unwrap_or_default();
    let [left, top] = options.within.map_or([0, 0], |(_, corner)| corner);
    let (column, row) = (left + first % layout.pitch, top + first / layout.pitch);
    let cause = format!(
        "the temperature or source at column {column}, row {row} is infinite or beyond \
         ±{HOTTEST:e}; if that value stands for a missing cell, declare it as nodata"
    );
    Error::data("diffuse heat", cause)
}
