//! One step of one row of a strip, in `f32`.
//!
//! A lane of a vector owns a few cells that follow each other, as on the GPU, and a row holds each lane's first
//! cell, then each one's second, and so on. Most neighbours are then in vectors that are loaded anyway, and few
//! loads straddle a line of the cache. That is the dimension lifting of Henretty and others (CC 2011).

use std::ops::Range;

use bytemuck::Zeroable;
use kernels_gpu::heat::Role;
use kernels_gpu::heat::rule::{self, Cross, Rates};
use kernels_gpu::heat::tuning::{CPU_CHUNK, CPU_HALO, CPU_SPAN, CPU_STEPS, LANE_CELLS};

use crate::ops::heat::pace::Rule;
use crate::ops::heat::scaled::{self, Watch};
use crate::ops::heat::stream::{Place, Row, Stencil};

const LANES: usize = CPU_SPAN / LANE_CELLS;

type Cells = [f32; CPU_SPAN];
type Rows<'a> = [&'a Row<f32, CPU_SPAN>; 3];

pub(super) struct Single<'a> {
    pub rule: Rule<&'a [Rates]>,
    pub blank: f32,
    pub roles: &'a [Role],
}

/// The roles across a strip.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Roles {
    /// [`Role::neighbours`], unless the row is ordinary or frozen.
    neighbours: Cells,
    are_ordinary: bool,
    are_frozen: bool,
    /// Whether the row's last step had a subnormal result, as its next then will.
    is_cold: bool,
}

impl Stencil<CPU_SPAN> for Single<'_> {
    type Cell = f32;
    type Kept = Roles;
    const STEPS: usize = CPU_STEPS;
    const HALO: usize = CPU_HALO;
    const KEPT: usize = (CPU_STEPS + 1).next_power_of_two();

    #[inline(always)]
    fn blank(&self) -> f32 {
        self.blank
    }

    #[inline(always)]
    fn deinterleave(cells: &mut Cells) {
        let along = *cells;
        for lane in 0..LANES {
            for cell in 0..LANE_CELLS {
                cells[cell * LANES + lane] = along[lane * LANE_CELLS + cell];
            }
        }
    }

    #[inline(always)]
    fn interleave(cells: &mut Cells) {
        let apart = *cells;
        for lane in 0..LANES {
            for cell in 0..LANE_CELLS {
                cells[lane * LANE_CELLS + cell] = apart[cell * LANES + lane];
            }
        }
    }

    #[inline(always)]
    fn keep(&self, place: &Place, kept: &mut Roles) {
        let mut roles = [Role::MISSING; CPU_SPAN];
        place.read(self.roles, Role::MISSING, &mut roles);
        let (mut odd, mut any) = (0, 0);
        for role in &roles {
            (odd, any) = (odd | role.0 ^ Role::ORDINARY.0, any | role.0);
        }
        (kept.are_ordinary, kept.are_frozen, kept.is_cold) =
            (odd == 0, !Role(any).is_free(), false);
        if !kept.are_ordinary && !kept.are_frozen {
            for cell in 0..CPU_SPAN {
                kept.neighbours[cell] = roles[cell].neighbours();
            }
            Self::deinterleave(&mut kept.neighbours);
        }
    }

    #[inline(always)]
    fn step(&self, row: usize, kept: &mut [Roles], rows: Rows, out: &mut Cells) {
        let Roles { neighbours, are_ordinary, are_frozen, is_cold } = &mut kept[row % Self::KEPT];
        *is_cold = match self.rule {
            _ if *are_frozen => return *out = rows[1].1,
            Rule::Even(rate) if *are_ordinary => step_row(Ordinary(rate), rows, *is_cold, out),
            Rule::Even(rate) => step_row(Even(rate, neighbours), rows, *is_cold, out),
            Rule::Uneven(rates) => {
                let neighbours = if *are_ordinary { &[4.0; CPU_SPAN] } else { &*neighbours };
                step_row(Uneven(rates[row.min(rates.len() - 1)], neighbours), rows, *is_cold, out)
            }
        };
    }
}

/// The arithmetic for a cell of a row.
trait CellRule: Copy {
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32;
}

/// The even rule at this rate, where every cell is ordinary.
#[derive(Clone, Copy)]
struct Ordinary(f32);

/// The even rule at this rate, with so many neighbours.
#[derive(Clone, Copy)]
struct Even<'a>(f32, &'a Cells);

/// The uneven rule at these rates, with so many neighbours.
#[derive(Clone, Copy)]
struct Uneven<'a>(Rates, &'a Cells);

impl CellRule for Ordinary {
    #[inline(always)]
    fn apply(self, _: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::even(cross.centre, cross.around(), 4.0, self.0, weigh)
    }
}

impl CellRule for Even<'_> {
    #[inline(always)]
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        let rate = if_linked(self.1[cell], self.0);
        rule::even(cross.centre, cross.around(), self.1[cell], rate, weigh)
    }
}

impl CellRule for Uneven<'_> {
    #[inline(always)]
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::uneven(cross, self.0, if_linked(self.1[cell], 1.0), weigh)
    }
}

/// [`rule::if_linked`] without its care for NaN, which takes x86 two more instructions.
#[inline(always)]
fn if_linked(neighbours: f32, value: f32) -> f32 {
    if neighbours < value { neighbours } else { value }
}

/// Says whether a result is subnormal. The chunks in which one is are done again, exactly.
#[inline(always)]
fn step_row(rule: impl CellRule, rows: Rows, is_cold: bool, out: &mut Cells) -> bool {
    if !is_cold && !step_lanes::<false>(rule, rows, 0..LANES, out) {
        return false;
    }
    let mut is_cold = false;
    for chunk in 0..LANES / CPU_CHUNK {
        let lanes = chunk * CPU_CHUNK..(chunk + 1) * CPU_CHUNK;
        if step_lanes::<false>(rule, rows, lanes.clone(), out) {
            is_cold = true;
            step_lanes::<true>(rule, rows, lanes, out);
        }
    }
    is_cold
}

/// Steps some lanes, exactly or at full speed, and says whether they must be done again.
#[inline(always)]
fn step_lanes<const IS_EXACT: bool>(
    rule: impl CellRule,
    [above, here, below]: Rows,
    lanes: Range<usize>,
    out: &mut Cells,
) -> bool {
    // The outermost cells get strangers for neighbours, but they are in the margin.
    let ([before, after], mut alarm) = (here.beside(), 0);
    for lane in lanes {
        let mut watch = Watch::NEW;
        for cell in 0..LANE_CELLS {
            let at = cell * LANES + lane;
            let cross = Cross {
                centre: here.1[at],
                left: if cell == 0 { before[CPU_SPAN - LANES + lane] } else { here.1[at - LANES] },
                right: if cell + 1 == LANE_CELLS { after[lane] } else { here.1[at + LANES] },
                up: above.1[at],
                down: below.1[at],
            };
            out[at] = match IS_EXACT {
                true => rule.apply(at, cross, scaled::mul_add),
                false => rule.apply(at, cross, |a, b, c| watch.mul_add(a, b, c)),
            };
        }
        alarm |= watch.alarm();
    }
    alarm != 0
}
