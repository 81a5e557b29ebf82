//! One step of one row of a strip, in `f32`.

use std::ops::Range;

use bytemuck::Zeroable;
use kernels_gpu::heat::Role;
use kernels_gpu::heat::rule::{self, Cross, Rates};
use kernels_gpu::heat::tuning::{CPU_CHUNK, CPU_HALO, CPU_SPAN, CPU_STEPS};

use crate::ops::heat::pace::Rule;
use crate::ops::heat::scaled::{self, Watch};
use crate::ops::heat::stream::{Place, Row, Stencil};

type Cells = [f32; CPU_SPAN];

pub(super) struct Single<'a> {
    pub rule: Rule<&'a [Rates]>,
    pub blank: f32,
    pub roles: &'a [Role],
}

/// The roles across a strip.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Roles {
    cells: [Role; CPU_SPAN],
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
    fn keep(&self, place: &Place, roles: &mut Roles) {
        place.read(self.roles, Role::MISSING, &mut roles.cells);
        let (mut odd, mut any) = (0, 0);
        for role in &roles.cells {
            (odd, any) = (odd | role.0 ^ Role::ORDINARY.0, any | role.0);
        }
        (roles.are_ordinary, roles.are_frozen, roles.is_cold) =
            (odd == 0, !Role(any).is_free(), false);
    }

    #[inline(always)]
    fn step(
        &self,
        row: usize,
        kept: &mut [Roles],
        [above, here, below]: [&Row<f32, CPU_SPAN>; 3],
        out: &mut Cells,
    ) {
        let Roles { cells: roles, are_ordinary, are_frozen, is_cold } = &mut kept[row % Self::KEPT];
        let [left, right] = here.beside();
        let cross = [&here.1, left, right, &above.1, &below.1];
        *is_cold = match self.rule {
            _ if *are_frozen => return *out = here.1,
            Rule::Even(rate) if *are_ordinary => step_row(Ordinary(rate), cross, *is_cold, out),
            Rule::Even(rate) => step_row(Even(rate, roles), cross, *is_cold, out),
            Rule::Uneven(rates) => {
                step_row(Uneven(rates[row.min(rates.len() - 1)], roles), cross, *is_cold, out)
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

/// The even rule at this rate.
#[derive(Clone, Copy)]
struct Even<'a>(f32, &'a [Role; CPU_SPAN]);

/// The uneven rule at these rates.
#[derive(Clone, Copy)]
struct Uneven<'a>(Rates, &'a [Role; CPU_SPAN]);

impl CellRule for Ordinary {
    #[inline(always)]
    fn apply(self, _: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::even(cross.centre, cross.around(), 4.0, self.0, weigh)
    }
}

impl CellRule for Even<'_> {
    #[inline(always)]
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        let neighbours = self.1[cell].neighbours();
        rule::even(
            cross.centre,
            cross.around(),
            neighbours,
            if neighbours == 0.0 { 0.0 } else { self.0 },
            weigh,
        )
    }
}

impl CellRule for Uneven<'_> {
    #[inline(always)]
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::uneven(cross, self.0, if self.1[cell].neighbours() == 0.0 { 0.0 } else { 1.0 }, weigh)
    }
}

/// Says whether a result is subnormal. The chunks in which one is are done again, exactly.
#[inline(always)]
fn step_row(rule: impl CellRule, cross: [&Cells; 5], is_cold: bool, out: &mut Cells) -> bool {
    if !is_cold && !watched(rule, cross, 0..CPU_SPAN, out) {
        return false;
    }
    let mut is_cold = false;
    for chunk in 0..CPU_SPAN / CPU_CHUNK {
        let cells = chunk * CPU_CHUNK..(chunk + 1) * CPU_CHUNK;
        if watched(rule, cross, cells.clone(), out) {
            is_cold = true;
            for cell in cells {
                out[cell] = rule.apply(cell, cross_at(cross, cell), scaled::mul_add);
            }
        }
    }
    is_cold
}

/// Steps some cells at full speed, and says whether a result is subnormal.
#[inline(always)]
fn watched(rule: impl CellRule, cross: [&Cells; 5], cells: Range<usize>, out: &mut Cells) -> bool {
    let mut watch = Watch::NEW;
    for cell in cells {
        out[cell] = rule.apply(cell, cross_at(cross, cell), |a, b, c| watch.mul_add(a, b, c));
    }
    watch.saw_subnormal()
}

#[inline(always)]
fn cross_at([centre, left, right, up, down]: [&Cells; 5], at: usize) -> Cross {
    Cross { centre: centre[at], left: left[at], right: right[at], up: up[at], down: down[at] }
}
