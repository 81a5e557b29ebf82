//! The workshop's kernels, one a file. `cargo xtask kernel new NAME` adds one to this list.

#![no_std]

/// Kernels that a program launches itself.
pub mod raw {
    pub mod matmul;
}

pub mod blur;
pub mod eastward;
pub mod histogram;
pub mod horn;
pub mod life;
pub mod logarithm;
pub mod mean;
pub mod ndvi;
pub mod relief;
pub mod saxpy;
