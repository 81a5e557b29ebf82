//! How the warps of a block, each of which holds some rows of a tile, pass rows to each other.

use bytemuck::Pod;

use super::tuning::{LANE_CELLS, SPAN, TILE_WARPS};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::thread;
use crate::intrinsics::warp::{WARP_SIZE, lane_1d};

/// Threads in a block.
pub const BLOCK: u32 = TILE_WARPS as u32 * WARP_SIZE;

#[inline(always)]
pub fn warp() -> usize {
    (thread::thread_idx_x() / WARP_SIZE) as usize
}

/// The first of this thread's columns, among those that are read for a tile.
#[inline(always)]
pub fn offset() -> usize {
    lane_1d() as usize * LANE_CELLS
}

/// The first and last rows of each warp, on their way to its neighbours.
pub struct Exchange<F>(Shared<F>);

impl<F: Pod> Exchange<F> {
    /// A first and a last row for each warp, for each of two steps.
    pub const BYTES: usize = 2 * 2 * TILE_WARPS * SPAN * size_of::<F>();

    #[inline(always)]
    fn first_row(warp: usize) -> usize {
        warp % TILE_WARPS * 2 * SPAN + offset()
    }

    /// # Safety
    /// The block has [`Self::BYTES`] of shared memory, and `step` counts the exchanges that it has finished since it
    /// last met for another reason.
    #[inline(always)]
    pub unsafe fn start(first: [F; LANE_CELLS], last: [F; LANE_CELLS], step: u32) -> Self {
        // Steps alternate between two halves, so that one barrier is enough.
        let half = dynamic_shared_mem::<F>().after(step as usize % 2 * 2 * TILE_WARPS * SPAN);
        // SAFETY: these places are this thread's, and a barrier has passed since they were read.
        unsafe {
            half.store(Self::first_row(warp()), first);
            half.store(Self::first_row(warp()) + SPAN, last);
        }
        Self(half)
    }

    /// The rows above and below the warp's. The block's outermost warps get meaningless ones.
    ///
    /// # Safety
    /// The whole block reaches this call together.
    #[inline(always)]
    pub unsafe fn finish(self) -> ([F; LANE_CELLS], [F; LANE_CELLS]) {
        let above = Self::first_row(warp() + TILE_WARPS - 1) + SPAN;
        // SAFETY: by this function's contract; the barrier follows the writes.
        unsafe {
            thread::sync_threads();
            (self.0.load(above), self.0.load(Self::first_row(warp() + 1)))
        }
    }
}
