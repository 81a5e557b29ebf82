//! Which tiles the GPU lowers next: those nearest to the sources, as in Meyer and Sanders's delta-stepping (2003).
//!
//! A tile *waits* once a cost beside it has fallen, and its key is the least such cost. Each round takes the tiles
//! whose keys are within a band above the least. The band widens and narrows, so that they just fill the GPU.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::tile::SIDE;
use super::{Field, UNREACHED};
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u64_device, atomic_fetch_min_u64_device, atomic_load_64_device,
};
use crate::intrinsics::thread;
use crate::{SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 256;
/// The key of a tile that does not wait.
pub const IDLE: u64 = UNREACHED.to_bits();
/// A round reads its own tally, adds to the next, and clears the one after.
pub const TALLIES: usize = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The bits of the least key.
    pub least: u64,
    pub band: f64,
    /// How many tiles the round has taken, and how many of those a warp has started on.
    pub taken: u64,
    pub started: u64,
    /// Not 0 if it has left some waiting.
    pub left: u64,
}

impl Tally {
    pub const EMPTY: Self = Self { least: IDLE, band: 0.0, taken: 0, started: 0, left: 0 };
}

/// It is *sound* if its field is, `keys` and `taken` have an element for each tile, there are [`TALLIES`] tallies,
/// and the rounds' kernels run in turn.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round {
    pub field: Field,
    pub keys: SpanMut<u64>,
    pub taken: SpanMut<u32>,
    pub tallies: SpanMut<Tally>,
    /// The index of its tally.
    pub turn: usize,
    /// Tiles in a row of them.
    pub across: usize,
    /// The tiles that would fill the GPU.
    pub wanted: u64,
    /// For [`COST_WAKE`]: the indices of the first cell, and of the one after the last.
    pub woken: [usize; 2],
}

/// # Safety
/// The word is touched only atomically meanwhile.
#[inline(always)]
unsafe fn lower(address: *mut u64, to: u64) {
    // SAFETY: by this function's contract.
    unsafe {
        if to < atomic_load_64_device(address, Relaxed) {
            atomic_fetch_min_u64_device(address, Relaxed, to);
        }
    }
}

impl Round {
    #[inline(always)]
    pub(super) fn tally(&self, later: usize) -> *mut Tally {
        self.tallies.as_ptr().wrapping_add((self.turn + later) % TALLIES)
    }

    /// Has the tile of a cell wait for a round that is so much `later`.
    ///
    /// # Safety
    /// The round is sound, and its field has the cell.
    #[inline(always)]
    pub(super) unsafe fn wake(&self, [column, row]: [usize; 2], cost: f64, later: usize) {
        // SAFETY: keys, and that tally's least, are touched only atomically meanwhile.
        unsafe {
            let key = self.keys.as_ptr().add(row / SIDE * self.across + column / SIDE);
            if cost.to_bits() < atomic_fetch_min_u64_device(key, Relaxed, cost.to_bits()) {
                lower(&raw mut (*self.tally(later)).least, cost.to_bits());
            }
        }
    }

    /// Sets the next round's band, once this one's tiles are taken.
    ///
    /// # Safety
    /// The round is sound, and one thread calls it.
    #[inline(always)]
    pub(super) unsafe fn adapt(&self) {
        // SAFETY: no other thread writes these fields, or reads the one that is written.
        unsafe {
            let tally = self.tally(0);
            let factor = if (*tally).taken > self.wanted {
                0.8
            } else if (*tally).left != 0 {
                1.25
            } else {
                1.0
            };
            let least = if (*tally).least == IDLE { 0.0 } else { f64::from_bits((*tally).least) };
            (*self.tally(1)).band = ((*tally).band * factor).max(least / 1024.0).min(f64::MAX);
        }
    }
}

/// # Safety
/// The round is sound, and has a thread for each woken cell.
#[inline(always)]
unsafe fn wake(round: Round) {
    let (index, field) = (round.woken[0] + thread::index_1d(), &round.field);
    // SAFETY: no thread writes a cost.
    unsafe {
        let cost = if index < round.woken[1] { field.costs.get(index) } else { UNREACHED };
        if cost < UNREACHED {
            let cell = [index % field.size.width, index / field.size.width];
            for by in 0..9 {
                if let Some(near) = field
                    .shifted(cell, [by % 3 - 1, by / 3 - 1])
                    .filter(|&it| cost < field.costs.get(field.index(it)))
                {
                    round.wake(near, cost, 0);
                }
            }
        }
    }
}

/// # Safety
/// The round is sound, and has a thread for each tile.
#[inline(always)]
unsafe fn take(round: Round) {
    let (tile, tally) = (thread::index_1d(), round.tally(0));
    // SAFETY: the key is this thread's. Of the tallies it reads what none writes, and writes what none reads.
    unsafe {
        if tile == 0 {
            *round.tally(2) = Tally::EMPTY;
        }
        let key = if tile < round.keys.len() { round.keys.get(tile) } else { IDLE };
        if key == IDLE {
            return;
        }
        if f64::from_bits(key) <= f64::from_bits((*tally).least) + (*tally).band {
            round.keys.set(tile, IDLE);
            round.taken.set(
                atomic_fetch_add_u64_device(&raw mut (*tally).taken, Relaxed, 1) as usize,
                tile as u32,
            );
        } else {
            lower(&raw mut (*round.tally(1)).least, key);
            if atomic_load_64_device(&raw mut (*tally).left, Relaxed) == 0 {
                atomic_fetch_add_u64_device(&raw mut (*tally).left, Relaxed, 1);
            }
        }
    }
}

kernel! {
    pub const COST_WAKE = cost_wake(Round) => wake;
    pub const COST_TAKE = cost_take(Round) => take;
}
