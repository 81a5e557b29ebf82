//! The dimensions of a grid.

use core::fmt;

/// How many columns and rows a grid has. Cells are stored row after row, without padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Size {
    /// Cells in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
}

impl Size {
    /// `height` rows of `width` cells.
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// The number of cells, or `usize::MAX` if there are more than that.
    pub const fn cells(self) -> usize {
        self.width.saturating_mul(self.height)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.width, self.height)
    }
}
