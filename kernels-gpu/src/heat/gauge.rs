//! Gauging a run in `f32`: what its next step would add if nothing were rounded, square by square.

use bytemuck::{Pod, Zeroable};

use super::double::rule::Rises;
use super::double::{Links, Rates};
use super::{Layout, Role};
use crate::intrinsics::thread;
use crate::intrinsics::warp::{WARP_SIZE, lane_1d, shuffle_xor};
use crate::{Size, Span, SpanMut, kernel};

/// The side of a square: a column for each lane.
pub const SIDE: usize = WARP_SIZE as usize;

/// The columns and rows of squares. They are numbered row after row.
#[inline(always)]
pub fn squares(size: Size) -> Size {
    Size::new(size.width.div_ceil(SIDE), size.height.div_ceil(SIDE))
}

/// What is true of some free cells.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    pub cells: f64,
    /// How many of their sides touch a source.
    pub contacts: f64,
    /// Their least and greatest temperatures.
    pub low: f64,
    pub high: f64,
    /// The greatest magnitude of a difference from a neighbour.
    pub steepest: f64,
    /// The greatest magnitude of what a step adds to one, and the sum of what it adds to all.
    pub greatest_gain: f64,
    pub total_gain: f64,
}

impl Reading {
    /// Of no cells.
    pub const NONE: Self = Self {
        cells: 0.0,
        contacts: 0.0,
        low: f64::MAX,
        high: f64::MIN,
        steepest: 0.0,
        greatest_gain: 0.0,
        total_gain: 0.0,
    };

    /// Of one cell, from its role and temperature and those of its left, right, upper and lower
    /// neighbours. It has no branches, so that the CPU can read a row at once.
    #[inline(always)]
    pub fn of_cell(cell: (Role, f64), around: [(Role, f64); 4], rates: Rates) -> Self {
        let ((role, centre), [left, right, up, down]) = (cell, around);
        let if_free = |value: f64, otherwise: f64| if role.is_free() { value } else { otherwise };
        let is_linked = |(other, _): (Role, f64)| role.is_free() & (other != Role::MISSING);
        let links = Links::to([is_linked(left), is_linked(right), is_linked(up), is_linked(down)]);
        let rises = Rises::around(centre, [left.1, right.1, up.1, down.1]).along(links);
        let gain = rises.step(0.0, rates);
        let held = |(other, _): (Role, f64)| i32::from(other == Role::HELD);
        Self {
            cells: if_free(1.0, 0.0),
            contacts: if_free((held(left) + held(right) + held(up) + held(down)).into(), 0.0),
            low: if_free(centre, Self::NONE.low),
            high: if_free(centre, Self::NONE.high),
            steepest: greater(
                greater(rises.left.abs(), rises.right.abs()),
                greater(rises.up.abs(), rises.down.abs()),
            ),
            greatest_gain: gain.abs(),
            total_gain: gain,
        }
    }

    /// Of the cells of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self {
            cells: self.cells + other.cells,
            contacts: self.contacts + other.contacts,
            low: -greater(-self.low, -other.low),
            high: greater(self.high, other.high),
            steepest: greater(self.steepest, other.steepest),
            greatest_gain: greater(self.greatest_gain, other.greatest_gain),
            total_gain: self.total_gain + other.total_gain,
        }
    }
}

/// No reading is NaN, and `f64::max` would pay to allow for one.
#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Parameters of [`HEAT_GAUGE`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub layout: Layout,
    /// See [`Rates::index`].
    pub rates: Span<Rates>,
    pub roles: Span<Role>,
    pub temperatures: Span<f32>,
    pub readings: SpanMut<Reading>,
}

/// # Safety
/// There is a block of one warp, and a reading, for each square. `rates` is not empty, and `roles` and
/// `temperatures` have the layout's cells.
#[inline(always)]
unsafe fn gauge(p: Params) {
    let Layout { size, pitch } = p.layout;
    let (square, across) = (thread::block_idx_x() as usize, squares(size).width);
    let (column, top) = (square % across * SIDE + lane_1d() as usize, square / across * SIDE);
    // A column or row before the first wraps round to one beyond the last.
    let at = |column: usize, row: usize| {
        if (column >= size.width) | (row >= size.height) {
            return (Role::MISSING, 0.0);
        }
        let index = row * pitch + column;
        // SAFETY: the cell is in the layout.
        unsafe { (p.roles.get(index), f64::from(p.temperatures.get(index))) }
    };
    let mut reading = Reading::NONE;
    // SAFETY: by this function's contract. The rates' index is clamped, all lanes shuffle, and one writes.
    unsafe {
        for row in top..size.height.min(top + SIDE) {
            let (left, right) = (at(column.wrapping_sub(1), row), at(column + 1, row));
            let around = [left, right, at(column, row.wrapping_sub(1)), at(column, row + 1)];
            let rates = p.rates.get(Rates::index(row, p.rates.len()));
            reading = reading.merge(Reading::of_cell(at(column, row), around, rates));
        }
        for level in (0..SIDE.ilog2()).rev() {
            reading = reading.merge(shuffle_xor(reading, 1 << level));
        }
        if lane_1d() == 0 {
            p.readings.set(square, reading);
        }
    }
}

kernel! {
    /// Each warp reads a square: its lanes go down their columns, and are then merged in halves.
    pub const HEAT_GAUGE = heat_gauge(Params) => gauge;
}
