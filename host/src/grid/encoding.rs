//! How a band's cells stand for numbers, in both directions.

use kernels_gpu::stored::{Bits, Exceptions, Nodata, Outcome, Storage, Wide};
use kernels_gpu::with_cell_type;

use crate::Number;
use crate::device::cpu::vectorized;
use crate::{Cell, CellType, Error, Result};

/// What becomes of a result that does not fit its integer type, or that equals its nodata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// The operation fails, and says how many cells it concerns.
    #[default]
    Error,
    /// It becomes the nearest valid value.
    Saturate,
    /// It keeps its low bits, and moves by one if they equal nodata. Floats saturate.
    Wrap,
}

/// What the cells of a band mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub cell_type: CellType,
    /// Always a value that the type can hold.
    pub nodata: Option<Number>,
    pub scale: f64,
    pub offset: f64,
    /// Whether a mask says which cells are missing, beside nodata.
    pub masked: bool,
}

impl Encoding {
    /// Cells that stand for themselves.
    pub fn plain(cell_type: CellType, nodata: Option<Number>) -> Self {
        Self { cell_type, nodata, scale: 1.0, offset: 0.0, masked: false }
    }

    /// As `==`, but that a nodata of NaN equals another.
    pub fn is_same(&self, other: &Self) -> bool {
        let are_nan = [self, other].iter().all(|it| it.nodata.is_some_and(Number::is_nan));
        let without_nodata = |it: &Self| Self { nodata: None, ..*it };
        without_nodata(self) == without_nodata(other) && (are_nan || self.nodata == other.nodata)
    }

    pub fn is_scaled(&self) -> bool {
        (self.scale, self.offset) != (1.0, 0.0)
    }

    /// Whether the cells are of this type, and need no decoding: only NaN can be missing.
    pub fn is_plain(&self, cell_type: CellType) -> bool {
        Self { nodata: self.nodata.filter(|nodata| !nodata.is_nan()), ..*self }
            == Self::plain(cell_type, None)
    }

    /// Whether an `f32` holds every value that a cell could stand for.
    pub fn fits_f32(&self) -> bool {
        (self.cell_type.bytes() <= 2 || self.cell_type == CellType::Float32) && !self.is_scaled()
    }

    /// Whether a cell may have no value: by nodata, by a mask, or as NaN.
    pub fn can_be_missing(&self) -> bool {
        self.nodata.is_some() || self.masked || self.cell_type.is_float()
    }

    /// The offset, in the form whose addition changes not even the sign of a zero.
    pub fn additive_offset(&self) -> f64 {
        if self.offset == 0.0 { -0.0 } else { self.offset }
    }

    /// The cells that nodata marks as missing.
    pub fn missing_cells(&self) -> Nodata {
        with_cell_type!(self.cell_type, T => match self.nodata_bounds::<T>() {
            Some([low, high]) => Nodata { low: Bits::of(low), high: Bits::of(high) },
            None => Nodata::none::<T>(),
        })
    }

    /// The lowest and highest cell that nodata marks. Programs write the extreme `f32` with anything
    /// from two to nine digits, in the header and in the cells alike, so all of those count as one.
    fn nodata_bounds<T: Cell>(&self) -> Option<[T; 2]> {
        const EXTREME: f32 = 3.4e38;
        let cell = self.nodata.filter(|nodata| !nodata.is_nan())?.to_cell::<T>()?;
        let value = cell.to_f64();
        if T::TYPE == CellType::Float32 && value.is_finite() && value.abs() >= EXTREME.into() {
            let inner = T::from_f64(f64::from(EXTREME).copysign(value));
            return Some(if value < 0.0 { [T::MIN, inner] } else { [inner, T::MAX] });
        }
        Some([cell, cell])
    }

    /// The rules for storing results in this encoding, once its scale and offset are taken out.
    pub fn storage(&self, overflow: Overflow) -> Storage {
        with_cell_type!(self.cell_type, T => Storage {
            nodata: self.missing_cells(),
            missing: Bits::of(self.nodata.and_then(Number::to_cell).unwrap_or(T::from_f64(f64::NAN))),
            substitute: Bits::of(self.nodata_bounds().map_or(T::MAX, beside)),
            cell_type: self.cell_type,
            can_mark_missing: self.nodata.is_some() || self.cell_type.is_float(),
            wrap: overflow == Overflow::Wrap,
            overflows_to_infinity: false,
        })
    }

    /// As [`Self::storage`], for a file. GDAL's mask takes floats that are merely close to nodata for
    /// missing, within 2⁻²¹ of it whatever their type, so valid ones keep that far away.
    pub fn file_storage(&self, overflow: Overflow) -> Storage {
        const CLOSE: f64 = 4.01 * f32::EPSILON as f64;
        let storage = self.storage(overflow);
        with_cell_type!(self.cell_type, T => match self.nodata_bounds::<T>() {
            Some([low, high]) if T::TYPE.is_float() && low.to_f64().is_finite() => {
                let widen = |edge: T, by: f64| {
                    let wider = edge.to_f64() + by * edge.to_f64().abs();
                    T::from_f64(wider.clamp(T::MIN.to_f64(), T::MAX.to_f64()))
                };
                let bounds @ [low, high] = [widen(low, -CLOSE), widen(high, CLOSE)];
                let nodata = Nodata { low: Bits::of(low), high: Bits::of(high) };
                Storage { nodata, substitute: Bits::of(beside(bounds)), ..storage }
            }
            _ => storage,
        })
    }

    /// Turns stored cells into floats, with NaN for the missing ones. `mask` may be empty.
    pub fn decode<F: Cell>(&self, cells: &[u8], mask: &[u8], values: &mut [F]) {
        with_cell_type!(self.cell_type, T => decode_cells::<T, F>(self, cells, values));
        for (value, _) in values.iter_mut().zip(mask).filter(|(_, mask)| **mask == 0) {
            *value = F::from_f64(f64::NAN);
        }
    }

    /// The reverse of [`Self::decode`]. Pass the exceptions to [`check_exceptions`].
    pub fn encode<F: Cell>(
        &self,
        values: &[F],
        overflow: Overflow,
        cells: &mut [u8],
    ) -> Exceptions {
        let storage = self.file_storage(overflow);
        let scaled = self.is_scaled();
        let mut exceptions = Exceptions::default();
        with_cell_type!(self.cell_type, T => {
            for (value, cell) in values.iter().zip(cells.as_chunks_mut().0) {
                let value = value.to_f64();
                let value = if scaled { (value - self.offset) / self.scale } else { value };
                let (present, from_infinity) = (!value.is_nan(), value.is_infinite());
                let stored: T = match storage.plain(value, present) {
                    (stored, true) => stored,
                    _ => storage.settle(Outcome { value, present, from_infinity }, &mut exceptions),
                };
                *cell = stored.to_ne_bytes();
            }
        });
        exceptions
    }
}

vectorized! {
    fn decode_cells<T: Cell, F: Cell>(encoding: &Encoding, cells: &[u8], values: &mut [F]) {
        let (missing, scale, offset) = (encoding.missing_cells(), encoding.scale, encoding.additive_offset());
        let pairs = values.iter_mut().zip(cells.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        let value = |cell, number| F::from_f64(if missing.is_valid(cell) { number } else { f64::NAN });
        match encoding.is_scaled() {
            true => pairs.for_each(|(to, cell)| *to = value(cell, f64::widen(cell, scale, offset))),
            false => pairs.for_each(|(to, cell)| *to = value(cell, cell.to_f64())),
        }
    }
}

/// The cell next to a range of nodata: on the side of zero, or above if nodata is zero.
fn beside<T: Cell>([low, high]: [T; 2]) -> T {
    let down = low.to_f64() > 0.0;
    let edge = if down { low } else { high };
    let float = edge.to_f64();
    match (T::TYPE, down) {
        (CellType::Float32, true) => T::from_f64((float as f32).next_down().into()),
        (CellType::Float32, false) => T::from_f64((float as f32).next_up().into()),
        (CellType::Float64, true) => T::from_f64(float.next_down()),
        (CellType::Float64, false) => T::from_f64(float.next_up()),
        _ => T::from_i128(edge.to_i128() + if down { -1 } else { 1 }),
    }
}

/// The nodata that a type gets when nothing suggests another: NaN, or the end farthest from most data.
pub(crate) fn default_nodata(cell_type: CellType) -> Number {
    match integer_range(cell_type) {
        None => Number::NAN,
        Some([0, most]) => Number::Integer(most),
        Some([least, _]) => Number::Integer(least),
    }
}

/// The least and greatest value of an integer type.
pub(crate) fn integer_range(cell_type: CellType) -> Option<[i128; 2]> {
    let range = with_cell_type!(cell_type, T => [T::MIN.to_i128(), T::MAX.to_i128()]);
    (!cell_type.is_float()).then_some(range)
}

/// Checks that a requested nodata is a value of `cell_type`.
pub(crate) fn check_nodata(nodata: Number, cell_type: CellType) -> Result<Number> {
    let remedy = || format!("{cell_type} has no such value; choose another nodata or type");
    nodata.as_stored_in(cell_type).ok_or_else(|| Error::argument("nodata", nodata, remedy()))
}

/// Fails if results were lost in storing them. `remedy` is the advice for ones that do not fit.
pub(crate) fn check_exceptions(
    exceptions: Exceptions,
    cell_type: CellType,
    overflow: Overflow,
    remedy: &'static str,
) -> Result<()> {
    let Exceptions { unfit, undefined, unmarked, .. } = exceptions;
    if undefined > 0 {
        let cause = format!("in {undefined} cell(s), infinities of opposite signs have no sum");
        return Err(Error::data("add", cause));
    }
    if unmarked > 0 {
        let cause = format!("{unmarked} cell(s) are missing, and it has no nodata; give it one");
        return Err(Error::data(format!("store the result as {cell_type}"), cause));
    }
    if unfit > 0 && overflow == Overflow::Error {
        return Err(Error::Overflow { cells: unfit, cell_type, remedy });
    }
    Ok(())
}
