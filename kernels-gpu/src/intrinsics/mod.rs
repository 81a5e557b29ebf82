//! The GPU's intrinsics, under the names that Rust-CUDA's `cuda_std` gives them.
//!
//! Blocks are one-dimensional; grids have one or two dimensions. Off the GPU these functions answer
//! only under an emulated driver, and panic elsewhere.

#[cfg(not(target_os = "cuda"))]
#[doc(hidden)]
pub mod emulated;
#[cfg(target_os = "cuda")]
mod nvptx;

#[cfg(not(target_os = "cuda"))]
use emulated as target;
#[cfg(target_os = "cuda")]
use nvptx as target;

pub(crate) use self::target::{load_global, prefetch_global, store_global};

/// The alignment that the GPU needs to move a `T` in its widest accesses.
#[inline(always)]
pub(crate) const fn vector_align<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

/// Where a thread is in its launch.
pub mod thread {
    pub use super::target::{
        block_dim_x, block_idx_x, block_idx_y, grid_dim_x, grid_dim_y, sync_threads, thread_idx_x,
    };

    /// This thread's number along the grid's first dimension.
    #[inline(always)]
    pub fn index_1d() -> usize {
        block_idx_x() as usize * block_dim_x() as usize + thread_idx_x() as usize
    }

    /// The number of threads along the grid's first dimension: the step of a grid-stride loop.
    #[inline(always)]
    pub fn num_threads_1d() -> usize {
        grid_dim_x() as usize * block_dim_x() as usize
    }
}

/// Exchanges among the 32 lanes of a warp.
pub mod warp {
    use bytemuck::Pod;

    use super::target;
    pub use super::target::{ballot, sync_warp};

    /// Lanes in a warp.
    pub const WARP_SIZE: u32 = 32;

    /// This thread's place in its warp.
    #[inline(always)]
    pub fn lane_id() -> u32 {
        target::thread_idx_x() % WARP_SIZE
    }

    macro_rules! shuffles {
        ($($(#[$doc:meta])* $name:ident($argument:ident);)*) => {$(
            $(#[$doc])*
            ///
            /// # Safety
            /// All 32 lanes reach this call together, and `T` is made of whole 32-bit words.
            #[inline(always)]
            pub unsafe fn $name<T: Pod>(mut value: T, $argument: u32) -> T {
                for word in bytemuck::cast_slice_mut::<T, u32>(core::slice::from_mut(&mut value)) {
                    // SAFETY: by this function's contract.
                    *word = unsafe { target::$name(*word, $argument) };
                }
                value
            }
        )*};
    }

    shuffles! {
        /// The `value` of the lane `delta` below this one, or this lane's own if there is none.
        shuffle_up(delta);
        /// The `value` of the lane `delta` above this one, or this lane's own if there is none.
        shuffle_down(delta);
        /// The `value` of the lane whose number is this one's XOR `mask`.
        shuffle_xor(mask);
        /// The `value` of lane `lane % 32`.
        shuffle_idx(lane);
    }
}

/// Memory that the threads of a block share.
pub mod shared {
    use core::marker::PhantomData;

    use bytemuck::Pod;

    use super::{target, vector_align};

    /// An array of `T` in shared memory.
    ///
    /// Every access has one contract: the elements lie within the bytes that the launch asked for, and
    /// a barrier separates a write from any other thread's access to the same element.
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

        #[inline(always)]
        fn address(self, index: usize) -> target::SharedAddress {
            self.0 + index as u32 * size_of::<T>() as u32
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
}
