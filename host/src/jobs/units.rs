//! What distances are measured in.

use glam::DVec2;

use super::Length;
use crate::files::{Georeference, Source, warn};
use crate::grid::geometry::squares;
use crate::{
    Device, DistanceOptions, Error, GeoTransform, Geometry, Origin, Point, Result, Size, Surface,
    distance,
};

/// A projection that changes lengths by more than this share gets a warning.
const NOTABLE_STRETCH: f64 = 0.02;

/// What a job measures distances in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Units {
    /// Metres; without a CRS, the geotransform's own unit.
    #[default]
    Metres,
    /// Cells, as squares of side 1.
    Cells,
    /// Metres, with cells as squares of this side, whatever the file says.
    CellSize(f64),
}

impl Units {
    pub(super) fn check(self) -> Result<()> {
        match self.square_side() {
            Some(side) if !(side > 0.0 && side.is_finite()) => {
                Err(Error::argument("cell size", side, "give metres above 0"))
            }
            _ => Ok(()),
        }
    }

    /// The side of the squares that cells are taken as, whatever the file says.
    pub(super) fn square_side(self) -> Option<f64> {
        match self {
            Self::Metres => None,
            Self::Cells => Some(1.0),
            Self::CellSize(side) => Some(side),
        }
    }

    /// What the results for `source` count.
    pub(super) fn name(self, source: &Source) -> &'static str {
        let Georeference { crs, transform, .. } = source.georeference();
        match self {
            Self::Metres if transform.is_some() && crs.is_none() => "map units",
            Self::Metres if transform.is_none() => "cells",
            Self::Cells => "cells",
            Self::Metres | Self::CellSize(_) => "metres",
        }
    }

    /// What an output declares as its unit: nothing, unless it is the metre.
    pub(super) fn declared(self, source: &Source) -> &'static str {
        if self.name(source) == "metres" { "metre" } else { "" }
    }

    /// A greatest distance, in what the results for `source` count.
    pub(super) fn max_distance(
        self,
        length: Option<Length>,
        source: &Source,
    ) -> Result<Option<f64>> {
        match (length, self.name(source)) {
            (Some(Length::Metres(value)), unit) if unit != "metres" => {
                let remedy = format!(
                    "distances here count {unit}; give a plain number, or `Units::CellSize` or `input_crs`"
                );
                Err(Error::argument("greatest distance", format!("{value} m"), remedy))
            }
            _ => Ok(length.map(Length::value)),
        }
    }

    /// The geometry to measure `source` by. Warns if its metres are not those of the ground.
    pub(super) fn geometry(self, source: &Source) -> Geometry {
        let georeference = source.georeference();
        if let Some(side) = self.square_side() {
            return squares(georeference.transform, side);
        }
        if georeference.transform.is_none() {
            if let Some(kind) = georeference.placement.kind() {
                warn(format!(
                    "{} is placed by {kind}, so its cells count as squares of side 1. For metres, \
                     pass `Units::CellSize`, or put it on a grid with gdalwarp.",
                    source.path().display()
                ));
            }
            // The first row of a plain image is its north.
            return squares(None, 1.0);
        }
        if georeference.has_bare_degrees && georeference.crs.is_none() {
            warn(format!(
                "{} is in degrees, but has no CRS or has latitude as x, so a degree counts as \
                 one unit of length. For metres, give it a CRS with `input_crs`, or transpose it.",
                source.path().display()
            ));
        }
        if let Some(crs) = georeference.crs.as_ref().filter(|crs| crs.is_rotated)
            && matches!(crs.surface, Surface::Ellipsoid { flattening, .. } if flattening > 0.0)
        {
            warn(format!(
                "{} has a rotated pole on an ellipsoid, which is measured as if that were the true pole. \
                 On the Earth, lengths can be 1% off.",
                source.path().display()
            ));
        }
        if let Some(stretch) = worst_stretch(georeference)
            && (stretch - 1.0).abs() > NOTABLE_STRETCH
        {
            warn(format!(
                "{} is in a projection where a metre on the ground measures {stretch:.2} m, and \
                 distances are measured on the map. For ground metres, reproject it to longitude \
                 and latitude or to a local projection.",
                source.path().display()
            ));
        }
        georeference.geometry()
    }
}

/// Names the file in an error about its geometry.
pub(super) fn about(source: &Source) -> impl Fn(Error) -> Error {
    move |error| error.within(source.path().display())
}

/// Of map metres over ground metres at a projected raster's middle and corners, the farthest from 1.
fn worst_stretch(georeference: &Georeference) -> Option<f64> {
    /// Long enough to rise above rounding, in the CRS's units.
    const STEP: f64 = 100.0;
    let crs = georeference.crs.as_ref().filter(|crs| crs.is_projected)?;
    let (Surface::Plane { metres_per_unit }, Ok(globe)) = (crs.surface, crs.globe()) else {
        return None;
    };
    let (to_map, size) = (georeference.transform?.affine(), georeference.size);
    let extent = DVec2::new(size.width as f64, size.height as f64);
    let probes: Vec<Point> = [DVec2::splat(0.5), DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE]
        .into_iter()
        .map(|share| to_map.transform_point2(share * extent))
        .flat_map(|at| [at, at + STEP * DVec2::X, at + STEP * DVec2::Y])
        .map(|at| Point::new(at.x, at.y))
        .collect();
    // The corners of a world map may lie off the globe.
    let places =
        crs.convert_all(&probes, &globe).or_else(|_| crs.convert_all(&probes[..3], &globe));
    (places.ok()?.chunks(3))
        .flat_map(|probe| [1, 2].map(|end| ground_metres(globe.surface, probe[0], probe[end])))
        .filter_map(|metres| Some(STEP * metres_per_unit / metres?))
        .max_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()))
}

fn ground_metres(surface: Surface, from: Point, to: Point) -> Option<f64> {
    let transform = GeoTransform::north_up(to, 1.0, 1.0).shifted(-0.5, -0.5);
    let options =
        DistanceOptions { geometry: Geometry { transform, surface }, origin: Origin::Point(from) };
    let metres = distance(&Device::cpu(), Size::new(1, 1), &options).ok()?.into_vec().ok()?;
    Some(metres[0].into())
}
