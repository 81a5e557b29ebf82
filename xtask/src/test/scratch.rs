//! A place outside the checkout, where nothing of its configuration applies.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, TempDir, cmd};

use crate::project::Project;

/// Optimising the same code once more would take minutes, and show nothing of how it is installed.
pub(super) const HASTE: &str = "--config=profile.release.package.rasterkern.opt-level=0";

/// Without the workspace's profile, every dependency would be compiled again.
pub(super) const SAME_PROFILE: &str = "--config=profile.release.strip=true";

/// A temporary folder that holds a git repository of the working tree, and a target folder.
pub(super) struct Scratch<'a> {
    pub project: &'a Project,
    folder: TempDir,
}

impl<'a> Scratch<'a> {
    pub fn new(project: &'a Project) -> Result<Self> {
        let sh = &project.sh;
        let scratch = Self { project, folder: sh.create_temp_dir()? };

        // Builds outside start from the checkout's compiled dependencies. They cannot share its
        // target folder, where cargo would mistake one copy of the workspace for the other.
        let (built, target) =
            (project.target.join("release"), sh.create_dir(scratch.path("target"))?);
        cmd!(sh, "cp --archive --reflink=auto {built} {target}").quiet().run()?;

        // Every command but `cargo install` reads this.
        sh.write_file(scratch.path(".cargo/config.toml"), HASTE.trim_start_matches("--config="))?;

        let clone = sh.create_dir(scratch.path("clone"))?;
        let files = cmd!(sh, "git ls-files -z --cached --others --exclude-standard").read()?;
        let files = files.split_terminator('\0').filter(|file| sh.path_exists(file));
        let copy = cmd!(sh, "cp --no-dereference --parents --target-directory {clone}");
        copy.args(files).quiet().run()?;
        let git =
            || cmd!(sh, "git -C {clone} -c user.name=xtask -c user.email=xtask@invalid").quiet();
        git().args(["init", "--quiet", "--initial-branch=main"]).run()?;
        git().args(["add", "--all"]).run()?;
        git()
            .args(["commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=Copy"])
            .run()?;
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Cargo, as somebody without the checkout has it.
    pub fn cargo(&self, arguments: &str) -> Cmd<'a> {
        self.building(self.project.sh.cmd("cargo").args(arguments.split(' ')))
    }

    /// Has a command that runs cargo build here.
    pub fn building(&self, command: Cmd<'a>) -> Cmd<'a> {
        let command = command.env("CARGO_TARGET_DIR", self.path("target"));
        command.env("RASTERKERN_PTX_TARGET_DIR", self.path("clone/target/ptx"))
    }
}
