//! Map algebra: a machine that runs the steps of a compiled expression on many cells at once.
//!
//! Choosing a step's code once for many cells makes interpreting cheap (Boncz, Zukowski and Nes,
//! "MonetDB/X100", CIDR 2005). Both processors do so with the same [`Value`]s; the CPU's loop is the host's.
//!
//! A missing value is NaN, and so is one that is undefined, such as 1 / 0. Only where a result is NaN or
//! does not fit, the steps go on to compute a *witness*: NaN if the result is missing because an input is,
//! and infinite if an input is.

mod elementary;
pub mod entries;
mod exact;
mod operator;
mod run;
mod slots;
mod value;

use bytemuck::{Pod, Zeroable};

pub use self::elementary::SMALL_ANGLE;
pub use self::exact::Exact;
pub use self::operator::Operator;
pub use self::value::Value;
use crate::safe::GroundRow;
use crate::stored::{Exceptions, Nodata, Storage};
use crate::{Cell, CellType, Place, Size, Span, SpanMut, terrain};

/// An operand that is the result of the step before.
pub const PREVIOUS: u32 = u32::MAX;
/// An operand from this on is so many places into the constants. One below it is a slot.
pub const FIRST_CONSTANT: u32 = 1 << 16;
/// The slot of a result that no step but the next one uses.
pub const NO_SLOT: u16 = u16::MAX;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    /// An [`Operator`], as a number.
    pub operator: u16,
    /// Where the result is kept. A slow operator always has one.
    pub slot: u16,
    /// Only the first, of an operator that is not [slow](Operator::is_slow), and those that it lacks are
    /// [`PREVIOUS`]. The last, for a step that reads cells, is the [`Read`]'s index.
    pub operands: [u32; 3],
}

/// A band, as the result's cells see it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Read {
    pub cells: Span<u8>,
    /// Not 0 if they are `f32` without a mask or a nodata but NaN, laid out as the result is.
    pub is_plain: u64,
    /// A [`CellType`], as a number.
    pub cell_type: u32,
    pub cell_bytes: u32,
    /// A byte a cell, 0 where it is missing; or empty.
    pub mask: Span<u8>,
    pub nodata: Nodata,
    /// Cells from one row to the next, and likewise in the mask.
    pub strides: [usize; 2],
    /// Cells beyond it are missing.
    pub size: Size,
    /// The column and row that the result's first cell reads.
    pub start: [isize; 2],
    /// These three turn cells into heights, for slopes. A plain load leaves scaling to later steps.
    pub scale: f64,
    pub offset: f64,
    pub z_scale: f64,
    /// Pads it to a whole number of the GPU's widest loads.
    pub padding: u64,
}

// SAFETY: the fields may hold any bits, and fill whole words, so there is no padding.
unsafe impl Zeroable for Read {}
// SAFETY: as above.
unsafe impl Pod for Read {}

impl Read {
    #[inline(always)]
    pub fn cell_type(&self) -> CellType {
        CellType::from_number(self.cell_type.into())
    }

    /// Where the band has a cell of the result. One before the first wraps round, to beyond the last.
    #[inline(always)]
    pub fn locate(&self, column: usize, row: usize) -> [usize; 2] {
        [column.wrapping_add_signed(self.start[0]), row.wrapping_add_signed(self.start[1])]
    }

    /// A cell that is not masked, as the `slope` command decodes it.
    #[inline(always)]
    pub fn height<T: Cell>(&self, cell: T) -> f32 {
        let height = (cell.to_f64() * self.scale + self.offset) as f32;
        if self.nodata.is_valid(cell) { height } else { f32::NAN }
    }

    /// The result of [`Operator::Slope`] or [`Operator::Aspect`].
    #[inline(always)]
    pub fn relief(&self, operator: Operator, heights: [[f32; 3]; 3], ground: GroundRow) -> f32 {
        let place = Place::on(ground, 0, 0);
        let angle = match operator {
            Operator::Slope => terrain::degrees(terrain::rise(heights, place, self.z_scale as f32)),
            _ => terrain::bearing(heights, place),
        };
        if heights[1][1].is_nan() { f32::NAN } else { angle }
    }
}

/// One band of a result.
///
/// It is *sound* if every span is alive on the device that runs it, aligned for its cells and as long as
/// its sizes and strides say; the steps name only slots, constants and reads that there are, read no slot
/// before writing it, and have one [`Operator::Store`] and end in [`Operator::Audit`]; and nothing else uses `out`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<V> {
    pub steps: Span<Step>,
    pub constants: Span<V>,
    pub reads: Span<Read>,
    pub size: Size,
    /// The first cell's column and row in its raster.
    pub start: [usize; 2],
    /// One for each row, or one for all; or none if no step asks.
    pub ground: Span<GroundRow>,
    pub areas: Span<f64>,
    pub storage: Storage,
    pub out: SpanMut<u8>,
    /// Cells from one row of `out` to the next.
    pub stride: usize,
    /// Whether a missing result may be an undefined one, which is then counted.
    pub audits_missing: bool,
}

/// # Safety
/// `table` is alive here, and has an element for each row or one for all.
#[inline(always)]
pub unsafe fn of_row<T: Pod>(table: Span<T>, row: usize) -> T {
    // SAFETY: by this function's contract.
    unsafe { table.get(row.min(table.len() - 1)) }
}

/// Whether a result is missing though no input is.
#[inline(always)]
pub fn is_undefined<V: Value>(result: V, witness: V) -> bool {
    result.is_missing() & !witness.is_missing()
}

/// The cell for a result that may not be [plain](Value::plain). Whatever had to give is counted.
#[inline(always)]
pub fn settle<V: Value, T: Cell>(
    [result, witness]: [V; 2],
    storage: &Storage,
    exceptions: &mut Exceptions,
) -> T {
    result.settle(storage, witness.to_f64().is_infinite(), exceptions)
}
