//! Distances to the nearest target.

use pyo3::prelude::*;
use rasterkern::arrays::{Found, Targets};

use crate::call::{Site, exception};
use crate::options::{Meaning, Part, Proximity, Shape, Value};
use crate::results::{each_plane, numbers, text};
use crate::tensor::{Source, Tensor};

#[pyfunction]
pub fn check_proximity(proximity: Proximity, raster: Shape) -> PyResult<()> {
    let (Proximity(proximity), Shape(raster)) = (proximity, raster);
    proximity.check(raster).map_err(exception)
}

#[pyfunction]
pub fn spare_value(meaning: Meaning, targets: Vec<Value>) -> String {
    let Meaning(meaning) = meaning;
    text(Targets(&numbers(targets)).spare_value(meaning))
}

/// Distances, and perhaps the nearest targets and the bearings.
type Findings = (Tensor, Option<Tensor>, Option<Tensor>);

#[pyfunction]
pub fn proximity(
    py: Python,
    site: Site,
    proximity: Proximity,
    cells: Source,
    targets: Vec<Value>,
    out: Findings,
) -> PyResult<()> {
    let Proximity(proximity) = proximity;
    let targets = numbers(targets);
    each_plane(
        py,
        &site,
        (&out.0, [out.1.as_ref(), out.2.as_ref()]),
        |call, index, distances, [nearest, bearings]| {
            proximity.run(
                call,
                &cells.band(&site, index)?,
                Targets(&targets),
                &mut Found { distances, nearest, bearings },
            )
        },
    )
}

#[pyfunction]
pub fn pack_targets(
    py: Python,
    site: Site,
    cells: Source,
    targets: Vec<Value>,
    bits: Tensor,
) -> PyResult<()> {
    let targets = numbers(targets);
    each_plane(py, &site, (&bits, []), |_, index, mut bits, []| {
        Targets(&targets).pack(&cells.band(&site, index)?, &mut bits)
    })
}

#[pyfunction]
pub fn proximity_part(
    py: Python,
    site: Site,
    proximity: Proximity,
    part: Part,
    bits: Source,
    neighbours: Source,
    out: Findings,
) -> PyResult<()> {
    let (Proximity(proximity), Part(part)) = (proximity, part);
    each_plane(
        py,
        &site,
        (&out.0, [out.1.as_ref(), out.2.as_ref()]),
        |call, index, distances, [nearest, bearings]| {
            let (bits, neighbours) = (bits.band(&site, index)?, neighbours.band(&site, index)?);
            proximity.run_part(
                call,
                part,
                &bits,
                &neighbours,
                &mut Found { distances, nearest, bearings },
            )
        },
    )
}
