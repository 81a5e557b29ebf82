//! The input, as windows of stored cells. A window with voids is needed three times: to find them, for
//! their rims, and to be copied. As many as there is room for are decoded only once.

use kernels_gpu::with_cell_type;

use super::values::Values;
use crate::device::cpu;
use crate::files::{Sink, Source};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::jobs::engine::{Cache, Cells, Input, Output, Pass, Plan, Slot};
use crate::jobs::job::Job;
use crate::ops::fill::{Numbered, Rectangle, Run, Runs};
use crate::{Result, Size};

/// Cells that are checked for a void in one go, with vector instructions.
const GLANCE: usize = u64::BITS as usize;
/// The windows in a strip, at the least, for each slot.
const STRIP_WINDOWS: usize = 4;

/// The part of a set's run that lies in one window.
pub(super) struct Piece {
    /// The first cell's index in the window.
    pub offset: usize,
    /// The first cell's number in the set.
    pub number: usize,
    pub cells: usize,
}

impl Piece {
    pub fn all(set: &Numbered, window: Window) -> impl Iterator<Item = Self> {
        let area = Rectangle::of_window(window);
        let piece = move |(run, number): (Run, usize)| Self {
            offset: area.indices(run).start,
            number,
            cells: run.cells(),
        };
        set.within(area).map(piece)
    }
}

pub(super) struct Tiles<'a> {
    job: &'a Job<'a>,
    input: Input<'a>,
    pub encoding: Encoding,
    plan: Plan,
    pub cache: Cache,
}

impl<'a> Tiles<'a> {
    /// Keeps up to `most_kept` windows.
    pub fn new(
        job: &'a Job,
        source: &'a Source,
        band: usize,
        plan: Plan,
        most_kept: usize,
    ) -> Result<Self> {
        let (input, encoding) = (Input::stored(source, band)?, source.encoding(band)?);
        Ok(Self { job, input, encoding, plan, cache: Cache::new(most_kept) })
    }

    pub fn size(&self) -> Size {
        self.plan.raster
    }

    fn input(&self) -> Input<'_> {
        Input { cache: Some(&self.cache), ..self.input.clone() }
    }

    fn across(&self) -> usize {
        self.size().width.div_ceil(self.plan.window.width)
    }

    /// Windows are numbered in reading order.
    pub fn number(&self, window: Window) -> usize {
        let Size { width, height } = self.plan.window;
        window.row / height * self.across() + window.column / width
    }

    /// A set, ready to be cut into [pieces](Piece::all), and the windows that have some.
    pub fn cut<'b>(&self, cells: &'b Runs) -> (Numbered<'b>, Vec<Window>) {
        let Rectangle { end: side, .. } = Rectangle::of_window(Window::whole(self.plan.window));
        let whole = Rectangle::of_window(Window::whole(self.size()));
        let (set, tiles) = rayon::join(|| Numbered::new(cells), || Rectangle::tiles(cells, side));
        let window = |tile: Rectangle| Window {
            column: tile.start.x as usize,
            row: tile.start.y as usize,
            size: tile.within(whole).size(),
        };
        (set, tiles.into_iter().map(window).collect())
    }

    pub fn read(&self, window: Window) -> Result<Cells> {
        let mut cells = Cells::default();
        self.job.caller.advance(0.0)?;
        self.input().read(window, std::slice::from_mut(&mut cells)).map(|()| cells)
    }

    /// Reads only until a cell is valid.
    pub fn has_data(&self) -> Result<bool> {
        for window in self.all_windows() {
            if self.missing(window, &self.read(window)?).cells() < window.size.cells() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The height of a strip of whole windows: enough of them to keep the slots busy, but no more
    /// rows of them, after the first, than could make `runs` runs of missing cells.
    pub fn strip_rows(&self, runs: usize) -> usize {
        let busy = (STRIP_WINDOWS * self.plan.slots).div_ceil(self.across());
        let most_in_a_row = self.size().width / 2 + self.across();
        let height = self.plan.window.height;
        height * busy.min(runs / (most_in_a_row * height)).max(1)
    }

    /// The raster in strips of [`Self::strip_rows`].
    pub fn strips(&self, runs: usize) -> impl Iterator<Item = Window> + use<> {
        Window::whole(self.size()).split(Size::new(self.size().width, self.strip_rows(runs)))
    }

    pub fn all_windows(&self) -> impl Iterator<Item = Window> {
        self.plan.windows()
    }

    pub fn windows(&self, strip: Window) -> impl Iterator<Item = Window> + Send + use<> {
        strip.split(self.plan.window)
    }

    /// [`Job::stream`] from this band, to `sink` if there is one.
    pub fn stream<S: Default + Send>(
        &self,
        windows: impl Iterator<Item = Window> + Send,
        sink: Option<&Sink>,
        share: f64,
        compute: impl Fn(&mut Slot<S>) -> Result<()> + Sync,
        collect: impl FnMut(&mut Slot<S>) -> Result<()> + Send,
    ) -> Result<()> {
        let outputs = Vec::from_iter(sink.map(|sink| Output::Stored(sink, 1)));
        self.job.stream(
            Pass { collects_in_order: true, ..Pass::new(self.plan, vec![self.input()], outputs) },
            windows,
            share,
            compute,
            collect,
        )
    }

    /// The values of some cells in reading order, with NaN for missing ones.
    pub fn values(&self, cells: &Runs) -> Result<Vec<f64>> {
        let (set, windows) = self.cut(cells);
        let (mut values, bytes) = (cpu::zeroed(cells.cells())?, self.encoding.cell_type.bytes());
        self.stream(
            windows.into_iter(),
            None,
            0.0,
            |_: &mut Slot<()>| Ok(()),
            |slot| {
                let (stored, mask) = (slot.inputs[0].stored.host(), slot.inputs[0].mask.host());
                for piece in Piece::all(&set, slot.window) {
                    self.encoding.decode(
                        &stored[piece.offset * bytes..],
                        mask.get(piece.offset..).unwrap_or_default(),
                        &mut values[piece.number..][..piece.cells],
                    );
                }
                Ok(())
            },
        )?;
        Ok(values)
    }

    /// The missing ones among the `cells` of a window.
    pub fn missing(&self, window: Window, cells: &Cells) -> Runs {
        let mask = self.encoding.masked.then(|| cells.mask.host());
        let (cells, width) = (cells.stored.host(), window.size.width);
        let (nodata, mut runs) = (self.encoding.missing_cells(), Runs::default());
        let mut add = |x: usize, y: usize, cells: usize| {
            let (row, start) = ((window.row + y) as i32, (window.column + x) as i32);
            runs.push(Run { row, start, end: start + cells as i32 });
        };
        with_cell_type!(self.encoding.cell_type, T => {
            let is_valid = |cell: &_| nodata.is_valid(T::from_ne_bytes(*cell));
            for (y, cells) in cells.as_chunks().0.chunks(width).enumerate() {
                for (cells, x) in cells.chunks(GLANCE).zip((0..).step_by(GLANCE)) {
                    let mask = mask.map_or(&[1; GLANCE][..], |mask| &mask[y * width + x..]);
                    let valid = || cells.iter().zip(mask).map(|(a, &b)| is_valid(a) & (b != 0));
                    if valid().fold(true, |all, valid| all & valid) {
                        continue;
                    }
                    let mut missing = valid().zip(0..).fold(0_u64, |bits, (is, x)| bits | u64::from(!is) << x);
                    while missing != 0 {
                        let start = missing.trailing_zeros();
                        let cells = (missing >> start).trailing_ones();
                        add(x + start as usize, y, cells as usize);
                        missing &= u64::MAX.unbounded_shl(start + cells);
                    }
                }
            }
        });
        runs
    }

    /// The range of the valid cells.
    pub fn range(&self, cells: &Cells) -> Values {
        const CHUNK: usize = 4096;
        let (bytes, mut masks) = (self.encoding.cell_type.bytes(), cells.mask.host().chunks(CHUNK));
        let (mut range, mut values) = (Values::NONE, [0.0; CHUNK]);
        for cells in cells.stored.host().chunks(CHUNK * bytes) {
            let values = &mut values[..cells.len() / bytes];
            self.encoding.decode(cells, masks.next().unwrap_or_default(), values);
            range = range.merged(Values::of(values));
        }
        range
    }
}
