//! Steps on large grids: a warp streams down a strip of rows.
//!
//! Each step is a `Sweep` that feeds the next, so a row is read once, passes through all of them in
//! registers, and is written that many steps later. There is no barrier. A warp steps ordinary cells with no
//! weights at all, and turns to a second loop for as long as any other is on its way through.

mod ring;
pub mod rules;

use bytemuck::{Pod, Zeroable};

use self::ring::Ring;
use super::Layout;
use super::sweep::{Cells, Sweep};
use super::tuning::{LANE_CELLS, SPAN, STRIP_STEPS};
use crate::intrinsics::warp::ballot;
use crate::intrinsics::{opaque, thread};
use crate::unroll::unrolled;
use crate::{Span, SpanMut};

/// Rows that a warp reads beyond those that its steps reach.
pub const OVERRUN: usize = 4;
/// The most rows that are on their way through the steps.
const AGES: usize = STRIP_STEPS + 2;

/// Some rows of one of the [`columns`].
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Strip {
    pub column: u32,
    /// The first.
    pub row: u32,
    /// An even number, unless they end with the grid.
    pub rows: u32,
}

/// The margin on each side of a strip that takes so many steps at once.
#[inline(always)]
pub const fn halo(steps: usize) -> usize {
    steps.next_multiple_of(LANE_CELLS)
}

/// The cells across it.
#[inline(always)]
pub const fn width(steps: usize) -> usize {
    SPAN - 2 * halo(steps)
}

/// How many such strips lie side by side. They cover the padding too.
#[inline(always)]
pub const fn columns(layout: Layout, steps: usize) -> usize {
    layout.pitch.div_ceil(width(steps))
}

/// Which cells a rule's strips meet.
#[derive(PartialEq)]
pub enum Ground {
    /// Only ordinary ones, as far as [`OVERRUN`].
    Open,
    Mixed,
    /// None that is ordinary.
    Varied,
}

/// The numbers that set a lane's cells apart from ordinary ones. A rule uses its first [`Rule::PLANES`].
pub type Weights = [Cells; 3];

/// What a step does, with the spans that it reads beside the temperatures.
pub trait Rule: Copy {
    /// Those of one launch: at most [`STRIP_STEPS`].
    const STEPS: usize;
    const GROUND: Ground;
    /// The temperature beyond the layout.
    const BLANK: f32;
    const PLANES: usize;
    const SHARED_BYTES: usize = ring::bytes(Self::STEPS, Self::PLANES);

    /// What is stored for a lane's cells.
    type Stored: Copy + PartialEq;
    /// What is the same along a row.
    type Rates: Copy + Zeroable;
    const OUTSIDE: Self::Stored;
    const ORDINARY: Self::Stored;

    /// # Safety
    /// The rule's spans are as it describes, and the index is aligned and in that row of the layout.
    unsafe fn read(&self, index: usize, row: u32) -> Self::Stored;

    fn prefetch(&self, index: usize);

    /// # Safety
    /// The rule's spans are as it describes, and the row is within [`Rates::MARGIN`](super::rule::Rates::MARGIN) of the grid.
    unsafe fn rates(&self, row: isize) -> Self::Rates;

    fn weights(stored: Self::Stored) -> Weights;

    /// As [`Sweep::push`]. The stepped cells are ordinary if they have no weights.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    unsafe fn push(
        &self,
        sweep: &mut Sweep,
        below: Cells,
        rates: Self::Rates,
        weights: Option<Weights>,
    ) -> Cells;
}

/// Parameters of the kernels of the [`rules`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<R> {
    pub layout: Layout,
    pub strips: Span<Strip>,
    pub rule: R,
    pub before: Span<f32>,
    pub after: SpanMut<f32>,
}

/// A lane on its way down. A row or index before the first wraps round to one beyond the last. Every method
/// has the contract of [`stream`], for the whole warp.
struct Lane<R: Rule> {
    sweeps: [Sweep; STRIP_STEPS],
    /// The two rows that have been read ahead.
    next: [Cells; 2],
    next_stored: [R::Stored; 2],
    next_rates: [R::Rates; 2],
    /// Of the row after those.
    row: u32,
    index: usize,
    /// The rows in this lane's columns: none, beyond the layout.
    height: u32,
    /// The turns that are left, and how many of the last ones give it cells to write.
    turns: u32,
    writing_turns: u32,
}

impl<R: Rule> Lane<R> {
    #[inline(always)]
    unsafe fn read_pair<const MAY_LEAVE: bool>(&mut self, p: &Params<R>) {
        let pitch = p.layout.pitch;
        unrolled!(for own in 0..2 => {
            let (row, index) = (self.row.wrapping_add(own as u32), self.index.wrapping_add(own * pitch));
            // SAFETY: the cells are in the layout, and aligned.
            unsafe {
                (self.next[own], self.next_stored[own]) = match !MAY_LEAVE || row < self.height {
                    true => (p.before.load(index), p.rule.read(index, row)),
                    false => ([R::BLANK; LANE_CELLS], R::OUTSIDE),
                };
                self.next_rates[own] = p.rule.rates(self.row as i32 as isize + own as isize);
            }
        });
        self.row = self.row.wrapping_add(2);
        // Left to itself, the compiler keeps an index for every access.
        self.index = opaque(self.index.wrapping_add(2 * pitch) as u64) as usize;
        // Two lanes share a sector of the cache, so they ask for different rows.
        let ahead = self.index.wrapping_add(thread::thread_idx_x() as usize % 2 * pitch);
        p.before.prefetch(ahead);
        p.rule.prefetch(ahead);
    }

    /// Whether the next two rows need weights, or the two after them may lie beyond the layout.
    #[inline(always)]
    unsafe fn meets_odd_cells(&self) -> bool {
        let [first, second] = self.next_stored.map(|stored| stored != R::ORDINARY);
        let is_near_the_end = self.row.wrapping_add(2) > self.height;
        // SAFETY: the whole warp votes.
        unsafe { ballot(first | second | is_near_the_end) != 0 }
    }

    /// Passes two rows through every step, the second one step behind the first. In that order each value
    /// can be computed into the register that the next turn expects it in.
    #[inline(always)]
    unsafe fn turn<const IS_ODD: bool>(&mut self, p: &Params<R>, ring: &mut Ring<R>) {
        let ([mut first, mut second], row, index, pitch) =
            (self.next, self.row, self.index, p.layout.pitch);
        // Of the rows in the steps, newest first. Reading rates again costs less than moving them on in registers.
        let (mut rates, mut weights) = ([Zeroable::zeroed(); AGES], [None; AGES]);
        [rates[1], rates[0]] = self.next_rates;

        // SAFETY: by the contract of `stream`. A cell that is written is in the strip, aligned, and this lane's alone.
        unsafe {
            let rates_at = |age: usize| p.rule.rates(row as i32 as isize - 1 - age as isize);
            rates[2] = rates_at(2);
            if IS_ODD {
                ring.push(self.next_stored.map(R::weights));
                [weights[1], weights[2]] = [Some(ring.get(1)), Some(ring.get(2))];
            }
            first = p.rule.push(&mut self.sweeps[0], first, rates[2], weights[2]);
            unrolled!(for step in 0..R::STEPS => {
                if step == 1 {
                    self.read_pair::<IS_ODD>(p);
                }
                if step + 1 < R::STEPS {
                    let age = step + 3;
                    rates[age] = rates_at(age);
                    weights[age] = if IS_ODD { Some(ring.get(age)) } else { None };
                    first = p.rule.push(&mut self.sweeps[step + 1], first, rates[age], weights[age]);
                }
                second = p.rule.push(&mut self.sweeps[step], second, rates[step + 1], weights[step + 1]);
            });

            if self.turns <= self.writing_turns {
                let index = index - (R::STEPS + 2) * pitch;
                p.after.store(index, first);
                if !IS_ODD || row - 1 - (R::STEPS as u32) < self.height {
                    p.after.store(index + pitch, second);
                }
            }
        }
        self.turns -= 1;
    }
}

/// # Safety
/// There is a block of one warp and [`Rule::SHARED_BYTES`] for each strip. Strips are as their fields describe, do not
/// overlap, meet only the rule's ground, and are in the layout, which has fewer than 2³⁰ rows.
/// `before` and `after` are distinct, and
/// have the layout's cells. The rule's spans are as it describes.
#[inline(always)]
unsafe fn stream<R: Rule>(p: Params<R>) {
    const { assert!(2 <= R::STEPS && R::STEPS <= STRIP_STEPS) };
    // SAFETY: by this function's contract. The whole warp takes every turn.
    unsafe {
        let strip = p.strips.get(thread::block_idx_x() as usize);
        let offset = (thread::thread_idx_x() as usize * LANE_CELLS).wrapping_sub(halo(R::STEPS));
        let column = (strip.column as usize * width(R::STEPS)).wrapping_add(offset);
        let (is_inside, pairs) = (column < p.layout.pitch, strip.rows.div_ceil(2));
        let top = (strip.row as usize).wrapping_sub(R::STEPS);
        let mut lane = Lane::<R> {
            sweeps: Default::default(),
            next: Default::default(),
            next_stored: [R::OUTSIDE; 2],
            next_rates: Zeroable::zeroed(),
            row: top as u32,
            index: top.wrapping_mul(p.layout.pitch).wrapping_add(column),
            height: if is_inside { p.layout.size.height as u32 } else { 0 },
            turns: pairs + R::STEPS as u32,
            writing_turns: if is_inside & (offset < width(R::STEPS)) { pairs } else { 0 },
        };
        match R::GROUND {
            Ground::Open => lane.read_pair::<false>(&p),
            _ => lane.read_pair::<true>(&p),
        }
        let mut ring = Ring::filled(R::weights(R::ORDINARY));
        while lane.turns > 0 {
            match R::GROUND {
                Ground::Open => lane.turn::<false>(&p, &mut ring),
                Ground::Varied => lane.turn::<true>(&p, &mut ring),
                Ground::Mixed => {
                    while lane.turns > 0 && !lane.meets_odd_cells() {
                        lane.turn::<false>(&p, &mut ring);
                    }
                    // Until the ring has only ordinary weights again, but for those that it drops next.
                    let mut left = Ring::<R>::PAIRS;
                    while lane.turns > 0 && left > 0 {
                        lane.turn::<true>(&p, &mut ring);
                        left = if lane.meets_odd_cells() { Ring::<R>::PAIRS } else { left - 1 };
                    }
                }
            }
        }
    }
}
