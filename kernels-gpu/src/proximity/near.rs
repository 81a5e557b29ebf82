//! The short cut for square cells among many targets.
//!
//! A cell's squared distance is the least, over all rows, of the row's squared gap plus its squared
//! offset. Rows are taken from the cell outward, and once the offset alone is as much as the least so
//! far, that is the answer. A tile that is not settled within [`REACH`] rows is left to the hulls.

use super::SIDE;
use super::metric::Flat;
use super::paint::Canvas;
use super::sheet::Sheet;
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::{thread, warp};

/// The most rows that are searched on each side.
pub const REACH: usize = SIDE as usize;
/// Rows on each side between tests of whether a tile is settled.
pub const STRIDE: usize = 4;
/// Gaps are cut to this, which is beyond reach and keeps every sum within 16 bits.
pub const WIDEST_GAP: u32 = 2 * SIDE;
/// Rows that a tile can see, its own included.
pub const VIEW: usize = SIDE as usize + 2 * REACH;
/// Shared memory for each thread.
pub const SHARED_BYTES: usize = VIEW * size_of::<u16>();
/// With targets in fewer rows of a tile's view than this, the search would seldom settle it.
const PROMISING_ROWS: u32 = 6;
/// The rows that a lane searches for at once.
const BATCH: usize = 8;

/// Parameters of [`NEAR`](super::NEAR).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub sheet: Sheet,
    /// Covers the sheet, and has no `nearest`.
    pub canvas: Canvas,
    /// Of square cells.
    pub metric: Flat,
}

impl Params {
    /// Whether a tile is worth searching.
    ///
    /// # Safety
    /// The sheet is surveyed, and has this tile.
    #[inline(always)]
    pub unsafe fn is_promising(&self, strip: u32, band: u32) -> bool {
        let mut rows = 0;
        for band in [band.wrapping_sub(1), band, band + 1] {
            if band < self.sheet.mask.bands() {
                // SAFETY: by this function's contract.
                rows += unsafe { self.sheet.occupied(strip, band) }.count_ones();
            }
        }
        rows >= PROMISING_ROWS
    }
}

/// Whether a squared distance is final once `reach` rows on each side have been searched.
#[inline(always)]
pub fn is_final(squared: u32, reach: usize) -> bool {
    squared <= ((reach + 1) * (reach + 1)) as u32
}

/// One column of a tile's view: its rows' squared gaps, worked out as they come within reach.
struct View<'a> {
    sheet: &'a Sheet,
    strip: u32,
    top: u32,
    lane: u32,
    /// This thread's elements lie a block's width apart.
    squares: Shared<u16>,
}

impl View<'_> {
    /// # Safety
    /// As [`tile`]; the rows are within the view.
    #[inline(always)]
    unsafe fn fill(&self, first: usize) {
        for index in first..first + STRIDE {
            let row = (self.top + index as u32).wrapping_sub(REACH as u32);
            // SAFETY: the row that is read is the raster's, and the element is this thread's.
            unsafe {
                let word = self.sheet.word(self.strip, row.min(self.sheet.mask.height - 1));
                let [left, right] = word.gaps(self.lane);
                let gap = left.min(right).min(WIDEST_GAP);
                let gap = if row < self.sheet.mask.height { gap } else { WIDEST_GAP };
                self.squares.set(index * super::BLOCK as usize, (gap * gap) as u16);
            }
        }
    }

    /// # Safety
    /// The rows have been filled.
    #[inline(always)]
    unsafe fn rows<const N: usize>(&self, first: usize) -> [u32; N] {
        let mut rows = [0; N];
        for index in 0..N {
            // SAFETY: by this function's contract.
            rows[index] =
                unsafe { self.squares.get((first + index) * super::BLOCK as usize) }.into();
        }
        rows
    }
}

/// A lane searches for one column of the tile, [`BATCH`] rows at a time.
///
/// # Safety
/// As [`Stage::run`](super::Stage::run). Blocks have [`BLOCK`](super::BLOCK) threads, with
/// [`SHARED_BYTES`] for each.
#[inline(always)]
pub(super) unsafe fn tile(p: Params) {
    const SPAN: usize = BATCH + STRIDE - 1;
    let Params { sheet, canvas, metric } = &p;
    let number = thread::index_1d() / SIDE as usize;
    if number >= sheet.tile_count() {
        return;
    }
    let (strip, band) = sheet.tile_across(number);
    let (top, lane) = (band * SIDE, warp::lane_id());
    let (column, last_column) = (sheet.column(strip) + lane, sheet.mask.width - 1);
    let squares = dynamic_shared_mem::<u16>().after(thread::thread_idx_x() as usize);
    let view = View { sheet, strip, top, lane: column.min(last_column) % SIDE, squares };

    // SAFETY: the warp shares the tile and every branch but the one round its stores, so it votes
    // together. Rows are filled before they are read, and only this thread's cells are written.
    unsafe {
        if !p.is_promising(strip, band) {
            return sheet.mark_pending(strip);
        }
        let (mut filled_from, mut filled_to) = (REACH, REACH);
        let rows = SIDE.min(sheet.mask.height - top) as usize;
        for first in (0..rows).step_by(BATCH) {
            let (own, mut reach) = (REACH + first, 0);
            let mut least = [u32::MAX; BATCH];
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
                    least = view.rows(own);
                }
                let over = view.rows::<SPAN>(own - reach - STRIDE);
                let under = view.rows::<SPAN>(own + reach + 1);
                let mut most = 0;
                for row in 0..BATCH {
                    for step in 0..STRIDE {
                        let offset = (reach + step + 1) as u32;
                        let gap = over[row + STRIDE - 1 - step].min(under[row + step]);
                        least[row] = least[row].min(gap + offset * offset);
                    }
                    most = most.max(least[row]);
                }
                reach += STRIDE;
                if warp::ballot(!is_final(most, reach)) == 0 {
                    break;
                }
                if reach == REACH {
                    return sheet.mark_pending(strip);
                }
            }
            let start = canvas.index(column, top + first as u32);
            for row in 0..BATCH {
                let distance = canvas.limited(metric.length(least[row].into()));
                if column <= last_column && first + row < rows {
                    canvas.distances.set(start + row * canvas.width as usize, distance);
                }
            }
        }
        if lane == 0 {
            sheet.mark_settled(strip, band);
        }
    }
}
