//! From the finished GeoTIFF to any other format.

use std::path::Path;

use gdal::Dataset;

use super::messages::{strictly, warn};
use super::{Destination, Extent, Georeference, Source, alignment};
use crate::window::Window;
use crate::{Error, Result, Size};

/// The most cells of each sampled stretch of a band.
const SAMPLE: Size = Size::new(4096, 16);

pub(super) fn convert(geotiff: &Path, destination: &Destination) -> Result<()> {
    let Destination { staged, format } = destination;
    let threads = rayon::current_num_threads().to_string();
    let defaults: &[_] = match &*format.name {
        "COG" => &[("NUM_THREADS", threads.as_str()), ("BIGTIFF", "IF_SAFER")],
        "JP2OpenJPEG" => &[("REVERSIBLE", "YES"), ("QUALITY", "100")],
        "WEBP" => &[("LOSSLESS", "YES")],
        _ => &[],
    };
    let has_bands = strictly(|| {
        let options = format.creation_options(defaults)?;
        Dataset::open(geotiff)?.create_copy(&format.driver()?, staged.path(), &options)?.close()?;
        // In netCDF, several bands become subdatasets.
        Ok(Dataset::open(staged.path()).map_or(true, |copy| copy.raster_count() > 0))
    });
    if !has_bands.map_err(|cause| staged.error(cause))? {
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

/// Some drivers change what their format has no room for, or miss a full disk, and say nothing.
fn check(
    Destination { staged, format }: &Destination,
    original: &Source,
    copy: &Source,
) -> Result<()> {
    let format = &format.name;
    let loses = |what| {
        warn(format!("{format} does not keep the raster's {what} in {}.", staged.name().display()))
    };

    let bands = original.data_bands();
    if copy.data_bands().len() < bands.len() {
        let kept = copy.data_bands().len();
        return Err(staged.error(format!(
            "{format} would keep only {kept} of {} bands as data; choose another format",
            bands.len()
        )));
    }
    let stored = copy.encoding(1)?;
    match (original.encoding(1)?.nodata.filter(|nodata| !nodata.is_nan()), stored.nodata) {
        (Some(_), None) => loses("nodata"),
        (Some(ours), Some(theirs))
            if ours.as_stored_in(stored.cell_type) != Some(theirs) && format != "GPKG" =>
        {
            return Err(staged.error(format!(
                "{format} would turn the nodata {ours} into {theirs}; pass another --nodata"
            )));
        }
        _ => {}
    }

    let (ours, theirs) = (original.georeference(), copy.georeference());
    if ours.crs.is_some() && theirs.crs.is_none() {
        loses("CRS");
    }
    let position = |georeference: &Georeference| Georeference { crs: None, ..georeference.clone() };
    let in_place = alignment::locate(&position(ours), &position(theirs), Extent::Same).is_ok();
    if ours.transform.is_some() && !in_place {
        loses("geotransform");
    }

    // The last rows are read in any case, to show that the file is whole.
    let sample = |raster: &Source, band, fraction: usize| {
        let whole = raster.size();
        let size = Size::new(whole.width.min(SAMPLE.width), whole.height.min(SAMPLE.height));
        let (column, row) = (
            (whole.width - size.width) * fraction / 2,
            (whole.height - size.height) * fraction / 2,
        );
        let mut values = vec![0.0_f64; size.cells()];
        raster.read_values(band, Window { column, row, size }, &mut values).map(|()| values)
    };
    let mut is_exact = true;
    for fraction in 0..=2 {
        let last = bands.len();
        let pairs =
            sample(original, last, fraction)?.into_iter().zip(sample(copy, last, fraction)?);
        // A format of text may be read back in a wider type than it was written from.
        is_exact &=
            pairs.into_iter().all(|(ours, theirs)| ours.is_nan() || ours as f32 == theirs as f32);
    }
    if in_place && !is_exact {
        loses("exact values");
    }
    Ok(())
}
