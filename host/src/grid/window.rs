//! A rectangle of cells within a raster.

use crate::Size;

/// `size` cells, from `column` and `row` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub column: usize,
    pub row: usize,
    pub size: Size,
}

impl Window {
    /// All of a raster.
    pub fn whole(size: Size) -> Self {
        Self { column: 0, row: 0, size }
    }

    /// This window in pieces of at most `piece`, row after row.
    pub fn split(self, piece: Size) -> impl Iterator<Item = Self> + Send {
        let (right, bottom) = (self.column + self.size.width, self.row + self.size.height);
        (self.row..bottom).step_by(piece.height).flat_map(move |row| {
            (self.column..right).step_by(piece.width).map(move |column| {
                let size =
                    Size::new(piece.width.min(right - column), piece.height.min(bottom - row));
                Self { column, row, size }
            })
        })
    }

    /// This window in pieces of up to so many `cells`, which are whole blocks if one fits.
    pub fn pieces(self, block: Size, cells: usize) -> impl Iterator<Item = Self> + Send {
        let block = Size::new(block.width.min(self.size.width), block.height.min(self.size.height));
        let block = if block.cells() <= cells { block } else { Size::new(1, 1) };
        let width = match self.size.width * block.height <= cells {
            true => self.size.width,
            false => cells / block.cells() * block.width,
        };
        self.split(Size::new(width, cells / width / block.height * block.height))
    }

    /// This window with a halo on every side, as far as the raster goes.
    pub fn grown(self, halo: usize, raster: Size) -> Self {
        let grow = |start: usize, len: usize, end: usize| {
            let first = start.saturating_sub(halo);
            (first, (start + len).saturating_add(halo).min(end) - first)
        };
        let (column, width) = grow(self.column, self.size.width, raster.width);
        let (row, height) = grow(self.row, self.size.height, raster.height);
        Self { column, row, size: Size::new(width, height) }
    }

    /// This window widened to whole blocks of a raster, counting those cut short by its edge.
    pub fn aligned(self, block: Size, raster: Size) -> Self {
        let widen = |start: usize, len: usize, block: usize, end: usize| {
            let first = start / block * block;
            (first, (start + len).next_multiple_of(block).min(end) - first)
        };
        let (column, width) = widen(self.column, self.size.width, block.width, raster.width);
        let (row, height) = widen(self.row, self.size.height, block.height, raster.height);
        Self { column, row, size: Size::new(width, height) }
    }

    pub fn is_aligned(self, block: Size, raster: Size) -> bool {
        self.aligned(block, raster) == self
    }

    /// The cells that are in both, if there are any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let (column, row) = (self.column.max(other.column), self.row.max(other.row));
        let right = (self.column + self.size.width).min(other.column + other.size.width);
        let bottom = (self.row + self.size.height).min(other.row + other.size.height);
        (column < right && row < bottom).then(|| Self {
            column,
            row,
            size: Size::new(right - column, bottom - row),
        })
    }
}
