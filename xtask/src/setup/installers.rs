//! The package managers, and asking before using one.

use std::io::{IsTerminal, stderr, stdin};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, cmd};

use crate::project::{Project, execute};

/// A system package's name on Debian and on Fedora.
#[derive(Clone, Copy)]
pub struct Package {
    pub apt: &'static str,
    pub dnf: &'static str,
}

/// The commands that install system packages, if this user can run them.
pub fn system<'a>(project: &'a Project, packages: &[Package]) -> Option<Vec<Cmd<'a>>> {
    let sh = &project.sh;
    let is_root = cmd!(sh, "id -u").read().is_ok_and(|id| id == "0");
    // Off a terminal there is nobody to type a password.
    let sudo_works =
        || is_attended() || cmd!(sh, "sudo -n true").ignore_stderr().quiet().run().is_ok();
    if !(is_root || (project.find("sudo").is_some() && sudo_works())) {
        return None;
    }
    let as_root = |words: &str| {
        let command = if is_root { sh.cmd("env") } else { sh.cmd("sudo") };
        command.args(words.split(' '))
    };
    if project.find("apt-get").is_some() {
        let install = "DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends";
        let names = packages.iter().map(|package| package.apt);
        return Some(vec![as_root("apt-get update -qq"), as_root(install).args(names)]);
    }
    let names = packages.iter().map(|package| package.dnf);
    project.find("dnf").map(|_| vec![as_root("dnf install -y").args(names)])
}

/// The command that installs from conda-forge into a new `prefix`, if there is a client for that.
pub fn conda<'a>(project: &'a Project, prefix: &Path, arguments: &[&str]) -> Option<Cmd<'a>> {
    let client = ["micromamba", "mamba", "conda"].iter().find_map(|name| project.find(name))?;
    let create = cmd!(project.sh, "{client} create --yes --quiet --prefix {prefix}");
    Some(create.args(["--override-channels", "--channel", "conda-forge"]).args(arguments))
}

/// Says what will be run to install `what`, asks if somebody is there to answer, and runs it.
pub fn confirm_and_run(what: &str, commands: Vec<Cmd<'_>>) -> Result<()> {
    eprintln!("To install {what}, this will run");
    commands.iter().for_each(|command| eprintln!("  {command}"));
    if is_attended() {
        eprint!("Go on? [Y/n] ");
        let mut answer = String::new();
        let answered = stdin().read_line(&mut answer)? > 0;
        let agreed = answered && ["", "y", "yes"].contains(&answer.trim().to_lowercase().as_str());
        ensure!(agreed, "nothing was installed; the commands above do it");
    }
    commands.into_iter().try_for_each(execute).with_context(|| format!("cannot install {what}"))
}

fn is_attended() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}
