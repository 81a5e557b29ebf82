//! The window engine: from any number of sources to any number of sinks, in bounded memory.
//!
//! It is a pipeline in which a fixed number of [`Slot`]s go round. Windows are read, computed and written
//! side by side, but for the stages that need them in order. No thread waits for such a stage: a slot that
//! comes too early is parked, and the one before it takes it on.

mod cache;
mod pieces;
mod plan;
mod slot;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

pub(super) use self::cache::Cache;
pub(super) use self::pieces::Pieces;
pub(super) use self::plan::{Demand, Plan};
pub(super) use self::slot::{Cells, Input, Output, Slot};
use super::Times;
use crate::device::pending::PendingDevice;
use crate::grid::Window;
use crate::sync::{lock, unpoisoned};
use crate::{Error, Result};

/// One trip through some windows of a raster.
pub(super) struct Pass<'a> {
    pub plan: Plan,
    pub inputs: Vec<Input<'a>>,
    pub outputs: Vec<Output<'a>>,
    /// Each slot gets a stream of its own on it. Reading does not wait for it.
    pub device: Option<&'a PendingDevice>,
    /// Whether the windows must be collected in their order.
    pub collects_in_order: bool,
}

impl<'a> Pass<'a> {
    /// On the CPU.
    pub fn new(plan: Plan, inputs: Vec<Input<'a>>, outputs: Vec<Output<'a>>) -> Self {
        Self { plan, inputs, outputs, device: None, collects_in_order: false }
    }

    /// Reads each window, has `compute` fill its outputs, and writes them. Just before that, `collect`
    /// sees the windows one at a time, behind a lock, so it may use rayon only if it sees them in order.
    /// The first failure stops it.
    pub fn run<S: Default + Send>(
        self,
        windows: impl Iterator<Item = Window> + Send,
        compute: impl Fn(&mut Slot<S>) -> Result<()> + Sync,
        collect: impl FnMut(&mut Slot<S>) -> Result<()> + Send,
    ) -> Result<Times> {
        let Self { plan, inputs, outputs, device, collects_in_order } = self;
        let shapes = Vec::from_iter(outputs.iter().flat_map(Output::cell_bytes));
        let writes_in_order = !outputs.iter().all(|output| output.sink().takes_any_order());
        let collect = Mutex::new(collect);
        let read_in_order = !inputs.iter().all(|input| input.source.has_random_access());
        let read = |slot: &mut Slot<S>| slot.read(&inputs, &shapes, &plan);
        let compute = |slot: &mut Slot<S>| slot.join(device).and_then(|()| compute(slot));
        let collect = |slot: &mut Slot<S>| lock(&collect)(slot);
        let write = |slot: &mut Slot<S>| slot.write(&outputs);
        let pipeline = Pipeline {
            stages: [
                Stage::new(read_in_order, &read),
                Stage::new(false, &compute),
                Stage::new(collects_in_order, &collect),
                Stage::new(writes_in_order, &write),
            ],
            windows: Mutex::new(windows.enumerate()),
            failure: Mutex::new(None),
        };
        rayon::in_place_scope(|scope| {
            (0..plan.slots).for_each(|_| pipeline.start(scope, Slot::default()));
        });
        let [read, compute, collect, write] =
            pipeline.stages.map(|stage| unpoisoned(stage.state.into_inner()).time);
        let times = Times { read, compute, write: collect + write, ..Times::default() };
        unpoisoned(pipeline.failure.into_inner()).map_or(Ok(times), Err)
    }

    /// As [`Self::run`] with one slot, for a `compute` that must stay on the calling thread.
    pub fn run_here(
        self,
        mut windows: impl Iterator<Item = Window>,
        mut compute: impl FnMut(&mut Slot<()>) -> Result<()>,
    ) -> Result<()> {
        let (shapes, mut slot) =
            (Vec::from_iter(self.outputs.iter().flat_map(Output::cell_bytes)), Slot::default());
        windows.try_for_each(|window| {
            slot.core = window;
            slot.read(&self.inputs, &shapes, &self.plan)?;
            compute(&mut slot).and_then(|()| slot.write(&self.outputs))
        })
    }
}

struct Pipeline<'a, S, W> {
    stages: [Stage<'a, S>; 4],
    windows: Mutex<W>,
    failure: Mutex<Option<Error>>,
}

struct Stage<'a, S> {
    is_in_order: bool,
    work: &'a (dyn Fn(&mut Slot<S>) -> Result<()> + Sync),
    state: Mutex<StageState<S>>,
}

#[derive(Default)]
struct StageState<S> {
    /// How many windows have passed.
    done: usize,
    parked: BTreeMap<usize, Turn<S>>,
    time: std::time::Duration,
}

/// The window with this number, on its way into a stage.
struct Turn<S> {
    number: usize,
    stage: usize,
    slot: Slot<S>,
}

impl<'a, S: Default> Stage<'a, S> {
    fn new(is_in_order: bool, work: &'a (dyn Fn(&mut Slot<S>) -> Result<()> + Sync)) -> Self {
        Self { is_in_order, work, state: Mutex::default() }
    }
}

impl<S: Send, W: Iterator<Item = (usize, Window)> + Send> Pipeline<'_, S, W> {
    /// Has a slot take the next window, if there is one, once a thread is free. Each window is a task of
    /// its own, since a thread that waits within one takes up another, and must come back from it.
    fn start<'s>(&'s self, scope: &rayon::Scope<'s>, mut slot: Slot<S>) {
        scope.spawn(|scope| {
            let Some((number, core)) = lock(&self.windows).next() else { return };
            slot.core = core;
            if let Some(turn) = self.admit(Turn { number, stage: 0, slot }) {
                self.advance(scope, turn);
            }
        });
    }

    /// Returns a turn that may run now, and parks any other.
    fn admit(&self, turn: Turn<S>) -> Option<Turn<S>> {
        let stage = &self.stages[turn.stage];
        let mut state = lock(&stage.state);
        if !stage.is_in_order || state.done == turn.number {
            return Some(turn);
        }
        state.parked.insert(turn.number, turn);
        None
    }

    fn advance<'s>(&'s self, scope: &rayon::Scope<'s>, mut turn: Turn<S>) {
        while lock(&self.failure).is_none() {
            let (stage, started) = (&self.stages[turn.stage], Instant::now());
            if let Err(error) = (stage.work)(&mut turn.slot) {
                lock(&self.failure).get_or_insert(error);
                return;
            }
            let mut state = lock(&stage.state);
            (state.done, state.time) = (state.done + 1, state.time + started.elapsed());
            let successor = state.parked.remove(&(turn.number + 1));
            drop(state);
            let onward = match turn.stage + 1 {
                stage if stage < self.stages.len() => self.admit(Turn { stage, ..turn }),
                _ => {
                    self.start(scope, turn.slot);
                    None
                }
            };
            // A stage with a queue is what holds the others up, so it keeps this thread.
            turn = match (successor, onward) {
                (Some(successor), Some(onward)) => {
                    scope.spawn(|scope| self.advance(scope, onward));
                    successor
                }
                (Some(turn), None) | (None, Some(turn)) => turn,
                (None, None) => return,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Grid, Raster, Size, WriteOptions, write_raster};

    /// One output takes windows in any order and the other does not. Each has the cell up and to the
    /// left of its own, or down and to the right.
    #[test]
    fn windows_with_a_halo_reach_several_outputs() -> Result<()> {
        let (folder, size, cpu) =
            (tempfile::tempdir().expect("a folder"), Size::new(70, 50), Device::cpu());
        let [input, own, gdals] =
            ["in.tif", "own.tif", "gdal.tif"].map(|it| folder.path().join(it));
        let cells = Vec::from_iter((0..size.cells()).map(|index| index as f32));
        let options = WriteOptions::default();
        write_raster(&input, &Grid::from_slice(&cpu, size, &cells)?, &options)?;
        let shifted = |cells: &[f32], Size { width, height }, by: isize| {
            let step = |at: usize, len: usize| at.saturating_add_signed(by).min(len - 1);
            let cell =
                |at: usize| cells[step(at / width, height) * width + step(at % width, width)];
            Vec::from_iter((0..width * height).map(cell))
        };

        let strips = options.clone().creation_option("TILED", "NO");
        let sinks = [options.create::<f32>(&own, size)?, strips.create::<f32>(&gdals, size)?];
        let (source, plan) = (
            Raster::open(&input)?,
            Plan { raster: size, window: Size::new(16, 9), halo: 1, slots: 3 },
        );
        let pass = Pass::new(
            plan,
            vec![Input::values(&source.0, 1)?],
            sinks.iter().map(Output::Values).collect(),
        );
        let compute = |slot: &mut Slot<()>| {
            for (output, by) in slot.outputs.iter_mut().zip([-1, 1]) {
                output.values = shifted(slot.inputs[0].values.host(), slot.window.size, by).into();
            }
            Ok(())
        };
        pass.run(plan.windows(), compute, |_| Ok(()))?;
        for ((sink, path), by) in sinks.into_iter().zip([own, gdals]).zip([-1, 1]) {
            sink.finish(|| Ok(()))?.commit()?;
            assert_eq!(Raster::open(path)?.read(&cpu, 1)?.to_vec()?, shifted(&cells, size, by));
        }
        Ok(())
    }
}
