//! Memory that the threads of a block share.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{target, vector_align};

/// An array of `T` in shared memory.
///
/// Every access has one contract: the elements lie within the array, or the bytes that the launch
/// asked for, and a barrier separates a write from any other thread's access to the same element.
#[derive(Clone, Copy)]
pub struct Shared<T>(target::SharedAddress, PhantomData<T>);

/// The shared memory that the launch asked for: 16-byte aligned, and uninitialised.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> Shared<T> {
    Shared(target::shared_memory(), PhantomData)
}

impl<T: Pod> Shared<T> {
    /// The array of `U` that starts after `count` elements of this one.
    #[inline(always)]
    pub fn after<U>(self, count: usize) -> Shared<U> {
        Shared(self.address(count), PhantomData)
    }

    /// The same array, whose address the compiler then holds in a register rather than working it out again.
    #[inline(always)]
    pub(crate) fn pinned(self) -> Self {
        Self(target::opaque(self.0.into()) as u32, PhantomData)
    }

    #[inline(always)]
    fn address(self, index: usize) -> target::SharedAddress {
        self.0.wrapping_add((index as u32).wrapping_mul(size_of::<T>() as u32))
    }

    /// The first element's address, for the functions of [`atomic`](super::atomic).
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        target::shared_pointer(self.0).cast()
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The contract of [`Shared`].
    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> T {
        // SAFETY: by this function's contract.
        unsafe { target::load_shared(self.address(index), align_of::<T>()) }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// The contract of [`Shared`].
    #[inline(always)]
    pub unsafe fn set(self, index: usize, value: T) {
        // SAFETY: by this function's contract.
        unsafe { target::store_shared(self.address(index), align_of::<T>(), value) }
    }

    /// Reads `N` elements from `index` on.
    ///
    /// # Safety
    /// The contract of [`Shared`], at an address aligned as for [`Span::load`](crate::Span::load).
    #[inline(always)]
    pub unsafe fn load<const N: usize>(self, index: usize) -> [T; N] {
        // SAFETY: by this function's contract.
        unsafe { target::load_shared(self.address(index), vector_align::<[T; N]>()) }
    }

    /// Writes `N` elements from `index` on.
    ///
    /// # Safety
    /// As [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn store<const N: usize>(self, index: usize, values: [T; N]) {
        // SAFETY: by this function's contract.
        unsafe { target::store_shared(self.address(index), vector_align::<[T; N]>(), values) }
    }
}

/// An array of `N` elements of `T` that each block has, as a [`Shared`]: `shared_array![f32; 256]`.
///
/// It is 16-byte aligned and uninitialised. Each place in the source has its own, and a kernel's
/// together take up to 48 KiB. `N` may not depend on a generic parameter, and one call of a macro of yours may
/// declare only one.
#[macro_export]
macro_rules! shared_array {
    ($element:ty; $count:expr) => {
        $crate::declared_array!(
            $element,
            size_of::<[$element; $count]>(),
            $crate::intrinsics::shared::key(concat!(module_path!(), ":", line!(), ":", column!()))
        )
    };
}

/// The array is declared outside any function, so that no copy of the code can make a second one.
#[cfg(target_os = "cuda")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! declared_array {
    ($element:ty, $bytes:expr, $key:expr) => {{
        // `global_asm!` cannot stand in a block, and a module cannot see the block's constants.
        mod declared {
            pub struct Array;
            core::arch::global_asm!(".shared .align 16 .b8 shared_{}[{}];", const Array::KEY, const Array::BYTES);
        }
        impl declared::Array {
            pub const KEY: u64 = $key;
            pub const BYTES: usize = $bytes;
        }
        $crate::intrinsics::shared::declared::<$element, { $key }, { $bytes }>()
    }};
}

#[cfg(not(target_os = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! declared_array {
    ($element:ty, $bytes:expr, $key:expr) => {
        $crate::intrinsics::shared::declared::<$element, { $key }, { $bytes }>()
    };
}

#[doc(hidden)]
#[inline(always)]
pub fn declared<T, const KEY: u64, const BYTES: usize>() -> Shared<T> {
    const { assert!(BYTES <= 48 << 10, "a shared array takes at most 48 KiB") };
    Shared(target::shared_array::<KEY, BYTES>(), PhantomData)
}

/// The FNV-1a hash of a place in the source.
#[doc(hidden)]
pub const fn key(place: &str) -> u64 {
    let (mut hash, mut rest) = (0xCBF2_9CE4_8422_2325_u64, place.as_bytes());
    while let [byte, later @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01B3), later);
    }
    hash
}
