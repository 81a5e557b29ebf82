//! Copying the input to the output, with the filled cells laid over it.

use std::sync::{Arc, Mutex, PoisonError};

use kernels_gpu::stored::Tally;

use super::patches::Patches;
use super::tiles::{Tile, Tiles};
use crate::buffer::Buffer;
use crate::encoding::{Encoding, Overflow};
use crate::files::Sink;
use crate::number::Number;
use crate::ops::add::{Operand, Rules, add_into};
use crate::stream::Lane;
use crate::window::Window;
use crate::{Device, Result};

/// What the lanes share.
pub(super) struct Copy<'a> {
    pub tiles: &'a Tiles<'a>,
    pub patches: &'a Patches,
    pub input: Encoding,
    /// With the input's scale and offset, or with none.
    pub output: Encoding,
    pub tally: Mutex<Tally>,
}

pub(super) struct CopyLane<'a> {
    copy: &'a Copy<'a>,
    tile: Option<Arc<Tile>>,
    cells: Buffer<u8>,
}

impl Copy<'_> {
    /// A lane for windows of at most so many cells.
    pub fn lane(&self, cells: usize) -> Result<CopyLane<'_>> {
        let cells = Buffer::for_output(&Device::cpu(), cells * self.output.cell_type.bytes())?;
        Ok(CopyLane { copy: self, tile: None, cells })
    }

    /// Changes the cells' type or nodata, as a sum of one term does: exactly, where that can be done.
    fn convert(&self, tile: &Tile, len: usize, cells: &mut Buffer<u8>) -> Result<()> {
        let Self { input, output, .. } = *self;
        let input =
            if output.is_scaled() { Encoding { scale: 1.0, offset: 0.0, ..input } } else { input };
        let storage = output.storage(Overflow::Error);
        let rules = Rules { constant: Number::Integer(0), skip_missing: false, storage };
        let tally =
            add_into(&[Operand::new(&tile.cells, tile.mask.as_ref(), input)], &rules, len, cells)?;
        // A void that is left has a nodata to mark it, and the others are about to be filled.
        *self.tally.lock().unwrap_or_else(PoisonError::into_inner) +=
            Tally { unmarked: 0, ..tally };
        Ok(())
    }
}

impl Lane for CopyLane<'_> {
    fn read(&mut self, window: Window) -> Result<()> {
        self.tile = Some(self.copy.tiles.read(window)?);
        Ok(())
    }

    fn compute(&mut self, window: Window, _: &Device) -> Result<()> {
        let (copy, tile) = (self.copy, self.tile.take().expect("a window is read first"));
        match copy.input == copy.output {
            true => self.cells.upload(0, tile.cells.host()?)?,
            false => copy.convert(&tile, window.size.cells(), &mut self.cells)?,
        }
        copy.patches.apply(copy.tiles.number(window), self.cells.host_mut()?)
    }

    fn write(&mut self, window: Window, sink: &mut Sink) -> Result<()> {
        sink.write_stored(window, &[self.cells.host()?])
    }
}
