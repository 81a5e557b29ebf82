//! Filling voids, in a whole raster or chunk by chunk.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use rasterkern::arrays::{Patch, Voids};

use crate::call::Site;
use crate::options::{Fill, Shape};
use crate::results::each_plane;
use crate::tensor::{Source, Tensor, band_of};

#[pyfunction]
pub fn check_fill(_options: Fill) {}

/// Cells, and for masked ones a copy of which are valid.
type Filled = (Tensor, Option<Tensor>);

#[pyfunction]
pub fn fill(
    py: Python,
    site: Site,
    fill: Fill,
    cells: Source,
    other: Option<Source>,
    out: Filled,
) -> PyResult<()> {
    let Fill(fill) = fill;
    each_plane(py, &site, (&out.0, [out.1.as_ref()]), |call, index, mut out, [mut valid]| {
        let band = cells.band(&site, index)?;
        let voids = fill.survey(&band, band_of(&other, &site, index)?.as_ref(), [0, 0])?;
        let (patch, _) = fill.settle(call, &site.home, vec![voids], [0, 0], band.size())?;
        fill.apply(&band, [0, 0], &[patch], &mut out, valid.as_mut())
    })
}

type Packed<'py, const N: usize> = [Bound<'py, PyBytes>; N];

#[pyfunction]
pub fn fill_survey<'py>(
    py: Python<'py>,
    site: Site,
    fill: Fill,
    chunk: Source,
    other: Option<Source>,
    at: (usize, usize),
) -> PyResult<Packed<'py, 5>> {
    let (Fill(fill), (row, column)) = (fill, at);
    let voids = site.run(py, |_| {
        fill.survey(&chunk.band(&site, 0)?, band_of(&other, &site, 0)?.as_ref(), [column, row])
    })?;
    Ok(voids.as_bytes().map(|bytes| PyBytes::new(py, bytes)))
}

#[pyfunction]
pub fn fill_settle<'py>(
    py: Python<'py>,
    site: Site,
    fill: Fill,
    parts: Vec<[PyBackedBytes; 5]>,
    at: (usize, usize),
    size: Shape,
) -> PyResult<(Packed<'py, 2>, Packed<'py, 5>)> {
    let (Fill(fill), Shape(size), (row, column)) = (fill, size, at);
    let (patch, rest) = site.run(py, |call| {
        let parts = parts.iter().map(|part| Voids::from_bytes(part.each_ref().map(|it| &**it)));
        fill.settle(call, &site.home, parts.collect(), [column, row], size)
    })?;
    let pack = |bytes| PyBytes::new(py, bytes);
    Ok((patch.as_bytes().map(pack), rest.as_bytes().map(pack)))
}

#[pyfunction]
pub fn fill_apply(
    py: Python,
    site: Site,
    fill: Fill,
    chunk: Source,
    at: (usize, usize),
    patches: Vec<[PyBackedBytes; 2]>,
    out: Filled,
) -> PyResult<()> {
    let (Fill(fill), (row, column)) = (fill, at);
    each_plane(py, &site, (&out.0, [out.1.as_ref()]), |_, index, mut out, [mut valid]| {
        let patches =
            patches.iter().map(|patch| Patch::from_bytes(patch.each_ref().map(|it| &**it)));
        fill.apply(
            &chunk.band(&site, index)?,
            [column, row],
            &Vec::from_iter(patches),
            &mut out,
            valid.as_mut(),
        )
    })
}
