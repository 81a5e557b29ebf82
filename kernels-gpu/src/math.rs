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
