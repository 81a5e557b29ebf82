//! The machine's kernels.
//!
//! A warp takes a *run* of cells from one row, and each of its threads every 32nd of them, so accesses are
//! coalesced whatever their alignment.

use core::sync::atomic::Ordering::Relaxed;

use super::run::{Run, WARP};
use super::slots::Slots;
use super::{Exact, Params, Value};
use crate::intrinsics::{atomic, thread, warp};
use crate::stored::Exceptions;
use crate::unroll::unrolled;
use crate::{SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 128;
/// The most cells that a thread owns.
pub const CELLS: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch<V> {
    pub params: Params<V>,
    pub runs_in_a_row: u32,
    pub runs: u32,
    /// Each slot of each thread, if those have one cell.
    pub slots: SpanMut<V>,
    /// One [`Exceptions`] to add to, or none.
    pub exceptions: SpanMut<Exceptions>,
}

/// # Safety
/// The parameters are [sound](Params), with slow operators only if `HAS_SLOW`. Blocks have [`BLOCK`] threads, and
/// the runs cover the result. If `N` is 1, the slots are in `slots`; otherwise they are in shared memory after the constants, and
/// there is a warp for each run.
#[inline(always)]
unsafe fn evaluate<V: Value, const N: usize, const HAS_SLOW: bool>(launch: Launch<V>) {
    let Launch { params, runs_in_a_row, runs, slots, exceptions: totals } = launch;
    let (mut exceptions, mut run) = (Exceptions::default(), thread::index_1d() / WARP);
    // SAFETY: by this function's contract. A warp's threads leave the loop together.
    unsafe {
        let slots = Slots::<V, N>::new(params.constants, slots);
        while run < runs as usize {
            let (row, column) = match params.size.height {
                1 => (0, run),
                _ => ((run as u32 / runs_in_a_row) as usize, (run as u32 % runs_in_a_row) as usize),
            };
            let is_whole = (column + 1) * N * WARP <= params.size.width;
            let column = column * N * WARP + warp::lane_id() as usize;
            let own = Run {
                p: &params,
                slots,
                column,
                row,
                first: row * params.stride + column,
                is_whole,
            };
            own.prefetch();
            exceptions += own.evaluate::<HAS_SLOW>();
            if N > 1 {
                break;
            }
            run += thread::num_threads_1d() / WARP;
        }
        if totals.is_empty() || warp::ballot(exceptions != Exceptions::default()) == 0 {
            return;
        }
        let counts = bytemuck::cast::<_, [u64; 4]>(exceptions);
        unrolled!(for index in 0..4 => {
            let count = warp::warp_reduce(u32::MAX, counts[index] as u32, warp::WarpReductionOp::Add);
            if count > 0 && warp::lane_id() == 0 {
                atomic::mid::atomic_fetch_add_u64_device(totals.cast::<u64>().as_ptr().add(index), Relaxed, count.into());
            }
        });
    }
}

kernel! {
    pub const CALC_F32 = calc_f32(Launch<f32>) => evaluate::<_, CELLS, false>;
    pub const CALC_F64 = calc_f64(Launch<f64>) => evaluate::<_, CELLS, false>;
    /// For more slots.
    pub const CALC_F64_NARROW = calc_f64_narrow(Launch<f64>) => evaluate::<_, { CELLS / 2 }, false>;
    /// It takes more registers.
    pub const CALC_F64_SLOW = calc_f64_slow(Launch<f64>) => evaluate::<_, { CELLS / 2 }, true>;
    /// For more slots than shared memory holds.
    pub const CALC_F64_DEEP = calc_f64_deep(Launch<f64>) => evaluate::<_, 1, true>;
    pub const CALC_EXACT = calc_exact(Launch<Exact>) => evaluate::<_, 1, true>;
}
