//! A run in `f64` on the CPU.

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::double::Links;
use kernels_gpu::heat::double::layout::{Float, Start};
use rayon::prelude::*;

use super::Double;
use super::stencil::Linked;
use crate::device::Buffer;
use crate::ops::heat::stream;
use crate::{Grid, Result};

/// Fills a run, and says whether a cell is too hot.
///
/// # Safety
/// The start's spans are of grids that are alive, and have the run's size and device.
pub(super) unsafe fn prepare<F: Float>(start: Start<F>, run: &mut Double) -> Result<bool> {
    let pitch = run.layout.pitch;
    let links = run.links.host_mut()?.par_chunks_mut(pitch);
    let rows = links.zip(run.before.host_mut()?.par_chunks_mut(pitch)).enumerate();
    let too_hot = rows.map(|(row, (links, temperatures))| {
        for column in 0..pitch {
            // SAFETY: by this function's contract.
            (links[column], temperatures[column]) = unsafe { start.cell(column, row) };
        }
        links.contains(&Links::TOO_HOT)
    });
    Ok(too_hot.reduce(|| false, |a, b| a | b))
}

pub(super) fn export<F: Float>(
    layout: Layout,
    temperatures: &Buffer<f64>,
    out: &mut Grid<F>,
) -> Result<()> {
    out.par_rows_mut().zip(temperatures.host()?.par_chunks(layout.pitch)).for_each(|(out, row)| {
        out.iter_mut().zip(row).for_each(|(out, &temperature)| *out = F::nearest(temperature));
    });
    Ok(())
}

/// Takes as many of `steps` as one trip through the grid can, and says how many.
pub(super) fn step(run: &mut Double, steps: u64) -> Result<u64> {
    let stencil = Linked { rates: run.rates.host()?, links: run.links.host()? };
    Ok(stream::trip(&stencil, run.layout, steps, run.before.host()?, run.after.host_mut()?))
}
