//! Sums, from file to file.

mod inputs;

use std::path::PathBuf;

use kernels_gpu::stored::Exceptions;

use self::inputs::Inputs;
use super::engine::{Cells, Demand, Output, Pass, Slot};
use super::job::{Job, Outcome};
use super::{Event, Extent, Flow, JobOptions, Report};
use crate::device::choice::Cost;
use crate::files::{self, Blueprint, Meaning};
use crate::grid::encoding::check_exceptions;
use crate::ops::add::result::outlook;
use crate::ops::add::{Operand, Rules, add_into};
use crate::{CellType, Error, Number, Overflow, Result};

/// Bytes a second that a sum reads and writes. See docs/performance.md.
const CORE_RATE: f64 = 5e9;
const GPU_RATE: f64 = 2900e9;

/// Adds rasters and numbers, cell by cell. The sum's type is the narrowest that holds every possible result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddJob {
    /// At least one.
    pub inputs: Vec<PathBuf>,
    /// The raster to write.
    pub output: PathBuf,
    /// Numbers to add to every cell.
    pub constants: Vec<Number>,
    /// What becomes of a sum that does not fit the type that was asked for, or equals its nodata.
    pub overflow: Overflow,
    /// Add what is there: a cell is missing only where it is missing in every raster.
    pub skip_nodata: bool,
    /// The ground to cover, for rasters whose cells line up.
    pub extent: Extent,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What an [`AddJob`] has written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AddSummary {
    /// How many bands the sum has.
    pub bands: usize,
    /// Their type.
    pub cell_type: CellType,
    /// Their nodata.
    pub nodata: Option<Number>,
    /// The cells that were saturated or wrapped.
    pub overflowed_cells: u64,
}

impl AddJob {
    /// The plain sum of these rasters.
    pub fn new(
        inputs: impl IntoIterator<Item = impl Into<PathBuf>>,
        output: impl Into<PathBuf>,
    ) -> Self {
        let (inputs, output) = (inputs.into_iter().map(Into::into).collect(), output.into());
        let (constants, overflow, skip_nodata, extent, options) = Default::default();
        Self { inputs, output, constants, overflow, skip_nodata, extent, options }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<AddSummary>> {
        if self.inputs.is_empty() {
            return Err(Error::argument(
                "number of rasters",
                0,
                "at least one operand must be a raster",
            ));
        }
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn work(&self, job: &Job) -> Result<Outcome<AddSummary>> {
        let Self { overflow, skip_nodata: skip_missing, extent, .. } = *self;
        let constant = self.constants.iter().copied().fold(Number::Integer(0), Number::plus);
        let destination = job.claim_raster(&self.output)?;
        let layers =
            job.open_all(&Vec::from_iter(self.inputs.iter().map(PathBuf::as_path)), extent)?;
        let (georeference, inputs) = (layers.grid.clone(), Inputs::new(&layers, job.options.band)?);
        inputs.warn_of_units()?;
        if extent == Extent::Union && skip_missing {
            inputs.warn_of_shared_edges();
        }

        let encodings: Vec<Vec<_>> = inputs
            .sums
            .iter()
            .map(|terms| terms.iter().map(|&term| inputs.bands[term].encoding).collect())
            .collect();
        let nodata = job.options.nodata.or(destination.fixed_nodata());
        let encoding = outlook(&encodings, constant, skip_missing)?.encoding(
            job.options.cell_type,
            nodata,
            &destination.cell_types(),
        )?;
        let (size, bands, rasters) = (georeference.size, inputs.sums.len(), inputs.to_read());
        let demand = Demand::new(size, &rasters, bands * encoding.cell_type.bytes(), job.memory());
        let (model, numbers) = inputs.model();
        let mut blueprint =
            Blueprint::new(georeference, encoding, model.labels(&numbers, Meaning::Changed)?);
        (blueprint.bands_in_turn, blueprint.tile_height) =
            (false, demand.tile_height(blueprint.tile_height));
        let sink = job.create(destination, blueprint)?;
        let plan = demand.plan_for(&sink)?;
        let bytes = size.cells() as f64 * demand.cell_bytes as f64;
        let device = job.device(Cost {
            cpu_seconds: bytes / CORE_RATE,
            gpu_seconds: bytes / GPU_RATE,
            in_f64: false,
            bus_bytes: bytes as u64,
            gpu_bytes: demand.bytes(&plan),
        });

        let storage = encoding.file_storage(overflow);
        let rules = Rules { constant, skip_missing, storage, counts_exceptions: true };
        let pass = Pass {
            device: Some(&device),
            ..Pass::new(plan, rasters, vec![Output::Stored(&sink, bands)])
        };
        let mut exceptions = Exceptions::default();
        job.stream(
            pass,
            plan.windows(),
            1.0,
            |slot| add(&inputs, &rules, slot),
            |slot| {
                exceptions += std::mem::take(&mut slot.state);
                Ok(())
            },
        )?;
        let remedy = "choose a wider `cell_type` or another `nodata`, or pass `overflow` saturate or `overflow` wrap";
        check_exceptions(exceptions, encoding.cell_type, overflow, remedy)?;
        files::warn_of_nudges(exceptions);

        let (cell_type, nodata) = (encoding.cell_type, encoding.nodata);
        let summary = AddSummary { bands, cell_type, nodata, overflowed_cells: exceptions.unfit };
        let (device, cells) = (device.get()?, size.cells() * bands);
        Ok(Outcome { device, cells, rasters: vec![sink], others: Vec::new(), summary })
    }
}

/// Adds one window, in every band.
fn add(inputs: &Inputs, rules: &Rules, slot: &mut Slot<Exceptions>) -> Result<()> {
    let (device, mut operands) = (&slot.device, Vec::new());
    for (term, Cells { stored, mask, .. }) in inputs.bands.iter().zip(&mut slot.inputs) {
        let mask = term.encoding.masked.then(|| mask.upload(device)).transpose()?;
        operands.push(Operand::new(stored.upload(device)?, mask, term.encoding));
    }
    for (terms, sum) in inputs.sums.iter().zip(&mut slot.outputs) {
        let operands = Vec::from_iter(terms.iter().map(|&term| operands[term].clone()));
        slot.state += add_into(&operands, rules, slot.window.size.cells(), sum.stored.on(device)?)?;
        sum.stored.download()?;
    }
    Ok(())
}
