//! The options that every job has.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Colormap, DeviceChoice, Resampling};
use crate::{CellType, Number};

/// What all jobs have in common. The default is the command line's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobOptions {
    /// Where to compute.
    pub device: DeviceChoice,
    /// The most bytes of cells to hold, on the host and on the GPU. By default, what the machine leaves.
    ///
    /// A quarter, up to 256 MiB, is for the blocks that reading puts in GDAL's cache. GDAL's own copy to
    /// a format other than GeoTIFF can fill all of that cache: see [`size_gdal_cache`](super::size_gdal_cache).
    pub memory: Option<u64>,
    /// The most cores to use. By default, all.
    pub threads: Option<NonZeroUsize>,
    /// The band to read. By default, all for a sum or an expression, and otherwise the first.
    pub band: Option<Bands>,
    /// A stored value that is missing too, in every input.
    pub input_nodata: Option<Number>,
    /// The CRS of inputs that declare none: a code such as `EPSG:32633`, a PROJ string, WKT or a file.
    pub input_crs: Option<String>,
    /// A raster whose grid to compute on. By default, the first input that is one.
    pub like: Option<PathBuf>,
    /// How to bring rasters of another grid or CRS onto that. Without it they are refused.
    pub resample: Option<Resampling>,
    /// The layer of each vector input. It is needed if one has several.
    pub layer: Option<String>,
    /// An SQL condition that their features must meet.
    pub filter: Option<String>,
    /// The field that has the features' values. Without it they are 1, and other cells 0.
    pub attribute: Option<String>,
    /// GDAL's name for the outputs' format, such as `COG`. By default, their extensions choose.
    pub format: Option<String>,
    /// The format's creation options, as keys and values.
    pub creation_options: Vec<(String, String)>,
    /// The output's type. By default, each job's own choice.
    pub cell_type: Option<CellType>,
    /// The value that marks the output's missing cells.
    pub nodata: Option<Number>,
    /// Whether to replace outputs that exist.
    pub overwrite: bool,
    /// A PNG file in which to draw the result's first band too.
    pub preview: Option<PathBuf>,
    /// The colours of pictures.
    pub colormap: Option<Colormap>,
    /// The values at the two ends of the colours. By default, the least and the greatest.
    pub range: Option<(f32, f32)>,
}

/// Which bands of an input to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bands {
    /// The one with this number, counted from 1.
    One(usize),
    /// Each that holds data.
    All,
}
