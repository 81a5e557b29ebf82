//! Heat.

use pyo3::prelude::*;
use rasterkern::Result;
use rasterkern::arrays;

use crate::call::{Site, exception};
use crate::options::{Heat, Meaning, Part, Place, Shape};
use crate::tensor::{Source, Tensor, band_of};

#[pyfunction]
pub fn fits_f32(meaning: Meaning) -> bool {
    let Meaning(meaning) = meaning;
    meaning.fits_f32()
}

#[pyfunction]
pub fn heat_steps(options: Heat, raster: Shape) -> PyResult<u64> {
    let (Heat(options), Shape(raster)) = (options, raster);
    arrays::Heat::count_steps(&options, raster).map_err(exception)
}

#[pyfunction]
pub fn check_wrap(place: Place, raster: Shape) -> PyResult<()> {
    arrays::Heat::check_wrap(place.0, raster.0).map_err(exception)
}

/// The greatest in any of the array's rasters.
#[pyfunction]
pub fn greatest_diffusivity(
    py: Python,
    site: Site,
    part: Part,
    diffusivity: Source,
    wraps: bool,
) -> PyResult<f64> {
    site.run(py, |_| {
        let of = |index| arrays::Heat::greatest(&diffusivity.band(&site, index)?, part.0, wraps);
        (0..diffusivity.0.planes())
            .try_fold(0.0, |greatest, index| of(index).map(|own| own.max(greatest)))
    })
}

/// First temperatures, and perhaps sources and diffusivities.
type Scene = (Source, Option<Source>, Option<Source>);

fn with_heat<T>(
    site: &Site,
    Heat(options): Heat,
    Part(part): Part,
    scene: &Scene,
    index: usize,
    work: impl FnOnce(arrays::Heat) -> Result<T>,
) -> Result<T> {
    let (start, [sources, diffusivity]) =
        (scene.0.band(site, index)?, [&scene.1, &scene.2].map(|it| band_of(it, site, index)));
    let (sources, diffusivity) = (sources?, diffusivity?);
    work(arrays::Heat {
        options,
        part,
        start: &start,
        sources: sources.as_ref(),
        diffusivity: diffusivity.as_ref(),
    })
}

/// `out` has all the rasters after each of the `stops`, which count steps.
#[pyfunction]
pub fn heat(
    py: Python,
    site: Site,
    options: Heat,
    part: Part,
    scene: Scene,
    stops: Vec<u64>,
    out: Tensor,
) -> PyResult<()> {
    let planes = scene.0.0.planes();
    assert!(
        out.size() == scene.0.0.size() && out.planes() == stops.len() * planes && stops.is_sorted()
    );
    site.run(py, |call| {
        (0..planes).try_for_each(|index| {
            with_heat(&site, options, part, &scene, index, |heat| {
                heat.run(call, &stops, |stop, write| {
                    // SAFETY: the result is a new array of the package's, and each target ends before the next.
                    write(&mut unsafe { out.target(&site, stop * planes + index) }?)
                })
            })
        })
    })
}

#[pyfunction]
pub fn heat_suits_f32(
    py: Python,
    site: Site,
    options: Heat,
    part: Part,
    scene: Scene,
    halo: [usize; 4],
) -> PyResult<bool> {
    site.run(py, |call| {
        with_heat(&site, options, part, &scene, 0, |heat| heat.suits_f32(call, halo))
    })
}
