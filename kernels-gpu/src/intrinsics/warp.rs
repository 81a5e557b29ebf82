//! Exchanges among the 32 lanes of a warp.
//!
//! A function that takes a `mask` has one contract: each lane whose bit is set, and no other, reaches that
//! same call with that same mask. The shorter forms are for all 32 lanes. Values are whole 32-bit words.

use bytemuck::Pod;

use super::{Shuffle, target};

/// Lanes in a warp.
pub const WARP_SIZE: u32 = 32;
const ALL_LANES: u32 = u32::MAX;

/// This thread's place in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    target::lane_id()
}

/// The same in a block of one dimension, where the compiler sees how it follows from the thread's number.
#[inline(always)]
pub(crate) fn lane_1d() -> u32 {
    target::thread_idx_x() % WARP_SIZE
}

/// The lanes that happen to run this call together. On the CPU each runs it alone.
#[inline(always)]
pub fn activemask() -> u32 {
    target::activemask()
}

/// Waits for the warp's other lanes, and makes their writes visible.
///
/// # Safety
/// All 32 lanes reach this call together.
#[inline(always)]
pub unsafe fn sync_warp() {
    // SAFETY: by this function's contract.
    unsafe { target::sync_lanes(ALL_LANES) }
}

/// As [`sync_warp`], for some lanes.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn sync_lanes(mask: u32) {
    // SAFETY: the contract is the same.
    unsafe { target::sync_lanes(mask) }
}

/// A word whose bit `n` is the `vote` of lane `n`.
///
/// # Safety
/// All 32 lanes reach this call together.
#[inline(always)]
pub unsafe fn ballot(vote: bool) -> u32 {
    // SAFETY: by this function's contract.
    unsafe { target::ballot(ALL_LANES, vote) }
}

/// As [`ballot`], for some lanes.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    // SAFETY: the contract is the same.
    unsafe { target::ballot(mask, predicate) }
}

/// Whether each lane's `predicate` holds.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_vote_all(mask: u32, predicate: bool) -> bool {
    // SAFETY: the contract is the same.
    unsafe { target::ballot(mask, !predicate) == 0 }
}

/// Whether any lane's `predicate` holds.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_vote_any(mask: u32, predicate: bool) -> bool {
    // SAFETY: the contract is the same.
    unsafe { target::ballot(mask, predicate) != 0 }
}

#[inline(always)]
fn words<T: Pod>(value: &mut T) -> &mut [u32] {
    const { assert!(align_of::<T>() >= 4, "lanes exchange whole 32-bit words") };
    bytemuck::cast_slice_mut(core::slice::from_mut(value))
}

/// The lanes whose `value` has the same bits as this one's.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_match_any<T: Pod>(mask: u32, mut value: T) -> u32 {
    // SAFETY: the contract is the same.
    words(&mut value)
        .iter()
        .fold(mask, |same, &word| same & unsafe { target::match_any(mask, word) })
}

/// The mask, if every lane's `value` has the same bits.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_match_all<T: Pod>(mask: u32, value: T) -> Option<u32> {
    // SAFETY: the contract is the same.
    (unsafe { warp_match_any(mask, value) } == mask).then_some(mask)
}

/// How [`warp_reduce`] joins two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum WarpReductionOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// An integer that [`warp_reduce`] takes. Its sums wrap.
pub trait WarpReduceValue: Pod {
    #[doc(hidden)]
    fn join(self, other: Self, operation: WarpReductionOp) -> Self;
}

macro_rules! reducible {
    ($($integer:ty),*) => {$(
        impl WarpReduceValue for $integer {
            #[inline(always)]
            fn join(self, other: Self, operation: WarpReductionOp) -> Self {
                match operation {
                    WarpReductionOp::Add => self.wrapping_add(other),
                    WarpReductionOp::Min => self.min(other),
                    WarpReductionOp::Max => self.max(other),
                    WarpReductionOp::And => self & other,
                    WarpReductionOp::Or => self | other,
                    WarpReductionOp::Xor => self ^ other,
                }
            }
        }
    )*};
}

reducible!(u32, i32, u64, i64);

/// Joins the lanes' values: in five shuffles for a whole warp, and otherwise in one for each lane.
///
/// # Safety
/// The [contract of a mask](self).
#[inline(always)]
pub unsafe fn warp_reduce<T: WarpReduceValue>(
    mask: u32,
    value: T,
    operation: WarpReductionOp,
) -> T {
    let mut total = value;
    // SAFETY: the lanes have one mask, so they take the same turns, and read only each other.
    unsafe {
        if mask == ALL_LANES {
            for step in 0..WARP_SIZE.ilog2() {
                total = total.join(shuffle_xor(total, 1 << step), operation);
            }
            return total;
        }
        for lane in (0..WARP_SIZE).filter(|lane| mask >> lane & 1 != 0) {
            let (other, _) = warp_shuffle_idx(mask, value, lane, WARP_SIZE);
            total = if lane == lane_id() { total } else { total.join(other, operation) };
        }
    }
    total
}

impl Shuffle {
    /// The lane that `lane` reads in groups of `width`, unless that is out of its reach.
    #[inline(always)]
    pub(super) fn source(self, lane: u32, operand: u32, width: u32) -> Option<u32> {
        let (first, operand) = (lane & !(width - 1), operand % WARP_SIZE);
        let source = match self {
            Self::Up => lane.checked_sub(operand).filter(|&source| source >= first)?,
            Self::Down => lane + operand,
            Self::Xor => lane ^ operand,
            Self::Index => first + operand % width,
        };
        (source < first + width).then_some(source)
    }
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $whole:ident, $masked:ident($operand:ident) = $kind:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// All 32 lanes reach this call together, and `T` is made of whole 32-bit words.
        #[inline(always)]
        pub unsafe fn $whole<T: Pod>(value: T, $operand: u32) -> T {
            // SAFETY: by this function's contract.
            unsafe { $masked(ALL_LANES, value, $operand, WARP_SIZE).0 }
        }

        #[doc = concat!("As [`", stringify!($whole), "`], in groups of `width` lanes, and says whether there was such a lane.")]
        ///
        /// # Safety
        /// The [contract of a mask](self), which has the lanes that are read. `width` is a power of two up to 32.
        #[inline(always)]
        pub unsafe fn $masked<T: Pod>(mask: u32, mut value: T, $operand: u32, width: u32) -> (T, bool) {
            for word in words(&mut value) {
                // SAFETY: the contract is the same.
                *word = unsafe { target::shuffle(Shuffle::$kind, mask, *word, $operand, width) };
            }
            (value, Shuffle::$kind.source(lane_id(), $operand, width).is_some())
        }
    )*};
}

shuffles! {
    /// The `value` of the lane `delta` below this one, or this lane's own if there is none.
    shuffle_up, warp_shuffle_up(delta) = Up;
    /// The `value` of the lane `delta` above this one, or this lane's own if there is none.
    shuffle_down, warp_shuffle_down(delta) = Down;
    /// The `value` of the lane whose number is this one's XOR `bits`.
    shuffle_xor, warp_shuffle_xor(bits) = Xor;
    /// The `value` of lane `lane % 32`.
    shuffle_idx, warp_shuffle_idx(lane) = Index;
}
