//! The Python package, which `python3` must have installed. `peers/package.py` times it and its peers.

use std::time::Instant;

use rasterkern::{Geometry, Grid, ProximityOptions, Size, proximity};

use crate::harness::{Bench, Job, Outcome, median};
use crate::proximity::{LARGE, Pattern, TILE};

/// Runs the script on the coastline at this size.
fn run(bench: &mut Bench, mode: &str, size: Size, jobs: &[Job]) -> Outcome<Option<Vec<u8>>> {
    let Some(mask) = Pattern::Coast.mask(size)? else { return Ok(None) };
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &mask)?;
    bench.python_peers("package.py", &[mode, &file.path().to_string_lossy()], jobs)?;
    Ok(Some(mask))
}

pub fn gpu(bench: &mut Bench) -> Outcome {
    let gpu = bench.gpu()?;
    let large = ["CuPy", "NumPy"]
        .map(|it| Job::new(format!("{it} proximity, 16384²"), LARGE.cells(), "Gcell/s"));
    let small = ["add", "distance", "proximity", "heat"]
        .map(|it| Job::new(format!("CuPy {it}, 64²"), 64 * 64, "Gcell/s"));
    let heat = Job::new("PyTorch heat, 16384², 900 steps", 900 * LARGE.cells(), "Gcell-steps/s");
    let Some(mask) = run(bench, "gpu", LARGE, &[&large[..], &small, &[heat]].concat())? else {
        return Ok(());
    };

    let (grid, options) =
        (Grid::from_vec(&gpu, LARGE, mask)?, ProximityOptions::new(Geometry::planar(1.0, 1.0)));
    let seconds = median(|| {
        let start = Instant::now();
        Ok(proximity(&grid, &options).map(|_| start.elapsed())?)
    })?;
    bench.record(&large[0], "rasterkern, called from Rust", seconds);
    Ok(())
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    run(bench, "cpu", TILE, &[Job::new("NumPy proximity, 3601²", TILE.cells(), "Gcell/s")])
        .map(drop)
}

pub fn dask(bench: &mut Bench) -> Outcome {
    run(bench, "dask", LARGE, &[Job::new("Dask proximity, 32768²", 4 * LARGE.cells(), "Gcell/s")])
        .map(drop)
}
