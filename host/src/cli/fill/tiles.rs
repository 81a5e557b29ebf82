//! The input, as windows of stored cells. It is read three times: for its voids, for their rims, and
//! to be copied. A raster that is small beside the memory is decoded only once.

use std::sync::{Arc, OnceLock};

use kernels_gpu::with_cell_type;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::encoding::Encoding;
use crate::files::Source;
use crate::ops::fill::{Run, Runs};
use crate::stream::Plan;
use crate::window::Window;
use crate::{Device, Result, Size, cpu};

/// Cells that are checked for a void in one go, with vector instructions.
const GLANCE: usize = 64;

/// One window's cells.
pub(super) struct Tile {
    pub cells: Buffer<u8>,
    pub mask: Option<Buffer<u8>>,
}

/// The part of a set's run that lies in one window.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The window's number.
    pub window: usize,
    /// The first cell's index in the window.
    pub offset: usize,
    /// The first cell's number in the set.
    pub number: usize,
    pub cells: usize,
}

pub(super) struct Tiles<'a> {
    source: &'a Source,
    band: usize,
    encoding: Encoding,
    plan: Plan,
    /// A place for each window, or none.
    kept: Vec<OnceLock<Arc<Tile>>>,
}

impl<'a> Tiles<'a> {
    pub fn new(source: &'a Source, band: usize, plan: Plan, keep: bool) -> Result<Self> {
        let mut tiles =
            Self { source, band, encoding: source.encoding(band)?, plan, kept: Vec::new() };
        let down = source.size().height.div_ceil(plan.window.height);
        tiles.kept.resize_with(if keep { tiles.across() * down } else { 0 }, OnceLock::new);
        Ok(tiles)
    }

    fn across(&self) -> usize {
        self.source.size().width.div_ceil(self.plan.window.width)
    }

    /// Windows are numbered in reading order.
    pub fn number(&self, window: Window) -> usize {
        let Size { width, height } = self.plan.window;
        window.row / height * self.across() + window.column / width
    }

    fn window(&self, number: usize) -> Window {
        let (Size { width, height }, whole) = (self.plan.window, self.source.size());
        let (column, row) = (number % self.across() * width, number / self.across() * height);
        let size = Size::new(width.min(whole.width - column), height.min(whole.height - row));
        Window { column, row, size }
    }

    pub fn read(&self, window: Window) -> Result<Arc<Tile>> {
        let place = self.kept.get(self.number(window));
        if let Some(tile) = place.and_then(OnceLock::get) {
            return Ok(Arc::clone(tile));
        }
        let (len, Encoding { cell_type, masked, .. }) = (window.size.cells(), self.encoding);
        let mut cells = cpu::zeroed(len * cell_type.bytes())?;
        let mut mask = cpu::zeroed(if masked { len } else { 0 })?;
        self.source.read_stored(self.band, window, &mut cells, &mut mask)?;
        let buffer = |bytes| Buffer::from_vec(&Device::cpu(), bytes);
        let tile = Arc::new(Tile {
            cells: buffer(cells)?,
            mask: masked.then(|| buffer(mask)).transpose()?,
        });
        Ok(place.map_or(Arc::clone(&tile), |place| Arc::clone(place.get_or_init(|| tile))))
    }

    /// The raster in strips of whole windows, enough of them in each to keep the workers busy.
    pub fn strips(&self) -> impl Iterator<Item = Window> + use<> {
        let rows = self.plan.window.height * self.plan.workers.div_ceil(self.across());
        Window::whole(self.source.size()).split(Size::new(self.source.size().width, rows))
    }

    /// A strip's missing cells, in reading order.
    pub fn missing(&self, strip: Window) -> Result<Vec<Run>> {
        let windows: Vec<_> = strip.split(self.plan.window).collect();
        let mut runs = self.each(&windows, |&window| self.missing_in(window))?.concat();
        runs.sort();
        Ok(runs)
    }

    fn missing_in(&self, window: Window) -> Result<Vec<Run>> {
        let (tile, width) = (self.read(window)?, window.size.width);
        let (cells, mask) = (tile.cells.host()?, tile.mask()?);
        let (nodata, mut runs) = (self.encoding.missing_cells(), Runs::default());
        with_cell_type!(self.encoding.cell_type, T => {
            let is_valid = |cell: &_| nodata.is_valid(T::from_ne_bytes(*cell));
            for (y, cells) in cells.as_chunks().0.chunks(width).enumerate() {
                for (cells, x) in cells.chunks(GLANCE).zip((0..).step_by(GLANCE)) {
                    let mask = mask.get(y * width + x..).map_or(mask, |rest| &rest[..cells.len().min(rest.len())]);
                    if cells.iter().fold(!mask.contains(&0), |all, cell| all & is_valid(cell)) {
                        continue;
                    }
                    let missing = (0..cells.len()).filter(|&n| !is_valid(&cells[n]) || mask.get(n) == Some(&0));
                    let (row, left) = ((window.row + y) as i32, (window.column + x) as i32);
                    runs.extend(missing.map(|n| Run { row, start: left + n as i32, end: left + n as i32 + 1 }));
                }
            }
        });
        Ok(runs.to_vec())
    }

    /// The values of some cells, in reading order.
    pub fn values(&self, cells: &Runs) -> Result<Vec<f64>> {
        let (pieces, bytes) = (self.pieces(cells), self.encoding.cell_type.bytes());
        let mut values = cpu::zeroed(cells.cells())?;
        let by_window: Vec<_> = pieces.chunk_by(|a, b| a.window == b.window).collect();
        let stored = self.each(&by_window, |pieces| {
            let tile = self.read(self.window(pieces[0].window))?;
            let (cells, mut stored) = (tile.cells.host()?, Vec::new());
            for piece in *pieces {
                stored.extend_from_slice(&cells[piece.offset * bytes..][..piece.cells * bytes]);
            }
            Ok(stored)
        })?;
        for (pieces, stored) in by_window.into_iter().zip(&stored) {
            let mut stored = stored.as_slice();
            for piece in pieces {
                self.encoding.decode(stored, &[], &mut values[piece.number..][..piece.cells]);
                stored = &stored[piece.cells * bytes..];
            }
        }
        Ok(values)
    }

    /// A set, cut at the windows' edges, window by window.
    pub fn pieces(&self, cells: &Runs) -> Vec<Piece> {
        let mut pieces = Vec::with_capacity(cells.len());
        for (run, first) in cells.iter().zip(cells.numbers()) {
            let (row, start, end) = (run.row as usize, run.start as usize, run.end as usize);
            let mut column = start;
            while column < end {
                let window = self.number(Window { column, row, size: Size::new(1, 1) });
                let Window { column: left, row: top, size } = self.window(window);
                let (offset, number) =
                    ((row - top) * size.width + column - left, first + column - start);
                let cells = end.min(left + size.width) - column;
                pieces.push(Piece { window, offset, number, cells });
                column += cells;
            }
        }
        pieces.sort_by_key(|piece| piece.window);
        pieces
    }

    /// Does work that reads one window for each item, on as many cores as the file and the memory allow.
    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if !self.source.has_random_access() {
            return items.iter().map(work).collect();
        }
        let shares = items.par_chunks(items.len().div_ceil(self.plan.workers).max(1));
        shares.flat_map_iter(|share| share.iter().map(&work)).collect()
    }
}

impl Tile {
    /// Empty if the band has none.
    fn mask(&self) -> Result<&[u8]> {
        self.mask.as_ref().map_or(Ok(&[]), Buffer::host)
    }
}
