//! Choosing the device for a job.

use std::str::FromStr;
use std::sync::Mutex;

use super::pending::PendingDevice;
use crate::device::gpu::{Gpu, Slowness};
use crate::sync::lock;
use crate::{Device, Error, Result};

/// Seconds to load the driver, create a context and release it again. See docs/performance.md.
const GPU_START: f64 = 0.3;
/// What is left of that once the driver has named its cards.
const CONTEXT_START: f64 = 0.15;
/// Seconds that each job spends on streams and pinned memory.
const GPU_JOB: f64 = 0.02;
/// Bytes a second between the host and an H100.
const BUS_RATE: f64 = 25e9;

/// The seconds that a GPU would have saved this process's jobs, had it been running. Once they come to
/// the cost of starting it, it is started, so a series of jobs loses at most that cost twice.
static FORGONE: Mutex<f64> = Mutex::new(0.0);

/// Where a job computes. It parses from `auto`, `cpu`, `gpu` or `gpu:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// Whichever is estimated to finish sooner, counting the GPU's start.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number, or a failure.
    Gpu(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu(0)),
            _ => (text.strip_prefix("gpu:").and_then(|index| index.parse().ok()).map(Self::Gpu))
                .ok_or("expected auto, cpu, gpu or gpu:N"),
        }
    }
}

/// What a job's kernels take, from their measured rates. Reading and writing cost the same either way.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// On one core.
    pub cpu_seconds: f64,
    /// On an H100.
    pub gpu_seconds: f64,
    /// Whether that is arithmetic in `f64`, which most cards are slow at.
    pub in_f64: bool,
    /// Uploaded and downloaded.
    pub bus_bytes: u64,
    /// The GPU memory that it needs at once, or 0 if that is not to be checked beforehand.
    pub gpu_bytes: u64,
}

impl Cost {
    /// The cost of as many such jobs, one after another.
    pub fn times(self, count: usize) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds * count as f64,
            gpu_seconds: self.gpu_seconds * count as f64,
            bus_bytes: self.bus_bytes.saturating_mul(count as u64),
            ..self
        }
    }

    /// The seconds that a running GPU saves over so many cores.
    fn saving(self, card: Slowness, threads: usize) -> f64 {
        let kernels =
            self.gpu_seconds * if self.in_f64 { card.kernels_in_f64 } else { card.kernels };
        let copies = self.bus_bytes as f64 / BUS_RATE * card.bus;
        self.cpu_seconds / threads as f64 - (GPU_JOB + copies + kernels)
    }
}

impl DeviceChoice {
    /// Starts the device. When `auto` wanted a GPU and cannot have it, `note` hears why.
    pub(crate) fn start(
        self,
        cost: Cost,
        note: impl FnOnce(String) + Send + 'static,
    ) -> PendingDevice {
        match self {
            Self::Gpu(index) => PendingDevice::starting(move || with_room(index, cost.gpu_bytes)),
            Self::Auto => fastest(cost, note),
            Self::Cpu => PendingDevice::cpu(),
        }
    }
}

/// Asking for the cards is half of starting one, so that is done only if an H100 would pay.
fn fastest(cost: Cost, note: impl FnOnce(String) + Send + 'static) -> PendingDevice {
    let (threads, is_running) = (rayon::current_num_threads(), Gpu::is_any_open());
    let (saving, mut forgone) = (cost.saving(Slowness::NONE, threads), lock(&FORGONE));
    if saving <= 0.0 || (!is_running && *forgone + saving <= GPU_START) {
        *forgone += saving.max(0.0);
        return PendingDevice::cpu();
    }
    let to_repay =
        if is_running { 0.0 } else { (CONTEXT_START - std::mem::take(&mut *forgone)).max(0.0) };
    let try_card = move |index| match cost.saving(Slowness::of(index)?, threads) > to_repay {
        true => with_room(index, cost.gpu_bytes),
        false => Ok(Device::cpu()),
    };
    PendingDevice::starting(move || {
        let first = crate::gpus().and_then(|all| {
            let other =
                || (1..all.len()).find_map(|index| try_card(index).ok().filter(Device::is_gpu));
            let first = try_card(0);
            if first.as_ref().is_ok_and(Device::is_gpu) { first } else { other().map_or(first, Ok) }
        });
        Ok(first.unwrap_or_else(|error| {
            note(format!("{error} Using the CPU."));
            Device::cpu()
        }))
    })
}

fn with_room(index: usize, needed: u64) -> Result<Device> {
    let gpu = Device::gpu(index)?;
    // Asking empties the pool of freed memory.
    if needed == 0 {
        return Ok(gpu);
    }
    match gpu.available_memory()? {
        available if available >= needed => Ok(gpu),
        available => Err(Error::TooLarge {
            job: "This job".into(),
            resource: "GPU memory",
            needed,
            available,
        }),
    }
}
