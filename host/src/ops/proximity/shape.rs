//! A grid's geometry, as the metric that proximity measures by.

use glam::DVec2;
use kernels_gpu::Span;
use kernels_gpu::proximity::metric::{Flat, Round};
use kernels_gpu::proximity::tables::Graticule;
use kernels_gpu::proximity::{LONGEST_SIDE, NONE};

use super::TargetMask;
use crate::device::choice::Cost;
use crate::ops::ground::{Ground, SLACK, unmeasurable};
use crate::{Error, Geometry, Result, Size};

/// Sides that differ by less than this share count as equal.
const SQUARE: f64 = 1e-9;

/// Cells a second on one core and on a GPU. See docs/performance.md.
const PLANAR_RATES: [f64; 2] = [0.15e9, 160e9];
const GEOGRAPHIC_RATES: [f64; 2] = [0.08e9, 80e9];
/// Cells a second whose bearing one core finds, on a plane and on an ellipsoid.
const BEARING_RATES: [f64; 2] = [60e6, 6e6];

/// A grid that proximity can measure.
pub(crate) struct Shape {
    pub(super) size: Size,
    pub(super) surface: Surface,
    /// The greatest distance that is kept.
    pub(super) limit: f32,
}

pub(super) enum Surface {
    Flat(Flat),
    Round(Graticule),
}

impl Shape {
    pub fn new(geometry: Geometry, size: Size, max_distance: Option<f64>) -> Result<Self> {
        let limit = max_distance.unwrap_or(f64::INFINITY);
        if limit.is_nan() || limit < 0.0 {
            return Err(Error::argument("greatest distance", limit, "give 0 or more"));
        }
        if size.width.max(size.height) > LONGEST_SIDE {
            let cause = format!("a grid of {size} has a side of more than {LONGEST_SIDE} cells");
            return Err(unmeasurable(cause));
        }
        let Ground { centres, ellipsoid, .. } = Ground::new(geometry, size)?;
        let (column_step, row_step) = (centres.matrix2.x_axis, centres.matrix2.y_axis);
        let surface = match ellipsoid {
            None if let Some(angle) = geometry.transform.shear() => {
                return Err(unmeasurable(format!(
                    "the grid is sheared, with rows and columns at {angle:.5}°; straighten it with \
                     gdalwarp, or give a cell size"
                )));
            }
            None => Surface::Flat(flat(column_step, row_step)),
            Some(ellipsoid) => {
                let steps = DVec2::new(column_step.x, row_step.y);
                if !geometry.transform.is_upright() {
                    return Err(unmeasurable(
                        "the grid is in longitude and latitude, but its rows do not follow \
                         parallels; straighten it with gdalwarp",
                    ));
                }
                let reach = steps.x.abs() * (size.width - 1) as f64;
                if reach > 360.0 + SLACK * steps.x.abs() {
                    return Err(unmeasurable(format!(
                        "the grid's columns reach over {reach}° of longitude, and so overlap; crop \
                         it to 360°"
                    )));
                }
                let first_latitude = centres.translation.y;
                let middle = first_latitude + steps.y * (size.height / 2) as f64;
                let pole =
                    if middle.abs() > 60.0 { middle.signum() * steps.y.signum() } else { 0.0 };
                Surface::Round(Graticule { ellipsoid, first_latitude, steps, pole })
            }
        };
        Ok(Self { size, surface, limit: limit as f32 })
    }

    /// Of measuring so many cells from a mask on the host, into results of `cell_bytes` each.
    pub fn cost(&self, size: Size, has_bearings: bool, cell_bytes: usize) -> Cost {
        let [core_rate, gpu_rate] = if self.is_flat() { PLANAR_RATES } else { GEOGRAPHIC_RATES };
        let bearing = f64::from(has_bearings) / BEARING_RATES[usize::from(!self.is_flat())];
        let cells = size.cells() as f64;
        Cost {
            cpu_seconds: cells * (1.0 / core_rate + bearing),
            gpu_seconds: cells / gpu_rate,
            in_f64: !self.is_flat(),
            bus_bytes: TargetMask::bytes(size).saturating_add((cells * cell_bytes as f64) as u64),
            gpu_bytes: 0,
        }
    }

    pub fn is_flat(&self) -> bool {
        matches!(self.surface, Surface::Flat(_))
    }
}

fn flat(column_step: DVec2, row_step: DVec2) -> Flat {
    let sides = DVec2::new(column_step.length(), row_step.length());
    let is_square = (sides.x / sides.y - 1.0).abs() < SQUARE;
    let (sides, unit) = if is_square { (DVec2::ONE, sides.x) } else { (sides, 1.0) };
    Flat { sides, unit, column_step, row_step }
}

/// The metric of a graticule, with its tables.
pub(super) fn round(graticule: &Graticule, rows: Span<[f64; 2]>, spans: Span<f64>) -> Round {
    let Graticule { ellipsoid, steps, pole, .. } = *graticule;
    let period = 360.0 / steps.x.abs() * (1.0 + SQUARE);
    Round {
        ellipsoid,
        rows,
        spans,
        base: pole * ellipsoid.polar(),
        sine_per_height: graticule.upward() / ellipsoid.polar(),
        period: if period < 2.0 * spans.len() as f64 { period as u32 } else { NONE },
        columns_run_east: steps.x > 0.0,
    }
}
