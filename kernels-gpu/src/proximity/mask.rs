//! The targets as bits, with summaries that find the next one along a row at once.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::{NONE, SIDE, Stage};
use crate::{Span, SpanMut};

/// The index of the highest bit that is set.
#[inline(always)]
pub(super) fn highest(bits: u32) -> u32 {
    bits.leading_zeros() ^ (SIDE - 1)
}

/// The bits below bit `index % 32`.
#[inline(always)]
pub(super) fn below(index: u32) -> u32 {
    !(u32::MAX << (index % SIDE))
}

/// The bits above bit `index % 32`.
#[inline(always)]
pub(super) fn above(index: u32) -> u32 {
    (u32::MAX << 1) << (index % SIDE)
}

/// Rows of the mask that are loaded together.
pub(super) const GROUP: usize = 4;
/// More columns than there are between any two cells, even with a raster's width added or taken away.
pub const FAR: u32 = 5 << 29;

/// The words that a mask has for each strip. Those beyond the raster's height are 0.
#[inline(always)]
pub fn pitch(height: usize) -> usize {
    height.next_multiple_of(GROUP)
}

/// One row of one strip, with all that it takes to find the nearest target for any of its columns.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    pub(super) number: u32,
    bits: u32,
    /// Columns from the strip's first to the nearest target before the strip; a great many if none.
    before: u32,
    /// Likewise, to the nearest after the strip.
    after: u32,
}

impl Row {
    /// Columns from the strip's column `offset` to the nearest target.
    #[inline(always)]
    pub(super) fn gap(self, offset: u32) -> u32 {
        let within = self.bits << (SIDE - 1 - offset) | self.bits.reverse_bits() << offset;
        let beyond = (self.before + offset).min(self.after - offset);
        if within != 0 { beyond.min(within.leading_zeros()) } else { beyond }
    }

    /// Likewise, to the nearest on the left.
    #[inline(always)]
    pub(super) fn left_gap(self, offset: u32) -> u32 {
        match self.bits << (SIDE - 1 - offset) {
            0 => self.before + offset,
            within => within.leading_zeros(),
        }
    }
}

/// The targets in some of a raster's columns, from top to bottom. Its columns count from its own first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mask {
    /// For each strip, for each row of its [`pitch`]: bit `n` is set if the strip's column `n` is a target.
    pub bits: Span<u32>,
    /// For each chunk of 32 strips, for each row.
    pub summaries: Span<Summary>,
    /// For each row; or empty, if the mask has all of the raster's columns.
    pub outside: Span<Outside>,
    pub width: u32,
    pub height: u32,
    /// Where it starts in the raster.
    pub first_column: u32,
    pub raster_width: u32,
}

/// All that a row's targets beyond a mask can mean to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Outside {
    /// Columns from the mask's first to the nearest target before the mask, or [`FAR`].
    pub before: u32,
    /// Likewise, to the nearest after the mask.
    pub after: u32,
    /// The columns of the first and last target in the raster's row. If it has none, the first is the greater.
    pub ends: [i32; 2],
}

/// One row of one chunk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    /// The strips that have a target.
    occupied: u32,
    /// The column of the row's first target from this chunk on, or [`NONE`].
    first: u32,
    /// The column of its last target up to this chunk's end, or [`NONE`].
    last: u32,
}

impl Mask {
    #[inline(always)]
    pub fn strips(&self) -> u32 {
        self.width.div_ceil(SIDE)
    }

    #[inline(always)]
    pub fn chunks(&self) -> u32 {
        self.width.div_ceil(SIDE * SIDE)
    }

    #[inline(always)]
    pub fn bands(&self) -> u32 {
        self.height.div_ceil(SIDE)
    }

    #[inline(always)]
    fn index(&self, chunk: u32, row: u32) -> usize {
        chunk as usize * self.height as usize + row as usize
    }

    /// # Safety
    /// The mask is alive and has this strip and row.
    #[inline(always)]
    pub(super) unsafe fn word(&self, strip: u32, row: u32) -> u32 {
        // SAFETY: by this function's contract.
        unsafe { self.words::<1>(strip, row)[0] }
    }

    /// # Safety
    /// As [`word`](Self::word). `N` divides `row`, and [`GROUP`].
    #[inline(always)]
    pub(super) unsafe fn words<const N: usize>(&self, strip: u32, row: u32) -> [u32; N] {
        // SAFETY: by this function's contract.
        unsafe { self.bits.load(strip as usize * pitch(self.height as usize) + row as usize) }
    }

    /// # Safety
    /// The summaries are complete, and there is this strip and row.
    #[inline(always)]
    pub(super) unsafe fn row(&self, strip: u32, number: u32) -> Row {
        let chunk = strip / SIDE;
        // SAFETY: every strip and chunk that is read is the mask's.
        unsafe {
            let (bits, occupied) = (self.word(strip, number), self.summary(chunk, number).occupied);
            let before = match occupied & below(strip) {
                0 if chunk == 0 => NONE,
                0 => self.summary(chunk - 1, number).last,
                strips => self.last_among(strips, chunk, number),
            };
            let after = match occupied & above(strip) {
                0 if chunk + 1 == self.chunks() => NONE,
                0 => self.summary(chunk + 1, number).first,
                strips => self.first_among(strips, chunk, number),
            };
            let [far_before, far_after] = match self.outside.is_empty() {
                true => [FAR; 2],
                false => [
                    self.outside.get(number as usize).before,
                    self.outside.get(number as usize).after,
                ],
            };
            let before =
                if before == NONE { far_before + strip * SIDE } else { strip * SIDE - before };
            let after = if after == NONE { far_after } else { after } - strip * SIDE;
            Row { number, bits, before, after }
        }
    }

    /// The columns from `column` to the nearest target in `row`, and whether it lies to the left, where
    /// `period` columns make a full turn.
    ///
    /// # Safety
    /// As [`row`](Self::row). The row is of the column's strip, and has a target.
    #[inline(always)]
    pub(super) unsafe fn gap(&self, row: Row, column: u32, period: Option<u32>) -> (u32, bool) {
        let gap = row.gap(column % SIDE);
        let near = (gap, gap == row.left_gap(column % SIDE));
        let Some(period) = period else { return near };
        // Round the back, the nearest target is the one that is farthest by columns.
        // SAFETY: by this function's contract.
        let [first, last] = unsafe { self.ends(row.number) }.map(|end| end - column as i32);
        let (left, right) = (first.min(0).unsigned_abs(), last.max(0) as u32);
        if gap + left.max(right) > period { (left.max(right), left >= right) } else { near }
    }

    /// As [`Outside::ends`].
    ///
    /// # Safety
    /// The summaries are complete, and there is this row.
    #[inline(always)]
    pub(super) unsafe fn ends(&self, row: u32) -> [i32; 2] {
        // SAFETY: by this function's contract.
        unsafe {
            if !self.outside.is_empty() {
                return self.outside.get(row as usize).ends;
            }
            let (first, last) =
                (self.summary(0, row).first, self.summary(self.chunks() - 1, row).last);
            [first.min(i32::MAX as u32) as i32, last as i32]
        }
    }

    /// The index in the raster of a cell, which may lie before the mask.
    #[inline(always)]
    pub(super) fn cell(&self, column: u32, row: u32) -> u64 {
        u64::from(row) * u64::from(self.raster_width)
            + u64::from(self.first_column.wrapping_add(column))
    }

    /// # Safety
    /// The summaries are complete, and there is this chunk and row.
    #[inline(always)]
    unsafe fn summary(&self, chunk: u32, row: u32) -> Summary {
        // SAFETY: by this function's contract.
        unsafe { self.summaries.get(self.index(chunk, row)) }
    }

    /// The column of the first target among some `strips` of a chunk's row.
    ///
    /// # Safety
    /// As [`word`](Self::word). There is at least one such strip, and each has a target.
    #[inline(always)]
    unsafe fn first_among(&self, strips: u32, chunk: u32, row: u32) -> u32 {
        let strip = chunk * SIDE + strips.trailing_zeros();
        // SAFETY: by this function's contract.
        strip * SIDE + unsafe { self.word(strip, row) }.trailing_zeros()
    }

    /// Likewise, the last.
    ///
    /// # Safety
    /// As [`first_among`](Self::first_among).
    #[inline(always)]
    unsafe fn last_among(&self, strips: u32, chunk: u32, row: u32) -> u32 {
        let strip = chunk * SIDE + highest(strips);
        // SAFETY: by this function's contract.
        strip * SIDE + highest(unsafe { self.word(strip, row) })
    }
}

/// Summarises each row of each chunk by itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summarize {
    pub mask: Mask,
    /// The mask's own.
    pub summaries: SpanMut<Summary>,
}

impl Stage for Summarize {
    #[inline(always)]
    fn items(&self) -> usize {
        self.summaries.len()
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let Self { mask, summaries } = self;
        let height = mask.height as usize;
        let (chunk, row) = ((item / height) as u32, (item % height) as u32);
        let mut summary = Summary { occupied: 0, first: NONE, last: NONE };
        // SAFETY: the strips and the row are the mask's, and the summary is this item's alone.
        unsafe {
            for strip in 0..SIDE.min(mask.strips() - chunk * SIDE) {
                summary.occupied |= u32::from(mask.word(chunk * SIDE + strip, row) != 0) << strip;
            }
            if summary.occupied != 0 {
                summary.first = mask.first_among(summary.occupied, chunk, row);
                summary.last = mask.last_among(summary.occupied, chunk, row);
            }
            summaries.set(item, summary);
        }
    }
}

/// Gives the empty chunks of each row the first and last targets of their neighbours.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Carry(pub Summarize);

impl Stage for Carry {
    #[inline(always)]
    fn items(&self) -> usize {
        self.0.mask.height as usize
    }

    #[inline(always)]
    unsafe fn run(&self, row: usize) {
        let (mask, fields) = (&self.0.mask, self.0.summaries.cast::<u32>());
        let field = |chunk, offset| {
            (mask.index(chunk, row as u32) * size_of::<Summary>() + offset) / size_of::<u32>()
        };
        let (mut first, mut last) = (NONE, NONE);
        for chunk in 0..mask.chunks() {
            let first_at = field(mask.chunks() - 1 - chunk, offset_of!(Summary, first));
            let last_at = field(chunk, offset_of!(Summary, last));
            // SAFETY: both are fields of this row's summaries.
            unsafe {
                let own_last = fields.get(last_at);
                first = first.min(fields.get(first_at));
                last = if own_last == NONE { last } else { own_last };
                fields.set(first_at, first);
                fields.set(last_at, last);
            }
        }
    }
}
