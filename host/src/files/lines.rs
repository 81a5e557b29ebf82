//! Writing a layer of lines.

use gdal::DriverManager;
use gdal::vector::{
    Feature, Geometry, LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType,
};
use glam::DVec2;

use super::geopackage::other_tables;
use super::messages::{silently, strictly};
use super::open::check_name;
use super::{Crs, Georeference, Staged};
use crate::Result;

/// Those that keep a layer in one file, which can then be replaced whole.
const FORMATS: [(&str, &str); 4] =
    [("gpkg", "GPKG"), ("geojson", "GeoJSON"), ("json", "GeoJSON"), ("fgb", "FlatGeobuf")];

pub(crate) struct LineFile {
    staged: Staged,
    driver: &'static str,
}

pub(crate) struct Line<const N: usize> {
    /// Columns and rows, where whole numbers are cell centres.
    pub vertices: Vec<DVec2>,
    pub id: u64,
    pub numbers: [f64; N],
}

impl LineFile {
    /// Fails unless the name is of a format that can be written, and no other data would be lost.
    pub fn new(staged: Staged) -> Result<Self> {
        check_name(staged.destination()).map_err(|cause| staged.error(cause))?;
        let extension = staged.name().extension().unwrap_or_default();
        let format = FORMATS.iter().find(|(end, _)| extension.eq_ignore_ascii_case(end));
        let Some(&(_, driver)) = format else {
            return Err(staged.error("lines go to a .gpkg, .geojson or .fgb file"));
        };
        if driver == "GPKG"
            && let Some(names) = other_tables(&staged, true)
        {
            return Err(staged.error(format!(
                "it would be replaced whole, and lose {names}; name another file"
            )));
        }
        Ok(Self { staged, driver })
    }

    /// Fails if the format would lose the grid's CRS.
    pub fn check(&self, grid: &Georeference) -> Result<()> {
        let lacks_code =
            |crs: &Crs| crs.is_projected && silently(|| crs.demoted().auth_code()).is_none();
        match self.driver == "GeoJSON" && grid.crs.as_ref().is_some_and(lacks_code) {
            true => Err(self
                .staged
                .error("GeoJSON cannot hold a CRS that has no code; write a .gpkg or .fgb file")),
            false => Ok(()),
        }
    }

    /// `id` and `numbers` are the names of the fields.
    pub fn write<const N: usize>(
        self,
        grid: &Georeference,
        id: &str,
        numbers: [&str; N],
        lines: &[Line<N>],
    ) -> Result<Staged> {
        let (to_map, crs) =
            (grid.geometry().transform.affine(), grid.crs.as_ref().map(|crs| crs.demoted()));
        let name = self.staged.name().file_stem().unwrap_or_default().to_string_lossy();
        let write = || {
            let mut dataset = DriverManager::get_driver_by_name(self.driver)?
                .create_vector_only(self.staged.path())?;
            let layer = dataset.create_layer(LayerOptions {
                name: &name,
                srs: crs.as_ref(),
                ty: OGRwkbGeometryType::wkbLineString,
                options: None,
            })?;
            layer.create_defn_fields(&[(id, OGRFieldType::OFTInteger64)])?;
            layer.create_defn_fields(&numbers.map(|name| (name, OGRFieldType::OFTReal)))?;
            for line in lines {
                let (mut feature, mut geometry) = (
                    Feature::new(layer.defn())?,
                    Geometry::empty(OGRwkbGeometryType::wkbLineString)?,
                );
                // A line has at least two vertices.
                for &vertex in line.vertices.iter().cycle().take(line.vertices.len().max(2)) {
                    geometry.add_point_2d(to_map.transform_point2(vertex + 0.5).into());
                }
                feature.set_geometry(geometry)?;
                feature.set_field_integer64(0, line.id as i64)?;
                line.numbers
                    .iter()
                    .zip(1..)
                    .try_for_each(|(&number, field)| feature.set_field_double(field, number))?;
                feature.create(&layer)?;
            }
            dataset.close()
        };
        strictly(write).map_err(|cause| self.staged.error(cause))?;
        Ok(self.staged)
    }
}
