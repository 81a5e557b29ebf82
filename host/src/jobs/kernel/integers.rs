//! A band's cells as the integers that a kernel asks for: exactly, or not at all.

use kernels_gpu::with_cell_type;

use crate::grid::encoding::{Encoding, integer_range};
use crate::jobs::engine::Cells;
use crate::{Cell, CellType, Number, Result};

/// The cells that change their type together.
const BATCH: usize = 1024;

/// Leaves `wanted` cells, with a mask only if some are missing. Returns the index and the value of the
/// first cell that such an integer cannot hold.
pub(super) fn convert(
    cells: &mut Cells,
    encoding: Encoding,
    wanted: CellType,
) -> Result<Option<(usize, Number)>> {
    mark_missing(cells, encoding)?;
    if encoding.cell_type == wanted && !encoding.is_scaled() {
        return Ok(None);
    }
    let (stored, bytes) = (cells.stored.host().to_vec(), encoding.cell_type.bytes());
    cells.stored.resize(stored.len() / bytes * wanted.bytes())?;
    let [least, most] = integer_range(wanted).expect("an integer is wanted");
    let (mask, mut numbers) = (cells.mask.host(), Vec::new());
    let batches = stored
        .chunks(BATCH * bytes)
        .zip(cells.stored.host_mut().chunks_mut(BATCH * wanted.bytes()));
    for (first, (from, to)) in (0..).step_by(BATCH).zip(batches) {
        numbers.clear();
        with_cell_type!(encoding.cell_type, T => {
            numbers.extend(from.as_chunks().0.iter().map(|cell| value(T::from_ne_bytes(*cell), encoding)));
        });
        with_cell_type!(wanted, T => for (index, (&number, cell)) in (first..).zip(numbers.iter().zip(to.as_chunks_mut().0)) {
            *cell = match number {
                _ if mask.get(index) == Some(&0) => Default::default(),
                Number::Integer(whole) if (least..=most).contains(&whole) => T::from_i128(whole).to_ne_bytes(),
                _ => return Ok(Some((index, number))),
            };
        });
    }
    Ok(None)
}

fn value<T: Cell>(cell: T, encoding: Encoding) -> Number {
    if encoding.is_scaled() {
        Number::of(cell.to_f64() * encoding.scale + encoding.offset)
    } else {
        Number::of(cell)
    }
}

/// Puts nodata into the mask too.
fn mark_missing(Cells { stored, mask, .. }: &mut Cells, encoding: Encoding) -> Result<()> {
    if !encoding.can_be_missing() {
        return Ok(());
    }
    if !encoding.masked {
        mask.resize(stored.host().len() / encoding.cell_type.bytes())?;
        mask.host_mut().fill(1);
    }
    let (nodata, mut is_complete) = (encoding.missing_cells(), true);
    with_cell_type!(encoding.cell_type, T => for (valid, cell) in mask.host_mut().iter_mut().zip(stored.host().as_chunks().0) {
        let is_valid = (*valid != 0) & nodata.is_valid(T::from_ne_bytes(*cell));
        (*valid, is_complete) = (is_valid.into(), is_complete & is_valid);
    });
    if is_complete { mask.resize(0) } else { Ok(()) }
}
