//! Going over the rasters of a result, and passing numbers and types to and fro.

use pyo3::prelude::*;
use rasterkern::arrays::{Call, Target};
use rasterkern::{CellType, Number, Result};

use crate::call::Site;
use crate::options::{TYPES, Value};
use crate::tensor::Tensor;

/// Gives `work` the index of each raster, with that raster of the first of `results` and of any others.
pub fn each_plane<const N: usize>(
    py: Python,
    site: &Site,
    (first, others): (&Tensor, [Option<&Tensor>; N]),
    work: impl Fn(Call, usize, Target, [Option<Target>; N]) -> Result<()> + Sync,
) -> PyResult<()> {
    assert!(others.iter().flatten().all(|other| other.size() == first.size()));
    site.run(py, |call| {
        (0..first.planes()).try_for_each(|index| {
            let mut targets = [const { None }; N];
            // SAFETY: results are new arrays of the package's, and each raster's targets end before the next's.
            unsafe {
                for (target, other) in targets.iter_mut().zip(others) {
                    *target = other.map(|other| other.target(site, index)).transpose()?;
                }
                work(call, index, first.target(site, index)?, targets)
            }
        })
    })
}

pub fn numbers(values: Vec<Value>) -> Vec<Number> {
    values.into_iter().map(|value| value.0).collect()
}

/// Text keeps all the bits of any integer.
pub fn text(number: Number) -> String {
    number.to_string()
}

/// A result's type, by NumPy's name, and its nodata.
pub type Typed = (&'static str, Option<String>);

pub fn typed((cell_type, nodata): (CellType, Option<Number>)) -> Typed {
    let (name, _) =
        TYPES.into_iter().find(|&(_, it)| it == cell_type).expect("every type has a name");
    (name, nodata.map(text))
}
