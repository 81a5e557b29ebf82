//! A raster's place on the ground.

use gdal::errors::Result;
use gdal::{Dataset, Metadata};

use super::crs::Crs;
use crate::{GeoTransform, Geometry, Point, Size, Surface};

const REGISTRATION: &str = "AREA_OR_POINT";

/// What an output keeps of its input.
#[derive(Clone, Debug)]
pub(crate) struct Georeference {
    pub size: Size,
    pub transform: Option<GeoTransform>,
    pub crs: Option<Crs>,
    /// Whether a value is a sample at its cell's centre, rather than the cell's mean.
    pub is_point: bool,
    /// Whether it has no CRS, though its netCDF metadata speak of longitudes.
    pub has_bare_degrees: bool,
}

impl Georeference {
    /// A plain image.
    pub fn none(size: Size) -> Self {
        Self { size, transform: None, crs: None, is_point: false, has_bare_degrees: false }
    }

    pub(super) fn of(dataset: &Dataset) -> Result<Self> {
        let (width, height) = dataset.raster_size();
        let transform =
            dataset.geo_transform().ok().map(|[x, dx, row_x, y, column_y, dy]| GeoTransform {
                origin: Point::new(x, y),
                column_step: Point::new(dx, column_y),
                row_step: Point::new(row_x, dy),
            });
        let crs = dataset.spatial_ref().ok().map(|crs| Crs::of(&crs)).transpose()?;
        let is_point = dataset
            .metadata_item(REGISTRATION, "")
            .is_some_and(|word| word.eq_ignore_ascii_case("point"));
        let metadata = || dataset.metadata_domain("").unwrap_or_default();
        let has_bare_degrees =
            crs.is_none() && metadata().iter().any(|item| item.ends_with("#units=degrees_east"));
        Ok(Self { size: Size::new(width, height), transform, crs, is_point, has_bare_degrees })
    }

    pub(super) fn apply_to(&self, dataset: &mut Dataset) -> Result<()> {
        if self.is_point {
            dataset.set_metadata_item(REGISTRATION, "Point", "")?;
        }
        if let Some(GeoTransform { origin, column_step: column, row_step: row }) = self.transform {
            dataset.set_geo_transform(&[origin.x, column.x, row.x, origin.y, column.y, row.y])?;
        }
        self.crs.as_ref().map_or(Ok(()), |crs| dataset.set_spatial_ref(&crs.spatial_ref()))
    }

    /// Without a CRS the geotransform's units count as metres, and without that, cells do.
    pub fn geometry(&self) -> Geometry {
        // Without a geotransform, a CRS says nothing about the cells.
        let crs = self.transform.and(self.crs.as_ref());
        Geometry {
            transform: self.transform.unwrap_or(GeoTransform::IDENTITY),
            surface: crs.map_or(Surface::METRES, |crs| crs.surface),
        }
    }
}
