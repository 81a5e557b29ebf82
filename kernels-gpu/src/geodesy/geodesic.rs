//! The shortest geodesic between two points.
//!
//! A geodesic maps to a great circle on an auxiliary sphere, where its latitudes are the reduced ones
//! and its longitude ω runs a little ahead of the true one. Any guess at that circle is a true geodesic
//! that misses the far point by some longitude, and its length changes with that longitude at the rate
//! sin α₀ (Clairaut's constant). So a rough guess, corrected, already gives a precise length.

use core::f64::consts::PI;

use super::angle::{Angle, bearing, half_turn};
use super::{Ellipsoid, Line, TERMS};
use crate::math::Real;

/// What a cautious bound on a length's relative error must fall below.
const LENGTH_TOLERANCE: f64 = 4e-7;
/// A bearing's error is about the square root of the length's.
const BEARING_TOLERANCE: f64 = 1e-15;
/// Newton's method has failed if it takes more steps than this.
const NEWTON_STEPS: usize = 5;
/// Enough halvings to exhaust an f64.
const BISECTIONS: usize = 56;

/// An arc of a great circle on the auxiliary sphere, heading east.
#[derive(Clone, Copy)]
struct Arc {
    /// Its length σ, in radians.
    radians: f64,
    /// sin α₀ = cos β sin α, where α is the azimuth: the same all along.
    eastward: f64,
    /// sin β at each end.
    height: [f64; 2],
    /// cos β cos α at each end.
    northward: [f64; 2],
}

/// A geodesic, as far as it is known.
#[derive(Clone, Copy)]
struct Geodesic {
    length: f64,
    /// The direction in which it sets out, at any scale.
    east: f64,
    north: f64,
}

/// What came of one guess at ω.
struct Attempt {
    geodesic: Geodesic,
    settled: bool,
    /// What to add to ω.
    step: f64,
}

impl Ellipsoid {
    /// The line's length in metres.
    #[inline(always)]
    pub(super) fn length(&self, line: Line) -> f32 {
        (self.solve(line, LENGTH_TOLERANCE).length * self.radius) as f32
    }

    /// The same as [`length`](Self::length) without a branch, or NaN where that needs a second guess.
    #[inline(always)]
    pub(super) fn length_at_first_try(&self, line: Line) -> f32 {
        let attempt = self.attempt(line, Angle::from_span(line.span), 0.0, LENGTH_TOLERANCE);
        if attempt.settled { (attempt.geodesic.length * self.radius) as f32 } else { f32::NAN }
    }

    /// The bearing in degrees on which the line's geodesic sets out.
    #[inline(always)]
    pub fn bearing(&self, line: Line, westward: bool) -> f32 {
        let Geodesic { east, north, .. } = self.solve(line, BEARING_TOLERANCE);
        bearing(if westward { -east } else { east }, north)
    }

    #[inline(always)]
    fn solve(&self, line: Line, tolerance: f64) -> Geodesic {
        let longitude = Angle::from_span(line.span);
        let (mut omega, mut lead, mut steps) = (longitude, 0.0, 0);
        loop {
            let attempt = self.attempt(line, omega, lead, tolerance);
            if attempt.settled {
                return attempt.geodesic;
            }
            lead += attempt.step;
            steps += 1;
            omega = longitude.plus(Angle::from_degrees(lead.to_degrees()));
            // Past half a turn, a geodesic is no longer the shortest.
            let promising = steps < NEWTON_STEPS && omega.sin >= 0.0 && lead.abs() < 1.0;
            if !promising {
                return self.bisect(line, longitude, tolerance);
            }
        }
    }

    /// Tries the great circle across `omega`, which is `lead` radians more than the line's longitude.
    #[inline(always)]
    fn attempt(
        &self,
        Line { from, to, .. }: Line,
        omega: Angle,
        lead: f64,
        tolerance: f64,
    ) -> Attempt {
        let east = to.cos * omega.sin;
        let north = from.cos * to.sin - from.sin * to.cos * omega.cos;
        let sin = Real::sqrt(Real::mul_add(east, east, north * north));
        let cos = Real::mul_add(from.cos * to.cos, omega.cos, from.sin * to.sin);
        let cosecant = 1.0 / (sin + f64::MIN_POSITIVE);
        // Between antipodes no direction is given, and a meridian is shortest.
        let northward = if sin > 0.0 { from.cos * north * cosecant } else { from.cos };
        let arc = Arc {
            radians: half_turn(sin, cos),
            eastward: from.cos * east * cosecant,
            height: [from.sin, to.sin],
            northward: [northward, Real::mul_add(northward, cos, -from.sin * sin)],
        };
        let (length, lag) = self.integrate(arc);

        let miss = Real::mul_add(arc.eastward, lag, -lead);
        // The derivatives by ω of sin α₀ and of the longitude reached.
        let swing = arc.northward[0] * arc.northward[1] * cosecant;
        let slope = 1.0 - Real::mul_add(swing, lag, self.flattening * arc.eastward * arc.eastward);
        let step = miss / slope;
        let length = Real::mul_add(Real::mul_add(0.5 * swing, step, arc.eastward), miss, length);
        // The error is of the order of this, over sin² σ.
        let doubt = miss * miss * Real::mul_add(self.flattening, arc.radians, miss.abs());
        let settled = doubt <= tolerance * arc.radians * sin * sin;
        Attempt { geodesic: Geodesic { length, east, north }, settled, step }
    }

    /// Finds the geodesic by halving the range of its azimuth, which works near the antipode too.
    ///
    /// From a start that is south of the equator and no nearer to it than the end, the longitude at
    /// which a geodesic first climbs to the end's latitude grows with its azimuth.
    #[inline(always)]
    fn bisect(&self, Line { from, to, .. }: Line, longitude: Angle, tolerance: f64) -> Geodesic {
        let reversed = from.sin.abs() < to.sin.abs();
        let (start, end) = if reversed { (to, from) } else { (from, to) };
        let mirror = if start.sin > 0.0 { -1.0 } else { 1.0 };
        let height = [mirror * start.sin, mirror * end.sin];
        let longitude = half_turn(longitude.sin, longitude.cos);

        let (mut azimuth, mut range, mut halvings) = (90.0, 180.0, 0);
        loop {
            let heading = Angle::from_degrees(azimuth);
            let (eastward, leaving) = (start.cos * heading.sin, start.cos * heading.cos);
            let climb = (height[0] - height[1]) * (height[0] + height[1]);
            let arriving = Real::sqrt(Real::mul_add(leaving, leaving, climb));
            let cross = (leaving * height[1] - height[0] * arriving).abs();
            let (along, up) = (leaving * arriving, height[0] * height[1]);
            let radians = half_turn(cross, along + up);
            let omega = half_turn(eastward * cross, Real::mul_add(eastward * eastward, up, along));
            let northward = [leaving, arriving];
            let (length, lag) = self.integrate(Arc { radians, eastward, height, northward });

            let miss = longitude - Real::mul_add(-eastward, lag, omega);
            let length = Real::mul_add(eastward, miss, length);
            range *= 0.5;
            halvings += 1;
            // On the way to the true geodesic, sin α₀ changes by less than the range in radians.
            let doubt = miss.abs() * range * (PI / 180.0);
            if doubt <= 0.1 * tolerance * length || halvings == BISECTIONS {
                let north = mirror * if reversed { -arriving } else { leaving };
                return Geodesic { length, east: eastward, north };
            }
            azimuth += if miss > 0.0 { 0.5 * range } else { -0.5 * range };
        }
    }

    /// The length of the arc's geodesic, and the longitude that it loses, over sin α₀.
    ///
    /// With y = sin β, y″ = −y along the arc, so each ∫ y²ⁿ follows from the one before by parts.
    #[inline(always)]
    fn integrate(&self, Arc { radians, height, northward, .. }: Arc) -> (f64, f64) {
        let squares = [height[0] * height[0], height[1] * height[1]];
        let peak = Real::mul_add(northward[0], northward[0], squares[0]);
        let mut ends = [height[0] * northward[0], height[1] * northward[1]];
        let mut moment = radians;
        let (mut length, mut lag) = (self.length_rate[0] * moment, self.lag_rate[0] * moment);
        for term in 1..TERMS {
            let share = 0.5 / term as f64;
            moment = Real::mul_add((1.0 - share) * peak, moment, share * (ends[0] - ends[1]));
            length = Real::mul_add(self.length_rate[term], moment, length);
            lag = Real::mul_add(self.lag_rate[term], moment, lag);
            ends = [ends[0] * squares[0], ends[1] * squares[1]];
        }
        (length, lag)
    }
}
