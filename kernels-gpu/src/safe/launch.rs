//! What a safe kernel is launched with.

use super::{Function, GroundRow, Place};
use crate::{Size, Span, SpanMut};

/// Threads in a block.
pub const THREADS: usize = 256;
pub const MOST_INPUTS: usize = 8;
pub const MOST_OUTPUTS: usize = 4;

/// The cells of one input or output, row after row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plane {
    pub cells: SpanMut<u8>,
    /// For integers, a byte a cell that is 0 where it is missing; or empty. A float is missing if it is NaN.
    pub mask: SpanMut<u8>,
    pub size: Size,
    /// The columns and rows that it has before those that are computed.
    pub left: usize,
    pub top: usize,
}

impl Plane {
    pub const EMPTY: Self = Self {
        cells: SpanMut::EMPTY,
        mask: SpanMut::EMPTY,
        size: Size::new(0, 0),
        left: 0,
        top: 0,
    };

    /// The index of a cell that is counted from the first to be computed.
    #[inline(always)]
    pub(super) fn index(&self, x: usize, y: usize) -> usize {
        (y + self.top) * self.size.width + x + self.left
    }
}

/// It is *valid* when all its memory is alive on the device and as long as it says, each input has the type of
/// its argument and covers the cells that are computed, and nothing else uses the outputs or the totals.
/// The outputs are just those cells, and so are the inputs of a kernel without neighbourhoods. On a GPU
/// each span starts at a multiple of 16 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch {
    pub inputs: [Plane; MOST_INPUTS],
    pub outputs: [Plane; MOST_OUTPUTS],
    /// The cells to compute.
    pub size: Size,
    /// Where they start in their raster.
    pub column: usize,
    pub row: usize,
    /// As [`Parameters::write`](super::Parameters::write) leaves them.
    pub parameters: Span<u64>,
    /// For a kernel that takes a [`Place`]: one for each row, or one for all.
    pub ground: Span<GroundRow>,
    /// A reduction's words for each tile, or a histogram's counts on the GPU, which start at zero.
    pub totals: SpanMut<u64>,
}

impl Launch {
    /// # Safety
    /// The launch is valid for `F`.
    #[inline(always)]
    pub(super) unsafe fn parameters<F: Function>(&self) -> &F::Parameters {
        // SAFETY: the words are aligned, hold the parameters, and do not change during the launch.
        unsafe { &*self.parameters.as_ptr().cast() }
    }

    /// # Safety
    /// The launch is valid for a kernel that takes a place, and computes this row.
    #[inline(always)]
    pub(super) unsafe fn ground_of(&self, y: usize) -> GroundRow {
        // SAFETY: there is such a row, or else one for all. Rows are aligned as the span is.
        let [ground] = unsafe { self.ground.load(if self.ground.len() == 1 { 0 } else { y }) };
        ground
    }

    #[inline(always)]
    pub(super) fn place(&self, ground: GroundRow, x: usize, y: usize) -> Place {
        Place::on(ground, self.column + x, self.row + y)
    }
}
