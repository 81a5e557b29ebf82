//! Distances from a point.

use pyo3::prelude::*;
use rasterkern::Point;
use rasterkern::arrays::{Distance, Slant};

use crate::call::{Site, exception};
use crate::options::{Part, Place, Shape};
use crate::results::each_plane;
use crate::tensor::{Source, Tensor};

#[pyfunction]
pub fn locate(place: Place, raster: Shape, point: (f64, f64)) -> PyResult<(f64, f64)> {
    let (Place(place), Shape(raster), (x, y)) = (place, raster, point);
    Distance::locate(place, raster, Point::new(x, y))
        .map(|cell| (cell.x, cell.y))
        .map_err(exception)
}

/// `slant` has the elevations, the metres in their unit, and the origin's elevation in each raster.
#[pyfunction]
pub fn distance(
    py: Python,
    site: Site,
    place: Place,
    origin: (f64, f64),
    part: Part,
    slant: Option<(Source, f64, Vec<f64>)>,
    out: Tensor,
) -> PyResult<()> {
    let (Place(place), Part(part), (column, row)) = (place, part, origin);
    each_plane(py, &site, (&out, []), |call, index, mut out, []| {
        let band = slant.as_ref().map(|(source, ..)| source.band(&site, index)).transpose()?;
        let slant = slant.as_ref().zip(band.as_ref()).map(|((_, z_scale, origins), elevations)| {
            Slant { elevations, z_scale: *z_scale, origin_elevation: origins[index] }
        });
        Distance { place, origin: Point::new(column, row) }.run(call, part, slant, &mut out)
    })
}
