//! Lowering costs on the GPU, by a sliding form of Meyer and Sanders's delta-stepping (2003).
//!
//! The *front* is a list of cells that have fallen. In each *hop*, those within a band above the least take their
//! turns, with a thread for each neighbour, and the neighbours that fall join the front. The band is kept as wide
//! as it can be while few cells fall again after their turn.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::{Effort, Entry, Fan, Field, Ground, Stencil, UNREACHED, by_edge, by_fan};
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u32_block, atomic_fetch_add_u64_device, atomic_fetch_min_u64_device,
    atomic_load_64_device,
};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::{opaque, thread, warp};
use crate::unroll::unrolled;
use crate::{Span, SpanMut, kernel};

/// Threads in a block, and the entries in a *chunk* of the front, which it takes at once.
pub const BLOCK: u32 = 256;
/// A hop reads its own tally, adds to the next, and clears the one after.
pub const TALLIES: usize = 3;
/// The most turns that a chunk leads to in one hop.
const DUE: u32 = 256;
/// The entries that a block gathers before it adds them to the next front.
const STAGED: u32 = 3 * BLOCK;
const WARPS: usize = (BLOCK / warp::WARP_SIZE) as usize;
/// A block's shared memory.
pub const SHARED_BYTES: usize =
    (DUE + STAGED) as usize * size_of::<Entry>() + (WARPS + 3) * size_of::<u64>();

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
    fn next_band(&self, waste: f32) -> f64 {
        let (allowed, again) = (self.turns as u32 as f32 * waste, (self.turns >> 32) as u32 as f32);
        let factor = match () {
            () if again > 2.0 * allowed => 0.75,
            () if again > allowed => 0.95,
            () if self.beyond == 0 => 1.0,
            () if again > 0.0 => 1.05,
            () => 1.5,
        };
        (self.band * factor).max(f64::from_bits(self.least) * f64::EPSILON)
    }
}

/// It is *sound* if its field is, there are [`TALLIES`] tallies, and `front` holds the entries of its own, which are
/// cells of the field and no more than `next` has room for.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hop {
    pub field: Field,
    pub front: Span<Entry>,
    pub next: SpanMut<Entry>,
    pub tallies: SpanMut<Tally>,
    /// The index of its tally.
    pub turn: usize,
    /// In so many passes over a chunk, a cell that falls to within the band takes its turn in the same hop.
    pub eager_passes: u32,
    pub waste: f32,
    /// For [`COST_WAKE`]: the indices of the first cell, and of the one after the last.
    pub woken: [usize; 2],
}

impl Hop {
    #[inline(always)]
    fn tally(&self, later: usize) -> *mut Tally {
        self.tallies.as_ptr().wrapping_add((self.turn as u32 + later as u32) as usize % TALLIES)
    }

    #[inline(always)]
    fn address(&self, cell: [usize; 2]) -> *mut u64 {
        self.field.costs.cast::<u64>().as_ptr().wrapping_add(self.field.index(cell))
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

/// A thread's part of a hop. Every method has the contract of [`lower`], for a whole warp unless it says more.
struct Block<'a> {
    hop: &'a Hop,
    /// The band's upper end.
    horizon: f64,
    /// The turns that a chunk may lead to. Each takes one entry and makes up to eight, which `next` must hold.
    room: u32,
    due: Shared<Entry>,
    staged: Shared<Entry>,
    /// A word for each warp, and one for the block.
    words: Shared<u64>,
    /// How many entries have wanted to be due; how many are staged; and how many cells have fallen again.
    counts: Shared<u32>,
    /// The bits of the least cost that this thread has added to the next front, and whether any was beyond the band.
    least: u64,
    is_beyond: bool,
}

impl Block<'_> {
    /// Counts the threads that want it, and gives each of those a number.
    #[inline(always)]
    unsafe fn count(&self, which: usize, wants: bool) -> u32 {
        // SAFETY: the counts are touched only atomically between two barriers.
        unsafe {
            let lanes = warp::ballot(wants);
            let adds = warp::lane_id() == 0 && lanes != 0;
            let first = if adds {
                atomic_fetch_add_u32_block(
                    self.counts.as_ptr().add(which),
                    Relaxed,
                    lanes.count_ones(),
                )
            } else {
                0
            };
            warp::shuffle_idx(first, 0) + rank(lanes)
        }
    }

    /// Has any entry take its turn in this hop if it `may`, and otherwise stages it. Returns whether it is due.
    #[inline(always)]
    unsafe fn put(&self, entry: Option<Entry>, may: bool) -> bool {
        // SAFETY: each number is one thread's, and there is room to stage an entry for each thread.
        unsafe {
            let wants = may && entry.is_some_and(|it| it.cost <= self.horizon);
            let place = self.count(0, wants);
            let is_due = wants && place < self.room;
            let slot = self.count(1, entry.is_some() && !is_due);
            match entry {
                Some(entry) if is_due => self.due.store(place as usize, [entry]),
                Some(entry) => self.staged.store(slot as usize, [entry]),
                None => {}
            }
            is_due
        }
    }

    /// Adds the staged entries to the next front. The whole block calls it, once each thread has read `count`.
    #[inline(always)]
    unsafe fn flush(&mut self, count: u32) {
        // SAFETY: the slots that the tally hands out are this block's.
        unsafe {
            if thread::thread_idx_x() == 0 {
                self.words.set(
                    WARPS,
                    atomic_fetch_add_u64_device(
                        &raw mut (*self.hop.tally(1)).entries,
                        Relaxed,
                        count.into(),
                    ),
                );
                self.counts.set(1, 0);
            }
            thread::sync_threads();
            for slot in (thread::thread_idx_x()..count).step_by(BLOCK as usize) {
                let [entry] = self.staged.load(slot as usize);
                self.hop.next.store(self.words.get(WARPS) as usize + slot as usize, [entry]);
                (self.least, self.is_beyond) = (
                    self.least.min(entry.cost.to_bits()),
                    self.is_beyond | (entry.cost > self.horizon),
                );
            }
            thread::sync_threads();
        }
    }

    /// The whole block meets, and makes room to stage an entry for each thread. Returns how many have been due.
    #[inline(always)]
    unsafe fn meet(&mut self) -> u32 {
        // SAFETY: nothing writes the counts between the barriers.
        unsafe {
            thread::sync_threads();
            let [due, staged] = self.counts.load(0);
            thread::sync_threads();
            if staged > STAGED - BLOCK {
                self.flush(staged);
            }
            due.min(self.room)
        }
    }

    /// Makes the offers of a cell to one of its neighbours. Eight threads that follow each other have the same entry.
    /// Returns the neighbour if it falls, and whether it was within the band.
    #[inline(always)]
    unsafe fn offer(&self, entry: Entry) -> (Option<Entry>, bool) {
        /// For each neighbour, in four bits: 1 more than its columns to the right. Its rows down are those two before it.
        const RIGHT: u32 = 0x2100_0122;
        let (field, lane) = (&self.hop.field, warp::lane_id());
        let by =
            [RIGHT, RIGHT.rotate_left(8)].map(|digits| (digits >> (lane % 8 * 4) & 3) as isize - 1);
        let (cell, back) = (entry.cell.map(|it| it as usize), (lane as usize + 4) % 8);
        let near = field.shifted(cell, by);
        // SAFETY: the field has both cells, and its costs are touched only atomically.
        unsafe {
            let cost =
                |cell| f64::from_bits(atomic_load_64_device(self.hop.address(cell), Relaxed));
            let at = near.unwrap_or(cell);
            let (own, to) = (
                (field.ground(field.index(cell)), cost(cell)),
                (field.ground(field.index(at)), cost(at)),
            );
            let length = field.stencil::<f32>(at[1]).get(back);
            let to = if near.is_some() { to } else { (Ground::BARRIER, UNREACHED) };
            // The neighbour's fans on both sides of this cell. Their other ends are this cell's neighbours too.
            let (is_side, mut others) = (lane % 2 == 0, [to; 2]);
            unrolled!(for turn in 0..2 => {
                let other = lane & !7 | (lane + [7, 1][turn] * (1 + u32::from(is_side))) % 8;
                let height = if field.effort == Effort::Level { 0.0 } else { warp::shuffle_idx(to.0.height, other) };
                others[turn] = (Ground { friction: warp::shuffle_idx(to.0.friction, other), height }, warp::shuffle_idx(to.1, other));
            });
            let is_cut_off = !is_side & others[0].0.is_barrier() & others[1].0.is_barrier();
            // A cell that has fallen further has another entry.
            if (own.1 != entry.cost) | (own.1 >= to.1) | to.0.is_barrier() | is_cut_off {
                return (None, false);
            }
            let lesser = |a: f64, b: f64| if b < a { b } else { a };
            let current = lesser(to.1, field.limit);
            let mut best = lesser(current, by_edge(field.effort, length, own, to.0));
            // Unrolled, it would hold both fans in registers.
            for turn in 0..opaque(2 * u64::from(field.is_smooth)) as u32 {
                let other = if turn == 0 { others[0] } else { others[1] };
                if other.1 < best {
                    let fans = field.stencil::<u8>(at[1]).as_ptr().add(offset_of!(Stencil, fans));
                    let [fan] =
                        Span::from_raw(fans.cast::<Fan>(), 8).load((back + 7 * turn as usize) % 8);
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
            }
            if best >= current {
                return (None, false);
            }
            let before = f64::from_bits(atomic_fetch_min_u64_device(
                self.hop.address(at),
                Relaxed,
                best.to_bits(),
            ));
            (
                (best < before).then(|| Entry { cost: best, cell: at.map(|it| it as u32) }),
                (best < before) & (to.1 <= self.horizon),
            )
        }
    }

    /// Gives the due entries their turns, and returns how many those were. The whole block calls it.
    #[inline(always)]
    unsafe fn drain(&mut self, eager_passes: u32) -> u32 {
        let (mut done, mut pass, own) = (0, 0, thread::thread_idx_x() / 8);
        // SAFETY: a pass reads entries that were due before it, and a warp's threads agree on whether it has any.
        unsafe {
            loop {
                let due = self.meet();
                if done >= due {
                    return done;
                }
                if done + (own & !3) < due {
                    let [entry] = self.due.load((done + own).min(due - 1) as usize);
                    let (fallen, is_again) = self.offer(Entry {
                        cost: if done + own < due { entry.cost } else { -1.0 },
                        ..entry
                    });
                    self.count(2, is_again);
                    // Of two ends of a fan that fall in one hop, one must see the other in its turn.
                    if self.put(fallen, pass < eager_passes) {
                        thread::device_fence();
                    }
                }
                (done, pass) = (due.min(done + BLOCK / 8), pass + 1);
            }
        }
    }

    /// Adds all that is left to the next front and its tally. The whole block calls it, after a meeting.
    #[inline(always)]
    unsafe fn finish(mut self, turns: u32) {
        // SAFETY: the block meets between writing shared memory and reading it, and the tally is touched only atomically.
        unsafe {
            let [_, staged, again, _] = self.counts.load(0);
            thread::sync_threads();
            self.flush(staged);
            let (mut least, tally) = (self.least, self.hop.tally(1));
            unrolled!(for step in 0..5 => least = least.min(warp::shuffle_xor(least, 1 << step)));
            if warp::lane_id() == 0 {
                self.words.set((thread::thread_idx_x() / warp::WARP_SIZE) as usize, least);
            }
            let is_beyond = thread::sync_threads_or(self.is_beyond.into());
            if thread::thread_idx_x() == 0 {
                unrolled!(for warp in 0..WARPS => least = least.min(self.words.get(warp)));
                atomic_fetch_min_u64_device(&raw mut (*tally).least, Relaxed, least);
                atomic_fetch_add_u64_device(
                    &raw mut (*tally).turns,
                    Relaxed,
                    u64::from(again) << 32 | u64::from(turns),
                );
                // Each block has a fair sample of the front.
                if thread::block_idx_x() == 0 {
                    (*tally).beyond = is_beyond.into();
                }
            }
        }
    }
}

/// # Safety
/// The hop is [sound](Hop), and its effort is level if `IS_LEVEL`. A block has [`BLOCK`] threads and [`SHARED_BYTES`].
#[inline(always)]
unsafe fn lower<const IS_LEVEL: bool>(mut hop: Hop) {
    if IS_LEVEL {
        hop.field.effort = Effort::Level;
    }
    // SAFETY: by this function's contract. No thread writes the hop's own tally, or reads what one writes of the others.
    unsafe {
        let [tally] = Span::from_raw(hop.tally(0), 1).load(0);
        let (entries, band) = (tally.entries as usize, tally.next_band(hop.waste));
        if thread::first() {
            ((*hop.tally(1)).band, *hop.tally(2)) = (band, Tally::EMPTY);
        }
        let (chunks, own) = (entries.div_ceil(BLOCK as usize) as u32, thread::thread_idx_x());
        if thread::block_idx_x() >= chunks {
            return;
        }
        let due = dynamic_shared_mem::<Entry>();
        let words = due.after::<u64>((DUE + STAGED) as usize + 1);
        let room =
            (((hop.next.len() - entries) / 7).min(u32::MAX as usize) as u32 / chunks).min(DUE);
        let (horizon, counts) =
            (f64::from_bits(tally.least) + band, due.after((DUE + STAGED) as usize));
        let mut block = Block {
            hop: &hop,
            horizon,
            room,
            due,
            staged: due.after(DUE as usize),
            words,
            counts,
            least: u64::MAX,
            is_beyond: false,
        };
        if own == 0 {
            counts.store(0, [0; 4]);
        }
        let mut turns = 0;
        for chunk in (thread::block_idx_x()..chunks).step_by(thread::grid_dim_x() as usize) {
            // From all over the front, since cells that are due come in clumps.
            let index =
                ((own / 4) as usize * chunks as usize + chunk as usize) * 4 + own as usize % 4;
            let entry = (index < entries).then(|| hop.front.load::<1>(index)[0]);
            if own == 0 {
                counts.set(0, 0);
            }
            thread::sync_threads();
            block.put(entry, true);
            turns += block.drain(if chunks == 1 { DUE } else { hop.eager_passes });
        }
        block.finish(turns);
    }
}

kernel! {
    pub const COST_WAKE = cost_wake(Hop) => wake;
    pub const COST_LOWER_LEVEL = cost_lower_level(Hop) => lower::<true>;
    pub const COST_LOWER = cost_lower(Hop) => lower::<false>;
}
