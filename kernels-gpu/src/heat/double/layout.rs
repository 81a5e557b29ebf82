//! The kernels that copy a grid of either float into a run in `f64`, and out of it.

use super::Links;
use crate::heat::Layout;
use crate::heat::tuning::LANE_CELLS;
use crate::intrinsics::thread;
use crate::intrinsics::warp::{WARP_SIZE, ballot, lane_1d};
use crate::unroll::unrolled;
use crate::{Cell, Kernel, Size, Span, SpanMut, kernel};

/// A type of cell that a run can start from and end in.
pub trait Float: Cell {
    const PREPARE: Kernel<PrepareParams<Self>>;
    const EXPORT: Kernel<ExportParams<Self>>;
    const MISSING: Self;

    /// The nearest value to a temperature. Processors do not agree on the bits of a NaN.
    #[inline(always)]
    fn nearest(temperature: f64) -> Self {
        if temperature.is_nan() { Self::MISSING } else { Self::from_f64(temperature) }
    }
}

impl Float for f32 {
    const PREPARE: Kernel<PrepareParams<Self>> = HEAT_DOUBLE_FROM_F32;
    const EXPORT: Kernel<ExportParams<Self>> = HEAT_DOUBLE_TO_F32;
    const MISSING: Self = Self::NAN;
}

impl Float for f64 {
    const PREPARE: Kernel<PrepareParams<Self>> = HEAT_DOUBLE_FROM_F64;
    const EXPORT: Kernel<ExportParams<Self>> = HEAT_DOUBLE_TO_F64;
    const MISSING: Self = Self::NAN;
}

/// The grids that a run starts from.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Start<F> {
    pub size: Size,
    pub values: Span<F>,
    /// Empty if there are none.
    pub sources: Span<F>,
    /// For the values and the sources, the cells from one row's start to the next.
    pub strides: [usize; 2],
    pub zero_is_source: bool,
}

impl<F: Cell> Start<F> {
    /// The links and first temperature of a cell. One beyond the grid is missing.
    ///
    /// # Safety
    /// `values`, and `sources` unless it is empty, are alive on this device and have `size`'s rows.
    #[inline(always)]
    pub unsafe fn cell(&self, column: usize, row: usize) -> (Links, f64) {
        let Size { width, height } = self.size;
        // A column or row before the first wraps round to one beyond the last.
        let read = |(cells, stride): (Span<F>, usize), column: usize, row: usize| {
            let inside = !cells.is_empty() & (column < width) & (row < height);
            // SAFETY: the cell is in the grid.
            if inside { unsafe { cells.get(row * stride + column).to_f64() } } else { f64::NAN }
        };
        let (values, sources) = ((self.values, self.strides[0]), (self.sources, self.strides[1]));
        let present = |column, row| !read(values, column, row).is_nan();
        let if_free = Links::to([
            present(column.wrapping_sub(1), row),
            present(column + 1, row),
            present(column, row.wrapping_sub(1)),
            present(column, row + 1),
        ]);
        let (value, source) = (read(values, column, row), read(sources, column, row));
        Links::assign(value, source, self.zero_is_source, if_free)
    }
}

/// Parameters of [`Float::PREPARE`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PrepareParams<F> {
    pub start: Start<F>,
    pub pitch: usize,
    pub links: SpanMut<Links>,
    pub temperatures: SpanMut<f64>,
    /// For each warp, 1 if it met a cell that is too hot, and otherwise 0.
    pub too_hot: SpanMut<u8>,
}

/// # Safety
/// The contract of [`Start::cell`]. `links` and `temperatures` have the cells of the start's layout,
/// blocks are whole warps, and `too_hot` has a place for each warp of the launch.
#[inline(always)]
unsafe fn prepare<F: Cell>(p: PrepareParams<F>) {
    let index = thread::index_1d() * LANE_CELLS;
    let (column, row) = (index % p.pitch, index / p.pitch);
    let (mut links, mut temperatures) = ([Links::NONE; LANE_CELLS], [0.0; LANE_CELLS]);
    let mut too_hot = false;
    // SAFETY: by this function's contract. The cells that are written are in the layout, aligned, and
    // this thread's alone; all lanes vote, and one writes.
    unsafe {
        unrolled!(for cell in 0..LANE_CELLS => {
            (links[cell], temperatures[cell]) = p.start.cell(column + cell, row);
            too_hot |= links[cell] == Links::TOO_HOT;
        });
        if index < p.links.len() {
            p.links.store(index, links);
            p.temperatures.store(index, temperatures);
        }
        let any = ballot(too_hot) != 0;
        if lane_1d() == 0 {
            p.too_hot.set(thread::index_1d() / WARP_SIZE as usize, any.into());
        }
    }
}

/// Parameters of [`Float::EXPORT`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExportParams<F> {
    pub layout: Layout,
    pub temperatures: Span<f64>,
    pub out: SpanMut<F>,
}

/// # Safety
/// `out` has the layout's size, and `temperatures` has its cells.
#[inline(always)]
unsafe fn export<F: Float>(p: ExportParams<F>) {
    let Layout { size, pitch } = p.layout;
    let block = thread::block_dim_x() as usize;
    let first = thread::block_idx_x() as usize * block * LANE_CELLS;
    let index = |turn: usize| first + turn * block + thread::thread_idx_x() as usize;
    let mut values = [0.0; LANE_CELLS];
    // SAFETY: reads are clamped to the layout. A cell that is written is in the grid, and this thread's.
    unsafe {
        unrolled!(for turn in 0..LANE_CELLS => {
            values[turn] = p.temperatures.get(index(turn).min(p.temperatures.len() - 1));
        });
        unrolled!(for turn in 0..LANE_CELLS => {
            let (column, row) = (index(turn) % pitch, index(turn) / pitch);
            if column < size.width && row < size.height {
                p.out.set(row * size.width + column, F::nearest(values[turn]));
            }
        });
    }
}

kernel! {
    /// Each thread gives four cells of the layout their links and first temperatures.
    pub const HEAT_DOUBLE_FROM_F32 = heat_double_from_f32(PrepareParams<f32>) => prepare::<f32>;
    /// The same, from grids of `f64`.
    pub const HEAT_DOUBLE_FROM_F64 = heat_double_from_f64(PrepareParams<f64>) => prepare::<f64>;
    /// Each thread rounds four cells of the layout, a block apart, into a plain grid.
    pub const HEAT_DOUBLE_TO_F32 = heat_double_to_f32(ExportParams<f32>) => export::<f32>;
    /// The same, without rounding.
    pub const HEAT_DOUBLE_TO_F64 = heat_double_to_f64(ExportParams<f64>) => export::<f64>;
}
