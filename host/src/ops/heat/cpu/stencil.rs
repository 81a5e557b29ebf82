//! One step of one row of a strip, in `f32`.
//!
//! A lane of a vector owns a few cells that follow each other, as on the GPU, and a row holds each lane's first
//! cell, then each one's second, and so on. Most neighbours are then in vectors that are loaded anyway, and few
//! loads straddle a line of the cache. That is the dimension lifting of Henretty and others (CC 2011).

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Zeroable;
use glam::Mat4;
use kernels_gpu::heat::Role;
use kernels_gpu::heat::rule::{self, Cross, Rates};
use kernels_gpu::heat::tuning::{CPU_CHUNK, CPU_HALO, CPU_SPAN, CPU_STEPS, LANE_CELLS};

use crate::ops::heat::pace::Rule;
use crate::ops::heat::scaled::{self, Coarse, Watch};
use crate::ops::heat::stream::{Place, Row, Stencil};

const LANES: usize = CPU_SPAN / LANE_CELLS;

type Cells = [f32; CPU_SPAN];
type Rows<'a> = [&'a Row<f32, CPU_SPAN>; 3];

pub(super) struct Single<'a> {
    rule: Rule<&'a [Rates]>,
    blank: f32,
    roles: &'a [Role],
    coarse: Option<Coarse>,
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
    /// How many rows, from this one down, are within a trip's steps of cells that are not [`Coarse`].
    watched: usize,
}

/// Where a step looks for subnormal results.
#[derive(Clone, Copy)]
enum Care {
    None,
    /// In the whole row, and then, if that has one, chunk by chunk.
    Row,
    Chunks,
}

impl<'a> Single<'a> {
    pub fn new(rule: Rule<&'a [Rates]>, blank: f32, roles: &'a [Role]) -> Self {
        let coarse = match rule {
            Rule::Even(rate) => Some(Coarse::for_steps(rate, CPU_STEPS)),
            Rule::Uneven(_) => None,
        };
        Self { rule, blank, roles, coarse }
    }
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

    /// Four lanes at a time. The compiler would shuffle across whole vectors, which is slower with AVX2.
    #[inline(always)]
    fn deinterleave(along: &Cells, apart: &mut Cells) {
        for (index, square) in along.as_chunks().0.iter().enumerate() {
            let turned = Mat4::from_cols_array(square).transpose();
            for cell in 0..LANE_CELLS {
                turned.col(cell).write_to_slice(&mut apart[cell * LANES + 4 * index..]);
            }
        }
    }

    #[inline(always)]
    fn interleave(apart: &Cells, along: &mut [f32]) {
        let (lanes, rest) = along.as_chunks_mut::<LANE_CELLS>();
        let (first, count) = (CPU_HALO / LANE_CELLS, lanes.len());
        for (lane, cells) in (first..LANES).zip(lanes) {
            *cells = from_fn(|cell| apart[cell * LANES + lane]);
        }
        for (cell, out) in rest.iter_mut().enumerate() {
            *out = apart[cell * LANES + first + count];
        }
    }

    #[inline(always)]
    fn keep(&self, place: &Place, cells: &Cells, kept: &mut [Roles]) {
        let [above, here] = [place.row.wrapping_sub(1), place.row].map(|row| row % Self::KEPT);
        match self.coarse.is_some_and(|coarse| coarse.admits(cells)) {
            true => kept[here].watched = kept[above].watched.saturating_sub(1),
            false => kept.iter_mut().for_each(|row| row.watched = CPU_STEPS + 1),
        }

        let (kept, mut spare) = (&mut kept[here], [Role::MISSING; CPU_SPAN]);
        let roles = place.read(self.roles, Role::MISSING, &mut spare);
        let (mut odd, mut any) = (0, 0);
        for role in roles {
            (odd, any) = (odd | role.0 ^ Role::ORDINARY.0, any | role.0);
        }
        (kept.are_ordinary, kept.are_frozen, kept.is_cold) =
            (odd == 0, !Role(any).is_free(), false);
        if !kept.are_ordinary && !kept.are_frozen {
            let words: &[[u8; LANE_CELLS]] = bytemuck::cast_slice(roles);
            for lane in 0..LANES {
                for cell in 0..LANE_CELLS {
                    kept.neighbours[cell * LANES + lane] =
                        Role::neighbours_in(u32::from_le_bytes(words[lane]), cell);
                }
            }
        }
    }

    #[inline(always)]
    fn step(&self, row: usize, kept: &mut [Roles], rows: Rows, out: &mut Cells) {
        let Roles { neighbours, are_ordinary, are_frozen, is_cold, watched } =
            &mut kept[row % Self::KEPT];
        let care = match (*watched, *is_cold) {
            (0, _) => Care::None,
            (_, false) => Care::Row,
            (_, true) => Care::Chunks,
        };
        *is_cold = match self.rule {
            _ if *are_frozen => return *out = rows[1].1,
            Rule::Even(rate) if *are_ordinary => step_row(Ordinary(rate), rows, care, out),
            Rule::Even(rate) => step_row(Even(rate, neighbours), rows, care, out),
            Rule::Uneven(rates) => {
                let neighbours = if *are_ordinary { &[4.0; CPU_SPAN] } else { &*neighbours };
                step_row(Uneven(rates[row.min(rates.len() - 1)], neighbours), rows, care, out)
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
fn step_row(rule: impl CellRule, rows: Rows, care: Care, out: &mut Cells) -> bool {
    match care {
        Care::None => {
            // The compiler drops the watch along with its answer.
            step_lanes::<false>(rule, rows, 0..LANES, out);
            return false;
        }
        Care::Row if !step_lanes::<false>(rule, rows, 0..LANES, out) => return false,
        _ => {}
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
