//! The order of proximity's stages. Both devices follow it.

use bytemuck::Pod;
use glam::DVec2;
use kernels_gpu::proximity::candidates::Gather;
use kernels_gpu::proximity::edges::Gauge;
use kernels_gpu::proximity::envelope::{Scene, Sites};
use kernels_gpu::proximity::evaluate::{Aim, Evaluate, Output};
use kernels_gpu::proximity::grow::Grow;
use kernels_gpu::proximity::mask::{Carry, Mask, Outside, Summarize, Summary};
use kernels_gpu::proximity::merge::Merge;
use kernels_gpu::proximity::metric::Metric;
use kernels_gpu::proximity::slab::Survey;
use kernels_gpu::proximity::tables::{Angles, Lengths};
use kernels_gpu::proximity::{
    ANGLES, Builders, CARRY, Compiled, GATHER, LENGTHS, SIDE, SUMMARIZE, SURVEY, Stage, near,
};
use kernels_gpu::{Kernel, SpanMut};

use super::scratch::{Parts, Scratch};
use super::shape::{Shape, Surface, round};
use super::{TargetMask, cpu, gpu};
use crate::device::gpu::Gpu;
use crate::device::{Backend, Buffer};
use crate::grid::Window;
use crate::{Device, Result, Size};

/// Windows start at a multiple of this many columns.
pub(crate) const STRIP: usize = SIDE as usize;
/// Bearings that take a core no more than a second.
const AIMED_AT_ONCE: usize = 1 << 22;
/// On so few cells, the search among nearby targets would save less than its two launches take.
const UNSEARCHED: usize = 4 * STRIP * STRIP;

/// Measures any full-height window of a raster. A cell's results do not depend on the window.
pub(crate) struct Finder<'a> {
    shape: &'a Shape,
    /// The raster's columns that the mask has. Windows are counted from its first.
    extent: Window,
    bits: Buffer<u32>,
    outside: Buffer<Outside>,
    /// Is asked now and then whether to go on.
    pub check: &'a (dyn Fn() -> Result<()> + Sync),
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

    /// `bits` are those of a [`TargetMask`].
    pub fn new(shape: &'a Shape, bits: Buffer<u32>) -> Result<Self> {
        Self::of_columns(shape, Window::whole(shape.size), bits, Vec::new().into())
    }

    /// For the mask of an `extent` that is whole strips from top to bottom. Unless that is the raster,
    /// `outside` has each row, on the mask's device, and speaks only of columns of the raster.
    pub(super) fn of_columns(
        shape: &'a Shape,
        extent: Window,
        bits: Buffer<u32>,
        outside: Buffer<Outside>,
    ) -> Result<Self> {
        assert_eq!(bits.len(), TargetMask::words(extent.size));
        let (device, Size { width, height }) = (&bits.device().clone(), shape.size);
        let mut finder = Self {
            shape,
            extent,
            bits,
            outside,
            check: &|| Ok(()),
            summaries: Buffer::for_output(device, summaries(extent.size))?,
            rows: Vec::new().into(),
            spans: Vec::new().into(),
            lengths: Vec::new().into(),
        };
        let summaries = finder.summaries.span_mut();
        let summarize = Summarize { mask: finder.mask(), summaries };
        // SAFETY: the buffers are this device's, of the mask's size, and the finder's own.
        unsafe {
            finder.run(SUMMARIZE, summarize)?;
            if summarize.mask.chunks() > 1 {
                finder.run(CARRY, Carry(summarize))?;
            }
            match shape.surface {
                Surface::Flat(flat)
                    if flat.sides == DVec2::ONE && shape.size.cells() > UNSEARCHED =>
                {
                    finder.lengths = Buffer::for_output(device, near::SQUARES)?;
                    let lengths = finder.lengths.span_mut();
                    finder.run(LENGTHS, Lengths { flat, limit: shape.limit, lengths })?;
                }
                Surface::Flat(_) => {}
                Surface::Round(graticule) => {
                    finder.rows = Buffer::for_output(device, height)?;
                    finder.spans = Buffer::for_output(device, width)?;
                    let (rows, spans) = (finder.rows.span_mut(), finder.spans.span_mut());
                    finder.run(ANGLES, Angles { graticule, rows, spans })?;
                }
            }
        }
        Ok(finder)
    }

    pub fn device(&self) -> &Device {
        self.bits.device()
    }

    fn mask(&self) -> Mask {
        Mask {
            bits: self.bits.span(),
            summaries: self.summaries.span(),
            outside: self.outside.span(),
            width: self.extent.size.width as u32,
            height: self.extent.size.height as u32,
            first_column: self.extent.column as u32,
            raster_width: self.shape.size.width as u32,
        }
    }

    /// Writes the results for `window`, which is whole strips from top to bottom. Without any
    /// target, every cell is missing.
    pub fn measure(&self, window: Window, scratch: &mut Scratch, results: Results) -> Result<()> {
        let size = self.extent.size;
        assert!(window.is_aligned(Size::new(STRIP, size.height), size) && window.row == 0);
        assert!(
            window.column + window.size.width <= size.width && window.size.height == size.height
        );
        assert!(scratch.device() == self.device());
        let output = Output {
            distances: self.cells_of(window, Some(results.distances)),
            nearest: self.cells_of(window, results.nearest),
            first_column: window.column as u32,
            width: window.size.width as u32,
            limit: self.shape.limit,
        };
        let bearings = self.cells_of(window, results.bearings);
        assert!(bearings.len() <= output.nearest.len(), "bearings need the nearest targets");

        // SAFETY: the output and the scratch are this device's, large enough, and borrowed exclusively.
        unsafe {
            match &self.shape.surface {
                &Surface::Flat(flat) => self.fill(flat, gpu::evaluate, scratch, output, bearings),
                Surface::Round(graticule) => {
                    let round = round(graticule, self.rows.span(), self.spans.span());
                    self.fill(round, gpu::evaluate_round, scratch, output, bearings)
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

    /// Fills an output, a slab at a time. A GPU's last stage is `evaluate`.
    ///
    /// # Safety
    /// All spans are this device's and the caller's alone.
    unsafe fn fill<M: Compiled>(
        &self,
        metric: M,
        evaluate: unsafe fn(&Gpu, &Evaluate<M>) -> Result<()>,
        scratch: &mut Scratch,
        output: Output,
        bearings: SpanMut<f32>,
    ) -> Result<()> {
        let mask = self.mask();
        let searches = self.lengths.len() == near::SQUARES && output.nearest.is_empty();
        let end = (output.first_column + output.width).div_ceil(SIDE);
        // By the raster alone, so that neither the device nor the window changes a bit.
        let run = share(self.shape.size.width.div_ceil(STRIP) * mask.bands() as usize, 8);

        for first_strip in (output.first_column / SIDE..end).step_by(scratch.strips) {
            (self.check)()?;
            let strips = (end - first_strip).min(scratch.strips as u32);
            let Parts { slab, edges, edge_envelopes, candidates, envelopes } =
                scratch.parts(mask, first_strip, strips);
            let search = near::Params {
                slab,
                output,
                lengths: self.lengths.span(),
                run: share(slab.tile_count() / 4, 4),
            };
            let edges = Scene { slab, metric, sites: edges, envelopes: edge_envelopes };
            let gather = Gather { slab, edges: edge_envelopes, candidates };
            let scene = Scene { slab, metric, sites: candidates, envelopes };
            let last = Evaluate { scene, output, run, only_far: false };
            // SAFETY: the scratch is this device's, and each stage follows those that it reads.
            unsafe {
                self.run(SURVEY, Survey { slab, pending: (!searches).into() })?;
                if searches {
                    self.either(gpu::search_nearby, cpu::search_nearby, &search)?;
                }
                self.run(M::GAUGE, Gauge(edges))?;
                self.build(
                    M::EDGES,
                    Grow { scene: edges, group: share(slab.tile_count() / 8, 2) },
                )?;
                self.either(gpu::rank, cpu::rank, &gather)?;
                self.run(GATHER, gather)?;
                self.build(M::COLUMNS, Grow { scene, group: share(slab.tile_count(), 4) })?;
                self.either(evaluate, cpu::evaluate, &last)?;
            }
        }
        let output = Output { first_column: mask.first_column + output.first_column, ..output };
        (0..bearings.len()).step_by(AIMED_AT_ONCE).try_for_each(|first| {
            (self.check)()?;
            let len = AIMED_AT_ONCE.min(bearings.len() - first);
            let bearings = SpanMut::from_raw(bearings.as_ptr().wrapping_add(first), len);
            // SAFETY: the output is complete.
            unsafe {
                self.run(
                    M::AIM,
                    Aim { metric, output, bearings, first, raster_width: mask.raster_width },
                )
            }
        })
    }

    /// Makes a scene's envelopes.
    ///
    /// # Safety
    /// As [`Stage::run`], for every item.
    unsafe fn build<M: Metric, S: Sites>(
        &self,
        kernels: Builders<M, S>,
        grow: Grow<M, S>,
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe {
            self.run(kernels.grow, grow)?;
            self.device().dispatch(|backend| match backend {
                Backend::Gpu(gpu) => gpu::merge(gpu, kernels.merge, grow),
                Backend::Cpu => Merge::after(grow).try_for_each(|stage| cpu::run(&stage)),
            })
        }
    }

    /// Runs a step that each device takes in its own way.
    ///
    /// # Safety
    /// That of the two functions.
    unsafe fn either<P: Sync>(
        &self,
        on_gpu: unsafe fn(&Gpu, &P) -> Result<()>,
        on_cpu: unsafe fn(&P) -> Result<()>,
        params: &P,
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe {
            self.device().dispatch(|backend| match backend {
                Backend::Gpu(gpu) => on_gpu(gpu, params),
                Backend::Cpu => on_cpu(params),
            })
        }
    }

    /// # Safety
    /// As [`Stage::run`], for every item.
    unsafe fn run<S: Stage>(&self, kernel: Kernel<S>, stage: S) -> Result<()> {
        // SAFETY: by this function's contract.
        unsafe {
            self.device().dispatch(|backend| match backend {
                Backend::Gpu(gpu) => gpu::run(gpu, kernel, &stage),
                Backend::Cpu => cpu::run(&stage),
            })
        }
    }
}

fn summaries(size: Size) -> usize {
    size.width.div_ceil(STRIP * STRIP) * size.height
}

/// How many pages or tiles a thread takes, of a raster or slab with so many tiles: up to `most`, where
/// that leaves enough threads to fill a GPU.
fn share(tiles: usize, most: u32) -> u32 {
    /// About as many warps as an H100 runs at once.
    const WARPS: usize = 8192;
    1 << (tiles / WARPS).clamp(1, most as usize).ilog2()
}
