//! Runs a pass on either device.

use std::ops::Range;

use kernels_gpu::pass::{BLOCK, LANES, Pass};
use rayon::prelude::*;

use crate::device::Backend;
use crate::device::cpu::vectorized;
use crate::device::gpu::Launch;
use crate::{Device, Result};

/// Runs or queues every item of `pass`.
///
/// # Safety
/// The parameters meet the contract of [`Pass::run`], and their spans are of buffers on `device`.
pub(super) unsafe fn run<P: Pass>(device: &Device, pass: P) -> Result<()> {
    // SAFETY: the contract is the same.
    unsafe { run_by(device, pass, run_items) }
}

/// The same, with a loop of the caller's own for the CPU.
///
/// # Safety
/// As [`run`], and that contract is enough for `on_cpu`, which runs just the items that it is given.
pub(super) unsafe fn run_by<P: Pass>(
    device: &Device,
    pass: P,
    on_cpu: unsafe fn(P, Range<usize>),
) -> Result<()> {
    let items = pass.items();
    device.dispatch(|backend| match backend {
        Backend::Gpu(gpu) => {
            // SAFETY: by this function's contract.
            unsafe { gpu.launch(P::KERNEL, Launch::covering(items * P::THREADS, BLOCK), &pass) }
        }
        Backend::Cpu => {
            (0..items.div_ceil(P::TASK_ITEMS)).into_par_iter().for_each(|task| {
                let first = task * P::TASK_ITEMS;
                // SAFETY: by this function's contract, and each task has other items.
                unsafe { on_cpu(pass, first..items.min(first + P::TASK_ITEMS)) }
            });
            Ok(())
        }
    })
}

vectorized! {
    /// # Safety
    /// As [`Pass::run`], for all lanes of each item.
    unsafe fn run_items<P: Pass>(pass: P, items: Range<usize>) {
        for item in items {
            // Otherwise LLVM may vectorise across items instead of lanes, with a gather for each load.
            let item = std::hint::black_box(item);
            // SAFETY: the contract is the same.
            unsafe { pass.run::<LANES>(item, 0) }
        }
    }
}
