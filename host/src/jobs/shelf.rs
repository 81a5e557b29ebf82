//! Cells that wait on the disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::device::cpu;
use crate::files::Staged;
use crate::grid::Window;
use crate::{Error, Result, Size};

/// A file without a name, beside an output. It has planes of one raster's cells, which start out as zeros.
pub(super) struct Shelf {
    file: File,
    size: Size,
    output: PathBuf,
}

/// The bytes that a cell has in the planes before this one.
#[derive(Clone, Copy)]
pub(super) struct Plane(pub usize);

impl Shelf {
    /// For planes that end before `end`. Fails unless the disk has room for the `used` bytes of each cell.
    pub fn new(beside: &Staged, size: Size, end: Plane, used: usize) -> Result<Self> {
        let bytes = |each: usize| (size.cells() as u64).saturating_mul(each as u64);
        if let Some(available) = beside.free_space().filter(|&available| available < bytes(used)) {
            let job = "Working beyond the memory".into();
            return Err(Error::TooLarge { job, resource: "disk", needed: bytes(used), available });
        }
        let file = tempfile::tempfile_in(beside.scratch()?).map_err(|error| beside.error(error))?;
        file.set_len(bytes(end.0)).map_err(|error| beside.error(error))?;
        Ok(Self { file, size, output: beside.name().into() })
    }

    /// The parts of a window that follow each other in the file: where each starts there, and its cells
    /// among rows that are `stride` apart.
    fn parts<T>(
        &self,
        plane: Plane,
        window: Window,
        stride: usize,
    ) -> impl Iterator<Item = (u64, Range<usize>)> {
        let (Size { width, height }, whole) = (window.size, self.size);
        let (len, parts) = if width == whole.width && width == stride {
            (width * height, 1)
        } else {
            (width, height)
        };
        (0..parts).map(move |part| {
            let first = (window.row + part) * whole.width + window.column;
            (
                (plane.0 * whole.cells() + first * size_of::<T>()) as u64,
                part * stride..part * stride + len,
            )
        })
    }

    pub fn read<T: Pod>(
        &self,
        plane: Plane,
        window: Window,
        cells: &mut [T],
        stride: usize,
    ) -> Result<()> {
        self.parts::<T>(plane, window, stride)
            .try_for_each(|(offset, part)| {
                self.file.read_exact_at(cast_slice_mut(&mut cells[part]), offset)
            })
            .map_err(|error| Error::write(&self.output, error))
    }

    pub fn write<T: Pod>(
        &self,
        plane: Plane,
        window: Window,
        cells: &[T],
        stride: usize,
    ) -> Result<()> {
        self.parts::<T>(plane, window, stride)
            .try_for_each(|(offset, part)| self.file.write_all_at(cast_slice(&cells[part]), offset))
            .map_err(|error| Error::write(&self.output, error))
    }

    /// Reads whole rows.
    pub fn take<T: Pod>(&self, plane: Plane, rows: &Range<usize>) -> Result<Vec<T>> {
        let mut cells = cpu::zeroed(rows.len() * self.size.width)?;
        self.read(plane, self.rows(rows.start, rows.len()), &mut cells, self.size.width)
            .map(|()| cells)
    }

    /// Writes whole rows, from `row` on.
    pub fn put<T: Pod>(&self, plane: Plane, row: usize, cells: &[T]) -> Result<()> {
        self.write(plane, self.rows(row, cells.len() / self.size.width), cells, self.size.width)
    }

    fn rows(&self, row: usize, count: usize) -> Window {
        Window { column: 0, row, size: Size::new(self.size.width, count) }
    }
}
