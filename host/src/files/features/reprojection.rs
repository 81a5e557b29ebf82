//! Bringing geometries into the CRS of a grid.

use std::path::Path;
use std::ptr;

use gdal::errors::GdalError;
use gdal::spatial_ref::CoordTransform;
use gdal::vector::{Geometry, Layer, LayerAccess};
use glam::DVec2;

use super::{adopt, envelope, polygon};
use crate::files::mesh::{Bounds, Mesh};
use crate::files::messages::{leniently, silently};
use crate::files::{Crs, Georeference, warn};
use crate::grid::Window;
use crate::{Error, Result, Surface};

/// How far from a projected grid geometries are kept. Much farther off, a projection can put them anywhere.
const MARGIN_DEGREES: f64 = 20.0;
const MARGIN_METRES: f64 = 2e6;

pub(super) struct Reprojection {
    transformer: *mut gdal_sys::OGRGeomTransformer,
    vicinity: Option<Vicinity>,
}

/// The ground round the grid, in the layer's coordinates.
struct Vicinity {
    boxes: Vec<Bounds>,
    margin: f64,
}

impl Reprojection {
    /// There is none if the layer's coordinates are the grid's.
    pub fn new(
        path: &Path,
        layer: &Layer,
        given: Option<&Crs>,
        grid: &Georeference,
    ) -> Result<Option<Self>> {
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
                leniently(|| Self::between(own, theirs, grid)).map(Some).map_err(failed)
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

    fn between(own: &Crs, theirs: &Crs, grid: &Georeference) -> gdal::errors::Result<Self> {
        let forth = CoordTransform::new(&own.demoted(), &theirs.demoted())?;
        let is_in_degrees =
            matches!(theirs.surface, Surface::Ellipsoid { degrees_per_unit: 1.0, .. });
        let cuts = if own.is_projected && is_in_degrees {
            c"WRAPDATELINE=YES"
        } else {
            c"WRAPDATELINE=NO"
        };
        let mut options = [cuts.as_ptr(), ptr::null()];
        // SAFETY: GDAL copies the transformation, and the options, which end in a null.
        let transformer = unsafe {
            gdal_sys::OGR_GeomTransformer_Create(forth.to_c_hct(), options.as_mut_ptr().cast())
        };
        let vicinity = theirs.is_projected.then(|| Vicinity::of(own, theirs, grid)).flatten();
        match transformer.is_null() {
            true => Err(GdalError::BadArgument("GDAL finds no way to the grid's CRS".into())),
            false => Ok(Self { transformer, vicinity }),
        }
    }

    /// What may show of a geometry, and whether that is all of it.
    pub fn apply(&self, geometry: Geometry) -> (Vec<Geometry>, bool) {
        let (parts, is_whole) = match &self.vicinity {
            Some(vicinity) => vicinity.clip(geometry),
            None => (vec![geometry], true),
        };
        let carry = |part: &Geometry| {
            // SAFETY: both are alive, and GDAL returns a new geometry or null.
            silently(|| unsafe {
                adopt(gdal_sys::OGR_GeomTransformer_Transform(self.transformer, part.c_geometry()))
            })
        };
        let carried = Vec::from_iter(parts.iter().filter_map(carry));
        let is_whole = is_whole && carried.len() == parts.len();
        (carried, is_whole)
    }
}

impl Drop for Reprojection {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { gdal_sys::OGR_GeomTransformer_Destroy(self.transformer) }
    }
}

impl Vicinity {
    /// There is none if the layer's CRS cannot show the whole grid.
    fn of(own: &Crs, theirs: &Crs, grid: &Georeference) -> Option<Self> {
        let back = silently(|| CoordTransform::new(&theirs.demoted(), &own.demoted()))?;
        let (turn, margin) = match own.surface {
            Surface::Ellipsoid { degrees_per_unit, .. } => {
                (Some(360.0 / degrees_per_unit), MARGIN_DEGREES / degrees_per_unit)
            }
            Surface::Plane { metres_per_unit } => (None, MARGIN_METRES / metres_per_unit),
        };
        let carry = |&node: &DVec2| {
            let at = grid.geometry().transform.affine().transform_point2(node);
            let (mut x, mut y) = ([at.x], [at.y]);
            silently(|| back.transform_coords(&mut x, &mut y, &mut []))?;
            Some(DVec2::new(x[0], y[0])).filter(|it| it.is_finite())
        };
        let mut mesh =
            Mesh::new(Window::whole(grid.size), |nodes| nodes.iter().map(carry).collect());
        let middle = mesh.images[mesh.images.len() / 2]?;
        for image in &mut mesh.images {
            let image = image.as_mut()?;
            image.x -= turn.map_or(0.0, |turn| ((image.x - middle.x) / turn).round() * turn);
        }
        let [low, high] = mesh.bounds()?;
        let [low, high] = [low - margin, high + margin];
        let boxes = match turn {
            None => vec![[low, high]],
            Some(turn) if high.x - low.x >= turn => {
                vec![[low.with_x(-2.0 * turn), high.with_x(2.0 * turn)]]
            }
            Some(turn) => {
                [-turn, 0.0, turn].map(|shift| [low, high].map(|it| it + shift * DVec2::X)).into()
            }
        };
        Some(Self { boxes, margin })
    }

    fn clip(&self, geometry: Geometry) -> (Vec<Geometry>, bool) {
        let [least, most] = envelope(&geometry);
        if self.boxes.iter().any(|&[low, high]| least.cmpge(low).all() && most.cmple(high).all()) {
            return (vec![geometry], true);
        }
        let part = |&[low, high]: &Bounds| {
            let outline = polygon([low, low.with_x(high.x), high, low.with_y(high.y)])?;
            let of = |whole: &Geometry| whole.intersection(&outline);
            // GEOS refuses polygons that are not valid, which GDAL still burns.
            let mended = || of(&geometry.make_valid(&Default::default()).ok()?);
            let part = of(&geometry).or_else(mended).unwrap_or_else(|| geometry.clone());
            // The new edges must follow the box as the projection bends it.
            // SAFETY: the geometry is alive, and ours.
            unsafe { gdal_sys::OGR_G_Segmentize(part.c_geometry(), self.margin / 4.0) };
            Ok(part)
        };
        let met = self
            .boxes
            .iter()
            .filter(|&&[low, high]| most.cmpge(low).all() && least.cmple(high).all());
        (met.filter_map(|it| silently(|| part(it))).filter(|it| !it.is_empty()).collect(), false)
    }
}
