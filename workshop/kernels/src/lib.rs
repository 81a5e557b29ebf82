//! The workshop's kernels, one a file. `cargo xtask kernel new NAME` adds one to this list.

#![no_std]
#![cfg_attr(target_os = "cuda", feature(abi_ptx))]

pub mod eastward;
pub mod horn;
pub mod logarithm;
pub mod relief;
