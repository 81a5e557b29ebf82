//! Sets a buffer to one value. Its bandwidth is the ceiling for kernels that only write.

use crate::intrinsics::thread;
use crate::{SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 256;
/// The bytes that one thread owns.
pub const PATTERN: usize = 16;

/// Parameters of [`SET_CONSTANT`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    /// The buffer, rounded up to whole patterns.
    pub out: SpanMut<u32>,
    /// The value, repeated.
    pub pattern: [u32; PATTERN / 4],
}

/// # Safety
/// `out` is a live allocation of whole patterns, which nothing else uses meanwhile.
#[inline(always)]
unsafe fn set(p: Params) {
    let index = thread::index_1d() * p.pattern.len();
    if index < p.out.len() {
        // SAFETY: the pattern is in bounds, aligned, and this thread's alone.
        unsafe { p.out.store(index, p.pattern) }
    }
}

kernel! {
    /// Each thread writes one pattern.
    pub const SET_CONSTANT = set_constant(Params) => set;
}
