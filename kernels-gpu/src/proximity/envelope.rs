//! A column's envelope: the sites that are the nearest somewhere along it.
//!
//! The sites on offer have *places*, in the order of their rows, and 32 places make a *page*. An envelope
//! is a bit for each place, with links across the pages that have none. Merging two neighbouring groups of
//! pages only takes members from the end of one and the start of the other. Each merge also leaves a
//! *bridge*, the two members that it made neighbours, and the bridges form a search tree over the members.

use super::SIDE;
use super::mask::{above, below, highest};
use super::metric::{Metric, Site};
use super::slab::Slab;
use crate::SpanMut;

/// The words that an envelope has for each page. All but the first are places.
#[derive(Clone, Copy)]
pub enum Field {
    /// A bit for each of the page's places that is a member.
    Members,
    /// The member before the page's first, if there are both.
    Before,
    /// The member after the page's last; or that last itself, if it ends the envelope.
    After,
    /// The first member of the group that starts with this page, or [`NONE`](super::NONE).
    First,
    Last,
    /// The bridge between that group and the one before it, if both had members.
    Upper,
    Lower,
}

impl Field {
    pub const COUNT: usize = Self::Lower as usize + 1;
}

/// Which of a slab's columns have envelopes, and the sites on offer to them.
///
/// The unsafe methods share the contract of [`Stage::run`](super::Stage::run), for a stage after those
/// that make the sites. Their sets, pages and places exist.
pub trait Sites: Copy + Sync {
    /// The columns in a *set*: neighbours that are offered the same rows.
    const LANES: u32;

    fn sets(slab: &Slab) -> u32;

    /// A set has at most as many as there are bands.
    ///
    /// # Safety
    /// The contract of [`Sites`].
    unsafe fn pages(&self, slab: &Slab, set: u32) -> u32;

    /// A bit for each of a page's places that has a site.
    ///
    /// # Safety
    /// The contract of [`Sites`].
    unsafe fn offered(&self, slab: &Slab, set: u32, page: u32) -> u32;

    /// One set's sites, as those of a first set.
    fn of(self, slab: &Slab, set: u32) -> Self;

    /// A site of the first set, as the raster's `column` sees it.
    ///
    /// # Safety
    /// The contract of [`Sites`]. The place has a site, and the column is of the set.
    unsafe fn site(&self, slab: &Slab, metric: &impl Metric, column: u32, place: u32) -> Site;
}

/// A slab with a metric, and with envelopes for some of its columns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scene<M, S> {
    pub slab: Slab,
    pub metric: M,
    pub sites: S,
    /// For each set, for each band, for each [`Field`], for each lane.
    pub envelopes: SpanMut<u32>,
}

/// The envelope of one column.
///
/// Its unsafe methods share a contract: that of [`Stage::run`](super::Stage::run) for the
/// stage that calls them, and places that have a site.
#[derive(Clone, Copy)]
pub struct Envelope<'a, M, S> {
    pub(super) scene: &'a Scene<M, S>,
    set: u32,
    /// The raster's number for the column. Past the raster's edge, that of the last.
    pub(super) column: u32,
    /// The set's own.
    pub(super) sites: S,
    /// The scene's, from this column's first on.
    words: SpanMut<u32>,
}

impl<M: Metric, S: Sites> Scene<M, S> {
    #[inline(always)]
    pub fn envelope(&self, set: u32, lane: u32) -> Envelope<'_, M, S> {
        let column = (self.slab.column(set) + lane).min(self.slab.mask.width - 1);
        let pages = set as usize * self.slab.mask.bands() as usize;
        let start = pages * Field::COUNT * S::LANES as usize + lane as usize;
        let (sites, words) = (self.sites.of(&self.slab, set), self.envelopes.skip(start));
        Envelope { scene: self, set, column, sites, words }
    }

    /// # Safety
    /// The contract of [`Sites`].
    #[inline(always)]
    pub(super) unsafe fn pages(&self, set: u32) -> u32 {
        // SAFETY: by this function's contract.
        unsafe { self.sites.pages(&self.slab, set) }
    }
}

impl<M: Metric, S: Sites> Envelope<'_, M, S> {
    #[inline(always)]
    fn index(page: u32, field: Field) -> usize {
        (page as usize * Field::COUNT + field as usize) * S::LANES as usize
    }

    /// # Safety
    /// The contract of [`Envelope`].
    #[inline(always)]
    pub(super) unsafe fn get(&self, page: u32, field: Field) -> u32 {
        // SAFETY: by this function's contract.
        unsafe { self.words.get(Self::index(page, field)) }
    }

    /// # Safety
    /// The contract of [`Envelope`], and the page is the caller's alone.
    #[inline(always)]
    pub(super) unsafe fn set(&self, page: u32, field: Field, value: u32) {
        // SAFETY: by this function's contract.
        unsafe { self.words.set(Self::index(page, field), value) }
    }

    /// # Safety
    /// The contract of [`Envelope`].
    #[inline(always)]
    pub(super) unsafe fn site(&self, place: u32) -> Site {
        // SAFETY: by this function's contract.
        unsafe { self.sites.site(&self.scene.slab, &self.scene.metric, self.column, place) }
    }

    /// The member before or after `place`.
    ///
    /// # Safety
    /// The contract of [`Envelope`]; `place` is a member, and there is such another.
    #[inline(always)]
    pub(super) unsafe fn neighbour(&self, place: u32, before: bool) -> u32 {
        let (side, link) =
            if before { (below(place), Field::Before) } else { (above(place), Field::After) };
        // SAFETY: by this function's contract.
        let others = unsafe { self.get(place / SIDE, Field::Members) } & side;
        if others == 0 {
            // SAFETY: likewise.
            return unsafe { self.get(place / SIDE, link) };
        }
        place / SIDE * SIDE + highest(if before { others } else { others & others.wrapping_neg() })
    }

    /// The member that is nearest to `row`, if there are any. Of two, it is the earlier.
    ///
    /// # Safety
    /// The contract of [`Envelope`], which is complete. Each of its pages was offered a site.
    #[inline(always)]
    pub(super) unsafe fn seek(&self, row: u32) -> Option<u32> {
        let metric = &self.scene.metric;
        // SAFETY: `low` and `high` are always members. So the merge that brought them together left a
        // bridge, which lies between them and has therefore survived too.
        unsafe {
            if self.scene.pages(self.set) == 0 {
                return None;
            }
            let (mut low, mut high) = (self.get(0, Field::First), self.get(0, Field::Last));
            let cell = metric.site(row, 0);
            while low != high {
                let (upper, lower) = if low / SIDE != high / SIDE {
                    let junction = (high & !below(highest(low ^ high))) / SIDE;
                    (self.get(junction, Field::Upper), self.get(junction, Field::Lower))
                } else {
                    let (members, top) = (self.get(low / SIDE, Field::Members), low / SIDE * SIDE);
                    let later = above((low + high) / 2);
                    (top + highest(members & !later), top + (members & later).trailing_zeros())
                };
                match metric.cost(cell, self.site(lower)) < metric.cost(cell, self.site(upper)) {
                    true => low = lower,
                    false => high = upper,
                }
            }
            Some(low)
        }
    }
}
