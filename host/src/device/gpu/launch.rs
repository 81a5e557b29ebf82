//! Loading kernels and launching them.

use std::collections::HashMap;
use std::ptr;
use std::sync::Mutex;

use cust::function::Function;
use cust::module::Module;
use cust::sys;
use cust::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use kernels_gpu::{Kernel, Shape};

use super::{Gpu, failed, overlap, ptx, raw};
use crate::sync::lock;
use crate::{Error, Result};

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    /// Columns of blocks: below 2³¹.
    pub blocks_x: usize,
    /// Rows of blocks: below 2¹⁶.
    pub blocks_y: usize,
    /// Threads in a block.
    pub threads: u32,
    /// Shared memory for each block, up to [`Card::shared_bytes`](super::card::Card::shared_bytes).
    pub shared_bytes: usize,
}

impl Launch {
    /// One row of `blocks` blocks.
    pub fn blocks(blocks: usize, threads: u32) -> Self {
        Self { blocks_x: blocks, blocks_y: 1, threads, shared_bytes: 0 }
    }

    /// Enough blocks to give each of `items` a thread.
    pub fn covering(items: usize, threads: u32) -> Self {
        Self::blocks(items.div_ceil(threads as usize), threads)
    }
}

impl From<Launch> for Shape {
    fn from(Launch { blocks_x, blocks_y, threads, shared_bytes }: Launch) -> Self {
        Self::new([blocks_x, blocks_y].map(narrow), [threads]).with_shared_bytes(shared_bytes)
    }
}

/// The driver refuses `u32::MAX` as it does any other excess.
fn narrow(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// The kernels that have been compiled for one GPU. They are never unloaded.
#[derive(Default)]
pub(super) struct Loaded(Mutex<HashMap<Key, &'static Function<'static>>>);

/// The address and the length of a kernel's PTX, and its name and mark.
type Key = (usize, usize, &'static str, &'static str);

impl Gpu {
    /// Queues a kernel, compiling it if this is its first use. A launch of no blocks does nothing.
    ///
    /// # Safety
    /// `launch` and `params` meet the contract of the kernel's body, and every span in `params` is of a
    /// buffer of this stream. Dropping such a buffer afterwards is safe: that is queued too.
    pub unsafe fn launch<P>(&self, kernel: Kernel<P>, launch: Launch, params: &P) -> Result<()> {
        // SAFETY: the host names only kernels of the built-in PTX; the rest is this function's contract.
        unsafe { self.launch_from(ptx::BUILT_IN, kernel, launch.into(), params) }
    }

    /// As [`launch`](Self::launch), for a kernel in any PTX.
    ///
    /// # Safety
    /// As `launch`, and an entry of this name and mark in `ptx` was compiled from `kernel`.
    pub unsafe fn launch_from<P>(
        &self,
        ptx: &'static str,
        kernel: Kernel<P>,
        shape: Shape,
        params: &P,
    ) -> Result<()> {
        if shape.blocks() == 0 {
            return Ok(());
        }
        let _entered = self.enter()?;
        let function = self.function(ptx, kernel)?.to_raw();
        let Shape { grid: [x, y, z], block: [width, height, depth], shared_bytes, .. } = shape;
        let mut arguments = [ptr::from_ref(params).cast_mut().cast()];

        self.mark_start()?;
        let mut in_flight = lock(&self.in_flight);
        if !in_flight.contains(&kernel.name()) {
            in_flight.push(kernel.name());
        }
        drop(in_flight);
        // SAFETY: the entry takes one `P`, which the driver copies; the rest is this function's contract.
        let status = unsafe {
            let (shared, arguments, extra) =
                (narrow(shared_bytes), arguments.as_mut_ptr(), ptr::null_mut());
            match self.overlaps(ptx) {
                true => overlap::launch(function, shape, shared, self.stream, arguments),
                false => sys::cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared,
                    self.stream,
                    arguments,
                    extra,
                ),
            }
        };
        self.check("to launch a kernel", raw(status))
    }

    /// Whether the kernels of this PTX [start early](overlap).
    fn overlaps(&self, ptx: &str) -> bool {
        ptr::eq(ptx, ptx::BUILT_IN) && self.card().capability >= overlap::OLDEST
    }

    /// How many blocks of `kernel` the whole GPU runs at once.
    pub fn resident_blocks<P>(
        &self,
        kernel: Kernel<P>,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<usize> {
        let _entered = self.enter()?;
        let function = self.function(ptx::BUILT_IN, kernel)?;
        let blocks = function.max_active_blocks_per_multiprocessor(threads.into(), shared_bytes);
        let blocks = self.check("to size a launch", blocks)?;
        Ok(blocks.max(1) as usize * self.card().multiprocessors)
    }

    /// The context must be entered.
    fn function<P>(
        &self,
        ptx: &'static str,
        kernel: Kernel<P>,
    ) -> Result<&'static Function<'static>> {
        self.load((ptx.as_ptr().addr(), ptx.len(), kernel.name(), kernel.mark()), ptx)
    }

    fn load(&self, key @ (.., name, mark): Key, ptx: &str) -> Result<&'static Function<'static>> {
        let mut loaded = lock(&self.processor.kernels.0);
        if let Some(function) = loaded.get(&key) {
            return Ok(function);
        }
        let action = format!("to load the kernel `{name}`");
        let source = ptx::only_entry(ptx, name).filter(|_| ptx.contains(mark));
        let source =
            if self.overlaps(ptx) { source.and_then(|it| overlap::with_wait(&it)) } else { source };
        let Some(source) = source else {
            return Err(Error::Gpu { action, cause: "the PTX has no such entry".into() });
        };
        let module = Box::leak(Box::new(Module::from_ptx(source, &[]).map_err(failed(&action))?));
        let function = Box::leak(Box::new(module.get_function(name).map_err(failed(&action))?));
        // Without this, a block gets at most 48 KiB. The kernel's own arrays count towards the limit.
        let mut fixed = 0;
        // SAFETY: the function is loaded in the current context, and the driver writes one integer.
        let allowed = unsafe {
            raw(sys::cuFuncGetAttribute(
                &mut fixed,
                CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                function.to_raw(),
            ))
            .and_then(|()| {
                let most = self.card().shared_bytes as i32 - fixed;
                raw(sys::cuFuncSetAttribute(
                    function.to_raw(),
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    most,
                ))
            })
        };
        allowed.map_err(failed(&action))?;
        loaded.insert(key, function);
        Ok(function)
    }
}
