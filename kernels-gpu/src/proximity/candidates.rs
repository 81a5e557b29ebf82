//! The sites of a strip's own columns: those of its *candidates*, the rows that the [edges](super::edges) have
//! not ruled out. They are listed side by side, so that the work on envelopes is in proportion to them.

use core::ops::Range;

use super::edges::Edges;
use super::envelope::{Field, Sites};
use super::mask::{Row, below};
use super::metric::{Metric, Site};
use super::slab::{Fact, Slab};
use super::{ROW_SHARERS, SIDE, Stage, shared_rows};
use crate::SpanMut;
use crate::intrinsics::{shared, thread, warp};

/// Each strip is a set, and a candidate's rank in it is its place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Candidates {
    /// For each strip, room for each row of each band.
    pub rows: SpanMut<Row>,
    /// For each strip, how many it has.
    pub counts: SpanMut<u32>,
}

impl Candidates {
    /// A candidate of the first strip.
    ///
    /// # Safety
    /// The contract of [`Sites`].
    #[inline(always)]
    pub(super) unsafe fn row(&self, place: u32) -> Row {
        // SAFETY: by this function's contract; a row is 16 bytes, and aligned to them.
        unsafe { self.rows.read_only().load::<1>(place as usize)[0] }
    }
}

impl Sites for Candidates {
    const LANES: u32 = SIDE;

    #[inline(always)]
    fn sets(slab: &Slab) -> u32 {
        slab.strips
    }

    #[inline(always)]
    unsafe fn pages(&self, _: &Slab, strip: u32) -> u32 {
        // SAFETY: by this function's contract.
        unsafe { self.counts.get(strip as usize) }.div_ceil(SIDE)
    }

    #[inline(always)]
    unsafe fn offered(&self, _: &Slab, strip: u32, page: u32) -> u32 {
        // SAFETY: by this function's contract.
        u32::MAX >> ((page + 1) * SIDE).saturating_sub(unsafe { self.counts.get(strip as usize) })
    }

    #[inline(always)]
    fn of(self, slab: &Slab, strip: u32) -> Self {
        let rows = self.rows.skip(strip as usize * slab.padded_height());
        Self { rows, counts: self.counts.skip(strip as usize) }
    }

    #[inline(always)]
    unsafe fn site(&self, slab: &Slab, metric: &impl Metric, column: u32, place: u32) -> Site {
        // SAFETY: by this function's contract; a candidate has a target.
        unsafe {
            let row = self.row(place);
            metric.site(row.number, slab.mask.gap(row, column, metric.period()).0)
        }
    }
}

/// Lists the candidates, once they have their [ranks](Self::rank). An item is some rows of one tile.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    pub slab: Slab,
    /// The complete envelopes of the slab's edges.
    pub edges: SpanMut<u32>,
    pub candidates: Candidates,
}

impl Gather {
    /// A bit for each of a tile's rows that is a candidate.
    ///
    /// # Safety
    /// As [`Stage::run`], for a tile of a strip that is pending.
    #[inline(always)]
    unsafe fn chosen(&self, strip: u32, band: u32) -> u32 {
        const { assert!(Edges::LANES == 1) };
        let slab = &self.slab;
        // SAFETY: by this function's contract, both of the strip's edges have envelopes.
        unsafe {
            let members = |edge: u32| {
                let page = (edge * slab.mask.bands() + band) as usize;
                self.edges.get(page * Field::COUNT + Field::Members as usize)
            };
            (members(strip) | members(strip + 1) | slab.get(strip, band, Fact::Occupied))
                & !slab.get(strip, band, Fact::Solid)
        }
    }

    /// Ranks the tiles of some bands of a strip, which has `above` candidates above them, and counts on.
    ///
    /// # Safety
    /// As [`Stage::run`], and the tiles are the caller's alone.
    #[inline(always)]
    pub unsafe fn rank(&self, strip: u32, bands: Range<u32>, mut above: u32) -> u32 {
        // SAFETY: by this function's contract.
        unsafe {
            if self.slab.pending.get(strip as usize) != 0 {
                for band in bands {
                    self.slab.set(strip, band, Fact::Rank, above);
                    above += self.chosen(strip, band).count_ones();
                }
            }
        }
        above
    }
}

/// Threads in a block of [`RANK`](super::RANK).
pub const RANK_BLOCK: u32 = 512;
/// Its shared memory.
pub const RANK_SHARED_BYTES: usize = (RANK_BLOCK / SIDE) as usize * size_of::<u32>();

/// A block ranks one strip, and each thread some neighbouring bands.
///
/// # Safety
/// As [`Stage::run`], with a block of [`RANK_BLOCK`] threads and [`RANK_SHARED_BYTES`] for each strip.
#[inline(always)]
pub(super) unsafe fn rank(gather: Gather) {
    let (strip, index, bands) =
        (thread::block_idx_x(), thread::thread_idx_x(), gather.slab.mask.bands());
    let share = bands.div_ceil(RANK_BLOCK);
    let own = index * share..bands.min((index + 1) * share);
    let totals = shared::dynamic_shared_mem::<u32>();
    // SAFETY: the whole block reaches every shuffle, and the barrier between writing and reading the
    // warps' totals. The bands are this thread's alone, and the count the last thread's.
    unsafe {
        let count = gather.rank(strip, own.clone(), 0);
        let mut through = count;
        for step in 0..SIDE.ilog2() {
            let earlier = warp::shuffle_up(through, 1 << step);
            through += if warp::lane_1d() >= 1 << step { earlier } else { 0 };
        }
        if warp::lane_1d() == SIDE - 1 {
            totals.set((index / SIDE) as usize, through);
        }
        thread::sync_threads();
        for earlier in 0..index / SIDE {
            through += totals.get(earlier as usize);
        }
        gather.rank(strip, own, through - count);
        if index == RANK_BLOCK - 1 {
            gather.candidates.counts.set(strip as usize, through);
        }
    }
}

impl Stage for Gather {
    #[inline(always)]
    fn items(&self) -> usize {
        self.slab.tile_count() * ROW_SHARERS as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let slab = &self.slab;
        let (strip, band) = slab.tile_down(item / ROW_SHARERS as usize);
        // SAFETY: a candidate is a row of the mask, and its place is this item's alone.
        unsafe {
            if slab.pending.get(strip as usize) == 0 {
                return;
            }
            let (chosen, rank) = (self.chosen(strip, band), slab.get(strip, band, Fact::Rank));
            let (list, mut rows) =
                (self.candidates.of(slab, strip).rows, chosen & shared_rows(item));
            while rows != 0 {
                let bit = rows.trailing_zeros();
                let row = slab.mask.row(slab.first_strip + strip, band * SIDE + bit);
                list.store((rank + (chosen & below(bit)).count_ones()) as usize, [row]);
                rows &= rows - 1;
            }
        }
    }
}
