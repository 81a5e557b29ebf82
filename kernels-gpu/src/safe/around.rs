//! A cell and those around it.

use core::marker::PhantomData;

use super::argument::is_number;
use super::scratch::Scratch;
use crate::Cell;

/// An argument of a kernel that has a cell and those around it, `N` a side. `N` is odd, and at most 31.
///
/// Offsets count from the centre: `right` along the row, and `down` to later rows. Cells beyond the
/// raster's edge are missing.
#[derive(Clone, Copy)]
pub struct Around<'a, T, const N: usize> {
    /// From the top left cell on.
    pub(super) cells: Scratch,
    /// Likewise for integers, a byte that is 0 for each missing cell.
    pub(super) valid: Scratch,
    pub(super) stride: usize,
    /// Whether it is known that no cell is missing, which lets the compiler drop the tests for that.
    pub(super) is_complete: bool,
    pub(super) lent: PhantomData<&'a T>,
}

#[cfg(not(target_os = "cuda"))]
impl<'a, T: Cell, const N: usize> Around<'a, T, N> {
    /// These rows of cells, for a test. NaN is a missing cell.
    pub fn new(cells: &'a [[T; N]; N]) -> Self {
        const { assert!(N % 2 == 1, "a neighbourhood's side is odd") };
        let cells = Scratch::at(cells.as_ptr().cast_mut());
        Self { cells, valid: cells, stride: N, is_complete: !T::TYPE.is_float(), lent: PhantomData }
    }
}

impl<T: Cell, const N: usize> Around<'_, T, N> {
    /// The cell whose result is wanted. It is never missing when a kernel's function is called.
    #[inline(always)]
    pub fn centre(&self) -> T {
        self.read(N / 2, N / 2).0
    }

    /// A neighbour, or `None` if it is missing. Panics beyond the neighbourhood.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, right: isize, down: isize) -> Option<T> {
        let (x, y) = ((N / 2).wrapping_add_signed(right), (N / 2).wrapping_add_signed(down));
        if x >= N || y >= N {
            beyond(right, down, N);
        }
        let (cell, is_valid) = self.read(x, y);
        is_valid.then_some(cell)
    }

    /// A neighbour, or the centre in place of a missing one. Panics beyond the neighbourhood.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, right: isize, down: isize) -> T {
        self.get(right, down).unwrap_or(self.centre())
    }

    /// `x` and `y` are below `N`.
    #[inline(always)]
    pub(super) fn read(&self, x: usize, y: usize) -> (T, bool) {
        let index = y * self.stride + x;
        // SAFETY: the neighbourhood's cells are there for as long as it lasts, and are only read.
        unsafe {
            let cell = self.cells.get(index);
            let is_valid = match () {
                () if self.is_complete => true,
                () if T::TYPE.is_float() => is_number(cell),
                () => self.valid.get::<u8>(index) != 0,
            };
            (cell, is_valid)
        }
    }
}

/// It takes values, since formatting them in place would keep a loop's counters in memory.
#[cold]
#[track_caller]
fn beyond(right: isize, down: isize, side: usize) -> ! {
    panic!("({right}, {down}) is beyond a neighbourhood of {side} × {side}")
}
