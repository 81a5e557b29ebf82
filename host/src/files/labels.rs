//! What a raster says about its cells, and how much of that is still true of a result.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use gdal::Dataset;
use gdal::errors::Result;
use gdal::raster::RasterBand;
use gdal_sys::GDALColorInterp::{self, GCI_AlphaBand, GCI_PaletteIndex, GCI_Undefined};

use super::axes::VARIABLE;
use super::band;
use super::georeference::REGISTRATION;
use super::messages::status;
use super::metadata::{Items, owned};
use super::netcdf::Variable;
use crate::CellType;

/// The domains of metadata that are about the scene, rather than about how a file stores it.
const DOMAINS: [&CStr; 3] = [c"IMD", c"IMAGERY", c"xml:XMP"];

/// netCDF's number for that type.
const DOUBLE: u8 = 6;

/// How a result's values stand to its input's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    /// They are values of the input, so its classes hold.
    Same,
    /// They are other amounts of the same quantity.
    Changed,
    /// They are another quantity. The unit may be empty.
    Measure { name: &'static str, unit: &'static str },
}

impl Meaning {
    /// Whether an item or attribute about the input's values is untrue of the result's.
    pub(super) fn outdates(self, key: &str) -> bool {
        const OF_STORAGE: [&str; 15] = [
            "_FillValue",
            "_Unsigned",
            "dtype",
            "missing_value",
            "scale_factor",
            "add_offset",
            "valid_range",
            "valid_min",
            "valid_max",
            "actual_range",
            "least_significant_digit",
            "ancillary_variables",
            "NODATA_VALUES",
            "TIFFTAG_MINSAMPLEVALUE",
            "TIFFTAG_MAXSAMPLEVALUE",
        ];
        const OF_CLASSES: [&str; 4] = ["flag_values", "flag_masks", "flag_meanings", "LAYER_TYPE"];
        let is_of_place = || {
            key.starts_with("NETCDF_DIM_")
                || key.to_lowercase().contains("time")
                || key.to_lowercase().contains("date")
                || ["coordinates", "grid_mapping"].contains(&key)
        };
        key.starts_with("STATISTICS_")
            || OF_STORAGE.contains(&key)
            || match self {
                Self::Same => false,
                Self::Changed => OF_CLASSES.contains(&key),
                Self::Measure { .. } => !is_of_place(),
            }
    }
}

/// The metadata of an output and of each of its bands.
#[derive(Clone)]
pub(crate) struct Labels {
    items: Items,
    domains: [Items; DOMAINS.len()],
    bands: Vec<BandLabels>,
    /// The netCDF variable that the bands come from.
    pub(super) variable: Option<Variable>,
}

#[derive(Clone, Default)]
struct BandLabels {
    description: CString,
    unit: CString,
    items: Items,
    role: GDALColorInterp::Type,
    palette: Option<Arc<Table>>,
    attributes: Option<Arc<Table>>,
    categories: Items,
}

/// A copy of a palette or an attribute table, with the function that frees it.
struct Table(*mut c_void, unsafe extern "C" fn(*mut c_void));

// SAFETY: it is in memory, belongs to no dataset, and is only read until it is dropped.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { self.1(self.0) }
    }
}

impl Labels {
    /// One band, of which nothing is known.
    pub fn none() -> Self {
        let (items, domains) = Default::default();
        Self { items, domains, bands: vec![BandLabels::default()], variable: None }
    }

    /// One band that comes of no raster.
    pub fn plain(meaning: Meaning) -> Self {
        let unit = if let Meaning::Measure { unit, .. } = meaning { unit } else { "" };
        let band =
            BandLabels { unit: CString::new(unit).unwrap_or_default(), ..BandLabels::default() };
        Self { bands: vec![band], ..Self::none() }
    }

    /// For a result that is made of one of the bands of `dataset`, or of all that hold data.
    pub(super) fn of(dataset: &Dataset, numbers: &[usize], meaning: Meaning) -> Result<Self> {
        let handle = dataset.c_dataset();
        // SAFETY: the dataset is open.
        let of = |domain| unsafe { Items::of(handle, domain) };
        let (mut items, domains) = (of(c""), DOMAINS.map(of));
        let name = gdal::Metadata::metadata_item(&dataset.rasterband(1)?, VARIABLE, "");
        let own = format!("{}#", name.as_deref().unwrap_or_default());
        items.remove(|key| match key.strip_prefix(&own) {
            Some(attribute) => meaning.outdates(attribute),
            None => key == REGISTRATION || Meaning::Same.outdates(key),
        });

        widen_dimensions(&mut items);

        let labels = |&number| Ok(BandLabels::of(&dataset.rasterband(number)?, meaning));
        let mut bands = numbers.iter().map(labels).collect::<Result<Vec<_>>>()?;
        if let [only] = &mut bands[..] {
            narrow_dimensions(&mut items, &only.items);
            // Among several bands, it tells them apart. Of one, it names the quantity.
            if let Meaning::Measure { .. } = meaning {
                only.description = CString::default();
            }
        }
        if let (Meaning::Measure { name, .. }, Some(_)) = (meaning, &name) {
            bands.iter_mut().for_each(|band| band.items.set(VARIABLE, name));
        }
        let variable = Variable::of(dataset, numbers, meaning);
        Ok(Self { items, domains, bands, variable })
    }

    /// From one band's, those of a band for each of some `moments`. In netCDF they make the dimension `axis`.
    pub fn over_time(mut self, axis: &str, unit: &str, moments: &[f64]) -> Self {
        const DIMENSION: &str = "NETCDF_DIM_";
        let (mut model, key, own) =
            (self.bands.remove(0), format!("{DIMENSION}{axis}"), format!("{axis}#"));
        self.items.remove(|key| key.starts_with(DIMENSION) || key.starts_with(&own));
        model.items.remove(|key| key.starts_with(DIMENSION));
        if model.items.get(VARIABLE).is_none() {
            model.items.set(VARIABLE, "temperature");
        }
        let values = Vec::from_iter(moments.iter().map(f64::to_string)).join(",");
        self.items.set(&format!("{DIMENSION}EXTRA"), format!("{{{axis}}}"));
        self.items.set(&format!("{key}_DEF"), format!("{{{},{DOUBLE}}}", moments.len()));
        self.items.set(&format!("{key}_VALUES"), format!("{{{values}}}"));
        self.items.set(&format!("{own}axis"), "T");
        if !unit.is_empty() {
            self.items.set(&format!("{own}units"), unit);
        }
        let band = |moment: &f64| {
            let description =
                CString::new(format!("{axis} {moment} {unit}").trim_end()).unwrap_or_default();
            let mut band = BandLabels { description, role: GCI_Undefined, ..model.clone() };
            band.items.set(&key, moment);
            band
        };
        Self { bands: moments.iter().map(band).collect(), variable: None, ..self }
    }

    pub fn bands(&self) -> usize {
        self.bands.len()
    }

    /// Whether the first three bands are red, green and blue.
    pub(super) fn is_rgb(&self) -> bool {
        use GDALColorInterp::{GCI_BlueBand, GCI_GreenBand, GCI_RedBand};
        self.bands.iter().map(|band| band.role).take(3).eq([
            GCI_RedBand,
            GCI_GreenBand,
            GCI_BlueBand,
        ])
    }

    /// Labels a new GeoTIFF of as many bands.
    pub(super) fn apply_to(&self, dataset: &Dataset, cell_type: CellType) -> Result<()> {
        // SAFETY: the dataset is open.
        let apply =
            |(items, domain): (&Items, _)| unsafe { items.apply_to(dataset.c_dataset(), domain) };
        self.domains.iter().zip(DOMAINS).chain([(&self.items, c"")]).try_for_each(apply)?;
        for (labels, band) in self.bands.iter().zip(dataset.rasterbands()) {
            labels.apply_to(&band?)?;
        }
        self.apply_palette(dataset, cell_type)
    }

    /// A GeoTIFF stores no transparency in a palette, so a copy of it needs this again.
    pub(super) fn apply_palette(&self, dataset: &Dataset, cell_type: CellType) -> Result<()> {
        let Some(palette) = self.palette(cell_type) else { return Ok(()) };
        let band = dataset.rasterband(1)?;
        // SAFETY: the band is open, and copies the palette.
        status(unsafe { gdal_sys::GDALSetRasterColorTable(band.c_rasterband(), palette) })
    }

    /// The palette, if cells of this type can have it.
    pub(super) fn palette(&self, cell_type: CellType) -> Option<gdal_sys::GDALColorTableH> {
        match (&self.bands[..], cell_type) {
            ([only], CellType::Byte | CellType::UInt16) => only.palette.as_ref().map(|it| it.0),
            _ => None,
        }
    }
}

impl BandLabels {
    fn of(band: &RasterBand, meaning: Meaning) -> Self {
        let role =
            Some(band::role(band)).filter(|role| ![GCI_PaletteIndex, GCI_AlphaBand].contains(role));
        // SAFETY: the band is open. What it returns is null or lasts until it is copied here.
        unsafe {
            let band = band.c_rasterband();
            let mut own = Self {
                description: owned(gdal_sys::GDALGetDescription(band)),
                unit: owned(gdal_sys::GDALGetRasterUnitType(band)),
                items: Items::of(band, c""),
                role: role.unwrap_or(GCI_Undefined),
                ..Self::default()
            };
            own.items.remove(|key| meaning.outdates(key));
            match meaning {
                Meaning::Changed => {}
                Meaning::Measure { unit, .. } => {
                    (own.unit, own.role) = (CString::new(unit).unwrap_or_default(), GCI_Undefined);
                }
                Meaning::Same => {
                    let present = |table: *mut c_void| (!table.is_null()).then_some(table);
                    own.categories = Items::copy(gdal_sys::GDALGetRasterCategoryNames(band));
                    own.palette = present(gdal_sys::GDALGetRasterColorTable(band)).map(|table| {
                        let copy = gdal_sys::GDALCloneColorTable(table);
                        Arc::new(Table(copy, gdal_sys::GDALDestroyColorTable))
                    });
                    let attributes = present(gdal_sys::GDALGetDefaultRAT(band))
                        .and_then(|table| present(gdal_sys::GDALRATClone(table)));
                    own.attributes = attributes.map(|copy| {
                        gdal_sys::GDALRATRemoveStatistics(copy);
                        Arc::new(Table(copy, gdal_sys::GDALDestroyRasterAttributeTable))
                    });
                }
            }
            own
        }
    }

    fn apply_to(&self, band: &RasterBand) -> Result<()> {
        // SAFETY: the band is open, and copies what it is given, which lives meanwhile.
        unsafe {
            let band = band.c_rasterband();
            gdal_sys::GDALSetDescription(band, self.description.as_ptr());
            self.items.apply_to(band, c"")?;
            if !self.unit.is_empty() {
                status(gdal_sys::GDALSetRasterUnitType(band, self.unit.as_ptr()))?;
            }
            if self.role > GDALColorInterp::GCI_GrayIndex {
                status(gdal_sys::GDALSetRasterColorInterpretation(band, self.role))?;
            }
            if !self.categories.is_empty() {
                let names = &mut self.categories.pointers();
                status(gdal_sys::GDALSetRasterCategoryNames(band, names.as_mut_ptr()))?;
            }
            let attributes = self.attributes.iter().map(|table| table.0);
            attributes
                .filter(|&table| gdal_sys::GDALRATGetColumnCount(table) > 0)
                .try_for_each(|table| status(gdal_sys::GDALSetDefaultRAT(band, table)))
        }
    }
}

/// Leaves each dimension that GDAL has folded into the bands with the one value that `band` has.
fn narrow_dimensions(items: &mut Items, band: &Items) {
    for (key, value) in band.iter().filter(|(key, _)| key.starts_with("NETCDF_DIM_")) {
        let definition = format!("{key}_DEF");
        if let Some((_, value_type)) =
            items.get(&definition).as_ref().and_then(|it| it.split_once(','))
        {
            items.set(&definition, format!("{{1,{value_type}"));
            items.set(&format!("{key}_VALUES"), value);
        }
    }
}

/// Makes doubles of the dimensions whose types came with netCDF-4, such as xarray's 64-bit times. GDAL
/// would fail to write those, or write them wrongly.
fn widen_dimensions(items: &mut Items) {
    for (key, value) in items.clone().iter() {
        if key.starts_with("NETCDF_DIM_")
            && key.ends_with("_DEF")
            && let Some((len, value_type)) = value.trim_end_matches('}').split_once(',')
            && value_type.parse().is_ok_and(|code: u8| (DOUBLE + 1..=11).contains(&code))
        {
            items.set(&key, format!("{len},{DOUBLE}}}"));
        }
    }
}
