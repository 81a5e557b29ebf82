//! One step of one row of a strip.

use kernels_gpu::heat::Role;
use kernels_gpu::heat::rule::{self, Cross, Rates};
use kernels_gpu::heat::tuning::{CPU_CHUNK, CPU_SPAN};

use crate::ops::heat::pace::Rule;
use crate::ops::heat::scaled::{self, Watch};

/// Cells on either side of a row, so that its ends have neighbours to read: one cache line.
const PAD: usize = 16;

type Chunk = [f32; CPU_CHUNK];

/// The temperatures across a strip.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Row([f32; PAD + CPU_SPAN + PAD]);

impl Row {
    pub const ZERO: Self = Self([0.0; _]);

    #[inline(always)]
    pub fn cells(&mut self) -> &mut [f32] {
        &mut self.0[PAD..][..CPU_SPAN]
    }

    /// The chunks of this row, moved `shift` cells to the right.
    #[inline(always)]
    fn chunks(&self, shift: isize) -> &[Chunk] {
        self.0[PAD.wrapping_add_signed(shift)..][..CPU_SPAN].as_chunks().0
    }
}

/// What the cells of a chunk have in common.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ordinary,
    /// None is free.
    Frozen,
    Mixed,
}

/// The roles across a strip.
#[derive(Clone, Copy)]
pub(super) struct Roles {
    pub cells: [Role; CPU_SPAN],
    kinds: [Kind; CPU_SPAN / CPU_CHUNK],
}

impl Roles {
    pub const MISSING: Self = Self { cells: [Role::MISSING; _], kinds: [Kind::Frozen; _] };

    /// To be called when the cells have changed.
    #[inline(always)]
    pub fn classify(&mut self) {
        for (kind, chunk) in self.kinds.iter_mut().zip(self.cells.as_chunks::<CPU_CHUNK>().0) {
            let mut ordinary = true;
            let mut frozen = true;
            for role in chunk {
                ordinary &= *role == Role::ORDINARY;
                frozen &= !role.is_free();
            }
            *kind = match (ordinary, frozen) {
                (true, _) => Kind::Ordinary,
                (_, true) => Kind::Frozen,
                _ => Kind::Mixed,
            };
        }
    }
}

/// The arithmetic for a cell of a chunk.
trait CellRule: Copy {
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32;
}

/// The even rule at this rate, where every cell is ordinary.
#[derive(Clone, Copy)]
struct Ordinary(f32);

/// The even rule at this rate.
#[derive(Clone, Copy)]
struct Even<'a>(f32, &'a [Role; CPU_CHUNK]);

/// The uneven rule at these rates.
#[derive(Clone, Copy)]
struct Uneven<'a>(Rates, &'a [Role; CPU_CHUNK]);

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
            rule::if_linked(neighbours, self.0),
            weigh,
        )
    }
}

impl CellRule for Uneven<'_> {
    #[inline(always)]
    fn apply(self, cell: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::uneven(cross, self.0, rule::if_linked(self.1[cell].neighbours(), 1.0), weigh)
    }
}

/// Puts the middle one of three rows, a step later, in `out`.
#[inline(always)]
pub(super) fn step(
    rule: Rule<Rates>,
    roles: &Roles,
    above: &Row,
    here: &Row,
    below: &Row,
    out: &mut Row,
) {
    for chunk in 0..CPU_SPAN / CPU_CHUNK {
        let around =
            [here.chunks(0), here.chunks(-1), here.chunks(1), above.chunks(0), below.chunks(0)];
        let cross = around.map(|chunks| &chunks[chunk]);
        let roles_here = &roles.cells.as_chunks().0[chunk];
        let out = &mut out.cells().as_chunks_mut().0[chunk];
        match (roles.kinds[chunk], rule) {
            (Kind::Ordinary, Rule::Even(rate)) => step_chunk(Ordinary(rate), cross, out),
            (Kind::Frozen, _) => *out = *cross[0],
            (_, Rule::Even(rate)) => step_chunk(Even(rate, roles_here), cross, out),
            (_, Rule::Uneven(rates)) => step_chunk(Uneven(rates, roles_here), cross, out),
        }
    }
}

/// A chunk in which a result is subnormal is done again, exactly.
#[inline(always)]
fn step_chunk(rule: impl CellRule, [centre, left, right, up, down]: [&Chunk; 5], out: &mut Chunk) {
    let cross = |i: usize| Cross {
        centre: centre[i],
        left: left[i],
        right: right[i],
        up: up[i],
        down: down[i],
    };
    let mut watch = Watch::NEW;
    for cell in 0..CPU_CHUNK {
        out[cell] = rule.apply(cell, cross(cell), |a, b, c| watch.mul_add(a, b, c));
    }
    if watch.saw_subnormal() {
        std::hint::cold_path();
        for cell in 0..CPU_CHUNK {
            out[cell] = rule.apply(cell, cross(cell), scaled::mul_add);
        }
    }
}
