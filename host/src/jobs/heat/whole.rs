//! A run that has its whole grid on the device.

use kernels_gpu::heat::double::layout::Float;

use super::field::{self, Field, Rounding};
use super::input::Input;
use super::scene::Scene;
use crate::device::pending::PendingDevice;
use crate::files::{Sink, Staged, warn};
use crate::grid::Window;
use crate::jobs::job::{Job, Stage};
use crate::jobs::preview::Look;
use crate::ops::heat::{Hooks, LOST_STEPS, Readings, Temperatures};
use crate::picture::{Extremes, Shrink};
use crate::{Error, Grid, HeatOptions, HeatRun, Result};

pub(super) struct Whole<'a> {
    job: &'a Job<'a>,
    run: HeatRun,
    steps: u64,
    /// The first ones, of a run in `f32` that could lose its steps.
    readings: Option<Readings>,
    /// The first ones, of a run in `f64` that will be written as Float32.
    temperatures: Option<Grid<f32>>,
}

/// What a band's run starts from.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub job: &'a Job<'a>,
    pub input: &'a Input,
    pub band: usize,
    pub options: HeatOptions<'static>,
    pub device: &'a PendingDevice,
    /// The memory that frames take.
    pub frame_bytes: u64,
}

impl Start<'_> {
    /// Fails unless the whole grid fits the memory, and that of the GPU if it is to be `on_gpu`.
    pub fn permit(&self, in_f64: bool, on_gpu: bool) -> Result<()> {
        let size = self.input.size();
        let needed = self
            .options
            .bytes(size, self.input.has_sources(), in_f64, on_gpu)
            .saturating_add(self.frame_bytes);
        let job = match (self.options.is_steady(), in_f64) {
            (true, _) => format!("The steady state of {size} cells"),
            (false, true) => format!("Heat in f64 on {size} cells"),
            (false, false) => format!("Heat on {size} cells"),
        };
        self.job.require_memory(&job, needed)?;
        let available = if on_gpu { self.device.get()?.available_memory()? } else { u64::MAX };
        match needed <= available {
            true => Ok(()),
            false => Err(Error::TooLarge { job, resource: "GPU memory", needed, available }),
        }
    }

    /// Reads the cells while the device starts.
    fn run<F: Float>(&self, share: f64) -> Result<HeatRun> {
        let Self { job, input, band, options, .. } = *self;
        let scene: Scene<F> =
            job.stage(Stage::Read, || input.read(band, Window::whole(input.size())))?;
        let device = self.device.get()?;
        self.permit(options.takes_f64(), device.is_gpu())?;
        let permit_f64 = &|| self.permit(true, device.is_gpu());
        let hooks = Hooks { permit_f64, progress: &|gain| job.caller.advance(share * gain) };
        job.stage(Stage::Compute, || scene.run(&device, &options, hooks))
            .map_err(|error| input.blame(error))
    }
}

impl<'a> Whole<'a> {
    /// A steady state is solved for here, as this `share` of the job.
    pub fn new(start: Start<'a>, has_output: bool, share: f64) -> Result<Self> {
        let (job, in_f64) = (start.job, start.options.takes_f64());
        start.permit(in_f64, false)?;
        let run = if in_f64 { start.run::<f64>(share) } else { start.run::<f32>(share) }?;
        job.stage(Stage::Compute, || {
            let is_rounded =
                run.is_f64() && run.steps_left() > 0 && has_output && Rounding::applies(job);
            let temperatures = is_rounded.then(|| run.temperatures()).transpose()?;
            Ok(Self {
                job,
                steps: run.steps_left(),
                readings: run.readings_for_audit()?,
                temperatures,
                run,
            })
        })
    }
}

impl Field for Whole<'_> {
    fn is_f64(&self) -> bool {
        self.run.is_f64()
    }

    fn steps_taken(&self) -> u64 {
        self.steps - self.run.steps_left()
    }

    fn iterations(&self) -> usize {
        self.run.iterations()
    }

    fn advance(&mut self, steps: u64, share: f64) -> Result<()> {
        field::advance(self.job, &mut self.run, steps, share, || self.job.caller.wants_to_finish())
    }

    fn extremes(&self) -> Result<Extremes> {
        Extremes::of(&self.run.temperatures()?)
    }

    fn for_picture(&self, shrink: Shrink) -> Result<(Grid<f32>, Shrink)> {
        Ok((self.run.temperatures()?, shrink))
    }

    fn draw(&self, look: &Look, preview: &Staged) -> Result<()> {
        look.draw_grid(&self.run.temperatures()?, preview)
    }

    fn write(&self, sink: &Sink) -> Result<()> {
        write(self.run.result()?, None, sink)
    }

    fn conclude(self: Box<Self>, sink: Option<&Sink>) -> Result<()> {
        let Self { job, run, readings, temperatures, .. } = *self;
        if let Some(first) = &readings
            && job.stage(Stage::Compute, || {
                Ok(run.audit()?.is_some_and(|audit| audit.finds_lost_steps(first)))
            })?
        {
            warn(LOST_STEPS);
        }
        let Some(sink) = sink else { return Ok(()) };
        let result = job.stage(Stage::Compute, || run.into_result())?;
        job.stage(Stage::Write, || write(result, temperatures, sink))
    }
}

/// Warns if Float32 is too coarse for the change from the `first` temperatures.
fn write(result: Temperatures, first: Option<Grid<f32>>, sink: &Sink) -> Result<()> {
    let whole = Window::whole(sink.size());
    let result = match result {
        Temperatures::F32(result) => return sink.write_values(whole, &result.into_vec()?),
        Temperatures::F64(result) => result.into_vec()?,
    };
    if let Some(first) = first {
        Rounding::default().with(&first.into_vec()?, &result).warn();
    }
    sink.write_values(whole, &result)
}
