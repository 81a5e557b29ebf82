//! Geometries, and distances on them by the textbook and by GeographicLib.

use geographiclib_rs::{Geodesic, InverseGeodesic};
use rasterkern::{GeoTransform, Geometry, Point, Size, Surface};

/// Square cells of `step` degrees on WGS 84, from this north-west corner.
pub fn globe(west: f64, north: f64, step: f64) -> Geometry {
    let transform = GeoTransform::north_up(Point::new(west, north), step, step);
    Geometry { transform, surface: Surface::WGS84 }
}

/// The Earth's size, with another flattening.
pub fn ellipsoid(flattening: f64) -> Surface {
    Surface::Ellipsoid { semi_major: 6_378_137.0, flattening, degrees_per_unit: 1.0 }
}

/// Cells in metres, turned anticlockwise.
pub fn rotated(width: f64, height: f64, degrees: f64) -> Geometry {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let transform = GeoTransform {
        origin: Point::new(10.0, 20.0),
        column_step: Point::new(width * cos, width * sin),
        row_step: Point::new(height * sin, -height * cos),
    };
    Geometry { transform, surface: Surface::METRES }
}

/// The coordinates of the centre of the cell with this index.
pub fn centre(geometry: Geometry, size: Size, index: usize) -> Point {
    let GeoTransform { origin, column_step, row_step } = geometry.transform;
    let (column, row) = ((index % size.width) as f64 + 0.5, (index / size.width) as f64 + 0.5);
    Point::new(
        origin.x + column * column_step.x + row * row_step.x,
        origin.y + column * column_step.y + row * row_step.y,
    )
}

/// Measures between points of a surface, without any of rasterkern's code.
pub struct Reference {
    /// Metres or degrees in a unit.
    unit: f64,
    geodesic: Option<Geodesic>,
}

impl Reference {
    pub fn new(surface: Surface) -> Self {
        match surface {
            Surface::Plane { metres_per_unit } => Self { unit: metres_per_unit, geodesic: None },
            Surface::Ellipsoid { semi_major, flattening, degrees_per_unit } => Self {
                unit: degrees_per_unit,
                geodesic: Some(Geodesic::new(semi_major, flattening)),
            },
            _ => unreachable!("the tests make no other surface"),
        }
    }

    pub fn distance(&self, from: Point, to: Point) -> f64 {
        self.distance_and_bearing(from, to).0
    }

    pub fn distance_and_bearing(&self, from: Point, to: Point) -> (f64, f64) {
        let [x1, y1, x2, y2] = [from.x, from.y, to.x, to.y].map(|value| value * self.unit);
        let Some(geodesic) = &self.geodesic else {
            return ((x2 - x1).hypot(y2 - y1), (x2 - x1).atan2(y2 - y1).to_degrees());
        };
        let (metres, bearing, _, _): (f64, f64, f64, f64) =
            geodesic.inverse(y1.clamp(-90.0, 90.0), x1, y2.clamp(-90.0, 90.0), x2);
        (metres, bearing)
    }

    /// Cartesian metres.
    pub fn in_space(&self, point: Point, elevation: f64) -> [f64; 3] {
        let (x, y) = (point.x * self.unit, point.y * self.unit);
        let Some(geodesic) = &self.geodesic else { return [x, y, elevation] };
        let eccentricity = geodesic.flattening() * (2.0 - geodesic.flattening());
        let (sin, cos) = y.to_radians().sin_cos();
        let normal = geodesic.equatorial_radius() / (1.0 - eccentricity * sin * sin).sqrt();
        let (outward, longitude) = ((normal + elevation) * cos, x.to_radians());
        let upward = (normal * (1.0 - eccentricity) + elevation) * sin;
        [outward * longitude.cos(), outward * longitude.sin(), upward]
    }
}
