//! Sets of cells as runs along rows. Every operation takes time in proportion to the runs, so the host
//! plans a void by its outline, never by its area. Long sets are worked on in bands of rows, on all cores.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::tuning::BAND_RUNS;
use crate::device::cpu;

/// The cells of `row` from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Run {
    pub row: i32,
    pub start: i32,
    pub end: i32,
}

impl Run {
    pub fn cells(self) -> usize {
        self.start.abs_diff(self.end) as usize
    }

    /// Each of its cells, as a run.
    pub fn singles(self) -> impl Iterator<Item = Self> {
        (self.start..self.end).map(move |start| Self { start, end: start + 1, ..self })
    }

    /// The cells that both have, if they were in one row.
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end), ..self }
    }
}

/// Runs in reading order, of which none is empty and no two touch in a row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Runs(Vec<Run>);

/// Adds runs that come in reading order, after those that are there. They may overlap or be empty.
impl Extend<Run> for Runs {
    fn extend<I: IntoIterator<Item = Run>>(&mut self, runs: I) {
        let runs = runs.into_iter();
        self.0.reserve(runs.size_hint().0);
        runs.for_each(|run| self.push(run));
    }
}

impl FromIterator<Run> for Runs {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut set = Self::default();
        set.extend(runs);
        set
    }
}

impl std::ops::Deref for Runs {
    type Target = [Run];

    fn deref(&self) -> &[Run] {
        &self.0
    }
}

impl Runs {
    /// Adds a run that starts no earlier than the last.
    #[inline]
    pub fn push(&mut self, run: Run) {
        match self.0.last_mut() {
            _ if run.start >= run.end => {}
            Some(last) if last.row == run.row && last.end >= run.start => {
                debug_assert!(last.start <= run.start);
                last.end = last.end.max(run.end);
            }
            last => {
                debug_assert!(last.is_none_or(|last| *last < run));
                self.0.push(run);
            }
        }
    }

    /// As [`Extend`], for a set that may take much of the memory: it never has much room to spare.
    pub fn append(&mut self, runs: Vec<Run>) {
        if self.0.capacity() - self.len() < runs.len() {
            self.0.reserve_exact(runs.len().max(self.len() / 8));
        }
        self.extend(runs);
    }

    /// As [`Self::select`], in place.
    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let mut indices = 0..;
        self.0.retain(|_| indices.next().is_some_and(&keep));
        self.0.shrink_to_fit();
    }

    pub fn cells(&self) -> usize {
        self.iter().map(|run| run.cells()).sum()
    }

    /// The rows from the first with a cell to the last.
    pub fn rows(&self) -> Range<i32> {
        self.first().zip(self.last()).map_or(0..0, |(first, last)| first.row..last.row + 1)
    }

    /// The columns from the first with a cell to the last.
    pub fn columns(&self) -> Range<i32> {
        let start = self.iter().map(|run| run.start).min().unwrap_or(0);
        start..self.iter().map(|run| run.end).max().unwrap_or(0)
    }

    /// The number of each run's first cell, counting cells in reading order.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        self.iter().scan(0, |next, run| Some(std::mem::replace(next, *next + run.cells())))
    }

    /// The runs whose indices `keep` accepts.
    pub fn select(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self((0..self.len()).filter(|&index| keep(index)).map(|index| self[index]).collect())
    }

    /// Sets that follow each other in reading order, and share no row.
    pub fn concat(mut bands: Vec<Self>) -> Self {
        if bands.len() == 1 {
            return bands.remove(0);
        }
        let mut all = Vec::with_capacity(bands.iter().map(|band| band.len()).sum());
        bands.into_iter().for_each(|band| all.extend_from_slice(&band));
        Self(all)
    }

    /// The rows that cut it into bands of many runs each, at multiples of `step`, with one beyond either end.
    /// Where rayon has no threads there is one band, which it runs on the caller's.
    pub fn cuts(&self, step: i32) -> Vec<i32> {
        let band = if cpu::has_threads() { BAND_RUNS } else { usize::MAX };
        let inner = self.iter().step_by(band).skip(1).map(|run| run.row - run.row.rem_euclid(step));
        let mut cuts = Vec::from_iter([i32::MIN].into_iter().chain(inner).chain([i32::MAX]));
        cuts.dedup();
        cuts
    }

    /// The indices of the runs in some rows.
    pub fn in_rows(&self, rows: Range<i32>) -> Range<usize> {
        self.partition_point(|run| run.row < rows.start)
            ..self.partition_point(|run| run.row < rows.end)
    }

    /// Combines it with `other`, by a function that keeps each `step` rows to themselves.
    fn in_bands(
        &self,
        other: &Self,
        step: i32,
        combine: impl Fn(&[Run], &[Run]) -> Self + Sync,
    ) -> Self {
        if self.len() <= BAND_RUNS {
            return combine(self, other);
        }
        let band = |cut: &[i32]| {
            combine(&self[self.in_rows(cut[0]..cut[1])], &other[other.in_rows(cut[0]..cut[1])])
        };
        Self::concat(self.cuts(step).par_windows(2).map(band).collect())
    }

    /// Changes each run, in a way that keeps their order.
    pub fn map(&self, change: impl Fn(Run) -> Run + Sync) -> Self {
        self.in_bands(&Self::default(), 1, |own, _| own.iter().copied().map(&change).collect())
    }

    pub fn union(&self, other: &Self) -> Self {
        self.in_bands(other, 1, |own, other| {
            let mut union = Self(Vec::with_capacity(own.len() + other.len()));
            let mut others = other.iter().copied().peekable();
            for &run in own {
                union.extend(std::iter::from_fn(|| others.next_if(|other| *other < run)));
                union.push(run);
            }
            union.extend(others);
            union
        })
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.in_bands(other, 1, |own, other| {
            let mut both = Self::default();
            pairs(own, other, 0, 0, |index, theirs| both.push(own[index].within(other[theirs])));
            both
        })
    }

    pub fn without(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        let remainder = |own: &[Run], other: &[Run]| {
            let (mut rest, mut next) = (Self::default(), 0);
            for &(mut run) in own {
                for cut in meeting(other, run, &mut next) {
                    rest.push(Run { end: other[cut].start, ..run });
                    run.start = other[cut].end;
                }
                rest.push(run);
            }
            rest
        };
        // The cuts are those of the longer set, unless this one has too few runs to meet much of it.
        match other.len() > self.len() && self.cells() > BAND_RUNS {
            true => other.in_bands(self, 1, |other, own| remainder(own, other)),
            false => self.in_bands(other, 1, remainder),
        }
    }

    /// The cells that have one of the set within this many columns and rows.
    pub fn grown(&self, columns: i32, rows: i32) -> Self {
        (0..rows).fold(self.widened(columns), |set, _| set.with_next_rows(Self::union))
    }

    /// The cells that have only cells of the set within this many columns and rows.
    pub fn shrunk(&self, cells: i32) -> Self {
        (0..cells).fold(self.widened(-cells), |set, _| set.with_next_rows(Self::intersection))
    }

    /// Each run, longer by so many cells at both ends.
    pub fn widened(&self, by: i32) -> Self {
        self.map(|run| Run { start: run.start - by, end: run.end + by, ..run })
    }

    /// Combines each row with the one above and the one below.
    fn with_next_rows(&self, combine: fn(&Self, &Self) -> Self) -> Self {
        let moved = |set: &Self, by| set.map(|run| Run { row: run.row + by, ..run });
        let pairs = combine(self, &moved(self, 1));
        combine(&pairs, &moved(&pairs, -1))
    }

    /// The blocks of this many columns and rows that have a cell of the set.
    pub fn blocks(&self, columns: i32, rows: i32) -> Self {
        let block = |run: &Run, row| Run {
            row,
            start: run.start.div_euclid(columns),
            end: (run.end - 1).div_euclid(columns) + 1,
        };
        self.in_bands(&Self::default(), rows, |own, _| {
            let (mut blocks, mut listed, mut one_row) =
                (Self::default(), Vec::new(), Self::default());
            let mut each_row = own.chunk_by(|a, b| a.row == b.row).peekable();
            while let Some(row) = each_row.peek().map(|runs| runs[0].row.div_euclid(rows)) {
                while let Some(runs) = each_row.next_if(|runs| runs[0].row.div_euclid(rows) == row)
                {
                    one_row.extend(runs.iter().map(|run| block(run, row)));
                    listed.append(&mut one_row.0);
                }
                listed.sort();
                blocks.extend(listed.drain(..));
            }
            blocks
        })
    }

    /// As [`pairs`].
    pub fn pairs(&self, other: &Self, down: i32, slack: i32, visit: impl FnMut(usize, usize)) {
        pairs(self, other, down, slack, visit);
    }
}

/// Calls `visit` with the indices of each of `own` and each of `other` that it would overlap, if it were `down`
/// rows lower and `slack` cells longer at both ends.
pub(super) fn pairs(
    own: &[Run],
    other: &[Run],
    down: i32,
    slack: i32,
    mut visit: impl FnMut(usize, usize),
) {
    let mut next = 0;
    for (index, run) in own.iter().enumerate() {
        let probe = Run { row: run.row + down, start: run.start - slack, end: run.end + slack };
        meeting(other, probe, &mut next).for_each(|theirs| visit(index, theirs));
    }
}

/// The indices of the `runs` that overlap `probe`. Probes come in reading order, and `next` keeps the place
/// between them.
#[inline]
fn meeting(runs: &[Run], probe: Run, next: &mut usize) -> Range<usize> {
    /// A small set meets a large one in strides that start at this length.
    const STRIDE: usize = 16;
    let ended = |run: &&Run| (run.row, run.end) <= (probe.row, probe.start);
    let mut stride = STRIDE;
    while stride >= STRIDE {
        match runs.get(*next + stride).filter(ended) {
            Some(_) => (*next, stride) = (*next + stride, stride * 2),
            None => stride /= 2,
        }
    }
    *next += runs[*next..].iter().take_while(ended).count();
    let begun = |run: &&Run| run.row == probe.row && run.start < probe.end;
    *next..*next + runs[*next..].iter().take_while(begun).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLANE: Range<i32> = -16..16;

    fn set_of(member: impl Fn(i32, i32) -> bool) -> Runs {
        let cells =
            PLANE.flat_map(|row| PLANE.map(move |start| Run { row, start, end: start + 1 }));
        cells.filter(|cell| member(cell.start, cell.row)).collect()
    }

    fn has(set: &Runs, x: i32, y: i32) -> bool {
        set.iter().any(|run| run.row == y && (run.start..run.end).contains(&x))
    }

    fn random(seed: u64) -> Runs {
        let random = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
        let density = [0.03, 0.5, 0.97][seed as usize % 3];
        set_of(|x, y| x.abs() < 12 && y.abs() < 12 && random.borrow_mut().f64() < density)
    }

    #[test]
    fn operations_agree_with_their_definitions() {
        let square =
            |side: Range<i32>| side.clone().flat_map(move |y| side.clone().map(move |x| (x, y)));
        for seed in 0..9 {
            let (a, b) = (random(seed), random(100 + seed / 3));
            assert_eq!(a.union(&b), set_of(|x, y| has(&a, x, y) || has(&b, x, y)));
            assert_eq!(a.intersection(&b), set_of(|x, y| has(&a, x, y) && has(&b, x, y)));
            assert_eq!(a.without(&b), set_of(|x, y| has(&a, x, y) && !has(&b, x, y)));
            let near = |x, y| move |(dx, dy)| (x + dx, y + dy);
            let member = |(x, y)| has(&a, x, y);
            assert_eq!(a.grown(2, 2), set_of(|x, y| square(-2..3).map(near(x, y)).any(member)));
            assert_eq!(a.shrunk(2), set_of(|x, y| square(-2..3).map(near(x, y)).all(member)));
            assert_eq!(
                a.blocks(2, 2),
                set_of(|x, y| square(0..2).map(near(2 * x, 2 * y)).any(member))
            );
        }
    }
}
