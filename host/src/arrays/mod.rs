//! The command line's rules, for arrays in a caller's memory whose cell types are known only at run time.
//! The Python package is built on it, and it changes with that.
//!
//! An array on a GPU is computed there, on its stream. One on the host goes where [`Call::device`] says.
//! An array may be a [`Part`] of a raster, and then gets the results that it has in the whole.

mod add;
mod band;
mod calc;
mod cost;
mod distance;
mod fill;
mod heat;
mod proximity;
mod terrain;

pub use self::add::Add;
pub use self::band::{Band, Meaning, Target};
pub use self::calc::{Calc, Mention, Named, Survey};
pub use self::cost::{Accumulation, Land, Path, Traces};
pub use self::distance::{Distance, Slant};
pub use self::fill::{Fill, Patch, Voids};
pub use self::heat::Heat;
pub use self::proximity::{Found, Proximity, Targets};
pub use self::terrain::{Relief, Terrain};
use crate::device::Backend;
use crate::device::choice::Cost;
pub use crate::device::choice::DeviceChoice;
use crate::grid::Window;
use crate::grid::geometry::squares;
pub use crate::grid::length::{Length, metres_in};
use crate::{Device, Error, Geometry, Result, Size};

/// How to compute.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub device: DeviceChoice,
    /// Is asked now and then, on any thread, whether to stop.
    pub is_interrupted: &'a (dyn Fn() -> bool + Sync),
    /// Hears what is doubtful about a result.
    pub warn: &'a (dyn Fn(String) + Sync),
}

impl Call<'_> {
    fn check(&self) -> Result<()> {
        if (self.is_interrupted)() { Err(Error::Cancelled {}) } else { Ok(()) }
    }

    /// Gives `work` the device for arrays that are at `home`. It is tried again on the CPU if `auto` took a GPU that is too full.
    fn on_device<T>(
        &self,
        home: &Device,
        cost: Cost,
        mut work: impl FnMut(&Device) -> Result<T>,
    ) -> Result<T> {
        self.check()?;
        if home.is_gpu() {
            return work(home);
        }
        let device = self.device.start(Cost { gpu_bytes: 0, ..cost }, drop).get()?;
        match work(&device) {
            Err(Error::TooLarge { .. }) if self.device == DeviceChoice::Auto && device.is_gpu() => {
                work(home)
            }
            outcome => outcome,
        }
    }
}

/// Where a raster's cells are, and what they are measured by.
#[derive(Clone, Copy)]
pub struct Place {
    pub geometry: Geometry,
    /// Takes the cells as squares of this side.
    pub cell_size: Option<f64>,
}

impl Place {
    pub fn measured(self) -> Geometry {
        self.cell_size.map_or(self.geometry, |side| squares(Some(self.geometry.transform), side))
    }
}

/// Where an array starts in its raster.
#[derive(Clone, Copy)]
pub struct Part {
    pub raster: Size,
    pub column: usize,
    pub row: usize,
}

impl Part {
    fn window(self, size: Size) -> Window {
        let Self { raster, column, row } = self;
        assert!(column + size.width <= raster.width && row + size.height <= raster.height);
        Window { column, row, size }
    }
}

/// Orders what is queued on `stream` from now on after the work that `device` has been given.
///
/// # Safety
/// As [`Device::gpu_on_stream`], for the device's GPU.
pub unsafe fn hand_over(device: &Device, stream: *mut std::ffi::c_void) -> Result<()> {
    let address = stream.expose_provenance();
    device.dispatch(|backend| match backend {
        // SAFETY: by this function's contract.
        Backend::Gpu(gpu) => unsafe { gpu.precede(std::ptr::with_exposed_provenance_mut(address)) },
        Backend::Cpu => Ok(()),
    })
}

/// Gives the driver back the memory that the GPUs keep for later calls.
pub fn release_memory() -> Result<()> {
    crate::device::gpu::Gpu::all_open().iter().try_for_each(|gpu| gpu.release_memory())
}
