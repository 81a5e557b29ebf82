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
use crate::heat::sweep::{with_first, with_last};
use crate::heat::tuning::{LANE_CELLS, MATERIAL_DOUBLE_TILE, MATERIAL_TILE, SPAN, TILE_WARPS};
use crate::intrinsics::warp::{shuffle_down, shuffle_up};
use crate::intrinsics::{opaque, thread};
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
    /// Each cell's right face.
    across: [Cells<F>; ROWS],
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
    /// The contract of [`step_tile`].
    #[inline(always)]
    unsafe fn load(p: &Params<F>, column: usize, first_row: usize) -> Self {
        let none = [[F::ZERO; LANE_CELLS]; ROWS];

        let mut patch =
            Self { temperatures: none, across: none, top: none[0], down: none, warming: none };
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

                patch.temperatures[own] = read(p.before, row, F::ZERO);
                patch.across[own] = stored.map(F::magnitude);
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
        let mut up: Cells<F> = from_fn(|cell| self.top[cell] * (cells[0][cell] - above[cell]));
        unrolled!(for row in 0..ROWS => {
            let (centre, next) = (cells[row], *cells.get(row + 1).unwrap_or(&below));
            // SAFETY: by this function's contract.
            let beside = with_last(centre, unsafe { shuffle_down(centre[0], 1) });
            let right: Cells<F> = from_fn(|cell| self.across[row][cell] * (beside[cell] - centre[cell]));
            // SAFETY: as above.
            let left = with_first(unsafe { shuffle_up(right[LANE_CELLS - 1], 1) }, right);
            let down: Cells<F> = from_fn(|cell| self.down[row][cell] * (next[cell] - centre[cell]));
            unrolled!(for cell in 0..LANE_CELLS => {
                let heat = [left[cell], right[cell], up[cell], down[cell]];
                cells[row][cell] = rule::warmed(centre[cell], heat, self.warming[row][cell]);
            });
            up = down;
        });
        let _ = up;
    }
}

/// # Safety
/// There is a block of [`BLOCK`] threads and [`shared_bytes`] for each of the [`tiles`], and `ROWS` are
/// those of `F`'s tile. `rows` is not empty. The other spans are distinct, and have the layout's cells.
#[inline(always)]
unsafe fn step_tile<F: Scalar, const ROWS: usize>(p: Params<F>) {
    let (across, size, halo) = (tiles::<F>(p.layout).width as u32, tile::<F>(), F::TILE.halo);
    let corner = |number: u32| {
        let column = ((number % across) as usize * size.width + offset()).wrapping_sub(halo);
        (column, ((number / across) as usize * size.height + warp() * ROWS).wrapping_sub(halo))
    };
    let (column, first_row) = corner(thread::block_idx_x());
    // SAFETY: by this function's contract. Every thread takes every step, and a cell is written only by its owner.
    unsafe {
        let mut patch = Patch::<F, ROWS>::load(&p, column, first_row);
        for turn in 0..p.steps {
            patch.step(turn);
        }
        // Worked out again, so that the compiler keeps no address through the steps.
        let (column, first_row) = corner(opaque(thread::block_idx_x().into()) as u32);
        unrolled!(for row in 0..ROWS => {
            let is_own = (offset().wrapping_sub(halo) < size.width) & ((warp() * ROWS + row).wrapping_sub(halo) < size.height);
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
