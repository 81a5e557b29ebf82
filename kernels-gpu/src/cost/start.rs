//! The costs to start from: 0 at the sources, and for smooth travel straight lines round them.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::{Field, NEIGHBOURS, UNREACHED};
use crate::intrinsics::atomic::mid::{
    atomic_fetch_add_u64_device, atomic_fetch_min_u64_device, atomic_load_64_device,
};
use crate::intrinsics::{thread, warp};
use crate::{Span, SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 256;
/// An index that no cell has.
pub const NO_CELL: u64 = u64::MAX;

/// What starting finds. The indices are the first of their kind, or [`NO_CELL`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Census {
    pub negative_friction: u64,
    /// One that can be left.
    pub source: u64,
    pub blocked_source: u64,
    pub blocked_sources: u64,
}

impl Census {
    pub const EMPTY: Self = Self {
        negative_friction: NO_CELL,
        source: NO_CELL,
        blocked_source: NO_CELL,
        blocked_sources: 0,
    };

    pub fn join(self, other: Self) -> Self {
        Self {
            negative_friction: self.negative_friction.min(other.negative_friction),
            source: self.source.min(other.source),
            blocked_source: self.blocked_source.min(other.blocked_source),
            blocked_sources: self.blocked_sources + other.blocked_sources,
        }
    }
}

/// Every method needs a [sound](Field) field, a byte of `sources` for each cell, and cells that the field has.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Start {
    pub field: Field,
    /// Not 0 at a source.
    pub sources: Span<u8>,
    /// On a GPU: one census, of the cells from the first of these indices up to the second.
    pub census: SpanMut<Census>,
    pub counted: [usize; 2],
}

impl Start {
    /// A cell's first cost, and what there is to say of it.
    ///
    /// # Safety
    /// As [`Start`].
    #[inline(always)]
    pub unsafe fn cell(&self, index: usize) -> (f64, Census) {
        // SAFETY: by this function's contract.
        let (friction, ground, is_source) = unsafe {
            (self.field.friction.get(index), self.field.ground(index), self.sources.get(index) != 0)
        };
        let only_if = |holds: bool| if holds { index as u64 } else { NO_CELL };
        let (is_free, is_blocked) =
            (is_source & !ground.is_barrier(), is_source & ground.is_barrier());
        let census = Census {
            negative_friction: only_if(friction < 0.0),
            source: only_if(is_free),
            blocked_source: only_if(is_blocked),
            blocked_sources: is_blocked.into(),
        };
        (if is_free { 0.0 } else { UNREACHED }, census)
    }

    /// Whether it is a source with lines. One between two others has none, since the front that leaves it is straight.
    ///
    /// # Safety
    /// As [`Start`].
    #[inline(always)]
    pub unsafe fn has_lines(&self, cell: [usize; 2]) -> bool {
        let is_source = |by| {
            let Some(cell) = self.field.shifted(cell, by) else { return false };
            // SAFETY: by this function's contract.
            unsafe {
                self.sources.get(self.field.index(cell)) != 0
                    && !self.field.ground(self.field.index(cell)).is_barrier()
            }
        };
        let mut has_lines = is_source([0, 0]);
        for neighbour in 0..4 {
            let [right, down] = NEIGHBOURS[neighbour];
            has_lines = has_lines && !(is_source([right, down]) && is_source([-right, -down]));
        }
        has_lines
    }

    /// Lowers the cell at the end of one of a source's lines. `lower` gets the address of its cost and an offer.
    ///
    /// # Safety
    /// As [`Start`]. `current` and `lower` are atomic.
    #[inline(always)]
    pub unsafe fn draw(
        &self,
        source: [usize; 2],
        line: usize,
        current: impl Fn(*mut u64) -> u64,
        lower: impl Fn(*mut u64, u64),
    ) {
        let by = self.field.line_end(line);
        let Some(end) = self.field.shifted(source, by).filter(|_| by != [0, 0]) else { return };
        let address = self.field.costs.cast::<u64>().as_ptr().wrapping_add(self.field.index(end));
        let enough = f64::from_bits(current(address)).min(self.field.limit);
        // SAFETY: by this function's contract.
        let offer = unsafe { self.field.line(source, by, enough) };
        if offer < enough {
            lower(address, offer.to_bits());
        }
    }
}

/// # Safety
/// As [`Start`], with a thread for each cell.
#[inline(always)]
unsafe fn mark(start: Start) {
    let index = thread::index_1d();
    if index >= start.field.size.cells() {
        return;
    }
    // SAFETY: the cell is this thread's, and the census is touched only atomically.
    unsafe {
        let (cost, census) = start.cell(index);
        start.field.costs.set(index, cost);
        if (start.counted[0]..start.counted[1]).contains(&index) {
            let totals = start.census.cast::<u64>().as_ptr();
            for (field, first) in
                [(0, census.negative_friction), (1, census.source), (2, census.blocked_source)]
            {
                if first != NO_CELL && first < atomic_load_64_device(totals.add(field), Relaxed) {
                    atomic_fetch_min_u64_device(totals.add(field), Relaxed, first);
                }
            }
            if census.blocked_sources > 0 {
                atomic_fetch_add_u64_device(totals.add(3), Relaxed, 1);
            }
        }
    }
}

/// A warp shares out the lines of each source among its cells.
///
/// # Safety
/// As [`mark`], which has run.
#[inline(always)]
unsafe fn draw(start: Start) {
    let (index, lane, width) =
        (thread::index_1d(), warp::lane_id() as usize, start.field.size.width);
    // SAFETY: the whole warp votes, and costs are touched only atomically.
    unsafe {
        let is_source = index < start.field.size.cells() && start.sources.get(index) != 0;
        let mut sources =
            warp::ballot(is_source && start.has_lines([index % width, index / width]));
        while sources != 0 {
            let source = index - lane + sources.trailing_zeros() as usize;
            for line in (lane..start.field.lines()).step_by(warp::WARP_SIZE as usize) {
                let lower = |address, cost| _ = atomic_fetch_min_u64_device(address, Relaxed, cost);
                start.draw(
                    [source % width, source / width],
                    line,
                    |address| atomic_load_64_device(address, Relaxed),
                    lower,
                );
            }
            sources &= sources - 1;
        }
    }
}

kernel! {
    pub const COST_MARK = cost_mark(Start) => mark;
    pub const COST_DRAW = cost_draw(Start) => draw;
}
