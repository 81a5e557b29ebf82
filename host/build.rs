//! Compiles `kernels-gpu` to PTX, and lets cust link without a CUDA toolkit.

use std::path::PathBuf;
use std::{env, fs};

use ptx_build::PtxBuilder;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let kernels =
        env::var_os("DEP_RASTERKERN_KERNELS_SOURCE").expect("kernels-gpu sets its source");
    PtxBuilder::new(kernels).copy_to("kernels.ptx").build()?;

    println!("cargo::rustc-check-cfg=cfg(gdal_has_int64)");
    let gdal = env::var("DEP_GDAL_VERSION_NUMBER").ok().and_then(|number| number.parse().ok());
    if gdal >= Some(3_050_000) {
        println!("cargo::rustc-cfg=gdal_has_int64");
    }

    // Outside this workspace cust asks the linker for libcuda. An empty archive answers, since
    // src/device/gpu/driver.rs defines the functions.
    fs::write(out.join("libcuda.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(())
}
