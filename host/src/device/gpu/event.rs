//! Marks in a stream.

use cust::error::CudaResult;
use cust::sys;

use super::{Gpu, raw};
use crate::Result;

/// cust's events take only streams that it has made.
pub(super) struct Event(sys::CUevent);

impl Event {
    pub fn new() -> CudaResult<Self> {
        let mut event = std::ptr::null_mut();
        // SAFETY: the driver writes one handle.
        raw(unsafe { sys::cuEventCreate(&mut event, 0) }).map(|()| Self(event))
    }

    pub fn record(&self, gpu: &Gpu) -> CudaResult<()> {
        // SAFETY: both are alive.
        raw(unsafe { sys::cuEventRecord(self.0, gpu.stream) })
    }

    pub fn milliseconds_since(&self, start: &Self) -> CudaResult<f32> {
        let mut time = 0.0;
        // SAFETY: both are alive, and the driver writes one float.
        raw(unsafe { sys::cuEventElapsedTime(&mut time, start.0, self.0) }).map(|()| time)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

impl Gpu {
    /// Has another stream wait for all that this one has been given. The host does not.
    ///
    /// # Safety
    /// `other` is a stream of this GPU's primary context.
    pub unsafe fn precede(&self, other: sys::CUstream) -> Result<()> {
        let _entered = self.enter()?;
        let outcome = Event::new().and_then(|event| {
            event.record(self)?;
            // SAFETY: by this function's contract. The driver keeps the event for as long as it is awaited.
            raw(unsafe { sys::cuStreamWaitEvent(other, event.0, 0) })
        });
        self.check("to order two streams", outcome)
    }
}
