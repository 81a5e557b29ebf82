//! The three kinds of number that steps compute in.

use bytemuck::Pod;

use super::Operator;
use super::operator::{heavy_f64, light_f32, light_f64};
use crate::Cell;
use crate::stored::{Exceptions, Outcome, Storage};

/// `f32`, `f64` or [`Exact`](super::Exact). An expression is run in the first that is true to it.
pub trait Value: Pod + Send + Sync {
    const MISSING: Self;
    /// Whether it has the heavy operators.
    const HAS_HEAVY: bool = true;
    /// Whether a loop gains by being compiled for each operator.
    const IS_FLOAT: bool = true;

    fn of<T: Cell>(cell: T) -> Self;
    fn to_f64(self) -> f64;
    fn light(operator: Operator, operands: [Self; 3]) -> Self;
    fn heavy(operator: Operator, operands: [Self; 2]) -> Self;
    /// As [`Storage::plain`].
    fn plain<T: Cell>(self, storage: &Storage) -> (T, bool);
    /// As [`Storage::settle`].
    fn settle<T: Cell>(
        self,
        storage: &Storage,
        from_infinity: bool,
        exceptions: &mut Exceptions,
    ) -> T;

    #[inline(always)]
    fn is_missing(self) -> bool {
        self.to_f64().is_nan()
    }
}

macro_rules! floats {
    ($($float:ident: $light:ident, $has_heavy:literal;)*) => {$(
        impl Value for $float {
            const MISSING: Self = $float::NAN;
            const HAS_HEAVY: bool = $has_heavy;

            #[inline(always)]
            fn of<T: Cell>(cell: T) -> Self {
                cell.to_f64() as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn light(operator: Operator, operands: [Self; 3]) -> Self {
                $light(operator, operands)
            }
            #[inline(always)]
            fn heavy(operator: Operator, [a, b]: [Self; 2]) -> Self {
                heavy_f64(operator, [a.into(), b.into()]) as Self
            }
            #[inline(always)]
            fn plain<T: Cell>(self, storage: &Storage) -> (T, bool) {
                storage.plain(self, !self.is_nan())
            }
            #[inline(always)]
            fn settle<T: Cell>(self, storage: &Storage, from_infinity: bool, exceptions: &mut Exceptions) -> T {
                let from_infinity = from_infinity & self.is_infinite();
                storage.settle(Outcome { value: self, present: !self.is_nan(), from_infinity }, exceptions)
            }
        }
    )*};
}

floats! {
    f32: light_f32, false;
    f64: light_f64, true;
}
