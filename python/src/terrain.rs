//! Slope, aspect and hillshade.

use pyo3::prelude::*;

use crate::call::{Site, exception};
use crate::options::{Part, Shape, Terrain};
use crate::results::each_plane;
use crate::tensor::{Source, Tensor};

#[pyfunction]
pub fn check_terrain(terrain: Terrain, raster: Shape) -> PyResult<()> {
    terrain.0.check(raster.0).map_err(exception)
}

#[pyfunction]
pub fn terrain(
    py: Python,
    site: Site,
    terrain: Terrain,
    part: Part,
    heights: Source,
    out: Tensor,
) -> PyResult<()> {
    let (Terrain(terrain), Part(part)) = (terrain, part);
    each_plane(py, &site, (&out, []), |call, index, mut out, []| {
        terrain.run(call, part, &heights.band(&site, index)?, &mut out)
    })
}
