//! The numeric types that a cell can have.

use core::fmt;

/// A cell's type, under GDAL's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum CellType {
    Byte,
    Int8,
    UInt16,
    Int16,
    UInt32,
    Int32,
    UInt64,
    Int64,
    Float32,
    Float64,
}

/// Evaluates an expression with an alias for the Rust type of a [`CellType`].
#[doc(hidden)]
#[macro_export]
macro_rules! with_cell_type {
    ($cell_type:expr, $T:ident => $body:expr) => {
        $crate::with_cell_type!(@ $cell_type, $T, $body, Byte u8, Int8 i8, UInt16 u16, Int16 i16,
            UInt32 u32, Int32 i32, UInt64 u64, Int64 i64, Float32 f32, Float64 f64)
    };
    (@ $cell_type:expr, $T:ident, $body:expr, $($name:ident $rust:ty),*) => {
        match $cell_type {
            $($crate::CellType::$name => {
                type $T = $rust;
                $body
            })*
            #[allow(unreachable_patterns, reason = "other crates must allow for new types")]
            _ => panic!("this macro lists every type"),
        }
    };
}

impl CellType {
    /// Every type: integers from narrow to wide, then floats.
    #[doc(hidden)]
    pub const ALL: [Self; 10] = {
        use CellType::*;
        [Byte, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64, Float32, Float64]
    };

    /// The reverse of `as u64`.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn from_number(number: u64) -> Self {
        let number = if number < Self::Float64 as u64 { number as u8 } else { Self::Float64 as u8 };
        // SAFETY: the variants are numbered from 0 to `Float64`, in a `u8`.
        unsafe { core::mem::transmute(number) }
    }

    /// The bytes in one cell.
    pub const fn bytes(self) -> usize {
        with_cell_type!(self, T => size_of::<T>())
    }

    /// Whether this is `Float32` or `Float64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }
}

impl fmt::Display for CellType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A number that a grid can hold: an integer of 8 to 64 bits, `f32` or `f64`.
pub trait Cell:
    sealed::Sealed + bytemuck::Pod + PartialOrd + Send + Sync + fmt::Debug + fmt::Display
{
    /// This type as a value.
    const TYPE: CellType;
    #[doc(hidden)]
    const MIN: Self;
    #[doc(hidden)]
    const MAX: Self;
    #[doc(hidden)]
    fn to_i128(self) -> i128;
    #[doc(hidden)]
    fn to_f64(self) -> f64;
    #[doc(hidden)]
    fn from_i128(value: i128) -> Self;
    #[doc(hidden)]
    fn from_f64(value: f64) -> Self;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! cells {
    ($($name:ident $rust:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Cell for $rust {
            const TYPE: CellType = CellType::$name;
            const MIN: Self = $rust::MIN;
            const MAX: Self = $rust::MAX;

            #[inline(always)]
            fn to_i128(self) -> i128 {
                // The GPU cannot convert between floats and 128-bit integers.
                if Self::TYPE.is_float() { self as i64 as i128 } else { self as i128 }
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_i128(value: i128) -> Self {
                if !Self::TYPE.is_float() {
                    return value as Self;
                }
                if let Ok(small) = i64::try_from(value) {
                    return small as Self;
                }
                // The top bits, with the lowest set if any below it is, round as the whole does.
                let shift = 66 - value.unsigned_abs().leading_zeros().min(64);
                let top = (value >> shift) as i64 | i64::from(value.trailing_zeros() < shift);
                (top as Self as f64 * f64::from_bits(u64::from(1023 + shift) << 52)) as Self
            }
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

cells!(Byte u8, Int8 i8, UInt16 u16, Int16 i16, UInt32 u32, Int32 i32, UInt64 u64, Int64 i64, Float32 f32, Float64 f64);
