//! `rasterkern proximity`.

use std::path::PathBuf;

use rasterkern::jobs::{Length, ProximityJob, ProximitySummary};
use rasterkern::{Number, Result};
use serde_json::json;

use rasterkern::cli::common::{Common, Output, Units};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::finite;

/// Measure from every cell to its nearest target
///
/// Targets are the cells that are neither zero nor missing. Distances are exact, and run between cell
/// centres, in metres: along the ellipsoid for longitude and latitude, and on the map for a projection.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern proximity roads.tif -o metres.tif
  rasterkern proximity roads.gpkg --like dem.tif --where \"kind = 'paved'\" -o metres.tif
  rasterkern proximity dem.tif --targets \"a > 2000\" -o metres.tif
  rasterkern proximity N48W125.hgt --target-values 0 --keep-nodata -o coast.tif
  rasterkern proximity rivers.tif --max-distance 200 --fixed-value 1 --ot Byte -o buffer.tif
  rasterkern proximity wells.tif -o metres.tif --nearest-value well.tif --direction bearing.tif")]
pub(super) struct Arguments {
    /// The raster that holds the targets, or a vector file of them with --like
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    #[command(flatten)]
    pub output: Output,
    /// The values that are targets, which may include nodata [default: all but 0 and nodata]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = |text: &str| text.trim().parse::<Number>())]
    target_values: Vec<Number>,
    /// A test that picks the targets, such as "a > 2000", in the language of calc
    #[arg(long, value_name = "EXPR", conflicts_with = "target_values", allow_hyphen_values = true)]
    targets: Option<String>,
    #[command(flatten)]
    units: Units,
    /// Leave cells missing that are farther than this from any target, such as 500 or 2km
    #[arg(long, value_name = "D")]
    max_distance: Option<Length>,
    /// Write this in place of every distance above zero
    #[arg(long, value_name = "V", value_parser = finite)]
    fixed_value: Option<f64>,
    /// Leave the input's missing cells missing
    #[arg(long)]
    keep_nodata: bool,
    /// Also write the nearest target's value to this raster
    #[arg(long, value_name = "FILE")]
    pub nearest_value: Option<PathBuf>,
    /// Also write the bearing to the nearest target, in degrees clockwise from north
    #[arg(long, value_name = "FILE")]
    pub direction: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let mut job = ProximityJob::new(arguments.input, arguments.output.path);
    job.target_values = arguments.target_values;
    job.targets = arguments.targets.as_deref().map(str::parse).transpose()?;
    job.units = arguments.units.into();
    job.max_distance = arguments.max_distance;
    job.fixed_value = arguments.fixed_value;
    job.keep_nodata = arguments.keep_nodata;
    job.nearest_value = arguments.nearest_value;
    job.direction = arguments.direction;
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let ProximitySummary { units, windows, .. } = report.summary;
    let summary = format!("{units} to the nearest target");
    console.conclude(&report, &summary, json!({ "units": units, "windows": windows }))
}
