//! Memory on the GPU, pinned memory on the host, and copies between them.

use std::ops::{Deref, DerefMut, Range};
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use cust::error::{CudaError, CudaResult};
use cust::sys;
use kernels_gpu::SpanMut;
use kernels_gpu::constant::{self, PATTERN};

use super::{Entered, Gpu, Launch, raw};
use crate::{Error, Result};

/// A pool of freed memory, which makes an allocation as cheap as a launch.
pub(super) struct Pool(sys::CUmemoryPool);

// SAFETY: this is a handle, and the driver's functions on it are thread-safe.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// A new pool, told to keep what is freed. The device's default one belongs to the whole process.
    pub fn of(device: cust::device::Device) -> CudaResult<Self> {
        let (mut pool, mut keep) = (ptr::null_mut(), u64::MAX);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: ptr::null_mut(),
            reserved: [0; 64],
        };
        // SAFETY: the first call writes one handle, and this attribute is a u64.
        unsafe {
            raw(sys::cuMemPoolCreate(&mut pool, &properties))?;
            raw(sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()))?;
        }
        Ok(Self(pool))
    }
}

/// Memory on the GPU, which only its own stream touches.
pub(crate) struct Memory {
    gpu: Arc<Gpu>,
    address: sys::CUdeviceptr,
    /// If it is owned, a multiple of [`PATTERN`].
    bytes: usize,
    is_owned: bool,
}

impl Gpu {
    /// Gives back what the pool is only keeping, of all that the host has waited for.
    pub fn release_memory(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.synchronize()?;
        // SAFETY: trimming releases only what is not in use.
        let trim = |pool: &Pool| raw(unsafe { sys::cuMemPoolTrimTo(pool.0, 0) });
        self.check("to release memory", self.processor.pool.as_ref().map_or(Ok(()), trim))
    }

    /// The bytes that are free, or that the pool is only keeping.
    pub fn available_memory(&self) -> Result<u64> {
        let _entered = self.enter()?;
        self.release_memory()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the driver writes two sizes.
        let status = unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        self.check("to report its memory", raw(status))?;
        Ok(free as u64)
    }

    /// At least `bytes` bytes, with arbitrary contents.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Memory> {
        let _entered = self.enter()?;
        let mut address = 0;
        let outcome = if bytes as u64 > self.card().memory {
            Err(CudaError::OutOfMemory)
        } else {
            let bytes = bytes.max(1).next_multiple_of(PATTERN);
            // SAFETY: the driver writes one address.
            let status = unsafe {
                match self.processor.pool {
                    Some(Pool(pool)) => {
                        sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, self.stream)
                    }
                    None => sys::cuMemAlloc_v2(&mut address, bytes),
                }
            };
            raw(status).map(|()| bytes)
        };
        if outcome == Err(CudaError::OutOfMemory) {
            let (needed, available) = (bytes as u64, self.available_memory()?);
            let job = "A buffer".into();
            return Err(Error::TooLarge { job, resource: "GPU memory", needed, available });
        }
        let bytes = self.check("to allocate", outcome)?;
        Ok(Memory { gpu: self.clone(), address, bytes, is_owned: true })
    }

    /// `bytes` zeros in host memory that copies to and from the GPU at the bus's full speed.
    pub fn pin(self: &Arc<Self>, bytes: usize) -> Result<Pinned> {
        let _entered = self.enter()?;
        let mut start = ptr::null_mut();
        // SAFETY: the driver writes one address.
        let outcome = raw(unsafe { sys::cuMemAllocHost_v2(&mut start, bytes.max(1)) });
        self.check("to pin host memory", outcome)?;
        // SAFETY: that many bytes were just allocated.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Pinned { gpu: self.clone(), bytes: ptr::slice_from_raw_parts_mut(start.cast(), bytes) })
    }

    /// Somebody else's memory, which dropping the result leaves alone.
    ///
    /// # Safety
    /// The bytes are this GPU's, and are only this stream's to use until its work on them is done.
    pub unsafe fn borrow(self: &Arc<Self>, start: *mut u8, bytes: usize) -> Memory {
        let address = start.expose_provenance() as sys::CUdeviceptr;
        Memory { gpu: Arc::clone(self), address, bytes, is_owned: false }
    }
}

impl Memory {
    /// Where the allocation starts, on the GPU.
    pub fn address(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Enters the context, for a call on the bytes from this address on.
    fn range(&self, start: usize, len: usize) -> Result<(Entered, sys::CUdeviceptr)> {
        assert!(start <= self.bytes && len <= self.bytes - start, "a copy is out of bounds");
        Ok((self.gpu.enter()?, self.address + start as u64))
    }

    pub fn upload(&mut self, start: usize, bytes: &[u8]) -> Result<()> {
        let (_entered, to) = self.range(start, bytes.len())?;
        if self.gpu.should_bounce(bytes) {
            // SAFETY: the range is in bounds, and borrowed exclusively.
            return unsafe { self.gpu.bounce_up(to, bytes) };
        }
        // SAFETY: both ranges are in bounds, and `bytes` stays borrowed until the wait below.
        let outcome = raw(unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), self.gpu.stream)
        });
        self.gpu.check("to upload", outcome).and(self.gpu.synchronize())
    }

    pub fn download(&self, start: usize, bytes: &mut [u8]) -> Result<()> {
        let (_entered, from) = self.range(start, bytes.len())?;
        self.gpu.mark_end()?;
        if self.gpu.should_bounce(bytes) {
            // SAFETY: the range is in bounds, and borrowed.
            return unsafe { self.gpu.bounce_down(from, bytes) };
        }
        // SAFETY: both ranges are in bounds, and `bytes` stays borrowed until the wait below.
        let outcome = raw(unsafe {
            sys::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), self.gpu.stream)
        });
        self.gpu.check("to download", outcome).and(self.gpu.synchronize())
    }

    /// Queues a copy of the first `bytes` of `other`, which belongs to the same stream.
    pub fn copy_from(&mut self, other: &Self, bytes: usize) -> Result<()> {
        assert!(bytes <= other.bytes, "a copy is out of bounds");
        let (_entered, to) = self.range(0, bytes)?;
        self.gpu.mark_start()?;
        // SAFETY: both ranges are in bounds, and freeing either is queued behind the copy.
        let outcome =
            raw(unsafe { sys::cuMemcpyDtoDAsync_v2(to, other.address, bytes, self.gpu.stream) });
        self.gpu.check("to copy", outcome)
    }

    pub fn set_bytes(&mut self, byte: u8) -> Result<()> {
        let (_entered, to) = self.range(0, self.bytes)?;
        // SAFETY: the range is this allocation.
        let outcome = raw(unsafe { sys::cuMemsetD8Async(to, byte, self.bytes, self.gpu.stream) });
        self.gpu.check("to clear memory", outcome)
    }

    /// Repeats `value` through the whole allocation.
    pub fn fill<T: Pod>(&mut self, value: T) -> Result<()> {
        const { assert!(PATTERN.is_multiple_of(size_of::<T>())) };
        self.repeat(0..self.bytes, |index| bytemuck::bytes_of(&value)[index % size_of::<T>()])
    }

    /// Uploads all that a new allocation will hold. A few bytes go as kernels' parameters, which the driver
    /// copies at once, so the host need not wait for the stream.
    pub fn initialize(&mut self, bytes: &[u8]) -> Result<()> {
        const FEW: usize = 8 * PATTERN;
        if bytes.len() > FEW {
            return self.upload(0, bytes);
        }
        (0..).step_by(PATTERN).zip(bytes.chunks(PATTERN)).try_for_each(|(start, piece)| {
            self.repeat(start..start + PATTERN, |index| piece.get(index).copied().unwrap_or(0))
        })
    }

    /// Fills some whole patterns.
    fn repeat(&mut self, range: Range<usize>, byte: impl Fn(usize) -> u8) -> Result<()> {
        assert!(self.is_owned && range.end <= self.bytes, "only our own memory is whole patterns");
        let pattern = bytemuck::cast(std::array::from_fn::<_, PATTERN, _>(byte));
        let out = SpanMut::from_raw(self.address().wrapping_add(range.start), range.len()).cast();
        let launch = Launch::covering(range.len() / PATTERN, constant::BLOCK);
        // SAFETY: the range is in bounds, and borrowed exclusively.
        unsafe {
            self.gpu.launch(constant::SET_CONSTANT, launch, &constant::Params { out, pattern })
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !self.is_owned {
            return;
        }
        // A GPU that has failed frees nothing, and has reported its failure elsewhere.
        let Ok(_entered) = self.gpu.enter() else { return };
        if self.gpu.processor.pool.is_some() {
            // SAFETY: the address came from this stream, whose earlier work finishes first.
            unsafe { sys::cuMemFreeAsync(self.address, self.gpu.stream) };
        } else if self.gpu.synchronize().is_ok() {
            // SAFETY: only this stream has used the address, and its work is done.
            unsafe { sys::cuMemFree_v2(self.address) };
        }
    }
}

/// Page-locked host memory, aligned for any cell type.
pub(crate) struct Pinned {
    gpu: Arc<Gpu>,
    bytes: *mut [u8],
}

// SAFETY: this owns its bytes, as a `Box<[u8]>` would.
unsafe impl Send for Pinned {}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and live until `drop`.
        unsafe { &*self.bytes }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { &mut *self.bytes }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Ok(_entered) = self.gpu.enter() {
            // SAFETY: the driver allocated it, and no copy outlives the borrow that it was given.
            unsafe { sys::cuMemFreeHost(self.bytes.cast()) };
        }
    }
}
