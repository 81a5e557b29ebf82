//! Elementary functions of `f64`, from correctly rounded operations alone, so that both processors agree.
//!
//! Each reduces its argument and sums a Taylor series, without a branch (Muller, "Elementary Functions",
//! 2016). All are within 3 ulps. Powers and logarithms carry extra bits, so that a result that an `f64`
//! can hold, such as log10(1000), is exact. NaN stands for every value that is undefined.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2, TAU};

use crate::math::Real;
use crate::stored::low_bits;

/// A number, and what rounding it to an `f64` has lost.
type Pair = [f64; 2];

const LN_2_REST: f64 = 2.3190468138462996e-17;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: u64 = 1023;
/// Brings a subnormal number among the normal ones, as a power of two.
const LIFT: f64 = 64.0;

#[inline(always)]
fn fma(a: f64, b: f64, c: f64) -> f64 {
    Real::mul_add(a, b, c)
}

/// For a whole exponent from -1022 to 1023.
#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits(low_bits(exponent).wrapping_add(BIAS) << FRACTION_BITS)
}

/// A positive number as one from 1 up to 2, and an exponent.
#[inline(always)]
fn split(x: f64) -> (f64, f64) {
    let lift = if x < f64::MIN_POSITIVE { LIFT } else { 0.0 };
    let bits = (x * power_of_two(lift)).to_bits();
    let fraction = f64::from_bits(bits & ((1 << FRACTION_BITS) - 1) | 1_f64.to_bits());
    (fraction, f64::from((bits >> FRACTION_BITS) as i32 - BIAS as i32) - lift)
}

/// `x` times 2 to a whole exponent of up to twice the usual size.
#[inline(always)]
fn scaled(x: f64, exponent: f64) -> f64 {
    let half = Real::floor(0.5 * exponent);
    x * power_of_two(half) * power_of_two(exponent - half)
}

/// Dekker's exact sum. `large` is the larger in size, or zero.
#[inline(always)]
fn sum(large: f64, small: f64) -> Pair {
    let rounded = large + small;
    [rounded, (large - rounded) + small]
}

#[inline(always)]
fn product([a, a_rest]: Pair, [b, b_rest]: Pair) -> Pair {
    let rounded = a * b;
    [rounded, fma(a, b_rest, fma(a_rest, b, fma(a, b, -rounded)))]
}

/// By Horner's rule, constant term first.
#[inline(always)]
fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    let mut total = terms[N - 1];
    for index in 2..N + 1 {
        total = fma(total, x, terms[N - index]);
    }
    total
}

/// 1 / n! for n from `first` on, in steps of `step`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + N * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// 1 / n for odd n from `first` on.
const fn inverse_odds<const N: usize>(first: usize) -> [f64; N] {
    let (mut terms, mut index) = ([0.0; N], 0);
    while index < N {
        terms[index] = 1.0 / (first + 2 * index) as f64;
        index += 1;
    }
    terms
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    exp_of_pair([x, 0.0])
}

#[inline(always)]
fn exp_of_pair([x, rest]: Pair) -> f64 {
    /// Beyond it every result is zero or infinite.
    const LIMIT: f64 = 750.0;
    let (x, rest) = if x.abs() > LIMIT { (LIMIT.copysign(x), 0.0) } else { (x, rest) };
    let doublings = Real::round_ties_even(x * LOG2_E);
    let (r, rest) = (fma(-doublings, LN_2, x), fma(-doublings, LN_2_REST, rest));
    let [line, lost] = sum(1.0, r);
    let curve = fma(r * r, polynomial(const { inverse_factorials::<13>(2, 1) }, r), lost);
    scaled(line + fma(rest, line + curve, curve), doublings)
}

/// Of a positive finite number, to 64 bits, as twice the atanh of (m - 1) / (m + 1).
#[inline(always)]
fn natural_log(x: f64) -> Pair {
    const TWO_THIRDS: Pair = [2.0 / 3.0, 3.700743415417188e-17];
    let (m, exponent) = split(x);
    let (m, exponent) = if m > SQRT_2 { (0.5 * m, exponent + 1.0) } else { (m, exponent) };
    let [below, below_rest] = sum(2.0, m - 1.0);
    let s = (m - 1.0) / below;
    let s_rest = fma(-s, below_rest, fma(-s, below, m - 1.0)) * (0.5 - 0.5 * s);

    let square = product([s, s_rest], [s, s_rest]);
    let cube = product(square, [s, s_rest]);
    let cubic = product(cube, TWO_THIRDS);
    let higher = 2.0 * cube[0] * square[0] * polynomial(const { inverse_odds::<11>(5) }, square[0]);
    let [series, series_lost] = sum(2.0 * s, cubic[0]);
    let whole = product([exponent, 0.0], [LN_2, LN_2_REST]);
    let [total, lost] = sum(whole[0], series);
    sum(total, lost + series_lost + whole[1] + 2.0 * s_rest + cubic[1] + higher)
}

/// The natural logarithm times `per_nat`.
#[inline(always)]
pub fn log(x: f64, per_nat: Pair) -> f64 {
    let [log, rest] = product(natural_log(x), per_nat);
    let log = if x < f64::INFINITY { log + rest } else { x };
    if x > 0.0 { log } else { f64::NAN }
}

#[inline(always)]
pub fn pow(x: f64, y: f64) -> f64 {
    let is_extreme = (x == 0.0) | x.is_infinite();
    let log = if is_extreme {
        [f64::INFINITY.copysign(x.abs() - 1.0), 0.0]
    } else {
        natural_log(x.abs())
    };
    let size = exp_of_pair(product(log, [y, 0.0]));
    let size = if (y == 0.0) | (x.abs() == 1.0) { 1.0 } else { size };
    let (is_whole, is_even) = (Real::floor(y) == y, Real::floor(0.5 * y) == 0.5 * y);
    let is_undefined = ((x < 0.0) & !is_whole) | ((x == 0.0) & (y < 0.0)) | x.is_nan() | y.is_nan();
    let signed = if (x < 0.0) & !is_even { -size } else { size };
    if is_undefined { f64::NAN } else { signed }
}

#[inline(always)]
pub fn hypot(a: f64, b: f64) -> f64 {
    let size = a.abs() + b.abs();
    let exponent = if size > 1e150 {
        -600.0
    } else if size < 1e-150 {
        600.0
    } else {
        0.0
    };
    let (a, b) = (a * power_of_two(exponent), b * power_of_two(exponent));
    Real::sqrt(fma(a, a, b * b)) * power_of_two(-exponent)
}

/// Angles below this in size need no reducing.
pub const SMALL_ANGLE: f64 = (1_u64 << 40) as f64;

/// The sine of `x` plus so many quarter turns. They are taken off as by Cody and Waite.
#[inline(always)]
pub fn sin(x: f64, quarters: u64) -> f64 {
    let taken = Real::round_ties_even(x * FRAC_2_PI);
    let r = fma(-taken, FRAC_PI_2, x);
    let r = fma(taken, 1.4973849048591698e-33, fma(-taken, 6.123233995736766e-17, r));
    let (z, quarters) = (-r * r, low_bits(taken).wrapping_add(quarters));
    let sine = fma(r * z, polynomial(const { inverse_factorials::<8>(3, 2) }, z), r);
    let cosine = fma(z, polynomial(const { inverse_factorials::<8>(2, 2) }, z), 1.0);
    let value = if quarters & 1 == 0 { sine } else { cosine };
    if quarters & 2 == 0 { value } else { -value }
}

/// Takes the whole turns off a large angle, as by Payne and Hanek.
#[inline(always)]
pub fn reduce_angle(x: f64) -> f64 {
    /// The binary digits of 1 / 2π, after a word of zeros.
    #[rustfmt::skip]
    static TURNS_PER_RADIAN: [u64; 19] = [
        0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158,
        0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121,
        0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e, 0xc7fe25fff7816603,
        0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b, 0x5d49eeb1faf97c5e,
        0xcf41ce7de294a4ba, 0x9afed7ec47e35742,
    ];
    if !(SMALL_ANGLE..f64::INFINITY).contains(&x.abs()) {
        return x;
    }
    let bits = x.abs().to_bits();
    let digits = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    // The digits before this one make whole turns.
    let first = ((bits >> FRACTION_BITS) + 64 - BIAS - u64::from(FRACTION_BITS)) as usize;
    let word = |index: usize| u128::from(TURNS_PER_RADIAN[(first / 64 + index).min(18)]);
    let window = (word(0) << 64 | word(1)) << (first % 64) | word(2) << (first % 64) >> 64;
    let share = (window.wrapping_mul(digits.into()) >> 64) as i64;
    share as f64 * (TAU * power_of_two(-64.0)).copysign(x)
}

/// The angle of the point (`x`, `y`), and 0 for the origin. A zero's sign does not matter.
#[inline(always)]
pub fn atan2(y: f64, x: f64) -> f64 {
    let is_steep = y.abs() > x.abs();
    let (small, large) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let tangent = small / if large == 0.0 { 1.0 } else { large };
    let (from, t) = match tangent > SQRT_2 - 1.0 {
        true => (FRAC_PI_4, (tangent - 1.0) / (tangent + 1.0)),
        false => (0.0, tangent),
    };
    let octant = from + fma(-t * t * t, polynomial(const { inverse_odds::<20>(3) }, -t * t), t);
    let quadrant = if is_steep { FRAC_PI_2 - octant } else { octant };
    let half = if x < 0.0 { PI - quadrant } else { quadrant };
    if y < 0.0 { -half } else { half }
}

/// The quotient, rounded down, and the remainder. Both are exact while the quotient is below 2⁵³ in size.
#[inline(always)]
pub fn divide_floored(a: f64, b: f64) -> [f64; 2] {
    let quotient = Real::floor(a / if (b == 0.0) | b.is_infinite() { f64::NAN } else { b });
    let rest = fma(-quotient, b, a);
    let was_rounded_up = ((rest < 0.0) & (b > 0.0)) | ((rest > 0.0) & (b < 0.0));
    let quotient = if was_rounded_up { quotient - 1.0 } else { quotient };
    [quotient, fma(-quotient, b, a)]
}

/// Takes multiples of `b` off `a`, some fifty bits at a time, until the quotient is below 2⁵³ in size.
#[inline(always)]
pub fn reduce_modulo(mut a: f64, b: f64) -> f64 {
    while a.abs() > b.abs() * power_of_two(52.0) && a.is_finite() && b != 0.0 {
        let multiple = scaled(split(b.abs()).0, split(a.abs()).1 - 50.0);
        a = fma(-Real::round_ties_even(a / multiple), multiple, a);
    }
    a
}

#[cfg(test)]
mod tests {
    use super::super::Operator::{self, *};
    use super::super::operator::heavy_f64;

    /// Of both signs, with every exponent from `-most` to `most`.
    fn numbers(most: f64) -> impl Iterator<Item = f64> + Clone {
        let spread = |index: u32, by: f64| (f64::from(index) * by).fract() * 2.0 - 1.0;
        (0..40_000).map(move |it| {
            spread(it, 0.754877666246693) * (most * spread(it, 0.569840290998053)).exp2()
        })
    }

    #[track_caller]
    fn check(operator: Operator, operands: [f64; 2], exact: f64, ulps: f64) {
        let (found, ulp) = (heavy_f64(operator, operands), exact.abs().next_up() - exact.abs());
        let is_same = found == exact || (found.is_nan() && exact.is_nan());
        assert!(
            is_same || (found - exact).abs() <= ulps * ulp,
            "{operator:?} {operands:?}: {found}, not {exact}"
        );
    }

    #[test]
    fn functions_are_within_three_ulps() {
        for most in [2.0, 10.0, 39.0, 1023.0] {
            for (a, b) in numbers(most).zip(numbers(most.min(10.0)).skip(7)) {
                check(Exp, [a, 0.0], a.exp(), 1.0);
                check(Log, [a, 0.0], a.ln(), 1.0);
                check(Log2, [a, 0.0], a.log2(), 1.0);
                check(Log10, [a, 0.0], a.log10(), 2.0);
                check(Power, [a, b], a.powf(b), 1.0);
                check(Power, [a, b.round()], a.powf(b.round()), 1.0);
                check(Hypot, [a, b * a], a.hypot(b * a), 1.0);
                check(Atan2, [a, b], a.atan2(b), 3.0);
                if most < 40.0 {
                    check(Sin, [a, 0.0], a.sin(), 2.0);
                    check(Cos, [a, 0.0], a.cos(), 2.0);
                }
            }
        }
    }

    #[test]
    fn large_angles_and_quotients_are_reduced() {
        for (a, b) in numbers(1023.0)
            .zip(numbers(1023.0).skip(7).map(|it| it * 1e-9))
            .chain([(f64::MAX, 3.0)])
        {
            let sine = heavy_f64(Sin, [heavy_f64(ReduceAngle, [a, 0.0]), 0.0]);
            assert!((sine - a.sin()).abs() < 1e-15, "{a}");
            let rest = a % b;
            let floored = if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest };
            check(Modulo, [heavy_f64(ReduceModulo, [a, b]), b], floored, 0.0);
        }
    }

    #[test]
    fn results_that_a_float_can_hold_are_exact() {
        for base in 2..300_u64 {
            let powers =
                (0..).map_while(|n| Some((n, base.checked_pow(n).filter(|&it| it <= 1 << 53)?)));
            for (n, power) in powers {
                check(Power, [base as f64, n.into()], power as f64, 0.0);
            }
            check(Power, [(base * base) as f64, 1.5], base.pow(3) as f64, 0.0);
        }
        for n in 0..23 {
            check(Log10, [10_u128.pow(n) as f64, 0.0], n.into(), 0.0);
        }
        for n in -1074..1024 {
            check(Log2, [f64::from(n).exp2(), 0.0], n.into(), 0.0);
        }
    }

    #[test]
    fn poles_are_undefined_and_infinities_pass() {
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        for (operator, operands, result) in [
            (Log, [0.0, 0.0], nan),
            (Log, [infinity, 0.0], infinity),
            (Exp, [-infinity, 0.0], 0.0),
            (Exp, [nan, 0.0], nan),
            (Power, [0.0, -1.0], nan),
            (Power, [0.0, 0.0], 1.0),
            (Power, [0.0, 2.5], 0.0),
            (Power, [nan, 0.0], nan),
            (Power, [1.0, nan], nan),
            (Power, [-infinity, 3.0], -infinity),
            (Power, [0.5, infinity], 0.0),
            (Hypot, [infinity, nan], nan),
            (Sin, [infinity, 0.0], nan),
            (Atan2, [-0.0, -1.0], core::f64::consts::PI),
            (Atan2, [0.0, nan], nan),
            (Modulo, [1.0, 0.0], nan),
            (BitAnd, [2.5, 1.0], nan),
        ] {
            check(operator, operands, result, 0.0);
        }
    }
}
