//! Previews, and the colours of every picture.

use std::fs::File;
use std::path::Path;

use super::JobOptions;
use crate::device::cpu;
use crate::files::{Source, Staged};
use crate::grid::Window;
use crate::picture::{self, Colormap, Extremes, Range, Renderer, Shrink, Style};
use crate::{Device, Error, Grid, Raster, Result, Size};

/// The longest side of a preview, in pixels.
const LONGEST_SIDE: usize = 2048;
/// About how much of a raster is read at a time.
const PIECE: Size = Size::new(4096, 256);

impl Raster {
    /// Draws the first band as a job's [preview](JobOptions::preview), over any earlier picture.
    pub fn write_preview(&self, path: impl AsRef<Path>) -> Result<()> {
        let look =
            Look::of(&JobOptions { preview: Some(path.as_ref().into()), ..JobOptions::default() })?;
        let file = Staged::new(path.as_ref(), true)?;
        look.draw(&self.0, &file, || Ok(()))?;
        file.commit(&[])
    }
}

/// What the caller has chosen of a [`Style`].
#[derive(Clone, Copy)]
pub(super) struct Look {
    colormap: Option<Colormap>,
    range: Option<Range>,
}

impl Look {
    /// Checks the options about pictures.
    pub fn of(options: &JobOptions) -> Result<Self> {
        let is_png =
            |path: &Path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("png"));
        if let Some(path) = options.preview.as_deref().filter(|path| !is_png(path)) {
            return Err(Error::argument("preview", path.display(), "its name must end in .png"));
        }
        let range = options.range.map(|(low, high)| {
            match low.is_finite() && high.is_finite() && low < high {
                true => Ok(Range { low, high }),
                false => Err(Error::argument(
                    "range",
                    format!("{low},{high}"),
                    "give a number and a greater number",
                )),
            }
        });
        Ok(Self { colormap: options.colormap, range: range.transpose()? })
    }

    /// Takes from `style` whatever has not been chosen.
    pub fn or(self, style: Style) -> Self {
        Self {
            colormap: self.colormap.or(Some(style.colormap)),
            range: self.range.or(Some(style.range)),
        }
    }

    /// The style for values that have these extremes.
    pub fn style(&self, extremes: impl FnOnce() -> Result<Extremes>) -> Result<Style> {
        let range = self.range.map_or_else(|| extremes().map(|extremes| extremes.0), Ok)?;
        Ok(Style { colormap: self.colormap.unwrap_or(Colormap::Viridis), range })
    }

    /// Draws the first band of `raster`, in bounded memory, for as long as `go_on` succeeds.
    pub fn draw(
        &self,
        raster: &Source,
        file: &Staged,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let read = |window, values: &mut [f32]| {
            go_on().and_then(|()| raster.read_values(1, window, values))
        };
        self.draw_pieces(raster.size(), PIECE, read, file)
    }

    /// Draws a raster that is `read` in pieces of about this size.
    pub fn draw_pieces(
        &self,
        size: Size,
        piece: Size,
        read: impl Fn(Window, &mut [f32]) -> Result<()>,
        file: &Staged,
    ) -> Result<()> {
        let (means, extremes) = shrunk(Shrink::to_fit(size, LONGEST_SIDE), piece, read)?;
        render(&means, self.style(|| Ok(extremes))?, file)
    }

    /// Draws a grid, on its own device.
    pub fn draw_grid(&self, grid: &Grid<f32>, file: &Staged) -> Result<()> {
        render(grid, self.style(|| Extremes::of(grid))?, file)
    }
}

/// The mean for each pixel of a raster that is `read` in pieces of about this size, and its cells' extremes.
pub(super) fn shrunk(
    shrink: Shrink,
    piece: Size,
    read: impl Fn(Window, &mut [f32]) -> Result<()>,
) -> Result<(Grid<f32>, Extremes)> {
    let (factor, size) = (shrink.factor, shrink.pixels());
    let piece =
        Size::new(piece.width.next_multiple_of(factor), piece.height.next_multiple_of(factor));
    let (mut means, mut values) = (vec![0.0; size.cells()], Vec::new());
    let mut extremes = Extremes::NONE;
    for window in Window::whole(shrink.cells).split(piece) {
        values.resize(window.size.cells(), 0.0);
        read(window, &mut values)?;
        extremes.include(&values);
        let corner = &mut means[window.row / factor * size.width + window.column / factor..];
        let shrink = Shrink { cells: window.size, factor };
        cpu::with_threads(|| {
            picture::shrink_into(shrink, &values, corner, size.width);
            Ok(())
        })?;
    }
    Ok((Grid::from_vec(&Device::cpu(), size, means)?, extremes))
}

fn render(grid: &Grid<f32>, style: Style, file: &Staged) -> Result<()> {
    let renderer = Renderer::new(grid.device(), style, Shrink::to_fit(grid.size(), LONGEST_SIDE))?;
    let picture = renderer.render(grid)?;
    let out = File::create(file.path()).map_err(|error| file.error(error))?;
    picture::write_png(out, picture.size, &picture.colours()?).map_err(|error| file.error(error))
}
