//! `cargo xtask dist`: an archive that needs only Linux and its C and C++ libraries.

mod gdal_pack;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

pub use self::gdal_pack::libraries;
use crate::project::{Project, execute};
use crate::{flags, setup, test};

/// The archive's one top folder.
const HOME: &str = "rasterkern";
const LIMIT_MIB: f64 = 60.0;
pub const MAN_PAGES: &str = "share/man/man1";
/// Where each shell looks for its completions.
pub const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/rasterkern"),
    ("zsh", "share/zsh/site-functions/_rasterkern"),
    ("fish", "share/fish/vendor_completions.d/rasterkern.fish"),
];

pub fn run(project: &Project, flags: flags::Dist) -> Result<()> {
    let Some(version) = flags.gdal else {
        setup::for_host(project)?;
        return archive(project, flags.tests, "--release", "dist".as_ref()).map(drop);
    };
    let project = &Project::apart(&format!("gdal-{version}"))?;
    setup::other_gdal(project, &version)?;
    archive(project, flags.tests, "--release", "dist".as_ref()).map(drop)
}

/// Makes the archive in `folder`, and returns its path. `profile` has the arguments that tell cargo how to optimise.
pub fn archive(
    project: &Project,
    with_tests: bool,
    profile: &str,
    folder: &Path,
) -> Result<PathBuf> {
    let sh = &project.sh;
    ensure!(project.find("xz").is_some(), "the archive needs xz; install xz-utils");
    let scratch = sh.create_temp_dir()?;
    let stage = Stage { project, home: scratch.path().join(HOME) };

    let rasterkern = if with_tests {
        stage.add_tests(profile)?
    } else {
        project.build(&format!("{profile} --package rasterkern --bins"))?.path("rasterkern")?
    };
    stage.add_program(&rasterkern, "rasterkern")?;
    let pages = sh.create_dir(stage.home.join(MAN_PAGES))?;
    execute(cmd!(sh, "{rasterkern} man {pages}"))?;
    for (shell, file) in COMPLETIONS {
        let text = cmd!(sh, "{rasterkern} completions {shell}").read()?;
        sh.write_file(stage.home.join(file), text + "\n")?;
    }
    let home = &stage.home;
    execute(cmd!(sh, "cp --recursive README.md LICENSE-MIT LICENSE-APACHE docs {home}"))?;

    let (version, processor) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let kind = if with_tests { "-tests" } else { "" };
    let name = format!("rasterkern-{version}-{processor}-linux{kind}.tar.xz");
    let archive = sh.create_dir(folder)?.join(name);
    // xz streams can be joined, so GDAL, which takes minutes to compress, is compressed only once.
    let partial = archive.with_extension("partial");
    fs::copy(gdal_pack::cached(project, &rasterkern)?, &partial)?;
    compress(&tar(project, scratch.path())?, File::options().append(true).open(&partial)?)?;
    fs::rename(partial, &archive)?;

    let mib = fs::metadata(&archive)?.len() as f64 / f64::from(1 << 20);
    eprintln!("Wrote {} ({mib:.1} MiB)", archive.display());
    ensure!(mib < LIMIT_MIB, "the archive should be under {LIMIT_MIB} MiB");
    Ok(archive)
}

/// Puts a binary and its GDAL in `folder` as the archive has them, and returns their [`HOME`].
pub fn unpacked(project: &Project, rasterkern: &Path, folder: &Path) -> Result<PathBuf> {
    let stage = Stage { project, home: folder.join(HOME) };
    stage.add_program(rasterkern, "rasterkern")?;
    gdal_pack::copy(project, &gdal_pack::contents(project, rasterkern)?, &stage.home)?;
    Ok(stage.home)
}

/// The [`HOME`] in `folder`, as a tar file that ends in exactly two empty blocks.
fn tar(project: &Project, folder: &Path) -> Result<Vec<u8>> {
    let tar = cmd!(project.sh, "tar --create --blocking-factor=1 --sort=name --owner=0 --group=0");
    Ok(tar.arg("--directory").arg(folder).arg(HOME).output()?.stdout)
}

/// Blocks of 32 MiB let xz unpack on several cores.
fn compress(bytes: &[u8], into: File) -> Result<()> {
    let mut xz = Command::new("xz");
    xz.args(["--threads=0", "--block-size=32MiB", "--x86", "--lzma2=preset=6,dict=32MiB"]);
    let mut xz = xz.stdin(Stdio::piped()).stdout(into).spawn()?;
    std::io::Write::write_all(&mut xz.stdin.take().context("xz takes no input")?, bytes)?;
    ensure!(xz.wait()?.success(), "xz failed");
    Ok(())
}

/// The files of the archive, apart from GDAL.
struct Stage<'a> {
    project: &'a Project,
    home: PathBuf,
}

impl Stage<'_> {
    /// Adds all that `--tests` brings, and returns the binary that was built with it.
    fn add_tests(&self, profile: &str) -> Result<PathBuf> {
        let Self { project, home } = self;
        let release = project.build(&format!("{profile} --package rasterkern --package workshop --bins --bench bench --example reference"))?;
        for name in ["bench", "reference", "workshop"] {
            self.add_program(&release.path(name)?, &format!("rasterkern-{name}"))?;
        }
        // Only debug builds poison outputs before a kernel writes them.
        let debug = test::build(project)?;
        for (suite, name) in test::SUITES.into_iter().zip(["test", "workshop-test"]) {
            self.add_program(&debug.path(suite)?, &format!("rasterkern-{name}"))?;
        }
        self.add_stripped(&project.emulator()?.join("libcuda.so.1"), "lib/emulator/libcuda.so.1")?;
        self.add_script(include_str!("../assets/sanitize"), "sanitize")?;

        let peers = project.sh.create_dir(home.join("share/peers"))?;
        for script in project.sh.read_dir("bench/peers")?.iter().filter(|path| path.is_file()) {
            project.sh.copy_file(script, &peers)?;
        }
        release.path("rasterkern")
    }

    /// Puts a program in `libexec`, and its launcher in `bin`.
    fn add_program(&self, program: &Path, name: &str) -> Result<()> {
        self.add_stripped(program, &format!("libexec/{name}"))?;
        self.add_script(include_str!("../assets/launcher"), name)
    }

    fn add_stripped(&self, file: &Path, name: &str) -> Result<()> {
        let (sh, copy) = (&self.project.sh, self.home.join(name));
        sh.create_dir(copy.with_file_name(""))?;
        execute(cmd!(sh, "strip -o {copy} {file}"))
    }

    fn add_script(&self, text: &str, name: &str) -> Result<()> {
        let script = self.home.join("bin").join(name);
        self.project.sh.write_file(&script, text)?;
        Ok(fs::set_permissions(script, Permissions::from_mode(0o755))?)
    }
}
