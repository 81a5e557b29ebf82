//! Where a raster will be written, checked before any work is done.

use std::path::Path;

use super::band::type_code;
use super::format::Format;
use super::geopackage::other_tables;
use super::open::check_name;
use super::{Staged, warn};
use crate::Number;
use crate::device::fork::Busy;
use crate::grid::encoding::Encoding;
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
        let _busy = Busy::start()?;
        let format = Format::choose(path, format, options);
        let is_store = format.as_ref().is_ok_and(Format::is_store);
        let staged = if is_store { Staged::store } else { Staged::new }(path, overwrite)?;
        check_name(staged.destination()).map_err(|cause| Error::write(path, cause))?;
        let format = format.map_err(|cause| Error::write(path, cause))?;
        if format.name == "GPKG"
            && let Some(names) = other_tables(&staged, false)
        {
            warn(format!("{} will be replaced whole, and lose {names}.", path.display()));
        }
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

    pub(super) fn check_encoding(
        &self,
        Encoding { cell_type, nodata, .. }: Encoding,
    ) -> Result<()> {
        if let (Some(nodata), Some(fixed)) = (nodata, self.fixed_nodata())
            && nodata != fixed
        {
            return Err(self.staged.error(format!(
                "the nodata of {} is always {fixed}, not {nodata}",
                self.format.name
            )));
        }
        let types = self.cell_types();
        let is_signed_byte = cell_type == CellType::Int8
            && type_code(cell_type).is_none()
            && self.format.is_geotiff();
        if types.contains(&cell_type) || is_signed_byte {
            return Ok(());
        }
        let how =
            self.format.option("COMPRESS").map(|it| format!(" with {it}")).unwrap_or_default();
        let names: Vec<_> = types.iter().map(CellType::to_string).collect();
        Err(self.staged.error(format!(
            "{}{how} cannot store {cell_type}; choose another format, or a `cell_type` among {}",
            self.format.name,
            names.join(", ")
        )))
    }
}
