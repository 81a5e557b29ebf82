//! Making files out of sight, and putting them in place only when they are whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use tempfile::TempDir;

use crate::{Error, Result};

/// The folders of all staged files. Whoever holds the lock may create, commit or remove one.
static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn folders() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every staged file, then calls `exit`. No file is committed halfway, or afterwards.
pub(crate) fn abandon_all(exit: impl FnOnce()) {
    let folders = folders();
    for folder in folders.iter() {
        // Another thread may be adding a file to it.
        let _ = (0..5).find(|_| fs::remove_dir_all(folder).is_ok());
    }
    exit();
}

/// A file in the making, with any sidecars, in a hidden folder beside its destination.
/// Dropping it removes them.
pub(crate) struct Staged {
    /// The destination as the user named it.
    name: PathBuf,
    /// The same, with links followed.
    destination: PathBuf,
    folder: TempDir,
    overwrite: bool,
}

impl Staged {
    /// Fails at once if the destination cannot be written, or exists and may not be replaced.
    pub fn new(name: &Path, overwrite: bool) -> Result<Self> {
        let failed = |cause: &str| Error::write(name, cause);
        if name.to_string_lossy().starts_with("/vsi") {
            return Err(failed(
                "an output must be an ordinary file, so that it can be put in place whole",
            ));
        }
        let (Some(file), false) = (name.file_name(), name.to_string_lossy().ends_with('/')) else {
            return Err(failed("it names a folder; name a file"));
        };
        let destination = fs::canonicalize(name)
            .or_else(|_| Ok(fs::canonicalize(name.with_file_name("."))?.join(file)))
            .map_err(|_: io::Error| failed("its folder does not exist"))?;
        match fs::metadata(&destination) {
            Ok(existing) if !existing.is_file() => {
                return Err(failed("it is a folder or a device; name a file"));
            }
            Ok(_) if !overwrite => return Err(failed(EXISTS)),
            _ => {}
        }
        let mut folders = folders();
        let folder = tempfile::Builder::new()
            .prefix(".rasterkern-")
            .tempdir_in(destination.parent().unwrap_or(&destination));
        let folder = folder.map_err(|error| {
            failed(&format!("its folder cannot be written to ({})", error.kind()))
        })?;
        folders.insert(folder.path().into());
        Ok(Self { name: name.into(), destination, folder, overwrite })
    }

    /// The destination, as the user named it.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The destination, in a form that is equal for two names of one file.
    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// Where to write the file. Whatever else appears beside it is a sidecar.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(self.destination.file_name().unwrap_or_default())
    }

    /// The staged file that will take the place of `file`, if one will.
    pub(super) fn replacement_of(&self, file: &Path) -> Option<PathBuf> {
        let name = file.file_name()?;
        let is_neighbour =
            file.canonicalize().is_ok_and(|file| file == self.destination.with_file_name(name));
        Some(self.folder.path().join(name)).filter(|staged| is_neighbour && staged.exists())
    }

    /// Fails unless existing files, such as `file`, may be replaced.
    pub(super) fn check_replaceable(&self, file: &Path) -> Result<()> {
        if self.overwrite {
            Ok(())
        } else {
            Err(self.error(format!("{}: {EXISTS}", file.display())))
        }
    }

    /// A folder for intermediate files, which is not committed.
    pub fn scratch(&self) -> Result<PathBuf> {
        let scratch = self.folder.path().join(SCRATCH);
        let _creating = folders();
        fs::create_dir_all(&scratch).map_err(|error| self.error(error))?;
        Ok(scratch)
    }

    /// The bytes that the destination's disk has free, if the system says.
    pub fn free_space(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.folder.path()).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// A failure to write the file, in words that do not mention the hidden folder.
    pub fn error(&self, cause: impl ToString) -> Error {
        let hidden = format!("{}/", self.folder.path().display());
        Error::write(&self.name, cause.to_string().replace(&hidden, ""))
    }

    /// Puts the file and its sidecars in place, and removes `stale`: the sidecars of what it replaces.
    pub fn commit(self, stale: &[PathBuf]) -> Result<()> {
        let _committing = folders();
        self.move_into_place(self.files()?, stale).map_err(|error| self.error(error))
    }

    /// The names that the file and its sidecars will have.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let names = fs::read_dir(self.folder.path())
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: Vec<_> = names.map_err(|error| self.error(error))?;
        Ok(names
            .iter()
            .filter(|name| *name != SCRATCH)
            .map(|name| self.destination.with_file_name(name))
            .collect())
    }

    fn move_into_place(&self, mut files: Vec<PathBuf>, stale: &[PathBuf]) -> io::Result<()> {
        // The file itself comes last, so that whoever sees it sees its sidecars too.
        files.sort_by_key(|file| *file == self.destination);
        if !self.overwrite && self.destination.exists() {
            return Err(io::Error::other(EXISTS));
        }
        if let Ok(earlier) = fs::metadata(&self.destination) {
            fs::set_permissions(self.path(), earlier.permissions())?;
        }
        for file in files {
            fs::rename(self.folder.path().join(file.file_name().unwrap_or_default()), file)?;
        }
        // One file may be listed under two names.
        stale.iter().filter(|file| file.is_file()).try_for_each(fs::remove_file)
    }
}

const SCRATCH: &str = ".scratch";
const EXISTS: &str = "it already exists; pass --overwrite to replace it";

impl Drop for Staged {
    fn drop(&mut self) {
        let mut folders = folders();
        let _ = fs::remove_dir_all(self.folder.path());
        folders.remove(self.folder.path());
    }
}
