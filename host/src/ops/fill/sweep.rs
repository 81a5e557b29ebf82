//! The CPU's loop over the segments of a sweep. A row's stencil stays in registers for as long as they share it.

use std::hint::black_box;
use std::ops::Range;

use kernels_gpu::Span;
use kernels_gpu::fill::level::{Matrix, SHARED, STENCIL, Segment, Stencil};
use kernels_gpu::fill::sweep::{Shape, Sweep};
use kernels_gpu::fill::{LANES, LevelPass};
use kernels_gpu::pass::Pass;

use crate::device::cpu::vectorized;

vectorized! {
    /// # Safety
    /// As [`Pass::run`], for all lanes of each item.
    pub(super) unsafe fn on_cpu(pass: Sweep, items: Range<usize>) {
        // SAFETY: the contract is the same.
        unsafe {
            // Each arm is compiled knowing which coefficients it needs.
            match pass.shape {
                Shape::Cross => by_rows(Sweep { shape: Shape::Cross, ..pass }, items),
                Shape::Diamond => by_rows(Sweep { shape: Shape::Diamond, ..pass }, items),
                Shape::Square => by_rows(Sweep { shape: Shape::Square, ..pass }, items),
            }
        }
    }
}

/// # Safety
/// As [`on_cpu`].
#[inline(always)]
unsafe fn by_rows(pass: Sweep, Range { start: mut item, end }: Range<usize>) {
    // SAFETY: the items are segments, and one that has an unknown is in a row with a stencil. A `Sweep` may be
    // given that stencil alone, as row 0.
    unsafe {
        while item < end {
            let mut segment = pass.matrix.segment(item);
            if segment.stencils != SHARED || !segment.has_unknown::<LANES>(0) {
                pass.run::<LANES>(item, 0);
                // Otherwise LLVM may vectorise across items instead of lanes.
                item = black_box(item + 1);
                continue;
            }
            let (row, Matrix { shared, top, .. }) = (segment.row, pass.matrix);
            let stencil: Stencil = shared.load((row - top) as usize * STENCIL);
            let matrix = Matrix { shared: Span::from(&stencil[..]), top: 0, ..pass.matrix };
            while segment.row == row && segment.stencils == SHARED {
                if segment.has_unknown::<LANES>(0) {
                    let placed = Segment { row: 0, stencils: SHARED, ..segment };
                    Sweep { matrix, ..pass }.run_on::<LANES>(placed, item, 0);
                }
                item += 1;
                if item == end {
                    return;
                }
                segment = pass.matrix.segment(item);
            }
        }
    }
}
