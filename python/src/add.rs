//! Sums.

use pyo3::prelude::*;
use rasterkern::Result;

use crate::call::{Site, exception};
use crate::options::{Add, Meaning, Type, Value};
use crate::results::{Typed, each_plane, typed};
use crate::tensor::{Source, Tensor};

#[pyfunction]
pub fn add_result(
    add: Add,
    terms: Vec<Meaning>,
    dtype: Option<Type>,
    nodata: Option<Value>,
    has_64_bits: bool,
) -> PyResult<Typed> {
    let Add(add) = add;
    let terms = Vec::from_iter(terms.iter().map(|term| term.0));
    add.result(&terms, dtype.map(|it| it.0), nodata.map(|it| it.0), has_64_bits)
        .map(typed)
        .map_err(exception)
}

#[pyfunction]
pub fn add(
    py: Python,
    site: Site,
    add: Add,
    terms: Vec<Source>,
    out: Tensor,
    nodata: Option<Value>,
) -> PyResult<()> {
    let Add(add) = add;
    assert!(terms.iter().all(|term| term.0.size() == out.size()));
    each_plane(py, &site, (&out, []), |call, index, mut out, []| {
        let terms = terms.iter().map(|term| term.band(&site, index)).collect::<Result<Vec<_>>>()?;
        add.run(call, &terms, &mut out, nodata.map(|it| it.0))
    })
}
