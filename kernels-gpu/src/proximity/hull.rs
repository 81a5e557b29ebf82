//! Each column's hull: the rows whose sites are the nearest somewhere along it.
//!
//! A hull is a bit for each row, with links across the bands that have none. Merging two neighbouring
//! groups of bands only takes members from the end of one and the start of the other. Each merge also
//! leaves a *bridge*, and the bridges form a search tree over the members.

use bytemuck::{Pod, Zeroable};

use super::mask::{above, below, highest};
use super::metric::{Metric, Site};
use super::sheet::Sheet;
use super::{NONE, SIDE, Stage};
use crate::SpanMut;

/// The hulls of some columns of each strip. Every span is for each strip, band and such column.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hulls {
    /// The band's rows that are members.
    pub members: SpanMut<u32>,
    /// The member before the band's first, if there are both.
    pub before: SpanMut<u32>,
    /// The member after the band's last, if there are both.
    pub after: SpanMut<u32>,
    /// The first and last member of the group that starts with this band, or [`NONE`].
    pub ends: SpanMut<[u32; 2]>,
    /// Where that group met the one before it, if both had members.
    pub bridges: SpanMut<Bridge>,
    /// The columns of a strip that have hulls: all [`SIDE`], or its [`EDGES`].
    pub lanes: u32,
}

/// The number of a strip's outer columns.
pub const EDGES: u32 = 2;

/// The members that became neighbours in a merge.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bridge {
    upper: u32,
    lower: u32,
    /// The first row that is nearer the lower one.
    split: u32,
    padding: u32,
}

/// A sheet with a metric and hulls.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scene<M> {
    pub sheet: Sheet,
    pub hulls: Hulls,
    pub metric: M,
}

/// One column of a scene.
///
/// Its unsafe methods share a contract: that of [`Stage::run`] for the stage that calls them, and
/// rows that have a target.
#[derive(Clone, Copy)]
pub struct Column<'a, M> {
    scene: &'a Scene<M>,
    strip: u32,
    /// Which of the strip's hulls is this column's.
    hull: u32,
    /// Its place in the strip. Past the raster's edge, that of the last column.
    lane: u32,
}

impl<M: Metric> Scene<M> {
    #[inline(always)]
    pub fn column(&self, strip: u32, hull: u32) -> Column<'_, M> {
        let lane = if self.hulls.lanes == EDGES { hull * (SIDE - 1) } else { hull };
        let lane = lane.min(self.sheet.lanes(strip) - 1);
        Column { scene: self, strip, hull, lane }
    }

    /// Splits an item into a number and a hull of a strip.
    #[inline(always)]
    fn split(&self, item: usize) -> (usize, u32) {
        (item >> self.hulls.lanes.trailing_zeros(), item as u32 & (self.hulls.lanes - 1))
    }
}

impl<M: Metric> Column<'_, M> {
    #[inline(always)]
    fn slot(&self, band: u32) -> usize {
        let Scene { sheet, hulls, .. } = self.scene;
        sheet.tile_index(self.strip, band) * hulls.lanes as usize + self.hull as usize
    }

    /// The raster's number for this column.
    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.scene.sheet.column(self.strip) + self.lane
    }

    /// # Safety
    /// The contract of [`Column`], for any row of the raster.
    #[inline(always)]
    pub unsafe fn is_target(&self, row: u32) -> bool {
        // SAFETY: by this function's contract.
        unsafe { self.scene.sheet.word(self.strip, row) }.bits >> self.lane & 1 != 0
    }

    /// The columns from here to the nearest target in `row`, and whether it lies to the left.
    ///
    /// # Safety
    /// The contract of [`Column`].
    #[inline(always)]
    pub unsafe fn gap(&self, row: u32) -> (u32, bool) {
        let Scene { sheet, metric, .. } = self.scene;
        // SAFETY: by this function's contract.
        let [left, right] = unsafe { sheet.word(self.strip, row) }.gaps(self.lane);
        let near = (left.min(right), left <= right);
        let Some(period) = metric.period() else { return near };
        // Round the back, the nearest target is the one that is farthest by columns.
        // SAFETY: by this function's contract.
        let (first, last) = unsafe {
            (
                sheet.mask.summary(0, row).first,
                sheet.mask.summary(sheet.mask.chunks() - 1, row).last,
            )
        };
        let (left, right) =
            (self.number().saturating_sub(first), last.saturating_sub(self.number()));
        if near.0 + left.max(right) > period { (left.max(right), left >= right) } else { near }
    }

    /// # Safety
    /// The contract of [`Column`].
    #[inline(always)]
    pub unsafe fn site(&self, row: u32) -> Site {
        // SAFETY: by this function's contract.
        unsafe { self.scene.metric.site(row, self.gap(row).0) }
    }

    /// # Safety
    /// The contract of [`Column`]; `row` is a member, and not the last.
    #[inline(always)]
    pub unsafe fn next(&self, row: u32) -> u32 {
        let (hulls, slot) = (&self.scene.hulls, self.slot(row / SIDE));
        // SAFETY: by this function's contract.
        unsafe {
            match hulls.members.get(slot) & above(row) {
                0 => hulls.after.get(slot),
                later => row / SIDE * SIDE + later.trailing_zeros(),
            }
        }
    }

    /// # Safety
    /// The contract of [`Column`]; `row` is a member, and not the first.
    #[inline(always)]
    unsafe fn previous(&self, row: u32) -> u32 {
        let (hulls, slot) = (&self.scene.hulls, self.slot(row / SIDE));
        // SAFETY: by this function's contract.
        unsafe {
            match hulls.members.get(slot) & below(row) {
                0 => hulls.before.get(slot),
                earlier => row / SIDE * SIDE + highest(earlier),
            }
        }
    }

    /// The complete hull's first and last member, or [`NONE`].
    ///
    /// # Safety
    /// The contract of [`Column`].
    #[inline(always)]
    pub unsafe fn ends(&self) -> [u32; 2] {
        // SAFETY: by this function's contract.
        unsafe { self.scene.hulls.ends.read_only().load::<1>(self.slot(0))[0] }
    }

    /// The member that is nearest to `row`, given the hull's `ends`. Of two, it is the earlier.
    ///
    /// # Safety
    /// The contract of [`Column`]; the hull is complete and has members.
    #[inline(always)]
    pub unsafe fn seek(&self, row: u32, [mut low, mut high]: [u32; 2]) -> u32 {
        let Scene { hulls, metric, .. } = self.scene;
        // SAFETY: `low` and `high` are always members. So the merge that brought them together left a
        // bridge, which lies between them and has therefore survived too.
        unsafe {
            while low / SIDE != high / SIDE {
                let junction = (high & !below(highest(low ^ high))) / SIDE;
                let [bridge] = hulls.bridges.read_only().load(self.slot(junction));
                (low, high) =
                    if row < bridge.split { (low, bridge.upper) } else { (bridge.lower, high) };
            }
            let (members, top) = (hulls.members.get(self.slot(low / SIDE)), low / SIDE * SIDE);
            let cell = metric.site(row, 0);
            while low != high {
                let later = above((low + high) / 2);
                let upper = top + highest(members & !later);
                let lower = top + (members & later).trailing_zeros();
                match metric.cost(cell, self.site(lower)) < metric.cost(cell, self.site(upper)) {
                    true => low = lower,
                    false => high = upper,
                }
            }
        }
        low
    }

    /// The hull of some `candidates` among the rows from `top` on.
    ///
    /// Each turn drops a member or takes a candidate, and looks up one site either way, so that the
    /// lanes of a warp stay together.
    ///
    /// # Safety
    /// The contract of [`Column`].
    #[inline(always)]
    unsafe fn grow(&self, top: u32, mut candidates: u32) -> u32 {
        if candidates.count_ones() < 3 {
            return candidates;
        }
        // SAFETY: only candidates are looked up.
        let site = |bit: u32| unsafe { self.site(top + bit) };
        // From the last row up, since the highest bit is the cheaper one to find.
        let mut take = || {
            let bit = highest(candidates);
            candidates ^= 1 << bit;
            bit
        };
        let (last, mut newest, mut offered) = (take(), take(), take());
        let [mut a, mut b, mut c] = [site(offered), site(newest), site(last)];
        // The members before `newest` came.
        let mut older = 1_u32 << last;
        loop {
            let drop = older != 0 && self.scene.metric.hides([a, b, c]);
            let wanted;
            if drop {
                newest = older.trailing_zeros();
                older &= older - 1;
                wanted = older.trailing_zeros().min(last);
            } else {
                older |= 1 << newest;
                newest = offered;
                if candidates == 0 {
                    return older | 1 << newest;
                }
                offered = highest(candidates);
                candidates ^= 1 << offered;
                wanted = offered;
            }
            let found = site(wanted);
            [a, b, c] = if drop { [a, c, found] } else { [found, a, b] };
        }
    }

    /// Joins the group of bands from `start` with the next, which starts at `junction`.
    ///
    /// # Safety
    /// The contract of [`Column`].
    #[inline(always)]
    unsafe fn merge(&self, start: u32, junction: u32) {
        let Scene { sheet, hulls, metric } = self.scene;
        // SAFETY: every slot is of this column within the two groups, which are this item's alone.
        unsafe {
            let [[mut lower, last]] = hulls.ends.read_only().load(self.slot(junction));
            if lower == NONE {
                return;
            }
            let [[first, mut upper]] = hulls.ends.read_only().load(self.slot(start));
            hulls.ends.store(self.slot(start), [[first.min(lower), last]]);
            if upper == NONE {
                return;
            }
            let (mut upper_site, mut lower_site) = (self.site(upper), self.site(lower));
            // One side gives way while it can, and then the other, until neither does. Both take the
            // same path, so that the lanes of a warp stay together.
            let (mut upward, mut at_rest) = (true, 0);
            while at_rest < 2 {
                let (from, end) = if upward { (upper, first) } else { (lower, last) };
                if from != end {
                    let row = if upward { self.previous(from) } else { self.next(from) };
                    let site = self.site(row);
                    let sites = match upward {
                        true => [site, upper_site, lower_site],
                        false => [upper_site, lower_site, site],
                    };
                    if metric.hides(sites) {
                        if from / SIDE != row / SIDE {
                            hulls.members.set(self.slot(from / SIDE), 0);
                        }
                        (upper, lower) = if upward { (row, lower) } else { (upper, row) };
                        (upper_site, lower_site, at_rest) = (sites[0], sites[2], 0);
                        continue;
                    }
                }
                (upward, at_rest) = (!upward, at_rest + 1);
            }

            let (upper_slot, lower_slot) = (self.slot(upper / SIDE), self.slot(lower / SIDE));
            hulls.members.set(upper_slot, hulls.members.get(upper_slot) & !above(upper));
            hulls.members.set(lower_slot, hulls.members.get(lower_slot) & !below(lower));
            hulls.after.set(upper_slot, lower);
            hulls.before.set(lower_slot, upper);

            // Only the hulls of whole strips are searched.
            if hulls.lanes == SIDE {
                let (mut split, mut end) = (0, sheet.mask.height);
                while split < end {
                    let middle = (split + end) / 2;
                    let cell = metric.site(middle, 0);
                    let past = metric.cost(cell, lower_site) < metric.cost(cell, upper_site);
                    (split, end) = if past { (split, middle) } else { (middle + 1, end) };
                }
                hulls
                    .bridges
                    .store(self.slot(junction), [Bridge { upper, lower, split, padding: 0 }]);
            }
        }
    }
}

/// Makes the hull of each band by itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grow<M> {
    pub scene: Scene<M>,
    /// The members of the edges' complete hulls. Not read when those are what is being grown.
    pub edges: SpanMut<u32>,
}

impl<M: Metric> Stage for Grow<M> {
    #[inline(always)]
    fn items(&self) -> usize {
        self.scene.sheet.tile_count() * self.scene.hulls.lanes as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let scene @ Scene { sheet, hulls, .. } = &self.scene;
        let (index, hull) = scene.split(item);
        let (strip, band) = sheet.tile_at(index);
        // SAFETY: the tile is the sheet's, live rows have targets, and the slot is this item's alone.
        unsafe {
            if sheet.pending.get(strip as usize) == 0 {
                return;
            }
            let [tile] = sheet.tiles.read_only().load(index);
            let mut candidates = tile.live;
            if hulls.lanes == SIDE {
                let [left, right] = self.edges.read_only().load(index * EDGES as usize);
                candidates &= tile.occupied | left | right;
            }
            let top = band * SIDE;
            let members = scene.column(strip, hull).grow(top, candidates);
            let ends = [top + members.trailing_zeros(), top + highest(members)];
            hulls.members.set(item, members);
            hulls.ends.store(item, [if members == 0 { [NONE; 2] } else { ends }]);
        }
    }
}

/// Merges the hulls of groups of `group` bands in pairs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Merge<M> {
    pub scene: Scene<M>,
    /// A power of two, below the number of bands.
    pub group: u32,
}

impl<M> Merge<M> {
    #[inline(always)]
    fn pairs(&self) -> u32 {
        (self.scene.sheet.mask.bands() + self.group - 1) >> (self.group.trailing_zeros() + 1)
    }
}

impl<M: Metric> Stage for Merge<M> {
    #[inline(always)]
    fn items(&self) -> usize {
        (self.scene.sheet.strips * self.pairs()) as usize * self.scene.hulls.lanes as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let (number, hull) = self.scene.split(item);
        let (strip, pair) = (number as u32 / self.pairs(), number as u32 % self.pairs());
        let start = 2 * pair * self.group;
        // SAFETY: both groups are of the sheet, and this column of them is this item's alone.
        unsafe {
            if self.scene.sheet.pending.get(strip as usize) != 0 {
                self.scene.column(strip, hull).merge(start, start + self.group);
            }
        }
    }
}
