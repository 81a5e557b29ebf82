//! The second cargo, which builds a crate for the GPU.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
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

/// What a build has made.
pub struct Compiled {
    /// Where the PTX is.
    pub ptx: PathBuf,
    /// What it is made from, but for the crates of a registry, which never change.
    pub(crate) sources: BTreeSet<PathBuf>,
}

impl GpuCrate {
    /// The one in `source`.
    pub fn new(source: &Path, target_dir: &Path) -> Result<Self, Error> {
        let found = source.join("Cargo.toml").metadata().and_then(|_| source.canonicalize());
        let source =
            found.map_err(cannot(format_args!("find a package in {}", source.display())))?;
        Ok(Self { source, features: None, target_dir: target_dir.into() })
    }

    /// Prints the compiler's messages.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let [ptx, ir] = ["ptx", "ll"].map(|extension| self.file(extension));
        let mut cargo = self.cargo(&[
            "rustc",
            "--crate-type=staticlib",
            "--message-format=json-render-diagnostics",
        ])?;
        cargo
            .arg(format!("--emit=asm={}", ptx.display()))
            .arg(format!("--emit=llvm-ir={}", ir.display()));
        let output = cargo.stderr(Stdio::inherit()).output().map_err(cannot("start cargo"))?;
        if !output.status.success() {
            let unknown =
                Error("The kernels do not compile for the GPU; rustc says why above.".into());
            return Err(self.locate_pitfalls().unwrap_or(unknown));
        }
        if let Some(somewhere) = pitfalls::in_ir(&read(&ir)?) {
            return Err(self.locate_pitfalls().unwrap_or(somewhere));
        }
        pitfalls::in_ptx(&read(&ptx)?).map_or(Ok(()), Err)?;
        Ok(Compiled { ptx, sources: self.sources(&String::from_utf8_lossy(&output.stdout))? })
    }

    /// Compiles it once more: with line numbers, which optimising would lose, and not as far as the stage
    /// at which LLVM gives up.
    fn locate_pitfalls(&self) -> Option<Error> {
        let ir = self.file("lines.ll");
        let mut cargo = self.cargo(&["rustc", "--crate-type=rlib"]).ok()?;
        cargo.args([
            "-Cdebuginfo=line-tables-only",
            "-Cno-prepopulate-passes",
            &format!("--emit=llvm-ir={}", ir.display()),
        ]);
        cargo.output().ok().filter(|output| output.status.success())?;
        pitfalls::in_ir(&fs::read_to_string(ir).ok()?)
    }

    /// Beside the library that its `messages` name, cargo leaves a rule for `make` that lists every file.
    fn sources(&self, messages: &str) -> Result<BTreeSet<PathBuf>, Error> {
        let library = messages.rsplit_once(".a\"").and_then(|(path, _)| path.rsplit('/').next());
        let rule = read(
            &self.target_dir.join(format!("{TARGET}/release/{}.d", library.unwrap_or_default())),
        )?;
        let files = rule.split_once(": ").unwrap_or_default().1.replace("\\ ", "\0");
        let files = Vec::from_iter(
            files.split_whitespace().map(|file| PathBuf::from(file.replace('\0', " "))),
        );
        let nearest =
            |path: &Path, name| path.ancestors().map(|it| it.join(name)).find(|it| it.exists());
        let manifests = files.iter().filter_map(|file| nearest(file, "Cargo.toml"));
        Ok(manifests.chain(nearest(&self.source, "Cargo.lock")).chain(files.clone()).collect())
    }

    /// A cargo command that compiles it. Further arguments go to the compiler.
    pub fn cargo(&self, command: &[&str]) -> Result<Command, Error> {
        let sysroot = format!("--sysroot={}", sysroot(&self.target_dir)?.display());
        let features =
            self.features.iter().flat_map(|all| ["--no-default-features", "--features", all]);
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo
            .current_dir(&self.source)
            .args(command)
            .args(features)
            .args(["--quiet", "--lib", "--release", "--target", TARGET, "--target-dir"])
            .arg(&self.target_dir)
            .args(PROFILE.iter().flat_map(|setting| ["--config", setting]))
            // `kernel!` makes entries in this crate alone, so that its PTX has none of its dependencies'.
            .args(["--", "--cfg=kernel_entries"])
            // The GPU target's features are unstable. This unlocks them for the child alone.
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", [&RUSTFLAGS[..], &[&sysroot]].concat().join("\x1f"))
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        Ok(cargo)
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

fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(cannot(format_args!("read {}", path.display())))
}
