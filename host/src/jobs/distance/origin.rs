//! Where distances are measured from.

use glam::DVec2;

use crate::files::{Source, warn};
use crate::jobs::units::{Units, about};
use crate::{Error, Geometry, Origin, Point, Result, Surface};

/// A place on a raster. The origin of a [`DistanceJob`](super::DistanceJob) may lie outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Place {
    /// The cell at half the width and half the height, rounded down.
    #[default]
    Centre,
    /// In the raster's CRS.
    Point(Point),
    /// Longitude and latitude, in degrees on the raster's own datum.
    LonLat(Point),
    /// Column and row, counted from 0.
    Cell(Point),
}

impl Place {
    /// Its column and row, where whole numbers are cell centres.
    pub(in crate::jobs) fn locate(self, source: &Source, units: Units) -> Result<DVec2> {
        let (size, geometry) = (source.size(), source.georeference().geometry());
        let locate = |point| {
            let on = |surface| Origin::Point(point).cell(size, Geometry { surface, ..geometry });
            // A grid that is no part of its globe still has a place for each coordinate.
            let flat = |error| units.square_side().map_or(Err(error), |_| on(Surface::METRES));
            on(geometry.surface).or_else(flat).map_err(about(source))
        };
        Ok(match self {
            Self::Centre => Origin::Centre.cell(size, Geometry::planar(1.0, 1.0))?,
            Self::Point(point) => locate(point)?,
            Self::LonLat(degrees) => locate(in_crs_of(source, degrees)?)?,
            Self::Cell(cell) => cell.vector(),
        })
    }

    /// Likewise, with a warning if it is far from the raster.
    pub(super) fn cell(self, source: &Source, units: Units) -> Result<DVec2> {
        let (cell, size, geometry) =
            (self.locate(source, units)?, source.size(), source.georeference().geometry());
        let extent = DVec2::new(size.width as f64, size.height as f64);
        let cell_sides = geometry.transform.affine().matrix2;
        let sides = DVec2::new(cell_sides.x_axis.length(), cell_sides.y_axis.length());
        let gap = (cell - cell.clamp(DVec2::splat(-0.5), extent - 0.5)) * sides;
        if gap.length() > (extent * sides).max_element() {
            let order = match self {
                Self::Point(_) => {
                    "`Place::Point` takes x or longitude first, in the raster's own CRS"
                }
                Self::LonLat(_) => "`Place::LonLat` takes the longitude first",
                _ => "`Place::Cell` takes the column first",
            };
            warn(format!(
                "The origin, at column {:.0}, row {:.0}, is farther from {} than that is large; {order}.",
                cell.x,
                cell.y,
                source.path().display()
            ));
        }
        Ok(cell)
    }
}

/// A longitude and latitude, in the coordinates of `source`.
fn in_crs_of(source: &Source, degrees: Point) -> Result<Point> {
    if degrees.y.abs() > 90.0 {
        let remedy = "it lies from -90 to 90, and the longitude comes first";
        return Err(Error::argument("origin's latitude", degrees.y, remedy));
    }
    let georeference = source.georeference();
    let Some(crs) = georeference.crs.as_ref().filter(|_| georeference.transform.is_some()) else {
        let action = format!("find a longitude and latitude in {}", source.path().display());
        return Err(Error::data(
            action,
            "it has no CRS or no position; use `input_crs`, `Place::Point` or `Place::Cell`",
        ));
    };
    let in_units_of = |surface| match surface {
        Surface::Ellipsoid { degrees_per_unit: unit, .. } => {
            Some(Point::new(degrees.x / unit, degrees.y / unit))
        }
        Surface::Plane { .. } => None,
    };
    if let Some(point) = in_units_of(crs.surface).filter(|_| !crs.is_rotated) {
        return Ok(point);
    }
    let globe = crs.globe()?;
    let point = globe.convert(in_units_of(globe.surface).unwrap_or(degrees), crs)?;
    if crs.is_rotated {
        return Ok(point);
    }
    let point = point.vector();

    // A map that runs on past its projection's seam shows each place there a whole turn away from where
    // the projection puts it. A corner's trip to the globe and back finds that turn.
    let round_trip = |at: DVec2| {
        let back =
            crs.convert(Point::new(at.x, at.y), &globe).and_then(|place| globe.convert(place, crs));
        back.ok().map(Point::vector)
    };
    let to_map = georeference.geometry().transform.affine();
    let extent = DVec2::new(source.size().width as f64, source.size().height as f64);
    let corners = [DVec2::ZERO, extent].map(|corner| to_map.transform_point2(corner));
    let turned =
        corners.into_iter().filter_map(|corner| Some(point + corner - round_trip(corner)?));
    let is_same_place = |at: &DVec2| {
        at.distance(point) > 1.0 && round_trip(*at).is_some_and(|back| back.distance(point) < 1e-3)
    };
    let middle = corners[0].midpoint(corners[1]);
    let nearer = |a: DVec2, b: DVec2| if b.distance(middle) < a.distance(middle) { b } else { a };
    let nearest = turned.filter(is_same_place).fold(point, nearer);
    Ok(Point::new(nearest.x, nearest.y))
}
