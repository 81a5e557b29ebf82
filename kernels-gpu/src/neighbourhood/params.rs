//! What a neighbourhood kernel is launched with.

use super::Neighbourhood;
use crate::intrinsics::thread;
use crate::{Size, Span, SpanMut};

/// The shape of a launch. There is a block for each tile of the grid; the last may overhang it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tile {
    /// The cells that a block computes.
    pub size: Size,
    /// Threads in a block.
    pub threads: u32,
    /// Shared memory for each block.
    pub shared_bytes: usize,
}

impl Tile {
    /// Blocks of `threads` threads that compute `size` cells, with `shared_bytes` of shared memory.
    pub const fn new(size: Size, threads: u32, shared_bytes: usize) -> Self {
        Self { size, threads, shared_bytes }
    }
}

/// The grids of one launch.
///
/// They are *valid* when the spans are alive on the device that runs the kernel, are as long as `size`
/// says, and nothing but the kernel writes to them.
#[derive(Clone, Copy)]
#[repr(C)]
#[non_exhaustive]
pub struct Params {
    /// The cells, with NaN for a missing one.
    pub input: Span<f32>,
    /// The results.
    pub output: SpanMut<f32>,
    /// For each row, its cells' width and height in metres.
    pub cell_sizes: Span<f32>,
    /// The size of both grids.
    pub size: Size,
    /// Where this launch starts, since a very tall grid takes several.
    #[doc(hidden)]
    pub first_row: usize,
}

impl Params {
    #[doc(hidden)]
    pub fn new(input: Span<f32>, output: SpanMut<f32>, cell_sizes: Span<f32>, size: Size) -> Self {
        Self { input, output, cell_sizes, size, first_row: 0 }
    }

    /// The column and the row of the first cell of this block's tile.
    #[inline(always)]
    pub fn corner(&self, tile: Tile) -> (isize, isize) {
        let column = thread::block_idx_x() as usize * tile.size.width;
        let row = self.first_row + thread::block_idx_y() as usize * tile.size.height;
        (column as isize, row as isize)
    }

    #[inline(always)]
    fn index(&self, column: isize, row: isize) -> Option<usize> {
        // Negative numbers wrap round to beyond any size.
        let (column, row) = (column as usize, row as usize);
        (column < self.size.width && row < self.size.height).then(|| row * self.size.width + column)
    }

    /// A cell of the input, or NaN beyond its edge.
    ///
    /// # Safety
    /// The parameters are valid.
    #[inline(always)]
    pub unsafe fn read(&self, column: isize, row: isize) -> f32 {
        // SAFETY: the index is within the grid.
        self.index(column, row).map_or(f32::NAN, |index| unsafe { self.input.get(index) })
    }

    /// Writes the result of `cell` for one cell, whose neighbours `neighbour(right, down)` gives.
    /// Beyond the grid's edge it does nothing.
    ///
    /// # Safety
    /// The parameters are valid, and no other thread writes this cell.
    #[inline(always)]
    pub unsafe fn compute<const N: usize>(
        &self,
        column: isize,
        row: isize,
        cell: fn(&Neighbourhood<N>) -> f32,
        neighbour: impl Fn(isize, isize) -> f32,
    ) {
        let Some(index) = self.index(column, row) else { return };
        let offset = |index: usize| index as isize - (N / 2) as isize;
        let cells = square(|across, down| neighbour(offset(across), offset(down)));
        // SAFETY: the cell is within the grid, and this thread's.
        unsafe { self.output.set(index, self.neighbourhood(row as usize, cells).result(cell)) }
    }

    /// # Safety
    /// The parameters are valid, and the grid has such a row.
    #[inline(always)]
    pub(super) unsafe fn neighbourhood<const N: usize>(
        &self,
        row: usize,
        cells: [[f32; N]; N],
    ) -> Neighbourhood<N> {
        // SAFETY: each row has a pair, and pairs are aligned.
        let [width, height] = unsafe { self.cell_sizes.load(2 * row) };
        Neighbourhood::new(cells, width, height)
    }
}

/// The rows of `value(across, down)`. `array::from_fn` is not always inlined, and these loops are.
#[inline(always)]
pub(super) fn square<const N: usize>(value: impl Fn(usize, usize) -> f32) -> [[f32; N]; N] {
    let mut cells = [[0.0; N]; N];
    for down in 0..N {
        for across in 0..N {
            cells[down][across] = value(across, down);
        }
    }
    cells
}
