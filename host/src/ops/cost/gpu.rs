//! The launchers of the cost kernels.

use std::ops::Range;

use kernels_gpu::cost::rounds::{self, COST_TAKE, COST_WAKE, IDLE, Round, TALLIES, Tally};
use kernels_gpu::cost::start::{self, COST_DRAW, COST_MARK, Census, Start};
use kernels_gpu::cost::tile::{COST_LOWER, COST_LOWER_LEVEL, SIDE, shared_bytes};
use kernels_gpu::cost::{Effort, Field};

use super::patch::Progress;
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};
use crate::{Device, Result};

/// The rounds between two looks at whether any tile still waits. After them, the first tally is the next one's.
const BATCH: usize = 6 * TALLIES;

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
/// The field is [sound](Field), on `device`, whose GPU this is, and has the `woken` cells.
pub(super) unsafe fn lower(
    device: &Device,
    gpu: &Gpu,
    field: Field,
    woken: &[Range<usize>],
    progress: Progress,
) -> Result<()> {
    let across = field.size.width.div_ceil(SIDE);
    let tiles = across * field.size.height.div_ceil(SIDE);
    let (mut keys, mut taken) =
        (Buffer::for_output(device, tiles)?, Buffer::for_output(device, tiles)?);
    keys.fill(IDLE)?;
    let mut tallies = Buffer::from_slice(device, &[Tally::EMPTY; TALLIES])?;
    let (kernel, shared_bytes) = (
        if field.effort == Effort::Level { COST_LOWER_LEVEL } else { COST_LOWER },
        shared_bytes(field.effort),
    );
    let resident = gpu.resident_blocks(kernel, SIDE as u32, shared_bytes)?;
    let lowering = Launch { shared_bytes, ..Launch::blocks(resident.min(tiles), SIDE as u32) };
    let wanted =
        (resident as f64 * std::env::var("RK_FILL").map_or(1.0, |it| it.parse().unwrap())) as u64;
    let round = Round {
        field,
        keys: keys.span_mut(),
        taken: taken.span_mut(),
        tallies: tallies.span_mut(),
        turn: 0,
        across,
        wanted,
        woken: [0; 2],
    };
    // SAFETY: the round is sound, and each kernel has the threads and the memory that it asks for.
    unsafe {
        for cells in woken {
            gpu.launch(
                COST_WAKE,
                Launch::covering(cells.len(), rounds::BLOCK),
                &Round { woken: [cells.start, cells.end], ..round },
            )?;
        }
        let mut count = 0;
        while tallies.to_vec()?[0].least != IDLE {
            count += BATCH;
            progress(0.0)?;
            for turn in 0..BATCH {
                gpu.launch(
                    COST_TAKE,
                    Launch::covering(tiles, rounds::BLOCK),
                    &Round { turn, ..round },
                )?;
                gpu.launch(kernel, lowering, &Round { turn, ..round })?;
            }
        }
        if std::env::var("RK_FILL").is_ok() {
            eprint!("{count}/{resident} ");
        }
    }
    Ok(())
}
