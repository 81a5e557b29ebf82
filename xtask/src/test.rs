//! `cargo xtask test`: every check, as a list of steps. A failed step does not stop the later ones.

mod boundaries;
mod install;
mod lints;
mod other_gdal;
mod ptx_check;
mod python;
mod scratch;
mod tutorial;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::project::{Project, execute};
use crate::{flags, setup};

/// The programs that test the library, the binary and the workshop on both devices.
pub const SUITES: [&str; 2] = ["suite", "workshop_suite"];
/// The commits whose public API must keep working.
const RELEASES: [&str; 1] = ["02750c0"];
/// Builds every test at once, so that all of them share one set of features.
const SELECTION: &str = "--workspace --exclude emulator --exclude rasterkern-python";

/// The filter that picks the Python package's steps.
const PYTHON: &str = "python";

/// Why a step did not run.
#[derive(Debug)]
struct Skipped(&'static str);

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is not installed; `cargo xtask setup --all` installs it", self.0)
    }
}

impl std::error::Error for Skipped {}

/// A tool without which a step is skipped.
fn need(project: &Project, tool: &'static str) -> Result<PathBuf> {
    Ok(setup::tool(project, tool).ok_or(Skipped(tool))?)
}

#[derive(Default)]
struct Steps {
    strict: bool,
    summary: Vec<String>,
    failures: usize,
}

impl Steps {
    fn run(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        eprintln!("\n=== {name}");
        let start = Instant::now();
        let (verdict, detail) = match step() {
            Ok(()) => ("ok", String::new()),
            Err(error) if error.is::<Skipped>() && !self.strict => {
                ("skipped", format!(": {error}"))
            }
            Err(error) => {
                self.failures += 1;
                ("FAILED", format!(": {error:#}"))
            }
        };
        let seconds = start.elapsed().as_secs();
        self.summary.push(format!("{verdict:8}{seconds:4} s  {name}{detail}"));
    }

    fn finish(self) -> Result<()> {
        println!("\n{}", self.summary.join("\n"));
        ensure!(self.failures == 0, "{} of {} steps failed", self.failures, self.summary.len());
        Ok(())
    }
}

pub fn run(project: &Project, flags: flags::Test) -> Result<()> {
    ensure!(
        !flags.sanitize || project.find("compute-sanitizer").is_some(),
        "--sanitize needs compute-sanitizer, from the CUDA toolkit, on the PATH"
    );
    if let Some(version) = &flags.gdal {
        return other_gdal::run(version, flags.filter.as_deref());
    }
    setup::for_host(project)?;
    let sh = &project.sh;
    if flags.gpu || flags.sanitize {
        sh.set_var("RASTERKERN_REQUIRE_GPU", "1");
    }
    if flags.strict {
        sh.set_var("RASTERKERN_STRICT", "1");
    }
    let mut steps = Steps { strict: flags.strict, ..Steps::default() };
    let filter = flags.filter.as_deref();

    if filter.is_none_or(|it| it == PYTHON)
        && let Err(error) = setup::python_tools(project)
    {
        eprintln!("{error:#}");
    }
    if filter == Some(PYTHON) {
        python::run(project, &mut steps);
        lints::python(project, &mut steps);
        return steps.finish();
    }
    suites(project, &mut steps, filter, flags.sanitize)?;
    if filter.is_none() {
        let cargo_test = || cmd!(sh, "cargo test --quiet").args(SELECTION.split(' '));
        steps.run("Unit tests", || execute(cargo_test().arg("--lib")).and(xtask_tests(project)));
        steps.run("Doc tests", || execute(cargo_test().arg("--doc")));
        steps.run("The reference programs", || reference_programs(project));
        steps.run("A raster of four times the cap", || {
            execute(sh.cmd(build(project)?.path("large_proximity")?))
        });
        boundaries::run(project, &mut steps);
        steps.run("PTX: entries", || ptx_check::entries(project));
        steps.run("PTX: barriers", || ptx_check::barriers(project));
        steps.run("PTX: rounding", || ptx_check::rounding(project));
        steps.run("PTX: ptxas and spills", || ptx_check::spills(project));
        python::run(project, &mut steps);
        lints::rust(project, &mut steps);
        lints::python(project, &mut steps);
    }
    if flags.semver {
        steps.run("The released API", || released_api(project));
    }
    if flags.install {
        install::run(project, &mut steps)?;
    }
    steps.finish()
}

/// Builds the test programs, and the binaries that they start.
pub fn build(project: &Project) -> Result<crate::project::Built> {
    let suites = SUITES.map(|suite| format!("--test {suite}")).join(" ");
    project.build(&format!("{SELECTION} {suites} --examples"))
}

fn suites(
    project: &Project,
    steps: &mut Steps,
    filter: Option<&str>,
    sanitize: bool,
) -> Result<()> {
    let sh = &project.sh;
    let built = build(project)?;
    setup::show_tools(project)?;
    sh.set_var("RASTERKERN_EMULATOR", project.emulator()?);
    for name in SUITES {
        let suite = built.path(name)?;
        steps.run(name, || execute(cmd!(sh, "{suite} {filter...}")));

        // A test program takes one filter, so the GPU's tests are picked by skipping the others.
        let listed = cmd!(sh, "{suite} --list {filter...}").env_remove("RASTERKERN_REQUIRE_GPU");
        let listed = listed.read()?;
        let names = listed.lines().filter_map(|line| line.strip_suffix(": test"));
        let (on_gpu, others): (Vec<_>, Vec<_>) = names.partition(|name| name.ends_with("::gpu"));
        if on_gpu.is_empty() {
            continue;
        }
        let selection: Vec<&str> = match filter {
            None => vec!["::gpu"],
            Some(filter) => {
                others.iter().flat_map(|name| ["--skip", name]).chain([filter]).collect()
            }
        };
        let selection = &selection;
        steps.run(&format!("{name}, EMULATED: GPU code on the CPU, which proves no GPU"), || {
            let emulated = project.emulated(cmd!(sh, "{suite} {selection...}"))?;
            execute(emulated.env("RASTERKERN_REQUIRE_GPU", "1"))
        });
        if sanitize {
            steps.run(&format!("{name}, under compute-sanitizer"), || {
                execute(cmd!(sh, "sh xtask/assets/sanitize {suite} {selection...}"))
            });
        }
    }
    Ok(())
}

fn xtask_tests(project: &Project) -> Result<()> {
    execute(cmd!(project.sh, "cargo test --quiet --package xtask"))
}

fn reference_programs(project: &Project) -> Result<()> {
    let built = build(project)?;
    let (reference, scratch) = (built.path("reference")?, project.sh.create_temp_dir()?);
    let reference = cmd!(project.sh, "{reference} --folder").arg(scratch.path());
    execute(reference.env("RASTERKERN_BIN", built.path("rasterkern")?))
}

fn released_api(project: &Project) -> Result<()> {
    let advice = "run `cargo install --locked cargo-semver-checks`";
    ensure!(project.find("cargo-semver-checks").is_some(), advice);
    RELEASES.into_iter().try_for_each(|release| {
        let check =
            cmd!(project.sh, "cargo semver-checks --release-type minor --baseline-rev {release}");
        // It builds outside the workspace, where cust's own helper looks for a toolkit.
        execute(
            check
                .args(["--package=rasterkern", "--package=kernels-gpu"])
                .envs([install::NO_TOOLKIT]),
        )
    })
}
