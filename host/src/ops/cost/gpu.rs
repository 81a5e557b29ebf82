//! The launchers of the cost kernels.

use std::ops::Range;

use kernels_gpu::Span;
use kernels_gpu::cost::front::{
    BLOCK, COST_LOWER, COST_LOWER_LEVEL, COST_WAKE, Hop, SHARED_BYTES, TALLIES, Tally,
};
use kernels_gpu::cost::start::{self, COST_DRAW, COST_MARK, Census, Start};
use kernels_gpu::cost::{Effort, Entry, Field, UNREACHED};

use super::patch::Progress;
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};
use crate::{Device, Result};

/// The hops between two looks at the front. After them, the first tally is the next one's.
const BATCH: usize = 32 * TALLIES;

/// # Safety
/// As [`Start`], on `device`, whose GPU this is.
pub(super) unsafe fn start(device: &Device, gpu: &Gpu, start: Start) -> Result<Census> {
    let mut census = Buffer::from_slice(device, &[Census::EMPTY])?;
    let (start, launch) = (
        Start { census: census.span_mut(), ..start },
        Launch::covering(start.field.size.cells(), start::BLOCK),
    );
    // SAFETY: by this function's contract, with a thread for each cell.
    unsafe {
        gpu.launch(COST_MARK, launch, &start)?;
        if start.field.is_smooth {
            gpu.launch(COST_DRAW, launch, &start)?;
        }
    }
    Ok(census.to_vec()?[0])
}

/// # Safety
/// The field is [sound](Field), on `device`, whose GPU this is, has the `woken` cells, and has sides below 2³¹.
pub(super) unsafe fn lower(
    device: &Device,
    gpu: &Gpu,
    field: Field,
    woken: &[Range<usize>],
    progress: Progress,
) -> Result<()> {
    let kernel = if field.effort == Effort::Level { COST_LOWER_LEVEL } else { COST_LOWER };
    let resident = gpu.resident_blocks(kernel, BLOCK, SHARED_BYTES)?;
    let mut room = (field.size.cells() / 16).max(16 * BLOCK as usize);
    let hop = |front, next: &mut Buffer<Entry>, tallies: &mut Buffer<Tally>, turn| Hop {
        field,
        front,
        next: next.span_mut(),
        tallies: tallies.span_mut(),
        turn,
        woken: [0; 2],
        unreached: UNREACHED.to_bits(),
    };
    let (mut front, mut tallies, mut entries) = loop {
        let (mut front, mut tallies) = (
            Buffer::for_output(device, room)?,
            Buffer::from_slice(device, &[Tally::EMPTY; TALLIES])?,
        );
        for cells in woken {
            let waking = Hop {
                woken: [cells.start, cells.end],
                ..hop(Span::EMPTY, &mut front, &mut tallies, 0)
            };
            // SAFETY: by this function's contract, with a thread for each cell.
            unsafe { gpu.launch(COST_WAKE, Launch::covering(cells.len(), BLOCK), &waking) }?;
        }
        match tallies.to_vec()?[0].entries as usize {
            entries if entries <= room => break (front, tallies, entries),
            entries => room = entries,
        }
    };
    let mut next = Buffer::for_output(device, room)?;
    // In its first batch a front can grow hundreds of times over.
    let mut expected = entries.max(field.size.cells() / 64);
    while entries > 0 {
        progress(0.0)?;
        // A front that fills its room only gives fewer turns. With less than this, a whole batch might give none.
        room = if 3 * entries > room { 4 * entries } else { room };
        let blocks = (expected / 16 + 8).min(resident);
        for turn in 0..BATCH {
            if next.len() < room {
                next = Buffer::for_output(device, room)?;
            }
            let launch = Launch { shared_bytes: SHARED_BYTES, ..Launch::blocks(blocks, BLOCK) };
            // SAFETY: no hop makes more entries than `next` holds, and that never shrinks.
            unsafe {
                gpu.launch(kernel, launch, &hop(front.span(), &mut next, &mut tallies, turn))
            }?;
            std::mem::swap(&mut front, &mut next);
        }
        entries = tallies.to_vec()?[0].entries as usize;
        expected = entries;
    }
    Ok(())
}
