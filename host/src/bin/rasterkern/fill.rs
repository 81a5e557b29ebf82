//! `rasterkern fill`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rasterkern::jobs::{FillJob, FillSummary, Length};
use rasterkern::{FillMethod, FillReport, Result};
use serde_json::json;

use rasterkern::cli::common::{Common, Output, Units};
use rasterkern::cli::console::Console;

/// Fill the voids in a raster, such as the holes in an elevation model
///
/// Valid cells and the data type stay as they are. A raster may be far larger than the memory, as
/// long as each void fits.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern fill N42E001.hgt.zip -o filled.tif --preview filled.png
  rasterkern fill mosaic.vrt --enclosed-only --memory 2G -o filled.tif --co COMPRESS=DEFLATE
  rasterkern fill rainfall.tif --method laplace --max-distance 5000 -o filled.tif
  rasterkern fill lidar.tif --from srtm.tif --resample cubic -o filled.tif")]
pub(super) struct Arguments {
    /// The raster with voids
    #[arg(value_name = "IN", value_hint = clap::ValueHint::FilePath)]
    pub input: PathBuf,
    #[command(flatten)]
    pub output: Output,
    /// A second model, whose shape the voids take, shifted to meet their rims. On another grid it needs --resample
    #[arg(long, value_name = "OTHER", value_hint = clap::ValueHint::FilePath)]
    pub from: Option<PathBuf>,
    /// smooth carries slopes into a void; laplace never leaves the range of the void's rim; nearest copies a cell, for class codes
    #[arg(long, default_value = "smooth", value_parser = method())]
    method: FillMethod,
    /// How far a cell may be from the exact surface, in the data's units [default: 0.01, or what the
    /// rounding of very large values allows]
    #[arg(long, value_name = "T")]
    tolerance: Option<f64>,
    /// Leave the voids that touch the border
    #[arg(long)]
    enclosed_only: bool,
    /// Leave the cells that are farther than this from data: in metres, or as --units and --cell-size say
    #[arg(long, value_name = "D")]
    max_distance: Option<Length>,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    pub common: Common,
}

fn method() -> impl TypedValueParser<Value = FillMethod> {
    PossibleValuesParser::new(["smooth", "laplace", "nearest"]).map(|word| match word.as_str() {
        "laplace" => FillMethod::Laplace,
        "nearest" => FillMethod::Nearest,
        _ => FillMethod::Smooth,
    })
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let mut job = FillJob::new(arguments.input, arguments.output.path);
    (job.from, job.method) = (arguments.from, arguments.method);
    job.tolerance = arguments.tolerance;
    job.enclosed_only = arguments.enclosed_only;
    job.max_distance = arguments.max_distance;
    job.units = arguments.units.into();
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let FillSummary { filled, cells_left: left, batches, .. } = report.summary;
    let FillReport { voids, cells, borrowed, iterations, residual, error, .. } = filled;
    let lent = job
        .from
        .iter()
        .map(|other| format!(" ({borrowed} from {})", other.display()))
        .collect::<String>();
    let solver = match job.method {
        FillMethod::Nearest => String::new(),
        _ => format!(
            "; {iterations} iterations, residual {residual:.1e}, estimated error {error:.1e}"
        ),
    };
    let summary = match cells + left {
        0 => "no voids, so a copy".into(),
        _ => format!("{voids} void(s), {cells} cells filled{lent}, {left} left{solver}"),
    };
    let fields = json!({
        "voids": voids,
        "cells_filled": cells,
        "cells_borrowed": borrowed,
        "cells_left": left,
        "iterations": iterations,
        "residual": residual,
        "estimated_error": error,
        "batches": batches,
    });
    console.conclude(&report, &summary, fields)
}
