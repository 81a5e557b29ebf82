//! An example of `neighbourhood_kernel!`: slope by Horn's method.

use kernels_gpu::neighbourhood::Neighbourhood;

kernels_gpu::neighbourhood_kernel!(horn => cell);

/// The ground's angle to the horizontal, in degrees.
#[inline(always)]
fn cell(around: &Neighbourhood<3>) -> f32 {
    use kernels_gpu::math::{Real, atan2};

    let across = |down| around.at(1, down) - around.at(-1, down);
    let along = |right| around.at(right, 1) - around.at(right, -1);
    let (width, height) = (around.cell_width(), around.cell_height());
    // Both gradients are put over one denominator, so the only division is the arctangent's.
    let east = (across(-1) + 2.0 * across(0) + across(1)) * height;
    let south = (along(-1) + 2.0 * along(0) + along(1)) * width;
    atan2(Real::sqrt(east * east + south * south), 8.0 * width * height).to_degrees()
}

#[test]
fn one_up_for_one_along_is_45_degrees() {
    let ramp = Neighbourhood::new([[0.0, 10.0, 20.0]; 3], 10.0, 30.0);
    assert!((cell(&ramp) - 45.0).abs() < 1e-4);
}
