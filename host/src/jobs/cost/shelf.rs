//! Rows that wait on the disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::device::cpu;
use crate::files::Staged;
use crate::{Error, Result, Size};

/// A file without a name, beside an output. It has a plane for each [`Kind`], which starts out as zeros.
pub(super) struct Shelf {
    file: File,
    size: Size,
    output: PathBuf,
}

/// Each is the bytes that a cell has in the planes before its own.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Costs = 0,
    Friction = 8,
    Sources = 12,
    Heights = 13,
    Labels = 17,
}

const CELL_BYTES: u64 = 33;

impl Shelf {
    /// Fails unless the disk has room for the `used` bytes of each cell.
    pub fn new(beside: &Staged, size: Size, used: u64) -> Result<Self> {
        let needed = used * size.cells() as u64;
        if let Some(available) = beside.free_space().filter(|&available| available < needed) {
            return Err(Error::TooLarge {
                job: "Working beyond the memory".into(),
                resource: "disk",
                needed,
                available,
            });
        }
        let file = tempfile::tempfile_in(beside.scratch()?).map_err(|error| beside.error(error))?;
        file.set_len(CELL_BYTES * size.cells() as u64).map_err(|error| beside.error(error))?;
        Ok(Self { file, size, output: beside.name().into() })
    }

    fn offset<T>(&self, kind: Kind, row: usize) -> u64 {
        (kind as usize * self.size.cells() + row * self.size.width * size_of::<T>()) as u64
    }

    pub fn take<T: Pod + Send + Sync>(&self, kind: Kind, rows: &Range<usize>) -> Result<Vec<T>> {
        let mut cells = cpu::zeroed(rows.len() * self.size.width)?;
        let outcome =
            self.file.read_exact_at(cast_slice_mut(&mut cells), self.offset::<T>(kind, rows.start));
        outcome.map(|()| cells).map_err(|error| Error::write(&self.output, error))
    }

    pub fn put<T: Pod>(&self, kind: Kind, row: usize, cells: &[T]) -> Result<()> {
        self.file
            .write_all_at(cast_slice(cells), self.offset::<T>(kind, row))
            .map_err(|error| Error::write(&self.output, error))
    }
}
