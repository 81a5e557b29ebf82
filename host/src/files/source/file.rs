//! The cells of a raster file, as they are stored.

use std::path::Path;

use gdal::Metadata;
use gdal::cpl::CslStringList;
use gdal_sys::GDALColorInterp::GCI_AlphaBand;

use super::read::{Placed, Target};
use super::{Cells, Source};
use crate::files::band::{self, Layout};
use crate::files::format::Format;
use crate::files::handles::Handles;
use crate::files::input_band::InputBand;
use crate::files::messages::{leniently, strictly};
use crate::files::open::Opened;
use crate::files::{Georeference, Labels, Meaning, Staged};
use crate::{Error, Number, Result, Size};

/// Up to this many interleaved bands, decoding all of them for each costs less than a copy.
const FEW_BANDS: usize = 4;
/// About how many bytes of interleaved bands are decoded before they are sorted into their buffers.
const INTERLEAVED_BYTES: usize = 4 << 20;

pub(super) struct File {
    /// Whether a block holds the cells of every band.
    pub is_interleaved: bool,
    handles: Handles,
    /// A copy from which the cells are read instead.
    separated: Option<Handles>,
    /// While GDAL's cache holds more bytes than this, each read gives its blocks back.
    most_cached: i64,
}

impl File {
    pub fn open(path: &Path, undeclared_nodata: Option<Number>) -> Result<Source> {
        let (handles, failed) = (Handles::new(path)?, |cause| Error::read(path, cause));
        let (georeference, bands, block, interleave) = handles.with(|opened| {
            let Opened { dataset, origin } = opened;
            let mut georeference = leniently(|| Georeference::of(dataset)).map_err(failed)?;
            if let (Some(transform), Some(origin)) = (&mut georeference.transform, origin) {
                transform.origin = *origin;
            }
            let bands: Vec<_> = leniently(|| dataset.rasterbands().collect()).map_err(failed)?;
            let alpha = bands.iter().rposition(|band| band::role(band) == GCI_AlphaBand);
            let alpha = alpha.filter(|&index| index > 0).map(|index| index + 1);
            let read = |(band, number)| InputBand::of(band, number, alpha, undeclared_nodata);
            let own =
                bands.iter().zip(1..).map(read).collect::<Result<Vec<_>, _>>().map_err(failed)?;
            let interleave = dataset.metadata_item("INTERLEAVE", "IMAGE_STRUCTURE");
            Ok((georeference, own, bands[0].block_size(), interleave))
        })?;
        let cell_type = bands[0].encoding.cell_type;
        let is_interleaved = bands.len() > 1
            && interleave.as_deref() == Some("PIXEL")
            && bands.iter().all(|band| band.encoding.cell_type == cell_type);
        let block = Size::new(block.0.max(1), block.1.max(1));
        let file = Self { is_interleaved, handles, separated: None, most_cached: i64::MAX };
        Ok(Source {
            path: path.into(),
            georeference,
            bands,
            block,
            cells: Cells::File(Box::new(file)),
        })
    }

    pub fn limit_cached(&mut self, bytes: u64) {
        let bytes = bytes.try_into().unwrap_or(i64::MAX);
        // SAFETY: no precondition.
        let (limit, used) =
            unsafe { (gdal_sys::GDALGetCacheMax64(), gdal_sys::GDALGetCacheUsed64()) };
        self.most_cached = if limit > bytes { used.saturating_add(bytes) } else { i64::MAX };
    }

    /// Returns the size that its blocks then have.
    pub fn separate_bands(
        &mut self,
        path: &Path,
        bands: usize,
        block: Size,
        output: &Staged,
    ) -> Result<Size> {
        if !self.is_interleaved || bands <= FEW_BANDS {
            return Ok(block);
        }
        let copy = output.scratch()?.join("bands.tif");
        // Strips of the input's height take its blocks as they come, in little memory.
        let rows = format!("BLOCKYSIZE={}", block.height.max(16));
        let block = self.handles.with(|Opened { dataset, .. }| {
            let options = CslStringList::from_iter(["INTERLEAVE=BAND", "BIGTIFF=IF_NEEDED", &rows]);
            let write = || {
                let copy = dataset.create_copy(&Format::geotiff().driver()?, &copy, &options)?;
                let (width, height) = copy.rasterband(1)?.block_size();
                copy.close().map(|()| Size::new(width, height))
            };
            strictly(write).map_err(|cause| {
                Error::data(format!("copy the bands of {} apart", path.display()), cause)
            })
        })?;
        (self.separated, self.is_interleaved) = (Some(Handles::new(&copy)?), false);
        Ok(block)
    }

    pub fn cells(&self) -> &Handles {
        self.separated.as_ref().unwrap_or(&self.handles)
    }

    pub fn labels(&self, path: &Path, bands: &[usize], meaning: Meaning) -> Result<Labels> {
        self.handles.with(|Opened { dataset, .. }| {
            leniently(|| Labels::of(dataset, bands, meaning))
                .map_err(|cause| Error::read(path, cause))
        })
    }

    /// `source` is the one that has this file, and the targets' bands.
    pub fn read(&self, source: &Source, placed: Placed, targets: &mut [Target]) -> Result<()> {
        let (Placed { window, first, stride }, together) =
            (placed, self.is_interleaved && targets.len() > 1);
        self.cells().read(&source.path, |dataset| {
            if together {
                read_interleaved(source, dataset, placed, targets)?;
            }
            for Target { band, cells, mask } in targets.iter_mut() {
                let (info, band) = (&source.bands[*band - 1], dataset.rasterband(*band)?);
                let cell_type = info.encoding.cell_type;
                if !together {
                    let layout = Layout { code: band::type_code(cell_type), stride };
                    band::read(&band, window, layout, &mut cells[first * cell_type.bytes()..])?;
                }
                if !mask.is_empty() {
                    info.read_mask(dataset, &band, window, stride, &mut mask[first..])?;
                }
                // These blocks will not be asked for again, and the next ones can have their memory.
                if source.bands.len() == 1
                    && source.has_random_access()
                    && window.is_aligned(source.block, source.size())
                {
                    band::flush(&band)?;
                }
            }
            // SAFETY: no precondition.
            if unsafe { gdal_sys::GDALGetCacheUsed64() } > self.most_cached {
                dataset.rasterbands().try_for_each(|band| band::flush(&band?))?;
            }
            Ok(())
        })?;
        let end = first + (window.size.height - 1) * stride + window.size.width;
        for target in targets {
            let info = &source.bands[target.band - 1];
            info.replace_alias(&mut target.cells[..end * info.encoding.cell_type.bytes()]);
        }
        Ok(())
    }
}

/// Reads a few blocks at a time in all bands, so that none has left GDAL's cache before its last band is taken.
fn read_interleaved(
    source: &Source,
    dataset: &gdal::Dataset,
    placed: Placed,
    targets: &mut [Target],
) -> gdal::errors::Result<()> {
    let numbers: Vec<_> = targets.iter().map(|target| target.band).collect();
    let (cell_type, window) = (source.bands[0].encoding.cell_type, placed.window);
    let code = band::type_code(cell_type).unwrap_or(gdal_sys::GDALDataType::GDT_Byte);
    let (cell, Size { width, height }) = (cell_type.bytes(), source.block);
    let most = INTERLEAVED_BYTES / (cell * numbers.len());
    let columns = ((most / source.block.cells()).max(1) * width).min(window.size.width);
    let piece =
        Size::new(columns, ((most / (columns * height)).max(1) * height).min(window.size.height));
    let mut bytes = vec![0; piece.cells() * cell * numbers.len()];
    for part in window.split(piece) {
        band::read_together(dataset, &numbers, part, code, &mut bytes)?;
        for (target, band) in targets.iter_mut().zip(bytes.chunks(part.size.cells() * cell)) {
            placed.copy(part, band, target.cells);
        }
    }
    Ok(())
}
