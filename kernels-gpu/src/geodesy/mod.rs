//! Distances along an ellipsoid of revolution, for `distance` and `proximity`.
//!
//! Lengths are in equatorial radii until they are returned. Latitudes are *reduced*: a point at reduced
//! latitude β lies cos β from the axis and (1 − f) sin β above the equator's plane.

mod angle;
mod geodesic;

pub use self::angle::{Angle, bearing};
use crate::math::Real;

/// Terms of the polynomials that stand in for a geodesic's integrands.
pub const TERMS: usize = 5;

/// An ellipsoid, with what the host has worked out about it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ellipsoid {
    /// The equator's radius in metres.
    pub radius: f64,
    pub flattening: f64,
    /// The square of the second eccentricity, e′².
    pub bulge: f64,
    /// Up to this squared chord, a line's length follows from its chord and the surface's curvature.
    pub short_chord: f64,
    /// A geodesic's length for each radian on the auxiliary sphere, as a polynomial in sin² β.
    pub length_rate: [f64; TERMS],
    /// Likewise, how fast its longitude falls behind the sphere's, over sin α₀.
    pub lag_rate: [f64; TERMS],
}

/// Two points on the ellipsoid.
#[derive(Clone, Copy)]
pub struct Line {
    /// The reduced latitude of one end.
    pub from: Angle,
    /// That of the other.
    pub to: Angle,
    /// The [span](Angle::span_of) of the longitude between them.
    pub span: f64,
}

impl Ellipsoid {
    /// The polar radius.
    #[inline(always)]
    pub fn polar(&self) -> f64 {
        1.0 - self.flattening
    }

    /// The reduced latitude of a geodetic one.
    #[inline(always)]
    pub fn reduce(&self, latitude: Angle) -> Angle {
        Angle::towards(self.polar() * latitude.sin, latitude.cos.abs())
    }

    /// The geodesic lengths of `N` lines, in metres.
    ///
    /// Three ever slower methods each take the lines that those before could not settle. The first
    /// two run on all lines at once, in vector instructions.
    #[inline(always)]
    pub fn measure<const N: usize>(&self, line: impl Fn(usize) -> Line) -> [f32; N] {
        let mut lengths = [0.0; N];
        let mut unsettled = false;
        for index in 0..N {
            lengths[index] = self.short_length(line(index));
            unsettled |= lengths[index].is_nan();
        }
        if unsettled && N > 1 {
            for index in 0..N {
                let long = self.length_at_first_try(line(index));
                lengths[index] = if lengths[index].is_nan() { long } else { lengths[index] };
            }
        }
        if unsettled {
            for index in 0..N {
                if lengths[index].is_nan() {
                    lengths[index] = self.length(line(index));
                }
            }
        }
        lengths
    }

    /// The arc over the line's chord, or NaN if the line is too long for that to be precise.
    #[inline(always)]
    pub fn short_length(&self, Line { from, to, span }: Line) -> f32 {
        let (outward, upward) = (to.cos - from.cos, self.polar() * (to.sin - from.sin));
        let across = Real::mul_add(outward, outward, from.cos * to.cos * span);
        let chord = Real::mul_add(upward, upward, across);
        // The squared angle through which the surface turns along the line, to first order in e′².
        let turn = Real::mul_add(2.0 * self.bulge * upward, upward, chord)
            * Real::mul_add(-self.bulge * from.sin, to.sin, 1.0);
        // The series of (2 asin(x / 2) / x)², in x².
        let stretch = Real::mul_add(Real::mul_add(turn, 1.0 / 90.0, 1.0 / 12.0), turn, 1.0);
        let length = Real::sqrt((chord * stretch * (self.radius * self.radius)) as f32);
        if chord <= self.short_chord { length } else { f32::NAN }
    }
}
