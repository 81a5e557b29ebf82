//! Coordinate reference systems.

use std::ptr;
use std::sync::{Arc, Mutex};

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use gdal_sys::OGRAxisOrientation::{OAO_East, OAO_North, OAO_South};

use super::messages::leniently;
use crate::sync::lock;
use crate::{Error, Point, Result, Surface};

/// A CRS that any thread can use.
#[derive(Clone, Debug)]
pub(crate) struct Crs {
    definition: Arc<Mutex<Definition>>,
    pub name: String,
    pub surface: Surface,
    pub is_projected: bool,
    /// Whether its longitudes and latitudes are about a pole of its own.
    pub is_rotated: bool,
    pub vertical: Option<Vertical>,
    pub provenance: Provenance,
}

/// What the heights of a CRS are measured from, and in.
#[derive(Clone, Debug)]
pub(crate) struct Vertical {
    pub name: String,
    /// Only a compound CRS speaks of the cells' unit.
    pub metres_per_unit: Option<f64>,
}

/// How a raster has come by its CRS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Provenance {
    Declared,
    /// The file says only that it is in degrees.
    Assumed,
    /// The user or a command has chosen it.
    Assigned,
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
        let vertical = match crs.is_compound() {
            true => Some(Vertical {
                name: crs.get_attr_value("VERT_CS", 0).ok().flatten().unwrap_or_default(),
                // SAFETY: the CRS is alive, and the unit's name is not asked for.
                metres_per_unit: Some(unsafe {
                    let key = c"VERT_CS".as_ptr();
                    gdal_sys::OSRGetTargetLinearUnits(crs.to_c_hsrs(), key, ptr::null_mut())
                }),
            }),
            false => (crs.axes_count() == 3)
                .then(|| Vertical { name: "ellipsoidal height".into(), metres_per_unit: None }),
        };
        Ok(Self {
            definition,
            name,
            surface,
            is_projected: crs.is_projected(),
            is_rotated: crs.is_derived_geographic(),
            vertical,
            provenance: Provenance::Declared,
        })
    }

    /// The CRS that a code, a PROJ string, WKT or a file of those names.
    pub fn parse(text: &str) -> Result<Self, String> {
        let crs = leniently(|| Self::of(&SpatialRef::from_definition(text)?)).ok();
        let is_map =
            |crs: &Self| crs.spatial_ref().axes_count() > 1 && !crs.spatial_ref().is_geocentric();
        let crs = crs.filter(is_map).ok_or("expected the CRS of a map, such as EPSG:32633")?;
        Ok(crs.with_provenance(Provenance::Assigned))
    }

    pub(super) fn with_provenance(self, provenance: Provenance) -> Self {
        Self { provenance, ..self }
    }

    /// The same without its heights.
    pub(super) fn horizontal(&self) -> Result<Self> {
        if self.vertical.is_none() {
            return Ok(self.clone());
        }
        let flat = leniently(|| Self::of(&self.demoted()));
        let flat = flat.map_err(|cause| Error::data(format!("split {}", self.name), cause))?;
        Ok(flat.with_provenance(Provenance::Assigned))
    }

    pub(super) fn demoted(&self) -> SpatialRef {
        let crs = self.spatial_ref();
        if self.vertical.is_some() {
            // SAFETY: the CRS is alive, and ours. It stays as it is if this fails.
            unsafe { gdal_sys::OSRDemoteTo2D(crs.to_c_hsrs(), ptr::null()) };
        }
        crs
    }

    pub(super) fn spatial_ref(&self) -> SpatialRef {
        lock(&self.definition).0.clone()
    }

    /// Whether equal coordinates mean the same place, whatever the names, the heights and the order
    /// of the axes.
    pub(super) fn is_equivalent(&self, other: &Self) -> bool {
        let compare = || {
            let both = [self, other].map(Self::demoted);
            Ok(is_same(&both) || is_same(&both.map(with_easting_first)))
        };
        leniently(compare).unwrap_or(false)
    }

    /// Both vertical parts' names, if each has one and they differ.
    pub(super) fn differing_heights<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 2]> {
        let names = [&*self.vertical.as_ref()?.name, &other.vertical.as_ref()?.name];
        let compare = || {
            let (ours, theirs) = (self.spatial_ref(), other.spatial_ref());
            // SAFETY: both are alive.
            Ok(unsafe { gdal_sys::OSRIsSameVertCS(ours.to_c_hsrs(), theirs.to_c_hsrs()) } != 0)
        };
        (names[0] != names[1] && !leniently(compare).unwrap_or(false)).then_some(names)
    }

    /// A PROJ string, which tells apart two systems of one name.
    pub(super) fn proj_string(&self) -> String {
        leniently(|| self.spatial_ref().to_proj4()).unwrap_or_default().trim().to_owned()
    }

    /// The ellipsoid under this CRS, with the true poles, in the units of its own longitudes and
    /// latitudes.
    pub fn globe(&self) -> Result<Self> {
        let base = if self.is_rotated { unrotated } else { SpatialRef::geog_cs };
        leniently(|| Self::of(&base(&self.demoted())?))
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

fn is_same([ours, theirs]: &[SpatialRef; 2]) -> bool {
    let options = [
        c"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES".as_ptr(),
        c"CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS".as_ptr(),
        ptr::null(),
    ];
    // SAFETY: both are alive, and the options are C strings that end in a null.
    unsafe { gdal_sys::OSRIsSameEx(ours.to_c_hsrs(), theirs.to_c_hsrs(), options.as_ptr()) != 0 }
}

/// A projection with its axes as a geotransform has them, and as an Esri `.prj` implies. Round a pole,
/// both axes are said to run north, or both south. Axes that run west or south are left alone.
fn with_easting_first(crs: SpatialRef) -> SpatialRef {
    let axes = [0, 1].map(|axis| crs.axis_orientation("PROJCS", axis).ok());
    let is_plain = |axes: [_; 2]| {
        axes == [Some(OAO_South); 2]
            || axes.iter().all(|&it| [Some(OAO_East), Some(OAO_North)].contains(&it))
    };
    if crs.is_projected() && is_plain(axes) {
        let [key, x, y] = [c"PROJCS", c"Easting", c"Northing"].map(|text| text.as_ptr());
        // SAFETY: the CRS is alive, and ours; the names are C strings.
        unsafe { gdal_sys::OSRSetAxes(crs.to_c_hsrs(), key, x, OAO_East, y, OAO_North) };
    }
    crs
}

/// The CRS from which one with a rotated pole is derived.
fn unrotated(crs: &SpatialRef) -> gdal::errors::Result<SpatialRef> {
    let json: serde_json::Value = crs.to_projjson()?.parse().unwrap_or_default();
    let mut base = json.get("source_crs").unwrap_or(&json)["base_crs"].clone();
    base["type"] = "GeographicCRS".into();
    SpatialRef::from_definition(&base.to_string())
}
