//! One step of one row of a strip.

use kernels_gpu::heat::Role;
use kernels_gpu::heat::rule::{self, Cross, Rates};
use kernels_gpu::heat::tuning::{CPU_CHUNK, CPU_SPAN};

use crate::ops::heat::scaled::{self, Watch};

/// Cells on either side of a row, so that its ends have neighbours to read: one cache line.
const PAD: usize = 16;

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
}

/// The rule for the cells of one row.
pub(super) trait RowRule: Copy {
    fn apply(self, column: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32;
}

/// The even rule at this rate, where every cell is ordinary.
#[derive(Clone, Copy)]
pub(super) struct Ordinary(pub f32);

/// The even rule at this rate.
#[derive(Clone, Copy)]
pub(super) struct Even<'a>(pub f32, pub &'a [Role; CPU_SPAN]);

/// The uneven rule at these rates.
#[derive(Clone, Copy)]
pub(super) struct Uneven<'a>(pub Rates, pub &'a [Role; CPU_SPAN]);

impl RowRule for Ordinary {
    #[inline(always)]
    fn apply(self, _: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::even(cross.centre, cross.around(), 4.0, self.0, weigh)
    }
}

impl RowRule for Even<'_> {
    #[inline(always)]
    fn apply(self, column: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        let role = self.1[column];
        rule::even(cross.centre, cross.around(), role.neighbours(), role.if_free(self.0), weigh)
    }
}

impl RowRule for Uneven<'_> {
    #[inline(always)]
    fn apply(self, column: usize, cross: Cross, weigh: impl FnMut(f32, f32, f32) -> f32) -> f32 {
        rule::uneven(cross, self.0, self.1[column].if_free(1.0), weigh)
    }
}

/// Puts the middle one of three rows, a step later, in `out`, as far as the chunk that holds cell
/// `width`. A chunk in which a result is subnormal is done again, exactly.
#[inline(always)]
pub(super) fn step(rule: impl RowRule, rows: [&Row; 3], width: usize, out: &mut Row) {
    let [above, here, below] = rows;
    let cross = |column: usize| {
        let at = PAD + column;
        let (left, centre, right) = (here.0[at - 1], here.0[at], here.0[at + 1]);
        Cross { centre, left, right, up: above.0[at], down: below.0[at] }
    };
    for chunk in 0..width.min(CPU_SPAN).div_ceil(CPU_CHUNK) {
        let first = chunk * CPU_CHUNK;
        let mut watch = Watch::NEW;
        for column in first..first + CPU_CHUNK {
            out.0[PAD + column] =
                rule.apply(column, cross(column), |a, b, c| watch.mul_add(a, b, c));
        }
        if watch.saw_subnormal() {
            for column in first..first + CPU_CHUNK {
                out.0[PAD + column] = rule.apply(column, cross(column), scaled::mul_add);
            }
        }
    }
}
