//! A run in frames: each is rendered, then recorded, stored as data, or sent to the caller.

use std::fs::File;
use std::time::Instant;

use super::HeatJob;
use super::field::Field;
use super::schedule::Schedule;
use crate::files::{Sink, Staged};
use crate::jobs::job::Job;
use crate::jobs::{Event, Frame};
use crate::picture::{AnimationFormat, Legend, Recorder, Renderer, Shrink, Style};
use crate::{Grid, Result, Size};

/// Frames that wait to be compressed take up to this fraction of the memory, or one takes what it must.
const WAITING_SHARE: u64 = 8;

pub(super) struct Show<'a> {
    pub heat: &'a HeatJob,
    pub job: &'a Job<'a>,
    pub schedule: Schedule,
    pub shrink: Shrink,
    pub animation: Option<(&'a Staged, AnimationFormat)>,
    /// Has a band for each frame.
    pub series: Option<&'a mut Sink>,
}

/// What draws the frames of a show.
struct Easel {
    renderer: Renderer,
    legend: Legend,
    recorder: Option<Recorder>,
}

/// How many frames of this size are compressed at once.
fn at_once(job: &Job, pixels: Size) -> usize {
    let fitting = job.memory() / WAITING_SHARE / (Recorder::PIXEL_BYTES * pixels.cells()) as u64;
    rayon::current_num_threads().min(fitting as usize).max(1)
}

impl Show<'_> {
    /// The most bytes that frames of this size take, between the renderer and the file.
    pub fn bytes(job: &Job, pixels: Size) -> u64 {
        const RENDERED_BYTES: usize = 20;
        ((RENDERED_BYTES + Recorder::PIXEL_BYTES * at_once(job, pixels)) * pixels.cells()) as u64
    }

    /// Runs to the end of the schedule, or until the caller ends it. The last frame shows the result.
    /// Without a `style`, none is drawn.
    pub fn play(
        mut self,
        field: &mut dyn Field,
        style: Option<Style>,
        step_share: f64,
    ) -> Result<()> {
        let mut easel = style.map(|style| self.easel(field, style)).transpose()?;
        let (schedule, mut stored) = (self.schedule, 0);
        for number in 1..=schedule.frames {
            let started = Instant::now();
            field.advance(schedule.steps_until(number) - field.steps_taken(), step_share)?;
            if let Some(sink) =
                self.series.as_mut().filter(|_| field.steps_taken() == schedule.steps_until(number))
            {
                sink.turn_to(stored);
                field.write(sink)?;
                stored += 1;
            }
            match &mut easel {
                Some(easel) => {
                    let (grid, _) = field.for_picture(self.shrink)?;
                    self.frame(&grid, field.steps_taken(), easel, number, started)?;
                }
                None => self.job.caller.tell(Event::Frame(Frame {
                    number,
                    time: started.elapsed(),
                    size: self.shrink.pixels(),
                    pixels: Vec::new(),
                })),
            }
            if self.job.caller.wants_to_finish() {
                break;
            }
        }
        if let Some(sink) = self.series {
            for band in stored..schedule.frames as usize {
                sink.turn_to(band);
                sink.write_missing()?;
            }
        }
        easel.and_then(|it| it.recorder).map_or(Ok(()), Recorder::finish)
    }

    fn easel(&self, field: &dyn Field, style: Style) -> Result<Easel> {
        let (grid, shrink) = field.for_picture(self.shrink)?;
        let legend = Legend::new(style, shrink.pixels(), self.heat.colorbar, self.heat.clock);
        let mut easel = Easel {
            renderer: Renderer::new(grid.device(), style, shrink)?,
            legend,
            recorder: None,
        };
        // This also loads the kernels that render, which should not count against the first frame.
        self.frame(&grid, field.steps_taken(), &mut easel, 0, Instant::now())?;
        if let Some((file, format)) = self.animation {
            let (out, at_once) = (
                File::create(file.path()).map_err(|error| file.error(error))?,
                at_once(self.job, shrink.pixels()),
            );
            easel.recorder =
                Some(Recorder::start(out, file.name(), format, &easel.legend, at_once)?);
        }
        Ok(easel)
    }

    fn frame(
        &self,
        grid: &Grid<f32>,
        steps: u64,
        easel: &mut Easel,
        number: u64,
        started: Instant,
    ) -> Result<()> {
        let picture = easel.renderer.render(grid)?;
        let footer = easel.legend.footer(&self.schedule.caption(steps, self.heat.time));
        easel.recorder.as_mut().map_or(Ok(()), |recorder| recorder.record(&picture, &footer))?;
        let pixels = if self.heat.view { footer.colours(&picture)? } else { Vec::new() };
        grid.device().synchronize()?;
        let frame = Event::Frame(Frame {
            number,
            time: started.elapsed(),
            size: easel.legend.size(),
            pixels,
        });
        if self.heat.view {
            self.job.caller.ask(frame)?;
        } else if number > 0 {
            self.job.caller.tell(frame);
        }
        Ok(())
    }
}
