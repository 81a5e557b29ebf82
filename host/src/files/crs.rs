//! Coordinate reference systems.

use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};

use super::messages::leniently;
use crate::{Error, Point, Result, Surface};

/// A CRS that any thread can use.
#[derive(Clone, Debug)]
pub(crate) struct Crs {
    definition: Arc<Mutex<Definition>>,
    pub name: String,
    pub surface: Surface,
    pub is_projected: bool,
}

/// GDAL's own object. A detour through WKT would drop the codes of its parts, and GDAL would search
/// PROJ's database for them again.
#[derive(Debug)]
struct Definition(SpatialRef);

// SAFETY: this is the object's only owner, and GDAL lets one thread at a time use it.
unsafe impl Send for Definition {}

impl Crs {
    pub(super) fn of(crs: &SpatialRef) -> gdal::errors::Result<Self> {
        let surface = if crs.is_geographic() {
            let semi_major = crs.semi_major()?;
            let flattening = 1.0 - crs.semi_minor()? / semi_major;
            // Files give the degree in radians to 15 digits or fewer.
            let degrees = crs.angular_units().to_degrees();
            let degrees_per_unit = if (degrees - 1.0).abs() < 1e-7 { 1.0 } else { degrees };
            Surface::Ellipsoid { semi_major, flattening, degrees_per_unit }
        } else {
            Surface::Plane { metres_per_unit: crs.linear_units() }
        };
        let name = crs.name().unwrap_or_else(|| "an unnamed CRS".into());
        let name = crs.authority().map_or(name.clone(), |code| format!("{name} ({code})"));
        let mut own = crs.clone();
        own.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        let definition = Arc::new(Mutex::new(Definition(own)));
        Ok(Self { definition, name, surface, is_projected: crs.is_projected() })
    }

    pub(super) fn spatial_ref(&self) -> SpatialRef {
        self.definition.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    /// Whether equal coordinates mean the same place, whatever the names and the order of the axes.
    pub(super) fn is_equivalent(&self, other: &Self) -> bool {
        let compare = || {
            let (ours, theirs) = (self.spatial_ref(), other.spatial_ref());
            let options = [
                c"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES".as_ptr(),
                c"CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS".as_ptr(),
                ptr::null(),
            ];
            // SAFETY: both are alive, and the options are C strings that end in a null.
            Ok(unsafe {
                gdal_sys::OSRIsSameEx(ours.to_c_hsrs(), theirs.to_c_hsrs(), options.as_ptr())
            } != 0)
        };
        leniently(compare).unwrap_or(false)
    }

    /// A PROJ string, which tells apart two systems of one name.
    pub(super) fn proj_string(&self) -> String {
        leniently(|| self.spatial_ref().to_proj4()).unwrap_or_default().trim().to_owned()
    }

    /// The ellipsoid under this CRS, in the units of its own longitudes and latitudes.
    pub fn globe(&self) -> Result<Self> {
        leniently(|| Self::of(&self.spatial_ref().geog_cs()?))
            .map_err(|cause| Error::data(format!("find the ellipsoid of {}", self.name), cause))
    }

    /// The same place in the coordinates of `target`.
    pub fn convert(&self, point: Point, target: &Self) -> Result<Point> {
        Ok(self.convert_all(&[point], target)?[0])
    }

    /// As [`Self::convert`], for one or more places. Fails if any has no such coordinates.
    pub fn convert_all(&self, points: &[Point], target: &Self) -> Result<Vec<Point>> {
        let (mut x, mut y): (Vec<_>, Vec<_>) = points.iter().map(|at| (at.x, at.y)).unzip();
        leniently(|| {
            CoordTransform::new(&self.spatial_ref(), &target.spatial_ref())?.transform_coords(
                &mut x,
                &mut y,
                &mut [],
            )
        })
        .map_err(|cause| {
            Error::data(
                format!("express {}, {} in {}", points[0].x, points[0].y, target.name),
                cause,
            )
        })?;
        Ok(x.into_iter().zip(y).map(|(x, y)| Point::new(x, y)).collect())
    }
}
