//! The short cut for square cells among many targets.
//!
//! A cell's squared distance is the least, over all rows, of the row's squared gap plus its squared
//! offset. Rows are taken from the cell outward, and once the offset alone is as much as the least so
//! far, that is the answer. A tile that is not settled within [`REACH`] rows is left to the envelopes,
//! and so are those of its strip that come later: the strip needs its envelopes anyway.

use bytemuck::{Pod, Zeroable};

use super::SIDE;
use super::evaluate::Output;
use super::slab::{Fact, Slab};
use crate::Span;
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::{thread, warp};

/// The most rows that are searched on each side, and the most columns that are seen.
pub const REACH: usize = SIDE as usize;
/// Rows on each side between tests of whether a tile is settled.
pub const STRIDE: usize = 4;
/// Squared distances below this can be settled.
pub const SQUARES: usize = REACH * REACH;
/// Rows that a tile can see, its own included.
pub const VIEW: usize = SIDE as usize + 2 * REACH;
/// Shared memory for each warp.
pub const SHARED_BYTES: usize = VIEW * (size_of::<Nearby>() + SIDE as usize);
/// With targets in fewer rows of a whole tile's view than this, the search would seldom settle it.
const PROMISING_ROWS: u32 = 6;
/// The rows that a lane searches for at once.
const BATCH: usize = 8;

/// Parameters of [`NEAR`](super::NEAR).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub slab: Slab,
    /// Covers the slab, and has no `nearest`.
    pub output: Output,
    /// What to write for each squared distance below [`SQUARES`].
    pub lengths: Span<f32>,
    /// The tiles that one warp takes.
    pub run: u32,
}

impl Params {
    /// The warps of a launch.
    #[inline(always)]
    pub fn warps(&self) -> usize {
        (self.slab.strips * self.slab.mask.bands().div_ceil(self.run)) as usize
    }

    /// Whether a tile is worth searching, so far as its targets tell.
    ///
    /// # Safety
    /// The slab is surveyed, and has this tile.
    #[inline(always)]
    pub unsafe fn is_promising(&self, strip: u32, band: u32) -> bool {
        let mut rows = 0;
        for band in [band.wrapping_sub(1), band, band + 1] {
            if band < self.slab.mask.bands() {
                // SAFETY: by this function's contract.
                rows += unsafe { self.slab.get(strip, band, Fact::Occupied) }.count_ones();
            }
        }
        rows * SIDE >= PROMISING_ROWS * self.slab.columns_in(strip)
    }

    /// Row `index` of a tile's view.
    ///
    /// # Safety
    /// The slab is alive, and has this tile.
    #[inline(always)]
    pub unsafe fn nearby(&self, strip: u32, band: u32, index: usize) -> Nearby {
        let row = (band * SIDE + index as u32).wrapping_sub(REACH as u32);
        let (mask, own) = (&self.slab.mask, self.slab.first_strip + strip);
        let [left, bits, right] = [own.wrapping_sub(1), own, own + 1].map(|strip| {
            if row < mask.height && strip < mask.strips() {
                // SAFETY: by this function's contract.
                unsafe { mask.word(strip, row) }
            } else {
                0
            }
        });
        Nearby { leftward: [bits, left], rightward: [bits.reverse_bits(), right.reverse_bits()] }
    }
}

/// A row's targets in a strip and within reach of it, twice over: each as 64 columns, from the highest
/// bit of the first word on, that run away from one edge of the strip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Nearby {
    leftward: [u32; 2],
    rightward: [u32; 2],
}

impl Nearby {
    /// Columns from the strip's column `lane` to the nearest target, or [`REACH`] if that is less.
    #[inline(always)]
    pub fn gap(self, lane: u32) -> u32 {
        let skip =
            |[high, low]: [u32; 2], count: u32| high << count | low >> 1 >> (SIDE - 1 - count);
        (skip(self.leftward, SIDE - 1 - lane) | skip(self.rightward, lane)).leading_zeros()
    }
}

/// Whether a squared distance is final once `reach` rows on each side have been searched.
#[inline(always)]
pub fn is_final(squared: u32, reach: usize) -> bool {
    squared as usize <= ((reach + 1) * (reach + 1)).min(SQUARES - 1)
}

/// One column of a tile's view: its rows' gaps, worked out as they come within reach.
struct View {
    /// The warp's.
    rows: Shared<Nearby>,
    /// This lane's. They lie a warp's width apart.
    gaps: Shared<u8>,
    lane: u32,
}

impl View {
    /// # Safety
    /// The rows are within the view, and the warp has stored them.
    #[inline(always)]
    unsafe fn fill(&self, first: usize) {
        // SAFETY: by this function's contract; the gaps are this lane's alone.
        unsafe {
            let rows = self.rows.load::<STRIDE>(first);
            for index in 0..STRIDE {
                self.gaps.set((first + index) * SIDE as usize, rows[index].gap(self.lane) as u8);
            }
        }
    }

    /// # Safety
    /// The rows have been filled.
    #[inline(always)]
    unsafe fn gaps<const N: usize>(&self, first: usize) -> [u32; N] {
        let (mut gaps, column) = ([0; N], self.gaps.after::<u8>(first * SIDE as usize));
        for index in 0..N {
            // SAFETY: by this function's contract.
            gaps[index] = unsafe { column.get(index * SIDE as usize) }.into();
        }
        gaps
    }
}

/// Each warp takes a run of tiles down a strip, until that is pending.
///
/// # Safety
/// As [`Stage::run`](super::Stage::run). Blocks are whole warps, with [`SHARED_BYTES`] for each.
#[inline(always)]
pub(super) unsafe fn tiles(p: Params) {
    let (slab, number) = (&p.slab, thread::index_1d() / SIDE as usize);
    let (strip, run) = slab.tile_across(number);
    for band in run * p.run..slab.mask.bands().min((run + 1) * p.run) {
        // SAFETY: the warp shares the tile, and votes together. It has then done with the tile before.
        unsafe {
            warp::sync_warp();
            if warp::ballot(slab.is_pending(strip)) != 0 {
                return;
            }
            match p.is_promising(strip, band) && settle(&p, strip, band) {
                _ if warp::lane_1d() != 0 => {}
                true => slab.set(strip, band, Fact::Settled, 1),
                false => slab.mark_pending(strip),
            }
        }
    }
}

/// Searches a tile, and says whether that has settled it. A lane takes one column, [`BATCH`] rows at a time.
///
/// # Safety
/// As [`tiles`], and the whole warp calls it for a tile that is its alone.
#[inline(always)]
unsafe fn settle(p: &Params, strip: u32, band: u32) -> bool {
    const SPAN: usize = BATCH + STRIDE - 1;
    let Params { slab, output, lengths, .. } = p;
    let (top, lane, lanes) = (band * SIDE, warp::lane_1d(), slab.columns_in(strip));
    let warp_number = (thread::thread_idx_x() / SIDE) as usize;
    let rows: Shared<Nearby> = dynamic_shared_mem::<u8>().after(warp_number * SHARED_BYTES);
    let gaps = rows.after::<u8>(VIEW).after(lane as usize);
    let view = View { rows, gaps, lane: lane.min(lanes - 1) };

    // SAFETY: the warp shares the tile and every branch but those round its stores, so it waits and
    // votes together. Rows are filled before they are read, and only this lane's cells are written.
    unsafe {
        let mut index = output.index(slab.column(strip) + lane, top);
        if slab.get(strip, band, Fact::Solid) == u32::MAX {
            for row in 0..SIDE as usize {
                output.distances.set(index + row * output.width as usize, 0.0);
            }
            return true;
        }
        let mut nearby = [Nearby::zeroed(); VIEW / SIDE as usize];
        for part in 0..nearby.len() {
            nearby[part] = p.nearby(strip, band, part * SIDE as usize + lane as usize);
        }
        for part in 0..nearby.len() {
            rows.store(part * SIDE as usize + lane as usize, [nearby[part]]);
        }
        warp::sync_warp();

        let (mut filled_from, mut filled_to) = (REACH, REACH);
        let height = SIDE.min(slab.mask.height - top) as usize;
        for first in (0..height).step_by(BATCH) {
            let (own, mut reach) = (REACH + first, 0);
            let mut least = [0; BATCH];
            loop {
                while filled_to < own + BATCH + reach + STRIDE {
                    view.fill(filled_to);
                    filled_to += STRIDE;
                }
                if filled_from > own - reach - STRIDE {
                    filled_from -= STRIDE;
                    view.fill(filled_from);
                }
                if reach == 0 {
                    least = view.gaps(own).map(|gap| gap * gap);
                }
                let over = view.gaps::<SPAN>(own - reach - STRIDE);
                let under = view.gaps::<SPAN>(own + reach + 1);
                let mut most = 0;
                for row in 0..BATCH {
                    for step in 0..STRIDE {
                        let offset = (reach + step + 1) as u32;
                        let gap = over[row + STRIDE - 1 - step].min(under[row + step]);
                        least[row] = least[row].min(gap * gap + offset * offset);
                    }
                    most = most.max(least[row]);
                }
                reach += STRIDE;
                if warp::ballot(!is_final(most, reach)) == 0 {
                    break;
                }
                if reach == REACH {
                    return false;
                }
            }
            let distances = least.map(|squared| lengths.get(squared as usize));
            for row in 0..BATCH {
                if lane < lanes && first + row < height {
                    output.distances.set(index, distances[row]);
                }
                index += output.width as usize;
            }
        }
    }
    true
}
