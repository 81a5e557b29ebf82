//! A set of cells, as runs along rows. Its cells are numbered in reading order.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::Span;

/// Consecutive cells of one row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct NumberedRun {
    /// The row.
    pub row: i32,
    /// The first column.
    pub start: i32,
    /// The column after the last.
    pub end: i32,
    /// The number of the first cell.
    pub first: u32,
}

/// Where a cell is in its set.
#[derive(Clone, Copy)]
pub struct Member {
    /// The index of its run.
    pub run: usize,
    /// Its number.
    pub number: usize,
}

/// A set of cells. The contract of each method is that the fields are as described, and alive.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunSet {
    /// In reading order, none empty and no two overlapping.
    pub runs: Span<NumberedRun>,
    /// For each row from `top` on, the index of its first run; then the number of runs.
    pub row_starts: Span<u32>,
    /// The first row.
    pub top: i32,
    /// The number of cells.
    pub cells: u32,
}

impl RunSet {
    /// Calls `visit` with each cell of the set, and its column, in `columns` of `row`.
    ///
    /// # Safety
    /// The contract of [`RunSet`].
    #[inline(always)]
    pub unsafe fn visit(self, row: i32, columns: Range<i32>, mut visit: impl FnMut(i32, Member)) {
        let row = row.wrapping_sub(self.top) as u32 as usize;
        if row + 1 >= self.row_starts.len() {
            return;
        }
        // SAFETY: the row was just checked, and its starts are indices of runs.
        unsafe {
            let (first, end) = (self.row_starts.get(row), self.row_starts.get(row + 1));
            let first = self.search(first..end, |run| run.end <= columns.start);
            for index in first..end {
                let run = self.runs.get(index as usize);
                if run.start >= columns.end {
                    break;
                }
                for column in run.start.max(columns.start)..run.end.min(columns.end) {
                    let number = run.first as usize + (column - run.start) as usize;
                    visit(column, Member { run: index as usize, number });
                }
            }
        }
    }

    /// The number of a cell, if it is in the set.
    ///
    /// # Safety
    /// The contract of [`RunSet`].
    #[inline(always)]
    pub unsafe fn number(self, row: i32, column: i32) -> Option<usize> {
        let mut found = None;
        // SAFETY: the contract is the same.
        unsafe { self.visit(row, column..column + 1, |_, cell| found = Some(cell.number)) };
        found
    }

    /// A word whose bit `n` says whether the cell `n` columns into `columns` is in the set.
    ///
    /// # Safety
    /// The contract of [`RunSet`].
    #[inline(always)]
    pub unsafe fn bits(self, row: i32, columns: Range<i32>) -> u32 {
        let (mut bits, start) = (0, columns.start);
        // SAFETY: the contract is the same.
        unsafe { self.visit(row, columns, |column, _| bits |= 1 << (column - start)) };
        bits
    }

    /// The index of the run that holds the cell with this number.
    ///
    /// # Safety
    /// The contract of [`RunSet`], and `number < cells`.
    #[inline(always)]
    pub unsafe fn run_of(self, number: usize) -> usize {
        // SAFETY: these are all the runs.
        let after =
            unsafe { self.search(0..self.runs.len() as u32, |run| run.first as usize <= number) };
        after as usize - 1
    }

    /// Calls `visit` with the row, column and number of each cell that has one of `numbers`.
    ///
    /// # Safety
    /// The contract of [`RunSet`].
    #[inline(always)]
    pub unsafe fn locate(self, numbers: Range<usize>, mut visit: impl FnMut(i32, i32, usize)) {
        let (mut number, end) = (numbers.start, numbers.end.min(self.cells as usize));
        if number >= end {
            return;
        }
        // SAFETY: while a number is below `cells`, there is a run that holds it.
        unsafe {
            let mut index = self.run_of(number);
            while number < end {
                let run = self.runs.get(index);
                let column = run.start + (number as u32 - run.first) as i32;
                visit(run.row, column, number);
                number += 1;
                index += usize::from(column + 1 == run.end);
            }
        }
    }

    /// The first of `indices` whose run is not `before` the one sought.
    ///
    /// # Safety
    /// The contract of [`RunSet`], and these are indices of runs.
    #[inline(always)]
    unsafe fn search(self, indices: Range<u32>, before: impl Fn(NumberedRun) -> bool) -> u32 {
        let Range { mut start, mut end } = indices;
        while start < end {
            let middle = start + (end - start) / 2;
            // SAFETY: `middle` is one of `indices`.
            match before(unsafe { self.runs.get(middle as usize) }) {
                true => start = middle + 1,
                false => end = middle,
            }
        }
        start
    }
}
