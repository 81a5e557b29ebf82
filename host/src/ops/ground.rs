//! A grid's geometry in metres or degrees, checked so that kernels can measure it.

use std::f64::consts::PI;

use glam::{DAffine2, DVec2};
use kernels_gpu::geodesy::{Ellipsoid, TERMS};

use crate::grid::Window;
use crate::{Error, Geometry, Result, Size, Surface};

/// The flattest ellipsoid on which lengths keep their precision. Saturn's flattening is 0.098.
const MOST_FLATTENING: f64 = 0.1;
/// Lengths on a plane stay within this factor of 1, so that their squares fit an f32.
pub(super) const LENGTH_RANGE: f64 = 1e18;
/// The share of a cell by which rounding may carry a grid past a pole or a full turn.
pub(super) const SLACK: f64 = 0.01;

/// Where a grid's cells are.
pub(super) struct Ground {
    /// From a cell's column and row to its centre: in metres, or in degrees if there is an ellipsoid.
    pub centres: DAffine2,
    /// Metres or degrees for each of the geometry's own units.
    pub unit: f64,
    pub ellipsoid: Option<Ellipsoid>,
}

impl Ground {
    pub fn new(geometry: Geometry, size: Size) -> Result<Self> {
        let (unit, ellipsoid) = match geometry.surface {
            Surface::Plane { metres_per_unit } => (metres_per_unit, None),
            Surface::Ellipsoid { semi_major, flattening, degrees_per_unit } => {
                (degrees_per_unit, Some(ellipsoid(semi_major, flattening)?))
            }
        };
        let centres = DAffine2::from_scale(DVec2::splat(unit))
            * geometry.transform.shifted(0.5, 0.5).affine();
        let (across, down) = (centres.matrix2.x_axis, centres.matrix2.y_axis);
        let sound = |step: DVec2, count: usize| {
            step.length() > 1.0 / LENGTH_RANGE && step.length() * (count as f64) < LENGTH_RANGE
        };
        let flat = centres.matrix2.determinant() == 0.0;
        if flat || !centres.is_finite() || !sound(across, size.width) || !sound(down, size.height) {
            return Err(unmeasurable(format!(
                "the cells' sides, {:?} and {:?}, enclose no usable area; give a cell size",
                across.to_array(),
                down.to_array()
            )));
        }
        if ellipsoid.is_some() {
            let limit = 90.0 + SLACK * down.length();
            let mut latitudes =
                corners(size).into_iter().map(|cell| centres.transform_point2(cell).y);
            if let Some(latitude) = latitudes.find(|latitude| latitude.abs() > limit) {
                return Err(unmeasurable(format!(
                    "the grid reaches latitude {latitude}°, past a pole; correct its CRS, or give a \
                     cell size"
                )));
            }
        }
        Ok(Self { centres, unit, ellipsoid })
    }
}

/// The square metres in a cell of each row of a window, or on a plane in every cell. On an ellipsoid they
/// are differences of the area between the equator and a parallel (Snyder, 1987, equation 3-12).
pub(crate) fn cell_areas(geometry: Geometry, raster: Size, window: Window) -> Result<Vec<f64>> {
    let Ground { centres, ellipsoid, .. } = Ground::new(geometry, raster)?;
    let Some(Ellipsoid { radius, flattening, .. }) = ellipsoid else {
        return Ok(vec![centres.matrix2.determinant().abs()]);
    };
    check_upright(geometry)?;
    let eccentricity = (flattening * (2.0 - flattening)).sqrt();
    let area = |row: usize| {
        let [a, b] = [-0.5, 0.5].map(|edge| {
            centres
                .transform_point2(DVec2::new(0.0, row as f64 + edge))
                .y
                .clamp(-90.0, 90.0)
                .to_radians()
        });
        // The differences are rearranged so that thin rows keep their digits.
        let (rise, product) = (
            2.0 * (0.5 * (a + b)).cos() * (0.5 * (b - a)).sin(),
            eccentricity.powi(2) * a.sin() * b.sin(),
        );
        let [p, q] = [a, b].map(|latitude| 1.0 - (eccentricity * latitude.sin()).powi(2));
        let angle = if eccentricity > 0.0 {
            (eccentricity * rise / (1.0 - product)).atanh() / eccentricity
        } else {
            rise
        };
        let per_radian = 0.5
            * (radius * (1.0 - flattening)).powi(2)
            * (rise * (1.0 + product) / (p * q) + angle);
        (per_radian * centres.x_axis.x.to_radians()).abs()
    };
    Ok((window.row..window.row + window.size.height).map(area).collect())
}

/// For a grid in degrees whose cells are taken to be alike along a row.
pub(super) fn check_upright(geometry: Geometry) -> Result<()> {
    let cause = "the grid is in degrees, and its rows do not follow the parallels; make it upright with gdalwarp";
    if geometry.transform.is_upright() { Ok(()) } else { Err(unmeasurable(cause)) }
}

/// The columns and rows of a grid's corner cells.
pub(super) fn corners(size: Size) -> [DVec2; 4] {
    let last = DVec2::new(size.width as f64, size.height as f64) - 1.0;
    [DVec2::ZERO, last * DVec2::X, last * DVec2::Y, last]
}

pub(super) fn unmeasurable(cause: impl ToString) -> Error {
    Error::data("measure distances", cause)
}

fn ellipsoid(radius: f64, flattening: f64) -> Result<Ellipsoid> {
    if !(radius > 0.0 && radius < LENGTH_RANGE && (0.0..=MOST_FLATTENING).contains(&flattening)) {
        return Err(unmeasurable(format!(
            "the ellipsoid has a radius of {radius} m and a flattening of {flattening}, and needs a \
             positive radius and a flattening from 0 to {MOST_FLATTENING}; project the raster first"
        )));
    }
    let polar = 1.0 - flattening;
    let bulge = 1.0 / (polar * polar) - 1.0;
    let length_rate = |sin_squared: f64| polar * (1.0 + bulge * sin_squared).sqrt();
    Ok(Ellipsoid {
        radius,
        flattening,
        bulge,
        // The first term left out is about chord² e′⁴ / 12.
        short_chord: (4e-7 / (bulge * bulge)).min(0.01),
        length_rate: fit(length_rate),
        lag_rate: fit(|x| flattening * (2.0 - flattening) / (1.0 + length_rate(x))),
    })
}

/// The polynomial that meets `function` at the Chebyshev points of [0, 1], constant term first.
fn fit(function: impl Fn(f64) -> f64) -> [f64; TERMS] {
    let nodes: [f64; TERMS] =
        std::array::from_fn(|index| 0.5 - 0.5 * (PI * (index as f64 + 0.5) / TERMS as f64).cos());
    let mut terms = nodes.map(function);
    // Newton's divided differences, and then his products multiplied out.
    for order in 1..TERMS {
        for index in (order..TERMS).rev() {
            terms[index] =
                (terms[index] - terms[index - 1]) / (nodes[index] - nodes[index - order]);
        }
    }
    for node in (0..TERMS - 1).rev() {
        for index in node..TERMS - 1 {
            terms[index] -= nodes[node] * terms[index + 1];
        }
    }
    terms
}
