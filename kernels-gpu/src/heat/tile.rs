//! Steps where cells may be held, missing or not square: a block keeps a tile in its registers.
//!
//! Each thread owns a patch of 4 × 16 cells, with their coefficients, so that odd cells cost no more
//! than ordinary ones. Lanes pass columns by shuffles, and warps pass rows through shared memory. Each
//! step spoils one more ring of the halo.

use core::array::from_fn;

pub use super::exchange::BLOCK;
use super::exchange::{Exchange, offset, warp};
use super::rule::{self, Cross, Rates};
use super::sweep::{Cells, Sweep, with_first, with_last};
use super::tuning::{HALO, LANE_CELLS, SPAN, TILE, TILE_WARPS};
use super::{Layout, Role};

use crate::intrinsics::thread;
use crate::intrinsics::warp::{ballot, lane_1d, shuffle_down, shuffle_up};
use crate::math::Real;
use crate::unroll::unrolled;
use crate::{Span, SpanMut, kernel};

/// The shared memory of a block.
pub const SHARED_BYTES: usize = Exchange::<f32>::BYTES;

const ROWS: usize = SPAN / TILE_WARPS;
type Patch = [Cells; ROWS];

const _: () = assert!(HALO.is_multiple_of(ROWS));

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
    /// The place of the patch that starts `offset` cells across this warp's part of a tile.
    #[inline(always)]
    fn in_tile(layout: Layout, tile: u32, offset: usize) -> Self {
        let (Layout { size, pitch }, across) = (layout, layout.tiles().width as u32);
        let start = |tile: u32, offset: usize| (tile as usize * TILE + offset).wrapping_sub(HALO);
        let (column, row) = (start(tile % across, offset), start(tile / across, warp() * ROWS));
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

    /// The roles in a row of the patch, a byte each.
    ///
    /// # Safety
    /// `roles` has the layout's cells.
    #[inline(always)]
    unsafe fn roles(self, roles: Span<Role>, row: usize) -> u32 {
        // SAFETY: the cells are in the layout, and aligned.
        let read = |index| unsafe { u32::from_le_bytes(roles.cast().load(index)) };
        self.index(row).map_or(0, read)
    }
}

/// Whether this thread's patch is in the tile, rather than in its halo.
#[inline(always)]
fn is_own() -> bool {
    let tile = HALO..HALO + TILE;
    tile.contains(&offset()) & tile.contains(&(warp() * ROWS))
}

/// A rule, with its coefficients for one patch.
trait Stepper {
    const BLANK: f32;

    /// # Safety
    /// The contract of [`step_tile`].
    unsafe fn load(p: &Params, place: Place) -> Self;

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
    unsafe fn load(p: &Params, place: Place) -> Self {
        let mut even = Self::default();
        unrolled!(for row in 0..ROWS => {
            // SAFETY: by this function's contract.
            let roles = unsafe { place.roles(p.roles, row) };
            even.neighbours[row] = from_fn(|cell| Role::neighbours_in(roles, cell));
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
    unsafe fn load(p: &Params, place: Place) -> Self {
        let mut uneven = Self { freedom: Patch::default(), rates: bytemuck::Zeroable::zeroed() };
        // SAFETY: by this function's contract, and the row is clamped to the grid.
        unsafe {
            unrolled!(for row in 0..ROWS => {
                let roles = place.roles(p.roles, row);
                uneven.freedom[row] = from_fn(|cell| rule::if_linked(Role::neighbours_in(roles, cell), 1.0));
                let nearest = place.row.wrapping_add(row).min(p.layout.size.height - 1);
                uneven.rates[row] = p.row_rates.get(nearest);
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
    /// How many blocks the GPU runs at once. Each prefetches for the one that will take its place.
    pub resident: u32,
    /// At most [`HALO`].
    pub steps: u32,
    /// For the even rule.
    pub rate: f32,
    /// For the uneven rule: one for each row of the grid.
    pub row_rates: Span<Rates>,
    pub roles: Span<Role>,
    pub before: Span<f32>,
    pub after: SpanMut<f32>,
}

impl Params {
    /// # Safety
    /// The launch has that block.
    #[inline(always)]
    unsafe fn place(&self, block: u32, offset: usize) -> Place {
        let tile = match self.tiles.is_empty() {
            true => block,
            // SAFETY: a list has a tile for each block.
            false => unsafe { self.tiles.get(block as usize) },
        };
        Place::in_tile(self.layout, tile, offset)
    }

    /// Asks for a warp's rows of a block's tile, two lanes to a row. One block fills a multiprocessor,
    /// so nothing else would keep memory busy while it computes.
    ///
    /// # Safety
    /// The launch has that block.
    #[inline(always)]
    unsafe fn prefetch(&self, block: u32) {
        let lane = lane_1d() as usize;
        // SAFETY: by this function's contract.
        let place = unsafe { self.place(block, lane % 2 * SPAN / 2) };
        if let Some(index) = place.index(lane / 2) {
            self.roles.prefetch(index);
            for line in 0..SPAN / 2 / Layout::LINE {
                self.before.prefetch(index + line * Layout::LINE);
            }
        }
    }
}

/// # Safety
/// Blocks have [`BLOCK`] threads and [`SHARED_BYTES`], and each has a different tile of the layout.
/// `roles`, `before` and `after` are distinct, and have the layout's cells.
#[inline(always)]
unsafe fn step_tile<S: Stepper>(p: Params) {
    let mut patch = [[S::BLANK; LANE_CELLS]; ROWS];
    // SAFETY: by this function's contract. Every index is in the layout and aligned, every thread
    // takes every step, and a cell is written only by the thread that owns it.
    unsafe {
        let place = p.place(thread::block_idx_x(), offset());
        unrolled!(for row in 0..ROWS => if let Some(index) = place.index(row) {
            patch[row] = p.before.load(index);
        });
        let stepper = S::load(&p, place);
        if thread::block_idx_x() + p.resident < thread::grid_dim_x() {
            p.prefetch(thread::block_idx_x() + p.resident);
        }
        for step in 0..p.steps {
            let exchange = Exchange::start(patch[0], patch[ROWS - 1], step);
            stepper.step(&mut patch, exchange);
        }
        unrolled!(for row in 0..ROWS => if let Some(index) = place.index(row) && is_own() {
            p.after.store(index, patch[row]);
        });
    }
}

/// What a survey finds, as bits.
pub mod found {
    /// A cell of the tile is free.
    pub const FREE: u8 = 1;
    /// A cell of the tile or its halo is not ordinary.
    pub const ODD: u8 = 2;
    /// A cell of the tile or its halo is too hot.
    pub const TOO_HOT: u8 = 4;
}

/// Parameters of [`HEAT_SURVEY`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SurveyParams {
    pub layout: Layout,
    pub roles: Span<Role>,
    /// The bits of [`found`], for each warp of each tile.
    pub findings: SpanMut<u8>,
}

/// # Safety
/// There is a block of [`BLOCK`] threads for each tile, a finding for each warp, and `roles` has the
/// layout's cells.
#[inline(always)]
unsafe fn survey(p: SurveyParams) {
    let place = Place::in_tile(p.layout, thread::block_idx_x(), offset());
    let (mut free, mut odd, mut too_hot) = (false, false, false);
    // SAFETY: by this function's contract; all lanes vote, and one writes.
    unsafe {
        for row in 0..ROWS {
            for role in place.roles(p.roles, row).to_le_bytes().map(Role) {
                free |= role.is_free() & is_own();
                odd |= role != Role::ORDINARY;
                too_hot |= role == Role::TOO_HOT;
            }
        }
        let any = |seen, bit| if ballot(seen) == 0 { 0 } else { bit };
        let bits = any(free, found::FREE) | any(odd, found::ODD) | any(too_hot, found::TOO_HOT);
        if lane_1d() == 0 {
            p.findings.set(thread::block_idx_x() as usize * TILE_WARPS + warp(), bits);
        }
    }
}

kernel! {
    /// Each block takes a tile through some steps of the even rule.
    pub const HEAT_TILES = heat_tiles(Params) => step_tile::<Even>;
    /// Each block takes a tile through some steps of the uneven rule.
    pub const HEAT_UNEVEN_TILES = heat_uneven_tiles(Params) => step_tile::<Uneven>;
    /// Each block finds what kinds of cell a tile has.
    pub const HEAT_SURVEY = heat_survey(SurveyParams) => survey;
}
