//! How many missing cells there are and where, without their outline.

use std::fmt;

use glam::IVec2;
use kernels_gpu::fill::level::REACH;

use super::rectangle::Rectangle;
use super::runs::{Run, Runs};
use super::voids::Parts;
use crate::grid::Window;

/// The bytes that a run takes while a problem is planned, with its rim and its coarser levels.
pub(super) const PLANNED_RUN_BYTES: u64 = 384;
/// And one that follows another so closely that they share their rims.
const CLOSE_RUN_BYTES: u64 = 160;
/// The bytes that the solver takes for a cell, at the least.
const CELL_BYTES: u64 = 48;

/// The room that a problem must have for each of these runs, to be worth planning.
pub(super) fn least_bytes(runs: impl Iterator<Item = Run>) -> impl Iterator<Item = u64> {
    runs.scan(None, |last: &mut Option<Run>, run| {
        let is_close = last
            .replace(run)
            .is_some_and(|it| it.row == run.row && run.start - it.end <= 2 * REACH as i32);
        Some((run.cells() as u64 * CELL_BYTES).max(if is_close {
            CLOSE_RUN_BYTES
        } else {
            PLANNED_RUN_BYTES
        }))
    })
}

/// Some missing cells. It displays as a phrase that names them.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub cells: usize,
    pub runs: usize,
    pub least_bytes: u64,
    /// How many voids they make, if that has been counted.
    voids: Option<usize>,
    first: IVec2,
    last: IVec2,
}

impl Extent {
    pub const EMPTY: Self = Self {
        cells: 0,
        runs: 0,
        least_bytes: 0,
        voids: None,
        first: IVec2::MAX,
        last: IVec2::MIN,
    };

    pub fn of(runs: impl Iterator<Item = Run> + Clone) -> Self {
        let of_run = |(run, least_bytes): (Run, u64)| Self {
            cells: run.cells(),
            runs: 1,
            least_bytes,
            voids: None,
            first: IVec2::new(run.start, run.row),
            last: IVec2::new(run.end - 1, run.row),
        };
        runs.clone().zip(least_bytes(runs)).map(of_run).fold(Self::EMPTY, Self::merged)
    }

    /// Every cell of a window.
    pub fn of_window(window: Window) -> Self {
        Self::of(Rectangle::of_window(window).runs())
    }

    /// As [`Self::of`], with the voids counted.
    pub fn of_voids(cells: &Runs) -> Self {
        Self { voids: Some(Parts::voids(cells).count), ..Self::of(cells.iter().copied()) }
    }

    pub fn merged(self, other: Self) -> Self {
        if self.runs == 0 || other.runs == 0 {
            return if self.runs == 0 { other } else { self };
        }
        Self {
            cells: self.cells + other.cells,
            runs: self.runs + other.runs,
            least_bytes: self.least_bytes + other.least_bytes,
            voids: None,
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { cells, first, last, .. } = self;
        let place = format!("columns {} to {}, rows {} to {}", first.x, last.x, first.y, last.y);
        match self.voids {
            Some(1) => write!(out, "the void of {cells} cells in {place}"),
            Some(voids) => write!(out, "the group of {voids} voids, with {cells} cells in {place}"),
            None => write!(out, "the group of {cells} missing cells in {place}"),
        }
    }
}
