//! Filling a raster that is not in memory. Its missing cells arrive from the top down, and leave in
//! batches of whole voids, each of which fits the memory.
//!
//! An error about memory says only what stopped the work. A [`Survey`](super::Survey) finds what all of
//! it takes.

use std::ops::Range;

use super::FillOptions;
use super::extent::{Extent, least_bytes};
use super::outlines::{Clusters, GROWTH, HELD_RUN_BYTES, LEFT, Outlines, SORTED_RUN_BYTES};
use super::problem::Problem;
use super::runs::Run;
use crate::grid::Window;
use crate::{Error, Result, Size};

/// Outlines begin to crowd the memory at one run to this many bytes.
const CROWDED_RUN_BYTES: u64 = 256;

/// The voids of a raster that have been seen, and not yet filled.
pub(crate) struct Mosaic {
    outlines: Outlines,
    memory: u64,
}

/// The bytes that one batch may take.
#[derive(Clone, Copy)]
struct Room {
    host: u64,
    gpu: u64,
}

impl Mosaic {
    pub fn new(size: Size, options: &FillOptions, memory: u64) -> Result<Self> {
        Ok(Self { outlines: Outlines::new(size, options)?, memory })
    }

    /// A memory that is enough for a raster of `all_runs`, if no cluster takes more than `problem`
    /// bytes, no more than `open_runs` must wait for later rows, and the fewest rows that can be added
    /// at once have no more than `added_runs`.
    pub(super) fn memory_for(problem: u64, all_runs: u64, open_runs: u64, added_runs: u64) -> u64 {
        let mut memory = 0;
        loop {
            // In more memory, more runs wait for a batch, and more are added at once.
            let idle = memory / CROWDED_RUN_BYTES;
            let waiting = idle.max(open_runs + open_runs / GROWTH);
            let held = all_runs.min(waiting + idle.max(added_runs));
            let needed = (problem + held * HELD_RUN_BYTES).max(held * SORTED_RUN_BYTES);
            if needed <= memory {
                return memory;
            }
            memory = needed;
        }
    }

    /// The missing cells in the rows so far.
    pub fn missing_cells(&self) -> usize {
        self.outlines.missing_cells
    }

    /// Add no more rows at once than could have this many runs, if it can be helped.
    pub fn easy_runs(&self) -> usize {
        (self.memory / CROWDED_RUN_BYTES) as usize
    }

    /// Fails unless there is room for so many more runs, and for a void that has all of `blank`.
    pub fn admit(&self, runs: usize, blank: Window) -> Result<()> {
        let blank = Extent::of_window(blank);
        if !self.outlines.enclosed_only && blank.least_bytes > self.memory {
            return Err(self.too_large(format!("Filling {blank}"), blank.least_bytes));
        }
        let runs = (self.outlines.runs.len() + runs) as u64;
        let needed = runs * SORTED_RUN_BYTES;
        if runs >= LEFT.into() {
            return Err(Error::data("fill the voids", "their outlines have 2³² runs or more"));
        }
        if needed > self.memory {
            Err(self.too_large("Outlining the voids", needed))
        } else {
            Ok(())
        }
    }

    /// Takes the missing cells of the next `rows` rows, in reading order. Returns whether it is time to
    /// [`drain`](Self::drain): at the last row, or when the voids begin to crowd the memory.
    pub fn add_rows(&mut self, rows: usize, missing: Vec<Run>) -> Result<bool> {
        self.outlines.add_rows(rows, missing)?;
        Ok(self.outlines.are_due(self.easy_runs(), self.memory))
    }

    /// Hands every void whose end has been seen to `solve`, in problems that fit beside the outlines and
    /// in `gpu_room` bytes, each with its share of their cells.
    pub fn drain(
        &mut self,
        gpu_room: u64,
        mut solve: impl FnMut(&Problem, f64) -> Result<()>,
    ) -> Result<()> {
        let held = self.outlines.runs.len() as u64 * HELD_RUN_BYTES;
        let room = Room { host: self.memory.saturating_sub(held), gpu: gpu_room };
        if let Some(problem) = self.outlines.plan_all(room.host.min(room.gpu)) {
            solve(&problem, 1.0)?;
            self.outlines.retain(|_| false);
            return Ok(());
        }
        let clusters = self.outlines.clusters(&[]);
        self.check_growing(&clusters)?;
        let complete = 0..clusters.complete;
        let total: usize = self.members(&clusters, &complete).map(|(run, _)| run.cells()).sum();
        self.divide(&clusters, complete, room, &mut |problem| {
            solve(problem, problem.unknown().cells() as f64 / total as f64)
        })?;
        self.outlines.retain(|run| clusters.of_run[run] >= clusters.complete);
        Ok(())
    }

    /// Fails if a cluster is too large before its end has been seen.
    fn check_growing(&self, clusters: &Clusters) -> Result<()> {
        // Any void may yet reach the border, and be left.
        if self.outlines.enclosed_only {
            return Ok(());
        }
        let growing = clusters.complete..clusters.count;
        let mut bytes = vec![0; growing.len()];
        let members = self.members(clusters, &growing);
        for ((_, cluster), least) in members.clone().zip(least_bytes(members.map(|(run, _)| run))) {
            bytes[(cluster - growing.start) as usize] += least;
        }
        match bytes.into_iter().find(|&bytes| bytes > self.memory) {
            Some(needed) => Err(self.too_large("The start of a void", needed)),
            None => Ok(()),
        }
    }

    /// The runs of the clusters with these numbers, each with its own.
    fn members(
        &self,
        clusters: &Clusters,
        numbers: &Range<u32>,
    ) -> impl Iterator<Item = (Run, u32)> + Clone {
        let runs = self.outlines.runs.iter().copied().zip(clusters.of_run.iter().copied());
        runs.filter(|(_, cluster)| numbers.contains(cluster))
    }

    /// Solves the clusters with these numbers together if they fit, and otherwise each half of them.
    fn divide(
        &self,
        clusters: &Clusters,
        numbers: Range<u32>,
        room: Room,
        solve: &mut impl FnMut(&Problem) -> Result<()>,
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let runs = || self.members(clusters, &numbers).map(|(run, _)| run);
        let least: u64 = least_bytes(runs()).sum();
        let (is_one, both) = (numbers.len() == 1, room.host.min(room.gpu));
        if least <= if is_one { room.host } else { both } {
            let problem = self.outlines.plan(&runs().collect());
            if problem.fits(both) {
                return solve(&problem);
            }
            // A little speckle can take more in tiles than whole, and a survey counts on the whole.
            let problem = problem.in_levels();
            if problem.fits(both) {
                return solve(&problem);
            } else if is_one && problem.fits(room.host) {
                return Err(problem.too_large("GPU memory", room.gpu));
            } else if is_one {
                return Err(problem.too_large("memory", room.host));
            }
        } else if is_one {
            return Err(self.too_large(format!("Filling {}", Extent::of(runs())), least));
        }
        let middle = numbers.start.midpoint(numbers.end);
        self.divide(clusters, numbers.start..middle, room, solve)?;
        self.divide(clusters, middle..numbers.end, room, solve)
    }

    fn too_large(&self, job: impl ToString, needed: u64) -> Error {
        Error::TooLarge { job: job.to_string(), resource: "memory", needed, available: self.memory }
    }
}
