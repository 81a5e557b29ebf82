//! `cargo xtask setup`: finds what the build and the tests need, or installs it.

mod installers;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::cmd;

use self::installers::{Package, conda, confirm_and_run, system};
use crate::flags;
use crate::project::{Project, cache};

/// The minor versions of GDAL 3 for which gdal-sys has bindings. Later ones keep that interface.
const GDAL_MINORS: RangeInclusive<u32> = 4..=12;
const GDAL: [Package; 2] = [
    Package { apt: "libgdal-dev", dnf: "gdal-devel" },
    Package { apt: "pkg-config", dnf: "pkgconf-pkg-config" },
];
const CONDA_GDAL: [&str; 4] =
    ["libgdal-core>=3.9", "libgdal-netcdf", "libgdal-jp2openjpeg", "pkg-config"];

/// Programs without which some test is skipped, and the packages that hold them.
const TEST_PROGRAMS: [(&str, Package); 8] = [
    ("gdaldem", Package { apt: "gdal-bin", dnf: "gdal" }),
    ("gdal_calc.py", Package { apt: "python3-gdal", dnf: "gdal-python-tools" }),
    ("Xvfb", Package { apt: "xvfb", dnf: "xorg-x11-server-Xvfb" }),
    ("xauth", Package { apt: "xauth", dnf: "xorg-x11-xauth" }),
    ("xdotool", Package { apt: "xdotool", dnf: "xdotool" }),
    ("import", Package { apt: "imagemagick", dnf: "ImageMagick" }),
    ("xz", Package { apt: "xz-utils", dnf: "xz" }),
    ("git", Package { apt: "git", dnf: "git" }),
];
const PYTHON: Package = Package { apt: "python3-venv", dnf: "python3" };
const MATURIN: &str = "maturin==1.17.1";
/// The linters, the wheel that holds ptxas, a second reader of TIFF, and all that pytest uses on a CPU.
const WHEELS: [&str; 13] = [
    "ruff==0.17.8",
    "mypy==2.5.0",
    "nvidia-cuda-nvcc==13.0.88",
    "tifffile==2026.3.3",
    "imagecodecs==2026.3.6",
    "pytest==9.2.0",
    "numpy>=2.1,<2.5",
    "xarray==2026.9.0",
    "rioxarray==0.19.0",
    "affine==3.0.1",
    "netCDF4==1.7.6",
    "zarr==3.1.6",
    "dask[array,distributed]==2026.11.0",
];

pub fn run(project: &Project, flags: flags::Setup) -> Result<()> {
    for_host(project)?;
    if flags.all {
        test_programs(project)?;
        python_tools(project)?;
    }
    eprintln!("Everything is installed.");
    Ok(())
}

/// Makes sure that the kernels can be compiled to PTX.
pub fn for_kernels(project: &Project) -> Result<()> {
    let Err(missing) = ptx_build::rust_src() else { return Ok(()) };
    let version = ptx_build::rust_version()?;
    let prefix = cache()?.join(format!("rust-src-{version}"));
    // rustup would have fetched it with the toolchain if it could, so conda-forge comes first.
    let install = conda(project, &prefix, &["--no-deps", &format!("rust-src={version}")]);
    let rustup =
        || project.find("rustup").map(|_| cmd!(project.sh, "rustup component add rust-src"));
    let Some(install) = install.or_else(rustup) else { bail!(missing) };
    confirm_and_run("Rust's library source", vec![install])?;
    Ok(ptx_build::rust_src().map(drop)?)
}

/// Makes sure that everything can be built.
pub fn for_host(project: &Project) -> Result<()> {
    for_kernels(project)?;
    let chosen_by_user = ["GDAL_HOME", "GDAL_LIB_DIR"].map(|name| project.sh.var_os(name));
    if chosen_by_user.iter().any(Option::is_some) {
        return Ok(());
    }
    find_or_install_gdal(project)?;
    choose_bindings(project);
    Ok(())
}

/// Builds against a release of GDAL from conda-forge, or against the `newest` that has netCDF.
pub fn other_gdal(project: &Project, version: &str) -> Result<()> {
    let is_number = version.split('.').all(|part| part.parse::<u32>().is_ok());
    ensure!(is_number || version == "newest", "--gdal takes a version such as 3.9, or newest");
    for_kernels(project)?;
    let prefix = cache()?.join(format!("gdal-{version}"));
    if !prefix.join("lib/libgdal.so").exists() {
        // Before 3.9, one package held it all.
        let whole = format!("libgdal={version}");
        let packages = if is_number { &[whole.as_str(), "pkg-config"][..] } else { &CONDA_GDAL };
        let install =
            conda(project, &prefix, packages).context("--gdal needs micromamba, mamba or conda")?;
        confirm_and_run("GDAL", vec![install])?;
    }
    use_gdal_in(project, &prefix)?;
    choose_bindings(project);
    eprintln!("Using GDAL {}", gdal_version(project).unwrap_or_default());
    Ok(())
}

fn choose_bindings(project: &Project) {
    if gdal_minor(project).is_some_and(|minor| minor > *GDAL_MINORS.end()) {
        project.sh.set_var("GDAL_VERSION", format!("3.{}.0", GDAL_MINORS.end()));
    }
}

fn find_or_install_gdal(project: &Project) -> Result<()> {
    if has_gdal(project) {
        return Ok(());
    }
    let prefix = cache()?.join("gdal");
    let installed = prefix.join("lib/libgdal.so").exists();
    if !installed
        && gdal_version(project).is_none()
        && let Some(commands) = system(project, &GDAL)
    {
        match confirm_and_run("GDAL", commands) {
            Ok(()) if has_gdal(project) => return Ok(()),
            Ok(()) => eprintln!("The system's GDAL does not suit."),
            Err(error) => eprintln!("{error:#}"),
        }
    }
    if !installed {
        let Some(install) = conda(project, &prefix, &CONDA_GDAL) else { bail!(gdal_remedy()) };
        confirm_and_run("GDAL", vec![install])?;
    }
    use_gdal_in(project, &prefix)?;
    ensure!(has_gdal(project), "the GDAL in {} is damaged; remove it", prefix.display());
    Ok(())
}

/// A tool that `setup --all` installs, or else one on the `PATH`.
pub fn tool(project: &Project, name: &str) -> Option<PathBuf> {
    let installed = cache().ok().map(|cache| cache.join("tools/bin").join(name));
    installed.filter(|path| path.is_file()).or_else(|| project.find(name))
}

/// Lets tests find those tools, after all others.
pub fn show_tools(project: &Project) -> Result<()> {
    project.sh.set_var("PATH", project.appended("PATH", cache()?.join("tools/bin"))?);
    Ok(())
}

fn gdal_remedy() -> String {
    let oldest = GDAL_MINORS.start();
    format!(
        "GDAL 3.{oldest} or later is needed, and cannot be installed from here. Run one of\n  \
         sudo apt-get install libgdal-dev pkg-config\n  \
         sudo dnf install gdal-devel pkgconf-pkg-config\n\
         or install micromamba, mamba or conda, with which this command needs no root."
    )
}

fn gdal_version(project: &Project) -> Option<String> {
    let pkg_config = project.find("pkg-config")?;
    cmd!(project.sh, "{pkg_config} --modversion gdal").ignore_stderr().read().ok()
}

fn gdal_minor(project: &Project) -> Option<u32> {
    gdal_version(project)?.strip_prefix("3.")?.split('.').next()?.parse().ok()
}

fn has_gdal(project: &Project) -> bool {
    gdal_minor(project).is_some_and(|minor| minor >= *GDAL_MINORS.start())
}

/// Builds against the GDAL in `prefix`, and has the programs find it there when they run.
fn use_gdal_in(project: &Project, prefix: &Path) -> Result<()> {
    let (sh, lib) = (&project.sh, prefix.join("lib"));
    sh.set_var("PATH", project.prepended("PATH", prefix.join("bin"))?);
    sh.set_var("PKG_CONFIG_PATH", project.prepended("PKG_CONFIG_PATH", lib.join("pkgconfig"))?);
    // conda-forge's PROJ does not find its own database.
    let proj_data = prefix.join("share/proj");
    if sh.var_os("PROJ_DATA").is_none_or(|set| set != proj_data) {
        eprintln!("To run rasterkern by itself: export PROJ_DATA={}", proj_data.display());
    }
    sh.set_var("PROJ_DATA", proj_data);
    let rpath = format!("-Clink-arg=-Wl,-rpath,{}", lib.display());
    let own = sh.var("RUSTFLAGS").unwrap_or_default();
    let flags: Vec<&str> = own.split_whitespace().chain([rpath.as_str()]).collect();
    sh.set_var("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(())
}

fn test_programs(project: &Project) -> Result<()> {
    let missing = TEST_PROGRAMS.iter().filter(|(program, _)| project.find(program).is_none());
    let (mut programs, mut packages): (Vec<&str>, Vec<Package>) = missing.copied().unzip();
    if cmd!(project.sh, "python3 -c 'import ensurepip'").ignore_stderr().quiet().run().is_err() {
        programs.push("Python's venv");
        packages.push(PYTHON);
    }
    if packages.is_empty() {
        return Ok(());
    }
    let programs = programs.join(", ");
    let Some(commands) = system(project, &packages) else {
        let names: Vec<_> = packages.iter().map(|package| package.apt).collect();
        bail!(
            "the tests use {programs}; as root, run `apt-get install {}` or its like",
            names.join(" ")
        );
    };
    confirm_and_run(&programs, commands)
}

/// Makes sure of maturin, and returns it.
pub fn maturin(project: &Project) -> Result<PathBuf> {
    Ok(pip_install(project, "maturin", &[MATURIN])?.join("maturin"))
}

/// Makes sure of the tools from PyPI that the tests and lints use.
pub fn python_tools(project: &Project) -> Result<()> {
    let (sh, bin) = (&project.sh, pip_install(project, "the Python tools", &WHEELS)?);
    let (python, question) =
        (bin.join("python"), "import sysconfig; print(sysconfig.get_path('platlib'))");
    let packages = PathBuf::from(cmd!(sh, "{python} -c {question}").read()?);
    if !bin.join("ptxas").exists() {
        std::os::unix::fs::symlink(packages.join("nvidia/cu13/bin/ptxas"), bin.join("ptxas"))?;
    }
    Ok(())
}

/// Installs into our virtual environment what it has not been given yet, and returns its `bin`.
fn pip_install(project: &Project, what: &str, wheels: &[&str]) -> Result<PathBuf> {
    let (sh, venv) = (&project.sh, cache()?.join("tools"));
    let (pip, record) = (venv.join("bin/pip"), venv.join("installed"));
    let installed = sh.read_file(&record).unwrap_or_default();
    if !wheels.iter().all(|wheel| installed.lines().any(|line| line == *wheel)) {
        let commands =
            vec![cmd!(sh, "python3 -m venv {venv}"), cmd!(sh, "{pip} install --quiet {wheels...}")];
        confirm_and_run(what, commands)?;
        sh.write_file(record, installed + &wheels.join("\n") + "\n")?;
    }
    Ok(venv.join("bin"))
}
