//! Numbers that keep every digit of an integer too large for an `f64`.

use bytemuck::{Pod, Zeroable};

use super::operator::{bitwise, has_bits};
use super::{Operator, Value};
use crate::Cell;
use crate::math::Real;
use crate::stored::{Exceptions, Outcome, Storage};

/// An integer below 2¹²⁶ in size, or else an `f64`. Integers give an integer wherever there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Exact {
    low: u64,
    high: i64,
}

/// In the high word, which no integer has there, it says that the low one is a float.
const FLOAT: i64 = i64::MIN;
const INTEGER_BITS: u32 = 126;
const WORD: f64 = (1_u128 << 64) as f64;

#[inline(always)]
fn bits(value: i128) -> u32 {
    i128::BITS - value.unsigned_abs().leading_zeros()
}

#[inline(always)]
fn multiply(a: i128, b: i128) -> Option<i128> {
    (bits(a) + bits(b) <= INTEGER_BITS + 1).then(|| a.wrapping_mul(b))
}

/// By squaring.
#[inline(always)]
fn power(mut base: i128, mut exponent: i128) -> Option<i128> {
    let mut result = 1;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = multiply(result, base)?;
        }
        exponent >>= 1;
        if exponent > 0 {
            base = multiply(base, base)?;
        }
    }
    (exponent == 0).then_some(result)
}

impl Exact {
    #[inline(always)]
    pub const fn float(value: f64) -> Self {
        Self { low: value.to_bits(), high: FLOAT }
    }

    /// Unless it is too large.
    #[inline(always)]
    pub fn integer(value: i128) -> Option<Self> {
        (bits(value) <= INTEGER_BITS)
            .then_some(Self { low: value as u64, high: (value >> 64) as i64 })
    }

    #[inline(always)]
    pub fn as_integer(self) -> Option<i128> {
        (self.high != FLOAT).then_some(i128::from(self.high) << 64 | i128::from(self.low))
    }

    /// A float that is a whole number, as an integer if it is not too large.
    #[inline(always)]
    fn whole(value: f64) -> Self {
        // The GPU cannot convert between floats and 128-bit integers.
        let high = Real::floor(value.abs() / WORD);
        let size = i128::from(high as i64) << 64 | i128::from((value.abs() - high * WORD) as u64);
        let integer = Self::integer(if value < 0.0 { -size } else { size });
        integer.filter(|_| value.is_finite()).unwrap_or(Self::float(value))
    }

    /// Floats that compare as `a` and `b` do.
    #[inline(always)]
    fn ranks(a: Self, b: Self) -> [f64; 2] {
        let floats @ [x, y] = [a.to_f64(), b.to_f64()];
        if x != y || x.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64 {
            return floats;
        }
        let rounded = Self::whole(x).as_integer();
        match (a.as_integer().or(rounded), b.as_integer().or(rounded)) {
            (Some(a), Some(b)) => [f64::from(a > b), f64::from(a < b)],
            _ => floats,
        }
    }

    /// Any operator that is light or heavy.
    pub fn apply(operator: Operator, operands @ [a, b, _]: [Self; 3]) -> Self {
        if operator.is_light() {
            Self::light(operator, operands)
        } else {
            Self::heavy(operator, [a, b])
        }
    }
}

impl Value for Exact {
    const MISSING: Self = Self::float(f64::NAN);
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn of<T: Cell>(cell: T) -> Self {
        let integer = Self::integer(cell.to_i128()).filter(|_| !T::TYPE.is_float());
        integer.unwrap_or(Self::float(cell.to_f64()))
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.as_integer().map_or(f64::from_bits(self.low), f64::from_i128)
    }

    #[inline(always)]
    fn is_missing(self) -> bool {
        (self.high == FLOAT) & f64::from_bits(self.low).is_nan()
    }

    #[inline(always)]
    fn light(operator: Operator, [a, b, c]: [Self; 3]) -> Self {
        use Operator::*;
        let integer = match (operator, a.as_integer(), b.as_integer()) {
            (Add, Some(a), Some(b)) => Some(a + b),
            (Subtract, Some(a), Some(b)) => Some(a - b),
            (SubtractFrom, Some(a), Some(b)) => Some(b - a),
            (Multiply, Some(a), Some(b)) => multiply(a, b),
            (Abs, Some(a), _) => Some(a.abs()),
            (Floor | Round, Some(a), _) => Some(a),
            _ => None,
        };
        if let Some(result) = integer.and_then(Self::integer) {
            return result;
        }
        match operator {
            Coalesce => {
                if a.is_missing() {
                    b
                } else {
                    a
                }
            }
            If => {
                if a.is_missing() {
                    a
                } else if a.to_f64() != 0.0 {
                    b
                } else {
                    c
                }
            }
            Min | Max | Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual => {
                let [x, y] = Self::ranks(a, b);
                match (operator, f64::light(operator, [x, y, 0.0])) {
                    (_, result) if result.is_nan() => Self::MISSING,
                    (Min | Max, chosen) => {
                        if chosen == x {
                            a
                        } else {
                            b
                        }
                    }
                    (_, truth) => Self::of(u8::from(truth != 0.0)),
                }
            }
            _ => match (operator, f64::light(operator, [a.to_f64(), b.to_f64(), 0.0])) {
                (Floor | Round | And | Or | IsNull, whole) => Self::whole(whole),
                (_, float) => Self::float(float),
            },
        }
    }

    #[inline(always)]
    fn heavy(operator: Operator, [a, b]: [Self; 2]) -> Self {
        use Operator::*;
        let operand = |value: Self| match value.as_integer() {
            None if matches!(operator, BitAnd | BitOr | BitXor) && has_bits(value.to_f64()) => {
                Some((value.to_f64() as i64).into())
            }
            integer => integer,
        };
        let integer = match (operator, operand(a), operand(b)) {
            (FloorDivide | Modulo, Some(a), Some(b)) if b != 0 => {
                let truncated = a.wrapping_div(b);
                let quotient = truncated - i128::from(truncated * b != a && (a < 0) != (b < 0));
                Some(if operator == Modulo { a - quotient * b } else { quotient })
            }
            (ReduceModulo, Some(a), Some(_)) => Some(a),
            (Power, Some(a), Some(b)) => power(a, b),
            (BitAnd | BitOr | BitXor, Some(a), Some(b)) => Some(bitwise(operator, a, b)),
            _ => None,
        };
        match integer.and_then(Self::integer) {
            Some(result) => result,
            None => Self::float(f64::heavy(operator, [a.to_f64(), b.to_f64()])),
        }
    }

    #[inline(always)]
    fn plain<T: Cell>(self, storage: &Storage) -> (T, bool) {
        match self.as_integer() {
            Some(integer) => storage.plain(integer, true),
            None => f64::from_bits(self.low).plain(storage),
        }
    }

    #[inline(always)]
    fn settle<T: Cell>(
        self,
        storage: &Storage,
        from_infinity: bool,
        exceptions: &mut Exceptions,
    ) -> T {
        match self.as_integer() {
            Some(value) => {
                storage.settle(Outcome { value, present: true, from_infinity }, exceptions)
            }
            None => f64::from_bits(self.low).settle(storage, from_infinity, exceptions),
        }
    }
}
