//! Many *rounds* of steps on all tiles in one launch, where a tile waits only for those round it.
//!
//! Blocks draw tickets from a counter, as in Merrill and Garland's single-pass scan (2016). The tickets go tile after
//! tile and round after round, so a block waits only for lower ones. Running blocks hold those, and take
//! their own in order. So there is no deadlock, however few the GPU runs at once.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::exchange::BLOCK;
use crate::SpanMut;
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u64_device, atomic_load_64_device, atomic_store_64_device,
};
use crate::intrinsics::shared::Shared;
use crate::intrinsics::thread;
use crate::intrinsics::warp::WARP_SIZE;

/// A launch draws one for each tile in each round, and each of its blocks one more, which ends it.
///
/// They are *sound* if `counters` has an element for each tile and one more, none of which is above `first`, and
/// the last of which is `first`. A launch draws fewer than 2³².
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tickets {
    /// For each tile, one more than the last ticket that it is known to have finished. Then the next ticket to draw.
    pub counters: SpanMut<u64>,
    /// The first ticket that this launch draws. The methods number its tickets from 0.
    pub first: u64,
}

/// Every method needs sound tickets, and is called by the whole block.
impl Tickets {
    #[inline(always)]
    pub(super) fn tiles(self) -> u32 {
        self.counters.len() as u32 - 1
    }

    #[inline(always)]
    fn counter(self, index: u32) -> *mut u64 {
        self.counters.as_ptr().wrapping_add(index as usize)
    }

    /// Leaves the block's next ticket in `word`, to be read after a barrier.
    ///
    /// # Safety
    /// As [`Tickets`], and the block has met since it last read `word`.
    #[inline(always)]
    pub(super) unsafe fn draw(self, word: Shared<u32>) {
        // Drawing, waiting and finishing each hold up a warp, so each has another.
        if thread::thread_idx_x() == WARP_SIZE {
            // SAFETY: by this function's contract. Counters are touched only atomically.
            unsafe {
                let ticket = atomic_fetch_add_u64_device(self.counter(self.tiles()), Relaxed, 1);
                word.set(0, (ticket - self.first) as u32);
            }
        }
    }

    /// Until the ticket's tile and its neighbours, in rows of so many, have finished the round before. Then they have
    /// written all that it reads, and read all that it overwrites.
    ///
    /// # Safety
    /// As [`Tickets`], the block has drawn this one, and the tiles fill such rows.
    #[inline(always)]
    pub(super) unsafe fn wait(self, ticket: u32, across: u32) {
        let (thread, tile) = (thread::thread_idx_x(), ticket % self.tiles());
        let [column, row] = [tile % across + thread % 3, tile / across + thread / 3];
        let (column, row) = (column.wrapping_sub(1), row.wrapping_sub(1));
        // SAFETY: by this function's contract, and the neighbour is a tile.
        unsafe {
            if thread < 9 && ticket != tile && column < across && row < self.tiles() / across {
                let neighbour = row * across + column;
                let awaited = self.first + u64::from(ticket - tile - self.tiles() + neighbour);
                while atomic_load_64_device(self.counter(neighbour), Acquire) <= awaited {}
            }
            thread::sync_threads();
        }
    }

    /// # Safety
    /// As [`Tickets`], and the block has met since it wrote the ticket's tile.
    #[inline(always)]
    pub(super) unsafe fn finish(self, ticket: u32) {
        if thread::thread_idx_x() == BLOCK - WARP_SIZE {
            let finished = self.first + u64::from(ticket) + 1;
            // SAFETY: by this function's contract.
            unsafe {
                atomic_store_64_device(self.counter(ticket % self.tiles()), Release, finished)
            }
        }
    }
}
