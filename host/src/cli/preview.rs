//! `--preview`: a picture of a finished raster.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use crate::files::{Source, Staged};
use crate::window::Window;
use crate::{Error, Result, Size};

/// The longest side of a preview, in pixels.
const LONGEST_SIDE: usize = 2048;

#[derive(clap::Args, Clone)]
pub(super) struct PreviewOptions {
    /// Also draw the result as a PNG picture, with missing cells transparent
    #[arg(long, value_name = "FILE.png")]
    preview: Option<PathBuf>,
}

impl PreviewOptions {
    /// The name of the preview, if one is wanted.
    pub fn path(&self) -> Result<Option<&Path>> {
        match &self.preview {
            Some(path)
                if !path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("png")) =>
            {
                Err(Error::argument("preview", path.display(), "its name must end in .png"))
            }
            path => Ok(path.as_deref()),
        }
    }

    /// Draws the first band of `raster`.
    pub fn draw(&self, raster: &Source, file: &Staged) -> Result<()> {
        let (size, values) = sample(raster)?;
        let finite =
            || values.iter().filter(|value| value.is_finite()).map(|&value| f64::from(value));
        let (low, high) = (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
        let colour = |value: &f32| {
            let place = (f64::from(*value) - low) / (high - low).max(f64::MIN_POSITIVE);
            let colorous::Color { r, g, b } =
                colorous::VIRIDIS.eval_continuous(place.clamp(0.0, 1.0));
            if value.is_nan() { [0; 4] } else { [r, g, b, 255] }
        };
        let pixels: Vec<u8> = values.iter().flat_map(colour).collect();
        let encode = || {
            let mut png = png::Encoder::new(
                BufWriter::new(File::create(file.path())?),
                size.width as u32,
                size.height as u32,
            );
            png.set_color(png::ColorType::Rgba);
            let mut png = png.write_header()?;
            png.write_image_data(&pixels).and_then(|()| png.finish())
        };
        encode().map_err(|error| file.error(error))
    }
}

/// Every nth cell of every nth row, read in bounded memory.
fn sample(raster: &Source) -> Result<(Size, Vec<f32>)> {
    let whole = raster.size();
    let step = whole.width.max(whole.height).div_ceil(LONGEST_SIDE);
    let size = Size::new(whole.width.div_ceil(step), whole.height.div_ceil(step));
    let mut samples = vec![f32::NAN; size.cells()];
    let mut values = Vec::new();
    for window in Window::whole(whole).split(Size::new(4096, 256)) {
        values.resize(window.size.cells(), 0.0);
        raster.read_values(1, window, &mut values)?;
        let picked = |start: usize, len| (start.next_multiple_of(step)..start + len).step_by(step);
        for row in picked(window.row, window.size.height) {
            for column in picked(window.column, window.size.width) {
                let value = values[(row - window.row) * window.size.width + column - window.column];
                samples[row / step * size.width + column / step] = value;
            }
        }
    }
    Ok((size, samples))
}
