//! Expressions, which are compiled anew for each call. That takes microseconds, and leaves nothing to pickle.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rasterkern::Result;
use rasterkern::arrays::{self, Mention, Named, Survey};

use crate::call::{Site, exception};
use crate::options::{Meaning, Overflows, Part, Place, Shape, Type, Value};
use crate::results::{Typed, each_plane, typed};
use crate::tensor::{Source, Tensor};

/// From its text, its arrays and numbers, the raster's size, and the places to locate and to measure by.
pub struct Calc(arrays::Calc);

type Plain = (PyBackedStr, Vec<(Mention, Meaning)>, Vec<(String, Value)>, Shape, Place, Place);

impl<'py> FromPyObject<'_, 'py> for Calc {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (text, arrays, numbers, Shape(raster), Place(located), Place(measured)): Plain =
            object.extract()?;
        let named = Named {
            arrays: arrays.into_iter().map(|(mention, meaning)| (mention, meaning.0)).collect(),
            numbers: numbers.into_iter().map(|(name, value)| (name, value.0)).collect(),
        };
        let compile = |expression| {
            arrays::Calc::new(&expression, &named, raster, located.measured().transform, measured)
        };
        text.parse().and_then(compile).map(Self).map_err(exception)
    }
}

/// The fields of a [`Survey`].
#[pyfunction]
pub fn calc_survey(
    text: &str,
    names: Vec<PyBackedStr>,
    meant: Vec<PyBackedStr>,
) -> PyResult<(Vec<Mention>, bool, Vec<String>)> {
    let [names, meant] = [&names, &meant].map(|all| Vec::from_iter(all.iter().map(|name| &**name)));
    let survey = text.parse().and_then(|expression| Survey::new(&expression, &names, &meant));
    survey.map(|it| (it.mentions, it.is_placed, it.doubts)).map_err(exception)
}

/// The result's type and nodata, its halo, whether it measures, and the arrays whose slopes it takes.
#[pyfunction]
pub fn calc_result(
    calc: Calc,
    dtype: Option<Type>,
    nodata: Option<Value>,
    has_64_bits: bool,
) -> PyResult<(Typed, usize, bool, Vec<usize>)> {
    let Calc(calc) = calc;
    let result =
        calc.result(dtype.map(|it| it.0), nodata.map(|it| it.0), has_64_bits).map_err(exception)?;
    Ok((typed(result), calc.halo(), calc.measures(), calc.sloping()))
}

/// `parts` are those of the arrays and of `out`.
#[pyfunction]
pub fn calc(
    py: Python,
    site: Site,
    calc: Calc,
    parts: [Part; 2],
    arrays: Vec<(Source, f64)>,
    out: Tensor,
    storing: (Option<Value>, Overflows),
) -> PyResult<()> {
    let (parts, storing) = (parts.map(|part| part.0), (storing.0.map(|it| it.0), storing.1.0));
    each_plane(py, &site, (&out, []), |call, index, mut out, []| {
        let bands =
            arrays.iter().map(|(source, z_scale)| Ok((source.band(&site, index)?, *z_scale)));
        calc.0.run(call, parts, &bands.collect::<Result<Vec<_>>>()?, &mut out, storing)
    })
}
