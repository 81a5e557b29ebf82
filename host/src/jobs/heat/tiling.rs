//! Cutting a raster into windows that each take many steps by themselves.

use crate::Size;
use crate::grid::Window;
use crate::ops::heat::{Readings, seam};

/// Cores start at multiples of this, and have room for at least as wide a halo, so that each can be gauged.
const SIDE: usize = Readings::SIDE;
/// The steps that take as long as moving a window from the disk to the device and back.
const CPU_OVERHEAD: f64 = 64.0;
const GPU_OVERHEAD: f64 = 4096.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    raster: Size,
    wraps: bool,
    core: Size,
    /// The widest halo, and so the most steps in one round.
    pub depth: usize,
}

/// A core with its halo.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub core: Window,
    /// If the raster wraps, its columns may run on beyond the last.
    pub window: Window,
    /// The core's place in the window.
    pub inner: Window,
}

impl Tiling {
    /// The largest window of the finest tiling.
    pub const LEAST_WINDOW: Size = Size::new(3 * SIDE, 3 * SIDE);

    /// The tiling that takes `steps` steps soonest, among those with windows of up to so many `cells`.
    pub fn plan(raster: Size, wraps: bool, cells: usize, steps: u64, on_gpu: bool) -> Self {
        let overhead = if on_gpu { GPU_OVERHEAD } else { CPU_OVERHEAD };
        let time = |tiling: &Self| {
            let rounds = steps.max(1).div_ceil(tiling.depth as u64) as f64;
            let halo = (steps as f64 / rounds) as usize;
            let [columns, rows] = tiling.extent(halo).map(|(side, count)| (side * count) as f64);
            columns * rows * (steps as f64 + rounds * overhead)
        };
        let finest = Self { raster, wraps, core: Size::new(SIDE, SIDE), depth: SIDE };
        let depths =
            (SIDE..cells.isqrt()).step_by(SIDE).take_while(|&depth| (depth - SIDE) as u64 <= steps);
        let fitting = depths.flat_map(|depth| Self { depth, ..finest }.fitting(cells));
        fitting.min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(finest)
    }

    /// Tilings of this depth whose windows have up to so many `cells`: strips either way, and squares.
    fn fitting(self, cells: usize) -> impl Iterator<Item = Self> {
        let (raster, rim) = (self.raster, 2 * self.depth);
        let widest = raster.width + if self.wraps { rim } else { 0 };
        // The cores along an axis are as even as they can be.
        let core = move |window: usize, whole: usize, len: usize| {
            let most = if window >= whole { len } else { window.saturating_sub(rim) / SIDE * SIDE };
            (most > 0).then(|| len.div_ceil(len.div_ceil(most)).next_multiple_of(SIDE))
        };
        [widest, cells / raster.height, cells.isqrt()].into_iter().filter_map(move |width| {
            let tiling = Self { core: Size::new(core(width, widest, raster.width)?, SIDE), ..self };
            let height = core(cells / tiling.largest_window().width, raster.height, raster.height)?;
            Some(Self { core: Size::new(tiling.core.width, height), ..self })
        })
    }

    /// For the columns and for the rows: the longest side of a window, and how many windows there are.
    fn extent(self, halo: usize) -> [(usize, usize); 2] {
        let along = |core: usize, len: usize, wraps: bool| {
            ((core + 2 * halo).min(if wraps { len + 2 * halo } else { len }), len.div_ceil(core))
        };
        [
            along(self.core.width, self.raster.width, self.wraps),
            along(self.core.height, self.raster.height, false),
        ]
    }

    pub fn largest_window(self) -> Size {
        let [(width, _), (height, _)] = self.extent(self.depth);
        Size::new(width, height)
    }

    pub fn tiles(self, halo: usize) -> impl Iterator<Item = Tile> {
        assert!(halo <= self.depth);
        Window::whole(self.raster).split(self.core).map(move |core| {
            let mut window = core.grown(halo, self.raster);
            let mut inner =
                Window { column: core.column - window.column, row: core.row - window.row, ..core };
            if self.wraps {
                window.column = seam::before(core.column, halo, self.raster.width);
                (window.size.width, inner.column) = (core.size.width + 2 * halo, halo);
            }
            Tile { core, window, inner }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_fit_and_their_cores_cover_the_raster() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut scale =
                |most: u32| random.usize(1..=1 << most).div_ceil(1 << random.u32(..most));
            let (raster, steps) = (Size::new(scale(12), scale(12)), scale(14) as u64 - 1);
            let cells = Tiling::LEAST_WINDOW.cells() + scale(22);
            let tiling = Tiling::plan(raster, random.bool(), cells, steps, random.bool());
            let mut covered = 0;
            for Tile { core, window, inner } in tiling.tiles(tiling.depth) {
                assert!(window.size.cells() <= cells, "{tiling:?} in {cells}");
                assert!(core.column % SIDE == 0 && core.row % SIDE == 0);
                assert_eq!((window.column + inner.column) % raster.width, core.column);
                covered += core.size.cells();
            }
            assert_eq!(covered, raster.cells());
        }
    }
}
