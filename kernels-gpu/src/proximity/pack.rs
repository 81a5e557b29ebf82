//! Turns cells into the mask's bits.

use super::SIDE;
use crate::intrinsics::{thread, warp};
use crate::stored::Nodata;
use crate::{Cell, CellType, Size, Span, SpanMut, with_cell_type};

/// Rows whose loads are in flight together.
const BATCH: usize = 16;

/// Which cells are targets.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rule {
    /// Ranges of values.
    pub ranges: Span<Nodata>,
    /// Whether the targets are the numbers within the ranges, or those outside all of them.
    pub within: bool,
    /// Whether NaN is a target.
    pub nan: bool,
}

impl Rule {
    /// Bit `n` says whether cell `n` is a target.
    ///
    /// # Safety
    /// The ranges are alive on this device.
    #[inline(always)]
    pub unsafe fn test<T: Cell, const N: usize>(&self, cells: &[T; N]) -> u32 {
        let mut within = 0;
        for index in 0..self.ranges.len() {
            // SAFETY: the index is in bounds.
            let range = unsafe { self.ranges.get(index) };
            within |= bits_where(cells, |cell| !range.is_valid(cell));
        }
        let nan = bits_where(cells, |cell| cell.partial_cmp(&cell).is_none());
        let targets = if self.within { within } else { !within };
        if self.nan { targets | nan } else { targets & !nan }
    }
}

#[inline(always)]
pub fn bits_where<T: Copy, const N: usize>(cells: &[T; N], test: impl Fn(T) -> bool) -> u32 {
    let mut bits = 0;
    for index in 0..N {
        bits |= u32::from(test(cells[index])) << index;
    }
    bits
}

/// Parameters of [`PACK`](super::PACK).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    /// `size` cells of `cell_type`.
    pub cells: Span<u8>,
    pub size: Size,
    pub rule: Rule,
    /// As [`Mask::bits`](super::mask::Mask::bits).
    pub bits: SpanMut<u32>,
    pub cell_type: CellType,
}

/// A lane tests a column of the tile, and ends up with a row of it.
///
/// # Safety
/// The spans are alive and as long as their documentation says, and blocks are whole warps.
#[inline(always)]
pub(super) unsafe fn tile(p: Params) {
    const ROWS: usize = SIDE as usize;
    let (Size { width, height }, lane) = (p.size, warp::lane_id() as usize);
    let (tile, strips) = (thread::index_1d() / ROWS, width.div_ceil(ROWS));
    let (strip, top) = (tile % strips, tile / strips * ROWS);
    if top >= height {
        return;
    }
    let column = strip * ROWS + lane;
    let mut own = 0;
    for first in (0..ROWS).step_by(BATCH) {
        // Beyond the raster, a lane reads the last cell.
        let start = (top + first) * width + column;
        let targets = with_cell_type!(p.cell_type, T => {
            let all = p.cells.cast::<T>();
            let mut cells = [T::MIN; BATCH];
            for row in 0..BATCH {
                // SAFETY: the index is in bounds.
                cells[row] = unsafe { all.get((start + row * width).min(all.len() - 1)) };
            }
            // SAFETY: by this function's contract.
            unsafe { p.rule.test(&cells) }
        });
        let targets = if column < width { targets } else { 0 };
        for row in 0..BATCH {
            // SAFETY: the whole warp shares the tile, so it comes here together.
            let bits = unsafe { warp::ballot(targets & (1 << row) != 0) };
            own = if lane == first + row { bits } else { own };
        }
    }
    if top + lane < height {
        // SAFETY: the word is in bounds, and this thread's alone.
        unsafe { p.bits.set(strip * height + top + lane, own) }
    }
}
