//! From the finished GeoTIFF to any other format, or to one with options that may change cells.

use std::path::Path;

use gdal::Dataset;

use super::messages::{leniently, silently, strictly};
use super::netcdf::{Content, Variable};
use super::readback::{check, is_exact, is_in_place};
use super::{Blueprint, Destination, Source, geotiff, warn};
use crate::{Error, Result};

pub(super) fn convert(
    geotiff: &Path,
    destination: &Destination,
    blueprint: &Blueprint,
) -> Result<()> {
    let Destination { staged, format } = destination;
    if let Some(variable) = blueprint.labels.variable.as_ref().filter(|_| Variable::suits(format)) {
        let Err(cause) = copy_like(variable, geotiff, destination, blueprint) else {
            return Ok(());
        };
        // There may be none, or half of one.
        let _ = std::fs::remove_file(staged.path());
        let (name, cause) = (staged.name().display(), cause.lines().next().unwrap_or_default());
        let cause = cause.trim_end_matches([' ', '.']);
        warn(format!("{name} has GDAL's axes in place of its input's, since {cause}."));
    }
    let threads = super::threads();
    let defaults: &[_] = match &*format.name {
        "COG" => &[("NUM_THREADS", threads.as_str()), ("BIGTIFF", "IF_SAFER")],
        "GTiff" => &[
            ("NUM_THREADS", &threads),
            ("BIGTIFF", "IF_SAFER"),
            ("TILED", "YES"),
            ("INTERLEAVE", if geotiff::parts_bands(format, blueprint) { "BAND" } else { "PIXEL" }),
        ],
        "JP2OpenJPEG" => &[("REVERSIBLE", "YES"), ("QUALITY", "100")],
        "WEBP" => &[("LOSSLESS", "YES")],
        // A history would name the hidden folder.
        "netCDF" if format.has_option("WRITE_GDAL_HISTORY") => &[("WRITE_GDAL_HISTORY", "NO")],
        "ISIS3" => &[("ADD_GDAL_HISTORY", "NO")],
        _ => &[],
    };
    let has_bands = strictly(|| {
        let (options, cells) = (format.creation_options(defaults)?, Dataset::open(geotiff)?);
        silently(|| blueprint.labels.apply_palette(&cells, blueprint.encoding.cell_type));
        cells.create_copy(&format.driver()?, staged.path(), &options)?.close()?;
        // In netCDF, several bands become subdatasets.
        Ok(Dataset::open(staged.path()).map_or(true, |copy| copy.raster_count() > 0))
    })
    .map_err(|cause| staged.error(cause))?;
    staged.unhide_headers(format.name == "PCIDSK")?;
    if !has_bands {
        return Ok(());
    }
    let original = Source::open(geotiff, None)?;
    Source::open(&staged.path(), None)
        .and_then(|copy| check(destination, &original, &copy))
        .map_err(|error| match error {
            Error::Read { cause, .. } => {
                staged.error(format!("the new file does not read back ({cause})"))
            }
            error => error,
        })
}

/// Writes netCDF after the model of an input's variable, or says why that cannot be done.
fn copy_like(
    variable: &Variable,
    geotiff: &Path,
    Destination { staged, format }: &Destination,
    Blueprint { georeference, encoding, .. }: &Blueprint,
) -> Result<(), String> {
    let original = Source::open(geotiff, None).map_err(|error| error.to_string())?;
    for contrary in [false, true] {
        let name = leniently(|| {
            let content =
                Content { geotiff: &Dataset::open(geotiff)?, encoding: *encoding, georeference };
            variable.write(&content, format, &staged.path(), contrary)
        });
        let copy = Source::open(&name.map_err(|cause| staged.unhidden(cause))?, None);
        let is_same =
            |copy: Source| Ok(is_in_place(&original, &copy) && is_exact(&original, &copy)?);
        if copy.and_then(is_same).map_err(|error| staged.unhidden(error))? {
            return Ok(());
        }
    }
    Err("its grid is another".into())
}
