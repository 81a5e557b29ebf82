//! Least accumulated cost, where each cell has one friction.
//!
//! A cell is reached by an *edge* from one of its eight neighbours or, for smooth travel, by a *ray* from a point
//! between two of them, whose costs are interpolated (Tsitsiklis, IEEE Transactions on Automatic Control 40, 1995).
//! Near a source, where fronts are too curved for that, cells start from straight lines to it.
//!
//! The rays are a fixed set, so every offer is made of rounded sums and products that rise with the neighbours'
//! costs. Lowering cells in any order therefore ends on the same bits. An offer is also above each cost that it
//! is made of, so Dijkstra's order works, and no path loops, even where the friction is zero.

pub mod front;
mod line;
pub mod start;

use core::f32::consts::{LN_2, LOG2_E};
use core::hint::select_unpredictable as pick;

use bytemuck::{Pod, Zeroable};

use self::line::line;
pub use self::line::{MOST_REACH, REACH};
use crate::math::Real;
use crate::unroll::unrolled;
use crate::{Size, Span, SpanMut};

/// The cost of a cell that is not reached.
pub const UNREACHED: f64 = f64::INFINITY;
/// Columns to the right and rows down. The even ones share a side with the cell.
pub const NEIGHBOURS: [[isize; 2]; 8] =
    [[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1]];
/// Rays between two neighbours.
pub const RAYS: usize = 8;

/// What a step's length counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Effort {
    /// Its metres on the map.
    Level,
    /// Its metres along the ground's surface.
    Surface,
    /// Seconds of walking away from the sources, by Tobler's function (NCGIA Technical Report 93-1).
    Away,
    /// Or towards them.
    Towards,
}

impl Effort {
    /// `rise` is that of going away from the sources.
    #[inline(always)]
    pub fn of(self, length: f32, rise: f32) -> f32 {
        /// At the best slope, which is a gentle way down.
        const SECONDS_A_METRE: f32 = 3.6 / 6.0;
        match self {
            Self::Level => length,
            Self::Surface => Real::sqrt(length * length + rise * rise),
            Self::Away | Self::Towards => {
                let slope = pick(self == Self::Away, rise, -rise) / length;
                length * SECONDS_A_METRE * exp(3.5 * (slope + 0.05).abs())
            }
        }
    }
}

/// Of a number from 0 on, within 3 ulps up to 88, where it stops growing. It has no branch, so it vectorises.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding it leaves the nearest integer in the low bits.
    const SHIFTER: f32 = 1.5 * (1 << 23) as f32;
    const LN_2_REST: f32 = (core::f64::consts::LN_2 - LN_2 as f64) as f32;
    let x = pick(x < 88.0, x, 88.0);
    let shifted = Real::mul_add(x, LOG2_E, SHIFTER);
    let rest =
        Real::mul_add(SHIFTER - shifted, LN_2_REST, Real::mul_add(SHIFTER - shifted, LN_2, x));
    let mut series = 1.0 / 720.0;
    unrolled!(for term in 0..6 => series = Real::mul_add(series, rest, [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0][term]));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// The rays from a cell to points between a neighbour at its side and one at its corner.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Fan {
    /// How far each point is towards the corner one, from 0 to 1. One minus that is exact.
    pub across: [f64; RAYS],
    pub lengths: [f32; RAYS],
    /// The share of each ray that runs through the corner one.
    pub shares: [f32; RAYS],
    /// Puts the fans of a stencil in different banks of a GPU's cache.
    pub padding: [u32; 4],
}

/// The lengths round the cells of one row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Stencil {
    pub edges: [f32; 8],
    /// The metres east and north to the next column, and those to the next row.
    pub steps: [[f32; 2]; 2],
    /// Each lies between a neighbour and the next.
    pub fans: [Fan; 8],
}

/// The side neighbour and the corner one of a fan.
#[inline(always)]
pub const fn sides_of(fan: usize) -> [usize; 2] {
    [((fan + 1) & !1) % 8, fan | 1]
}

/// A cell that has fallen to this cost, and waits for its turn to make offers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Entry {
    pub cost: f64,
    pub cell: [u32; 2],
}

/// A cell's friction and height. It is a barrier unless both are finite.
#[derive(Clone, Copy)]
pub struct Ground {
    pub friction: f32,
    pub height: f32,
}

impl Ground {
    pub const BARRIER: Self = Self { friction: f32::INFINITY, height: 0.0 };

    /// A barrier has infinite friction here.
    #[inline(always)]
    pub fn new(friction: f32, height: f32) -> Self {
        pick(
            (friction < f32::INFINITY) & (height.abs() < f32::INFINITY),
            Self { friction, height },
            Self::BARRIER,
        )
    }

    #[inline(always)]
    pub fn is_barrier(self) -> bool {
        self.friction == f32::INFINITY
    }
}

/// `cost`, or if that is not above `below`, the next number that is. Neither is negative.
#[inline(always)]
fn above(cost: f64, below: f64) -> f64 {
    f64::from_bits(cost.to_bits().max(below.to_bits() + 1))
}

/// What an edge of this length adds.
#[inline(always)]
pub fn edge_cost(effort: Effort, length: f32, from: Ground, to: Ground) -> f32 {
    effort.of(length, to.height - from.height) * (0.5 * from.friction + 0.5 * to.friction)
}

/// What a neighbour of this cost offers. Like every offer it may be NaN, which is none.
#[inline(always)]
pub fn by_edge(effort: Effort, length: f32, (from, cost): (Ground, f64), to: Ground) -> f64 {
    above(cost + f64::from(edge_cost(effort, length, from, to)), cost)
}

/// What each ray of a fan offers, before [`by_fan`] raises it.
#[inline(always)]
fn rays(
    effort: Effort,
    fan: &Fan,
    [(side, side_cost), (corner, corner_cost)]: [(Ground, f64); 2],
    to: Ground,
) -> [f64; RAYS] {
    let (mean, mut offers) = (0.5 * side.friction + 0.5 * to.friction, [0.0; RAYS]);
    for ray in 0..RAYS {
        let across = fan.across[ray];
        let rise = (to.height - side.height) - across as f32 * (corner.height - side.height);
        let friction = Real::mul_add(fan.shares[ray], corner.friction - side.friction, mean);
        let added = effort.of(fan.lengths[ray], rise) * friction.abs();
        offers[ray] = Real::mul_add(
            across,
            corner_cost,
            Real::mul_add(1.0 - across, side_cost, added.into()),
        );
    }
    offers
}

/// The best that a side neighbour and a corner one offer together. Both are reached.
#[inline(always)]
pub fn by_fan(effort: Effort, fan: &Fan, from: [(Ground, f64); 2], to: Ground) -> f64 {
    let (offers, mut least) = (rays(effort, fan, from, to), u64::MAX);
    // Such floats are in the order of their bits, with NaN last.
    for ray in 0..RAYS {
        least = least.min(offers[ray].to_bits());
    }
    above(f64::from_bits(least), pick(from[0].1 > from[1].1, from[0].1, from[1].1))
}

/// The first of the rays that [`by_fan`] could have taken.
pub fn best_ray(effort: Effort, fan: &Fan, from: [(Ground, f64); 2], to: Ground) -> usize {
    let offers = rays(effort, fan, from, to);
    (0..RAYS).min_by_key(|&ray| offers[ray].to_bits()).unwrap_or(0)
}

/// Whole rows of a raster, and the costs found so far.
///
/// It is *sound* if every span is alive on the device that runs it, and has an element for each cell, but that
/// `heights` is empty for [`Effort::Level`], and `stencils` has one for each row or one for all.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Field {
    pub friction: Span<f32>,
    pub heights: Span<f32>,
    pub costs: SpanMut<f64>,
    pub stencils: Span<Stencil>,
    pub size: Size,
    /// Offers from this on are not taken.
    pub limit: f64,
    pub effort: Effort,
    /// The most columns and rows that a line spans. A field that wraps has twice as many columns.
    pub reach: [u32; 2],
    /// Whether the last column is next to the first.
    pub wraps: bool,
    pub is_smooth: bool,
}

impl Field {
    /// The column and row so far from a cell, if the field has it.
    #[inline(always)]
    pub fn shifted(
        &self,
        [column, row]: [usize; 2],
        [right, down]: [isize; 2],
    ) -> Option<[usize; 2]> {
        let (Size { width, height }, column, row) =
            (self.size, column as isize + right, row.wrapping_add_signed(down));
        let turn = if !self.wraps {
            0
        } else {
            width as isize * (isize::from(column < 0) - isize::from(column >= width as isize))
        };
        let column = (column + turn) as usize;
        ((column < width) & (row < height)).then_some([column, row])
    }

    /// How many cells a cell has lines to, itself included.
    #[inline(always)]
    pub fn lines(&self) -> usize {
        ((2 * self.reach[0] + 1) * (2 * self.reach[1] + 1)) as usize
    }

    /// The columns and rows from a cell to the end of one of those.
    #[inline(always)]
    pub fn line_end(&self, line: usize) -> [isize; 2] {
        let ([columns, rows], line) = (self.reach, line as u32);
        [
            (line % (2 * columns + 1)) as isize - columns as isize,
            (line / (2 * columns + 1)) as isize - rows as isize,
        ]
    }

    #[inline(always)]
    pub fn index(&self, [column, row]: [usize; 2]) -> usize {
        row * self.size.width + column
    }

    /// # Safety
    /// The field is sound, and has this cell.
    #[inline(always)]
    pub unsafe fn ground(&self, index: usize) -> Ground {
        // SAFETY: the contract is the same.
        let [friction, height] = unsafe { self.stored(index) };
        Ground::new(friction, height)
    }

    /// A cell's friction and height as they stand.
    ///
    /// # Safety
    /// As [`ground`](Self::ground).
    #[inline(always)]
    unsafe fn stored(&self, index: usize) -> [f32; 2] {
        // SAFETY: by this function's contract.
        unsafe {
            let height = if self.effort == Effort::Level { 0.0 } else { self.heights.get(index) };
            [self.friction.get(index), height]
        }
    }

    /// That of a row, as elements of another type.
    #[inline(always)]
    pub fn stencil<T: Pod>(&self, row: usize) -> Span<T> {
        Span::from_raw(self.stencils.as_ptr().wrapping_add(row.min(self.stencils.len() - 1)), 1)
            .cast()
    }

    /// What the straight line costs from a cell to the one so far from it, which the field has. Once it comes to
    /// `enough`, that may be returned instead.
    ///
    /// # Safety
    /// The field is sound.
    #[inline(always)]
    pub unsafe fn line(&self, from: [usize; 2], by: [isize; 2], enough: f64) -> f64 {
        const STEPS: usize = core::mem::offset_of!(Stencil, steps) / size_of::<[[f32; 2]; 2]>();
        // SAFETY: only cells of the field are read.
        unsafe {
            line(
                self.effort,
                by,
                enough,
                #[inline(always)]
                |by| match self.shifted(from, by) {
                    Some(cell) => self.ground(self.index(cell)),
                    None => Ground::BARRIER,
                },
                #[inline(always)]
                |down| self.stencil(from[1].wrapping_add_signed(down)).get(STEPS),
            )
        }
    }
}
