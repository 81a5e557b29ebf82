//! Launches proximity's kernels. The [`Finder`](super::Finder) is what makes them safe.

use kernels_gpu::Kernel;
use kernels_gpu::proximity::candidates::{Gather, RANK_BLOCK, RANK_SHARED_BYTES};
use kernels_gpu::proximity::envelope::{Scene, Sites};
use kernels_gpu::proximity::evaluate::Evaluate;
use kernels_gpu::proximity::grow::Grow;
use kernels_gpu::proximity::merge::Merge;
use kernels_gpu::proximity::metric::{Metric, Round, Short};
use kernels_gpu::proximity::pack::Pack;
use kernels_gpu::proximity::{BLOCK, Compiled, EVALUATE_SHORT, NEAR, PACK, RANK, Stage, near};
use kernels_gpu::stored::Nodata;

use super::{STRIP, TargetMask, Targets};
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};
use crate::{Result, Size};

/// The mask of `size` cells. They and the targets' `ranges` are on `gpu`, and start aligned.
pub(super) fn pack(
    gpu: &Gpu,
    targets: &Targets,
    ranges: &Buffer<Nodata>,
    size: Size,
    cells: &Buffer<u8>,
) -> Result<Buffer<u32>> {
    assert_eq!(cells.len(), size.cells() * targets.cell_type.bytes());
    let mut bits = Buffer::for_output(cells.device(), TargetMask::words(size))?;
    let stage = Pack {
        cells: cells.span(),
        size,
        rule: targets.rule(ranges.span()),
        bits: bits.span_mut(),
        cell_type: targets.cell_type,
    };
    // SAFETY: the buffers are this stream's and of the grid's size, and the mask is new.
    unsafe { run(gpu, PACK, &stage) }.map(|()| bits)
}

/// # Safety
/// As [`Stage::run`], for every item.
pub(super) unsafe fn run<S: Stage>(gpu: &Gpu, kernel: Kernel<S>, stage: &S) -> Result<()> {
    // SAFETY: by this function's contract.
    unsafe { gpu.launch(kernel, Launch::covering(stage.items(), S::BLOCK), stage) }
}

/// # Safety
/// As [`Stage::run`], on a slab that has been surveyed.
pub(super) unsafe fn search_nearby(gpu: &Gpu, search: &near::Params) -> Result<()> {
    let shared_bytes = BLOCK as usize / STRIP * near::SHARED_BYTES;
    let launch = Launch { shared_bytes, ..Launch::covering(search.warps() * STRIP, BLOCK) };
    // SAFETY: by this function's contract, with the blocks that the kernel asks for.
    unsafe { gpu.launch(NEAR, launch, search) }
}

/// # Safety
/// As [`Stage::run`], once `grow` has run.
pub(super) unsafe fn merge<M: Metric, S: Sites>(
    gpu: &Gpu,
    kernel: Kernel<Merge<M, S>>,
    grow: Grow<M, S>,
) -> Result<()> {
    Merge::after(grow).step_by(Merge::<M, S>::LEVELS).try_for_each(|stage| {
        // SAFETY: by this function's contract; the launch before has done every level below this one.
        unsafe { gpu.launch(kernel, Launch::blocks(stage.blocks(), Merge::<M, S>::BLOCK), &stage) }
    })
}

/// # Safety
/// As [`Stage::run`], on a slab whose edges have their envelopes.
pub(super) unsafe fn rank(gpu: &Gpu, gather: &Gather) -> Result<()> {
    let launch = Launch::blocks(gather.slab.strips as usize, RANK_BLOCK);
    // SAFETY: by this function's contract, with the blocks that the kernel asks for.
    unsafe { gpu.launch(RANK, Launch { shared_bytes: RANK_SHARED_BYTES, ..launch }, gather) }
}

/// # Safety
/// As [`Stage::run`], for every item.
pub(super) unsafe fn evaluate<M: Compiled>(gpu: &Gpu, stage: &Evaluate<M>) -> Result<()> {
    // SAFETY: by this function's contract.
    unsafe { run(gpu, M::EVALUATE, stage) }
}

/// Evaluation on an ellipsoid: first the runs whose lines are all short, and then the others.
///
/// # Safety
/// As [`Stage::run`], for every item.
pub(super) unsafe fn evaluate_round(gpu: &Gpu, all: &Evaluate<Round>) -> Result<()> {
    let Evaluate { scene: Scene { slab, metric, sites, envelopes }, output, run: tiles, .. } = *all;
    let scene = Scene { slab, metric: Short(metric), sites, envelopes };
    // SAFETY: by this function's contract.
    unsafe {
        run(gpu, EVALUATE_SHORT, &Evaluate { scene, output, run: tiles, only_far: false })?;
        evaluate(gpu, &Evaluate { only_far: true, ..*all })
    }
}
