//! The order of proximity's stages, and their memory. Both devices follow it.

use bytemuck::Pod;
use kernels_gpu::proximity::grow::Grow;
use kernels_gpu::proximity::hull::{Bridge, EDGES, Hulls, Scene};
use kernels_gpu::proximity::mask::{Carry, Mask, Summarize, Summary};
use kernels_gpu::proximity::paint::{Aim, Canvas, Paint};
use kernels_gpu::proximity::sheet::{Sheet, Spread, Survey, Tile, Word};
use kernels_gpu::proximity::{CARRY, Compiled, NONE, SIDE, SPREAD, SUMMARIZE, SURVEY, Stage, near};
use kernels_gpu::{Kernel, Span, SpanMut};

use super::shape::{Shape, Surface};
use super::{TargetMask, cpu, gpu};
use crate::buffer::Buffer;
use crate::window::Window;
use crate::{Device, Result, Size};

/// Windows start at a multiple of this many columns.
pub(crate) const STRIP: usize = SIDE as usize;
/// Cells in a sheet: enough to fill a GPU.
const GPU_SHEET: usize = 1 << 28;
/// Cells in a sheet for each core: few enough that its hulls stay in the cache.
const CORE_SHEET: usize = 1 << 20;

/// Measures any full-height window of a raster. A cell's results do not depend on the window.
pub(crate) struct Finder<'a> {
    shape: &'a Shape,
    bits: Buffer<u32>,
    summaries: Buffer<Summary>,
    /// On an ellipsoid, the metric's tables.
    rows: Buffer<[f64; 2]>,
    spans: Buffer<f64>,
    /// For square cells, the table of [`near::Params::lengths`].
    lengths: Buffer<f32>,
}

/// Buffers for a window's cells, on the finder's device. Bearings need `nearest`.
pub(crate) struct Results<'a> {
    pub distances: &'a mut Buffer<f32>,
    pub nearest: Option<&'a mut Buffer<u64>>,
    pub bearings: Option<&'a mut Buffer<f32>>,
}

impl<'a> Finder<'a> {
    /// What a finder takes beside its mask.
    pub fn bytes(shape: &Shape) -> u64 {
        let Size { width, height } = shape.size;
        let tables = if shape.is_flat() { 0 } else { (width + 2 * height) * size_of::<f64>() };
        (summaries(shape.size) * size_of::<Summary>() + tables) as u64
    }

    /// `mask` makes the bits of a [`TargetMask`] on `device`. It is called last, so that no copy from
    /// the host comes between its kernel and the others.
    pub fn new(
        device: &Device,
        shape: &'a Shape,
        mask: impl FnOnce() -> Result<Buffer<u32>>,
    ) -> Result<Self> {
        let (rows, spans) = match &shape.surface {
            Surface::Flat(_) => Default::default(),
            Surface::Round(graticule) => (graticule.rows(shape.size), graticule.spans(shape.size)),
        };
        let mut finder = Self {
            shape,
            rows: Buffer::from_vec(device, rows)?,
            spans: Buffer::from_vec(device, spans)?,
            lengths: Buffer::from_vec(device, shape.lengths())?,
            summaries: Buffer::for_output(device, summaries(shape.size))?,
            bits: mask()?,
        };
        assert!(finder.bits.len() == TargetMask::words(shape.size) && finder.device() == device);
        let summaries = finder.summaries.span_mut();
        let mask = Mask { summaries: summaries.read_only(), ..finder.mask_without_summaries() };
        // SAFETY: the buffers are this device's, of the mask's size, and the finder's own.
        unsafe {
            finder.run(SUMMARIZE, Summarize { mask, summaries })?;
            finder.run(CARRY, Carry(Summarize { mask, summaries }))?;
        }
        Ok(finder)
    }

    pub fn device(&self) -> &Device {
        self.bits.device()
    }

    fn mask_without_summaries(&self) -> Mask {
        let Size { width, height } = self.shape.size;
        let summaries = Span::EMPTY;
        Mask { bits: self.bits.span(), summaries, width: width as u32, height: height as u32 }
    }

    /// Without a target, [`Self::measure`] leaves its results unwritten.
    pub fn has_targets(&self) -> Result<bool> {
        let mut first_chunk = crate::cpu::zeroed::<Summary>(self.shape.size.height)?;
        self.summaries.download(0, &mut first_chunk)?;
        Ok(first_chunk.iter().any(|summary| summary.first != NONE))
    }

    /// Writes the results for `window`, which is whole strips from top to bottom.
    pub fn measure(&self, window: Window, scratch: &mut Scratch, results: Results) -> Result<()> {
        let size = self.shape.size;
        assert!(window.is_aligned(Size::new(STRIP, size.height), size) && window.row == 0);
        assert!(
            window.column + window.size.width <= size.width && window.size.height == size.height
        );
        assert!(scratch.height == size.height && scratch.words.device() == self.device());
        let canvas = Canvas {
            distances: self.cells_of(window, Some(results.distances)),
            nearest: self.cells_of(window, results.nearest),
            first_column: window.column as u32,
            width: window.size.width as u32,
            limit: self.shape.limit,
        };
        let bearings = self.cells_of(window, results.bearings);
        assert!(bearings.len() <= canvas.nearest.len(), "bearings need the nearest targets");

        // SAFETY: the canvas and the scratch are this device's, large enough, and borrowed exclusively.
        unsafe {
            match &self.shape.surface {
                &Surface::Flat(flat) => self.fill(flat, scratch, canvas, bearings),
                Surface::Round(graticule) => {
                    let round = graticule.metric(size, self.rows.span(), self.spans.span());
                    self.fill(round, scratch, canvas, bearings)
                }
            }
        }
    }

    fn cells_of<T>(&self, window: Window, buffer: Option<&mut Buffer<T>>) -> SpanMut<T>
    where
        T: Pod + Send + Sync,
    {
        buffer.map_or(SpanMut::EMPTY, |buffer| {
            assert!(buffer.len() >= window.size.cells() && buffer.device() == self.device());
            SpanMut::from_raw(buffer.span_mut().as_ptr(), window.size.cells())
        })
    }

    /// Fills a canvas, a sheet at a time.
    ///
    /// # Safety
    /// All spans are this device's and the caller's alone, and `scratch` is for this raster's height.
    unsafe fn fill<M: Compiled>(
        &self,
        metric: M,
        scratch: &mut Scratch,
        canvas: Canvas,
        bearings: SpanMut<f32>,
    ) -> Result<()> {
        let mask = Mask { summaries: self.summaries.span(), ..self.mask_without_summaries() };
        let (edges, hulls) = (scratch.edges.spans(), scratch.columns.spans());
        let (words, tiles) = (scratch.words.span_mut(), scratch.tiles.span_mut());
        let pending = scratch.pending.span_mut();
        let searches = self.lengths.len() == near::SQUARES && canvas.nearest.is_empty();
        let end = (canvas.first_column + canvas.width).div_ceil(SIDE);

        for first_strip in (canvas.first_column / SIDE..end).step_by(pending.len()) {
            let strips = (end - first_strip).min(pending.len() as u32);
            let sheet = Sheet { mask, words, tiles, pending, first_strip, strips };
            // SAFETY: the scratch holds this many strips, and each stage follows those that it reads.
            unsafe {
                self.run(SPREAD, Spread(sheet))?;
                self.run(SURVEY, Survey { sheet, pending: (!searches).into() })?;
                if searches {
                    let search = near::Params { sheet, canvas, lengths: self.lengths.span() };
                    match self.device().as_gpu() {
                        Some(gpu) => gpu::search_nearby(gpu, &search)?,
                        None => cpu::search_nearby(&search),
                    }
                }
                for hulls in [edges, hulls] {
                    let scene = Scene { sheet, hulls, metric };
                    self.run(M::GROW, Grow { scene, edges: edges.members })?;
                    match self.device().as_gpu() {
                        Some(gpu) => gpu::merge(gpu, scene)?,
                        None => cpu::merge(scene),
                    }
                }
                let paint = Paint { scene: Scene { sheet, hulls, metric }, canvas };
                match self.device().as_gpu() {
                    Some(gpu) => gpu::run(gpu, M::PAINT, &paint)?,
                    None => cpu::paint(&paint),
                }
            }
        }
        if !bearings.is_empty() && self.has_targets()? {
            // SAFETY: there are targets, so the canvas is complete.
            unsafe {
                self.run(M::AIM, Aim { metric, canvas, bearings, raster_width: mask.width })?
            };
        }
        Ok(())
    }

    /// # Safety
    /// As [`Stage::run`], for every item.
    unsafe fn run<S: Stage>(&self, kernel: Kernel<S>, stage: S) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe {
            match self.device().as_gpu() {
                Some(gpu) => gpu::run(gpu, kernel, &stage)?,
                None => cpu::run(&stage),
            }
        }
        Ok(())
    }
}

fn summaries(size: Size) -> usize {
    size.width.div_ceil(STRIP * STRIP) * size.height
}

/// The memory in which one sheet is worked out.
pub(crate) struct Scratch {
    height: usize,
    words: Buffer<Word>,
    tiles: Buffer<Tile>,
    pending: Buffer<u32>,
    edges: HullBuffers,
    columns: HullBuffers,
}

impl Scratch {
    /// The most that scratch for this many columns of a raster takes.
    pub fn bytes(raster: Size, columns: usize) -> u64 {
        let hull = size_of::<[u32; 5]>() + size_of::<Bridge>();
        let tile = STRIP * size_of::<Word>() + size_of::<Tile>() + (STRIP + EDGES as usize) * hull;
        (columns.div_ceil(STRIP) * (raster.height.div_ceil(STRIP) * tile + size_of::<u32>())) as u64
    }

    /// For sheets of at most this many columns of a raster.
    pub fn new(device: &Device, raster: Size, columns: usize) -> Result<Self> {
        let bands = raster.height.div_ceil(STRIP);
        let cells =
            if device.is_gpu() { GPU_SHEET } else { CORE_SHEET * rayon::current_num_threads() };
        let strips = columns.div_ceil(STRIP);
        let sheets = strips.div_ceil(cells.div_ceil(bands * STRIP * STRIP));
        let strips = strips.div_ceil(sheets);
        let tiles = strips * bands;
        Ok(Self {
            height: raster.height,
            words: Buffer::for_output(device, tiles * STRIP)?,
            tiles: Buffer::for_output(device, tiles)?,
            pending: Buffer::for_output(device, strips)?,
            edges: HullBuffers::new(device, tiles, EDGES)?,
            columns: HullBuffers::new(device, tiles, SIDE)?,
        })
    }
}

struct HullBuffers {
    members: Buffer<u32>,
    before: Buffer<u32>,
    after: Buffer<u32>,
    ends: Buffer<[u32; 2]>,
    bridges: Buffer<Bridge>,
    lanes: u32,
}

impl HullBuffers {
    fn new(device: &Device, tiles: usize, lanes: u32) -> Result<Self> {
        let len = tiles * lanes as usize;
        Ok(Self {
            members: Buffer::for_output(device, len)?,
            before: Buffer::for_output(device, len)?,
            after: Buffer::for_output(device, len)?,
            ends: Buffer::for_output(device, len)?,
            bridges: Buffer::for_output(device, len)?,
            lanes,
        })
    }

    fn spans(&mut self) -> Hulls {
        Hulls {
            members: self.members.span_mut(),
            before: self.before.span_mut(),
            after: self.after.span_mut(),
            ends: self.ends.span_mut(),
            bridges: self.bridges.span_mut(),
            lanes: self.lanes,
        }
    }
}
