//! Formatting, clippy, rustdoc and the Python linters, with every warning an error.

use anyhow::Result;
use xshell::cmd;

use super::{Steps, need};
use crate::project::{BARRIER_PROBE, BUILT_IN, PROBES, Project, WORKSHOP, execute};

pub(super) fn rust(project: &Project, steps: &mut Steps) {
    let sh = &project.sh;
    steps.run("rustfmt", || execute(cmd!(sh, "cargo fmt --all --check")));
    steps.run("clippy", || {
        execute(cmd!(sh, "cargo clippy --quiet --workspace --all-targets -- -D warnings"))
    });
    steps.run("clippy, for the GPU", || {
        [BUILT_IN, WORKSHOP, PROBES, BARRIER_PROBE]
            .into_iter()
            .try_for_each(|source| clippy_for_gpu(project, source))
    });
    steps.run("rustdoc", || {
        let doc = cmd!(sh, "cargo doc --quiet --no-deps --workspace --lib");
        execute(doc.env("RUSTDOCFLAGS", "-D warnings"))
    });
}

pub(super) fn python(project: &Project, steps: &mut Steps) {
    let sh = &project.sh;
    steps.run("ruff", || {
        let ruff = need(project, "ruff")?;
        execute(cmd!(sh, "{ruff} check --no-cache"))
            .and(execute(cmd!(sh, "{ruff} format --no-cache --check")))
    });
    steps.run("mypy", || {
        let (mypy, cache) = (need(project, "mypy")?, project.target.join("mypy"));
        execute(cmd!(sh, "{mypy} --cache-dir {cache}"))
    });
}

fn clippy_for_gpu(project: &Project, folder: &str) -> Result<()> {
    let mut clippy = project.gpu_crate(folder)?.cargo(&["clippy"])?;
    clippy.args(["--no-deps", "-D", "warnings"]);
    execute(clippy)
}
