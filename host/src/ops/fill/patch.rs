//! Values for a set of cells.

use super::runs::Runs;

/// Some cells, and their values in reading order.
#[derive(Default)]
pub(crate) struct Patch {
    pub cells: Runs,
    pub values: Vec<f64>,
}

impl Patch {
    /// All of some patches that share no cell.
    pub fn joined(patches: &[Self]) -> Self {
        let mut pieces = Vec::from_iter(patches.iter().flat_map(|patch| {
            let numbered = patch.cells.iter().zip(patch.cells.numbers());
            numbered.map(|(&run, first)| (run, &patch.values[first..][..run.cells()]))
        }));
        pieces.sort_by_key(|&(run, _)| run);
        let values = pieces.iter().flat_map(|&(_, values)| values).copied().collect();
        Self { cells: pieces.into_iter().map(|(run, _)| run).collect(), values }
    }

    /// Those of its cells that are among `wanted`.
    pub fn within(&self, wanted: &Runs) -> Self {
        let (numbers, mut part) = (Vec::from_iter(self.cells.numbers()), Self::default());
        self.cells.pairs(wanted, 0, 0, |own, other| {
            let (whole, run) = (self.cells[own], self.cells[own].within(wanted[other]));
            let first = numbers[own] + (run.start - whole.start) as usize;
            part.cells.push(run);
            part.values.extend(&self.values[first..][..run.cells()]);
        });
        part
    }

    /// Those of `cells` whose `values` are not NaN.
    pub fn valid(cells: &Runs, mut values: Vec<f64>) -> Self {
        let singles = cells.iter().flat_map(|run| run.singles());
        let cells = singles
            .zip(&values)
            .filter(|(_, value)| !value.is_nan())
            .map(|(cell, _)| cell)
            .collect();
        values.retain(|value| !value.is_nan());
        Self { cells, values }
    }
}
