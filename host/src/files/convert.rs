//! From the finished GeoTIFF to any other format.

use std::path::Path;

use gdal::Dataset;

use super::messages::{strictly, warn};
use super::{Destination, Extent, Georeference, alignment, band};
use crate::encoding::Encoding;
use crate::window::Window;
use crate::{Result, Size};

pub(super) fn convert(geotiff: &Path, Destination { staged, format }: &Destination) -> Result<()> {
    strictly(|| {
        let threads = rayon::current_num_threads().to_string();
        let defaults = [("NUM_THREADS", threads.as_str()), ("BIGTIFF", "IF_SAFER")];
        let options =
            format.creation_options(if format.name == "COG" { &defaults } else { &[] })?;
        Dataset::open(geotiff)?.create_copy(&format.driver()?, staged.path(), &options)?.close()
    })
    .map_err(|cause| staged.error(cause))
}

/// Some drivers drop what their format has no room for, or miss a full disk, and say nothing.
pub(super) fn check_copy(
    destination: &Destination,
    place: &Georeference,
    encoding: Encoding,
) -> Result<()> {
    let Destination { staged, format } = destination;
    let (georeference, nodata) = strictly(|| {
        let copy = Dataset::open(staged.path())?;
        if copy.raster_count() == 0 {
            // The bands have become subdatasets.
            return Ok((place.clone(), encoding.nodata));
        }
        let last = copy.rasterband(copy.raster_count())?;
        let (width, height) = last.size();
        let corner = Window { column: width - 1, row: height - 1, size: Size::new(1, 1) };
        band::read(&last, corner, band::Layout { code: None, stride: 1 }, &mut [0; 16])?;
        Ok((Georeference::of(&copy)?, band::nodata(&last, encoding.cell_type)))
    })
    .map_err(|cause| staged.error(format!("the new file does not read back ({cause})")))?;

    let loses = |what| {
        warn(format!(
            "{} does not keep the raster's {what} in {}.",
            format.name,
            staged.name().display()
        ))
    };
    if encoding.nodata.is_some_and(|nodata| !nodata.is_nan()) && nodata.is_none() {
        loses("nodata");
    }
    if place.crs.is_some() && georeference.crs.is_none() {
        loses("CRS");
    }
    let position = |georeference: &Georeference| Georeference { crs: None, ..georeference.clone() };
    if place.transform.is_some()
        && alignment::locate(&position(place), &position(&georeference), Extent::Same).is_err()
    {
        loses("geotransform");
    }
    Ok(())
}
