//! Where a raster will be written, checked before any work is done.

use std::path::{Path, PathBuf};

use super::Staged;
use super::band::type_code;
use super::format::Format;
use super::messages::strictly;
use super::open::check_name;
use super::vsi::file_list;
use crate::number::Number;
use crate::{CellType, Error, Result};

/// A name that can be written, in a format that GDAL can write.
pub(crate) struct Destination {
    pub(super) staged: Staged,
    pub(super) format: Format,
}

impl Destination {
    /// `format` and `options` are GDAL's driver name and creation options.
    pub fn new(
        path: &Path,
        format: Option<&str>,
        options: &[(String, String)],
        overwrite: bool,
    ) -> Result<Self> {
        let staged = Staged::new(path, overwrite)?;
        check_name(staged.destination()).map_err(|cause| Error::write(path, cause))?;
        let format =
            Format::choose(path, format, options).map_err(|cause| Error::write(path, cause))?;
        Ok(Self { staged, format })
    }

    pub fn staged(&self) -> &Staged {
        &self.staged
    }

    /// The types to choose among, narrowest first.
    pub fn cell_types(&self) -> Vec<CellType> {
        self.format.cell_types()
    }

    /// The only nodata that the format knows, if it knows only one.
    pub fn fixed_nodata(&self) -> Option<Number> {
        self.format.fixed_nodata()
    }

    pub(super) fn check_cell_type(&self, cell_type: CellType) -> Result<()> {
        let types = self.cell_types();
        let is_signed_byte = cell_type == CellType::Int8
            && type_code(cell_type).is_none()
            && self.format.is_geotiff();
        if types.contains(&cell_type) || is_signed_byte {
            return Ok(());
        }
        let names: Vec<_> = types.iter().map(CellType::to_string).collect();
        Err(self.staged.error(format!(
            "{} cannot store {cell_type}; choose another format, or pass --ot with one of {}",
            self.format.name,
            names.join(", ")
        )))
    }
}

/// The files that describe the raster now at `path`, and would misdescribe one that replaced it.
pub(super) fn sidecars(path: &Path) -> Vec<PathBuf> {
    // These are named after the whole file, so they can belong to nothing else.
    let own = ["aux.xml", "ovr", "ovr.aux.xml", "msk", "msk.ovr"]
        .map(|suffix| path.with_added_extension(suffix));
    // These are named after its stem, so they count only if GDAL says that they are its.
    let shared = ["prj", "wld", "tfw", "pgw", "jgw", "clr", "stx", "aux", "rrd"]
        .map(|extension| path.with_extension(extension));
    let mut shared: Vec<_> =
        shared.into_iter().filter(|file| file != path && path.exists() && file.exists()).collect();
    if !shared.is_empty() {
        let listed = strictly(|| Ok(file_list(&gdal::Dataset::open(path)?))).unwrap_or_default();
        shared.retain(|file| listed.contains(file));
    }
    own.into_iter().chain(shared).collect()
}
