//! Compiles a `no_std` crate to PTX with rustc's NVPTX back end, from a build script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "nvptx64-nvidia-cuda";
/// The driver compiles sm_75 code for that generation and every later one.
const RUSTFLAGS: [&str; 3] =
    ["-Ctarget-cpu=sm_75", "-Zunstable-options", "-Cpanic=immediate-abort"];
/// Fat LTO puts `core` and every dependency into the one PTX file, so no linker is needed.
const PROFILE: [&str; 6] = [
    "profile.release.opt-level=3",
    "profile.release.lto='fat'",
    "profile.release.codegen-units=1",
    "profile.release.debug=false",
    "profile.release.debug-assertions=false",
    "profile.release.overflow-checks=false",
];

/// Compiles the crate in `source` to the file `ptx`.
pub fn compile(source: &Path, ptx: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-changed={}", source.join("src").display());
    println!("cargo::rerun-if-changed={}", source.join("Cargo.toml").display());
    println!("cargo::rerun-if-env-changed=RASTERKERN_RUST_SRC");

    let target_dir = env::var_os("RASTERKERN_PTX_TARGET_DIR")
        .map_or_else(|| ptx.with_file_name("ptx"), PathBuf::from);
    let built = target_dir.join(ptx.file_name().unwrap_or_default());

    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(source)
        .args(["rustc", "--quiet", "--lib", "--release", "--crate-type=staticlib"])
        .args(["-Zbuild-std=core", "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(PROFILE.iter().flat_map(|setting| ["--config", setting]))
        .arg("--")
        .arg(format!("--emit=asm={}", built.display()))
        // The GPU target's features are unstable. This unlocks them for the child alone.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_src()?)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    let status = cargo.status().map_err(|error| format!("Cannot start cargo: {error}."))?;
    if !status.success() {
        return Err("The kernels do not compile for the GPU; rustc says why above.".into());
    }
    fs::copy(&built, ptx).map_err(|error| format!("Cannot copy {}: {error}.", built.display()))?;
    Ok(())
}

/// The standard library's source, from which `core` is built for the GPU.
fn rust_src() -> Result<PathBuf, String> {
    let sysroot = PathBuf::from(ask_rustc("--print=sysroot")?);
    let version = ask_rustc("--version")?.split(' ').nth(1).unwrap_or_default().to_owned();
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .map(|cache| cache.join(format!("rasterkern/rust-src-{version}")));

    [env::var_os("RASTERKERN_RUST_SRC").map(PathBuf::from), Some(sysroot), cache]
        .into_iter()
        .flatten()
        .map(|prefix| prefix.join("lib/rustlib/src/rust/library"))
        .find(|library| library.join("core").is_dir())
        .ok_or_else(|| {
            format!(
                "The GPU kernels need Rust's library source (rust-src), which is not installed.\n\
                 Run `rustup component add rust-src`. Without rustup, install conda-forge's \
                 rust-src={version} and set RASTERKERN_RUST_SRC to its prefix."
            )
        })
}

fn ask_rustc(question: &str) -> Result<String, String> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let answer = Command::new(rustc).arg(question).output();
    let answer = answer.map_err(|error| format!("Cannot start rustc: {error}."))?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}
