//! A GPU thread's part of a run: the loop over the steps.
//!
//! The latest result stays in registers. Those cannot be indexed, so code that is too long to be repeated
//! for each lane works in the slots instead.

use core::hint::select_unpredictable as pick;

use bytemuck::Zeroable;

use super::slots::Slots;
use super::{NO_SLOT, Operator, PREVIOUS, Params, Read, Step, Value, is_undefined, of_row, settle};
use crate::intrinsics::{opaque, warp};
use crate::stored::{Exceptions, Nodata, Storage};
use crate::unroll::unrolled;
use crate::{Cell, CellType, with_cell_type};

pub(super) const WARP: usize = warp::WARP_SIZE as usize;

/// Every 32nd cell from `column` on, `N` in all. Every method has the contract of [`evaluate`](super::entries).
pub(super) struct Run<'a, V, const N: usize> {
    pub p: &'a Params<V>,
    pub slots: Slots<V, N>,
    pub column: usize,
    pub row: usize,
    /// The first cell's index in the output.
    pub first: usize,
    /// Whether all are within the result.
    pub is_whole: bool,
}

/// Unlike `array::from_fn`, it is sure to be inlined, which keeps the lanes in registers.
macro_rules! each {
    ($lane:ident => $value:expr) => {{
        let mut lanes = [Zeroable::zeroed(); N];
        unrolled!(for $lane in 0..N => lanes[$lane] = $value);
        lanes
    }};
}

/// The length of a loop that is not to be unrolled.
#[inline(always)]
fn rolled(count: usize) -> usize {
    opaque(count as u64) as u32 as usize
}

impl<V: Value, const N: usize> Run<'_, V, N> {
    /// Each step asks afresh. Otherwise all that any step could work out from them would be, for every run.
    #[inline(always)]
    fn place(&self) -> [usize; 2] {
        [opaque(self.column as u64) as usize, opaque(self.row as u64) as usize]
    }

    /// Likewise.
    #[inline(always)]
    fn storage(&self) -> Storage {
        let storage @ Storage { nodata: Nodata { low, high }, missing, substitute, .. } =
            self.p.storage;
        let nodata = Nodata { low: low.opaque(), high: high.opaque() };
        Storage { nodata, missing: missing.opaque(), substitute: substitute.opaque(), ..storage }
    }

    /// A bit for each lane that is among `width` columns, if the first is at `column`.
    #[inline(always)]
    fn within(column: usize, width: usize) -> u32 {
        let lanes_before = |end: usize| {
            let columns = (end.wrapping_sub(column) as isize).clamp(0, (N * WARP) as isize) as u32;
            (1 << columns.div_ceil(WARP as u32)) - 1
        };
        lanes_before(width) & !lanes_before(0)
    }

    /// The commonest load in few instructions: of floats that stand for themselves, at the result's own indices.
    #[inline(always)]
    unsafe fn load_plain(&self, read: u32) -> Option<[V; N]> {
        // SAFETY: the run is whole, and the band is laid out as the result is.
        unsafe {
            let read = self.p.reads.load::<1>(read as usize)[0];
            let first = opaque(self.first as u64) as usize;
            (read.is_plain != 0 && self.is_whole).then(
                #[inline(always)]
                || {
                    let cells: [f32; N] = each!(lane => read.cells.cast().get(first + lane * WARP));
                    each!(lane => V::of(cells[lane]))
                },
            )
        }
    }

    /// Likewise the commonest store. Returns false, and writes nothing, unless every cell is an ordinary `f32`.
    #[inline(always)]
    unsafe fn store_plain(&self, results: [V; N]) -> bool {
        let Storage { cell_type, nodata, .. } = self.storage();
        if !V::IS_FLOAT || cell_type != CellType::Float32 {
            return false;
        }
        let (cells, mut is_ordinary): ([f32; N], _) =
            (each!(lane => results[lane].to_f64() as f32), self.is_whole);
        unrolled!(for lane in 0..N => is_ordinary &= (cells[lane].abs() <= Cell::MAX) & nodata.is_valid(cells[lane]));
        if is_ordinary {
            let first = opaque(self.first as u64) as usize;
            // SAFETY: the cells are within the result, and this thread's.
            unrolled!(for lane in 0..N => unsafe { self.p.out.cast().set(first + lane * WARP, cells[lane]) });
        }
        is_ordinary
    }

    #[inline(always)]
    unsafe fn load(&self, read: &Read) -> [V; N] {
        let [column, row] = self.place();
        let [column, row] = read.locate(column, row);
        let mut wanted = pick(row < read.size.height, Self::within(column, read.size.width), 0);
        let index = |stride: usize, lane: usize| {
            row.wrapping_mul(stride).wrapping_add(column).wrapping_add(lane * WARP)
        };
        // SAFETY: only cells within the read's size are touched.
        unsafe {
            for lane in 0..if read.mask.is_empty() { 0 } else { rolled(N) } {
                if wanted & 1 << lane != 0 && read.mask.get(index(read.strides[1], lane)) == 0 {
                    wanted ^= 1 << lane;
                }
            }
            with_cell_type!(read.cell_type(), T => {
                let get = |lane| read.cells.cast::<T>().get(index(read.strides[0], lane));
                let value = |cell, is_wanted: bool| pick(is_wanted & read.nodata.is_valid(cell), V::of(cell), V::MISSING);
                let cells: [T; N] = each!(lane => if wanted & 1 << lane != 0 { get(lane) } else { T::zeroed() });
                each!(lane => value(cells[lane], wanted & 1 << lane != 0))
            })
        }
    }

    /// Those round a cell of the result.
    #[inline(always)]
    unsafe fn heights(read: &Read, column: usize, row: usize) -> [[f32; 3]; 3] {
        let (mut heights, [column, row]) = ([[f32::NAN; 3]; 3], read.locate(column, row));
        for down in 0..rolled(3) {
            let (mut line, row) = ([f32::NAN; 3], row.wrapping_add(down).wrapping_sub(1));
            with_cell_type!(read.cell_type(), T => for right in 0..3 {
                let column = column.wrapping_add(right).wrapping_sub(1);
                // SAFETY: only cells within the read's size are touched.
                unsafe {
                    if (column < read.size.width) & (row < read.size.height)
                        && (read.mask.is_empty() || read.mask.get(row * read.strides[1] + column) != 0)
                    {
                        line[right] = read.height(read.cells.cast::<T>().get(row * read.strides[0] + column));
                    }
                }
            });
            heights = [heights[1], heights[2], line];
        }
        heights
    }

    /// Returns whether every cell was plain.
    #[inline(always)]
    unsafe fn store(&self, results: [V; N]) -> bool {
        let ([column, row], storage, mut all_plain) = (self.place(), self.storage(), true);
        let (wanted, first) =
            (Self::within(column, self.p.size.width), row * self.p.stride + column);
        with_cell_type!(storage.cell_type, T => unrolled!(for lane in 0..N => {
            let (cell, is_plain) = results[lane].plain::<T>(&storage);
            all_plain &= is_plain;
            if wanted & 1 << lane != 0 {
                // SAFETY: the cell is within the result, and this thread's.
                unsafe { self.p.out.cast::<T>().set(first + lane * WARP, cell) };
            }
        }));
        all_plain
    }

    /// The first two operands are the witness and the result.
    #[inline(always)]
    unsafe fn audit(&self, [witness, result, _]: [u32; 3], all_plain: bool) -> Exceptions {
        let ([column, row], storage, mut exceptions) =
            (self.place(), self.storage(), Exceptions::default());
        let (wanted, first) =
            (Self::within(column, self.p.size.width), row * self.p.stride + column);
        // SAFETY: the cells are within the result, and this thread's.
        unsafe {
            let (results, witnesses) = (self.slots.fetch(result), self.slots.fetch(witness));
            for lane in 0..N {
                exceptions.undefined += u64::from(
                    is_undefined(results[lane], witnesses[lane]) & (wanted & 1 << lane != 0),
                );
            }
            for lane in 0..if all_plain { 0 } else { rolled(wanted.count_ones() as usize) } {
                let pair = [self.slots.get(result, lane), self.slots.get(witness, lane)];
                with_cell_type!(storage.cell_type, T => {
                    self.p.out.cast::<T>().set(first + lane * WARP, settle::<V, T>(pair, &storage, &mut exceptions));
                });
            }
        }
        exceptions
    }

    #[inline(always)]
    unsafe fn slow(&self, operator: Operator, [first, second, read]: [u32; 3], slot: u32) {
        // SAFETY: by the contract.
        unsafe {
            if operator.is_heavy() {
                let second = pick(second == PREVIOUS, first, second);
                for lane in 0..rolled(N) {
                    self.slots.set(
                        slot,
                        lane,
                        V::heavy(
                            operator,
                            [self.slots.get(first, lane), self.slots.get(second, lane)],
                        ),
                    );
                }
                return;
            }
            let [column, row] = self.place();
            let (read, ground) = (self.p.reads.get(read as usize), of_row(self.p.ground, row));
            for lane in 0..rolled(N) {
                let heights = Self::heights(&read, column + lane * WARP, row);
                self.slots.set(slot, lane, V::of(read.relief(operator, heights, ground)));
            }
        }
    }

    /// `HAS_SLOW` says whether the steps may have slow operators.
    #[inline(always)]
    pub unsafe fn evaluate<const HAS_SLOW: bool>(&self) -> Exceptions {
        let (p, slots, mut a, mut all_plain) = (self.p, self.slots, [V::MISSING; N], true);
        // SAFETY: by the contract.
        unsafe {
            let mut next = p.steps.load::<1>(0)[0];
            for index in 1..p.steps.len() as u32 {
                let Step { operator, slot, operands: operands @ [first, second, third] } = next;
                [next] = p.steps.load(index as usize);
                let operator = Operator::from_number(operator);
                if HAS_SLOW && operator.is_slow() {
                    self.slow(operator, operands, slot.into());
                    a = slots.fetch(slot.into());
                    continue;
                }
                if first != PREVIOUS {
                    a = slots.fetch(first);
                }
                match operator {
                    Operator::Load => {
                        a = match self.load_plain(third) {
                            Some(cells) => cells,
                            None => self.load(&p.reads.load::<1>(opaque(third.into()) as usize)[0]),
                        }
                    }
                    Operator::Column => {
                        let column = p.start[0] + self.place()[0];
                        a = each!(lane => V::of((column + lane * WARP) as u64));
                    }
                    Operator::Row => a = [V::of((p.start[1] + self.place()[1]) as u64); N],
                    Operator::Area => a = [V::of(of_row(p.areas, self.place()[1])); N],
                    Operator::Store => {
                        if self.store_plain(a) {
                            return Exceptions::default();
                        }
                        let mut any_missing = false;
                        all_plain = self.store(a);
                        unrolled!(for lane in 0..N => any_missing |= a[lane].is_missing());
                        if all_plain & !(any_missing & p.audits_missing) {
                            return Exceptions::default();
                        }
                    }
                    _ if !V::IS_FLOAT => {
                        let other = |operand| {
                            if operand == PREVIOUS { a[0] } else { slots.get(operand, 0) }
                        };
                        a = [V::light(operator, [a[0], other(second), other(third)]); N];
                    }
                    _ => {
                        a = operator.with_light(
                            #[inline(always)]
                            move |it| {
                                let b = if it.is_unary() { a } else { slots.fetch(second) };
                                let c = if it == Operator::If { slots.fetch(third) } else { a };
                                each!(lane => V::light(it, [a[lane], b[lane], c[lane]]))
                            },
                        )
                    }
                }
                if slot != NO_SLOT {
                    slots.keep(slot.into(), a);
                }
            }
            self.audit(next.operands, all_plain)
        }
    }

    /// Asks for the cells of all later bands at once, since a step waits for its own before the next begins.
    #[inline(always)]
    pub unsafe fn prefetch(&self) {
        let column = self.column + warp::lane_id() as usize * (N - 1);
        for index in 1..self.p.reads.len() as u32 {
            // SAFETY: by the contract.
            let [read] = unsafe { self.p.reads.load(index as usize) };
            let [column, row] = read.locate(column, self.row);
            let cell = row.wrapping_mul(read.strides[0]).wrapping_add(column);
            read.cells.prefetch(cell.wrapping_mul(read.cell_bytes as usize));
        }
    }
}
