//! Options, from the plain values that the package has checked. Sizes and places come as NumPy has them, rows first.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rasterkern::arrays::{self, Length, Relief};
use rasterkern::{
    CellType, CostMethod, FillMethod, FillOptions, GeoTransform, Geometry, HeatOptions, Number,
    Overflow, Point, Precision, Shading, Size, Surface, Travel,
};

use crate::call::exception;

/// Implements extraction for a wrapper, from a pattern of plain values.
macro_rules! extracted {
    ($($(#[$doc:meta])* $name:ident($inner:ty) from $pattern:pat_param = $plain:ty => $value:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub $inner);

        impl<'py> FromPyObject<'_, 'py> for $name {
            type Error = PyErr;

            #[allow(clippy::type_complexity, reason = "the pattern names the parts")]
            fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                let $pattern: $plain = object.extract()?;
                Ok(Self($value))
            }
        }
    )*};
}

#[derive(FromPyObject)]
enum Scalar {
    Signed(i64),
    Wide(i128),
    Float(f64),
}

/// Steps and their rate; a diffusivity and seconds on the ground, and whether that is the greatest of a raster's; or only the ground.
#[derive(FromPyObject)]
enum Duration {
    Steps(u64, f32),
    Physical(f64, f64, Place, bool),
    Steady((Place,)),
}

extracted! {
    Value(Number) from scalar = Scalar => match scalar {
        Scalar::Signed(value) => value.into(),
        Scalar::Wide(value) => value.to_string().parse().map_err(PyValueError::new_err)?,
        Scalar::Float(value) => value.into(),
    };
    Shape(Size) from (height, width) = (usize, usize) => Size::new(width, height);
    Part(arrays::Part) from (Shape(raster), (row, column)) = (Shape, (usize, usize)) => arrays::Part { raster, column, row };
    Type(CellType) from name = PyBackedStr => named(&name, &TYPES)?;
    Meaning(arrays::Meaning) from (Type(cell_type), is_masked, nodata, scale, offset) = (Type, bool, Option<Value>, f64, f64) =>
        arrays::Meaning { cell_type, nodata: nodata.map(|it| it.0), scale, offset, is_masked };
    /// An affine transform's six numbers, the length of its unit, any ellipsoid, and any side of squares.
    Place(arrays::Place) from ([a, b, c, d, e, f], unit, ellipsoid, cell_size) = ([f64; 6], f64, Option<(f64, f64)>, Option<f64>) => {
        let transform = GeoTransform { origin: Point::new(c, f), column_step: Point::new(a, d), row_step: Point::new(b, e) };
        let surface = match ellipsoid {
            Some((semi_major, flattening)) => Surface::Ellipsoid { semi_major, flattening, degrees_per_unit: unit },
            None => Surface::Plane { metres_per_unit: unit },
        };
        arrays::Place { geometry: Geometry { transform, surface }, cell_size }
    };
    Overflows(Overflow) from name = PyBackedStr =>
        named(&name, &[("error", Overflow::Error), ("saturate", Overflow::Saturate), ("wrap", Overflow::Wrap)])?;
    Add(arrays::Add) from (Value(constant), skip_missing, Overflows(overflow)) = (Value, bool, Overflows) =>
        arrays::Add { constant, skip_missing, overflow };
    Proximity(arrays::Proximity) from (Place(place), max_distance) = (Place, Option<f64>) => arrays::Proximity { place, max_distance };
    Cost(arrays::Accumulation) from (Place(place), Shape(raster), method, travel, has_heights, max_cost) =
        (Place, Shape, PyBackedStr, PyBackedStr, bool, Option<f64>) => {
        let method = named(&method, &[("smooth", CostMethod::Smooth), ("graph", CostMethod::Graph)])?;
        let travel = named(&travel, &[("length", Travel::Length), ("away", Travel::WalkAway), ("towards", Travel::WalkTowards)])?;
        arrays::Accumulation::new(place, raster, method, travel, has_heights, max_cost).map_err(exception)?
    };
    /// `shading` is an azimuth, an altitude and a factor.
    Terrain(arrays::Terrain) from (name, (azimuth, altitude, z_factor), z_scale, Place(place)) = (PyBackedStr, (f64, f64, f64), f64, Place) => {
        let mut shading = Shading::default();
        (shading.azimuth, shading.altitude, shading.z_factor) = (azimuth, altitude, z_factor);
        let slope = |percent| Relief::Slope { percent };
        let reliefs = [("degrees", slope(false)), ("percent", slope(true)), ("aspect", Relief::Aspect), ("hillshade", Relief::Hillshade(shading))];
        arrays::Terrain { relief: named(&name, &reliefs)?, place, z_scale }
    };
    Heat(HeatOptions<'static>) from (duration, zero_is_source, wrap, precision) = (Duration, bool, bool, PyBackedStr) => {
        let mut options = match duration {
            Duration::Steps(steps, rate) => HeatOptions::steps(steps, rate),
            Duration::Physical(diffusivity, seconds, Place(place), false) => HeatOptions::physical(diffusivity, seconds, place.measured()),
            Duration::Physical(greatest, seconds, Place(place), true) => arrays::Heat::among_materials(greatest, seconds, place),
            Duration::Steady((Place(place),)) => HeatOptions::steady(None, place.measured()),
        };
        (options.zero_is_source, options.wrap) = (zero_is_source, wrap);
        options.precision = named(&precision, &[("auto", Precision::Auto), ("f32", Precision::F32), ("f64", Precision::F64)])?;
        options
    };
    Fill(arrays::Fill) from (Place(place), Shape(raster), method, tolerance, enclosed_only, max_distance, memory, may_be_empty, borrows) =
        (Place, Shape, PyBackedStr, Option<f64>, bool, Option<f64>, Option<u64>, bool, bool) => {
        let mut options = FillOptions::default();
        options.method = named(&method, &[("smooth", FillMethod::Smooth), ("laplace", FillMethod::Laplace), ("nearest", FillMethod::Nearest)])?;
        (options.enclosed_only, options.max_distance) = (enclosed_only, max_distance);
        let mut fill = arrays::Fill::new(options, tolerance, borrows, place, raster).map_err(exception)?;
        (fill.memory, fill.may_be_empty) = (memory, may_be_empty);
        fill
    };
}

/// By NumPy's short names.
pub const TYPES: [(&str, CellType); 11] = {
    use CellType::*;
    [
        ("|u1", Byte),
        ("|i1", Int8),
        ("<u2", UInt16),
        ("<i2", Int16),
        ("<u4", UInt32),
        ("<i4", Int32),
        ("<u8", UInt64),
        ("<i8", Int64),
        ("<f4", Float32),
        ("<f8", Float64),
        ("|b1", Byte),
    ]
};

fn named<T: Copy>(name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let names = || Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'"))).join(", ");
    let found = choices.iter().find(|(choice, _)| *choice == name).map(|&(_, value)| value);
    found.ok_or_else(|| {
        PyValueError::new_err(format!("'{name}' is none of {}; pass one of those.", names()))
    })
}

/// A length's number, and whether that is metres.
#[pyfunction]
pub fn parse_length(text: &str) -> PyResult<(f64, bool)> {
    let length: Length = text
        .parse()
        .map_err(|why| PyValueError::new_err(format!("'{text}' is no length: {why}.")))?;
    Ok((length.value(), matches!(length, Length::Metres(_))))
}

#[pyfunction]
pub fn metres_in(unit: &str) -> Option<f64> {
    arrays::metres_in(unit)
}
