//! Raster files. Nothing outside this module knows GDAL.

mod alignment;
mod axes;
mod band;
mod blocks;
mod convert;
mod crs;
mod destination;
mod features;
mod format;
mod geopackage;
mod georeference;
mod geotiff;
mod handles;
mod hdf5;
mod input_band;
mod labels;
mod lines;
mod mesh;
mod messages;
mod metadata;
mod multidim;
mod netcdf;
mod open;
mod placement;
mod raster;
mod readback;
mod setting;
mod sidecars;
mod sink;
mod source;
mod staging;
mod text;
mod tiff;
mod transformer;
mod truncation;
mod vsi;
mod warnings;

pub use self::alignment::Extent;
pub(crate) use self::alignment::{Offset, align, check_on_grid, warn_of_differences};
pub(crate) use self::crs::{Crs, Provenance};
pub(crate) use self::destination::Destination;
pub(crate) use self::features::{Features, Selection};
pub(crate) use self::georeference::Georeference;
pub(crate) use self::labels::{Labels, Meaning};
pub(crate) use self::lines::{Line, LineFile};
pub(crate) use self::open::count_subdatasets;
pub use self::raster::{Raster, WriteOptions, write_raster};
pub(crate) use self::sink::{Blueprint, Finished, Sink, warn_of_nudges};
pub use self::source::Resampling;
pub(crate) use self::source::{Source, Target};
pub(crate) use self::staging::Staged;
pub use self::staging::abandon_outputs;
pub use self::warnings::collect_warnings;
pub(crate) use self::warnings::{Listener, warn};

/// This and [`open_proj_database`] happen on first use anyway. Each takes some 6 ms, which shows in a job
/// on one tile unless two threads do them at once.
pub(crate) fn register_drivers() {
    // The gdal crate registers them once, before the first call that needs them.
    gdal::DriverManager::count();
}

pub(crate) fn open_proj_database() {
    // Whatever is wrong here is reported by the calls that need it.
    messages::silently(|| gdal::spatial_ref::SpatialRef::from_epsg(4326));
}

/// The value of `NUM_THREADS`. GDAL's pool of threads does not survive a fork.
fn threads() -> String {
    if crate::device::fork::generation() == 0 { rayon::current_num_threads() } else { 1 }
        .to_string()
}

/// Limits the decoded blocks that GDAL keeps, across all files of the process.
pub(crate) fn limit_cache(bytes: u64) {
    // SAFETY: no precondition.
    unsafe { gdal_sys::GDALSetCacheMax64(bytes.try_into().unwrap_or(i64::MAX)) }
}

/// The release of GDAL in use, as `3.6.2`.
pub fn gdal_release() -> String {
    gdal::version::VersionInfo::release_name()
}
