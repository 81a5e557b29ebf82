//! Whole rows of a raster on one device: starting their costs, and lowering them to the fixed point.

use std::ops::Range;

use kernels_gpu::cost::start::{Census, NO_CELL, Start};
use kernels_gpu::cost::{Field, MOST_REACH, Stencil};
use kernels_gpu::{Span, SpanMut};

use super::{Model, bands, cpu, gpu};
use crate::device::{Backend, Buffer};
use crate::{Error, Result, Size};

/// The rows beyond its own that a patch needs, to give those what the whole raster would.
pub(crate) const HALO: usize = MOST_REACH as usize + 1;

/// Hears the share of the cells that have been reached since it last heard, and may stop the work.
pub(super) type Progress<'a> = &'a (dyn Fn(f64) -> Result<()> + Sync);

/// Its rows count from the raster's first.
pub(crate) struct Patch<'a> {
    pub(super) model: &'a Model,
    pub(super) rows: Range<usize>,
    friction: &'a Buffer<f32>,
    heights: Option<&'a Buffer<f32>>,
    costs: &'a mut Buffer<f64>,
    stencils: Buffer<Stencil>,
}

impl<'a> Patch<'a> {
    pub fn new(
        model: &'a Model,
        rows: Range<usize>,
        friction: &'a Buffer<f32>,
        heights: Option<&'a Buffer<f32>>,
        costs: &'a mut Buffer<f64>,
    ) -> Result<Self> {
        let (device, len) = (costs.device().clone(), rows.len() * model.size.width);
        assert!(heights.is_some() == model.has_heights() && costs.len() >= len);
        assert!(
            [friction]
                .into_iter()
                .chain(heights)
                .all(|it| it.len() >= len && *it.device() == device)
        );
        let stencils = Buffer::from_vec(&device, model.stencils(rows.clone()))?;
        Ok(Self { model, rows, friction, heights, costs, stencils })
    }

    /// It is sound, and nothing else uses its costs while the patch is borrowed.
    pub(super) fn field(&mut self) -> Field {
        let Model { size, effort, reach, is_smooth, wraps, limit, .. } = *self.model;
        let (friction, heights) =
            (self.friction.span(), self.heights.map_or(Span::EMPTY, Buffer::span));
        let size = Size::new(size.width, self.rows.len());
        Field {
            friction,
            heights,
            costs: self.costs.span_mut(),
            stencils: self.stencils.span(),
            size,
            limit,
            effort,
            reach,
            wraps,
            is_smooth,
        }
    }

    pub(super) fn is_on_cpu(&self) -> bool {
        !self.costs.device().is_gpu()
    }

    /// The indices in the patch of the cells of some rows.
    pub(super) fn indices(&self, rows: &Range<usize>) -> Range<usize> {
        assert!(self.rows.start <= rows.start && rows.end <= self.rows.end);
        (rows.start - self.rows.start) * self.model.size.width
            ..(rows.end - self.rows.start) * self.model.size.width
    }

    pub(super) fn with_sources(&mut self, sources: &Buffer<u8>) -> Start {
        let field = self.field();
        assert!(sources.len() >= field.size.cells() && sources.device() == self.costs.device());
        Start { field, sources: sources.span(), census: SpanMut::EMPTY, counted: [0; 2] }
    }

    /// Sets every cost. Returns the census of its `own` rows, by indices in the raster.
    pub fn start(&mut self, sources: &Buffer<u8>, own: Range<usize>) -> Result<Census> {
        let (counted, first) =
            (self.indices(&own), (self.rows.start * self.model.size.width) as u64);
        let start = Start { counted: [counted.start, counted.end], ..self.with_sources(sources) };
        let device = self.costs.device();
        // SAFETY: the field is sound, and the sources are checked.
        let census = device.dispatch(|backend| unsafe {
            match backend {
                Backend::Gpu(card) => gpu::start(device, card, start),
                Backend::Cpu => Ok(cpu::start(start)),
            }
        })?;
        let [negative_friction, source, blocked_source] =
            [census.negative_friction, census.source, census.blocked_source]
                .map(|it| it.saturating_add(first));
        Ok(Census { negative_friction, source, blocked_source, ..census })
    }

    /// Lowers every cost as far as it goes, given that only the cells of the `woken` rows have anything new to offer.
    /// No friction is negative.
    pub fn lower(&mut self, woken: &[Range<usize>], progress: Progress) -> Result<()> {
        let (woken, field) =
            (Vec::from_iter(woken.iter().map(|rows| self.indices(rows))), self.field());
        let device = self.costs.device();
        // SAFETY: the field is sound, and has the woken cells.
        device.dispatch(|backend| unsafe {
            match backend {
                Backend::Gpu(card) => gpu::lower(device, card, field, &woken, progress),
                Backend::Cpu => bands::lower(&field, &woken, progress),
            }
        })
    }
}

/// Fails unless a raster with this census can be solved. Otherwise returns any warning.
pub(crate) fn check_census(census: Census, size: Size) -> Result<Option<String>> {
    let place = |index: u64| {
        format!("column {}, row {}", index % size.width as u64, index / size.width as u64)
    };
    let blocked = (census.blocked_sources > 0).then(|| {
        format!(
            "{} source cell(s) lie on a barrier or on missing friction, the first at {}",
            census.blocked_sources,
            place(census.blocked_source)
        )
    });
    let cause = match (census.negative_friction, census.source) {
        (NO_CELL, NO_CELL) => blocked
            .map_or("no cell is a source".into(), |blocked| blocked + ", and no other is left"),
        (NO_CELL, _) => return Ok(blocked.map(|blocked| blocked + ". They are left out.")),
        (index, _) => format!(
            "the friction is negative at {}; if that marks a barrier, make it the nodata",
            place(index)
        ),
    };
    Err(Error::data("accumulate costs", cause))
}
