//! Writing one file from many threads at once. `write` locks the file, and a mapping of it does not.

use std::fs::File;
use std::io;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

/// With fewer threads, clearing the pages first costs more than the lock does.
const LEAST_THREADS: usize = 8;
/// What a thread has mapped at most: a tile may lie across two huge pages.
const THREAD_BYTES: u64 = 4 << 20;
const EXT4: u64 = 0xef53;
/// From this Linux on, ext4 caches a file in huge pages. A fault for every small one is slower than the lock.
const HUGE_PAGES_SINCE: [u32; 2] = [6, 16];

/// A file, all of whose blocks are allocated, so that a full disk cannot fail a store.
pub(super) struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    /// Whether so many threads, with so much memory, write `file` faster this way.
    pub fn pays(file: &File, threads: usize, memory: u64) -> bool {
        let linux = rustix::system::uname().release().to_string_lossy().into_owned();
        let version = linux.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
        threads >= LEAST_THREADS
            && threads as u64 * THREAD_BYTES <= memory
            && version.ge(HUGE_PAGES_SINCE)
            && rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type as u64 == EXT4)
    }

    /// # Safety
    /// The file has `len` bytes, and nothing shortens it while the mapping lives.
    pub unsafe fn new(file: &File, len: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the system chooses the address, and advice changes no byte.
        unsafe {
            let start = mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, 0)?;
            let mapping = Self { address: start.expose_provenance(), len };
            madvise(start, len, Advice::LinuxHugepage)?;
            Ok(mapping)
        }
    }

    /// # Safety
    /// No other thread writes these bytes of the file meanwhile.
    pub unsafe fn write(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(offset + bytes.len() <= self.len);
        let start = std::ptr::with_exposed_provenance_mut::<u8>(self.address + offset);
        let before = offset % rustix::param::page_size();
        // SAFETY: the pages are the mapping's, and are shared with the file, so dropping them loses nothing.
        unsafe {
            let (pages, len) = (start.sub(before).cast(), before + bytes.len());
            // This reports as an error what the copy would raise as a signal.
            madvise(pages, len, Advice::LinuxPopulateWrite)?;
            start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(madvise(pages, len, Advice::LinuxDontNeed)?)
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping.
        let _ = unsafe { munmap(std::ptr::with_exposed_provenance_mut(self.address), self.len) };
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    /// A machine with few cores never maps an output.
    #[test]
    fn threads_write_pieces_that_share_pages() -> io::Result<()> {
        const PIECE: usize = 300_007;
        let (file, mut written) = (tempfile::tempfile()?, vec![0; 9 * PIECE]);
        file.set_len(written.len() as u64)?;
        // SAFETY: the file is the test's own, and each thread has another piece.
        unsafe {
            let mapping = &Mapping::new(&file, written.len())?;
            std::thread::scope(|scope| {
                for piece in 0..9 {
                    scope.spawn(move || {
                        mapping.write(piece * PIECE, &[piece as u8 + 1; PIECE]).expect("room")
                    });
                }
            });
        }
        file.read_exact_at(&mut written, 0)?;
        assert!(written.iter().enumerate().all(|(at, &byte)| usize::from(byte) == at / PIECE + 1));
        Ok(())
    }
}
