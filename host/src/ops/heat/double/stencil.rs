//! One step of one row of a strip, in `f64`.

use bytemuck::Zeroable;
use kernels_gpu::heat::double::rule::Rises;
use kernels_gpu::heat::double::{Links, Rates};
use kernels_gpu::heat::tuning::{
    CPU_DOUBLE_CHUNK as CHUNK, CPU_DOUBLE_SPAN as SPAN, CPU_DOUBLE_STEPS,
};

use crate::ops::heat::stream::{Place, Row, Stencil};

pub(super) struct Linked<'a> {
    pub rates: &'a [Rates],
    pub links: &'a [Links],
}

/// The links across a strip.
#[derive(Zeroable)]
pub(super) struct RowLinks {
    cells: [Links; SPAN],
    /// For each chunk, the links that all its cells have, and those that any has.
    chunks: [[Links; 2]; SPAN / CHUNK],
}

impl Stencil<SPAN> for Linked<'_> {
    type Cell = f64;
    type Kept = RowLinks;
    const STEPS: usize = CPU_DOUBLE_STEPS;
    const HALO: usize = CPU_DOUBLE_STEPS;
    const KEPT: usize = (CPU_DOUBLE_STEPS + 1).next_power_of_two();

    /// No link leads beyond the border, so any will do.
    #[inline(always)]
    fn blank(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn keep(&self, place: &Place, _: &[f64; SPAN], kept: &mut [RowLinks]) {
        let links = &mut kept[place.row % Self::KEPT];
        links.cells = *place.read(self.links, Links::NONE, &mut links.cells);
        for (summary, chunk) in links.chunks.iter_mut().zip(links.cells.as_chunks::<CHUNK>().0) {
            let (mut all, mut any) = (Links::ALL, Links::NONE);
            for links in chunk {
                all.0 &= links.0;
                any.0 |= links.0;
            }
            *summary = [all, any];
        }
    }

    #[inline(always)]
    fn step(
        &self,
        row: usize,
        kept: &mut [RowLinks],
        [above, here, below]: [&Row<f64, SPAN>; 3],
        out: &mut [f64; SPAN],
    ) {
        let (links, rates) =
            (&kept[row % Self::KEPT], self.rates[Rates::index(row, self.rates.len())]);
        let (centre, [left, right]) = (&here.1, here.beside());
        let rises =
            |at: usize| Rises::around(centre[at], [left[at], right[at], above.1[at], below.1[at]]);
        for chunk in 0..SPAN / CHUNK {
            let cells = chunk * CHUNK..(chunk + 1) * CHUNK;
            match links.chunks[chunk] {
                [Links::ALL, _] => {
                    for cell in cells {
                        out[cell] = rises(cell).step(centre[cell], rates);
                    }
                }
                [_, Links::NONE] => out[cells.clone()].copy_from_slice(&centre[cells]),
                _ => {
                    for cell in cells {
                        out[cell] = rises(cell).along(links.cells[cell]).step(centre[cell], rates);
                    }
                }
            }
        }
    }
}
