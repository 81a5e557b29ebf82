//! One step, as a warp makes it on its way down a column of rows.

use core::array::from_fn;

use super::materials;
use super::rule::{self, Rates};
use super::tuning::LANE_CELLS;
use crate::intrinsics::warp::{shuffle_down, shuffle_up};
use crate::math::Real;

/// A lane's cells in one row.
pub type Cells = [f32; LANE_CELLS];

/// A lane's part of the row that is about to be stepped.
#[derive(Clone, Copy, Default)]
pub struct Sweep {
    centre: Cells,
    /// What the row above has worked out for it. That depends on the rule.
    behind: Cells,
}

impl Sweep {
    /// A sweep of the even rule that steps `centre` first.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    #[inline(always)]
    pub unsafe fn starting(above: Cells, centre: Cells) -> Self {
        // SAFETY: by this function's contract.
        let left = with_first(unsafe { shuffle_up(centre[LANE_CELLS - 1], 1) }, centre);
        Self { centre, behind: from_fn(|cell| left[cell] + above[cell]) }
    }

    /// Takes the next row, and returns the one before it, a step later. The warp's outermost cells
    /// are meaningless, as are the first two rows out of a default sweep.
    ///
    /// This is the even rule. The right and lower neighbours of one cell are the upper and left neighbours of the
    /// next on its diagonal. Their sum is made once and kept, so a cell costs two additions and two multiply-adds.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    #[inline(always)]
    pub unsafe fn push(&mut self, below: Cells, neighbours: Cells, rates: Cells) -> Cells {
        let Self { centre, behind } = *self;
        // SAFETY: by this function's contract.
        let right = with_last(centre, unsafe { shuffle_down(centre[0], 1) });
        let ahead: Cells = from_fn(|cell| right[cell] + below[cell]);
        // SAFETY: as above.
        let before = unsafe { shuffle_up(ahead[LANE_CELLS - 1], 1) };
        *self = Self { centre: below, behind: with_first(before, ahead) };
        from_fn(|cell| {
            let around = behind[cell] + ahead[cell];
            rule::even(centre[cell], around, neighbours[cell], rates[cell], Real::mul_add)
        })
    }

    /// As [`push`](Self::push), for the uneven rule, in which two cells share the rise between them. With no
    /// `freedom`, the cells are ordinary.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    #[inline(always)]
    pub unsafe fn push_uneven(
        &mut self,
        below: Cells,
        rates: Rates,
        freedom: Option<Cells>,
    ) -> Cells {
        let rise =
            |from: f32, to: f32| if freedom.is_some() { rule::rise(from, to) } else { to - from };
        let (centre, freedom) = (self.centre, freedom.unwrap_or([1.0; LANE_CELLS]));
        // SAFETY: by this function's contract.
        let sides = unsafe {
            self.share(below, |_, from, to| rise(from, to), |_, from, to| rise(from, to))
        };
        from_fn(|cell| rule::risen(centre[cell], sides[cell], rates, freedom[cell], Real::mul_add))
    }

    /// Likewise among materials, where they share the heat that crosses their face.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    #[inline(always)]
    pub unsafe fn push_among(
        &mut self,
        below: Cells,
        across: Cells,
        down: Cells,
        warming: Cells,
    ) -> Cells {
        let through =
            |faces: Cells| move |cell: usize, from: f32, to: f32| faces[cell] * (to - from);
        let centre = self.centre;
        // SAFETY: by this function's contract.
        let sides = unsafe { self.share(below, through(across), through(down)) };
        from_fn(|cell| materials::rule::warmed(centre[cell], sides[cell], warming[cell]))
    }

    /// Moves on a row. For each cell of the row that it leaves, gives a number for its left, right, upper and
    /// lower side. Each comes from the index of the cell before that side, and the temperatures before and after it.
    ///
    /// # Safety
    /// All 32 lanes reach this call together.
    #[inline(always)]
    unsafe fn share(
        &mut self,
        below: Cells,
        across: impl Fn(usize, f32, f32) -> f32,
        down: impl Fn(usize, f32, f32) -> f32,
    ) -> [[f32; 4]; LANE_CELLS] {
        let Self { centre, behind: upper } = *self;
        // SAFETY: by this function's contract.
        let beside = with_last(centre, unsafe { shuffle_down(centre[0], 1) });
        let right: Cells = from_fn(|cell| across(cell, centre[cell], beside[cell]));
        // SAFETY: as above.
        let left = with_first(unsafe { shuffle_up(right[LANE_CELLS - 1], 1) }, right);
        let lower: Cells = from_fn(|cell| down(cell, centre[cell], below[cell]));
        *self = Self { centre: below, behind: lower };
        from_fn(|cell| [left[cell], right[cell], upper[cell], lower[cell]])
    }
}

/// `cells` moved one place to the right, behind `first`.
#[inline(always)]
pub fn with_first<F: Copy>(first: F, cells: [F; LANE_CELLS]) -> [F; LANE_CELLS] {
    [first, cells[0], cells[1], cells[2]]
}

/// `cells` moved one place to the left, before `last`.
#[inline(always)]
pub fn with_last<F: Copy>(cells: [F; LANE_CELLS], last: F) -> [F; LANE_CELLS] {
    [cells[1], cells[2], cells[3], last]
}
