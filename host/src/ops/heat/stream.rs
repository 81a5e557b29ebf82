//! Several steps in one trip through memory, on the CPU. Each core takes a band of rows, and streams down it
//! one narrow strip at a time. A row that is read passes through all the steps in the first-level cache.

use std::mem::swap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use kernels_gpu::Span;
use kernels_gpu::heat::Layout;
use kernels_gpu::heat::tuning::{CPU_BAND_ROWS, CPU_PREFETCH_ROWS, CPU_STEPS};
use rayon::prelude::*;

use crate::device::cpu::{LINE, vectorized};

/// Cells on either side of a row, so that its ends have neighbours to read.
const PAD: usize = 16;

/// The values across a strip of `SPAN` cells.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Row<T, const SPAN: usize>([T; PAD], pub [T; SPAN], [T; PAD]);

// SAFETY: it has only arrays of `T`, which may be zeroed.
unsafe impl<T: Pod, const SPAN: usize> Zeroable for Row<T, SPAN> {}

impl<T: Pod, const SPAN: usize> Row<T, SPAN> {
    /// The value before each one, and the value after.
    #[inline(always)]
    pub fn beside(&self) -> [&[T; SPAN]; 2] {
        let first = std::ptr::from_ref(self).cast::<T>();
        // SAFETY: the three arrays follow each other without a gap, and a span from either place ends within them.
        unsafe { [&*first.add(PAD - 1).cast(), &*first.add(PAD + 1).cast()] }
    }
}

/// A strip's part of one row of the layout. A row above the first has wrapped round to one below the last.
pub(super) struct Place {
    layout: Layout,
    pub row: usize,
    /// The columns that it has, and where the first is in the strip. The rest is beyond the border.
    columns: Range<usize>,
    offset: usize,
}

impl Place {
    /// Finds it in `cells`, which are the layout's. Only at a border is it copied to `spare`.
    #[inline(always)]
    fn find<'a, T: Pod, const SPAN: usize>(
        &self,
        cells: &'a [T],
        outside: T,
        spare: &'a mut [T; SPAN],
    ) -> &'a [T; SPAN] {
        let own = match self.row < self.layout.size.height {
            true => &cells[self.row * self.layout.pitch..][self.columns.clone()],
            false => &[],
        };
        own.first_chunk().unwrap_or_else(|| {
            spare.fill(outside);
            spare[self.offset..][..own.len()].copy_from_slice(own);
            spare
        })
    }

    /// Finds it likewise, and asks for what lies a little below.
    #[inline(always)]
    pub fn read<'a, T: Pod, const SPAN: usize>(
        &self,
        cells: &'a [T],
        outside: T,
        spare: &'a mut [T; SPAN],
    ) -> &'a [T; SPAN] {
        (0..lines::<T>(SPAN)).for_each(|line| self.prefetch(cells, self.row, line));
        self.find(cells, outside, spare)
    }

    /// Asks for one of the strip's lines, a little below `row`.
    #[inline(always)]
    fn prefetch<T: Pod>(&self, cells: &[T], row: usize, line: usize) {
        let start = row.wrapping_add(CPU_PREFETCH_ROWS).wrapping_mul(self.layout.pitch);
        Span::from(cells)
            .prefetch(start.wrapping_add(self.columns.start + line * (LINE / size_of::<T>())));
    }
}

/// The lines of the cache across a strip. Unless it starts one, it ends in one more.
const fn lines<T>(span: usize) -> usize {
    span * size_of::<T>() / LINE + 1
}

/// A rule, with its coefficients for a whole layout. Its methods must be inlined.
pub(super) trait Stencil<const SPAN: usize>: Sync {
    type Cell: Pod + Send + Sync;
    /// The coefficients across a strip.
    type Kept: Zeroable;
    /// The most steps in one trip.
    const STEPS: usize;
    /// The margin of a strip, which is at least that.
    const HALO: usize;
    /// The rows whose coefficients are kept: those on their way through the steps, and any that they look at.
    const KEPT: usize;

    /// The temperature beyond the border.
    fn blank(&self) -> Self::Cell;

    /// Copies a row's cells, in the order in which steps take them.
    #[inline(always)]
    fn deinterleave(along: &[Self::Cell; SPAN], apart: &mut [Self::Cell; SPAN]) {
        *apart = *along;
    }

    /// Copies the first of those within the margins back.
    #[inline(always)]
    fn interleave(apart: &[Self::Cell; SPAN], along: &mut [Self::Cell]) {
        along.copy_from_slice(&apart[Self::HALO..][..along.len()]);
    }

    /// Puts the coefficients of a row that arrives with these `cells` at `row % KEPT`. It may amend those of earlier rows.
    fn keep(&self, place: &Place, cells: &[Self::Cell; SPAN], kept: &mut [Self::Kept]);

    /// Puts the middle one of three rows, a step later, in `out`.
    fn step(
        &self,
        row: usize,
        kept: &mut [Self::Kept],
        rows: [&Row<Self::Cell, SPAN>; 3],
        out: &mut [Self::Cell; SPAN],
    );
}

/// Takes as many of `steps` as one trip can, and says how many.
pub(super) fn trip<S: Stencil<SPAN>, const SPAN: usize>(
    stencil: &S,
    layout: Layout,
    steps: u64,
    before: &[S::Cell],
    after: &mut [S::Cell],
) -> u64 {
    let (steps, (fewest, most)) = (steps.min(S::STEPS as u64), CPU_BAND_ROWS);
    let share = layout.size.height.div_ceil(2 * rayon::current_num_threads());
    let rows = share.div_ceil(share.div_ceil(most)).max(fewest);
    let bands = after.par_chunks_mut(rows * layout.pitch).enumerate();
    bands.for_each(|(band, after)| {
        step_band(stencil, layout, steps as usize, before, band * rows, after)
    });
    steps
}

vectorized! {
    /// Writes the band of whole rows that starts at row `top`.
    fn step_band<S: Stencil<SPAN>, const SPAN: usize>(
        stencil: &S,
        layout: Layout,
        steps: usize,
        before: &[S::Cell],
        top: usize,
        after: &mut [S::Cell],
    ) {
        const { assert!(S::STEPS <= CPU_STEPS && S::STEPS <= S::HALO && S::STEPS < S::KEPT && S::KEPT.is_power_of_two()) };
        let (pitch, written) = (layout.pitch, SPAN - 2 * S::HALO);
        let mut kept = bytemuck::zeroed_vec::<S::Kept>(S::KEPT);
        let mut rows = [Row::zeroed(); 2 * CPU_STEPS + 2];
        // Each step waits with two rows for the one below them. Only these references ever move.
        let [mut arriving, mut spare, mut waiting @ ..] = rows.each_mut();
        let (waiting, _) = waiting.as_chunks_mut::<2>();

        for first in (0..pitch).step_by(written) {
            let columns = first.saturating_sub(S::HALO)..(first + written + S::HALO).min(pitch);
            let mut place = Place { layout, row: 0, offset: columns.start + S::HALO - first, columns };
            for turn in 0..after.len() / pitch + 2 * steps {
                let finished = turn.wrapping_sub(2 * steps);
                place.row = (top + turn).wrapping_sub(steps);
                S::deinterleave(place.find(before, stencil.blank(), &mut spare.1), &mut arriving.1);
                stencil.keep(&place, &arriving.1, &mut kept[..S::KEPT]);

                // A core awaits only so many lines at once, so each step asks for its own.
                let prefetch = |line| {
                    place.prefetch(before, place.row, line);
                    place.prefetch(after, finished, line);
                };
                (steps..lines::<S::Cell>(SPAN)).for_each(prefetch);
                for (step, [above, here]) in waiting.iter_mut().take(steps).enumerate() {
                    prefetch(step);
                    if turn >= 2 * (step + 1) {
                        let row = place.row.wrapping_sub(step + 1);
                        stencil.step(row, &mut kept[..S::KEPT], [above, here, arriving], &mut spare.1);
                    }
                    swap(above, here);
                    swap(here, &mut arriving);
                    swap(&mut arriving, &mut spare);
                }
                if turn >= 2 * steps {
                    let out = &mut after[finished * pitch..][first..pitch];
                    // A length that is known here is copied without a call.
                    match out.len() >= written {
                        true => S::interleave(&arriving.1, &mut out[..written]),
                        false => S::interleave(&arriving.1, out),
                    }
                }
            }
        }
    }
}
