//! Trigonometry from correctly rounded steps alone, so that both processors give the same bits.
//! Nothing here branches, so the CPU runs it on whole vectors.

use core::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use crate::math::Real;

/// An angle, as a point on the unit circle.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Angle {
    pub sin: f64,
    pub cos: f64,
}

/// The Taylor series in x² of cos x (`power` 0) or of sin x / x (`power` 1).
const fn sine_series(mut power: f64) -> [f64; 8] {
    let mut terms = [1.0; 8];
    let mut index = 1;
    while index < terms.len() {
        terms[index] = -terms[index - 1] / ((power + 1.0) * (power + 2.0));
        power += 2.0;
        index += 1;
    }
    terms
}

/// The Taylor series in x² of atan x / x, good to 1e-12 up to tan(π/8).
const ARCTANGENT_SERIES: [f64; 14] = {
    let mut terms = [0.0; 14];
    let mut index = 0;
    while index < terms.len() {
        terms[index] = if index % 2 == 0 { 1.0 } else { -1.0 } / (2 * index + 1) as f64;
        index += 1;
    }
    terms
};

#[inline(always)]
fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    let mut sum = terms[N - 1];
    for index in (0..N - 1).rev() {
        sum = Real::mul_add(sum, x, terms[index]);
    }
    sum
}

impl Angle {
    /// Exact at multiples of 90°.
    #[inline(always)]
    pub fn from_degrees(degrees: f64) -> Self {
        /// Adding this leaves the nearest whole number in the lowest bits.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let quarters = Real::mul_add(degrees, 1.0 / 90.0, ROUNDER);
        let rest = Real::mul_add(quarters - ROUNDER, -90.0, degrees).to_radians();
        let sin = polynomial(const { sine_series(1.0) }, rest * rest) * rest;
        let cos = polynomial(const { sine_series(0.0) }, rest * rest);
        let (sin, cos) = if quarters.to_bits() & 1 == 0 { (sin, cos) } else { (cos, -sin) };
        if quarters.to_bits() & 2 == 0 { Self { sin, cos } } else { Self { sin: -sin, cos: -cos } }
    }

    /// The direction of (x, y), which is not zero.
    #[inline(always)]
    pub fn towards(y: f64, x: f64) -> Self {
        let scale = 1.0 / Real::sqrt(Real::mul_add(x, x, y * y));
        Self { sin: y * scale, cos: x * scale }
    }

    /// The angle in [0°, 180°] that has this [`span`](Self::span_of).
    #[inline(always)]
    pub fn from_span(span: f64) -> Self {
        let sin = Real::sqrt((span * Real::mul_add(span, -0.25, 1.0)).abs());
        Self { sin, cos: Real::mul_add(span, -0.5, 1.0) }
    }

    /// An angle's span: the square of its chord on the unit circle. Unlike the cosine, it stays
    /// precise for small angles.
    #[inline(always)]
    pub fn span_of(degrees: f64) -> f64 {
        let chord = 2.0 * Self::from_degrees(0.5 * degrees).sin;
        chord * chord
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            sin: Real::mul_add(self.sin, other.cos, self.cos * other.sin),
            cos: Real::mul_add(self.cos, other.cos, -self.sin * other.sin),
        }
    }
}

/// The angle of (x, y) in [0, π], for y ≥ 0. It is 0 at the origin.
#[inline(always)]
pub fn half_turn(y: f64, x: f64) -> f64 {
    let steep = y > x.abs();
    let (small, large) = if steep { (x.abs(), y) } else { (y, x.abs()) };
    let (base, rise, run) = match small > (SQRT_2 - 1.0) * large {
        true => (FRAC_PI_4, small - large, small + large),
        false => (0.0, small, large + f64::MIN_POSITIVE),
    };
    let tangent = rise / run;
    let octant = Real::mul_add(polynomial(ARCTANGENT_SERIES, tangent * tangent), tangent, base);
    let quadrant = if steep { FRAC_PI_2 - octant } else { octant };
    if x < 0.0 { PI - quadrant } else { quadrant }
}

/// The compass bearing of a step, in degrees in [0, 360).
#[inline(always)]
pub fn bearing(east: f64, north: f64) -> f32 {
    let degrees = half_turn(east.abs(), north).to_degrees();
    let degrees = if east < 0.0 { 360.0 - degrees } else { degrees } as f32;
    if degrees < 360.0 { degrees } else { 0.0 }
}
