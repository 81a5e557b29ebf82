//! The machine on the GPU.
//!
//! A warp takes a *run* of cells from one row, and each of its threads every 32nd of them, so accesses are
//! coalesced whatever their alignment. The latest result stays in registers, and the slots are the thread's own.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;

use super::{
    Exact, FIRST_CONSTANT, NO_SLOT, Operator, PREVIOUS, Params, Read, Step, Value, is_undefined,
    of_row, settle,
};
use crate::intrinsics::{atomic, shared, thread, warp};
use crate::stored::Exceptions;
use crate::{SpanMut, kernel, with_cell_type};

/// Threads in a block.
pub const BLOCK: u32 = 128;
/// The cells that a thread owns, unless it has just one.
pub const CELLS: usize = 8;
const WARP: usize = warp::WARP_SIZE as usize;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch<V> {
    pub params: Params<V>,
    pub runs_in_a_row: u32,
    pub runs: u32,
    /// The cells that a thread owns. As a parameter, it keeps loops over them from being unrolled.
    pub cells: u32,
    /// How many cells ahead of its own a warp asks the cache for.
    pub lead: u32,
    /// Each slot of each thread, if those have one cell.
    pub slots: SpanMut<V>,
    /// One [`Exceptions`] to add to, or none.
    pub exceptions: SpanMut<Exceptions>,
}

/// A thread at work on `N` cells, from `column` on.
///
/// Every method has the contract of [`evaluate`].
struct Thread<'a, V, const N: usize> {
    p: &'a Params<V>,
    slots: SpanMut<V>,
    cells: u32,
    column: usize,
    row: usize,
}

/// Brings the next lane to the front, and puts `last` behind. Lanes in registers cannot be indexed.
#[inline(always)]
fn rotate<V: Copy, const N: usize>(lanes: &mut [V; N], last: V) {
    *lanes = core::array::from_fn(|lane| if lane + 1 < N { lanes[lane + 1] } else { last });
}

impl<V: Value, const N: usize> Thread<'_, V, N> {
    /// Where a slot has its `piece`th 16 bytes in shared memory. Those of neighbouring threads follow each other.
    #[inline(always)]
    fn piece(slot: u32, piece: usize) -> usize {
        let pieces = (size_of::<[V; N]>() / 16) as u32;
        ((slot * pieces + piece as u32) * BLOCK + thread::thread_idx_x()) as usize
            * (16 / size_of::<V>())
    }

    #[inline(always)]
    fn global_index(slot: u32) -> usize {
        slot as usize * thread::num_threads_1d() + thread::index_1d()
    }

    #[inline(always)]
    unsafe fn fetch(&self, operand: u32, previous: &[V; N]) -> [V; N] {
        // SAFETY: by the contract of `evaluate`.
        unsafe {
            match operand {
                PREVIOUS => *previous,
                FIRST_CONSTANT.. => [self.p.constants.get((operand - FIRST_CONSTANT) as usize); N],
                slot if N == 1 => [self.slots.get(Self::global_index(slot)); N],
                slot => {
                    let (memory, mut lanes) = (shared::dynamic_shared_mem::<V>(), [V::MISSING; N]);
                    for (piece, lanes) in lanes.chunks_mut(16 / size_of::<V>()).enumerate() {
                        match lanes.len() {
                            2 => lanes.copy_from_slice(&memory.load::<2>(Self::piece(slot, piece))),
                            _ => lanes.copy_from_slice(&memory.load::<4>(Self::piece(slot, piece))),
                        }
                    }
                    lanes
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn keep(&self, slot: u32, lanes: &[V; N]) {
        // SAFETY: by the contract of `evaluate`.
        unsafe {
            if N == 1 {
                return self.slots.set(Self::global_index(slot), lanes[0]);
            }
            let memory = shared::dynamic_shared_mem::<V>();
            for (piece, lanes) in lanes.chunks(16 / size_of::<V>()).enumerate() {
                match *lanes {
                    [a, b] => memory.store(Self::piece(slot, piece), [a, b]),
                    [a, b, c, d] => memory.store(Self::piece(slot, piece), [a, b, c, d]),
                    _ => {}
                }
            }
        }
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

    #[inline(always)]
    unsafe fn load(&self, read: &Read) -> [V; N] {
        let [column, row] = read.locate(self.column, self.row);
        let mut wanted =
            if row < read.size.height { Self::within(column, read.size.width) } else { 0 };
        let index = |stride: usize, lane: usize| {
            row.wrapping_mul(stride).wrapping_add(column).wrapping_add(lane * WARP)
        };
        // SAFETY: only cells within the read's size are touched.
        unsafe {
            if !read.mask.is_empty() {
                for lane in 0..N {
                    if wanted & 1 << lane != 0 && read.mask.get(index(read.strides[1], lane)) == 0 {
                        wanted ^= 1 << lane;
                    }
                }
            }
            with_cell_type!(read.cell_type(), T => {
                let mut cells = [T::zeroed(); N];
                for lane in 0..N {
                    if wanted & 1 << lane != 0 {
                        cells[lane] = read.cells.cast::<T>().get(index(read.strides[0], lane));
                    }
                }
                let mut values = [V::MISSING; N];
                for lane in 0..N {
                    if (wanted & 1 << lane != 0) & read.nodata.is_valid(cells[lane]) {
                        values[lane] = V::of(cells[lane]);
                    }
                }
                values
            })
        }
    }

    /// The heights round the cell in `column`.
    #[inline(always)]
    unsafe fn heights(&self, read: &Read, column: usize) -> [[f32; 3]; 3] {
        let (mut heights, [column, row]) = ([[f32::NAN; 3]; 3], read.locate(column, self.row));
        // A row of them for each turn, so that the code for each type stands three times rather than nine.
        for down in 0..self.cells.min(1) as usize * 3 {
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
            rotate(&mut heights, line);
        }
        heights
    }

    /// Returns whether every cell was plain.
    #[inline(always)]
    unsafe fn store(&self, results: &[V; N]) -> bool {
        let (wanted, first) =
            (Self::within(self.column, self.p.size.width), self.row * self.p.stride + self.column);
        let mut all_plain = true;
        with_cell_type!(self.p.storage.cell_type, T => for lane in 0..N {
            let (cell, is_plain) = results[lane].plain::<T>(&self.p.storage);
            all_plain &= is_plain;
            if wanted & 1 << lane != 0 {
                // SAFETY: the cell is within the result, and this thread's.
                unsafe { self.p.out.cast::<T>().set(first + lane * WARP, cell) };
            }
        });
        all_plain
    }

    #[inline(always)]
    unsafe fn audit(
        &self,
        [mut results, mut witnesses]: [[V; N]; 2],
        all_plain: bool,
        exceptions: &mut Exceptions,
    ) {
        let (wanted, first) =
            (Self::within(self.column, self.p.size.width), self.row * self.p.stride + self.column);
        let undefined =
            (0..N).map(|lane| u32::from(is_undefined(results[lane], witnesses[lane])) << lane);
        exceptions.undefined += u64::from((undefined.sum::<u32>() & wanted).count_ones());
        for lane in 0..if all_plain { 0 } else { wanted.count_ones() as usize } {
            with_cell_type!(self.p.storage.cell_type, T => {
                let cell = settle::<V, T>([results[0], witnesses[0]], &self.p.storage, exceptions);
                // SAFETY: the cell is within the result, and this thread's.
                unsafe { self.p.out.cast::<T>().set(first + lane * WARP, cell) };
            });
            rotate(&mut results, V::MISSING);
            rotate(&mut witnesses, V::MISSING);
        }
    }

    #[inline(always)]
    unsafe fn run(&self, exceptions: &mut Exceptions) {
        let (p, mut a, mut all_plain) = (self.p, [V::MISSING; N], true);
        // SAFETY: by the contract of `evaluate`.
        unsafe {
            for index in 0..p.steps.len() as u32 {
                let [Step { operator, slot, operands: [first, second, third] }] =
                    p.steps.load(index as usize);
                let operator = Operator::from_number(operator);
                if operator == Operator::If {
                    let (b, c) = (self.fetch(second, &a), self.fetch(third, &a));
                    a = self.fetch(first, &a);
                    a = core::array::from_fn(|lane| {
                        V::light(Operator::If, [a[lane], b[lane], c[lane]])
                    });
                } else if operator == Operator::Load {
                    a = self.load(&p.reads.load::<1>(third as usize)[0]);
                } else {
                    let mut b = self.fetch(second, &a);
                    a = self.fetch(first, &a);
                    match operator {
                        _ if operator.is_light() && !V::IS_FLOAT => {
                            a = [V::light(operator, [a[0], b[0], b[0]]); N]
                        }
                        _ if operator.is_light() => operator.with_light(
                            #[inline(always)]
                            |it| {
                                a = core::array::from_fn(|lane| {
                                    V::light(it, [a[lane], b[lane], b[lane]])
                                })
                            },
                        ),
                        Operator::Store => {
                            all_plain = self.store(&a);
                            let any_missing = a.iter().fold(false, |any, it| any | it.is_missing());
                            if all_plain & !(any_missing & p.audits_missing) {
                                return;
                            }
                        }
                        Operator::Audit => return self.audit([b, a], all_plain, exceptions),
                        Operator::Column => {
                            a = core::array::from_fn(|lane| {
                                V::of((p.start[0] + self.column + lane * WARP) as u64)
                            });
                        }
                        Operator::Row => a = [V::of((p.start[1] + self.row) as u64); N],
                        Operator::Area => a = [V::of(of_row(p.areas, self.row)); N],
                        Operator::Slope | Operator::Aspect => {
                            let (read, ground) =
                                (p.reads.get(third as usize), of_row(p.ground, self.row));
                            for lane in 0..self.cells as usize {
                                let heights = self.heights(&read, self.column + lane * WARP);
                                rotate(&mut a, V::of(read.relief(operator, heights, ground)));
                            }
                        }
                        _ if V::HAS_HEAVY => {
                            for _ in 0..self.cells {
                                let result = V::heavy(operator, [a[0], b[0]]);
                                rotate(&mut a, result);
                                rotate(&mut b, result);
                            }
                        }
                        _ => {}
                    }
                }
                if slot != NO_SLOT {
                    self.keep(slot.into(), &a);
                }
            }
        }
    }

    /// Asks for every band's cells at once, since a step waits for its own before the next begins.
    #[inline(always)]
    unsafe fn prefetch(&self, lead: u32) {
        let column = self.column + warp::lane_id() as usize * (N - 1) + lead as usize;
        for index in 0..self.p.reads.len() as u32 {
            // SAFETY: by the contract of `evaluate`.
            let [read] = unsafe { self.p.reads.load(index as usize) };
            let [column, row] = read.locate(column, self.row);
            let cell = row.wrapping_mul(read.strides[0]).wrapping_add(column);
            read.cells.prefetch(cell.wrapping_mul(read.cell_type().bytes()));
        }
    }
}

/// # Safety
/// The parameters are [sound](Params), blocks have [`BLOCK`] threads, `cells` is `N`, and the runs cover the
/// result. Each thread has its slots: in `slots` if `N` is 1, and otherwise in shared memory.
#[inline(always)]
unsafe fn evaluate<V: Value, const N: usize>(launch: Launch<V>) {
    let Launch { params, runs_in_a_row, runs, cells, lead, slots, exceptions: totals } = launch;
    let (mut exceptions, mut run) = (Exceptions::default(), thread::index_1d() / WARP);
    // SAFETY: by this function's contract. A warp's threads leave the loop together.
    unsafe {
        while run < runs as usize {
            let (row, column) =
                ((run as u32 / runs_in_a_row) as usize, (run as u32 % runs_in_a_row) as usize);
            let column = column * N * WARP + warp::lane_id() as usize;
            let thread = Thread::<V, N> { p: &params, slots, cells, column, row };
            thread.prefetch(lead);
            thread.run(&mut exceptions);
            run += thread::num_threads_1d() / WARP;
        }
        if totals.is_empty() || warp::ballot(exceptions != Exceptions::default()) == 0 {
            return;
        }
        for (index, count) in bytemuck::cast::<_, [u64; 4]>(exceptions).into_iter().enumerate() {
            let count = warp::warp_reduce(u32::MAX, count as u32, warp::WarpReductionOp::Add);
            if count > 0 && warp::lane_id() == 0 {
                atomic::mid::atomic_fetch_add_u64_device(
                    totals.cast::<u64>().as_ptr().add(index),
                    Relaxed,
                    count.into(),
                );
            }
        }
    }
}

kernel! {
    pub const CALC_F32 = calc_f32(Launch<f32>) => evaluate::<_, CELLS>;
    pub const CALC_F64 = calc_f64(Launch<f64>) => evaluate::<_, CELLS>;
    /// For more slots than shared memory holds.
    pub const CALC_F64_DEEP = calc_f64_deep(Launch<f64>) => evaluate::<_, 1>;
    pub const CALC_EXACT = calc_exact(Launch<Exact>) => evaluate::<_, 1>;
}
