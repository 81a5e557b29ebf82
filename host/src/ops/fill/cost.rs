//! How long a solve takes.

use super::{FillMethod, FillOptions};
use crate::device::choice::Cost;

/// Bytes of a `laplace` problem that are solved in a second. See docs/performance.md.
const CORE_RATE: f64 = 0.4e9;
const GPU_RATE: f64 = 24e9;
/// How much longer `smooth` takes.
const SMOOTH_FACTOR: f64 = 1.8;
/// And `nearest`.
const NEAREST_FACTOR: f64 = 0.2;
/// The solver waits for memory, so more cores than this make it no faster.
const USEFUL_CORES: usize = 3;

impl FillOptions {
    /// Of a problem of so many bytes.
    pub(crate) fn cost(&self, bytes: u64) -> Cost {
        let factor = match self.method {
            FillMethod::Smooth => SMOOTH_FACTOR,
            FillMethod::Laplace => 1.0,
            FillMethod::Nearest => NEAREST_FACTOR,
        };
        let work = bytes as f64 * factor;
        let surplus = (rayon::current_num_threads() as f64 / USEFUL_CORES as f64).max(1.0);
        // Only the rims go up and only the solution, one vector in ten, comes down.
        let bus_bytes = bytes / 10;
        Cost {
            cpu_seconds: work / CORE_RATE * surplus,
            gpu_seconds: work / GPU_RATE,
            // It computes in f64, but mostly waits for memory.
            in_f64: false,
            bus_bytes,
            gpu_bytes: bytes,
        }
    }
}
