//! From envelopes to distances, nearest targets and bearings.

use core::ops::Range;

use super::candidates::Candidates;
use super::envelope::{Envelope, Field, Scene};
use super::mask::above;
use super::metric::{Metric, Site, real};
use super::slab::{Fact, Slab};
use super::{SIDE, Stage};
use crate::SpanMut;

/// Stands for no cell.
pub const NO_CELL: u64 = u64::MAX;

/// Where results go: every row of `width` columns of the raster, from `first_column` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Output {
    pub distances: SpanMut<f32>,
    /// The index in the raster of each cell's nearest target, or [`NO_CELL`]. May be empty.
    pub nearest: SpanMut<u64>,
    pub first_column: u32,
    pub width: u32,
    /// The greatest distance that is kept.
    pub limit: f32,
}

impl Output {
    /// Where a cell of the raster is in the spans.
    #[inline(always)]
    pub fn index(&self, column: u32, row: u32) -> usize {
        row as usize * self.width as usize + (column - self.first_column) as usize
    }
}

/// The distance, or NaN if it is beyond the limit.
#[inline(always)]
pub fn limited(distance: f32, limit: f32) -> f32 {
    if distance <= limit { distance } else { f32::NAN }
}

/// A member of a column's envelope, moving down.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub site: Site,
    /// The next member's. The last member is its own next.
    pub next_site: Site,
    place: u32,
    next_place: u32,
    /// The members of the next one's page that follow it.
    later: u32,
}

impl Cursor {
    /// At the member nearest to `row`, if the envelope has any.
    ///
    /// # Safety
    /// The contract of [`Envelope`], which is complete.
    #[inline(always)]
    pub unsafe fn new<M: Metric>(envelope: &Envelope<M, Candidates>, row: u32) -> Option<Self> {
        // SAFETY: by this function's contract.
        unsafe {
            let place = envelope.seek(row)?;
            let site = envelope.site(place);
            let later = envelope.get(place / SIDE, Field::Members) & above(place);
            let mut cursor = Self { site, next_site: site, place, next_place: place, later };
            cursor.step(envelope);
            Some(cursor)
        }
    }

    /// # Safety
    /// As [`new`](Self::new), with the same envelope.
    #[inline(always)]
    unsafe fn step<M: Metric>(&mut self, envelope: &Envelope<M, Candidates>) {
        (self.place, self.site) = (self.next_place, self.next_site);
        let page = self.place / SIDE;
        // SAFETY: the last member of a page has a link, to a member.
        unsafe {
            if self.later == 0 {
                self.next_place = envelope.get(page, Field::After);
                self.later = envelope.get(self.next_place / SIDE, Field::Members);
            } else {
                self.next_place = page * SIDE + self.later.trailing_zeros();
            }
            self.later &= above(self.next_place);
            self.next_site = envelope.site(self.next_place);
        }
    }

    /// Moves to the member that is nearest to `cell`.
    ///
    /// # Safety
    /// As [`new`](Self::new), with the same envelope.
    #[inline(always)]
    pub unsafe fn advance<M: Metric>(&mut self, envelope: &Envelope<M, Candidates>, cell: Site) {
        let metric = &envelope.scene.metric;
        while metric.cost(cell, self.next_site) < metric.cost(cell, self.site) {
            // SAFETY: by this function's contract.
            unsafe { self.step(envelope) }
        }
    }
}

/// Writes the tiles that are not settled. An item is one column of a *run* of tiles, one below the other.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Evaluate<M> {
    pub scene: Scene<M, Candidates>,
    /// Covers the scene's slab.
    pub output: Output,
    /// The tiles in a run. Where rounding decides between targets, this can too.
    pub run: u32,
    /// Whether to write only the runs that a [quick](Metric::IS_QUICK) metric has left.
    pub only_far: bool,
}

impl<M: Metric> Evaluate<M> {
    #[inline(always)]
    pub fn runs(&self) -> usize {
        let slab = &self.scene.slab;
        (slab.strips * slab.mask.bands().div_ceil(self.run)) as usize
    }

    /// The strip and bands of a run, if it has anything to write.
    ///
    /// # Safety
    /// As [`Stage::run`], and there is such a run.
    #[inline(always)]
    pub unsafe fn tiles(&self, number: usize) -> Option<(u32, Range<u32>)> {
        let slab = &self.scene.slab;
        let (strip, run) = slab.tile_across(number);
        let first = run * self.run;
        // SAFETY: by this function's contract; only a quick metric marks tiles as far.
        let is_due = unsafe {
            slab.pending.get(strip as usize) != 0
                && !(self.only_far && slab.get(strip, first, Fact::Far) == 0)
        };
        is_due.then(|| (strip, first..slab.mask.bands().min(first + self.run)))
    }

    /// The raster's rows in some bands.
    #[inline(always)]
    pub fn rows(&self, bands: Range<u32>) -> Range<u32> {
        bands.start * SIDE..self.scene.slab.mask.height.min(bands.end * SIDE)
    }

    /// Writes a cell that is a target, or else one of a raster that has none.
    ///
    /// # Safety
    /// As [`Stage::run`], and the cell is the caller's alone.
    #[inline(always)]
    unsafe fn write(&self, column: u32, row: u32, is_target: bool) {
        let (output, index) = (&self.output, self.output.index(column, row));
        // SAFETY: by this function's contract.
        unsafe {
            output.distances.set(index, if is_target { 0.0 } else { f32::NAN });
            if !output.nearest.is_empty() {
                let own = self.scene.slab.mask.cell(column, row);
                output.nearest.set(index, if is_target { own } else { NO_CELL });
            }
        }
    }

    /// Likewise, some rows of a column.
    ///
    /// # Safety
    /// As [`write`](Self::write), for each.
    #[inline(always)]
    pub unsafe fn fill(&self, column: u32, rows: Range<u32>, are_targets: bool) {
        let mut row = rows.start;
        while row != rows.end {
            // SAFETY: by this function's contract.
            unsafe { self.write(column, row, are_targets) };
            row += 1;
        }
    }

    /// Records the nearest target of a cell whose distance is known.
    ///
    /// # Safety
    /// As [`Stage::run`], for an output with `nearest` and the cursor of this cell.
    #[inline(always)]
    pub unsafe fn name_target(
        &self,
        envelope: &Envelope<M, Candidates>,
        cursor: &Cursor,
        row: u32,
        distance: f32,
    ) {
        let Scene { slab: Slab { mask, .. }, metric, .. } = &self.scene;
        let own = envelope.column;
        // SAFETY: by this function's contract.
        unsafe {
            let found = envelope.sites.row(cursor.place);
            let is_target = || mask.word(own / SIDE, row) >> (own % SIDE) & 1 != 0;
            let target = match mask.gap(found, own, metric.period()) {
                _ if distance.is_nan() => NO_CELL,
                _ if distance == 0.0 && is_target() => mask.cell(own, row),
                (gap, true) => mask.cell(own.wrapping_sub(gap), found.number),
                (gap, false) => mask.cell(own + gap, found.number),
            };
            self.output.nearest.set(self.output.index(own, row), target);
        }
    }

    /// Writes one column of a run. If it `is_plain`, the output has neither `nearest` nor a limit.
    ///
    /// # Safety
    /// As [`Stage::run`], and the cells are the caller's alone.
    #[inline(always)]
    unsafe fn walk(&self, strip: u32, lane: u32, bands: Range<u32>, is_plain: bool) {
        let Self { scene: scene @ Scene { slab, metric, .. }, output, .. } = self;
        let envelope = scene.envelope(strip, lane);
        // SAFETY: by this function's contract.
        unsafe {
            let Some(mut cursor) = Cursor::new(&envelope, bands.start * SIDE) else {
                return self.fill(envelope.column, self.rows(bands), false);
            };
            for band in bands.clone() {
                if slab.get(strip, band, Fact::Settled) != 0 {
                    continue;
                }
                let (rows, mut solid) =
                    (self.rows(band..band + 1), slab.get(strip, band, Fact::Solid));
                if solid == u32::MAX {
                    self.fill(envelope.column, rows, true);
                    continue;
                }
                // Every instruction of this loop shows in the whole transform's time.
                let (mut row, mut distances) =
                    (rows.start, output.distances.skip(output.index(envelope.column, rows.start)));
                let mut count = real(row);
                while row != rows.end {
                    let cell = metric.cell(row, count);
                    count += 1.0;
                    cursor.advance(&envelope, cell);
                    let [length] = metric.lengths(cell, |_| cursor.site);
                    if M::IS_QUICK && length.is_nan() {
                        return slab.mark_far(strip, bands.start);
                    }
                    let distance = if is_plain { length } else { limited(length, output.limit) };
                    distances.set(0, distance);
                    if !is_plain && !output.nearest.is_empty() {
                        self.name_target(&envelope, &cursor, row, distance);
                    }
                    (row, distances) = (row + 1, distances.skip(output.width as usize));
                }
                // Solid rows are on no envelope.
                while solid != 0 {
                    let row = rows.start + solid.trailing_zeros();
                    self.write(envelope.column, row, true);
                    solid &= solid - 1;
                }
            }
        }
    }
}

impl<M: Metric> Stage for Evaluate<M> {
    #[inline(always)]
    fn items(&self) -> usize {
        self.runs() * SIDE as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let (lane, Output { nearest, limit, .. }) = (item as u32 % SIDE, self.output);
        let is_plain = nearest.is_empty() && limit == f32::INFINITY;
        // SAFETY: the run is the slab's, and this column of it is this item's alone.
        unsafe {
            match self.tiles(item / SIDE as usize) {
                Some((strip, _)) if lane >= self.scene.slab.columns_in(strip) => {}
                // A loop of its own, where lengths are cheap enough for that to matter.
                Some((strip, bands)) if (M::IS_FLAT || M::IS_QUICK) && is_plain => {
                    self.walk(strip, lane, bands, true)
                }
                Some((strip, bands)) => self.walk(strip, lane, bands, false),
                None => {}
            }
        }
    }
}

/// Writes each cell's bearing to its nearest target, or NaN if it has none or is at one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Aim<M> {
    pub metric: M,
    /// Complete, with `nearest`. Its first column is counted in the raster.
    pub output: Output,
    /// For the output's cells from `first` on.
    pub bearings: SpanMut<f32>,
    pub first: usize,
    pub raster_width: u32,
}

impl<M: Metric> Stage for Aim<M> {
    #[inline(always)]
    fn items(&self) -> usize {
        self.bearings.len()
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let place = |index: u64, width: u32| {
            ((index % u64::from(width)) as i32, (index / u64::from(width)) as u32)
        };
        let (cell, mut bearing) = (self.first + item, f32::NAN);
        // SAFETY: the cell is this item's alone, and its target is a cell of the raster.
        unsafe {
            if self.output.distances.get(cell) > 0.0 {
                let (column, row) = place(cell as u64, self.output.width);
                let target = place(self.output.nearest.get(cell), self.raster_width);
                let columns = target.0 - column - self.output.first_column as i32;
                bearing = self.metric.bearing(row, target.1, columns);
            }
            self.bearings.set(item, bearing);
        }
    }
}
