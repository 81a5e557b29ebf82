//! A raster that is being read, from any number of threads: a file, that on another grid, or a vector layer.

mod burnt;
mod file;
mod read;
mod warped;

use std::path::{Path, PathBuf};

use self::burnt::Burnt;
use self::file::File;
pub(crate) use self::read::Target;
pub use self::warped::Resampling;
use self::warped::Warped;
use super::crs::{Crs, Provenance};
use super::input_band::InputBand;
use super::labels::{Labels, Meaning};
use super::{Extent, Features, Georeference, Staged};
use crate::grid::encoding::Encoding;
use crate::{Error, Number, Result, Size};

/// An open raster. Bands are numbered from 1.
pub(crate) struct Source {
    path: PathBuf,
    georeference: Georeference,
    bands: Vec<InputBand>,
    block: Size,
    cells: Cells,
}

enum Cells {
    File(Box<File>),
    Warped(Box<Warped>),
    Burnt(Box<Burnt>),
}

impl Source {
    /// Opens a raster in which `undeclared_nodata`, too, marks a missing cell.
    pub fn open(path: &Path, undeclared_nodata: Option<Number>) -> Result<Self> {
        File::open(path, undeclared_nodata)
    }

    /// This raster on another grid, where it is missing beyond its own.
    pub fn warped(self, grid: &Georeference, resampling: Resampling) -> Result<Self> {
        Warped::source(self, grid, resampling)
    }

    /// The cells of `grid` that it covers. For a union they are carried on beyond the grid's edges.
    pub fn footprint(&self, grid: &Georeference, extent: Extent) -> Result<Georeference> {
        warped::footprint(self, grid, extent)
    }

    /// One band: the features' values, and elsewhere missing; or without values, 1 and 0.
    pub fn burnt(features: Features, grid: &Georeference) -> Result<Self> {
        Burnt::source(features, grid)
    }

    /// If it is made of features, the IDs of those that are not wholly on the grid.
    pub fn features_off_grid(&self) -> Option<&[u64]> {
        if let Cells::Burnt(burnt) = &self.cells { Some(&burnt.off_grid) } else { None }
    }

    /// Whether it is made of features that have values. Each then counts, even if its value is 0.
    pub fn has_feature_values(&self) -> bool {
        self.features_off_grid().is_some() && self.bands[0].encoding.nodata.is_some()
    }

    /// Fails for features without values. It is the argument with this `name`, and should have such `values`.
    pub fn check_has_values(&self, name: &'static str, values: &str) -> Result<()> {
        if self.features_off_grid().is_none() || self.has_feature_values() {
            return Ok(());
        }
        let remedy =
            format!("it is a vector file; name the field that has its {values} with `attribute`");
        Err(Error::argument(name, self.path().display(), remedy))
    }

    /// Gives it this CRS, unless it declares one.
    pub fn assign(&mut self, crs: &Crs) {
        let own = &mut self.georeference.crs;
        if own.as_ref().is_none_or(|own| own.provenance == Provenance::Assumed) {
            *own = Some(crs.clone());
        }
    }

    /// Keeps reading a file from adding more than about so many bytes to GDAL's cache, whose own limit is
    /// the whole process's.
    pub fn limit_cached(&mut self, bytes: u64) {
        if let Cells::File(file) = &mut self.cells {
            file.limit_cached(bytes);
        }
    }

    /// Prepares for reading one band after another. If that would decode many bands for each, they are
    /// first copied apart, to a file beside `output`.
    pub fn separate_bands(&mut self, output: &Staged) -> Result<()> {
        if let Cells::File(file) = &mut self.cells {
            self.block = file.separate_bands(&self.path, self.bands.len(), self.block, output)?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's name, with the band's number if it has several.
    pub fn name_of(&self, band: usize) -> String {
        match self.data_bands().len() {
            1 => self.path.display().to_string(),
            _ => format!("band {band} of {}", self.path.display()),
        }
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
        if let Cells::File(file) = &self.cells { file.cells().has_random_access() } else { true }
    }

    /// The memory that each thread which reads takes beside its buffers, where that is much.
    pub fn decoding_bytes(&self) -> u64 {
        let cell = self.bands.len() * self.bands[0].encoding.cell_type.bytes();
        match &self.cells {
            // GDAL holds a block, and so does `read_interleaved`.
            Cells::File(file) if file.is_interleaved => {
                (self.block.cells() as u64).saturating_mul(2 * cell as u64)
            }
            Cells::File(_) => 0,
            Cells::Warped(warped) => warped.working_bytes(),
            Cells::Burnt(_) => (self.block.cells() * cell) as u64,
        }
    }

    /// Every band but an alpha band.
    pub fn data_bands(&self) -> Vec<usize> {
        (1..=self.bands.len()).filter(|number| !self.bands[number - 1].is_alpha).collect()
    }

    /// What a band's cells mean. Fails if there is no such band.
    pub fn encoding(&self, band: usize) -> Result<Encoding> {
        Ok(self.band(band)?.encoding)
    }

    /// The encoding of these bands, if they have the same.
    pub fn shared_encoding(&self, bands: &[usize]) -> Result<Option<Encoding>> {
        let all = bands.iter().map(|&band| self.encoding(band)).collect::<Result<Vec<_>>>()?;
        Ok(all.first().copied().filter(|first| all.iter().all(|it| it.is_same(first))))
    }

    /// The unit of a band's values, which is empty if the file names none.
    pub fn unit(&self, band: usize) -> Result<&str> {
        Ok(&self.band(band)?.unit)
    }

    /// What is true of a result that is made of one of the bands, or of all that hold data.
    pub fn labels(&self, bands: &[usize], meaning: Meaning) -> Result<Labels> {
        bands.iter().try_for_each(|&band| self.band(band).map(drop))?;
        match &self.cells {
            Cells::File(file) => file.labels(&self.path, bands, meaning),
            Cells::Warped(warped) => warped.original.labels(bands, meaning),
            Cells::Burnt(_) => Ok(Labels::plain(meaning)),
        }
    }

    fn band(&self, number: usize) -> Result<&InputBand> {
        self.bands.get(number.wrapping_sub(1)).ok_or_else(|| {
            Error::read(
                &self.path,
                format!("it has {} band(s), counted from 1, so no band {number}", self.bands.len()),
            )
        })
    }
}
