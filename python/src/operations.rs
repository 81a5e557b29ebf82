//! The operations, for each raster of their arrays.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use rasterkern::arrays::{self, Band, Call, Distance, Found, Patch, Slant, Target, Targets, Voids};
use rasterkern::{CellType, Number, Point, Result};

use crate::call::{Site, exception};
use crate::options::{
    Add, Fill, Heat, Meaning, Part, Place, Proximity, Shape, TYPES, Terrain, Type, Value,
};
use crate::tensor::{Source, Tensor};

/// Gives `work` the index of each raster, with that raster of the first of `results` and of any others.
pub fn each_plane<const N: usize>(
    py: Python,
    site: &Site,
    (first, others): (&Tensor, [Option<&Tensor>; N]),
    work: impl Fn(Call, usize, Target, [Option<Target>; N]) -> Result<()> + Sync,
) -> PyResult<()> {
    assert!(others.iter().flatten().all(|other| other.size() == first.size()));
    site.run(py, |call| {
        (0..first.planes()).try_for_each(|index| {
            let mut targets = [const { None }; N];
            // SAFETY: results are new arrays of the package's, and each raster's targets end before the next's.
            unsafe {
                for (target, other) in targets.iter_mut().zip(others) {
                    *target = other.map(|other| other.target(site, index)).transpose()?;
                }
                work(call, index, first.target(site, index)?, targets)
            }
        })
    })
}

fn numbers(values: Vec<Value>) -> Vec<Number> {
    values.into_iter().map(|value| value.0).collect()
}

/// Text keeps all the bits of any integer.
fn text(number: Number) -> String {
    number.to_string()
}

/// A result's type, by NumPy's name, and its nodata.
pub type Typed = (&'static str, Option<String>);

pub fn typed((cell_type, nodata): (CellType, Option<Number>)) -> Typed {
    let (name, _) =
        TYPES.into_iter().find(|&(_, it)| it == cell_type).expect("every type has a name");
    (name, nodata.map(text))
}

#[pyfunction]
pub fn add_result(
    add: Add,
    terms: Vec<Meaning>,
    dtype: Option<Type>,
    nodata: Option<Value>,
    has_64_bits: bool,
) -> PyResult<Typed> {
    let Add(add) = add;
    let terms = Vec::from_iter(terms.iter().map(|term| term.0));
    add.result(&terms, dtype.map(|it| it.0), nodata.map(|it| it.0), has_64_bits)
        .map(typed)
        .map_err(exception)
}

#[pyfunction]
pub fn add(
    py: Python,
    site: Site,
    add: Add,
    terms: Vec<Source>,
    out: Tensor,
    nodata: Option<Value>,
) -> PyResult<()> {
    let Add(add) = add;
    assert!(terms.iter().all(|term| term.0.size() == out.size()));
    each_plane(py, &site, (&out, []), |call, index, mut out, []| {
        let terms = terms.iter().map(|term| term.band(&site, index)).collect::<Result<Vec<_>>>()?;
        add.run(call, &terms, &mut out, nodata.map(|it| it.0))
    })
}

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

fn band_of<'a>(source: &'a Option<Source>, site: &Site, index: usize) -> Result<Option<Band<'a>>> {
    source.as_ref().map(|it| it.band(site, index)).transpose()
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

/// Gives the driver back the GPU memory that rasterkern keeps for later calls, so that other libraries can have it.
#[pyfunction]
pub fn release_memory(py: Python) -> PyResult<()> {
    py.detach(arrays::release_memory).map_err(exception)
}

/// What DLPack asks of a producer whose consumer names this stream. For one that names none, the host waits.
#[pyfunction]
pub fn hand_over(py: Python, site: Site, stream: Option<usize>) -> PyResult<()> {
    // SAFETY: the stream is one that the arrays' own library has named.
    let order = |stream| unsafe {
        arrays::hand_over(&site.home, std::ptr::with_exposed_provenance_mut(stream))
    };
    py.detach(|| stream.map_or_else(|| site.home.synchronize(), order)).map_err(exception)
}
