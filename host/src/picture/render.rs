//! Colouring a grid, on its own device.

use kernels_gpu::picture::{self, Colour, Range, Shrink};
use rayon::prelude::*;

use super::Colormap;
use crate::device::cpu::vectorized;
use crate::device::gpu::{Gpu, Launch};
use crate::device::{Backend, Buffer};
use crate::{Device, Grid, Result, Size};

/// How values become colours.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub colormap: Colormap,
    pub range: Range,
}

/// Pixels, row after row, on the device that rendered them.
pub(crate) struct Picture {
    pub size: Size,
    pub(super) colours: Buffer<Colour>,
    pub(super) shades: Buffer<u8>,
}

impl Picture {
    /// Red, green, blue and alpha for each pixel.
    pub fn colours(&self) -> Result<Vec<u8>> {
        Ok(bytemuck::cast_slice(&self.colours.to_vec()?).to_vec())
    }
}

/// Renders grids of one size in one style.
pub(crate) struct Renderer {
    range: Range,
    table: Buffer<Colour>,
    shrink: Shrink,
}

impl Renderer {
    /// For grids on `device`, of the size that `shrink` starts from.
    pub fn new(device: &Device, style: Style, shrink: Shrink) -> Result<Self> {
        let table = Buffer::from_vec(device, style.colormap.table())?;
        Ok(Self { range: style.range, table, shrink })
    }

    pub fn render(&self, grid: &Grid<f32>) -> Result<Picture> {
        let (device, size) = (self.table.device(), self.shrink.pixels());
        assert!(grid.device() == device && grid.size() == self.shrink.cells);
        let mut picture = Picture {
            size,
            colours: Buffer::for_output(device, size.cells())?,
            shades: Buffer::for_output(device, size.cells())?,
        };
        device.dispatch(|backend| match backend {
            Backend::Gpu(gpu) => self.render_on_gpu(gpu, grid, &mut picture),
            Backend::Cpu => self.render_on_cpu(grid, &mut picture),
        })?;
        Ok(picture)
    }

    fn render_on_gpu(&self, gpu: &Gpu, grid: &Grid<f32>, out: &mut Picture) -> Result<()> {
        let params = picture::Params {
            shrink: self.shrink,
            range: self.range,
            table: self.table.span(),
            cells: grid.buffer().span(),
            colours: out.colours.span_mut(),
            shades: out.shades.span_mut(),
        };
        let launch = Launch::covering(out.size.cells(), picture::BLOCK);
        // SAFETY: `render` checked the grid and sized the picture, and a colour map's table has every level.
        unsafe { gpu.launch(picture::PICTURE_RENDER, launch, &params) }
    }

    fn render_on_cpu(&self, grid: &Grid<f32>, out: &mut Picture) -> Result<()> {
        let (cells, table, width) = (grid.buffer().host()?, self.table.host()?, out.size.width);
        let colours = out.colours.host_mut()?.par_chunks_mut(width);
        let rows = colours.zip(out.shades.host_mut()?.par_chunks_mut(width)).enumerate();
        rows.for_each(|(y, (colours, shades))| {
            let mut means = vec![0.0; width];
            shrink_row(self.shrink, cells, y, &mut means);
            colour_row(&means, self.range, table, colours, shades);
        });
        Ok(())
    }
}

/// Scales `cells` down into rows that start `pitch` apart in `means`.
pub(crate) fn shrink_into(shrink: Shrink, cells: &[f32], means: &mut [f32], pitch: usize) {
    let Size { width, height } = shrink.pixels();
    let rows = means.par_chunks_mut(pitch).take(height).enumerate();
    rows.for_each(|(y, row)| shrink_row(shrink, cells, y, &mut row[..width]));
}

fn shrink_row(shrink: Shrink, cells: &[f32], y: usize, means: &mut [f32]) {
    for (x, mean) in means.iter_mut().enumerate() {
        *mean = shrink.mean(x, y, |index| cells[index]);
    }
}

vectorized! {
    fn colour_row(
        means: &[f32],
        range: Range,
        table: &[Colour],
        colours: &mut [Colour],
        shades: &mut [u8],
    ) {
        for ((&mean, colour), shade) in means.iter().zip(colours).zip(shades) {
            let level = range.level(mean);
            (*colour, *shade) = (table[level], picture::shade(level));
        }
    }
}

/// The least and the greatest of the finite values seen so far.
#[derive(Clone, Copy)]
pub(crate) struct Extremes(pub Range);

impl Extremes {
    pub const NONE: Self = Self(Range { low: f32::MAX, high: f32::MIN });

    pub fn of(grid: &Grid<f32>) -> Result<Self> {
        const PIECE: usize = 1 << 18;
        let (mut extremes, mut piece, cells) = (Self::NONE, Vec::new(), grid.size().cells());
        for start in (0..cells).step_by(PIECE) {
            piece.resize(PIECE.min(cells - start), 0.0);
            grid.buffer().download(start, &mut piece)?;
            extremes.include(&piece);
        }
        Ok(extremes)
    }

    pub fn include(&mut self, values: &[f32]) {
        for &value in values.iter().filter(|value| value.is_finite()) {
            self.0 = Range { low: self.0.low.min(value), high: self.0.high.max(value) };
        }
    }
}
