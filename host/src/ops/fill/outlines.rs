//! The missing cells of a raster that is read from the top down, and which of them belong together.

use kernels_gpu::fill::level::REACH;

use super::energy::Energy;
use super::extent::least_bytes;
use super::problem::Problem;
use super::runs::{Run, Runs};
use super::voids::{Parts, touches_border};
use super::{FillOptions, no_data};
use crate::{Result, Size};

/// The bytes that a run takes while voids are told apart.
pub(super) const SORTED_RUN_BYTES: u64 = 24;
/// The bytes that it takes from then on, with its cluster's number.
pub(super) const HELD_RUN_BYTES: u64 = 16;
/// Outlines are sorted again once they have grown by this fraction, so sorting takes linear time.
pub(super) const GROWTH: u64 = 4;

/// In place of a cluster's number, for a run of a void that stays unfilled.
pub(super) const LEFT: u32 = u32::MAX;

/// The missing cells that have been seen, and not yet dealt with.
pub(super) struct Outlines {
    size: Size,
    energy: Energy,
    borrows: bool,
    pub enclosed_only: bool,
    pub runs: Runs,
    rows_seen: usize,
    /// In all the rows so far.
    pub missing_cells: usize,
    least_bytes: u64,
    /// The runs, and their least bytes, that stayed when the last ones left.
    left_over: [u64; 2],
}

/// Voids that lie in each other's rims, and so must be solved together.
pub(super) struct Clusters {
    /// The cluster of each run, or [`LEFT`].
    pub of_run: Vec<u32>,
    /// Those with lower numbers are complete. Rows still to come could add to the others.
    pub complete: u32,
    pub count: u32,
}

impl Outlines {
    pub fn new(size: Size, options: &FillOptions) -> Result<Self> {
        options.check(size)?;
        Ok(Self {
            size,
            energy: Energy::new(size, options.method, options.geometry)?,
            borrows: options.borrows,
            enclosed_only: options.enclosed_only,
            runs: Runs::default(),
            rows_seen: 0,
            missing_cells: 0,
            least_bytes: 0,
            left_over: [0; 2],
        })
    }

    /// Takes the missing cells of the next `rows` rows, in reading order. Fails if they complete a
    /// raster that has no others.
    pub fn add_rows(&mut self, rows: usize, missing: Vec<Run>) -> Result<()> {
        let known = self.runs.len();
        self.runs.append(missing);
        self.missing_cells += self.runs[known..].iter().map(|run| run.cells()).sum::<usize>();
        self.least_bytes += least_bytes(self.runs[known..].iter().copied()).sum::<u64>();
        self.rows_seen += rows;
        if self.missing_cells == self.size.cells() { Err(no_data()) } else { Ok(()) }
    }

    pub fn has_all_rows(&self) -> bool {
        self.rows_seen == self.size.height
    }

    /// Whether it is time to sort them: at the last row, beyond so many `runs`, or when the cells to
    /// fill could not be solved together in so many `bytes`.
    pub fn are_due(&self, runs: usize, bytes: u64) -> bool {
        let passes = |now: u64, limit: u64, before: u64| now > limit.max(before + before / GROWTH);
        self.has_all_rows()
            || passes(self.runs.len() as u64, runs as u64, self.left_over[0])
            || (!self.enclosed_only && passes(self.least_bytes, bytes, self.left_over[1]))
    }

    /// Whether rows still to come lie within reach of a run.
    pub fn is_at_front(&self, run: Run) -> bool {
        !self.has_all_rows() && run.row as usize + REACH >= self.rows_seen
    }

    /// `ties` stand for rows that have been forgotten: they say which of the first runs were
    /// [`LEFT`], and which, by equal numbers, were in one cluster.
    pub fn clusters(&self, ties: &[u32]) -> Clusters {
        let left = self.left(ties);
        let is_left = |run: usize| self.enclosed_only && left[run];
        let Parts { mut of_run, count } = Parts::clusters(&self.runs, |run| !is_left(run), ties);

        // The runs at the front come last, so each part ends with the state of its last run.
        let (complete, growing) = (0, 1);
        let mut numbers = vec![LEFT; count];
        for (run, &part) in of_run.iter().enumerate().filter(|&(run, _)| !is_left(run)) {
            numbers[part as usize] =
                if self.is_at_front(self.runs[run]) { growing } else { complete };
        }
        let complete = numbers.iter().filter(|&&state| state == complete).count() as u32;
        let mut next = [0, complete];
        for number in numbers.iter_mut().filter(|state| **state != LEFT) {
            let next = &mut next[*number as usize];
            *number = std::mem::replace(next, *next + 1);
        }
        of_run.iter_mut().for_each(|part| *part = numbers[*part as usize]);
        Clusters { of_run, complete, count: next[growing as usize] }
    }

    /// For each run, whether its void is known to stay unfilled. Empty if none can.
    fn left(&self, ties: &[u32]) -> Vec<bool> {
        if !self.enclosed_only {
            return Vec::new();
        }
        let voids = Parts::voids(&self.runs);
        let open = voids
            .any(|run| ties.get(run) == Some(&LEFT) || touches_border(self.runs[run], self.size));
        (0..self.runs.len())
            .map(|run| ties.get(run).map_or(open(run), |&tie| tie == LEFT))
            .collect()
    }

    /// Plans the solving of some of these cells.
    pub fn plan(&self, cells: &Runs) -> Problem {
        Problem::new(cells, &self.runs, self.size, self.energy, self.borrows)
    }

    /// Plans them all, if all are complete, are to be filled and fit so many `bytes`. Nothing need then tell them apart.
    pub fn plan_all(&self, bytes: u64) -> Option<Problem> {
        let are_ready = self.has_all_rows() && !self.enclosed_only && !self.runs.is_empty();
        let problem = (are_ready && self.least_bytes <= bytes).then(|| self.plan(&self.runs));
        problem.filter(|problem| problem.fits(bytes))
    }

    /// Forgets all but the runs whose indices `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.runs.retain(keep);
        self.least_bytes = least_bytes(self.runs.iter().copied()).sum();
        self.left_over = [self.runs.len() as u64, self.least_bytes];
    }
}
