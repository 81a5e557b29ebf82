//! Heat diffusion by the explicit forward-time, centred-space (FTCS) scheme on a five-point stencil, in
//! finite-volume form where cells differ in size. Steps are fused by temporal blocking with overlapped tiles.

mod cpu;
mod double;
mod effort;
mod engine;
mod gpu;
mod materials;
mod pace;
mod plan;
mod rounding;
mod run;
mod scaled;
mod scene;
pub(crate) mod seam;
mod single;
mod state;
pub(crate) mod steady;
mod stream;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::rule::HOTTEST;

pub(crate) use self::effort::check_steps;
pub(crate) use self::engine::Temperatures;
pub(crate) use self::materials::greatest_diffusivity;
use self::pace::Pace;
pub(crate) use self::rounding::{LOST_STEPS, Readings};
pub use self::run::HeatRun;
pub(crate) use self::run::Hooks;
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
    /// stay within 0.5% of the change, and otherwise `f64`. Every device chooses alike. A time is always in
    /// `f64` among [materials](HeatOptions::materials), or if it [wraps](HeatOptions::wrap).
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
    /// Whether the last column borders on the first, as on a grid that goes round the globe.
    pub wrap: bool,
    pub(crate) duration: Duration,
    /// The diffusivity of each cell.
    pub(crate) materials: Option<&'a Grid<f32>>,
    /// The greatest diffusivity between two cells of the whole raster, if that is known.
    pub(crate) greatest: Option<f64>,
    pub(crate) within: Within,
}

/// For a window: its raster's size, and its own first column and row there. Columns may go round.
pub(crate) type Within = Option<(Size, [usize; 2])>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Duration {
    Steps { steps: u64, rate: f32 },
    Physical { diffusivity: f64, seconds: f64, geometry: Geometry },
    Materials { seconds: f64, geometry: Geometry },
    Steady { geometry: Geometry },
}

impl Duration {
    fn geometry(self) -> Option<Geometry> {
        match self {
            Self::Steps { .. } => None,
            Self::Physical { geometry, .. }
            | Self::Materials { geometry, .. }
            | Self::Steady { geometry } => Some(geometry),
        }
    }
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

    /// As [`physical`](Self::physical), with a diffusivity for each cell. Between two cells it is their harmonic
    /// mean. One that is zero or missing insulates, and one that is negative or infinite is an error.
    ///
    /// ```
    /// use rasterkern::{Device, Geometry, Grid, HeatOptions, Size};
    ///
    /// let grid = |cells: [f32; 3]| Grid::from_slice(&Device::cpu(), Size::new(3, 1), &cells);
    /// let (start, wall) = (grid([0.0, 8.0, 0.0])?, grid([1.0, 1.0, 0.0])?);
    /// let options = HeatOptions::materials(&wall, 100.0, Geometry::planar(1.0, 1.0));
    /// assert_eq!(rasterkern::heat(&start, &options)?.to_vec()?, [4.0, 4.0, 0.0]);
    /// # Ok::<(), rasterkern::Error>(())
    /// ```
    pub const fn materials(diffusivity: &'a Grid<f32>, seconds: f64, geometry: Geometry) -> Self {
        Self { materials: Some(diffusivity), ..Self::among_materials(seconds, geometry) }
    }

    /// The same, with the grid yet to come.
    pub(crate) const fn among_materials(seconds: f64, geometry: Geometry) -> Self {
        Self::lasting(Duration::Materials { seconds, geometry })
    }

    /// The state that heat settles in, with a diffusivity for each cell or the same in all. It is solved for in
    /// `f64`, to 10⁻⁶ of the range of the sources, and takes no steps. Cells that no source reaches get their mean.
    ///
    /// ```
    /// use rasterkern::{Device, Geometry, Grid, HeatOptions, Size};
    ///
    /// let ends = Grid::from_slice(&Device::cpu(), Size::new(4, 1), &[10.0, 0.0, 0.0, 40.0])?;
    /// let options = HeatOptions::steady(None, Geometry::planar(1.0, 1.0)).with_sources(&ends);
    /// assert!((rasterkern::heat(&ends, &options)?.to_vec()?[1] - 20.0).abs() < 1e-4);
    /// # Ok::<(), rasterkern::Error>(())
    /// ```
    pub const fn steady(diffusivity: Option<&'a Grid<f32>>, geometry: Geometry) -> Self {
        Self { materials: diffusivity, ..Self::lasting(Duration::Steady { geometry }) }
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
            wrap: false,
            duration,
            materials: None,
            greatest: None,
            within: None,
        }
    }

    /// Whether the temperatures decide the precision.
    pub(crate) fn is_undecided(&self) -> bool {
        self.precision == Precision::Auto
            && !self.wrap
            && matches!(self.duration, Duration::Physical { .. })
    }

    /// Whether it is `f64`, whatever the temperatures.
    pub(crate) fn takes_f64(&self) -> bool {
        match (self.precision, self.duration) {
            (Precision::F64, _) | (_, Duration::Steady { .. }) => true,
            (Precision::F32, _) | (_, Duration::Steps { .. }) => false,
            (Precision::Auto, _) => !self.is_undecided(),
        }
    }

    pub(crate) fn is_steady(&self) -> bool {
        matches!(self.duration, Duration::Steady { .. })
    }

    /// The steps that these options come to on a grid of `size`, or why they cannot work on it.
    pub(crate) fn count_steps(&self, size: Size) -> Result<u64> {
        Ok(self.pace(size)?.steps)
    }

    fn pace(&self, size: Size) -> Result<Pace> {
        let (raster, [_, first_row]) = self.within.unwrap_or((size, [0, 0]));
        if let Some(geometry) = self.duration.geometry().filter(|_| self.wrap) {
            seam::check(geometry, raster.width)?;
        }
        let greatest = self.find_greatest()?.unwrap_or(0.0);
        Ok(Pace::of(self.duration, greatest, raster)?.of_rows(first_row..first_row + size.height))
    }

    fn find_greatest(&self) -> Result<Option<f64>> {
        match (self.greatest, self.materials) {
            (None, Some(materials)) => {
                greatest_diffusivity(materials, self.wrap, self.within).map(Some)
            }
            (known, _) => Ok(known),
        }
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
    run.into_temperatures()
}

/// As [`heat`], into cells of the start's size and device.
pub fn heat_into(start: &Grid<f32>, options: &HeatOptions, out: &mut ViewMut<f32>) -> Result<()> {
    start.check_matches(out)?;
    let mut run = HeatRun::new(start, options)?;
    run.advance(run.steps_left())?;
    run.export(out.grid_mut())
}

/// Names the `first` cell of a layout that is too hot.
fn too_hot_error(layout: Layout, first: Option<usize>, options: &HeatOptions) -> Error {
    let cell = name_cell(options.within, first.unwrap_or_default(), layout.pitch);
    let cause = format!(
        "the temperature or source at {cell} is infinite or beyond ±{HOTTEST:e}; if that value stands for a \
         missing cell, declare it as nodata"
    );
    Error::data("diffuse heat", cause)
}

/// The place in the raster of the cell with this index, in rows of `pitch`.
fn name_cell(within: Within, index: usize, pitch: usize) -> String {
    let (width, [left, top]) =
        within.map_or((pitch, [0, 0]), |(raster, corner)| (raster.width, corner));
    format!("column {}, row {}", (left + index % pitch) % width, top + index / pitch)
}
