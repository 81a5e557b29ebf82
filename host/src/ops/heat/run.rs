//! A run that can be looked at on the way.

use std::fmt;

use kernels_gpu::heat::double::layout::Float;

use super::double::Double;
use super::engine::{Engine, Temperatures};
use super::materials::Materials;
use super::pace::Pace;
use super::rounding::{self, Audit, FEWEST_AUDITED_STEPS, Readings};
use super::seam::{self, MARGIN};
use super::single::Single;
use super::{HeatOptions, steady};
use crate::device::cpu;
use crate::grid::Window;
use crate::{Cell, Device, Grid, Result, Size};

/// A run of [`heat`](crate::heat()) that can be looked at on the way. It takes 9 bytes a cell on its
/// grid's device, or 17 in `f64`; among materials, 16 or 32.
///
/// ```
/// use rasterkern::{Device, Grid, HeatOptions, HeatRun, Size};
///
/// let start = Grid::from_slice(&Device::cpu(), Size::new(2, 1), &[0.0, 8.0])?;
/// let mut run = HeatRun::new(&start, &HeatOptions::steps(100, 0.25))?;
/// while run.steps_left() > 0 {
///     run.advance(30)?;
///     println!("{:?}", run.temperatures()?.to_vec()?);
/// }
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub struct HeatRun {
    engine: Engine,
    pace: Pace,
    steps_left: u64,
    device: Device,
    size: Size,
    /// Whether the engine has the margins of a [`seam`].
    has_margins: bool,
}

/// What a run may ask of its caller as it starts.
#[derive(Clone, Copy)]
pub(crate) struct Hooks<'a> {
    /// Whether the temperatures may have `f64`, if they turn out to need it.
    pub permit_f64: &'a dyn Fn() -> Result<()>,
    /// Hears of each share of a steady state that is done, and may stop it.
    pub progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

impl Hooks<'_> {
    pub const NONE: Self = Self { permit_f64: &|| Ok(()), progress: &|_| Ok(()) };
}

impl HeatRun {
    /// Starts a run, with the sources applied. Fails if a temperature is infinite, or beyond ±10³⁰.
    /// A [steady state](HeatOptions::steady) is solved for here, and has no steps left.
    pub fn new(start: &Grid<f32>, options: &HeatOptions) -> Result<Self> {
        Self::from_f32(start, options.sources, options, Hooks::NONE)
    }

    /// As [`new`](Self::new), with these sources in place of the options' own.
    pub(crate) fn from_f32(
        start: &Grid<f32>,
        sources: Option<&Grid<f32>>,
        options: &HeatOptions,
        hooks: Hooks,
    ) -> Result<Self> {
        if options.takes_f64() {
            return Self::in_f64(start, sources, options, hooks);
        }
        Self::begin(start, sources, options, |start, sources, options, pace| {
            if let Some(materials) = options.materials {
                return Materials::new(start, sources, materials, options, pace.among_materials())
                    .map(Engine::SingleMaterials);
            }
            let single = Single::new(start, &HeatOptions { sources, ..*options }, pace)?;
            let is_safe =
                options.is_undecided() && rounding::is_harmless(&single.gauge(pace)?, pace.steps);
            if is_safe || !options.is_undecided() {
                return Ok(Engine::Single { single, is_safe });
            }
            drop(single);
            (hooks.permit_f64)()?;
            Double::new(start, sources, options, &pace.rates).map(Engine::Double)
        })
    }

    /// Likewise, in `f64`.
    pub(crate) fn in_f64<F: Float>(
        start: &Grid<F>,
        sources: Option<&Grid<F>>,
        options: &HeatOptions,
        hooks: Hooks,
    ) -> Result<Self> {
        let progress = hooks.progress;
        Self::begin(start, sources, options, |start, sources, options, pace| {
            match options.materials {
                _ if options.is_steady() => {
                    let (temperatures, iterations) = cpu::with_threads(|| {
                        steady::settle(start, sources, options, pace.among_materials(), progress)
                    })?;
                    Ok(Engine::Settled { temperatures, iterations })
                }
                Some(materials) => {
                    Materials::new(start, sources, materials, options, pace.among_materials())
                        .map(Engine::DoubleMaterials)
                }
                None => Double::new(start, sources, options, &pace.rates).map(Engine::Double),
            }
        })
    }

    /// Has `make` build the engine, from grids with margins if it needs those.
    fn begin<F: Float>(
        start: &Grid<F>,
        sources: Option<&Grid<F>>,
        options: &HeatOptions,
        make: impl FnOnce(&Grid<F>, Option<&Grid<F>>, &HeatOptions, &Pace) -> Result<Engine>,
    ) -> Result<Self> {
        let (device, size) = (start.device().clone(), start.size());
        sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        options.materials.map_or(Ok(()), |materials| start.check_matches(materials))?;
        let paced = |start: &Grid<F>, sources: Option<&Grid<F>>, options: &HeatOptions| {
            let pace = options.pace(start.size())?;
            make(start, sources, options, &pace).map(|engine| (engine, pace))
        };
        let has_margins = options.wrap && !options.is_steady();
        let (engine, pace) = if has_margins {
            let (raster, [_, first_row]) = options.within.unwrap_or((size, [0, 0]));
            let within = Some((raster, [seam::before(0, MARGIN, size.width), first_row]));
            let materials = options.materials.map(seam::widened).transpose()?;
            let options = HeatOptions {
                materials: materials.as_ref(),
                within,
                greatest: options.find_greatest()?,
                ..*options
            };
            paced(
                &seam::widened(start)?,
                sources.map(seam::widened).transpose()?.as_ref(),
                &options,
            )?
        } else {
            paced(start, sources, options)?
        };
        Ok(Self { engine, steps_left: pace.steps, pace, device, size, has_margins })
    }

    /// The steps between here and the end that the options set.
    pub fn steps_left(&self) -> u64 {
        self.steps_left
    }

    /// Takes `steps` steps, or as many as are left. On a GPU this only queues them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let mut steps = steps.min(self.steps_left);
        self.steps_left -= steps;
        if !self.has_margins {
            return self.engine.advance(steps);
        }
        let most = (MARGIN - MARGIN % self.engine.steps_at_once()) as u64;
        while steps > 0 {
            self.engine.advance(steps.min(most))?;
            self.engine.renew_margins()?;
            steps -= steps.min(most);
        }
        Ok(())
    }

    /// The temperatures now. A run in `f64` rounds this copy, and goes on from its own.
    pub fn temperatures(&self) -> Result<Grid<f32>> {
        let mut out = Grid::for_output(&self.device, self.size)?;
        self.export(&mut out).map(|()| out)
    }

    /// The same, of a run that ends, and need not copy them.
    pub(super) fn into_temperatures(self) -> Result<Grid<f32>> {
        match self.engine {
            Engine::Single { single, .. } if single.is_plain() && !self.has_margins => {
                Grid::from_buffer(self.size, single.state.before)
            }
            _ => self.temperatures(),
        }
    }

    /// Copies the temperatures to a grid of the run's size and device.
    pub(crate) fn export(&self, out: &mut Grid<f32>) -> Result<()> {
        if !self.has_margins {
            return self.engine.export(out);
        }
        let mut wide = Grid::for_output(&self.device, seam::widened_size(self.size))?;
        self.engine.export(&mut wide).and_then(|()| seam::narrow(&wide, out))
    }

    /// Ends the run, and gives its temperatures unrounded.
    pub(crate) fn into_result(mut self) -> Result<Temperatures> {
        if let Engine::Double(run) = &mut self.engine {
            run.stop();
        }
        self.result()
    }

    /// The temperatures now, unrounded.
    pub(crate) fn result(&self) -> Result<Temperatures> {
        fn narrowed<F: Cell>(wide: Grid<F>, size: Size) -> Result<Grid<F>> {
            let mut out = Grid::for_output(wide.device(), size)?;
            seam::narrow(&wide, &mut out).map(|()| out)
        }
        if !self.has_margins {
            return self.engine.result(&self.device, self.size);
        }
        match self.engine.result(&self.device, seam::widened_size(self.size))? {
            Temperatures::F32(wide) => narrowed(wide, self.size).map(Temperatures::F32),
            Temperatures::F64(wide) => narrowed(wide, self.size).map(Temperatures::F64),
        }
    }

    pub(crate) fn is_f64(&self) -> bool {
        self.engine.is_f64()
    }

    /// Those that a steady state took.
    pub(crate) fn iterations(&self) -> usize {
        if let Engine::Settled { iterations, .. } = self.engine { iterations } else { 0 }
    }

    /// The readings of the squares in `core`, of a run in plain `f32`. The core starts at a square's corner,
    /// and a cell or more lies round it wherever the raster has any.
    pub(crate) fn readings(&self, mut core: Window) -> Result<Option<Readings>> {
        let Engine::Single { single, .. } = &self.engine else { return Ok(None) };
        core.column += if self.has_margins { MARGIN } else { 0 };
        Ok(Some(Readings::new(single.state.layout.size, single.gauge(&self.pace)?).of(core)))
    }

    /// The readings now, unless the run cannot lose its steps to rounding.
    pub(crate) fn readings_for_audit(&self) -> Result<Option<Readings>> {
        match self.engine {
            Engine::Single { is_safe: false, .. } if self.pace.steps >= FEWEST_AUDITED_STEPS => {
                self.readings(Window::whole(self.size))
            }
            _ => Ok(None),
        }
    }

    /// The audit of the steps that it has taken, unless it cannot have lost them.
    pub(crate) fn audit(&self) -> Result<Option<Audit>> {
        let taken = self.pace.steps - self.steps_left;
        Ok(self.readings_for_audit()?.and_then(|last| Audit::of(last, &self.pace, taken)))
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Steps that take a fraction of a second, or else the fewest that run at full speed.
    pub(crate) fn batch(&self) -> u64 {
        let cell_steps: u64 = if self.device.is_gpu() { 1 << 36 } else { 1 << 30 };
        // Most GPUs are many times slower in `f64`.
        let cell_steps = if self.is_f64() { cell_steps / 8 } else { cell_steps };
        let steps = (cell_steps / self.size.cells() as u64).clamp(1, 1 << 14);
        steps.next_multiple_of(self.engine.steps_at_once() as u64)
    }
}

impl fmt::Debug for HeatRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HeatRun({} on {}, {} steps left)", self.size, self.device, self.steps_left)
    }
}
