//! Running the binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use rasterkern::Device;
use tempfile::TempDir;

use super::suite::{data_folder, emulator_folder};

/// The `rasterkern` binary: the one that `RASTERKERN_BIN` names, or else the one that cargo built.
pub fn binary() -> PathBuf {
    std::env::var_os("RASTERKERN_BIN")
        .map_or(env!("CARGO_BIN_EXE_rasterkern").into(), PathBuf::from)
}

/// One of the public rasters. The test must be registered with `Need::Data`.
pub fn public_raster(name: &str) -> PathBuf {
    data_folder().expect("the test needs Need::Data").join(name)
}

/// A temporary folder, in which commands run.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes one of the public rasters appear here under its own name.
    pub fn link_public(&self, name: &str) {
        std::os::unix::fs::symlink(public_raster(name), self.path(name)).expect("a link");
    }

    /// The names of everything in the folder, hidden or not, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).expect("a listing").flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// Any program, with the words of `line` as its arguments. What stands between `«` and `»` is one word.
    pub fn program(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path());
        for (index, part) in line.split(['«', '»']).enumerate() {
            if index % 2 == 1 {
                command.arg(part)
            } else {
                command.args(part.split_whitespace())
            };
        }
        command
    }

    /// The binary, with the words of `line` as its arguments.
    pub fn command(&self, line: &str) -> Command {
        self.program(binary(), line)
    }

    /// As [`Self::command`], with the emulated driver in place of any other. Needs `Need::Emulator`.
    pub fn emulated(&self, line: &str) -> Command {
        let others = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = emulator_folder().into_iter().chain(std::env::split_paths(&others));
        let mut command = self.command(line);
        command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).expect("a search path"));
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// As [`Self::command`], with the `--device` that stands for `device`.
    pub fn command_on(&self, device: &Device, line: &str) -> Command {
        self.command(&format!("{line} --device {}", if device.is_gpu() { "gpu" } else { "cpu" }))
    }

    pub fn run_on(&self, device: &Device, line: &str) -> Run {
        Run::of(&mut self.command_on(device, line))
    }

    /// Asserts that a command fails with `status`, mentions each of `words`, and changes no name here.
    #[track_caller]
    pub fn refuses(&self, line: &str, status: i32, words: &[&str]) {
        let before = self.names();
        self.run(line).fails(status, words);
        assert_eq!(self.names(), before, "after `{line}`");
    }
}

/// A finished process.
#[derive(Debug)]
#[must_use]
pub struct Run {
    #[allow(dead_code, reason = "shown when an assertion fails")]
    command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { command: format!("{command:?}"), status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn succeeds(&self) {
        assert_eq!(self.status, Some(0), "{self:#?}");
    }

    /// Asserts the exit status, and that standard error mentions each of `words`.
    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self.mentions(words);
    }

    #[track_caller]
    pub fn mentions(&self, words: &[&str]) {
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {self:#?}");
        }
    }

    /// Asserts success, with a warning that mentions each of `words`.
    #[track_caller]
    pub fn warns(&self, words: &[&str]) {
        self.succeeds();
        let mut warnings = self.stderr.lines().filter(|line| line.starts_with("warning:"));
        assert!(warnings.any(|line| words.iter().all(|word| line.contains(word))), "{self:#?}");
    }

    #[track_caller]
    pub fn succeeds_without_warning(&self) {
        self.succeeds();
        assert!(!self.stderr.contains("warning:"), "{self:#?}");
    }

    /// The report of a run with `--json`, which must have succeeded.
    #[track_caller]
    pub fn report(&self) -> serde_json::Value {
        self.succeeds();
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

/// The most bytes that this process has had resident. The test must be registered with `Suite::alone`.
pub fn own_peak_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("the process's status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    peak.trim_end_matches("kB").trim().parse::<u64>().expect("a number") << 10
}
