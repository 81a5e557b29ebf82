//! The features of a vector layer, in the CRS of a grid.

mod reprojection;

use std::path::{Path, PathBuf};

use gdal::vector::{
    Feature, FieldValue, Geometry, Layer, LayerAccess, OGRFieldType, OGRwkbGeometryType,
};
use gdal::{Dataset, DatasetOptions, GdalOpenFlags};
use glam::{BVec2, DVec2};

use self::reprojection::Reprojection;
use super::mesh::{Bounds, corner};
use super::messages::{leniently, quietly, silently, strictly};
use super::{Crs, Georeference, warn};
use crate::device::fork::Busy;
use crate::{Error, Result, Surface};

/// Which features to take, and their values.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub layer: Option<&'a str>,
    /// An SQL condition.
    pub filter: Option<&'a str>,
    pub attribute: Option<&'a str>,
    /// Whether a user's `layer` goes to this file.
    pub can_choose_layer: bool,
    /// For a layer that declares none.
    pub crs: Option<&'a Crs>,
}

/// Points, lines or polygons of one feature.
pub(super) struct Shape {
    pub wkb: Vec<u8>,
    pub is_line: bool,
    /// The least and the greatest column and row, where the first cell's centre is (0.5, 0.5).
    pub bounds: Bounds,
    /// Whole turns of longitude, to be added to its own.
    pub shift: f64,
    pub mark: Mark,
}

/// What a shape has from its feature.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub id: u64,
    pub value: f64,
}

pub(crate) struct Features {
    pub(super) path: PathBuf,
    /// Those that may touch the grid, in the layer's order.
    pub(super) shapes: Vec<Shape>,
    /// Whether they have values, and whether their field is of integers.
    pub(super) has_values: bool,
    pub(super) are_integers: bool,
    /// The IDs of those that are not wholly on the grid.
    pub off_grid: Vec<u64>,
}

/// With `finds_points`, a table whose columns are named as coordinates is a layer of points.
fn open(path: &Path, finds_points: bool) -> gdal::errors::Result<Dataset> {
    const COLUMNS: [&str; 2] = [
        "@X_POSSIBLE_NAMES=x,lon,long,lng,longitude,easting",
        "@Y_POSSIBLE_NAMES=y,lat,latitude,northing",
    ];
    let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
    let open_options = finds_points.then_some(&COLUMNS[..]);
    Dataset::open_ex(path, DatasetOptions { open_flags, open_options, ..Default::default() })
}

fn has_layer(path: &Path, finds_points: bool) -> bool {
    let _busy = Busy::start();
    path.to_str().is_some()
        && silently(|| Ok(layers(&open(path, finds_points)?).next().is_some())).unwrap_or(false)
}

/// Why a file that no driver of rasters knows does not open, if one of vectors knows it.
pub(super) fn explain(path: &Path) -> Option<String> {
    match quietly(|| open(path, false)) {
        Ok(dataset) => layers(&dataset)
            .next()
            .map(|_| "it is a vector file, and a raster is needed here".into()),
        Err(cause) => (!cause.contains("not recognized as"))
            .then(|| format!("it is a damaged vector file: {cause}")),
    }
}

/// Tables without geometry, such as QGIS's styles, are left out.
fn layers(dataset: &Dataset) -> impl Iterator<Item = Layer<'_>> {
    dataset.layers().filter(|layer| layer.defn().geom_fields().next().is_some())
}

fn list(names: impl Iterator<Item = String>) -> String {
    format!("'{}'", Vec::from_iter(names).join("', '"))
}

impl<'a> Selection<'a> {
    /// Every feature of a file's only layer.
    pub fn whole(crs: Option<&'a Crs>) -> Self {
        Self { layer: None, filter: None, attribute: None, can_choose_layer: false, crs }
    }
}

impl Features {
    /// Whether the file has a vector layer.
    pub fn are_in(path: &Path) -> bool {
        has_layer(path, false)
    }

    /// Whether it has one, or is a table of points. That may be meant as a raster, too.
    pub fn may_be_in(path: &Path) -> bool {
        has_layer(path, true)
    }

    /// `proceed` is asked now and then whether to go on.
    pub fn read(
        path: &Path,
        selection: Selection,
        grid: &Georeference,
        proceed: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let (_busy, failed) = (Busy::start()?, |cause| Error::read(path, cause));
        let dataset = leniently(|| open(path, !Self::are_in(path))).map_err(failed)?;
        let mut layer = choose_layer(&dataset, selection).map_err(failed)?;
        let field = selection
            .attribute
            .map(|name| choose_field(&layer, name))
            .transpose()
            .map_err(failed)?;
        let onto_grid = Reprojection::new(path, &layer, selection.crs, grid)?;
        let mut features = Self {
            path: path.into(),
            shapes: Vec::new(),
            has_values: field.is_some(),
            are_integers: field.is_some_and(|(_, is_integer)| is_integer),
            off_grid: Vec::new(),
        };
        let (mut selected, mut on_grid, mut without_value, mut stop) = (0, 0, 0, None);
        let visit_all = || {
            selection.filter.map_or(Ok(()), |filter| layer.set_attribute_filter(filter))?;
            for feature in layer.features() {
                let value = field
                    .map_or(Ok(Some(1.0)), |(index, _)| value(&feature, index).map_err(failed));
                let value = match proceed().and(value) {
                    Ok(value) => value,
                    Err(error) => {
                        stop = Some(error);
                        break;
                    }
                };
                let Some(geometry) =
                    silently(|| feature.geometry_by_index(0)).filter(|it| !it.is_empty())
                else {
                    continue;
                };
                selected += 1;
                match value {
                    Some(value) => {
                        let mark = Mark { id: feature.fid().unwrap_or(selected), value };
                        on_grid +=
                            usize::from(features.add(geometry, mark, onto_grid.as_ref(), grid)?)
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

    /// Each one's ID and place, where whole numbers are cell centres, unless some are no points.
    pub fn points(&self) -> Option<Vec<(u64, DVec2)>> {
        self.shapes
            .iter()
            .map(|Shape { bounds: [low, high], mark, .. }| {
                (low == high).then_some((mark.id, low - 0.5))
            })
            .collect()
    }

    /// Returns whether any of it is on the grid.
    fn add(
        &mut self,
        geometry: &Geometry,
        mark: Mark,
        onto_grid: Option<&Reprojection>,
        grid: &Georeference,
    ) -> gdal::errors::Result<bool> {
        let mut geometry = without_curves(geometry)?;
        geometry.flatten_to_2d();
        let (parts, mut is_within) = match onto_grid {
            Some(reprojection) => reprojection.apply(geometry),
            None => (vec![geometry], true),
        };
        let (place, before) = (grid.geometry(), self.shapes.len());
        let shifts = match place.surface {
            Surface::Ellipsoid { degrees_per_unit, .. } => {
                vec![0.0, -360.0 / degrees_per_unit, 360.0 / degrees_per_unit]
            }
            _ => vec![0.0],
        };
        let width = place.transform.column_step.x.abs() * (grid.size.width as f64 + 0.5);
        let is_round = shifts.get(2).is_some_and(|&turn| width >= turn);
        for part in parts {
            let mut is_held = false;
            for &shift in &shifts {
                is_held |= self.place(&part, mark, shift, is_round, grid)?;
            }
            is_within &= is_held;
        }
        self.off_grid.extend((!is_within).then_some(mark.id));
        Ok(self.shapes.len() > before)
    }

    /// Keeps a geometry if it touches the grid, and returns whether that holds all of it. A grid that is
    /// round the globe has no sides.
    fn place(
        &mut self,
        geometry: &Geometry,
        mark: Mark,
        shift: f64,
        is_round: bool,
        grid: &Georeference,
    ) -> gdal::errors::Result<bool> {
        let mut to_map = grid.geometry().transform.affine();
        to_map.translation.x -= shift;
        let bounds = |geometry: &Geometry| {
            let [low, high] = envelope(geometry);
            let [a, b, c, d] = [low, low.with_x(high.x), high, low.with_y(high.y)]
                .map(|corner| to_map.matrix2.inverse() * (corner - to_map.translation));
            [a.min(b).min(c).min(d), a.max(b).max(c).max(d)]
        };
        let ([low, high], far) = (bounds(geometry), corner(grid.size));
        if !(high.min_element() >= 0.0 && low.cmplt(far).all()) {
            return Ok(false);
        }
        let mut is_within =
            (low.cmpge(DVec2::ZERO) & high.cmple(far) | BVec2::new(is_round, false)).all();
        if !is_within {
            let outline = polygon(
                [DVec2::ZERO, far * DVec2::X, far, far * DVec2::Y]
                    .map(|it| to_map.transform_point2(it)),
            )?;
            // GEOS refuses some polygons that are not valid, which GDAL still burns.
            if silently(|| Ok(outline.disjoint(geometry))).unwrap_or(false) {
                return Ok(false);
            }
            is_within = silently(|| Ok(outline.contains(geometry))).unwrap_or(false);
        }
        let mut parts = vec![geometry.clone()];
        while let Some(part) = parts.pop() {
            match part.geometry_type() {
                OGRwkbGeometryType::wkbGeometryCollection | OGRwkbGeometryType::wkbMultiPoint => {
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
                        shift,
                        mark,
                    });
                }
            }
        }
        Ok(is_within)
    }
}

fn envelope(geometry: &Geometry) -> Bounds {
    let it = geometry.envelope();
    [DVec2::new(it.MinX, it.MinY), DVec2::new(it.MaxX, it.MaxY)]
}

fn polygon([a, b, c, d]: [DVec2; 4]) -> gdal::errors::Result<Geometry> {
    Geometry::from_wkt(&format!(
        "POLYGON(({}))",
        [a, b, c, d, a].map(|it| format!("{} {}", it.x, it.y)).join(",")
    ))
}

/// # Safety
/// The handle is null, or of a geometry that is ours to destroy.
unsafe fn adopt(handle: gdal_sys::OGRGeometryH) -> gdal::errors::Result<Geometry> {
    if handle.is_null() {
        return Err(gdal::errors::GdalError::BadArgument(
            "it has a geometry that GDAL cannot convert".into(),
        ));
    }
    // SAFETY: by this function's contract. The geometry is copied out, and then destroyed.
    unsafe {
        let lent = Geometry::lazy_feature_geometry();
        lent.set_c_geometry(handle);
        let own = lent.clone();
        gdal_sys::OGR_G_DestroyGeometry(handle);
        Ok(own)
    }
}

fn without_curves(geometry: &Geometry) -> gdal::errors::Result<Geometry> {
    // SAFETY: the geometry is alive, and GDAL returns a new one or null.
    unsafe {
        match gdal_sys::OGR_G_HasCurveGeometry(geometry.c_geometry(), 0) {
            0 => Ok(geometry.clone()),
            _ => adopt(gdal_sys::OGR_G_GetLinearGeometry(
                geometry.c_geometry(),
                0.0,
                std::ptr::null_mut(),
            )),
        }
    }
}

fn choose_layer<'a>(dataset: &'a Dataset, selection: Selection) -> Result<Layer<'a>, String> {
    let names = list(layers(dataset).map(|layer| layer.name()));
    match (selection.layer, layers(dataset).count()) {
        (Some(name), _) => silently(|| dataset.layer_by_name(name))
            .ok_or_else(|| format!("it has no layer '{name}', only {names}")),
        (None, count) => layers(dataset).next().filter(|_| count == 1).ok_or_else(|| {
            let option = if selection.can_choose_layer { "with `layer`, or " } else { "" };
            format!("it has the layers {names}; pick one {option}in an OGR VRT")
        }),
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
