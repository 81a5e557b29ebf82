//! Range analysis: what values an operator can give, from those of its operands.

use kernels_gpu::calc::Operator::{self, *};
use kernels_gpu::calc::{Exact, Value};

/// Up to this size an `f64` holds every integer.
pub(super) const F64_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The values that are not missing lie from `least` to `most`. If there are none, both are missing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub least: Exact,
    pub most: Exact,
    /// Whether they are integers by their making, and so exact.
    pub are_integers: bool,
}

fn apply(operator: Operator, a: Exact, b: Exact) -> Exact {
    Exact::apply(operator, [a, b, b])
}

fn holds(test: Operator, a: Exact, b: Exact) -> bool {
    apply(test, a, b).to_f64() == 1.0
}

impl Bounds {
    pub const EMPTY: Self =
        Self { least: Exact::MISSING, most: Exact::MISSING, are_integers: true };
    pub const ANY: Self = Self::floats(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn floats(least: f64, most: f64) -> Self {
        Self { least: Exact::float(least), most: Exact::float(most), are_integers: false }
    }

    /// Both fit 64 bits, with a sign or without.
    pub fn integers([least, most]: [i128; 2]) -> Self {
        let [least, most] = [least, most].map(|it| Exact::integer(it).expect("it has few bits"));
        Self { least, most, are_integers: true }
    }

    pub fn of(value: Exact) -> Self {
        Self {
            least: value,
            most: value,
            are_integers: value.as_integer().is_some() || value.is_missing(),
        }
    }

    /// The greatest size.
    pub fn size(self) -> f64 {
        self.least.to_f64().abs().max(self.most.to_f64().abs()).max(0.0)
    }

    /// Whether they are integers that an `f64` could round.
    pub fn are_long(self) -> bool {
        self.are_integers && self.size() >= F64_INTEGERS
    }

    pub fn contain(self, value: Exact) -> bool {
        holds(LessOrEqual, self.least, value) && holds(LessOrEqual, value, self.most)
    }

    pub fn can_be_negative(self) -> bool {
        self.least.to_f64() < 0.0
    }

    pub fn hull(self, other: Self) -> Self {
        let outer = |pick, a, b| apply(Coalesce, apply(pick, a, b), apply(Coalesce, a, b));
        Self {
            least: outer(Min, self.least, other.least),
            most: outer(Max, self.most, other.most),
            are_integers: self.are_integers && other.are_integers,
        }
    }

    pub fn at_least_zero(self) -> Self {
        Self { least: apply(Max, self.least, Exact::of(0)), ..self }
    }

    /// The values at which an operator turns or fails, and the ends. One before the end has the other parity.
    fn landmarks(self) -> impl Iterator<Item = Exact> + Clone {
        let (tiny, one) = (0.0_f64.next_up(), Exact::of(1));
        let inner = match self.are_integers {
            true => [Exact::of(-1), one, apply(Subtract, self.most, one)],
            false => [-tiny, tiny, 1.0].map(Exact::float),
        };
        [self.least, self.most, Exact::of(0)]
            .into_iter()
            .chain(inner)
            .filter(move |&it| self.contain(it))
    }

    /// Those of an operator's results, and whether one can be undefined. A unary one has `b` as `a`.
    pub fn after(operator: Operator, [a, b, c]: [Self; 3]) -> (Self, bool) {
        let (are_integers, zero) = (a.are_integers && b.are_integers, Exact::of(0));
        let is_infinite = |it: Self| it.size() == f64::INFINITY;
        match operator {
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual | And | Or
            | IsNull => (Self::integers([0, 1]), false),
            Coalesce => (a.hull(b), false),
            If => (b.hull(c), false),
            Modulo => {
                let toward_zero = |end: Exact| match are_integers && end != zero {
                    true => apply(Subtract, end, Exact::of(end.to_f64().signum() as i8)),
                    false => end,
                };
                let Self { least, most, .. } = b.hull(Self::of(zero));
                let rests =
                    Self { least: toward_zero(least), most: toward_zero(most), are_integers };
                (rests, b.contain(zero) || is_infinite(a) || is_infinite(b))
            }
            ReduceModulo | ReduceAngle => (Self::ANY, false),
            Sin | Cos => (Self::floats(-1.0, 1.0), is_infinite(a)),
            Atan2 => (Self::floats(-4.0, 4.0), is_infinite(a) && is_infinite(b)),
            BitAnd | BitOr | BitXor => {
                // An integer that is too large goes on as a float.
                let is_whole = |it: Self| it.least.as_integer().and(it.most.as_integer()).is_some();
                (Self::of_bits(operator, a, b), !(are_integers && is_whole(a) && is_whole(b)))
            }
            Power if !are_integers || b.can_be_negative() => (Self::ANY, a.least.to_f64() <= 0.0),
            // The others rise or fall between landmarks.
            _ => {
                let results =
                    a.landmarks().flat_map(|a| b.landmarks().map(move |b| apply(operator, a, b)));
                let all = results.clone().map(Self::of).fold(Self::EMPTY, Self::hull);
                let are_integers = match operator {
                    Add | Subtract | Multiply | FloorDivide | Power | Abs | Min | Max => {
                        are_integers
                    }
                    Floor | Round => are_integers || all.size() < F64_INTEGERS,
                    _ => false,
                };
                let fails = |it: Exact| it.is_missing();
                let is_partial =
                    results.clone().any(fails) || (operator == FloorDivide && is_infinite(b));
                // Infinity divided by anything, rounded down, can be either.
                let all = if operator == FloorDivide && !are_integers && is_partial {
                    Self::ANY
                } else {
                    all
                };
                (Self { are_integers, ..all }, is_partial)
            }
        }
    }

    fn of_bits(operator: Operator, a: Self, b: Self) -> Self {
        let size = |it: Self| if it.are_integers { it.size() } else { it.size().min(F64_INTEGERS) };
        let masks = [a, b].into_iter().filter(|it| operator == BitAnd && !it.can_be_negative());
        let most = masks.clone().map(size).reduce(f64::min).unwrap_or(size(a).max(size(b)));
        let digits = (0..1024).find(|&digits| f64::from(digits).exp2() > most).unwrap_or(1024);
        let limit = apply(Power, Exact::of(2), Exact::of(digits));
        let is_signed = masks.count() == 0 && (a.can_be_negative() || b.can_be_negative());
        let least = if is_signed { apply(Subtract, Exact::of(0), limit) } else { Exact::of(0) };
        Self { least, most: apply(Subtract, limit, Exact::of(1)), are_integers: true }
    }
}
