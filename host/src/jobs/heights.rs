//! The unit of elevations.

use super::job::Job;
use crate::files::Source;
use crate::grid::length::metres_in;
use crate::{Error, Result};

pub(super) fn check_z_scale(z_scale: Option<f64>) -> Result<()> {
    match z_scale.filter(|&scale| !(scale > 0.0 && scale.is_finite())) {
        Some(scale) => Err(Error::argument("elevations' scale", scale, "give metres above 0")),
        None => Ok(()),
    }
}

/// The metres in one unit of each band's values, if `z_scale`, the band's unit or the vertical CRS says.
pub(super) fn known_z_scales(
    job: &Job,
    source: &Source,
    bands: &[usize],
    z_scale: Option<f64>,
) -> Result<Vec<Option<f64>>> {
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
