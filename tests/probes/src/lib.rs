//! Kernels that reach each path of the framework and each intrinsic, and those that the benchmarks time.

#![no_std]
#![allow(missing_docs, reason = "each kernel says what it probes")]

pub mod raw;
pub mod safe;
pub mod timed;

#[cfg(not(target_os = "cuda"))]
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/probes.ptx"));
