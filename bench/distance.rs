//! Distance from an origin, against a device fill and plain CUDA.

use rasterkern::{Device, DistanceOptions, Geometry, Grid, Origin, Point, Size, distance};

use crate::ground::{Reference, centre, globe};
use crate::harness::{Bench, Job, OURS, Outcome};

const LARGE: Size = Size::new(16384, 16384);
const TILE: Size = Size::new(3601, 3601);
/// Cells that are compared with the reference.
const SAMPLES: usize = 100_000;

pub fn gpu(bench: &mut Bench) -> Outcome {
    let (gpu, squares) = (bench.gpu()?, Geometry::planar(30.0, 30.0));
    let planar = [LARGE, Size::new(16383, 16383)].map(|size| {
        (size, Job::new(format!("distance {}², planar", size.width), size.cells() * 4, "GB/s"))
    });
    for (size, job) in &planar {
        let middle = size.height / 2 * size.width + size.width / 2;
        measure(bench, job, &gpu, *size, squares, centre(squares, *size, middle))?;
        bench.kernel(job, "device fill", &gpu, || Grid::filled(&gpu, *size, 0.1_f32))?;
    }
    geodesic(bench, &gpu)?;
    bench.python_peers("distance.py", &[], &planar.map(|(_, job)| job))
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    let job = Job::new("distance 3601², planar, CPU", TILE.cells(), "Gcell/s");
    measure(
        bench,
        &job,
        &Device::cpu(),
        TILE,
        Geometry::planar(30.0, 30.0),
        Point::new(5.0, -5.0),
    )?;
    geodesic(bench, &Device::cpu())
}

/// The farther the origin, the more work a geodesic is.
fn geodesic(bench: &mut Bench, device: &Device) -> Outcome {
    let tile = globe(-125.0, 49.0, 1.0 / 3600.0);
    let world = (globe(-180.0, 90.0, 1.0 / 16.0), Size::new(5760, 2880));
    for (name, (geometry, size), origin) in [
        ("3601², geodesic from within", (tile, TILE), Point::new(-124.5, 48.5)),
        ("3601², geodesic from 8,000 km", (tile, TILE), Point::new(2.35, 48.86)),
        ("5760 × 2880, geodesic, whole Earth", world, Point::new(2.35, 48.86)),
    ] {
        let on = if device.is_gpu() { "" } else { ", CPU" };
        let job = Job::new(format!("distance {name}{on}"), size.cells(), "Gcell/s");
        measure(bench, &job, device, size, geometry, origin)?;
    }
    Ok(())
}

fn measure(
    bench: &mut Bench,
    job: &Job,
    device: &Device,
    size: Size,
    geometry: Geometry,
    origin: Point,
) -> Outcome {
    let mut options = DistanceOptions::new(geometry);
    options.origin = Origin::Point(origin);
    let cells = distance(device, size, &options)?.into_vec()?;
    let (reference, mut random) = (Reference::new(geometry.surface), fastrand::Rng::with_seed(1));
    for index in (0..SAMPLES).map(|_| random.usize(..size.cells())) {
        let expected = reference.distance(origin, centre(geometry, size, index));
        assert!((f64::from(cells[index]) - expected).abs() <= 1e-6 * expected + 1e-3);
    }
    bench.kernel(job, OURS, device, || distance(device, size, &options))
}
