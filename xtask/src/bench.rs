//! `cargo xtask bench`.

use anyhow::Result;
use xshell::cmd;

use crate::project::{Project, execute};
use crate::{flags, setup};

pub fn run(project: &Project, flags: flags::Bench) -> Result<()> {
    setup::for_host(project)?;
    let bench = project.build("--release --package rasterkern --bench bench")?.path("bench")?;
    let json = flags.json.map_or(Ok(project.target.join("bench.json")), std::path::absolute)?;
    let (groups, no_peers) = (flags.groups, flags.no_peers.then_some("--no-peers"));
    let bench = cmd!(project.sh, "{bench} --json {json} {no_peers...} {groups...}");
    execute(bench.env("RASTERKERN_PEERS", project.root.join("bench/peers")))?;
    eprintln!("Wrote {}", json.display());
    Ok(())
}
