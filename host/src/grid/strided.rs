//! Between grids of any stride and the dense ones that kernels take.

use std::ops::Deref;
use std::slice;

use kernels_gpu::copy::{BLOCK, COPY_ROWS, Params};
use kernels_gpu::{Span, SpanMut};
use rayon::prelude::*;

use crate::device::Backend;
use crate::device::gpu::Launch;
use crate::{Cell, Device, Error, Grid, Result, Size};

/// The bytes of a GPU's widest access.
const VECTOR: usize = 16;

/// A grid, or a dense copy of it.
pub(crate) enum Packed<'a, T> {
    Same(&'a Grid<T>),
    Copy(Grid<T>),
}

impl<T: Cell> Packed<'_, T> {
    pub fn into_owned(self) -> Result<Grid<T>> {
        match self {
            Self::Same(grid) => grid.try_clone(),
            Self::Copy(grid) => Ok(grid),
        }
    }
}

impl<T> Deref for Packed<'_, T> {
    type Target = Grid<T>;

    fn deref(&self) -> &Grid<T> {
        match self {
            Self::Same(grid) => grid,
            Self::Copy(grid) => grid,
        }
    }
}

impl<T: Cell> Grid<T> {
    /// Whether the rows follow each other, from an address that suits the device's kernels.
    pub(crate) fn is_dense(&self) -> bool {
        let is_aligned = self.cells.span().as_ptr().addr().is_multiple_of(VECTOR);
        self.cells.len() == self.size.cells() && (is_aligned || !self.device().is_gpu())
    }

    pub(crate) fn dense(&self) -> Result<Packed<'_, T>> {
        if self.is_dense() { Ok(Packed::Same(self)) } else { self.try_clone().map(Packed::Copy) }
    }

    /// This grid, dense and on `device`.
    pub(crate) fn dense_on(&self, device: &Device) -> Result<Packed<'_, T>> {
        if self.device() == device {
            self.dense()
        } else {
            self.to_device(device).map(Packed::Copy)
        }
    }

    /// This grid on `device`, with any stride.
    pub(crate) fn on(&self, device: &Device) -> Result<Packed<'_, T>> {
        if self.device() == device { Ok(Packed::Same(self)) } else { self.dense_on(device) }
    }

    /// For an operation whose CPU loop takes [rows](Self::row), and whose kernels take a dense grid.
    pub(crate) fn dense_on_gpu(&self) -> Result<Packed<'_, T>> {
        if self.device().is_gpu() { self.dense() } else { Ok(Packed::Same(self)) }
    }

    /// Has `write` fill this grid, or a dense one that is then copied to it.
    pub(crate) fn write_dense<R>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        self.write_on(&self.device().clone(), write)
    }

    /// Likewise, with the grid that `write` gets on `device`.
    pub(crate) fn write_on<R>(
        &mut self,
        device: &Device,
        write: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        if self.is_dense() && self.device() == device {
            return write(self);
        }
        let mut dense = Self::for_output(device, self.size)?;
        let outcome = write(&mut dense)?;
        self.copy_from(&dense).map(|()| outcome)
    }

    /// From the first cell to the last, and the cells from one row's start to the next. What lies between
    /// the rows may be somebody else's.
    pub(crate) fn strided_span(&self) -> (Span<T>, usize) {
        (self.cells.span(), self.stride)
    }

    /// Likewise, to write.
    pub(crate) fn strided_span_mut(&mut self) -> SpanMut<T> {
        self.cells.span_mut()
    }

    /// A row of a grid on the CPU.
    pub(crate) fn row(&self, row: usize) -> &[T] {
        assert!(row < self.size.height && !self.device().is_gpu());
        // SAFETY: the row is in the host's memory, and borrowed with the grid.
        unsafe {
            slice::from_raw_parts(
                self.cells.span().as_ptr().add(row * self.stride),
                self.size.width,
            )
        }
    }

    /// The rows of a grid on the CPU.
    pub(crate) fn par_rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [T]> {
        assert!(!self.device().is_gpu());
        let (cells, stride, width) = (self.cells.span_mut(), self.stride, self.size.width);
        // SAFETY: rows do not overlap, each is made once, and the grid stays borrowed exclusively.
        let row = move |row| unsafe {
            slice::from_raw_parts_mut(cells.as_ptr().add(row * stride), width)
        };
        (0..self.size.height).into_par_iter().map(row)
    }

    /// Copies a grid of this size, from any device.
    pub(crate) fn copy_from(&mut self, other: &Self) -> Result<()> {
        if self.size != other.size {
            return Err(Error::SizeMismatch { expected: self.size, found: other.size });
        }
        if self.device() != other.device() || (self.is_dense() && other.is_dense()) {
            let other = other.dense()?;
            return self.write_dense(|own| own.cells.copy_from(&other.cells));
        }
        other.device().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => {
                let params = self.copying(other);
                // SAFETY: both grids are this stream's and of one size, and this one is borrowed exclusively.
                unsafe {
                    gpu.launch(COPY_ROWS, Launch::covering(params.size.cells(), BLOCK), &params)
                }
            }
            Backend::Cpu => {
                self.par_rows_mut()
                    .enumerate()
                    .for_each(|(row, to)| to.copy_from_slice(other.row(row)));
                Ok(())
            }
        })
    }

    /// A copy in the widest words that every row of both grids is made of.
    fn copying(&mut self, other: &Self) -> Params {
        let (from, to) = (other.cells.span().cast::<u8>(), self.cells.span_mut().cast::<u8>());
        let lengths = [other.stride, self.stride, self.size.width].map(|it| it * size_of::<T>());
        let addresses = from.as_ptr().addr() | to.as_ptr().addr();
        let word =
            1 << lengths.iter().fold(addresses | VECTOR, |all, it| all | it).trailing_zeros();
        let [from_stride, to_stride, width] = lengths.map(|bytes| bytes / word);
        Params { from, from_stride, to, to_stride, size: Size::new(width, self.size.height), word }
    }
}
