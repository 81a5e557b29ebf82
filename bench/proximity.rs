//! Proximity, against CuPy on the GPU and gdal_proximity from file to file.

use std::path::Path;
use std::process::Command;

use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DriverManager};
use rasterkern::{Device, Geometry, Grid, ProximityOptions, Raster, Size, proximity};
use rayon::prelude::*;

use crate::ground::{Reference, centre, globe};
use crate::harness::{Bench, Job, OURS, Outcome, public_raster, rasterkern, run};
use crate::terrain::{self, mirror};

pub const LARGE: Size = Size::new(16384, 16384);
pub const TILE: Size = Size::new(3601, 3601);
const MOSAIC: Size = Size::new(10801, 10801);
const SQUARES: Geometry = Geometry::planar(1.0, 1.0);
/// Cells that are compared with brute force.
const SAMPLES: usize = 64;

#[derive(Clone, Copy)]
pub enum Pattern {
    /// At random, with this chance in a hundred.
    Random(f64),
    /// The world's land, stretched over the grid.
    Coast,
    /// The largest ring that fits: its centre is as near to one target as to the next.
    Ring,
    Diagonal,
    /// The cells at 500 m in an SRTM tile that is mirrored to the size: dotted, winding lines.
    Contour,
}

use Pattern::{Coast, Contour, Diagonal, Random, Ring};

const USUAL: [Pattern; 4] = [Random(0.001), Random(1.0), Random(50.0), Coast];

impl Pattern {
    fn name(self) -> String {
        match self {
            Random(percent) => format!("{percent}% targets"),
            Coast => "coastline".into(),
            Ring => "a ring".into(),
            Diagonal => "a diagonal".into(),
            Contour => "a contour".into(),
        }
    }

    /// `None` if it needs a public raster that is not here.
    pub fn mask(self, size: Size) -> Outcome<Option<Vec<u8>>> {
        let world = match self {
            Coast | Contour => match public_raster(if matches!(self, Coast) {
                "world.byte.tif"
            } else {
                terrain::TILE
            }) {
                Some(path) => Some(Raster::open(path)?.read(&Device::cpu(), 1)?),
                None => return Ok(None),
            },
            _ => None,
        };
        let world = world.map(|grid| Ok::<_, rasterkern::Error>((grid.size(), grid.into_vec()?)));
        let (world, side) = (world.transpose()?, size.width as f64);
        let mut mask = vec![0; size.cells()];
        mask.par_chunks_mut(size.width).enumerate().for_each(|(row, cells)| {
            let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(row as u64).u64(..));
            for (column, cell) in cells.iter_mut().enumerate() {
                let (x, y) = (column as f64 / side, row as f64 / size.height as f64);
                *cell = u8::from(match self {
                    Random(percent) => random.f64() * 100.0 < percent,
                    Coast => {
                        world.as_ref().is_some_and(|(size, land)| blend(*size, land, x, y) > 0.5)
                    }
                    Ring => ((x - 0.5).hypot(y - 0.5) - 0.49).abs() * side < 0.5,
                    Diagonal => column == row,
                    Contour => world.as_ref().is_some_and(|(Size { width, .. }, heights)| {
                        heights[mirror(row, *width) * width + mirror(column, *width)] == 500.0
                    }),
                });
            }
        });
        Ok(Some(mask))
    }
}

/// The bilinear value at shares `x` and `y` of a grid's sides.
fn blend(size: Size, cells: &[f32], x: f64, y: f64) -> f32 {
    let (x, y) = (x * (size.width - 1) as f64, y * (size.height - 1) as f64);
    let mix = |a: f32, b: f32, at: f64| a + (b - a) * at.fract() as f32;
    let along = |index: usize| mix(cells[index], cells[index + 1], x);
    let index = y as usize * size.width + x as usize;
    mix(along(index), along(index + size.width), y)
}

/// Compares some cells with the nearest targets to left and right in every row that could be nearer.
fn verify(geometry: Geometry, size: Size, mask: &[u8], distances: &[f32]) {
    (0..SAMPLES as u64).into_par_iter().for_each(|seed| {
        let index = fastrand::Rng::with_seed(seed).usize(..size.cells());
        let (reference, column) = (Reference::new(geometry.surface), index % size.width);
        let to = |other| {
            reference.distance(centre(geometry, size, index), centre(geometry, size, other))
        };
        let mut rows: Vec<usize> = (0..size.height).collect();
        rows.sort_by_key(|row| row.abs_diff(index / size.width));
        let mut least = f64::INFINITY;
        for start in rows.into_iter().map(|row| row * size.width) {
            if to(start + column) > 1.01 * least {
                break;
            }
            let left = (start..=start + column).rfind(|&other| mask[other] != 0);
            let right = (start + column..start + size.width).find(|&other| mask[other] != 0);
            least = left.into_iter().chain(right).map(to).fold(least, f64::min);
        }
        let tolerance = if least < 200e3 { 1e-6 } else { 1e-4 };
        assert!((f64::from(distances[index]) - least).abs() <= tolerance * least, "cell {index}");
    });
}

/// Verifies and times one job.
fn measure(
    bench: &mut Bench,
    device: &Device,
    name: &str,
    geometry: Geometry,
    size: Size,
    mask: &[u8],
) -> Outcome<Job> {
    let options = ProximityOptions::new(geometry);
    let grid = Grid::from_slice(device, size, mask)?;
    let distances = proximity(&grid, &options)?.distance.into_vec()?;
    verify(geometry, size, mask, &distances);
    if device.is_gpu() {
        let twin = proximity(&Grid::from_slice(&Device::cpu(), size, mask)?, &options)?;
        assert!(twin.distance.into_vec()? == distances, "the devices differ on {name}");
    }
    let job = Job::new(format!("proximity {name}"), size.cells(), "Gcell/s");
    bench.kernel(&job, OURS, device, || proximity(&grid, &options))?;
    Ok(job)
}

fn arc_seconds() -> Geometry {
    globe(5.0, 48.0, 1.0 / 3600.0)
}

pub fn gpu(bench: &mut Bench) -> Outcome {
    let (gpu, folder) = (bench.gpu()?, tempfile::tempdir()?);
    let (mut jobs, mut arguments) = (Vec::new(), Vec::new());
    for size in [LARGE, TILE] {
        let awkward = if size == LARGE { &[Random(0.1), Ring, Diagonal, Contour][..] } else { &[] };
        for (number, pattern) in USUAL.iter().chain(awkward).enumerate() {
            let Some(mask) = pattern.mask(size)? else { continue };
            let name = |kind| format!("{}², {kind}, {}", size.width, pattern.name());
            let job = measure(bench, &gpu, &name("planar"), SQUARES, size, &mask)?;
            if size == LARGE && number < USUAL.len() {
                measure(bench, &gpu, &name("geographic"), arc_seconds(), size, &mask)?;
            }
            let path = folder.path().join(jobs.len().to_string());
            std::fs::write(&path, mask)?;
            arguments.extend([job.name().to_owned(), path.display().to_string()]);
            jobs.push(job);
        }
    }
    shapes(bench, &gpu, "")?;
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    bench.python_peers("proximity.py", &arguments, &jobs)
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    for pattern in USUAL {
        let Some(mask) = pattern.mask(TILE)? else { continue };
        for (kind, geometry) in [("planar", SQUARES), ("geographic", arc_seconds())] {
            let name = format!("3601², {kind}, {}, CPU", pattern.name());
            measure(bench, &Device::cpu(), &name, geometry, TILE, &mask)?;
        }
    }
    shapes(bench, &Device::cpu(), ", CPU")
}

/// Five million cells, thin and square.
fn shapes(bench: &mut Bench, device: &Device, suffix: &str) -> Outcome {
    for pattern in [Random(0.001), Random(1.0)] {
        for size in [Size::new(2236, 2236), Size::new(100_000, 50), Size::new(50, 100_000)] {
            let Some(mask) = pattern.mask(size)? else { continue };
            let name = format!("{size}, planar, {}{suffix}", pattern.name());
            measure(bench, device, &name, SQUARES, size, &mask)?;
        }
    }
    Ok(())
}

/// Whole processes, from a tiled Byte GeoTIFF to a tiled Float32 one.
pub fn files(bench: &mut Bench) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("targets.tif"), folder.path().join("metres.tif"));
    let projected = ("projected", "EPSG:32632", Geometry::planar(30.0, 30.0));
    for ((kind, crs, geometry), pattern) in [
        (projected, Random(0.001)),
        (projected, Random(1.0)),
        (projected, Coast),
        (("geographic", "EPSG:4326", arc_seconds()), Coast),
    ] {
        let Some(mask) = pattern.mask(MOSAIC)? else { continue };
        write_mask(&input, crs, geometry, &mask)?;
        let name = format!("proximity 10801², file to file, {kind}, {}", pattern.name());
        let job = Job::new(name, MOSAIC.cells(), "Gcell/s");

        let mut ours = rasterkern();
        ours.args(["proximity", "--quiet", "--overwrite"]).arg(&input).arg("-o").arg(&output);
        run(&mut ours)?;
        verify(
            geometry,
            MOSAIC,
            &mask,
            Dataset::open(&output)?.rasterband(1)?.read_band_as()?.data(),
        );
        bench.process_writing(&job, OURS, &mut ours, &output)?;

        let mut theirs = Command::new("gdal_proximity.py");
        theirs.arg(&input).arg(&output).args(["-q", "-distunits", "GEO", "-ot", "Float32"]);
        bench.process_writing(
            &job,
            "gdal_proximity",
            theirs.args(["-co", "TILED=YES"]),
            &output,
        )?;
    }
    Ok(())
}

fn write_mask(path: &Path, crs: &str, geometry: Geometry, mask: &[u8]) -> Outcome {
    let Size { width, height } = MOSAIC;
    let tiled = RasterCreationOptions::from_iter(["TILED=YES"]);
    let mut dataset = DriverManager::get_driver_by_name("GTiff")?
        .create_with_band_type_with_options::<u8, _>(path, width, height, 1, &tiled)?;
    let (origin, step) = (geometry.transform.origin, geometry.transform.column_step.x);
    dataset.set_geo_transform(&[origin.x, step, 0.0, origin.y, 0.0, -step])?;
    dataset.set_spatial_ref(&SpatialRef::from_definition(crs)?)?;
    let mut cells = Buffer::new((width, height), mask.to_vec());
    dataset.rasterband(1)?.write((0, 0), (width, height), &mut cells)?;
    Ok(dataset.close()?)
}
