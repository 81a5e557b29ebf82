//! `rasterkern calc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use rasterkern::cli::common::{Common, Output, Units, extent, overflow};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::positive_metres;
use rasterkern::jobs::{CalcJob, CalcSummary, Extent};
use rasterkern::{Expression, Overflow, Result};
use serde_json::json;

/// Evaluate an expression of rasters and numbers, cell by cell
///
/// Integers never wrap, / never truncates, and a missing cell stays missing. The result's type is the
/// narrowest that holds every possible value.
#[derive(Clone, clap::Args)]
#[command(after_help = "The language:
  + - * / // % ^        < <= == != >= >        and or not        c ? a : b
  a[2] is band 2, a[-1, 0] the cell one row up, and t = a - b; t * t names a part
  if isnull null coalesce isin abs min max clamp round floor ceil
  sqrt exp log log2 log10 pow hypot sin cos tan asin acos atan atan2 degrees radians
  bitand bitor bitxor shift slope aspect x y row col area

Examples:
  rasterkern calc \"(nir - red) / (nir + red)\" nir=b5.tif red=b4.tif -o ndvi.tif
  rasterkern calc \"if(slope(dem) < 15 and far < 500, 1, null())\" dem=dem.tif far=far.tif -o sites.tif
  rasterkern calc \"dem - geoid\" dem=dem.tif geoid=egm96.tif --resample bilinear -o heights.tif")]
pub(super) struct Arguments {
    /// The expression, in quotes
    #[arg(value_name = "EXPR")]
    expression: String,
    /// A name in it, and its raster, vector file or number
    #[arg(value_name = "NAME=FILE", value_parser = OsStringValueParser::new().try_map(named))]
    pub inputs: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub output: Output,
    /// What becomes of a result that does not fit --ot, or that equals its nodata
    #[arg(long, value_name = "HOW", default_value = "error", value_parser = overflow())]
    overflow: Overflow,
    /// The ground to cover, for rasters whose cells line up
    #[arg(long, value_name = "WHICH", default_value = "same", value_parser = extent())]
    extent: Extent,
    #[command(flatten)]
    units: Units,
    /// Metres in one unit of the elevations of slope() [default: as the file says, or its CRS's unit]
    #[arg(long, value_name = "M", value_parser = positive_metres)]
    z_scale: Option<f64>,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    pub fn expression(&self) -> Result<Expression> {
        self.expression.trim_start().parse()
    }
}

fn named(word: OsString) -> Result<(String, PathBuf), &'static str> {
    let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    match (halves.next(), halves.next()) {
        (Some(name), Some(file)) if !file.is_empty() => {
            Ok((name.to_string_lossy().into(), file.into()))
        }
        _ => Err("expected a name, '=' and a file, as in a=dem.tif, after an expression in quotes"),
    }
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    // A file that is named like a number is written `./1000`.
    let number = |(name, word): &(String, PathBuf)| {
        Some((name.clone(), word.to_str()?.trim().parse().ok()?))
    };
    let files = arguments.inputs.iter().filter(|input| number(input).is_none()).cloned();
    let mut job = CalcJob::new(arguments.expression()?, files, arguments.output.path);
    job.constants = arguments.inputs.iter().filter_map(number).collect();
    (job.overflow, job.extent) = (arguments.overflow, arguments.extent);
    (job.units, job.z_scale) = (arguments.units.into(), arguments.z_scale);
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let CalcSummary { bands, cell_type, nodata, overflowed_cells, undefined_cells, .. } =
        report.summary;
    let nodata = nodata.map(|nodata| nodata.to_string());
    let summary = format!("{cell_type}, nodata {}", nodata.as_deref().unwrap_or("none"));
    let fields = json!({
        "bands": bands,
        "type": cell_type.to_string(),
        "nodata": nodata,
        "overflowed_cells": overflowed_cells,
        "undefined_cells": undefined_cells,
    });
    console.conclude(&report, &summary, fields)
}
