//! Turns cells into the mask's bits.

use super::mask::pitch;
use super::{SIDE, Stage};
use crate::stored::Nodata;
use crate::{Cell, CellType, Size, Span, SpanMut, with_cell_type};

/// Cells that are loaded together. They start at a multiple of this, so they are aligned in any type.
const GROUP: usize = 16;
/// The words of one warp: a patch in which it reads whole cache lines, and writes whole sectors.
const PATCH: Size = Size::new(4, 8);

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
        let targets = if self.within { within } else { !within & u32::MAX >> (32 - N) };
        if self.nan { targets | nan } else { targets & !nan }
    }

    /// As [`test`](Self::test) for cells of one byte, which it compares four at a time (Warren, *Hacker's
    /// Delight*, section 6-1).
    ///
    /// # Safety
    /// The ranges are alive on this device.
    #[inline(always)]
    unsafe fn test_bytes(&self, words: [u32; 3 * GROUP / 4]) -> u64 {
        const EACH_BYTE: u32 = 0x0101_0101;
        /// Brings the highest bits of four bytes together, in the highest four of the word.
        const GATHER: u32 = 0x0020_4081;
        let mut within = 0;
        for index in 0..self.ranges.len() {
            // SAFETY: the index is in bounds.
            let range = unsafe { self.ranges.get(index) };
            let (value, mut bits) = (range.low.get::<u8>(), 0);
            for word in 0..words.len() {
                let (rest, low) = (words[word] ^ (u32::from(value) * EACH_BYTE), 0x7F * EACH_BYTE);
                let equal = !(((rest & low) + low) | rest | low);
                bits |= u64::from(equal.wrapping_mul(GATHER) >> 28) << (4 * word);
            }
            within |= if range.is_valid(value) { 0 } else { bits };
        }
        if self.within { within } else { !within }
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

/// Makes the mask of a grid. An item is one word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pack {
    /// `size` cells of `cell_type`, aligned to 16 bytes.
    pub cells: Span<u8>,
    pub size: Size,
    pub rule: Rule,
    /// As [`Mask::bits`](super::mask::Mask::bits).
    pub bits: SpanMut<u32>,
    pub cell_type: CellType,
}

impl Pack {
    #[inline(always)]
    fn patches_across(&self) -> usize {
        self.size.width.div_ceil(PATCH.width * SIDE as usize)
    }

    /// The targets among the cells from index `start` on: at least [`SIDE`], or all that there are.
    ///
    /// # Safety
    /// As [`Stage::run`], and `T` is the cells' type.
    #[inline(always)]
    unsafe fn targets_from<T: Cell>(&self, start: usize) -> u32 {
        let (cells, skew) = (self.cells.cast::<T>(), start % GROUP);
        let (first, groups) = (start - skew, (skew + SIDE as usize).div_ceil(GROUP));
        let mut bits = 0;
        // SAFETY: every index is in bounds, and a group's is a multiple of its length.
        unsafe {
            if size_of::<T>() == 1 && first + groups * GROUP <= cells.len() {
                // Every load is under way before the first is needed.
                let load = |group| self.cells.cast::<u32>().load((first + group * GROUP) / 4);
                let words: [[u32; GROUP / 4]; 3] = [load(0), load(1), load(groups - 1)];
                bits = self.rule.test_bytes(bytemuck::cast(words));
            } else if first + groups * GROUP <= cells.len() {
                for group in 0..groups {
                    let targets = self.rule.test(&cells.load::<GROUP>(first + group * GROUP));
                    bits |= u64::from(targets) << (group * GROUP);
                }
            } else {
                for index in start..cells.len().min(start + SIDE as usize) {
                    bits |= u64::from(self.rule.test(&[cells.get(index)])) << (index - first);
                }
            }
        }
        (bits >> skew) as u32
    }
}

impl Stage for Pack {
    #[inline(always)]
    fn items(&self) -> usize {
        self.patches_across() * self.size.height.div_ceil(PATCH.height) * PATCH.cells()
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let Size { width, height } = self.size;
        let (patch, word) = (item / PATCH.cells(), item % PATCH.cells());
        let strip = patch % self.patches_across() * PATCH.width + word % PATCH.width;
        let row = patch / self.patches_across() * PATCH.height + word / PATCH.width;
        let column = strip * SIDE as usize;
        if column < width && row < pitch(height) {
            let own = u32::MAX >> (column + SIDE as usize).saturating_sub(width);
            // SAFETY: the cell is the grid's, and the word is this item's alone.
            unsafe {
                let start = row * width + column;
                let bits = match row < height {
                    true => with_cell_type!(self.cell_type, T => self.targets_from::<T>(start)),
                    false => 0,
                };
                self.bits.set(strip * pitch(height) + row, bits & own);
            }
        }
    }
}
