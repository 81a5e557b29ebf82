//! What becomes of a solve's values: cells of the raster's own type, and perhaps a warning.

use rayon::prelude::*;

use super::tuning::BAND_CELLS;
use super::{FillMethod, FillOptions};
use crate::device::cpu;
use crate::grid::encoding::{Encoding, Overflow, integer_range};
use crate::{Error, Result};

/// More than this share of a raster's cells is much to invent.
const LARGE_SHARE: f64 = 0.1;
/// So are this many cells of one void.
const LARGE_VOID: usize = 1_000_000;
/// Fewer cells than this are seen at a glance.
pub(crate) const FEW_CELLS: usize = 1000;

/// Each value as the nearest cell that is valid: within the type's range, and not its nodata.
pub(crate) fn store(
    mut values: Vec<f64>,
    encoding: Encoding,
    options: &FillOptions,
) -> Result<Vec<u8>> {
    if options.method == FillMethod::Nearest {
        check_codes(&values, encoding, options.borrows)?;
    }
    let Encoding { cell_type, nodata, scale, offset, .. } = encoding;
    if let Some(nodata) = nodata.filter(|_| !cell_type.is_float()) {
        let (nodata, step) = (nodata.to_f64() * scale + offset, scale.abs());
        for value in values.iter_mut().filter(|value| (**value - nodata).abs() < step) {
            *value = if *value < nodata { nodata - step } else { nodata + step };
        }
    }
    let mut cells = cpu::zeroed(values.len() * cell_type.bytes())?;
    let bands =
        values.par_chunks(BAND_CELLS).zip(cells.par_chunks_mut(BAND_CELLS * cell_type.bytes()));
    cpu::with_threads(|| {
        bands.for_each(|(values, cells)| _ = encoding.encode(values, Overflow::Saturate, cells));
        Ok(())
    })?;
    Ok(cells)
}

/// A code is no use once it is rounded. Those of a second model may not suit the type at all.
fn check_codes(
    values: &[f64],
    Encoding { cell_type, nodata, scale, offset, .. }: Encoding,
    borrows: bool,
) -> Result<()> {
    /// From here on, an `f64` lacks some whole numbers.
    const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let Some([least, greatest]) = integer_range(cell_type) else { return Ok(()) };
    for &value in values {
        let cell = (value - offset) / scale;
        let is_whole = (cell - cell.round()).abs() < 1e-3;
        let is_valid = (least as f64..=greatest as f64).contains(&cell.round())
            && nodata.is_none_or(|it| it.to_f64() != cell.round());
        let cause = match () {
            () if cell.abs() >= INEXACT => format!(
                "one is about {value:e}, and those of 2⁵³ or more would be rounded; number the classes anew"
            ),
            () if borrows && !(is_whole && is_valid) => format!(
                "the second model's {value} is no valid {cell_type} here; choose another `cell_type` or `nodata`"
            ),
            () => continue,
        };
        return Err(Error::data("copy codes", cause));
    }
    Ok(())
}

/// The warning for a raster of so many `cells`, of which much has been `filled`, or much in its `largest` void.
pub(crate) fn invention(filled: usize, largest: usize, cells: usize) -> Option<String> {
    let share = filled as f64 / cells as f64;
    let amount = match () {
        () if share > LARGE_SHARE && filled >= FEW_CELLS => {
            format!("{:.0}% of the raster's cells", 100.0 * share)
        }
        () if largest >= LARGE_VOID => format!("{largest} cells in one void"),
        () => return None,
    };
    Some(format!(
        "The fill invents {amount}. If that is an absent tile, a collar or the sea, leave it with \
         `enclosed_only` or `max_distance`."
    ))
}
