//! Opening a file for reading, and saying why when it is no raster.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};

use super::messages::{leniently, silently, strictly};
use super::vsi::VirtualFile;
use super::{band, features, text, truncation};
use crate::{CellType, Error, Point, Result, Size};

pub(super) struct Opened {
    pub dataset: Dataset,
    /// The first cell's outer corner, where GDAL has it wrong.
    pub origin: Option<Point>,
}

/// Opens `path`, which may be any name that GDAL understands.
pub(super) fn open(path: &Path) -> Result<Opened> {
    let failed = |cause: String| Error::read(path, cause);
    check_name(path).map_err(|cause| Error::read(path, cause))?;
    let (mut dataset, mut origin) = (open_with(path, &[])?, None);
    if dataset.raster_count() == 0 {
        return Err(failed(explain_no_bands(&dataset)));
    }
    let (width, height) = dataset.raster_size();
    let cell_type = dataset.rasterband(1).ok().as_ref().and_then(band::cell_type);
    let text =
        || VirtualFile::open(path).map(BufReader::new).map_err(|error| Error::read(path, error));
    match &*dataset.driver().short_name() {
        "AAIGrid" => {
            let findings = text::check_esri(text()?, Size::new(width, height)).map_err(failed)?;
            let is_integer = cell_type == Some(CellType::Int32);
            if (is_integer && findings.needs_float) || (!is_integer && findings.needs_double) {
                dataset = open_with(path, &["DATATYPE=Float64"])?;
            }
            // Some releases of GDAL skip such a line, and then run out of values.
            let last_cell = || {
                let corner = (width as isize - 1, height as isize - 1);
                dataset.rasterband(1)?.read_as::<f64>(corner, (1, 1), (1, 1), None)
            };
            if let Some(trap) = findings.leading_word.filter(|_| strictly(last_cell).is_err()) {
                return Err(failed(trap));
            }
            origin = findings.origin;
        }
        "XYZ" if path.extension().is_none_or(|extension| extension != "gz") => {
            let points = text::check_xyz(text()?).map_err(failed)?;
            // GDAL finds a nodata for the gaps only when the values leave an obvious one free.
            if points < width * height
                && dataset.rasterband(1).is_ok_and(|band| band.no_data_value().is_none())
            {
                return Err(failed(format!(
                    "it has {points} points for {width} × {height} cells, and GDAL would read the gaps as 0; fill them with a value, and pass that as `input_nodata`"
                )));
            }
        }
        "GRASSASCIIGrid" => text::check_grass(text()?).map_err(failed)?,
        _ => truncation::check(&dataset).map_err(failed)?,
    }
    Ok(Opened { dataset, origin })
}

fn open_with(path: &Path, options: &[&str]) -> Result<Dataset> {
    let open_flags = GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
    let options = DatasetOptions { open_flags, open_options: Some(options), ..Default::default() };
    leniently(|| Dataset::open_ex(path, options))
        .map_err(|cause| Error::read(path, explain(path, cause)))
}

/// The gdal crate would quietly change a name that is not UTF-8.
pub(super) fn check_name(path: &Path) -> Result<(), &'static str> {
    path.to_str().map(drop).ok_or("GDAL needs a name in UTF-8; rename it")
}

fn explain(path: &Path, cause: String) -> String {
    let name = path.to_string_lossy();
    let is_text = [".asc", ".xyz", ".csv"].iter().any(|end| name.to_lowercase().ends_with(end));
    let is_plain_path = !name.starts_with("/vsi") && !name.contains(':');
    if let Some(trap) =
        is_text.then(|| text::unnamed_columns(BufReader::new(File::open(path).ok()?))).flatten()
    {
        return trap;
    }
    match File::open(path).and_then(|file| file.metadata()) {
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
            format!("it is an archive; name the file inside it, as in /vsizip/{name}/dem.tif")
        }
        Ok(_) if cause.contains("not recognized as") && is_text => {
            "it does not start as a text grid must: with `ncols`, or with x, y and z or their names; \
             remove any title, comment or indent before that, and save it as UTF-8 without a byte-order mark".into()
        }
        Ok(_) if cause.contains("not recognized as") => {
            features::explain(path).unwrap_or_else(|| "it is not a raster in any format that GDAL knows".into())
        }
        _ if cause.contains("NULL pointer") => "GDAL cannot open it, and gives no reason".into(),
        _ => cause,
    }
}

/// How many rasters an existing file or store holds, if they are several.
pub(crate) fn count_subdatasets(path: &Path) -> usize {
    silently(|| Ok(subdatasets(&Dataset::open(path)?).len())).unwrap_or(0)
}

fn subdatasets(dataset: &Dataset) -> Vec<String> {
    let entries = dataset.metadata_domain("SUBDATASETS").unwrap_or_default();
    entries.iter().filter_map(|entry| Some(entry.split_once("_NAME=")?.1.into())).collect()
}

fn explain_no_bands(dataset: &Dataset) -> String {
    let names = subdatasets(dataset);
    match names.len() {
        0 => "it has no bands".into(),
        count => format!(
            "it holds {count} subdatasets:\n  '{}'\nGive one of these names, quotes included, in place of the file's",
            names.join("'\n  '")
        ),
    }
}
