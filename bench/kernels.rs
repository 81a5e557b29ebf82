//! Safe kernels against a device copy, PyTorch and plain CUDA C; and slope and hillshade against gdaldem.

use std::process::Command;
use std::time::Instant;

use probes::timed::{mean_3, mean_15, saxpy, sum};
use rasterkern::{
    AspectOptions, Geometry, Grid, HillshadeOptions, KernelCall, Ptx, Size, SlopeOptions,
};

use crate::harness::{Bench, Job, OURS, Outcome, median, public_raster, rasterkern, run};
use crate::terrain::{TILE, terrain};

const SIZE: Size = Size::new(16384, 16384);
// SAFETY: the probes' build script compiles it from their source.
const PTX: Ptx = unsafe { Ptx::new(probes::PTX) };

pub fn gpu(bench: &mut Bench) -> Outcome {
    let (gpu, mut random) = (bench.gpu()?, fastrand::Rng::with_seed(1));
    let job = |name: &str, bytes: usize| {
        Job::new(format!("{name}, 16384²"), SIZE.cells() * bytes, "GB/s")
    };
    let jobs = [
        job("saxpy", 12),
        job("sum", 4),
        job("sum, to the host", 4),
        job("3 × 3 mean", 8),
        job("15 × 15 mean", 8),
    ];
    let [pair, total, fetched, small, large] = &jobs;
    let cells = Vec::from_iter((0..SIZE.cells()).map(|_| f32::from(random.u8(..))));
    let x = Grid::from_slice(&gpu, SIZE, &cells)?;
    let y = x.try_clone()?;

    let both = || KernelCall::<saxpy::Kernel>::new(PTX).grid(&x).grid(&y).compute::<f32>();
    assert!(both()?.to_vec()?.into_iter().eq(cells.iter().map(|it| 3.5 * it)));
    bench.kernel(pair, OURS, &gpu, both)?;
    crate::add::copy_ceiling::<12>(bench, pair)?;

    let add_up = || KernelCall::<sum::Kernel>::new(PTX).grid(&x).run();
    assert_eq!(add_up()?, Some(cells.iter().map(|&it| it as u64).sum::<u64>() as f64));
    bench.kernel(total, OURS, &gpu, add_up)?;
    let by_the_clock = || {
        let start = Instant::now();
        Ok(add_up().map(|_| start.elapsed())?)
    };
    bench.record(fetched, OURS, median(by_the_clock)?);

    let narrow = || KernelCall::<mean_3::Kernel>::new(PTX).grid(&x).compute::<f32>();
    let wide = || KernelCall::<mean_15::Kernel>::new(PTX).grid(&x).compute::<f32>();
    check_means(&cells, &narrow()?.to_vec()?, 3);
    check_means(&cells, &wide()?.to_vec()?, 15);
    bench.kernel(small, OURS, &gpu, narrow)?;
    bench.kernel(small, "device copy", &gpu, || x.try_clone())?;
    bench.kernel(large, OURS, &gpu, wide)?;

    let geometry = Geometry::planar(30.0, 30.0);
    bench.kernel(&job("slope", 8), OURS, &gpu, || {
        rasterkern::slope(&x, &SlopeOptions::new(geometry))
    })?;
    bench.kernel(&job("aspect", 8), OURS, &gpu, || {
        rasterkern::aspect(&x, &AspectOptions::new(geometry))
    })?;
    bench.kernel(&job("hillshade", 5), OURS, &gpu, || {
        rasterkern::hillshade(&x, &HillshadeOptions::new(geometry))
    })?;
    bench.python_peers("kernels.py", &[], &jobs)
}

/// Down the diagonal, which crosses every row and column of a tile.
fn check_means(cells: &[f32], means: &[f32], side: usize) {
    for first in 0..SIZE.width - side {
        let rows = cells[first * (SIZE.width + 1)..].chunks(SIZE.width).take(side);
        let mean = rows.flat_map(|row| &row[..side]).sum::<f32>() / (side * side) as f32;
        assert!((means[(first + side / 2) * (SIZE.width + 1)] - mean).abs() < 1e-4);
    }
}

pub fn relief(bench: &mut Bench) -> Outcome {
    const SIDE: usize = 10801;
    let (Some(tile), folder) = (public_raster(TILE), tempfile::tempdir()?) else { return Ok(()) };
    let [ours, theirs] = ["ours.tif", "theirs.tif"].map(|name| folder.path().join(name));
    for (storage, options) in
        [("", &[][..]), (", from DEFLATE", &["COMPRESS=DEFLATE", "PREDICTOR=2"])]
    {
        let input = terrain(&tile, &folder.path().join("dem.tif"), SIDE, options)?;
        // gdaldem needs a projection.
        let update = gdal::DatasetOptions {
            open_flags: gdal::GdalOpenFlags::GDAL_OF_UPDATE,
            ..Default::default()
        };
        let mut dem = gdal::Dataset::open_ex(&input, update)?;
        dem.set_geo_transform(&[3e5, 90.0, 0.0, 5e6, 0.0, -90.0])?;
        dem.set_spatial_ref(&gdal::spatial_ref::SpatialRef::from_epsg(32618)?)?;
        dem.close()?;
        for (name, tolerance) in [("slope", 0.001), ("hillshade", 1.0)] {
            let job = Job::new(format!("{name}, 10801²{storage}"), SIDE * SIDE, "Gcell/s");
            let (mut own, mut gdaldem) = (rasterkern(), Command::new("gdaldem"));
            own.arg(name).arg(&input).arg("--overwrite").arg("-o").arg(&ours);
            gdaldem.args([name, "-q"]).args([&input, &theirs]);
            if bench.can_run_peer("gdaldem") {
                run(&mut own).and_then(|_| run(&mut gdaldem))?;
                let inner = |path| {
                    gdal::Dataset::open(path)?.rasterband(1)?.read_as::<f32>(
                        (1, 1),
                        (SIDE - 2, 1100),
                        (SIDE - 2, 1100),
                        None,
                    )
                };
                assert!(
                    inner(&ours)?
                        .data()
                        .iter()
                        .zip(inner(&theirs)?.data())
                        .all(|(a, b)| (a - b).abs() <= tolerance)
                );
            }
            bench.process_writing(&job, OURS, &mut own, &ours)?;
            bench.process_writing(&job, "gdaldem", &mut gdaldem, &theirs)?;
        }
    }
    Ok(())
}
