//! The cost of travel, over a whole raster or a strip of whole rows.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use glam::DVec2;

use super::band::Values;
use super::{Band, Call, Place, Target};
use crate::device::choice::Cost;
use crate::device::{Buffer, cpu};
use crate::grid::encoding::Encoding;
pub use crate::ops::cost::Path;
use crate::ops::cost::{self, Census, Label, Model, Origins, Patch, check_census};
use crate::{Calc, CostMethod, Device, Grid, Number, Result, Size, Travel};

#[derive(Clone, Copy)]
pub struct Accumulation(Model);

/// The inputs, of one size. For a strip they have its rows and its halo.
pub struct Land<'a> {
    pub friction: Option<Band<'a>>,
    /// Without that.
    pub uniform: f32,
    pub sources: Option<Band<'a>>,
    /// Without those, the columns and rows of cells in the raster. Their values are `u32`, from 1.
    pub listed: &'a [[usize; 2]],
    pub barriers: Option<Band<'a>>,
    /// With the metres in its unit.
    pub elevation: Option<(Band<'a>, f64)>,
}

/// What to derive from the costs, for a strip's own rows.
pub struct Traces<'a> {
    pub bearings: Option<Target<'a>>,
    /// The cheapest sources' values, and what stands for none.
    pub values: Option<(Target<'a>, Number)>,
    pub paths: &'a mut [Path],
}

/// A land as the solver takes it.
struct Ground<'a> {
    friction: Values<'a, f32>,
    heights: Option<Values<'a, f32>>,
    sources: Grid<u8>,
}

/// 1 for the cells that are neither 0 nor missing.
fn flags(band: &Band, device: &Device) -> Result<Grid<u8>> {
    let test = Calc::new("coalesce(a != 0, 0)".parse()?);
    match band.meaning.fits_f32() {
        true => test.grid("a", &*band.values::<f32>(device)?).compute(),
        false => test.grid("a", &*band.values::<f64>(device)?).compute(),
    }
}

impl Land<'_> {
    /// Of several in one cell, the first shows.
    fn marked<T: crate::Cell>(
        &self,
        device: &Device,
        width: usize,
        rows: &Range<usize>,
        mark: impl Fn(u32) -> T,
    ) -> Result<Grid<T>> {
        let mut cells = Buffer::zeroed(device, width * rows.len())?;
        for (index, [column, row]) in
            self.listed.iter().enumerate().rev().filter(|(_, [_, row])| rows.contains(row))
        {
            cells.upload((row - rows.start) * width + column, &[mark(index as u32 + 1)])?;
        }
        Grid::from_buffer(Size::new(width, rows.len()), cells)
    }

    fn on(&self, device: &Device, width: usize, rows: &Range<usize>) -> Result<Ground<'_>> {
        let mut friction = match &self.friction {
            Some(band) => band.values(device)?,
            None => {
                Values::Decoded(Grid::filled(device, Size::new(width, rows.len()), self.uniform)?)
            }
        };
        if let Some(barriers) = &self.barriers {
            friction = Values::Decoded(
                Calc::new("if(b, null(), a)".parse()?)
                    .grid("a", &friction)
                    .grid("b", &flags(barriers, device)?)
                    .compute()?,
            );
        }
        let in_metres = |(band, scale): &(Band, f64)| {
            let heights = Calc::new("a * k".parse()?)
                .grid("a", &*band.values::<f32>(device)?)
                .constant("k", *scale)
                .compute();
            heights.map(Values::Decoded)
        };
        let sources = self
            .sources
            .as_ref()
            .map_or_else(|| self.marked(device, width, rows, |_| 1), |band| flags(band, device))?;
        Ok(Ground {
            friction,
            heights: self.elevation.as_ref().map(in_metres).transpose()?,
            sources,
        })
    }
}

impl Accumulation {
    /// The rows that a strip needs above and below its own.
    pub const HALO: usize = cost::HALO;

    pub fn new(
        place: Place,
        raster: Size,
        method: CostMethod,
        travel: Travel,
        has_heights: bool,
        max_cost: Option<f64>,
    ) -> Result<Self> {
        Model::new(place.measured(), raster, method, travel, has_heights, max_cost).map(Self)
    }

    /// The cell that holds a place, where whole numbers are centres.
    pub fn cell_at(self, place: [f64; 2]) -> Option<[usize; 2]> {
        self.0.cell_at(DVec2::from(place))
    }

    fn with_patch<T>(
        &self,
        device: &Device,
        land: &Land,
        own: &Range<usize>,
        costs: &mut Buffer<f64>,
        work: impl FnOnce(&mut Patch, &Buffer<u8>) -> Result<T>,
    ) -> Result<T> {
        let rows = self.0.with_halo(own);
        let Ground { friction, heights, sources } = land.on(device, self.0.size.width, &rows)?;
        let (friction, heights) =
            (friction.dense()?, heights.as_deref().map(Grid::dense).transpose()?);
        work(
            &mut Patch::new(
                &self.0,
                rows,
                friction.buffer(),
                heights.as_deref().map(Grid::buffer),
                costs,
            )?,
            sources.buffer(),
        )
    }

    fn estimate(&self, rows: usize) -> Cost {
        self.0.cost(rows, 0)
    }

    /// Solves a whole raster, into `f32`.
    pub fn run(self, call: Call, land: &Land, out: &mut Target, traces: &mut Traces) -> Result<()> {
        let (size, home) = (self.0.size, out.bytes.device().clone());
        let all = 0..size.height;
        let costs = call.on_device(&home, self.estimate(size.height), |device| {
            let mut costs = Buffer::for_output(device, size.cells())?;
            self.with_patch(device, land, &all, &mut costs, |patch, sources| {
                check_census(patch.start(sources, all.clone())?, size)?
                    .into_iter()
                    .chain(self.0.doubt())
                    .for_each(call.warn);
                patch.lower(std::slice::from_ref(&all), &|_| call.check())
            })?;
            out.cells()?
                .grid_mut()
                .write_on(device, |out| cost::narrow(&costs, size.cells(), out.buffer_mut()))
                .map(|()| costs)
        })?;
        match (&traces.bearings, &traces.values, traces.paths.len()) {
            (None, None, 0) => Ok(()),
            _ => self.derive(land, &all, costs.into_vec()?, None, traces),
        }
    }

    /// Sets a strip's `f64` costs, which are right in its own rows. Returns what [`Self::check`] takes.
    pub fn start(self, land: &Land, own: Range<usize>, costs: &mut Target) -> Result<[u64; 4]> {
        let start = |patch: &mut Patch, sources: &_| patch.start(sources, own.clone());
        self.with_patch(&Device::cpu(), land, &own, costs.cells()?.grid_mut().buffer_mut(), start)
            .map(bytemuck::cast)
    }

    /// Fails unless the raster of these strips can be solved. Otherwise returns the warnings.
    pub fn check(self, strips: &[[u64; 4]]) -> Result<Vec<String>> {
        let census = strips.iter().copied().map(bytemuck::cast).fold(Census::EMPTY, Census::join);
        Ok(check_census(census, self.0.size)?.into_iter().chain(self.0.doubt()).collect())
    }

    /// Lowers a strip's costs as far as they go.
    pub fn lower(
        self,
        call: Call,
        land: &Land,
        own: Range<usize>,
        costs: &mut Target,
    ) -> Result<()> {
        let (rows, mut costs) = (self.0.with_halo(&own), costs.cells::<f64>()?);
        call.on_device(&Device::cpu(), self.estimate(rows.len()), |device| {
            let (mut moved, lower) = (costs.to_device(device)?, |patch: &mut Patch, _: &_| {
                patch.lower(std::slice::from_ref(&rows), &|_| call.check())
            });
            self.with_patch(device, land, &own, moved.buffer_mut(), lower)?;
            costs.copy_from(&moved)
        })
    }

    /// For a solved strip. `labels` has two `u64` for each cell, which are 0 until its source is known. Its halo's
    /// are those of other strips, which must be traced in turn until none changes.
    pub fn trace(
        self,
        land: &Land,
        own: Range<usize>,
        costs: &Band,
        labels: Option<&mut Target>,
        traces: &mut Traces,
    ) -> Result<()> {
        let mut labels = labels.map(Target::cells::<u64>).transpose()?;
        let labels = labels.as_mut().map(|it| it.grid_mut().buffer_mut().host_mut()).transpose()?;
        self.derive(
            land,
            &own,
            costs.bytes.cast::<f64>()?.to_vec()?,
            labels.map(cast_slice_mut),
            traces,
        )
    }

    fn derive(
        &self,
        land: &Land,
        own: &Range<usize>,
        costs: Vec<f64>,
        labels: Option<&mut [Label]>,
        traces: &mut Traces,
    ) -> Result<()> {
        let (host, rows, width) = (Device::cpu(), self.0.with_halo(own), self.0.size.width);
        let mut spare =
            cpu::zeroed(if labels.is_none() && traces.values.is_some() { costs.len() } else { 0 })?;
        let labels = labels.unwrap_or(&mut spare);
        if traces.values.is_some() {
            let stored = match &land.sources {
                Some(band) => band.bytes.to_vec()?,
                None => land.marked(&host, width, &rows, |number| number)?.bytes().to_vec()?,
            };
            cpu::with_threads(|| {
                Label::seed(labels, &costs, &stored);
                Ok(())
            })?;
        }
        self.with_patch(&host, land, own, &mut costs.into(), |patch, sources| {
            cpu::with_threads(|| {
                Path::extend_all(traces.paths, patch, own);
                let origins = Origins::new(patch, sources, own);
                if let Some(out) = &mut traces.bearings {
                    out.cells()?.copy_from(&Grid::from_vec(
                        &host,
                        Size::new(width, own.len()),
                        origins.bearings(),
                    )?)?;
                }
                let Some((out, missing)) = &mut traces.values else { return Ok(()) };
                origins.label(labels);
                let mut cells = cpu::zeroed(out.bytes.size().cells())?;
                Label::store(
                    &labels[(own.start - rows.start) * width..],
                    Encoding::plain(out.cell_type, Some(*missing)),
                    &mut cells,
                );
                out.bytes.copy_from(&Grid::from_vec(&host, out.bytes.size(), cells)?)
            })
        })
    }
}
