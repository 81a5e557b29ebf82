//! Distances to the nearest target, from file to file.
//!
//! The input is read once into a mask of one bit a cell. From that, any window that runs from the top
//! of the raster to the bottom can be measured by itself.

mod plan;
mod results;
mod targets;

use std::path::PathBuf;

use self::results::{Sinks, Wanted};
use self::targets::Band;
use super::calc::formula::{Formula, Named, Setting};
use super::job::{Job, Outcome, Stage};
use super::units::about;
use super::{Event, Flow, JobOptions, Length, Report, Units};
use crate::files::{Blueprint, Destination, Meaning, Offset, Source, warn};
use crate::grid::encoding::Encoding;
use crate::ops::calc::Program;
use crate::ops::proximity::{Finder, Shape};
use crate::{CellType, Error, Expression, Number, Result};

/// The share of the job that finding the targets counts as.
const SCAN_SHARE: f64 = 0.3;

/// What a test for targets calls the input.
const INPUT_NAME: &str = "a";

/// Measures from every cell to its nearest target, exactly.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProximityJob {
    /// The raster or vector file that holds the targets. A bit for each of its cells is held beside the memory's cap.
    pub input: PathBuf,
    /// The raster of distances to write.
    pub output: PathBuf,
    /// The values that are targets. If there are none, every cell is that is neither 0 nor missing.
    pub target_values: Vec<Number>,
    /// A test that picks the targets instead, in which the input is `a`.
    pub targets: Option<Expression>,
    /// What to measure in.
    pub units: Units,
    /// Leave cells missing that are farther than this from any target.
    pub max_distance: Option<Length>,
    /// Write this in place of every distance above zero.
    pub fixed_value: Option<f64>,
    /// Leave the input's missing cells missing.
    pub keep_nodata: bool,
    /// A raster for the nearest target's value.
    pub nearest_value: Option<PathBuf>,
    /// A raster for the bearing to it, in degrees clockwise from north.
    pub direction: Option<PathBuf>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`ProximityJob`] has measured.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ProximitySummary {
    /// `metres`, `cells` or `map units`.
    pub units: &'static str,
    /// How many windows each band was measured in.
    pub windows: usize,
}

impl ProximityJob {
    /// Metres to the cells that are neither 0 nor missing.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            target_values: Vec::new(),
            targets: None,
            units: Units::default(),
            max_distance: None,
            fixed_value: None,
            keep_nodata: false,
            nearest_value: None,
            direction: None,
            options: JobOptions::default(),
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<ProximitySummary>> {
        self.units.check()?;
        if let Some(test) = &self.targets {
            test.check_names(&[INPUT_NAME])?;
            if !self.target_values.is_empty() {
                return Err(Error::argument(
                    "test for targets",
                    test,
                    "`target_values` picks them too; give one of the two",
                ));
            }
        }
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn test<'a>(&self, job: &Job, source: &'a Source, band: usize) -> Result<Option<Formula<'a>>> {
        let named = Named {
            name: INPUT_NAME,
            source,
            offset: Offset::default(),
            is_partial: false,
            bands: vec![band],
        };
        let (size, transform) = (source.size(), source.georeference().transform);
        let setting = Setting {
            rasters: vec![named],
            constants: &[],
            size,
            transform,
            model: source,
            units: self.units,
            z_scale: None,
        };
        self.targets
            .as_ref()
            .map(|test| Formula::new(job, test, &setting, 1, Program::test))
            .transpose()
    }

    fn work(&self, job: &Job) -> Result<Outcome<ProximitySummary>> {
        let destination = job.claim_raster(&self.output)?;
        let claim =
            |path: &Option<PathBuf>| path.as_ref().map(|path| job.claim_raster(path)).transpose();
        let (values, bearings) = (claim(&self.nearest_value)?, claim(&self.direction)?);
        let (source, bands) = job.open_bands(&self.input, Some(&destination))?;
        if let Some(count @ 1..) = source.features_off_grid().map(<[u64]>::len) {
            warn(format!(
                "{count} feature(s) of {} lie wholly or partly off the grid. What is off it is not measured to, \
                 so distances near the edges can be too long.",
                source.path().display()
            ));
        }
        self.targets.iter().flat_map(|test| test.doubts(&[])).for_each(warn);
        let input =
            |&band| Band::new(&source, band, &self.target_values, self.test(job, &source, band)?);
        let inputs = bands.iter().map(input).collect::<Result<Vec<_>>>()?;
        let (size, georeference) = (source.size(), source.georeference());
        let geometry = self.units.geometry(&source);
        let max_distance = self.units.max_distance(self.max_distance, &source)?;
        let shape = Shape::new(geometry, size, max_distance).map_err(about(&source))?;

        let may_lack_targets = max_distance.is_some() || bands.len() > 1;
        let can_be_missing = may_lack_targets || self.keep_nodata;
        let encoding = job.float_encoding(&destination, can_be_missing)?;
        let fixed_value = self.fixed_value.map(|value| check_fixed(value, encoding)).transpose()?;
        if values.is_some() && source.shared_encoding(&bands)?.is_none() {
            let action = format!("write the nearest values in {}", source.path().display());
            return Err(Error::data(
                action,
                "its bands differ in type, nodata or scale; pick one with `band`",
            ));
        }
        let lacks_nodata =
            inputs[0].encoding.nodata.is_none() && !inputs[0].encoding.cell_type.is_float();
        if values.is_some() && self.targets.is_some() && can_be_missing && lacks_nodata {
            let cause = "any value could be a target's, so none is left for cells that have no target; name one with `input_nodata`";
            return Err(Error::data(
                format!("write the nearest values in {}", source.path().display()),
                cause,
            ));
        }
        let create = |destination: Destination, encoding, meaning| {
            let is_height = meaning == Meaning::Same;
            let place = if is_height { georeference.clone() } else { georeference.horizontal()? };
            let blueprint = Blueprint::new(place, encoding, source.labels(&bands, meaning)?);
            // On a plane the same offsets from a target give the same distance and bearing.
            job.create(
                destination,
                Blueprint { repeats_values: is_height || shape.is_flat(), ..blueprint },
            )
        };
        let unit = if fixed_value.is_some() { "" } else { self.units.declared(&source) };
        let distances = create(destination, encoding, Meaning::Measure { name: "distance", unit })?;
        let values =
            values.map(|to| create(to, inputs[0].value_encoding(can_be_missing), Meaning::Same));
        let bearings = bearings.map(|to| {
            let meaning = Meaning::Measure { name: "direction", unit: "degree" };
            create(to, Encoding::plain(CellType::Float32, Some(Number::NAN)), meaning)
        });
        let mut sinks =
            Sinks { distances, values: values.transpose()?, bearings: bearings.transpose()? };
        let wanted = Wanted {
            keep_missing: self.keep_nodata,
            fixed_value,
            zero_is_missing: encoding.nodata == Some(Number::Integer(0)),
            values: sinks.values.is_some(),
            bearings: sinks.bearings.is_some(),
        };
        if wanted.zero_is_missing {
            warn("The output's nodata is 0, so the targets themselves are missing in it.");
        }

        let widest = inputs.iter().max_by_key(|band| band.input.cell_bytes()).unwrap_or(&inputs[0]);
        let (plan, cost) = plan::plan(job, wanted, widest, &shape, &sinks.distances)?;
        let spare = job.memory().saturating_sub(cost.gpu_bytes) / 2 / sinks.all().count() as u64;
        sinks.all().for_each(|sink| sink.lend(spare));
        let (device, share) = (job.device(cost.times(bands.len())), 1.0 / bands.len() as f64);
        for (index, band) in inputs.iter().enumerate() {
            sinks.all().for_each(|sink| sink.turn_to(index));
            let mask = band.scan(job, share * SCAN_SHARE)?;
            if mask.is_empty() {
                let complaint = band.without_targets();
                if !may_lack_targets {
                    return Err(complaint);
                }
                warn(format!("{complaint} All of its results are missing."));
                job.stage(Stage::Write, || sinks.all().try_for_each(|sink| sink.write_missing()))?;
                continue;
            }
            let finder = job
                .stage(Stage::Compute, || Finder::new(&shape, mask.into_buffer(&device.get()?)?))?;
            sinks.fill(job, plan, wanted, band, &finder, share * (1.0 - SCAN_SHARE))?;
        }

        let Sinks { distances, values, bearings } = sinks;
        let rasters = std::iter::once(distances).chain(values).chain(bearings).collect();
        let summary =
            ProximitySummary { units: self.units.name(&source), windows: plan.windows().count() };
        let (device, cells) = (device.get()?, size.cells() * bands.len());
        Ok(Outcome { device, cells, rasters, others: Vec::new(), summary })
    }
}

/// Fails at once if the output cannot hold the fixed value.
fn check_fixed(value: f64, encoding: Encoding) -> Result<f32> {
    let (cell_type, narrowed) = (encoding.cell_type, value as f32);
    let remedy = match Number::of(value).as_stored_in(cell_type) {
        None => format!("{cell_type} has no such value; choose another `cell_type`"),
        stored if stored == encoding.nodata => {
            "that is the nodata value; choose another `nodata`".into()
        }
        _ if !narrowed.is_finite() || (!cell_type.is_float() && f64::from(narrowed) != value) => {
            "choose one of at most seven digits".into()
        }
        _ => return Ok(narrowed),
    };
    Err(Error::argument("fixed value", value, remedy))
}
