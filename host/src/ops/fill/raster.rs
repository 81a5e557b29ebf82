//! The safe launchers of the passes over the grid itself.

use std::ops::Range;

use kernels_gpu::fill::raster::{Find, Gather, Scatter, WORD};
use rayon::prelude::*;

use super::runs::{Run, Runs};
use super::tuning::BAND_CELLS;
use crate::device::{Buffer, cpu};
use crate::ops::pass::run;
use crate::{Cell, Grid, Result, Size};

/// The cells that are NaN. Both sides of the grid must fit an `i32`.
pub(crate) fn missing(grid: &Grid<f32>) -> Result<Runs> {
    let mut flags = Buffer::for_output(grid.device(), grid.size().cells().div_ceil(WORD))?;
    let pass = Find { cells: grid.buffer().span(), flags: flags.span_mut() };
    // SAFETY: a buffer's start is aligned, and there is a bit for each cell.
    unsafe { run(grid.device(), pass) }?;

    let (Size { width, height }, flags) = (grid.size(), flags.into_vec()?);
    let rows = BAND_CELLS.div_ceil(width);
    let band = |top: usize| flagged(&flags, top * width..height.min(top + rows) * width, width);
    cpu::with_threads(|| {
        Ok(Runs::concat((0..height).into_par_iter().step_by(rows).map(band).collect()))
    })
}

/// Those of some `cells` whose flags are set, in rows of this `width`.
fn flagged(flags: &[u32], cells: Range<usize>, width: usize) -> Runs {
    let mut runs = Runs::default();
    let mut add = |start: usize, end: usize| {
        let (mut start, end) = (start.max(cells.start), end.min(cells.end));
        while start < end {
            let (row, column) = (start / width, start % width);
            let cells = (end - start).min(width - column);
            runs.push(Run { row: row as i32, start: column as i32, end: (column + cells) as i32 });
            start += cells;
        }
    };
    let mut opened = None;
    for index in cells.start / WORD..cells.end.div_ceil(WORD) {
        let mut changes = flags[index] ^ (flags[index] << 1 | u32::from(opened.is_some()));
        while changes != 0 {
            let cell = index * WORD + changes.trailing_zeros() as usize;
            match opened.take() {
                Some(start) => add(start, cell),
                None => opened = Some(cell),
            }
            changes &= changes - 1;
        }
    }
    opened.inspect(|&start| add(start, cells.end));
    runs
}

fn assert_inside(cells: &Runs, size: Size) {
    let fits = |range: Range<i32>, len| range.start >= 0 && range.end as usize <= len;
    assert!(fits(cells.columns(), size.width) && fits(cells.rows(), size.height));
}

/// The values of some cells, in reading order.
pub(crate) fn gather<T: Cell>(grid: &Grid<T>, cells: &Runs) -> Result<Vec<f64>> {
    assert_inside(cells, grid.size());
    let mut values = Buffer::for_output(grid.device(), cells.cells())?;
    let set = cells.upload(grid.device())?;
    let (cells, width) = (grid.buffer().span().cast(), grid.size().width);
    let pass =
        Gather { set: set.set(), cells, cell_type: T::TYPE, width, values: values.span_mut() };
    // SAFETY: the set is in the grid, and there is a value for each of its cells.
    unsafe { run(grid.device(), pass) }?;
    values.into_vec()
}

/// Sets some cells to values in reading order.
pub(crate) fn scatter<T: Cell>(
    grid: &mut Grid<T>,
    cells: &Runs,
    values: &Buffer<f64>,
) -> Result<()> {
    assert_inside(cells, grid.size());
    assert!(values.len() == cells.cells() && values.device() == grid.device());
    let set = cells.upload(grid.device())?;
    let (width, cells) = (grid.size().width, grid.buffer_mut().span_mut().cast());
    let pass = Scatter { set: set.set(), values: values.span(), cells, cell_type: T::TYPE, width };
    // SAFETY: the set is in the grid, which is borrowed exclusively, and each cell has a value.
    unsafe { run(grid.device(), pass) }
}
