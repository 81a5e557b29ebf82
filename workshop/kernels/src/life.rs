//! An example of a kernel to repeat, with `--steps`.

use kernels_gpu::Around;

kernels_gpu::cell_kernel! {
    /// A generation of Conway's Life. Cells that are not 0 are alive, and nothing lives beyond the edge.
    pub fn life(cells: Around<u8, 3>) -> u8 {
        let alive = |right, down| u8::from(cells.get(right, down).is_some_and(|cell| cell != 0));
        let row = |down| alive(-1, down) + alive(0, down) + alive(1, down);
        let all = row(-1) + row(0) + row(1);
        u8::from(all == 3 || (all == 4 && cells.centre() != 0))
    }
}
