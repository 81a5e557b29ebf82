//! Heat, from file to file.

mod field;
mod input;
mod limits;
mod scene;
mod schedule;
mod show;
mod survey;
mod tiling;
mod whole;
mod windows;

use std::num::NonZeroU64;
use std::path::PathBuf;

use self::field::Field;
use self::input::Input;
use self::schedule::Schedule;
use self::show::Show;
use self::whole::{Start, Whole};
use super::job::{Job, Outcome, Stage};
use super::{Event, Flow, JobOptions, Report, Units};
use crate::device::choice::Cost;
use crate::files::{Blueprint, Destination, Sink, Staged, warn};
use crate::ops::heat::check_steps;
use crate::picture::{AnimationFormat, Colormap, Range, Shrink, Style};
use crate::{CellType, Error, HeatOptions, HeatScene, Precision, Result, Size};

const STEPS: u64 = 90;
/// The length of a recording, unless another is given.
const RECORDED_FRAMES: u64 = 100;
/// A GPU with less room than this is not worth sending windows to.
const LEAST_GPU_BYTES: u64 = 2 << 20;
const SCENE_STYLE: Style = Style {
    colormap: Colormap::BlueRed,
    range: Range { low: HeatScene::COLDEST, high: HeatScene::HOTTEST },
};

/// Lets heat diffuse through a raster, or through the built-in scene. Only a steady state must fit the memory.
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
    /// By default 90; with `animate` or `frames_to`, 100 frames; with `view`, until [`Flow::Finish`].
    pub steps: Option<u64>,
    /// The rate of a step: above 0, and at most the default of 0.25.
    pub rate: f32,
    /// With `time`, in place of steps: square metres a second, on cells of their true size.
    pub diffusivity: Option<f64>,
    /// In its place, a raster or a vector file with one for each cell. Zero and missing cells insulate.
    pub diffusivity_file: Option<PathBuf>,
    /// The seconds that heat flows at that diffusivity.
    pub time: Option<f64>,
    /// In place of steps or a time: solve for the [state that heat settles in](HeatOptions::steady).
    pub steady: bool,
    /// Let the last column border on the first. A grid in degrees must go once round the globe.
    pub wrap: bool,
    /// What the cells of such a run are measured in.
    pub units: Units,
    /// The numbers to compute in.
    pub precision: Precision,
    /// A GIF or an animated PNG in which to record the run.
    pub animate: Option<PathBuf>,
    /// Whether each [`Frame`](super::Frame) brings its pixels.
    pub view: bool,
    /// A raster with a band for each frame, or in netCDF a step of time.
    pub frames_to: Option<PathBuf>,
    /// Draw the scale of colours beneath each frame.
    pub colorbar: bool,
    /// Write the step or the time there.
    pub clock: bool,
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
    /// For a steady state, those of the solver in the band that took most.
    pub iterations: usize,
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
            diffusivity_file: None,
            time: None,
            steady: false,
            wrap: false,
            units: Units::default(),
            precision: Precision::default(),
            animate: None,
            view: false,
            frames_to: None,
            colorbar: false,
            clock: false,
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
        let series = self.frames_to.as_deref().map(|path| job.claim_raster(path)).transpose()?;
        let animation = self.animate.as_deref().map(|path| job.claim_file(path)).transpose()?;
        let input = Input::open(job, self, destination.as_ref())?;
        if input.bands.len() > 1 && (self.has_frames() || destination.is_none()) {
            return Err(Error::argument(
                "band",
                "all",
                "frames and pictures show one band; pick it",
            ));
        }
        let (size, bands) = (input.size(), input.bands.len());
        let shrink = Shrink::to_fit(size, self.frame_size.into());
        let frame_bytes = if self.draws_frames() { Show::bytes(job, shrink.pixels()) } else { 0 };
        let mut sink = destination
            .map(|to| input.blueprint(job, &to, false).and_then(|it| job.create(to, it)))
            .transpose()?;

        let options = self.heat_options(job, &input)?;
        let schedule =
            self.schedule(options.count_steps(size).map_err(|error| input.blame(error))?)?;
        self.check_limits(schedule, size)?;
        let mut series =
            series.map(|to| self.create_series(job, &input, to, schedule)).transpose()?;
        let in_f64 = options.takes_f64() || options.is_undecided();
        let bytes =
            options.bytes(size, input.has_sources(), in_f64, false).saturating_add(frame_bytes);
        sink.iter().for_each(|sink| sink.lend(job.memory().saturating_sub(bytes) / 2));
        let on_gpu =
            options.bytes(size, input.has_sources(), in_f64, true).saturating_add(frame_bytes);
        let gpu_bytes =
            if self.takes_windows() { on_gpu.min(frame_bytes + LEAST_GPU_BYTES) } else { on_gpu };
        let pending = job
            .device(Cost { gpu_bytes, ..options.cost(size, schedule.steps, in_f64) }.times(bands));

        let step_share = 1.0 / (schedule.steps.max(1) as f64 * bands as f64);
        let mut summary = HeatSummary { steps: 0, precision: Precision::F32, iterations: 0 };
        for (index, &band) in input.bands.iter().enumerate() {
            let start = Start { job, input: &input, band, options, device: &pending, frame_bytes };
            let beside = sink
                .iter()
                .chain(&series)
                .map(Sink::staged)
                .chain(&animation)
                .chain(&job.preview)
                .next();
            let mut field = self.start(start, schedule, beside)?;
            job.stage(Stage::Compute, || {
                if !self.has_frames() {
                    return field.advance(schedule.steps, step_share);
                }
                let animation = animation.as_ref().zip(animation_format);
                let style =
                    self.draws_frames().then(|| look.style(|| field.extremes())).transpose()?;
                Show { heat: self, job, schedule, shrink, animation, series: series.as_mut() }.play(
                    &mut *field,
                    style,
                    step_share,
                )
            })?;

            (summary.steps, summary.iterations) =
                (field.steps_taken(), summary.iterations.max(field.iterations()));
            if field.is_f64() {
                summary.precision = Precision::F64;
            }
            if let Some(preview) = job.preview.as_ref().filter(|_| index == 0) {
                job.stage(Stage::Preview, || field.draw(&look, preview))?;
            }
            sink.iter_mut().for_each(|sink| sink.turn_to(index));
            field.conclude(sink.as_ref())?;
        }
        let (rasters, others) =
            (sink.into_iter().chain(series).collect(), Vec::from_iter(animation));
        Ok(Outcome {
            device: pending.get()?,
            cells: size.cells() * bands,
            rasters,
            others,
            summary,
        })
    }

    /// A run of the whole grid if that fits, and otherwise one in windows, which keeps it `beside` an output.
    fn start<'a>(
        &self,
        start: Start<'a>,
        schedule: Schedule,
        beside: Option<&Staged>,
    ) -> Result<Box<dyn Field + 'a>> {
        let whole = Whole::new(start, self.output.is_some(), 1.0 / start.input.bands.len() as f64);
        match (whole, beside.filter(|_| self.takes_windows())) {
            (Err(Error::TooLarge { .. }), Some(beside)) => {
                let at_once = if self.has_frames() {
                    schedule.steps.div_ceil(schedule.frames)
                } else {
                    schedule.steps
                };
                windows::open(start, schedule.steps, at_once, beside)
            }
            (whole, _) => Ok(Box::new(whole?)),
        }
    }

    /// The raster of `frames_to`. Frames that a run does not reach are missing.
    fn create_series(
        &self,
        job: &Job,
        input: &Input,
        to: Destination,
        schedule: Schedule,
    ) -> Result<Sink> {
        let moments = Vec::from_iter(
            (1..=schedule.frames)
                .map(|frames| schedule.moment(schedule.steps_until(frames), self.time)),
        );
        let (axis, unit) = if self.time.is_some() { ("time", "s") } else { ("step", "") };
        let one = input.blueprint(job, &to, true)?;
        job.create(to, Blueprint { labels: one.labels.over_time(axis, unit, &moments), ..one })
    }

    fn takes_windows(&self) -> bool {
        !self.steady && self.input.is_some()
    }

    fn has_frames(&self) -> bool {
        self.view || self.is_recorded() || self.frames.or(self.steps_per_frame).is_some()
    }

    /// Frames that are only counted are drawn all the same, but not those that are only stored.
    fn draws_frames(&self) -> bool {
        self.view || self.animate.is_some() || (self.has_frames() && self.frames_to.is_none())
    }

    fn is_recorded(&self) -> bool {
        self.animate.is_some() || self.frames_to.is_some()
    }

    /// Whether only the caller ends it.
    fn is_endless(&self) -> bool {
        self.view
            && self.frames_to.is_none()
            && self.steps.is_none()
            && self.frames.is_none()
            && self.time.is_none()
    }

    fn steps_per_frame(&self) -> u64 {
        self.steps_per_frame.map_or(STEPS, NonZeroU64::get)
    }

    fn heat_options(&self, job: &Job, input: &Input) -> Result<HeatOptions<'static>> {
        let geometry = || input.geometry(self.units);
        let mut options = match (self.time, self.diffusivity) {
            _ if self.steady => HeatOptions::steady(None, geometry()),
            (Some(time), Some(diffusivity)) => HeatOptions::physical(diffusivity, time, geometry()),
            (Some(time), None) => HeatOptions::among_materials(time, geometry()),
            (None, _) => {
                HeatOptions::steps(self.steps.map_or_else(|| self.default_steps(), Ok)?, self.rate)
            }
        };
        options.wrap = self.wrap;
        if self.wrap {
            input.check_wrap()?;
        }
        // What is wrong with the rest shows before the diffusivity is read.
        options.count_steps(input.size()).map_err(|error| input.blame(error))?;
        options.greatest =
            input.diffusivity().map(|file| survey::greatest(job, file, self.wrap)).transpose()?;
        if let Some(file) = input.diffusivity().filter(|_| options.greatest == Some(0.0)) {
            warn(format!(
                "No two neighbours in {} have a diffusivity above 0, so no heat flows.",
                file.path().display()
            ));
        }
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
            None if self.is_endless() => return Ok(Schedule::ENDLESS),
            None if self.is_recorded() => RECORDED_FRAMES,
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
        if self.is_endless() {
            return Ok(());
        }
        if self.has_frames() {
            limits::check_frames(schedule, self.frames_to.is_some())?;
        }
        check_steps(schedule.steps, size)
    }
}
