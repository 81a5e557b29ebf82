//! Copying the input to the output. A window without voids is written as soon as it has been looked
//! at, and the others once their voids are filled.

use kernels_gpu::stored::Exceptions;

use super::findings::Findings;
use super::patches::Patches;
use super::tiles::Tiles;
use crate::files::{self, Sink};
use crate::grid::Window;
use crate::grid::encoding::{Encoding, Overflow, check_exceptions};
use crate::jobs::engine::Slot;
use crate::ops::add::{Operand, Rules, add_into};
use crate::ops::fill::{Run, Runs};
use crate::{Number, Result};

pub(super) struct Copier<'a> {
    pub tiles: Tiles<'a>,
    sink: &'a Sink,
    /// The windows with voids.
    waiting: Vec<Window>,
    exceptions: Exceptions,
}

impl<'a> Copier<'a> {
    /// The sink has the input's scale and offset, or none.
    pub fn new(tiles: Tiles<'a>, sink: &'a Sink) -> Self {
        Self { tiles, sink, waiting: Vec::new(), exceptions: Exceptions::default() }
    }

    pub fn encoding(&self) -> Encoding {
        self.sink.encoding()
    }

    /// Copies what it can of a strip, and returns the strip's missing cells in reading order. `admit`
    /// can stop it after each window. All strips are this `share` of the job.
    pub fn scan(
        &mut self,
        strip: Window,
        share: f64,
        admit: impl Fn(&Findings) -> Result<()> + Sync,
    ) -> Result<Vec<Run>> {
        let (output, Self { tiles, sink, waiting, exceptions }) = (self.encoding(), self);
        let look = |slot: &mut Slot<(Runs, Exceptions)>| {
            slot.state = (tiles.missing(slot.window, &slot.inputs[0]), Exceptions::default());
            slot.is_skipped = !slot.state.0.is_empty();
            if !slot.is_skipped {
                slot.state.1 = convert(slot, tiles.encoding, output)?;
            }
            Ok(())
        };
        let mut findings = Findings::new();
        tiles.stream(tiles.windows(strip), Some(sink), share, look, |slot| {
            findings.add(slot.window, &std::mem::take(&mut slot.state.0));
            *exceptions += slot.state.1;
            if slot.is_skipped {
                waiting.push(slot.window);
                tiles.cache.keep(slot.window, &slot.inputs[0]);
            }
            admit(&findings)
        })?;
        Ok(findings.in_reading_order())
    }

    /// Writes the windows that had voids, as this `share` of the job.
    pub fn finish(self, patches: &Patches, share: f64) -> Result<()> {
        let (output, Self { tiles, sink, waiting, mut exceptions }) = (self.encoding(), self);
        let patch = |slot: &mut Slot<Exceptions>| {
            slot.state = convert(slot, tiles.encoding, output)?;
            patches.apply(tiles.number(slot.window), slot.outputs[0].stored.host_mut())
        };
        let cells = waiting.iter().map(|window| window.size.cells()).sum::<usize>().max(1);
        let share = share * tiles.size().cells() as f64 / cells as f64;
        tiles.stream(waiting.into_iter(), Some(sink), share, patch, |slot| {
            exceptions += slot.state;
            Ok(())
        })?;
        // A void that is left has a nodata to mark it, and the others have been filled.
        exceptions.unmarked = 0;
        check_exceptions(
            exceptions,
            output.cell_type,
            Overflow::Error,
            "choose a wider `cell_type`, or a `nodata` that no valid cell has",
        )?;
        files::warn_of_nudges(exceptions);
        Ok(())
    }
}

/// Changes the cells' type or nodata as a sum of one term does: exactly, where that can be done.
fn convert<S>(slot: &mut Slot<S>, mut input: Encoding, output: Encoding) -> Result<Exceptions> {
    let (from, to, cpu) = (&mut slot.inputs[0], &mut slot.outputs[0].stored, &slot.device);
    if input == output {
        to.host_mut().copy_from_slice(from.stored.host());
        return Ok(Exceptions::default());
    }
    if output.is_scaled() {
        (input.scale, input.offset) = (1.0, 0.0);
    }
    let storage = output.file_storage(Overflow::Error);
    let rules = Rules {
        constant: Number::Integer(0),
        skip_missing: false,
        storage,
        counts_exceptions: true,
    };
    let mask = input.masked.then(|| from.mask.upload(cpu)).transpose()?;
    let term = Operand::new(from.stored.upload(cpu)?, mask, input);
    add_into(&[term], &rules, slot.window.size.cells(), to.on(cpu)?)
}
