//! GDAL's handles on one input, each of which is used only on the thread that opened it.
//!
//! Handles that one thread opens can share the files beneath them, as those of a VRT's raw bands do.
//! On two threads, one would move the other's place in the file.

use std::collections::HashMap;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;

use gdal::{Dataset, DriverManager};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Listener;
use super::messages::strictly;
use super::open::{Opened, open};
use super::setting::Setting;
use crate::device::fork::{self, Busy};
use crate::sync::lock;
use crate::{Error, Result};

pub(super) struct Handles {
    path: PathBuf,
    /// By thread, as GDAL tells them apart. A thread that has ended passes its number on.
    idle: Mutex<HashMap<libc::pthread_t, Opened>>,
    /// The one thread that reads a format which decodes from its start, or behind a lock of its own.
    reader: Option<AssertUnwindSafe<ThreadPool>>,
    /// A forked child has no such thread, and would share the places in the files with its parent.
    generation: usize,
}

impl Drop for Handles {
    fn drop(&mut self) {
        let (idle, reader) = (std::mem::take(&mut *lock(&self.idle)), self.reader.take());
        match Busy::start().ok().filter(|_| self.generation == fork::generation()) {
            Some(_busy) => Listener::current().during(|| drop(idle)),
            None => std::mem::forget((idle, reader)),
        }
    }
}

impl Handles {
    /// Opens nothing yet.
    pub fn new(path: &Path) -> Result<Self> {
        let _busy = Busy::start()?;
        let start = || ThreadPoolBuilder::new().num_threads(1).build().map(AssertUnwindSafe);
        let reader = (!has_random_access(path)).then(start).transpose();
        let reader = reader.map_err(|error| Error::data("start a thread", error))?;
        Ok(Self {
            path: path.into(),
            idle: Mutex::default(),
            reader,
            generation: fork::generation(),
        })
    }

    /// Whether threads gain by reading at once.
    pub fn has_random_access(&self) -> bool {
        self.reader.is_none()
    }

    pub fn with<T: Send>(&self, work: impl FnOnce(&Opened) -> Result<T> + Send) -> Result<T> {
        if self.generation != fork::generation() {
            return Err(Error::read(&self.path, "it was opened before a fork; open it again"));
        }
        let (_busy, listener) = (Busy::start()?, Listener::current());
        let on_own_handle = || {
            // A damaged JPEG block is then an error, rather than partly grey.
            let _strict = Setting::start("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE");
            let idle = || lock(&self.idle);
            // SAFETY: no precondition.
            let thread = unsafe { libc::pthread_self() };
            let own = idle().remove(&thread);
            let own = own.map_or_else(|| open(&self.path), Ok)?;
            let outcome = work(&own);
            idle().insert(thread, own);
            outcome
        };
        let work = || listener.during(on_own_handle);
        match &self.reader {
            Some(reader) => run_on(reader, work),
            None => work(),
        }
    }

    /// Runs GDAL calls that read, and blames the file `name` if they fail.
    pub fn read<T: Send>(
        &self,
        name: &Path,
        calls: impl FnOnce(&Dataset) -> gdal::errors::Result<T> + Send,
    ) -> Result<T> {
        self.with(|opened| {
            strictly(|| calls(&opened.dataset)).map_err(|cause| {
                Error::read(name, format!("it is damaged or incomplete ({cause})"))
            })
        })
    }
}

/// Sleeps until `thread` has done `work`. In rayon's `install`, or at the end of a scope, a worker would take up
/// other work meanwhile, which may wait for the very read that it has left.
fn run_on<T: Send>(thread: &ThreadPool, work: impl FnOnce() -> T + Send) -> T {
    type Task<'a> = Box<dyn FnOnce() + Send + 'a>;
    let mut outcome = None;
    let task: Task = Box::new(|| outcome = Some(catch_unwind(AssertUnwindSafe(work))));
    // SAFETY: what it borrows outlives it, since `recv` returns only once it has been run or dropped.
    let task = unsafe { std::mem::transmute::<Task, Task<'static>>(task) };
    let (sender, ended) = sync_channel(1);
    thread.spawn(move || {
        task();
        let _ = sender.send(());
    });
    let _ = ended.recv();
    outcome.expect("a pool runs every task").unwrap_or_else(|panic| resume_unwind(panic))
}

fn has_random_access(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    if ["/vsizip", "/vsigzip", "/vsitar", "/vsistdin"].iter().any(|prefix| name.contains(prefix)) {
        return false;
    }
    let identify = || {
        // This registers the drivers.
        DriverManager::get_driver_by_name("GTiff")?;
        let name = CString::new(path.as_os_str().as_encoded_bytes())?;
        let drivers = [c"GTiff".as_ptr(), c"VRT".as_ptr(), std::ptr::null()];
        // SAFETY: the name is a C string, and the drivers are C strings that end in a null.
        Ok(unsafe {
            gdal_sys::GDALIdentifyDriverEx(name.as_ptr(), 0, drivers.as_ptr(), std::ptr::null())
        })
    };
    // A pipe can be read only once.
    let is_pipe = path.metadata().is_ok_and(|file| !file.is_file());
    !is_pipe && strictly(identify).is_ok_and(|driver| !driver.is_null())
}

#[test]
fn a_worker_takes_up_no_other_work_while_it_reads() -> Result<()> {
    let folder = tempfile::tempdir().expect("a folder");
    let (path, text) = (
        folder.path().join("in.asc"),
        "ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n7\n",
    );
    std::fs::write(&path, text).expect("a file");
    let (handles, reading) = (Handles::new(&path)?, Mutex::new(()));
    assert!(!handles.has_random_access());
    ThreadPoolBuilder::new().num_threads(1).build().expect("a thread").scope(|scope| {
        let _reading = lock(&reading);
        scope.spawn(|_| assert!(reading.try_lock().is_ok()));
        (0..100_000).try_for_each(|_| handles.with(|_| Ok(())))
    })
}
