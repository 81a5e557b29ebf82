//! The features of a vector layer, in the CRS of a grid.

use std::path::{Path, PathBuf};

use gdal::spatial_ref::CoordTransform;
use gdal::vector::{
    Feature, FieldValue, Geometry, Layer, LayerAccess, OGRFieldType, OGRwkbGeometryType,
};
use gdal::{Dataset, DatasetOptions, GdalOpenFlags};
use glam::DVec2;

use super::messages::{leniently, silently, strictly};
use super::{Crs, Georeference, warn};
use crate::device::fork::Busy;
use crate::{Error, Result};

/// Which features to take, and their values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Selection<'a> {
    pub layer: Option<&'a str>,
    /// An SQL condition.
    pub filter: Option<&'a str>,
    pub attribute: Option<&'a str>,
    /// For a layer that declares none.
    pub crs: Option<&'a Crs>,
}

/// Points, lines or polygons of one feature.
pub(super) struct Shape {
    pub wkb: Vec<u8>,
    pub is_line: bool,
    /// The least and the greatest column and row, where the first cell's centre is (0.5, 0.5).
    pub bounds: [DVec2; 2],
    pub value: f64,
}

pub(crate) struct Features {
    pub(super) path: PathBuf,
    /// Those that may touch the grid, in the layer's order.
    pub(super) shapes: Vec<Shape>,
    /// Whether they have values, and whether their field is of integers.
    pub(super) has_values: bool,
    pub(super) are_integers: bool,
    /// How many are not wholly on the grid.
    pub(super) off_grid: usize,
}

fn open(path: &Path) -> gdal::errors::Result<Dataset> {
    Dataset::open_ex(
        path,
        DatasetOptions { open_flags: GdalOpenFlags::GDAL_OF_VECTOR, ..Default::default() },
    )
}

/// Tables without geometry, such as QGIS's styles, are left out.
fn layers(dataset: &Dataset) -> impl Iterator<Item = Layer<'_>> {
    dataset.layers().filter(|layer| layer.defn().geom_fields().next().is_some())
}

fn list(names: impl Iterator<Item = String>) -> String {
    format!("'{}'", Vec::from_iter(names).join("', '"))
}

impl Features {
    /// Whether the file has a vector layer.
    pub fn are_in(path: &Path) -> bool {
        let _busy = Busy::start();
        path.to_str().is_some()
            && silently(|| Ok(layers(&open(path)?).next().is_some())).unwrap_or(false)
    }

    /// `proceed` is asked now and then whether to go on.
    pub fn read(
        path: &Path,
        selection: Selection,
        grid: &Georeference,
        proceed: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let (_busy, failed) = (Busy::start()?, |cause| Error::read(path, cause));
        let dataset = leniently(|| open(path)).map_err(failed)?;
        let mut layer = choose_layer(&dataset, selection.layer).map_err(failed)?;
        let field = selection
            .attribute
            .map(|name| choose_field(&layer, name))
            .transpose()
            .map_err(failed)?;
        let onto_grid = transformation(path, &layer, selection.crs, grid)?;
        let mut features = Self {
            path: path.into(),
            shapes: Vec::new(),
            has_values: field.is_some(),
            are_integers: field.is_some_and(|(_, is_integer)| is_integer),
            off_grid: 0,
        };
        let (mut selected, mut on_grid, mut without_value, mut stop) = (0, 0, 0, None);
        let visit_all = || {
            selection.filter.map_or(Ok(()), |filter| layer.set_attribute_filter(filter))?;
            for feature in layer.features() {
                let value = field
                    .map_or(Ok(Some(1.0)), |(index, _)| value(&feature, index).map_err(failed));
                let value = match proceed().and(value) {
                    Ok(value) => value,
                    Err(error) => return Ok(stop = Some(error)),
                };
                let Some(geometry) = feature.geometry().filter(|it| !it.is_empty()) else {
                    continue;
                };
                selected += 1;
                match value {
                    Some(value) => {
                        on_grid +=
                            usize::from(features.add(geometry, value, onto_grid.as_ref(), grid)?)
                    }
                    None => without_value += 1,
                }
            }
            Ok(())
        };
        let blame = |cause| {
            failed(if selection.filter.is_some() {
                format!("{cause}; check `filter`")
            } else {
                cause
            })
        };
        strictly(visit_all).map_err(blame)?;
        stop.map_or(Ok(()), Err)?;

        let cause = match (selected, selection.filter) {
            (0, Some(_)) => "`filter` selects no feature".into(),
            (0, None) => "it has no feature with a geometry".into(),
            _ if without_value == selected => "no feature has a value for `attribute`".into(),
            _ if on_grid == 0 => {
                format!("none of its {selected} feature(s) lies on the grid; check the CRS of both")
            }
            _ => {
                if without_value > 0 {
                    warn(format!(
                        "{without_value} feature(s) of {} have no value for `attribute`, and are left out.",
                        path.display()
                    ));
                }
                return Ok(features);
            }
        };
        Err(Error::data(format!("burn {}", path.display()), cause))
    }

    /// Returns whether any of it is on the grid.
    fn add(
        &mut self,
        geometry: &Geometry,
        value: f64,
        onto_grid: Option<&CoordTransform>,
        grid: &Georeference,
    ) -> gdal::errors::Result<bool> {
        let mut geometry = without_curves(geometry)?;
        geometry.flatten_to_2d();
        if onto_grid.is_some_and(|it| silently(|| geometry.transform_inplace(it)).is_none()) {
            self.off_grid += 1;
            return Ok(false);
        }
        let to_map = grid.geometry().transform.affine();
        let bounds = |geometry: &Geometry| {
            let it = geometry.envelope();
            let corners =
                [[it.MinX, it.MinY], [it.MinX, it.MaxY], [it.MaxX, it.MinY], [it.MaxX, it.MaxY]];
            let [a, b, c, d] = corners.map(|corner| {
                to_map.matrix2.inverse() * (DVec2::from(corner) - to_map.translation)
            });
            [a.min(b).min(c).min(d), a.max(b).max(c).max(d)]
        };
        let ([low, high], far) =
            (bounds(&geometry), DVec2::new(grid.size.width as f64, grid.size.height as f64));
        let (is_within, is_near) = (
            low.min_element() >= 0.0 && high.cmple(far).all(),
            high.min_element() >= 0.0 && low.cmple(far).all(),
        );
        let (is_within, touches) = match (is_within, is_near) {
            (false, true) => {
                let corners = [DVec2::ZERO, far * DVec2::X, far, far * DVec2::Y, DVec2::ZERO]
                    .map(|it| to_map.transform_point2(it));
                let outline = Geometry::from_wkt(&format!(
                    "POLYGON(({}))",
                    corners.map(|it| format!("{} {}", it.x, it.y)).join(",")
                ))?;
                // GEOS refuses some polygons that are not valid, which GDAL still burns.
                let is_apart = silently(|| Ok(outline.disjoint(&geometry))).unwrap_or(false);
                (silently(|| Ok(outline.contains(&geometry))).unwrap_or(false), !is_apart)
            }
            known => known,
        };
        self.off_grid += usize::from(!is_within);
        let mut parts = Vec::from_iter(touches.then_some(geometry));
        while let Some(part) = parts.pop() {
            match part.geometry_type() {
                OGRwkbGeometryType::wkbGeometryCollection => {
                    parts.extend(
                        (0..part.geometry_count()).map(|index| part.get_geometry(index).clone()),
                    );
                }
                kind => {
                    let is_line = matches!(
                        kind,
                        OGRwkbGeometryType::wkbLineString | OGRwkbGeometryType::wkbMultiLineString
                    );
                    self.shapes.push(Shape {
                        wkb: part.wkb()?,
                        is_line,
                        bounds: bounds(&part),
                        value,
                    });
                }
            }
        }
        Ok(touches)
    }
}

fn without_curves(geometry: &Geometry) -> gdal::errors::Result<Geometry> {
    // SAFETY: the geometry is alive. The new one is copied out, and then destroyed.
    unsafe {
        if gdal_sys::OGR_G_HasCurveGeometry(geometry.c_geometry(), 0) == 0 {
            return Ok(geometry.clone());
        }
        let (straight, lent) = (
            gdal_sys::OGR_G_GetLinearGeometry(geometry.c_geometry(), 0.0, std::ptr::null_mut()),
            Geometry::lazy_feature_geometry(),
        );
        if straight.is_null() {
            return Err(gdal::errors::GdalError::BadArgument(
                "it has a curve that GDAL cannot straighten".into(),
            ));
        }
        lent.set_c_geometry(straight);
        let own = lent.clone();
        gdal_sys::OGR_G_DestroyGeometry(straight);
        Ok(own)
    }
}

fn choose_layer<'a>(dataset: &'a Dataset, name: Option<&str>) -> Result<Layer<'a>, String> {
    let names = list(layers(dataset).map(|layer| layer.name()));
    match (name, layers(dataset).count()) {
        (Some(name), _) => silently(|| dataset.layer_by_name(name))
            .ok_or_else(|| format!("it has no layer '{name}', only {names}")),
        (None, count) => layers(dataset)
            .next()
            .filter(|_| count == 1)
            .ok_or_else(|| format!("it has the layers {names}; pick one with `layer`")),
    }
}

/// Its index, and whether it holds integers.
fn choose_field(layer: &Layer, name: &str) -> Result<(usize, bool), String> {
    let fields = || layer.defn().fields();
    let index =
        silently(|| layer.defn().field_index(name)).ok_or_else(|| match fields().next() {
            Some(_) => format!(
                "it has no field '{name}', only {}",
                list(fields().map(|field| field.name()))
            ),
            None => format!("it has no field '{name}', nor any other"),
        })?;
    let is_integer = |kind| matches!(kind, OGRFieldType::OFTInteger | OGRFieldType::OFTInteger64);
    Ok((index, fields().nth(index).is_some_and(|field| is_integer(field.field_type()))))
}

/// Text is taken if it is a number, as a CSV file's is.
fn value(feature: &Feature, field: usize) -> Result<Option<f64>, String> {
    let refusal = |what| Err(format!("`attribute` must be a number, and a feature has {what}"));
    let number = match feature.field(field) {
        Ok(None) => None,
        Ok(Some(FieldValue::IntegerValue(value))) => Some(value.into()),
        Ok(Some(FieldValue::Integer64Value(value))) if value as f64 as i128 == value.into() => {
            Some(value as f64)
        }
        Ok(Some(FieldValue::Integer64Value(value))) => {
            return refusal(format!("{value}, which has too many digits"));
        }
        Ok(Some(FieldValue::RealValue(value))) => Some(value),
        Ok(Some(FieldValue::StringValue(text))) => match text.trim().parse() {
            Err(_) if !text.trim().is_empty() => return refusal(format!("{text:?}")),
            parsed => parsed.ok(),
        },
        _ => return refusal("a date or a list".into()),
    };
    Ok(number.filter(|it: &f64| !it.is_nan()))
}

/// From the layer's coordinates to the grid's, unless those are the same.
fn transformation(
    path: &Path,
    layer: &Layer,
    given: Option<&Crs>,
    grid: &Georeference,
) -> Result<Option<CoordTransform>> {
    let failed = |cause| Error::data(format!("burn {}", path.display()), cause);
    // A GeoPackage must name a CRS, and has two that mean none.
    let declared = layer
        .spatial_ref()
        .filter(|crs| !crs.name().unwrap_or_default().to_lowercase().starts_with("undefined"));
    let declared = leniently(|| declared.as_ref().map(Crs::of).transpose()).map_err(failed)?;
    match (declared.as_ref().or(given), &grid.crs) {
        _ if grid.transform.is_none() && grid.placement.kind().is_some() => {
            Err(failed("the grid has no geotransform".into()))
        }
        (Some(own), Some(theirs)) if !own.is_equivalent(theirs) => {
            leniently(|| CoordTransform::new(&own.demoted(), &theirs.demoted()))
                .map(Some)
                .map_err(failed)
        }
        (None, Some(theirs)) => Err(failed(format!(
            "it has no CRS, and the grid is in {}; give it one with `input_crs`",
            theirs.name
        ))),
        (Some(own), None) => {
            warn(format!(
                "{} is in {} and the grid has no CRS, so its coordinates are taken as they are. `input_crs` gives the grid one.",
                path.display(),
                own.name
            ));
            Ok(None)
        }
        _ => Ok(None),
    }
}
