//! A kernel of your own. Try it with `cargo xtask kernel run NAME RASTER`.

use kernels_gpu::neighbourhood::Neighbourhood;

kernels_gpu::neighbourhood_kernel!(NAME => cell);

/// The result for one cell: here, its height above the mean of its four neighbours.
///
/// Ask for a `Neighbourhood<5>` or `<7>` to see further.
#[inline(always)]
fn cell(around: &Neighbourhood<3>) -> f32 {
    let sum = around.at(-1, 0) + around.at(1, 0) + around.at(0, -1) + around.at(0, 1);
    around.centre() - sum / 4.0
}

#[test]
fn a_peak_stands_above_its_neighbours() {
    let peak = [[0.0, 1.0, 0.0], [2.0, 9.0, 2.0], [0.0, 3.0, 0.0]];
    assert_eq!(cell(&Neighbourhood::new(peak, 30.0, 30.0)), 7.0);
}
