//! Cells on a device: owned grids, borrowed views, and what their cells and places mean.

pub(crate) mod encoding;
pub(crate) mod geometry;
pub(crate) mod length;
pub(crate) mod number;
mod strided;
pub(crate) mod time;
mod view;
mod window;

use std::fmt;

use kernels_gpu::{Span, SpanMut};

pub(crate) use self::strided::Packed;
pub use self::view::{View, ViewMut};
pub(crate) use self::window::Window;
use crate::device::Buffer;
use crate::{Cell, Device, Error, Result, Size};

/// A rectangle of cells in the memory of a [`Device`], stored row after row.
///
/// In a grid of floats, NaN marks a missing cell. A [`View`] lends a caller's own memory as a grid.
///
/// ```
/// use rasterkern::{Device, Grid, Size};
///
/// let grid = Grid::from_slice(&Device::cpu(), Size::new(3, 2), &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(grid.to_vec()?[3..], [4, 5, 6]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub struct Grid<T> {
    size: Size,
    /// Cells from one row's start to the next. Only in a view can it be more than the width.
    stride: usize,
    /// From the first cell to the last.
    cells: Buffer<T>,
}

impl<T: Cell> Grid<T> {
    /// Copies `cells` to `device`. There must be as many as `size` says, and at least one.
    pub fn from_slice(device: &Device, size: Size, cells: &[T]) -> Result<Self> {
        Self::from_buffer(size, Buffer::from_slice(device, cells)?)
    }

    /// As [`from_slice`](Self::from_slice), but on the CPU nothing is copied.
    pub fn from_vec(device: &Device, size: Size, cells: Vec<T>) -> Result<Self> {
        Self::from_buffer(size, Buffer::from_vec(device, cells)?)
    }

    /// A grid with `value` in every cell.
    pub fn filled(device: &Device, size: Size, value: T) -> Result<Self> {
        let mut grid = Self::for_output(device, size)?;
        grid.cells.fill(value)?;
        Ok(grid)
    }

    /// The number of columns and rows.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Where the cells are, and so where operations on them run.
    pub fn device(&self) -> &Device {
        self.cells.device()
    }

    /// Copies the cells into `cells`, which must have room for exactly that many.
    pub fn copy_to(&self, cells: &mut [T]) -> Result<()> {
        ViewMut::new(self.size, cells)?.copy_from(self)
    }

    /// Copies the cells into a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_device(&Device::cpu())?.into_vec()
    }

    /// As [`to_vec`](Self::to_vec), but on the CPU nothing is copied.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.cells.into_vec()
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.to_device(self.device())
    }

    /// A copy on `device`.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let mut copy = Self::for_output(device, self.size)?;
        copy.copy_from(self).map(|()| copy)
    }

    /// The cells, row after row, for the parameters of a [raw kernel](crate::Ptx::launch) on this device.
    /// Fails for a [`View`] with gaps between its rows, or one that on a GPU is not aligned to 16 bytes.
    pub fn span(&self) -> Result<Span<T>> {
        let cause = "its rows have gaps or are not aligned; make a copy with `try_clone`";
        self.is_dense()
            .then(|| self.cells.span())
            .ok_or_else(|| Error::data("lend a view to a kernel", cause))
    }

    /// As [`span`](Self::span), for the kernel to write.
    pub fn span_mut(&mut self) -> Result<SpanMut<T>> {
        self.span().map(|_| self.cells.span_mut())
    }

    /// A grid with arbitrary contents, for a kernel to overwrite.
    pub(crate) fn for_output(device: &Device, size: Size) -> Result<Self> {
        Self::from_buffer(size, Buffer::for_output(device, size.cells())?)
    }

    pub(crate) fn from_buffer(size: Size, cells: Buffer<T>) -> Result<Self> {
        check_len(size, cells.len())?;
        Ok(Self { size, stride: size.width, cells })
    }

    /// The cells of a grid that [is dense](Self::is_dense).
    pub(crate) fn buffer(&self) -> &Buffer<T> {
        assert!(self.is_dense(), "a kernel was given a strided grid");
        &self.cells
    }

    /// As [`Self::buffer`].
    pub(crate) fn buffer_mut(&mut self) -> &mut Buffer<T> {
        assert!(self.is_dense(), "a kernel was given a strided grid");
        &mut self.cells
    }

    /// Checks that one kernel can work on both grids, cell by cell.
    pub(crate) fn check_matches<U: Cell>(&self, other: &Grid<U>) -> Result<()> {
        if self.size != other.size {
            return Err(Error::SizeMismatch { expected: self.size, found: other.size });
        }
        if self.device() != other.device() {
            return Err(Error::DeviceMismatch);
        }
        Ok(())
    }
}

fn check_len(size: Size, len: usize) -> Result<()> {
    if size.cells() == 0 {
        return Err(Error::argument("size", size, "a grid needs at least one cell"));
    }
    if size.cells() != len {
        let remedy = format!("a grid of {size} has {} cells", size.cells());
        return Err(Error::argument("slice's length", len, remedy));
    }
    Ok(())
}

impl<T: Cell> fmt::Debug for Grid<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid({} {} on {})", self.size, T::TYPE, self.device())
    }
}
