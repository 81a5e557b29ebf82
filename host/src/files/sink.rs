//! A raster that is being written.
//!
//! Cells always go to a GeoTIFF. Any other format is copied from that when it is complete, which
//! serves the formats that GDAL cannot write piece by piece like all the rest.

use std::path::{Path, PathBuf};

use gdal::{Dataset, Metadata};
use kernels_gpu::stored::Tally;

use super::convert::convert;
use super::format::Format;
use super::messages::{strictly, warn};
use super::{Destination, Georeference, band, geotiff, sidecars};
use crate::encoding::{Encoding, Overflow, check_tally};
use crate::window::Window;
use crate::{Cell, Error, Result, Size, cpu};

/// No raster compresses better than this, so a job that would need to is refused.
const BEST_COMPRESSION: u64 = 1000;
/// Cells that [`Sink::write_values`] converts in one go.
const PIECE_CELLS: usize = 1 << 19;

/// An open output. Every cell must be written. Dropping it leaves nothing behind.
pub(crate) struct Sink {
    /// Declared first, so that it closes before its folder goes.
    dataset: Unfinished,
    destination: Destination,
    geotiff: PathBuf,
    georeference: Georeference,
    encoding: Encoding,
    block: Size,
    block_bytes: Vec<u8>,
    piece_bytes: Vec<u8>,
    tally: Tally,
}

/// Closing a file that has failed repeats the failure, which has been reported.
struct Unfinished(Option<Dataset>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        let _ = strictly(|| self.0.take().map_or(Ok(()), Dataset::close));
    }
}

impl Sink {
    /// A raster of `bands` bands that share an encoding. Fails at once if the disk is too small.
    pub fn create(
        destination: Destination,
        georeference: &Georeference,
        encoding: Encoding,
        bands: usize,
    ) -> Result<Self> {
        destination.check_encoding(encoding)?;
        let staged = &destination.staged;
        let (format, geotiff) = match destination.format.is_geotiff() {
            true => (destination.format.clone(), staged.path()),
            false => (Format::geotiff(), staged.scratch()?.join("cells.tif")),
        };

        let size = georeference.size;
        let bytes =
            (size.cells() as u64).saturating_mul((encoding.cell_type.bytes() * bands) as u64);
        let compressed =
            format.option("COMPRESS").is_some_and(|method| !method.eq_ignore_ascii_case("NONE"));
        let needed = if compressed { bytes / BEST_COMPRESSION } else { bytes };
        if let Some(available) = staged.free_space().filter(|&available| available < needed) {
            let job = format!("Writing {size} cells to {}", staged.name().display());
            return Err(Error::TooLarge { job, resource: "disk", needed, available });
        }

        let (dataset, (width, height)) = strictly(|| {
            let mut dataset = geotiff::create(&geotiff, &format, size, encoding.cell_type, bands)?;
            georeference.apply_to(&mut dataset)?;
            for band in dataset.rasterbands() {
                let mut band = band?;
                encoding.nodata.map_or(Ok(()), |nodata| {
                    band::set_nodata(&mut band, encoding.cell_type, nodata)
                })?;
                if encoding.is_scaled() {
                    band.set_scale(encoding.scale).and(band.set_offset(encoding.offset))?;
                }
            }
            let block = dataset.rasterband(1)?.block_size();
            Ok((Unfinished(Some(dataset)), block))
        })
        .map_err(|cause| staged.error(cause))?;
        Ok(Self {
            dataset,
            destination,
            geotiff,
            georeference: georeference.clone(),
            encoding,
            block: Size::new(width, height),
            block_bytes: cpu::zeroed(width * height * encoding.cell_type.bytes())?,
            piece_bytes: Vec::new(),
            tally: Tally::default(),
        })
    }

    pub fn size(&self) -> Size {
        self.georeference.size
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Windows made of whole blocks of this size are written fastest.
    pub fn block_size(&self) -> Size {
        self.block
    }

    /// Names a band, counted from 1.
    pub fn describe(&mut self, band: usize, description: &str) -> Result<()> {
        let Self { dataset, destination, .. } = self;
        dataset.with(destination, |dataset| dataset.rasterband(band)?.set_description(description))
    }

    /// Writes a window of every band, as cells that are already in the output's encoding.
    pub fn write_stored(&mut self, window: Window, bands: &[&[u8]]) -> Result<()> {
        let cell = self.encoding.cell_type.bytes();
        let Self { dataset, destination, block, block_bytes, georeference, .. } = self;
        dataset.with(destination, |dataset| {
            let targets = dataset.rasterbands().collect::<Result<Vec<_>, _>>()?;
            if !window.is_aligned(*block, georeference.size) {
                targets
                    .iter()
                    .zip(bands)
                    .try_for_each(|(target, cells)| band::write(target, window, cells))?;
                return targets.iter().try_for_each(band::flush);
            }
            for part in window.split(*block) {
                let first =
                    (part.row - window.row) * window.size.width + part.column - window.column;
                for (target, cells) in targets.iter().zip(bands) {
                    if part.size != *block {
                        block_bytes.fill(0);
                    }
                    let rows = cells[first * cell..]
                        .chunks(window.size.width * cell)
                        .take(part.size.height);
                    let len = part.size.width * cell;
                    for (to, from) in block_bytes.chunks_mut(block.width * cell).zip(rows) {
                        to[..len].copy_from_slice(&from[..len]);
                    }
                    band::write_block(target, part, block_bytes)?;
                }
            }
            Ok(())
        })
    }

    /// Writes a window of a one-band raster from floats, with NaN for missing cells. They are rounded
    /// if the output holds integers; any that do not fit make [`Self::finish`] fail.
    pub fn write_values<F: Cell>(&mut self, window: Window, values: &[F]) -> Result<()> {
        let Encoding { cell_type, nodata, .. } = self.encoding;
        if cell_type == F::TYPE
            && nodata.is_none_or(|nodata| nodata.is_nan())
            && !self.encoding.is_scaled()
        {
            return self.write_stored(window, &[bytemuck::cast_slice(values)]);
        }
        let width = window.size.width;
        let rows = PIECE_CELLS.div_ceil(width).next_multiple_of(self.block.height);
        let mut bytes = std::mem::take(&mut self.piece_bytes);
        for (piece, values) in window.split(Size::new(width, rows)).zip(values.chunks(rows * width))
        {
            let values = &values[..piece.size.cells()];
            bytes.resize(values.len() * cell_type.bytes(), 0);
            self.tally += self.encoding.encode(values, Overflow::Error, &mut bytes);
            self.write_stored(piece, &[&bytes])?;
        }
        self.piece_bytes = bytes;
        Ok(())
    }

    /// Closes the file and converts it to its format, still out of sight.
    pub fn finish(mut self) -> Result<Finished> {
        let remedy = "choose another --ot or --nodata";
        check_tally(self.tally, self.encoding.cell_type, Overflow::Error, remedy)?;
        warn_of_nudges(self.tally);
        let Destination { staged, format } = &self.destination;
        let dataset = self.dataset.0.take();
        strictly(|| dataset.map_or(Ok(()), Dataset::close)).map_err(|cause| staged.error(cause))?;
        if !format.is_geotiff() {
            convert(&self.geotiff, &self.destination)?;
        }
        let stale = sidecars::stale(&self.destination)?;
        Ok(Finished { destination: self.destination, geotiff: self.geotiff, stale })
    }
}

impl Unfinished {
    fn with(
        &self,
        destination: &Destination,
        calls: impl FnOnce(&Dataset) -> gdal::errors::Result<()>,
    ) -> Result<()> {
        strictly(|| self.0.as_ref().map_or(Ok(()), calls))
            .map_err(|cause| destination.staged.error(cause))
    }
}

/// Says so if valid floats were moved off the nodata value.
pub(crate) fn warn_of_nudges(Tally { nudged, .. }: Tally) {
    if nudged > 0 {
        warn(format!(
            "{nudged} valid cell(s) equalled the nodata value, and were moved by one ulp."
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
    pub fn commit(self) -> Result<()> {
        self.destination.staged.commit(&self.stale)
    }
}
