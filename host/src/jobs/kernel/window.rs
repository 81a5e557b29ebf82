//! One window on its way: from the files' cells to the kernel's, through the kernel, and back.

use kernels_gpu::stored::Exceptions;

use super::{Recipe, check, integers};
use crate::device::Buffer;
use crate::files::Source;
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::jobs::engine::{Cells, Input, Slot};
use crate::jobs::supervisor::Caller;
use crate::jobs::units::about;
use crate::ops::add::{Operand, Rules, add_into};
use crate::ops::custom::{Layer, Task};
use crate::{CellType, Device, Error, Geometry, Overflow, Result};

/// What all windows of a pass have in common.
pub(super) struct Conveyor<'a> {
    pub recipe: &'a Recipe<'a>,
    pub caller: &'a Caller,
    pub geometry: Geometry,
    pub parameters: &'a [u64],
    pub arguments: Vec<Argument<'a>>,
    pub outputs: Vec<Encoding>,
    /// Whether results of integers need masks.
    pub leaves_gaps: bool,
}

/// One of the kernel's inputs, and the band that it gets.
pub(super) struct Argument<'a> {
    name: &'static str,
    pub cell_type: CellType,
    source: &'a Source,
    band: usize,
    encoding: Encoding,
}

#[derive(Default)]
pub(super) struct State {
    pub found: Found,
    room: Room,
}

/// What a window has given beside its cells.
#[derive(Default)]
pub(super) struct Found {
    pub totals: Vec<u64>,
    /// For each output.
    pub exceptions: Vec<Exceptions>,
}

/// For the inputs that are decoded, and for the cells and the masks of the results that are encoded.
#[derive(Default)]
struct Room {
    decoded: [Kept; kernels_gpu::safe::MOST_INPUTS],
    results: [[Kept; 2]; kernels_gpu::safe::MOST_OUTPUTS],
}

/// A buffer that the next window takes over.
#[derive(Default)]
pub(super) struct Kept(Option<Buffer<u8>>);

impl Kept {
    fn on(&mut self, device: &Device, len: usize) -> Result<&mut Buffer<u8>> {
        let fitting =
            self.0.take().filter(|buffer| buffer.len() >= len && buffer.device() == device);
        Ok(self.0.insert(fitting.map_or_else(|| Buffer::for_output(device, len), Ok)?))
    }
}

impl<'a> Conveyor<'a> {
    /// Without outputs.
    pub fn new(
        recipe: &'a Recipe,
        caller: &'a Caller,
        inputs: &[Input<'a>],
        geometry: Geometry,
        parameters: &'a [u64],
    ) -> Self {
        let bands =
            inputs.iter().flat_map(|input| input.bands.iter().map(|&band| (input.source, band)));
        let arguments = recipe.program.signature.inputs().zip(bands);
        let arguments = arguments.map(|((name, input), (source, (band, encoding)))| Argument {
            name,
            cell_type: input.cell_type,
            source,
            band,
            encoding,
        });
        Self {
            recipe,
            caller,
            geometry,
            parameters,
            arguments: arguments.collect(),
            outputs: Vec::new(),
            leaves_gaps: false,
        }
    }

    pub fn compute(&self, slot: &mut Slot<State>) -> Result<()> {
        let (window, covered) = (slot.window, self.recipe.program.covered(slot.window, slot.core));
        let (first, go_on) = (self.arguments[0].source, || self.caller.advance(0.0));
        let (geometry, parameters, steps) = (self.geometry, self.parameters, self.recipe.steps);
        let task = Task {
            raster: first.size(),
            geometry,
            window,
            covered,
            parameters,
            steps,
            go_on: &go_on,
        };
        slot.window = covered;
        for (argument, cells) in self.arguments.iter().zip(&mut slot.inputs) {
            argument.convert_integers(cells, window)?;
        }
        for (encoding, cells) in self.outputs.iter().zip(&mut slot.outputs) {
            cells.stored.resize(covered.size.cells() * encoding.cell_type.bytes())?;
        }
        let found = self.convey(
            task,
            &slot.device,
            &mut slot.inputs,
            &mut slot.outputs,
            &mut slot.state.room,
        );
        if !self.recipe.checks {
            return found.map(|found| slot.state.found = found).map_err(about(first));
        }

        // A panic stops the GPU without a word. The CPU then meets it too, and prints its file and line.
        let copy = |cells: &Cells| {
            let [stored, mask] = [&cells.stored, &cells.mask].map(|it| it.host().to_vec().into());
            Cells { stored, mask, ..Cells::default() }
        };
        let blank = |cells: &Cells| Cells {
            stored: vec![0; cells.stored.host().len()].into(),
            ..Cells::default()
        };
        let (mut inputs, mut twins) = (
            Vec::from_iter(slot.inputs.iter().map(copy)),
            Vec::from_iter(slot.outputs.iter().map(blank)),
        );
        let on_cpu =
            self.convey(task, &Device::cpu(), &mut inputs, &mut twins, &mut Room::default());
        let (found, on_cpu) = (found.map_err(about(first))?, on_cpu.map_err(about(first))?);
        for ((encoding, cells), twin) in self.outputs.iter().zip(&slot.outputs).zip(twins) {
            check::cells([cells, &twin].map(|it| it.stored.host()), encoding.cell_type, covered)?;
        }
        check::totals([&found.totals, &on_cpu.totals], covered).map(|()| slot.state.found = found)
    }

    fn convey(
        &self,
        task: Task,
        device: &Device,
        inputs: &mut [Cells],
        outputs: &mut [Cells],
        room: &mut Room,
    ) -> Result<Found> {
        let arguments = self.arguments.iter().zip(inputs).zip(&mut room.decoded);
        let arguments = arguments
            .map(|((argument, cells), kept)| argument.decode(cells, task.window, device, kept));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        let (len, own) = (task.covered.size.cells(), self.recipe.program.signature.outputs());
        let (mut results, mut stored) = (Vec::new(), Vec::new());
        for (index, (cells, [kept, mask])) in outputs.iter_mut().zip(&mut room.results).enumerate()
        {
            let (cells, cell_type) = (cells.stored.on(device)?, own[index].cell_type);
            let is_zero_for_missing =
                self.outputs[index] == Encoding::plain(cell_type, Some(0.into()));
            if self.outputs[index].is_plain(cell_type)
                || (self.recipe.spares_zero && is_zero_for_missing)
            {
                results.push(Layer { cells, mask: None });
                continue;
            }
            let mask = (self.leaves_gaps && !cell_type.is_float())
                .then(|| mask.on(device, len))
                .transpose()?;
            results.push(Layer { cells: kept.on(device, len * cell_type.bytes())?, mask });
            stored.push((index, cells));
        }
        let totals = self.recipe.program.run(task, &arguments, &mut results)?;

        let mut exceptions = vec![Exceptions::default(); own.len()];
        for (index, out) in stored {
            let (Layer { cells, mask }, plain) =
                (&results[index], Encoding::plain(own[index].cell_type, None));
            let result =
                Operand::new(cells, mask.as_deref(), Encoding { masked: mask.is_some(), ..plain });
            exceptions[index] = add_into(
                &[result],
                &Rules::storing(self.outputs[index].file_storage(Overflow::Error)),
                len,
                out,
            )?;
        }
        outputs.iter_mut().try_for_each(|cells| cells.stored.download())?;
        Ok(Found { totals, exceptions })
    }
}

impl Argument<'_> {
    /// The part of decoding that the host does.
    pub fn convert_integers(&self, cells: &mut Cells, window: Window) -> Result<()> {
        let Self { name, cell_type, source, band, encoding } = *self;
        let unfit = if cell_type.is_float() {
            None
        } else {
            integers::convert(cells, encoding, cell_type)?
        };
        let Some((index, value)) = unfit else { return Ok(()) };
        let (column, row) =
            (window.column + index % window.size.width, window.row + index / window.size.width);
        let scaled = if encoding.is_scaled() { " with its scale and offset" } else { "" };
        Err(Error::data(
            format!("give {} to `{name}` as {cell_type}", source.name_of(band)),
            format!(
                "column {column} of row {row} is {value}{scaled}; have the kernel take a wider type or a float, or pass `input_nodata`"
            ),
        ))
    }

    /// The rest of it, on any device.
    pub fn decode<'b>(
        &self,
        cells: &'b mut Cells,
        window: Window,
        device: &Device,
        kept: &'b mut Kept,
    ) -> Result<Layer<&'b Buffer<u8>>> {
        let Cells { stored, mask, .. } = cells;
        let mask = if mask.host().is_empty() { None } else { Some(mask.upload(device)?) };
        let (cells, len) = (stored.upload(device)?, window.size.cells());
        if !self.cell_type.is_float() || self.encoding.is_plain(self.cell_type) {
            return Ok(Layer { cells, mask });
        }
        let values = kept.on(device, len * self.cell_type.bytes())?;
        // The CPU's own loop is faster, and gives the same unless it would round a wide integer twice.
        if !device.is_gpu()
            && self.encoding.cell_type.bytes() <= 4
            && self.cell_type == CellType::Float32
        {
            let mask = mask.map_or(Ok(&[][..]), Buffer::host)?;
            self.encoding.decode::<f32>(
                cells.host()?,
                mask,
                bytemuck::cast_slice_mut(&mut values.host_mut()?[..4 * len]),
            );
        } else {
            add_into(
                &[Operand::new(cells, mask, self.encoding)],
                &Rules::decoding(self.cell_type),
                len,
                values,
            )?;
        }
        Ok(Layer { cells: values, mask: None })
    }
}
