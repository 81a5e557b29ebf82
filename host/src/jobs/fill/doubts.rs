//! Warning of a fill that is done as asked, but should not be taken for data.

use super::batches::Solved;
use super::tiles::Tiles;
use super::values::Values;
use crate::grid::encoding::{Encoding, integer_range};
use crate::ops::fill::{FEW_CELLS, invention};
use crate::{FillMethod, FillOptions, Result};

/// Beyond the data's range by more than this share of it, a fill is far outside.
const FAR_OUTSIDE: f64 = 0.25;
/// The warnings that a fill deserves, if it is written in the encoding of `output`.
pub(super) fn doubts(
    solved: &Solved,
    tiles: &Tiles,
    output: Encoding,
    options: &FillOptions,
) -> Result<Vec<String>> {
    let cells = tiles.size().cells();
    let can_overshoot =
        options.method == FillMethod::Smooth && solved.report.borrowed == 0 && cells >= FEW_CELLS;
    let slack = options.tolerance.max(solved.report.error);
    let overshoot = if can_overshoot { overshoot(solved, tiles, output, slack)? } else { None };
    Ok(invention(solved.report.cells - solved.report.borrowed, solved.largest_void, cells)
        .into_iter()
        .chain(overshoot)
        .collect())
}

fn overshoot(
    solved: &Solved,
    tiles: &Tiles,
    output: Encoding,
    slack: f64,
) -> Result<Option<String>> {
    let filled = as_written(solved.filled_values, output);
    let excess = |data: Values| [data.least - filled.least, filled.greatest - data.greatest];
    let is_far = |data: Values| {
        let allowed = FAR_OUTSIDE * (data.greatest - data.least) + slack;
        excess(data).iter().any(|&excess| excess > allowed)
    };
    // The rims nearly always settle it. If not, the other cells are read only until they do.
    let (mut data, mut windows) = (solved.rim_values, tiles.all_windows());
    while solved.report.cells > 0 && is_far(data) {
        let Some(window) = windows.next() else {
            let [below, above] = excess(data);
            let reached = if below > above { filled.least } else { filled.greatest };
            let [least, greatest, reached] = [data.least, data.greatest, reached].map(brief);
            return Ok(Some(format!(
                "The data ranges from {least} to {greatest}, but the fill reaches {reached}, as it \
                 carries a steep rim on. To stay within the range, pass `method` laplace, or for class codes nearest."
            )));
        };
        data = data.merged(tiles.range(&tiles.read(window)?));
    }
    Ok(None)
}

/// Integers stop at the ends of their type's range.
fn as_written(values: Values, Encoding { cell_type, scale, offset, .. }: Encoding) -> Values {
    let Some(ends) = integer_range(cell_type) else { return values };
    let ends = Values::of(&ends.map(|end| end as f64 * scale + offset));
    Values { least: values.least.max(ends.least), greatest: values.greatest.min(ends.greatest) }
}

/// In four significant digits.
fn brief(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}
