//! The second cargo, which builds a crate for the GPU.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::sysroot::{RUSTFLAGS, sysroot};
use crate::{Error, TARGET, cannot, pitfalls};

/// Fat LTO puts `core` and every dependency into the one PTX file, so no linker is needed.
const PROFILE: [&str; 7] = [
    "profile.release.opt-level=3",
    "profile.release.lto='fat'",
    "profile.release.codegen-units=1",
    "profile.release.debug=false",
    "profile.release.strip=false",
    "profile.release.debug-assertions=false",
    "profile.release.overflow-checks=false",
];

/// Where GPU code is built, for a project whose own `target` this is.
pub fn target_dir(target: &Path) -> PathBuf {
    env::var_os("RASTERKERN_PTX_TARGET_DIR").map_or_else(|| target.join("ptx"), PathBuf::from)
}

/// A package whose library is for the GPU.
pub struct GpuCrate {
    pub(crate) source: PathBuf,
    /// In place of its default ones, with commas between them.
    pub(crate) features: Option<String>,
    target_dir: PathBuf,
}

impl GpuCrate {
    /// The one in `source`.
    pub fn new(source: &Path, target_dir: &Path) -> Result<Self, Error> {
        let found = source.join("Cargo.toml").metadata().and_then(|_| source.canonicalize());
        let source =
            found.map_err(cannot(format_args!("find a package in {}", source.display())))?;
        Ok(Self { source, features: None, target_dir: target_dir.into() })
    }

    /// Returns the path of the PTX.
    pub fn compile(&self) -> Result<PathBuf, Error> {
        let [ptx, ir] = ["ptx", "ll"].map(|extension| self.file(extension));
        let mut cargo = self.cargo(&["rustc", "--crate-type=staticlib"])?;
        cargo
            .arg(format!("--emit=asm={}", ptx.display()))
            .arg(format!("--emit=llvm-ir={}", ir.display()));
        if !cargo.status().map_err(cannot("start cargo"))?.success() {
            let unknown =
                Error("The kernels do not compile for the GPU; rustc says why above.".into());
            return Err(self.locate_pitfalls().unwrap_or(unknown));
        }
        let read = |path: &Path| {
            fs::read_to_string(path).map_err(cannot(format_args!("read {}", path.display())))
        };
        match pitfalls::in_ir(&read(&ir)?) {
            Some(somewhere) => Err(self.locate_pitfalls().unwrap_or(somewhere)),
            None => pitfalls::in_ptx(&read(&ptx)?).map_or(Ok(ptx), Err),
        }
    }

    /// Compiles it once more: with line numbers, and not as far as the stage at which LLVM gives up.
    fn locate_pitfalls(&self) -> Option<Error> {
        let ir = self.file("lines.ll");
        let mut cargo = self.cargo(&["rustc", "--crate-type=rlib"]).ok()?;
        cargo.args(["-Cdebuginfo=line-tables-only", &format!("--emit=llvm-ir={}", ir.display())]);
        cargo.output().ok().filter(|output| output.status.success())?;
        pitfalls::in_ir(&fs::read_to_string(ir).ok()?)
    }

    /// What its PTX is made from, but for the crates of a registry, which never change.
    pub(crate) fn sources(&self) -> Result<Vec<PathBuf>, Error> {
        let mut tree = self.command(&["tree", "--edges=normal", "--prefix=none", "--no-dedupe"]);
        let tree = tree.output().map_err(cannot("start cargo"))?;
        if !tree.status.success() {
            return Err(Error(String::from_utf8_lossy(&tree.stderr).into()));
        }
        let tree = String::from_utf8_lossy(&tree.stdout);
        let folders =
            tree.lines().filter_map(|line| line.get(line.find(" (/")? + 2..)?.strip_suffix(')'));
        let files =
            folders.flat_map(|folder| ["src", "Cargo.toml"].map(|it| Path::new(folder).join(it)));
        let lock = self.source.ancestors().map(|it| it.join("Cargo.lock")).find(|it| it.exists());
        Ok(files.chain(lock).collect())
    }

    /// A cargo command that compiles it. Further arguments go to the compiler.
    pub fn cargo(&self, command: &[&str]) -> Result<Command, Error> {
        let sysroot = format!("--sysroot={}", sysroot(&self.target_dir)?.display());
        let mut cargo = self.command(command);
        cargo
            .args(["--lib", "--release", "--target-dir"])
            .arg(&self.target_dir)
            .args(PROFILE.iter().flat_map(|setting| ["--config", setting]))
            // `kernel!` makes entries in this crate alone, so that its PTX has none of its dependencies'.
            .args(["--", "--cfg=kernel_entries"])
            // The GPU target's features are unstable. This unlocks them for the child alone.
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", [&RUSTFLAGS[..], &[&sysroot]].concat().join("\x1f"));
        Ok(cargo)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.source).args(words).args(["--quiet", "--target", TARGET]);
        cargo.args(
            self.features.iter().flat_map(|all| ["--no-default-features", "--features", all]),
        );
        // The host's flags and wrapper are not for this build.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_ENCODED_RUSTFLAGS", "");
        cargo
    }

    /// A name that no other crate's build has.
    fn file(&self, extension: &str) -> PathBuf {
        let mut key = DefaultHasher::new();
        (&self.source, &self.features).hash(&mut key);
        let name = self.source.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|letter: char| !letter.is_alphanumeric(), "-");
        self.target_dir.join(format!("{name}-{:016x}.{extension}", key.finish()))
    }
}
