//! `cargo xtask kernel`: the workshop, as `docs/kernels.md` describes it.

mod package;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use self::flags::KernelCmd;
use crate::project::{BUILT_IN, Project, WORKSHOP, execute};
use crate::{ptxas, setup};

const TEMPLATE: &str = include_str!("../assets/kernel.rs");
/// Words that cannot name a module of the workshop.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let lib loop macro match mod move mut override \
    priv pub raw ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

mod flags {
    use std::path::PathBuf;

    xflags::xflags! {
        /// Write, run and inspect a kernel of your own.
        cmd kernel {
            /// Create a working kernel in the workshop, or with `--crate DIR` in a new package there.
            cmd new {
                required name: String
            }
            /// Run a workshop kernel on a raster, compare the GPU with the CPU, and time it.
            cmd run {
                required name: String
                required raster: PathBuf
                /// For a kernel with several inputs.
                repeated rasters: PathBuf
                /// Set one of its parameters, as NAME=VALUE.
                repeated --param setting: String
                /// Apply it so many times, each to the results of the last.
                optional --steps count: u64
                /// The band for each input, such as 4,3.
                optional --bands numbers: String
                /// Where the result goes, instead of target/workshop/NAME.tif.
                optional -o, --output file: PathBuf
                /// Time it on the raster repeated to this many cells a side.
                optional --repeat-to side: usize
                /// Use the emulated driver as the GPU, which checks bounds but not speed.
                optional --emulate
            }
            /// Show the PTX and resources of each kernel whose name starts with NAME, with `--crate DIR` in that package.
            cmd inspect {
                required name: String
            }
        }
    }
}

pub fn run(project: &Project, mut arguments: Vec<OsString>) -> Result<()> {
    // xflags would make a field of this name.
    let option = arguments.iter().position(|word| word == "--crate");
    let folder = option.map(|at| {
        arguments.drain(at..arguments.len().min(at + 2)).nth(1).context("--crate needs a folder")
    });
    let folder = folder.transpose()?.map(PathBuf::from);
    let flags = flags::Kernel::from_vec(arguments).unwrap_or_else(|error| error.exit());
    match flags.subcommand {
        KernelCmd::New(flags) => new(project, &flags.name, folder),
        KernelCmd::Run(flags) => {
            ensure!(
                folder.is_none(),
                "a package runs its own kernel: use `cargo run --release` there"
            );
            try_on_raster(project, flags)
        }
        KernelCmd::Inspect(flags) => inspect(project, &flags.name, folder),
    }
}

/// The source of the kernel `name`, from the checkout's root.
pub fn source(name: &str) -> PathBuf {
    [WORKSHOP, "src", &format!("{name}.rs")].iter().collect()
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'))
        && !name.contains("__");
    ensure!(is_plain, "`{name}` cannot name a kernel; use snake case, as in `my_slope2`");
    ensure!(
        RESERVED.split(' ').all(|word| word != name),
        "`{name}` is reserved; pick another name"
    );
    Ok(())
}

fn new(project: &Project, name: &str, package: Option<PathBuf>) -> Result<()> {
    check_name(name)?;
    let kernel = TEMPLATE.replace("NAME", name);
    if let Some(folder) = package {
        return package::create(project, name, &kernel, &folder);
    }
    let (sh, file, list) = (&project.sh, source(name), source("lib"));
    ensure!(!sh.path_exists(&file), "{} exists; edit it, or pick another name", file.display());
    sh.write_file(&file, kernel)?;
    sh.write_file(&list, with_module(&sh.read_file(&list)?, name))?;
    println!("Created {}. Edit it, then run", file.display());
    println!("  cargo xtask kernel run {name} RASTER");
    Ok(())
}

/// The crate's root, with one more module in the sorted list that ends it.
fn with_module(root: &str, name: &str) -> String {
    let module = |line: &str| Some(line.strip_prefix("pub mod ")?.strip_suffix(';')?.to_owned());
    let mut names: Vec<String> = root.lines().filter_map(module).chain([name.into()]).collect();
    names.sort();
    names.dedup();
    let head = root.lines().filter(|line| module(line).is_none()).map(|line| format!("{line}\n"));
    head.chain(names.iter().map(|name| format!("pub mod {name};\n"))).collect()
}

fn try_on_raster(project: &Project, flags: flags::Run) -> Result<()> {
    let flags::Run { name, raster, rasters, param, steps, bands, output, repeat_to, emulate } =
        flags;
    check_name(&name)?;
    ensure!(
        project.sh.path_exists(source(&name)),
        "the workshop has no kernel `{name}`; `cargo xtask kernel new {name}` creates it"
    );
    setup::for_host(project)?;
    // The build would do this too, but would bury rustc's errors in a build script's.
    project.ptx(WORKSHOP)?;
    let workshop = project.build("--release --package workshop")?.path("workshop")?;

    let output = match output {
        Some(output) => output,
        None => project.sh.create_dir(project.target.join("workshop"))?.join(format!("{name}.tif")),
    };
    // The raster's name may be one that only GDAL understands, so it is passed on as it is.
    let _callers_folder = project.sh.push_dir(std::env::current_dir()?);
    let options = (param.iter().map(|setting| format!("--param={setting}")))
        .chain(steps.map(|count| format!("--steps={count}")))
        .chain(bands.map(|numbers| format!("--bands={numbers}")))
        .chain(repeat_to.map(|side| format!("--repeat-to={side}")));
    let workshop =
        cmd!(project.sh, "{workshop} {name} {raster} {rasters...} --output {output} {options...}");
    execute(if emulate { project.emulated(workshop)? } else { workshop })
}

fn inspect(project: &Project, prefix: &str, package: Option<PathBuf>) -> Result<()> {
    setup::for_kernels(project)?;
    let (mut known, mut text) = (Vec::new(), String::new());
    let package = package.map(std::path::absolute).transpose()?;
    for source in package.map_or(vec![WORKSHOP.into(), BUILT_IN.into()], |folder| vec![folder]) {
        let path = project.ptx(source)?;
        let ptx = project.sh.read_file(&path)?;
        let mut entries = ptxas::entries(&ptx);
        known.extend(entries.keys().map(|name| name.to_string()));
        let is_exact = entries.contains_key(prefix);
        entries.retain(|name, _| if is_exact { *name == prefix } else { name.starts_with(prefix) });
        if entries.is_empty() {
            continue;
        }
        text.extend(entries.values().flat_map(|entry| [entry, "\n"]));
        text += &resources(project, &path, &Vec::from_iter(entries.into_keys()))?;
        if is_exact {
            break;
        }
    }
    ensure!(
        !text.is_empty(),
        "no kernel's name starts with `{prefix}`; there are {}",
        known.join(", ")
    );
    // A reader such as `head` may leave early.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}

/// A table of what each of the entries `names` takes.
fn resources(project: &Project, ptx: &Path, names: &[&str]) -> Result<String> {
    let Some(assembler) = setup::tool(project, "ptxas") else {
        return Ok(
            "Registers and spills need ptxas, which `cargo xtask setup --all` installs.\n".into()
        );
    };
    let width = names.iter().map(|name| name.len()).max().unwrap_or(0).max("Kernel".len());
    let mut table =
        format!("{:width$}  GPU    Registers  Static shared  Stack  Spilled\n", "Kernel");
    for generation in ptxas::GENERATIONS {
        for (name, used) in ptxas::assemble(&project.sh, &assembler, ptx, generation, names)? {
            let ptxas::Resources { registers, shared_bytes, stack_bytes, spilled_bytes } = used;
            table += &format!(
                "{name:width$}  {generation}  {registers:9}  {shared_bytes:11} B  {stack_bytes:3} B  \
                 {spilled_bytes:5} B\n"
            );
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_identifiers() {
        for name in ["slope", "my_slope2"] {
            assert!(check_name(name).is_ok(), "{name}");
        }
        for name in ["", "2d", "Slope", "my-slope", "../up", "é", "lib", "type", "while"] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn modules_stay_sorted() {
        let root = "//! Kernels.\n\npub mod a;\npub mod c;\n";
        assert_eq!(with_module(root, "b"), "//! Kernels.\n\npub mod a;\npub mod b;\npub mod c;\n");
        assert_eq!(with_module(root, "c"), root);
    }
}
