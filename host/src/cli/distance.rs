//! `rasterkern distance`.

use std::path::PathBuf;

use glam::DVec2;
use serde_json::json;

use super::choice::Cost;
use super::common::{Common, Output};
use super::job::{Job, Outcome};
use super::units::{Units, about, finite, positive};
use crate::files::{Sink, Source, warn};
use crate::ops::distance::Ruler;
use crate::stream::{Lane, Plan, Transfer};
use crate::window::Window;
use crate::{Device, DistanceOptions, Error, Origin, Point, Result, Size, Surface, cpu};

/// Cells a second on one core and on a GPU. See docs/performance.md.
const PLANAR_RATES: [f64; 2] = [2e9, 750e9];
const GEODESIC_RATES: [f64; 2] = [0.2e9, 50e9];

/// Measure from one origin to every cell
///
/// Distances run between cell centres, in metres: along the ellipsoid for longitude and latitude, and
/// on the map for a projection. The origin is the centre cell unless you name another place, which
/// may lie outside the raster.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rasterkern distance N44W072.hgt -o metres.tif
  rasterkern distance N44W072.hgt --from-lonlat -71.3033,44.2706 --slant --height 30 -o range.tif
  rasterkern distance scan.png --from-cell 0,0 --units cells -o cells.tif")]
pub(super) struct Arguments {
    /// The raster whose grid to measure
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[command(flatten)]
    output: Output,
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
    #[arg(long, value_name = "M", value_parser = finite, requires = "slant")]
    height: Option<f64>,
    /// For --slant: the origin's own elevation in metres, in place of the ground's and --height
    #[arg(long, value_name = "M", value_parser = finite, requires = "slant", conflicts_with = "height")]
    origin_elevation: Option<f64>,
    /// For --slant: metres in one unit of IN's values, such as 0.3048 for feet [default: 1]
    #[arg(long, value_name = "M", value_parser = positive, requires = "slant")]
    z_scale: Option<f64>,
    #[command(flatten)]
    common: Common,
}

fn pair(text: &str) -> Result<Point, &'static str> {
    let numbers = text.split_once(',').map(|(x, y)| (finite(x), finite(y)));
    match numbers {
        Some((Ok(x), Ok(y))) => Ok(Point::new(x, y)),
        _ => Err("expected two numbers with a comma between them, such as -71.5,44.25"),
    }
}

/// What the input's cells are needed for.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Nothing,
    Missing,
    /// As elevations, in units of this many metres.
    Elevations(f64),
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    if arguments.slant && arguments.units.counts_cells() {
        let remedy = "--slant needs metres, like the elevations; use --cell-size";
        return Err(Error::argument("unit", "cells", remedy));
    }
    let job = Job::new("distance", arguments.common.clone())?;
    let destination = job.claim_raster(&arguments.output.path)?;
    let source = job.open(&arguments.input)?;
    let (size, band) = (source.size(), job.band());
    let stored = source.encoding(band)?;

    let geometry = arguments.units.geometry(&source);
    let cell = arguments.origin(&source)?;
    let origin = Origin::Cell { column: cell.x, row: cell.y };
    let elevation =
        arguments.slant.then(|| arguments.elevation(&source, band, cell)).transpose()?;
    let ruler = Ruler::new(size, &DistanceOptions { geometry, origin }, elevation)
        .map_err(about(&source))?;
    let input = match (arguments.slant, arguments.keep_nodata) {
        (true, _) => Use::Elevations(arguments.z_scale.unwrap_or(1.0)),
        (false, true) => Use::Missing,
        (false, false) => Use::Nothing,
    };

    let encoding = job.float_encoding(&destination, input != Use::Nothing)?;
    let mut sink = Sink::create(destination, source.georeference(), encoding, 1)?;
    // Beside the distances: the input as it is stored, its mask, and its values.
    let (sources, input_bytes) = match input {
        Use::Nothing => (&[][..], 0),
        _ => (&[&source][..], stored.cell_type.bytes() + 1 + size_of::<f32>()),
    };
    let plan = Plan::new(sources, &sink, size_of::<f32>() + input_bytes, job.memory())?;
    let is_planar = matches!(geometry.surface, Surface::Plane { .. });
    let [core_rate, gpu_rate] = if is_planar { PLANAR_RATES } else { GEODESIC_RATES };
    let crossings = 1 + u64::from(arguments.slant);
    let device = job.device(Cost {
        cpu_seconds: size.cells() as f64 / core_rate,
        gpu_seconds: size.cells() as f64 / gpu_rate,
        bus_bytes: (size.cells() as u64).saturating_mul(crossings * size_of::<f32>() as u64),
        gpu_bytes: plan.bytes,
    });

    job.stream(&plan, &device, &mut sink, || {
        let values = cpu::zeroed(if input == Use::Missing { plan.window.cells() } else { 0 })?;
        let cells = Transfer::new(plan.window.cells())?;
        Ok(DistanceLane { ruler: &ruler, source: &source, band, input, values, cells })
    })?;
    let units = arguments.units.name(&source);
    job.finish(Outcome {
        device: device.get()?,
        cells: size.cells(),
        rasters: vec![sink],
        others: Vec::new(),
        summary: format!("{units} from column {}, row {}", rounded(cell.x), rounded(cell.y)),
        fields: json!({ "units": units, "origin": { "column": cell.x, "row": cell.y } }),
    })
}

impl Arguments {
    /// The origin's column and row.
    fn origin(&self, source: &Source) -> Result<DVec2> {
        let point = match (self.from, self.from_lonlat) {
            (_, Some(degrees)) => Some(in_crs_of(source, degrees)?),
            (point, None) => point,
        };
        match (point, self.from_cell) {
            (Some(point), _) => Origin::Point(point)
                .cell(source.size(), source.georeference().geometry())
                .map_err(about(source)),
            (None, Some(cell)) => Ok(cell.vector()),
            (None, None) => Origin::Centre.cell(source.size(), crate::Geometry::planar(1.0, 1.0)),
        }
    }

    /// The origin's elevation in metres.
    fn elevation(&self, source: &Source, band: usize, origin: DVec2) -> Result<f64> {
        let path = source.path().display();
        if let Surface::Plane { metres_per_unit } = source.georeference().geometry().surface
            && metres_per_unit != 1.0
            && self.z_scale.is_none()
        {
            warn(format!(
                "The elevations of {path} are taken as metres, though its CRS has another unit. If \
                 they are in that unit, pass --z-scale {metres_per_unit:.7}."
            ));
        }
        if let Some(elevation) = self.origin_elevation {
            return Ok(elevation);
        }
        // An origin on the raster's outer edge belongs to the cell there.
        let last = DVec2::new(source.size().width as f64, source.size().height as f64) - 1.0;
        let cell = origin.round().clamp(DVec2::ZERO, last);
        let inside = (origin - cell).abs().max_element() <= 0.5;
        let mut ground = [f32::NAN];
        if inside {
            let (column, row, size) = (cell.x as usize, cell.y as usize, Size::new(1, 1));
            source.read_values(band, Window { column, row, size }, &mut ground)?;
        }
        if !ground[0].is_finite() {
            let place = if inside { "on a missing cell" } else { "outside the raster" };
            let cause = format!("it lies {place}; give its elevation with --origin-elevation");
            return Err(Error::data(format!("find the origin's elevation in {path}"), cause));
        }
        Ok(f64::from(scaled(ground[0], self.z_scale.unwrap_or(1.0))) + self.height.unwrap_or(0.0))
    }
}

fn rounded(cells: f64) -> f64 {
    (cells * 100.0).round() / 100.0 + 0.0
}

fn scaled(elevation: f32, metres_per_unit: f64) -> f32 {
    (f64::from(elevation) * metres_per_unit) as f32
}

/// A longitude and latitude, in the coordinates of `source`.
fn in_crs_of(source: &Source, degrees: Point) -> Result<Point> {
    if degrees.y.abs() > 90.0 {
        let remedy = "it lies from -90 to 90, and the longitude comes first";
        return Err(Error::argument("origin's latitude", degrees.y, remedy));
    }
    let georeference = source.georeference();
    let Some(crs) = georeference.crs.as_ref().filter(|_| georeference.transform.is_some()) else {
        let action = format!("find a longitude and latitude in {}", source.path().display());
        return Err(Error::data(action, "it has no CRS or no position; use --from or --from-cell"));
    };
    let in_units_of = |surface| match surface {
        Surface::Ellipsoid { degrees_per_unit: unit, .. } => {
            Some(Point::new(degrees.x / unit, degrees.y / unit))
        }
        Surface::Plane { .. } => None,
    };
    if let Some(point) = in_units_of(crs.surface) {
        return Ok(point);
    }
    let globe = crs.globe()?;
    let point = globe.convert(in_units_of(globe.surface).unwrap_or(degrees), crs)?.vector();

    // A map that runs on past its projection's seam shows each place there a whole turn away from where
    // the projection puts it. A corner's trip to the globe and back finds that turn.
    let round_trip = |at: DVec2| {
        let back =
            crs.convert(Point::new(at.x, at.y), &globe).and_then(|place| globe.convert(place, crs));
        back.ok().map(Point::vector)
    };
    let to_map = georeference.geometry().transform.affine();
    let extent = DVec2::new(source.size().width as f64, source.size().height as f64);
    let corners = [DVec2::ZERO, extent].map(|corner| to_map.transform_point2(corner));
    let turned =
        corners.into_iter().filter_map(|corner| Some(point + corner - round_trip(corner)?));
    let is_same_place = |at: &DVec2| {
        at.distance(point) > 1.0 && round_trip(*at).is_some_and(|back| back.distance(point) < 1e-3)
    };
    let middle = corners[0].midpoint(corners[1]);
    let nearer = |a: DVec2, b: DVec2| if b.distance(middle) < a.distance(middle) { b } else { a };
    let nearest = turned.filter(is_same_place).fold(point, nearer);
    Ok(Point::new(nearest.x, nearest.y))
}

struct DistanceLane<'a> {
    ruler: &'a Ruler,
    source: &'a Source,
    band: usize,
    input: Use,
    /// The input, where only its missing cells matter.
    values: Vec<f32>,
    cells: Transfer<f32>,
}

impl Lane for DistanceLane<'_> {
    fn read(&mut self, window: Window) -> Result<()> {
        match self.input {
            Use::Nothing => Ok(()),
            Use::Missing => self.source.read_values(self.band, window, &mut self.values),
            Use::Elevations(metres_per_unit) => {
                let cells = &mut self.cells.host_mut()?[..window.size.cells()];
                self.source.read_values(self.band, window, cells)?;
                cells.iter_mut().for_each(|cell| *cell = scaled(*cell, metres_per_unit));
                Ok(())
            }
        }
    }

    fn compute(&mut self, window: Window, device: &Device) -> Result<()> {
        let len = window.size.cells();
        if let Use::Elevations(_) = self.input {
            self.cells.upload(device, len)?;
        }
        self.ruler.measure(window, self.cells.on(device)?)?;
        self.cells.download(len)?;
        for (cell, value) in self.cells.host_mut()?.iter_mut().zip(&self.values) {
            *cell = if value.is_nan() { f32::NAN } else { *cell };
        }
        Ok(())
    }

    fn write(&mut self, window: Window, sink: &mut Sink) -> Result<()> {
        sink.write_values(window, &self.cells.host()?[..window.size.cells()])
    }
}
