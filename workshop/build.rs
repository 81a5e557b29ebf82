//! Compiles the workshop's kernels to PTX, and lists them for `src/lib.rs`.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    ptx_build::PtxBuilder::new("kernels").copy_to("workshop.ptx").build()?;

    let root = fs::read_to_string("kernels/src/lib.rs")?;
    let names = root.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    let list = String::from_iter(
        names.map(|name| format!("Tool::of::<workshop_kernels::{name}::Kernel>({name:?}),\n")),
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    Ok(fs::write(out.join("kernels.rs"), format!("[{list}]"))?)
}
