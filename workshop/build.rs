//! Compiles the workshop's kernels to PTX, and lists them for `src/lib.rs`.

#[path = "../host/build/ptx.rs"]
mod ptx;

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> std::io::Result<()> {
    let kernels = Path::new("kernels");
    ptx::watch(Path::new("../kernels-gpu"));
    ptx::build(kernels, "workshop.ptx");

    let root = fs::read_to_string(kernels.join("src/lib.rs"))?;
    let names = root.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    let list: String = names
        .map(|name| format!("CustomKernel::new::<workshop_kernels::{name}::Kernel>(PTX),\n"))
        .collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("kernels.rs"), format!("[{list}]"))
}
