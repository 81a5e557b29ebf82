//! Proximity's stages on the CPU. Where a GPU gives each column of a tile a lane of a warp, packing,
//! searching and evaluating give it a lane of a vector.

use std::ops::Range;

use kernels_gpu::proximity::candidates::Gather;
use kernels_gpu::proximity::envelope::Scene;
use kernels_gpu::proximity::evaluate::{Cursor, Evaluate, Output, limited};
use kernels_gpu::proximity::metric::{Metric, Site};
use kernels_gpu::proximity::near::{self, Nearby, REACH, STRIDE, VIEW, is_final};
use kernels_gpu::proximity::pack::{Rule, bits_where};
use kernels_gpu::proximity::slab::{Fact, Slab};
use kernels_gpu::proximity::{SIDE, Stage};
use rayon::prelude::*;

use super::STRIP;
use crate::device::cpu::vectorized;
use crate::{Cell, Result, Size};

/// Shares out `count` pieces of work, in tasks of at least `least`. Their costs differ widely.
fn in_tasks(count: usize, least: usize, work: impl Fn(Range<usize>) + Sync) -> Result<()> {
    const TASKS_PER_CORE: usize = 32;
    let per_task =
        (count / (TASKS_PER_CORE * rayon::current_num_threads())).max(1).next_multiple_of(least);
    let tasks = (0..count.div_ceil(per_task)).into_par_iter().with_max_len(1);
    tasks.for_each(|task| work(task * per_task..count.min((task + 1) * per_task)));
    Ok(())
}

/// # Safety
/// As [`Stage::run`], for every item.
pub(super) unsafe fn run<S: Stage>(stage: &S) -> Result<()> {
    // SAFETY: by this function's contract; each item is in one task.
    in_tasks(stage.items(), S::BLOCK as usize, |items| unsafe { run_items(stage, items) })
}

/// # Safety
/// As [`Stage::run`], on a slab that has been surveyed.
pub(super) unsafe fn search_nearby(search: &near::Params) -> Result<()> {
    // SAFETY: by this function's contract; each tile is in one task.
    in_tasks(search.slab.tile_count(), 32, |tiles| unsafe { search_tiles(search, tiles) })
}

/// # Safety
/// As [`Stage::run`], on a slab whose edges have their envelopes.
pub(super) unsafe fn rank(gather: &Gather) -> Result<()> {
    // SAFETY: by this function's contract; each strip is in one task.
    (0..gather.slab.strips).into_par_iter().for_each(|strip| unsafe {
        let count = gather.rank(strip, 0..gather.slab.mask.bands(), 0);
        gather.candidates.counts.set(strip as usize, count);
    });
    Ok(())
}

/// # Safety
/// As [`Stage::run`], for every item.
pub(super) unsafe fn evaluate<M: Metric>(evaluate: &Evaluate<M>) -> Result<()> {
    // SAFETY: by this function's contract; each run is in one task.
    in_tasks(evaluate.runs(), 8, |runs| unsafe { evaluate_runs(evaluate, runs) })
}

vectorized! {
    /// Fills `words` with the mask of `size` stored cells, less those where `valid` has a zero.
    ///
    /// # Safety
    /// The rule's ranges are alive in the host's memory.
    pub(super) unsafe fn pack<'a, Stored: Copy + 'a, T: Cell, R: Fn(usize) -> &'a [Stored], F: Fn(Stored) -> T>(
        rule: &Rule,
        size: Size,
        cells_in_row: R,
        decode: F,
        valid: &[u8],
        words: &mut [u32],
    ) {
        for row in 0..size.height {
            for (strip, cells) in cells_in_row(row).chunks(STRIP).enumerate() {
                let mut decoded = [T::MIN; STRIP];
                for (cell, stored) in decoded.iter_mut().zip(padded(cells)) {
                    *cell = decode(stored);
                }
                // SAFETY: by this function's contract.
                let mut bits = unsafe { rule.test(&decoded) } & u32::MAX >> (STRIP - cells.len());
                if !valid.is_empty() {
                    let valid = &valid[row * size.width + strip * STRIP..][..cells.len()];
                    bits &= bits_where(&padded(valid), |valid| valid != 0);
                }
                words[strip * size.height + row] = bits;
            }
        }
    }

    /// # Safety
    /// As [`Stage::run`].
    unsafe fn run_items<S: Stage>(stage: &S, items: Range<usize>) {
        // A copy, which the stage's stores cannot change, stays in registers.
        let stage = *stage;
        for item in items {
            // SAFETY: by this function's contract.
            unsafe { stage.run(item) }
        }
    }

    /// # Safety
    /// As [`search_nearby`], and the tiles are the caller's alone.
    unsafe fn search_tiles(search: &near::Params, tiles: Range<usize>) {
        let slab = &search.slab;
        for number in tiles {
            let (strip, band) = slab.tile_across(number);
            // SAFETY: by this function's contract.
            unsafe {
                if slab.is_pending(strip) {
                    continue;
                }
                match search.is_promising(strip, band) && search_tile(search, strip, band) {
                    true => slab.set(strip, band, Fact::Settled, 1),
                    false => slab.mark_pending(strip),
                }
            }
        }
    }

    /// # Safety
    /// As [`evaluate`], and the runs are the caller's alone.
    unsafe fn evaluate_runs<M: Metric>(evaluate: &Evaluate<M>, runs: Range<usize>) {
        let evaluate = *evaluate;
        for number in runs {
            // SAFETY: by this function's contract.
            unsafe {
                if let Some((strip, bands)) = evaluate.tiles(number) {
                    evaluate_run(&evaluate, strip, bands);
                }
            }
        }
    }
}

/// Up to a strip's cells, with the first one repeated in the lanes beyond them.
#[inline(always)]
fn padded<T: Copy>(cells: &[T]) -> [T; STRIP] {
    cells.try_into().unwrap_or_else(|_| {
        let mut whole = [cells[0]; STRIP];
        whole[..cells.len()].copy_from_slice(cells);
        whole
    })
}

/// # Safety
/// The output covers this row of this strip, which is the caller's alone.
#[inline(always)]
unsafe fn write_row(slab: &Slab, output: &Output, strip: u32, row: u32, distances: [f32; STRIP]) {
    let start = output.index(slab.column(strip), row);
    // SAFETY: by this function's contract.
    unsafe {
        match slab.columns_in(strip) as usize {
            STRIP => output.distances.store(start, distances),
            lanes => output.distances.as_ptr().add(start).copy_from(distances.as_ptr(), lanes),
        }
    }
}

#[inline(always)]
fn squared_gaps(row: Nearby) -> [u16; STRIP] {
    let mut squares = [0; STRIP];
    for lane in 0..STRIP {
        squares[lane] = (row.gap(lane as u32) as u16).pow(2);
    }
    squares
}

/// Writes a tile by searching the rows nearby, and says whether that has settled it.
///
/// # Safety
/// As [`search_tiles`].
#[inline(always)]
unsafe fn search_tile(search: &near::Params, strip: u32, band: u32) -> bool {
    let near::Params { slab, output, lengths, .. } = search;
    // SAFETY: by this function's contract.
    if unsafe { slab.get(strip, band, Fact::Solid) } == u32::MAX {
        for row in band * SIDE..(band + 1) * SIDE {
            // SAFETY: likewise; a solid tile is whole.
            unsafe { write_row(slab, output, strip, row, [0.0; STRIP]) };
        }
        return true;
    }
    // SAFETY: by this function's contract.
    let squares = |index| squared_gaps(unsafe { search.nearby(strip, band, index) });
    let mut view = [[0; STRIP]; VIEW];
    let (top, mut filled_from, mut filled_to) = (band * SIDE, REACH, REACH);
    let mut in_raster = [0; STRIP];
    in_raster[..slab.columns_in(strip) as usize].fill(u16::MAX);
    // A row seldom needs much less reach than the one before it, so its search begins about there.
    let mut reach = 0;
    for row in top..slab.mask.height.min(top + SIDE) {
        let (own, mut offset, mut least) = (REACH + (row - top) as usize, 0, in_raster);
        loop {
            while filled_to <= own + reach {
                (view[filled_to], filled_to) = (squares(filled_to), filled_to + 1);
            }
            while filled_from > own - reach {
                (view[filled_from - 1], filled_from) = (squares(filled_from - 1), filled_from - 1);
            }
            while offset <= reach {
                let (over, under) = (&view[own - offset], &view[own + offset]);
                for lane in 0..STRIP {
                    let squared = over[lane].min(under[lane]) + (offset * offset) as u16;
                    least[lane] = least[lane].min(squared);
                }
                offset += 1;
            }
            let mut most = 0;
            for lane in 0..STRIP {
                most = most.max(least[lane]);
            }
            if is_final(most.into(), reach) {
                reach = f32::from(most).sqrt() as usize + 1;
                break;
            }
            if reach == REACH {
                return false;
            }
            reach = REACH.min(reach + STRIDE);
        }
        let mut distances = [0.0; STRIP];
        // SAFETY: by this function's contract, and final squares are in the table.
        unsafe {
            for lane in 0..STRIP {
                distances[lane] = lengths.get(least[lane].into());
            }
            write_row(slab, output, strip, row, distances);
        }
    }
    true
}

/// A site for each lane, stored field by field so that they load as vectors.
struct Sites([[f64; STRIP]; 3]);

impl Sites {
    #[inline(always)]
    fn get(&self, lane: usize) -> Site {
        Site { along: self.0[0][lane], outward: self.0[1][lane], across: self.0[2][lane] }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, site: Site) {
        [self.0[0][lane], self.0[1][lane], self.0[2][lane]] =
            [site.along, site.outward, site.across];
    }
}

/// What the items of [`Evaluate`] do for one run, row by row.
///
/// # Safety
/// As [`evaluate_runs`].
#[inline(always)]
unsafe fn evaluate_run<M: Metric>(evaluate: &Evaluate<M>, strip: u32, bands: Range<u32>) {
    let Evaluate { scene: scene @ Scene { slab, metric, .. }, output, .. } = evaluate;
    let (top, lanes) = (bands.start * SIDE, slab.columns_in(strip));
    let column = |lane: usize| scene.envelope(strip, lane as u32);
    // SAFETY: by this function's contract; each cursor stays with its lane's column.
    unsafe {
        let fill = |rows: Range<u32>, are_targets| {
            for lane in 0..lanes {
                evaluate.fill(slab.column(strip) + lane, rows.clone(), are_targets);
            }
        };
        let Some(first) = Cursor::new(&column(0), top) else {
            return fill(evaluate.rows(bands), false);
        };
        let mut cursors = [first; STRIP];
        let (mut sites, mut next_sites) = (Sites([[0.0; STRIP]; 3]), Sites([[0.0; STRIP]; 3]));
        for lane in 0..STRIP {
            cursors[lane] = Cursor::new(&column(lane), top).unwrap_or(first);
            sites.set(lane, cursors[lane].site);
            next_sites.set(lane, cursors[lane].next_site);
        }
        for band in bands.filter(|&band| slab.get(strip, band, Fact::Settled) == 0) {
            let (rows, solid) = (evaluate.rows(band..band + 1), slab.get(strip, band, Fact::Solid));
            if solid == u32::MAX {
                match output.nearest.is_empty() {
                    true => rows.for_each(|row| write_row(slab, output, strip, row, [0.0; STRIP])),
                    false => fill(rows, true),
                }
                continue;
            }
            for row in rows {
                let cell = metric.site(row, 0);
                let mut behind = 0_u32;
                for lane in 0..STRIP {
                    let costs =
                        [&next_sites, &sites].map(|sites| metric.cost(cell, sites.get(lane)));
                    behind |= u32::from(costs[0] < costs[1]) << lane;
                }
                while behind != 0 {
                    let lane = behind.trailing_zeros() as usize;
                    cursors[lane].advance(&column(lane), cell);
                    sites.set(lane, cursors[lane].site);
                    next_sites.set(lane, cursors[lane].next_site);
                    behind &= behind - 1;
                }
                let mut distances = [0.0; STRIP];
                if solid >> (row % SIDE) & 1 == 0 {
                    distances = metric.lengths(cell, |lane| sites.get(lane));
                    for distance in &mut distances {
                        *distance = limited(*distance, output.limit);
                    }
                }
                write_row(slab, output, strip, row, distances);
                if !output.nearest.is_empty() {
                    for lane in 0..lanes as usize {
                        evaluate.name_target(&column(lane), &cursors[lane], row, distances[lane]);
                    }
                }
            }
        }
    }
}
