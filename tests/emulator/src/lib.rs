//! A stand-in for `libcuda.so.1` that runs the kernels' own Rust code on the CPU.
//!
//! It lets a machine without a GPU test the kernels' logic, their bounds, the host's waits and its
//! handling of a failing GPU. It never reads the PTX and runs one thread at a time, so it says nothing about code
//! generation, races between blocks, or speed: a kernel is done when it has passed on a real GPU.
//!
//! | Variable | Effect |
//! |---|---|
//! | `EMULATED_CAPABILITY` | The card's generation, as 75 for sm_75 |
//! | `EMULATED_MEMORY` | Its free memory in bytes |
//! | `EMULATED_POOLS` | 0 for a card without memory pools |
//! | `EMULATED_CUDA` | The driver's version, as 12000 for CUDA 12.0 |
//! | `EMULATED_START` | The status with which the driver starts, as 34 for a stub |
//! | `EMULATED_LAUNCHES` | How many launches succeed before the card fails for good |

#![allow(non_snake_case, missing_docs, reason = "the driver's names, documented by NVIDIA")]
#![allow(clippy::missing_safety_doc, reason = "each has the contract of the driver's function")]

mod device;
mod launch;
mod memory;
mod stream;

use device::in_context;
// Linked for the entries that they export.
use {probes as _, workshop_kernels as _};

/// A `CUresult`.
type Status = u32;
const SUCCESS: Status = 0;
const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
const INVALID_CONTEXT: Status = 201;
const NOT_FOUND: Status = 500;
const NOT_READY: Status = 600;
const LAUNCH_FAILED: Status = 719;
const NOT_SUPPORTED: Status = 801;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// Gives an answer as the driver does: through a pointer.
///
/// # Safety
/// `out` is valid for a write.
unsafe fn answer<T>(out: *mut T, value: T) -> Status {
    // SAFETY: by this function's contract.
    unsafe { out.write(value) };
    SUCCESS
}

/// Defines driver functions whose bodies may rely on the caller's keeping the driver's contract.
macro_rules! driver {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "some bodies touch no pointer")]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $crate::Status {
            // SAFETY: the caller keeps the contract of the driver's function of this name.
            unsafe { $body }
        }
    )*};
}
use driver;
