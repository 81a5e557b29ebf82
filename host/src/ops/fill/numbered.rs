//! Cutting rectangles out of a set whose cells have values in reading order.

use super::rectangle::Rectangle;
use super::runs::{Run, Runs};

/// A set, and the number of each run's first cell.
pub(crate) struct Numbered<'a> {
    pub cells: &'a Runs,
    numbers: Vec<usize>,
}

impl<'a> Numbered<'a> {
    pub fn new(cells: &'a Runs) -> Self {
        Self { cells, numbers: cells.numbers().collect() }
    }

    /// The parts of its runs in a rectangle, each with the number of its first cell.
    pub fn within(&self, area: Rectangle) -> impl Iterator<Item = (Run, usize)> {
        area.meeting(self.cells).map(|(index, run)| {
            (run, self.numbers[index] + (run.start - self.cells[index].start) as usize)
        })
    }
}
