//! Finding the voids from the top of the raster down, and solving them a batch at a time.

use super::copy::Copier;
use super::patches::Patches;
use super::progress::{Stage, Stages};
use crate::cli::choice::{Cost, DeviceChoice};
use crate::cli::job::Job;
use crate::encoding::{Encoding, Overflow};
use crate::ops::fill::{Mosaic, Problem};
use crate::{Device, FillMethod, FillOptions, FillReport, Result, Size, cpu};

/// Bytes of a `laplace` problem that are solved in a second. See docs/performance.md.
const CORE_RATE: f64 = 0.4e9;
const GPU_RATE: f64 = 24e9;
/// How much longer `smooth` takes.
const SMOOTH_FACTOR: f64 = 1.8;
/// The solver waits for memory, so more cores than this make it no faster.
const USEFUL_CORES: usize = 3;

pub(super) struct Batches<'a> {
    pub job: &'a Job,
    pub options: &'a FillOptions,
    pub progress: &'a Stages,
    pub memory: u64,
}

pub(super) struct Solved {
    /// The GPU, if any batch ran there.
    pub device: Device,
    pub report: FillReport,
    pub batches: usize,
    pub missing_cells: usize,
}

impl Batches<'_> {
    pub fn solve(&self, size: Size, copier: &mut Copier, patches: &mut Patches) -> Result<Solved> {
        let Self { job, options, memory, progress } = *self;
        let mut mosaic = Mosaic::new(size, options, memory)?;
        // A GPU that was asked for starts now. `auto` decides for each batch.
        let asked = job.device(self.cost(0));
        let (mut used, mut report, mut batches) = (None, FillReport::default(), 0);

        let mut unsolved = 0.0;
        for strip in copier.tiles.strips() {
            let missing = job.stage("read", || copier.scan(strip))?;
            let share = strip.size.height as f64 / size.height as f64;
            progress.advance(Stage::Scan, share);
            unsolved += share;
            if !mosaic.add_rows(strip.size.height, missing) {
                continue;
            }
            let asked = asked.get()?;
            let room = if asked.is_gpu() { memory.min(asked.available_memory()?) } else { memory };
            mosaic.drain(room, |problem, share| {
                let device = match job.common.device {
                    DeviceChoice::Auto => job.device(self.cost(problem.bytes())).get()?,
                    _ => asked.clone(),
                };
                let progress = |gain| progress.advance(Stage::Solve, gain * share * unsolved);
                report =
                    report.merged(self.solve_one(problem, &device, copier, patches, &progress)?);
                used = used.take().or(device.is_gpu().then_some(device));
                batches += 1;
                Ok(())
            })?;
            unsolved = 0.0;
        }
        let device = used.map_or_else(|| asked.get(), Ok)?;
        Ok(Solved { device, report, batches, missing_cells: mosaic.missing_cells() })
    }

    fn solve_one(
        &self,
        problem: &Problem,
        device: &Device,
        copier: &Copier,
        patches: &mut Patches,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<FillReport> {
        let Self { job, options, .. } = *self;
        let (tiles, encoding) = (&copier.tiles, copier.encoding());
        let rim_values = job.stage("read", || tiles.values(problem.rim()))?;
        let (filled, values) = job.stage("compute", || {
            let (values, filled) = problem.solve(device, rim_values, options, progress)?;
            Ok((filled, values.into_vec()?))
        })?;
        job.stage("write", || {
            let (cells, bytes) = (store(values, encoding)?, encoding.cell_type.bytes());
            patches.add(&tiles.pieces(&filled.cells), &cells, bytes)
        })?;
        Ok(filled.report)
    }

    fn cost(&self, bytes: u64) -> Cost {
        let factor = if self.options.method == FillMethod::Smooth { SMOOTH_FACTOR } else { 1.0 };
        let work = bytes as f64 * factor;
        let surplus = (rayon::current_num_threads() as f64 / USEFUL_CORES as f64).max(1.0);
        // Only the rims go up and only the solution, one vector in ten, comes down.
        let bus_bytes = bytes / 10;
        Cost {
            cpu_seconds: work / CORE_RATE * surplus,
            gpu_seconds: work / GPU_RATE,
            bus_bytes,
            gpu_bytes: bytes,
        }
    }
}

/// Each value as the nearest cell that is valid: within the type's range, and not its nodata.
fn store(mut values: Vec<f64>, encoding: Encoding) -> Result<Vec<u8>> {
    let Encoding { cell_type, nodata, scale, offset, .. } = encoding;
    if let Some(nodata) = nodata.filter(|_| !cell_type.is_float()) {
        let (nodata, step) = (nodata.to_f64() * scale + offset, scale.abs());
        for value in values.iter_mut().filter(|value| (**value - nodata).abs() < step) {
            *value = if *value < nodata { nodata - step } else { nodata + step };
        }
    }
    let mut cells = cpu::zeroed(values.len() * cell_type.bytes())?;
    encoding.encode(&values, Overflow::Saturate, &mut cells);
    Ok(cells)
}
