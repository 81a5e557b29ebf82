//! The distance from every cell to its nearest target: an exact Euclidean distance transform by lower
//! envelopes (Felzenszwalb and Huttenlocher, 2012), in parallel bands (Cao et al., 2010).

mod cpu;
#[cfg(feature = "arrays")]
pub(crate) mod excerpt;
mod finder;
mod gpu;
mod scratch;
mod shape;
mod targets;

pub(crate) use kernels_gpu::proximity::evaluate::NO_CELL;

pub(crate) use self::finder::{Finder, Results, STRIP};
pub(crate) use self::scratch::Scratch;
pub(crate) use self::shape::Shape;
pub(crate) use self::targets::{TargetMask, Targets};
use crate::Number;
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::{Cell, Error, Geometry, Grid, Result, ViewMut};

/// What [`proximity`] looks for, and what it reports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProximityOptions<T> {
    /// Where the cells are. They must be rectangles, and on an ellipsoid rows must run along parallels.
    pub geometry: Geometry,
    /// The values that are targets. If there are none, every cell is that is not 0, NaN or `nodata`.
    pub target_values: Vec<T>,
    /// A value that marks missing cells, beside NaN.
    pub nodata: Option<T>,
    /// Cells farther than this from any target are missing in every result.
    pub max_distance: Option<f64>,
    /// Whether to report [`Proximity::nearest`].
    pub nearest: bool,
    /// Whether to report [`Proximity::direction`].
    pub direction: bool,
}

impl<T> ProximityOptions<T> {
    /// Distances alone, to the cells that are not 0 or NaN.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            geometry,
            target_values: Vec::new(),
            nodata: None,
            max_distance: None,
            nearest: false,
            direction: false,
        }
    }
}

/// What [`proximity`] has found for each cell.
#[derive(Debug)]
#[non_exhaustive]
pub struct Proximity {
    /// The metres to the nearest target, from centre to centre.
    pub distance: Grid<f32>,
    /// That target's index, as row × width + column, or `u64::MAX` where the distance is missing.
    /// Of equally near targets it is the same one on every device: as a rule, that of the lowest index.
    pub nearest: Option<Grid<u64>>,
    /// The bearing to it, in degrees clockwise from north. It is missing at the targets themselves.
    pub direction: Option<Grid<f32>>,
}

/// The exact distance from every cell to its nearest target: straight on a plane, and along the
/// geodesic on an ellipsoid. The time is linear in the cells. Having no target is an error, unless
/// there is a greatest distance: then every cell is missing. With one, which may be infinite, a GPU's work is only queued.
///
/// ```
/// use rasterkern::{Device, Geometry, Grid, ProximityOptions, Size};
///
/// let roads = Grid::from_slice(&Device::cpu(), Size::new(2, 2), &[1_u8, 0, 0, 0])?;
/// let found = rasterkern::proximity(&roads, &ProximityOptions::new(Geometry::planar(30.0, 40.0)))?;
/// assert_eq!(found.distance.to_vec()?, [0.0, 30.0, 40.0, 50.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn proximity<T: Cell>(cells: &Grid<T>, options: &ProximityOptions<T>) -> Result<Proximity> {
    let (device, size) = (cells.device(), cells.size());
    let mut found = Proximity {
        distance: Grid::for_output(device, size)?,
        nearest: options.nearest.then(|| Grid::for_output(device, size)).transpose()?,
        direction: options.direction.then(|| Grid::for_output(device, size)).transpose()?,
    };
    measure(cells, options, &mut found.distance, found.nearest.as_mut(), found.direction.as_mut())?;
    Ok(found)
}

/// As [`proximity`], into cells of the grid's size and device. Those that are given say what is reported,
/// whatever the options ask for.
pub fn proximity_into<T: Cell>(
    cells: &Grid<T>,
    options: &ProximityOptions<T>,
    distance: &mut ViewMut<f32>,
    nearest: Option<&mut ViewMut<u64>>,
    direction: Option<&mut ViewMut<f32>>,
) -> Result<()> {
    /// Has `write` fill `out`, if there is one, as a dense grid that matches `cells`.
    fn dense<T: Cell, U: Cell>(
        cells: &Grid<T>,
        out: Option<&mut ViewMut<U>>,
        write: impl FnOnce(Option<&mut Grid<U>>) -> Result<()>,
    ) -> Result<()> {
        let Some(out) = out else { return write(None) };
        cells.check_matches(out)?;
        out.grid_mut().write_dense(|out| write(Some(out)))
    }
    cells.check_matches(distance)?;
    distance.grid_mut().write_dense(|distance| {
        dense(cells, nearest, |nearest| {
            dense(cells, direction, |direction| {
                measure(cells, options, distance, nearest, direction)
            })
        })
    })
}

/// The results are dense, and match `cells`.
fn measure<T: Cell>(
    cells: &Grid<T>,
    options: &ProximityOptions<T>,
    distance: &mut Grid<f32>,
    nearest: Option<&mut Grid<u64>>,
    direction: Option<&mut Grid<f32>>,
) -> Result<()> {
    let (device, size) = (cells.device(), cells.size());
    let shape = Shape::new(options.geometry, size, options.max_distance)?;
    let values: Vec<_> = options.target_values.iter().copied().map(Number::of).collect();
    let targets = Targets::new(Encoding::plain(T::TYPE, options.nodata.map(Number::of)), &values);

    let needs_spare = direction.is_some() && nearest.is_none();
    let mut spare = needs_spare.then(|| Grid::for_output(device, size)).transpose()?;
    let mut scratch = Scratch::new(device, size, size.width)?;
    let finder = Finder::new(&shape, targets.find_in(&cells.bytes(), &[])?)?;
    let results = Results {
        distances: distance.buffer_mut(),
        nearest: nearest.or(spare.as_mut()).map(Grid::buffer_mut),
        bearings: direction.map(Grid::buffer_mut),
    };
    finder.measure(Window::whole(size), &mut scratch, results)?;
    let mut first = [0.0];
    if options.max_distance.is_none() {
        distance.buffer().download(0, &mut first)?;
    }
    match first[0].is_nan() {
        true => Err(Error::data("measure proximity", "no cell is a target")),
        false => Ok(()),
    }
}
