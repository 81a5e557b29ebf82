//! How each device takes a function over a grid.
//!
//! A GPU thread owns one column of a tile. It loads all that those cells need before it computes any,
//! so many loads are in flight, and a warp's are contiguous. Near an edge or a missing cell it goes
//! cell by cell instead.

use super::params::square;
use super::{LARGEST, Neighbourhood, NeighbourhoodKernel, Params, Tile};
use crate::intrinsics::thread;
use crate::safe::{Entry, Input, Launch, Named, Output, Signature, Tiling, Work};
use crate::unroll::unrolled;
use crate::{CellType, Size};

/// The cells that the CPU computes before it stores any, which lets its loop vectorise.
const RUN: usize = 256;
const ROWS: usize = 8;
pub const TILE: Tile = Tile::new(Size::new(128, ROWS), 128, 0);

/// How many cells `cell` sees to each side.
pub const fn reach<const N: usize>(_cell: fn(&Neighbourhood<N>) -> f32) -> usize {
    N / 2
}

pub const fn input<K: NeighbourhoodKernel>() -> Named {
    let input = Input { cell_type: CellType::Float32, side: 2 * K::REACH + 1, is_optional: false };
    Named { name: "cells", input: Some(input) }
}

pub const fn signature<K: NeighbourhoodKernel>(arguments: &'static [Named]) -> Signature {
    let work = Work::Cells(&[Output { cell_type: CellType::Float32, is_optional: false }]);
    let cpu = Tiling { tile: Size::new(usize::MAX, 1), bytes: 0 };
    Signature { about: "", arguments, work, entry: Entry::Neighbourhood(K::ENTRY, K::TILE), cpu }
}

/// For a launch that computes all of its input, and has the cells' sizes in place of parameters.
impl From<&Launch> for Params {
    #[inline(always)]
    fn from(launch: &Launch) -> Self {
        let (input, output) = (launch.inputs[0].cells.read_only(), launch.outputs[0].cells);
        Self::new(input.cast(), output.cast(), launch.parameters.cast(), launch.size)
    }
}

/// # Safety
/// The parameters are valid, and the launch has the shape of [`TILE`].
#[inline(always)]
pub unsafe fn column<const N: usize>(p: Params, cell: fn(&Neighbourhood<N>) -> f32) {
    let (left, top) = p.corner(TILE);
    let (column, top) = (left as usize + thread::thread_idx_x() as usize, top as usize);
    // SAFETY: these cells are this thread's alone.
    unsafe {
        if !try_complete_column(p, column, top, cell) {
            for row in top..(top + ROWS).min(p.size.height) {
                any_cell(p, column, row, cell);
            }
        }
    }
}

/// Computes [`ROWS`] cells from `top` down if none of them lacks a neighbour, and says whether it did.
///
/// # Safety
/// The parameters are valid, and no other thread writes these cells.
#[inline(always)]
unsafe fn try_complete_column<const N: usize>(
    p: Params,
    column: usize,
    top: usize,
    cell: fn(&Neighbourhood<N>) -> f32,
) -> bool {
    let (Size { width, height }, reach) = (p.size, N / 2);
    if column < reach || column + reach >= width || top < reach || top + ROWS + reach > height {
        return false;
    }
    let first = top * width + column;
    let mut rows = [[0.0; N]; ROWS + LARGEST - 1];
    // The sum is NaN if a cell is. Starting it from the outer rows' cell widths brings all the sizes
    // into the cache while the cells load, instead of afterwards.
    // SAFETY: the grid has these rows.
    let mut sum = unsafe { p.cell_sizes.get(2 * top) + p.cell_sizes.get(2 * (top + ROWS - 1)) };
    for down in 0..ROWS + N - 1 {
        let start = first - reach * width - reach + down * width;
        for across in 0..N {
            // SAFETY: the test above keeps this within the grid.
            rows[down][across] = unsafe { p.input.get(start + across) };
            sum += rows[down][across];
        }
    }
    if sum.is_nan() {
        return false;
    }
    unrolled!(for row in 0..ROWS => {
        let cells = square(|across, down| rows[row + down][across]);
        // SAFETY: the cell is within the grid, and this thread's.
        unsafe {
            let around = Neighbourhood { is_complete: true, ..p.neighbourhood(top + row, cells) };
            p.output.set(first + row * width, cell(&around));
        }
    });
    true
}

/// # Safety
/// As [`Params::compute`].
#[inline(always)]
unsafe fn any_cell<const N: usize>(
    p: Params,
    column: usize,
    row: usize,
    cell: fn(&Neighbourhood<N>) -> f32,
) {
    let (column, row) = (column as isize, row as isize);
    // SAFETY: by this function's contract.
    unsafe { p.compute(column, row, cell, |right, down| p.read(column + right, row + down)) }
}

/// The CPU's twin of [`column()`]. Away from the edges its loop tests no bounds.
///
/// # Safety
/// As [`NeighbourhoodKernel::row`](super::NeighbourhoodKernel::row).
#[inline(always)]
pub unsafe fn row<const N: usize>(p: Params, row: usize, cell: fn(&Neighbourhood<N>) -> f32) {
    let (Size { width, height }, reach) = (p.size, N / 2);
    let has_interior = row >= reach && row + reach < height && width >= N;
    let interior = if has_interior { reach..width - reach } else { 0..0 };
    // SAFETY: the row is this call's alone, and interior cells have all their neighbours.
    unsafe {
        for column in (0..interior.start).chain(interior.end..width) {
            any_cell(p, column, row, cell);
        }
        let blank = p.neighbourhood(row, [[0.0; N]; N]);
        let mut results = [0.0; RUN];
        for start in interior.clone().step_by(RUN) {
            let results = &mut results[..RUN.min(interior.end - start)];
            for (column, result) in (start..).zip(results.iter_mut()) {
                let corner = (row - reach) * width + column - reach;
                let cells = square(|across, down| p.input.get(corner + down * width + across));
                *result = Neighbourhood { cells, ..blank }.result(cell);
            }
            for (column, result) in (start..).zip(results.iter()) {
                p.output.set(row * width + column, *result);
            }
        }
    }
}
