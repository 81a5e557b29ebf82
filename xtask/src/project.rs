//! The checkout: where things are in it, and how to build them.

use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ptx_build::GpuCrate;
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

pub struct Project {
    /// A shell in `root`. Set-up leaves what the build needs in its environment.
    pub sh: Shell,
    pub root: PathBuf,
    pub target: PathBuf,
}

/// The folders of the crates that are compiled to PTX.
pub const BUILT_IN: &str = "kernels-gpu";
pub const WORKSHOP: &str = "workshop/kernels";
pub const PROBES: &str = "tests/probes";
pub const BARRIER_PROBE: &str = "tests/barrier";

/// The programs and libraries that a build made.
pub struct Built(Vec<Value>);

impl Built {
    /// The program, or the shared library, of the target with this name.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let named = self.0.iter().filter(|message| message["target"]["name"] == name);
        let mut files = named.filter_map(|message| {
            let library = message["filenames"][0].as_str().filter(|file| file.ends_with(".so"));
            message["executable"].as_str().or(library)
        });
        files.next().map(PathBuf::from).with_context(|| format!("cargo built no `{name}`"))
    }
}

impl Project {
    pub fn open() -> Result<Self> {
        let xtask = env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let root = Path::new(&xtask).parent().context("xtask is outside a checkout")?.to_owned();
        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).context("xtask is outside a target folder")?;
        let sh = Shell::new()?;
        sh.change_dir(&root);
        // Tests and benchmarks run in other folders than the one that a relative path starts from.
        if let Some(data) = env::var_os("RASTERKERN_TEST_DATA").filter(|data| !data.is_empty()) {
            sh.set_var("RASTERKERN_TEST_DATA", std::path::absolute(data)?);
        }
        Ok(Self { sh, root, target: target.to_owned() })
    }

    /// The same checkout, with a fresh environment and a folder of its own within `target`.
    pub fn apart(name: &str) -> Result<Self> {
        let project = Self::open()?;
        let target = project.target.join(name);
        project.sh.set_var("CARGO_TARGET_DIR", &target);
        Ok(Self { target, ..project })
    }

    /// Runs `cargo build` with these arguments.
    pub fn build(&self, arguments: &str) -> Result<Built> {
        let cargo = cmd!(self.sh, "cargo build --message-format=json-render-diagnostics");
        let mut cargo = Command::from(cargo.args(arguments.split(' ')));
        let mut child = cargo.stdout(Stdio::piped()).spawn().context("cannot start cargo")?;
        let lines = BufReader::new(child.stdout.take().context("cargo has no output")?).lines();
        let messages = lines.map_while(Result::ok).flat_map(|line| serde_json::from_str(&line));
        let built = Built(messages.collect());
        ensure!(child.wait()?.success(), "the build failed; cargo says why above");
        Ok(built)
    }

    pub fn gpu_crate(&self, folder: impl AsRef<Path>) -> Result<GpuCrate> {
        Ok(GpuCrate::new(&self.root.join(folder), &ptx_build::target_dir(&self.target))?)
    }

    /// Compiles a crate for the GPU, and returns the path of its PTX.
    pub fn ptx(&self, folder: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(self.gpu_crate(folder)?.compile()?.ptx)
    }

    /// Builds the emulated driver, and returns a folder in which it is `libcuda.so.1`.
    pub fn emulator(&self) -> Result<PathBuf> {
        let library = self.build("--package emulator")?.path("emulator")?;
        let folder = self.sh.create_dir(self.target.join("emulator"))?;
        let link = folder.join("libcuda.so.1");
        // It may dangle, if the checkout has moved.
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(library, link)?;
        Ok(folder)
    }

    /// Makes `command` find the emulated driver in place of any real one.
    pub fn emulated<'a>(&self, command: Cmd<'a>) -> Result<Cmd<'a>> {
        Ok(command.env("LD_LIBRARY_PATH", self.prepended("LD_LIBRARY_PATH", self.emulator()?)?))
    }

    /// The value of a search path such as `PATH`, with `folder` put first.
    pub fn prepended(&self, variable: &str, folder: PathBuf) -> Result<OsString> {
        Ok(env::join_paths([folder].into_iter().chain(self.folders(variable)))?)
    }

    /// The same, with `folder` last.
    pub fn appended(&self, variable: &str, folder: PathBuf) -> Result<OsString> {
        Ok(env::join_paths(self.folders(variable).into_iter().chain([folder]))?)
    }

    /// The program of this name on the `PATH`.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let mut candidates = self.folders("PATH").into_iter().map(|folder| folder.join(program));
        candidates.find(|path| path.is_file())
    }

    fn folders(&self, variable: &str) -> Vec<PathBuf> {
        let value = self.sh.var_os(variable).unwrap_or_default();
        env::split_paths(&value).filter(|folder| !folder.as_os_str().is_empty()).collect()
    }
}

/// Where set-up installs, and `dist` keeps its pack of GDAL.
pub fn cache() -> Result<PathBuf> {
    ptx_build::cache().context("there is no home folder to install into; set XDG_CACHE_HOME")
}

/// Runs a command on this terminal, without echoing it. A failure has explained itself.
pub fn execute(command: impl Into<Command>) -> Result<()> {
    let mut command = command.into();
    let program = PathBuf::from(command.get_program());
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let status = command.status().with_context(|| format!("cannot start {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
