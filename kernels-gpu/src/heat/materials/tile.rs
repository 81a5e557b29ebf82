//! Steps among materials: a block keeps a tile and its halo in its registers.
//!
//! Each thread owns a patch that is four cells wide, with the conductances of all their faces. Lanes pass
//! columns by shuffles, and warps pass rows through shared memory. Each step spoils one more ring of the halo.

use core::array::from_fn;

use super::rule::{self, Row, if_free};
use super::{Faces, Scalar};
use crate::heat::Layout;
use crate::heat::double::Rates;
pub use crate::heat::exchange::BLOCK;
use crate::heat::exchange::{Exchange, offset, warp};
use crate::heat::tuning::{LANE_CELLS, MATERIAL_DOUBLE_TILE, MATERIAL_TILE, SPAN, TILE_WARPS};
use crate::intrinsics::thread;
use crate::intrinsics::warp::{shuffle_down, shuffle_idx, shuffle_up};
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut, kernel};

type Cells<F> = [F; LANE_CELLS];

/// The shared memory of a block.
pub const fn shared_bytes<F: Scalar>() -> usize {
    Exchange::<F>::BYTES
}

/// The cells that one block writes.
#[inline(always)]
fn tile<F: Scalar>() -> Size {
    Size::new(SPAN - 2 * F::TILE.halo, TILE_WARPS * F::TILE.rows - 2 * F::TILE.halo)
}

/// The columns and rows of tiles, which are numbered row after row. They cover the padding too, since a
/// conductance of zero would not keep out a NaN that lay there.
#[inline(always)]
pub fn tiles<F: Scalar>(layout: Layout) -> Size {
    let Size { width, height } = tile::<F>();
    Size::new(layout.pitch.div_ceil(width), layout.size.height.div_ceil(height))
}

/// Parameters of [`Scalar::TILES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<F> {
    pub layout: Layout,
    /// At most the tile's halo.
    pub steps: u32,
    /// See [`Rates::index`].
    pub rows: Span<Row>,
    pub across: Span<F>,
    pub down: Span<F>,
    pub before: Span<F>,
    pub after: SpanMut<F>,
}

/// A thread's cells, and what does not change about them.
struct Patch<F, const ROWS: usize> {
    temperatures: [Cells<F>; ROWS],
    /// From the first cell's left face to the last one's right.
    across: [[F; LANE_CELLS + 1]; ROWS],
    /// The first row's upper faces, and every row's lower ones.
    top: Cells<F>,
    down: [Cells<F>; ROWS],
    warming: [Cells<F>; ROWS],
}

/// The index of a cell, unless it is beyond the layout. A column or row before the first has wrapped round.
#[inline(always)]
fn index(Layout { size, pitch }: Layout, column: usize, row: usize) -> Option<usize> {
    ((column < pitch) & (row < size.height)).then_some(row.wrapping_mul(pitch).wrapping_add(column))
}

impl<F: Scalar, const ROWS: usize> Patch<F, ROWS> {
    /// # Safety
    /// The contract of [`step_tile`], and all 32 lanes reach this call together.
    #[inline(always)]
    unsafe fn load(p: &Params<F>, column: usize, first_row: usize) -> Self {
        let none = [[F::ZERO; LANE_CELLS]; ROWS];
        let across = [[F::ZERO; LANE_CELLS + 1]; ROWS];
        let mut patch =
            Self { temperatures: none, across, top: none[0], down: none, warming: none };
        // SAFETY: by this function's contract. Every index is in the layout and aligned, or is clamped.
        unsafe {
            let read = |cells: Span<F>, row: usize, outside: F| {
                index(p.layout, column, row)
                    .map_or([outside; LANE_CELLS], |index| cells.load(index))
            };
            patch.top = read(p.down, first_row.wrapping_sub(1), F::ZERO).map(F::magnitude);
            unrolled!(for own in 0..ROWS => {
                let row = first_row.wrapping_add(own);
                let stored = read(p.across, row, Faces::closed().across);
                let warming = F::from_f64(p.rows.get(Rates::index(row, p.rows.len())).warming);
                let [a, b, c, d] = stored.map(F::magnitude);
                patch.temperatures[own] = read(p.before, row, F::ZERO);
                patch.across[own] = [shuffle_up(d, 1), a, b, c, d];
                patch.down[own] = read(p.down, row, F::ZERO).map(F::magnitude);
                patch.warming[own] = stored.map(|across| if_free(across, warming));
            });
        }
        patch
    }

    /// # Safety
    /// The whole block reaches this call together, and `turn` counts the steps that it has taken.
    #[inline(always)]
    unsafe fn step(&mut self, turn: u32) {
        let cells = &mut self.temperatures;
        // SAFETY: by this function's contract.
        let (above, below) = unsafe { Exchange::start(cells[0], cells[ROWS - 1], turn).finish() };
        let (mut up, mut top): (Cells<F>, _) =
            (from_fn(|cell| cells[0][cell] - above[cell]), self.top);
        unrolled!(for row in 0..ROWS => {
            let (centre, next) = (cells[row], *cells.get(row + 1).unwrap_or(&below));
            let [a, b, c, d] = centre;
            // SAFETY: by this function's contract.
            let (before, beyond) = unsafe { (shuffle_up(d, 1), shuffle_down(a, 1)) };
            let along = [a - before, b - a, c - b, d - c, beyond - d];
            let down: Cells<F> = from_fn(|cell| next[cell] - centre[cell]);
            unrolled!(for cell in 0..LANE_CELLS => {
                let rises = [along[cell], along[cell + 1], up[cell], down[cell]];
                let faces = [self.across[row][cell], self.across[row][cell + 1], top[cell], self.down[row][cell]];
                cells[row][cell] = rule::step(centre[cell], rises, faces, self.warming[row][cell]);
            });
            (up, top) = (down, self.down[row]);
        });
        let _ = (up, top);
    }
}

/// # Safety
/// There is a block of [`BLOCK`] threads and [`shared_bytes`] for each of the [`tiles`], and `ROWS` are
/// those of `F`'s tile. `rows` is not empty. The other spans are distinct, and have the layout's cells.
#[inline(always)]
unsafe fn step_tile<F: Scalar, const ROWS: usize>(p: Params<F>) {
    let (number, across, size) =
        (thread::block_idx_x(), tiles::<F>(p.layout).width as u32, tile::<F>());
    let (halo, depth) = (F::TILE.halo, warp() * ROWS);
    let column = ((number % across) as usize * size.width + offset()).wrapping_sub(halo);
    let first_row = ((number / across) as usize * size.height + depth).wrapping_sub(halo);
    // SAFETY: by this function's contract. Every thread takes every step, and a cell is written only by its owner.
    unsafe {
        let mut patch = Patch::<F, ROWS>::load(&p, column, first_row);
        for turn in 0..p.steps {
            patch.step(turn);
        }
        // All lanes have one row, but the compiler cannot know, and so keeps no address through the steps.
        let first_row = shuffle_idx(first_row, 0);
        unrolled!(for row in 0..ROWS => {
            let is_own = (offset().wrapping_sub(halo) < size.width) & ((depth + row).wrapping_sub(halo) < size.height);
            if let Some(index) = index(p.layout, column, first_row.wrapping_add(row)) && is_own {
                p.after.store(index, patch.temperatures[row]);
            }
        });
    }
}

kernel! {
    /// Each block takes a tile through some steps.
    pub const HEAT_MATERIAL_TILES_F32 = heat_material_tiles_f32(Params<f32>) => step_tile::<f32, { MATERIAL_TILE.rows }>;
    /// The same, in `f64`.
    pub const HEAT_MATERIAL_TILES_F64 = heat_material_tiles_f64(Params<f64>) => step_tile::<f64, { MATERIAL_DOUBLE_TILE.rows }>;
}
