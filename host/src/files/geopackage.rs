//! What replacing a GeoPackage would lose. People keep whole projects in one.

use gdal::vector::LayerAccess;
use gdal::vector::sql::Dialect;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags};

use super::Staged;
use super::messages::silently;

/// The quoted names of the destination's tables, if it has any but the one that is about to be written again.
/// That is named as the file is, and has features or else tiles.
pub(super) fn other_tables(staged: &Staged, has_features: bool) -> Option<String> {
    /// Without GDAL's placeholder and QGIS's styles.
    const TABLES: &str = "SELECT table_name, data_type FROM gpkg_contents \
        WHERE table_name NOT IN ('ogr_empty_table', 'layer_styles') ORDER BY table_name";
    let own = staged.name().file_stem().unwrap_or_default().to_string_lossy();
    let options = DatasetOptions {
        open_flags: GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_RASTER,
        allowed_drivers: Some(&["GPKG"]),
        ..Default::default()
    };
    let names = silently(|| {
        let (dataset, mut names) = (Dataset::open_ex(staged.destination(), options)?, Vec::new());
        let mut tables = dataset.execute_sql(TABLES, None, Dialect::DEFAULT)?;
        for table in tables.iter_mut().flat_map(|it| it.features()) {
            let [name, kind] = [0, 1].map(|field| table.field_as_string(field));
            let (name, kind) = (name?.unwrap_or_default(), kind?.unwrap_or_default());
            if name != own || (kind == "features") != has_features {
                names.push(format!("'{name}'"));
            }
        }
        Ok(names)
    })?;
    (!names.is_empty()).then(|| names.join(", "))
}
