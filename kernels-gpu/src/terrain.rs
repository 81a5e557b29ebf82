//! Slope, aspect and hillshade, by Horn's method (Proceedings of the IEEE 69, 1981).
//!
//! They use nothing but this crate's public items.

use crate::math::{Real, atan2};
use crate::{Around, Place};

/// A height that is not missing, and the eight around it.
pub trait Heights: Copy {
    fn centre(self) -> f32;
    fn get(self, right: isize, down: isize) -> Option<f32>;
}

impl Heights for Around<'_, f32, 3> {
    #[inline(always)]
    fn centre(self) -> f32 {
        Around::centre(&self)
    }

    #[inline(always)]
    fn get(self, right: isize, down: isize) -> Option<f32> {
        Around::get(&self, right, down)
    }
}

/// Rows, with NaN for missing cells.
impl Heights for [[f32; 3]; 3] {
    #[inline(always)]
    fn centre(self) -> f32 {
        self[1][1]
    }

    #[inline(always)]
    fn get(self, right: isize, down: isize) -> Option<f32> {
        let height = self[(1 + down) as usize][(1 + right) as usize];
        (!height.is_nan()).then_some(height)
    }
}

/// The rise for each column and for each row of the plane through the centre that best fits the neighbours
/// that are there, by least squares. If those are in one line, it is level across that.
#[inline(always)]
fn fitted_plane(height: impl Heights) -> [f32; 2] {
    let [mut xx, mut xy, mut yy, mut xz, mut yz] = [0.0; 5];
    for down in -1..2 {
        for right in -1..2 {
            let weight = if height.get(right, down).is_some() { 1.0 } else { 0.0 };
            let z = height.get(right, down).unwrap_or(height.centre()) - height.centre();
            let (x, y) = (right as f32, down as f32);
            (xx, xy, yy) = (xx + x * x * weight, xy + x * y * weight, yy + y * y * weight);
            (xz, yz) = (xz + x * z, yz + y * z);
        }
    }
    let (across, along, divisor) = match xx * yy - xy * xy {
        0.0 => (xz, yz, f32::max(xx + yy, 1.0)),
        determinant => (xz * yy - yz * xy, yz * xx - xz * xy, determinant),
    };
    [across / divisor, along / divisor]
}

/// Eight times the rise for each metre east and north.
///
/// A missing neighbour lies on the fitted plane. The sums are in gdaldem's order, since on nearly level
/// ground their rounding decides the aspect.
#[inline(always)]
fn gradient(height: impl Heights, place: Place) -> [f32; 2] {
    let [across, along] = fitted_plane(height);
    let at = |right: isize, down: isize| {
        height
            .get(right, down)
            .unwrap_or(height.centre() + (right as f32 * across + down as f32 * along))
    };
    let weighted = |first: f32, middle: f32, last: f32| first + middle + middle + last;
    place.gradient(
        weighted(at(1, -1), at(1, 0), at(1, 1)) - weighted(at(-1, -1), at(-1, 0), at(-1, 1)),
        weighted(at(-1, 1), at(0, 1), at(1, 1)) - weighted(at(-1, -1), at(0, -1), at(1, -1)),
    )
}

/// The rise for each metre, of heights in units of `z_scale` metres.
#[inline(always)]
pub fn rise(height: impl Heights, place: Place, z_scale: f32) -> f32 {
    let [east, north] = gradient(height, place);
    Real::sqrt(east * east + north * north) * (z_scale / 8.0)
}

#[inline(always)]
pub fn degrees(rise: f32) -> f32 {
    atan2(rise, 1.0).to_degrees()
}

/// Of the way down, from 0 up to 360. Level ground has NaN.
#[inline(always)]
pub fn bearing(height: impl Heights, place: Place) -> f32 {
    let [east, north] = gradient(height, place);
    let bearing = atan2(-east, -north).to_degrees();
    let bearing = bearing + if bearing < 0.0 { 360.0 } else { 0.0 };
    let bearing = if bearing >= 360.0 { 0.0 } else { bearing };
    if (east == 0.0) & (north == 0.0) { f32::NAN } else { bearing }
}

pub mod slope {
    use crate::{Around, Place};

    crate::parameters! {
        pub struct Parameters {
            /// Metres in one unit of the heights.
            pub z_scale: f32 = 1.0,
            pub percent: bool = false,
        }
    }

    crate::cell_kernel! {
        /// The angle to the horizontal in degrees, or the rise in percent.
        pub fn terrain_slope(height: Around<f32, 3>, place: Place, parameters: &Parameters) -> f32 {
            let rise = super::rise(height, place, parameters.z_scale);
            if parameters.percent { 100.0 * rise } else { super::degrees(rise) }
        }
    }
}

pub mod aspect {
    use crate::{Around, Place};

    crate::cell_kernel! {
        /// The bearing of the way down, from 0 up to 360. Level ground has none.
        pub fn terrain_aspect(height: Around<f32, 3>, place: Place) -> f32 {
            super::bearing(height, place)
        }
    }
}

pub mod hillshade {
    use crate::math::Real;
    use crate::{Around, Place};

    crate::parameters! {
        pub struct Parameters {
            /// Metres in one unit of the heights, times any exaggeration.
            pub z_scale: f32 = 1.0,
            /// The unit vector towards the light: east, north and up.
            pub light: [f32; 3] = [0.0, 0.0, 1.0],
        }
    }

    crate::cell_kernel! {
        /// 1 plus 254 times the cosine of the light's incidence, by Lambert's law.
        pub fn terrain_hillshade(height: Around<f32, 3>, place: Place, parameters: &Parameters) -> Option<u8> {
            /// Adding it leaves the nearest whole number in a float's low bits.
            const WHOLE: f32 = (1 << 23) as f32;
            let (Parameters { z_scale, light }, [east, north]) = (*parameters, super::gradient(height, place));
            let (east, north) = (east * (z_scale / 8.0), north * (z_scale / 8.0));
            let facing = light[2] - east * light[0] - north * light[1];
            let cosine = facing / Real::sqrt(1.0 + east * east + north * north);
            let grey = 1.0 + 254.0 * if cosine > 0.0 { cosine } else { 0.0 };
            (!cosine.is_nan()).then_some((grey + WHOLE).to_bits() as u8)
        }
    }
}
