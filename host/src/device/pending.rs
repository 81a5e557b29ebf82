//! A device that starts in the background, while files are read.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use crate::{Device, Error, Result};

/// A device that may not be ready yet.
pub(crate) struct PendingDevice(Arc<OnceLock<Result<Device>>>);

/// A thread that is still in the driver must not outlive the job, and meet the process's exit.
impl Drop for PendingDevice {
    fn drop(&mut self) {
        self.0.wait();
    }
}

impl PendingDevice {
    pub fn cpu() -> Self {
        Self(Arc::new(Ok(Device::cpu()).into()))
    }

    /// Runs `start` on a thread of its own.
    pub fn starting(start: impl FnOnce() -> Result<Device> + Send + 'static) -> Self {
        let device = Arc::new(OnceLock::new());
        let slot = Arc::clone(&device);
        let run = move || {
            let panicked = |_| Err(Error::NoGpu { cause: "starting it panicked".into() });
            let _ = slot.set(catch_unwind(AssertUnwindSafe(start)).unwrap_or_else(panicked));
        };
        if let Err(error) = std::thread::Builder::new().spawn(run) {
            let _ = device
                .set(Err(Error::NoGpu { cause: format!("no thread to start it on ({error})") }));
        }
        Self(device)
    }

    /// Waits for the device.
    pub fn get(&self) -> Result<Device> {
        self.0.wait().clone()
    }
}
