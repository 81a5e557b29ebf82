//! The CPU and the GPUs: their memory, streams and launches. Nothing outside this module knows cust.

mod buffer;
pub(crate) mod choice;
pub(crate) mod cpu;
pub(crate) mod fork;
pub(crate) mod gpu;
pub(crate) mod pending;
mod transfer;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::buffer::Buffer;
use self::gpu::Gpu;
pub use self::gpu::{GpuInfo, gpus};
pub(crate) use self::transfer::Transfer;
use crate::Result;

/// Where grids live and kernels run. Cheap to clone, and safe to share between threads.
///
/// ```
/// let device = rasterkern::Device::gpu(0).unwrap_or_else(|_| rasterkern::Device::cpu());
/// println!("running on {device}");
/// ```
#[derive(Clone)]
pub struct Device(Option<Arc<Gpu>>);

/// What runs the work of [`Device::dispatch`].
#[derive(Clone, Copy)]
pub(crate) enum Backend<'a> {
    Gpu(&'a Gpu),
    Cpu,
}

impl Device {
    /// The CPU. Work runs on the current rayon pool, which by default has a thread for each core.
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// The GPU with this number, counted from 0. The first call takes a few tenths of a second.
    ///
    /// Fails if there is no driver, no such GPU, or one older than Turing (sm_75).
    pub fn gpu(index: usize) -> Result<Self> {
        Ok(Self(Some(Gpu::open(index)?)))
    }

    /// The GPU with this number, with all its work queued on the caller's CUDA stream. That orders it
    /// after what other libraries have queued there, and before what they queue later.
    ///
    /// `stream` is a `CUstream` or `cudaStream_t`. Null and 1 are the legacy default stream, and 2 is the
    /// calling thread's.
    ///
    /// # Safety
    /// The stream belongs to that GPU's primary context, which the CUDA runtime uses, and outlives this
    /// device, its clones and its grids. If it is a thread's default stream, only that thread uses them.
    pub unsafe fn gpu_on_stream(index: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        Ok(Self(Some(Arc::new(unsafe { Gpu::open(index)?.on_stream(stream) }))))
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }

    /// The bytes that new grids can take.
    pub fn available_memory(&self) -> Result<u64> {
        self.as_gpu().map_or_else(|| Ok(cpu::available_memory()), Gpu::available_memory)
    }

    /// Waits for the work that operations have queued, and reports its failure if it failed.
    /// Reading a grid does this by itself.
    pub fn synchronize(&self) -> Result<()> {
        self.as_gpu().map_or(Ok(()), Gpu::synchronize)
    }

    /// Runs `work`, and measures it.
    ///
    /// On a GPU, events measure from the start of the first kernel or on-device copy that this thread
    /// queues to the end of the last. On the CPU it is the time by the clock.
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        match self.as_gpu() {
            Some(gpu) => gpu.time(work),
            None => {
                let start = Instant::now();
                Ok((work()?, start.elapsed()))
            }
        }
    }

    /// The one way in which an operation picks its GPU's code or its CPU's. Only the latter may use rayon.
    pub(crate) fn dispatch<T: Send>(
        &self,
        work: impl FnOnce(Backend) -> Result<T> + Send,
    ) -> Result<T> {
        match self.as_gpu() {
            Some(gpu) => work(Backend::Gpu(gpu)),
            None => cpu::with_threads(|| work(Backend::Cpu)),
        }
    }

    fn as_gpu(&self) -> Option<&Gpu> {
        self.0.as_deref()
    }

    /// The same processor with a stream of its own, whose work overlaps this one's. It counts as
    /// another device, because nothing orders the two streams.
    pub(crate) fn with_new_stream(&self) -> Result<Self> {
        Ok(Self(self.as_gpu().map(Gpu::with_new_stream).transpose()?.map(Arc::new)))
    }
}

/// Two GPUs are one device if they also have one stream.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.as_gpu() == other.as_gpu()
    }
}

impl Eq for Device {}

/// `cpu`, or `gpu:0 (NVIDIA H100)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_gpu().map(Gpu::card) {
            Some(card) => write!(f, "gpu:{} ({})", card.index, card.name),
            None => f.write_str("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
