//! A kernel's job without its types: its outputs, its plan and its passes.

use std::path::PathBuf;

use kernels_gpu::safe::reduction::TILE;
use kernels_gpu::stored::Exceptions;

use super::rasters::Rasters;
use super::window::{Conveyor, State};
use crate::device::choice::Cost;
use crate::files::{self, Blueprint, Destination, Meaning, Sink, Source};
use crate::grid::encoding::{Encoding, check_exceptions};
use crate::jobs::engine::{Demand, Input, Output, Pass, Pieces, Slot};
use crate::jobs::job::{Job, Outcome};
use crate::jobs::{DeviceChoice, Event, Flow, JobOptions, Report, Units};
use crate::ops::custom::{Program, Totals};
use crate::{Error, Geometry, Overflow, Result, Size};

/// A window is at least this many halos wide, so that little is computed twice.
const HALOS: usize = 8;

pub(in crate::jobs) struct Recipe<'a> {
    pub program: Program,
    pub inputs: &'a [PathBuf],
    pub outputs: &'a [PathBuf],
    pub bands: &'a [usize],
    pub steps: u64,
    pub units: Units,
    pub checks: bool,
    pub meaning: Meaning,
    /// Whether no valid result is 0, which can then be the nodata: the kernel writes it for missing integers.
    pub spares_zero: bool,
}

/// The rasters' size, and the words of each band's total.
type Findings = (Size, Vec<Vec<u64>>);
/// The kernel's parameters for each of these bands of its first input.
type Parameters<'a> = &'a dyn Fn(&Source, &[usize]) -> Result<Vec<Vec<u64>>>;

impl<'a> Recipe<'a> {
    pub fn new(program: Program, inputs: &'a [PathBuf], outputs: &'a [PathBuf]) -> Self {
        let meaning = Meaning::Measure { name: program.name(), unit: "" };
        Self {
            program,
            inputs,
            outputs,
            bands: &[],
            steps: 1,
            units: Units::Metres,
            checks: false,
            meaning,
            spares_zero: false,
        }
    }

    /// Refuses what cannot work, whatever the files hold.
    pub fn check(&self, options: &JobOptions) -> Result<()> {
        self.units.check()?;
        self.program.check_steps(self.steps)?;
        Rasters::check(self, options)?;
        let (name, wanted) = (self.program.name(), self.program.signature.outputs().len());
        if self.outputs.len() != wanted {
            return Err(Error::argument(
                "number of outputs",
                self.outputs.len(),
                format!("`{name}` writes {wanted}; give as many `outputs`"),
            ));
        }
        if let Some(preview) = options.preview.as_ref().filter(|_| wanted == 0) {
            return Err(Error::argument(
                "preview",
                preview.display(),
                format!("`{name}` writes no raster"),
            ));
        }
        match self.checks && options.device == DeviceChoice::Cpu {
            true => Err(Error::argument("device", "cpu", "`check` needs a GPU")),
            false => Ok(()),
        }
    }

    pub(super) fn run(
        &self,
        options: &JobOptions,
        parameters: &[u64],
        on_event: &mut dyn FnMut(Event) -> Flow,
    ) -> Result<Report<Findings>> {
        self.check(options)?;
        Job::run(options, on_event, |job| {
            self.work(job, &|_, bands| Ok(vec![parameters.to_vec(); bands.len()]))
        })
    }

    pub(super) fn geometry(&self, job: &Job, source: &Source) -> Geometry {
        if !self.program.measures_ground() {
            return Geometry::planar(1.0, 1.0);
        }
        if self.units == Units::Metres && source.georeference().transform.is_none() {
            job.note(format_args!(
                "{} does not say how large its cells are, so they count as 1 m. `Units::CellSize` gives them another size.",
                source.path().display()
            ));
        }
        self.units.geometry(source)
    }

    pub fn work(&self, job: &Job, parameters: Parameters) -> Result<Outcome<Findings>> {
        let destinations =
            self.outputs.iter().map(|path| job.claim_raster(path)).collect::<Result<Vec<_>>>()?;
        let rasters = Rasters::open(self, job, destinations.first())?;
        let (first, turns) = (rasters.source(0), rasters.turns());
        let (size, geometry) = (first.size(), self.geometry(job, first));
        let parameters = parameters(first, &rasters.bands_of(0))?;
        let inputs = (0..turns).map(|turn| rasters.to_read(turn)).collect::<Result<Vec<_>>>()?;
        let leaves_gaps = inputs.iter().any(|inputs| {
            let encodings = inputs.iter().flat_map(|input| &input.bands);
            self.program.leaves_gaps(self.steps, encodings.map(|(_, it)| it.can_be_missing()))
        });

        let demands = inputs
            .iter()
            .map(|inputs| Demand::new(size, inputs, self.working_bytes(job), job.memory()));
        let mut demand = demands.max_by_key(|it| it.cell_bytes).expect("a raster has a band");
        let create = |(index, destination)| {
            self.create(job, &rasters, &demand, (index, destination), leaves_gaps)
        };
        let mut sinks =
            destinations.into_iter().enumerate().map(create).collect::<Result<Vec<_>>>()?;
        demand.halo = self.program.halo(self.steps).min(size.width.max(size.height));
        let Size { width, height } = demand.input_block;
        demand.input_block =
            Size::new(width.max(HALOS * demand.halo), height.max(HALOS * demand.halo));
        let plan = sinks.first().map_or_else(|| demand.plan(TILE), |sink| demand.plan_for(sink))?;
        let choice = match job.options.device {
            DeviceChoice::Auto if self.checks => DeviceChoice::Gpu(0),
            chosen => chosen,
        };
        let cost = Cost { gpu_bytes: demand.bytes(&plan), ..self.program.cost(size, self.steps) };
        let device = job.start(choice, cost.times(turns));

        let (mut exceptions, mut words) = (vec![Exceptions::default(); sinks.len()], Vec::new());
        for (turn, (inputs, parameters)) in inputs.into_iter().zip(&parameters).enumerate() {
            sinks.iter_mut().for_each(|sink| sink.turn_to(turn));
            let pieces = Pieces::for_each(
                &inputs,
                plan,
                job.memory().saturating_sub(demand.bytes(&plan)) / 2,
            );
            let inputs = Vec::from_iter(
                inputs
                    .into_iter()
                    .enumerate()
                    .map(|(index, it)| Input { pieces: pieces.get(index), ..it }),
            );
            let outputs = sinks.iter().map(Sink::encoding).collect();
            let conveyor = Conveyor {
                outputs,
                leaves_gaps,
                ..Conveyor::new(self, &job.caller, &inputs, geometry, parameters)
            };
            let outputs = sinks.iter().map(|sink| Output::Stored(sink, 1)).collect();
            let pass = Pass {
                device: Some(&device),
                collects_in_order: sinks.is_empty(),
                ..Pass::new(plan, inputs, outputs)
            };
            let mut totals = Totals::new(self.program, size);
            let collect = |slot: &mut Slot<State>| {
                totals.include(slot.core, &slot.state.found.totals);
                exceptions
                    .iter_mut()
                    .zip(&slot.state.found.exceptions)
                    .for_each(|(all, more)| *all += *more);
                Ok(())
            };
            job.stream(
                pass,
                plan.windows(),
                1.0 / turns as f64,
                |slot| conveyor.compute(slot),
                collect,
            )?;
            words.push(totals.finish());
        }
        for (sink, exceptions) in sinks.iter().zip(exceptions) {
            check_stored(exceptions, sink.encoding())?;
            files::warn_of_nudges(exceptions);
        }
        let (device, cells) = (device.get()?, size.cells().saturating_mul(turns));
        Ok(Outcome { device, cells, rasters: sinks, others: Vec::new(), summary: (size, words) })
    }

    /// What a slot holds for each cell, beside the inputs as they are stored.
    fn working_bytes(&self, job: &Job) -> usize {
        let signature = self.program.signature;
        let inputs: usize = signature
            .inputs()
            .map(|(_, it)| it.cell_type.bytes() + usize::from(!it.cell_type.is_float()))
            .sum();
        let outputs = signature.outputs().iter().map(|output| {
            let own = output.cell_type.bytes() + usize::from(!output.cell_type.is_float());
            own * self.steps.min(3) as usize
                + job.options.cell_type.unwrap_or(output.cell_type).bytes()
        });
        (inputs + outputs.sum::<usize>()) * if self.checks { 3 } else { 1 }
    }

    fn create(
        &self,
        job: &Job,
        rasters: &Rasters,
        demand: &Demand,
        (index, destination): (usize, Destination),
        leaves_gaps: bool,
    ) -> Result<Sink> {
        let (own, first) = (self.program.signature.outputs()[index].cell_type, rasters.source(0));
        let input = first.encoding(rasters.bands_of(0)[0])?;
        let nodata = self
            .spares_zero
            .then(|| 0.into())
            .or(input.nodata.filter(|_| input.cell_type == own && !own.is_float()));
        let encoding = job.encoding(&destination, own, own.is_float() || leaves_gaps, nodata)?;
        let mut blueprint = Blueprint::new(
            first.georeference().horizontal()?,
            encoding,
            rasters.labels(self.meaning)?,
        );
        blueprint.tile_height = demand.tile_height(blueprint.tile_height);
        job.create(destination, blueprint)
    }
}

fn check_stored(
    exceptions: Exceptions,
    Encoding { cell_type, nodata, .. }: Encoding,
) -> Result<()> {
    if let (unfit @ 1.., Some(nodata), false) = (exceptions.unfit, nodata, cell_type.is_float()) {
        let cause = format!(
            "{unfit} cell(s) do not fit, or equal its nodata of {nodata}; choose another `nodata` or `cell_type`"
        );
        return Err(Error::data(format!("store the result as {cell_type}"), cause));
    }
    check_exceptions(
        exceptions,
        cell_type,
        Overflow::Error,
        "choose another `cell_type` or `nodata`",
    )
}
