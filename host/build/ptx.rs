//! Compiles a `no_std` crate to PTX with rustc's NVPTX back end.
//!
//! The build scripts of the host and the workshop include this file, and so does xtask.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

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

/// From a build script: compiles the crate in `source` to the file `name` in `OUT_DIR`, or exits.
#[allow(dead_code, reason = "xtask is no build script")]
pub fn build(source: &Path, name: &str) {
    watch(source);
    println!("cargo::rerun-if-env-changed=RASTERKERN_RUST_SRC");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let copy = |built: PathBuf| {
        std::fs::copy(&built, out.join(name))
            .map_err(|error| format!("Cannot copy {}: {error}.", built.display()))
    };
    if let Err(problem) = compile(source, name, &target_dir(&out)).and_then(copy) {
        eprintln!("{problem}");
        std::process::exit(1);
    }
}

/// From a build script: asks to run again when the crate in `source` changes.
pub fn watch(source: &Path) {
    println!("cargo::rerun-if-changed={}", source.join("src").display());
    println!("cargo::rerun-if-changed={}", source.join("Cargo.toml").display());
}

/// Where GPU code is built: in the checkout's one folder for it, or else under `fallback`.
pub fn target_dir(fallback: &Path) -> PathBuf {
    env::var_os("RASTERKERN_PTX_TARGET_DIR").map_or_else(|| fallback.join("ptx"), PathBuf::from)
}

/// Compiles the crate in `source` to the file `name` in `target_dir`, and returns its path.
pub fn compile(source: &Path, name: &str, target_dir: &Path) -> Result<PathBuf, String> {
    let ptx = target_dir.join(name);
    let status = cargo(&["rustc", "--crate-type=staticlib"], source, target_dir)?
        .arg(format!("--emit=asm={}", ptx.display()))
        .status()
        .map_err(|error| format!("Cannot start cargo: {error}."))?;
    if !status.success() {
        return Err("The kernels do not compile for the GPU; rustc says why above.".into());
    }
    Ok(ptx)
}

/// A cargo command on the crate in `source`, for the GPU. Further arguments go to the compiler.
pub fn cargo(command: &[&str], source: &Path, target_dir: &Path) -> Result<Command, String> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(source)
        .args(command)
        .args(["--quiet", "--lib", "--release", "-Zbuild-std=core", "--target", TARGET])
        .arg("--target-dir")
        .arg(target_dir)
        .args(PROFILE.iter().flat_map(|setting| ["--config", setting]))
        // `kernel!` makes entries in this crate alone, so that its PTX has none of its dependencies'.
        .args(["--", "--cfg=kernel_entries"])
        // The GPU target's features are unstable. This unlocks them for the child alone.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_src()?)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    Ok(cargo)
}

/// The standard library's source, from which `core` is built for the GPU.
pub fn rust_src() -> Result<PathBuf, String> {
    let sysroot = PathBuf::from(ask_rustc("--print=sysroot")?);
    let version = rust_version()?;
    let cached = cache().map(|cache| cache.join(format!("rust-src-{version}")));

    [env::var_os("RASTERKERN_RUST_SRC").map(PathBuf::from), Some(sysroot), cached]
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

/// Where `cargo xtask` keeps what it installs for this user.
pub fn cache() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("rasterkern"))
}

/// The compiler's version, as `1.95.0`.
pub fn rust_version() -> Result<String, String> {
    Ok(ask_rustc("--version")?.split(' ').nth(1).unwrap_or_default().to_owned())
}

fn ask_rustc(question: &str) -> Result<String, String> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let answer = Command::new(rustc).arg(question).output();
    let answer = answer.map_err(|error| format!("Cannot start rustc: {error}."))?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}
