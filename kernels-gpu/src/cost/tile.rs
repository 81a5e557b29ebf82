//! Lowering one tile to its fixed point, by fast sweeping (Zhao, Mathematics of Computation 74, 2005).
//!
//! A warp holds a tile and its rim in shared memory. A sweep goes through it a line at a time, with a thread for
//! each cell of the line, which takes offers from the three neighbours in the line before. So the four sweeps
//! make up the whole stencil. Each looks only at lines that have changed since it last came by.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use super::rounds::Round;
use super::{Effort, Fan, Field, Ground, Stencil, UNREACHED, by_edge, by_fan};
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u64_device, atomic_load_64_device, atomic_store_64_device,
};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::{thread, warp};
use crate::kernel;
use crate::unroll::unrolled;

/// A tile's cells a side, and the threads in a block.
pub const SIDE: usize = warp::WARP_SIZE as usize;
/// With the rim.
const WHOLE: u32 = SIDE as u32 + 2;
/// Odd, so that a column lies in all banks.
const STRIDE: u32 = WHOLE + 1;
const CELLS: usize = (WHOLE * STRIDE) as usize;

/// A block's shared memory.
pub const fn shared_bytes(effort: Effort) -> usize {
    CELLS
        * (size_of::<f64>()
            + size_of::<f32>() * if matches!(effort, Effort::Level) { 1 } else { 2 })
}

/// Its places count from the rim's first cell. Every method has the contract of [`lower`], for the whole warp.
struct Tile<'a> {
    field: &'a Field,
    costs: Shared<f64>,
    friction: Shared<f32>,
    heights: Shared<f32>,
    /// Its first cell in the field.
    corner: [usize; 2],
    /// Its columns and rows, which at the field's edge may be fewer than [`SIDE`].
    size: [u32; 2],
}

impl Tile<'_> {
    #[inline(always)]
    fn in_field(&self, [x, y]: [u32; 2]) -> Option<[usize; 2]> {
        let is_near = (x <= self.size[0] + 1) & (y <= self.size[1] + 1);
        self.field.shifted(self.corner, [x as isize - 1, y as isize - 1]).filter(|_| is_near)
    }

    #[inline(always)]
    fn address(&self, cell: [usize; 2]) -> *mut u64 {
        self.field.costs.cast::<u64>().as_ptr().wrapping_add(self.field.index(cell))
    }

    #[inline(always)]
    unsafe fn ground(&self, at: u32) -> Ground {
        // SAFETY: by the contract.
        unsafe {
            let height = if self.field.effort == Effort::Level {
                0.0
            } else {
                self.heights.get(at as usize)
            };
            Ground { friction: self.friction.get(at as usize), height }
        }
    }

    /// Other warps may be writing the rim. A cost that is missed has this tile wait again.
    #[inline(always)]
    unsafe fn load(&self) {
        /// The loads in flight.
        const BATCH: usize = 8;
        for first in (warp::lane_id()..WHOLE * WHOLE).step_by(BATCH * SIDE) {
            let place = |turn: usize| {
                [(first + (turn * SIDE) as u32) % WHOLE, (first + (turn * SIDE) as u32) / WHOLE]
            };
            let mut cells = [(0.0, 0.0, UNREACHED.to_bits()); BATCH];
            // SAFETY: costs are touched only atomically, and each place in shared memory is one thread's.
            unsafe {
                unrolled!(for turn in 0..BATCH => cells[turn] = match self.in_field(place(turn)) {
                    Some(cell) => {
                        let height = if self.field.effort == Effort::Level { 0.0 } else { self.field.heights.get(self.field.index(cell)) };
                        (self.field.friction.get(self.field.index(cell)), height, atomic_load_64_device(self.address(cell), Relaxed))
                    }
                    None => (f32::INFINITY, 0.0, UNREACHED.to_bits()),
                });
                unrolled!(for turn in 0..BATCH => if place(turn)[1] < WHOLE {
                    let (at, (friction, height, cost)) = ((place(turn)[1] * STRIDE + place(turn)[0]) as usize, cells[turn]);
                    let ground = Ground::new(friction, height);
                    self.costs.set(at, f64::from_bits(cost));
                    self.friction.set(at, ground.friction);
                    if self.field.effort != Effort::Level {
                        self.heights.set(at, ground.height);
                    }
                });
            }
        }
    }

    /// The best offer to a cell from its side neighbour `from`, which is `back` places away, and from the two
    /// beside that. The first of those is `aside` places further.
    #[inline(always)]
    unsafe fn best(
        &self,
        at: u32,
        row: usize,
        from: usize,
        [back, aside]: [i32; 2],
    ) -> Option<f64> {
        let (Field { effort, limit, is_smooth, .. }, side_at) =
            (*self.field, at.wrapping_add_signed(back));
        // SAFETY: all are within the rim, and none is written before the warp has met again.
        unsafe {
            let (current, side_cost) =
                (self.costs.get(at as usize).min(limit), self.costs.get(side_at as usize));
            let corners_at =
                [side_at.wrapping_add_signed(aside), side_at.wrapping_add_signed(-aside)];
            let corner_costs =
                [self.costs.get(corners_at[0] as usize), self.costs.get(corners_at[1] as usize)];
            if (side_cost >= current) & (corner_costs[0] >= current) & (corner_costs[1] >= current)
            {
                return None;
            }
            let (own, side, edges) = (
                self.ground(at),
                (self.ground(side_at), side_cost),
                self.field.stencil::<f32>(row),
            );
            let lesser = |a: f64, b: f64| if b < a { b } else { a };
            let mut best = lesser(current, by_edge(effort, edges.get(from), side, own));
            unrolled!(for turn in 0..2 => {
                let (corner, towards) = ((self.ground(corners_at[turn]), corner_costs[turn]), [aside, -aside][turn]);
                if !(side.0.is_barrier() && self.ground(at.wrapping_add_signed(towards)).is_barrier()) {
                    best = lesser(best, by_edge(effort, edges.get((from + [1, 7][turn]) % 8), corner, own));
                }
                if is_smooth & (side.1 < best) & (corner.1 < best) {
                    let fans = self.field.stencil::<u8>(row).as_ptr().add(offset_of!(Stencil, fans)).cast::<Fan>();
                    let [fan] = crate::Span::from_raw(fans, 8).load((from + [0, 7][turn]) % 8);
                    best = lesser(best, by_fan(effort, &fan, [side, corner], own));
                }
            });
            (best < current).then_some(best)
        }
    }

    /// Returns a bit for each row that has changed.
    #[inline(always)]
    unsafe fn sweep(&self) -> u64 {
        // For this sweep and the next three: the lines that have changed since each came by.
        let (mut unseen, mut changed_rows, mut from, lane) = ([u64::MAX; 4], 0, 0, warp::lane_id());
        while unseen[0] | unseen[1] | unseen[2] | unseen[3] != 0 {
            let (is_upright, sign) = (from % 4 == 2, if from < 4 { 1 } else { -1 });
            let (lines, lanes) = if is_upright {
                (self.size[1], self.size[0])
            } else {
                (self.size[0], self.size[1])
            };
            let steps = if is_upright {
                [sign * STRIDE as i32, -sign]
            } else {
                [sign, sign * STRIDE as i32]
            };
            for turn in 0..if unseen[0] == 0 { 0 } else { lines } {
                let line = if sign > 0 { lines - turn } else { turn + 1 };
                if unseen[0] >> line.wrapping_add_signed(sign) & 1 == 0 {
                    continue;
                }
                let [x, y] = if is_upright { [lane + 1, line] } else { [line, lane + 1] };
                // SAFETY: a thread writes only its own cell, of which the others in this line read no cost.
                let changed = unsafe {
                    let best = if lane < lanes {
                        self.best(y * STRIDE + x, self.corner[1] + y as usize - 1, from, steps)
                    } else {
                        None
                    };
                    if let Some(cost) = best {
                        self.costs.set((y * STRIDE + x) as usize, cost);
                    }
                    warp::sync_warp();
                    u64::from(warp::ballot(best.is_some())) << 1
                };
                let along = u64::from(changed != 0) << line;
                unseen = [
                    unseen[0] | along,
                    unseen[1] | changed,
                    unseen[2] | along,
                    unseen[3] | changed,
                ];
                changed_rows |= if is_upright { along } else { changed };
            }
            (unseen, from) = ([unseen[1], unseen[2], unseen[3], 0], (from + 2) % 8);
        }
        changed_rows
    }

    /// Has the tiles wait that a changed cell at its edge could lower. Those cells are not yet stored.
    #[inline(always)]
    unsafe fn wake_neighbours(&self, round: &Round) {
        let (along, [width, height]) = (warp::lane_id() + 1, self.size);
        for side in 0..4 {
            let (is_upright, is_far) = (side % 2 == 0, side >= 2);
            let (line, rim) =
                if is_far { (if is_upright { height } else { width }, 1) } else { (1, -1) };
            let place =
                |along: u32, line: u32| if is_upright { [along, line] } else { [line, along] };
            let at = |[x, y]: [u32; 2]| y * STRIDE + x;
            let Some(cell) = self
                .in_field(place(along, line))
                .filter(|_| along <= if is_upright { width } else { height })
            else {
                continue;
            };
            // SAFETY: all are within the rim, and the field's costs are touched only atomically.
            unsafe {
                let cost = self.costs.get(at(place(along, line)) as usize);
                for beside in along - 1
                    ..if cost.to_bits() < atomic_load_64_device(self.address(cell), Relaxed) {
                        along + 2
                    } else {
                        0
                    }
                {
                    let near = place(beside, line.wrapping_add_signed(rim));
                    let could_fall = cost < self.costs.get(at(near) as usize)
                        && !self.ground(at(near)).is_barrier();
                    if let Some(cell) = self.in_field(near).filter(|_| could_fall) {
                        round.wake(cell, cost, 1);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, mut rows: u64) {
        let x = warp::lane_id() + 1;
        while rows != 0 && x <= self.size[0] {
            let y = rows.trailing_zeros();
            let cell = [self.corner[0] + x as usize - 1, self.corner[1] + y as usize - 1];
            // SAFETY: the cell is this tile's, which no other warp has in this round.
            unsafe {
                atomic_store_64_device(
                    self.address(cell),
                    Relaxed,
                    self.costs.get((y * STRIDE + x) as usize).to_bits(),
                )
            };
            rows &= rows - 1;
        }
    }
}

/// Each block takes one of the round's tiles after another.
///
/// # Safety
/// The round is [sound](Round), its tiles are taken, and its effort is level if `IS_LEVEL`. A block is one warp,
/// with [`shared_bytes`].
#[inline(always)]
unsafe fn lower<const IS_LEVEL: bool>(mut round: Round) {
    if IS_LEVEL {
        round.field.effort = Effort::Level;
    }
    let (field, costs) = (&round.field, dynamic_shared_mem::<f64>());
    let (friction, mut next) = (costs.after::<f32>(CELLS), thread::block_idx_x() as u64);
    // SAFETY: by this function's contract. The warp meets between writing shared memory and reading it.
    unsafe {
        if thread::first() {
            round.adapt();
        }
        while next < (*round.tally(0)).taken {
            let (index, across) = (round.taken.get(next as usize), round.across as u32);
            let corner = [(index % across) as usize * SIDE, (index / across) as usize * SIDE];
            let size = [
                (field.size.width - corner[0]).min(SIDE) as u32,
                (field.size.height - corner[1]).min(SIDE) as u32,
            ];
            let tile =
                Tile { field, costs, friction, heights: friction.after(CELLS), corner, size };
            tile.load();
            warp::sync_warp();
            let changed_rows = tile.sweep();
            if changed_rows != 0 {
                tile.wake_neighbours(&round);
                warp::sync_warp();
                tile.store(changed_rows);
            }
            warp::sync_warp();
            let started = if warp::lane_id() == 0 {
                atomic_fetch_add_u64_device(&raw mut (*round.tally(0)).started, Relaxed, 1)
            } else {
                0
            };
            next = u64::from(thread::grid_dim_x()) + warp::shuffle_idx(started, 0);
        }
    }
}

kernel! {
    pub const COST_LOWER_LEVEL = cost_lower_level(Round) => lower::<true>;
    pub const COST_LOWER = cost_lower(Round) => lower::<false>;
}
