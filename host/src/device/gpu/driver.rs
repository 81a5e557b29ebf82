//! The CUDA driver, opened when it is first needed.
//!
//! cust expects to be linked against libcuda, and such a binary does not start on a machine without
//! one. So the functions that cust reaches are defined here, and pass their calls on. They are hidden
//! from the dynamic linker: in a shared library they would otherwise be bypassed, or take other
//! libraries' calls.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use cust::sys::*;
use libloading::Library;

use super::overlap::Configuration;
use crate::device::fork;

const LIBRARY: &str = "libcuda.so.1";
/// The driver's code for a symbol that it does not have.
const NOT_FOUND: c_uint = 500;
/// The first CUDA with stream-ordered memory, as the driver numbers it: 1000 × major + 10 × minor.
const OLDEST_CUDA: c_int = 11_020;
const UPDATE: &str = "install NVIDIA's driver 460 or later";

// SAFETY: the driver's initialisers have no preconditions, and it is never unloaded.
static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY) }.ok());

thread_local! {
    static LAST_FAILURE: Cell<c_uint> = const { Cell::new(0) };
}

/// # Safety
/// `F` is the pointer type of the driver's function `name`.
unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: by this function's contract.
    unsafe { DRIVER.as_ref()?.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// Fails in the child of a process that had come here.
pub(super) fn check_process() -> Result<(), String> {
    static FIRST: AtomicUsize = AtomicUsize::new(usize::MAX);
    match FIRST.fetch_min(fork::generation(), Relaxed) < fork::generation() {
        false => Ok(()),
        true => {
            Err("this process was forked from one that had started it, and CUDA does not survive \
                     that; start worker processes by spawning them"
                .into())
        }
    }
}

/// Fails if the driver says that it is older than the functions that are called here.
pub(super) fn check_age() -> Result<(), String> {
    type Version = unsafe extern "C" fn(*mut c_int) -> c_uint;
    let mut version = 0;
    // SAFETY: that is its signature, and it writes one integer.
    let status = unsafe { function::<Version>("cuDriverGetVersion").map(|ask| ask(&mut version)) };
    if status != Some(0) || version >= OLDEST_CUDA {
        return Ok(());
    }
    let [found, needed] =
        [version, OLDEST_CUDA].map(|it| format!("{}.{}", it / 1000, it % 1000 / 10));
    Err(format!("the driver is too old: it is for CUDA {found}, and {needed} is needed; {UPDATE}"))
}

/// Words for the failures of a badly installed driver, which often cannot describe them itself.
fn explain(code: c_uint) -> Option<String> {
    Some(match code {
        34 => format!(
            "the {LIBRARY} that was found is the CUDA toolkit's stub, not a driver; take its \
             `stubs` folder out of LD_LIBRARY_PATH, or install NVIDIA's driver"
        ),
        35 | 222 => format!("the driver is too old; {UPDATE}"),
        803 | 804 => format!(
            "{LIBRARY} does not match the driver in the kernel; restart after a driver's update, \
             or in a container leave out the `compat` libraries"
        ),
        _ => return None,
    })
}

/// Why this thread's latest driver call failed.
pub(super) fn last_failure() -> String {
    type Describe = unsafe extern "C" fn(c_uint, *mut *const c_char) -> c_uint;
    let code = LAST_FAILURE.get();
    if let Some(words) = explain(code) {
        return format!("{words} (CUDA error {code})");
    }
    // SAFETY: that is its signature.
    let Some(describe) = (unsafe { function::<Describe>("cuGetErrorString") }) else {
        return format!("the NVIDIA driver ({LIBRARY}) is not installed");
    };
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string.
    let text = unsafe { (describe(code, &mut text) == 0).then(|| CStr::from_ptr(text)) };
    format!("{} (CUDA error {code})", text.unwrap_or(c"unknown error").to_string_lossy())
}

/// Newer drivers have codes that cust's enum lacks, so only those that are acted on pass as they are.
fn status(code: c_uint) -> CUresult {
    if code == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    LAST_FAILURE.set(code);
    [CUresult::CUDA_ERROR_OUT_OF_MEMORY, CUresult::CUDA_ERROR_LAUNCH_FAILED]
        .into_iter()
        .find(|known| *known as c_uint == code)
        .unwrap_or(CUresult::CUDA_ERROR_UNKNOWN)
}

/// `cuLaunchKernelEx`, which is newer than cust.
///
/// # Safety
/// As that function.
pub(super) unsafe fn launch_configured(
    configuration: &Configuration,
    kernel: CUfunction,
    arguments: *mut *mut c_void,
) -> CUresult {
    type Arguments = *mut *mut c_void;
    type Launch = unsafe extern "C" fn(&Configuration, CUfunction, Arguments, Arguments) -> c_uint;
    static TARGET: OnceLock<Option<Launch>> = OnceLock::new();
    // SAFETY: that is its signature, and the caller keeps the contract.
    status(unsafe {
        let target = TARGET.get_or_init(|| function("cuLaunchKernelEx"));
        target.map_or(NOT_FOUND, |launch| {
            launch(configuration, kernel, arguments, std::ptr::null_mut())
        })
    })
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        const _: () = {
            /// # Safety
            /// As the driver's function of this name.
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn forwarder($($argument: $type),*) -> CUresult {
                type Function = unsafe extern "C" fn($($type),*) -> c_uint;
                static TARGET: OnceLock<Option<Function>> = OnceLock::new();
                // SAFETY: the signature is cust's, as checked below, and the caller keeps the contract.
                status(unsafe {
                    let target = TARGET.get_or_init(|| function(stringify!($name)));
                    target.map_or(NOT_FOUND, |target| target($($argument),*))
                })
            }
            let _same_signature: [unsafe extern "C" fn($($type),*) -> CUresult; 2] = [forwarder, $name];
        };

        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));
    )*};
}

forward! {
    cuInit(flags: c_uint);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, index: c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuEventDestroy_v2(event: CUevent);

    cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleUnload(module: CUmodule);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction, threads: c_int, shared: usize);
    cuLaunchKernel(function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint, shared: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute, value: *mut c_void);
    cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize);
    cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemAllocHost_v2(address: *mut *mut c_void, bytes: usize);
    cuPointerGetAttributes(count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr);
    cuMemFreeHost(address: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, byte: u8, bytes: usize, stream: CUstream);
}
