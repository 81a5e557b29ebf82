//! Creating the GeoTIFF that every output starts as.

use std::ffi::CString;
use std::path::Path;

use gdal::Dataset;

use super::band;
use super::format::Format;
use crate::{CellType, Size};

/// Tiled and uncompressed, and BigTIFF if it might need to be, unless `format` has other options.
pub(super) fn create(
    path: &Path,
    format: &Format,
    size: Size,
    cell_type: CellType,
    bands: usize,
) -> gdal::errors::Result<Dataset> {
    // Tiles of 256 cells a side would be mostly padding in a thin raster.
    let [tile_width, tile_height] =
        [size.width, size.height].map(|side| side.next_multiple_of(16).min(256).to_string());
    let threads = rayon::current_num_threads().to_string();
    let mut defaults = vec![("TILED", "YES"), ("BIGTIFF", "IF_SAFER"), ("NUM_THREADS", &threads)];
    if format.option("TILED").is_none_or(|tiled| tiled.eq_ignore_ascii_case("YES")) {
        defaults.extend([("BLOCKXSIZE", tile_width.as_str()), ("BLOCKYSIZE", &tile_height)]);
    }
    // Otherwise GDAL takes the fourth of four Byte bands for alpha.
    if bands == 4 {
        defaults.push(("PHOTOMETRIC", "MINISBLACK"));
    }
    let code = band::type_code(cell_type).unwrap_or_else(|| {
        defaults.push(("PIXELTYPE", "SIGNEDBYTE"));
        gdal_sys::GDALDataType::GDT_Byte
    });
    let mut options = format.creation_options(&defaults)?;
    // Every block is written as it comes, so that closing an abandoned file has none to fill in.
    if format.option("SPARSE_OK").is_none() {
        options.add_string("SPARSE_OK=TRUE")?;
        options.add_string("@WRITE_EMPTY_TILES_SYNCHRONOUSLY=YES")?;
    }

    let (name, driver) = (CString::new(path.as_os_str().as_encoded_bytes())?, format.driver()?);
    let (width, height, bands) =
        (size.width.try_into()?, size.height.try_into()?, bands.try_into()?);
    // SAFETY: the arguments outlive the call, and a dataset that it returns is ours to close.
    unsafe {
        let dataset = gdal_sys::GDALCreate(
            driver.c_driver(),
            name.as_ptr(),
            width,
            height,
            bands,
            code,
            options.as_ptr(),
        );
        let failure =
            gdal::errors::GdalError::NullPointer { method_name: "GDALCreate", msg: String::new() };
        (!dataset.is_null()).then(|| Dataset::from_c_dataset(dataset)).ok_or(failure)
    }
}
