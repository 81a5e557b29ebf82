//! A run with a diffusivity for each cell, in either float.

mod stencil;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::double::layout::Float;
use kernels_gpu::heat::materials::layout::{Export, Floats, NO_FAULT, Prepare, Survey};
use kernels_gpu::heat::materials::rule::Row;
use kernels_gpu::heat::materials::{Scalar, tile};
use kernels_gpu::heat::strip::Strip;
use kernels_gpu::heat::strip::rules::{self, HEAT_MATERIAL_STRIPS};
use kernels_gpu::heat::tuning::{CPU_MATERIAL_STEPS, MATERIAL_STRIP_STEPS};

use self::stencil::Conductances;
use super::plan::Bands;
use super::{HeatOptions, Within, gpu, name_cell, stream, too_hot_error};
use crate::device::gpu::{Gpu, Launch};
use crate::device::{Backend, Buffer};
use crate::ops::pass;
use crate::{CellType, Device, Error, Grid, Result};

/// The greatest diffusivity between two neighbours. Fails if a cell's is negative or infinite.
pub(crate) fn greatest_diffusivity(
    diffusivity: &Grid<f32>,
    wraps: bool,
    within: Within,
) -> Result<f64> {
    let mut findings = Buffer::from_slice(diffusivity.device(), &[0, NO_FAULT])?;
    let survey = Survey { diffusivity: floats(diffusivity), wraps, findings: findings.span_mut() };
    // SAFETY: the grid is borrowed, and the findings are on its device.
    unsafe { pass::run(diffusivity.device(), survey) }?;
    let findings = findings.into_vec()?;
    if findings[1] != NO_FAULT {
        let cell = name_cell(within, findings[1] as usize, diffusivity.size().width);
        let cause = format!(
            "the diffusivity at {cell} is negative or infinite; if that value stands for a missing cell, declare it as nodata"
        );
        return Err(Error::data("diffuse heat", cause));
    }
    // As the decimal that somebody wrote, one value takes as many steps as that number does.
    Ok((f64::from_bits(findings[0]) as f32).to_string().parse().expect("a float's own text"))
}

fn floats<F: Float>(grid: &Grid<F>) -> Floats {
    let (cells, stride) = grid.strided_span();
    Floats { size: grid.size(), bytes: cells.cast(), stride, is_f64: F::TYPE == CellType::Float64 }
}

/// Buffers on one device. All but the strips and the rows, which are never empty, have the layout's cells.
pub(super) struct Materials<F> {
    pub layout: Layout,
    /// For a large grid in `f32` on a GPU.
    strips: Option<Buffer<Strip>>,
    rows: Buffer<Row>,
    across: Buffer<F>,
    down: Buffer<F>,
    /// The temperatures now.
    pub before: Buffer<F>,
    /// Where the next steps put theirs.
    after: Buffer<F>,
}

impl<F: Scalar> Materials<F> {
    pub fn new<G: Float>(
        start: &Grid<G>,
        sources: Option<&Grid<G>>,
        diffusivity: &Grid<f32>,
        options: &HeatOptions,
        rows: Vec<Row>,
    ) -> Result<Self> {
        assert!(!rows.is_empty());
        sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        start.check_matches(diffusivity)?;
        let (device, layout) = (start.device(), Layout::of(start.size(), start.device().is_gpu()));
        let plane = || Buffer::for_output(device, layout.cells());
        let (rows, mut too_hot) =
            (Buffer::from_vec(device, rows)?, Buffer::from_slice(device, &[NO_FAULT])?);
        let mut run = Self {
            layout,
            strips: Self::strips(device, layout)?,
            rows,
            across: plane()?,
            down: plane()?,
            before: plane()?,
            after: plane()?,
        };
        if cfg!(debug_assertions) {
            // The usual poison is a number, which a conductance of zero would hide.
            run.after.fill(F::MISSING)?;
        }
        let prepare = Prepare {
            layout,
            start: floats(start),
            sources: sources.map_or(Floats::NONE, floats),
            diffusivity: floats(diffusivity),
            zero_is_source: options.zero_is_source,
            rows: run.rows.span(),
            across: run.across.span_mut(),
            down: run.down.span_mut(),
            temperatures: run.before.span_mut(),
            too_hot: too_hot.span_mut(),
        };
        // SAFETY: the grids are borrowed and on this device, and the planes have the layout's cells.
        unsafe { pass::run(device, prepare) }?;
        match too_hot.into_vec()?[0] {
            NO_FAULT => Ok(run),
            first => Err(too_hot_error(layout, Some(first as usize), options)),
        }
    }

    fn strips(device: &Device, layout: Layout) -> Result<Option<Buffer<Strip>>> {
        device.dispatch(|backend| {
            let Backend::Gpu(card) = backend else { return Ok(None) };
            let bands = Bands::of(layout, MATERIAL_STRIP_STEPS, card.card().multiprocessors);
            if !bands.streams || F::TYPE != CellType::Float32 {
                return Ok(None);
            }
            Buffer::from_vec(device, bands.cover(gpu::resident(card, HEAT_MATERIAL_STRIPS)?))
                .map(Some)
        })
    }

    pub fn device(&self) -> &Device {
        self.rows.device()
    }

    /// The steps in one trip through memory.
    pub fn steps_at_once(&self) -> usize {
        match self.strips {
            Some(_) => MATERIAL_STRIP_STEPS,
            None if self.device().is_gpu() => F::TILE.halo,
            None => CPU_MATERIAL_STEPS,
        }
    }

    pub fn advance(&mut self, mut steps: u64) -> Result<()> {
        let device = self.device().clone();
        while steps > 0 {
            steps -= device.dispatch(|backend| match backend {
                Backend::Gpu(gpu) => self.launch(gpu, steps),
                Backend::Cpu => {
                    let stencil = Conductances {
                        rows: self.rows.host()?,
                        across: self.across.host()?,
                        down: self.down.host()?,
                    };
                    Ok(stream::trip(
                        &stencil,
                        self.layout,
                        steps,
                        self.before.host()?,
                        self.after.host_mut()?,
                    ))
                }
            })?;
            std::mem::swap(&mut self.before, &mut self.after);
        }
        Ok(())
    }

    /// Queues as many of `steps` as one launch can take, and says how many.
    fn launch(&mut self, gpu: &Gpu, steps: u64) -> Result<u64> {
        if let Some(strips) = self.strips.as_ref().filter(|_| steps >= MATERIAL_STRIP_STEPS as u64)
        {
            let [across, down, before] =
                [&self.across, &self.down, &self.before].map(|it| it.span().cast());
            let rule =
                (HEAT_MATERIAL_STRIPS, rules::Materials { rows: self.rows.span(), across, down });
            // SAFETY: only a run in `f32` has strips, which are its layout's. It has rows, and planes of the layout's cells.
            unsafe {
                gpu::stream(gpu, self.layout, strips, rule, (before, self.after.span_mut().cast()))
            }?;
            return Ok(MATERIAL_STRIP_STEPS as u64);
        }
        let steps = steps.min(F::TILE.halo as u64);
        let params = tile::Params {
            layout: self.layout,
            steps: steps as u32,
            rows: self.rows.span(),
            across: self.across.span(),
            down: self.down.span(),
            before: self.before.span(),
            after: self.after.span_mut(),
        };
        let blocks = Launch::blocks(tile::tiles::<F>(self.layout).cells(), tile::BLOCK);
        // SAFETY: there is a block for each tile, and a run has rows, and planes of its layout's cells.
        unsafe {
            gpu.launch(
                F::TILES,
                Launch { shared_bytes: tile::shared_bytes::<F>(), ..blocks },
                &params,
            )
        }?;
        Ok(steps)
    }

    /// Copies the temperatures to a grid of the run's size and device.
    pub fn export<G: Float>(&self, out: &mut Grid<G>) -> Result<()> {
        assert!(out.size() == self.layout.size && out.device() == self.device());
        out.write_dense(|out| {
            let export = Export {
                layout: self.layout,
                down: self.down.span(),
                temperatures: self.before.span(),
                out: out.buffer_mut().span_mut().cast(),
                is_f64: G::TYPE == CellType::Float64,
            };
            // SAFETY: the grid fits, and is borrowed exclusively.
            unsafe { pass::run(self.device(), export) }
        })
    }
}
