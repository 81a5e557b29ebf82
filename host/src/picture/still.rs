//! PNG files.

use std::fs::File;
use std::io::{BufWriter, Write};

use super::Picture;
use crate::files::Staged;
use crate::{Result, Size};

pub(crate) fn write_png(picture: &Picture, file: &Staged) -> Result<()> {
    let colours = picture.colours.to_vec()?;
    let encode = || {
        let out = BufWriter::new(File::create(file.path())?);
        let mut png = encoder(out, picture.size).write_header()?;
        png.write_image_data(bytemuck::cast_slice(&colours)).and_then(|()| png.finish())
    };
    encode().map_err(|error| file.error(error))
}

pub(super) fn encoder<W: Write>(out: W, size: Size) -> png::Encoder<'static, W> {
    let mut encoder = png::Encoder::new(out, size.width as u32, size.height as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder
}
