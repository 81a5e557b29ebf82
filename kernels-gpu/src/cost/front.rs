//! Lowering costs on the GPU, by a sliding form of Meyer and Sanders's delta-stepping (2003).
//!
//! The *front* is a list of cells that have fallen. In each *hop*, those within a band above the least take their
//! turns, with a thread for each neighbour, and the neighbours that fall join the front. The band is kept as wide
//! as it can be while few cells fall again after their turn.
//!
//! Of two ends of a fan that fall and take their turns in one hop, one must see the other's new cost. A fence would
//! see to that, at the price of a fifth of the run. Instead such a *fresh* cell reads its neighbours with an atomic
//! minimum that lowers nothing, and is a write as well. The GPU performs the atomics on a cell one at a time, and a turn
//! depends on what its fall returned, as it must go on doing. For both ends to miss each other, those dependencies
//! would form a cycle, which PTX's memory model forbids by its axiom No Thin Air.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::{Effort, Entry, Fan, Field, Ground, Stencil, UNREACHED, by_edge, by_fan};
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u64_device, atomic_fetch_min_u64_device, atomic_load_64_device,
};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::warp::WARP_SIZE;
use crate::intrinsics::{opaque, thread, warp};
use crate::unroll::unrolled;
use crate::{Span, SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 128;
/// A hop reads its own tally, adds to the next, and clears the one after.
pub const TALLIES: usize = 3;
const WARPS: u32 = BLOCK / WARP_SIZE;
/// The turns that a warp gives at once, in one *pass*.
const GROUPS: u32 = WARP_SIZE / 8;
/// The entries of a warp that can wait for their turn in this hop.
const DUE: u32 = 64;
/// Those that it gathers before it adds them to the next front.
const STAGED: u32 = 192;
/// The most passes for a full *chunk*, which is the part of the front that a warp reads at once.
const PASSES: u32 = 6;
/// The cells that may fall again for each turn: while warps have time to spare, and once each has over two chunks.
const WASTE: [f32; 2] = [0.08, 0.01];
/// The first band, as a share of the least cost.
const FIRST_BAND: f64 = 1.0 / 1024.0;
/// Set in an entry's column as its cell falls, and cleared when a later hop reads it.
const FRESH: u32 = 1 << 31;
/// A block's shared memory.
pub const SHARED_BYTES: usize = (WARPS * (DUE + STAGED + 2)) as usize * size_of::<Entry>();

/// Of a front, and of the hop that made it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Tally {
    pub entries: u64,
    /// The bits of their least cost.
    least: u64,
    band: f64,
    /// In its halves: the turns, and the cells that fell although they were within the band already.
    turns: u64,
    /// Not 0 if any entry was beyond the band.
    beyond: u64,
    padding: u64,
}

impl Tally {
    pub const EMPTY: Self =
        Self { entries: 0, least: UNREACHED.to_bits(), band: 0.0, turns: 0, beyond: 0, padding: 0 };

    #[inline(always)]
    fn next_band(&self, warps: u32) -> f64 {
        let waste =
            if self.entries > u64::from(2 * WARP_SIZE * warps) { WASTE[1] } else { WASTE[0] };
        let (allowed, again) = (self.turns as u32 as f32 * waste, (self.turns >> 32) as u32 as f32);
        let factor = match () {
            () if again > 2.0 * allowed => 0.75,
            () if again > allowed => 0.95,
            () if self.beyond == 0 => 1.0,
            () if again > 0.0 => 1.05,
            () => 1.5,
        };
        let narrowest = if self.band == 0.0 { FIRST_BAND } else { f64::EPSILON };
        (self.band * factor).max(f64::from_bits(self.least) * narrowest)
    }
}

/// It is *sound* if its field is, there are [`TALLIES`] tallies, and `front` holds the entries of its own, which are
/// cells of the field but for their columns' top bits, and no more than `next` has room for. `unreached` is as it says.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hop {
    pub field: Field,
    pub front: Span<Entry>,
    pub next: SpanMut<Entry>,
    pub tallies: SpanMut<Tally>,
    /// The index of its tally.
    pub turn: usize,
    /// For [`COST_WAKE`]: the indices of the first cell, and of the one after the last.
    pub woken: [usize; 2],
    /// The bits of [`UNREACHED`], for the minimum that lowers nothing.
    pub unreached: u64,
}

impl Hop {
    #[inline(always)]
    fn tally(&self, later: usize) -> *mut Tally {
        self.tallies.as_ptr().wrapping_add((self.turn as u32 + later as u32) as usize % TALLIES)
    }
}

/// The lanes below this one that are in `lanes`.
#[inline(always)]
fn rank(lanes: u32) -> u32 {
    (lanes & ((1 << warp::lane_id()) - 1)).count_ones()
}

/// Puts in `next` the woken cells that have a higher neighbour, and counts them in the hop's own tally, even if
/// there is no room.
///
/// # Safety
/// The field is sound, and there is a thread for each woken cell.
#[inline(always)]
unsafe fn wake(hop: Hop) {
    let (index, field, tally) = (hop.woken[0] + thread::index_1d(), &hop.field, hop.tally(0));
    // SAFETY: no thread writes a cost, the tally is touched only atomically, and the whole warp votes.
    unsafe {
        let (cost, mut cell, mut is_woken) =
            (if index < hop.woken[1] { field.costs.get(index) } else { UNREACHED }, [0; 2], false);
        if cost < UNREACHED {
            cell = [index % field.size.width, index / field.size.width];
            for by in 0..9 {
                is_woken |= field
                    .shifted(cell, [by % 3 - 1, by / 3 - 1])
                    .is_some_and(|it| cost < field.costs.get(field.index(it)));
            }
        }
        let lanes = warp::ballot(is_woken);
        if lanes == 0 {
            return;
        }
        let first = if warp::lane_id() == 0 {
            atomic_fetch_add_u64_device(
                &raw mut (*tally).entries,
                Relaxed,
                lanes.count_ones().into(),
            )
        } else {
            0
        };
        let slot = warp::shuffle_idx(first, 0) as usize + rank(lanes) as usize;
        if is_woken && slot < hop.next.len() {
            hop.next.store(slot, [Entry { cost, cell: cell.map(|it| it as u32) }]);
            if cost.to_bits() < atomic_load_64_device(&raw mut (*tally).least, Relaxed) {
                atomic_fetch_min_u64_device(&raw mut (*tally).least, Relaxed, cost.to_bits());
            }
        }
    }
}

/// A warp's part of a hop. Every method has the contract of [`lower`], for the whole warp.
struct Warp<'a> {
    hop: &'a Hop,
    /// The band's upper end.
    horizon: f64,
    /// A ring, and after it the staged entries.
    entries: Shared<Entry>,
    /// How many have left the ring, and how many have entered it.
    taken: u32,
    due: u32,
    staged: u32,
    /// How many cells have fallen although they were within the band.
    again: u32,
    /// The least cost that this thread has staged, and whether any was beyond the band.
    least: f64,
    is_beyond: bool,
}

impl Warp<'_> {
    /// Has each thread's entry, if it `is_real`, take its turn in this hop if it `may`, and otherwise stages it.
    #[inline(always)]
    unsafe fn put(&mut self, entry: Entry, is_real: bool, may: bool) {
        // SAFETY: each slot is one thread's, and there is room for an entry from each thread.
        unsafe {
            let is_due = is_real
                & may
                & (entry.cost <= self.horizon)
                & (self.due - self.taken <= DUE - WARP_SIZE);
            let (due, staged) = (warp::ballot(is_due), warp::ballot(is_real & !is_due));
            if is_real {
                let slot = if is_due {
                    (self.due + rank(due)) % DUE
                } else {
                    DUE + self.staged + rank(staged)
                };
                self.entries.store(slot as usize, [entry]);
            }
            if is_real & !is_due {
                self.least = if entry.cost < self.least { entry.cost } else { self.least };
                self.is_beyond |= entry.cost > self.horizon;
            }
            (self.due, self.staged) =
                (self.due + due.count_ones(), self.staged + staged.count_ones());
            warp::sync_warp();
            if self.staged > STAGED - WARP_SIZE {
                self.flush(warp::shuffle_idx(
                    if warp::lane_id() == 0 { self.reserve(self.staged) } else { 0 },
                    0,
                ));
            }
        }
    }

    /// The first of so many slots in the next front. One thread calls it.
    #[inline(always)]
    unsafe fn reserve(&self, count: u32) -> u64 {
        // SAFETY: the next tally's count is touched only atomically.
        unsafe {
            atomic_fetch_add_u64_device(
                &raw mut (*self.hop.tally(1)).entries,
                Relaxed,
                count.into(),
            )
        }
    }

    /// Moves the staged entries to slots that are reserved for them.
    #[inline(always)]
    unsafe fn flush(&mut self, first: u64) {
        let mut slot = warp::lane_id();
        // SAFETY: by this function's contract.
        unsafe {
            while slot < self.staged {
                self.hop.next.store::<1>(
                    first as usize + slot as usize,
                    self.entries.load((DUE + slot) as usize),
                );
                slot = opaque((slot + WARP_SIZE).into()) as u32;
            }
            warp::sync_warp();
        }
        self.staged = 0;
    }

    /// Makes the offers of a cell to one of its neighbours. Eight threads that follow each other have the same entry.
    /// Returns the neighbour's entry, whether that has fallen, and whether it was within the band.
    #[inline(always)]
    unsafe fn offer(
        &self,
        Entry { cost, cell: [column, row] }: Entry,
        is_real: bool,
    ) -> (Entry, bool, bool) {
        /// For each neighbour, in four bits: 1 more than its columns to the right. Its rows down are those two before it.
        const RIGHT: u32 = 0x2100_0122;
        let (field, lane) = (&self.hop.field, warp::lane_id());
        let (is_fresh, column) = (column & FRESH != 0, column & !FRESH);
        let [right, down] =
            [RIGHT, RIGHT.rotate_left(8)].map(|digits| (digits >> (lane % 8 * 4) & 3) as i32 - 1);
        let (width, x, y) = (
            field.size.width as u32,
            column.wrapping_add_signed(right),
            row.wrapping_add_signed(down),
        );
        let x = if field.wraps & (x >= width) {
            x.wrapping_add_signed(-right * width as i32)
        } else {
            x
        };
        let (is_within, back) =
            ((x < width) & (y < field.size.height as u32), (lane as usize + 4) % 8);
        let [x, y] = if is_within { [x, y] } else { [column, row] };
        let [index, near] =
            [[column, row], [x, y]].map(|[x, y]| y as usize * width as usize + x as usize);
        let address = |index: usize| field.costs.cast::<u64>().as_ptr().wrapping_add(index);
        // SAFETY: the field has both cells, and its costs are touched only atomically.
        unsafe {
            // Nothing that is read is used until all is asked for, so the waits for memory overlap.
            let stencil = field.stencil::<u8>(y as usize);
            let length = stencil.cast::<f32>().get(back);
            let read =
                |index| (field.stored(index), atomic_load_64_device(address(index), Relaxed));
            let ((own, latest), (to, mut bits)) = (read(index), read(near));
            if is_real & is_fresh & field.is_smooth {
                bits = atomic_fetch_min_u64_device(address(near), Relaxed, self.hop.unreached);
            }
            let own = (Ground::new(own[0], own[1]), cost);
            let to = match is_within {
                true => (Ground::new(to[0], to[1]), f64::from_bits(bits)),
                false => (Ground::BARRIER, UNREACHED),
            };
            // The neighbour's fans on both sides of this cell. Their other ends are this cell's neighbours too.
            let (is_side, mut others) = (lane % 2 == 0, [to; 2]);
            unrolled!(for turn in 0..2 => {
                let other = lane / 8 * 8 + (lane + [7, 1][turn] * (1 + u32::from(is_side))) % 8;
                let height = if field.effort == Effort::Level { 0.0 } else { warp::shuffle_idx(to.0.height, other) };
                others[turn] = (Ground { friction: warp::shuffle_idx(to.0.friction, other), height }, warp::shuffle_idx(to.1, other));
            });
            let is_cut_off = !is_side & others[0].0.is_barrier() & others[1].0.is_barrier();
            // A cell that has fallen further has another entry.
            let is_open = is_real
                & (cost <= f64::from_bits(latest))
                & (cost < to.1)
                & !to.0.is_barrier()
                & !is_cut_off;
            let lesser = |a: f64, b: f64| if b < a { b } else { a };
            let current = lesser(to.1, field.limit);
            let mut best = lesser(current, by_edge(field.effort, length, own, to.0));
            // Unrolled, it would hold both fans in registers. Most threads need one at most, and take that first.
            let mut turn = u32::from(others[1].1 < others[0].1);
            for _ in 0..opaque(2 * u64::from(field.is_smooth)) as u32 {
                let other = if turn == 0 { others[0] } else { others[1] };
                if is_open & (other.1 < best) {
                    let fans = Span::from_raw(
                        stencil.as_ptr().add(offset_of!(Stencil, fans)).cast::<Fan>(),
                        8,
                    );
                    let [fan] = fans.load((back + 7 * turn as usize) % 8);
                    best = lesser(
                        best,
                        by_fan(
                            field.effort,
                            &fan,
                            if is_side { [own, other] } else { [other, own] },
                            to.0,
                        ),
                    );
                }
                turn ^= 1;
            }
            let has_fallen = is_open
                && best < current
                && best.to_bits()
                    < atomic_fetch_min_u64_device(address(near), Relaxed, best.to_bits());
            (
                Entry { cost: best, cell: [x | FRESH, y] },
                has_fallen,
                has_fallen & (to.1 <= self.horizon),
            )
        }
    }

    /// Gives the first due entries their turns. What falls `may` take its own in this hop.
    #[inline(always)]
    unsafe fn pass(&mut self, may: bool) {
        let slot = self.taken + warp::lane_id() / 8;
        // SAFETY: the warp has met since the entries were stored, and meets in `put` before any is replaced.
        unsafe {
            let [entry] = self.entries.load((slot.min(self.due - 1) % DUE) as usize);
            let (fallen, has_fallen, is_again) = self.offer(entry, slot < self.due);
            self.taken = self.due.min(self.taken + GROUPS);
            self.again += warp::ballot(is_again).count_ones();
            warp::sync_warp();
            self.put(fallen, has_fallen, may);
        }
    }

    /// Adds all that is left to the next front and its tally. The whole block calls it.
    #[inline(always)]
    unsafe fn finish(mut self, words: Shared<u64>) {
        let (own, tally) = ((thread::thread_idx_x() / WARP_SIZE) as usize, self.hop.tally(1));
        // SAFETY: the block meets between writing words and reading them, and the tally is touched only atomically.
        unsafe {
            let (turns, mut slot) = (self.taken, self.taken);
            while slot < self.due {
                let [entry] =
                    self.entries.load(((slot + warp::lane_id()).min(self.due - 1) % DUE) as usize);
                self.put(entry, slot + warp::lane_id() < self.due, false);
                slot += WARP_SIZE;
            }
            let (mut least, is_beyond) = (self.least.to_bits(), warp::ballot(self.is_beyond) != 0);
            unrolled!(for step in 0..5 => least = least.min(warp::shuffle_xor(least, 1 << step)));
            if warp::lane_id() == 0 {
                words.store(
                    4 * own,
                    [
                        self.staged.into(),
                        least,
                        u64::from(self.again) << 32 | u64::from(turns),
                        is_beyond.into(),
                    ],
                );
            }
            thread::sync_threads();
            if thread::thread_idx_x() == 0 {
                let (mut firsts, mut all) = ([0; WARPS as usize], [0, u64::MAX, 0, 0]);
                unrolled!(for warp in 0..WARPS as usize => {
                    let [staged, least, turns, beyond] = words.load(4 * warp);
                    (firsts[warp], all) = (all[0], [all[0] + staged, all[1].min(least), all[2] + turns, all[3] | beyond]);
                });
                let first = self.reserve(all[0] as u32);
                unrolled!(for warp in 0..WARPS as usize => words.set(4 * warp, first + firsts[warp]));
                atomic_fetch_min_u64_device(&raw mut (*tally).least, Relaxed, all[1]);
                atomic_fetch_add_u64_device(&raw mut (*tally).turns, Relaxed, all[2]);
                // Each block has a fair sample of the front.
                if thread::block_idx_x() == 0 {
                    (*tally).beyond = all[3];
                }
            }
            thread::sync_threads();
            self.flush(words.get(4 * own));
        }
    }
}

/// # Safety
/// The hop is [sound](Hop), its field's sides are below 2³¹, and its effort is level if `IS_LEVEL`. A block has
/// [`BLOCK`] threads and [`SHARED_BYTES`].
#[inline(always)]
unsafe fn lower<const IS_LEVEL: bool>(mut hop: Hop) {
    if IS_LEVEL {
        hop.field.effort = Effort::Level;
    }
    let (own, warps, lane) =
        (thread::thread_idx_x() / WARP_SIZE, thread::grid_dim_x() * WARPS, warp::lane_id());
    // SAFETY: by this function's contract. No thread writes the hop's own tally, or reads what one writes of the others.
    unsafe {
        let [tally] = Span::from_raw(hop.tally(0), 1).load(0);
        let (entries, band) = (tally.entries as usize, tally.next_band(warps));
        if thread::block_idx_x() == 0 && thread::thread_idx_x() == 0 {
            ((*hop.tally(1)).band, *hop.tally(2)) = (band, Tally::EMPTY);
        }
        // A turn takes one entry and makes up to eight, which the next front must hold.
        let affordable =
            ((hop.next.len() - entries) / (8 * GROUPS as usize)).min(u32::MAX as usize) as u32;
        let fewest = (entries.div_ceil(WARP_SIZE as usize) as u32)
            .max((entries / 8).min(warps.min(affordable / 8) as usize) as u32);
        if thread::block_idx_x() * WARPS >= fewest {
            return;
        }
        // A hop lasts as long as its busiest warp, so all get equally many.
        let chunks = if fewest > warps { fewest.next_multiple_of(warps) } else { fewest };
        // Where `next` has room for three times the entries, that is still affordable, so the hop gives a turn.
        // A front of a few cells is a corridor, which one warp may as well follow for a long way.
        let passes = if chunks <= WARPS { 32 * PASSES } else { (PASSES * fewest).div_ceil(chunks) }
            .min(affordable / chunks);
        let shared = dynamic_shared_mem::<Entry>();
        let (horizon, ring) = (
            f64::from_bits(tally.least) + band,
            shared.after((own * (DUE + STAGED)) as usize).pinned(),
        );
        let mut warp = Warp {
            hop: &hop,
            horizon,
            entries: ring,
            taken: 0,
            due: 0,
            staged: 0,
            again: 0,
            least: UNREACHED,
            is_beyond: false,
        };
        let (mut chunk, mut allowed) = (thread::block_idx_x() * WARPS + own, 0);
        while chunk < chunks {
            // From all over the front, since cells that are due come in clumps.
            let index = lane as usize * chunks as usize + chunk as usize;
            let [mut entry] = hop.front.load(index.min(entries - 1));
            entry.cell[0] &= !FRESH;
            warp.put(entry, index < entries, true);
            (chunk, allowed) = (chunk + warps, allowed + passes);
            while allowed > 0 && warp.due - warp.taken >= if chunk < chunks { GROUPS } else { 1 } {
                allowed -= 1;
                warp.pass(allowed > 0);
            }
        }
        warp.finish(shared.after((WARPS * (DUE + STAGED)) as usize));
    }
}

kernel! {
    pub const COST_WAKE = cost_wake(Hop) => wake;
    pub const COST_LOWER_LEVEL = cost_lower_level(Hop) => lower::<true>;
    pub const COST_LOWER = cost_lower(Hop) => lower::<false>;
}
