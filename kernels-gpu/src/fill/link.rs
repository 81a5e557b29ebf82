//! Turns a level's sets of cells into tables, so that no later pass has to search.

use bytemuck::Zeroable;

use super::level::{LEADING, NOWHERE, REACH, SHARED, Segment};
use super::runs::RunSet;
use super::transfer::{Children, Halving, Parents};
use super::{LANES, Pass, run_thread};
use crate::{Kernel, SpanMut, kernel};

/// Fills a level's tables. An item is a segment.
///
/// A *cover* is a set whose columns count segments rather than cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    /// The level's unknowns.
    pub unknown: RunSet,
    /// The segments that it stores.
    pub cover: RunSet,
    /// Those of them that have stencils of their own.
    pub own_cover: RunSet,
    /// The finer level's cover.
    pub finer_cover: RunSet,
    /// The coarser level's cover.
    pub coarser_cover: RunSet,
    /// How the finer level becomes this one.
    pub from_finer: Halving,
    /// How this level becomes the coarser one.
    pub to_coarser: Halving,
    /// One for each of `cover`, [`LEADING`] before them and one after.
    pub segments: SpanMut<Segment>,
    /// One for each segment, or none on the finest level.
    pub children: SpanMut<Children>,
    /// One for each segment.
    pub parents: SpanMut<Parents>,
}

/// Where in a vector a segment starts.
///
/// # Safety
/// The contract of [`RunSet`].
#[inline(always)]
unsafe fn offset(cover: RunSet, row: i32, segment: i32) -> u32 {
    // SAFETY: the contract is the same.
    let number = unsafe { cover.number(row, segment) };
    number.map_or(NOWHERE, |number| ((LEADING + number) * LANES) as u32)
}

impl Pass for Link {
    const KERNEL: Kernel<Self> = FILL_LINK;
    const THREADS: usize = 1;

    #[inline(always)]
    fn items(&self) -> usize {
        self.segments.len()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        // SAFETY: the sets are valid, and each table has an entry for this item, which is ours alone.
        unsafe {
            let number = item.wrapping_sub(LEADING);
            if number >= self.cover.cells as usize {
                return self.segments.store(item, [Segment::zeroed()]);
            }
            let run = self.cover.runs.get(self.cover.run_of(number));
            let (row, across) = (run.row, run.start + (number as u32 - run.first) as i32);
            let column = across * LANES as i32;

            let beside = |rows| offset(self.cover, row + rows, across);
            let columns = column - REACH as i32..column + (LANES + REACH) as i32;
            let segment = Segment {
                neighbours: [beside(-2), beside(-1), beside(1), beside(2)],
                row,
                column,
                stencils: self.own_cover.number(row, across).map_or(SHARED, |block| block as u32),
                mask: self.unknown.bits(row, columns),
            };
            self.segments.store(item, [segment]);

            let Halving { x, y } = self.to_coarser;
            let (above, start) = (y.parents(row).first, x.coarse(column));
            let parent = |row| {
                let lanes = LANES as i32;
                offset(self.coarser_cover, row, start.div_euclid(lanes))
                    + start.rem_euclid(lanes) as u32
            };
            self.parents.store(item, [[parent(above), parent(above + 1)]]);

            if !self.children.is_empty() {
                let Halving { x, y } = self.from_finer;
                let (top, left) = (y.first_child(row), across * x.factor());
                let pair = |row| {
                    let finer = self.finer_cover;
                    [offset(finer, row, left), offset(finer, row, left + x.factor() - 1)]
                };
                let children = [pair(top), pair(top + 1), pair(top + 2), pair(top + 3)];
                self.children.store(item, [children]);
            }
        }
    }
}

kernel! {
    /// Each thread links one segment.
    const FILL_LINK = fill_link(Link) => run_thread;
}
