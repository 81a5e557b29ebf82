//! `core`, compiled for the GPU from Rust's library source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::{Error, TARGET, cannot};

pub(crate) const RUSTFLAGS: [&str; 5] = [
    // The driver compiles sm_75 code for that generation and every later one.
    "-Ctarget-cpu=sm_75",
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    // This pass copies a barrier into both arms of a branch, where a block's threads never meet:
    // rust-lang/rust#137086.
    "-Zmir-enable-passes=-JumpThreading",
    // So does this one of LLVM's, with a barrier that stands between a branch and a call.
    "-Cllvm-args=-opt-disable=callsite-splitting",
];
/// rustc wants a crate of this name. It takes no part in LTO, so nothing in it could reach the PTX.
const EMPTY_BUILTINS: &str = "#![allow(internal_features)]
#![feature(compiler_builtins)]
#![compiler_builtins]
#![no_std]
";

/// A sysroot in `target_dir` that has `core` for the GPU, compiled once for each compiler.
///
/// Cargo's `-Zbuild-std` would first fetch what the rest of the standard library depends on. No
/// `Cargo.lock` of ours lists those crates, so offline and vendored builds would fail.
pub(crate) fn sysroot(target_dir: &Path) -> Result<PathBuf, Error> {
    let core = rust_src()?.join("core/src/lib.rs");
    let mut key = DefaultHasher::new();
    (ask_rustc("-vV")?, RUSTFLAGS).hash(&mut key);
    let sysroot = target_dir.join(format!("sysroot-{:016x}", key.finish()));
    let libraries = sysroot.join(format!("lib/rustlib/{TARGET}/lib"));
    let build = || {
        fs::create_dir_all(&libraries)?;
        // Several build scripts may be here at once.
        let lock = fs::File::create(sysroot.join("lock"))?;
        lock.lock()?;
        let builtins = sysroot.join("builtins.rs");
        fs::write(&builtins, EMPTY_BUILTINS)?;
        for (name, source) in [("core", core), ("compiler_builtins", builtins)] {
            if !libraries.join(format!("lib{name}.rlib")).exists() {
                compile_library(name, &source, &sysroot, &libraries)?;
            }
        }
        Ok(())
    };
    build().map_err(cannot("build `core` for the GPU"))?;
    Ok(sysroot)
}

fn compile_library(name: &str, source: &Path, sysroot: &Path, folder: &Path) -> io::Result<()> {
    let status = rustc()
        .args(["--crate-name", name, "--crate-type=rlib", "--edition=2024", "--target", TARGET])
        .args(["-Copt-level=3", "-Ccodegen-units=1", "-Clinker-plugin-lto"])
        .args(["-Zforce-unstable-if-unmarked", "--cap-lints=allow"])
        .args(RUSTFLAGS)
        .args([Path::new("--sysroot"), sysroot, Path::new("--out-dir"), folder, source])
        .env("RUSTC_BOOTSTRAP", "1")
        .status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("rustc says why above")) }
}

/// The standard library's source, from which `core` is built for the GPU.
pub fn rust_src() -> Result<PathBuf, Error> {
    let sysroot = PathBuf::from(ask_rustc("--print=sysroot")?);
    let version = rust_version()?;
    let cached = cache().map(|cache| cache.join(format!("rust-src-{version}")));

    [env::var_os("RASTERKERN_RUST_SRC").map(PathBuf::from), Some(sysroot), cached]
        .into_iter()
        .flatten()
        .map(|prefix| prefix.join("lib/rustlib/src/rust/library"))
        .find(|library| library.join("core").is_dir())
        .ok_or_else(|| {
            Error(format!(
                "The GPU kernels need Rust's library source (rust-src), which is not installed.\n\
                 Run `rustup component add rust-src`. Without rustup, install conda-forge's \
                 rust-src={version} and set RASTERKERN_RUST_SRC to its prefix."
            ))
        })
}

/// Where `cargo xtask` keeps what it installs for this user.
pub fn cache() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("rasterkern"))
}

/// The compiler's version, as `1.95.0`.
pub fn rust_version() -> Result<String, Error> {
    Ok(ask_rustc("--version")?.split(' ').nth(1).unwrap_or_default().to_owned())
}

fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
}

fn ask_rustc(question: &str) -> Result<String, Error> {
    let answer = rustc().arg(question).output();
    let answer = answer.map_err(cannot("start rustc"))?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}
