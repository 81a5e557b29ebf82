//! Output formats: which one a name means, and what it can hold.

use std::path::Path;

use gdal::cpl::CslStringList;
use gdal::{Driver, DriverManager, DriverType, Metadata};

use super::band::type_code;
use super::messages::strictly;
use crate::CellType;
use crate::Number;

/// A GDAL driver that writes rasters, with the user's creation options.
#[derive(Clone)]
pub(super) struct Format {
    pub name: String,
    pub options: Vec<(String, String)>,
}

impl Format {
    /// The format that is `named`, or else the one that the extension of `path` stands for.
    pub fn choose(
        path: &Path,
        named: Option<&str>,
        options: &[(String, String)],
    ) -> Result<Self, String> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let usual = match &*extension {
            "tif" | "tiff" => Some("GTiff"),
            "zarr" => Some("Zarr"),
            _ => None,
        };
        let driver = match named.or(usual) {
            Some(name) => DriverManager::get_driver_by_name(name).map_err(|_| {
                format!("GDAL has no format named {name}; `gdalinfo --formats` lists them")
            })?,
            None => DriverManager::get_output_driver_for_dataset_name(path, DriverType::Raster)
                .filter(|_| !extension.is_empty())
                .ok_or("its extension names no format; end it in .tif, or pass `format`")?,
        };
        let name = driver.short_name();
        let can = |what| driver.metadata_item(what, "").is_some();
        if !can("DCAP_RASTER") || !(can("DCAP_CREATE") || can("DCAP_CREATECOPY")) {
            return Err(format!("GDAL cannot write rasters as {name}; choose another format"));
        }
        if matches!(&*name, "VRT" | "MEM") {
            return Err(format!("{name} stores no cells; choose another format"));
        }
        let options =
            options.iter().map(|(key, value)| (key.to_uppercase(), value.clone())).collect();
        let format = Self { name, options };
        if format.option("APPEND_SUBDATASET").is_some() {
            return Err(
                "an output is always a new file, so APPEND_SUBDATASET cannot be used".into()
            );
        }
        if format.name == "SRTMHGT" && !is_tile_name(path) {
            return Err("an SRTM tile is placed by its name, so name it like N44W072.hgt".into());
        }
        format.check_options(&driver)?;
        Ok(format)
    }

    /// GDAL would only warn about an option that it does not know, and write something else.
    fn check_options(&self, driver: &Driver) -> Result<(), String> {
        let options = strictly(|| self.creation_options(&[]))?;
        // SAFETY: the driver and the list are alive.
        let valid = || unsafe { gdal_sys::GDALValidateCreationOptions(driver.c_driver(), options.as_ptr()) } != 0;
        match self.options.is_empty() || strictly(|| Ok(valid()))? {
            true => Ok(()),
            false => Err(format!(
                "a creation option is not valid; `gdalinfo --format {}` lists them",
                self.name
            )),
        }
    }

    /// What is written first when the format itself is not.
    pub fn geotiff() -> Self {
        Self { name: "GTiff".into(), options: Vec::new() }
    }

    pub fn is_geotiff(&self) -> bool {
        self.name == "GTiff"
    }

    /// Whether it may store other values than it is given, with these options.
    pub fn may_round(&self) -> bool {
        let rounding = ["NBITS", "DISCARD_LSB", "MAX_Z_ERROR", "PIXELTYPE", "QUALITY"];
        self.name == "JPEG"
            || self.option_is("COMPRESS", &["JPEG", "WEBP", "JXL"])
            || rounding.iter().any(|key| self.option(key).is_some())
    }

    /// Whether an option has one of these values, in any case.
    pub fn option_is(&self, key: &str, values: &[&str]) -> bool {
        self.option(key).is_some_and(|own| values.iter().any(|it| own.eq_ignore_ascii_case(it)))
    }

    /// Whether a raster in it is a folder.
    pub fn is_store(&self) -> bool {
        self.name == "Zarr"
    }

    /// Whether this release of GDAL has such a creation option for it.
    pub fn has_option(&self, key: &str) -> bool {
        let list = self.driver().ok().and_then(|it| it.metadata_item("DMD_CREATIONOPTIONLIST", ""));
        list.is_some_and(|list| list.contains(key))
    }

    pub fn driver(&self) -> gdal::errors::Result<Driver> {
        DriverManager::get_driver_by_name(&self.name)
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// `defaults`, overridden by the user's options.
    pub fn creation_options(
        &self,
        defaults: &[(&str, &str)],
    ) -> gdal::errors::Result<CslStringList> {
        let users = self.options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut list = CslStringList::new();
        for (key, value) in defaults.iter().copied().chain(users) {
            list.set_name_value(key, value)?;
        }
        Ok(list)
    }

    /// The types that the format stores as they are, narrowest first.
    pub fn cell_types(&self) -> Vec<CellType> {
        let listed =
            self.driver().ok().and_then(|driver| driver.metadata_item("DMD_CREATIONDATATYPES", ""));
        let takes_only_bytes =
            self.option_is("COMPRESS", &["JPEG", "WEBP"]) && self.option("NBITS").is_none();
        let stores = |cell_type: CellType| match (&*self.name, &listed) {
            // What these drivers list is not what they keep.
            ("GTiff" | "COG", _) => cell_type == CellType::Byte || !takes_only_bytes,
            ("JP2OpenJPEG", _) => cell_type.bytes() <= 2 && cell_type != CellType::Int8,
            ("SRTMHGT", _) => cell_type == CellType::Int16,
            ("AAIGrid", _) if cell_type == CellType::Float64 => true,
            (_, Some(listed)) => listed.split(' ').any(|name| name == cell_type.to_string()),
            (_, None) => true,
        };
        CellType::ALL
            .into_iter()
            .filter(|&cell_type| type_code(cell_type).is_some() && stores(cell_type))
            .collect()
    }

    /// The only nodata that the format knows, if it knows only one.
    pub fn fixed_nodata(&self) -> Option<Number> {
        (self.name == "SRTMHGT").then_some(Number::Integer(-32768))
    }
}

fn is_tile_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_uppercase();
    matches!(name[..], [b'N' | b'S', _, _, b'E' | b'W', _, _, _, ..])
}
