//! Where warnings go: to whoever listens on the thread, and never to the terminal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use super::messages;
use crate::sync::lock;

thread_local!(static CURRENT: RefCell<Listener> = RefCell::default());

/// Hears warnings. It belongs to a thread, as GDAL's handlers do, so work that moves to another thread
/// takes it along.
#[derive(Clone, Default)]
pub(crate) struct Listener(Option<Arc<Ear>>);

struct Ear {
    hear: Box<dyn Fn(String) + Send + Sync>,
    from_gdal: Mutex<BTreeSet<String>>,
}

impl Listener {
    pub fn new(hear: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Ear { hear: Box::new(hear), from_gdal: Mutex::default() })))
    }

    pub fn current() -> Self {
        CURRENT.with_borrow(Clone::clone)
    }

    /// One that passes each warning on to this, in other words.
    pub(super) fn rewording(
        self,
        reword: impl Fn(String) -> String + Send + Sync + 'static,
    ) -> Self {
        self.0.map_or_else(Self::default, |ear| Self::new(move |it| (ear.hear)(reword(it))))
    }

    /// Hears the rest of another listener's [`Self::during`] on this thread.
    pub fn take_over(&self) {
        CURRENT.set(self.clone());
    }

    /// Runs `work`, and hears its warnings, with whatever GDAL says that fails no call.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Listener);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(std::mem::take(&mut self.0));
            }
        }
        let _restore = Restore(CURRENT.replace(self.clone()));
        messages::overhear(work)
    }
}

pub(crate) fn warn(message: impl Display) {
    if let Some(ear) = Listener::current().0 {
        (ear.hear)(message.to_string());
    }
}

/// Passes on a message of GDAL's, once: each thread's handle on a file would repeat it.
pub(super) fn pass_on(message: &str) {
    if Listener::current().0.is_some_and(|ear| lock(&ear.from_gdal).insert(message.into())) {
        warn(format_args!("GDAL: {message}"));
    }
}

/// Runs `work`, and returns the warnings of its calls to [`Raster`](crate::Raster) and
/// [`write_raster`](crate::write_raster), GDAL's among them. Without this, nobody hears of those.
///
/// ```
/// use rasterkern::{Device, Grid, Size, WriteOptions, collect_warnings, write_raster};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("noise.jpg");
/// let noise = Grid::from_slice(&Device::cpu(), Size::new(4, 1), &[0_u8, 255, 9, 200])?;
/// let (outcome, warnings) = collect_warnings(|| write_raster(&path, &noise, &WriteOptions::default()));
/// outcome?;
/// assert!(warnings[0].starts_with("JPEG does not keep the raster's exact values"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn collect_warnings<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let (sender, warnings) = std::sync::mpsc::channel();
    let outcome = Listener::new(move |warning| drop(sender.send(warning))).during(work);
    (outcome, warnings.try_iter().collect())
}
