//! A raster that is being written, from any number of threads.
//!
//! Cells always go to a GeoTIFF or a COG. Any other format is copied from that when it is complete,
//! which serves the formats that GDAL cannot write piece by piece like all the rest.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kernels_gpu::stored::Exceptions;

use super::blocks::Blocks;
use super::convert::convert;
use super::format::Format;
use super::messages::strictly;
use super::tiff::{self, Recipe};
use super::{Destination, Georeference, Labels, Staged, geotiff, sidecars, warn};
use crate::device::cpu;
use crate::grid::Window;
use crate::grid::encoding::{Encoding, Overflow, check_exceptions};
use crate::sync::{lock, unpoisoned};
use crate::{Cell, Error, Result, Size};

/// No raster compresses better than this, so a job that would need to is refused.
const BEST_COMPRESSION: u64 = 1000;

/// All that is known of an output before its cells are.
pub(crate) struct Blueprint {
    pub georeference: Georeference,
    /// Of every band.
    pub encoding: Encoding,
    /// These also say how many bands there are.
    pub labels: Labels,
    /// Whether each band is written whole before the next, rather than all at once.
    pub bands_in_turn: bool,
    /// The most rows in a tile, unless the user says otherwise. A multiple of 16.
    pub tile_height: usize,
    /// Whether the same values will recur, so that a predictor is not worth trying.
    pub repeats_values: bool,
    /// The job's, by which the threads that encode are limited.
    pub memory: u64,
}

impl Blueprint {
    /// For bands that are written in turn.
    pub fn new(georeference: Georeference, encoding: Encoding, labels: Labels) -> Self {
        let (tile_height, repeats_values) =
            (geotiff::TILE, labels.palette(encoding.cell_type).is_some());
        let (bands_in_turn, memory) = (true, u64::MAX);
        Self { georeference, encoding, labels, bands_in_turn, tile_height, repeats_values, memory }
    }
}

/// An open output. Every cell must be written, once. Dropping it leaves nothing behind.
pub(crate) struct Sink {
    /// Declared first, so that it closes before its folder goes.
    writer: Writer,
    destination: Destination,
    geotiff: PathBuf,
    blueprint: Blueprint,
    /// The band that the next cells go to, or the first of them, from 0.
    band: usize,
    block: Size,
    exceptions: Mutex<Exceptions>,
}

enum Writer {
    Own(Box<tiff::Writer>),
    Gdal(Mutex<Blocks>),
}

impl Sink {
    /// Fails at once if the disk is too small.
    pub fn create(destination: Destination, blueprint: Blueprint) -> Result<Self> {
        destination.check_encoding(blueprint.encoding)?;
        let Destination { staged, format } = &destination;
        let is_interleaved = blueprint.labels.bands() > 1 && geotiff::interleaves(format);
        // Only a copy can be compared with its original.
        let suits_gdal = format.is_geotiff()
            && !format.may_round()
            && !(blueprint.bands_in_turn && is_interleaved);
        let (recipe, geotiff) = match Recipe::of(format, &blueprint) {
            None if !suits_gdal => {
                (Recipe::of(&Format::geotiff(), &blueprint), staged.scratch()?.join("cells.tif"))
            }
            recipe => (recipe, staged.path()),
        };
        let format = recipe.as_ref().map_or(format, Recipe::skeleton);
        let needed = least_bytes(format, &blueprint);
        if let Some(available) = staged.free_space().filter(|&available| available < needed) {
            let (size, name) = (blueprint.georeference.size, staged.name().display());
            let job = format!("Writing {size} cells to {name}");
            return Err(Error::TooLarge { job, resource: "disk", needed, available });
        }

        let created = strictly(|| geotiff::create(&geotiff, format, &blueprint));
        let (dataset, block) = created.map_err(|cause| staged.error(cause))?;
        let mut blocks = Blocks::new(dataset, block);
        let writer = match recipe {
            Some(recipe) => {
                blocks.close().map_err(|cause| staged.error(cause))?;
                let layout = tiff::Layout::of(&geotiff, recipe, block, &blueprint);
                let layout = layout.map_err(|error| staged.error(error))?;
                cpu::check_room(&format!("A tile of {block} cells"), layout.working_bytes())?;
                Writer::Own(
                    tiff::Writer::create(layout).map_err(|error| staged.error(error))?.into(),
                )
            }
            None => {
                blocks.reserve(blueprint.encoding.cell_type)?;
                Writer::Gdal(blocks.into())
            }
        };
        Ok(Self {
            writer,
            destination,
            geotiff,
            blueprint,
            band: 0,
            block,
            exceptions: Mutex::default(),
        })
    }

    pub fn staged(&self) -> &Staged {
        &self.destination.staged
    }

    pub fn size(&self) -> Size {
        self.blueprint.georeference.size
    }

    pub fn encoding(&self) -> Encoding {
        self.blueprint.encoding
    }

    /// Windows made of whole blocks of this size are written fastest.
    pub fn block_size(&self) -> Size {
        self.block
    }

    /// The least window that is still worth writing, if that is less than a block.
    pub fn least_window(&self) -> Option<Size> {
        let (usual, is_cog) =
            (geotiff::tile(&self.blueprint), self.destination.format.name == "COG");
        (is_cog && self.takes_any_order() && usual.cells() < self.block.cells()).then_some(usual)
    }

    /// Whether the file's bytes are the same whichever windows come, in whichever order.
    pub fn takes_any_order(&self) -> bool {
        matches!(self.writer, Writer::Own(_))
    }

    /// The memory that writing takes beside the windows.
    pub fn encoding_bytes(&self) -> u64 {
        if let Writer::Own(writer) = &self.writer { writer.working_bytes() } else { 0 }
    }

    /// Lets it keep so many bytes in memory, of tiles that would otherwise wait their turn on disk.
    pub fn lend(&self, bytes: u64) {
        if let Writer::Own(writer) = &self.writer {
            writer.lend(bytes);
        }
    }

    /// Sends the cells from now on to this band, counted from 0.
    pub fn turn_to(&mut self, band: usize) {
        self.band = band;
    }

    /// Writes a window of one band or of all, as cells that are already in the output's encoding.
    pub fn write_stored(&self, window: Window, bands: &[&[u8]]) -> Result<()> {
        let staged = &self.destination.staged;
        match &self.writer {
            Writer::Own(writer) => cpu::with_threads(|| {
                writer.write(window, self.band, bands).map_err(|error| staged.error(error))
            }),
            Writer::Gdal(blocks) => {
                lock(blocks).write(window, self.band, bands).map_err(|cause| staged.error(cause))
            }
        }
    }

    /// Writes a window of one band from floats, with NaN for missing cells. They are rounded
    /// if the output holds integers; any that do not fit make [`Self::finish`] fail.
    pub fn write_values<F: Cell>(&self, window: Window, values: &[F]) -> Result<()> {
        if self.encoding().is_plain(F::TYPE) {
            return self.write_stored(window, &[bytemuck::cast_slice(values)]);
        }
        self.write_rows(window, |part, row| {
            let first = (row - window.row) * window.size.width + part.column - window.column;
            &values[first..][..part.size.width]
        })
    }

    /// Makes every cell of one band missing.
    pub fn write_missing(&self) -> Result<()> {
        let missing = vec![f32::NAN; self.block.width];
        self.write_rows(Window::whole(self.size()), |part, _| &missing[..part.size.width])
    }

    /// Encodes and writes a window block by block, given the values of each row of such a part.
    fn write_rows<'a, F: Cell>(
        &self,
        window: Window,
        values: impl Fn(Window, usize) -> &'a [F] + Sync,
    ) -> Result<()> {
        let (encoding, cell) = (self.encoding(), self.encoding().cell_type.bytes());
        let write = |part: Window| {
            let mut bytes = cpu::zeroed(part.size.cells() * cell)?;
            let mut exceptions = Exceptions::default();
            for (cells, row) in bytes.chunks_mut(part.size.width * cell).zip(part.row..) {
                exceptions += encoding.encode(values(part, row), Overflow::Error, cells);
            }
            *lock(&self.exceptions) += exceptions;
            self.write_stored(part, &[&bytes])
        };
        let blocks = window.aligned(self.block, self.size()).split(self.block);
        let parts = blocks.filter_map(|block| block.overlap(window));
        let threads = if self.takes_any_order() { usize::MAX } else { 1 };
        cpu::with_threads(|| cpu::share_out(parts, threads, write))
    }

    /// Closes the file and converts it to its format, still out of sight. A second pass asks `go_on`.
    pub fn finish(self, go_on: impl Fn() -> Result<()> + Sync) -> Result<Finished> {
        let Self { writer, destination, geotiff, blueprint, exceptions, .. } = self;
        let (exceptions, staged) = (unpoisoned(exceptions.into_inner()), &destination.staged);
        let failed = |error: io::Error| staged.error(error);
        let again = match writer {
            Writer::Own(writer) => writer.finish().map_err(failed)?,
            Writer::Gdal(blocks) => {
                lock(&blocks).close().map(|()| None).map_err(|it| staged.error(it))?
            }
        };
        let remedy = "choose another `cell_type` or `nodata`";
        check_exceptions(exceptions, blueprint.encoding.cell_type, Overflow::Error, remedy)?;
        warn_of_nudges(exceptions);
        again.map_or(Ok(()), |recoding| recoding.run(staged, go_on))?;
        if geotiff != staged.path() {
            staged.unhiding(|| convert(&geotiff, &destination, &blueprint))?;
        }
        let stale = sidecars::stale(&destination)?;
        Ok(Finished { destination, geotiff, stale })
    }
}

/// The least that a GeoTIFF of these options could take on the disk.
fn least_bytes(format: &Format, blueprint: &Blueprint) -> u64 {
    let (size, tile) = (blueprint.georeference.size, geotiff::tile(blueprint));
    let padded = match format.option("TILED").or(format.option("BLOCKXSIZE")) {
        Some(_) => size,
        None => Size::new(
            size.width.next_multiple_of(tile.width),
            size.height.next_multiple_of(tile.height),
        ),
    };
    let pixel = blueprint.encoding.cell_type.bytes() * blueprint.labels.bands();
    let bytes = (padded.cells() as u64).saturating_mul(pixel as u64);
    let compressed =
        format.option("COMPRESS").is_some_and(|method| !method.eq_ignore_ascii_case("NONE"));
    if compressed { bytes / BEST_COMPRESSION } else { bytes }
}

/// Says so if valid floats were moved off the nodata value.
pub(crate) fn warn_of_nudges(Exceptions { nudged, .. }: Exceptions) {
    if nudged > 0 {
        warn(format!(
            "{nudged} valid cell(s) would have been taken for the nodata value, and were moved just clear of it; `nodata` nan avoids that."
        ));
    }
}

/// A complete raster that does not have its name yet. Dropping it leaves nothing behind.
pub(crate) struct Finished {
    destination: Destination,
    geotiff: PathBuf,
    /// The sidecars of the raster that it replaces.
    stale: Vec<PathBuf>,
}

impl Finished {
    /// The name that it will have.
    pub fn name(&self) -> &Path {
        self.destination.staged.name()
    }

    /// The result, to read back.
    pub fn open(&self) -> Result<super::Source> {
        super::Source::open(&self.geotiff, None)
    }

    /// Gives it its name, replacing any earlier raster together with that one's sidecars.
    pub fn commit(mut self) -> Result<()> {
        // Another job's output may have taken one of its sidecars' names since they were checked.
        static WITH_SIDECARS: Mutex<()> = Mutex::new(());
        let alone = (self.destination.staged.files()?.len() > 1).then(|| lock(&WITH_SIDECARS));
        if alone.is_some() {
            self.stale = sidecars::stale(&self.destination)?;
        }
        self.destination.staged.commit(&self.stale)
    }
}
