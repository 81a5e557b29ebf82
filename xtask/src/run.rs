//! `cargo xtask run`. The programs themselves are in `examples/reference`.

use anyhow::Result;
use xshell::cmd;

use crate::project::{Project, execute};
use crate::{flags, setup};

pub fn run(project: &Project, flags: flags::Run) -> Result<()> {
    let tile = flags.tile.map(std::path::absolute).transpose()?;
    if let Some(tile) = &tile {
        anyhow::ensure!(tile.is_file(), "there is no file {}", tile.display());
    }
    setup::for_host(project)?;
    let built = project.build("--release --package rasterkern --bins --example reference")?;
    let (reference, folder) = (built.path("reference")?, project.target.join("reference"));
    let reference = cmd!(project.sh, "{reference} --folder {folder} {tile...}");
    execute(reference.env("RASTERKERN_BIN", built.path("rasterkern")?))
}
