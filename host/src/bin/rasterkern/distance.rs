//! `rasterkern distance`.

use std::path::PathBuf;

use rasterkern::jobs::{DistanceJob, DistanceSummary, Place, Slant};
use rasterkern::{Point, Result};
use serde_json::json;

use rasterkern::cli::common::{Common, Output, Units};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::{metres, pair, positive_metres};

/// Measure from one origin to every cell
///
/// Distances run between cell centres, in metres: along the ellipsoid for longitude and latitude, and
/// on the map for a projection. The origin is the centre cell unless you name another place, which
/// may lie outside the raster.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern distance N44W072.hgt -o metres.tif
  rasterkern distance N44W072.hgt --from-lonlat -71.3033,44.2706 --slant --height 30 -o range.tif
  rasterkern distance scan.png --from-cell 0,0 --units cells -o cells.tif")]
pub(super) struct Arguments {
    /// The raster whose grid to measure
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    #[command(flatten)]
    pub output: Output,
    /// The origin, in the raster's CRS
    #[arg(long, value_name = "X,Y", value_parser = pair, group = "origin")]
    from: Option<Point>,
    /// The origin, in degrees on the raster's own datum
    #[arg(long, value_name = "LON,LAT", value_parser = pair, group = "origin")]
    from_lonlat: Option<Point>,
    /// The origin, as a cell counted from 0
    #[arg(long, value_name = "COL,ROW", value_parser = pair, group = "origin")]
    from_cell: Option<Point>,
    #[command(flatten)]
    units: Units,
    /// Leave the input's missing cells missing
    #[arg(long)]
    keep_nodata: bool,
    /// Measure the straight line in space, with IN as elevations
    #[arg(long)]
    slant: bool,
    /// For --slant: metres from the ground up to the origin [default: 0]
    #[arg(long, value_name = "M", value_parser = metres, requires = "slant")]
    height: Option<f64>,
    /// For --slant: the origin's own elevation in metres, in place of the ground's and --height
    #[arg(long, value_name = "M", value_parser = metres, requires = "slant", conflicts_with = "height")]
    origin_elevation: Option<f64>,
    /// For --slant: metres in one unit of IN's values, such as 0.3048 for feet [default: as IN says, or 1]
    #[arg(long, value_name = "M", value_parser = positive_metres, requires = "slant")]
    z_scale: Option<f64>,
    #[command(flatten)]
    pub common: Common,
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let mut job = DistanceJob::new(arguments.input, arguments.output.path);
    job.from = (arguments.from.map(Place::Point))
        .or(arguments.from_lonlat.map(Place::LonLat))
        .or(arguments.from_cell.map(Place::Cell))
        .unwrap_or_default();
    job.units = arguments.units.into();
    job.keep_nodata = arguments.keep_nodata;
    if arguments.slant {
        let slant = job.slant.insert(Slant::default());
        slant.height = arguments.height.unwrap_or(0.0);
        slant.origin_elevation = arguments.origin_elevation;
        slant.z_scale = arguments.z_scale;
    }
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let DistanceSummary { units, column, row, .. } = report.summary;
    let rounded = |cells: f64| (cells * 100.0).round() / 100.0 + 0.0;
    let summary = format!("{units} from column {}, row {}", rounded(column), rounded(row));
    console.conclude(
        &report,
        &summary,
        json!({ "units": units, "origin": { "column": column, "row": row } }),
    )
}
