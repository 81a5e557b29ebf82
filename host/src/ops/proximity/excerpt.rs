//! Measuring some of a raster's columns without the others. Of all the targets in a row, at most four beyond
//! those columns can be the nearest: the next on each side, and round the globe the first and the last.

use kernels_gpu::proximity::mask::{FAR, Outside, pitch};

use super::{Finder, STRIP, Shape, TargetMask};
use crate::device::{Buffer, cpu};
use crate::grid::Window;
use crate::{Device, Error, Result, Size};

/// The targets in whole strips of a raster, from top to bottom.
pub(crate) struct Excerpt<'a> {
    pub window: Window,
    /// For each row, a word for each strip.
    pub bits: &'a [u32],
    /// For each row, the raster's columns of its first target, the last before the window, the first after
    /// it, and its last. One that there is not is negative.
    pub neighbours: &'a [[i32; 4]],
}

impl Excerpt<'_> {
    /// A finder that gives these columns the results that they have in the whole raster, and the window to ask it for.
    pub fn finder<'s>(&self, shape: &'s Shape, device: &Device) -> Result<(Finder<'s>, Window)> {
        let Self { window, bits, neighbours } = *self;
        self.check(shape.size)?;
        // The search among nearby rows, and the last edge, look into the strips on both sides.
        let extent = window.grown(STRIP, shape.size);
        let (start, end) = (extent.column as i32, (extent.column + extent.size.width) as i32);
        let (pitch, skipped) = (pitch(extent.size.height), window.column - extent.column);
        let mut words = cpu::zeroed(TargetMask::words(extent.size))?;
        let mut outside = Vec::with_capacity(neighbours.len());
        let rows = bits.chunks(window.size.width.div_ceil(STRIP)).zip(neighbours);
        for (row, (bits, &[first, before, after, last])) in rows.enumerate() {
            for (strip, &word) in (skipped / STRIP..).zip(bits) {
                words[strip * pitch + row] = word;
            }
            let [before, after] = [before, after].map(|column| match column {
                ..0 => FAR,
                _ if !(start..end).contains(&column) => column.abs_diff(start),
                _ => {
                    let column = (column - start) as usize;
                    words[column / STRIP * pitch + row] |= 1 << (column % STRIP);
                    FAR
                }
            });
            let ends = if first < 0 { [1, 0] } else { [first - start, last - start] };
            outside.push(Outside { before, after, ends });
        }
        let (words, outside) =
            (Buffer::from_vec(device, words)?, Buffer::from_vec(device, outside)?);
        Ok((
            Finder::of_columns(shape, extent, words, outside)?,
            Window { column: skipped, ..window },
        ))
    }

    /// The kernels trust that every target is in the raster, and that a row with ends has one.
    fn check(&self, raster: Size) -> Result<()> {
        let Self { window, bits, neighbours } = *self;
        let (strips, end) = (window.size.width.div_ceil(STRIP), window.column + window.size.width);
        let is_sound = |(bits, &[first, before, after, last]): (&[u32], &[i32; 4])| {
            let has_targets = before >= 0 || after >= 0 || bits.iter().any(|&word| word != 0);
            let (width, spare) = (raster.width as i32, strips * STRIP - window.size.width);
            before < window.column as i32
                && (after < 0 || (end as i32..width).contains(&after))
                && bits[strips - 1].leading_zeros() as usize >= spare
                && if has_targets { (0..=last).contains(&first) && last < width } else { first < 0 }
        };
        let fits = window.is_aligned(Size::new(STRIP, raster.height), raster)
            && end <= raster.width
            && (window.row, window.size.height) == (0, raster.height)
            && (bits.len(), neighbours.len()) == (strips * raster.height, raster.height);
        match fits && bits.chunks(strips).zip(neighbours).all(is_sound) {
            true => Ok(()),
            false => {
                Err(Error::data("measure proximity", "a window's targets do not fit its raster"))
            }
        }
    }
}
