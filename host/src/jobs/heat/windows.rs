//! A run that is larger than the memory. Its temperatures wait on the disk, and go through the device in rounds.
//!
//! A window's own edge insulates, which spoils one cell more with each step. With a halo of a cell for each,
//! its core has the bits that it has in the whole.

use std::marker::PhantomData;

use kernels_gpu::heat::double::Links;
use kernels_gpu::heat::double::layout::Float;

use super::field::{self, Field, Rounding};
use super::scene::Scene;
use super::tiling::{Tile, Tiling};
use super::whole::Start;
use crate::device::cpu;
use crate::files::{Sink, Staged, warn};
use crate::grid::Window;
use crate::jobs::job::Stage;
use crate::jobs::preview::{Look, shrunk};
use crate::jobs::shelf::{Plane, Shelf};
use crate::ops::heat::{Hooks, LOST_STEPS, Readings, seam};
use crate::picture::{Extremes, Shrink};
use crate::{CellType, Device, Error, Grid, HeatOptions, HeatRun, Precision, Result, Size};

/// About how much is read at a time for a picture.
const PICTURE_PIECE: Size = Size::new(2048, 16);
/// The readings for an audit may take this fraction of the memory, before a run and again after it.
const AUDIT_SHARE: u64 = 16;
/// Larger windows save next to nothing, and each keeps the caller waiting while it is read.
const MOST_CELLS: usize = 1 << 28;

/// A run of so many `steps`, of which at most `at_once` come between two frames.
pub(super) fn open<'a>(
    mut start: Start<'a>,
    steps: u64,
    at_once: u64,
    beside: &Staged,
) -> Result<Box<dyn Field + 'a>> {
    let mut is_safe = false;
    if start.options.is_undecided() {
        is_safe = suits_f32(start, steps)?;
        start.options.precision = if is_safe { Precision::F32 } else { Precision::F64 };
    }
    Ok(match start.options.takes_f64() {
        true => Box::new(Windows::<f64>::new(start, None, at_once, beside)?),
        false => {
            let is_audited = !is_safe && start.input.diffusivity().is_none();
            let (size, room) = (start.input.size(), start.job.memory() / AUDIT_SHARE);
            let readings = is_audited.then(|| Readings::for_audit(size, steps, room)).flatten();
            Box::new(Windows::<f32>::new(start, readings, at_once, beside)?)
        }
    })
}

/// Whether every square lets `auto` take `f32`.
fn suits_f32(mut start: Start, steps: u64) -> Result<bool> {
    start.options.precision = Precision::F32;
    let (job, device) = (start.job, start.device.get()?);
    for tile in plan(start, &device, 0)?.tiles(Readings::SIDE) {
        let scene: Scene<f32> =
            job.stage(Stage::Read, || start.input.read(start.band, tile.window))?;
        let readings =
            job.stage(Stage::Compute, || begin(start, &device, scene, tile)?.readings(tile.inner))?;
        if !readings.is_some_and(|it| it.allow_f32(steps)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn plan(start: Start, device: &Device, steps: u64) -> Result<Tiling> {
    let Start { job, input, options, frame_bytes, .. } = start;
    // Windows bring their own halos, and padding adds up to a sixteenth.
    let (own, least) = (HeatOptions { wrap: false, ..options }, Tiling::LEAST_WINDOW);
    let bytes = |size| own.bytes(size, input.has_sources(), options.takes_f64(), device.is_gpu());
    let narrow = Size::new(input.size().width.min(least.width), least.height);
    let cell_bytes = bytes(narrow).div_ceil(narrow.cells() as u64) * 9 / 8;
    let needed = cell_bytes * least.cells() as u64 + frame_bytes;
    let task = "Heat, even in the smallest windows,";
    job.require_memory(task, needed.saturating_add(needed.div_ceil(AUDIT_SHARE / 2 - 1)))?;
    let available = if device.is_gpu() { device.available_memory()? } else { u64::MAX };
    if available < needed {
        return Err(Error::TooLarge {
            job: task.into(),
            resource: "GPU memory",
            needed,
            available,
        });
    }
    let room = job.memory().min(available);
    let cells = (room - room / AUDIT_SHARE * 2).saturating_sub(frame_bytes) / cell_bytes;
    Ok(Tiling::plan(
        input.size(),
        options.wrap,
        MOST_CELLS.min(cells as usize),
        steps,
        device.is_gpu(),
    ))
}

fn begin<F: Float>(start: Start, device: &Device, scene: Scene<F>, tile: Tile) -> Result<HeatRun> {
    let precision = if F::TYPE == CellType::Float64 { Precision::F64 } else { Precision::F32 };
    let within = Some((start.input.size(), [tile.window.column, tile.window.row]));
    let options = HeatOptions { wrap: false, precision, within, ..start.options };
    scene.run(device, &options, Hooks::NONE).map_err(|error| start.input.blame(error))
}

struct Windows<'a, F> {
    start: Start<'a>,
    device: Device,
    tiling: Tiling,
    shelf: Shelf,
    /// The temperatures now, and where the next round puts its own.
    planes: [Plane; 2],
    steps_taken: u64,
    /// The first ones, of a run in `f32` that could lose its steps.
    readings: Option<Readings>,
    precision: PhantomData<F>,
}

impl<'a, F: Float> Windows<'a, F> {
    const SOURCES: Plane = Plane(2 * size_of::<F>());
    const DIFFUSIVITY: Plane = Plane(3 * size_of::<F>());
    const END: Plane = Plane(3 * size_of::<F>() + size_of::<f32>());

    fn new(
        start: Start<'a>,
        readings: Option<Readings>,
        at_once: u64,
        beside: &Staged,
    ) -> Result<Self> {
        let (input, device) = (start.input, start.device.get()?);
        let tiling = plan(start, &device, at_once)?;
        let used = (2 + usize::from(input.has_sources())) * size_of::<F>()
            + input.diffusivity().map_or(0, |_| size_of::<f32>());
        let shelf = Shelf::new(beside, input.size(), Self::END, used)?;
        let planes = [Plane(0), Plane(size_of::<F>())];
        let mut windows = Self {
            start,
            device,
            tiling,
            shelf,
            planes,
            steps_taken: 0,
            readings: None,
            precision: PhantomData,
        };
        windows
            .pieces(input.block_size())
            .try_for_each(|piece| start.job.stage(Stage::Read, || windows.stock(piece)))?;
        windows.readings = readings.map(|room| windows.gauge(room)).transpose()?;
        Ok(windows)
    }

    /// The raster in pieces of whole blocks, if a window has room for one.
    fn pieces(&self, block: Size) -> impl Iterator<Item = Window> + use<F> {
        let (size, cells) = (self.start.input.size(), self.tiling.largest_window().cells());
        Window::whole(size).pieces(block, cells)
    }

    /// A piece of the input, with the sources applied.
    fn first(&self, piece: Window) -> Result<Scene<F>> {
        let mut scene: Scene<F> = self.start.input.read(self.start.band, piece)?;
        for (cell, source) in scene.start.iter_mut().zip(scene.sources.iter().flatten()) {
            let (_, first) = Links::assign(
                cell.to_f64(),
                source.to_f64(),
                self.start.options.zero_is_source,
                Links::NONE,
            );
            // A free cell keeps its bits.
            *cell = if first == cell.to_f64() { *cell } else { F::nearest(first) };
        }
        Ok(scene)
    }

    fn stock(&self, piece: Window) -> Result<()> {
        let (Scene { start, sources, diffusivity, .. }, stride) =
            (self.first(piece)?, piece.size.width);
        self.shelf.write(self.planes[0], piece, &start, stride)?;
        sources.map_or(Ok(()), |cells| self.shelf.write(Self::SOURCES, piece, &cells, stride))?;
        diffusivity
            .map_or(Ok(()), |cells| self.shelf.write(Self::DIFFUSIVITY, piece, &cells, stride))
    }

    /// A window, whose columns may go round.
    fn take<T: Float>(&self, plane: Plane, window: Window) -> Result<Vec<T>> {
        let (mut cells, Size { width, height }) = (cpu::zeroed(window.size.cells())?, window.size);
        for (place, columns) in seam::stretches(window.column, width, self.start.input.size().width)
        {
            let part =
                Window { column: columns.start, size: Size::new(columns.len(), height), ..window };
            self.shelf.read(plane, part, &mut cells[place..], width)?;
        }
        Ok(cells)
    }

    fn begin(&self, tile: Tile) -> Result<HeatRun> {
        let (input, window) = (self.start.input, tile.window);
        let scene = Scene::<F> {
            size: window.size,
            start: self.take(self.planes[0], window)?,
            sources: input.has_sources().then(|| self.take(Self::SOURCES, window)).transpose()?,
            diffusivity: input
                .diffusivity()
                .map(|_| self.take(Self::DIFFUSIVITY, window))
                .transpose()?,
        };
        begin(self.start, &self.device, scene, tile)
    }

    fn gauge(&self, mut readings: Readings) -> Result<Readings> {
        for tile in self.tiling.tiles(Readings::SIDE) {
            let own =
                self.start.job.stage(Stage::Compute, || self.begin(tile)?.readings(tile.inner))?;
            own.inspect(|own| readings.set(tile.core, own));
        }
        Ok(readings)
    }

    fn round(&mut self, steps: u64, share: f64) -> Result<()> {
        let cell_share = share / self.start.input.size().cells() as f64;
        for tile in self.tiling.tiles(steps as usize) {
            let (mut run, stride) = (self.begin(tile)?, tile.window.size.width);
            field::advance(
                self.start.job,
                &mut run,
                steps,
                cell_share * tile.core.size.cells() as f64,
                || false,
            )?;
            let cells: Vec<F> = run.into_result()?.into_vec()?;
            self.shelf.write(
                self.planes[1],
                tile.core,
                &cells[tile.inner.row * stride + tile.inner.column..],
                stride,
            )?;
        }
        self.planes.reverse();
        self.steps_taken += steps;
        Ok(())
    }

    fn read_rounded(&self, window: Window, values: &mut [f32]) -> Result<()> {
        self.start.job.caller.advance(0.0)?;
        let cells: Vec<F> = self.take(self.planes[0], window)?;
        values.iter_mut().zip(cells).for_each(|(value, cell)| *value = f32::nearest(cell.to_f64()));
        Ok(())
    }
}

impl<F: Float> Field for Windows<'_, F> {
    fn is_f64(&self) -> bool {
        F::TYPE == CellType::Float64
    }

    fn steps_taken(&self) -> u64 {
        self.steps_taken
    }

    /// Even without steps there is a round, which checks the temperatures.
    fn advance(&mut self, mut steps: u64, share: f64) -> Result<()> {
        for rounds in (1..=steps.div_ceil(self.tiling.depth as u64).max(1)).rev() {
            self.round(steps.div_ceil(rounds), share)?;
            steps -= steps.div_ceil(rounds);
            if self.start.job.caller.wants_to_finish() {
                break;
            }
        }
        Ok(())
    }

    fn extremes(&self) -> Result<Extremes> {
        let mut extremes = Extremes::NONE;
        for piece in self.pieces(Size::new(1, 1)) {
            let mut values = cpu::zeroed(piece.size.cells())?;
            self.read_rounded(piece, &mut values)?;
            extremes.include(&values);
        }
        Ok(extremes)
    }

    fn for_picture(&self, shrink: Shrink) -> Result<(Grid<f32>, Shrink)> {
        let (grid, _) =
            shrunk(shrink, PICTURE_PIECE, |window, values| self.read_rounded(window, values))?;
        Ok((grid, Shrink { cells: shrink.pixels(), factor: 1 }))
    }

    fn draw(&self, look: &Look, preview: &Staged) -> Result<()> {
        look.draw_pieces(
            self.start.input.size(),
            PICTURE_PIECE,
            |window, values| self.read_rounded(window, values),
            preview,
        )
    }

    fn write(&self, sink: &Sink) -> Result<()> {
        self.pieces(sink.block_size()).try_for_each(|piece| {
            self.start.job.caller.advance(0.0)?;
            sink.write_values(piece, &self.take::<F>(self.planes[0], piece)?)
        })
    }

    fn conclude(self: Box<Self>, sink: Option<&Sink>) -> Result<()> {
        let Start { job, input, options, .. } = self.start;
        if let Some(first) = &self.readings
            && first.lost_steps(self.gauge(first.clone())?, &options, self.steps_taken)?
        {
            warn(LOST_STEPS);
        }
        let Some(sink) = sink else { return Ok(()) };
        if self.is_f64() && self.steps_taken > 0 && Rounding::applies(job) {
            let mut rounding = Rounding::default();
            for piece in self.pieces(input.block_size()) {
                let first = job.stage(Stage::Read, || self.first(piece))?.start;
                let first =
                    Vec::from_iter(first.into_iter().map(|cell| f32::nearest(cell.to_f64())));
                rounding = rounding.with(&first, &self.take(self.planes[0], piece)?);
            }
            rounding.warn();
        }
        job.stage(Stage::Write, || self.write(sink))
    }
}
