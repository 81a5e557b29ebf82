//! What the library and each of its layers must do without.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use super::{Steps, build};
use crate::project::{Project, execute};

/// The folders of `host/src`, each of which may use only those before it. The first two use each other.
const LAYERS: [&str; 8] = ["device", "grid", "ops", "arrays", "picture", "files", "jobs", "cli"];
/// Text that code may have only in one folder, and in the binary.
const CONFINED: [(&str, &str); 12] = [
    ("cust::", "device"),
    ("gdal::", "files"),
    ("gdal_sys::", "files"),
    ("clap::", "cli"),
    ("print!", "bin"),
    ("println!", "bin"),
    ("stderr()", "cli"),
    ("process::exit", "bin"),
    ("_exit(", "bin"),
    ("signal_hook", "cli"),
    ("mallopt", "bin"),
    (" --", "cli"),
];

pub(super) fn run(project: &Project, steps: &mut Steps) {
    steps.run("The layers", || layers(project));
    steps.run("A shared library's symbols", || shared_library(project));
    steps.run("No default features", || no_default_features(project));
}

fn sources(project: &Project, folder: &Path) -> Result<Vec<PathBuf>> {
    let within =
        |path: PathBuf| if path.is_dir() { sources(project, &path) } else { Ok(vec![path]) };
    Ok(project.sh.read_dir(folder)?.into_iter().map(within).collect::<Result<Vec<_>>>()?.concat())
}

fn layers(project: &Project) -> Result<()> {
    for (index, layer) in LAYERS.into_iter().enumerate() {
        let later = LAYERS[(index + 1).max(2)..].iter().map(|it| format!("crate::{it}"));
        let others =
            CONFINED.iter().filter(|(_, home)| *home != layer).map(|(text, _)| text.to_string());
        let forbidden = Vec::from_iter(later.chain(others));
        for file in sources(project, &project.root.join("host/src").join(layer))? {
            let code = project.sh.read_file(&file)?.replace("gdalinfo --", "");
            for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let found = forbidden.iter().find(|text| line.contains(*text));
                ensure!(found.is_none(), "{} must not have `{}`", file.display(), line.trim());
            }
        }
    }
    Ok(())
}

/// Our stand-ins for the driver's functions are neither offered to other libraries nor taken from them.
fn shared_library(project: &Project) -> Result<()> {
    let library = build(project)?.path("shared_library")?;
    let symbols = cmd!(project.sh, "nm --dynamic --format=just-symbols {library}").read()?;
    ensure!(symbols.lines().any(|name| name == "has_gpu"), "the library lacks its own function");
    let is_drivers =
        |name: &&str| name.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase));
    let visible = Vec::from_iter(symbols.lines().filter(is_drivers));
    ensure!(visible.is_empty(), "the dynamic linker sees {visible:?}");
    Ok(())
}

/// The library builds, and depends on nothing of the files' or the binary's.
fn no_default_features(project: &Project) -> Result<()> {
    let (sh, bare) = (&project.sh, ["--package", "rasterkern", "--no-default-features"]);
    let crates = cmd!(sh, "cargo tree --edges normal,build --prefix none {bare...}").read()?;
    let is_unwanted =
        |line: &&str| ["gdal", "clap", "x11", "minifb"].iter().any(|it| line.starts_with(it));
    let unwanted = Vec::from_iter(crates.lines().filter(is_unwanted));
    ensure!(unwanted.is_empty(), "it depends on {unwanted:?}");
    execute(cmd!(sh, "cargo clippy --quiet --lib {bare...} -- -D warnings"))?;

    let examples =
        "--example shared_library --example unoptimised --config profile.dev.opt-level=0";
    let built = project.build(&format!("{examples} {}", bare.join(" ")))?;
    let (library, program) = (built.path("shared_library")?, built.path("unoptimised")?);
    execute(cmd!(sh, "{program}"))?;
    let linked = cmd!(sh, "ldd {library}").read()?;
    ensure!(!linked.contains("gdal") && !linked.contains("X11"), "it links\n{linked}");
    Ok(())
}
