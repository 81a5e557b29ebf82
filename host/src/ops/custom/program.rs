//! A safe kernel without its types, and its launches on either device.

use kernels_gpu::safe::{self, Entry, Launch, Signature, THREADS, Work};
use kernels_gpu::{SafeKernel, Span, SpanMut};
use rayon::prelude::*;

use super::layer::{Layer, Placed};
use super::{Ptx, catching_panics, neighbourhood, place, unrunnable};
use crate::device::choice::Cost;
use crate::device::cpu::vectorized;
use crate::device::{Backend, Buffer, gpu};
use crate::grid::Window;
use crate::{Device, Error, Geometry, Result, Size};

/// Only this much depends on a kernel's types, so that a changed kernel leaves little to compile.
#[derive(Clone, Copy)]
pub(crate) struct Program {
    pub signature: &'static Signature,
    pub merge: fn(&mut [u64], &[u64]),
    on_cpu: unsafe fn(&Launch, usize, &mut [u64]),
    parameter_bytes: usize,
    ptx: Ptx,
}

/// What to compute.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub raster: Size,
    pub geometry: Geometry,
    /// What the inputs cover. Cells beyond it count as missing.
    pub window: Window,
    /// What the outputs cover, as [`Program::covered`] gives it.
    pub covered: Window,
    /// From [`to_words`](super::parameters::to_words), for this kernel.
    pub parameters: &'a [u64],
    pub steps: u64,
    /// Is asked between steps.
    pub go_on: &'a (dyn Fn() -> Result<()> + Sync),
}

impl Program {
    pub const fn of<K: SafeKernel>(ptx: Ptx) -> Self {
        let parameter_bytes = size_of::<K::Parameters>();
        Self {
            signature: &K::SIGNATURE,
            merge: K::merge,
            on_cpu: vectorized_tile::<K>,
            parameter_bytes,
            ptx,
        }
    }

    pub fn name(&self) -> &'static str {
        self.signature.name()
    }

    /// How many cells to each side a result depends on.
    pub fn halo(&self, steps: u64) -> usize {
        safe::reach(self.signature.arguments).saturating_mul(steps as usize)
    }

    /// The cells that are computed for the sake of a `core` within a `window`.
    pub fn covered(&self, window: Window, core: Window) -> Window {
        if matches!(self.signature.entry, Entry::Neighbourhood(..)) { window } else { core }
    }

    pub fn measures_ground(&self) -> bool {
        let takes_place = self.signature.arguments.iter().any(|it| it.input.is_none());
        takes_place || matches!(self.signature.entry, Entry::Neighbourhood(..))
    }

    /// Whether results of integers can be missing, given which inputs can be.
    pub fn leaves_gaps(&self, steps: u64, have_gaps: impl Iterator<Item = bool>) -> bool {
        let mut inputs = self.signature.inputs().zip(have_gaps);
        // The next step takes a NaN for a missing cell.
        let makes_gaps =
            |it: &safe::Output| it.is_optional || (steps > 1 && it.cell_type.is_float());
        self.signature.outputs().iter().any(makes_gaps)
            || inputs.any(|((_, it), has_gaps)| has_gaps && !it.is_optional)
    }

    /// Each step's outputs are the next one's first inputs, so they must have those types.
    pub fn check_steps(&self, steps: u64) -> Result<()> {
        let mut inputs = self.signature.inputs().map(|(_, input)| input.cell_type);
        let outputs = self.signature.outputs();
        let feeds_itself =
            !outputs.is_empty() && outputs.iter().all(|it| inputs.next() == Some(it.cell_type));
        let remedy = match steps {
            0 => "give at least 1",
            2.. if !feeds_itself => {
                "only a kernel whose results have the types of its first inputs can be repeated"
            }
            _ => return Ok(()),
        };
        Err(Error::argument("number of steps", steps, remedy))
    }

    /// A guess, from the cells that it reads.
    pub fn cost(&self, raster: Size, steps: u64) -> Cost {
        /// Cells a second that one core reads, and that an H100 does.
        const RATES: [f64; 2] = [8e9, 3e12];
        let reads: usize =
            self.signature.inputs().map(|(_, input)| input.side * input.side + 2).sum();
        let [cpu_seconds, gpu_seconds] =
            RATES.map(|rate| raster.cells() as f64 * steps as f64 * reads as f64 / rate);
        let bus_bytes = (raster.cells() as u64).saturating_mul(self.cell_bytes() as u64);
        Cost { cpu_seconds, gpu_seconds, in_f64: false, bus_bytes, gpu_bytes: 0 }
    }

    /// What it reads and writes for each cell.
    pub fn cell_bytes(&self) -> usize {
        let inputs = self.signature.inputs().map(|(_, input)| input.cell_type);
        inputs
            .chain(self.signature.outputs().iter().map(|it| it.cell_type))
            .map(|it| it.bytes())
            .sum()
    }

    /// Takes all steps on the inputs' device, and returns the words for [`Totals`](super::Totals).
    /// Layers have the types of the kernel's arguments and results.
    pub fn run(
        &self,
        task: Task,
        inputs: &[Layer<&Buffer<u8>>],
        outputs: &mut [Layer<&mut Buffer<u8>>],
    ) -> Result<Vec<u64>> {
        self.check_steps(task.steps)?;
        let Task { raster, geometry, window, covered, steps, .. } = task;
        assert!(
            window.overlap(covered) == Some(covered) && self.covered(window, covered) == covered
        );
        assert!(
            self.halo(1) > 0 || covered == window,
            "a kernel without neighbourhoods has a halo"
        );
        assert!(
            (inputs.len(), outputs.len())
                == (self.signature.inputs().count(), self.signature.outputs().len())
        );
        assert!(size_of_val(task.parameters) >= self.parameter_bytes.max(1));

        let device = inputs[0].cells.device();
        let (mut parameters, mut ground) = (task.parameters.to_vec(), Vec::new());
        if let Entry::Neighbourhood(..) = self.signature.entry {
            parameters =
                bytemuck::pod_collect_to_vec(&neighbourhood::cell_sizes(geometry, raster, window));
        } else if self.measures_ground() {
            ground = place::ground_rows(geometry, raster, window)?;
        }
        let (parameters, ground) =
            (Buffer::from_vec(device, parameters)?, Buffer::from_vec(device, ground)?);
        let given = inputs.iter().zip(self.signature.inputs());
        let given =
            given.map(|(layer, (_, input))| layer.for_reading(device, input.cell_type, window));
        let mut from = given.collect::<Result<Vec<_>>>()?;

        let (mut spares, mut totals) = (self.spares(task, inputs)?, Vec::new());
        for left in (0..steps).rev() {
            let cells = covered.grown(self.halo(left), raster).overlap(window).unwrap_or(covered);
            let to =
                self.signature.outputs().iter().enumerate().map(|(index, output)| match left {
                    0 => outputs[index].for_writing(device, output.cell_type, cells),
                    _ => spares[left as usize % 2][index].as_mut().for_writing(
                        device,
                        output.cell_type,
                        cells,
                    ),
                });
            let to = to.collect::<Result<Vec<_>>>()?;
            let rows = if ground.len() > 1 {
                cells.row - window.row..ground.len()
            } else {
                0..ground.len()
            };
            let launch = Launch {
                inputs: Placed::planes(&from, cells),
                outputs: Placed::planes(&to, cells),
                size: cells.size,
                column: cells.column,
                row: cells.row,
                parameters: parameters.span(),
                ground: Span::from_raw(ground.span().as_ptr().wrapping_add(rows.start), rows.len()),
                totals: SpanMut::EMPTY,
            };
            // SAFETY: `Placed` has checked each layer. A step reads the inputs and one set of spares, and
            // writes the other set or the outputs, which are borrowed exclusively. Its cells lie within the last's.
            totals = unsafe { self.launch(device, launch) }?;
            from.iter_mut().zip(to).for_each(|(input, result)| *input = result);
            (task.go_on)()?;
        }
        Ok(totals)
    }

    /// Two sets of results for the steps before the last, or as many as those need.
    fn spares(
        &self,
        task: Task,
        inputs: &[Layer<&Buffer<u8>>],
    ) -> Result<Vec<Vec<Layer<Buffer<u8>>>>> {
        let buffer = |bytes: usize| {
            Buffer::for_output(inputs[0].cells.device(), task.window.size.cells() * bytes)
        };
        let outputs = self.signature.outputs();
        let types = self.signature.inputs().map(|(_, input)| input.cell_type);
        let has_gaps = self.leaves_gaps(
            task.steps,
            inputs.iter().zip(types).map(|(layer, it)| layer.mask.is_some() || it.is_float()),
        );
        let layer = |output: &safe::Output| {
            let mask = (has_gaps && !output.cell_type.is_float()).then(|| buffer(1)).transpose()?;
            Ok(Layer { cells: buffer(output.cell_type.bytes())?, mask })
        };
        // The set for an even number of steps left is first needed in the third from last.
        let set = |needed_from: u64| {
            outputs.iter().filter(|_| task.steps >= needed_from).map(layer).collect()
        };
        [3, 2].into_iter().map(set).collect()
    }

    /// # Safety
    /// The launch is valid on this device, but that it has no totals.
    unsafe fn launch(&self, device: &Device, mut launch: Launch) -> Result<Vec<u64>> {
        let Signature { work, entry, cpu, .. } = *self.signature;
        let tiles = cpu.count(launch.size).cells();
        if tiles >= 1 << 31 {
            return Err(unrunnable(
                self.name(),
                format!("{} cells are too many for one launch", launch.size),
            ));
        }
        let mut totals = match work {
            Work::Cells(_) => None,
            Work::Reduction { words, .. } => Some(Buffer::for_output(device, tiles * words)?),
            Work::Histogram { bins } => Some(Buffer::zeroed(device, bins)?),
        };
        launch.totals = totals.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut);
        let (ptx, threads) = (self.ptx.0, THREADS as u32);
        // SAFETY: the launch is valid now, and has the blocks or the tiles that the signature asks for.
        device.dispatch(|backend| unsafe {
            match (backend, entry) {
                (Backend::Gpu(gpu), Entry::Tiles(entry, tiling)) => {
                    let blocks = gpu::Launch::blocks(tiling.count(launch.size).cells(), threads);
                    gpu.launch_from(
                        ptx,
                        entry,
                        gpu::Launch { shared_bytes: tiling.bytes, ..blocks }.into(),
                        &launch,
                    )
                }
                (Backend::Gpu(gpu), Entry::Runs(entry, cells)) => {
                    let blocks = gpu::Launch::blocks(launch.size.cells().div_ceil(cells), threads);
                    gpu.launch_from(ptx, entry, blocks.into(), &launch)
                }
                (Backend::Gpu(gpu), Entry::Neighbourhood(entry, tile)) => {
                    neighbourhood::on_gpu(gpu, ptx, entry, tile, (&launch).into())
                }
                (Backend::Cpu, _) => {
                    let counts = self.tiles_on_cpu(&launch, tiles)?;
                    let histogram =
                        totals.as_mut().filter(|_| matches!(work, Work::Histogram { .. }));
                    histogram.map_or(Ok(()), |totals| totals.upload(0, &counts))
                }
            }
        })?;
        totals.map_or(Ok(Vec::new()), Buffer::into_vec)
    }

    /// Returns a histogram's counts.
    ///
    /// # Safety
    /// The launch is valid on the CPU, and has so many tiles.
    unsafe fn tiles_on_cpu(&self, launch: &Launch, tiles: usize) -> Result<Vec<u64>> {
        /// Each share has a scratch of its own, and the smaller they are, the sooner all cores are done.
        const SHARES_PER_CORE: usize = 4;
        let least = tiles.div_ceil(SHARES_PER_CORE * rayon::current_num_threads()).max(2);
        let scratch = || vec![0; self.signature.cpu.bytes.div_ceil(8)];
        let compute = |mut scratch: Vec<u64>, tile| {
            // SAFETY: each tile is computed once.
            catching_panics(self.name(), || unsafe { (self.on_cpu)(launch, tile, &mut scratch) })?;
            Ok(scratch)
        };
        let merge = |mut all: Vec<u64>, more: Vec<u64>| {
            (self.merge)(&mut all, &more);
            Ok(all)
        };
        let shares = (0..tiles).into_par_iter().with_min_len(least).try_fold(scratch, compute);
        shares.try_reduce_with(merge).unwrap_or(Ok(Vec::new()))
    }
}

vectorized! {
    /// # Safety
    /// As [`SafeKernel::on_cpu`].
    unsafe fn vectorized_tile<K: SafeKernel>(launch: &Launch, tile: usize, scratch: &mut [u64]) {
        // SAFETY: the contract is the same.
        unsafe { K::on_cpu(launch, tile, scratch) }
    }
}
