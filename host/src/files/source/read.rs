//! Reading windows of cells.

use rayon::prelude::*;

use super::{Cells, Source};
use crate::device::cpu;
use crate::files::{Listener, Offset};
use crate::grid::Window;
use crate::{Cell, Result, Size};

/// Cells that are decoded in one go when a large window is read.
const PIECE_CELLS: usize = 1 << 19;

/// Where one band of a window goes. `mask` gets 0 where a mask or alpha band says that a cell is
/// missing, and another value elsewhere; an empty one leaves that out.
pub(crate) struct Target<'a> {
    pub band: usize,
    pub cells: &'a mut [u8],
    pub mask: &'a mut [u8],
}

/// A window of a raster, and where its cells go in a [`Target`]: from index `first` on, in rows of `stride`.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub window: Window,
    pub first: usize,
    pub stride: usize,
}

impl Placed {
    /// The tiles of a raster that it touches. They do not depend on the window, and so neither do their cells.
    pub fn tiles(self, tile: Size, raster: Size) -> impl Iterator<Item = Window> {
        self.window.aligned(tile, raster).split(tile)
    }

    /// Copies what it has of a tile, whose bytes are `from`.
    pub fn copy(self, tile: Window, from: &[u8], to: &mut [u8]) {
        let Some(Window { column, row, size }) = self.window.overlap(tile) else { return };
        let each = from.len() / tile.size.cells();
        for row in row..row + size.height {
            let source = (row - tile.row) * tile.size.width + column - tile.column;
            let start =
                self.first + (row - self.window.row) * self.stride + column - self.window.column;
            to[start * each..][..size.width * each]
                .copy_from_slice(&from[source * each..][..size.width * each]);
        }
    }
}

impl Source {
    /// Reads cells as they are stored, and their mask, as for a [`Target`].
    pub fn read_stored(
        &self,
        band: usize,
        window: Window,
        cells: &mut [u8],
        mask: &mut [u8],
    ) -> Result<()> {
        self.read_placed(Offset::default(), window, &mut [Target { band, cells, mask }])
    }

    /// Reads bands for a window of another grid, in which this raster starts at `offset`. The masks also
    /// get 0 for cells that this raster does not cover.
    pub fn read_placed(
        &self,
        offset: Offset,
        window: Window,
        targets: &mut [Target],
    ) -> Result<()> {
        targets.iter().try_for_each(|it| self.band(it.band).map(drop))?;
        let overlap = |start: usize, len: usize, offset: isize, own_len: usize| {
            let start = start as isize - offset;
            let [first, end] =
                [start, start + len as isize].map(|edge| edge.clamp(0, own_len as isize));
            (first as usize, (end - first) as usize, (first - start).max(0) as usize)
        };
        let stride = window.size.width;
        let (column, width, left) =
            overlap(window.column, stride, offset.columns, self.size().width);
        let (row, height, top) =
            overlap(window.row, window.size.height, offset.rows, self.size().height);
        let own = Window { column, row, size: Size::new(width, height) };
        if own.size != window.size {
            targets.iter_mut().for_each(|target| target.mask.fill(0));
        }
        if own.size.cells() == 0 {
            return Ok(());
        }

        let placed = Placed { window: own, first: top * stride + left, stride };
        match &self.cells {
            Cells::File(file) => file.read(self, placed, targets),
            Cells::Warped(warped) => {
                targets.iter_mut().try_for_each(|target| warped.read(placed, target))
            }
            Cells::Burnt(burnt) => {
                targets.iter_mut().try_for_each(|target| burnt.read(placed, target))
            }
        }
    }

    /// Reads numbers as `f32` or `f64`, with scale and offset applied and NaN for missing cells.
    /// A large window is decoded on all cores, where the format allows.
    pub fn read_values<F: Cell>(
        &self,
        band: usize,
        window: Window,
        values: &mut [F],
    ) -> Result<()> {
        let (encoding, listener) = (self.encoding(band)?, Listener::current());
        let width = window.size.width;
        let rows = PIECE_CELLS.div_ceil(width.max(1)).next_multiple_of(self.block.height.min(512));
        let read = |(index, values): (usize, &mut [F])| {
            let piece = Window {
                row: window.row + index * rows,
                size: Size::new(width, values.len() / width),
                ..window
            };
            let mut cells = cpu::zeroed(values.len() * encoding.cell_type.bytes())?;
            let mut mask = cpu::zeroed(if encoding.masked { values.len() } else { 0 })?;
            listener.during(|| self.read_stored(band, piece, &mut cells, &mut mask))?;
            encoding.decode(&cells, &mask, values);
            Ok(())
        };
        let (values, piece) = (&mut values[..window.size.cells()], (rows * width).max(1));
        match self.has_random_access() {
            true => {
                cpu::with_threads(|| values.par_chunks_mut(piece).enumerate().try_for_each(read))
            }
            false => values.chunks_mut(piece).enumerate().try_for_each(read),
        }
    }

    /// A window, as [`Self::read_values`] gives it.
    pub fn read_window<F: Cell>(&self, band: usize, window: Window) -> Result<Vec<F>> {
        let mut values = cpu::zeroed(window.size.cells())?;
        self.read_values(band, window, &mut values).map(|()| values)
    }

    /// Likewise, a whole band.
    pub fn read_all<F: Cell>(&self, band: usize) -> Result<Vec<F>> {
        self.read_window(band, Window::whole(self.size()))
    }
}
