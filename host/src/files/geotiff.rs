//! Creating the GeoTIFF that every output starts as.

use std::ffi::CString;
use std::path::Path;

use gdal::Dataset;
use gdal::errors::Result;

use super::format::Format;
use super::setting::Setting;
use super::{Blueprint, band};
use crate::Size;

/// The side of a tile, unless there is a reason for less.
pub(super) const TILE: usize = 256;
/// With more bands than this, each has tiles of its own, and can be read without the others.
const MOST_INTERLEAVED: usize = 4;

/// Tiles of the usual size would be mostly padding in a thin raster.
pub(super) fn tile(blueprint: &Blueprint) -> Size {
    let Size { width, height } = blueprint.georeference.size;
    Size::new(
        width.next_multiple_of(16).min(TILE),
        height.next_multiple_of(16).min(blueprint.tile_height),
    )
}

pub(super) fn is_yes(value: &str) -> bool {
    ["YES", "TRUE", "ON"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
}

/// Whether these options need all bands of a tile at once.
pub(super) fn interleaves(format: &Format) -> bool {
    format.option_is("INTERLEAVE", &["PIXEL"])
        || format.option_is("PHOTOMETRIC", &["YCBCR"])
        || format.option_is("COMPRESS", &["WEBP"])
}

/// Whether each band gets tiles of its own.
pub(super) fn parts_bands(format: &Format, blueprint: &Blueprint) -> bool {
    (blueprint.bands_in_turn || blueprint.labels.bands() > MOST_INTERLEAVED) && !interleaves(format)
}

/// A file with all that the blueprint says but no cells, and the size of its blocks.
pub(super) fn create(
    path: &Path,
    format: &Format,
    blueprint: &Blueprint,
) -> Result<(Dataset, Size)> {
    let Blueprint { georeference, encoding, labels, .. } = blueprint;
    let mut dataset = create_blank(path, format, blueprint)?;
    labels.apply_to(&dataset, encoding.cell_type)?;
    georeference.apply_to(&mut dataset)?;
    for band in dataset.rasterbands() {
        let mut band = band?;
        encoding
            .nodata
            .map_or(Ok(()), |nodata| band::set_nodata(&mut band, encoding.cell_type, nodata))?;
        if encoding.is_scaled() {
            band.set_scale(encoding.scale).and(band.set_offset(encoding.offset))?;
        }
    }
    let (width, height) = dataset.rasterband(1)?.block_size();
    Ok((dataset, Size::new(width, height)))
}

/// Tiled and uncompressed, and BigTIFF if it might need to be, unless `format` has other options.
fn create_blank(path: &Path, format: &Format, blueprint: &Blueprint) -> Result<Dataset> {
    let (size, cell_type) = (blueprint.georeference.size, blueprint.encoding.cell_type);
    let (bands, tile) = (blueprint.labels.bands(), tile(blueprint));
    let [tile_width, tile_height] = [tile.width, tile.height].map(|side| side.to_string());
    let threads = super::threads();
    let mut defaults = vec![("TILED", "YES"), ("BIGTIFF", "IF_SAFER"), ("NUM_THREADS", &threads)];
    if format.option("TILED").is_none_or(is_yes) {
        defaults.extend([("BLOCKXSIZE", tile_width.as_str()), ("BLOCKYSIZE", &tile_height)]);
    }
    // Otherwise GDAL takes three or four Byte bands for red, green, blue and alpha.
    if bands >= 3 {
        defaults
            .push(("PHOTOMETRIC", if blueprint.labels.is_rgb() { "RGB" } else { "MINISBLACK" }));
    }
    if parts_bands(format, blueprint) {
        defaults.push(("INTERLEAVE", "BAND"));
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
    // The user's options have been checked, and doing so again shows in a job on a small tile.
    let _trusting = Setting::start("GDAL_VALIDATE_CREATION_OPTIONS", "NO");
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
