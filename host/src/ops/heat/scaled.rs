//! The arithmetic of subnormal numbers, without their cost.
//!
//! Heat that creeps into a cold region passes through the subnormals, and many CPUs take a hundred
//! times longer over those. Flushing them would part the CPU's results from the GPU's. So the CPU keeps
//! temperatures multiplied by 2²⁴, where they are all normal. Every operation then rounds as it would
//! have, except a multiply-add whose true result is subnormal, which [`mul_add`] rounds itself.

const SCALE: f32 = (1 << 24) as f32;
/// The least normal number, scaled.
const LEAST_NORMAL: f32 = f32::MIN_POSITIVE * SCALE;
/// The distance between subnormal numbers, scaled.
const SPACING: f64 = LEAST_NORMAL as f64 * f32::EPSILON as f64;

#[inline(always)]
pub(super) fn scale(value: f32) -> f32 {
    value * SCALE
}

#[inline(always)]
pub(super) fn unscale(scaled: f32) -> f32 {
    scaled * SCALE.recip()
}

/// Orders magnitudes, but that zero counts as the greatest.
#[inline(always)]
const fn rank(value: f32) -> u32 {
    (value.to_bits() << 1).wrapping_sub(1)
}

/// Temperatures that are zero, or so large that some steps of the even rule need no [`Watch`].
///
/// If all are multiples of one power of two, then a step later they are multiples of that times the rate's lowest
/// bit, rounded or not. As long as that is at least [`SPACING`], a subnormal result is exact. For 15 steps at 0.25
/// that admits 2⁻⁹⁶ and more, but at a rate of many bits, such as 0.2, only zero.
#[derive(Clone, Copy)]
pub(super) struct Coarse {
    least: u32,
}

impl Coarse {
    pub fn for_steps(rate: f32, steps: usize) -> Self {
        // The lowest bit, or where that is the leading one the rate itself.
        let bits = rate.to_bits();
        let higher = if bits << 9 == 0 { 0.0 } else { f32::from_bits(bits & (bits - 1)) };
        let least = (0..steps).fold(LEAST_NORMAL, |least, _| least / (rate - higher));
        Self { least: rank(least) }
    }

    #[inline(always)]
    pub fn admits(self, scaled: &[f32]) -> bool {
        scaled.iter().fold(u32::MAX, |least, &it| least.min(rank(it))) >= self.least
    }
}

/// Multiplies and adds at full speed, and notes whether [`mul_add`] could have answered otherwise.
pub(super) struct Watch {
    /// The least [`rank`] so far.
    least: u32,
}

impl Watch {
    pub const NEW: Self = Self { least: u32::MAX };

    #[inline(always)]
    pub fn mul_add(&mut self, weight: f32, factor: f32, addend: f32) -> f32 {
        let result = weight.mul_add(factor, addend);
        self.least = self.least.min(rank(result));
        result
    }

    /// Zero unless a result was subnormal. Vectors of these are merged and tested sooner than those of `bool`.
    #[inline(always)]
    pub fn alarm(&self) -> u32 {
        const QUIET: u32 = rank(LEAST_NORMAL);
        self.least.min(QUIET) ^ QUIET
    }
}

/// `weight * factor + addend`, of which the last two are scaled, rounded as if they were not.
#[inline(always)]
pub(super) fn mul_add(weight: f32, factor: f32, addend: f32) -> f32 {
    /// Around this number, one `f64` is [`SPACING`] from the next.
    const OFFSET: f64 = SPACING * (3_u64 << 51) as f64;
    /// A larger addend is cancelled only by a product that is itself a multiple of [`SPACING`].
    const LARGEST_ADDEND: f32 = (SPACING * (1_u64 << 50) as f64) as f32;

    let normal = weight.mul_add(factor, addend);
    let subnormal = f64::from(weight).mul_add(factor.into(), f64::from(addend) + OFFSET) - OFFSET;
    match (normal.abs() < LEAST_NORMAL) & (addend.abs() < LARGEST_ADDEND) {
        true => (subnormal as f32).copysign(normal),
        false => normal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_as_the_hardware_does() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300_000 {
            let weight = [0.25, 0.2, random.f32() / 4.0][random.usize(..3)];
            let mut small = || {
                let bits = random.u32(..40 << 23) >> (random.u32(..2) * random.u32(..29));
                f32::from_bits(bits | u32::from(random.bool()) << 31)
            };
            let (factor, other) = (small(), small());
            for addend in [other, -weight * factor] {
                let expected = weight.mul_add(factor, addend).to_bits();
                let exact = mul_add(weight, scale(factor), scale(addend));
                assert_eq!(exact.to_bits(), scale(f32::from_bits(expected)).to_bits());
                let mut watch = Watch::NEW;
                let quick = watch.mul_add(weight, scale(factor), scale(addend));
                assert!(watch.alarm() != 0 || quick.to_bits() == exact.to_bits());
            }
        }
    }
}
