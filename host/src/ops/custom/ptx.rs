//! A crate's code for the GPU, and launching its raw kernels.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernels_gpu::intrinsics::emulated::Multiprocessor;
use kernels_gpu::{RawKernel, Shape};
use rayon::prelude::*;

use super::{catching_panics, unrunnable};
use crate::device::Backend;
use crate::{Device, Error, Result};

/// The most shared memory that any GPU gives a block.
const MOST_SHARED_BYTES: usize = 227 << 10;

/// The kernels of one crate, compiled for the GPU. [`include_ptx!`](crate::include_ptx!) makes it.
#[derive(Clone, Copy)]
pub struct Ptx(pub(super) &'static str);

/// The [`Ptx`] that this package's build script has copied to a file of this name, with `ptx-build`.
#[macro_export]
macro_rules! include_ptx {
    ($name:literal) => {{
        const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/", $name));
        // SAFETY: the build script compiles it anew whenever the kernels' source changes.
        unsafe { $crate::Ptx::new(TEXT) }
    }};
}

impl Ptx {
    /// No kernels, for a program that runs its own on the CPU alone.
    pub const NONE: Self = Self("");
    pub(crate) const BUILT_IN: Self = Self(crate::device::gpu::BUILT_IN);

    /// From the text that `ptx-build` has made. A kernel is found in it by its name and its module's.
    ///
    /// # Safety
    /// It was compiled from the same source as this program's kernels of those names.
    pub const unsafe fn new(text: &'static str) -> Self {
        Self(text)
    }

    /// Has each thread of a launch call a kernel's body with a copy of `parameters`.
    ///
    /// On a GPU the launch is only queued, and a failure comes when a result is read. The CPU runs a block on
    /// each core, and switches among its threads at barriers and shuffles. That is for tests, and not for speed.
    ///
    /// ```
    /// use kernels_gpu::{Shape, SpanMut, intrinsics::thread};
    /// use rasterkern::{Device, Grid, Ptx, Size};
    ///
    /// kernels_gpu::raw_kernel!(const COUNT = count(SpanMut<u32>) => body);
    /// unsafe fn body(out: SpanMut<u32>) {
    ///     unsafe { out.set(thread::index_1d(), thread::block_idx_x()) }
    /// }
    ///
    /// let mut grid = Grid::filled(&Device::cpu(), Size::new(4, 1), 0)?;
    /// // SAFETY: there is a thread for each cell.
    /// unsafe { Ptx::NONE.launch(&Device::cpu(), COUNT, Shape::new([2], [2]), grid.span_mut()?)? };
    /// assert_eq!(grid.to_vec()?, [0, 0, 1, 1]);
    /// # Ok::<(), rasterkern::Error>(())
    /// ```
    ///
    /// # Safety
    /// The shape and the parameters meet the body's contract. Their spans are of grids on `device` that are
    /// alive during this call, and their memory is used by nothing else if the kernel writes it.
    pub unsafe fn launch<P: Copy>(
        self,
        device: &Device,
        kernel: RawKernel<P>,
        shape: Shape,
        parameters: P,
    ) -> Result<()> {
        if !shape.is_launchable() || shape.shared_bytes > MOST_SHARED_BYTES {
            let Shape { grid, block, shared_bytes, .. } = shape;
            let value =
                format!("{grid:?} blocks of {block:?} threads and {shared_bytes} shared bytes");
            return Err(Error::argument("launch", value, "`Shape` has the limits"));
        }
        let (name, parameters) = (kernel.entry.name(), &ToEveryThread(parameters));
        // SAFETY: by the contracts of this function and of `new`.
        device.dispatch(|backend| unsafe {
            match backend {
                Backend::Gpu(gpu) => {
                    gpu.launch_from(self.0, kernel.entry, shape, &parameters.get())
                }
                Backend::Cpu => on_cpu(name, shape, &|| (kernel.body)(parameters.get())),
            }
        })
    }
}

fn on_cpu(name: &str, shape: Shape, body: &(dyn Fn() + Sync)) -> Result<()> {
    let next = AtomicU64::new(0);
    let take_blocks = |_| {
        let mut multiprocessor = Multiprocessor::default();
        let mut blocks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&block| block < shape.blocks());
        let outcome = catching_panics(name, || {
            blocks.try_for_each(|block| multiprocessor.run(shape, block, body))
        });
        let outcome = outcome.and_then(|stacks| stacks.map_err(|cause| unrunnable(name, cause)));
        outcome.inspect_err(|_| next.store(shape.blocks(), Relaxed))
    };
    (0..rayon::current_num_threads()).into_par_iter().try_for_each(take_blocks)
}

/// Parameters, which may hold raw pointers.
struct ToEveryThread<P>(P);

// SAFETY: whoever launches a kernel answers for what its threads do with their copies.
unsafe impl<P> Sync for ToEveryThread<P> {}

impl<P: Copy> ToEveryThread<P> {
    fn get(&self) -> P {
        self.0
    }
}
