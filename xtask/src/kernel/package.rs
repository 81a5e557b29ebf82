//! `cargo xtask kernel new NAME --crate DIR`: a package of the user's own.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::project::Project;
use crate::setup;

/// Names that cargo refuses for a program, or that would hide a dependency.
const TAKEN: &str = "alloc build core deps examples incremental kernels_gpu libm proc_macro ptx_build rasterkern std test";
/// What set-up sets for a GDAL that is not the system's.
const GDAL_VARIABLES: [&str; 3] = ["PKG_CONFIG_PATH", "GDAL_VERSION", "PROJ_DATA"];

const BUILD: &str = r#"fn main() -> Result<(), ptx_build::Error> {
    ptx_build::PtxBuilder::new(".").copy_to("kernels.ptx").build().map(drop)
}
"#;

pub(super) fn create(project: &Project, name: &str, kernel: &str, folder: &Path) -> Result<()> {
    ensure!(
        TAKEN.split(' ').all(|word| word != name),
        "`{name}` cannot name a package; pick another name"
    );
    let is_free =
        !folder.exists() || folder.read_dir().is_ok_and(|mut files| files.next().is_none());
    ensure!(is_free, "{} exists, and is no empty folder; pick another", folder.display());
    setup::for_host(project)?;

    let (sh, (about, kernel)) =
        (&project.sh, kernel.split_once("\n\n").context("the kernel has a heading")?);
    let main = format!(
        "fn main() -> std::process::ExitCode {{\n    \
         rasterkern::kernel_main::<{name}::Kernel>(rasterkern::include_ptx!(\"kernels.ptx\"))\n}}\n"
    );
    let files = [
        ("Cargo.toml", manifest(project, name)?),
        // The versions that are known to work together.
        ("Cargo.lock", sh.read_file("Cargo.lock")?),
        (
            "rust-toolchain.toml",
            format!("[toolchain]\nchannel = \"{}\"\n", ptx_build::rust_version()?),
        ),
        (".gitignore", "/target/\n".into()),
        (".cargo/config.toml", configuration(project)),
        ("build.rs", BUILD.into()),
        ("src/lib.rs", format!("{about}\n\n#![no_std]\n\n{kernel}")),
        ("src/main.rs", main),
    ];
    for (file, text) in files.iter().filter(|(_, text)| !text.is_empty()) {
        sh.write_file(std::path::absolute(folder)?.join(file), text)?;
    }
    println!("Created {}. Edit src/lib.rs there, and in that folder run", folder.display());
    println!("  cargo run --release -- RASTER -o out.tif");
    Ok(())
}

fn manifest(project: &Project, name: &str) -> Result<String> {
    let root = project.root.to_str().context("cargo needs the checkout's path to be UTF-8")?;
    let [kernels, host, build, helper] =
        ["kernels-gpu", "host", "ptx-build", "patches/find_cuda_helper"]
            .map(|it| quoted(format!("{root}/{it}")));
    Ok(format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

# What the kernels use. These are compiled for the GPU too, so they must be no_std.
[dependencies]
kernels-gpu = {{ path = {kernels} }}
libm = "0.2"

# What the program and the tests use.
[target.'cfg(not(target_os = "cuda"))'.dependencies]
rasterkern = {{ path = {host} }}

[build-dependencies]
ptx-build = {{ path = {build} }}

# Lets cust build without a CUDA toolkit.
[patch.crates-io]
find_cuda_helper = {{ path = {helper} }}

[profile.release]
strip = true

[workspace]
"#
    ))
}

/// Lets plain cargo find the GDAL that set-up has found, if it would not by itself.
fn configuration(project: &Project) -> String {
    let added = |name: &str| {
        project.sh.var(name).ok().filter(|value| std::env::var(name).ok().as_ref() != Some(value))
    };
    let line = |name: &&str| Some(format!("env.{name} = {}\n", quoted(added(name)?)));
    let flags = added("CARGO_ENCODED_RUSTFLAGS")
        .map(|flags| format!("build.rustflags = {}\n", Value::from_iter(flags.split('\x1f'))));
    let finder = added("PATH")
        .and(project.find("pkg-config"))
        .map(|it| format!("env.PKG_CONFIG = {}\n", quoted(it.display().to_string())));
    GDAL_VARIABLES.iter().filter_map(line).chain(finder).chain(flags).collect()
}

/// A string of JSON's is one of TOML's.
fn quoted(text: String) -> Value {
    text.into()
}
