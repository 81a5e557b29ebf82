//! `rasterkern slope`, `aspect` and `hillshade`.

use std::path::PathBuf;

use rasterkern::Result;
use rasterkern::cli::common::{Common, Output, Units};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::{finite, positive_metres};
use rasterkern::jobs::{AspectJob, HillshadeJob, Report, SlopeJob, TerrainSummary};
use serde_json::json;

/// Measure the steepness of each cell, in degrees
///
/// By Horn's method, as gdaldem does. A grid in degrees needs no scale, and cells at a border or beside
/// a void get a value.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern slope N44W072.hgt -o slope.tif --preview slope.png
  rasterkern slope lidar.tif --percent --z-scale 0.3048 -o grade.tif")]
pub(super) struct Slope {
    #[command(flatten)]
    pub model: Model,
    /// Give the rise in percent
    #[arg(long)]
    percent: bool,
    #[command(flatten)]
    heights: Heights,
    #[command(flatten)]
    pub common: Common,
}

/// Find which way each cell faces, in degrees clockwise from north
///
/// That is the bearing of the way down, by Horn's method. Level cells have none, and are missing.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern aspect N44W072.hgt -o aspect.tif")]
pub(super) struct Aspect {
    #[command(flatten)]
    pub model: Model,
    #[command(flatten)]
    pub common: Common,
}

/// Shade the relief, in grey levels from 1 to 255
///
/// By Horn's method, as gdaldem does. Missing cells are 0, and nothing casts a shadow.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern hillshade N44W072.hgt -o shade.tif
  rasterkern hillshade N44W072.hgt --azimuth 270 --altitude 20 --z-factor 2 -o evening.png")]
pub(super) struct Hillshade {
    #[command(flatten)]
    pub model: Model,
    /// Where the light is, in degrees clockwise from north
    #[arg(long, value_name = "DEGREES", value_parser = finite, default_value = "315")]
    azimuth: f64,
    /// Its height above the horizon
    #[arg(long, value_name = "DEGREES", value_parser = finite, default_value = "45")]
    altitude: f64,
    /// Exaggerate the relief by this factor
    #[arg(long, value_name = "F", value_parser = finite, default_value = "1")]
    z_factor: f64,
    #[command(flatten)]
    heights: Heights,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, clap::Args)]
pub(super) struct Model {
    /// The elevation model
    #[arg(value_name = "DEM")]
    pub input: PathBuf,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    units: Units,
}

#[derive(Clone, clap::Args)]
struct Heights {
    /// Metres in one unit of DEM's values, such as 0.3048 for feet [default: as DEM says, or its CRS's unit]
    #[arg(long, value_name = "M", value_parser = positive_metres)]
    z_scale: Option<f64>,
}

pub(super) fn slope(
    Slope { model, percent, heights, common }: Slope,
    console: &mut Console,
) -> Result<()> {
    let mut job = SlopeJob::new(model.input, model.output.path);
    (job.percent, job.z_scale) = (percent, heights.z_scale);
    (job.units, job.options) = (model.units.into(), common.into());
    conclude(job.run(|event| console.hear(event))?, console)
}

pub(super) fn aspect(Aspect { model, common }: Aspect, console: &mut Console) -> Result<()> {
    let mut job = AspectJob::new(model.input, model.output.path);
    (job.units, job.options) = (model.units.into(), common.into());
    conclude(job.run(|event| console.hear(event))?, console)
}

pub(super) fn hillshade(arguments: Hillshade, console: &mut Console) -> Result<()> {
    let Hillshade { model, azimuth, altitude, z_factor, heights, common } = arguments;
    let mut job = HillshadeJob::new(model.input, model.output.path);
    (job.shading.azimuth, job.shading.altitude, job.shading.z_factor) =
        (azimuth, altitude, z_factor);
    (job.units, job.z_scale, job.options) = (model.units.into(), heights.z_scale, common.into());
    conclude(job.run(|event| console.hear(event))?, console)
}

fn conclude(report: Report<TerrainSummary>, console: &mut Console) -> Result<()> {
    let units = report.summary.units;
    console.conclude(&report, &format!("in {units}"), json!({ "units": units }))
}
