//! Expressions, from file to file.

pub(super) mod formula;

use std::path::PathBuf;

use self::formula::{Formula, Named, Setting};
use super::engine::{Demand, Input, Output, Pass, Pieces, Slot};
use super::heights::check_z_scale;
use super::inputs::Layers;
use super::job::{Job, Outcome};
use super::{Event, Extent, Flow, JobOptions, Report, Units};
use crate::device::choice::Cost;
use crate::files::{self, Blueprint, Labels, Meaning, warn};
use crate::ops::calc::{Program, Tally};
use crate::ops::outlook::Outlook;
use crate::{CellType, Expression, Number, Overflow, Result};

/// Evaluates an expression for every cell. The result's type is the narrowest that holds every possible one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CalcJob {
    /// What to evaluate.
    pub expression: Expression,
    /// Rasters or vector files, with their names in it.
    pub inputs: Vec<(String, PathBuf)>,
    /// The raster to write.
    pub output: PathBuf,
    /// Numbers, with their names in it.
    pub constants: Vec<(String, Number)>,
    /// What becomes of a result that does not fit the type that was asked for, or equals its nodata.
    pub overflow: Overflow,
    /// The ground to cover, for rasters whose cells line up.
    pub extent: Extent,
    /// What the cells measure, for slopes and areas.
    pub units: Units,
    /// As [`SlopeJob::z_scale`](super::SlopeJob::z_scale).
    pub z_scale: Option<f64>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`CalcJob`] has written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CalcSummary {
    /// How many bands the result has.
    pub bands: usize,
    /// Their type.
    pub cell_type: CellType,
    /// Their nodata.
    pub nodata: Option<Number>,
    /// The cells that were saturated or wrapped.
    pub overflowed_cells: u64,
    /// Those that are missing though no input is, as after a division by zero.
    pub undefined_cells: u64,
}

impl CalcJob {
    /// For these names and files.
    pub fn new(
        expression: Expression,
        inputs: impl IntoIterator<Item = (impl Into<String>, impl Into<PathBuf>)>,
        output: impl Into<PathBuf>,
    ) -> Self {
        let inputs = inputs.into_iter().map(|(name, path)| (name.into(), path.into())).collect();
        let (constants, overflow, extent, units, z_scale, options) = Default::default();
        Self {
            expression,
            inputs,
            output: output.into(),
            constants,
            overflow,
            extent,
            units,
            z_scale,
            options,
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<CalcSummary>> {
        let names =
            self.inputs.iter().map(|it| &*it.0).chain(self.constants.iter().map(|it| &*it.0));
        let names = Vec::from_iter(names);
        self.expression.check_names(&names)?;
        self.units.check().and(check_z_scale(self.z_scale))?;
        Job::run(&self.options, on_event, |job| {
            self.expression.doubts(&names).for_each(warn);
            self.work(job)
        })
    }

    fn work(&self, job: &Job) -> Result<Outcome<CalcSummary>> {
        let destination = job.claim_raster(&self.output)?;
        let layers = job
            .open_all(&Vec::from_iter(self.inputs.iter().map(|it| it.1.as_path())), self.extent)?;
        let (formula, labels) = self.bind(job, &layers)?;
        let outlook = formula
            .programs
            .iter()
            .map(Program::outlook)
            .reduce(Outlook::join)
            .expect("there is a turn");
        let nodata = job.options.nodata.or(destination.fixed_nodata());
        let encoding =
            outlook.encoding(job.options.cell_type, nodata, &destination.cell_types())?;
        let (size, bands, cell_type) =
            (layers.grid.size, formula.programs.len(), encoding.cell_type);

        let demand = Demand::new(size, &formula.inputs, bands * cell_type.bytes(), job.memory());
        let demand = Demand { halo: formula.halo(), ..demand };
        let mut blueprint = Blueprint::new(layers.grid.horizontal()?, encoding, labels);
        (blueprint.bands_in_turn, blueprint.tile_height) =
            (false, demand.tile_height(blueprint.tile_height));
        let sink = job.create(destination, blueprint)?;
        let plan = demand.plan_for(&sink)?;
        let bytes = (size.cells() as u64).saturating_mul(demand.cell_bytes as u64) / bands as u64;
        let cost = formula.programs[0].cost(cell_type, size.cells(), bytes).times(bands);
        let device = job.device(Cost { gpu_bytes: demand.bytes(&plan), ..cost });

        let pieces = Pieces::for_each(
            &formula.inputs,
            plan,
            job.memory().saturating_sub(demand.bytes(&plan)) / 2,
        );
        let shared = formula
            .inputs
            .iter()
            .enumerate()
            .map(|(index, it)| Input { pieces: pieces.get(index), ..it.clone() });
        let pass = Pass {
            device: Some(&device),
            ..Pass::new(plan, shared.collect(), vec![Output::Stored(&sink, bands)])
        };
        let (storage, mut tally) = (encoding.file_storage(self.overflow), Tally::default());
        let evaluate = |slot: &mut Slot<Tally>| {
            let evaluate = formula.prepare(
                &slot.device,
                [slot.window, slot.core],
                &mut slot.inputs,
                storage,
            )?;
            slot.window = slot.core;
            for (turn, band) in slot.outputs.iter_mut().enumerate() {
                band.stored.resize(slot.core.size.cells() * cell_type.bytes())?;
                slot.state += evaluate(turn, band.stored.on(&slot.device)?)?;
                band.stored.download()?;
            }
            Ok(())
        };
        job.stream(pass, plan.windows(), 1.0, evaluate, |slot| {
            tally += std::mem::take(&mut slot.state);
            Ok(())
        })?;
        let remedy = "choose a wider `cell_type` or another `nodata`, or pass `overflow` saturate or `overflow` wrap";
        tally.check(cell_type, self.overflow, remedy)?;
        files::warn_of_nudges(tally.storing);
        tally.warning().into_iter().for_each(warn);

        let (overflowed_cells, undefined_cells) = (tally.storing.unfit, tally.undefined);
        let summary = CalcSummary {
            bands,
            cell_type,
            nodata: encoding.nodata,
            overflowed_cells,
            undefined_cells,
        };
        Ok(Outcome {
            device: device.get()?,
            cells: size.cells() * bands,
            rasters: vec![sink],
            others: Vec::new(),
            summary,
        })
    }

    /// The result gets its labels from the first input that has as many bands.
    fn bind<'a>(&'a self, job: &Job, layers: &'a Layers) -> Result<(Formula<'a>, Labels)> {
        let is_bare = |&index: &usize| {
            self.expression.mentions().any(|it| it == (&self.inputs[index].0, None))
        };
        let bare = Vec::from_iter((0..self.inputs.len()).filter(is_bare));
        let (bands, widest) = layers.pair_bands(&bare, job.options.band, "pair the bands of")?;
        let meaning = Meaning::Measure { name: "calc", unit: "" };
        let labels = widest
            .map_or(Ok(Labels::none()), |it| layers.sources[it].labels(&bands[it], meaning))?;
        let named = bands.into_iter().enumerate().map(|(index, bands)| Named {
            name: &self.inputs[index].0,
            source: &layers.sources[index],
            offset: layers.offsets[index],
            is_partial: !layers.is_covered_by(index),
            bands,
        });
        let setting = Setting {
            rasters: named.collect(),
            constants: &self.constants,
            size: layers.grid.size,
            transform: layers.grid.transform,
            model: layers
                .like
                .iter()
                .chain(&layers.sources)
                .next()
                .expect("a grid comes from a raster"),
            units: self.units,
            z_scale: self.z_scale,
        };
        Ok((Formula::new(job, &self.expression, &setting, labels.bands(), Program::new)?, labels))
    }
}
