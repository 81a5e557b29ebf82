//! Opening a file for reading, and saying why when it is no raster.

use std::path::Path;
use std::sync::Once;

use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};

use super::messages::leniently;
use crate::{Error, Result};

/// Opens `path`, which may be any name that GDAL understands.
pub(super) fn open(path: &Path) -> Result<Dataset> {
    static SETTINGS: Once = Once::new();
    // Otherwise the lost part of a damaged JPEG block is filled with grey.
    SETTINGS.call_once(|| {
        drop(gdal::config::set_config_option("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE"))
    });

    check_name(path).map_err(|cause| Error::read(path, cause))?;
    let open_flags = GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
    let dataset =
        leniently(|| Dataset::open_ex(path, DatasetOptions { open_flags, ..Default::default() }))
            .map_err(|cause| Error::read(path, explain(path, cause)))?;
    if dataset.raster_count() == 0 {
        return Err(Error::read(path, explain_no_bands(&dataset)));
    }
    Ok(dataset)
}

/// The gdal crate would quietly change a name that is not UTF-8.
pub(super) fn check_name(path: &Path) -> Result<(), &'static str> {
    path.to_str().map(drop).ok_or("GDAL needs a name in UTF-8; rename it")
}

fn explain(path: &Path, cause: String) -> String {
    let name = path.to_string_lossy();
    let is_plain_path = !name.starts_with("/vsi") && !name.contains(':');
    match std::fs::File::open(path).and_then(|file| file.metadata()) {
        Err(error) if is_plain_path && error.kind() == std::io::ErrorKind::NotFound => {
            "there is no such file".into()
        }
        Err(error) if is_plain_path => error.to_string(),
        Ok(file) if file.is_dir() => "it is a folder, not a raster".into(),
        Ok(file) if file.len() == 0 => "it is empty".into(),
        Ok(file) if name.to_lowercase().ends_with(".hgt") => format!(
            "it is truncated or misnamed: an SRTM tile has a name like N44W072.hgt and 2884802 or 25934402 bytes, and this has {}",
            file.len()
        ),
        Ok(_) if cause.contains("not recognized as") && name.to_lowercase().ends_with(".zip") => {
            format!("it is an archive; name the raster inside it, as in /vsizip/{name}/dem.tif")
        }
        Ok(_) if cause.contains("not recognized as") => {
            "it is not a raster in any format that GDAL knows".into()
        }
        _ => cause,
    }
}

fn explain_no_bands(dataset: &Dataset) -> String {
    let entries = dataset.metadata_domain("SUBDATASETS").unwrap_or_default();
    let names: Vec<_> =
        entries.iter().filter_map(|entry| Some(entry.split_once("_NAME=")?.1)).collect();
    match names.len() {
        0 => "it has no bands".into(),
        count => format!(
            "it holds {count} subdatasets:\n  '{}'\nGive one of these names, quotes included, in place of the file's",
            names.join("'\n  '")
        ),
    }
}
