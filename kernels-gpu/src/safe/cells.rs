//! Kernels that write rasters.
//!
//! Without neighbourhoods, a GPU thread owns a few cells that follow each other, and moves them in wide
//! accesses. With them, a block stages a tile in shared memory, and a thread owns a few cells down a column.
//! A tile in which nothing is missing takes a path that tests for nothing, on either device.

use core::marker::PhantomData;

use super::cursor::{Lane, Spot};
pub use super::results::Results;
use super::scratch::Scratch;
use super::staging::{Layout, Loader, Staged};
use super::{Entry, Function, Launch, Named, Signature, THREADS, Work, reach};
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Kernel, Size};

/// What every GPU gives a block, and what leaves room for a second one.
const MOST_SHARED_BYTES: usize = 64 << 10;
const USUAL_SHARED_BYTES: usize = 32 << 10;
/// The most cells that a thread has down a column.
const ROWS: usize = 8;
/// Up to this reach, those cells share their loads, and wide tiles are best.
const NEAR: usize = 2;

/// How the devices take `F`.
struct Plan<F>(PhantomData<F>);

impl<F: Function<Result: Results>> Plan<F> {
    const REACH: usize = reach(F::ARGUMENTS);
    const CPU: &'static Layout = &Layout::new(Size::new(super::cursor::CPU_RUN, 32), F::ARGUMENTS);
    const GPU: &'static Layout = &{
        let tile = if Self::REACH <= NEAR { Size::new(128, 16) } else { Size::new(64, 32) };
        let is_usual = Layout::new(tile, F::ARGUMENTS).tiling.bytes <= USUAL_SHARED_BYTES;
        let layout = Layout::new(if is_usual { tile } else { Size::new(32, 8) }, F::ARGUMENTS);
        assert!(
            layout.tiling.bytes <= MOST_SHARED_BYTES,
            "these neighbourhoods do not fit a GPU's shared memory; take fewer, or narrower types"
        );
        layout
    };
    const IS_STAGED: bool = Self::GPU.tiling.bytes > 0;
    /// The cells of a thread that has no neighbourhoods.
    const LANES: usize = if has_narrow_input(F::ARGUMENTS) { 8 } else { 4 };
}

const fn has_narrow_input(arguments: &[Named]) -> bool {
    let [Named { input, .. }, later @ ..] = arguments else { return false };
    matches!(input, Some(input) if input.cell_type.bytes() < 4) || has_narrow_input(later)
}

pub const fn signature<F: Function<Result: Results>>(
    about: &'static str,
    entry: Kernel<Launch>,
) -> Signature {
    let entry = match Plan::<F>::IS_STAGED {
        true => Entry::Tiles(entry, Plan::<F>::GPU.tiling),
        false => Entry::Runs(entry, THREADS * Plan::<F>::LANES),
    };
    let (work, cpu) = (Work::Cells(F::Result::OUTPUTS), Plan::<F>::CPU.tiling);
    Signature { about, arguments: F::ARGUMENTS, work, entry, cpu }
}

/// # Safety
/// The launch is valid for `F`, and has the blocks that its [`Entry`] asks for.
#[inline(always)]
pub unsafe fn on_gpu<F: Function<Result: Results>>(launch: Launch) {
    // SAFETY: the contract is the same.
    unsafe {
        if const { Plan::<F>::IS_STAGED } {
            column::<F>(&launch);
        } else if const { Plan::<F>::LANES == 8 } {
            run::<F, 8>(&launch);
        } else {
            run::<F, 4>(&launch);
        }
    }
}

/// # Safety
/// As [`on_gpu`].
#[inline(always)]
unsafe fn run<F: Function<Result: Results>, const V: usize>(launch: &Launch) {
    let (first, len) = (thread::index_1d() * V, launch.size.width * launch.size.height);
    // SAFETY: the cells are in bounds, and this thread's alone.
    unsafe {
        let parameters = launch.parameters::<F>();
        if first + V <= len {
            let mut results = [None; V];
            unrolled!(for lane in 0..V => results[lane] = F::call(&Lane::<V> { launch, first, lane }, parameters));
            return Results::store(results, &launch.outputs, first);
        }
        for first in first..len {
            let result = F::call(&Lane::<1> { launch, first, lane: 0 }, parameters);
            Results::store([result], &launch.outputs, first);
        }
    }
}

/// # Safety
/// As [`on_gpu`].
#[inline(always)]
unsafe fn column<F: Function<Result: Results>>(launch: &Launch) {
    let (layout, scratch, size) = (Plan::<F>::GPU, Scratch::of_block(), launch.size);
    let (tile, thread) = (layout.tiling.tile, thread::thread_idx_x() as usize % THREADS);
    let (left, top) = layout.tiling.corner(size, thread::block_idx_x() as usize);
    let (rows, is_complete) = (
        tile.cells() / THREADS,
        left + tile.width <= size.width && top + tile.height <= size.height,
    );
    let (x, y) = (thread % tile.width, thread / tile.width * rows);
    let spot = |row: usize, is_complete| Spot {
        staged: Some(Staged { layout, scratch, x, y: y + row, is_complete }),
        ..Spot::new(launch, left + x, top + y + row)
    };
    let index = |row: usize| (top + y + row) * size.width + left + x;
    let mut loader = Loader::<true> { launch, layout, scratch, left, top, is_complete };
    // SAFETY: the whole block stages and meets. Then each cell that is in bounds has one thread.
    unsafe {
        F::stage(&mut loader);
        if thread::sync_threads_or(u32::from(!loader.is_complete)) != 0 {
            let rows = if left + x < size.width {
                rows.min(size.height.saturating_sub(top + y))
            } else {
                0
            };
            for row in 0..rows {
                Results::store([spot(row, false).call::<F>()], &launch.outputs, index(row));
            }
        } else if const { Plan::<F>::REACH <= NEAR } {
            let mut results = [None; ROWS];
            unrolled!(for row in 0..ROWS => if row < rows { results[row] = spot(row, true).call::<F>() });
            unrolled!(for row in 0..ROWS => if row < rows { Results::store([results[row]], &launch.outputs, index(row)) });
        } else {
            for row in 0..rows {
                Results::store([spot(row, true).call::<F>()], &launch.outputs, index(row));
            }
        }
    }
}

#[cfg(not(target_os = "cuda"))]
pub use self::cpu::*;

#[cfg(not(target_os = "cuda"))]
mod cpu {
    use core::mem::MaybeUninit;

    use super::super::cursor::CPU_RUN;
    use super::super::{GroundRow, MOST_OUTPUTS, Plane};
    use super::*;
    use crate::SpanMut;
    use bytemuck::Zeroable;

    pub fn merge<F>(_: &mut [u64], _: &[u64]) {}

    pub fn total<F>(_: &[u64]) {}

    /// # Safety
    /// As [`SafeKernel::on_cpu`](crate::SafeKernel::on_cpu).
    #[inline(always)]
    pub unsafe fn on_cpu<F: Function<Result: Results>>(
        launch: &Launch,
        tile: usize,
        scratch: &mut [u64],
    ) {
        let (layout, scratch, size) =
            (Plan::<F>::CPU, Scratch::at(scratch.as_mut_ptr()), launch.size);
        let (left, top) = layout.tiling.corner(size, tile);
        let mut loader = Loader::<false> { launch, layout, scratch, left, top, is_complete: true };
        // SAFETY: by this function's contract.
        unsafe {
            F::stage(&mut loader);
            for y in 0..layout.tiling.tile.height.min(size.height - top) {
                let spot = |is_complete| Spot {
                    staged: Some(Staged { layout, scratch, x: 0, y, is_complete }),
                    ..Spot::new(launch, left, top + y)
                };
                if const { !Plan::<F>::IS_STAGED } || loader.is_complete {
                    row::<F>(spot(true));
                } else {
                    row::<F>(spot(false));
                }
            }
        }
    }

    /// Computes a tile's row into the stack, which nothing else can point to, so that the loop vectorises.
    ///
    /// # Safety
    /// As [`on_cpu`], and `start` is the first cell of such a row.
    #[inline(always)]
    unsafe fn row<F: Function<Result: Results>>(start: Spot) {
        let Launch { size, outputs, .. } = start.launch;
        let (len, first) = (CPU_RUN.min(size.width - start.x), start.y * size.width + start.x);
        let mut cells = [const { MaybeUninit::<[u64; CPU_RUN]>::uninit() }; MOST_OUTPUTS];
        let mut masks = [const { MaybeUninit::<[u8; CPU_RUN]>::uninit() }; MOST_OUTPUTS];
        let mut planes = [Plane::EMPTY; MOST_OUTPUTS];
        for index in 0..MOST_OUTPUTS {
            planes[index].cells = SpanMut::from_raw(cells[index].as_mut_ptr().cast(), 8 * CPU_RUN);
            planes[index].mask = SpanMut::from_raw(masks[index].as_mut_ptr().cast(), CPU_RUN);
        }
        // SAFETY: the planes have room for a run of any type, and what is copied from them has been written.
        unsafe {
            // A load of one address that only some cells reach would keep the loop from vectorising.
            let ground = (!start.launch.ground.is_empty()).then(|| start.launch.ground_of(start.y));
            let (ground, given) =
                (Some(ground.unwrap_or(GroundRow::zeroed())), start.launch.parameters::<F>());
            let copy = (size_of::<F::Parameters>() <= 4 * CPU_RUN).then_some(*given);
            let parameters = copy.as_ref().unwrap_or(given);
            for along in 0..len {
                Results::store(
                    [F::call(&Spot { along, ground, ..start }, parameters)],
                    &planes,
                    along,
                );
            }
            for (index, output) in F::Result::OUTPUTS.iter().enumerate() {
                let (from, to, bytes) = (planes[index], outputs[index], output.cell_type.bytes());
                to.cells
                    .as_ptr()
                    .add(first * bytes)
                    .copy_from_nonoverlapping(from.cells.as_ptr(), len * bytes);
                if !output.cell_type.is_float() && !to.mask.is_empty() {
                    to.mask.as_ptr().add(first).copy_from_nonoverlapping(from.mask.as_ptr(), len);
                }
            }
        }
    }
}
