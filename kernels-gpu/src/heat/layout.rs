//! How a run stores its cells, and the kernels that copy a grid in and out.

use core::array::from_fn;

use super::Role;
use super::sweep::{with_first, with_last};
use super::tuning::{LANE_CELLS, PREPARED_ROWS};
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut, kernel};

/// Rows padded with missing cells, as a rule to whole cache lines, so that no width is slower than another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    /// The grid without its padding.
    pub size: Size,
    /// Cells from one row's start to the next.
    pub pitch: usize,
}

impl Layout {
    /// The cells in 64 bytes.
    pub const LINE: usize = 16;

    /// Narrow rows, which whole lines would lengthen by much, get only what a GPU's accesses need.
    pub fn of(size: Size, on_gpu: bool) -> Self {
        let (lines, least) =
            (size.width.next_multiple_of(Self::LINE), if on_gpu { LANE_CELLS } else { 1 });
        let is_narrow = lines - size.width > size.width / Self::LINE;
        Self { size, pitch: if is_narrow { size.width.next_multiple_of(least) } else { lines } }
    }

    /// Cells, with the padding.
    pub fn cells(self) -> usize {
        self.pitch.saturating_mul(self.size.height)
    }
}

/// Parameters of [`HEAT_PREPARE`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PrepareParams {
    pub layout: Layout,
    pub start: Span<f32>,
    /// Empty if there are none.
    pub sources: Span<f32>,
    pub zero_is_source: bool,
    /// What the run's rule wants in a missing cell.
    pub blank: f32,
    pub roles: SpanMut<Role>,
    pub temperatures: SpanMut<f32>,
}

/// The threads that [`HEAT_PREPARE`] takes.
pub fn preparers(Layout { size, pitch }: Layout) -> usize {
    pitch / LANE_CELLS * size.height.div_ceil(PREPARED_ROWS)
}

/// # Safety
/// `start`, and `sources` unless it is empty, have the layout's size; the other spans have its cells.
#[inline(always)]
unsafe fn prepare(p: PrepareParams) {
    let (Layout { size, pitch }, number) = (p.layout, thread::index_1d());
    let (column, top) =
        (number % (pitch / LANE_CELLS) * LANE_CELLS, number / (pitch / LANE_CELLS) * PREPARED_ROWS);
    // A column or row before the first wraps round to one beyond the last.
    let read = |cells: Span<f32>, right: isize, down: isize| {
        let (own_column, row) = (column.wrapping_add_signed(right), top.wrapping_add_signed(down));
        let inside = !cells.is_empty() & (own_column < size.width) & (row < size.height);
        let index = row.wrapping_mul(size.width).wrapping_add(column).wrapping_add_signed(right);
        // SAFETY: the cell is in the grid.
        if inside { unsafe { cells.get(index) } } else { f32::NAN }
    };
    let read_row = |cells, down| [0, 1, 2, 3].map(|right| read(cells, right, down));
    let (mut values, mut sources) =
        ([[0.0; LANE_CELLS]; PREPARED_ROWS + 2], [[0.0; LANE_CELLS]; PREPARED_ROWS]);
    let mut beside = [[0.0; 2]; PREPARED_ROWS];
    unrolled!(for row in 0..PREPARED_ROWS + 2 => values[row] = read_row(p.start, row as isize - 1));
    unrolled!(for row in 0..PREPARED_ROWS => {
        beside[row] = [-1, LANE_CELLS as isize].map(|right| read(p.start, right, row as isize));
        sources[row] = read_row(p.sources, row as isize);
    });
    unrolled!(for row in 0..PREPARED_ROWS => if top + row < size.height {
        let here = values[row + 1];
        let around = [with_first(beside[row][0], here), with_last(here, beside[row][1]), values[row], values[row + 2]];
        let cells: [_; LANE_CELLS] = from_fn(|cell| {
            let [a, b, c, d] = around.map(|side| u8::from(!side[cell].is_nan()));
            Role::assign(here[cell], sources[row][cell], p.zero_is_source, a + b + c + d)
        });
        let temperatures = cells.map(|(role, first)| if role == Role::MISSING { p.blank } else { first });
        // SAFETY: these cells are in the layout, aligned, and this thread's alone.
        unsafe {
            p.roles.store((top + row) * pitch + column, cells.map(|(role, _)| role));
            p.temperatures.store((top + row) * pitch + column, temperatures);
        }
    });
}

/// Parameters of [`HEAT_EXPORT`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExportParams {
    pub layout: Layout,
    pub roles: Span<Role>,
    pub temperatures: Span<f32>,
    pub out: SpanMut<f32>,
}

/// # Safety
/// `out` has the layout's size, and the other spans have its cells.
#[inline(always)]
unsafe fn export(p: ExportParams) {
    let Layout { size, pitch } = p.layout;
    let block = thread::block_dim_x() as usize;
    let first = thread::block_idx_x() as usize * block * LANE_CELLS;
    let indices: [usize; LANE_CELLS] =
        from_fn(|turn| first + turn * block + thread::thread_idx_x() as usize);
    let values = indices.map(|index| {
        let index = index.min(p.roles.len() - 1);
        // SAFETY: the index is in the layout.
        let (role, value) = unsafe { (p.roles.get(index), p.temperatures.get(index)) };
        if role == Role::MISSING { f32::NAN } else { value }
    });
    for turn in 0..LANE_CELLS {
        let (column, row) = (indices[turn] % pitch, indices[turn] / pitch);
        if column < size.width && row < size.height {
            // SAFETY: the cell is in the grid, and this thread's alone.
            unsafe { p.out.set(row * size.width + column, values[turn]) }
        }
    }
}

kernel! {
    /// Each thread gives four cells in each of a few rows their roles and first temperatures.
    pub const HEAT_PREPARE = heat_prepare(PrepareParams) => prepare;
    /// Each thread copies four cells of the layout, a block apart, to a plain grid.
    pub const HEAT_EXPORT = heat_export(ExportParams) => export;
}
