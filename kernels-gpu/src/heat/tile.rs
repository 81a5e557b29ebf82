//! Steps on small grids, and fewer steps than a strip takes: a block keeps a tile in its registers.
//!
//! Each thread owns a patch of cells, with their coefficients, so that odd cells cost no more than ordinary
//! ones. Lanes pass columns by shuffles, and warps pass rows through shared memory. Each step spoils one more
//! ring of the halo. On a small grid one launch takes many rounds of such steps, by [`tickets`](super::tickets).

use core::array::from_fn;

use bytemuck::Pod;

pub use super::exchange::BLOCK;
use super::exchange::{Exchange, offset, warp};
use super::rule::{self, Cross, Rates, Roles};
use super::sweep::{Cells, Sweep, with_first, with_last};
use super::tickets::Tickets;
use super::tuning::{LANE_CELLS, SPAN, TILE_STEPS, TILE_WARPS};
use super::{Layout, Role};
use crate::intrinsics::shared::dynamic_shared_mem;
use crate::intrinsics::warp::{shuffle_down, shuffle_up};
use crate::intrinsics::{opaque, thread};
use crate::math::Real;
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut, kernel};

/// The shared memory of a block: its exchanges, and a ticket.
pub const SHARED_BYTES: usize = Exchange::<f32>::BYTES + size_of::<u32>();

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

    /// Gives `work` each row of the patch that is in the layout, and a `plane` from its first cell on.
    #[inline(always)]
    fn for_each_row<T: Pod>(self, plane: SpanMut<T>, mut work: impl FnMut(usize, SpanMut<T>)) {
        // Otherwise the compiler would work out every row's offset beforehand, and keep it through the steps.
        let [first, pitch] = [self.first_index, self.pitch].map(|it| opaque(it as u64) as usize);
        let mut rest = plane.skip(first);
        unrolled!(for row in 0..ROWS => {
            if (row as u32) < self.rows_inside {
                work(row, rest);
            }
            rest = rest.skip(pitch);
        });
        let _ = rest;
    }

    /// Those of the whole patch.
    ///
    /// # Safety
    /// `roles` has the layout's cells.
    #[inline(always)]
    unsafe fn roles(self, roles: SpanMut<Role>) -> [Roles; ROWS] {
        let mut own = [Roles::MISSING; ROWS];
        // SAFETY: the cells are in the layout, and aligned.
        self.for_each_row(roles, |row, it| own[row] = unsafe { Roles::read(it.read_only(), 0) });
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

/// What every launch on tiles needs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub layout: Layout,
    /// The columns of [`tiles`].
    pub across: u32,
    /// Those of all rounds together.
    pub steps: u32,
    /// For the even rule.
    pub rate: f32,
    /// For the uneven rule; see [`Rates::MARGIN`].
    pub row_rates: Span<Rates>,
    /// They are only read.
    pub roles: SpanMut<Role>,
    /// The first round of [`TILE_STEPS`] goes from the first of these planes to the second, the next one back, and so on.
    pub planes: [SpanMut<f32>; 2],
}

/// Parameters of a launch of one round, so of at most [`TILE_STEPS`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Once {
    pub params: Params,
    /// The tile of each block. If it is empty, blocks take the tiles of their own numbers.
    pub tiles: Span<u32>,
}

/// Parameters of a launch of any number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rounds {
    pub params: Params,
    pub tickets: Tickets,
}

/// Takes one of the [`tiles`] through one of the rounds that the steps come to.
///
/// # Safety
/// The whole block calls it, and has [`BLOCK`] threads and [`SHARED_BYTES`]. It has met since any earlier call. The
/// parameters are as their fields describe. `roles` and the planes are distinct, and have the layout's cells. Once
/// `wait` has returned, no block is writing the cells that the round reads, and none is using those that it writes.
#[inline(always)]
unsafe fn step_tile<S: Stepper>(p: &Params, tile: u32, round: u32, wait: impl FnOnce()) {
    let (mut patch, [first, second]) = ([[S::BLANK; LANE_CELLS]; ROWS], p.planes);
    let [before, after] = if round.is_multiple_of(2) { [first, second] } else { [second, first] };
    let place = Place::in_tile(p.layout, p.across, tile);
    // SAFETY: by this function's contract. Every index is in the layout and aligned, every thread
    // takes every step, and a cell is written only by the thread that owns it.
    unsafe {
        let roles = place.roles(p.roles);
        wait();
        place.for_each_row(before, |row, cells| patch[row] = cells.read_only().load(0));
        let stepper = S::load(p, place, roles);
        for step in 0..(p.steps - round * TILE_STEPS as u32).min(TILE_STEPS as u32) {
            let exchange = Exchange::start(patch[0], patch[ROWS - 1], step);
            stepper.step(&mut patch, exchange);
        }
        if is_own() {
            place.for_each_row(after, |row, cells| cells.store(0, patch[row]));
        }
    }
}

/// # Safety
/// As [`step_tile`], and each block has another tile.
#[inline(always)]
unsafe fn once<S: Stepper>(Once { params, tiles }: Once) {
    let block = thread::block_idx_x();
    // SAFETY: by this function's contract. A single round writes nothing that it reads.
    unsafe {
        let tile = if tiles.is_empty() { block } else { tiles.get(block as usize) };
        step_tile::<S>(&params, tile, 0, || ());
    }
}

/// # Safety
/// As [`step_tile`], with [sound](Tickets) tickets for the layout's tiles.
#[inline(always)]
unsafe fn rounds<S: Stepper>(Rounds { params, tickets }: Rounds) {
    let word = dynamic_shared_mem::<u8>().after(Exchange::<f32>::BYTES);
    let end = params.steps.div_ceil(TILE_STEPS as u32) * tickets.tiles();
    // SAFETY: by this function's contract. All threads have the same ticket, and waiting for it orders the blocks.
    unsafe {
        tickets.draw(word);
        thread::sync_threads();
        let mut ticket = word.get(0);
        thread::sync_threads();
        while ticket < end {
            step_tile::<S>(
                &params,
                ticket % tickets.tiles(),
                ticket / tickets.tiles(),
                #[inline(always)]
                || {
                    tickets.draw(word);
                    tickets.wait(ticket, params.across);
                },
            );
            let next = word.get(0);
            thread::sync_threads();
            // No block waits for the last round.
            if ticket + tickets.tiles() < end {
                tickets.finish(ticket);
            }
            ticket = next;
        }
    }
}

kernel! {
    /// Each block takes a tile through one round of the even rule.
    pub const HEAT_TILES = heat_tiles(Once) => once::<Even>;
    /// Likewise, of the uneven rule.
    pub const HEAT_UNEVEN_TILES = heat_uneven_tiles(Once) => once::<Uneven>;
    /// Any number of blocks take all tiles through all rounds of the even rule.
    pub const HEAT_ROUNDS = heat_rounds(Rounds) => rounds::<Even>;
    /// Likewise, of the uneven rule.
    pub const HEAT_UNEVEN_ROUNDS = heat_uneven_rounds(Rounds) => rounds::<Uneven>;
}
