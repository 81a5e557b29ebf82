//! Compiles a `no_std` crate to PTX with rustc's NVPTX back end, from a build script.
//!
//! ```no_run
//! ptx_build::PtxBuilder::new(".").copy_to("kernels.ptx").build()?;
//! # Ok::<(), ptx_build::Error>(())
//! ```
//!
//! It needs Rust's library source, and no CUDA toolkit. The PTX is for sm_75, which the driver compiles
//! for that generation and every later one.
//!
//! | Variable | Effect |
//! |---|---|
//! | `RASTERKERN_RUST_SRC` | The prefix of a `rust-src` that is not the toolchain's own |
//! | `RASTERKERN_PTX_TARGET_DIR` | Where to build, instead of `target/ptx` |

mod gpu_crate;
mod pitfalls;
mod sysroot;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

#[doc(hidden)]
pub use self::gpu_crate::{Compiled, GpuCrate, target_dir};
#[doc(hidden)]
pub use self::sysroot::{cache, rust_src, rust_version};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// Why there is no PTX.
pub struct Error(String);

/// As a sentence, since that is how `main` and `unwrap` show it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Words a failure to do something.
fn cannot(action: impl fmt::Display) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error(format!("Cannot {action}: {cause}."))
}

/// One build of a crate for the GPU.
#[derive(Clone, Debug)]
#[must_use]
pub struct PtxBuilder {
    source: PathBuf,
    copy: Option<PathBuf>,
}

impl PtxBuilder {
    /// For the library of the package in this folder. That may be the build script's own package, which
    /// then gets the same features on both devices.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { source: path.as_ref().into(), copy: None }
    }

    /// Also copies the PTX to this file. A relative path starts in `OUT_DIR`.
    pub fn copy_to(self, path: impl AsRef<Path>) -> Self {
        Self { copy: Some(path.as_ref().into()), ..self }
    }

    /// Compiles the crate, has cargo watch its sources, and returns the path of the PTX.
    ///
    /// It fails, with the file and the line, for `%` on floats and for conversions between floats and
    /// 128-bit integers. It also names any function that the GPU lacks.
    pub fn build(self) -> Result<PathBuf, Error> {
        let out = env::var_os("OUT_DIR").map(PathBuf::from);
        let out = out.ok_or(Error("OUT_DIR is not set; call this from a build script.".into()))?;
        // A package that compiles itself comes here again, and then needs nothing.
        if env::var_os("TARGET").is_some_and(|target| target == TARGET) {
            println!("cargo::rerun-if-changed=Cargo.toml");
            return Ok(PathBuf::new());
        }
        // It is `target/PROFILE/build/PACKAGE/out`.
        let target = target_dir(out.ancestors().nth(4).unwrap_or(&out));
        let mut kernels = GpuCrate::new(&self.source, &target)?;
        if env::current_dir().is_ok_and(|own| own == kernels.source) {
            kernels.features = Some(env::var("CARGO_CFG_FEATURE").unwrap_or_default());
        }
        let Compiled { ptx, sources } = kernels.compile()?;
        println!("cargo::rerun-if-env-changed=RASTERKERN_RUST_SRC");
        for path in sources {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        let Some(copy) = self.copy.map(|copy| out.join(copy)) else { return Ok(ptx) };
        fs::copy(ptx, &copy).map_err(cannot(format_args!("write {}", copy.display())))?;
        Ok(copy)
    }
}
