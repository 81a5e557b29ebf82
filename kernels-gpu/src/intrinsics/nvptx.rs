//! The intrinsics as PTX instructions.

use core::arch::{asm, global_asm, nvptx};

use bytemuck::Pod;

use super::{Scope, Shuffle, Update};
use crate::{Cell, CellType};

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident = $intrinsic:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> u32 {
            // SAFETY: reading a special register has no precondition.
            unsafe { nvptx::$intrinsic() }
        }
    )*};
}

registers! {
    /// This thread's column in its block.
    thread_idx_x = _thread_idx_x;
    /// Its row.
    thread_idx_y = _thread_idx_y;
    /// Its layer.
    thread_idx_z = _thread_idx_z;
    /// Columns of threads in a block.
    block_dim_x = _block_dim_x;
    /// Rows of threads.
    block_dim_y = _block_dim_y;
    /// Layers of threads.
    block_dim_z = _block_dim_z;
    /// This block's column in the grid.
    block_idx_x = _block_idx_x;
    /// Its row.
    block_idx_y = _block_idx_y;
    /// Its layer.
    block_idx_z = _block_idx_z;
    /// Columns of blocks.
    grid_dim_x = _grid_dim_x;
    /// Rows of blocks.
    grid_dim_y = _grid_dim_y;
    /// Layers of blocks.
    grid_dim_z = _grid_dim_z;
}

/// LLVM knows that these are convergent, and so never copies one into both arms of a branch, as it
/// does inline assembly.
mod llvm {
    unsafe extern "C" {
        #[link_name = "llvm.nvvm.read.ptx.sreg.laneid"]
        pub safe fn lane_id() -> u32;
        #[link_name = "llvm.nvvm.activemask"]
        pub safe fn activemask() -> u32;
        #[link_name = "llvm.nvvm.barrier.cta.red.popc.aligned.all"]
        pub fn sync_threads_count(barrier: u32, vote: bool) -> u32;
        #[link_name = "llvm.nvvm.bar.warp.sync"]
        pub fn sync_lanes(lanes: u32);
        #[link_name = "llvm.nvvm.vote.ballot.sync"]
        pub fn ballot(lanes: u32, vote: bool) -> u32;
        #[link_name = "llvm.nvvm.match.any.sync.i32"]
        pub fn match_any(lanes: u32, word: u32) -> u32;
        #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
        pub fn shuffle_up(lanes: u32, word: u32, delta: u32, bounds: u32) -> u32;
        #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
        pub fn shuffle_down(lanes: u32, word: u32, delta: u32, bounds: u32) -> u32;
        #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
        pub fn shuffle_xor(lanes: u32, word: u32, bits: u32, bounds: u32) -> u32;
        #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
        pub fn shuffle_idx(lanes: u32, word: u32, lane: u32, bounds: u32) -> u32;
    }
}

pub(super) use nvptx::_syncthreads as sync_threads;

pub(super) use self::llvm::{activemask, ballot, lane_id, match_any, sync_lanes};

/// # Safety
/// As [`sync_threads`](super::thread::sync_threads).
#[inline(always)]
pub(super) unsafe fn sync_threads_count(vote: bool) -> u32 {
    // SAFETY: the contract is the same.
    unsafe { llvm::sync_threads_count(0, vote) }
}

/// # Safety
/// As [`warp_shuffle_up`](super::warp::warp_shuffle_up).
#[inline(always)]
pub(super) unsafe fn shuffle(kind: Shuffle, mask: u32, word: u32, operand: u32, width: u32) -> u32 {
    // The second byte has the bits that number a group, and the first the last lane that may be read.
    let groups = (32 - width) << 8;
    // SAFETY: the contract is the same.
    unsafe {
        match kind {
            Shuffle::Up => llvm::shuffle_up(mask, word, operand, groups),
            Shuffle::Down => llvm::shuffle_down(mask, word, operand, groups | 31),
            Shuffle::Xor => llvm::shuffle_xor(mask, word, operand, groups | 31),
            Shuffle::Index => llvm::shuffle_idx(mask, word, operand, groups | 31),
        }
    }
}

/// An instruction whose text has the scope between two parts.
macro_rules! in_scope {
    ($scope:expr, $head:expr, $tail:expr $(, $($operands:tt)*)?) => {
        match $scope {
            Scope::Block => asm!(concat!($head, ".cta", $tail), $($($operands)*,)? options(nostack)),
            Scope::Device => asm!(concat!($head, ".gpu", $tail), $($($operands)*,)? options(nostack)),
            Scope::System => asm!(concat!($head, ".sys", $tail), $($($operands)*,)? options(nostack)),
        }
    };
}

#[inline(always)]
pub(super) fn fence(scope: Scope) {
    // SAFETY: a fence has no precondition.
    unsafe { in_scope!(scope, "fence.sc", ";") }
}

/// One that only acquires and releases.
#[inline(always)]
pub(super) fn light_fence(scope: Scope) {
    // SAFETY: a fence has no precondition.
    unsafe { in_scope!(scope, "fence.acq_rel", ";") }
}

#[inline(always)]
pub(super) fn nanosleep(nanoseconds: u32) {
    // SAFETY: sleeping has no precondition.
    unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) }
}

/// An access to the `T` at an address, by one instruction for four bytes and another for eight.
macro_rules! access {
    ($scope:expr, $head:literal, $narrow:literal | $wide:literal, $tail:literal, $address:expr $(, $value:expr)*) => {{
        use bytemuck::cast;
        if size_of::<T>() == 4 {
            let seen: u32;
            in_scope!($scope, $head, concat!($narrow, $tail), out(reg32) seen, in(reg64) $address $(, in(reg32) cast::<T, u32>($value))*);
            cast(seen)
        } else {
            let seen: u64;
            in_scope!($scope, $head, concat!($wide, $tail), out(reg64) seen, in(reg64) $address $(, in(reg64) cast::<T, u64>($value))*);
            cast(seen)
        }
    }};
}

/// # Safety
/// The contract of [`atomic`](super::atomic).
#[inline(always)]
pub(super) unsafe fn update<T: Cell>(address: *mut T, update: Update, value: T, scope: Scope) -> T {
    macro_rules! atom {
        ($narrow:literal | $wide:literal) => {
            access!(scope, "atom.relaxed", $narrow | $wide, " {}, [{}], {};", address, value)
        };
    }
    let is_signed = matches!(T::TYPE, CellType::Int32 | CellType::Int64);
    // SAFETY: the contract is the same.
    unsafe {
        match update {
            Update::Add if T::TYPE.is_float() => atom!(".add.f32" | ".add.f64"),
            Update::Add => atom!(".add.u32" | ".add.u64"),
            Update::And => atom!(".and.b32" | ".and.b64"),
            Update::Or => atom!(".or.b32" | ".or.b64"),
            Update::Xor => atom!(".xor.b32" | ".xor.b64"),
            Update::Min if is_signed => atom!(".min.s32" | ".min.s64"),
            Update::Min => atom!(".min.u32" | ".min.u64"),
            Update::Max if is_signed => atom!(".max.s32" | ".max.s64"),
            Update::Max => atom!(".max.u32" | ".max.u64"),
            Update::Exchange => atom!(".exch.b32" | ".exch.b64"),
        }
    }
}

/// # Safety
/// The contract of [`atomic`](super::atomic).
#[inline(always)]
pub(super) unsafe fn compare_and_swap<T: Cell>(address: *mut T, old: T, new: T, scope: Scope) -> T {
    // SAFETY: the contract is the same.
    unsafe {
        access!(
            scope,
            "atom.relaxed",
            ".cas.b32" | ".cas.b64",
            " {}, [{}], {}, {};",
            address,
            old,
            new
        )
    }
}

/// # Safety
/// The contract of [`atomic`](super::atomic).
#[inline(always)]
pub(super) unsafe fn load_atomic<T: Cell>(address: *mut T, scope: Scope) -> T {
    // SAFETY: the contract is the same.
    unsafe { access!(scope, "ld.relaxed", ".b32" | ".b64", " {}, [{}];", address) }
}

/// # Safety
/// The contract of [`atomic`](super::atomic).
#[inline(always)]
pub(super) unsafe fn load_acquire<T: Cell>(address: *mut T, scope: Scope) -> T {
    // SAFETY: the contract is the same.
    unsafe { access!(scope, "ld.acquire", ".b32" | ".b64", " {}, [{}];", address) }
}

#[inline(always)]
pub fn prefetch_global(address: *const u8) {
    // SAFETY: a prefetch changes nothing that a program can see, and never faults.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(readonly, nostack)) }
}

/// The same value. The compiler cannot work anything out from it ahead of time, and then hold that in registers.
#[inline(always)]
pub fn opaque(mut value: u64) -> u64 {
    // SAFETY: it has no instruction.
    unsafe { asm!("// {}", inout(reg64) value, options(nomem, nostack)) };
    value
}

global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

/// An address in shared memory, which has 32-bit addresses of its own.
pub type SharedAddress = u32;

#[inline(always)]
pub fn shared_memory() -> SharedAddress {
    let start;
    // SAFETY: this only takes an address.
    unsafe { asm!("mov.u32 {}, dynamic_shared;", out(reg32) start, options(pure, nomem, nostack)) };
    start
}

#[inline(always)]
pub fn shared_array<const KEY: u64, const BYTES: usize>() -> SharedAddress {
    let start;
    // SAFETY: this only takes an address.
    unsafe {
        asm!("mov.u32 {}, shared_{};", out(reg32) start, const KEY, options(pure, nomem, nostack))
    };
    start
}

#[inline(always)]
pub fn shared_pointer(address: SharedAddress) -> *mut u8 {
    let pointer;
    // SAFETY: this only converts an address.
    unsafe {
        asm!("cvta.shared.u64 {}, {};", out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack))
    };
    pointer
}

/// Loads and stores that name their address space. rustc knows only generic pointers, which cost every
/// access a test of where it points.
macro_rules! address_space {
    ($load:ident, $store:ident, $space:literal, $From:ty, $To:ty, $Bits:ty, $reg:ident) => {
        /// # Safety
        /// `address` is in this space, valid for reading a `T`, and a multiple of `align`, which is a
        /// power of two that divides the size of `T`.
        #[inline(always)]
        pub unsafe fn $load<T: Pod>(address: $From, align: usize) -> T {
            let mut value = T::zeroed();
            let width = align.min(16);
            for piece in 0..size_of::<T>() / width {
                let from = address as $Bits + (piece * width) as $Bits;
                let mut w = [0_u32; 4];
                // SAFETY: by this function's contract; the piece lies within `value`.
                unsafe {
                    match width {
                        16 => asm!(concat!("ld.", $space, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) w[0], out(reg32) w[1], out(reg32) w[2], out(reg32) w[3], in($reg) from, options(pure, readonly, nostack)),
                        8 => asm!(concat!("ld.", $space, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) w[0], out(reg32) w[1], in($reg) from, options(pure, readonly, nostack)),
                        4 => asm!(concat!("ld.", $space, ".b32 {}, [{}];"), out(reg32) w[0], in($reg) from, options(pure, readonly, nostack)),
                        2 => asm!(concat!("ld.", $space, ".u16 {}, [{}];"), out(reg32) w[0], in($reg) from, options(pure, readonly, nostack)),
                        _ => asm!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg32) w[0], in($reg) from, options(pure, readonly, nostack)),
                    }
                    (&raw mut value).cast::<u8>().add(piece * width).copy_from_nonoverlapping(w.as_ptr().cast(), width);
                }
            }
            value
        }

        /// # Safety
        /// As for loading, with `address` valid for writing.
        #[inline(always)]
        pub unsafe fn $store<T: Pod>(address: $To, align: usize, value: T) {
            let width = align.min(16);
            for piece in 0..size_of::<T>() / width {
                let to = address as $Bits + (piece * width) as $Bits;
                let mut w = [0_u32; 4];
                // SAFETY: by this function's contract; the piece lies within `value`.
                unsafe {
                    (&raw const value).cast::<u8>().add(piece * width).copy_to_nonoverlapping(w.as_mut_ptr().cast(), width);
                    match width {
                        16 => asm!(concat!("st.", $space, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($reg) to, in(reg32) w[0], in(reg32) w[1], in(reg32) w[2], in(reg32) w[3], options(nostack)),
                        8 => asm!(concat!("st.", $space, ".v2.b32 [{}], {{{}, {}}};"), in($reg) to, in(reg32) w[0], in(reg32) w[1], options(nostack)),
                        4 => asm!(concat!("st.", $space, ".b32 [{}], {};"), in($reg) to, in(reg32) w[0], options(nostack)),
                        2 => asm!(concat!("st.", $space, ".u16 [{}], {};"), in($reg) to, in(reg32) w[0], options(nostack)),
                        _ => asm!(concat!("st.", $space, ".u8 [{}], {};"), in($reg) to, in(reg32) w[0], options(nostack)),
                    }
                }
            }
        }
    };
}

address_space!(load_global, store_global, "global", *const T, *mut T, usize, reg64);
address_space!(load_shared, store_shared, "shared", SharedAddress, SharedAddress, u32, reg32);
