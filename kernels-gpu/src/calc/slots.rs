//! A GPU thread's slots, each of `N` lanes: in shared memory, or if `N` is 1 in global memory.

use core::hint::select_unpredictable as pick;

use super::entries::BLOCK;
use super::{FIRST_CONSTANT, Value};
use crate::intrinsics::shared::{Shared, dynamic_shared_mem};
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Span, SpanMut};

/// Every method has the contract of [`evaluate`](super::entries), for operands that a step names.
#[derive(Clone, Copy)]
pub(super) struct Slots<V, const N: usize> {
    constants: Span<V>,
    global: SpanMut<V>,
    /// A copy of the constants, so that an operand of either kind takes the same instructions.
    table: Shared<V>,
    /// This thread's first lane. Those of neighbouring threads follow each other: wider accesses would save no
    /// bandwidth, and cost moves between registers.
    own: Shared<V>,
}

impl<V: Value, const N: usize> Slots<V, N> {
    /// The whole block calls it.
    #[inline(always)]
    pub unsafe fn new(constants: Span<V>, global: SpanMut<V>) -> Self {
        let (table, own) = (dynamic_shared_mem::<V>(), thread::thread_idx_x());
        if N > 1 && !constants.is_empty() {
            // SAFETY: each constant is one thread's to copy.
            unsafe {
                for index in (own..constants.len() as u32).step_by(BLOCK as usize) {
                    table.set(index as usize, constants.get(index as usize));
                }
                thread::sync_threads();
            }
        }
        Self {
            constants,
            global,
            table: table.pinned(),
            own: table.after(constants.len() + own as usize).pinned(),
        }
    }

    #[inline(always)]
    fn index(slot: u32, lane: usize) -> usize {
        match N {
            1 => slot as usize * thread::num_threads_1d() + thread::index_1d(),
            _ => ((slot * N as u32 + lane as u32) * BLOCK) as usize,
        }
    }

    /// One lane of a slot or a constant.
    #[inline(always)]
    pub unsafe fn get(self, operand: u32, lane: usize) -> V {
        let (is_constant, constant) =
            (operand >= FIRST_CONSTANT, operand.wrapping_sub(FIRST_CONSTANT) as usize);
        // SAFETY: by the contract.
        unsafe {
            match N {
                1 if is_constant => self.constants.get(constant),
                1 => self.global.get(Self::index(operand, lane)),
                _ => {
                    let first: Shared<V> = pick(
                        is_constant,
                        self.table.after(constant),
                        self.own.after(Self::index(operand, 0)),
                    );
                    first.get(lane * pick(is_constant, 0, BLOCK as usize))
                }
            }
        }
    }

    #[inline(always)]
    pub unsafe fn set(self, slot: u32, lane: usize, value: V) {
        // SAFETY: by the contract.
        unsafe {
            match N {
                1 => self.global.set(Self::index(slot, lane), value),
                _ => self.own.set(Self::index(slot, lane), value),
            }
        }
    }

    /// All lanes of a slot or a constant.
    #[inline(always)]
    pub unsafe fn fetch(self, operand: u32) -> [V; N] {
        let mut lanes = [V::MISSING; N];
        // SAFETY: by the contract.
        unrolled!(for lane in 0..N => lanes[lane] = unsafe { self.get(operand, lane) });
        lanes
    }

    #[inline(always)]
    pub unsafe fn keep(self, slot: u32, lanes: [V; N]) {
        // SAFETY: by the contract.
        unrolled!(for lane in 0..N => unsafe { self.set(slot, lane, lanes[lane]) });
    }
}
