//! Float functions that `core` lacks, and that give the same bits on both processors.

/// Correctly rounded functions of `f32` and `f64`.
///
/// On the CPU the inherent methods of the same names exist too, so call these as `Real::sqrt(x)`.
pub trait Real: Copy {
    /// The square root.
    fn sqrt(self) -> Self;
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;
    /// The greatest whole number that is not above `self`.
    fn floor(self) -> Self;
    /// The nearest whole number, or the even one of two.
    fn round_ties_even(self) -> Self;
}

macro_rules! real {
    ($($float:ident),*) => {$(
        impl Real for $float {
            real!(@ $float sqrt());
            real!(@ $float mul_add(a, b));
            real!(@ $float floor());
            real!(@ $float round_ties_even());
        }
    )*};
    (@ $float:ident $name:ident($($argument:ident),*)) => {
        #[inline(always)]
        fn $name(self, $($argument: Self),*) -> Self {
            #[cfg(target_os = "cuda")]
            return core::$float::math::$name(self, $($argument),*);
            #[cfg(not(target_os = "cuda"))]
            return $float::$name(self, $($argument),*);
        }
    };
}

real!(f32, f64);

/// The angle of the point (`x`, `y`) in radians, from -π to π, to 3e-7 of its size.
///
/// It has no branches, and 0 for the origin. It is NaN if either is NaN, or both are infinite.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    use core::f32::consts::{FRAC_PI_2, PI};
    /// A minimax fit of atan(t) / t on [0, 1], as a polynomial in t², highest power first.
    const TERMS: [f32; 8] = [
        -0.0048225196,
        0.024734017,
        -0.06020307,
        0.09968469,
        -0.14041327,
        0.19974214,
        -0.33332393,
        1.0,
    ];

    let is_steep = y.abs() > x.abs();
    let (small, large) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let tangent = small / if large == 0.0 { 1.0 } else { large };
    let mut series = TERMS[0];
    for index in 1..TERMS.len() {
        series = Real::mul_add(series, tangent * tangent, TERMS[index]);
    }
    let quadrant = if is_steep { FRAC_PI_2 - series * tangent } else { series * tangent };
    if x < 0.0 { PI - quadrant } else { quadrant }.copysign(y)
}

#[test]
fn atan2_is_close_all_round_the_circle() {
    for step in -50_000..=50_000 {
        let (y, x) = (step as f32 * 6.283e-5).sin_cos();
        let exact = f64::from(y).atan2(x.into());
        assert!((f64::from(atan2(y, x)) - exact).abs() <= 3e-7 * exact.abs(), "({x}, {y})");
    }
    assert_eq!(atan2(0.0, 0.0), 0.0);
    assert!(atan2(f32::NAN, 0.0).is_nan() && atan2(1.0, f32::NAN).is_nan());
}
