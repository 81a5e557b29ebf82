//! Steps on small grids, and fewer steps than a strip takes: a block keeps a tile in its registers.
//!
//! Each thread owns a patch of cells, with their coefficients, so that odd cells cost no more than ordinary
//! ones. Lanes pass columns by shuffles, and warps pass rows through shared memory. Each step spoils one more
//! ring of the halo.

use core::array::from_fn;

pub use super::exchange::BLOCK;
use super::exchange::{Exchange, offset, warp};
use super::rule::{self, Cross, Rates, Roles};
use super::sweep::{Cells, Sweep, with_first, with_last};
use super::tuning::{LANE_CELLS, SPAN, TILE_STEPS, TILE_WARPS};
use super::{Layout, Role};
use crate::intrinsics::warp::{shuffle_down, shuffle_up};
use crate::intrinsics::{opaque, thread};
use crate::math::Real;
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut, kernel};

/// The shared memory of a block.
pub const SHARED_BYTES: usize = Exchange::<f32>::BYTES;

/// Those of a patch. The first and the last warp's are the halo.
const ROWS: usize = TILE_STEPS;
/// The halo on the left and on the right.
const MARGIN: usize = TILE_STEPS.next_multiple_of(LANE_CELLS);
/// The cells that one block writes.
pub const TILE: Size = Size::new(SPAN - 2 * MARGIN, (TILE_WARPS - 2) * ROWS);

type Patch = [Cells; ROWS];

/// The columns and rows of tiles, which are numbered row after row. They cover the padding too.
#[inline(always)]
pub fn tiles(layout: Layout) -> Size {
    Size::new(layout.pitch.div_ceil(TILE.width), layout.size.height.div_ceil(TILE.height))
}

/// Where a thread's patch lies. A row or index before the first wraps round to one beyond the last.
#[derive(Clone, Copy)]
struct Place {
    row: usize,
    first_index: usize,
    pitch: usize,
    /// How many of its rows are in the layout. The halo is whole patches, so these are its first.
    rows_inside: u32,
}

impl Place {
    #[inline(always)]
    fn in_tile(layout: Layout, across: u32, tile: u32) -> Self {
        let Layout { size, pitch } = layout;
        let column = ((tile % across) as usize * TILE.width + offset()).wrapping_sub(MARGIN);
        let row = ((tile / across) as usize * TILE.height + warp() * ROWS).wrapping_sub(ROWS);
        let rows_left = if column < pitch { size.height.saturating_sub(row) } else { 0 };
        let first_index = row.wrapping_mul(pitch).wrapping_add(column);
        Self { row, first_index, pitch, rows_inside: rows_left.min(ROWS) as u32 }
    }

    /// The index of the first cell in a row of the patch, unless that is beyond the layout.
    #[inline(always)]
    fn index(self, row: usize) -> Option<usize> {
        let index = self.first_index.wrapping_add(row * self.pitch);
        ((row as u32) < self.rows_inside).then_some(index)
    }

    /// Those of the whole patch.
    ///
    /// # Safety
    /// `roles` has the layout's cells.
    #[inline(always)]
    unsafe fn roles(self, roles: Span<Role>) -> [Roles; ROWS] {
        let mut own = [Roles::MISSING; ROWS];
        unrolled!(for row in 0..ROWS => if let Some(index) = self.index(row) {
            // SAFETY: the cells are in the layout, and aligned.
            own[row] = unsafe { Roles::read(roles, index) };
        });
        own
    }
}

/// Whether this thread's patch is in the tile, rather than in its halo.
#[inline(always)]
fn is_own() -> bool {
    (offset().wrapping_sub(MARGIN) < TILE.width) & (1..TILE_WARPS - 1).contains(&warp())
}

/// A rule, with its coefficients for one patch.
trait Stepper {
    const BLANK: f32;

    /// # Safety
    /// The contract of [`step_tile`].
    unsafe fn load(p: &Params, place: Place, roles: [Roles; ROWS]) -> Self;

    /// # Safety
    /// The whole block reaches this call together.
    unsafe fn step(&self, patch: &mut Patch, exchange: Exchange<f32>);
}

#[derive(Default)]
struct Even {
    neighbours: Patch,
    rates: Patch,
}

impl Stepper for Even {
    const BLANK: f32 = rule::EVEN_BLANK;

    #[inline(always)]
    unsafe fn load(p: &Params, _: Place, roles: [Roles; ROWS]) -> Self {
        let mut even = Self::default();
        unrolled!(for row in 0..ROWS => {
            even.neighbours[row] = roles[row].neighbours();
            even.rates[row] = even.neighbours[row].map(|count| rule::if_linked(count, p.rate));
        });
        even
    }

    /// The first row comes last, so that there is work to do while the exchange is under way.
    #[inline(always)]
    unsafe fn step(&self, patch: &mut Patch, exchange: Exchange<f32>) {
        const MIDDLE: usize = ROWS / 2;
        let (first, second) = (patch[0], patch[1]);
        // SAFETY: by this function's contract.
        unsafe {
            let mut sweep = Sweep::starting(first, second);
            let mut push =
                |row: usize, below| sweep.push(below, self.neighbours[row], self.rates[row]);
            unrolled!(for row in 1..MIDDLE => patch[row] = push(row, patch[row + 1]));
            let (above, below) = exchange.finish();
            unrolled!(for row in MIDDLE..ROWS - 1 => patch[row] = push(row, patch[row + 1]));
            patch[ROWS - 1] = push(ROWS - 1, below);
            patch[0] =
                Sweep::starting(above, first).push(second, self.neighbours[0], self.rates[0]);
        }
    }
}

struct Uneven {
    freedom: Patch,
    rates: [Rates; ROWS],
}

impl Stepper for Uneven {
    const BLANK: f32 = rule::UNEVEN_BLANK;

    #[inline(always)]
    unsafe fn load(p: &Params, place: Place, roles: [Roles; ROWS]) -> Self {
        let mut uneven = Self { freedom: Patch::default(), rates: bytemuck::Zeroable::zeroed() };
        // SAFETY: by this function's contract, and the row is clamped to the grid.
        unsafe {
            unrolled!(for row in 0..ROWS => {
                uneven.freedom[row] = roles[row].freedom();
                let nearest = place.row.wrapping_add(row).min(p.layout.size.height - 1);
                uneven.rates[row] = p.row_rates.get(Rates::MARGIN + nearest);
            });
        }
        uneven
    }

    #[inline(always)]
    unsafe fn step(&self, patch: &mut Patch, exchange: Exchange<f32>) {
        // SAFETY: by this function's contract.
        let (mut above, below) = unsafe { exchange.finish() };
        unrolled!(for row in 0..ROWS => {
            let (centre, down) = (patch[row], *patch.get(row + 1).unwrap_or(&below));
            // SAFETY: by this function's contract.
            let (before, beyond) =
                unsafe { (shuffle_up(centre[LANE_CELLS - 1], 1), shuffle_down(centre[0], 1)) };
            let (left, right) = (with_first(before, centre), with_last(centre, beyond));
            patch[row] = from_fn(|i| {
                let (centre, left, right) = (centre[i], left[i], right[i]);
                let cross = Cross { centre, left, right, up: above[i], down: down[i] };
                rule::uneven(cross, self.rates[row], self.freedom[row][i], Real::mul_add)
            });
            above = centre;
        });
        let _ = above;
    }
}

/// Parameters of [`HEAT_TILES`] and [`HEAT_UNEVEN_TILES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub layout: Layout,
    /// The tile of each block. If it is empty, blocks take the tiles of their own numbers.
    pub tiles: Span<u32>,
    /// The columns of [`tiles`].
    pub across: u32,
    /// At most [`TILE_STEPS`].
    pub steps: u32,
    /// For the even rule.
    pub rate: f32,
    /// For the uneven rule; see [`Rates::MARGIN`].
    pub row_rates: Span<Rates>,
    pub roles: Span<Role>,
    pub before: Span<f32>,
    pub after: SpanMut<f32>,
}

/// # Safety
/// Blocks have [`BLOCK`] threads and [`SHARED_BYTES`], and each has another of the [`tiles`]. The parameters are as their
/// fields describe. `roles`, `before` and `after` are distinct, and have the layout's cells.
#[inline(always)]
unsafe fn step_tile<S: Stepper>(p: Params) {
    let mut patch = [[S::BLANK; LANE_CELLS]; ROWS];
    // SAFETY: by this function's contract. Every index is in the layout and aligned, every thread
    // takes every step, and a cell is written only by the thread that owns it.
    unsafe {
        let block = thread::block_idx_x();
        let tile = if p.tiles.is_empty() { block } else { p.tiles.get(block as usize) };
        let mut place = Place::in_tile(p.layout, p.across, tile);
        let roles = place.roles(p.roles);
        unrolled!(for row in 0..ROWS => if let Some(index) = place.index(row) {
            patch[row] = p.before.load(index);
        });
        let stepper = S::load(&p, place, roles);
        for step in 0..p.steps {
            let exchange = Exchange::start(patch[0], patch[ROWS - 1], step);
            stepper.step(&mut patch, exchange);
        }
        // Otherwise the compiler would keep each row's index through the steps.
        place.first_index = opaque(place.first_index as u64) as usize;
        if is_own() {
            unrolled!(for row in 0..ROWS => if let Some(index) = place.index(row) {
                p.after.store(index, patch[row]);
            });
        }
    }
}

kernel! {
    /// Each block takes a tile through some steps of the even rule.
    pub const HEAT_TILES = heat_tiles(Params) => step_tile::<Even>;
    /// Each block takes a tile through some steps of the uneven rule.
    pub const HEAT_UNEVEN_TILES = heat_uneven_tiles(Params) => step_tile::<Uneven>;
}
