//! Where a grid's cells lie, and what shape the ground has.

use glam::{DAffine2, DVec2};

/// A position, or a step between two, in a coordinate system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The easting or longitude.
    pub x: f64,
    /// The northing or latitude.
    pub y: f64,
}

impl Point {
    /// The point at `x`, `y`.
    pub const fn new(x: f64, y: f64) -> Self {
        Self { x, y }
    }

    pub(crate) fn vector(self) -> DVec2 {
        DVec2::new(self.x, self.y)
    }
}

/// The affine map from columns and rows to coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeoTransform {
    /// The outer corner of the first cell.
    pub origin: Point,
    /// The step from one column to the next.
    pub column_step: Point,
    /// The step from one row to the next.
    pub row_step: Point,
}

impl GeoTransform {
    /// Cells of one unit, counted from the first one's corner: what a plain image has.
    pub const IDENTITY: Self = Self::north_up(Point::new(0.0, 0.0), 1.0, -1.0);

    /// Upright cells, with `origin` at the north-west corner.
    pub const fn north_up(origin: Point, cell_width: f64, cell_height: f64) -> Self {
        Self {
            origin,
            column_step: Point::new(cell_width, 0.0),
            row_step: Point::new(0.0, -cell_height),
        }
    }

    /// The map from (column, row), where the first cell's centre is (0.5, 0.5).
    pub(crate) fn affine(self) -> DAffine2 {
        DAffine2::from_cols(self.column_step.vector(), self.row_step.vector(), self.origin.vector())
    }

    /// The angle between rows and columns in degrees, unless it is a right one. Geotransforms are often
    /// written with five or six digits, which alone shears a rotated grid.
    pub(crate) fn shear(self) -> Option<f64> {
        const MOST_COSINE: f64 = 1e-4;
        let cosine = self.column_step.vector().normalize().dot(self.row_step.vector().normalize());
        (cosine.abs() > MOST_COSINE).then(|| cosine.acos().to_degrees())
    }

    /// Whether rows run along x and columns along y, as nearly as an `f32` can tell.
    pub(crate) fn is_upright(self) -> bool {
        const MOST_SINE: f64 = 1e-7;
        let (across, down) = (self.column_step, self.row_step);
        across.y.abs() <= MOST_SINE * across.x.abs() && down.x.abs() <= MOST_SINE * down.y.abs()
    }

    /// The transform of the grid that starts this many columns and rows further on.
    pub(crate) fn shifted(self, columns: f64, rows: f64) -> Self {
        let origin = self.affine().transform_point2(DVec2::new(columns, rows));
        Self { origin: Point::new(origin.x, origin.y), ..self }
    }
}

/// What a grid's coordinates measure.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Surface {
    /// Lengths on a flat map.
    Plane {
        /// 1 for metres, 0.3048 for feet.
        metres_per_unit: f64,
    },
    /// Longitude and latitude.
    Ellipsoid {
        /// The equator's radius in metres.
        semi_major: f64,
        /// 0 for a sphere.
        flattening: f64,
        /// 1 for degrees, 0.9 for grads.
        degrees_per_unit: f64,
    },
}

impl Surface {
    /// A flat map in metres.
    pub const METRES: Self = Self::Plane { metres_per_unit: 1.0 };
    /// Degrees on the WGS 84 ellipsoid.
    pub const WGS84: Self = Self::Ellipsoid {
        semi_major: 6_378_137.0,
        flattening: 1.0 / 298.257_223_563,
        degrees_per_unit: 1.0,
    };
}

/// All that an operation needs to know to measure a grid on the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// Where the cells are.
    pub transform: GeoTransform,
    /// What their coordinates mean.
    pub surface: Surface,
}

impl Geometry {
    /// Upright cells of this width and height, in metres, on a plane.
    pub const fn planar(cell_width: f64, cell_height: f64) -> Self {
        let transform = GeoTransform::north_up(Point::new(0.0, 0.0), cell_width, cell_height);
        Self { transform, surface: Surface::METRES }
    }

    /// On an ellipsoid, the degrees of longitude that so many columns span, and whether that is once round.
    pub(crate) fn longitudes(self, columns: usize) -> Option<(f64, bool)> {
        let Surface::Ellipsoid { degrees_per_unit, .. } = self.surface else { return None };
        let across = self.transform.column_step.x.abs() * degrees_per_unit;
        let span = across * columns as f64;
        Some((span, (span - 360.0).abs() <= 0.25 * across))
    }

    /// The metres from one column to the next, and from one row to the next, at a place in the grid.
    pub(crate) fn cell_size(self, column: f64, row: f64) -> DVec2 {
        DVec2::from(self.cell_steps(column, row).map(DVec2::length))
    }

    /// Likewise, as metres east and north.
    pub(crate) fn cell_steps(self, column: f64, row: f64) -> [DVec2; 2] {
        let affine = self.transform.affine();
        let metres_per_unit = match self.surface {
            Surface::Plane { metres_per_unit } => DVec2::splat(metres_per_unit),
            Surface::Ellipsoid { semi_major, flattening, degrees_per_unit } => {
                let radians_per_unit = degrees_per_unit.to_radians();
                let latitude =
                    affine.transform_point2(DVec2::new(column, row)).y * radians_per_unit;
                radian_lengths(flattening, latitude) * semi_major * radians_per_unit
            }
        };
        [affine.x_axis, affine.y_axis].map(|step| step * metres_per_unit)
    }
}

/// Square cells that keep north where `transform` has it.
pub(crate) fn squares(transform: Option<GeoTransform>, side: f64) -> Geometry {
    let turned = transform.and_then(|GeoTransform { origin, column_step, row_step }| {
        let across = column_step.vector().try_normalize()? * side;
        let down = across.perp() * across.perp_dot(row_step.vector()).signum();
        let [column_step, row_step] = [across, down].map(|step| Point::new(step.x, step.y));
        let transform = GeoTransform { origin, column_step, row_step };
        transform.affine().is_finite().then_some(Geometry { transform, surface: Surface::METRES })
    });
    turned.unwrap_or(Geometry::planar(side, side))
}

/// The length of a radian of longitude and of latitude, in equatorial radii, at a latitude in radians.
pub(crate) fn radian_lengths(flattening: f64, latitude: f64) -> DVec2 {
    let (sine, cosine) = latitude.sin_cos();
    let eccentricity_squared = flattening * (2.0 - flattening);
    let squash = 1.0 - eccentricity_squared * sine * sine;
    DVec2::new(cosine, (1.0 - eccentricity_squared) / squash) / squash.sqrt()
}
