//! Kernels that count cells in bins.
//!
//! A block counts its tile in shared memory, if the bins fit there, and then adds those that it has used to the
//! whole. A core counts all its tiles in its scratch.

use core::sync::atomic::Ordering::Relaxed;

use super::reduction::{each_in_column, tiling};
use super::{Entry, Function, Launch, Signature, THREADS, Work};
use crate::Kernel;
use crate::intrinsics::atomic::mid::{atomic_fetch_add_u32_block, atomic_fetch_add_u64_device};
use crate::intrinsics::shared::dynamic_shared_mem;
use crate::intrinsics::thread;

const MOST_SHARED_BINS: usize = 8192;

/// What the function of a [`histogram_kernel!`](crate::histogram_kernel!) returns: one of `N` bins, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bin<const N: usize>(u32);

impl<const N: usize> Bin<N> {
    /// The cell is not counted.
    pub const NONE: Self = Self(N as u32);

    /// The bin with this number, from 0, or none if there is no such bin.
    #[inline(always)]
    pub fn new(index: usize) -> Self {
        Self(index.min(N) as u32)
    }

    /// Among equal bins from `low` to `high`, the one that has `value`. Only the last has its upper edge.
    #[inline(always)]
    pub fn between(value: f32, low: f32, high: f32) -> Self {
        // In `f64` the edges are where they should be.
        let place =
            (f64::from(value) - f64::from(low)) * N as f64 / (f64::from(high) - f64::from(low));
        if value >= low && value <= high {
            Self((place as u32).min(N as u32 - 1))
        } else {
            Self::NONE
        }
    }
}

#[diagnostic::on_unimplemented(message = "a histogram's function returns a `Bin<N>`, not `{Self}`")]
pub trait Binned: Copy + sealed::Sealed {
    const BINS: usize;
    /// At most `BINS`, which is for none.
    fn index(self) -> usize;
}

mod sealed {
    pub trait Sealed {}

    impl<const N: usize> Sealed for super::Bin<N> {}
}

impl<const N: usize> Binned for Bin<N> {
    const BINS: usize = N;

    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize
    }
}

pub const fn signature<F: Function<Result: Binned>>(
    about: &'static str,
    entry: Kernel<Launch>,
) -> Signature {
    let (bins, arguments) = (F::Result::BINS, F::ARGUMENTS);
    assert!(bins >= 1 && bins <= 1 << 20, "a histogram has from 1 to 2²⁰ bins");
    let entry =
        Entry::Tiles(entry, tiling(arguments, if bins <= MOST_SHARED_BINS { 4 * bins } else { 0 }));
    Signature {
        about,
        arguments,
        work: Work::Histogram { bins },
        entry,
        cpu: tiling(arguments, 8 * bins),
    }
}

/// # Safety
/// The launch is valid for `F`, and has the blocks that its [`Entry`] asks for.
#[inline(always)]
pub unsafe fn on_gpu<F: Function<Result: Binned>>(launch: Launch) {
    let (bins, counts, whole) =
        (F::Result::BINS, dynamic_shared_mem::<u32>(), launch.totals.as_ptr());
    let is_shared = bins <= MOST_SHARED_BINS;
    let share =
        || (thread::thread_idx_x() as usize..if is_shared { bins } else { 0 }).step_by(THREADS);
    // SAFETY: every index is below `bins`, and barriers part the atomic accesses from the others.
    unsafe {
        share().for_each(|bin| counts.set(bin, 0));
        thread::sync_threads();
        each_in_column::<F>(
            &launch,
            #[inline(always)]
            |bin| match bin.map_or(bins, Binned::index) {
                none if none >= bins => {}
                bin if is_shared => {
                    _ = atomic_fetch_add_u32_block(counts.as_ptr().add(bin), Relaxed, 1)
                }
                bin => _ = atomic_fetch_add_u64_device(whole.add(bin), Relaxed, 1),
            },
        );
        thread::sync_threads();
        for bin in share().filter(|&bin| counts.get(bin) != 0) {
            atomic_fetch_add_u64_device(whole.add(bin), Relaxed, counts.get(bin).into());
        }
    }
}

/// # Safety
/// As [`SafeKernel::on_cpu`](crate::SafeKernel::on_cpu).
#[cfg(not(target_os = "cuda"))]
#[inline(always)]
pub unsafe fn on_cpu<F: Function<Result: Binned>>(
    launch: &Launch,
    tile: usize,
    counts: &mut [u64],
) {
    let (size, tiles) = (launch.size, const { tiling(F::ARGUMENTS, 0) });
    let (left, top) = tiles.corner(size, tile);
    let mut bins = [0; THREADS];
    let bins = &mut bins[..THREADS.min(size.width - left)];
    for y in top..size.height.min(top + tiles.tile.height) {
        let start = super::cursor::Spot::new(launch, left, y);
        for (along, bin) in bins.iter_mut().enumerate() {
            // SAFETY: the launch computes this cell.
            let result = unsafe { super::cursor::Spot { along, ..start }.call::<F>() };
            *bin = result.map_or(u32::MAX, |bin| bin.index() as u32);
        }
        for &bin in bins.iter().filter(|&&bin| (bin as usize) < F::Result::BINS) {
            counts[bin as usize] += 1;
        }
    }
}

#[cfg(not(target_os = "cuda"))]
pub fn merge<F>(earlier: &mut [u64], later: &[u64]) {
    earlier.iter_mut().zip(later).for_each(|(count, more)| *count += more);
}

#[cfg(not(target_os = "cuda"))]
pub type Counts = std::vec::Vec<u64>;

#[cfg(not(target_os = "cuda"))]
pub fn total<F>(counts: &[u64]) -> Counts {
    counts.to_vec()
}
