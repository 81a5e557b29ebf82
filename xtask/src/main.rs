//! The project's chores. Each command is a module; `cargo xtask --help` lists them.

mod bench;
mod chart;
mod dist;
mod kernel;
mod project;
mod ptxas;
mod run;
mod setup;
mod test;
mod wheel;

use std::process::ExitCode;

use flags::{Xtask, XtaskCmd};
use project::Project;

mod flags {
    use std::path::PathBuf;

    xflags::xflags! {
        /// The chores of rasterkern. Each installs what it needs first, and says so.
        cmd xtask {
            /// Run and check the six reference programs.
            cmd run {
                /// An SRTM tile. Without one, a synthetic tile is made.
                optional tile: PathBuf
            }
            /// Run the lints and the tests.
            cmd test {
                /// Run only the suite's tests whose names contain this, and no lints; or with `python`, that package's checks.
                optional filter: String
                /// Fail if there is no GPU.
                optional --gpu
                /// Also run the GPU tests under compute-sanitizer.
                optional --sanitize
                /// Also try the ways to install, and the tutorial, outside the checkout.
                optional --install
                /// Also compare the public API with each release's, by cargo-semver-checks.
                optional --semver
                /// Fail where a step or a test would be skipped for want of a tool.
                optional --strict
                /// Run only the suite, on this GDAL from conda-forge: a version such as 3.9, or newest.
                optional --gdal version: String
            }
            /// Measure rasterkern beside its peers.
            cmd bench {
                /// Run only the groups whose names contain one of these.
                repeated groups: String
                /// Where the results go, instead of target/bench.json.
                optional --json file: PathBuf
                /// Measure rasterkern alone.
                optional --no-peers
            }
            /// Draw the benchmarks' JSON as docs/images/performance.svg.
            cmd chart {
                /// Files that `bench` wrote.
                repeated results: PathBuf
                /// Draw only the jobs whose names contain one of these, in this order.
                repeated --job text: String
                /// Where the chart goes instead.
                optional -o, --output file: PathBuf
            }
            /// Make an archive that runs without Rust, GDAL or a network.
            cmd dist {
                /// Include the tests, the benchmarks, the reference programs and the workshop.
                optional --tests
                /// Pack this GDAL from conda-forge, such as newest, which starts sooner than a distribution's.
                optional --gdal version: String
            }
            /// Make the Python package's wheel, in dist.
            cmd wheel {}
            /// Write, run and inspect a kernel of your own: new, run or inspect.
            cmd kernel {}
            /// Install what the build needs.
            cmd setup {
                /// Also install the tools that the tests and lints use.
                optional --all
            }
        }
    }
}

fn main() -> ExitCode {
    match Project::open().and_then(|project| dispatch(&project)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(project: &Project) -> anyhow::Result<()> {
    // `kernel` parses its own arguments, since xflags allows only one command named `run`.
    let command = match std::env::args_os().nth(1) {
        Some(word) if word == "kernel" => XtaskCmd::Kernel(flags::Kernel),
        _ => Xtask::from_env_or_exit().subcommand,
    };
    match command {
        XtaskCmd::Run(flags) => run::run(project, flags),
        XtaskCmd::Test(flags) => test::run(project, flags),
        XtaskCmd::Bench(flags) => bench::run(project, flags),
        XtaskCmd::Chart(flags) => chart::run(project, flags),
        XtaskCmd::Dist(flags) => dist::run(project, flags),
        XtaskCmd::Wheel(_) => wheel::build(project).map(drop),
        XtaskCmd::Kernel(_) => kernel::run(project, std::env::args_os().skip(2).collect()),
        XtaskCmd::Setup(flags) => setup::run(project, flags),
    }
}
