//! The three passes that touch the grid itself: finding voids, reading rims and writing the fill.

use super::runs::RunSet;
use super::{LANES, Pass, run_thread};
use crate::{Cell, CellType, Kernel, Span, SpanMut, kernel, with_cell_type};

/// The cells in one word of flags.
pub const WORD: usize = u32::BITS as usize;

/// Flags the missing cells. An item is a word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Find {
    /// The grid, from an aligned start.
    pub cells: Span<f32>,
    /// One bit for each cell, lowest first.
    pub flags: SpanMut<u32>,
}

impl Pass for Find {
    const KERNEL: Kernel<Self> = FILL_FIND;
    const THREADS: usize = 1;

    #[inline(always)]
    fn items(&self) -> usize {
        self.flags.len()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        let (start, mut word) = (item * WORD, 0);
        // SAFETY: only the last word's cells can be short, and this word is ours alone.
        unsafe {
            if start + WORD <= self.cells.len() {
                let cells = self.cells.load::<WORD>(start);
                for bit in 0..WORD {
                    word |= u32::from(cells[bit].is_nan()) << bit;
                }
            } else {
                for bit in 0..self.cells.len() - start {
                    word |= u32::from(self.cells.get(start + bit).is_nan()) << bit;
                }
            }
            self.flags.set(item, word);
        }
    }
}

/// Reads a set's cells. An item is [`LANES`] of them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    /// Cells of the grid.
    pub set: RunSet,
    /// The grid.
    pub cells: Span<u8>,
    pub cell_type: CellType,
    /// Its width.
    pub width: usize,
    /// One for each cell of the set.
    pub values: SpanMut<f64>,
}

impl Pass for Gather {
    const KERNEL: Kernel<Self> = FILL_GATHER;

    #[inline(always)]
    fn items(&self) -> usize {
        self.values.len().div_ceil(LANES)
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        let first = item * LANES + lane;
        // SAFETY: the set is in the grid, and these values are ours alone.
        unsafe {
            self.set.locate(first..first + N, |row, column, number| {
                let index = row as usize * self.width + column as usize;
                let value = with_cell_type!(self.cell_type, T => self.cells.cast::<T>().get(index).to_f64());
                self.values.set(number, value);
            });
        }
    }
}

/// Writes a set's cells. An item is [`LANES`] of them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter {
    /// Cells of the grid.
    pub set: RunSet,
    /// One for each cell of the set.
    pub values: Span<f64>,
    /// The grid.
    pub cells: SpanMut<u8>,
    pub cell_type: CellType,
    /// Its width.
    pub width: usize,
}

impl Pass for Scatter {
    const KERNEL: Kernel<Self> = FILL_SCATTER;

    #[inline(always)]
    fn items(&self) -> usize {
        self.values.len().div_ceil(LANES)
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        let first = item * LANES + lane;
        // SAFETY: the set is in the grid, and these cells are ours alone.
        unsafe {
            self.set.locate(first..first + N, |row, column, number| {
                let (index, value) = (row as usize * self.width + column as usize, self.values.get(number));
                with_cell_type!(self.cell_type, T => self.cells.cast::<T>().set(index, T::from_f64(value)));
            });
        }
    }
}

kernel! {
    /// Each thread makes one word.
    const FILL_FIND = fill_find(Find) => run_thread;
    /// Each thread reads one cell.
    const FILL_GATHER = fill_gather(Gather) => run_thread;
    /// Each thread writes one cell.
    const FILL_SCATTER = fill_scatter(Scatter) => run_thread;
}
