//! Filling a raster that is not in memory. Its missing cells arrive from the top down, and leave in
//! batches of whole voids, each of which fits the memory.

use kernels_gpu::fill::level::REACH;

use super::energy::Energy;
use super::problem::{Problem, describe};
use super::runs::{Run, Runs};
use super::voids::{Parts, enclosed};
use super::{FillOptions, no_data};
use crate::{Error, Result, Size};

/// The bytes that a run takes while voids are told apart.
const WAITING_RUN_BYTES: u64 = 48;
/// The bytes that it takes while a problem is planned, with its rim and its coarser levels.
const PLANNED_RUN_BYTES: u64 = 256;
/// The bytes that the solver takes for a cell, at the least.
const CELL_BYTES: u64 = 48;

/// The voids of a raster that have been seen, and not yet filled.
pub(crate) struct Mosaic {
    size: Size,
    energy: Energy,
    enclosed_only: bool,
    memory: u64,
    /// The missing cells that no batch has taken.
    waiting: Runs,
    /// How many runs waited after the last batches left.
    left_over: usize,
    rows_seen: usize,
    missing_cells: usize,
}

impl Mosaic {
    pub fn new(size: Size, options: &FillOptions, memory: u64) -> Result<Self> {
        options.check(size)?;
        Ok(Self {
            size,
            energy: Energy::new(size, options)?,
            enclosed_only: options.enclosed_only,
            memory,
            waiting: Runs::default(),
            left_over: 0,
            rows_seen: 0,
            missing_cells: 0,
        })
    }

    /// The missing cells in the rows so far.
    pub fn missing_cells(&self) -> usize {
        self.missing_cells
    }

    /// Takes the missing cells of the next `rows` rows, in reading order. Returns whether it is time to
    /// [`drain`](Self::drain): at the last row, or when the outlines alone begin to crowd the memory.
    pub fn add_rows(&mut self, rows: usize, missing: Vec<Run>) -> bool {
        self.missing_cells += missing.iter().map(|run| run.cells()).sum::<usize>();
        self.waiting.extend(missing);
        self.rows_seen += rows;
        let runs = self.waiting.len();
        let crowded = runs as u64 * PLANNED_RUN_BYTES > self.memory && runs > 2 * self.left_over;
        crowded || self.rows_seen == self.size.height
    }

    /// Hands every void whose end has been seen to `solve`, in problems of at most `room` bytes, each with its
    /// share of their cells.
    pub fn drain(
        &mut self,
        room: u64,
        mut solve: impl FnMut(&Problem, f64) -> Result<()>,
    ) -> Result<()> {
        if self.missing_cells == self.size.cells() {
            return Err(no_data());
        }
        let complete = self.complete();
        let total = complete.cells() as f64;
        self.divide(&complete, room, &mut |problem| {
            solve(problem, problem.unknown().cells() as f64 / total)
        })?;
        self.waiting = self.waiting.without(&complete);
        self.left_over = self.waiting.len();
        let needed = self.left_over as u64 * WAITING_RUN_BYTES;
        if needed > self.memory && self.rows_seen < self.size.height {
            let job = format!("The outline alone of {}", describe(&self.waiting));
            return Err(Error::TooLarge {
                job,
                resource: "memory",
                needed,
                available: self.memory,
            });
        }
        Ok(())
    }

    /// The cells to fill, but for the clusters that rows still to come could add to.
    fn complete(&self) -> Runs {
        let enclosed = self.enclosed_only.then(|| enclosed(&self.waiting, self.size));
        let unknown = enclosed.as_ref().unwrap_or(&self.waiting);
        let (clusters, is_last) = (Parts::clusters(unknown), self.rows_seen == self.size.height);
        let growing =
            clusters.any(|run| !is_last && unknown[run].row as usize + REACH >= self.rows_seen);
        unknown.select(|run| !growing(run))
    }

    /// Solves whole clusters together if they fit, and otherwise each half of them.
    fn divide(
        &self,
        cells: &Runs,
        room: u64,
        solve: &mut impl FnMut(&Problem) -> Result<()>,
    ) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let plan = || Problem::new(cells, &self.waiting, self.size, self.energy);
        let least = (cells.cells() as u64 * CELL_BYTES).max(cells.len() as u64 * PLANNED_RUN_BYTES);
        if let Some(problem) = (least <= room).then(plan).filter(|problem| problem.fits(room)) {
            return solve(&problem);
        }
        let Parts { of_run, count } = Parts::clusters(cells);
        if count == 1 {
            let problem = plan();
            return if problem.fits(room) { solve(&problem) } else { Err(problem.too_large(room)) };
        }
        let halves = [0..count / 2, count / 2..count];
        halves.iter().try_for_each(|half| {
            self.divide(&cells.select(|run| half.contains(&(of_run[run] as usize))), room, solve)
        })
    }
}
