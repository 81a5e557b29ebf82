//! The GPU as a device.

mod bounce;
mod card;
mod context;
mod driver;
mod event;
mod launch;
mod memory;
mod overlap;
mod ptx;
mod stopwatch;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cust::error::{CudaError, CudaResult};
use cust::stream::StreamFlags;
use cust::sys::{self, CUresult};

use self::card::Card;
pub(crate) use self::card::Slowness;
pub use self::card::{GpuInfo, gpus};
use self::context::{Context, Entered};
pub(crate) use self::launch::Launch;
pub(crate) use self::memory::{Memory, Pinned};
pub(crate) use self::ptx::BUILT_IN;
use crate::sync::lock;
use crate::{Error, Result};

static OPEN: Mutex<BTreeMap<usize, Arc<Gpu>>> = Mutex::new(BTreeMap::new());

/// A CUDA stream on one GPU. Work runs in the order in which it was queued, from whichever thread,
/// so Rust's borrows of a buffer order the GPU's accesses to it too.
pub(crate) struct Gpu {
    processor: &'static Processor,
    stream: sys::CUstream,
    owns_stream: bool,
    /// The kernels queued since the last wait. A failure shows only later, and one of them caused it.
    in_flight: Mutex<Vec<&'static str>>,
}

// SAFETY: the stream is a handle, and the driver's functions on it are thread-safe.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

/// What the streams of one GPU share. It lasts as long as the process, since starting one is slow.
struct Processor {
    card: Card,
    context: Context,
    pool: Option<memory::Pool>,
    kernels: launch::Loaded,
    bounce_buffers: bounce::Buffers,
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if let (true, Ok(_entered)) = (self.owns_stream, self.enter()) {
            // SAFETY: the stream is ours, and is not used again.
            unsafe { sys::cuStreamDestroy_v2(self.stream) };
        }
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.processor, other.processor) && self.stream == other.stream
    }
}

impl Gpu {
    /// The GPU with this number, on our main stream.
    pub fn open(index: usize) -> Result<Arc<Self>> {
        driver::check_process().map_err(|cause| Error::NoGpu { cause })?;
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&index) {
            return Ok(Arc::clone(gpu));
        }
        let card = card::usable(index)?;
        let refused = |_| Error::NoGpu {
            cause: format!("gpu:{index} does not start: {}", driver::last_failure()),
        };
        let context = Context::of(card.device).map_err(refused)?;
        let _entered = context.enter().map_err(refused)?;
        let pool =
            card.has_pools.then(|| memory::Pool::of(card.device)).transpose().map_err(refused)?;
        let (kernels, bounce_buffers) = Default::default();
        let processor = Processor { card, context, pool, kernels, bounce_buffers };
        let gpu = Self::lent(Box::leak(Box::new(processor)), ptr::null_mut()).with_new_stream()?;
        Ok(Arc::clone(open.entry(index).or_insert(Arc::new(gpu))))
    }

    pub fn all_open() -> Vec<Arc<Self>> {
        driver::check_process().map_or(Vec::new(), |()| lock(&OPEN).values().cloned().collect())
    }

    /// Whether this process has paid for starting one, or is paying.
    pub fn is_any_open() -> bool {
        OPEN.try_lock().map_or(true, |open| !open.is_empty())
    }

    pub fn with_new_stream(&self) -> Result<Self> {
        let (_entered, mut gpu) = (self.enter()?, Self::lent(self.processor, ptr::null_mut()));
        let flags = StreamFlags::NON_BLOCKING.bits();
        // SAFETY: the driver writes one handle.
        raw(unsafe { sys::cuStreamCreateWithPriority(&mut gpu.stream, flags, 0) })
            .map_err(failed("to start"))?;
        gpu.owns_stream = true;
        Ok(gpu)
    }

    /// # Safety
    /// As [`Device::gpu_on_stream`](crate::Device::gpu_on_stream).
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Self {
        // Null and 1 name one stream.
        Self::lent(self.processor, stream.map_addr(|address| address.max(1)).cast())
    }

    fn lent(processor: &'static Processor, stream: sys::CUstream) -> Self {
        Self { processor, stream, owns_stream: false, in_flight: Mutex::default() }
    }

    pub fn card(&self) -> &Card {
        &self.processor.card
    }

    /// Waits for everything in the stream.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.mark_end()?;
        // SAFETY: the stream is alive.
        self.check("to finish its work", raw(unsafe { sys::cuStreamSynchronize(self.stream) }))?;
        lock(&self.in_flight).clear();
        Ok(())
    }

    /// Points this thread's driver calls at this GPU, for as long as the result lives.
    fn enter(&self) -> Result<Entered> {
        driver::check_process().map_err(|cause| Error::Gpu { action: "to start".into(), cause })?;
        self.processor.context.enter().map_err(failed("to start"))
    }

    /// Words the outcome of a driver call, blaming the kernels in flight if there are any.
    fn check<T>(&self, action: &str, outcome: CudaResult<T>) -> Result<T> {
        outcome.map_err(|error| match lock(&self.in_flight).join("` or `") {
            kernels if kernels.is_empty() => failed(action)(error),
            kernels if error == CudaError::LaunchFailed => {
                failed(&format!("in the kernel `{kernels}`, which may have panicked"))(error)
            }
            kernels => failed(&format!("in or after the kernel `{kernels}`"))(error),
        })
    }
}

fn failed(action: &str) -> impl Fn(CudaError) -> Error {
    move |_| Error::Gpu { action: action.to_owned(), cause: driver::last_failure() }
}

/// The outcome of a call for which cust has no wrapper.
fn raw(status: CUresult) -> CudaResult<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(CudaError::OutOfMemory),
        CUresult::CUDA_ERROR_LAUNCH_FAILED => Err(CudaError::LaunchFailed),
        _ => Err(CudaError::UnknownError),
    }
}
