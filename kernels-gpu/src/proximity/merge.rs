//! Joining the envelopes of neighbouring groups of pages.

use super::envelope::{Envelope, Field, Scene, Sites};
use super::grow::Grow;
use super::mask::{above, below};
use super::metric::Metric;
use super::{NONE, SIDE, Stage};
use crate::intrinsics::thread;

/// Merges the envelopes of groups of `group` pages in pairs. An item is one column of one pair.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Merge<M, S> {
    scene: Scene<M, S>,
    /// A power of two, below the number of bands.
    group: u32,
}

impl<M: Metric, S: Sites> Merge<M, S> {
    /// The pairs that a block starts with.
    const PAIRS_IN_BLOCK: u32 = Self::BLOCK / S::LANES;
    /// The times that a launch doubles the groups: its own stage, and those after it.
    pub const LEVELS: usize = Self::PAIRS_IN_BLOCK.ilog2() as usize + 1;

    /// The stages that make the envelopes whole once they are grown, in order.
    pub fn after(Grow { scene, group }: Grow<M, S>) -> impl Iterator<Item = Self> {
        let levels = scene.slab.mask.bands().next_power_of_two().ilog2();
        (group.ilog2()..levels).map(move |level| Self { scene, group: 1 << level })
    }

    #[inline(always)]
    fn pairs(&self) -> u32 {
        (self.scene.slab.mask.bands() + self.group - 1) >> (self.group.trailing_zeros() + 1)
    }

    /// The blocks of a launch.
    pub fn blocks(&self) -> usize {
        (S::sets(&self.scene.slab) * self.pairs().div_ceil(Self::PAIRS_IN_BLOCK)) as usize
    }
}

impl<M: Metric, S: Sites> Stage for Merge<M, S> {
    const BLOCK: u32 = 256;

    #[inline(always)]
    fn items(&self) -> usize {
        (S::sets(&self.scene.slab) * self.pairs()) as usize * S::LANES as usize
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let (number, lane) = ((item / S::LANES as usize) as u32, item as u32 % S::LANES);
        let (set, start) = (number / self.pairs(), number % self.pairs() * 2 * self.group);
        // SAFETY: both groups are of the set, and this column of them is this item's alone.
        unsafe {
            if start + self.group < self.scene.pages(set) {
                self.scene.envelope(set, lane).merge(start, start + self.group);
            }
        }
    }
}

/// A thread merges one pair for one column. The block then merges what that leaves, until it holds one
/// group, which saves most launches.
///
/// # Safety
/// As [`Stage::run`], with [`Merge::blocks`] blocks of the stage's size.
#[inline(always)]
pub(super) unsafe fn in_blocks<M: Metric, S: Sites>(Merge { scene, mut group }: Merge<M, S>) {
    let (block, sets, index) =
        (thread::block_idx_x(), S::sets(&scene.slab), thread::thread_idx_x());
    let (set, mut pairs) = (block % sets, Merge::<M, S>::PAIRS_IN_BLOCK);
    let first = block / sets * pairs * 2 * group;
    // Neighbouring pairs go to different warps, so that few wait for each other's walks.
    let warps = Merge::<M, S>::BLOCK / SIDE;
    let pair = index % SIDE / S::LANES * warps + index / SIDE;
    let envelope = scene.envelope(set, index % S::LANES);
    // SAFETY: the block shares its set and its levels, so it waits together. At each level, this
    // column of the two groups is this thread's alone.
    unsafe {
        let pages = scene.pages(set);
        while pairs > 0 && first + group < pages {
            let start = first as usize + pair as usize * 2 * group as usize;
            if pair < pairs && start + (group as usize) < pages as usize {
                envelope.merge(start as u32, start as u32 + group);
            }
            thread::sync_threads();
            (pairs, group) = (pairs / 2, group * 2);
        }
    }
}

impl<M: Metric, S: Sites> Envelope<'_, M, S> {
    /// Joins the group of pages from `start` with the next, which starts at `junction`.
    ///
    /// # Safety
    /// The contract of [`Envelope`], and both groups are the caller's alone.
    #[inline(always)]
    pub(super) unsafe fn merge(&self, start: u32, junction: u32) {
        // SAFETY: every page is within the two groups, and only members are looked up.
        unsafe {
            let [[first, mut upper], [mut lower, last]] = [start, junction]
                .map(|page| [self.get(page, Field::First), self.get(page, Field::Last)]);
            if lower == NONE {
                return;
            }
            self.set(start, Field::Last, last);
            if upper == NONE {
                return self.set(start, Field::First, lower);
            }
            let (mut upper_site, mut lower_site) = (self.site(upper), self.site(lower));
            // One side gives way while it can, and then the other, until neither does. Both take the
            // same path, so that the lanes of a warp stay together.
            let (mut upward, mut at_rest) = (true, 0);
            while at_rest < 2 {
                let (from, end) = if upward { (upper, first) } else { (lower, last) };
                if from != end {
                    let place = self.neighbour(from, upward);
                    let site = self.site(place);
                    let sites = match upward {
                        true => [site, upper_site, lower_site],
                        false => [upper_site, lower_site, site],
                    };
                    if self.scene.metric.hides(sites) {
                        if from / SIDE != place / SIDE {
                            self.set(from / SIDE, Field::Members, 0);
                        }
                        (upper, lower) = if upward { (place, lower) } else { (upper, place) };
                        (upper_site, lower_site, at_rest) = (sites[0], sites[2], 0);
                        continue;
                    }
                }
                (upward, at_rest) = (!upward, at_rest + 1);
            }

            let members = [upper, lower].map(|place| self.get(place / SIDE, Field::Members));
            self.set(upper / SIDE, Field::Members, members[0] & !above(upper));
            self.set(lower / SIDE, Field::Members, members[1] & !below(lower));
            self.set(upper / SIDE, Field::After, lower);
            self.set(lower / SIDE, Field::Before, upper);
            self.set(junction, Field::Upper, upper);
            self.set(junction, Field::Lower, lower);
        }
    }
}
