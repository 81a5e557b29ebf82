//! GIF and animated PNG files. Frames wait until there is one for each core, and are compressed side by side.

use std::error::Error as Failure;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use kernels_gpu::picture::{self, MISSING};
use png::chunk::{self, ChunkType};
use png::{AnimationControl, FrameControl};
use rayon::prelude::*;

use super::{Footer, Legend, Picture, still};
use crate::{Error, Result, Size};

/// How long a frame shows, in the hundredths of a second that GIF counts in.
const DELAY: u16 = 4;

type Encoded<T = ()> = Result<T, Box<dyn Failure + Send + Sync>>;

#[derive(Clone, Copy)]
pub(crate) enum AnimationFormat {
    Gif,
    Png,
}

impl AnimationFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("gif") => Ok(Self::Gif),
            Some("png" | "apng") => Ok(Self::Png),
            _ => Err(Error::argument(
                "animation",
                path.display(),
                "its name must end in .gif or .png",
            )),
        }
    }
}

/// An animation that is being written. It loops for ever.
pub(crate) struct Recorder {
    /// What errors call the file.
    name: PathBuf,
    size: Size,
    file: Container,
    waiting: Vec<Vec<u8>>,
    at_once: usize,
}

enum Container {
    Gif(gif::Encoder<BufWriter<File>>),
    Png(Apng),
}

impl Recorder {
    /// The most bytes that a pixel takes while its frame waits and is compressed.
    pub const PIXEL_BYTES: usize = 12;

    /// For frames of the legend's size, no side of which is beyond 65,535. So many are compressed `at_once`.
    pub fn start(
        out: File,
        name: &Path,
        format: AnimationFormat,
        legend: &Legend,
        at_once: usize,
    ) -> Result<Self> {
        let size = legend.size();
        let start = || -> Encoded<_> {
            let AnimationFormat::Gif = format else {
                return Apng::start(out, size).map(Container::Png);
            };
            let (width, height) = (size.width.try_into()?, size.height.try_into()?);
            let mut gif = gif::Encoder::new(BufWriter::new(out), width, height, &legend.palette())?;
            gif.set_repeat(gif::Repeat::Infinite)?;
            Ok(Container::Gif(gif))
        };
        let file = start().map_err(|error| Error::write(name, error))?;
        Ok(Self { name: name.into(), size, file, waiting: Vec::new(), at_once })
    }

    pub fn record(&mut self, picture: &Picture, footer: &Footer) -> Result<()> {
        self.waiting.push(match self.file {
            Container::Gif(_) => footer.shades(picture)?,
            Container::Png(_) => footer.colours(picture)?,
        });
        if self.waiting.len() < self.at_once {
            return Ok(());
        }
        self.flush().map_err(|error| Error::write(&self.name, error))
    }

    fn flush(&mut self) -> Encoded {
        let (frames, size) = (std::mem::take(&mut self.waiting).into_par_iter(), self.size);
        match &mut self.file {
            Container::Gif(gif) => {
                let compress = |shades| {
                    let missing = Some(picture::shade(MISSING));
                    let mut frame = gif::Frame::from_indexed_pixels(
                        size.width as u16,
                        size.height as u16,
                        shades,
                        missing,
                    );
                    frame.make_lzw_pre_encoded();
                    gif::Frame { delay: DELAY, ..frame }
                };
                let frames: Vec<_> = frames.map(compress).collect();
                Ok(frames.iter().try_for_each(|frame| gif.write_lzw_pre_encoded_frame(frame))?)
            }
            Container::Png(png) => {
                let stills: Vec<_> =
                    frames.map(|colours| Apng::compress(size, &colours)).collect::<Encoded<_>>()?;
                stills.iter().try_for_each(|still| png.add(size, still))
            }
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        let close = || match self.file {
            Container::Gif(gif) => Ok(gif.into_inner()?.flush()?),
            Container::Png(png) => png.finish(),
        };
        flushed.and_then(|()| close()).map_err(|error| Error::write(&self.name, error))
    }
}

/// An animated PNG, put together from stills.
struct Apng {
    writer: png::Writer<BufWriter<File>>,
    file: File,
    frames: u32,
    /// The number of the next chunk that is part of the animation.
    sequence: u32,
}

/// The bytes of a PNG's signature and header.
const HEADER_BYTES: usize = 33;

/// The kind and the contents of each chunk in `bytes`, which are the png crate's own work.
fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = (ChunkType, &[u8])> {
    std::iter::from_fn(move || {
        let (len, rest) = bytes.split_first_chunk()?;
        let (kind, rest) = rest.split_first_chunk()?;
        let (contents, rest) = rest.split_at(u32::from_be_bytes(*len) as usize);
        bytes = &rest[size_of::<u32>()..];
        Some((ChunkType(*kind), contents))
    })
}

impl Apng {
    fn start(file: File, size: Size) -> Encoded<Self> {
        let mut writer = still::encoder(BufWriter::new(file.try_clone()?), size).write_header()?;
        // A run can end early, so the frames are counted at the end.
        writer.write_chunk(chunk::acTL, &[0; 8])?;
        Ok(Self { writer, file, frames: 0, sequence: 0 })
    }

    fn compress(size: Size, colours: &[u8]) -> Encoded<Vec<u8>> {
        let mut still = Vec::new();
        let mut encoder = still::encoder(&mut still, size);
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header()?.write_image_data(colours)?;
        Ok(still)
    }

    fn add(&mut self, size: Size, still: &[u8]) -> Encoded {
        let (width, height, mut control) = (size.width as u32, size.height as u32, Vec::new());
        let frame = FrameControl {
            sequence_number: self.sequence,
            width,
            height,
            delay_num: DELAY,
            delay_den: 100,
            ..Default::default()
        };
        frame.encode(&mut control)?;
        chunks(&control)
            .try_for_each(|(kind, contents)| self.writer.write_chunk(kind, contents))?;
        self.sequence += 1;
        for (_, pixels) in chunks(&still[HEADER_BYTES..]).filter(|&(kind, _)| kind == chunk::IDAT) {
            if self.frames == 0 {
                self.writer.write_chunk(chunk::IDAT, pixels)?;
            } else {
                self.writer
                    .write_chunk(chunk::fdAT, &[&self.sequence.to_be_bytes(), pixels].concat())?;
                self.sequence += 1;
            }
        }
        self.frames += 1;
        Ok(())
    }

    fn finish(self) -> Encoded {
        self.writer.finish()?;
        let mut control = Vec::new();
        AnimationControl { num_frames: self.frames, num_plays: 0 }.encode(&mut control)?;
        Ok(self.file.write_all_at(&control, HEADER_BYTES as u64)?)
    }
}
