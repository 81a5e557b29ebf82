//! A run in `f64`.

mod cpu;
mod gpu;
mod stencil;

use kernels_gpu::Span;
use kernels_gpu::heat::Layout;
use kernels_gpu::heat::double::layout::{Float, Start};
use kernels_gpu::heat::double::{Links, Rates};

use super::{HeatOptions, too_hot_error};
use crate::device::{Backend, Buffer};
use crate::{Device, Grid, Result};

/// Buffers on one device. All but the rates, which are never empty, have the layout's cells.
pub(super) struct Double {
    pub layout: Layout,
    rates: Buffer<Rates>,
    links: Buffer<Links>,
    /// The temperatures now.
    pub before: Buffer<f64>,
    /// Where the next steps put theirs.
    after: Buffer<f64>,
}

impl Double {
    pub fn new<F: Float>(
        start: &Grid<F>,
        sources: Option<&Grid<F>>,
        options: &HeatOptions,
        rates: &[Rates],
    ) -> Result<Self> {
        assert!(!rates.is_empty());
        sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        let (device, layout) = (start.device(), Layout::of(start.size(), start.device().is_gpu()));
        let mut run = Self {
            layout,
            rates: Buffer::from_slice(device, rates)?,
            links: Buffer::for_output(device, layout.cells())?,
            before: Buffer::for_output(device, layout.cells())?,
            after: Buffer::for_output(device, layout.cells())?,
        };
        let (values, stride) = start.strided_span();
        let (sources, sources_stride) = sources.map_or((Span::EMPTY, 0), Grid::strided_span);
        let strides = [stride, sources_stride];
        let start = Start {
            size: layout.size,
            values,
            sources,
            strides,
            zero_is_source: options.zero_is_source,
        };
        // SAFETY: the spans are of borrowed grids, which have the run's size and device.
        let too_hot = device.dispatch(|backend| unsafe {
            match backend {
                Backend::Gpu(gpu) => gpu::prepare(gpu, start, &mut run),
                Backend::Cpu => cpu::prepare(start, &mut run),
            }
        })?;
        if too_hot {
            return Err(too_hot_error(
                layout,
                run.links.to_vec()?.iter().position(|&it| it == Links::TOO_HOT),
                options,
            ));
        }
        Ok(run)
    }

    pub fn device(&self) -> &Device {
        self.links.device()
    }

    pub fn advance(&mut self, mut steps: u64) -> Result<()> {
        let device = self.device().clone();
        while steps > 0 {
            steps -= device.dispatch(|backend| match backend {
                Backend::Gpu(gpu) => gpu::step(gpu, self, steps),
                Backend::Cpu => cpu::step(self, steps),
            })?;
            std::mem::swap(&mut self.before, &mut self.after);
        }
        Ok(())
    }

    /// Copies the temperatures to a grid of the run's size and device.
    pub fn export<F: Float>(&self, out: &mut Grid<F>) -> Result<()> {
        self.device().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => {
                out.write_dense(|out| gpu::export(gpu, self.layout, &self.before, out))
            }
            Backend::Cpu => cpu::export(self.layout, &self.before, out),
        })
    }

    /// Frees the memory that only further steps would need.
    pub fn stop(&mut self) {
        self.after = Vec::new().into();
    }
}
