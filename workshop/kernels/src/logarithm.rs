//! An example of a function from `libm`, and of a kernel that can panic.

use kernels_gpu::neighbourhood::Neighbourhood;

kernels_gpu::neighbourhood_kernel!(logarithm => cell);

/// The natural logarithm.
#[inline(always)]
fn cell(around: &Neighbourhood<1>) -> f32 {
    assert!(around.centre() > 0.0, "{} has no logarithm", around.centre());
    libm::logf(around.centre())
}

#[test]
fn the_logarithm_of_one_is_zero() {
    assert_eq!(cell(&Neighbourhood::new([[1.0]], 1.0, 1.0)), 0.0);
}
