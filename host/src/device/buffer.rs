//! A run of elements on either device.

use std::slice;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use kernels_gpu::{Span, SpanMut};
use rayon::prelude::*;

use crate::device::cpu;
use crate::device::gpu;
use crate::{Device, Error, Result};

/// What debug builds put in every byte of an output, so that a cell that nothing wrote shows.
const POISON: u8 = 0xA5;
/// The elements that one core fills or copies at a time.
const SHARE: usize = 1 << 18;

/// Elements in the memory of one device. On a GPU, our own start at a multiple of 256 bytes.
///
/// Ranges are the caller's to get right: one that is out of bounds panics.
pub(crate) struct Buffer<T> {
    device: Device,
    len: usize,
    storage: Storage<T>,
}

enum Storage<T> {
    Host(Vec<T>),
    /// Those from this index on.
    Aligned(Vec<T>, usize),
    /// A caller's memory on the host.
    Borrowed(SpanMut<u8>),
    Gpu(gpu::Memory),
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        Self { device: Device::cpu(), len: elements.len(), storage: Storage::Host(elements) }
    }
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// A buffer with arbitrary contents, for a kernel to overwrite.
    pub fn for_output(device: &Device, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(device, len)?;
        if cfg!(debug_assertions) {
            buffer.set_bytes(POISON)?;
        }
        Ok(buffer)
    }

    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(device, len)?;
        if device.is_gpu() {
            buffer.set_bytes(0)?;
        }
        Ok(buffer)
    }

    /// As [`zeroed`](Self::zeroed), but on the CPU too it starts a line of the cache.
    pub fn zeroed_in_lines(device: &Device, len: usize) -> Result<Self> {
        if device.is_gpu() {
            return Self::zeroed(device, len);
        }
        let spare = cpu::LINE / size_of::<T>();
        let elements: Vec<T> = cpu::zeroed(len.saturating_add(spare))?;
        let start = elements.as_ptr().align_offset(cpu::LINE).min(spare);
        Ok(Self { device: device.clone(), len, storage: Storage::Aligned(elements, start) })
    }

    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(device, elements.len())?;
        match &mut buffer.storage {
            Storage::Gpu(memory) => memory.initialize(cast_slice(elements))?,
            _ => buffer.upload(0, elements)?,
        }
        Ok(buffer)
    }

    /// As [`from_slice`](Self::from_slice), without a copy on the CPU.
    pub fn from_vec(device: &Device, elements: Vec<T>) -> Result<Self> {
        if device.is_gpu() { Self::from_slice(device, &elements) } else { Ok(elements.into()) }
    }

    fn allocate(device: &Device, len: usize) -> Result<Self> {
        let storage = match &device.0 {
            Some(gpu) => Storage::Gpu(gpu.allocate(len.saturating_mul(size_of::<T>()))?),
            None => Storage::Host(cpu::zeroed(len)?),
        };
        Ok(Self { device: device.clone(), len, storage })
    }

    /// `len` elements of somebody else's.
    ///
    /// # Safety
    /// They are aligned, on `device`, and alive for as long as the buffer and the work that is queued on
    /// it. Those that are read through it are initialised and written by nothing else, and those that are
    /// written are used by nothing else.
    pub unsafe fn borrow(device: &Device, start: *mut T, len: usize) -> Self {
        let storage = match &device.0 {
            // SAFETY: by this function's contract.
            Some(gpu) => Storage::Gpu(unsafe { gpu.borrow(start.cast(), len * size_of::<T>()) }),
            None => Storage::Borrowed(SpanMut::from_raw(start, len).cast()),
        };
        Self { device: device.clone(), len, storage }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The elements, for a kernel on this buffer's device to read.
    pub fn span(&self) -> Span<T> {
        match &self.storage {
            Storage::Host(elements) => elements.as_slice().into(),
            Storage::Aligned(elements, start) => elements[*start..][..self.len].into(),
            Storage::Borrowed(bytes) => bytes.read_only().cast(),
            Storage::Gpu(memory) => Span::from_raw(memory.address().cast(), self.len),
        }
    }

    /// The elements, for a kernel on this buffer's device to write.
    pub fn span_mut(&mut self) -> SpanMut<T> {
        match &mut self.storage {
            Storage::Host(elements) => elements.as_mut_slice().into(),
            Storage::Aligned(elements, start) => (&mut elements[*start..][..self.len]).into(),
            Storage::Borrowed(bytes) => bytes.cast(),
            Storage::Gpu(memory) => SpanMut::from_raw(memory.address().cast(), self.len),
        }
    }

    /// The elements of a buffer that is on the CPU.
    pub fn host(&self) -> Result<&[T]> {
        match self.device.is_gpu() {
            // SAFETY: the elements are ours, or are lent as `borrow` demands.
            false => Ok(unsafe { slice::from_raw_parts(self.span().as_ptr(), self.len) }),
            true => Err(Error::DeviceMismatch),
        }
    }

    /// The elements of a buffer that is on the CPU.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        match self.device.is_gpu() {
            // SAFETY: as in `host`, and `self` is borrowed exclusively.
            false => Ok(unsafe { slice::from_raw_parts_mut(self.span_mut().as_ptr(), self.len) }),
            true => Err(Error::DeviceMismatch),
        }
    }

    /// Copies `elements` in, from index `start` on.
    pub fn upload(&mut self, start: usize, elements: &[T]) -> Result<()> {
        match &mut self.storage {
            Storage::Gpu(memory) => memory.upload(start * size_of::<T>(), cast_slice(elements)),
            _ => {
                self.host_mut().map(|own| own[start..][..elements.len()].copy_from_slice(elements))
            }
        }
    }

    /// Fills `elements` from index `start` on, once the work queued so far is done.
    pub fn download(&self, start: usize, elements: &mut [T]) -> Result<()> {
        match &self.storage {
            Storage::Gpu(memory) => {
                memory.download(start * size_of::<T>(), cast_slice_mut(elements))
            }
            _ => self.host().map(|own| elements.copy_from_slice(&own[start..][..elements.len()])),
        }
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements = cpu::zeroed(self.len)?;
        self.download(0, &mut elements)?;
        Ok(elements)
    }

    /// As [`to_vec`](Self::to_vec), without a copy if the elements are a whole `Vec`.
    pub fn into_vec(self) -> Result<Vec<T>> {
        match self.storage {
            Storage::Host(elements) => Ok(elements),
            _ => self.to_vec(),
        }
    }

    /// Copies a buffer of the same length, from any device.
    pub fn copy_from(&mut self, other: &Self) -> Result<()> {
        assert_eq!(self.len, other.len);
        match (&mut self.storage, &other.storage) {
            (Storage::Gpu(to), Storage::Gpu(from)) if self.device == other.device => {
                to.copy_from(from, self.len * size_of::<T>())
            }
            (Storage::Gpu(_), Storage::Gpu(_)) => self.upload(0, &other.to_vec()?),
            (Storage::Gpu(_), _) => self.upload(0, other.host()?),
            (_, Storage::Gpu(_)) => other.download(0, self.host_mut()?),
            _ => cpu::with_threads(|| {
                let shares =
                    self.host_mut()?.par_chunks_mut(SHARE).zip(other.host()?.par_chunks(SHARE));
                shares.for_each(|(to, from)| to.copy_from_slice(from));
                Ok(())
            }),
        }
    }

    /// Sets every element of a buffer of our own. The size of `T` must divide 16.
    pub fn fill(&mut self, value: T) -> Result<()> {
        match &mut self.storage {
            Storage::Gpu(memory) => memory.fill(value),
            _ => cpu::with_threads(|| {
                self.host_mut()?.par_chunks_mut(SHARE).for_each(|share| share.fill(value));
                Ok(())
            }),
        }
    }

    fn set_bytes(&mut self, byte: u8) -> Result<()> {
        match &mut self.storage {
            Storage::Gpu(memory) => memory.set_bytes(byte),
            _ => self.host_mut().map(|own| cast_slice_mut(own).fill(byte)),
        }
    }
}
