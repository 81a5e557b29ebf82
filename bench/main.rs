//! Benchmarks: rasterkern, its peers and the hardware's ceilings, measured in one run.

mod add;
mod calc;
mod cost;
mod distance;
mod fill;
mod geodesy;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/ground.rs"]
mod ground;
mod harness;
mod heat;
mod kernels;
#[path = "../tests/support/path.rs"]
mod path;
mod pipeline;
mod proximity;
mod python;
mod report;
mod terrain;
mod waits;

use std::path::PathBuf;

use clap::Parser;
use harness::{Bench, Outcome};

/// A named group of benchmarks. Names end in `-gpu` (kernel time), `-cpu` or `-files` (whole process).
type Group = (&'static str, fn(&mut Bench) -> Outcome);

const GROUPS: &[Group] = &[
    ("add-gpu", add::gpu),
    ("add-cpu", add::cpu),
    ("calc-gpu", calc::gpu),
    ("calc-cpu", calc::cpu),
    ("calc-files", calc::files),
    ("cost-gpu", cost::gpu),
    ("cost-cpu", cost::cpu),
    ("cost-files", cost::files),
    ("cost-growth-gpu", cost::growth_gpu),
    ("cost-growth-cpu", cost::growth_cpu),
    ("distance-gpu", distance::gpu),
    ("distance-cpu", distance::cpu),
    ("proximity-gpu", proximity::gpu),
    ("proximity-cpu", proximity::cpu),
    ("proximity-files", proximity::files),
    ("geodesy-accuracy-cpu", geodesy::accuracy),
    ("heat-gpu", heat::gpu),
    ("heat-cpu", heat::cpu),
    ("heat-files", heat::files),
    ("heat-steady-gpu", heat::steady_gpu),
    ("heat-steady-cpu", heat::steady_cpu),
    ("transfer-gpu", pipeline::fixed_costs),
    ("add-files", pipeline::add),
    ("commands-files", waits::commands),
    ("cog-files", waits::cog),
    ("each-files", waits::each),
    ("bounded-files", pipeline::bounded),
    ("fill-gpu", fill::gpu),
    ("fill-cpu", fill::cpu),
    ("fill-files", fill::files),
    ("fill-accuracy-files", fill::accuracy),
    ("kernels-gpu", kernels::gpu),
    ("relief-files", kernels::relief),
    ("python-gpu", python::gpu),
    ("python-cpu", python::cpu),
    ("python-dask", python::dask),
];

/// Measures rasterkern beside its peers.
#[derive(Parser)]
struct Arguments {
    /// Run only the groups whose names contain one of these.
    groups: Vec<String>,
    /// Also write the results to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Measure rasterkern alone.
    #[arg(long)]
    no_peers: bool,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Outcome {
    let Arguments { groups, json, no_peers, .. } = Arguments::parse();
    let mut bench = Bench::new(!no_peers);
    let mut failures = Vec::new();
    for (name, run) in GROUPS {
        if !groups.is_empty() && !groups.iter().any(|wanted| name.contains(wanted)) {
            continue;
        }
        if name.ends_with("-gpu")
            && let Err(error) = bench.gpu()
        {
            eprintln!("{name}: skipped. {error}");
            continue;
        }
        eprintln!("{name}");
        if let Err(error) = run(&mut bench) {
            failures.push(format!("{name}: {error}"));
        }
    }
    report::print_table(&bench);
    if let Some(path) = json {
        std::fs::write(path, format!("{:#}\n", report::to_json(&bench)))?;
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("; ").into()) }
}
