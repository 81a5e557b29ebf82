//! Starting a built-in kernel while the one before it ends: CUDA's programmatic dependent launch.
//!
//! Its blocks are set up early, and wait at their first instruction until all earlier work in the stream is
//! done and visible. So the order is as without it, and the gap between two kernels is shorter. No kernel lets the
//! next start before its own blocks end, which was slower.

use std::ffi::{c_uint, c_void};

use cust::sys;
use kernels_gpu::Shape;

use super::driver;

/// The first compute capability that has it. Every driver for such a card has the call.
pub(super) const OLDEST: u32 = 90;

/// A module of one entry, for such a card, with the wait at its start.
pub(super) fn with_wait(module: &str) -> Option<String> {
    let (head, rest) = module.split_once(".version ")?;
    let (_, rest) = rest.split_once(".address_size")?;
    let entry = rest.find(".visible .entry ")?;
    let (before, body) = rest.split_at(entry + rest[entry..].find("\n{\n")? + "\n{\n".len());
    Some(format!(
        "{head}.version 7.8\n.target sm_{OLDEST}\n.address_size{before}\tgriddepcontrol.wait;\n{body}"
    ))
}

/// The driver's `CUlaunchAttribute`, with an integer for its value.
#[repr(C, align(8))]
struct Attribute {
    id: c_uint,
    padding: c_uint,
    value: [c_uint; 16],
}

/// The driver's `CUlaunchConfig`.
#[repr(C)]
pub(super) struct Configuration {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: sys::CUstream,
    attributes: *const Attribute,
    attribute_count: c_uint,
}

/// # Safety
/// As `cuLaunchKernel`, and the function was compiled [`with_wait`].
pub(super) unsafe fn launch(
    function: sys::CUfunction,
    shape: Shape,
    shared_bytes: c_uint,
    stream: sys::CUstream,
    arguments: *mut *mut c_void,
) -> sys::CUresult {
    const PROGRAMMATIC_STREAM_SERIALIZATION: c_uint = 6;
    let mut allowed =
        Attribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, padding: 0, value: [0; 16] };
    allowed.value[0] = 1;
    let Shape { grid, block, .. } = shape;
    let configuration = Configuration {
        grid,
        block,
        shared_bytes,
        stream,
        attributes: &allowed,
        attribute_count: 1,
    };
    // SAFETY: by this function's contract.
    unsafe { driver::launch_configured(&configuration, function, arguments) }
}

#[cfg(test)]
mod tests {
    use super::super::ptx;

    #[test]
    fn the_wait_is_the_first_instruction() {
        let module =
            super::with_wait(&ptx::only_entry(ptx::BUILT_IN, "heat_tiles").unwrap()).unwrap();
        assert!(module.contains("\n.version 7.8\n.target sm_90\n.address_size 64\n"));
        let (_, entry) = module.split_once(".entry heat_tiles(").unwrap();
        assert!(entry.split_once('{').unwrap().1.trim_start().starts_with("griddepcontrol.wait;"));
    }
}
