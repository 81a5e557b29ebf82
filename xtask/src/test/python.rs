//! The Python package, as its wheel installs it.

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::{Steps, build, need};
use crate::project::{Project, execute};
use crate::wheel;

pub(super) fn run(project: &Project, steps: &mut Steps) {
    let (sh, site) = (&project.sh, project.target.join("python"));
    steps.run("The wheel", || {
        let (wheel, pip) = (wheel::build(project)?, need(project, "pip")?);
        sh.remove_path(&site)?;
        execute(cmd!(sh, "{pip} install --quiet --no-deps --target {site} {wheel}"))?;
        works_alone(project, wheel.as_os_str(), |pip| pip)
    });
    let pytest = || -> Result<Cmd> {
        let (pytest, rasterkern) = (need(project, "pytest")?, build(project)?.path("rasterkern")?);
        Ok(cmd!(sh, "{pytest} --quiet python/tests")
            .env("PYTHONPATH", &site)
            .env("RASTERKERN_BIN", rasterkern))
    };
    steps.run("pytest", || execute(pytest()?));
    steps.run("pytest, EMULATED: GPU code on the CPU, which proves no GPU", || {
        let on_gpu = pytest()?.args(["-k", "gpu and not test_libraries"]);
        execute(project.emulated(on_gpu)?.env("RASTERKERN_REQUIRE_GPU", "1"))
    });
}

/// Installs the package into a new virtual environment outside the checkout, where it brings NumPy alone.
pub(super) fn works_alone<'a>(
    project: &'a Project,
    package: &OsStr,
    adjust: impl FnOnce(Cmd<'a>) -> Cmd<'a>,
) -> Result<()> {
    const SCRIPT: &str =
        "import rasterkern as rk; print(rk.proximity([[1, 0, 0]], cell_size=3).tolist())";
    let (sh, folder) = (&project.sh, project.sh.create_temp_dir()?);
    let (_outside, python) = (sh.push_dir(folder.path()), folder.path().join("bin/python"));
    execute(cmd!(sh, "python3 -m venv ."))?;
    execute(adjust(cmd!(sh, "{python} -m pip install --quiet {package}")))?;
    let installed = cmd!(sh, "{python} -m pip freeze").read()?;
    ensure!(installed.lines().count() == 2, "it has installed\n{installed}");
    let printed = cmd!(sh, "{python} -c {SCRIPT}").read()?;
    ensure!(printed == "[[0.0, 3.0, 6.0]]", "it has measured {printed}");
    Ok(())
}
