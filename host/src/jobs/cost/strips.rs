//! Solving a raster in strips of whole rows. Each is lowered again whenever a cost beside it has fallen, the
//! cheapest first, which ends on the fixed point of the whole.

use std::ops::Range;

use kernels_gpu::cost::UNREACHED;

use super::land::Land;
use crate::device::Buffer;
use crate::device::pending::PendingDevice;
use crate::files::{Staged, warn};
use crate::jobs::job::{Job, Stage};
use crate::jobs::shelf::{Plane, Shelf};
use crate::ops::cost::{Census, HALO, Label, Model, Patch, check_census};
use crate::{Device, Result, Size};

const COSTS: Plane = Plane(0);
const FRICTION: Plane = Plane(8);
const SOURCES: Plane = Plane(12);
const HEIGHTS: Plane = Plane(13);
pub(super) const LABELS: Plane = Plane(17);
const END: Plane = Plane(33);

/// Strips, and the tiles of outputs, have a multiple of so many rows.
const ROWS: usize = 16;
/// The share of the job that solving counts as.
pub(super) const SOLVING: f64 = 0.85;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    size: Size,
    rows: usize,
    pub gpu_bytes: u64,
    shelf_bytes: usize,
}

impl Plan {
    pub fn new(job: &Job, model: &Model, has_labels: bool) -> Result<Self> {
        /// For reading, the queue, and results.
        const PASSING: usize = 12;
        /// For a GPU's fronts, unless they grow.
        const FRONTS: usize = 2;
        let (size, held) = (model.size, 13 + 4 * usize::from(model.has_heights()));
        let labels = usize::from(has_labels) * size_of::<Label>();
        let row_bytes = (size.width * (held + PASSING + labels)) as u64;
        job.require_memory(
            "Accumulating costs",
            row_bytes * (ROWS + 2 * HALO).min(size.height) as u64,
        )?;
        let rows = match (job.memory() / row_bytes) as usize {
            all if all >= size.height => size.height,
            some if some - 2 * HALO >= 512 => (some - 2 * HALO) / 512 * 512,
            some => (some - 2 * HALO) / ROWS * ROWS,
        };
        let gpu_bytes = ((rows + 2 * HALO).min(size.height) * size.width * (held + FRONTS)) as u64;
        Ok(Self { size, rows, gpu_bytes, shelf_bytes: held + labels })
    }

    pub fn count(self) -> usize {
        self.size.height.div_ceil(self.rows)
    }

    pub fn own(self, strip: usize) -> Range<usize> {
        strip * self.rows..((strip + 1) * self.rows).min(self.size.height)
    }

    pub fn holding(self, row: usize) -> usize {
        row / self.rows
    }

    /// The most up to `usual` at which no tile lies in two strips.
    pub fn tile_height(self, usual: usize) -> usize {
        (ROWS..=usual)
            .rev()
            .step_by(ROWS)
            .find(|&it| self.count() == 1 || self.rows.is_multiple_of(it))
            .unwrap_or(usual)
    }

    /// The strips before and after one, each with the row of that one's which it adjoins.
    pub fn neighbours(self, strip: usize) -> impl Iterator<Item = (usize, usize)> {
        let own = self.own(strip);
        [(strip.wrapping_sub(1), own.start), (strip + 1, own.end - 1)]
            .into_iter()
            .filter(move |(it, _)| *it < self.count())
    }
}

/// On the host.
pub(super) struct Strip {
    pub own: Range<usize>,
    /// With the halo. These are what it has cells for.
    pub rows: Range<usize>,
    friction: Buffer<f32>,
    heights: Option<Buffer<f32>>,
    sources: Buffer<u8>,
    pub costs: Buffer<f64>,
}

impl Strip {
    /// The indices of the cells of some rows.
    pub fn indices(&self, rows: &Range<usize>) -> Range<usize> {
        let width = self.costs.len() / self.rows.len();
        (rows.start - self.rows.start) * width..(rows.end - self.rows.start) * width
    }

    /// With its sources.
    pub fn patch<'a>(&'a mut self, model: &'a Model) -> Result<(Patch<'a>, &'a Buffer<u8>)> {
        Ok((
            Patch::new(
                model,
                self.rows.clone(),
                &self.friction,
                self.heights.as_ref(),
                &mut self.costs,
            )?,
            &self.sources,
        ))
    }

    /// Has `work` change its costs on a device. It starts from them unless it is `afresh`.
    fn solve<T>(
        &mut self,
        model: &Model,
        device: &Device,
        afresh: bool,
        work: impl FnOnce(&mut Patch, &Buffer<u8>) -> Result<T>,
    ) -> Result<T> {
        if !device.is_gpu() {
            let (mut patch, sources) = self.patch(model)?;
            return work(&mut patch, sources);
        }
        let upload = |cells: &Buffer<f32>| Buffer::from_slice(device, cells.host()?);
        let (friction, heights) =
            (upload(&self.friction)?, self.heights.as_ref().map(upload).transpose()?);
        let sources = Buffer::from_slice(
            device,
            &self.sources.host()?[..if afresh { self.sources.len() } else { 1 }],
        )?;
        let mut costs = if afresh {
            Buffer::for_output(device, self.costs.len())
        } else {
            Buffer::from_slice(device, self.costs.host()?)
        }?;
        let outcome = work(
            &mut Patch::new(model, self.rows.clone(), &friction, heights.as_ref(), &mut costs)?,
            &sources,
        )?;
        self.costs.copy_from(&costs).map(|()| outcome)
    }
}

pub(super) struct Strips<'a> {
    job: &'a Job<'a>,
    land: &'a Land,
    pub plan: Plan,
    /// There is none for a single strip, which stays loaded.
    pub shelf: Option<Shelf>,
    loaded: Option<Strip>,
}

impl<'a> Strips<'a> {
    pub fn new(job: &'a Job<'a>, land: &'a Land, plan: Plan, output: &Staged) -> Result<Self> {
        let shelf = (plan.count() > 1)
            .then(|| Shelf::new(output, plan.size, END, plan.shelf_bytes))
            .transpose()?;
        Ok(Self { job, land, plan, shelf, loaded: None })
    }

    /// From the inputs, without costs.
    fn read(&self, index: usize) -> Result<Strip> {
        let (land, own) = (self.land, self.plan.own(index));
        let rows = land.model.with_halo(&own);
        self.job.stage(Stage::Read, || {
            let (sources, friction, heights) = (
                land.sources(&rows)?.into(),
                land.friction(&rows)?.into(),
                land.heights(&rows)?.map(Buffer::from),
            );
            let costs = Buffer::for_output(&Device::cpu(), rows.len() * self.plan.size.width)?;
            Ok(Strip { own, rows, friction, heights, sources, costs })
        })
    }

    /// One that has been started.
    pub fn load(&mut self, index: usize) -> Result<&mut Strip> {
        let (model, own) = (&self.land.model, self.plan.own(index));
        if let Some(shelf) = &self.shelf {
            let rows = model.with_halo(&own);
            self.loaded = None;
            self.loaded = Some(self.job.stage(Stage::Read, || {
                let heights = model
                    .has_heights()
                    .then(|| shelf.take(HEIGHTS, &rows))
                    .transpose()?
                    .map(Buffer::from);
                let (friction, sources) =
                    (shelf.take(FRICTION, &rows)?.into(), shelf.take(SOURCES, &rows)?.into());
                Ok(Strip {
                    costs: shelf.take(COSTS, &rows)?.into(),
                    own,
                    rows,
                    friction,
                    heights,
                    sources,
                })
            })?);
        }
        Ok(self.loaded.as_mut().expect("a single strip has been solved"))
    }

    pub fn solve(&mut self, device: &PendingDevice) -> Result<()> {
        let (job, model, plan) = (self.job, &self.land.model, self.plan);
        let check = |census| {
            check_census(census, plan.size).map(|warning| warning.into_iter().for_each(warn))
        };
        let Some(shelf) = &self.shelf else {
            let (mut strip, all) = (self.read(0)?, plan.own(0));
            job.stage(Stage::Compute, || {
                strip.solve(model, &device.get()?, true, |patch, sources| {
                    check(patch.start(sources, all.clone())?)?;
                    patch.lower(std::slice::from_ref(&all), &|share| {
                        job.caller.advance(SOLVING * share)
                    })
                })
            })?;
            self.loaded = Some(strip);
            return Ok(());
        };

        // For each strip, the least cost that it has not yet passed on.
        let (mut census, mut keys) = (Census::EMPTY, vec![UNREACHED; plan.count()]);
        for index in 0..plan.count() {
            let (mut strip, own) = (self.read(index)?, plan.own(index));
            let start = |patch: &mut Patch, sources: &_| patch.start(sources, own.clone());
            census = census.join(
                job.stage(Stage::Compute, || strip.solve(model, &device.get()?, true, start))?,
            );
            let cells = strip.indices(&own);
            keys[index] = strip.costs.host()?.iter().copied().fold(UNREACHED, f64::min);
            shelf.put(COSTS, own.start, &strip.costs.host()?[cells.clone()])?;
            shelf.put(FRICTION, own.start, &strip.friction.host()?[cells.clone()])?;
            shelf.put(SOURCES, own.start, &strip.sources.host()?[cells.clone()])?;
            strip
                .heights
                .iter()
                .try_for_each(|it| shelf.put(HEIGHTS, own.start, &it.host()?[cells.clone()]))?;
        }
        check(census)?;

        let mut is_new = vec![true; plan.count()];
        while let Some(index) = (0..plan.count())
            .filter(|&it| keys[it] < UNREACHED)
            .min_by_key(|&it| keys[it].to_bits())
        {
            keys[index] = UNREACHED;
            let is_new = std::mem::take(&mut is_new[index]);
            for (neighbour, least) in self.lower(index, is_new, &device.get()?)? {
                keys[neighbour] = keys[neighbour].min(least);
            }
            job.caller.advance(if is_new { SOLVING / plan.count() as f64 } else { 0.0 })?;
        }
        Ok(())
    }

    /// Returns each neighbour, with the least cost beside it that has fallen.
    fn lower(&mut self, index: usize, is_new: bool, device: &Device) -> Result<Vec<(usize, f64)>> {
        let (job, model, plan) = (self.job, &self.land.model, self.plan);
        let strip = self.load(index)?;
        let (own, rows) = (strip.own.clone(), strip.rows.clone());
        let row_of = |strip: &Strip, row: usize| {
            Ok(strip.costs.host()?[strip.indices(&(row..row + 1))].to_vec())
        };
        let before = plan
            .neighbours(index)
            .map(|(_, row)| row_of(strip, row))
            .collect::<Result<Vec<_>>>()?;
        let mut woken = if is_new {
            vec![rows.clone()]
        } else {
            vec![rows.start..own.start, own.end..rows.end]
        };
        woken.retain(|rows| !rows.is_empty());
        job.stage(Stage::Compute, || {
            strip.solve(model, device, false, |patch, _| {
                patch.lower(&woken, &|_| job.caller.advance(0.0))
            })
        })?;
        let fallen = plan.neighbours(index).zip(before).map(|((neighbour, row), before)| {
            let fallen =
                row_of(strip, row)?.into_iter().zip(before).filter(|(now, before)| now < before);
            Ok((neighbour, fallen.map(|(now, _)| now).fold(UNREACHED, f64::min)))
        });
        let fallen = fallen.collect();
        if let Some((shelf, strip)) = self.shelf.as_ref().zip(self.loaded.as_ref()) {
            shelf.put(COSTS, own.start, &strip.costs.host()?[strip.indices(&own)])?;
        }
        fallen
    }
}
