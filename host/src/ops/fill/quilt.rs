//! Filling a raster whose chunks are in different places. Each chunk gives the outlines of its voids and
//! the cells round them. Neighbouring regions are joined, again and again, and a void is solved in the
//! first region that holds it with its rim.

use kernels_gpu::fill::level::REACH;

use super::rectangle::Rectangle;
use super::runs::Runs;
use super::voids::Parts;
use crate::Size;
use crate::grid::Window;

/// A rectangle of a raster.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub window: Window,
    pub raster: Size,
}

impl Region {
    pub fn cells(self) -> Runs {
        Rectangle::of_window(self.window).cells()
    }

    /// Its cells that are within reach of the rest of the raster.
    fn seams(self) -> Runs {
        let inner = |start: usize, len: usize, all: usize| {
            let margin = |is_border: bool| if is_border { 0 } else { REACH };
            let first = start + margin(start == 0);
            (first, (start + len).saturating_sub(first + margin(start + len == all)))
        };
        let Window { column, row, size } = self.window;
        let (column, width) = inner(column, size.width, self.raster.width);
        let (row, height) = inner(row, size.height, self.raster.height);
        let window = Window { column, row, size: Size::new(width, height) };
        self.cells().without(&Self { window, ..self }.cells())
    }

    /// Its valid cells that the voids in `missing`, or any beyond the region, could have in their rims.
    pub fn rims(self, missing: &Runs) -> Runs {
        let around = missing.grown(REACH as i32, REACH as i32).intersection(&self.cells());
        around.union(&self.seams()).without(missing)
    }

    /// Of its missing cells: those that can be solved within it, and the others.
    pub fn divide(self, missing: Runs) -> [Runs; 2] {
        let mut at_seam = vec![false; missing.len()];
        missing.pairs(&self.seams(), 0, 0, |run, _| at_seam[run] = true);
        if !at_seam.contains(&true) {
            return [missing, Runs::default()];
        }
        let clusters = Parts::clusters(&missing, |_| true, &[]);
        let is_open = clusters.any(|run| at_seam[run]);
        [missing.select(|run| !is_open(run)), missing.select(&is_open)]
    }
}
