//! Sharing a GPU's memory and streams with other libraries.

use pyo3::prelude::*;
use rasterkern::arrays;

use crate::call::{Site, exception};

/// Gives the driver back the GPU memory that rasterkern keeps for later calls, so that other libraries can have it.
#[pyfunction]
pub fn release_memory(py: Python) -> PyResult<()> {
    py.detach(arrays::release_memory).map_err(exception)
}

/// What DLPack asks of a producer whose consumer names this stream. For one that names none, the host waits.
#[pyfunction]
pub fn hand_over(py: Python, site: Site, stream: Option<usize>) -> PyResult<()> {
    // SAFETY: the stream is one that the arrays' own library has named.
    let order = |stream| unsafe {
        arrays::hand_over(&site.home, std::ptr::with_exposed_provenance_mut(stream))
    };
    py.detach(|| stream.map_or_else(|| site.home.synchronize(), order)).map_err(exception)
}
