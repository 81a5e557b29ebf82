//! A GPU thread's slots, each of `N` lanes: in shared memory, or if `N` is 1 in global memory.

use super::entries::BLOCK;
use super::{FIRST_CONSTANT, Value};
use crate::intrinsics::shared::dynamic_shared_mem;
use crate::intrinsics::thread;
use crate::{Span, SpanMut};

/// Every method has the contract of [`evaluate`](super::entries), for operands that a step names.
#[derive(Clone, Copy)]
pub(super) struct Slots<V, const N: usize> {
    pub constants: Span<V>,
    pub global: SpanMut<V>,
}

impl<V: Value, const N: usize> Slots<V, N> {
    /// The lanes in the widest access. Those of neighbouring threads follow each other, in all banks.
    const PIECE: usize = 16 / size_of::<V>();

    #[inline(always)]
    fn index(slot: u32, lane: usize) -> usize {
        if N == 1 {
            return slot as usize * thread::num_threads_1d() + thread::index_1d();
        }
        let (lane, piece) = (lane as u32, Self::PIECE as u32);
        (slot * N as u32 * BLOCK
            + thread::thread_idx_x() * piece
            + lane / piece * piece * BLOCK
            + lane % piece) as usize
    }

    /// One lane of a slot or a constant.
    #[inline(always)]
    pub unsafe fn get(self, operand: u32, lane: usize) -> V {
        // SAFETY: by the contract.
        unsafe {
            match operand {
                FIRST_CONSTANT.. => self.constants.get((operand - FIRST_CONSTANT) as usize),
                slot if N == 1 => self.global.get(Self::index(slot, lane)),
                slot => dynamic_shared_mem().get(Self::index(slot, lane)),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn set(self, slot: u32, lane: usize, value: V) {
        // SAFETY: by the contract.
        unsafe {
            match N {
                1 => self.global.set(Self::index(slot, lane), value),
                _ => dynamic_shared_mem().set(Self::index(slot, lane), value),
            }
        }
    }

    /// All lanes of a slot or a constant.
    #[inline(always)]
    pub unsafe fn fetch(self, operand: u32) -> [V; N] {
        // SAFETY: by the contract.
        unsafe {
            if N == 1 || operand >= FIRST_CONSTANT {
                return [self.get(operand, 0); N];
            }
            let (memory, mut lanes) = (dynamic_shared_mem::<V>(), [V::MISSING; N]);
            for piece in 0..N / Self::PIECE {
                let (index, lanes) =
                    (Self::index(operand, piece * Self::PIECE), &mut lanes[piece * Self::PIECE..]);
                match Self::PIECE {
                    2 => lanes[..2].copy_from_slice(&memory.load::<2>(index)),
                    _ => lanes[..4].copy_from_slice(&memory.load::<4>(index)),
                }
            }
            lanes
        }
    }

    #[inline(always)]
    pub unsafe fn keep(self, slot: u32, lanes: &[V; N]) {
        // SAFETY: by the contract.
        unsafe {
            if N == 1 {
                return self.set(slot, 0, lanes[0]);
            }
            for piece in 0..N / Self::PIECE {
                let (index, lanes) =
                    (Self::index(slot, piece * Self::PIECE), &lanes[piece * Self::PIECE..]);
                match Self::PIECE {
                    2 => dynamic_shared_mem().store(index, [lanes[0], lanes[1]]),
                    _ => {
                        dynamic_shared_mem().store(index, [lanes[0], lanes[1], lanes[2], lanes[3]])
                    }
                }
            }
        }
    }
}
