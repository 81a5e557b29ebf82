//! How long a run takes, and which could not end and are taken for a slip of the hand.

use super::HeatScene;
use crate::device::choice::Cost;
use crate::{Error, Result, Size};

/// Steps of single cells a second, on one core and on a GPU. See docs/performance.md.
const CORE_RATE: f64 = 3.5e9;
const GPU_RATE: f64 = 1500e9;
/// How many times longer a step takes in `f64`.
const F64_COST: f64 = 2.5;
const MOST_STEPS: u64 = 10_u64.pow(10);
const MOST_CELL_STEPS: u64 = 10_u64.pow(17);

pub(crate) fn cost(size: Size, steps: u64, gpu_bytes: u64, in_f64: bool) -> Cost {
    let (steps, cell_bytes) = match in_f64 {
        true => (steps as f64 * F64_COST, size_of::<f64>()),
        false => (steps as f64, size_of::<f32>()),
    };
    let cell_steps = size.cells() as f64 * steps;
    Cost {
        cpu_seconds: cell_steps / CORE_RATE,
        // Even the smallest grid takes a launch for every few steps.
        gpu_seconds: cell_steps.max(steps * HeatScene::SIZE.cells() as f64) / GPU_RATE,
        in_f64,
        bus_bytes: 3 * (size.cells() * cell_bytes) as u64,
        gpu_bytes,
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
