//! Joining a grid's last column to its first. The kernels know nothing of it: a run has copies of the far
//! side's columns beyond each edge, and renews them before the steps have spoilt them all.

use std::ops::Range;

use kernels_gpu::heat::Layout;

use crate::device::Buffer;
use crate::{Cell, Error, Geometry, Grid, Result, Size, View, ViewMut};

/// The columns beyond each edge, and so the most steps between two renewals. They are whole squares of a gauge.
pub(crate) const MARGIN: usize = 64;

/// Fails for a grid in degrees that does not go once round. Any other is taken as a cylinder.
pub(crate) fn check(geometry: Geometry, width: usize) -> Result<()> {
    let Some((span, false)) = geometry.longitudes(width) else { return Ok(()) };
    let remedy =
        if span > 360.0 { "crop the columns that repeat others" } else { "leave `wrap` out" };
    Err(Error::data(
        "join the last column to the first",
        format!("the grid spans {span:.4}° of longitude, and not 360; {remedy}"),
    ))
}

/// Cuts `len` columns from `first` on, which go round and round a grid of this `width`, into stretches that
/// follow each other in the grid. Each comes with its place among them.
pub(crate) fn stretches(
    first: usize,
    len: usize,
    width: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let stretch = move |place: usize| {
        let start = (first + place) % width;
        (place < len).then(|| (place, start..width.min(start + len - place)))
    };
    std::iter::successors(stretch(0), move |(place, columns)| stretch(place + columns.len()))
}

/// The column that lies `by` before `column`, round a grid of this `width`.
pub(crate) fn before(column: usize, by: usize, width: usize) -> usize {
    (column + width - by % width) % width
}

pub(super) fn widened_size(size: Size) -> Size {
    Size::new(size.width + 2 * MARGIN, size.height)
}

/// A grid with its margins.
pub(super) fn widened<T: Cell>(grid: &Grid<T>) -> Result<Grid<T>> {
    let size = widened_size(grid.size());
    let mut wide = Grid::for_output(grid.device(), size)?;
    let (layout, cells) = (Layout { size, pitch: size.width }, wide.buffer_mut());
    // SAFETY: the buffer is borrowed exclusively, and this is its only view.
    unsafe { columns_of(cells, layout, MARGIN..size.width - MARGIN) }?.copy_from(grid)?;
    renew(cells, layout).map(|()| wide)
}

/// Copies all but the margins of a widened grid.
pub(super) fn narrow<T: Cell>(wide: &Grid<T>, out: &mut Grid<T>) -> Result<()> {
    let (cells, stride) = wide.strided_span();
    assert!(wide.size() == widened_size(out.size()));
    // SAFETY: these columns are in the grid, which is borrowed.
    let own = unsafe {
        View::from_raw(wide.device(), out.size(), stride, cells.as_ptr().wrapping_add(MARGIN))
    }?;
    out.copy_from(&own)
}

/// Fills the margins of a layout's `cells` from the columns between them.
pub(super) fn renew<T: Cell>(cells: &mut Buffer<T>, layout: Layout) -> Result<()> {
    let width = layout.size.width - 2 * MARGIN;
    for (margin, first) in [(0, before(0, MARGIN, width)), (MARGIN + width, 0)] {
        for (place, from) in stretches(first, MARGIN, width) {
            let to = margin + place..margin + place + from.len();
            // SAFETY: the buffer is borrowed exclusively, and one view is in a margin while the other is not.
            let (from, mut to) = unsafe {
                (
                    columns_of(cells, layout, MARGIN + from.start..MARGIN + from.end)?,
                    columns_of(cells, layout, to)?,
                )
            };
            to.copy_from(&from)?;
        }
    }
    Ok(())
}

/// # Safety
/// The buffer outlives the view, and nothing else uses these columns meanwhile.
unsafe fn columns_of<'a, T: Cell>(
    cells: &mut Buffer<T>,
    layout: Layout,
    columns: Range<usize>,
) -> Result<ViewMut<'a, T>> {
    assert!(cells.len() == layout.cells() && columns.end <= layout.pitch);
    let (size, first) = (
        Size::new(columns.len(), layout.size.height),
        cells.span_mut().as_ptr().wrapping_add(columns.start),
    );
    // SAFETY: the columns are in the buffer, and the rest is this function's contract.
    unsafe { ViewMut::from_raw(cells.device(), size, layout.pitch, first) }
}
