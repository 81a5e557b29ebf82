//! How long a run takes and in how much memory, and which could not end and are taken for a slip of the hand.

use kernels_gpu::heat::Layout;

use super::{Duration, HeatOptions, HeatScene, seam, steady};
use crate::device::choice::Cost;
use crate::{Error, Result, Size};

/// Steps of single cells a second, on one core and on a GPU. See docs/performance.md, whose CPUs lie well to either side.
const CORE_RATE: f64 = 3.5e9;
const GPU_RATE: f64 = 1500e9;
/// How many times longer a step takes in `f64`.
const F64_COST: f64 = 2.5;
/// And among materials.
const MATERIALS_COST: f64 = 2.5;
/// The steps in `f32` that the solver of a steady state takes as long as.
const STEADY_STEPS: f64 = 4000.0;
const MOST_STEPS: u64 = 10_u64.pow(10);
const MOST_CELL_STEPS: u64 = 10_u64.pow(17);

impl HeatOptions<'_> {
    pub(crate) fn cost(&self, size: Size, steps: u64, in_f64: bool) -> Cost {
        let (factor, cell_bytes) =
            if in_f64 { (F64_COST, size_of::<f64>()) } else { (1.0, size_of::<f32>()) };
        let (steps, cell_bytes) = match self.duration {
            Duration::Steady { .. } => (STEADY_STEPS, steady::CELL_BYTES / 2),
            Duration::Materials { .. } => (steps as f64 * factor * MATERIALS_COST, 3 * cell_bytes),
            _ => (steps as f64 * factor, 3 * cell_bytes),
        };
        let cell_steps = size.cells() as f64 * steps;
        Cost {
            cpu_seconds: cell_steps / CORE_RATE,
            // Even the smallest grid takes a launch for every few steps.
            gpu_seconds: cell_steps.max(steps * HeatScene::SIZE.cells() as f64) / GPU_RATE,
            in_f64,
            bus_bytes: (size.cells() as u64).saturating_mul(cell_bytes as u64),
            gpu_bytes: 0,
        }
    }

    /// The most bytes that a run and its grids take, if the inputs are dropped once it has started.
    pub(crate) fn bytes(&self, size: Size, has_sources: bool, in_f64: bool, on_gpu: bool) -> u64 {
        let float = if in_f64 { size_of::<f64>() } else { size_of::<f32>() };
        let temperatures = (1 + usize::from(has_sources)) * float;
        let (inputs, own) = match self.duration {
            Duration::Steady { .. } => {
                return (size.cells() as u64).saturating_mul(steady::CELL_BYTES as u64);
            }
            Duration::Materials { .. } => (temperatures + size_of::<f32>(), 4 * float),
            _ => (temperatures, 2 * float + size_of::<u8>()),
        };
        let (size, copies) = if self.wrap { (seam::widened_size(size), 2) } else { (size, 1) };
        (Layout::of(size, on_gpu).cells() as u64).saturating_mul((copies * inputs + own) as u64)
    }
}

pub(crate) fn check_steps(steps: u64, size: Size) -> Result<()> {
    let on_this_grid = MOST_CELL_STEPS / size.cells().max(1) as u64;
    if steps <= MOST_STEPS.min(on_this_grid) {
        return Ok(());
    }
    let limit = match on_this_grid < MOST_STEPS {
        true => format!(
            "on {size} cells is {on_this_grid}, or {MOST_CELL_STEPS:e} steps of single cells"
        ),
        false => format!("is {MOST_STEPS:e}"),
    };
    Err(Error::argument("number of steps", steps, format!("that is too many; the limit {limit}")))
}
