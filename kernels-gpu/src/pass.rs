//! Kernels whose items are independent. Each is written once, for `N` lanes of an item: a GPU thread takes
//! one lane, and the CPU takes all of them as one vector.

use crate::Kernel;
use crate::intrinsics::thread;

/// Threads in a block.
pub const BLOCK: u32 = 128;
/// Lanes in an item.
pub const LANES: usize = 8;

/// The parameters of a kernel whose items are independent, and what it does with one item.
pub trait Pass: Copy + Sync {
    /// The entry that runs this on the GPU.
    const KERNEL: Kernel<Self>;
    /// The GPU threads that share an item: [`LANES`], or 1 if [`run`](Self::run) ignores lanes.
    const THREADS: usize = LANES;
    /// The items that one task of the CPU takes.
    const TASK_ITEMS: usize = 2048;

    /// How many items there are.
    fn items(&self) -> usize;

    /// Works on `N` lanes of an item, from `lane` on. `N` is 1 on the GPU.
    ///
    /// # Safety
    /// The parameters are as their fields describe, on the device that runs this, and nothing that is
    /// written overlaps another field. `item < self.items()`, `lane + N <= LANES`, and no other thread
    /// has these lanes of this item.
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize);
}

/// The body of every entry.
///
/// # Safety
/// The parameters meet the contract of [`Pass::run`].
#[inline(always)]
pub(crate) unsafe fn run_thread<P: Pass>(pass: P) {
    let index = thread::index_1d();
    let (item, lane) = (index / P::THREADS, index % P::THREADS);
    if item < pass.items() {
        // SAFETY: each thread has another lane or item.
        unsafe { pass.run::<1>(item, lane) }
    }
}
