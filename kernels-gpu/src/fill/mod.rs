//! Filling voids: the passes of a multigrid-preconditioned conjugate-gradient solver.
//!
//! Only cells in voids are stored, in [`Segment`]s of [`LANES`] cells along a row.
//! No sum depends on how the work is shared out, so both devices agree bit for bit.

pub mod coarsen;
pub mod discretize;
pub mod level;
pub mod link;
pub mod network;
pub mod raster;
pub mod runs;
pub mod sweep;
pub mod transfer;
pub mod vector;

use self::level::{Matrix, Segment};
use crate::Kernel;
pub use crate::pass::LANES;
use crate::pass::{Pass, run_thread};

/// A pass whose items are a level's segments, and which skips those lanes that have no unknown.
pub trait LevelPass: Copy + Sync {
    /// The entry that runs this on the GPU.
    const KERNEL: Kernel<Self>;

    /// The level.
    fn level(&self) -> Matrix;

    /// As [`Pass::run`].
    ///
    /// # Safety
    /// As [`Pass::run`], where `segment` is the item's, and one of these lanes has an unknown.
    unsafe fn run_on<const N: usize>(&self, segment: Segment, item: usize, lane: usize);
}

impl<P: LevelPass> Pass for P {
    const KERNEL: Kernel<Self> = <P as LevelPass>::KERNEL;

    #[inline(always)]
    fn items(&self) -> usize {
        self.level().segments.len()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        // SAFETY: the item is a segment, and the rest of the contract is the same.
        unsafe {
            let segment = self.level().segment(item);
            if segment.has_unknown::<N>(lane) {
                self.run_on::<N>(segment, item, lane);
            }
        }
    }
}

/// `array::from_fn`, but sure to be inlined, and so compiled for the caller's vector instructions.
#[inline(always)]
fn lanes<const N: usize>(value: impl Fn(usize) -> f64) -> [f64; N] {
    let mut values = [0.0; N];
    for lane in 0..N {
        values[lane] = value(lane);
    }
    values
}
