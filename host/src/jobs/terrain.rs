//! Slope, aspect and hillshade, from file to file.

use std::path::PathBuf;
use std::slice;

use super::heights::{check_z_scale, z_scales};
use super::job::Job;
use super::kernel::Recipe;
use super::{Event, Flow, JobOptions, Report, Units};
use crate::files::{Meaning, Source};
use crate::ops::terrain::Relief;
use crate::{Result, Shading};

/// Measures the steepness of each cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlopeJob {
    /// The elevation model.
    pub input: PathBuf,
    /// The raster to write.
    pub output: PathBuf,
    /// Give the rise in percent, rather than the angle in degrees.
    pub percent: bool,
    /// What the cells measure.
    pub units: Units,
    /// Metres in one unit of the input's values. By default as the input says, or else its CRS's unit.
    pub z_scale: Option<f64>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// Finds the bearing of the way down at each cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AspectJob {
    /// The elevation model.
    pub input: PathBuf,
    /// The raster to write.
    pub output: PathBuf,
    /// What the cells measure.
    pub units: Units,
    /// What all jobs have.
    pub options: JobOptions,
}

/// Shades the relief.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HillshadeJob {
    /// The elevation model.
    pub input: PathBuf,
    /// The raster to write.
    pub output: PathBuf,
    /// Where the light is, and how much the relief is exaggerated.
    pub shading: Shading,
    /// What the cells measure.
    pub units: Units,
    /// As [`SlopeJob::z_scale`].
    pub z_scale: Option<f64>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`SlopeJob`], an [`AspectJob`] or a [`HillshadeJob`] has written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TerrainSummary {
    /// `degrees`, `percent` or `grey levels`.
    pub units: &'static str,
}

impl SlopeJob {
    /// In degrees.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (percent, units, z_scale, options) = Default::default();
        Self { input: input.into(), output: output.into(), percent, units, z_scale, options }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<TerrainSummary>> {
        let relief = Relief::Slope { percent: self.percent };
        run(relief, [&self.input, &self.output], self.units, self.z_scale, &self.options, on_event)
    }
}

impl AspectJob {
    /// In degrees clockwise from north.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (units, options) = Default::default();
        Self { input: input.into(), output: output.into(), units, options }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<TerrainSummary>> {
        run(
            Relief::Aspect,
            [&self.input, &self.output],
            self.units,
            Some(1.0),
            &self.options,
            on_event,
        )
    }
}

impl HillshadeJob {
    /// With the default shading.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (shading, units, z_scale, options) = Default::default();
        Self { input: input.into(), output: output.into(), shading, units, z_scale, options }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<TerrainSummary>> {
        let relief = Relief::Hillshade(self.shading);
        run(relief, [&self.input, &self.output], self.units, self.z_scale, &self.options, on_event)
    }
}

fn run(
    relief: Relief,
    [input, output]: [&PathBuf; 2],
    units: Units,
    z_scale: Option<f64>,
    options: &JobOptions,
    on_event: impl FnMut(Event) -> Flow,
) -> Result<Report<TerrainSummary>> {
    check_z_scale(z_scale)?;
    relief.parameters(z_scale.unwrap_or(1.0))?;
    let (name, unit, counted) = match relief {
        Relief::Slope { percent: true } => ("slope", "percent", "percent"),
        Relief::Slope { percent: false } => ("slope", "degree", "degrees"),
        Relief::Aspect => ("aspect", "degree", "degrees"),
        Relief::Hillshade(_) => ("hillshade", "", "grey levels"),
    };
    let recipe = Recipe {
        meaning: Meaning::Measure { name, unit },
        spares_zero: matches!(relief, Relief::Hillshade(_)),
        units,
        ..Recipe::new(relief.program(), slice::from_ref(input), slice::from_ref(output))
    };
    recipe.check(options)?;
    Job::run(options, on_event, |job| {
        let parameters = |source: &Source, bands: &[usize]| {
            z_scales(job, source, bands, units, z_scale)?
                .into_iter()
                .map(|it| relief.parameters(it))
                .collect()
        };
        Ok(recipe.work(job, &parameters)?.map(|_| TerrainSummary { units: counted }))
    })
}
