//! A kernel's inputs and outputs as bytes, and as the planes of a launch.

use kernels_gpu::SpanMut;
use kernels_gpu::safe::Plane;

use crate::device::Buffer;
use crate::grid::Window;
use crate::{CellType, Device, Error, Result};

/// Cells, row after row, and for integers perhaps a byte for each that is 0 where it is missing. The
/// buffers may be longer.
#[derive(Clone, Copy)]
pub(crate) struct Layer<B> {
    pub cells: B,
    pub mask: Option<B>,
}

/// A layer that has been found to hold the cells of a window, on the right device.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    plane: Plane,
    window: Window,
}

impl Layer<Buffer<u8>> {
    pub fn as_ref(&self) -> Layer<&Buffer<u8>> {
        Layer { cells: &self.cells, mask: self.mask.as_ref() }
    }

    pub fn as_mut(&mut self) -> Layer<&mut Buffer<u8>> {
        Layer { cells: &mut self.cells, mask: self.mask.as_mut() }
    }
}

impl Layer<&Buffer<u8>> {
    pub(super) fn for_reading(
        self,
        device: &Device,
        cell_type: CellType,
        window: Window,
    ) -> Result<Placed> {
        let span = |buffer: &Buffer<u8>, len| {
            first(buffer, buffer.span().as_ptr().cast_mut(), len, device)
        };
        let len = window.size.cells();
        let mask = self.mask.map_or(Ok(SpanMut::EMPTY), |mask| span(mask, len))?;
        Ok(Placed::new(span(self.cells, len * cell_type.bytes())?, mask, window))
    }
}

impl Layer<&mut Buffer<u8>> {
    pub(super) fn for_writing(
        &mut self,
        device: &Device,
        cell_type: CellType,
        window: Window,
    ) -> Result<Placed> {
        let span = |buffer: &mut Buffer<u8>, len| {
            let start = buffer.span_mut().as_ptr();
            first(buffer, start, len, device)
        };
        let len = window.size.cells();
        let mask = self.mask.as_mut().map_or(Ok(SpanMut::EMPTY), |mask| span(mask, len))?;
        Ok(Placed::new(span(self.cells, len * cell_type.bytes())?, mask, window))
    }
}

/// The first `len` bytes of a buffer that starts at `start`.
fn first(buffer: &Buffer<u8>, start: *mut u8, len: usize, device: &Device) -> Result<SpanMut<u8>> {
    assert!(buffer.len() >= len && (start.addr().is_multiple_of(16) || !buffer.device().is_gpu()));
    if buffer.device() == device {
        Ok(SpanMut::from_raw(start, len))
    } else {
        Err(Error::DeviceMismatch)
    }
}

impl Placed {
    fn new(cells: SpanMut<u8>, mask: SpanMut<u8>, window: Window) -> Self {
        Self { plane: Plane { cells, mask, size: window.size, left: 0, top: 0 }, window }
    }

    /// For a launch that computes `cells`.
    pub fn planes<const N: usize>(layers: &[Self], cells: Window) -> [Plane; N] {
        let plane = |&Self { plane, window }: &Self| Plane {
            left: cells.column - window.column,
            top: cells.row - window.row,
            ..plane
        };
        std::array::from_fn(|index| layers.get(index).map_or(Plane::EMPTY, plane))
    }
}
