//! The numeric types that a cell can have.

use core::fmt;

/// A cell's type, under GDAL's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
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
///
/// The conversions behave as `as` does.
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
                self as i128
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_i128(value: i128) -> Self {
                value as Self
            }
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

cells!(Byte u8, Int8 i8, UInt16 u16, Int16 i16, UInt32 u32, Int32 i32, UInt64 u64, Int64 i64, Float32 f32, Float64 f64);
