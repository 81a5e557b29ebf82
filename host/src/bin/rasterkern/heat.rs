//! `rasterkern heat`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::ArgGroup;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rasterkern::jobs::{Event, Flow, HeatJob, HeatSummary};
use rasterkern::{Precision, Result};
use serde_json::json;

use crate::frame_rates::FrameRates;
use crate::viewer::Viewer;
use rasterkern::cli::common::{Common, Units};
use rasterkern::cli::console::Console;
use rasterkern::cli::quantity::seconds;

/// Let heat diffuse through a raster, or through the built-in scene
///
/// One step is u += rate × (left + right + up + down − 4u). No heat crosses the border or enters a
/// missing cell.
#[derive(Clone, clap::Args)]
#[command(
    group = ArgGroup::new("result").args(["output", "animate", "view", "frames_to", "preview"]).required(true).multiple(true),
    group = ArgGroup::new("ground").args(["time", "steady"]),
    mut_arg("units", |units| units.requires("ground").conflicts_with_all(["steps", "rate"])),
    mut_arg("cell_size", |size| size.requires("ground").conflicts_with_all(["steps", "rate"])),
    after_help = "Examples:
  rasterkern heat --view
  rasterkern heat --animate scene.gif --frames 200 --frame-size 512
  rasterkern heat start.tif --sources heaters.tif --steps 5000 -o end.tif
  rasterkern heat N44W072.hgt --diffusivity 1e-9 --time 3e13 -o worn.tif
  rasterkern heat start.tif --diffusivity rock.tif --sources heaters.tif --steady -o settled.tif"
)]
pub(super) struct Arguments {
    /// The first temperatures [default: the built-in scene]
    #[arg(value_name = "IN")]
    pub input: Option<PathBuf>,
    /// The raster to write
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// A raster on the same grid, whose cells hold their value unless they are zero or missing
    #[arg(long, value_name = "FILE", requires = "input")]
    pub sources: Option<PathBuf>,
    /// Let a zero among the sources hold its cell at zero
    #[arg(long, requires = "sources")]
    zero_is_source: bool,
    /// How many steps to take: at most 1e10, and 1e17 over all cells [default: 90; with --animate or --frames-to 100 frames; with --view until it is closed]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// The rate of a step: above 0, and at most 0.25
    #[arg(long, value_name = "R", default_value = "0.25")]
    rate: f32,
    /// With --time or --steady, in place of steps and rate: square metres a second, on cells of their true size. A number, or a file with one for each cell
    #[arg(long, value_name = "M2_PER_S|FILE", requires = "ground", conflicts_with_all = ["steps", "rate"])]
    pub diffusivity: Option<PathBuf>,
    /// How long heat flows at --diffusivity: in seconds, or such as 90min, 3d or 1e6yr
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "diffusivity", conflicts_with_all = ["steps", "rate"])]
    time: Option<f64>,
    /// Solve for the state that heat settles in
    #[arg(long, conflicts_with_all = ["steps", "rate"])]
    steady: bool,
    /// Let the last column border on the first, as at the antimeridian of a global grid
    #[arg(long)]
    wrap: bool,
    /// The numbers to compute in. auto is f32 for steps; for a --time it is f64 unless f32 is sure to do
    #[arg(long, default_value = "auto", value_parser = precision())]
    precision: Precision,
    #[command(flatten)]
    units: Units,
    /// Record the run as a GIF or an animated PNG
    #[arg(long, value_name = "FILE.gif|.png", help_heading = "Watching")]
    pub animate: Option<PathBuf>,
    /// Show the run in a window. Space pauses it, and Esc ends it
    #[arg(long, help_heading = "Watching")]
    pub view: bool,
    /// Write the frames as data: a band for each, or in netCDF a step of time
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    pub frames_to: Option<PathBuf>,
    /// Draw the scale of colours beneath each frame
    #[arg(long, alias = "colourbar", help_heading = "Watching")]
    colorbar: bool,
    /// Write the step or the time beneath each frame
    #[arg(long, help_heading = "Watching")]
    clock: bool,
    /// How many frames the run has, at most 1e8. With --steps or --time, they share its steps
    #[arg(long, value_name = "N", help_heading = "Watching")]
    frames: Option<NonZeroU64>,
    /// Steps from one frame to the next [default: 90]
    #[arg(long, value_name = "N", help_heading = "Watching")]
    steps_per_frame: Option<NonZeroU64>,
    /// The most pixels along a side of a frame. A larger grid is scaled down by a whole factor
    #[arg(long, value_name = "PIXELS", default_value = "1024", help_heading = "Watching",
        value_parser = clap::value_parser!(u16).range(1..=8192))]
    frame_size: u16,
    #[command(flatten)]
    pub common: Common,
}

fn precision() -> impl TypedValueParser<Value = Precision> {
    PossibleValuesParser::new(["auto", "f32", "f64"]).map(|word| match word.as_str() {
        "f32" => Precision::F32,
        "f64" => Precision::F64,
        _ => Precision::Auto,
    })
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let mut job = HeatJob::scene();
    (job.input, job.output) = (arguments.input, arguments.output);
    (job.sources, job.zero_is_source) = (arguments.sources, arguments.zero_is_source);
    (job.steps, job.rate) = (arguments.steps, arguments.rate);
    job.diffusivity = arguments.diffusivity.as_ref().and_then(|word| word.to_str()?.parse().ok());
    job.diffusivity_file = arguments.diffusivity.filter(|_| job.diffusivity.is_none());
    (job.time, job.steady, job.wrap) = (arguments.time, arguments.steady, arguments.wrap);
    (job.frames_to, job.colorbar, job.clock) =
        (arguments.frames_to, arguments.colorbar, arguments.clock);
    (job.precision, job.units) = (arguments.precision, arguments.units.into());
    (job.animate, job.view, job.frame_size) =
        (arguments.animate, arguments.view, arguments.frame_size);
    (job.frames, job.steps_per_frame) = (arguments.frames, arguments.steps_per_frame);
    job.options = arguments.common.into();

    let (mut viewer, mut rates, mut failure) =
        (job.view.then(Viewer::default), FrameRates::default(), None);
    let report = job.run(|event| {
        let flow = match (&event, &mut viewer) {
            (Event::Frame(frame), Some(viewer)) => viewer.show(frame, &mut rates),
            (Event::Frame(frame), None) => {
                rates.count(frame.time);
                Ok(Flow::Continue)
            }
            (_, Some(viewer)) => viewer.refresh(),
            (_, None) => Ok(Flow::Continue),
        };
        console.hear(event);
        flow.map_err(|error| failure = Some(error)).unwrap_or(Flow::Cancel)
    });
    drop(viewer);
    let report = failure.map_or(report, Err)?;

    let HeatSummary { steps, precision, iterations, .. } = report.summary;
    let in_f64 = precision == Precision::F64;
    let mut summary = format!("{steps} step(s){}", if in_f64 { " of f64" } else { "" });
    let mut fields = json!({ "steps": steps, "precision": if in_f64 { "f64" } else { "f32" } });
    if job.steady {
        summary = format!("the steady state, in {iterations} iterations");
        fields["iterations"] = iterations.into();
    }
    if rates.frames() > 0 {
        summary += &format!(" in {} frame(s), {rates}", rates.frames());
        fields["frames"] = rates.frames().into();
        fields["frames_per_second"] = json!({ "current": rates.current(), "mean": rates.mean() });
    }
    console.conclude(&report, &summary, fields)
}
