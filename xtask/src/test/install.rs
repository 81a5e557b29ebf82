//! The ways to install, as `docs/install.md` gives them. Each binary must add 1000 to a tile.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::scratch::{HASTE, SAME_PROFILE, Scratch};
use super::{Steps, python, tutorial};
use crate::dist;
use crate::project::{Project, execute};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TILE: &str = "N00E000.hgt";
const SIDE: usize = 1201;
/// Satisfies cust's build script where this workspace's patch of it does not reach.
pub(super) const NO_TOOLKIT: (&str, &str) = ("CUDA_LIBRARY_PATH", "/usr");

pub(super) fn run(project: &Project, steps: &mut Steps) -> Result<()> {
    let folder = project.sh.create_temp_dir()?;
    let archive = dist::archive(project, true, &format!("--release {HASTE}"), folder.path())?;
    let scratch = Scratch::new(project)?;
    let sh = &project.sh;
    let _outside = sh.push_dir(scratch.path(""));
    sh.write_file(TILE, Vec::from_iter(heights().flat_map(i16::to_be_bytes)))?;

    steps.run("Install: the archive", || from_archive(&scratch, &archive));
    steps.run("Install: from git", || from_git(&scratch));
    steps.run("Install: the packaged crates", || from_crates(&scratch));
    steps.run("Install: as a dependency", || as_dependency(&scratch));
    steps.run("Install: the kernels offline", || offline(&scratch));
    steps.run("Install: with pip, from git", || with_pip(&scratch));
    steps.run("The tutorial", || tutorial::follow(&scratch));
    Ok(())
}

fn heights() -> impl Iterator<Item = i16> {
    (0..SIDE * SIDE).map(|index| (index % 4093) as i16 - 100)
}

fn from_archive(scratch: &Scratch, archive: &Path) -> Result<()> {
    let (sh, folder) = (&scratch.project.sh, scratch.path("with space"));
    sh.create_dir(&folder)?;
    execute(cmd!(sh, "tar --extract --file {archive} --directory {folder}"))?;
    let home = folder.join("rasterkern");
    let page = format!("{}/rasterkern-add.1", dist::MAN_PAGES);
    for file in dist::COMPLETIONS.iter().map(|(_, file)| *file).chain([page.as_str()]) {
        ensure!(sh.read_file(home.join(file))?.contains("overflow"), "{file} lacks an option");
    }

    // This machine has a GDAL of its own, which must play no part.
    let libraries = cmd!(sh, "ldd").arg(home.join("libexec/rasterkern"));
    let libraries = libraries.env("LD_LIBRARY_PATH", home.join("lib")).read()?;
    let foreign = dist::libraries(&libraries).find(|(_, path)| !path.starts_with(&home));
    ensure!(foreign.is_none(), "the archive lacks {foreign:?}");

    let link = scratch.path("linked");
    std::os::unix::fs::symlink(home.join("bin/rasterkern"), &link)?;
    let bare = |program: &Path| sh.cmd(program).env_clear().env("PATH", "/usr/bin:/bin");
    adds(scratch, bare(&link))?;
    execute(bare(&home.join("bin/rasterkern-test")).args(["--quiet", "grid::"]))
}

fn from_git(scratch: &Scratch) -> Result<()> {
    let url = format!("file://{}", scratch.path("clone").display());
    let install = scratch.cargo("install --quiet --locked --root git --git");
    // This route alone compiles the kernels from nothing, as every user's first build does.
    execute(install.args([&url, "rasterkern", HASTE]).env_remove("RASTERKERN_PTX_TARGET_DIR"))?;
    adds(scratch, scratch.project.sh.cmd(scratch.path("git/bin/rasterkern")))
}

fn with_pip(scratch: &Scratch) -> Result<()> {
    let url = format!("git+file://{}", scratch.path("clone").display());
    let build = |pip| scratch.building(pip).env("MATURIN_PEP517_ARGS", HASTE);
    python::works_alone(scratch.project, url.as_ref(), build)
}

fn from_crates(scratch: &Scratch) -> Result<()> {
    let sh = &scratch.project.sh;
    let package = "package --quiet --no-verify --manifest-path clone/Cargo.toml";
    let names = ["kernels-gpu", "ptx-build", "rasterkern"];
    execute(scratch.cargo(package).args(names.map(|name| format!("--package={name}"))))?;
    for name in names {
        execute(cmd!(sh, "tar --extract --file target/package/{name}-{VERSION}.crate"))?;
    }
    // The patches stand in for a registry that has the other two.
    let install = format!(
        "install --quiet --locked --root crates --path rasterkern-{VERSION} \
         --config patch.crates-io.kernels-gpu.path='kernels-gpu-{VERSION}' \
         --config patch.crates-io.ptx-build.path='ptx-build-{VERSION}'"
    );
    execute(scratch.cargo(&install).args([HASTE, SAME_PROFILE]).envs([NO_TOOLKIT]))?;
    adds(scratch, sh.cmd(scratch.path("crates/bin/rasterkern")))
}

fn as_dependency(scratch: &Scratch) -> Result<()> {
    let sh = &scratch.project.sh;
    let manual = sh.read_file("clone/docs/install.md")?;
    let program = tutorial::listings(&manual).find(|(language, _)| *language == "rust");
    execute(scratch.cargo("new --quiet --vcs none user"))?;
    sh.write_file("user/src/main.rs", program.unwrap_or_default().1)?;
    // The same versions as everywhere else, which are compiled already.
    sh.copy_file("clone/Cargo.lock", "user")?;
    execute(scratch.cargo("add --quiet --manifest-path user/Cargo.toml --path clone/host"))?;
    let run = scratch.cargo("run --quiet --release --manifest-path user/Cargo.toml");
    execute(run.args([SAME_PROFILE, "--", TILE, "sum.bil"]).envs([NO_TOOLKIT]))?;
    check_sum(scratch, |bytes| f32::from_le_bytes(bytes).into())
}

/// The kernels' own cargo needs nothing that `Cargo.lock` does not list.
fn offline(scratch: &Scratch) -> Result<()> {
    let (sh, home) = (&scratch.project.sh, scratch.path("offline"));
    let vendor =
        scratch.cargo("vendor --locked --respect-source-config --manifest-path clone/Cargo.toml");
    sh.write_file(
        home.join("config.toml"),
        vendor.arg(home.join("crates")).ignore_stderr().read()?,
    )?;
    let mut check = scratch
        .project
        .gpu_crate(scratch.path("clone/kernels-gpu"))?
        .cargo(&["rustc", "--offline"])?;
    check.arg("--emit=metadata").env("CARGO_HOME", home);
    execute(check)
}

fn adds(scratch: &Scratch, rasterkern: Cmd) -> Result<()> {
    execute(rasterkern.args(["add", TILE, "1000", "--format", "EHdr", "-o", "sum.bil"]))?;
    check_sum(scratch, |bytes| i32::from_le_bytes(bytes).into())
}

/// Checks `sum.bil`, which is nothing but cells, and removes it with its sidecars.
fn check_sum(scratch: &Scratch, decode: fn([u8; 4]) -> f64) -> Result<()> {
    let sh = &scratch.project.sh;
    let bytes = sh.read_binary_file("sum.bil")?;
    for file in sh.read_dir(".")?.iter().filter(|file| file.file_prefix() == Some("sum".as_ref())) {
        sh.remove_path(file)?;
    }
    let sums = bytes.as_chunks().0.iter().copied().map(decode);
    ensure!(sums.eq(heights().map(|height| f64::from(height) + 1000.0)), "the sum is wrong");
    Ok(())
}
