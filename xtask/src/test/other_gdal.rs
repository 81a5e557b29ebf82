//! `cargo xtask test --gdal VERSION`: the suite on a GDAL from conda-forge.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::Steps;
use crate::project::{Project, execute};
use crate::{dist, setup};

/// Tests that take long, and whose outcome GDAL has no part in.
const WITHOUT_GDAL: &str = "add::grids calc::random calc::language cost::solver fill::limits fill::solver fill::speckle \
    fill::surface heat::double heat::large heat::physical heat::steps kernels::grids kernels::raw proximity::geographic \
    proximity::planar views::";

pub(super) fn run(version: &str, filter: Option<&str>) -> Result<()> {
    let project = &Project::apart(&format!("gdal-{version}"))?;
    setup::other_gdal(project, version)?;
    let built = project.build("--package rasterkern --test suite")?;
    let (suite, rasterkern) = (built.path("suite")?, built.path("rasterkern")?);
    setup::show_tools(project)?;
    let mut steps = Steps::default();
    let skipped =
        WITHOUT_GDAL.split(' ').filter(|_| filter.is_none()).flat_map(|name| ["--skip", name]);
    steps.run("suite", || execute(cmd!(project.sh, "{suite} {filter...}").args(skipped)));
    steps.run("An archive keeps its plug-ins", || keeps_plugins(project, &rasterkern));
    steps.finish()
}

/// conda-forge's netCDF driver is a plug-in. Its libraries must all come from the archive.
fn keeps_plugins(project: &Project, rasterkern: &Path) -> Result<()> {
    let (sh, scratch) = (&project.sh, project.sh.create_temp_dir()?);
    let home = dist::unpacked(project, rasterkern, scratch.path())?;
    let (launcher, output) = (home.join("bin/rasterkern"), scratch.path().join("scene.nc"));
    let run = cmd!(sh, "{launcher} heat --steps 1 -o {output}").env("LD_DEBUG", "libs");
    let log = run.read_stderr()?;
    let loaded = log.lines().filter_map(|line| line.split_once("calling init: "));
    let netcdf = Vec::from_iter(
        loaded.map(|(_, path)| path).filter(|it| it.to_lowercase().contains("netcdf")),
    );
    let is_own = |library: &&str| Path::new(library).starts_with(&home);
    ensure!(!netcdf.is_empty() && netcdf.iter().all(is_own), "netCDF came from {netcdf:?}");
    Ok(())
}
