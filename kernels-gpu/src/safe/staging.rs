//! Bringing a tile and its rim into scratch, where neighbours lie at constant offsets.

use super::argument::is_number;
use super::scratch::Scratch;
use super::{Launch, MOST_INPUTS, Named, Plane, THREADS, Tiling};
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Cell, Size};

/// Where each input lies in scratch: its cells, and after them the validity of integers.
pub(super) struct Layout {
    pub tiling: Tiling,
    starts: [usize; MOST_INPUTS],
}

impl Layout {
    pub const fn new(tile: Size, mut arguments: &[Named]) -> Self {
        let mut layout = Self { tiling: Tiling { tile, bytes: 0 }, starts: [0; MOST_INPUTS] };
        let mut index = 0;
        while let [Named { input, .. }, later @ ..] = arguments {
            arguments = later;
            let Some(input) = input else { continue };
            assert!(index < MOST_INPUTS, "a kernel reads at most 8 rasters");
            (layout.starts[index], index) = (layout.tiling.bytes, index + 1);
            if input.side > 0 {
                let each = input.cell_type.bytes() + !input.cell_type.is_float() as usize;
                layout.tiling.bytes +=
                    (layout.padded(input.side).cells() * each).next_multiple_of(16);
            }
        }
        assert!(
            index > 0,
            "a kernel reads at least one raster; for its grid alone, take `_like: Option<f32>`"
        );
        layout
    }

    /// A tile with the rim for neighbourhoods of this side.
    #[inline(always)]
    pub const fn padded(&self, side: usize) -> Size {
        Size::new(self.tiling.tile.width + side - 1, self.tiling.tile.height + side - 1)
    }

    /// An input's cells, and their validity.
    #[inline(always)]
    pub fn parts<T, const N: usize>(&self, scratch: Scratch, input: usize) -> [Scratch; 2] {
        let cells = scratch.after(self.starts[input]);
        [cells, cells.after(self.padded(N).cells() * size_of::<T>())]
    }
}

/// A cell within a tile that is in scratch.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub layout: &'static Layout,
    pub scratch: Scratch,
    pub x: usize,
    pub y: usize,
    /// Whether no cell of the tile or its rim is missing.
    pub is_complete: bool,
}

pub trait Stager {
    /// # Safety
    /// The launch is valid for a kernel whose input of this number is an `Around<T, N>`, and the scratch
    /// has room for its layout. On a GPU the whole block calls this, and a barrier follows.
    unsafe fn stage<T: Cell, const N: usize>(&mut self, input: usize);
}

/// Stages the tile whose first cell is (`left`, `top`), as one thread of a block or as a core.
pub(super) struct Loader<'a, const IN_BLOCK: bool> {
    pub launch: &'a Launch,
    pub layout: &'static Layout,
    pub scratch: Scratch,
    pub left: usize,
    pub top: usize,
    /// Whether all that this one has loaded was there.
    pub is_complete: bool,
}

/// One input's padded tile, on its way.
struct Part<'a> {
    plane: &'a Plane,
    cells: Scratch,
    valid: Scratch,
    size: Size,
    /// Its first column and row in the plane, which wrap round if they are before that.
    column: usize,
    row: usize,
}

impl<const IN_BLOCK: bool> Stager for Loader<'_, IN_BLOCK> {
    #[inline(always)]
    unsafe fn stage<T: Cell, const N: usize>(&mut self, input: usize) {
        let (plane, size) = (&self.launch.inputs[input], self.layout.padded(N));
        let [cells, valid] = self.layout.parts::<T, N>(self.scratch, input);
        let (x, y) = (plane.left + self.left, plane.top + self.top);
        let (column, row) = (x.wrapping_sub(N / 2), y.wrapping_sub(N / 2));
        let part = Part { plane, cells, valid, size, column, row };
        let is_inside = x.min(y) >= N / 2
            && column + size.width <= plane.size.width
            && row + size.height <= plane.size.height;
        let mut is_complete = true;
        // SAFETY: by this function's contract; each cell of the part has one thread.
        unsafe {
            if !IN_BLOCK {
                for y in 0..size.height {
                    is_complete &= part.copy_row::<T>(y);
                }
            } else if is_inside && plane.mask.is_empty() {
                is_complete = part.copy_share::<T>(self.layout.tiling.tile.width);
            } else {
                for index in (thread::thread_idx_x()..size.cells() as u32).step_by(THREADS) {
                    let (x, y) = (index % size.width as u32, index / size.width as u32);
                    is_complete &= part.copy_cell::<T>(x as usize, y as usize);
                }
            }
        }
        self.is_complete &= is_complete;
    }
}

/// Each method has the contract of [`Stager::stage`], and says whether no cell was missing.
impl Part<'_> {
    #[inline(always)]
    unsafe fn put<T: Cell>(&self, x: usize, y: usize, cell: T, is_unmasked: bool) -> bool {
        let index = y * self.size.width + x;
        // SAFETY: the callers keep within the part.
        unsafe {
            self.cells.set(index, cell);
            if !T::TYPE.is_float() {
                self.valid.set(index, u8::from(is_unmasked));
            }
        }
        is_unmasked & is_number(cell)
    }

    /// A cell that may be beyond the plane.
    #[inline(always)]
    unsafe fn copy_cell<T: Cell>(&self, x: usize, y: usize) -> bool {
        let Plane { cells, mask, size, .. } = *self.plane;
        let (column, row) = (self.column.wrapping_add(x), self.row.wrapping_add(y));
        // SAFETY: the plane is read only within its size.
        unsafe {
            if column >= size.width || row >= size.height {
                return self.put(x, y, T::from_f64(f64::NAN), false);
            }
            let index = row * size.width + column;
            self.put(x, y, cells.cast::<T>().get(index), mask.is_empty() || mask.get(index) != 0)
        }
    }

    /// A row, whose cells within the plane go in one loop that tests no bounds.
    #[inline(always)]
    unsafe fn copy_row<T: Cell>(&self, y: usize) -> bool {
        let Plane { cells, mask, size, .. } = *self.plane;
        let (row, start) = (self.row.wrapping_add(y), (self.column as isize).min(0).unsigned_abs());
        let end = size.width.wrapping_sub(self.column).min(self.size.width);
        let end = if row < size.height { end } else { start };
        let index = |x: usize| row * size.width + self.column.wrapping_add(x);
        let mut is_complete = true;
        // SAFETY: the cells from `start` to `end` are within the plane.
        unsafe {
            for x in (0..start).chain(end..self.size.width) {
                is_complete &= self.copy_cell::<T>(x, y);
            }
            if mask.is_empty() {
                for x in start..end {
                    is_complete &= self.put(x, y, cells.cast::<T>().get(index(x)), true);
                }
            } else {
                for x in start..end {
                    is_complete &=
                        self.put(x, y, cells.cast::<T>().get(index(x)), mask.get(index(x)) != 0);
                }
            }
        }
        is_complete
    }

    /// This thread's share of a part that lies within a plane without a mask: every few cells down one of
    /// the first `width` columns, and then some of the other columns. It loads a batch before it stores any.
    #[inline(always)]
    unsafe fn copy_share<T: Cell>(&self, width: usize) -> bool {
        const BATCH: usize = 10;
        let (thread, stride) = (thread::thread_idx_x() % THREADS as u32, self.plane.size.width);
        let (cells, first) = (self.plane.cells.cast::<T>(), self.row * stride + self.column);
        let (rest, height) = ((self.size.width - width) as u32, self.size.height as u32);
        let (x, y) = ((thread % width as u32) as usize, (thread / width as u32) as usize);
        let (step, last) = (THREADS / width, self.size.height - 1);
        // A thread whose turn is beyond the part loads the last cell again, and stores nothing.
        let aside = |turn: u32| {
            let index = (thread + turn * THREADS as u32).min((rest * height).saturating_sub(1));
            (width + (index % rest.max(1)) as usize, (index / rest.max(1)) as usize)
        };
        let mut is_complete = true;
        // SAFETY: every place is within the part, and the part is within the plane.
        unsafe {
            let (turns, side_turns) =
                (self.size.height.div_ceil(step), (rest * height).div_ceil(THREADS as u32));
            let mut sides = [T::zeroed(); 8];
            unrolled!(for turn in 0..8_usize => if (turn as u32) < side_turns {
                let (x, y) = aside(turn as u32);
                sides[turn] = cells.get(first + y * stride + x);
            });
            unrolled!(for batch in 0..2_usize => {
                let mut column = [T::zeroed(); BATCH];
                let row = |turn: usize| y + (batch * BATCH + turn) * step;
                unrolled!(for turn in 0..BATCH => if batch * BATCH + turn < turns {
                    column[turn] = cells.get(first + row(turn).min(last) * stride + x);
                });
                unrolled!(for turn in 0..BATCH => if batch * BATCH + turn < turns && row(turn) <= last {
                    is_complete &= self.put(x, row(turn), column[turn], true);
                });
            });
            unrolled!(for turn in 0..8_usize => if thread + ((turn * THREADS) as u32) < rest * height {
                let (x, y) = aside(turn as u32);
                is_complete &= self.put(x, y, sides[turn], true);
            });
        }
        is_complete
    }
}
