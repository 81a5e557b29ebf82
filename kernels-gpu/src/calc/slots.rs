//! A GPU thread's slots, each of `N` lanes: in shared memory, or if `N` is 1 in global memory.

use super::entries::BLOCK;
use super::{FIRST_CONSTANT, Value};
use crate::intrinsics::shared::dynamic_shared_mem;
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Span, SpanMut};

/// Every method has the contract of [`evaluate`](super::entries), for operands that a step names.
#[derive(Clone, Copy)]
pub(super) struct Slots<V, const N: usize> {
    pub constants: Span<V>,
    pub global: SpanMut<V>,
}

impl<V: Value, const N: usize> Slots<V, N> {
    /// Those of neighbouring threads follow each other. Wider accesses would save no bandwidth, and cost moves
    /// between registers.
    #[inline(always)]
    fn index(slot: u32, lane: usize) -> usize {
        match N {
            1 => slot as usize * thread::num_threads_1d() + thread::index_1d(),
            _ => (slot * N as u32 * BLOCK + thread::thread_idx_x() + lane as u32 * BLOCK) as usize,
        }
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
        let mut lanes = [V::MISSING; N];
        // SAFETY: by the contract.
        unsafe {
            if operand >= FIRST_CONSTANT {
                let constant = self.get(operand, 0);
                unrolled!(for lane in 0..N => lanes[lane] = constant);
            } else {
                unrolled!(for lane in 0..N => lanes[lane] = self.get(operand, lane));
            }
        }
        lanes
    }

    #[inline(always)]
    pub unsafe fn keep(self, slot: u32, lanes: [V; N]) {
        // SAFETY: by the contract.
        unrolled!(for lane in 0..N => unsafe { self.set(slot, lane, lanes[lane]) });
    }
}
