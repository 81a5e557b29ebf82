//! Finding the voids from the top of the raster down, and solving them a batch at a time.

use super::copy::Copier;
use super::findings::Findings;
use super::patches::Patches;
use super::tiles::Tiles;
use super::values::Values;
use super::{SCAN_SHARE, SOLVE_SHARE};
use crate::device::choice::DeviceChoice;
use crate::jobs::job::{Job, Stage};
use crate::ops::fill::{Filled, Mosaic, Patch, Problem, store};
use crate::{Device, FillOptions, FillReport, Result};

pub(super) struct Batches<'a> {
    pub job: &'a Job<'a>,
    /// The second model.
    pub other: Option<&'a Tiles<'a>>,
    pub options: &'a FillOptions,
    /// Of the job, which may have other bands.
    pub share: f64,
    pub memory: u64,
}

pub(super) struct Solved {
    /// The GPU, if any batch ran there.
    pub device: Device,
    pub report: FillReport,
    pub batches: usize,
    pub missing_cells: usize,
    /// The most cells that were filled in one void.
    pub largest_void: usize,
    pub rim_values: Values,
    pub filled_values: Values,
}

impl Batches<'_> {
    pub fn solve(&self, copier: &mut Copier, patches: &mut Patches) -> Result<Solved> {
        let Self { job, options, memory, share: of_job, .. } = *self;
        let size = copier.tiles.size();
        let mut mosaic = Mosaic::new(size, options, memory)?;
        // A GPU that was asked for starts now. `auto` decides for each batch.
        let asked = job.device(options.cost(0));
        let mut solved = Solved {
            device: Device::cpu(),
            report: FillReport::default(),
            batches: 0,
            missing_cells: 0,
            largest_void: 0,
            rim_values: Values::NONE,
            filled_values: Values::NONE,
        };

        let mut unsolved = 0.0;
        for strip in copier.tiles.strips(mosaic.easy_runs()) {
            let admit = |found: &Findings| mosaic.admit(found.runs(), found.blank);
            let missing = copier.scan(strip, of_job * SCAN_SHARE, admit)?;
            unsolved += of_job * SOLVE_SHARE * strip.size.height as f64 / size.height as f64;
            if !mosaic.add_rows(strip.size.height, missing)? {
                continue;
            }
            let asked = asked.get()?;
            let gpu_room = if asked.is_gpu() { asked.available_memory()? } else { u64::MAX };
            mosaic.drain(gpu_room, |problem, share| {
                let device = match job.options.device {
                    _ if problem.is_speckle() => Device::cpu(),
                    DeviceChoice::Auto => job.device(options.cost(problem.bytes())).get()?,
                    _ => asked.clone(),
                };
                let progress = |gain| job.caller.advance(gain * share * unsolved);
                self.solve_one(problem, device, copier, patches, &progress, &mut solved)
            })?;
            unsolved = 0.0;
        }
        let device = if solved.device.is_gpu() { solved.device } else { asked.get()? };
        Ok(Solved { device, missing_cells: mosaic.missing_cells(), ..solved })
    }

    /// Fills one batch, and counts it in `solved`.
    fn solve_one(
        &self,
        problem: &Problem,
        device: Device,
        copier: &Copier,
        patches: &mut Patches,
        progress: &(dyn Fn(f64) -> Result<()> + Sync),
        solved: &mut Solved,
    ) -> Result<()> {
        let Self { job, options, .. } = *self;
        let (tiles, encoding) = (&copier.tiles, copier.encoding());
        let rim_values = tiles.values(problem.rim())?;
        solved.rim_values = solved.rim_values.merged(Values::of(&rim_values));
        let lent = |other: &Tiles| {
            let cells = problem.cells();
            other.values(&cells).map(|values| Patch::valid(&cells, values))
        };
        let other = self.other.map(lent).transpose()?;
        let (Filled { cells, report, largest_void }, values) = job.stage(Stage::Compute, || {
            let (values, filled) = problem.solve(&device, rim_values, other, options, progress)?;
            Ok((filled, values.into_vec()?))
        })?;
        solved.filled_values = solved.filled_values.merged(Values::of(&values));
        solved.report = solved.report.merged(report);
        solved.largest_void = solved.largest_void.max(largest_void);
        solved.batches += 1;
        if device.is_gpu() {
            solved.device = device;
        }
        job.stage(Stage::Write, || {
            let (stored, bytes) = (store(values, encoding, options)?, encoding.cell_type.bytes());
            patches.add(tiles, &cells, &stored, bytes)
        })
    }
}
