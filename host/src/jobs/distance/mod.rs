//! Distances from one origin, from file to file.

mod origin;
mod slant;

use std::path::PathBuf;

pub use self::origin::Place;
pub use self::slant::Slant;
use super::engine::{Demand, Input, Output, Pass, Slot};
use super::job::{Job, Outcome};
use super::units::about;
use super::{Event, Flow, JobOptions, Report, Units};
use crate::device::choice::Cost;
use crate::files::{Blueprint, Meaning};
use crate::ops::distance::{self, Ruler};
use crate::{DistanceOptions, Origin, Result};

/// Measures from one origin to the centre of every cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DistanceJob {
    /// The raster whose grid to measure.
    pub input: PathBuf,
    /// The raster to write.
    pub output: PathBuf,
    /// The origin.
    pub from: Place,
    /// What to measure in.
    pub units: Units,
    /// Leave the input's missing cells missing.
    pub keep_nodata: bool,
    /// Measure the straight line in space, with the input as elevations.
    pub slant: Option<Slant>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`DistanceJob`] has measured.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DistanceSummary {
    /// `metres`, `cells` or `map units`.
    pub units: &'static str,
    /// The origin's column, where whole numbers are cell centres.
    pub column: f64,
    /// Its row.
    pub row: f64,
}

impl DistanceJob {
    /// Metres from the centre cell.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (from, units, keep_nodata, slant, options) = Default::default();
        Self {
            input: input.into(),
            output: output.into(),
            from,
            units,
            keep_nodata,
            slant,
            options,
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<DistanceSummary>> {
        self.units.check()?;
        self.slant.map_or(Ok(()), |slant| slant.check(self.units))?;
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn work(&self, job: &Job) -> Result<Outcome<DistanceSummary>> {
        let destination = job.claim_raster(&self.output)?;
        let reads_cells = self.slant.is_some() || self.keep_nodata;
        let (source, bands) = job.open_bands(&self.input, reads_cells.then_some(&destination))?;
        let (size, geometry) = (source.size(), self.units.geometry(&source));
        let cell = self.from.cell(&source, self.units)?;
        let options =
            DistanceOptions { geometry, origin: Origin::Cell { column: cell.x, row: cell.y } };
        let z_scales =
            self.slant.map(|slant| slant.z_scales(job, &source, &bands, self.units)).transpose()?;
        let prepare = |(index, &band): (usize, &usize)| {
            let z_scale = z_scales.as_ref().map(|scales| scales[index]);
            let elevation =
                self.slant.zip(z_scale).map(|(it, scale)| it.elevation(&source, band, cell, scale));
            let ruler =
                Ruler::new(size, &options, elevation.transpose()?).map_err(about(&source))?;
            let input = reads_cells.then(|| Input::values(&source, band)).transpose()?;
            Ok((Vec::from_iter(input), ruler, z_scale))
        };
        let passes = bands.iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?;

        let demands = passes
            .iter()
            .map(|(inputs, ..)| Demand::new(size, inputs, size_of::<f32>(), job.memory()));
        let demand = demands.max_by_key(|it| it.cell_bytes).expect("a raster has a band");
        let meaning = Meaning::Measure { name: "distance", unit: self.units.declared(&source) };
        let mut blueprint = Blueprint::new(
            source.georeference().horizontal()?,
            job.float_encoding(&destination, reads_cells)?,
            source.labels(&bands, meaning)?,
        );
        blueprint.tile_height = demand.tile_height(blueprint.tile_height);
        let mut sink = job.create(destination, blueprint)?;
        let plan = demand.plan_for(&sink)?;
        let cost = distance::cost(size, geometry, self.slant.is_some());
        let cost = Cost { gpu_bytes: demand.bytes(&plan), ..cost };
        let device = job.device(cost.times(bands.len()));

        for (index, (inputs, ruler, z_scale)) in passes.into_iter().enumerate() {
            sink.turn_to(index);
            let pass = Pass {
                device: Some(&device),
                ..Pass::new(plan, inputs, vec![Output::Values(&sink)])
            };
            let share = 1.0 / bands.len() as f64;
            job.stream(
                pass,
                plan.windows(),
                share,
                |slot| measure(&ruler, z_scale, slot),
                |_| Ok(()),
            )?;
        }
        let summary =
            DistanceSummary { units: self.units.name(&source), column: cell.x, row: cell.y };
        let (device, cells) = (device.get()?, size.cells().saturating_mul(bands.len()));
        Ok(Outcome { device, cells, rasters: vec![sink], others: Vec::new(), summary })
    }
}

/// Measures one window. With a `z_scale` its input is elevations; any other only says what is missing.
fn measure(ruler: &Ruler, z_scale: Option<f64>, slot: &mut Slot<()>) -> Result<()> {
    let input = slot.inputs.first().map_or(&[][..], |cells| cells.values.host());
    let cells = &mut slot.outputs[0].values;
    if let Some(scale) = z_scale {
        cells
            .host_mut()
            .iter_mut()
            .zip(input)
            .for_each(|(cell, &value)| *cell = slant::scaled(value, scale));
        cells.upload(&slot.device)?;
    }
    ruler.measure(slot.window, cells.on(&slot.device)?)?;
    cells.download()?;
    if z_scale.is_none() {
        for (cell, value) in cells.host_mut().iter_mut().zip(input) {
            *cell = if value.is_nan() { f32::NAN } else { *cell };
        }
    }
    Ok(())
}
