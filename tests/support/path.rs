//! Finding a program on the `PATH`. The benchmarks share this file.

use std::env;
use std::path::PathBuf;

pub fn find(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}
