//! Stands in for the build helper of cust, which stops the build when it finds no CUDA toolkit.

/// Links nothing: rasterkern opens the driver when it runs.
pub fn include_cuda() {}
