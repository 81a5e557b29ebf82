//! The inputs of a cost job, and reading rows of them.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::places::{locate_all, warn_of_features};
use super::{CostJob, Friction, Places};
use crate::device::cpu;
use crate::files::{Features, Georeference, Labels, Meaning, Source};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::jobs::heights::z_scales;
use crate::jobs::inputs::Layers;
use crate::jobs::job::Job;
use crate::jobs::{Bands, Extent};
use crate::ops::cost::Model;
use crate::ops::proximity::Targets;
use crate::{Cell, CellType, Device, Error, Grid, Result, Size};

pub(super) struct Land {
    pub grid: Georeference,
    pub model: Model,
    like: Option<Source>,
    friction: Option<Layer>,
    /// Without that.
    uniform: f32,
    sources: Option<Layer>,
    /// Without those: each listed source's number and cell.
    listed: Vec<(u64, [usize; 2])>,
    barriers: Option<Layer>,
    /// With the metres in its unit.
    elevation: Option<(Layer, f64)>,
}

struct Layer {
    source: Source,
    band: usize,
}

impl Layer {
    fn new(job: &Job, mut source: Source) -> Result<Self> {
        match (source.data_bands().len(), job.options.band) {
            (1, _) => Ok(Self { source, band: 1 }),
            (_, Some(Bands::All)) => {
                Err(Error::argument("band", "all", "costs are found for one band; give its number"))
            }
            _ => Ok(Self { band: job.choose_bands(&mut source, None)?[0], source }),
        }
    }

    fn window(&self, rows: &Range<usize>) -> Window {
        Window { column: 0, row: rows.start, size: Size::new(self.source.size().width, rows.len()) }
    }

    fn values<F: Cell>(&self, rows: &Range<usize>) -> Result<Vec<F>> {
        let mut values = cpu::zeroed(self.window(rows).size.cells())?;
        self.source.read_values(self.band, self.window(rows), &mut values).map(|()| values)
    }

    /// 1 for the cells that are neither 0 nor missing. A feature counts even if its value is 0.
    fn flags(&self, rows: &Range<usize>) -> Result<Vec<u8>> {
        let takes_zero = self.source.has_feature_values();
        let flag = |value: f64| u8::from(!value.is_nan() & (takes_zero | (value != 0.0)));
        Ok(match self.source.encoding(self.band)?.fits_f32() {
            true => self.values::<f32>(rows)?.into_par_iter().map(|it| flag(it.into())).collect(),
            false => self.values(rows)?.into_par_iter().map(flag).collect(),
        })
    }
}

impl Land {
    /// `model` is given the raster that has the grid.
    pub fn open(
        job: &Job,
        options: &CostJob,
        model: impl FnOnce(&Source) -> Result<Model>,
    ) -> Result<Self> {
        let (friction, uniform) = match &options.friction {
            Friction::File(path) => (Some(&**path), 0.0),
            Friction::Uniform(friction) => (None, *friction as f32),
        };
        let (sources, listed) = match &options.sources {
            Places::File(path) => (Some(&**path), &[][..]),
            Places::List(places) => (None, &places[..]),
        };
        let named = [friction, options.elevation.as_deref(), sources, options.barriers.as_deref()];
        let paths: Vec<&Path> = named.into_iter().flatten().collect();
        let rasters = named[..2].iter().flatten().count();
        let selected = (rasters..paths.len()).find(|&it| Features::may_be_in(paths[it]));
        let Layers { grid, sources: opened, like, .. } =
            job.open_selecting(&paths, Extent::Same, |it| Some(it) == selected)?;
        if let Some(vector) = opened[..rasters].iter().find(|it| it.features_off_grid().is_some()) {
            let remedy = "it is a vector file; make a raster of it with calc";
            return Err(Error::argument("friction or elevation", vector.path().display(), remedy));
        }
        let pattern = opened.iter().find(|it| it.features_off_grid().is_none()).or(like.as_ref());
        let pattern = pattern.expect("something gives the grid");
        let model = model(pattern)?;
        let listed = match sources {
            None => locate_all(listed, "source", pattern, &model, options.units)?,
            Some(_) => Vec::new(),
        };

        let mut opened = opened.into_iter();
        let [friction, elevation, sources, barriers] = named
            .map(|path| path.and_then(|_| opened.next()).map(|it| Layer::new(job, it)).transpose());
        let in_metres = |layer: Layer| {
            let scales =
                z_scales(job, &layer.source, &[layer.band], options.units, options.z_scale)?;
            Ok((layer, scales[0]))
        };
        let (elevation, sources) = (elevation?.map(in_metres).transpose()?, sources?);
        if let Some(Layer { source, .. }) = &sources {
            warn_of_features(
                source.features_off_grid().unwrap_or_default(),
                source.path(),
                "source",
            );
        }
        Ok(Self {
            grid,
            model,
            like,
            friction: friction?,
            uniform,
            sources,
            listed,
            barriers: barriers?,
            elevation,
        })
    }

    /// The first input that is a raster, or else that of `like`.
    pub fn pattern(&self) -> &Source {
        let layers = self
            .friction
            .iter()
            .chain(self.elevation.as_ref().map(|(it, _)| it))
            .chain(&self.sources)
            .chain(&self.barriers);
        let raster = layers.map(|it| &it.source).find(|it| it.features_off_grid().is_none());
        raster.or(self.like.as_ref()).expect("something gives the grid")
    }

    /// With NaN at the barriers.
    pub fn friction(&self, rows: &Range<usize>) -> Result<Vec<f32>> {
        let mut friction = match &self.friction {
            Some(layer) => layer.values(rows)?,
            None => {
                let size = Size::new(self.grid.size.width, rows.len());
                Grid::filled(&Device::cpu(), size, self.uniform)?.into_vec()?
            }
        };
        if let Some(barriers) = &self.barriers {
            friction
                .par_iter_mut()
                .zip(barriers.flags(rows)?)
                .filter(|(_, flag)| *flag != 0)
                .for_each(|(it, _)| *it = f32::NAN);
        }
        Ok(friction)
    }

    /// In metres.
    pub fn heights(&self, rows: &Range<usize>) -> Result<Option<Vec<f32>>> {
        let Some((layer, scale)) = &self.elevation else { return Ok(None) };
        let mut heights = layer.values::<f32>(rows)?;
        heights.par_iter_mut().for_each(|it| *it = (f64::from(*it) * scale) as f32);
        Ok(Some(heights))
    }

    /// Not 0 at the sources.
    pub fn sources(&self, rows: &Range<usize>) -> Result<Vec<u8>> {
        self.sources.as_ref().map_or_else(|| self.marked(rows, |_| 1), |layer| layer.flags(rows))
    }

    /// Of several in one cell, the first shows.
    fn marked<T: Cell>(&self, rows: &Range<usize>, mark: impl Fn(u64) -> T) -> Result<Vec<T>> {
        let mut cells = cpu::zeroed(rows.len() * self.grid.size.width)?;
        for &(number, [column, row]) in
            self.listed.iter().rev().filter(|(_, [_, row])| rows.contains(row))
        {
            cells[(row - rows.start) * self.grid.size.width + column] = mark(number);
        }
        Ok(cells)
    }

    /// The sources' values, as they are stored.
    pub fn values(&self, rows: &Range<usize>) -> Result<Vec<u8>> {
        let Some(layer) = &self.sources else {
            return Ok(bytemuck::cast_slice(&self.marked(rows, |number| number as u32)?).into());
        };
        let mut cells = cpu::zeroed(
            layer.window(rows).size.cells() * self.value_encoding()?.cell_type.bytes(),
        )?;
        layer
            .source
            .read_stored(layer.band, layer.window(rows), &mut cells, &mut [])
            .map(|()| cells)
    }

    /// That of the source in a cell.
    pub fn value(&self, cell @ [column, row]: [usize; 2]) -> Result<f64> {
        let listed = self.listed.iter().find(|(_, it)| *it == cell);
        let (mut value, window) = (
            [listed.map_or(f64::NAN, |&(number, _)| number as f64)],
            Window { column, row, size: Size::new(1, 1) },
        );
        self.sources
            .iter()
            .try_for_each(|it| it.source.read_values(it.band, window, &mut value))
            .map(|()| value[0])
    }

    /// With a nodata that no source has.
    pub fn value_encoding(&self) -> Result<Encoding> {
        let Some(layer) = &self.sources else {
            return Ok(Encoding::plain(CellType::UInt32, Some(0.into())));
        };
        let own = layer.source.encoding(layer.band)?;
        let sources = if layer.source.has_feature_values() {
            Targets::all_valid(own)
        } else {
            Targets::new(own, &[])
        };
        Ok(Encoding { nodata: Some(sources.spare_value(own.nodata)), masked: false, ..own })
    }

    pub fn value_labels(&self) -> Result<Labels> {
        match &self.sources {
            Some(layer) => layer.source.labels(&[layer.band], Meaning::Same),
            None => self.pattern().labels(&[1], Meaning::Measure { name: "source", unit: "" }),
        }
    }
}
