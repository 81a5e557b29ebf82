//! The weights of the rows that are on their way through a strip's steps. They wait in shared memory, since
//! in registers every one would have to move on in every turn.

use core::marker::PhantomData;

use super::{Rule, Weights};
use crate::heat::tuning::{LANE_CELLS, SPAN};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::thread;
use crate::unroll::unrolled;

const fn pairs(steps: usize) -> usize {
    steps.div_ceil(2) + 1
}

pub(super) const fn bytes(steps: usize, planes: usize) -> usize {
    pairs(steps) * 2 * planes * SPAN * size_of::<f32>()
}

/// A lane's part, which no other touches. Every method needs a block of one warp and [`Rule::SHARED_BYTES`].
pub(super) struct Ring<R> {
    own: Shared<u8>,
    /// The bytes before the newest pair of rows.
    newest: u32,
    rule: PhantomData<R>,
}

impl<R: Rule> Ring<R> {
    pub const PAIRS: usize = pairs(R::STEPS);

    /// The bytes before the pair that lies so many after the newest, going round.
    #[inline(always)]
    fn after_newest(&self, pairs: usize) -> u32 {
        let bytes = self.newest + (pairs * R::SHARED_BYTES / Self::PAIRS) as u32;
        bytes.min(bytes.wrapping_sub(R::SHARED_BYTES as u32))
    }

    #[inline(always)]
    pub unsafe fn filled(weights: Weights) -> Self {
        let own = dynamic_shared_mem::<f32>().after(thread::thread_idx_x() as usize * LANE_CELLS);
        let mut ring = Self { own, newest: 0, rule: PhantomData };
        // SAFETY: by this function's contract.
        unrolled!(for _pair in 0..Self::PAIRS => unsafe { ring.push([weights; 2]) });
        ring
    }

    /// Puts two rows in place of the oldest.
    #[inline(always)]
    pub unsafe fn push(&mut self, rows: [Weights; 2]) {
        self.newest = self.after_newest(1);
        let pair = self.own.after::<f32>(self.newest as usize);
        unrolled!(for plane in 0..2 * R::PLANES => {
            let (row, own) = if plane < R::PLANES { (0, plane) } else { (1, plane - R::PLANES) };
            // SAFETY: by this function's contract.
            unsafe { pair.store(plane * SPAN, rows[row][own]) }
        });
    }

    /// Those of the row that came so many before the newest.
    #[inline(always)]
    pub unsafe fn get(&self, age: usize) -> Weights {
        let pair = self.own.after::<f32>(self.after_newest(Self::PAIRS - age / 2) as usize);
        let mut weights = Weights::default();
        unrolled!(for plane in 0..R::PLANES => {
            // SAFETY: by this function's contract.
            weights[plane] = unsafe { pair.load(((1 - age % 2) * R::PLANES + plane) * SPAN) };
        });
        weights
    }
}
