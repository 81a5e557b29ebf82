//! Where a thread is in its launch, and how it waits for the others.

use glam::{UVec2, UVec3};

pub use super::target::{
    block_dim_x, block_dim_y, block_dim_z, block_idx_x, block_idx_y, block_idx_z, grid_dim_x,
    grid_dim_y, grid_dim_z, thread_idx_x, thread_idx_y, thread_idx_z,
};
use super::{Scope, target};

macro_rules! vectors {
    ($($(#[$doc:meta])* $name:ident = $x:ident, $y:ident, $z:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> UVec3 {
            UVec3::new($x(), $y(), $z())
        }
    )*};
}

vectors! {
    /// This thread's place in its block.
    thread_idx = thread_idx_x, thread_idx_y, thread_idx_z;
    /// The threads along each side of a block.
    block_dim = block_dim_x, block_dim_y, block_dim_z;
    /// This block's place in the grid.
    block_idx = block_idx_x, block_idx_y, block_idx_z;
    /// The blocks along each side of the grid.
    grid_dim = grid_dim_x, grid_dim_y, grid_dim_z;
}

/// This thread's number among all: block after block, and with x counting fastest.
#[inline(always)]
pub fn index() -> usize {
    let flat = |at: UVec3, sides: UVec3| {
        (at.z as usize * sides.y as usize + at.y as usize) * sides.x as usize + at.x as usize
    };
    let threads = block_dim().element_product() as usize;
    flat(block_idx(), grid_dim()) * threads + flat(thread_idx(), block_dim())
}

/// This thread's number along the grid's first dimension.
#[inline(always)]
pub fn index_1d() -> usize {
    block_idx_x() as usize * block_dim_x() as usize + thread_idx_x() as usize
}

/// This thread's place along the grid's first two dimensions.
#[inline(always)]
pub fn index_2d() -> UVec2 {
    index_3d().truncate()
}

/// This thread's place along all three.
#[inline(always)]
pub fn index_3d() -> UVec3 {
    block_idx() * block_dim() + thread_idx()
}

/// The number of threads along the grid's first dimension: the step of a grid-stride loop.
#[inline(always)]
pub fn num_threads_1d() -> usize {
    grid_dim_x() as usize * block_dim_x() as usize
}

/// Whether this is the first thread of the first block.
#[inline(always)]
pub fn first() -> bool {
    index() == 0
}

/// The lanes in a warp.
#[inline(always)]
pub fn warp_size() -> u32 {
    super::warp::WARP_SIZE
}

/// Waits for the block's other threads, and makes their writes visible.
///
/// # Safety
/// Every thread of the block that has not returned reaches this same call.
#[inline(always)]
pub unsafe fn sync_threads() {
    // SAFETY: the contract is the same.
    unsafe { target::sync_threads() }
}

/// As [`sync_threads`], and counts the threads whose `predicate` is not 0.
///
/// # Safety
/// As [`sync_threads`].
#[inline(always)]
pub unsafe fn sync_threads_count(predicate: u32) -> u32 {
    // SAFETY: the contract is the same.
    unsafe { target::sync_threads_count(predicate != 0) }
}

/// As [`sync_threads`], and gives 1 if no thread's `predicate` is 0.
///
/// # Safety
/// As [`sync_threads`].
#[inline(always)]
pub unsafe fn sync_threads_and(predicate: u32) -> u32 {
    // SAFETY: the contract is the same.
    u32::from(unsafe { target::sync_threads_count(predicate == 0) } == 0)
}

/// As [`sync_threads`], and gives 1 if any thread's `predicate` is not 0.
///
/// # Safety
/// As [`sync_threads`].
#[inline(always)]
pub unsafe fn sync_threads_or(predicate: u32) -> u32 {
    // SAFETY: the contract is the same.
    u32::from(unsafe { sync_threads_count(predicate) } != 0)
}

/// The block's threads see this one's earlier accesses before its later ones.
#[inline(always)]
pub fn block_fence() {
    target::fence(Scope::Block);
}

/// Likewise, all threads of the GPU.
#[inline(always)]
pub fn device_fence() {
    target::fence(Scope::Device);
}

/// The same as [`device_fence`].
#[inline(always)]
pub fn grid_fence() {
    device_fence();
}

/// Likewise, the host and other GPUs too.
#[inline(always)]
pub fn system_fence() {
    target::fence(Scope::System);
}

/// Lets other threads run, for up to twice so many nanoseconds.
#[inline(always)]
pub fn nanosleep(nanoseconds: u32) {
    target::nanosleep(nanoseconds);
}
