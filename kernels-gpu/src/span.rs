//! Slices without a lifetime, which is how memory reaches a kernel.
//!
//! Debug builds check every index, and the emulated driver also checks alignment.

use bytemuck::Pod;

use crate::intrinsics::{load_global, prefetch_global, store_global, vector_align};

/// Memory that a kernel reads: an address on the device that runs it, and a length in elements.
///
/// On the GPU a span is of global memory, never of shared memory or of a local variable.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span<T> {
    start: *const T,
    len: usize,
}

/// Memory that a kernel reads and writes. Threads share it, and must keep to their own elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SpanMut<T> {
    start: *mut T,
    len: usize,
}

// SAFETY: a span is only an address. Every access is unsafe, and its caller rules out data races.
unsafe impl<T: Sync> Send for Span<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Span<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for SpanMut<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for SpanMut<T> {}

impl<T: Pod> Span<T> {
    /// A span of no elements, for a parameter that is not in use.
    #[doc(hidden)]
    pub const EMPTY: Self = Self::from_raw(core::ptr::null(), 0);

    /// `len` elements from `start`.
    #[inline(always)]
    #[doc(hidden)]
    pub const fn from_raw(start: *const T, len: usize) -> Self {
        Self { start, len }
    }

    /// The first element's address.
    #[inline(always)]
    pub const fn as_ptr(self) -> *const T {
        self.start
    }

    /// The number of elements.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The same bytes, as elements of another type.
    #[inline(always)]
    pub const fn cast<U: Pod>(self) -> Span<U> {
        Span::from_raw(self.start.cast(), self.len * size_of::<T>() / size_of::<U>())
    }

    /// Starts to bring an element into the cache, to be read soon. An index out of bounds does nothing.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        if index < self.len {
            prefetch_global(self.start.wrapping_add(index).cast());
        }
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The memory is alive on the device that runs this, `index < len`, and no other thread is writing
    /// the element.
    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> T {
        debug_assert!(index < self.len, "read {index} of {}", self.len);
        // SAFETY: by this function's contract.
        unsafe { load_global(self.start.add(index), align_of::<T>()) }
    }

    /// Reads `N` elements from `index` on, in as few accesses as the GPU can.
    ///
    /// # Safety
    /// As [`get`](Self::get), for each element. On the GPU, their address is also a multiple of the
    /// largest power of two, up to 16, that divides their size in bytes.
    #[inline(always)]
    pub unsafe fn load<const N: usize>(self, index: usize) -> [T; N] {
        debug_assert!(index + N <= self.len, "read {N} at {index} of {}", self.len);
        // SAFETY: by this function's contract.
        unsafe { load_global(self.start.add(index).cast(), vector_align::<[T; N]>()) }
    }
}

impl<T: Pod> SpanMut<T> {
    /// A span of no elements, for a parameter that is not in use.
    #[doc(hidden)]
    pub const EMPTY: Self = Self::from_raw(core::ptr::null_mut(), 0);

    /// `len` elements from `start`.
    #[inline(always)]
    #[doc(hidden)]
    pub const fn from_raw(start: *mut T, len: usize) -> Self {
        Self { start, len }
    }

    /// The first element's address.
    #[inline(always)]
    pub const fn as_ptr(self) -> *mut T {
        self.start
    }

    /// The number of elements.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The same bytes, as elements of another type.
    #[inline(always)]
    pub const fn cast<U: Pod>(self) -> SpanMut<U> {
        SpanMut::from_raw(self.start.cast(), self.len * size_of::<T>() / size_of::<U>())
    }

    /// The elements after the first `count`, of which there are as many.
    #[inline(always)]
    pub(crate) const fn skip(self, count: usize) -> Self {
        Self::from_raw(self.start.wrapping_add(count), self.len.wrapping_sub(count))
    }

    /// The same memory, for reading.
    #[inline(always)]
    pub const fn read_only(self) -> Span<T> {
        Span::from_raw(self.start, self.len)
    }

    /// Reads one element.
    ///
    /// # Safety
    /// As [`Span::get`].
    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> T {
        // SAFETY: the contract is the same.
        unsafe { self.read_only().get(index) }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// The memory is alive on the device that runs this, `index < len`, and no other thread is reading
    /// or writing the element.
    #[inline(always)]
    pub unsafe fn set(self, index: usize, value: T) {
        debug_assert!(index < self.len, "wrote {index} of {}", self.len);
        // SAFETY: by this function's contract.
        unsafe { store_global(self.start.add(index), align_of::<T>(), value) }
    }

    /// Writes `N` elements from `index` on, in as few accesses as the GPU can.
    ///
    /// # Safety
    /// As [`set`](Self::set), for each element, at an address that is aligned as for [`Span::load`].
    #[inline(always)]
    pub unsafe fn store<const N: usize>(self, index: usize, values: [T; N]) {
        debug_assert!(index + N <= self.len, "wrote {N} at {index} of {}", self.len);
        // SAFETY: by this function's contract.
        unsafe { store_global(self.start.add(index).cast(), vector_align::<[T; N]>(), values) }
    }
}

impl<T: Pod> From<&[T]> for Span<T> {
    #[inline(always)]
    fn from(slice: &[T]) -> Self {
        Self::from_raw(slice.as_ptr(), slice.len())
    }
}

impl<T: Pod> From<&mut [T]> for SpanMut<T> {
    #[inline(always)]
    fn from(slice: &mut [T]) -> Self {
        Self::from_raw(slice.as_mut_ptr(), slice.len())
    }
}
