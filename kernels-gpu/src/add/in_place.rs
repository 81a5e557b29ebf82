//! `y += x`, by a grid-stride loop: the launch is sized for the device, whatever the length.

use crate::intrinsics::thread;
use crate::{Span, SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 256;
/// The neighbouring cells that a thread takes in each turn of the loop.
const CELLS: usize = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub y: SpanMut<f32>,
    pub x: Span<f32>,
}

/// # Safety
/// `x` and `y` are alive, 16-byte aligned and of one length, and nothing else uses `y` meanwhile.
#[inline(always)]
unsafe fn add(Params { y, x }: Params) {
    let whole = y.len() / CELLS * CELLS;
    let mut at = thread::index_1d() * CELLS;
    // SAFETY: every cell is in bounds, and belongs to one thread.
    unsafe {
        while at < whole {
            let (ys, xs) = (y.read_only().load::<CELLS>(at), x.load::<CELLS>(at));
            y.store::<CELLS>(at, core::array::from_fn(|i| ys[i] + xs[i]));
            at += thread::num_threads_1d() * CELLS;
        }
        let rest = whole + thread::index_1d();
        if rest < y.len() {
            y.set(rest, y.get(rest) + x.get(rest));
        }
    }
}

kernel! {
    pub const ADD_IN_PLACE = add_in_place(Params) => add;
}
