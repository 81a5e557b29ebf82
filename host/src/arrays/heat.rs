//! Heat, on a whole raster or for some steps on a window with a halo.

use super::band::Values;
use super::{Band, Call, Part, Target};
use crate::device::choice::Cost;
use crate::grid::Window;
use crate::ops::heat::{LOST_STEPS, Temperatures, check_steps, cost};
use crate::{Cell, CellType, Device, HeatOptions, HeatRun, Precision, Result, Size};

/// A run on a part of a raster, whose own border counts as insulated. That spoils one cell more with each step.
pub struct Heat<'a> {
    pub options: HeatOptions<'static>,
    pub part: Part,
    pub start: &'a Band<'a>,
    pub sources: Option<&'a Band<'a>>,
}

impl Heat<'_> {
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
        call.on_device(self.start.bytes.device(), self.cost(1), |device| {
            let (start, sources) = self.values(device)?;
            HeatRun::suits_f32(&start, &self.options(sources.as_deref()), core)
        })
    }

    /// Takes the first `steps` steps, and writes floats.
    pub fn run(&self, call: Call, steps: u64, out: &mut Target) -> Result<()> {
        call.on_device(self.start.bytes.device(), self.cost(steps), |device| {
            let mut run = self.begin(device)?;
            let is_whole = steps == run.steps_left() && self.start.size() == self.part.raster;
            let first = if is_whole { run.first_readings()? } else { None };
            let mut left = steps;
            while left > run.batch() {
                // Steps that are only queued could not be interrupted.
                run.advance(run.batch()).and_then(|()| device.synchronize())?;
                left -= run.batch();
                call.check()?;
            }
            run.advance(left)?;
            if first.map_or(Ok(false), |first| run.has_lost_steps(&first))? {
                (call.warn)(LOST_STEPS.into());
            }
            if out.cell_type == CellType::Float32 {
                return out.cells()?.grid_mut().write_on(device, |out| run.export(out));
            }
            match run.into_result()? {
                Temperatures::F64(result) => out.cells()?.copy_from(&result),
                Temperatures::F32(result) => {
                    let band = Band::of(&result);
                    out.cells::<f64>()?.copy_from(&*band.values(device)?)
                }
            }
        })
    }

    fn begin(&self, device: &Device) -> Result<HeatRun> {
        let fit_f32 =
            self.sources.into_iter().chain([self.start]).all(|band| band.meaning.fits_f32());
        if self.options.precision == Precision::F64 && !fit_f32 {
            let (start, sources) = self.values::<f64>(device)?;
            return HeatRun::in_f64(&start, sources.as_deref(), &self.options(None));
        }
        let (start, sources) = self.values(device)?;
        HeatRun::new(&start, &self.options(sources.as_deref()))
    }

    fn values<F: Cell>(&self, device: &Device) -> Result<(Values<'_, F>, Option<Values<'_, F>>)> {
        Ok((self.start.values(device)?, self.sources.map(|it| it.values(device)).transpose()?))
    }

    fn options<'s>(&self, sources: Option<&'s crate::Grid<f32>>) -> HeatOptions<'s> {
        let mut options: HeatOptions = self.options;
        (options.sources, options.within) =
            (sources, Some((self.part.raster, [self.part.column, self.part.row])));
        options
    }

    fn cost(&self, steps: u64) -> Cost {
        cost(self.start.size(), steps, 0, self.options.precision == Precision::F64)
    }
}
