//! An example of shared memory. A block loads its tile and the rim round it once, and then every
//! thread reads its neighbours from there.

use kernels_gpu::Size;
use kernels_gpu::intrinsics::{shared, thread};
use kernels_gpu::neighbourhood::{Neighbourhood, Params, Tile};

kernels_gpu::neighbourhood_kernel!(relief => cell, unsafe { body, TILE });

/// The height from the lowest of 5 × 5 cells to the highest.
#[inline(always)]
fn cell(around: &Neighbourhood<5>) -> f32 {
    let (mut lowest, mut highest) = (around.centre(), around.centre());
    for down in -RIM..RIM + 1 {
        for right in -RIM..RIM + 1 {
            lowest = lowest.min(around.at(right, down));
            highest = highest.max(around.at(right, down));
        }
    }
    (highest - lowest).abs()
}

const RIM: isize = 2;
const SIDE: isize = 32;
const PADDED: isize = SIDE + 2 * RIM;
const TILE: Tile = Tile::new(
    Size::new(SIDE as usize, SIDE as usize),
    256,
    (PADDED * PADDED) as usize * size_of::<f32>(),
);

/// # Safety
/// The parameters are valid, and the launch has the shape of [`TILE`].
#[inline(always)]
unsafe fn body(p: Params) {
    let (left, top) = p.corner(TILE);
    let staged = shared::dynamic_shared_mem::<f32>();
    let my_share = |count| (thread::thread_idx_x() as isize..count).step_by(TILE.threads as usize);

    for index in my_share(PADDED * PADDED) {
        let (x, y) = (index % PADDED - RIM, index / PADDED - RIM);
        // SAFETY: the element is within `shared_bytes`, and only this thread writes it.
        unsafe { staged.set(index as usize, p.read(left + x, top + y)) };
    }
    // SAFETY: no thread has returned or branched away.
    unsafe { thread::sync_threads() };
    for index in my_share(SIDE * SIDE) {
        let (x, y) = (index % SIDE, index / SIDE);
        let place = |right, down| ((y + RIM + down) * PADDED + x + RIM + right) as usize;
        // SAFETY: every write came before the barrier, and the cell is this thread's alone.
        unsafe { p.compute(left + x, top + y, cell, |right, down| staged.get(place(right, down))) };
    }
}

#[test]
fn missing_cells_do_not_count() {
    let mut cells = [[10.0; 5]; 5];
    (cells[0][0], cells[4][1], cells[2][3]) = (3.0, 14.0, f32::NAN);
    assert_eq!(cell(&Neighbourhood::new(cells, 1.0, 1.0)), 11.0);
}
