//! The shapes of cells on the ground, for kernels that take a `Place`.

use kernels_gpu::safe::GroundRow;

use crate::grid::Window;
use crate::ops::ground::{Ground, check_upright};
use crate::{Geometry, Result, Size};

/// One for each row of a window, or on a plane one for all.
pub(crate) fn ground_rows(
    geometry: Geometry,
    raster: Size,
    window: Window,
) -> Result<Vec<GroundRow>> {
    let Ground { centres, ellipsoid, .. } = Ground::new(geometry, raster)?;
    let shape = |row: f64| {
        let [across, down] = geometry.cell_steps(0.5, row + 0.5);
        GroundRow::new(across.into(), down.into())
    };
    if ellipsoid.is_none() {
        return Ok(vec![shape(0.0)]);
    }
    check_upright(geometry)?;
    // A row that is centred on a pole has no width there, so it is measured in the half that is on the globe.
    let (first, step) = (centres.translation.y, centres.matrix2.y_axis.y);
    let [south, north] = [-90.0, 90.0].map(|pole| (pole - first) / step);
    let (least, most) = (south.min(north) + 0.25, south.max(north) - 0.25);
    Ok((window.row..window.row + window.size.height)
        .map(|row| shape((row as f64).max(least).min(most)))
        .collect())
}
