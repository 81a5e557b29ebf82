//! The machine on the CPU: each step is a vectorised loop over a run of cells from one row.

use std::ops::Range;

use kernels_gpu::calc::{
    FIRST_CONSTANT, NO_SLOT, Operator, PREVIOUS, Params, Read, Step, Value, is_undefined, of_row,
    settle,
};
use kernels_gpu::stored::Exceptions;
use kernels_gpu::{Cell, Span, with_cell_type};
use rayon::prelude::*;

use crate::device::cpu::vectorized;

/// Cells that go through a step together. A constant is kept as so many.
const LANES: usize = 32;
/// Cells in a run. A few slots of them fit the first-level cache.
const RUN: usize = 256;
/// Runs in a thread's share.
const SHARE: usize = 512;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Lanes<V>([V; LANES]);

/// The slots, one more for a result that has none, and then the constants.
struct Memory<V> {
    lanes: Vec<Lanes<V>>,
    slots: usize,
}

/// The first of an operand's [`Lanes`], and how many on its next are.
#[derive(Clone, Copy)]
struct Operand {
    first: usize,
    step: usize,
}

impl<V: Value> Memory<V> {
    fn slot(&self, slot: usize) -> Operand {
        Operand { first: slot * RUN / LANES, step: 1 }
    }

    #[inline(always)]
    fn operand(&self, operand: u32, previous: Operand) -> Operand {
        match operand {
            PREVIOUS => previous,
            FIRST_CONSTANT.. => Operand {
                first: self.slot(self.slots + 1).first + (operand - FIRST_CONSTANT) as usize,
                step: 0,
            },
            slot => self.slot(slot as usize),
        }
    }

    #[inline(always)]
    fn values(&mut self, slot: Operand, len: usize) -> &mut [V] {
        let lanes = &mut self.lanes[slot.first..][..RUN / LANES];
        // SAFETY: lanes have no padding, as their size is a multiple of their alignment.
        let all = unsafe { std::slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), RUN) };
        &mut all[..len]
    }

    /// Sets the first `len` values of a slot, and a few more.
    #[inline(always)]
    fn map(
        &mut self,
        to: Operand,
        operands: [Operand; 3],
        len: usize,
        apply: impl Fn([V; 3]) -> V,
    ) {
        for index in 0..len.div_ceil(LANES) {
            // SAFETY: sound steps name only slots and constants that there are.
            let [a, b, c] = operands
                .map(|it| unsafe { &self.lanes.get_unchecked(it.first + index * it.step).0 });
            let mut results = [V::MISSING; LANES];
            for lane in 0..LANES {
                results[lane] = apply([a[lane], b[lane], c[lane]]);
            }
            self.lanes[to.first + index].0 = results;
        }
    }
}

/// # Safety
/// The parameters are [sound](Params), on the CPU, for so many slots.
pub(super) unsafe fn evaluate<V: Value>(p: &Params<V>, slots: usize) -> Exceptions {
    let runs = p.size.width.div_ceil(RUN) * p.size.height;
    let shares = (0..runs.div_ceil(SHARE)).into_par_iter().map(|share| {
        // SAFETY: by this function's contract, and shares do not overlap.
        unsafe {
            let constants = (0..p.constants.len()).map(|index| p.constants.get(index));
            let values =
                std::iter::repeat_n(V::MISSING, (slots + 1) * RUN / LANES).chain(constants);
            let mut memory = Memory { lanes: values.map(|it| Lanes([it; LANES])).collect(), slots };
            let runs = share * SHARE..runs.min((share + 1) * SHARE);
            if V::IS_FLOAT {
                vectorised(p, &mut memory, runs)
            } else {
                evaluate_runs(p, &mut memory, runs)
            }
        }
    });
    shares.reduce(Exceptions::default, |mut all, share| {
        all += share;
        all
    })
}

vectorized! {
    /// # Safety
    /// As [`evaluate_runs`].
    unsafe fn vectorised<V: Value>(p: &Params<V>, memory: &mut Memory<V>, runs: Range<usize>) -> Exceptions {
        // SAFETY: the contract is the same. The test keeps the other types out of these copies.
        if V::IS_FLOAT { unsafe { evaluate_runs(p, memory, runs) } } else { Exceptions::default() }
    }
}

/// # Safety
/// As [`evaluate`], and no other thread has these runs.
#[inline(always)]
unsafe fn evaluate_runs<V: Value>(
    p: &Params<V>,
    memory: &mut Memory<V>,
    runs: Range<usize>,
) -> Exceptions {
    let (mut exceptions, in_a_row) = (Exceptions::default(), p.size.width.div_ceil(RUN));
    for run in runs {
        let (column, row) = (run % in_a_row * RUN, run / in_a_row);
        // SAFETY: by this function's contract.
        unsafe {
            Run { p, column, row, len: RUN.min(p.size.width - column) }
                .evaluate(memory, &mut exceptions)
        };
    }
    exceptions
}

/// `len` cells of the result. Every method has the contract of [`evaluate_runs`].
struct Run<'a, V> {
    p: &'a Params<V>,
    column: usize,
    row: usize,
    len: usize,
}

impl<V: Value> Run<'_, V> {
    #[inline(always)]
    unsafe fn evaluate(&self, memory: &mut Memory<V>, exceptions: &mut Exceptions) {
        let (&Self { p, column, row, len }, mut all_plain) = (self, true);
        let mut previous = memory.slot(memory.slots);
        // SAFETY: by the contract of `evaluate_runs`.
        unsafe {
            for index in 0..p.steps.len() {
                let Step { operator, slot, operands } = p.steps.get(index);
                let operator = Operator::from_number(operator);
                let to = memory.slot(if slot == NO_SLOT { memory.slots } else { slot.into() });
                let from = operands.map(|operand| memory.operand(operand, previous));
                match operator {
                    Operator::Load => {
                        self.load(&p.reads.get(operands[2] as usize), memory.values(to, len))
                    }
                    Operator::Slope | Operator::Aspect => {
                        self.relief(
                            operator,
                            &p.reads.get(operands[2] as usize),
                            memory.values(to, len),
                        );
                    }
                    Operator::Column => {
                        for (value, column) in
                            memory.values(to, len).iter_mut().zip(p.start[0] + column..)
                        {
                            *value = V::of(column as i64);
                        }
                    }
                    Operator::Row => memory.values(to, len).fill(V::of((p.start[1] + row) as i64)),
                    Operator::Area => memory.values(to, len).fill(V::of(of_row(p.areas, row))),
                    Operator::Store => {
                        let is_constant = from[0].step == 0;
                        if is_constant {
                            memory.map(to, from, len, |[a, ..]| a);
                        }
                        let (are_plain, any_missing) =
                            self.store(memory.values(if is_constant { to } else { from[0] }, len));
                        if are_plain && !(any_missing && p.audits_missing) {
                            return;
                        }
                        all_plain = are_plain;
                        memory.map(to, from, len, |[a, ..]| a);
                    }
                    Operator::Audit => {
                        let mut witnesses = [V::MISSING; RUN];
                        memory.map(to, from, len, |[a, ..]| a);
                        witnesses[..len].copy_from_slice(memory.values(to, len));
                        self.audit(
                            [memory.values(from[1], len), &witnesses],
                            all_plain,
                            exceptions,
                        );
                    }
                    _ if !V::IS_FLOAT => memory.map(
                        to,
                        from,
                        len,
                        #[inline(always)]
                        |all @ [a, b, _]| {
                            if operator.is_light() {
                                V::light(operator, all)
                            } else {
                                V::heavy(operator, [a, b])
                            }
                        },
                    ),
                    _ if operator.is_light() || !V::HAS_HEAVY => operator.with_light(
                        #[inline(always)]
                        |it| {
                            memory.map(
                                to,
                                from,
                                len,
                                #[inline(always)]
                                |all| V::light(it, all),
                            )
                        },
                    ),
                    _ => operator.with_heavy(
                        #[inline(always)]
                        |it| {
                            memory.map(
                                to,
                                from,
                                len,
                                #[inline(always)]
                                |[a, b, _]| V::heavy(it, [a, b]),
                            )
                        },
                    ),
                }
                previous = to;
            }
        }
    }

    /// Fills `values` from a band's row, starting so many columns and rows from the run's own cells.
    #[inline(always)]
    unsafe fn decode<T: Cell, U: Copy>(
        &self,
        read: &Read,
        [right, down]: [isize; 2],
        values: &mut [U],
        missing: U,
        decode: impl Fn(T) -> U,
    ) {
        let [column, row] =
            read.locate(self.column.wrapping_add_signed(right), self.row.wrapping_add_signed(down));
        let lanes_before = |end: usize| {
            (end.wrapping_sub(column) as isize).clamp(0, values.len() as isize) as usize
        };
        let within = if row < read.size.height {
            lanes_before(0)..lanes_before(read.size.width)
        } else {
            0..0
        };
        if within.len() < values.len() {
            values.fill(missing);
        }
        if within.is_empty() {
            return;
        }
        let first = |stride: usize| row * stride + column.wrapping_add(within.start);
        let (cells, values) = (read.cells.cast::<T>(), &mut values[within.clone()]);
        // The steps between two runs' loads keep the processor from seeing these coming.
        for ahead in (2 * RUN..3 * RUN).step_by(64 / size_of::<T>()) {
            cells.prefetch(first(read.strides[0]) + ahead);
        }
        // SAFETY: these cells are within the read's size.
        unsafe {
            for (value, &cell) in
                values.iter_mut().zip(slice(cells, first(read.strides[0]), within.len()))
            {
                *value = decode(cell);
            }
            if !read.mask.is_empty() {
                for (value, &mask) in
                    values.iter_mut().zip(slice(read.mask, first(read.strides[1]), within.len()))
                {
                    *value = if mask == 0 { missing } else { *value };
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn load(&self, read: &Read, values: &mut [V]) {
        let nodata = read.nodata;
        // SAFETY: by the contract of `evaluate_runs`.
        with_cell_type!(read.cell_type(), T => unsafe {
            self.decode(read, [0; 2], values, V::MISSING, #[inline(always)] |cell: T| {
                if nodata.is_valid(cell) { V::of(cell) } else { V::MISSING }
            })
        });
    }

    #[inline(always)]
    unsafe fn relief(&self, operator: Operator, read: &Read, values: &mut [V]) {
        let mut rows = [[f32::NAN; RUN + 2]; 3];
        for (heights, down) in rows.iter_mut().zip(-1..) {
            // SAFETY: by the contract of `evaluate_runs`.
            with_cell_type!(read.cell_type(), T => unsafe {
                self.decode(read, [-1, down], &mut heights[..self.len + 2], f32::NAN, #[inline(always)] |cell: T| read.height(cell))
            });
        }
        // SAFETY: as above.
        let (ground, mut angles) = (unsafe { of_row(self.p.ground, self.row) }, [0.0; RUN]);
        let around =
            |at: usize| [0, 1, 2].map(|row| [rows[row][at], rows[row][at + 1], rows[row][at + 2]]);
        match operator {
            Operator::Slope => {
                for at in 0..self.len.min(RUN) {
                    angles[at] = read.relief(Operator::Slope, around(at), ground);
                }
            }
            _ => {
                for at in 0..self.len.min(RUN) {
                    angles[at] = read.relief(Operator::Aspect, around(at), ground);
                }
            }
        }
        values.iter_mut().zip(angles).for_each(|(value, angle)| *value = V::of(angle));
    }

    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "the cells are not in `self`")]
    unsafe fn out<T: Cell>(&self) -> &mut [T] {
        let first = self.row * self.p.stride + self.column;
        // SAFETY: the run is within the result, and this thread's.
        unsafe {
            std::slice::from_raw_parts_mut(self.p.out.cast::<T>().as_ptr().add(first), self.len)
        }
    }

    /// Returns whether every cell was plain, and whether any is missing.
    #[inline(always)]
    unsafe fn store(&self, results: &[V]) -> (bool, bool) {
        let (storage, mut all_plain, mut any_missing) = (self.p.storage, true, false);
        // SAFETY: by the contract of `evaluate_runs`.
        with_cell_type!(storage.cell_type, T => for (to, result) in unsafe { self.out::<T>() }.iter_mut().zip(results) {
            let (cell, is_plain) = result.plain(&storage);
            (*to, all_plain, any_missing) = (cell, all_plain & is_plain, any_missing | result.is_missing());
        });
        (all_plain, any_missing)
    }

    #[inline(always)]
    unsafe fn audit(
        &self,
        [results, witnesses]: [&[V]; 2],
        all_plain: bool,
        exceptions: &mut Exceptions,
    ) {
        let pairs = || results.iter().copied().zip(witnesses.iter().copied());
        exceptions.undefined +=
            pairs().filter(|&(result, witness)| is_undefined(result, witness)).count() as u64;
        if !all_plain {
            // SAFETY: by the contract of `evaluate_runs`.
            with_cell_type!(self.p.storage.cell_type, T => for (to, pair) in unsafe { self.out::<T>() }.iter_mut().zip(pairs()) {
                *to = settle(pair.into(), &self.p.storage, exceptions);
            });
        }
    }
}

/// # Safety
/// The `len` elements from `first` on are in the span, alive on the CPU, and not written meanwhile.
#[inline(always)]
unsafe fn slice<'a, T: bytemuck::Pod>(span: Span<T>, first: usize, len: usize) -> &'a [T] {
    debug_assert!(first + len <= span.len());
    // SAFETY: by this function's contract.
    unsafe { std::slice::from_raw_parts(span.as_ptr().add(first), len) }
}
