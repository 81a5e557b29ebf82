//! Rectangles round sets of cells.

use std::ops::Range;

use glam::IVec2;

use super::runs::{Run, Runs};
use crate::Size;
use crate::grid::Window;

/// The cells from `start` up to, but without, `end`.
#[derive(Clone, Copy)]
pub(crate) struct Rectangle {
    pub start: IVec2,
    pub end: IVec2,
}

impl Rectangle {
    pub fn around(cells: &Runs) -> Self {
        let (columns, rows) = (cells.columns(), cells.rows());
        Self {
            start: IVec2::new(columns.start, rows.start),
            end: IVec2::new(columns.end, rows.end),
        }
    }

    pub fn of_window(Window { column, row, size }: Window) -> Self {
        let start = IVec2::new(column as i32, row as i32);
        Self { start, end: start + IVec2::new(size.width as i32, size.height as i32) }
    }

    /// The rectangles of a lattice that have some of `cells`, in reading order.
    pub fn tiles(cells: &Runs, side: IVec2) -> Vec<Self> {
        let tile = |Run { row, start: column, .. }| {
            let start = IVec2::new(column, row) * side;
            Self { start, end: start.saturating_add(side) }
        };
        cells.blocks(side.x, side.y).iter().flat_map(|run| run.singles()).map(tile).collect()
    }

    pub fn grown(self, by: IVec2) -> Self {
        Self { start: self.start.saturating_sub(by), end: self.end.saturating_add(by) }
    }

    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    pub fn has(self, cell: IVec2) -> bool {
        cell.cmpge(self.start).all() && cell.cmplt(self.end).all()
    }

    pub fn part_of(self, run: Run) -> Option<Run> {
        let part = run.within(Run { start: self.start.x, end: self.end.x, ..run });
        (part.start < part.end && (self.start.y..self.end.y).contains(&run.row)).then_some(part)
    }

    /// One for each row.
    pub fn runs(self) -> impl Iterator<Item = Run> + Clone {
        (self.start.y..self.end.y).map(move |row| Run { row, start: self.start.x, end: self.end.x })
    }

    pub fn cells(self) -> Runs {
        self.runs().collect()
    }

    pub fn size(self) -> Size {
        Size::new((self.end.x - self.start.x) as usize, (self.end.y - self.start.y) as usize)
    }

    /// The indices of a run's cells among its own.
    pub fn indices(self, run: Run) -> Range<usize> {
        let first = (run.row - self.start.y) as usize * self.size().width
            + (run.start - self.start.x) as usize;
        first..first + run.cells()
    }

    /// The runs of a set that it meets: the index of each, and the part that it has.
    pub fn meeting(self, cells: &Runs) -> impl Iterator<Item = (usize, Run)> {
        let columns = Run { row: 0, start: self.start.x, end: self.end.x };
        let rows = self.start.y.max(cells.rows().start)..self.end.y.min(cells.rows().end);
        rows.flat_map(move |row| {
            let first = cells.partition_point(|run| (run.row, run.end) <= (row, columns.start));
            let own = (first..)
                .zip(&cells[first..])
                .take_while(move |(_, run)| run.row == row && run.start < columns.end);
            own.map(move |(index, run)| (index, run.within(columns)))
        })
    }

    pub fn crop(self, cells: &Runs) -> Runs {
        self.meeting(cells).map(|(_, run)| run).collect()
    }
}
