//! One step of one row of a strip, among materials.

use kernels_gpu::heat::double::Rates;
use kernels_gpu::heat::materials::{Faces, Scalar, rule};
use kernels_gpu::heat::tuning::{CPU_MATERIAL_SPAN as SPAN, CPU_MATERIAL_STEPS};

use crate::ops::heat::stream::{Place, Row, Stencil};

pub(super) struct Conductances<'a, F> {
    pub rows: &'a [rule::Row],
    pub across: &'a [F],
    pub down: &'a [F],
}

impl<F: Scalar> Stencil<SPAN> for Conductances<'_, F> {
    type Cell = F;
    /// The conductances across and down, and each cell's warming.
    type Kept = [Row<F, SPAN>; 3];
    const STEPS: usize = CPU_MATERIAL_STEPS;
    const HALO: usize = CPU_MATERIAL_STEPS.next_multiple_of(8);
    /// A row's upper faces are those of the row above.
    const KEPT: usize = (CPU_MATERIAL_STEPS + 2).next_power_of_two();

    #[inline(always)]
    fn blank(&self) -> F {
        F::ZERO
    }

    #[inline(always)]
    fn keep(&self, place: &Place, _: &[F; SPAN], kept: &mut [Self::Kept]) {
        let [across, down, warming] = &mut kept[place.row % Self::KEPT];
        // The warming is worked out last, so its row is spare until then.
        across.1 = *place.read(self.across, Faces::closed().across, &mut warming.1);
        down.1 = *place.read(self.down, Faces::closed().down, &mut warming.1);
        let of_row = F::from_f64(self.rows[Rates::index(place.row, self.rows.len())].warming);
        for cell in 0..SPAN {
            warming.1[cell] = rule::if_free(across.1[cell], of_row);
            (across.1[cell], down.1[cell]) = (across.1[cell].magnitude(), down.1[cell].magnitude());
        }
    }

    #[inline(always)]
    fn step(
        &self,
        row: usize,
        kept: &mut [Self::Kept],
        [above, here, below]: [&Row<F, SPAN>; 3],
        out: &mut [F; SPAN],
    ) {
        let ([across, down, warming], [_, up, _]) =
            (&kept[row % Self::KEPT], &kept[row.wrapping_sub(1) % Self::KEPT]);
        let ([left, right], [behind, _]) = (here.beside(), across.beside());
        for at in 0..SPAN {
            let centre = here.1[at];
            let rises =
                [centre - left[at], right[at] - centre, centre - above.1[at], below.1[at] - centre];
            out[at] = rule::step(
                centre,
                rises,
                [behind[at], across.1[at], up.1[at], down.1[at]],
                warming.1[at],
            );
        }
    }
}
