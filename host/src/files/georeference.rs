//! A raster's place on the ground.

use gdal::errors::Result;
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, Metadata};
use glam::DVec2;

use super::axes::Axis;
use super::crs::{Crs, Provenance};
use super::messages::silently;
use super::placement::Placement;
use crate::{GeoTransform, Geometry, Point, Size, Surface};

pub(super) const REGISTRATION: &str = "AREA_OR_POINT";

/// Where an input lies, and so an output on its grid.
#[derive(Clone, Debug)]
pub(crate) struct Georeference {
    pub size: Size,
    pub transform: Option<GeoTransform>,
    pub crs: Option<Crs>,
    /// Whether a value is a sample at its cell's centre, rather than the cell's mean.
    pub is_point: bool,
    pub placement: Placement,
    /// Whether the file has no CRS, though its metadata speak of longitudes.
    pub has_bare_degrees: bool,
}

impl Georeference {
    /// A plain image.
    pub fn none(size: Size) -> Self {
        Self {
            size,
            transform: None,
            crs: None,
            is_point: false,
            placement: Placement::default(),
            has_bare_degrees: false,
        }
    }

    pub(super) fn of(dataset: &Dataset) -> Result<Self> {
        let (width, height) = dataset.raster_size();
        let placement = Placement::of(dataset)?;
        let transform =
            dataset.geo_transform().ok().map(|[x, dx, row_x, y, column_y, dy]| GeoTransform {
                origin: Point::new(x, y),
                column_step: Point::new(dx, column_y),
                row_step: Point::new(row_x, dy),
            });
        // Programs write the identity for an image that something else places.
        let transform =
            transform.filter(|&it| it != GeoTransform::IDENTITY || placement.kind().is_none());
        let crs = dataset.spatial_ref().ok().map(|crs| Crs::of(&crs)).transpose()?;
        let is_point = dataset
            .metadata_item(REGISTRATION, "")
            .is_some_and(|word| word.eq_ignore_ascii_case("point"));
        let size = Size::new(width, height);
        let metadata = dataset.metadata_domain("").unwrap_or_default();
        let has_bare_degrees = crs.is_none()
            && !placement.has_arrays()
            && metadata.iter().any(|item| {
                ["#units=degrees_east", "#standard_name=grid_longitude"]
                    .iter()
                    .any(|end| item.ends_with(end))
            });
        let mut own = Self { size, transform, crs, is_point, placement, has_bare_degrees };

        if own.transform.is_none() || (own.crs.is_none() && !own.placement.has_arrays()) {
            let axes = silently(|| Ok(Axis::both(dataset))).flatten();
            let is_rotated =
                metadata.iter().any(|item| item.contains("#grid_mapping_name=rotated"));
            match (axes, own.transform) {
                (Some(axes), None) => own.placement.set_uneven(axes),
                (Some(axes), Some(_)) if !is_rotated && are_longitude_and_latitude(&axes) => {
                    own.crs = Some(
                        Crs::of(&SpatialRef::from_epsg(4326)?)?
                            .with_provenance(Provenance::Assumed),
                    );
                }
                _ => {}
            }
        }
        Ok(own)
    }

    /// `size` of its cells, from a column and a row on that may lie beyond its edges.
    pub(super) fn part(&self, start: DVec2, size: Size) -> Self {
        Self {
            size,
            transform: self.transform.map(|transform| transform.shifted(start.x, start.y)),
            placement: self.placement.shifted(start.x, start.y),
            ..self.clone()
        }
    }

    /// The place of values that are no heights, whatever the input's were.
    pub fn horizontal(&self) -> crate::Result<Self> {
        Ok(Self { crs: self.crs.as_ref().map(Crs::horizontal).transpose()?, ..self.clone() })
    }

    pub(super) fn apply_to(&self, dataset: &mut Dataset) -> Result<()> {
        if self.is_point {
            dataset.set_metadata_item(REGISTRATION, "Point", "")?;
        }
        if let Some(transform) = self.transform {
            dataset.set_geo_transform(&in_gdals_order(transform))?;
        }
        self.crs.as_ref().map_or(Ok(()), |crs| dataset.set_spatial_ref(&crs.spatial_ref()))?;
        self.placement.apply_to(dataset, self.transform.is_none())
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

pub(super) fn in_gdals_order(
    GeoTransform { origin, column_step: column, row_step: row }: GeoTransform,
) -> [f64; 6] {
    [origin.x, column.x, row.x, origin.y, column.y, row.y]
}

/// Whether the columns run east and the rows north, by their units and within the globe.
fn are_longitude_and_latitude([columns, rows]: &[Axis; 2]) -> bool {
    let is_within = |axis: &Axis, most| axis.coordinates.iter().all(|at| at.abs() <= most);
    columns.runs(["east", "E"])
        && rows.runs(["north", "N"])
        && is_within(columns, 720.0)
        && is_within(rows, 90.001)
}
