//! Slope, aspect and hillshade, by Horn's method (Proceedings of the IEEE 69, 1981).
//!
//! They use nothing but this crate's public items.

use crate::{Around, Place};

/// Eight times the rise for each metre east and north.
///
/// A missing neighbour lies on the plane through the centre and those that are there. The sums are in
/// gdaldem's order, since on nearly level ground their rounding decides the aspect.
#[inline(always)]
fn gradient(height: Around<f32, 3>, place: Place) -> [f32; 2] {
    let centre = height.centre();
    let beside = |right: isize, down: isize| {
        height.get(right, down).unwrap_or(centre + (centre - height.at(-right, -down)))
    };
    let (left, right, up, down) = (beside(-1, 0), beside(1, 0), beside(0, -1), beside(0, 1));
    let up_left = height.get(-1, -1).unwrap_or(up + (left - centre));
    let up_right = height.get(1, -1).unwrap_or(up + (right - centre));
    let down_left = height.get(-1, 1).unwrap_or(down + (left - centre));
    let down_right = height.get(1, 1).unwrap_or(down + (right - centre));
    let weighted = |first: f32, middle: f32, last: f32| first + middle + middle + last;
    place.gradient(
        weighted(up_right, right, down_right) - weighted(up_left, left, down_left),
        weighted(down_left, down, down_right) - weighted(up_left, up, up_right),
    )
}

pub mod slope {
    use crate::math::{Real, atan2};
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
            let [east, north] = super::gradient(height, place);
            let rise = Real::sqrt(east * east + north * north) * (parameters.z_scale / 8.0);
            if parameters.percent { 100.0 * rise } else { atan2(rise, 1.0).to_degrees() }
        }
    }
}

pub mod aspect {
    use crate::math::atan2;
    use crate::{Around, Place};

    crate::cell_kernel! {
        /// The bearing of the way down, from 0 up to 360. Level ground has none.
        pub fn terrain_aspect(height: Around<f32, 3>, place: Place) -> f32 {
            let [east, north] = super::gradient(height, place);
            let bearing = atan2(-east, -north).to_degrees();
            let bearing = bearing + if bearing < 0.0 { 360.0 } else { 0.0 };
            let bearing = if bearing >= 360.0 { 0.0 } else { bearing };
            if (east == 0.0) & (north == 0.0) { f32::NAN } else { bearing }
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
