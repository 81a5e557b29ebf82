//! Compiles `kernels-gpu` to PTX, and lets cust link without a CUDA toolkit.

#[path = "build/ptx.rs"]
mod ptx;

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let kernels =
        env::var_os("DEP_RASTERKERN_KERNELS_SOURCE").expect("kernels-gpu sets its source");
    ptx::build(Path::new(&kernels), "kernels.ptx");

    println!("cargo::rustc-check-cfg=cfg(gdal_has_int64)");
    let gdal = env::var("DEP_GDAL_VERSION_NUMBER").ok().and_then(|number| number.parse().ok());
    if gdal >= Some(3_050_000) {
        println!("cargo::rustc-cfg=gdal_has_int64");
    }

    // Outside this workspace cust asks the linker for libcuda. An empty archive answers, since
    // src/gpu/driver.rs defines the functions.
    fs::write(out.join("libcuda.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(())
}
