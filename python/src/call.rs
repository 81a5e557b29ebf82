//! Running work without the GIL, open to Ctrl-C, and turning its failure into an exception.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use rasterkern::arrays::{Call, DeviceChoice};
use rasterkern::{Device, Error, Result};

pyo3::create_exception!(
    rasterkern,
    RasterWarning,
    PyUserWarning,
    "A result is as asked for, but may mislead."
);

/// How often Python's signal handlers get to run.
const PATIENCE: Duration = Duration::from_millis(50);
/// As a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Where a call's arrays are, and how to compute on them.
pub struct Site {
    pub home: Device,
    /// The number of the GPU that has them.
    pub gpu: Option<usize>,
    choice: DeviceChoice,
    threads: Option<NonZeroUsize>,
}

impl<'py> FromPyObject<'_, 'py> for Site {
    type Error = PyErr;

    fn extract(site: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (choice, threads, gpu, stream): (String, _, Option<usize>, usize) = site.extract()?;
        let stream = std::ptr::with_exposed_provenance_mut(stream);
        // SAFETY: the package passes the current stream of the arrays' library, and the device lasts for
        // one call, whose work on a GPU stays on the calling thread.
        let open = |index| unsafe { Device::gpu_on_stream(index, stream) };
        let home = gpu.map_or(Ok(Device::cpu()), open).map_err(exception)?;
        Ok(Self { home, gpu, choice: choice.parse().map_err(PyValueError::new_err)?, threads })
    }
}

impl Site {
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Call) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (signal, warnings) = (OnceLock::new(), Mutex::new(Vec::new()));
        let heed_signals = || {
            if let Err(raised) = Python::attach(|py| py.check_signals()) {
                let _ = signal.set(raised);
            }
            signal.get().is_some()
        };
        let warn = |text| warnings.lock().unwrap_or_else(PoisonError::into_inner).push(text);
        let work = |is_interrupted: &(dyn Fn() -> bool + Sync)| {
            work(Call { device: self.choice, is_interrupted, warn: &warn })
        };
        let outcome = py.detach(|| match self.gpu {
            Some(_) => Ok(self.run_here(work, heed_signals)),
            None => self.run_beside(work, heed_signals),
        })?;
        signal.into_inner().map_or(Ok(()), Err)?;
        let result = outcome.map_err(exception)?;
        for text in warnings.into_inner().unwrap_or_else(PoisonError::into_inner) {
            PyErr::warn(py, &py.get_type::<RasterWarning>(), &CString::new(text)?, 3)?;
        }
        Ok(result)
    }

    /// A stream may be this thread's own, and most calls take less time than starting another would.
    fn run_here<T>(
        &self,
        work: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> Result<T>,
        heed_signals: impl Fn() -> bool + Sync,
    ) -> Result<T> {
        let heeded = Mutex::new(Instant::now());
        let is_interrupted = || {
            let mut heeded = heeded.lock().unwrap_or_else(PoisonError::into_inner);
            heeded.elapsed() > PATIENCE && {
                *heeded = Instant::now();
                heed_signals()
            }
        };
        // The caller of work that fails is free to drop the arrays.
        work(&is_interrupted).inspect_err(|_| drop(self.home.synchronize()))
    }

    /// Only the main thread can heed signals, and the CPU's work asks from any.
    fn run_beside<T: Send>(
        &self,
        work: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> Result<T> + Send,
        heed_signals: impl Fn() -> bool,
    ) -> PyResult<Result<T>> {
        let pool = self.threads.map(|most| {
            let cores = thread::available_parallelism().unwrap_or(most);
            rayon::ThreadPoolBuilder::new()
                .num_threads(most.min(cores).get())
                .stack_size(STACK_BYTES)
                .build()
        });
        let pool = pool.transpose().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let (is_interrupted, (running, ended)) = (AtomicBool::new(false), mpsc::channel::<()>());
        let work = || {
            let _running = running;
            let work = || work(&|| is_interrupted.load(Relaxed));
            match &pool {
                Some(pool) => pool.install(work),
                None => work(),
            }
        };
        thread::scope(|scope| {
            let worker =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
            while ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                is_interrupted.fetch_or(heed_signals(), Relaxed);
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::TooLarge { .. } => PyMemoryError::new_err(error.to_string()),
        Error::NoGpu { .. } | Error::Gpu { .. } => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
