//! A raster that is being read, from any number of threads.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gdal::raster::{ColorInterpretation, RasterBand};
use gdal::{Dataset, Metadata};
use rayon::prelude::*;

use super::band::{self, Layout};
use super::input_band::InputBand;
use super::messages::{leniently, strictly, warn};
use super::open::open;
use super::{Georeference, Offset};
use crate::encoding::Encoding;
use crate::number::Number;
use crate::window::Window;
use crate::{Cell, Error, Result, Size, cpu};

/// Cells that are decoded in one go when a large window is read.
const PIECE_CELLS: usize = 1 << 19;

/// An open raster. Bands are numbered from 1.
pub(crate) struct Source {
    path: PathBuf,
    georeference: Georeference,
    bands: Vec<InputBand>,
    block: Size,
    random_access: bool,
    /// Handles that no thread is using. A GDAL handle serves one thread at a time.
    idle: Mutex<Vec<Dataset>>,
}

impl Source {
    /// Opens a raster in which `undeclared_nodata`, too, marks a missing cell.
    pub fn open(path: &Path, undeclared_nodata: Option<Number>) -> Result<Self> {
        let dataset = open(path)?;
        let failed = |cause| Error::read(path, cause);
        let georeference = leniently(|| Georeference::of(&dataset)).map_err(failed)?;
        if georeference.transform.is_none() && !dataset.gcps().is_empty() {
            warn(format!(
                "{} is placed by control points, which are not used or kept.",
                path.display()
            ));
        }
        let bands: Vec<_> = leniently(|| dataset.rasterbands().collect()).map_err(failed)?;
        let is_alpha =
            |band: &RasterBand| band.color_interpretation() == ColorInterpretation::AlphaBand;
        let alpha =
            bands.iter().rposition(is_alpha).filter(|&index| index > 0).map(|index| index + 1);
        let (block_width, block_height) = bands[0].block_size();
        let bands = (bands.iter().zip(1..))
            .map(|(band, number)| {
                InputBand::of(band, number, alpha, undeclared_nodata).map_err(failed)
            })
            .collect::<Result<_>>()?;

        // Other formats decode from their start, or behind a lock of their own.
        let name = path.to_string_lossy().to_lowercase();
        let random_access = matches!(&*dataset.driver().short_name(), "GTiff" | "VRT")
            && !["/vsizip", "/vsigzip", "/vsitar", "/vsistdin"]
                .iter()
                .any(|prefix| name.contains(prefix));
        let block = Size::new(block_width.max(1), block_height.max(1));
        Ok(Self {
            path: path.into(),
            georeference,
            bands,
            block,
            random_access,
            idle: Mutex::new(vec![dataset]),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> Size {
        self.georeference.size
    }

    pub fn georeference(&self) -> &Georeference {
        &self.georeference
    }

    /// The pieces in which the file is stored.
    pub fn block_size(&self) -> Size {
        self.block
    }

    /// Whether threads gain by reading at once. If not, read from top to bottom.
    pub fn has_random_access(&self) -> bool {
        self.random_access
    }

    /// Every band but an alpha band.
    pub fn data_bands(&self) -> Vec<usize> {
        (1..=self.bands.len()).filter(|number| !self.bands[number - 1].is_alpha).collect()
    }

    /// What a band's cells mean. Fails if there is no such band.
    pub fn encoding(&self, band: usize) -> Result<Encoding> {
        Ok(self.band(band)?.encoding)
    }

    fn band(&self, number: usize) -> Result<&InputBand> {
        self.bands.get(number.wrapping_sub(1)).ok_or_else(|| {
            Error::read(
                &self.path,
                format!("it has {} band(s), counted from 1, so no band {number}", self.bands.len()),
            )
        })
    }

    /// Reads cells as they are stored. `mask` gets 0 where a mask or alpha band says that a cell is
    /// missing, and another value elsewhere; pass an empty one to leave that out.
    pub fn read_stored(
        &self,
        band: usize,
        window: Window,
        cells: &mut [u8],
        mask: &mut [u8],
    ) -> Result<()> {
        self.read_placed(band, Offset::default(), window, cells, mask)
    }

    /// As [`Self::read_stored`], for a window of another grid, in which this raster starts at `offset`.
    /// The mask also gets 0 for cells that this raster does not cover.
    pub fn read_placed(
        &self,
        number: usize,
        offset: Offset,
        window: Window,
        cells: &mut [u8],
        mask: &mut [u8],
    ) -> Result<()> {
        let info = self.band(number)?;
        let overlap = |start: usize, len: usize, offset: isize, own_len: usize| {
            let start = start as isize - offset;
            let [first, end] =
                [start, start + len as isize].map(|edge| edge.clamp(0, own_len as isize));
            (first as usize, (end - first) as usize, (first - start).max(0) as usize)
        };
        let stride = window.size.width;
        let (column, width, left) =
            overlap(window.column, stride, offset.columns, self.size().width);
        let (row, height, top) =
            overlap(window.row, window.size.height, offset.rows, self.size().height);
        let own = Window { column, row, size: Size::new(width, height) };
        if own.size != window.size {
            mask.fill(0);
        }
        if own.size.cells() == 0 {
            return Ok(());
        }

        let (first, cell_bytes) = (top * stride + left, info.encoding.cell_type.bytes());
        self.with_dataset(|dataset| {
            let band = dataset.rasterband(number)?;
            band::read(
                &band,
                own,
                Layout { code: None, stride },
                &mut cells[first * cell_bytes..],
            )?;
            if !mask.is_empty() {
                info.read_mask(dataset, &band, own, stride, &mut mask[first..])?;
            }
            // These blocks will not be asked for again, and the next ones can have their memory.
            if self.bands.len() == 1
                && self.random_access
                && own.is_aligned(self.block, self.size())
            {
                band::flush(&band)?;
            }
            Ok(())
        })?;
        info.replace_alias(&mut cells[..window.size.cells() * cell_bytes]);
        Ok(())
    }

    /// Reads numbers as `f32` or `f64`, with scale and offset applied and NaN for missing cells.
    /// A large window is decoded on all cores, where the format allows.
    pub fn read_values<F: Cell>(
        &self,
        band: usize,
        window: Window,
        values: &mut [F],
    ) -> Result<()> {
        let encoding = self.encoding(band)?;
        let width = window.size.width;
        let rows = PIECE_CELLS.div_ceil(width.max(1)).next_multiple_of(self.block.height.min(512));
        let read = |(index, values): (usize, &mut [F])| {
            let piece = Window {
                row: window.row + index * rows,
                size: Size::new(width, values.len() / width),
                ..window
            };
            let mut cells = cpu::zeroed(values.len() * encoding.cell_type.bytes())?;
            let mut mask = cpu::zeroed(if encoding.masked { values.len() } else { 0 })?;
            self.read_stored(band, piece, &mut cells, &mut mask)?;
            encoding.decode(&cells, &mask, values);
            Ok(())
        };
        let (values, piece) = (&mut values[..window.size.cells()], (rows * width).max(1));
        match self.random_access {
            true => values.par_chunks_mut(piece).enumerate().try_for_each(read),
            false => values.chunks_mut(piece).enumerate().try_for_each(read),
        }
    }

    /// A whole band, as [`Self::read_values`] gives it.
    pub fn read_all<F: Cell>(&self, band: usize) -> Result<Vec<F>> {
        let mut values = cpu::zeroed(self.size().cells())?;
        self.read_values(band, Window::whole(self.size()), &mut values)?;
        Ok(values)
    }

    /// A band's description, such as the name of a variable.
    pub fn description(&self, band: usize) -> Result<String> {
        self.with_dataset(|dataset| dataset.rasterband(band)?.description())
    }

    fn with_dataset<T>(
        &self,
        calls: impl FnOnce(&Dataset) -> gdal::errors::Result<T>,
    ) -> Result<T> {
        let lock = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = if self.random_access {
            let idle = lock().pop();
            let dataset = idle.map_or_else(|| open(&self.path), Ok)?;
            let outcome = strictly(|| calls(&dataset));
            lock().push(dataset);
            outcome
        } else {
            let only = lock();
            strictly(|| calls(&only[0]))
        };
        outcome.map_err(|cause| {
            Error::read(&self.path, format!("it is damaged or incomplete ({cause})"))
        })
    }
}
