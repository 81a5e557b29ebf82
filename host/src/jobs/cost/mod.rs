//! The cost of travel, from file to file.

mod land;
mod places;
mod results;
mod strips;

use std::path::PathBuf;

use self::land::Land;
use self::places::Routes;
use self::results::Sinks;
use self::strips::Strips;
use super::heights::check_z_scale;
use super::job::{Job, Outcome};
use super::units::about;
use super::{Event, Flow, JobOptions, Place, Report, Units};
use crate::files::{Blueprint, Destination, LineFile, Meaning, warn};
use crate::grid::encoding::Encoding;
use crate::ops::cost::Model;
use crate::{CellType, CostMethod, Error, Number, Result, Travel};

/// What a metre costs. Where that is missing or infinite, a cell is a barrier.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Friction {
    /// The cells of a raster.
    File(PathBuf),
    /// The same everywhere.
    Uniform(f64),
}

/// The sources or the destinations of a [`CostJob`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Places {
    /// The features of a vector file. For sources, also a raster's cells that are neither 0 nor missing.
    File(PathBuf),
    /// The cells that hold these. They are numbered from 1.
    List(Vec<Place>),
}

/// Finds the least accumulated cost from any source to every cell, and paths of that cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CostJob {
    /// The cost of a metre.
    pub friction: Friction,
    /// Where travel costs nothing.
    pub sources: Places,
    /// The raster of costs to write.
    pub output: PathBuf,
    /// Which ways there are.
    pub method: CostMethod,
    /// A raster or vector file of cells that cannot be entered.
    pub barriers: Option<PathBuf>,
    /// Leave cells missing that cost more.
    pub max_cost: Option<f64>,
    /// A raster of heights.
    pub elevation: Option<PathBuf>,
    /// Metres in one unit of those. By default, as the raster says, or the unit of its map.
    pub z_scale: Option<f64>,
    /// What a step counts as.
    pub travel: Travel,
    /// What to measure in.
    pub units: Units,
    /// A raster for the cheapest source's value.
    pub nearest_value: Option<PathBuf>,
    /// A raster for the bearing to set out on towards it, in degrees clockwise from north.
    pub direction: Option<PathBuf>,
    /// Destinations, and the vector file for their paths.
    pub paths: Option<(Places, PathBuf)>,
    /// What all jobs have.
    pub options: JobOptions,
}

/// What a [`CostJob`] has found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CostSummary {
    /// The cells that have a cost.
    pub reached: usize,
    /// How many paths were written.
    pub paths: usize,
    /// How many strips of rows the memory made it work in.
    pub strips: usize,
}

impl CostJob {
    /// Smooth travel on the level.
    pub fn new(friction: Friction, sources: Places, output: impl Into<PathBuf>) -> Self {
        let (method, barriers, max_cost, elevation, z_scale, travel) = Default::default();
        let (units, nearest_value, direction, paths, options) = Default::default();
        Self {
            friction,
            sources,
            output: output.into(),
            method,
            barriers,
            max_cost,
            elevation,
            z_scale,
            travel,
            units,
            nearest_value,
            direction,
            paths,
            options,
        }
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(&self, on_event: impl FnMut(Event) -> Flow) -> Result<Report<CostSummary>> {
        self.units.check().and(check_z_scale(self.z_scale))?;
        if let Friction::Uniform(friction) = self.friction
            && !(0.0..f32::INFINITY).contains(&(friction as f32))
        {
            return Err(Error::argument("friction", friction, "give a finite number of 0 or more"));
        }
        if self.elevation.is_some() && self.units == Units::Cells {
            return Err(Error::argument(
                "unit",
                "cells",
                "`elevation` needs metres; pass `Units::CellSize`",
            ));
        }
        Job::run(&self.options, on_event, |job| self.work(job))
    }

    fn work(&self, job: &Job) -> Result<Outcome<CostSummary>> {
        let destination = job.claim_raster(&self.output)?;
        let claim =
            |path: &Option<PathBuf>| path.as_ref().map(|path| job.claim_raster(path)).transpose();
        let (values, bearings) = (claim(&self.nearest_value)?, claim(&self.direction)?);
        let line_file = self
            .paths
            .as_ref()
            .map(|(_, path)| LineFile::new(job.claim_file(path)?))
            .transpose()?;
        let land = Land::open(job, self, |pattern| {
            let (geometry, has_heights) = (self.units.geometry(pattern), self.elevation.is_some());
            Model::new(
                geometry,
                pattern.size(),
                self.method,
                self.travel,
                has_heights,
                self.max_cost,
            )
            .map_err(about(pattern))
        })?;
        land.model.doubt().into_iter().for_each(warn);
        line_file.iter().try_for_each(|file| file.check(&land.grid))?;
        let mut routes = self
            .paths
            .as_ref()
            .map(|(to, _)| Routes::new(job, to, &land, self.units))
            .transpose()?;
        let plan = strips::Plan::new(job, &land.model, values.is_some())?;
        let device = job.device(land.model.cost(land.grid.size.height, plan.gpu_bytes));
        let mut strips = Strips::new(job, &land, plan, destination.staged())?;

        let create = |destination: Destination, encoding, labels| {
            let blueprint = Blueprint::new(land.grid.horizontal()?, encoding, labels);
            job.create(
                destination,
                Blueprint { tile_height: plan.tile_height(blueprint.tile_height), ..blueprint },
            )
        };
        let measure = |name, unit| land.pattern().labels(&[1], Meaning::Measure { name, unit });
        let unit = if self.travel == Travel::Length { "" } else { "second" };
        let (encoding, floats) = (
            job.float_encoding(&destination, true)?,
            Encoding::plain(CellType::Float32, Some(Number::NAN)),
        );
        let sinks = Sinks {
            costs: create(destination, encoding, measure("cost", unit)?)?,
            values: values
                .map(|to| create(to, land.value_encoding()?, land.value_labels()?))
                .transpose()?,
            bearings: bearings
                .map(|to| create(to, floats, measure("direction", "degree")?))
                .transpose()?,
        };

        strips.solve(&device)?;
        let reached = sinks.fill(job, &land, &mut strips)?;
        routes.iter_mut().try_for_each(|routes| routes.follow(job, &land, &mut strips))?;
        let written =
            routes.zip(line_file).map(|(routes, file)| routes.write(&land, file)).transpose()?;
        let (others, paths) = written.map_or((Vec::new(), 0), |(file, count)| (vec![file], count));
        let Sinks { costs, values, bearings } = sinks;
        let rasters = std::iter::once(costs).chain(values).chain(bearings).collect();
        let summary = CostSummary { reached, paths, strips: plan.count() };
        Ok(Outcome {
            device: device.get()?,
            cells: land.grid.size.cells(),
            rasters,
            others,
            summary,
        })
    }
}
