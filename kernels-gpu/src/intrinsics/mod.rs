//! The GPU's intrinsics, under the names that Rust-CUDA's `cuda_std` gives them.
//!
//! Off the GPU they answer only within a launch on the CPU or on the emulated driver, and panic elsewhere.

pub mod atomic;
#[cfg(not(target_os = "cuda"))]
#[doc(hidden)]
pub mod emulated;
#[cfg(target_os = "cuda")]
mod nvptx;
pub mod shared;
pub mod thread;
pub mod warp;

#[cfg(not(target_os = "cuda"))]
use emulated as target;
#[cfg(target_os = "cuda")]
use nvptx as target;

pub(crate) use self::target::{load_global, opaque, prefetch_global, store_global};

/// The alignment that the GPU needs to move a `T` in its widest accesses.
#[inline(always)]
pub(crate) const fn vector_align<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

/// The threads among which an access is atomic, or a fence orders.
#[derive(Clone, Copy)]
enum Scope {
    Block,
    Device,
    System,
}

/// What an atomic access does to a word. Subtraction adds the negative.
#[derive(Clone, Copy)]
enum Update {
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    Exchange,
}

/// Which lane a shuffle reads.
#[derive(Clone, Copy)]
enum Shuffle {
    Up,
    Down,
    Xor,
    Index,
}
