//! How one level of the multigrid hierarchy lies in memory.
//!
//! A level's *vector* has [`LANES`] values for each segment, and is zero wherever there is no unknown.
//! Segments cover the unknowns and [`REACH`] more cells to either side, in reading order. So a stencil
//! finds a cell's left and right neighbours next to it in the vector: where the next segment is
//! really somewhere else, those lanes hold zeros, as they should.

use bytemuck::{Pod, Zeroable};

use super::{LANES, lanes};
use crate::{Span, SpanMut};

/// How many cells a stencil extends from its centre.
pub const REACH: usize = 2;
/// A stencil's width and height.
pub const SIDE: usize = 2 * REACH + 1;
/// The index of a stencil's middle coefficient.
pub const CENTRE: usize = SIDE * SIDE / 2;
/// The index, after a stencil's coefficients, of the factor that turns a residual into a correction.
pub const DAMPING: usize = SIDE * SIDE;
/// The values in a [`Stencil`].
pub const STENCIL: usize = DAMPING + 1;

/// One row of a level's matrix: coefficients in reading order, then its [`DAMPING`].
pub type Stencil = [f64; STENCIL];

/// The segments without unknowns at the start of a level. One more ends it.
pub const LEADING: usize = 3;
/// The offset of a segment that is not stored: zeros, between zeros.
pub const NOWHERE: u32 = LANES as u32;
/// The [`Segment::stencils`] of a segment whose cells all have their row's stencil.
pub const SHARED: u32 = u32::MAX;
/// The [`Segment::mask`] of one stencil's width of unknowns.
pub const FULL_ROW: u32 = (1 << SIDE) - 1;

/// [`LANES`] cells of a row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Segment {
    /// Where in a vector the same columns start, two rows up, one up, one down and two down.
    pub neighbours: [u32; 2 * REACH],
    /// The row.
    pub row: i32,
    /// The first column: a multiple of [`LANES`].
    pub column: i32,
    /// The number of this segment's block of stencils, or [`SHARED`].
    pub stencils: u32,
    /// Bit `n` says whether there is an unknown in `column + n - REACH`.
    pub mask: u32,
}

impl Segment {
    /// Whether any of `N` lanes has an unknown.
    #[inline(always)]
    pub fn has_unknown<const N: usize>(self, lane: usize) -> bool {
        (self.mask >> (lane + REACH)) & ((1 << N) - 1) != 0
    }

    /// `values`, with zeros where there is no unknown.
    #[inline(always)]
    pub fn masked<const N: usize>(self, lane: usize, values: [f64; N]) -> [f64; N] {
        let mask = u64::from(self.mask >> (lane + REACH));
        lanes(|lane| if mask & (1 << lane) != 0 { values[lane] } else { 0.0 })
    }

    /// Where in a vector the cells of a stencil's row start, given this segment's index.
    #[inline(always)]
    pub fn offset(self, index: usize, stencil_row: usize) -> usize {
        let [a, b, d, e] = self.neighbours;
        let offset = match stencil_row {
            0 => a,
            1 => b,
            REACH => (index * LANES) as u32,
            3 => d,
            _ => e,
        };
        offset as usize
    }
}

/// A level's matrix. The contract of each method is that the fields are as described and alive, and
/// that its arguments name one of the segments and lanes of it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matrix {
    /// As [`Link`](super::link::Link) leaves them.
    pub segments: Span<Segment>,
    /// Blocks of [`LANES`] stencils, interleaved, for the segments near the edge of a void.
    pub own: Span<f64>,
    /// One stencil for each row from `top` to the last with an unknown.
    pub shared: Span<f64>,
    /// The first row with an unknown.
    pub top: i32,
}

impl Matrix {
    /// The segment with this index.
    ///
    /// # Safety
    /// The contract of [`Matrix`].
    #[inline(always)]
    pub unsafe fn segment(self, index: usize) -> Segment {
        // SAFETY: by this function's contract; segments are 32 bytes from an aligned start.
        unsafe { self.segments.load::<1>(index)[0] }
    }

    /// One value of the stencils of `N` lanes.
    ///
    /// # Safety
    /// The contract of [`Matrix`], the segment has an unknown, and `index < STENCIL`.
    #[inline(always)]
    pub unsafe fn values<const N: usize>(
        self,
        segment: Segment,
        lane: usize,
        index: usize,
    ) -> [f64; N] {
        // SAFETY: a segment with an unknown has a block, or is in a row with a stencil.
        unsafe {
            match segment.stencils {
                SHARED => [self.shared.get((segment.row - self.top) as usize * STENCIL + index); N],
                block => self.own.load(own_index(block, lane, index)),
            }
        }
    }

    /// A word whose bit `n` says whether there is an unknown under column `n` of a stencil's row.
    ///
    /// # Safety
    /// The contract of [`Matrix`], where `segment` is the one with this `index`.
    #[inline(always)]
    pub unsafe fn unknowns(self, segment: Segment, index: usize, lane: usize, row: usize) -> u32 {
        // SAFETY: every offset is that of a segment.
        let beside = unsafe { self.segment(segment.offset(index, row) / LANES) };
        (beside.mask >> lane) & FULL_ROW
    }
}

/// Where in [`Matrix::own`] one value of one lane's stencil is.
#[inline(always)]
pub fn own_index(block: u32, lane: usize, index: usize) -> usize {
    (block as usize * STENCIL + index) * LANES + lane
}

/// Sets a stencil's damping, from the coefficients whose bits are set in `unknowns`.
///
/// With the inverse of their absolute sum, no eigenvalue of the damped matrix exceeds 1, whatever the
/// void's shape. So smoothing never diverges.
#[inline(always)]
pub fn damped(mut stencil: Stencil, unknowns: u32) -> Stencil {
    let mut sum = 0.0;
    for index in 0..DAMPING {
        sum += if unknowns & (1 << index) != 0 { stencil[index].abs() } else { 0.0 };
    }
    stencil[DAMPING] = if sum > 0.0 { 1.0 / sum } else { 0.0 };
    stencil
}

/// Finishes and stores the stencil of one lane of the segment with this index.
///
/// # Safety
/// The contract of [`Matrix`]. `own` is the matrix's, and the segment has a block in it.
#[inline(always)]
pub unsafe fn store_stencil(
    matrix: Matrix,
    own: SpanMut<f64>,
    index: usize,
    lane: usize,
    stencil: Stencil,
) {
    // SAFETY: by this function's contract.
    unsafe {
        let segment = matrix.segment(index);
        let mut unknowns = 0;
        for row in 0..SIDE {
            unknowns |= matrix.unknowns(segment, index, lane, row) << (row * SIDE);
        }
        let stencil = damped(stencil, unknowns);
        for value in 0..STENCIL {
            own.set(own_index(segment.stencils, lane, value), stencil[value]);
        }
    }
}
