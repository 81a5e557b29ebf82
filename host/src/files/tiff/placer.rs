//! Putting encoded tiles in the file by their numbers, in whichever order they come. No thread holds
//! a lock of ours while it writes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate};

use super::depot::{Depot, Parcel};
use super::directory::Span;
use super::mapping::Mapping;
use crate::device::cpu;
use crate::sync::lock;

/// How often a large file's pages are released from the system's cache.
const RELEASE_BYTES: u64 = 64 << 20;

pub(super) struct Placer {
    file: File,
    mapping: Option<Mapping>,
    /// Where the first tile goes.
    start: u64,
    /// The length of every tile, if they are not compressed. None then waits for another.
    fixed_len: Option<u64>,
    /// How far the file's offsets reach.
    limit: u64,
    /// The bytes of all tiles, if that is known.
    reserved: u64,
    written: AtomicU64,
    cacheable: OnceLock<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    placed: Vec<Span>,
    early: BTreeMap<usize, Parcel>,
}

impl Placer {
    pub fn new(file: File, start: u64, tiles: usize, fixed_len: Option<u64>, is_big: bool) -> Self {
        let limit = if is_big { u64::MAX } else { u32::MAX.into() };
        let reserved = fixed_len.unwrap_or(0).saturating_mul(tiles as u64);
        let (written, cacheable, state) = Default::default();
        Self { file, mapping: None, start, fixed_len, limit, reserved, written, cacheable, state }
    }

    /// Finds a large file's blocks beforehand, and maps it where that suits so many threads with so much memory.
    pub fn prepare(&mut self, threads: usize, memory: u64) {
        // If there are no blocks, the writes will say so.
        let is_allocated = self.reserved >= RELEASE_BYTES
            && fallocate(&self.file, FallocateFlags::KEEP_SIZE, self.start, self.reserved).is_ok();
        if is_allocated && !self.outgrows_cache(0) && Mapping::pays(&self.file, threads, memory) {
            let len = self.start + self.reserved;
            // SAFETY: the file is ours alone, and keeps this length.
            let map = |()| unsafe { Mapping::new(&self.file, len as usize) };
            self.mapping = self.file.set_len(len).and_then(map).ok();
        }
    }

    /// Whether threads that write wait for each other, as the system locks the file.
    pub fn takes_turns(&self) -> bool {
        self.mapping.is_none()
    }

    pub fn place(&self, number: usize, bytes: &[u8], depot: &Depot) -> io::Result<()> {
        let len = bytes.len() as u64;
        if self.fixed_len.is_some() {
            // Only counted here: `finish` knows their places.
            lock(&self.state).placed.push(Span::default());
            return self.write(self.start + number as u64 * len, bytes);
        }
        let mut state = lock(&self.state);
        let own = (state.placed.len() == number).then(|| self.append(&mut state, bytes.len()));
        if own.is_none() {
            drop(state);
            let parcel = depot.park(bytes.to_vec())?;
            state = lock(&self.state);
            state.early.insert(number, parcel);
        }
        let mut due = Vec::new();
        while let Some(parcel) = {
            let next = state.placed.len();
            state.early.remove(&next)
        } {
            due.push((self.append(&mut state, parcel.len()), parcel));
        }
        drop(state);
        own.map_or(Ok(()), |offset| self.write(offset, bytes))?;
        due.into_iter().try_for_each(|(offset, parcel)| self.write(offset, &depot.fetch(parcel)?))
    }

    fn append(&self, state: &mut State, len: usize) -> u64 {
        let offset = state.placed.last().map_or(self.start, |last| last.offset + last.len);
        state.placed.push(Span { offset, len: len as u64 });
        offset
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if offset + bytes.len() as u64 > self.limit {
            return Err(io::Error::other(
                "it passes the 4 GB of a classic TIFF; pass `creation_options` BIGTIFF=YES",
            ));
        }
        if let Some(mapping) = &self.mapping {
            // SAFETY: a tile is placed once, and overlaps no other.
            return unsafe { mapping.write(offset as usize, bytes) };
        }
        self.file.write_all_at(bytes, offset)?;
        let before = self.written.fetch_add(bytes.len() as u64, Relaxed);
        if before % RELEASE_BYTES + bytes.len() as u64 >= RELEASE_BYTES
            && self.outgrows_cache(before)
        {
            // This sends new pages to the disk, and frees those that have arrived for the next tiles.
            let _ = fadvise(&self.file, 0, None, Advice::DontNeed);
        }
        Ok(())
    }

    /// Linux starts to write a tenth of the free memory out anyway. A smaller file is best left in its cache.
    fn outgrows_cache(&self, written: u64) -> bool {
        written.max(self.reserved) > *self.cacheable.get_or_init(|| cpu::available_memory() / 10)
    }

    /// The file, and where the tiles are that have been placed.
    pub fn finish(self) -> (File, Vec<Span>) {
        let mut placed = std::mem::take(&mut lock(&self.state).placed);
        if let Some(len) = self.fixed_len {
            for (span, number) in placed.iter_mut().zip(0..) {
                *span = Span { offset: self.start + number * len, len };
            }
        }
        (self.file, placed)
    }
}
