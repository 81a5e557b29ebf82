//! Finding a kernel's CPU build by name, and launching it.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::catch_unwind;
use std::ptr::dangling_mut;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use kernels_gpu::Shape;
use kernels_gpu::intrinsics::emulated::{Exported, Multiprocessor};

use crate::device::SHARED_BYTES;
use crate::stream::{Stream, enqueue};
use crate::{
    INVALID_VALUE, LAUNCH_FAILED, NOT_FOUND, SUCCESS, Status, answer, driver, in_context, setting,
};

static HEALTH: AtomicU32 = AtomicU32::new(SUCCESS);
static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

thread_local!(static MULTIPROCESSOR: RefCell<Multiprocessor> = RefCell::default());

/// The start of `CUlaunchConfig`.
#[repr(C)]
pub struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: *const Stream,
}

/// As on a real card, a kernel's failure shows at the next wait, and never clears.
pub fn health() -> Status {
    HEALTH.load(SeqCst)
}

driver! {
    fn cuModuleLoadDataEx(module: *mut *mut c_void, _: *const c_void, _: u32, _: *mut c_void, _: *mut c_void) {
        answer(module, dangling_mut())
    }
    fn cuModuleUnload(_: *mut c_void) { SUCCESS }
    fn cuModuleGetFunction(function: *mut *mut c_void, _: *mut c_void, name: *const c_char) {
        // `kernel!` exports each entry from this library, and a library searches itself.
        let symbol = CString::new([b"emulated_", CStr::from_ptr(name).to_bytes()].concat()).unwrap();
        let entry = libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr());
        if entry.is_null() { NOT_FOUND } else { in_context(|| answer(function, entry)) }
    }
    fn cuFuncGetAttribute(value: *mut i32, _: u32, _: *mut c_void) { answer(value, 0) }
    fn cuFuncSetAttribute(_: *mut c_void, _: u32, _: i32) { SUCCESS }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, _: *mut c_void, _: i32, _: usize) {
        answer(blocks, 2)
    }

    // Starting early changes no order, so its attributes are not read.
    fn cuLaunchKernelEx(
        configuration: *const Configuration, kernel: *const Exported, parameters: *const *const c_void, extra: *mut c_void
    ) {
        let Configuration { grid: [across, down, deep], block: [x, y, z], shared_bytes, stream } = *configuration;
        cuLaunchKernel(kernel, across, down, deep, x, y, z, shared_bytes, stream, parameters, extra)
    }

    fn cuLaunchKernel(
        kernel: *const Exported, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared_bytes: u32,
        stream: *const Stream, parameters: *const *const c_void, _: *mut c_void
    ) {
        let shape = Shape::new([grid_x, grid_y, grid_z], [x, y, z]).with_shared_bytes(shared_bytes as usize);
        if !shape.is_launchable() || shape.shared_bytes > SHARED_BYTES {
            return INVALID_VALUE;
        }
        // The caller's parameters need not outlive this call.
        let Exported { entry, parameter_bytes } = *kernel;
        let mut own = vec![MaybeUninit::<u128>::uninit(); parameter_bytes.div_ceil(16)];
        own.as_mut_ptr().cast::<u8>().copy_from((*parameters).cast(), parameter_bytes);
        enqueue(stream, move || {
            let allowed = LAUNCHES.fetch_add(1, SeqCst) < setting("EMULATED_LAUNCHES", usize::MAX);
            let run = |block| MULTIPROCESSOR.with_borrow_mut(|it| it.run(shape, block, &|| entry(own.as_ptr().cast())));
            if !allowed || catch_unwind(|| (0..shape.blocks()).try_for_each(run).unwrap()).is_err() {
                HEALTH.store(LAUNCH_FAILED, SeqCst);
            }
        })
    }
}
