//! Making files out of sight, and putting them in place only when they are whole.

use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{fs, io};

use bstr::ByteSlice;
use tempfile::{TempDir, TempPath};

use super::Listener;
use crate::device::fork::Busy;
use crate::sync::lock;
use crate::{Error, Result};

/// The folders of all staged files. Whoever holds the lock may create, commit or remove one.
static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn folders() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    lock(&FOLDERS)
}

/// Removes every unfinished output of this process, then calls `exit`, which should end it. No output is
/// put in place halfway, or meanwhile. It is for a thread that handles Ctrl-C, and takes locks.
pub fn abandon_outputs(exit: impl FnOnce()) {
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
    _busy: Busy,
}

impl Staged {
    /// Fails at once if the destination cannot be written, or exists and may not be replaced.
    pub fn new(name: &Path, overwrite: bool) -> Result<Self> {
        Self::replacing(name, overwrite, Path::is_file)
    }

    /// The same for a Zarr store, which is a folder. No other folder is ever replaced.
    pub(super) fn store(name: &Path, overwrite: bool) -> Result<Self> {
        let is_store = |path: &Path| {
            let has = |index| path.join(index).is_file();
            path.is_file() || [".zgroup", ".zarray", "zarr.json"].into_iter().any(has)
        };
        Self::replacing(&PathBuf::from_iter(name.components()), overwrite, is_store)
    }

    fn replacing(name: &Path, overwrite: bool, is_replaceable: fn(&Path) -> bool) -> Result<Self> {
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
            Ok(_) if !is_replaceable(&destination) => {
                return Err(failed("it is a folder or a device; name a file"));
            }
            Ok(_) if !overwrite => return Err(failed(EXISTS)),
            _ => {}
        }
        let _busy = Busy::start()?;
        let mut folders = folders();
        let folder = tempfile::Builder::new()
            .prefix(".rasterkern-")
            .tempdir_in(destination.parent().unwrap_or(&destination));
        let folder = folder.map_err(|error| {
            failed(&format!("its folder cannot be written to ({})", error.kind()))
        })?;
        folders.insert(folder.path().into());
        Ok(Self { name: name.into(), destination, folder, overwrite, _busy })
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
        self.staged(&self.destination)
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
        Error::write(&self.name, self.unhidden(cause))
    }

    /// `text`, with the staged files under their own names.
    pub(super) fn unhidden(&self, text: impl ToString) -> String {
        text.to_string().replace(&self.hidden_prefix(), "")
    }

    /// Runs `work`, whose warnings then call the staged files by their own names.
    pub(super) fn unhiding<T>(&self, work: impl FnOnce() -> T) -> T {
        let prefix = self.hidden_prefix();
        Listener::current().rewording(move |warning| warning.replace(&prefix, "")).during(work)
    }

    fn hidden_prefix(&self) -> String {
        format!("{}/", self.folder.path().display())
    }

    /// Takes the hidden folder out of the headers in which a driver has noted the file's name.
    pub(super) fn unhide_headers(&self, is_pcidsk: bool) -> Result<()> {
        if is_pcidsk {
            // Its header has a field of free text at this place.
            let blank = |file: fs::File| file.write_all_at(&[b' '; 64], 48);
            let file = fs::OpenOptions::new().write(true).open(self.path());
            file.and_then(blank).map_err(|error| self.error(error))?;
        }
        let hidden = self.hidden_prefix();
        let is_header =
            |file: &PathBuf| file.extension().is_some_and(|end| end == "hdr" || end == "xml");
        for file in self.files()?.into_iter().filter(is_header).map(|file| self.staged(&file)) {
            let unhide = |text: Vec<u8>| fs::write(&file, text.replace(&hidden, ""));
            fs::read(&file).and_then(unhide).map_err(|error| self.error(error))?;
        }
        Ok(())
    }

    /// Where the file that will have this name is now.
    fn staged(&self, file: &Path) -> PathBuf {
        self.folder.path().join(file.file_name().unwrap_or_default())
    }

    /// Puts the file and its sidecars in place, and removes `stale`: the sidecars of what it replaces.
    pub fn commit(self, stale: &[PathBuf]) -> Result<()> {
        let files = self.files()?;
        // Or a power cut could leave neither the earlier file nor this one.
        if self.destination.exists() {
            let synced = files.iter().try_for_each(|file| sync(&self.staged(file)));
            synced.map_err(|error| self.error(error))?;
        }
        let _committing = folders();
        self.move_into_place(files, stale).map_err(|error| self.error(error))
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
        if let Ok(earlier) = fs::metadata(&self.destination)
            && earlier.is_dir() == self.path().is_dir()
        {
            fs::set_permissions(self.path(), earlier.permissions())?;
        }
        for file in files {
            let new = self.staged(&file);
            if file == self.destination && !self.overwrite && new.is_file() {
                // Another process may have taken the name since it was looked at.
                let taken = |error: io::Error| match error.kind() {
                    io::ErrorKind::AlreadyExists => io::Error::other(EXISTS),
                    _ => error,
                };
                TempPath::try_from_path(new)?
                    .persist_noclobber(file)
                    .map_err(|it| taken(it.error))?;
                continue;
            }
            if !(file == self.destination && self.overwrite && file.exists() && new.is_dir()) {
                fs::rename(new, file)?;
                continue;
            }
            // A folder cannot be renamed over anything but an empty one.
            let earlier = self.folder.path().join(".earlier");
            fs::rename(&file, &earlier)?;
            fs::rename(new, &file).inspect_err(|_| drop(fs::rename(earlier, &file)))?;
        }
        // One file may be listed under two names.
        stale.iter().filter(|file| file.is_file()).try_for_each(fs::remove_file)
    }
}

/// Waits until a file, or all that is in a folder, is on the disk.
fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()));
    }
    fs::File::open(path)?.sync_all()
}

const SCRATCH: &str = ".scratch";
const EXISTS: &str = "it already exists; pass `overwrite` to replace it";

impl Drop for Staged {
    fn drop(&mut self) {
        let mut folders = folders();
        let _ = fs::remove_dir_all(self.folder.path());
        folders.remove(self.folder.path());
    }
}
