//! `rasterkern cost`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgGroup;
use rasterkern::jobs::{CostJob, CostSummary, Friction, Place, Places};
use rasterkern::{CostMethod, Error, Point, Result, Travel};
use serde_json::json;

use rasterkern::cli::common::{Common, Output, Units};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::{finite, pair, positive_metres, seconds};

/// Accumulate the least cost of travel from any source, and find the cheapest paths
///
/// Friction is the cost of a metre. Barriers, and cells without a friction, cannot be entered. Cells
/// that are not reached are missing.
#[derive(Clone, clap::Args)]
#[command(
    group(ArgGroup::new("start").required(true)),
    group(ArgGroup::new("end").requires("lines")),
    after_help = "Examples:
  rasterkern cost minutes_a_metre.tif --sources clinics.gpkg -o minutes.tif
  rasterkern cost 1 --barriers land.tif --from-lonlat -124.5,48.4 -o by_water.tif
  rasterkern cost price.tif --from 500100,4899000 --to 512000,4890000 --path cable.gpkg -o cost.tif
  rasterkern cost 1 --elevation dem.tif --walk --towards --sources huts.geojson -o seconds.tif"
)]
pub(super) struct Arguments {
    /// The cost of a metre: a raster, or a number
    #[arg(value_name = "FRICTION")]
    pub friction: OsString,
    #[command(flatten)]
    pub output: Output,
    /// A vector file of sources, or a raster whose cells that are neither 0 nor missing are
    #[arg(long, value_name = "FILE", group = "start")]
    pub sources: Option<PathBuf>,
    /// A source in the raster's CRS; repeat it for more
    #[arg(long, value_name = "X,Y", value_parser = pair, group = "start")]
    from: Vec<Point>,
    /// Likewise, in degrees on the raster's own datum
    #[arg(long, value_name = "LON,LAT", value_parser = pair, group = "start")]
    from_lonlat: Vec<Point>,
    /// Likewise, as a cell counted from 0
    #[arg(long, value_name = "COL,ROW", value_parser = pair, group = "start")]
    from_cell: Vec<Point>,
    /// Which ways there are
    #[arg(long, value_enum, default_value_t = Method::Smooth)]
    method: Method,
    /// A vector file or raster of cells that cannot be entered
    #[arg(long, value_name = "FILE")]
    pub barriers: Option<PathBuf>,
    /// Leave cells missing that cost more than this; with --walk, also a time such as 30min
    #[arg(long, value_name = "C", value_parser = limit)]
    max_cost: Option<Limit>,
    /// Measure lengths along the surface of this raster
    #[arg(long, value_name = "DEM")]
    pub elevation: Option<PathBuf>,
    /// Metres in one unit of its values [default: as DEM says, or its CRS's unit]
    #[arg(long, value_name = "M", value_parser = positive_metres, requires = "elevation")]
    z_scale: Option<f64>,
    /// Count seconds of walking, by Tobler's function, in place of metres
    #[arg(long, requires = "elevation")]
    walk: bool,
    /// Walk towards the sources, and not away from them
    #[arg(long, requires = "walk")]
    towards: bool,
    #[command(flatten)]
    units: Units,
    /// Also write the cheapest source's value to this raster
    #[arg(long, value_name = "FILE")]
    pub nearest_value: Option<PathBuf>,
    /// Also write the bearing to set out on towards it, in degrees clockwise from north
    #[arg(long, value_name = "FILE")]
    pub direction: Option<PathBuf>,
    /// A destination in the raster's CRS, which may be repeated; or one vector file of points
    #[arg(long, value_name = "X,Y|FILE", group = "end")]
    pub to: Vec<OsString>,
    /// A destination in degrees on the raster's own datum
    #[arg(long, value_name = "LON,LAT", value_parser = pair, group = "end")]
    to_lonlat: Vec<Point>,
    /// A destination as a cell counted from 0
    #[arg(long, value_name = "COL,ROW", value_parser = pair, group = "end")]
    to_cell: Vec<Point>,
    /// Write the cheapest path from each destination to this .gpkg, .geojson or .fgb file
    #[arg(long = "path", value_name = "FILE", requires = "end")]
    pub lines: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Any direction
    Smooth,
    /// Steps to the eight neighbours, as in r.cost
    Graph,
}

fn listed(points: Vec<Point>, degrees: Vec<Point>, cells: Vec<Point>) -> Places {
    let places = points.into_iter().map(Place::Point).chain(degrees.into_iter().map(Place::LonLat));
    Places::List(places.chain(cells.into_iter().map(Place::Cell)).collect())
}

#[derive(Clone, Copy)]
enum Limit {
    Cost(f64),
    Seconds(f64),
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let time = || seconds(text).ok().filter(|it| it.is_finite()).map(Limit::Seconds);
    finite(text)
        .ok()
        .map(Limit::Cost)
        .or_else(time)
        .ok_or("expected a number, or a time such as 30min")
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let friction = match arguments.friction.to_str().and_then(|word| word.trim().parse().ok()) {
        Some(number) => Friction::Uniform(number),
        None => Friction::File(arguments.friction.into()),
    };
    let sources = arguments.sources.map_or_else(
        || listed(arguments.from, arguments.from_lonlat, arguments.from_cell),
        Places::File,
    );
    let points: Option<Vec<_>> =
        arguments.to.iter().map(|word| pair(word.to_str()?).ok()).collect();
    let destinations = match (points, &arguments.to[..]) {
        (Some(points), _) => listed(points, arguments.to_lonlat, arguments.to_cell),
        (None, [file]) => Places::File(file.into()),
        (None, all) => {
            let (value, remedy) = (
                all.join(" and ".as_ref()).display().to_string(),
                "give pairs of numbers, or one file".into(),
            );
            return Err(Error::InvalidArgument { name: "destinations", value, remedy });
        }
    };
    let mut job = CostJob::new(friction, sources, arguments.output.path);
    job.method = match arguments.method {
        Method::Smooth => CostMethod::Smooth,
        Method::Graph => CostMethod::Graph,
    };
    job.travel = match (arguments.walk, arguments.towards) {
        (false, _) => Travel::Length,
        (true, false) => Travel::WalkAway,
        (true, true) => Travel::WalkTowards,
    };
    job.barriers = arguments.barriers;
    job.max_cost = match arguments.max_cost {
        Some(Limit::Seconds(time)) if !arguments.walk => {
            let remedy = "costs are seconds only with --walk; give a plain number".into();
            return Err(Error::InvalidArgument {
                name: "greatest cost",
                value: format!("{time} s"),
                remedy,
            });
        }
        limit => limit.map(|(Limit::Cost(cost) | Limit::Seconds(cost))| cost),
    };
    job.elevation = arguments.elevation;
    job.z_scale = arguments.z_scale;
    job.units = arguments.units.into();
    job.nearest_value = arguments.nearest_value;
    job.direction = arguments.direction;
    job.paths = arguments.lines.map(|path| (destinations, path));
    job.options = arguments.common.into();

    let report = job.run(|event| console.hear(event))?;
    let CostSummary { reached, paths, strips, .. } = report.summary;
    let summary = format!(
        "{reached} reached{}",
        if job.paths.is_some() { format!(", {paths} path(s)") } else { String::new() }
    );
    console.conclude(
        &report,
        &summary,
        json!({ "reached_cells": reached, "paths": paths, "strips": strips }),
    )
}
