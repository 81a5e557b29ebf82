//! Kernels that the caller has written and compiled.

mod call;
mod layer;
mod neighbourhood;
pub(crate) mod parameters;
mod place;
mod program;
mod ptx;
mod totals;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use self::call::Call;
pub use self::call::KernelCall;
pub(crate) use self::layer::Layer;
pub use self::neighbourhood::CustomKernel;
pub(crate) use self::place::ground_rows;
pub(crate) use self::program::{Program, Task};
pub use self::ptx::Ptx;
pub(crate) use self::totals::Totals;
use crate::{Error, Result};

/// Runs a kernel's code on the CPU.
fn catching_panics<T>(kernel: &str, compute: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(compute)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref().copied()).unwrap_or("no message");
        unrunnable(kernel, format!("it panicked: {message}"))
    })
}

fn unrunnable(kernel: &str, cause: impl ToString) -> Error {
    Error::data(format!("run the kernel `{kernel}`"), cause)
}
