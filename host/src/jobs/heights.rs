//! The unit of elevations.

use super::Units;
use super::job::Job;
use crate::files::{Georeference, Source, warn};
use crate::grid::length::metres_in;
use crate::{Error, GeoTransform, Result, Surface};

pub(super) fn check_z_scale(z_scale: Option<f64>) -> Result<()> {
    match z_scale.filter(|&scale| !(scale > 0.0 && scale.is_finite())) {
        Some(scale) => Err(Error::argument("elevations' scale", scale, "give metres above 0")),
        None => Ok(()),
    }
}

/// Whether a grid that says nothing of its coordinates has tiny cells, which start at a longitude and a latitude.
fn may_be_in_degrees(grid: &Georeference) -> bool {
    let unknown = grid.transform.filter(|_| grid.crs.is_none() && !grid.has_bare_degrees);
    unknown.is_some_and(|GeoTransform { origin, column_step, .. }| {
        column_step.vector().length() <= 0.1 && origin.x.abs() <= 361.0 && origin.y.abs() <= 91.0
    })
}

/// The metres in one unit of each band's values, if `z_scale`, the band's unit or the vertical CRS says.
pub(super) fn known_z_scales(
    job: &Job,
    source: &Source,
    bands: &[usize],
    units: Units,
    z_scale: Option<f64>,
) -> Result<Vec<Option<f64>>> {
    if units == Units::Metres && may_be_in_degrees(source.georeference()) {
        warn(format!(
            "{} has no CRS, so its coordinates are taken as metres, though they look like degrees. \
             If they are, pass `input_crs`, such as EPSG:4326, and otherwise `Units::CellSize`.",
            source.path().display()
        ));
    }
    let of_crs =
        source.georeference().crs.as_ref().and_then(|crs| crs.vertical.as_ref()?.metres_per_unit);
    let known = |&band: &usize| Ok(z_scale.or(metres_in(source.unit(band)?)).or(of_crs));
    let scales = bands.iter().map(known).collect::<Result<Vec<_>>>()?;
    if let Some(scale) = scales[0].filter(|&scale| scale != 1.0 && z_scale.is_none()) {
        job.note(format_args!(
            "{} says that its elevations are in units of {scale:.7} m.",
            source.path().display()
        ));
    }
    Ok(scales)
}

/// Elevations of no known unit are in that of the map.
pub(super) fn z_scales(
    job: &Job,
    source: &Source,
    bands: &[usize],
    units: Units,
    z_scale: Option<f64>,
) -> Result<Vec<f64>> {
    let (known, path) =
        (known_z_scales(job, source, bands, units, z_scale)?, source.path().display());
    let usual = match (units, source.georeference().geometry().surface) {
        (Units::Metres, Surface::Plane { metres_per_unit }) => metres_per_unit,
        _ => 1.0,
    };
    if known[0].is_none() && usual != 1.0 {
        warn(format!(
            "The elevations of {path} are taken to be in its CRS's unit of {usual:.7} m. If they are in metres, pass `z_scale` 1."
        ));
    }
    Ok(known.into_iter().map(|scale| scale.unwrap_or(usual)).collect())
}
