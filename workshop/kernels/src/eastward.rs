//! An example of shuffles. A warp loads 32 cells of a row, one a lane, and each of the inner 30 lanes
//! takes its neighbours from the lanes beside it.

use kernels_gpu::Size;
use kernels_gpu::intrinsics::{thread, warp};
use kernels_gpu::neighbourhood::{Neighbourhood, Params, Tile};

kernels_gpu::neighbourhood_kernel!(eastward => cell, unsafe { body, TILE });

/// The rise for each metre along the row.
#[inline(always)]
fn cell(around: &Neighbourhood<3>) -> f32 {
    (around.at(1, 0) - around.at(-1, 0)) / (2.0 * around.cell_width())
}

const TILE: Tile = Tile::new(Size::new(30, 8), 8 * warp::WARP_SIZE, 0);

/// # Safety
/// The parameters are valid, and the launch has the shape of [`TILE`].
#[inline(always)]
unsafe fn body(p: Params) {
    let (left, top) = p.corner(TILE);
    let column = left + warp::lane_id() as isize - 1;
    let row = top + (thread::thread_idx_x() / warp::WARP_SIZE) as isize;
    // SAFETY: all 32 lanes shuffle, even those beyond the grid, and each cell has one inner lane.
    unsafe {
        let own = p.read(column, row);
        let cells = [warp::shuffle_up(own, 1), own, warp::shuffle_down(own, 1)];
        if (1..=30).contains(&warp::lane_id()) {
            p.compute(column, row, cell, |right, _| cells[(right + 1) as usize]);
        }
    }
}

#[test]
fn a_ramp_has_its_gradient() {
    assert_eq!(cell(&Neighbourhood::new([[0.0, 5.0, 10.0]; 3], 10.0, 30.0)), 0.5);
}
