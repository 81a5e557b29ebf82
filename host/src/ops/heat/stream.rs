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
    /// Reads it from `cells`, which are the layout's, and asks for what lies a little below.
    #[inline(always)]
    pub fn read<T: Pod, const SPAN: usize>(&self, cells: &[T], outside: T, out: &mut [T; SPAN]) {
        self.prefetch::<T, SPAN>(cells, self.row);
        if self.row >= self.layout.size.height {
            return out.fill(outside);
        }
        let own = &cells[self.row * self.layout.pitch..][self.columns.clone()];
        match own.first_chunk() {
            Some(whole) => *out = *whole,
            None => {
                out.fill(outside);
                out[self.offset..][..own.len()].copy_from_slice(own);
            }
        }
    }

    #[inline(always)]
    fn prefetch<T: Pod, const SPAN: usize>(&self, cells: &[T], row: usize) {
        let start = row.wrapping_add(CPU_PREFETCH_ROWS).wrapping_mul(self.layout.pitch);
        // Unless it starts a line, it ends in one more.
        for offset in (0..SPAN + 1).step_by(LINE / size_of::<T>()) {
            Span::from(cells).prefetch(start.wrapping_add(self.columns.start + offset));
        }
    }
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

    /// Puts a row's cells in the order in which steps take them.
    #[inline(always)]
    fn deinterleave(_cells: &mut [Self::Cell; SPAN]) {}

    /// Puts them back.
    #[inline(always)]
    fn interleave(_cells: &mut [Self::Cell; SPAN]) {}

    fn keep(&self, place: &Place, kept: &mut Self::Kept);

    /// Puts the middle one of three rows, a step later, in `out`. Its coefficients are at `row % KEPT`.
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
                place.prefetch::<_, SPAN>(after, finished);
                place.read(before, stencil.blank(), &mut arriving.1);
                S::deinterleave(&mut arriving.1);
                stencil.keep(&place, &mut kept[place.row % S::KEPT]);

                for (step, [above, here]) in waiting.iter_mut().take(steps).enumerate() {
                    if turn >= 2 * (step + 1) {
                        let row = place.row.wrapping_sub(step + 1);
                        stencil.step(row, &mut kept[..S::KEPT], [above, here, arriving], &mut spare.1);
                    }
                    swap(above, here);
                    swap(here, &mut arriving);
                    swap(&mut arriving, &mut spare);
                }
                if turn >= 2 * steps {
                    S::interleave(&mut arriving.1);
                    let (cells, out) = (&arriving.1[S::HALO..], &mut after[finished * pitch..][first..pitch]);
                    // A length that is known here is copied without a call.
                    match out.len() >= written {
                        true => out[..written].copy_from_slice(&cells[..written]),
                        false => out.copy_from_slice(&cells[..out.len()]),
                    }
                }
            }
        }
    }
}
