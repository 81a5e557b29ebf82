//! Fast, exact raster kernels for NVIDIA GPUs, with the same results on the CPU.
//!
//! A [`Grid`] holds cells on a [`Device`]. Operations take grids and return grids on the same device,
//! so a chain of them copies nothing until you ask for the result.

mod buffer;
#[doc(hidden)]
pub mod cli;
mod cpu;
mod device;
mod encoding;
mod error;
mod files;
mod geometry;
mod gpu;
mod grid;
mod number;
mod ops;
mod picture;
mod stream;
mod window;

pub use kernels_gpu::{Cell, CellType, Size};

pub use crate::device::Device;
pub use crate::encoding::Overflow;
pub use crate::error::{Error, Result};
pub use crate::files::{Raster, WriteOptions, write_raster};
pub use crate::geometry::{GeoTransform, Geometry, Point, Surface};
pub use crate::grid::Grid;
pub use crate::ops::add::{Sum, add_in_place};
pub use crate::ops::custom::CustomKernel;
pub use crate::ops::distance::{DistanceOptions, Origin, distance, slant_distance};
pub use crate::ops::fill::{FillMethod, FillOptions, FillReport, fill};
pub use crate::ops::heat::{HeatOptions, HeatRun, HeatScene, heat};
pub use crate::ops::proximity::{Proximity, ProximityOptions, proximity};
