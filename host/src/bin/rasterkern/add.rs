//! `rasterkern add`.

use std::ffi::OsString;

use rasterkern::jobs::{AddJob, AddSummary, Extent};
use rasterkern::{Error, Overflow, Result};
use serde_json::json;

use rasterkern::cli::common::{Common, Output, extent, overflow};
use rasterkern::cli::console::Console;

/// Add rasters and numbers, cell by cell
///
/// The sum is true: its type is the narrowest that holds every possible result, and a missing cell
/// stays missing.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  rasterkern add N44W072.hgt 1000 -o raised.tif
  rasterkern add ground.tif canopy.tif -2.5 -o surface.tif --co COMPRESS=DEFLATE
  rasterkern add rain_a.tif rain_b.tif --extent union --skip-nodata -o total.tif")]
pub(super) struct Arguments {
    /// Two or more rasters or numbers, at least one of them a raster
    #[arg(value_name = "OPERAND", required = true, value_hint = clap::ValueHint::FilePath)]
    pub operands: Vec<OsString>,
    #[command(flatten)]
    pub output: Output,
    /// What becomes of a sum that does not fit --ot, or that equals its nodata
    #[arg(long, value_name = "HOW", default_value = "error", value_parser = overflow())]
    overflow: Overflow,
    /// Add what is there: a cell is missing only where it is missing in every raster
    #[arg(long)]
    skip_nodata: bool,
    /// The ground to cover, for rasters whose cells line up
    #[arg(long, value_name = "WHICH", default_value = "same", value_parser = extent())]
    extent: Extent,
    #[command(flatten)]
    pub common: Common,
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    if arguments.operands.len() == 1 {
        let (value, remedy) = ("1".into(), "give something to add".into());
        return Err(Error::InvalidArgument { name: "number of operands", value, remedy });
    }
    // A file that is named like a number is written `./1000`.
    let number = |operand: &OsString| operand.to_str()?.trim().parse().ok();
    let rasters = arguments.operands.iter().filter(|operand| number(operand).is_none());
    let mut job = AddJob::new(rasters, arguments.output.path);
    job.constants = arguments.operands.iter().filter_map(number).collect();
    job.overflow = arguments.overflow;
    job.skip_nodata = arguments.skip_nodata;
    job.extent = arguments.extent;
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let AddSummary { bands, cell_type, nodata, overflowed_cells, .. } = report.summary;
    let nodata = nodata.map(|nodata| nodata.to_string());
    let summary = format!("{cell_type}, nodata {}", nodata.as_deref().unwrap_or("none"));
    let fields = json!({
        "bands": bands,
        "type": cell_type.to_string(),
        "nodata": nodata,
        "overflowed_cells": overflowed_cells,
    });
    console.conclude(&report, &summary, fields)
}
