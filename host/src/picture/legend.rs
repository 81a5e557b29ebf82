//! A colour bar and a caption, beneath a picture.

use font8x8::legacy::BASIC_LEGACY;
use kernels_gpu::picture::{self, Colour, LAST_SHADE, TOP};

use super::{Picture, Range, Style};
use crate::{Result, Size};

/// The side of a letter, and the room round a line, in dots.
const LETTER: usize = 8;
const MARGIN: usize = 4;
/// Two numbers and a gap.
const LEAST_LETTERS: usize = 22;
/// A dot has one more pixel along its side for each time that a picture is this wide.
const WIDTH_PER_PIXEL: usize = 400;

/// A palette has no shade to spare, so these two become black and white.
const PAPER: u8 = 1;
const INK: u8 = LAST_SHADE as u8 - 1;

#[derive(Clone, Copy)]
enum Mark {
    Paper,
    Ink,
    Level(u16),
}

/// What goes beneath each picture of a series, which may be nothing.
pub(crate) struct Legend {
    style: Style,
    has_bar: bool,
    has_caption: bool,
    picture: Size,
    /// The pixels along a dot's side.
    dot: usize,
}

/// The marks beneath one picture.
pub(crate) struct Footer<'a> {
    legend: &'a Legend,
    marks: Vec<Mark>,
}

impl Legend {
    pub fn new(style: Style, picture: Size, has_bar: bool, has_caption: bool) -> Self {
        Self { style, has_bar, has_caption, picture, dot: (picture.width / WIDTH_PER_PIXEL).max(1) }
    }

    fn lines(&self) -> usize {
        2 * usize::from(self.has_bar) + usize::from(self.has_caption)
    }

    /// Of a picture with its footer.
    pub fn size(&self) -> Size {
        let Size { width, height } = self.picture;
        match self.lines() {
            0 => self.picture,
            lines => Size::new(
                width.max(LEAST_LETTERS * LETTER + 2 * MARGIN),
                height + self.top_of(lines),
            ),
        }
    }

    /// The footer's row of pixels in which a line starts.
    fn top_of(&self, line: usize) -> usize {
        (MARGIN + line * (LETTER + MARGIN)) * self.dot
    }

    /// The red, green and blue of each of [`Footer::shades`].
    pub(super) fn palette(&self) -> Vec<u8> {
        let mut palette = self.style.colormap.palette();
        if self.lines() > 0 {
            let colours = palette.as_chunks_mut().0;
            (colours[usize::from(PAPER)], colours[usize::from(INK)]) = ([0; 3], [u8::MAX; 3]);
        }
        palette
    }

    pub fn footer(&self, caption: &str) -> Footer<'_> {
        let Size { width, height } = self.size();
        let mut footer = Footer {
            legend: self,
            marks: vec![Mark::Paper; width * (height - self.picture.height)],
        };
        let (left, right) = (MARGIN * self.dot, width.saturating_sub(MARGIN * self.dot));
        if self.has_bar {
            for row in footer.marks.chunks_mut(width).skip(self.top_of(0)).take(LETTER * self.dot) {
                for (mark, place) in row[left..right].iter_mut().zip(0..) {
                    *mark = Mark::Level((place * TOP / (right - left - 1)) as u16);
                }
            }
            let [low, high] = labels(self.style.range);
            footer.write(&low, left, 1);
            footer.write(&high, right.saturating_sub(high.len() * LETTER * self.dot), 1);
        }
        if self.has_caption {
            footer.write(caption, left, self.lines() - 1);
        }
        footer
    }
}

/// The ends of a range, in as few digits as tell them apart well. A grid without values has none.
fn labels(Range { low, high }: Range) -> [String; 2] {
    /// Up to so many letters, a number is better without an exponent.
    const PLAIN: usize = 7;
    let extra = (low.abs().max(high.abs()) / (high - low)).log10().clamp(0.0, 3.0) as usize;
    let label = |value: f32| {
        let rounded: f32 = format!("{value:.*e}", 3 + extra).parse().unwrap_or(value);
        [format!("{rounded}"), format!("{rounded:e}")]
            .into_iter()
            .min_by_key(|text| text.len().max(PLAIN))
    };
    [low, high].map(|value| label(value).filter(|_| low <= high).unwrap_or_default())
}

impl Footer<'_> {
    /// What does not fit is cut off.
    fn write(&mut self, text: &str, left: usize, line: usize) {
        let (width, dot) = (self.legend.size().width, self.legend.dot);
        let rows = self.marks.chunks_mut(width).skip(self.legend.top_of(line)).take(LETTER * dot);
        for (y, row) in rows.enumerate() {
            for (x, mark) in row[left..].iter_mut().take(text.len() * LETTER * dot).enumerate() {
                let letter = BASIC_LEGACY[usize::from(text.as_bytes()[x / dot / LETTER] & 0x7f)];
                if letter[y / dot] >> (x / dot % LETTER) & 1 == 1 {
                    *mark = Mark::Ink;
                }
            }
        }
    }

    /// Red, green, blue and alpha for each pixel of a picture, with this beneath it.
    pub fn colours(&self, picture: &Picture) -> Result<Vec<u8>> {
        if self.marks.is_empty() {
            return picture.colours();
        }
        let table = self.legend.style.colormap.table();
        let all = self.beneath(&picture.colours.to_vec()?, |mark| match mark {
            Mark::Paper => Colour::from_le_bytes([0, 0, 0, u8::MAX]),
            Mark::Ink => Colour::MAX,
            Mark::Level(level) => table[usize::from(level)],
        });
        Ok(bytemuck::cast_slice(&all).to_vec())
    }

    /// The same, in the legend's palette.
    pub(super) fn shades(&self, picture: &Picture) -> Result<Vec<u8>> {
        let mut shades = picture.shades.to_vec()?;
        if self.marks.is_empty() {
            return Ok(shades);
        }
        let inner = |shade: u8| shade + u8::from(shade == PAPER) - u8::from(shade == INK);
        shades.iter_mut().for_each(|shade| *shade = inner(*shade));
        Ok(self.beneath(&shades, |mark| match mark {
            Mark::Paper => PAPER,
            Mark::Ink => INK,
            Mark::Level(level) => inner(picture::shade(level.into())),
        }))
    }

    /// A picture that is narrower than the footer stands in the middle.
    fn beneath<T: Copy>(&self, pixels: &[T], paint: impl Fn(Mark) -> T) -> Vec<T> {
        let (own, width) = (self.legend.picture, self.legend.size().width);
        let mut all = Vec::with_capacity(self.legend.size().cells());
        all.resize(width * own.height, paint(Mark::Paper));
        for (to, from) in all.chunks_mut(width).zip(pixels.chunks(own.width)) {
            to[(width - own.width) / 2..][..own.width].copy_from_slice(from);
        }
        all.extend(self.marks.iter().copied().map(paint));
        all
    }
}
