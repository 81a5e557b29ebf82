//! Heat, on a whole raster or for some steps on a window with a halo.

use super::band::Values;
use super::{Band, Call, Part, Place, Target};
use crate::grid::Window;
use crate::ops::heat::{
    Hooks, LOST_STEPS, Temperatures, Within, check_steps, greatest_diffusivity, seam, steady,
};
use crate::{Cell, CellType, Device, HeatOptions, HeatRun, Precision, Result, Size};

/// A run on a part of a raster, whose own border counts as insulated. That spoils one cell more with each step.
/// The part's columns may go round.
pub struct Heat<'a> {
    pub options: HeatOptions<'static>,
    pub part: Part,
    pub start: &'a Band<'a>,
    pub sources: Option<&'a Band<'a>>,
    pub diffusivity: Option<&'a Band<'a>>,
}

impl Heat<'_> {
    /// The most memory that a cell of a steady state takes.
    pub const STEADY_CELL_BYTES: usize = steady::CELL_BYTES;

    /// The options for a time among materials, given the [`greatest`](Self::greatest) of the whole raster.
    pub fn among_materials(greatest: f64, seconds: f64, place: Place) -> HeatOptions<'static> {
        HeatOptions {
            greatest: Some(greatest),
            ..HeatOptions::among_materials(seconds, place.measured())
        }
    }

    /// The greatest diffusivity between two cells of a part. Fails if a cell's is negative or infinite.
    pub fn greatest(diffusivity: &Band, part: Part, wraps: bool) -> Result<f64> {
        let values = diffusivity.values::<f32>(diffusivity.bytes.device())?;
        greatest_diffusivity(&values, wraps, within(part))
    }

    /// Fails for a grid in degrees that does not go once round.
    pub fn check_wrap(place: Place, raster: Size) -> Result<()> {
        seam::check(place.geometry, raster.width)
    }

    /// The steps that `options` come to on a raster, or why they cannot work on it.
    pub fn count_steps(options: &HeatOptions, raster: Size) -> Result<u64> {
        let steps = options.count_steps(raster)?;
        check_steps(steps, raster).map(|()| steps)
    }

    /// Whether the part, less a `halo` to the left, right, top and bottom, would let `auto` take `f32`. The
    /// rest must start at a multiple of 32 cells, both in the part and in the raster.
    pub fn suits_f32(&self, call: Call, [left, right, top, bottom]: [usize; 4]) -> Result<bool> {
        let Size { width, height } = self.start.size();
        let core = Window {
            column: left,
            row: top,
            size: Size::new(width - left - right, height - top - bottom),
        };
        let trial =
            Self { options: HeatOptions { precision: Precision::F32, ..self.options }, ..*self };
        call.on_device(
            self.start.bytes.device(),
            self.options.cost(self.start.size(), 1, false),
            |device| {
                let run = trial.begin(call, device)?;
                Ok(run.readings(core)?.is_some_and(|it| it.allow_f32(run.steps_left())))
            },
        )
    }

    /// Takes steps until each of the `stops`, which do not fall. There it has `write` lend it the floats for the stop with that index.
    pub fn run(
        &self,
        call: Call,
        stops: &[u64],
        write: impl Fn(usize, &mut dyn FnMut(&mut Target) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let steps = stops.last().copied().unwrap_or(0);
        let cost = self.options.cost(self.start.size(), steps, self.options.takes_f64());
        call.on_device(self.start.bytes.device(), cost, |device| {
            let mut run = self.begin(call, device)?;
            let is_whole = steps == run.steps_left() && self.start.size() == self.part.raster;
            // Not every run comes to need its first readings, and a start that lies on the GPU is soon read again.
            let is_put_off = device.is_gpu() && self.start.bytes.device() == device;
            let first = if is_whole && !is_put_off { run.readings_for_audit()? } else { None };
            let mut taken = 0;
            for (index, &stop) in stops.iter().enumerate() {
                while stop - taken > run.batch() {
                    // Steps that are only queued could not be interrupted.
                    run.advance(run.batch()).and_then(|()| device.synchronize())?;
                    taken += run.batch();
                    call.check()?;
                }
                run.advance(stop - std::mem::replace(&mut taken, stop))?;
                write(index, &mut |out| export(&run, out))?;
                call.check()?;
            }
            let Some(audit) = (if is_whole { run.audit()? } else { None }) else { return Ok(()) };
            drop(run);
            let first = match first {
                None if audit.has_suspects() => self.begin(call, device)?.readings_for_audit()?,
                first => first,
            };
            if first.is_some_and(|first| audit.finds_lost_steps(&first)) {
                (call.warn)(LOST_STEPS.into());
            }
            Ok(())
        })
    }

    fn begin(&self, call: Call, device: &Device) -> Result<HeatRun> {
        let materials = self.diffusivity.map(|it| it.values(device)).transpose()?;
        let options = HeatOptions {
            materials: materials.as_deref(),
            within: within(self.part),
            ..self.options
        };
        let hooks = Hooks { progress: &|_| call.check(), ..Hooks::NONE };
        let fit_f32 =
            self.sources.into_iter().chain([self.start]).all(|band| band.meaning.fits_f32());
        if options.takes_f64() && !fit_f32 {
            let (start, sources) = self.values::<f64>(device)?;
            return HeatRun::in_f64(&start, sources.as_deref(), &options, hooks);
        }
        let (start, sources) = self.values(device)?;
        HeatRun::from_f32(&start, sources.as_deref(), &options, hooks)
    }

    fn values<F: Cell>(&self, device: &Device) -> Result<(Values<'_, F>, Option<Values<'_, F>>)> {
        Ok((self.start.values(device)?, self.sources.map(|it| it.values(device)).transpose()?))
    }
}

fn within(part: Part) -> Within {
    Some((part.raster, [part.column, part.row]))
}

fn export(run: &HeatRun, out: &mut Target) -> Result<()> {
    if out.cell_type == CellType::Float32 {
        return out.cells()?.grid_mut().write_on(run.device(), |out| run.export(out));
    }
    match run.result()? {
        Temperatures::F64(result) => out.cells()?.copy_from(&result),
        Temperatures::F32(result) => {
            let band = Band::of(&result);
            out.cells::<f64>()?.copy_from(&*band.values(run.device())?)
        }
    }
}
