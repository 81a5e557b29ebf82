//! The GPU's primary context, which is current only during our own calls. A thread is left with the
//! context that it had, for whichever other library it calls next.

use std::ptr;

use cust::context::ContextHandle;
use cust::error::CudaResult;
use cust::sys;

use super::raw;

pub(super) struct Context(cust::context::Context);

/// While this lives, the thread's driver calls go to our context.
#[must_use]
pub(super) struct Entered {
    /// Unless ours was current already.
    previous: Option<sys::CUcontext>,
}

impl Context {
    pub fn of(device: cust::device::Device) -> CudaResult<Self> {
        // cust makes the context current as it retains it.
        let _entered = Entered { previous: Some(current()?) };
        cust::context::Context::new(device).map(Self)
    }

    pub fn enter(&self) -> CudaResult<Entered> {
        let previous = current()?;
        if previous == self.0.get_inner() {
            return Ok(Entered { previous: None });
        }
        // SAFETY: the context is retained.
        raw(unsafe { sys::cuCtxSetCurrent(self.0.get_inner()) })?;
        Ok(Entered { previous: Some(previous) })
    }
}

fn current() -> CudaResult<sys::CUcontext> {
    let mut context = ptr::null_mut();
    // SAFETY: the driver writes one handle.
    raw(unsafe { sys::cuCtxGetCurrent(&mut context) }).map(|()| context)
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: it is null, or was current on this thread, which has since run only our own code.
            unsafe { sys::cuCtxSetCurrent(previous) };
        }
    }
}
