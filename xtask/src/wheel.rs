//! `cargo xtask wheel`: the Python package, for CPython 3.11 and every later one.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::project::{Project, execute};
use crate::setup;

const LIMIT_MB: f64 = 10.0;

/// Makes the wheel in `dist`, and returns its path.
pub fn build(project: &Project) -> Result<PathBuf> {
    setup::for_kernels(project)?;
    let (sh, maturin) = (&project.sh, setup::maturin(project)?);
    let scratch = sh.create_temp_dir()?;
    // A wheel that needed another library would be refused, rather than given a copy of it.
    execute(
        cmd!(sh, "{maturin} build --quiet --release --auditwheel check --out").arg(scratch.path()),
    )?;
    let built = sh.read_dir(scratch.path())?.pop().context("maturin made no wheel")?;
    let wheel = sh.create_dir("dist")?.join(built.file_name().unwrap_or_default());
    let megabytes = fs::copy(&built, &wheel)? as f64 / 1e6;
    eprintln!("Wrote {} ({megabytes:.1} MB)", wheel.display());
    ensure!(megabytes < LIMIT_MB, "the wheel should be under {LIMIT_MB} MB");
    Ok(wheel)
}
