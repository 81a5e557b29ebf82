//! One window's buffers, and how they are filled and emptied.

use super::{Cache, Pieces, Plan};
use crate::device::Transfer;
use crate::device::pending::PendingDevice;
use crate::files::{Offset, Sink, Source, Target};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::{Device, Result, Size};

/// Some bands of a raster to read.
#[derive(Clone)]
pub(in crate::jobs) struct Input<'a> {
    pub source: &'a Source,
    /// Their numbers, and their encodings, which say whether a mask is read too.
    pub bands: Vec<(usize, Encoding)>,
    /// Where the raster starts in the grid of the windows.
    pub offset: Offset,
    /// Whether they come as [`Cells::values`] rather than as they are stored.
    pub as_values: bool,
    /// Windows of its one band that need not be decoded again.
    pub cache: Option<&'a Cache>,
    /// What it shares among the windows of a pass with a halo.
    pub pieces: Option<&'a Pieces>,
}

/// A raster to write.
pub(in crate::jobs) enum Output<'a> {
    /// So many bands, from [`Cells::stored`].
    Stored(&'a Sink, usize),
    /// One band, from [`Cells::values`].
    Values(&'a Sink),
}

/// A window of one band. The forms that are not in use are empty.
#[derive(Default)]
pub(in crate::jobs) struct Cells {
    pub stored: Transfer<u8>,
    /// Zero where a stored cell is missing.
    pub mask: Transfer<u8>,
    /// With scale and offset applied, and NaN where a cell is missing.
    pub values: Transfer<f32>,
}

/// What one window takes through the engine. The next window in it finds the same memory.
pub(in crate::jobs) struct Slot<S> {
    /// The cells that are written.
    pub core: Window,
    /// Those with the plan's halo: what the inputs cover, and the outputs unless computing narrows it.
    pub window: Window,
    /// For each band of each input.
    pub inputs: Vec<Cells>,
    /// For each band of each output.
    pub outputs: Vec<Cells>,
    /// Whether to write nothing of this window.
    pub is_skipped: bool,
    pub device: Device,
    /// The operation's own.
    pub state: S,
}

impl<'a> Input<'a> {
    pub fn stored(source: &'a Source, band: usize) -> Result<Self> {
        Ok(Self::of_bands(source, vec![(band, source.encoding(band)?)]))
    }

    pub fn of_bands(source: &'a Source, bands: Vec<(usize, Encoding)>) -> Self {
        Self {
            source,
            bands,
            offset: Offset::default(),
            as_values: false,
            cache: None,
            pieces: None,
        }
    }

    pub fn values(source: &'a Source, band: usize) -> Result<Self> {
        Ok(Self { as_values: true, ..Self::stored(source, band)? })
    }

    /// What reading takes for each cell of a window.
    pub fn cell_bytes(&self) -> usize {
        let values = usize::from(self.as_values) * size_of::<f32>();
        self.bands
            .iter()
            .map(|(_, it)| it.cell_type.bytes() + usize::from(it.masked) + values)
            .sum()
    }

    /// Fills `cells`, one for each band.
    pub fn read(&self, window: Window, cells: &mut [Cells]) -> Result<()> {
        let (len, mut targets) = (window.size.cells(), Vec::new());
        for (&(band, encoding), Cells { stored, mask, values }) in self.bands.iter().zip(cells) {
            if self.as_values {
                values.resize(len)?;
                self.source.read_values(band, window, values.host_mut())?;
                continue;
            }
            stored.resize(len * encoding.cell_type.bytes())?;
            mask.resize(if encoding.masked { len } else { 0 })?;
            targets.push(Target { band, cells: stored.host_mut(), mask: mask.host_mut() });
        }
        if self.as_values || self.cache.is_some_and(|cache| cache.recall(window, &mut targets[0])) {
            return Ok(());
        }
        match self.pieces {
            Some(pieces) => pieces.read(self, window, &mut targets),
            None => self.source.read_placed(self.offset, window, &mut targets),
        }
    }
}

impl Output<'_> {
    pub(super) fn sink(&self) -> &Sink {
        let (Self::Stored(sink, _) | Self::Values(sink)) = self;
        sink
    }

    /// For each band, the bytes of a stored cell, or `None` for values.
    pub(super) fn cell_bytes(&self) -> Vec<Option<usize>> {
        match self {
            Self::Stored(sink, bands) => vec![Some(sink.encoding().cell_type.bytes()); *bands],
            Self::Values(_) => vec![None],
        }
    }
}

impl<S: Default> Default for Slot<S> {
    fn default() -> Self {
        let (window, (inputs, outputs, state)) =
            (Window::whole(Size::new(0, 0)), Default::default());
        Self {
            core: window,
            window,
            inputs,
            outputs,
            is_skipped: false,
            device: Device::cpu(),
            state,
        }
    }
}

impl<S> Slot<S> {
    /// Reads the inputs round the core, and makes room for outputs of these [`Output::cell_bytes`].
    pub(super) fn read(
        &mut self,
        inputs: &[Input],
        outputs: &[Option<usize>],
        plan: &Plan,
    ) -> Result<()> {
        (self.window, self.is_skipped) = (self.core.grown(plan.halo, plan.raster), false);
        self.inputs.resize_with(inputs.iter().map(|input| input.bands.len()).sum(), Cells::default);
        let mut first = 0;
        for input in inputs {
            input.read(self.window, &mut self.inputs[first..])?;
            first += input.bands.len();
        }
        let len = self.window.size.cells();
        self.outputs.resize_with(outputs.len(), Cells::default);
        self.outputs.iter_mut().zip(outputs).try_for_each(|(cells, bytes)| match bytes {
            Some(bytes) => cells.stored.resize(len * bytes),
            None => cells.values.resize(len),
        })
    }

    /// Waits for the device, unless this slot has a stream on it already.
    pub(super) fn join(&mut self, device: Option<&PendingDevice>) -> Result<()> {
        if let Some(device) = device.filter(|_| !self.device.is_gpu()) {
            self.device = device.get()?.with_new_stream()?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, outputs: &[Output]) -> Result<()> {
        let (core, window, mut bands) = (self.core, self.window, self.outputs.iter_mut());
        for output in outputs.iter().filter(|_| !self.is_skipped) {
            match output {
                Output::Stored(sink, count) => {
                    let bands = bands
                        .by_ref()
                        .take(*count)
                        .map(|it| crop(it.stored.host_mut(), window, core));
                    sink.write_stored(core, &Vec::from_iter(bands))?;
                }
                Output::Values(sink) => {
                    let band = bands.next().expect("each output has its cells");
                    sink.write_values(core, crop(band.values.host_mut(), window, core))?;
                }
            }
        }
        Ok(())
    }
}

/// Moves the rows of `core` together, among the elements of a `window` round it.
fn crop<T: Copy>(elements: &mut [T], window: Window, core: Window) -> &[T] {
    let each = elements.len() / window.size.cells();
    let (stride, len) = (window.size.width * each, core.size.width * each);
    let first = (core.row - window.row) * stride + (core.column - window.column) * each;
    if len < stride {
        for row in 1..core.size.height {
            let start = first + row * stride;
            elements.copy_within(start..start + len, first + row * len);
        }
    }
    &elements[first..][..len * core.size.height]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cropping_leaves_the_core_without_its_halo() {
        let core = Window { column: 1, row: 1, size: Size::new(2, 2) };
        let window = core.grown(1, Size::new(9, 3));
        assert_eq!(window, Window::whole(Size::new(4, 3)));
        assert_eq!(
            crop(&mut Vec::from_iter(0..24), window, core),
            [10, 11, 12, 13, 18, 19, 20, 21]
        );
    }
}
