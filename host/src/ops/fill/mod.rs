//! Filling voids with a harmonic surface, or with one of minimum curvature (Briggs, 1974) in tension (Smith
//! and Wessel, 1990). The solver is conjugate gradients, preconditioned by Galerkin multigrid.
//!
//! The host finds the voids as [`runs`], and plans a [`problem`] from their outlines. The device holds
//! only the voids' cells, on each [`level`] of a [`multigrid`] hierarchy that preconditions the [`solver`].

mod cost;
mod delta;
mod device_runs;
mod energy;
mod extent;
mod layout;
mod level;
mod mosaic;
mod multigrid;
pub(crate) mod network;
mod numbered;
mod operator;
mod outcome;
mod outlines;
mod passes;
mod patch;
mod problem;
#[cfg(feature = "arrays")]
pub(crate) mod quilt;
pub(crate) mod raster;
mod reach;
mod rectangle;
mod runs;
mod solver;
mod speckle;
mod survey;
mod sweep;
mod tuning;
mod voids;

use self::energy::Energy;
pub(crate) use self::mosaic::Mosaic;
pub(crate) use self::numbered::Numbered;
pub(crate) use self::outcome::{FEW_CELLS, invention, store};
pub(crate) use self::patch::Patch;
pub(crate) use self::problem::{Filled, Problem};
pub(crate) use self::rectangle::Rectangle;
pub(crate) use self::runs::{Run, Runs};
pub(crate) use self::survey::Survey;
use super::proximity::Shape;
use crate::device::{Buffer, cpu};
use crate::{Error, Geometry, Grid, Result, Size, ViewMut};

/// The most columns or rows: positions are `i32`, and coarse levels reach a little beyond the raster.
const LONGEST_SIDE: usize = i32::MAX as usize - 1024;

/// Only reading a raster of this many cells would take hours.
const TOO_MANY_CELLS: usize = 1_000_000_000_000;

const DEFAULT_TOLERANCE: f64 = 0.01;

/// For less memory than this, asking the system costs more than it protects.
pub(crate) const UNQUESTIONED_BYTES: u64 = 256 << 20;

/// The surface that [`fill`] lays over a void.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FillMethod {
    /// Minimum curvature under tension: slopes carry on into the void, and level off over some six cells.
    #[default]
    Smooth,
    /// The steady state of diffusion with every valid cell held. It stays within the range of the rim.
    Laplace,
    /// The value of the nearest valid cell, as [`proximity`](crate::proximity) measures. It suits class codes.
    Nearest,
}

/// How [`fill`] works.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FillOptions {
    /// The surface to lay. By default, [`FillMethod::Smooth`].
    pub method: FillMethod,
    /// How far a cell may be from the exact surface, in the grid's units. By default, 0.01.
    ///
    /// Where values are so large that rounding keeps the solver from the default, 10⁻⁹ of the greatest
    /// magnitude next to a void will do. Any other tolerance is met, or the fill fails.
    pub tolerance: f64,
    /// Leave the voids that touch the border.
    pub enclosed_only: bool,
    /// Leave the cells that are farther than this many metres from a valid one, as
    /// [`proximity`](crate::proximity) measures. The others get the values that they would without it.
    pub max_distance: Option<f64>,
    /// Where the cells are, which gives their proportions. By default, squares of one metre.
    pub geometry: Geometry,
    /// Another geometry to measure distances by.
    pub(crate) ruler: Option<Geometry>,
    /// The tolerance was asked for, even if it equals the default.
    pub(crate) is_strict: bool,
    /// There is a second model to borrow from.
    pub(crate) borrows: bool,
}

impl Default for FillOptions {
    fn default() -> Self {
        Self {
            method: FillMethod::default(),
            tolerance: DEFAULT_TOLERANCE,
            enclosed_only: false,
            max_distance: None,
            geometry: Geometry::planar(1.0, 1.0),
            ruler: None,
            is_strict: false,
            borrows: false,
        }
    }
}

impl FillOptions {
    /// Whether a missing cell can stay so.
    pub(crate) fn leaves_cells(&self) -> bool {
        self.enclosed_only || self.max_distance.is_some()
    }

    fn measures(&self) -> bool {
        self.max_distance.is_some() || self.method == FillMethod::Nearest
    }

    fn ruler(&self) -> Geometry {
        self.ruler.unwrap_or(self.geometry)
    }

    fn yields_to_rounding(&self) -> bool {
        self.tolerance == DEFAULT_TOLERANCE && !self.is_strict
    }

    /// These options for a raster with its `own` geometry, and checked against its size. Distances follow
    /// the geometry that is `measured` by, and the surface only if the own cells have no proportions.
    /// `squares` names the options that would mend that.
    pub(crate) fn placed(
        mut self,
        size: Size,
        own: Geometry,
        measured: impl Fn() -> Geometry,
        squares: &str,
    ) -> Result<Self> {
        let check = |geometry| Energy::new(size, self.method, geometry);
        self.ruler = self.measures().then(&measured);
        self.geometry = if check(own).is_ok() { own } else { self.ruler.unwrap_or_else(measured) };
        check(self.geometry).map_err(|error| match error {
            Error::InvalidData { action, cause } => {
                Error::data(action, format!("{cause}, or take its cells as squares with {squares}"))
            }
            other => other,
        })?;
        self.check(size).map(|()| self)
    }

    /// Fails if a raster of this size cannot be filled so, whatever its cells.
    pub(crate) fn check(&self, size: Size) -> Result<()> {
        if !(self.tolerance > 0.0 && self.tolerance.is_finite()) {
            return Err(Error::argument("tolerance", self.tolerance, "give a number above 0"));
        }
        if size.width.max(size.height) > LONGEST_SIDE {
            let remedy = format!("a fill takes at most {LONGEST_SIDE} cells a side");
            return Err(Error::argument("size", size, remedy));
        }
        if size.cells() >= TOO_MANY_CELLS {
            let cause = format!("it has {size} cells, and a fill takes fewer than 10¹²; crop it");
            return Err(Error::data("fill the voids", cause));
        }
        if self.measures() {
            Shape::new(self.ruler(), size, self.max_distance)?;
        }
        Ok(())
    }
}

/// What [`fill`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FillReport {
    /// The voids that were solved. A void is missing cells that are joined side to side.
    pub voids: usize,
    /// The cells that got a value.
    pub cells: usize,
    /// Those of them that took their shape from a [second model](fill_from).
    pub borrowed: usize,
    /// The solver's iterations.
    pub iterations: usize,
    /// The final residual: the most that one more relaxation would move a cell, in the grid's units.
    pub residual: f64,
    /// The solver's estimate of how far any cell is from the exact surface. At most the tolerance,
    /// unless the [default](FillOptions::tolerance) had to yield to rounding.
    pub error: f64,
}

impl FillReport {
    /// The report of two batches of voids together.
    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            voids: self.voids + other.voids,
            cells: self.cells + other.cells,
            borrowed: self.borrowed + other.borrowed,
            iterations: self.iterations.max(other.iterations),
            residual: self.residual.max(other.residual),
            error: self.error.max(other.error),
        }
    }
}

/// Gives values to the missing cells of a grid, such as the voids in an elevation model.
///
/// Valid cells keep their bits. Time and memory grow with the missing cells: about 80 bytes for each
/// in a wide void. The result is the same on every run and every device.
///
/// Fails if no cell is valid, if one next to a void is beyond ±10³⁰, or if the solver cannot reach the
/// tolerance.
///
/// ```
/// use rasterkern::{Device, FillOptions, Grid, Size};
///
/// let slope = [10.0, 20.0, f32::NAN, f32::NAN, 50.0, 60.0];
/// let grid = Grid::from_slice(&Device::cpu(), Size::new(6, 1), &slope)?;
/// let (filled, report) = rasterkern::fill(&grid, &FillOptions::default())?;
/// assert!((filled.to_vec()?[2] - 30.0).abs() < 0.01);
/// assert_eq!((report.voids, report.cells), (1, 2));
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn fill(grid: &Grid<f32>, options: &FillOptions) -> Result<(Grid<f32>, FillReport)> {
    filled(grid, None, options)
}

/// As [`fill`], with the shape of an `other` model of the same ground, on the same grid and device.
///
/// A void takes the other's values, plus the difference between the two as a membrane carries it in from the
/// rim. So an offset or a tilt between them leaves no step. With [`FillMethod::Nearest`] it takes the values as
/// they are. What both lack is then filled by the options' method.
///
/// ```
/// use rasterkern::{Device, FillOptions, Grid, Size};
///
/// let grid = |cells: [f32; 3]| Grid::from_slice(&Device::cpu(), Size::new(3, 1), &cells);
/// let (own, other) = (grid([10.0, f32::NAN, 10.0])?, grid([13.0, 20.0, 13.0])?);
/// let (filled, report) = rasterkern::fill_from(&own, &other, &FillOptions::default())?;
/// assert_eq!((filled.to_vec()?[1], report.borrowed), (17.0, 1));
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn fill_from(
    grid: &Grid<f32>,
    other: &Grid<f32>,
    options: &FillOptions,
) -> Result<(Grid<f32>, FillReport)> {
    grid.check_matches(other)?;
    filled(grid, Some(&*other.dense()?), &FillOptions { borrows: true, ..*options })
}

fn filled(
    grid: &Grid<f32>,
    other: Option<&Grid<f32>>,
    options: &FillOptions,
) -> Result<(Grid<f32>, FillReport)> {
    let grid = grid.dense()?;
    let Some((values, Filled { cells, report, .. })) =
        cpu::with_threads(|| solve(&grid, other, options))?
    else {
        return Ok((grid.into_owned()?, FillReport::default()));
    };
    let mut filled = grid.into_owned()?;
    raster::scatter(&mut filled, &cells, &values).map(|()| (filled, report))
}

/// As [`fill`], into cells of the grid's size and device.
pub fn fill_into(
    grid: &Grid<f32>,
    options: &FillOptions,
    out: &mut ViewMut<f32>,
) -> Result<FillReport> {
    grid.check_matches(out)?;
    out.grid_mut().write_dense(|out| {
        out.copy_from(grid)?;
        cpu::with_threads(|| solve(out, None, options))?
            .map_or(Ok(FillReport::default()), |(values, filled)| {
                raster::scatter(out, &filled.cells, &values).map(|()| filled.report)
            })
    })
}

/// The values for a dense grid's voids, if it has any to fill.
fn solve(
    grid: &Grid<f32>,
    other: Option<&Grid<f32>>,
    options: &FillOptions,
) -> Result<Option<(Buffer<f64>, Filled)>> {
    let size = grid.size();
    options.check(size)?;
    let energy = Energy::new(size, options.method, options.geometry)?;
    let missing = raster::missing(grid)?;
    if missing.cells() == size.cells() {
        return Err(no_data());
    }
    let enclosed = options.enclosed_only.then(|| voids::enclosed(&missing, size));
    let unknown = enclosed.as_ref().unwrap_or(&missing);
    if unknown.is_empty() {
        return Ok(None);
    }

    let problem = Problem::new(unknown, &missing, size, energy, options.borrows);
    // A GPU refuses what it has no room for, but the system promises memory that it does not have.
    let ask = !grid.device().is_gpu() && problem.bytes() > UNQUESTIONED_BYTES;
    let room = if ask { cpu::available_memory() } else { u64::MAX };
    if !problem.fits(room) {
        return Err(problem.too_large("memory", room));
    }
    let rim_values = raster::gather(grid, problem.rim())?;
    let lent = |other| {
        let cells = problem.cells();
        raster::gather(other, &cells).map(|values| Patch::valid(&cells, values))
    };
    problem
        .solve(grid.device(), rim_values, other.map(lent).transpose()?, options, &|_| Ok(()))
        .map(Some)
}

fn no_data() -> Error {
    Error::data("fill the voids", "every cell is missing; check the band and its nodata value")
}
