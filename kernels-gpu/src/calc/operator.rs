//! What a step can do, and what that means for floats.

use core::hint::select_unpredictable as pick;

use super::elementary;
use crate::math::Real;

/// Declares the operators in their groups, and for two of those a way to run one as a constant.
macro_rules! operators {
    (
        special: $($(#[$special_doc:meta])* $special:ident),*;
        $($group:ident, $is:ident: $($(#[$doc:meta])* $name:ident),*;)*
    ) => {
        /// Unless it says otherwise, an operator's result is missing where an operand is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum Operator {
            $($(#[$special_doc])* $special,)*
            $($($(#[$doc])* $name,)*)*
        }

        impl Operator {
            const COUNT: usize = [$(Self::$special,)* $($(Self::$name,)*)*].len();
            $(
                #[inline(always)]
                pub fn $is(self) -> bool {
                    matches!(self, $(Self::$name)|*)
                }

                /// Calls a copy of `run` that is compiled for this operator alone, which is of this group.
                #[inline(always)]
                pub fn $group<R>(self, run: impl FnOnce(Self) -> R) -> R {
                    match self {
                        $(Self::$name => run(Self::$name),)*
                        _ => unreachable!(),
                    }
                }
            )*
        }
    };
}

operators! {
    special:
        /// A cell of the step's read.
        Load,
        Slope, Aspect, Column, Row, Area,
        /// Writes its operand to the output, and ends the steps unless there is something to audit.
        Store,
        /// Of the witness and the result: counts what is undefined, and stores what did not fit.
        Audit;
    // A few instructions each, in either float.
    with_light, is_light:
        Add, Subtract, Multiply, Divide,
        /// The second operand less the first. Like the next, it is only ever made by [`Self::mirrored`].
        SubtractFrom,
        DivideInto, Sqrt, Abs, Min, Max, Floor,
        /// Halves go away from zero.
        Round,
        Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual, And, Or,
        /// Never missing.
        IsNull,
        /// The first operand, or the second where that is missing.
        Coalesce,
        /// The second operand where the first is not zero, and otherwise the third.
        If;
    // Tens of instructions each, and never in `f32`.
    with_heavy, is_heavy:
        FloorDivide,
        /// Of a quotient below 2⁵³ in size.
        Modulo,
        /// A number with the same remainder as the first operand, for which `Modulo` works.
        ReduceModulo,
        Power, Hypot, Exp, Log, Log2, Log10,
        /// Of an angle below 2⁴⁰ in size, as is `Cos`.
        Sin,
        Cos,
        /// The same angle, for which those work.
        ReduceAngle,
        Atan2, BitAnd, BitOr, BitXor;
}

impl Operator {
    /// The reverse of `as u16`.
    #[inline(always)]
    pub fn from_number(number: u16) -> Self {
        // SAFETY: the variants are numbered from 0, in a `u16`.
        unsafe { core::mem::transmute(number.min(Self::COUNT as u16 - 1)) }
    }

    /// Of the light ones.
    #[inline(always)]
    pub fn is_unary(self) -> bool {
        matches!(self, Self::Sqrt | Self::Abs | Self::Floor | Self::Round | Self::IsNull)
    }

    /// Whether the GPU takes its cells one by one, from slots to a slot.
    #[inline(always)]
    pub fn is_slow(self) -> bool {
        self.is_heavy() || matches!(self, Self::Slope | Self::Aspect)
    }

    /// The one that gives the same with its two operands exchanged.
    pub fn mirrored(self) -> Option<Self> {
        use Operator::*;
        match self {
            Add | Multiply | Equal | NotEqual | And | Or => Some(self),
            Subtract => Some(SubtractFrom),
            Divide => Some(DivideInto),
            Less => Some(Greater),
            LessOrEqual => Some(GreaterOrEqual),
            Greater => Some(Less),
            GreaterOrEqual => Some(LessOrEqual),
            _ => None,
        }
    }
}

/// The meaning of the light operators.
macro_rules! light {
    ($($name:ident: $float:ident),*) => {$(
        #[inline(always)]
        pub(super) fn $name(operator: Operator, [a, b, c]: [$float; 3]) -> $float {
            use Operator::*;
            let strictly = |value| pick(a.is_nan() | b.is_nan(), $float::NAN, value);
            let truth = |holds| strictly(pick(holds, 1.0, 0.0));
            match operator {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide => pick(b == 0.0, $float::NAN, a / b),
                SubtractFrom => b - a,
                DivideInto => pick(a == 0.0, $float::NAN, b / a),
                Sqrt => Real::sqrt(a),
                Abs => a.abs(),
                Min => pick((b < a) | b.is_nan(), b, a),
                Max => pick((b > a) | b.is_nan(), b, a),
                Floor => Real::floor(a),
                Round => Real::floor(a.abs() + (0.5 as $float).next_down()).copysign(a),
                Less => truth(a < b),
                LessOrEqual => truth(a <= b),
                Greater => truth(a > b),
                GreaterOrEqual => truth(a >= b),
                Equal => truth(a == b),
                NotEqual => truth(a != b),
                And => truth((a != 0.0) & (b != 0.0)),
                Or => truth((a != 0.0) | (b != 0.0)),
                IsNull => pick(a.is_nan(), 1.0, 0.0),
                Coalesce => pick(a.is_nan(), b, a),
                If => pick(a.is_nan(), a, pick(a != 0.0, b, c)),
                _ => $float::NAN,
            }
        }
    )*};
}

light!(light_f32: f32, light_f64: f64);

/// The meaning of the heavy operators.
#[inline(always)]
pub(super) fn heavy_f64(operator: Operator, [a, b]: [f64; 2]) -> f64 {
    use Operator::*;
    match operator {
        FloorDivide | Modulo => {
            let [quotient, remainder] = elementary::divide_floored(a, b);
            if operator == Modulo { remainder } else { quotient }
        }
        ReduceModulo => elementary::reduce_modulo(a, b),
        Power => elementary::pow(a, b),
        Hypot => elementary::hypot(a, b),
        Exp => elementary::exp(a),
        Log | Log2 | Log10 => {
            let per_nat = match operator {
                Log2 => [core::f64::consts::LOG2_E, 2.0355273740931033e-17],
                Log10 => [core::f64::consts::LOG10_E, 1.098319650216765e-17],
                _ => [1.0, 0.0],
            };
            elementary::log(a, per_nat)
        }
        Sin | Cos => elementary::sin(a, u64::from(operator == Cos)),
        ReduceAngle => elementary::reduce_angle(a),
        Atan2 => elementary::atan2(a, b),
        BitAnd | BitOr | BitXor => match has_bits(a) & has_bits(b) {
            true => bitwise(operator, a as i64, b as i64) as f64,
            false => f64::NAN,
        },
        _ => f64::NAN,
    }
}

/// Whether it is a whole number that was not rounded to become one.
#[inline(always)]
pub(super) fn has_bits(value: f64) -> bool {
    (Real::floor(value) == value) & (value.abs() <= (1_u64 << f64::MANTISSA_DIGITS) as f64)
}

#[inline(always)]
pub(super) fn bitwise<T>(operator: Operator, a: T, b: T) -> T
where
    T: core::ops::BitAnd<Output = T> + core::ops::BitOr<Output = T> + core::ops::BitXor<Output = T>,
{
    match operator {
        Operator::BitAnd => a & b,
        Operator::BitOr => a | b,
        _ => a ^ b,
    }
}
