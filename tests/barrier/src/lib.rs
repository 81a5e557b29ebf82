//! Kernels in which all threads meet once, after a branch. A compiler that makes use of its condition
//! later on has to copy the meeting into both arms. `cargo xtask test` counts it in the PTX.

#![no_std]

use kernels_gpu::intrinsics::shared::dynamic_shared_mem;
use kernels_gpu::intrinsics::thread;
use kernels_gpu::{SpanMut, kernel};

/// Reverses some cells through shared memory. `meet` stands between the writes and the reads.
macro_rules! reversal {
    ($name:ident, $meet:path) => {
        /// # Safety
        /// There is one block, with a thread and four bytes of shared memory for each cell at least.
        /// It is as large as the group that meets.
        unsafe fn $name(cells: SpanMut<f32>) {
            let (index, shared) = (thread::thread_idx_x() as usize, dynamic_shared_mem::<f32>());
            let inside = index < cells.len();
            // SAFETY: each thread has a cell of its own, and all of them meet before any reads.
            unsafe {
                if inside {
                    shared.set(index, cells.get(index));
                }
                $meet();
                if inside {
                    cells.set(index, shared.get(cells.len() - 1 - index));
                }
            }
        }
    };
}

reversal!(in_a_block, thread::sync_threads);
reversal!(in_a_warp, kernels_gpu::intrinsics::warp::sync_warp);

/// A compiler that specialises the loop for the first thread has to copy the meeting too.
///
/// # Safety
/// There is one block, with four bytes of shared memory, and there is a cell.
unsafe fn before_a_loop(cells: SpanMut<f32>) {
    let (first, shared) = (thread::thread_idx_x(), dynamic_shared_mem::<f32>());
    // SAFETY: each cell is one thread's, and all of them meet before any reads shared memory.
    unsafe {
        if first == 0 {
            shared.set(0, cells.get(0));
        }
        thread::sync_threads();
        for index in (first..cells.len() as u32).step_by(256) {
            cells.set(index as usize, shared.get(0));
        }
    }
}

kernel! {
    /// Has one `bar.sync`, for a block of 256 threads.
    pub const LOOP_BARRIER = loop_barrier(SpanMut<f32>) => before_a_loop;
    /// Has one `bar.sync`.
    pub const BLOCK_BARRIER = block_barrier(SpanMut<f32>) => in_a_block;
    /// Has one `bar.warp.sync`.
    pub const WARP_BARRIER = warp_barrier(SpanMut<f32>) => in_a_warp;
}
