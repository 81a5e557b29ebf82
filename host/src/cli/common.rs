//! The options that every command with an output has.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::jobs::{self, Bands, Colormap, DeviceChoice, Extent, JobOptions, Resampling};
use crate::{CellType, Number, Overflow};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::quantity::positive_metres;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// auto, cpu, gpu or gpu:N. auto takes whichever finishes sooner; gpu never falls back
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// GDAL's name for the output's format, such as COG [default: by the extension]
    #[arg(long, value_name = "NAME")]
    format: Option<String>,
    /// A creation option of the format, such as COMPRESS=DEFLATE; may be repeated
    #[arg(long = "co", value_name = "KEY=VALUE", value_parser = creation_option)]
    creation_options: Vec<(String, String)>,
    /// The output's type: Byte, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64, Float32 or Float64
    #[arg(long = "ot", value_name = "TYPE", value_parser = cell_type)]
    cell_type: Option<CellType>,
    /// The value that marks the output's missing cells
    #[arg(long, value_name = "V")]
    nodata: Option<Number>,
    /// A stored value that marks missing cells, though the input does not declare it
    #[arg(long, value_name = "V")]
    input_nodata: Option<Number>,
    /// The CRS of inputs that declare none, such as EPSG:32633
    #[arg(long, value_name = "CRS")]
    input_crs: Option<String>,
    /// A raster whose grid to compute on [default: the first input that is one]
    #[arg(long, value_name = "FILE")]
    pub like: Option<PathBuf>,
    /// Let in rasters of another grid or CRS, by this method
    #[arg(long, value_name = "HOW", value_parser = resampling())]
    resample: Option<Resampling>,
    /// The layer of a vector input that has several
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// Take only the features that meet this condition, such as "kind = 'paved'"
    #[arg(long = "where", value_name = "SQL")]
    filter: Option<String>,
    /// The field that has the features' values [default: 1 on a feature, and 0 elsewhere]
    #[arg(long, value_name = "FIELD")]
    attribute: Option<String>,
    /// The band to read, from 1, or all that hold data [default: all for add and calc, otherwise 1]
    #[arg(long, value_name = "N|all", value_parser = bands)]
    band: Option<Bands>,
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
    /// The most memory to use for cells, on the host and on the GPU, such as 256M or 4G
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    pub memory: Option<u64>,
    /// The most cores to use [default: all]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Also draw the result as a PNG picture, with missing cells transparent
    #[arg(long, value_name = "FILE.png")]
    pub preview: Option<PathBuf>,
    /// The colours of pictures [default: viridis; blue-red for the built-in heat scene]
    #[arg(long, value_name = "NAME", value_parser = colormap())]
    colormap: Option<Colormap>,
    /// The values at the two ends of the colours [default: the least and the greatest]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range)]
    range: Option<(f32, f32)>,
    /// Print a report as JSON on standard output
    #[arg(long)]
    // `main` looks for it among the words, so that wrong usage is reported too.
    json: bool,
    /// Show no progress, notes or summary
    #[arg(long, short)]
    pub quiet: bool,
}

impl From<Common> for JobOptions {
    fn from(common: Common) -> Self {
        let mut options = Self::default();
        (options.device, options.memory, options.threads) =
            (common.device, common.memory, common.threads);
        (options.band, options.input_nodata, options.input_crs) =
            (common.band, common.input_nodata, common.input_crs);
        (options.like, options.resample) = (common.like, common.resample);
        (options.layer, options.filter, options.attribute) =
            (common.layer, common.filter, common.attribute);
        (options.format, options.creation_options) = (common.format, common.creation_options);
        (options.cell_type, options.nodata, options.overwrite) =
            (common.cell_type, common.nodata, common.overwrite);
        (options.preview, options.colormap, options.range) =
            (common.preview, common.colormap, common.range);
        options
    }
}

/// The `-o` of a command that must have one.
#[derive(Clone, clap::Args)]
pub struct Output {
    /// The raster to write
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    pub path: PathBuf,
}

#[derive(Clone, clap::Args)]
pub struct Units {
    /// Measure on the ground, or count cells
    #[arg(long, value_enum, default_value_t, value_name = "UNIT")]
    units: Unit,
    /// Take cells as squares of this many metres, whatever the file says
    #[arg(long, value_name = "M", value_parser = positive_metres, conflicts_with = "units")]
    cell_size: Option<f64>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Unit {
    /// Metres; without a CRS, the geotransform's own unit
    #[default]
    #[value(alias = "meters")]
    Metres,
    /// Cells, as squares of side 1
    Cells,
}

impl From<Units> for jobs::Units {
    fn from(Units { units, cell_size }: Units) -> Self {
        match units {
            Unit::Metres => cell_size.map_or(Self::Metres, Self::CellSize),
            Unit::Cells => Self::Cells,
        }
    }
}

pub fn overflow() -> impl TypedValueParser<Value = Overflow> {
    PossibleValuesParser::new(["error", "saturate", "wrap"]).map(|word| match &*word {
        "saturate" => Overflow::Saturate,
        "wrap" => Overflow::Wrap,
        _ => Overflow::Error,
    })
}

pub fn extent() -> impl TypedValueParser<Value = Extent> {
    PossibleValuesParser::new(["same", "intersect", "union"]).map(|word| match &*word {
        "intersect" => Extent::Intersect,
        "union" => Extent::Union,
        _ => Extent::Same,
    })
}

fn resampling() -> impl TypedValueParser<Value = Resampling> {
    let nearest = PossibleValue::new("nearest").alias("near");
    let others = ["bilinear", "cubic", "average", "mode"].map(PossibleValue::new);
    PossibleValuesParser::new([nearest].into_iter().chain(others)).map(|word| match &*word {
        "bilinear" => Resampling::Bilinear,
        "cubic" => Resampling::Cubic,
        "average" => Resampling::Average,
        "mode" => Resampling::Mode,
        _ => Resampling::Nearest,
    })
}

fn colormap() -> impl TypedValueParser<Value = Colormap> {
    PossibleValuesParser::new(Colormap::ALL.iter().map(|(name, _)| name)).try_map(|word| {
        let named = Colormap::ALL.iter().find(|(name, _)| *name == word);
        named.map(|&(_, colormap)| colormap).ok_or("no such colour map")
    })
}

fn range(text: &str) -> Result<(f32, f32), &'static str> {
    let numbers = text
        .split_once(',')
        .and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    numbers.ok_or("expected a number, a comma and a greater number, such as -10,35")
}

fn bands(text: &str) -> Result<Bands, &'static str> {
    match text.parse::<NonZeroUsize>() {
        Ok(number) => Ok(Bands::One(number.get())),
        Err(_) if text == "all" => Ok(Bands::All),
        Err(_) => Err("expected a band's number, counted from 1, or all"),
    }
}

fn creation_option(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').ok_or("expected KEY=VALUE, such as COMPRESS=DEFLATE")?;
    Ok((key.into(), value.into()))
}

fn cell_type(text: &str) -> Result<CellType, String> {
    let text = if text.eq_ignore_ascii_case("UInt8") { "Byte" } else { text };
    let names = CellType::ALL.map(|cell_type| cell_type.to_string());
    let index = names.iter().position(|name| name.eq_ignore_ascii_case(text));
    index
        .map(|index| CellType::ALL[index])
        .ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

/// K, M, G and T count in 1024s, as they do for `ulimit` and GDAL's cache.
fn memory(text: &str) -> Result<u64, &'static str> {
    let binary = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']) { "iB" } else { "" };
    let bytes =
        format!("{text}{binary}").parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    bytes.filter(|&bytes| bytes > 0).ok_or("expected a size such as 256M or 4G")
}
