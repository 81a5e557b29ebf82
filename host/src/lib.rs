//! Fast, exact raster kernels for NVIDIA GPUs, with the same results on the CPU.
//!
//! A [`Grid`] holds cells on a [`Device`]. Operations take grids and return grids on the same device,
//! so a chain of them copies nothing until you ask for the result.

mod buffer;
mod cpu;
mod device;
mod error;
mod geometry;
mod gpu;
mod grid;
mod ops;

pub use kernels_gpu::{Cell, CellType, Size};

pub use crate::device::Device;
pub use crate::error::{Error, Result};
pub use crate::geometry::{GeoTransform, Geometry, Point, Surface};
pub use crate::grid::Grid;
