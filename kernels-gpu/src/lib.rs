//! All that a kernel is written with, and the kernels of rasterkern.
//!
//! | To write | Use |
//! |---|---|
//! | A result for each cell, from it or from those around it | [`cell_kernel!`] |
//! | One value for a whole raster | [`reduction_kernel!`] |
//! | Counts in bins | [`histogram_kernel!`] |
//! | Their run-time parameters | [`parameters!`] |
//! | What each thread of a launch does | [`raw_kernel!`], [`intrinsics`] |
//!
//! This crate is compiled twice: to PTX for the GPU, and as an ordinary dependency of the host, whose
//! CPU path calls the same per-cell functions. Each built-in operation is a module that holds its
//! arithmetic, its tile constants, its `#[repr(C)]` parameters and its kernel entries. Those modules are
//! hidden: they change with the host, which pins this crate's version.

#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(allow_internal_unstable, asm_experimental_arch, core_float_math),
    feature(link_llvm_intrinsics, stdarch_nvptx, abi_ptx),
    allow(internal_features, reason = "core::arch has no warp intrinsics")
)]

#[cfg(not(target_os = "cuda"))]
extern crate std;

mod cell;
pub mod intrinsics;
mod kernel;
pub mod math;
pub mod neighbourhood;
mod raw;
#[doc(hidden)]
pub mod safe;
mod size;
mod span;
mod unroll;

#[doc(hidden)]
pub mod add;
#[doc(hidden)]
pub mod calc;
#[doc(hidden)]
pub mod constant;
#[doc(hidden)]
pub mod copy;
#[doc(hidden)]
pub mod cost;
#[doc(hidden)]
pub mod distance;
#[doc(hidden)]
pub mod fill;
#[doc(hidden)]
pub mod geodesy;
#[doc(hidden)]
pub mod heat;
#[doc(hidden)]
pub mod pass;
#[doc(hidden)]
pub mod picture;
#[doc(hidden)]
pub mod proximity;
#[doc(hidden)]
pub mod stored;
#[doc(hidden)]
pub mod terrain;

pub use cell::{Cell, CellType};
#[doc(hidden)]
pub use kernel::Kernel;
pub use raw::{RawKernel, Shape};
pub use safe::{Around, Bin, Place, SafeKernel, Table};
pub use size::Size;
pub use span::{Span, SpanMut};

/// Never called: the PTX is built with `panic=immediate-abort`, which turns a panic into a trap.
#[cfg(target_os = "cuda")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `trap` has no precondition; it ends the launch with an error.
    unsafe { core::arch::nvptx::trap() }
}
