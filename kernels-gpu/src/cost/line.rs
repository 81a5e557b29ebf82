//! The cost of a straight line between two cells' centres, through each cell that it crosses.

use super::{Effort, Ground, UNREACHED};
use crate::math::Real;

/// How far lines reach, in the longer sides of a cell. Beyond that, interpolating a front loses under 1%.
pub const REACH: f64 = 8.0;
/// The most columns or rows that this may come to.
pub const MOST_REACH: u32 = 16;

/// `ground` and `steps` take places relative to its start. Two barriers that touch at a corner stop it.
#[inline(always)]
pub(super) fn line(
    effort: Effort,
    [right, down]: [isize; 2],
    enough: f64,
    ground: impl Fn([isize; 2]) -> Ground,
    steps: impl Fn(isize) -> [[f32; 2]; 2],
) -> f64 {
    let is_steep = down.abs() > right.abs();
    let (long, short) = (right.abs().max(down.abs()) as u32, right.abs().min(down.abs()) as u32);
    let place = |along: u32, aside: u32| {
        let [columns, rows] = if is_steep { [aside, along] } else { [along, aside] };
        [columns as isize * right.signum(), rows as isize * down.signum()]
    };
    // Where it crosses a line of centres, between the two that are there, or at the nearer if the other has none.
    let height = |along: u32| {
        let (aside, share) = (along * short / long, (along * short % long) as f32 / long as f32);
        let (near, far) =
            (ground(place(along, aside)), ground(place(along, aside + u32::from(share > 0.0))));
        match (near.is_barrier(), far.is_barrier()) {
            (false, false) => near.height + share * (far.height - near.height),
            (true, _) => far.height,
            (_, true) => near.height,
        }
    };

    let (mut total, mut rise) = (0.0, 0.0);
    // Each half of a step lies in one line of cells, and may cross into the next cell aside. Places aside count in
    // halves of a `long`th, from the first cell's edge.
    for half in 0..2 * long {
        let (along, start) = (half.div_ceil(2), half * short + long);
        let (first, into) = (start / (2 * long), start % (2 * long));
        if half % 2 == 1
            && into == 0
            && ground(place(along - 1, first)).is_barrier()
            && ground(place(along, first - 1)).is_barrier()
        {
            return UNREACHED;
        }
        let beyond = (into + short).saturating_sub(2 * long);
        let (own, next) =
            (ground(place(along, first)), ground(place(along, first + u32::from(beyond > 0))));
        if own.is_barrier() | next.is_barrier() {
            return UNREACHED;
        }
        if half % 2 == 0 && effort != Effort::Level {
            rise = 0.5 * (height(along + 1) - height(along));
        }
        let [by_column, by_row] = steps(place(along, first)[1]);
        let (columns, rows) = (right as f32 / (2 * long) as f32, down as f32 / (2 * long) as f32);
        let (east, north) =
            (columns * by_column[0] + rows * by_row[0], columns * by_column[1] + rows * by_row[1]);
        let share = beyond as f32 / short.max(1) as f32;
        let friction = (1.0 - share) * own.friction + share * next.friction;
        total += f64::from(effort.of(Real::sqrt(east * east + north * north), rise) * friction);
        if total >= enough || total.is_nan() {
            return UNREACHED;
        }
    }
    // Above a source's own cost, even through no friction.
    super::above(total, 0.0)
}
