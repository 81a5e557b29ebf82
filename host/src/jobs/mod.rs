//! From file to file, at any size: all that the command line does.
//!
//! A job reads rasters a window at a time, within [`JobOptions::memory`], and its outputs appear only once
//! all of them are whole. It runs on threads of its own, while the thread that called `run` hands each
//! [`Event`] to a function, whose answer can cancel it.
//!
//! ```
//! use rasterkern::jobs::{Event, Flow, ProximityJob};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (roads, metres) = (folder.path().join("roads.tif"), folder.path().join("metres.tif"));
//! # let cells = rasterkern::Grid::filled(&rasterkern::Device::cpu(), rasterkern::Size::new(3, 2), 1_u8)?;
//! # rasterkern::write_raster(&roads, &cells, &Default::default())?;
//! let mut job = ProximityJob::new(&roads, &metres);
//! job.max_distance = Some("500".parse()?);
//! job.options.memory = Some(64 << 20);
//! let report = job.run(|event| {
//!     if let Event::Progress(done) = event {
//!         println!("{:.0}%", 100.0 * done);
//!     }
//!     Flow::Continue
//! })?;
//! assert_eq!((report.cells, report.warnings.len()), (6, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Fields mean what the command line's options do, as the manual describes them.

mod add;
mod calc;
mod cost;
mod distance;
mod engine;
mod events;
mod fill;
mod heat;
mod heights;
mod inputs;
mod job;
mod kernel;
mod memory;
mod options;
mod preview;
mod proximity;
mod report;
mod shelf;
mod strips;
mod supervisor;
mod terrain;
mod units;
mod workers;

pub use self::add::{AddJob, AddSummary};
pub use self::calc::{CalcJob, CalcSummary};
pub use self::cost::{CostJob, CostSummary, Friction, Places};
pub use self::distance::{DistanceJob, DistanceSummary, Place, Slant};
pub use self::events::{Event, Flow, Frame};
pub use self::fill::{FillJob, FillSummary};
pub use self::heat::{HeatJob, HeatSummary};
pub use self::kernel::{KernelJob, KernelSummary, Speed};
pub use self::memory::size_gdal_cache;
pub use self::options::{Bands, JobOptions};
pub use self::proximity::{ProximityJob, ProximitySummary};
pub use self::report::{Report, Times};
pub use self::terrain::{AspectJob, HillshadeJob, SlopeJob, TerrainSummary};
pub use self::units::Units;
pub use self::workers::keep_threads;
pub use crate::device::choice::DeviceChoice;
pub use crate::files::{Extent, Resampling, abandon_outputs};
pub use crate::grid::length::Length;
pub use crate::picture::Colormap;
