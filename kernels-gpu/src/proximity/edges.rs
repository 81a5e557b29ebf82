//! The sites of the columns between strips.
//!
//! An *edge* is a strip's first column, or the raster's last. The shortest way from a cell to a target outside
//! its strip crosses one of the strip's two edges, where that target is the nearest too. So only rows on the
//! edges' envelopes, and those with a target within the strip, matter to it.

use super::envelope::{Envelope, Scene, Sites};
use super::metric::{Metric, Site};
use super::slab::Slab;
use super::{ROW_SHARERS, SIDE, Stage, shared_rows};
use crate::SpanMut;

/// Each edge is a set by itself. It is offered every row that has a target, and a row's number is its place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Edges {
    /// For each edge, for each row of each band: the columns to the nearest target.
    pub gaps: SpanMut<u32>,
}

impl Sites for Edges {
    const LANES: u32 = 1;

    #[inline(always)]
    fn sets(slab: &Slab) -> u32 {
        slab.strips + 1
    }

    #[inline(always)]
    unsafe fn pages(&self, slab: &Slab, edge: u32) -> u32 {
        let beside = [edge.saturating_sub(1), edge.min(slab.strips - 1)];
        // SAFETY: both are strips of the slab.
        let [left, right] = beside.map(|strip| unsafe { slab.pending.get(strip as usize) });
        if left | right != 0 { slab.mask.bands() } else { 0 }
    }

    #[inline(always)]
    unsafe fn offered(&self, slab: &Slab, _: u32, page: u32) -> u32 {
        // SAFETY: a page is a band.
        unsafe { slab.live.get(page as usize) }
    }

    #[inline(always)]
    fn of(self, slab: &Slab, edge: u32) -> Self {
        Self { gaps: self.gaps.skip(edge as usize * slab.padded_height()) }
    }

    #[inline(always)]
    unsafe fn site(&self, _: &Slab, metric: &impl Metric, _: u32, row: u32) -> Site {
        // SAFETY: the row has a target, so its gap has been measured, and is one of the raster's.
        unsafe { metric.site(row, self.gaps.get(row as usize)) }
    }
}

/// Measures the edges' gaps. An item is some rows of one band of one edge.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gauge<M>(pub Scene<M, Edges>);

impl<M: Metric> Stage for Gauge<M> {
    #[inline(always)]
    fn items(&self) -> usize {
        (Edges::sets(&self.0.slab) * self.0.slab.mask.bands()) as usize * ROW_SHARERS as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let Self(scene @ Scene { slab: slab @ Slab { mask, .. }, metric, .. }) = self;
        let (edge, band) = slab.tile_down(item / ROW_SHARERS as usize);
        let Envelope { column, sites, .. } = scene.envelope(edge, 0);
        // SAFETY: a row that is offered is the mask's and has a target. Its gap is this item's alone.
        unsafe {
            if scene.pages(edge) == 0 {
                return;
            }
            let mut rows = sites.offered(slab, edge, band) & shared_rows(item);
            while rows != 0 {
                let row = mask.row(column / SIDE, band * SIDE + rows.trailing_zeros());
                sites.gaps.set(row.number as usize, mask.gap(row, column, metric.period()).0);
                rows &= rows - 1;
            }
        }
    }
}
