//! From the mask to the outputs, a window at a time.

use super::targets::Band;
use crate::device::Transfer;
use crate::files::Sink;
use crate::jobs::engine::{Output, Pass, Plan, Slot};
use crate::jobs::job::Job;
use crate::ops::proximity::{Finder, NO_CELL, Results, Scratch};
use crate::{Result, Size};

/// Cells that are tested for being missing in one go.
const RUN: usize = 4096;

/// What a slot holds beside its outputs.
#[derive(Default)]
struct State {
    nearest: Transfer<u64>,
    /// Made for its first window, which is the widest.
    scratch: Option<Scratch>,
}

/// What is wanted beside plain distances.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub keep_missing: bool,
    pub fixed_value: Option<f32>,
    /// Whether the output's nodata is 0.
    pub zero_is_missing: bool,
    pub values: bool,
    pub bearings: bool,
}

pub(super) struct Sinks {
    pub distances: Sink,
    pub values: Option<Sink>,
    pub bearings: Option<Sink>,
}

impl Sinks {
    pub fn all(&mut self) -> impl Iterator<Item = &mut Sink> {
        std::iter::once(&mut self.distances).chain(&mut self.values).chain(&mut self.bearings)
    }

    /// Writes the results for one band, which are this `share` of the job.
    pub fn fill(
        &self,
        job: &Job,
        plan: Plan,
        wanted: Wanted,
        band: &Band,
        finder: &Finder,
        share: f64,
    ) -> Result<()> {
        let floats = std::iter::once(&self.distances).chain(&self.bearings).map(Output::Values);
        let outputs =
            floats.chain(self.values.as_ref().map(|sink| Output::Stored(sink, 1))).collect();
        let inputs = Vec::from_iter(wanted.reads_again().then(|| band.input.clone()));
        let pass = Pass::new(plan, inputs, outputs);
        let measure = |slot: &mut _| wanted.measure(finder, plan.raster, slot);
        job.stream(pass, plan.windows(), share, measure, |slot| wanted.amend(band, slot))
    }
}

impl Wanted {
    /// Whether a window needs its own cells of the input.
    pub fn reads_again(self) -> bool {
        self.keep_missing || self.values
    }

    fn needs_nearest(self) -> bool {
        self.values || self.bearings
    }

    /// The outputs of a slot that are floats: the distances, and any bearings. The values follow.
    fn floats(self) -> usize {
        1 + usize::from(self.bearings)
    }

    /// For each cell.
    pub fn downloaded_bytes(self) -> usize {
        self.floats() * size_of::<f32>() + usize::from(self.needs_nearest()) * size_of::<u64>()
    }

    /// What a slot holds for each cell.
    pub fn cell_bytes(self, band: &Band) -> usize {
        self.downloaded_bytes()
            + usize::from(self.reads_again()) * band.input.cell_bytes()
            + usize::from(self.values) * band.encoding.cell_type.bytes()
    }

    /// Runs on the finder's stream, which holds the mask.
    fn measure(self, finder: &Finder, raster: Size, slot: &mut Slot<State>) -> Result<()> {
        let (device, State { nearest, scratch }) = (finder.device(), &mut slot.state);
        let scratch = match scratch {
            Some(scratch) => scratch,
            None => scratch.insert(Scratch::new(device, raster, slot.window.size.width)?),
        };
        let (distances, bearings) = slot.outputs[..self.floats()].split_at_mut(1);
        nearest.resize(if self.needs_nearest() { slot.window.size.cells() } else { 0 })?;
        let results = Results {
            distances: distances[0].values.on(device)?,
            nearest: self.needs_nearest().then(|| nearest.on(device)).transpose()?,
            bearings: bearings
                .first_mut()
                .map(|bearings| bearings.values.on(device))
                .transpose()?,
        };
        finder.measure(slot.window, scratch, results)?;
        distances.iter_mut().chain(bearings).try_for_each(|cells| cells.values.download())?;
        if self.values { nearest.download() } else { Ok(()) }
    }

    /// What the host does to a window, while the device measures the next.
    fn amend(self, band: &Band, slot: &mut Slot<State>) -> Result<()> {
        if self.keep_missing {
            self.blank_missing(band, slot);
        }
        if self.fixed_value.is_some() || self.zero_is_missing {
            let at_target = if self.zero_is_missing { f32::NAN } else { 0.0 };
            for distance in slot.outputs[0].values.host_mut() {
                let away = self.fixed_value.filter(|_| *distance > 0.0).unwrap_or(*distance);
                *distance = if *distance == 0.0 { at_target } else { away };
            }
        }
        let Some(values) = slot.outputs.get_mut(self.floats()) else { return Ok(()) };
        band.look_up(
            slot.window,
            slot.inputs[0].stored.host(),
            slot.state.nearest.host(),
            values.stored.host_mut(),
        )
    }

    /// Makes the input's missing cells missing in every result.
    fn blank_missing(self, band: &Band, slot: &mut Slot<State>) {
        let (cells, mask, len) =
            (slot.inputs[0].stored.host(), slot.inputs[0].mask.host(), slot.window.size.cells());
        let mut input = [0.0_f32; RUN];
        for start in (0..len).step_by(RUN) {
            let input = &mut input[..RUN.min(len - start)];
            let mask = mask.get(start..).unwrap_or_default();
            band.encoding.decode(&cells[start * band.encoding.cell_type.bytes()..], mask, input);
            for results in &mut slot.outputs[..self.floats()] {
                blank(&mut results.values.host_mut()[start..], input, f32::NAN);
            }
            if self.values {
                blank(&mut slot.state.nearest.host_mut()[start..], input, NO_CELL);
            }
        }
    }
}

fn blank<T: Copy>(results: &mut [T], input: &[f32], missing: T) {
    for (result, value) in results.iter_mut().zip(input) {
        *result = if value.is_nan() { missing } else { *result };
    }
}
