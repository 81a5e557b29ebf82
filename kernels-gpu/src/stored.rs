//! Between numbers and the cells that store them: which cells are missing, and what fits a type.

use bytemuck::{Pod, Zeroable};

use crate::{Cell, CellType};

/// One cell of a type that is known only at run time, in the low bytes of a word.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bits(u64);

impl Bits {
    pub fn of<T: Cell>(value: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self(u64::from_ne_bytes(bytes))
    }

    /// See [`opaque`](crate::intrinsics::opaque).
    #[inline(always)]
    pub(crate) fn opaque(self) -> Self {
        Self(crate::intrinsics::opaque(self.0))
    }

    #[inline(always)]
    pub fn get<T: Cell>(self) -> T {
        bytemuck::pod_read_unaligned(&self.0.to_ne_bytes()[..size_of::<T>()])
    }
}

/// The values from `low` to `high` mark a missing cell, as does NaN. Integers have at most one.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Nodata {
    pub low: Bits,
    pub high: Bits,
}

impl Nodata {
    /// No value is missing, but for NaN.
    pub fn none<T: Cell>() -> Self {
        Self { low: Bits::of(T::from_i128(1)), high: Bits::of(T::from_i128(0)) }
    }

    #[inline(always)]
    pub fn is_valid<T: Cell>(self, cell: T) -> bool {
        let (low, high): (T, T) = (self.low.get(), self.high.get());
        if T::TYPE.is_float() {
            (cell < low) | (cell > high)
        } else {
            (cell != low) | (low != high)
        }
    }
}

/// How results become the cells of an output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Storage {
    /// What no valid result may be stored as.
    pub nodata: Nodata,
    /// What a missing cell is stored as.
    pub missing: Bits,
    /// What stands in for a valid result that lands on nodata.
    pub substitute: Bits,
    pub cell_type: CellType,
    /// False for an integer type without nodata.
    pub can_mark_missing: bool,
    /// Whether an integer that does not fit wraps round, rather than saturating.
    pub wrap: bool,
    /// Whether a float that does not fit becomes infinite, rather than saturating.
    pub overflows_to_infinity: bool,
}

/// Counts of the cells that could not be stored as they were.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Exceptions {
    /// Beyond the type's range, or an integer equal to nodata.
    pub unfit: u64,
    /// A float equal to nodata, and moved off it.
    pub nudged: u64,
    /// Not a number, though no operand was missing: infinities of both signs.
    pub undefined: u64,
    /// Missing, in an output that has no way to say so.
    pub unmarked: u64,
}

impl core::ops::AddAssign for Exceptions {
    fn add_assign(&mut self, other: Self) {
        self.unfit += other.unfit;
        self.nudged += other.nudged;
        self.undefined += other.undefined;
        self.unmarked += other.unmarked;
    }
}

/// A type to compute in.
pub trait Wide: Copy + PartialOrd + core::ops::Add<Output = Self> {
    /// What adding leaves unchanged: for floats, minus zero.
    const NOTHING: Self;
    /// The number that a cell stands for. Only `f64` applies the scale and offset.
    fn widen<T: Cell>(cell: T, scale: f64, offset: f64) -> Self;
    /// This number as a cell, and whether it is finite and fits; if not, an integer cell is arbitrary.
    /// Fractions round away from zero at the half, as in GDAL.
    fn narrow<T: Cell>(self) -> (T, bool);
    /// The low bits of this number, rounded.
    fn wrap<T: Cell>(self) -> T;
    fn is_infinite(self) -> bool;
}

macro_rules! wide_integers {
    ($($integer:ident),*) => {$(
        impl Wide for $integer {
            const NOTHING: Self = 0;

            #[inline(always)]
            fn widen<T: Cell>(cell: T, _: f64, _: f64) -> Self {
                cell.to_i128() as Self
            }
            #[inline(always)]
            fn narrow<T: Cell>(self) -> (T, bool) {
                let cell: T = self.wrap();
                (cell, T::TYPE.is_float() || cell.to_i128() == self as i128)
            }
            #[inline(always)]
            fn wrap<T: Cell>(self) -> T {
                T::from_i128(self as i128)
            }
            #[inline(always)]
            fn is_infinite(self) -> bool {
                false
            }
        }
    )*};
}

wide_integers!(i32, i64, i128);

/// The nearest whole number, or of two the one farther from zero.
#[inline(always)]
pub(crate) fn round(value: f64) -> f64 {
    crate::math::Real::floor(value.abs() + 0.5_f64.next_down()).copysign(value)
}

/// A whole number below 2⁵¹ in size, modulo 2⁵¹. Unlike `as`, which saturates, it vectorises.
#[inline(always)]
pub(crate) fn low_bits(whole: f64) -> u64 {
    (whole + (3_u64 << 51) as f64).to_bits()
}

macro_rules! wide_floats {
    ($($float:ident: $widen:expr;)*) => {$(
        impl Wide for $float {
            const NOTHING: Self = -0.0;

            #[inline(always)]
            fn widen<T: Cell>(cell: T, scale: f64, offset: f64) -> Self {
                $widen(cell.to_f64(), scale, offset)
            }
            #[inline(always)]
            fn narrow<T: Cell>(self) -> (T, bool) {
                if T::TYPE.is_float() {
                    let cell = T::from_f64(self.into());
                    return (cell, (cell >= T::MIN) & (cell <= T::MAX));
                }
                // `MAX + 1` is a power of two, so it is exact where `MAX` is not.
                let whole = round(self.into());
                let cell = if size_of::<T>() < 8 { T::from_i128(low_bits(whole).into()) } else { T::from_f64(whole) };
                (cell, (whole >= T::MIN.to_f64()) & (whole < T::MAX.to_f64() + 1.0))
            }
            #[inline(always)]
            fn wrap<T: Cell>(self) -> T {
                const TURN: f64 = (1_u128 << 64) as f64;
                let whole = round(self.into());
                let low = (whole.abs() - crate::math::Real::floor(whole.abs() / TURN) * TURN) as u64;
                T::from_i128(if whole < 0.0 { low.wrapping_neg() } else { low }.into())
            }
            #[inline(always)]
            fn is_infinite(self) -> bool {
                $float::is_infinite(self)
            }
        }
    )*};
}

wide_floats! {
    f32: |cell, _, _| cell as f32;
    f64: |cell: f64, scale: f64, offset: f64| cell * scale + offset;
}

/// A result before it is stored.
#[derive(Clone, Copy)]
pub struct Outcome<W> {
    pub value: W,
    pub present: bool,
    /// Whether an infinite value came from the data, rather than from an overflow.
    pub from_infinity: bool,
}

impl Storage {
    /// The cell for a result, and whether that is all there is to it. If not, ask [`Self::settle`].
    #[inline(always)]
    pub fn plain<W: Wide, T: Cell>(&self, value: W, present: bool) -> (T, bool) {
        let (cell, fits) = value.narrow::<T>();
        let fine =
            (present & fits & self.nodata.is_valid(cell)) | (!present & self.can_mark_missing);
        (core::hint::select_unpredictable(present, cell, self.missing.get()), fine)
    }

    /// The cell for any result. Whatever had to give is counted.
    #[inline(always)]
    pub fn settle<W: Wide, T: Cell>(&self, outcome: Outcome<W>, exceptions: &mut Exceptions) -> T {
        let Outcome { value, present, from_infinity } = outcome;
        if !present {
            exceptions.unmarked += u64::from(!self.can_mark_missing);
            return self.missing.get();
        }
        if value.partial_cmp(&value).is_none() {
            exceptions.undefined += 1;
            return self.missing.get();
        }
        let is_float = T::TYPE.is_float();
        let (cell, fits) = value.narrow::<T>();
        let fits = fits | (is_float & (from_infinity | self.overflows_to_infinity));
        let cell = match () {
            () if fits => cell,
            () if self.wrap && !is_float && !value.is_infinite() => value.wrap(),
            () if value < W::NOTHING => T::MIN,
            () => T::MAX,
        };
        let clear = self.nodata.is_valid(cell);
        exceptions.unfit += u64::from(!fits | (!clear & !is_float));
        exceptions.nudged += u64::from(fits & !clear & is_float);
        if clear { cell } else { self.substitute.get() }
    }
}
