//! The distance from one origin to every cell. On an ellipsoid it solves the inverse geodesic problem on
//! Bessel's auxiliary sphere, as set out by Karney (*Algorithms for geodesics*, 2013).

mod cpu;
mod gpu;

use glam::DVec2;
use kernels_gpu::distance::{Axes, Globe, Plane};

use super::ground::{Ground, LENGTH_RANGE, SLACK, corners};
use crate::device::choice::Cost;
use crate::device::{Backend, Buffer};
use crate::grid::Window;
use crate::{Device, Error, Geometry, Grid, Point, Result, Size, Surface, ViewMut};

/// Cells a second on one core and on a GPU. See docs/performance.md.
const PLANAR_RATES: [f64; 2] = [2e9, 750e9];
const GEODESIC_RATES: [f64; 2] = [0.2e9, 50e9];

/// Where distances are measured from. It may lie outside the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Origin {
    /// The cell at half the width and half the height, rounded down.
    #[default]
    Centre,
    /// A cell's centre, counted from 0. Fractions lie between centres.
    Cell {
        /// Its column.
        column: f64,
        /// Its row.
        row: f64,
    },
    /// A point in the geometry's own coordinates.
    Point(Point),
}

/// What [`distance`] and [`slant_distance`] measure.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DistanceOptions {
    /// Where the cells are.
    pub geometry: Geometry,
    /// Where to measure from.
    pub origin: Origin,
}

impl DistanceOptions {
    /// Measures from the centre cell.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, origin: Origin::Centre }
    }
}

/// The distance in metres from one origin to the centre of every cell: straight on a plane, and along
/// the shortest geodesic on an ellipsoid.
///
/// ```
/// use rasterkern::{Device, DistanceOptions, Geometry, Origin, Size};
///
/// let mut options = DistanceOptions::new(Geometry::planar(30.0, 40.0));
/// options.origin = Origin::Cell { column: 0.0, row: 0.0 };
/// let metres = rasterkern::distance(&Device::cpu(), Size::new(2, 2), &options)?;
/// assert_eq!(metres.to_vec()?, [0.0, 30.0, 40.0, 50.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn distance(device: &Device, size: Size, options: &DistanceOptions) -> Result<Grid<f32>> {
    let ruler = Ruler::new(size, options, None)?;
    let mut cells = Grid::for_output(device, size)?;
    ruler.measure(Window::whole(size), cells.buffer_mut()).map(|()| cells)
}

/// As [`distance`], on the device and for the size of `out`.
pub fn distance_into(options: &DistanceOptions, out: &mut ViewMut<f32>) -> Result<()> {
    let (ruler, whole) = (Ruler::new(out.size(), options, None)?, Window::whole(out.size()));
    out.grid_mut().write_dense(|out| ruler.measure(whole, out.buffer_mut()))
}

/// The straight line through space, in metres, from the origin at `origin_elevation` to every cell at
/// its own. Elevations are metres above the plane or the ellipsoid. Missing cells stay missing.
///
/// ```
/// use rasterkern::{Device, DistanceOptions, Geometry, Grid, Size};
///
/// let terrain = Grid::from_slice(&Device::cpu(), Size::new(2, 1), &[100.0, 120.0])?;
/// let options = DistanceOptions::new(Geometry::planar(30.0, 30.0));
/// assert_eq!(rasterkern::slant_distance(&terrain, 140.0, &options)?.to_vec()?, [50.0, 20.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn slant_distance(
    elevations: &Grid<f32>,
    origin_elevation: f64,
    options: &DistanceOptions,
) -> Result<Grid<f32>> {
    let mut out = Grid::for_output(elevations.device(), elevations.size())?;
    slant_distance_into(elevations, origin_elevation, options, &mut out.view_mut()).map(|()| out)
}

/// As [`slant_distance`], into cells of the elevations' size and device.
pub fn slant_distance_into(
    elevations: &Grid<f32>,
    origin_elevation: f64,
    options: &DistanceOptions,
    out: &mut ViewMut<f32>,
) -> Result<()> {
    elevations.check_matches(out)?;
    let ruler = Ruler::new(out.size(), options, Some(origin_elevation))?;
    out.grid_mut().write_dense(|out| {
        out.copy_from(elevations)?;
        ruler.measure(Window::whole(out.size()), out.buffer_mut())
    })
}

/// Of measuring so many cells for the host.
pub(crate) fn cost(size: Size, geometry: Geometry, is_slant: bool) -> Cost {
    let is_planar = matches!(geometry.surface, Surface::Plane { .. });
    let [core_rate, gpu_rate] = if is_planar { PLANAR_RATES } else { GEODESIC_RATES };
    let crossings = 1 + u64::from(is_slant);
    Cost {
        cpu_seconds: size.cells() as f64 / core_rate,
        gpu_seconds: size.cells() as f64 / gpu_rate,
        in_f64: !is_planar,
        bus_bytes: (size.cells() as u64).saturating_mul(crossings * size_of::<f32>() as u64),
        gpu_bytes: 0,
    }
}

/// Measures any window of a grid. A cell's result does not depend on the window.
pub(crate) struct Ruler {
    field: AnyField,
    /// The column and row nearest the origin.
    anchor: DVec2,
    slant: bool,
}

enum AnyField {
    Plane(Plane),
    Globe(Globe),
}

impl Origin {
    /// The origin's column and row in a grid, where whole numbers are cell centres.
    pub(crate) fn cell(self, size: Size, geometry: Geometry) -> Result<DVec2> {
        let ground = Ground::new(geometry, size)?;
        let cell = match self {
            Self::Centre => DVec2::new((size.width / 2) as f64, (size.height / 2) as f64),
            Self::Cell { column, row } => DVec2::new(column, row),
            Self::Point(point) => {
                let mut place = point.vector() * ground.unit;
                if ground.ellipsoid.is_some() {
                    // Of the longitudes a whole turn apart, take the one nearest the grid.
                    let middle = ground.centres.transform_point2(corners(size)[3] / 2.0);
                    place.x -= ((place.x - middle.x) / 360.0).round() * 360.0;
                }
                ground.centres.matrix2.inverse() * (place - ground.centres.translation)
            }
        };
        /// Beyond this, f64 no longer counts cells exactly.
        const MOST_CELLS: f64 = 1e15;
        let reach = (ground.centres.matrix2 * cell).length();
        if !(cell.length() < MOST_CELLS && reach < LENGTH_RANGE) {
            let place = format!("column {:?}, row {:?}", cell.x, cell.y);
            return Err(Error::argument("origin", place, "give a finite place nearer the grid"));
        }
        Ok(cell)
    }
}

impl Ruler {
    /// With an `origin_elevation`, it measures slant distances.
    pub fn new(
        size: Size,
        options: &DistanceOptions,
        origin_elevation: Option<f64>,
    ) -> Result<Self> {
        let Ground { centres, ellipsoid, .. } = Ground::new(options.geometry, size)?;
        let elevation = origin_elevation.unwrap_or(0.0);
        if elevation.is_nan() || elevation.abs() >= LENGTH_RANGE {
            return Err(Error::argument("origin's elevation", elevation, "give it in metres"));
        }
        let origin = options.origin.cell(size, options.geometry)?;
        let anchor = origin.round();
        let (column_step, row_step) = (centres.matrix2.x_axis, centres.matrix2.y_axis);
        let base = centres.matrix2 * (anchor - origin);

        let field = match ellipsoid {
            None => {
                let along = column_step / column_step.length();
                let turned = |step: DVec2| DVec2::new(along.dot(step), along.perp_dot(step));
                let column_step = DVec2::X * column_step.length();
                let axes = Axes { column_step, row_step: turned(row_step), base: turned(base) };
                AnyField::Plane(Plane { axes, elevation })
            }
            Some(ellipsoid) => {
                let latitude = centres.transform_point2(origin).y;
                if latitude.abs() > 90.0 + SLACK * row_step.length() {
                    let remedy = "it lies from -90 to 90, and the longitude comes first";
                    return Err(Error::argument("origin's latitude", latitude as f32, remedy));
                }
                let axes = Axes { column_step, row_step, base: base + DVec2::Y * latitude };
                AnyField::Globe(Globe::new(ellipsoid, axes, latitude, elevation))
            }
        };
        Ok(Self { field, anchor, slant: origin_elevation.is_some() })
    }

    /// Writes a window to the start of `cells`, which for slant distances holds its elevations.
    pub fn measure(&self, window: Window, cells: &mut Buffer<f32>) -> Result<()> {
        assert!(window.size.cells() <= cells.len(), "the window is larger than its buffer");
        let first = DVec2::new(window.column as f64, window.row as f64) - self.anchor;
        cells.device().clone().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => gpu::measure(gpu, self, first, window.size, cells),
            Backend::Cpu => cpu::measure(self, first, window.size, cells),
        })
    }
}
