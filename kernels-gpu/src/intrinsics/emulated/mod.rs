//! The intrinsics as questions to a scheduler, so that kernels compile and run on a CPU.

mod scheduler;

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, cast};

pub use self::scheduler::Multiprocessor;
use self::scheduler::{Stop, current, is_running, stop};
use super::warp::WARP_SIZE;
use super::{Scope, Shuffle, Update};
use crate::Cell;

/// A kernel compiled for the CPU, which takes the address of its parameters.
pub type Entry = unsafe extern "C-unwind" fn(*const core::ffi::c_void);

/// What an emulated driver finds under a kernel's name.
#[derive(Clone, Copy)]
pub struct Exported {
    pub entry: Entry,
    pub parameter_bytes: usize,
}

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name() -> u32 {
            $value
        }
    )*};
}

registers! {
    /// This thread's column in its block.
    thread_idx_x = current().place[0];
    /// Its row.
    thread_idx_y = current().place[1];
    /// Its layer.
    thread_idx_z = current().place[2];
    /// Columns of threads in a block.
    block_dim_x = current().shape.block[0];
    /// Rows of threads.
    block_dim_y = current().shape.block[1];
    /// Layers of threads.
    block_dim_z = current().shape.block[2];
    /// This block's column in the grid.
    block_idx_x = current().block[0];
    /// Its row.
    block_idx_y = current().block[1];
    /// Its layer.
    block_idx_z = current().block[2];
    /// Columns of blocks.
    grid_dim_x = current().shape.grid[0];
    /// Rows of blocks.
    grid_dim_y = current().shape.grid[1];
    /// Layers of blocks.
    grid_dim_z = current().shape.grid[2];
}

pub(super) fn lane_id() -> u32 {
    current().lane
}

pub(super) fn activemask() -> u32 {
    1 << lane_id()
}

pub(super) unsafe fn sync_threads() {
    stop(Stop::Barrier(false));
}

pub(super) unsafe fn sync_threads_count(vote: bool) -> u32 {
    stop(Stop::Barrier(vote))[0]
}

pub(super) unsafe fn sync_lanes(mask: u32) {
    stop(Stop::Exchange { mask, word: 0 });
}

pub(super) unsafe fn ballot(mask: u32, vote: bool) -> u32 {
    lanes_with(mask, vote.into(), 1)
}

pub(super) unsafe fn match_any(mask: u32, word: u32) -> u32 {
    lanes_with(mask, word, word)
}

fn lanes_with(mask: u32, word: u32, wanted: u32) -> u32 {
    let words = stop(Stop::Exchange { mask, word });
    (0..WARP_SIZE).map(|lane| u32::from(words[lane as usize] == wanted) << lane).sum::<u32>() & mask
}

pub(super) unsafe fn shuffle(kind: Shuffle, mask: u32, word: u32, operand: u32, width: u32) -> u32 {
    let words = stop(Stop::Exchange { mask, word });
    kind.source(lane_id(), operand, width).map_or(word, |lane| {
        assert!(mask >> lane & 1 != 0, "a shuffle reads lane {lane}, which its mask lacks");
        words[lane as usize]
    })
}

pub(super) fn fence(_: Scope) {
    core::sync::atomic::fence(SeqCst);
}

pub(super) use self::{fence as light_fence, load_atomic as load_acquire};

pub(super) fn nanosleep(_: u32) {
    give_way();
}

/// A thread that spins on a word must let the one run that will change it.
fn give_way() {
    if is_running() {
        stop(Stop::Pause);
    }
}

/// Replaces the `T` at an address with what `change` makes of it, and returns it.
///
/// # Safety
/// The contract of [`atomic`](super::atomic).
unsafe fn modify<T: Cell>(address: *mut T, change: impl Fn(T) -> T) -> T {
    macro_rules! through {
        ($Atomic:ty) => {
            cast(
                <$Atomic>::from_ptr(address.cast())
                    .update(SeqCst, SeqCst, |it| cast(change(cast(it)))),
            )
        };
    }
    // SAFETY: the contract is the same.
    unsafe { if size_of::<T>() == 4 { through!(AtomicU32) } else { through!(AtomicU64) } }
}

pub(super) unsafe fn update<T: Cell>(address: *mut T, update: Update, value: T, _: Scope) -> T {
    if matches!(update, Update::Exchange) {
        give_way();
    }
    let change = |old: T| {
        let (a, b) = (old.to_i128(), value.to_i128());
        T::from_i128(match update {
            Update::Exchange => return value,
            // Rounding the sum of two `f32` twice changes nothing.
            Update::Add if T::TYPE.is_float() => return T::from_f64(old.to_f64() + value.to_f64()),
            Update::Add => a + b,
            Update::And => a & b,
            Update::Or => a | b,
            Update::Xor => a ^ b,
            Update::Min => a.min(b),
            Update::Max => a.max(b),
        })
    };
    // SAFETY: the caller keeps the contract of atomics.
    unsafe { modify(address, change) }
}

pub(super) unsafe fn compare_and_swap<T: Cell>(address: *mut T, old: T, new: T, _: Scope) -> T {
    give_way();
    let is_old = |seen: &T| bytemuck::bytes_of(seen) == bytemuck::bytes_of(&old);
    // SAFETY: the caller keeps the contract of atomics.
    unsafe { modify(address, |seen| if is_old(&seen) { new } else { seen }) }
}

pub(super) unsafe fn load_atomic<T: Cell>(address: *mut T, _: Scope) -> T {
    give_way();
    // SAFETY: the caller keeps the contract of atomics.
    unsafe { modify(address, |seen| seen) }
}

/// The number of an array, times [`ARRAY_STEP`], and a place in it. The launch's own bytes are array 0.
pub(super) type SharedAddress = u32;
const ARRAY_STEP: u32 = 1 << 20;

pub(super) fn shared_memory() -> SharedAddress {
    0
}

pub(super) fn shared_array<const KEY: u64, const BYTES: usize>() -> SharedAddress {
    scheduler::declare_array(KEY, BYTES) as u32 * ARRAY_STEP
}

pub(super) fn shared_pointer(address: SharedAddress) -> *mut u8 {
    in_shared_memory::<()>(address).cast()
}

/// Also the CPU path's own loads, which need no alignment.
#[inline(always)]
pub(crate) unsafe fn load_global<T: Pod>(address: *const T, align: usize) -> T {
    assert!(!cfg!(feature = "emulate") || address.addr().is_multiple_of(align), "misaligned load");
    // SAFETY: the caller's address is valid for reading a `T`.
    unsafe { address.read_unaligned() }
}

#[inline(always)]
pub(crate) unsafe fn store_global<T: Pod>(address: *mut T, align: usize, value: T) {
    assert!(!cfg!(feature = "emulate") || address.addr().is_multiple_of(align), "misaligned store");
    // SAFETY: the caller's address is valid for writing a `T`.
    unsafe { address.write_unaligned(value) }
}

#[inline(always)]
pub(crate) fn opaque(value: u64) -> u64 {
    value
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "it is only a hint"))]
pub(crate) fn prefetch_global(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing that a program can see, and never faults.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
}

fn in_shared_memory<T>(address: SharedAddress) -> *mut T {
    let (array, start) =
        (scheduler::array((address / ARRAY_STEP) as usize), (address % ARRAY_STEP) as usize);
    let array = array.filter(|array| start + size_of::<T>() <= array.len());
    array.expect("beyond the block's shared memory").cast::<T>().wrapping_byte_add(start)
}

pub(super) unsafe fn load_shared<T: Pod>(address: SharedAddress, align: usize) -> T {
    // SAFETY: the address was just checked.
    unsafe { load_global(in_shared_memory::<T>(address), align) }
}

pub(super) unsafe fn store_shared<T: Pod>(address: SharedAddress, align: usize, value: T) {
    // SAFETY: the address was just checked.
    unsafe { store_global(in_shared_memory::<T>(address), align, value) }
}
