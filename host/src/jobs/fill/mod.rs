//! Filling voids, from file to file.

mod batches;
mod budget;
mod copy;
mod doubts;
mod findings;
mod patches;
mod refusal;
mod tiles;
mod values;

use std::path::PathBuf;

use self::batches::{Batches, Solved};
use self::budget::Budget;
use self::copy::Copier;
use self::doubts::doubts;
use self::patches::Patches;
use self::tiles::Tiles;
use super::job::{Job, Outcome, Stage};
use super::units::about;
use super::{Event, Flow, JobOptions, Length, Report, Units};
use crate::files::{Blueprint, Destination, Extent, Meaning, Sink, Source, warn};
use crate::grid::encoding::{Encoding, check_nodata, default_nodata};
use crate::grid::length::metres_in;
use crate::{CellType, Device, Error, FillMethod, FillOptions, FillReport, Result};

/// The shares of a band's work that finding its voids, solving them and writing them count as.
const SCAN_SHARE: f64 = 0.3;
const SOLVE_SHARE: f64 = 0.5;
const WRITE_SHARE: f64 = 0.2;

/// Fills the voids in a raster. It may be far larger than the memory, as long as each void fits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FillJob {
    /// The raster with voids.
    pub input: PathBuf,
    /// The raster to write.
    pub output: PathBuf,
    /// A second model of the same ground, whose shape the voids take, as in [`fill_from`](crate::fill_from).
    /// One on another grid needs [`JobOptions::resample`].
    pub from: Option<PathBuf>,
    /// The surface to lay.
    pub method: FillMethod,
    /// How far a cell may be from the exact surface. By default 0.01, or what the rounding of very large
    /// values allows.
    pub tolerance: Option<f64>,
    /// Leave the voids that touch the border.
    pub enclosed_only: bool,
    /// Leave the cells that are farther than this from data.
    pub max_distance: Option<Length>,
    /// What that is measured in.
    pub units: Units,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`FillJob`] has filled.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct FillSummary {
    /// The sums over all batches and bands, and the worst of their iterations and errors.
    pub filled: FillReport,
    /// The cells that are still missing.
    pub cells_left: usize,
    /// How many times the solver ran.
    pub batches: usize,
}

impl FillJob {
    /// Fills every void smoothly.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (input, output) = (input.into(), output.into());
        let (method, tolerance, enclosed_only, max_distance, units, options) = Default::default();
        Self {
            input,
            output,
            from: None,
            method,
            tolerance,
            enclosed_only,
            max_distance,
            units,
            options,
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<FillSummary>> {
        self.units.check()?;
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn work(&self, job: &Job) -> Result<Outcome<FillSummary>> {
        let Self { method, tolerance, enclosed_only, max_distance, units, .. } = *self;
        let destination = job.claim_raster(&self.output)?;
        let paths =
            Vec::from_iter([&self.input].into_iter().chain(&self.from).map(PathBuf::as_path));
        let mut sources = job.open_all(&paths, Extent::Same)?.sources;
        let (mut source, other) = (sources.remove(0), sources.pop());
        let bands = job.choose_bands(&mut source, Some(&destination))?;
        other.as_ref().map_or(Ok(()), |other| check_other(other, &source))?;
        let max_distance = units.max_distance(max_distance, &source)?;
        let mut options = FillOptions {
            method,
            enclosed_only,
            max_distance,
            borrows: other.is_some(),
            ..FillOptions::default()
        };
        (options.tolerance, options.is_strict) =
            (tolerance.unwrap_or(options.tolerance), tolerance.is_some());
        let options = placed(options, &source, units).map_err(about(&source))?;

        // Bands that are stored differently have only their values in common.
        let stored =
            source.shared_encoding(&bands)?.unwrap_or(Encoding::plain(CellType::Float64, None));
        let encoding = output_encoding(job, &destination, stored, &options)?;
        let mut patches = Patches::beside(destination.staged())?;
        let labels = source.labels(&bands, Meaning::Same)?;
        let mut sink = job
            .create(destination, Blueprint::new(source.georeference().clone(), encoding, labels))?;

        let (mut device, mut summary) = (Device::cpu(), FillSummary::default());
        for (index, &band) in bands.iter().enumerate() {
            sink.turn_to(index);
            let budget = Budget::new(job.memory(), &source, band, &sink)?;
            let reading = Tiles::new(job, &source, band, budget.reading_plan(), 0)?;
            if bands.len() > 1 && !job.stage(Stage::Read, || reading.has_data())? {
                warn(format!("Every cell is missing in {}, and stays so.", source.name_of(band)));
                job.stage(Stage::Write, || sink.write_missing())?;
                summary.cells_left += source.size().cells();
                continue;
            }
            let lent = |other: &_| if Source::data_bands(other).len() == 1 { 1 } else { band };
            if let Some(other) = &other {
                warn_of_units(source.unit(band)?, other.unit(lent(other))?, other);
            }
            let other = other
                .as_ref()
                .map(|it| Tiles::new(job, it, lent(it), budget.reading_plan(), 0))
                .transpose()?;
            let batches = Batches {
                job,
                other: other.as_ref(),
                options: &options,
                memory: budget.for_voids(),
                share: 1.0 / bands.len() as f64,
            };
            let solved = fill_band(&batches, &source, band, budget, &sink, &mut patches)
                .map_err(|error| {
                    refusal::explain(error, job, &source, &bands[index..], &options, budget)
                })
                .map_err(|error| error.within(source.name_of(band)))?;
            summary.filled = summary.filled.merged(solved.report);
            summary.cells_left += solved.missing_cells - solved.report.cells;
            summary.batches += solved.batches;
            device = if solved.device.is_gpu() { solved.device } else { device };
        }
        if let Some(other) =
            other.filter(|_| summary.filled.cells > 0 && summary.filled.borrowed == 0)
        {
            warn(format!(
                "{} has no cells both in a void and beside it, so nothing is taken from it.",
                other.path().display()
            ));
        }
        let cells = source.size().cells() * bands.len();
        Ok(Outcome { device, cells, rasters: vec![sink], others: Vec::new(), summary })
    }
}

/// Fails unless a second model has values, in one band or in as many as the `source`.
fn check_other(other: &Source, source: &Source) -> Result<()> {
    other.check_has_values("second model", "values")?;
    let (own, wanted) = (other.data_bands().len(), source.data_bands().len());
    if [1, wanted].contains(&own) {
        return Ok(());
    }
    let remedy = format!(
        "it has {own} bands, and {} has {wanted}; give it one, or as many",
        source.path().display()
    );
    Err(Error::argument("second model", other.path().display(), remedy))
}

fn warn_of_units(own: &str, theirs: &str, other: &Source) {
    if metres_in(own)
        .zip(metres_in(theirs))
        .is_some_and(|(own, theirs)| (own / theirs - 1.0).abs() > 1e-3)
    {
        warn(format!(
            "{} is in {theirs}, and its values are taken as they are for a raster in {own}. Convert it with calc.",
            other.path().display()
        ));
    }
}

/// `options` with the geometry of `source`, and checked against its size.
fn placed(options: FillOptions, source: &Source, units: Units) -> Result<FillOptions> {
    let remedy = "`Units::Cells` or `Units::CellSize`";
    options.placed(
        source.size(),
        source.georeference().geometry(),
        || units.geometry(source),
        remedy,
    )
}

/// Copies a band to `sink` with its voids filled, and warns of what is doubtful.
fn fill_band(
    batches: &Batches,
    source: &Source,
    band: usize,
    budget: Budget,
    sink: &Sink,
    patches: &mut Patches,
) -> Result<Solved> {
    let Batches { job, options, share, .. } = *batches;
    patches.clear();
    let plan = budget.plan(source, band, sink)?;
    let mut copier =
        Copier::new(Tiles::new(job, source, band, plan, budget.most_kept(&plan))?, sink);
    let solved = batches.solve(&mut copier, patches)?;
    let doubts =
        job.stage(Stage::Read, || doubts(&solved, &copier.tiles, copier.encoding(), options))?;
    copier.finish(patches, share * WRITE_SHARE)?;
    for doubt in doubts {
        match source.data_bands().len() {
            1 => warn(doubt),
            _ => warn(format!("Band {band}: {doubt}")),
        }
    }
    Ok(solved)
}

/// The input's type, scale and nodata, as far as the options and the format allow.
fn output_encoding(
    job: &Job,
    destination: &Destination,
    input: Encoding,
    options: &FillOptions,
) -> Result<Encoding> {
    let cell_type = job.options.cell_type.unwrap_or(input.cell_type);
    let chosen = job.options.nodata.or(destination.fixed_nodata());
    let inherited = input.nodata.and_then(|nodata| nodata.as_stored_in(cell_type));
    let needed =
        (input.can_be_missing() && options.leaves_cells()).then(|| default_nodata(cell_type));
    let nodata = chosen.map(|nodata| check_nodata(nodata, cell_type)).transpose()?;
    let nodata = nodata.or(inherited).or(needed);
    Ok(match cell_type == input.cell_type {
        true => Encoding { nodata, masked: false, ..input },
        false => Encoding::plain(cell_type, nodata),
    })
}
