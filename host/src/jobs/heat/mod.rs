//! Heat, from file to file.

mod input;
mod limits;
mod precision;
mod schedule;
mod show;

use std::num::NonZeroU64;
use std::path::PathBuf;

use self::input::Input;
use self::precision::Baseline;
use self::schedule::Schedule;
use self::show::Show;
use super::job::{Job, Outcome, Stage};
use super::{Event, Flow, JobOptions, Report, Units};
use crate::ops::heat::{check_steps, cost};
use crate::picture::{AnimationFormat, Colormap, Extremes, Range, Shrink, Style};
use crate::{CellType, Error, HeatOptions, HeatRun, HeatScene, Precision, Result, Size};

const STEPS: u64 = 90;
/// The length of a recording, unless another is given.
const RECORDED_FRAMES: u64 = 100;
const SCENE_STYLE: Style = Style {
    colormap: Colormap::BlueRed,
    range: Range { low: HeatScene::COLDEST, high: HeatScene::HOTTEST },
};

/// Lets heat diffuse through a raster, or through the built-in scene. The whole grid must fit the memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HeatJob {
    /// The first temperatures. Without any, it is the [`HeatScene`].
    pub input: Option<PathBuf>,
    /// The raster to write.
    pub output: Option<PathBuf>,
    /// A raster on the input's grid, whose cells hold their value unless they are zero or missing. Or a
    /// vector file, whose features hold theirs at any value of [`JobOptions::attribute`].
    pub sources: Option<PathBuf>,
    /// Let a zero among the sources hold its cell at zero.
    pub zero_is_source: bool,
    /// By default 90; with `animate`, 100 frames; with `view`, until [`Flow::Finish`].
    pub steps: Option<u64>,
    /// The rate of a step: above 0, and at most the default of 0.25.
    pub rate: f32,
    /// With `time`, in place of steps: square metres a second, on cells of their true size.
    pub diffusivity: Option<f64>,
    /// The seconds that heat flows at that diffusivity.
    pub time: Option<f64>,
    /// What the cells of such a run are measured in.
    pub units: Units,
    /// The numbers to compute in.
    pub precision: Precision,
    /// A GIF or an animated PNG in which to record the run.
    pub animate: Option<PathBuf>,
    /// Whether each [`Frame`](super::Frame) brings its pixels.
    pub view: bool,
    /// How many frames the run has. With `steps` or `time`, they share its steps.
    pub frames: Option<NonZeroU64>,
    /// Steps from one frame to the next. By default, 90.
    pub steps_per_frame: Option<NonZeroU64>,
    /// The most pixels along a side of a frame: from 1 to 8192, and by default 1024.
    pub frame_size: u16,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`HeatJob`] has run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HeatSummary {
    /// The steps that it took.
    pub steps: u64,
    /// [`Precision::F64`] if any band took it, and otherwise [`Precision::F32`].
    pub precision: Precision,
}

impl HeatJob {
    /// 90 steps at the greatest rate.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { input: Some(input.into()), output: Some(output.into()), ..Self::scene() }
    }

    /// The same for the built-in scene, with no output yet.
    pub fn scene() -> Self {
        Self {
            input: None,
            output: None,
            sources: None,
            zero_is_source: false,
            steps: None,
            rate: 0.25,
            diffusivity: None,
            time: None,
            units: Units::default(),
            precision: Precision::default(),
            animate: None,
            view: false,
            frames: None,
            steps_per_frame: None,
            frame_size: 1024,
            options: JobOptions::default(),
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<HeatSummary>> {
        limits::check_fields(self)?;
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn work(&self, job: &Job) -> Result<Outcome<HeatSummary>> {
        let look = if self.input.is_none() { job.look.or(SCENE_STYLE) } else { job.look };
        let animation_format = self.animate.as_deref().map(AnimationFormat::of).transpose()?;
        let destination = self.output.as_deref().map(|path| job.claim_raster(path)).transpose()?;
        let animation = self.animate.as_deref().map(|path| job.claim_file(path)).transpose()?;
        let input =
            Input::open(job, self.input.as_deref(), self.sources.as_deref(), destination.as_ref())?;
        if input.bands.len() > 1 && (self.has_frames() || destination.is_none()) {
            return Err(Error::argument(
                "band",
                "all",
                "frames and pictures show one band; pick it",
            ));
        }
        let size = input.size();

        let shrink = Shrink::to_fit(size, self.frame_size.into());
        let frame_bytes = if self.has_frames() { Show::bytes(shrink.pixels()) } else { 0 };
        let options = self.heat_options(&input)?;
        let [f32_bytes, f64_bytes] = [HeatRun::bytes::<f32>, HeatRun::bytes::<f64>]
            .map(|bytes| bytes(size, input.has_sources()).saturating_add(frame_bytes));
        let permit_f64 = || job.require_memory(format!("Heat in f64 on {size} cells"), f64_bytes);
        // A run that may need f64 is tried if only f32 fits. If neither does, it asks for enough for both.
        let expects_f64 = match options.is_undecided() {
            true => !(f32_bytes..f64_bytes).contains(&job.memory()),
            false => options.precision == Precision::F64,
        };
        match expects_f64 {
            true => permit_f64()?,
            false => job.require_memory(format!("Heat on {size} cells"), f32_bytes)?,
        }
        let schedule =
            self.schedule(options.count_steps(size).map_err(|error| input.blame(error))?)?;
        self.check_limits(schedule, size)?;
        let sink = destination.map(|destination| {
            let blueprint = input.blueprint(job, &destination)?;
            job.create(destination, blueprint)
        });
        let mut sink = sink.transpose()?;

        let cost = cost(
            size,
            schedule.steps,
            if expects_f64 { f64_bytes } else { f32_bytes },
            expects_f64,
        );
        sink.iter().for_each(|sink| sink.lend(job.memory().saturating_sub(f64_bytes) / 2));
        let pending = job.device(cost.times(input.bands.len()));
        let step_share = 1.0 / (schedule.steps.max(1) as f64 * input.bands.len() as f64);
        let mut summary = HeatSummary { steps: 0, precision: Precision::F32 };
        for (index, &band) in input.bands.iter().enumerate() {
            let mut run = input.start(job, band, &pending, options, permit_f64)?;
            let baseline = job.stage(Stage::Compute, || Baseline::of(&run, job, sink.is_some()))?;
            if self.has_frames() {
                let style = look.style(|| Extremes::of(&run.temperatures()?))?;
                let mut show = Show::new(
                    job,
                    &run,
                    style,
                    shrink,
                    animation.as_ref().zip(animation_format),
                    self.view,
                )?;
                job.stage(Stage::Compute, || show.play(&mut run, schedule, step_share))?;
                job.stage(Stage::Write, || show.finish())?;
            } else {
                job.stage(Stage::Compute, || {
                    schedule::advance(job, &mut run, schedule.steps, step_share)
                })?;
            }

            summary.steps = schedule.steps - run.steps_left();
            if run.is_f64() {
                summary.precision = Precision::F64;
            }
            if let Some(preview) = job.preview.as_ref().filter(|_| index == 0) {
                job.stage(Stage::Preview, || look.draw_grid(&run.temperatures()?, preview))?;
            }
            sink.iter_mut().for_each(|sink| sink.turn_to(index));
            baseline.conclude(run, job, sink.as_ref())?;
        }
        let (device, cells) = (pending.get()?, size.cells() * input.bands.len());
        Ok(Outcome {
            device,
            cells,
            rasters: Vec::from_iter(sink),
            others: Vec::from_iter(animation),
            summary,
        })
    }

    fn has_frames(&self) -> bool {
        self.view || self.animate.is_some() || self.frames.or(self.steps_per_frame).is_some()
    }

    fn steps_per_frame(&self) -> u64 {
        self.steps_per_frame.map_or(STEPS, NonZeroU64::get)
    }

    fn heat_options(&self, input: &Input) -> Result<HeatOptions<'static>> {
        let mut options = match self.diffusivity.zip(self.time) {
            Some((diffusivity, time)) => {
                HeatOptions::physical(diffusivity, time, input.geometry(self.units))
            }
            None => {
                HeatOptions::steps(self.steps.map_or_else(|| self.default_steps(), Ok)?, self.rate)
            }
        };
        options.zero_is_source = self.zero_is_source || input.has_features();
        options.precision = self.precision;
        if options.is_undecided()
            && (self.options.cell_type == Some(CellType::Float64) || !input.fits_f32()?)
        {
            options.precision = Precision::F64;
        }
        Ok(options)
    }

    fn default_steps(&self) -> Result<u64> {
        let frames = match self.frames {
            Some(frames) => frames.get(),
            None if self.view => return Ok(Schedule::ENDLESS),
            None if self.animate.is_some() => RECORDED_FRAMES,
            None => return Ok(STEPS),
        };
        frames.checked_mul(self.steps_per_frame()).ok_or_else(|| {
            Error::argument("number of frames", frames, "their steps are too many to count")
        })
    }

    fn schedule(&self, steps: u64) -> Result<Schedule> {
        // Nobody knows beforehand how many steps a time takes.
        let unpaced = self.time.is_some() && self.steps_per_frame.is_none();
        let by_default = unpaced.then(|| steps.clamp(1, RECORDED_FRAMES));
        let Some(frames) = self.frames.map(NonZeroU64::get).or(by_default) else {
            return Ok(Schedule::every(self.steps_per_frame(), steps));
        };
        match self.steps_per_frame {
            Some(each) if frames.checked_mul(each.get()) != Some(steps) => {
                let remedy = format!(
                    "{frames} frames of that many are not the run's {steps} steps; leave it out"
                );
                Err(Error::argument("number of steps a frame", each, remedy))
            }
            _ => Ok(Schedule::shared_by(frames, steps)),
        }
    }

    fn check_limits(&self, schedule: Schedule, size: Size) -> Result<()> {
        if self.view && self.steps.is_none() && self.frames.is_none() && self.time.is_none() {
            return Ok(());
        }
        if self.has_frames() {
            limits::check_frames(schedule.frames)?;
        }
        check_steps(schedule.steps, size)
    }
}
