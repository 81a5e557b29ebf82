//! Timing a kernel on a sample of its inputs.

use std::fmt;
use std::time::Duration;

use super::Recipe;
use super::rasters::Rasters;
use super::window::{Conveyor, Kept};
use crate::device::{Buffer, cpu};
use crate::grid::Window;
use crate::jobs::engine::Cells;
use crate::jobs::job::{Job, Outcome};
use crate::jobs::{Flow, JobOptions};
use crate::ops::custom::{Layer, Task};
use crate::{Device, Error, Geometry, Result, Size};

const SAMPLE_CELLS: usize = 1 << 26;
const RUNS: usize = 9;

/// How fast a kernel is. It displays as a line that says so.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Speed {
    /// Where it ran.
    pub device: Device,
    /// On how many cells.
    pub size: Size,
    /// Its median time for one step.
    pub time: Duration,
    /// What a step must read and write.
    pub bytes: usize,
    /// The time of a copy that moves as many bytes, which is about the least that it could take.
    pub copy: Duration,
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, copy] = [self.time, self.copy].map(|it| it.as_secs_f64());
        let (Self { device, size, .. }, gigabytes) = (self, self.bytes as f64 / 1e9);
        let (milliseconds, rate, share, ceiling) =
            (ours * 1e3, gigabytes / ours, 100.0 * copy / ours, gigabytes / copy);
        write!(
            f,
            "{device}: {size} in {milliseconds:.3} ms, {rate:.1} GB/s, {share:.0}% of a copy's {ceiling:.1} GB/s"
        )
    }
}

pub(super) fn measure(
    recipe: &Recipe,
    options: &JobOptions,
    parameters: &[u64],
    device: &Device,
    side: Option<usize>,
) -> Result<Speed> {
    Rasters::check(recipe, options)?;
    if let Some(side) = side.filter(|side| !(1..=1 << 20).contains(side)) {
        return Err(Error::argument("side", side, "give cells from 1 to 1048576"));
    }
    let work = |job: &Job| {
        let summary = on_sample(recipe, job, parameters, device, side)?;
        Ok(Outcome {
            device: device.clone(),
            cells: 0,
            rasters: Vec::new(),
            others: Vec::new(),
            summary,
        })
    };
    Ok(Job::run(&JobOptions { preview: None, ..options.clone() }, |_| Flow::Continue, work)?
        .summary)
}

fn on_sample(
    recipe: &Recipe,
    job: &Job,
    parameters: &[u64],
    device: &Device,
    side: Option<usize>,
) -> Result<Speed> {
    let (program, rasters) = (recipe.program, Rasters::open(recipe, job, None)?);
    let (inputs, Size { width, height }) = (rasters.to_read(0)?, rasters.source(0).size());
    let sample = Window::whole(Size::new(width, SAMPLE_CELLS.div_ceil(width).min(height)));
    // Repeated rows of a grid in degrees could pass a pole.
    let (size, geometry) = match side {
        Some(side) => (Size::new(side, side), Geometry::planar(30.0, 30.0)),
        None => (sample.size, recipe.geometry(job, rasters.source(0))),
    };
    let conveyor = Conveyor::new(recipe, &job.caller, &inputs, geometry, parameters);
    let mut cells = Vec::from_iter(conveyor.arguments.iter().map(|_| Cells::default()));
    for (input, cells) in inputs.iter().zip(cells.chunks_mut(inputs[0].bands.len())) {
        input.read(sample, cells)?;
    }
    let mut layers = Vec::new();
    for (argument, mut cells) in conveyor.arguments.iter().zip(cells) {
        argument.convert_integers(&mut cells, sample)?;
        let mut kept = Kept::default();
        let Layer { cells, mask } =
            argument.decode(&mut cells, sample, &Device::cpu(), &mut kept)?;
        let spread = |from: &Buffer<u8>, bytes| {
            Buffer::from_vec(device, repeated(from.host()?, sample.size, size, bytes)?)
        };
        layers.push(Layer {
            cells: spread(cells, argument.cell_type.bytes())?,
            mask: mask.map(|it| spread(it, 1)).transpose()?,
        });
    }
    let result = |output: &kernels_gpu::safe::Output| {
        Ok(Layer {
            cells: Buffer::for_output(device, size.cells() * output.cell_type.bytes())?,
            mask: None,
        })
    };
    let mut results = program.signature.outputs().iter().map(result).collect::<Result<Vec<_>>>()?;
    let (layers, mut results) = (
        Vec::from_iter(layers.iter().map(Layer::as_ref)),
        Vec::from_iter(results.iter_mut().map(Layer::as_mut)),
    );

    let window = Window::whole(size);
    let task = Task {
        raster: size,
        geometry,
        window,
        covered: window,
        parameters,
        steps: 1,
        go_on: &|| Ok(()),
    };
    let (time, bytes) = (
        median(device, || program.run(task, &layers, &mut results).map(drop))?,
        size.cells() * program.cell_bytes(),
    );
    let (mut from, mut to) = (
        Buffer::for_output(device, bytes.div_ceil(2))?,
        Buffer::for_output(device, bytes.div_ceil(2))?,
    );
    // Memory that was never written is one page, which a copy finds in the cache.
    from.fill(1_u8)?;
    Ok(Speed {
        device: device.clone(),
        size,
        time,
        bytes,
        copy: median(device, || to.copy_from(&from))?,
    })
}

/// Copies of a grid whose cells have so many bytes, side by side.
fn repeated(cells: &[u8], own: Size, size: Size, bytes: usize) -> Result<Vec<u8>> {
    let mut all = cpu::zeroed(size.cells() * bytes)?;
    for (row, source) in all
        .chunks_mut(size.width * bytes)
        .zip(cells.chunks(own.width * bytes).take(own.height).cycle())
    {
        row.chunks_mut(source.len()).for_each(|part| part.copy_from_slice(&source[..part.len()]));
    }
    Ok(all)
}

fn median(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut times = (0..RUNS).map(|_| Ok(device.time(&mut work)?.1)).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2])
}
