//! Fast, exact raster kernels for NVIDIA GPUs, with the same results on the CPU.
//!
//! A [`Grid`] holds cells on a [`Device`]. Operations take grids and return grids on the same device,
//! so a chain of them copies nothing until you ask for the result. Devices and grids may be shared
//! between threads.
//!
//! | To | Use |
//! |---|---|
//! | Add grids and numbers | [`Sum`], [`add_in_place`] |
//! | Evaluate any expression of them | [`Calc`] |
//! | Measure from one place | [`distance()`], [`slant_distance`] |
//! | Measure to the nearest target | [`proximity()`] |
//! | Accumulate the cost of travel | [`cost()`] |
//! | Diffuse heat | [`heat()`], [`HeatRun`] |
//! | Fill voids | [`fill()`], [`fill_from`] |
//! | Derive slope, aspect or shading | [`slope()`], [`aspect()`], [`hillshade()`] |
//! | Run a kernel of your own | [`KernelCall`], [`Ptx::launch`], [`kernel_main`] |
//! | Work in memory of your own | [`View`], [`ViewMut`], [`Device::gpu_on_stream`] |
//! | Read and write files | [`Raster`], [`write_raster`] |
//! | Go from file to file, at any size | [`jobs`] |
//!
//! The last two need the feature `files`, which links GDAL. The feature `cli` adds the binary and
//! `kernel_main`. Both are on by default.
//!
//! # Slices in and out
//!
//! ```
//! use rasterkern::{Device, Grid, Size, Sum};
//!
//! let device = Device::gpu(0).unwrap_or(Device::cpu());
//! let a = Grid::from_slice(&device, Size::new(3, 1), &[1, 2, 3])?;
//! let b = Grid::from_slice(&device, Size::new(3, 1), &[10, 20, 30])?;
//! let mut sums = [0; 3];
//! Sum::new().grid(&a).grid(&b).compute()?.copy_to(&mut sums)?;
//! assert_eq!(sums, [11, 22, 33]);
//! # Ok::<(), rasterkern::Error>(())
//! ```
//!
//! # From file to file, through a chain that stays on the device
//!
//! ```
//! use rasterkern::{Device, FillOptions, HeatOptions, Raster, Sum, WriteOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (input, output) = (folder.path().join("in.tif"), folder.path().join("out.tif"));
//! # let cells = [5.0, 5.0, f32::NAN, 5.0];
//! # let grid = rasterkern::Grid::from_slice(&Device::cpu(), rasterkern::Size::new(2, 2), &cells)?;
//! # rasterkern::write_raster(&input, &grid, &WriteOptions::default())?;
//! let device = Device::gpu(0).unwrap_or(Device::cpu());
//! let raster = Raster::open(&input)?;
//! let mut options = FillOptions::default();
//! options.geometry = raster.geometry();
//!
//! let (whole, _) = rasterkern::fill(&raster.read(&device, 1)?, &options)?;
//! let smooth = rasterkern::heat(&whole, &HeatOptions::steps(10, 0.25))?;
//! let raised = Sum::new().grid(&smooth).constant(1000).compute::<i16>()?;
//! rasterkern::write_raster(&output, &raised, &WriteOptions::like(&raster))?;
//! # assert_eq!(Raster::open(&output)?.read_stored::<i16>(&device, 1)?.to_vec()?, [1005; 4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(
    not(all(feature = "files", feature = "arrays")),
    allow(
        dead_code,
        unused_imports,
        reason = "operations have parts that only jobs or arrays call"
    )
)]

#[cfg(feature = "arrays")]
#[doc(hidden)]
pub mod arrays;
#[cfg(feature = "cli")]
#[doc(hidden)]
#[allow(missing_docs, reason = "clap shows a field's documentation as help")]
pub mod cli;
mod device;
mod error;
#[cfg(feature = "files")]
mod files;
mod grid;
#[cfg(feature = "files")]
pub mod jobs;
mod ops;
#[cfg(feature = "files")]
mod picture;
mod sync;

pub use kernels_gpu::{Cell, CellType, Size};

#[cfg(feature = "cli")]
pub use crate::cli::kernel::kernel_main;
pub use crate::device::{Device, GpuInfo, gpus};
pub use crate::error::{Error, Result};
#[cfg(feature = "files")]
pub use crate::files::{Raster, WriteOptions, collect_warnings, gdal_release, write_raster};
pub use crate::grid::encoding::Overflow;
pub use crate::grid::geometry::{GeoTransform, Geometry, Point, Surface};
pub use crate::grid::number::Number;
pub use crate::grid::{Grid, View, ViewMut};
pub use crate::ops::add::{Sum, add_in_place};
pub use crate::ops::calc::{Calc, Expression};
pub use crate::ops::cost::{CostMethod, CostOptions, Travel, cost, cost_into};
pub use crate::ops::custom::{CustomKernel, KernelCall, Ptx};
pub use crate::ops::distance::{
    DistanceOptions, Origin, distance, distance_into, slant_distance, slant_distance_into,
};
pub use crate::ops::fill::{FillMethod, FillOptions, FillReport, fill, fill_from, fill_into};
pub use crate::ops::heat::{HeatOptions, HeatRun, HeatScene, Precision, heat, heat_into};
pub use crate::ops::proximity::{Proximity, ProximityOptions, proximity, proximity_into};
pub use crate::ops::terrain::{
    AspectOptions, HillshadeOptions, Shading, SlopeOptions, aspect, aspect_into, hillshade,
    hillshade_into, slope, slope_into,
};
