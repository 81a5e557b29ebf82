//! The envelope of each page by itself, and of a few pages together.

use super::envelope::{Envelope, Field, Scene, Sites};
use super::mask::highest;
use super::metric::Metric;
use super::{NONE, SIDE, Stage};

/// Makes the envelope of each group of pages. An item is one column of one group.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grow<M, S> {
    pub scene: Scene<M, S>,
    /// The pages in a group: a power of two. It changes no result.
    pub group: u32,
}

impl<M: Metric, S: Sites> Grow<M, S> {
    #[inline(always)]
    fn groups(&self) -> u32 {
        (self.scene.slab.mask.bands() + self.group - 1) >> self.group.trailing_zeros()
    }
}

impl<M: Metric, S: Sites> Stage for Grow<M, S> {
    #[inline(always)]
    fn items(&self) -> usize {
        (S::sets(&self.scene.slab) * self.groups()) as usize * S::LANES as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let scene @ Scene { slab, sites, .. } = &self.scene;
        let (number, lane) = ((item / S::LANES as usize) as u32, item as u32 % S::LANES);
        // Strips use their first groups most, so those start first. An edge's share a warp.
        let (set, group) = match S::LANES {
            1 => (number / self.groups(), number % self.groups()),
            _ => (number % S::sets(slab), number / S::sets(slab)),
        };
        let (envelope, start) = (scene.envelope(set, lane), group * self.group);
        // SAFETY: the pages are the set's, and this column of them is this item's alone.
        unsafe {
            let end = scene.pages(set).min(start + self.group);
            for page in start..end {
                let top = page * SIDE;
                let mut members = envelope.grow(top, sites.offered(slab, set, page));
                if M::IS_FLAT && S::LANES == 1 {
                    members = envelope.trim(top, members);
                }
                let ends = [top + members.trailing_zeros(), top + highest(members)];
                let [first, last] = if members == 0 { [NONE; 2] } else { ends };
                envelope.set(page, Field::Members, members);
                envelope.set(page, Field::First, first);
                envelope.set(page, Field::Last, last);
                envelope.set(page, Field::After, last);
                // Every merge that this page completes, while its sites are in the cache.
                let mut half = 1;
                while half < self.group && (page & half != 0 || page + 1 == end) {
                    if page & half != 0 {
                        envelope.merge(page & !(2 * half - 1), page & !(half - 1));
                    }
                    half *= 2;
                }
            }
        }
    }
}

impl<M: Metric, S: Sites> Envelope<'_, M, S> {
    /// The envelope of some `candidates` among the places from `top` on.
    ///
    /// Each turn drops a member or takes a candidate, and looks up one site either way, so that the
    /// lanes of a warp stay together.
    ///
    /// # Safety
    /// The contract of [`Envelope`].
    #[inline(always)]
    unsafe fn grow(&self, top: u32, mut candidates: u32) -> u32 {
        if candidates.count_ones() < 3 {
            return candidates;
        }
        // SAFETY: only candidates are looked up.
        let site = |bit: u32| unsafe { self.site(top + bit) };
        // From the last place up, since the highest bit is the cheaper one to find.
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

    /// The `members` among the places from `top` on, less those that are the nearest only above or below the
    /// raster. On a plane no shortest way goes there.
    ///
    /// # Safety
    /// The contract of [`Envelope`].
    #[inline(always)]
    unsafe fn trim(&self, top: u32, mut members: u32) -> u32 {
        let Scene { slab, metric, .. } = self.scene;
        // SAFETY: only members are looked up, and both rows are the raster's.
        unsafe {
            let lower_wins = |row, upper: u32, lower: u32| {
                let cost = |bit| metric.cost(metric.site(row, 0), self.site(top + bit));
                cost(lower) < cost(upper)
            };
            while let rest @ 1.. = members & members.wrapping_sub(1)
                && lower_wins(0, members.trailing_zeros(), rest.trailing_zeros())
            {
                members = rest;
            }
            while let rest @ 1.. = members & !(1 << (highest(members) % SIDE))
                && !lower_wins(slab.mask.height - 1, highest(rest), highest(members))
            {
                members = rest;
            }
        }
        members
    }
}
