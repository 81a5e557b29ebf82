//! The width of the windows, and what they cost.

use super::results::Wanted;
use super::targets::Band;
use crate::device::choice::Cost;
use crate::files::{Sink, warn};
use crate::jobs::engine::Plan;
use crate::jobs::job::Job;
use crate::ops::proximity::{Finder, STRIP, Scratch, Shape, TargetMask};
use crate::{Result, Size};

/// Cells in a window, where the blocks and the memory allow.
const WINDOW_CELLS: usize = 1 << 20;

/// Chooses the windows' width. Each core has a window of its own if they fit, so that none waits for
/// the others between stages.
pub(super) fn plan(
    job: &Job,
    wanted: Wanted,
    band: &Band,
    shape: &Shape,
    sink: &Sink,
) -> Result<(Plan, Cost)> {
    let (raster, block) = (sink.size(), sink.block_size().width);
    let bytes = |columns: usize, slots: usize| {
        let window = Size::new(columns.min(raster.width), raster.height);
        let cells = (window.cells() as u64).saturating_mul(wanted.cell_bytes(band) as u64);
        let slot = cells.saturating_add(Scratch::bytes(raster, window.width));
        slot.saturating_mul(slots as u64).saturating_add(Finder::bytes(shape))
    };
    job.require_memory(format!("A strip of {STRIP} × {} cells", raster.height), bytes(STRIP, 1))?;

    // Whole blocks of the output; and of the input too if it is read again, which may be whole rows.
    let step = (1..=STRIP).map(|count| count * block).find(|step| step.is_multiple_of(STRIP));
    let step = step.unwrap_or(STRIP).min(raster.width.next_multiple_of(STRIP));
    let input_block = if wanted.reads_again() { band.input.source.block_size().width } else { 1 };
    let ideal = (WINDOW_CELLS / raster.height).max(input_block).min(raster.width);
    let all_slots = |columns| rayon::current_num_threads().min(raster.width.div_ceil(columns));

    let widths = (1..=ideal.div_ceil(step)).rev().map(|count| count * step);
    let fewer_slots = (1..all_slots(step)).rev().map(|slots| (step, slots));
    let whole_blocks = widths.map(|columns| (columns, all_slots(columns))).chain(fewer_slots);
    let part_blocks = (1..step / STRIP).rev().map(|strips| (strips * STRIP, 1));
    let (columns, slots) = (whole_blocks.chain(part_blocks))
        .find(|&(columns, slots)| bytes(columns, slots) <= job.memory())
        .unwrap_or((STRIP, 1));
    if columns < step && !sink.takes_any_order() {
        warn(
            "Within this `memory` the output's blocks are written in pieces, which is slow, and makes \
             a compressed file larger. Allow more, or use narrower tiles with `creation_options` BLOCKXSIZE=32.",
        );
    }
    let window = Size::new(columns.min(raster.width), raster.height);
    Ok((Plan::custom(raster, window, slots), cost(wanted, shape, raster, bytes(columns, slots))))
}

fn cost(wanted: Wanted, shape: &Shape, size: Size, bytes: u64) -> Cost {
    let gpu_bytes = TargetMask::bytes(size).saturating_add(bytes);
    Cost { gpu_bytes, ..shape.cost(size, wanted.bearings, wanted.downloaded_bytes()) }
}
