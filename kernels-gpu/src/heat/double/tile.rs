//! Steps in `f64`: a block keeps a tile and its halo in its registers.
//!
//! Each thread owns a patch of 4 × 16 cells. Lanes pass columns by shuffles, and warps pass rows through
//! shared memory, where rates and links also wait. Each step spoils one more ring of the halo. A block
//! whose cells have all their links takes a path that tests none.

use core::array::from_fn;

use super::rule::Rises;
use super::{Links, Rates};
use crate::heat::Layout;
use crate::heat::tuning::{DOUBLE_HALO, DOUBLE_ROWS, DOUBLE_WARPS, LANE_CELLS, SPAN};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::thread;
use crate::intrinsics::warp::{WARP_SIZE, ballot, lane_1d, shuffle_down, shuffle_idx, shuffle_up};
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = DOUBLE_WARPS as u32 * WARP_SIZE;
/// The rows that warps exchange, then the rates, then the links.
pub const SHARED_BYTES: usize = PatchLinks::START * size_of::<f64>() + DEPTH * SPAN;

/// The rows that are read for one tile.
const DEPTH: usize = DOUBLE_WARPS * DOUBLE_ROWS;
/// The cells that one block writes.
const TILE: Size = Size::new(SPAN - 2 * DOUBLE_HALO, DEPTH - 2 * DOUBLE_HALO);

type Cells = [f64; LANE_CELLS];
type Patch = [Cells; DOUBLE_ROWS];

/// The columns and rows of tiles. Tiles are numbered row after row.
#[inline(always)]
pub fn tiles(layout: Layout) -> Size {
    Size::new(layout.size.width.div_ceil(TILE.width), layout.size.height.div_ceil(TILE.height))
}

#[inline(always)]
fn warp() -> usize {
    (thread::thread_idx_x() / WARP_SIZE) as usize
}

/// Where a thread's patch lies. A column or row before the first wraps round to one beyond the last.
#[derive(Clone, Copy)]
struct Place {
    layout: Layout,
    column: usize,
    row: usize,
}

impl Place {
    #[inline(always)]
    fn of_this_thread(layout: Layout) -> Self {
        let (tile, across) = (thread::block_idx_x(), tiles(layout).width as u32);
        let column = (tile % across) as usize * TILE.width + lane_1d() as usize * LANE_CELLS;
        let row = (tile / across) as usize * TILE.height + warp() * DOUBLE_ROWS;
        Self {
            layout,
            column: column.wrapping_sub(DOUBLE_HALO),
            row: row.wrapping_sub(DOUBLE_HALO),
        }
    }

    /// The index of the first cell in a row of the patch, unless that is beyond the layout.
    #[inline(always)]
    fn index(self, row: usize) -> Option<usize> {
        let (Layout { size, pitch }, row) = (self.layout, self.row.wrapping_add(row));
        let index = row.wrapping_mul(pitch).wrapping_add(self.column);
        ((self.column < pitch) & (row < size.height)).then_some(index)
    }
}

/// Whether a row of this thread's patch is in the tile, rather than in its halo.
#[inline(always)]
fn is_own(row: usize) -> bool {
    (DOUBLE_HALO..SPAN - DOUBLE_HALO).contains(&(lane_1d() as usize * LANE_CELLS))
        & (DOUBLE_HALO..DEPTH - DOUBLE_HALO).contains(&(warp() * DOUBLE_ROWS + row))
}

/// The first and last rows of each warp, on their way to its neighbours.
#[derive(Clone, Copy)]
struct Exchange(Shared<f64>);

impl Exchange {
    const CELLS: usize = 2 * DOUBLE_WARPS * SPAN;

    /// The rows above and below the patch. The block's outermost warps get meaningless ones.
    ///
    /// # Safety
    /// The block has [`SHARED_BYTES`] and reaches this call together, and `step` counts the exchanges
    /// that it has made.
    #[inline(always)]
    unsafe fn make(patch: &Patch, step: u32) -> (Cells, Cells) {
        // Steps alternate between two halves, so that one barrier is enough.
        let half = Self(dynamic_shared_mem::<f64>().after(step as usize % 2 * Self::CELLS));
        // SAFETY: the places that are written are this thread's, and a barrier has passed since they
        // were read. Another comes before they are read again.
        unsafe {
            half.store(2 * warp(), patch[0]);
            half.store(2 * warp() + 1, patch[DOUBLE_ROWS - 1]);
            thread::sync_threads();
            (half.load(2 * (warp() + DOUBLE_WARPS) - 1), half.load(2 * warp() + 2))
        }
    }

    /// Where this lane's two pairs of cells are in a row. They lie apart, so that lanes share no bank.
    #[inline(always)]
    fn pairs(row: usize) -> (usize, usize) {
        let first = row % (2 * DOUBLE_WARPS) * SPAN + 2 * lane_1d() as usize;
        (first, first + SPAN / 2)
    }

    /// # Safety
    /// The contract of [`Shared`].
    #[inline(always)]
    unsafe fn store(self, row: usize, [a, b, c, d]: Cells) {
        let (first, second) = Self::pairs(row);
        // SAFETY: by this function's contract; pairs are aligned.
        unsafe {
            self.0.store(first, [a, b]);
            self.0.store(second, [c, d]);
        }
    }

    /// # Safety
    /// The contract of [`Shared`].
    #[inline(always)]
    unsafe fn load(self, row: usize) -> Cells {
        let (first, second) = Self::pairs(row);
        // SAFETY: by this function's contract; pairs are aligned.
        let ([a, b], [c, d]) = unsafe { (self.0.load(first), self.0.load(second)) };
        [a, b, c, d]
    }
}

/// The rates of a warp's rows. Beside the patch, registers have no room for them.
#[derive(Clone, Copy)]
struct RowRates(Shared<f64>);

impl RowRates {
    /// Three rates, and a gap that aligns the next.
    const STRIDE: usize = 4;

    /// # Safety
    /// The block has [`SHARED_BYTES`], and `rates` is not empty.
    #[inline(always)]
    unsafe fn share(rates: Span<Rates>, place: Place) -> Self {
        let start = 2 * Exchange::CELLS + warp() * DOUBLE_ROWS * Self::STRIDE;
        let (shared, row) = (dynamic_shared_mem::<f64>().after(start), lane_1d() as usize);
        if row < DOUBLE_ROWS {
            // SAFETY: the index is clamped to the list, and the place is this thread's.
            unsafe {
                let own = rates.get(Rates::index(place.row.wrapping_add(row), rates.len()));
                shared.store(row * Self::STRIDE, [own.across, own.up, own.down, 0.0]);
            }
        }
        Self(shared)
    }

    /// # Safety
    /// A barrier has passed since they were shared, and `row` is one of the patch.
    #[inline(always)]
    unsafe fn get(self, row: usize) -> Rates {
        // SAFETY: by this function's contract.
        let ([across, up], down) =
            unsafe { (self.0.load(row * Self::STRIDE), self.0.get(row * Self::STRIDE + 2)) };
        Rates { across, up, down }
    }
}

/// The links of a thread's patch, a word for each row. From registers, the compiler would pick out all
/// their bits before the first step, and spill them.
#[derive(Clone, Copy)]
struct PatchLinks(Shared<u32>);

impl PatchLinks {
    /// The `f64`s that come before them.
    const START: usize = 2 * Exchange::CELLS + DEPTH * RowRates::STRIDE;
    /// A row whose cells have every link.
    const ALL: u32 = u32::from_le_bytes([Links::ALL.0; LANE_CELLS]);

    /// # Safety
    /// The block has [`SHARED_BYTES`].
    #[inline(always)]
    unsafe fn keep(rows: [u32; DOUBLE_ROWS]) -> Self {
        let all = dynamic_shared_mem::<f64>().after::<u32>(Self::START);
        let own = all.after(thread::thread_idx_x() as usize);
        // SAFETY: by this function's contract; no other thread uses these places.
        unrolled!(for row in 0..DOUBLE_ROWS => unsafe { own.set(row * BLOCK as usize, rows[row]) });
        Self(own)
    }

    /// # Safety
    /// `row` is one of the patch.
    #[inline(always)]
    unsafe fn get(self, row: usize) -> u32 {
        // SAFETY: this thread wrote it.
        unsafe { self.0.get(row * BLOCK as usize) }
    }
}

/// Whether every cell that the block holds has all its links.
///
/// # Safety
/// The block has [`SHARED_BYTES`], and reaches this call together before its first exchange.
#[inline(always)]
unsafe fn is_open(links: [u32; DOUBLE_ROWS]) -> bool {
    // The votes borrow the half that the second exchange uses, and the first brings a barrier.
    let votes = dynamic_shared_mem::<f64>().after::<u32>(Exchange::CELLS);
    let (mut common, mut against) = (PatchLinks::ALL, 0);
    unrolled!(for row in 0..DOUBLE_ROWS => common &= links[row]);
    // SAFETY: by this function's contract; each warp writes its own place before the barrier.
    unsafe {
        let own = ballot(common != PatchLinks::ALL);
        if lane_1d() == 0 {
            votes.set(warp(), own);
        }
        thread::sync_threads();
        unrolled!(for warp in 0..DOUBLE_WARPS => against |= votes.get(warp));
    }
    against == 0
}

/// Takes a patch through one step. `links` gives those of a row of the patch, a byte each.
///
/// # Safety
/// The contract of [`Exchange::make`], of which `turn` is the step.
#[inline(always)]
unsafe fn step(patch: &mut Patch, turn: u32, rates: RowRates, links: impl Fn(usize) -> u32) {
    // SAFETY: by this function's contract.
    let (above, below) = unsafe { Exchange::make(patch, turn) };
    let mut up: Cells = from_fn(|cell| patch[0][cell] - above[cell]);
    unrolled!(for row in 0..DOUBLE_ROWS => {
        let (centre, next) = (patch[row], *patch.get(row + 1).unwrap_or(&below));
        let [a, b, c, d] = centre;
        // SAFETY: by this function's contract; the exchange had a barrier.
        let (before, beyond, rates) = unsafe { (shuffle_up(d, 1), shuffle_down(a, 1), rates.get(row)) };
        let links = links(row);
        let across = [a - before, b - a, c - b, d - c, beyond - d];
        let down: Cells = from_fn(|cell| next[cell] - centre[cell]);
        unrolled!(for cell in 0..LANE_CELLS => {
            let (left, right) = (across[cell], across[cell + 1]);
            let rises = Rises { left, right, up: up[cell], down: down[cell] };
            patch[row][cell] = rises.along(Links((links >> (8 * cell)) as u8)).step(centre[cell], rates);
        });
        up = down;
    });
    let _ = up;
}

/// Parameters of [`HEAT_DOUBLE_TILES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub layout: Layout,
    /// At most [`DOUBLE_HALO`].
    pub steps: u32,
    /// See [`Rates::index`].
    pub rates: Span<Rates>,
    pub links: Span<Links>,
    pub before: Span<f64>,
    pub after: SpanMut<f64>,
}

/// # Safety
/// There is a block of [`BLOCK`] threads and [`SHARED_BYTES`] for each of the [`tiles`]. `rates` is not
/// empty. `links`, `before` and `after` are distinct, and have the layout's cells.
#[inline(always)]
unsafe fn step_tile(p: Params) {
    let place = Place::of_this_thread(p.layout);
    let (mut patch, mut links) = ([[0.0; LANE_CELLS]; DOUBLE_ROWS], [0; DOUBLE_ROWS]);
    // SAFETY: by this function's contract. Every index is in the layout and aligned, every thread
    // takes every step, the whole block takes one path, and a cell is written only by its owner.
    unsafe {
        unrolled!(for row in 0..DOUBLE_ROWS => if let Some(index) = place.index(row) {
            patch[row] = p.before.load(index);
            links[row] = u32::from_le_bytes(p.links.cast().load(index));
        });
        let rates = RowRates::share(p.rates, place);
        if is_open(links) {
            for turn in 0..p.steps {
                step(&mut patch, turn, rates, |_| PatchLinks::ALL);
            }
        } else {
            let links = PatchLinks::keep(links);
            for turn in 0..p.steps {
                step(&mut patch, turn, rates, |row| links.get(row));
            }
        }
        // All lanes have one row, but the compiler cannot know, and so keeps no address through the steps.
        let place = Place { row: shuffle_idx(place.row, 0), ..place };
        unrolled!(for row in 0..DOUBLE_ROWS => if let Some(index) = place.index(row) && is_own(row) {
            p.after.store(index, patch[row]);
        });
    }
}

kernel! {
    /// Each block takes a tile through some steps.
    pub const HEAT_DOUBLE_TILES = heat_double_tiles(Params) => step_tile;
}
