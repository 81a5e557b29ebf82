//! Memory for one tile: a block's shared memory, or a core's own.

use bytemuck::Pod;

use crate::intrinsics::shared::dynamic_shared_mem;

#[cfg(target_os = "cuda")]
type Bytes = crate::intrinsics::shared::Shared<u8>;
#[cfg(not(target_os = "cuda"))]
type Bytes = *mut u8;

/// Every access lies within the memory, and is aligned. On a GPU it keeps the contract of `Shared`.
#[derive(Clone, Copy)]
pub struct Scratch(Bytes);

#[cfg(target_os = "cuda")]
impl Scratch {
    #[inline(always)]
    pub fn of_block() -> Self {
        Self(dynamic_shared_mem())
    }

    #[inline(always)]
    pub fn after(self, bytes: usize) -> Self {
        Self(self.0.after(bytes))
    }

    /// # Safety
    /// The contract of [`Scratch`].
    #[inline(always)]
    pub unsafe fn get<T: Pod>(self, index: usize) -> T {
        // SAFETY: the contract is the same.
        unsafe { self.0.after::<T>(0).get(index) }
    }

    /// # Safety
    /// The contract of [`Scratch`].
    #[inline(always)]
    pub unsafe fn set<T: Pod>(self, index: usize, value: T) {
        // SAFETY: the contract is the same.
        unsafe { self.0.after::<T>(0).set(index, value) }
    }
}

#[cfg(not(target_os = "cuda"))]
impl Scratch {
    #[inline(always)]
    pub fn of_block() -> Self {
        Self(dynamic_shared_mem().as_ptr())
    }

    #[inline(always)]
    pub fn at<T>(start: *mut T) -> Self {
        Self(start.cast())
    }

    #[inline(always)]
    pub fn after(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// # Safety
    /// The contract of [`Scratch`].
    #[inline(always)]
    pub unsafe fn get<T: Pod>(self, index: usize) -> T {
        // SAFETY: by this function's contract.
        unsafe { self.0.cast::<T>().add(index).read() }
    }

    /// # Safety
    /// The contract of [`Scratch`].
    #[inline(always)]
    pub unsafe fn set<T: Pod>(self, index: usize, value: T) {
        // SAFETY: by this function's contract.
        unsafe { self.0.cast::<T>().add(index).write(value) }
    }
}
