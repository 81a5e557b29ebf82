//! The workshop's kernels, ready to run on either device.

use rasterkern::{CustomKernel, Error, Grid, Result};

static PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/workshop.ptx"));

/// A kernel for each module of `workshop-kernels`.
// SAFETY: build.rs compiles the PTX from that same crate.
pub static KERNELS: &[CustomKernel] = &unsafe { include!(concat!(env!("OUT_DIR"), "/kernels.rs")) };

/// The kernel of this name.
pub fn kernel(name: &str) -> Result<&'static CustomKernel> {
    KERNELS.iter().find(|kernel| kernel.name() == name).ok_or_else(|| {
        let names: Vec<_> = KERNELS.iter().map(CustomKernel::name).collect();
        let remedy = format!("the workshop has {}", names.join(", "));
        Error::InvalidArgument { name: "kernel", value: name.into(), remedy }
    })
}

/// Checks that the GPU's result is the CPU's bit for bit, but for which NaN marks a missing cell.
pub fn compare(on_gpu: &Grid<f32>, on_cpu: &Grid<f32>) -> Result<()> {
    let (width, gpu, cpu) = (on_cpu.size().width, on_gpu.to_vec()?, on_cpu.to_vec()?);
    let agree = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    let mut differing = (0..cpu.len()).filter(|&index| !agree(gpu[index], cpu[index]));
    let Some(first) = differing.next() else { return Ok(()) };
    let (column, row, others) = (first % width, first / width, differing.count());
    Err(Error::InvalidData {
        action: "trust the kernel".into(),
        cause: format!(
            "in column {column} of row {row} the GPU has {:?} and the CPU {:?}, and {others} more \
             cells differ",
            gpu[first], cpu[first]
        ),
    })
}
