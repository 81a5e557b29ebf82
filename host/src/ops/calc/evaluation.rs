//! Running a program over a window of its raster: the checks that make its parameters sound.

use kernels_gpu::calc::{Exact, Operator, Params, Read, Value};
use kernels_gpu::stored::{Exceptions, Storage};
use kernels_gpu::{Span, SpanMut};

use super::{Arithmetic, Program, cpu, gpu};
use crate::device::{Backend, Buffer};
use crate::grid::Window;
use crate::grid::encoding::{Encoding, check_exceptions};
use crate::ops::custom::ground_rows;
use crate::ops::ground::cell_areas;
use crate::{CellType, Device, Error, Geometry, Grid, Overflow, Result, Size};

/// Rows of bytes, borrowed from a buffer or a grid.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    device: &'a Device,
    bytes: Span<u8>,
    /// Bytes from one row to the next.
    stride: usize,
}

impl<'a> Plane<'a> {
    pub fn of_buffer(buffer: &'a Buffer<u8>, stride: usize) -> Self {
        Self { device: buffer.device(), bytes: buffer.span(), stride }
    }

    pub fn of_grid(grid: &'a Grid<u8>) -> Self {
        let (bytes, stride) = grid.strided_span();
        Self { device: grid.device(), bytes, stride }
    }

    /// The cells from one row to the next, if it has `size` of so many bytes each.
    fn stride(&self, size: Size, each: usize) -> usize {
        let needed = (size.height - 1) * self.stride + size.width * each;
        assert!(
            needed <= self.bytes.len() && size.width * each <= self.stride,
            "a band's buffer is too short"
        );
        assert!(
            (self.bytes.as_ptr().addr() | self.stride).is_multiple_of(each),
            "a band is not aligned"
        );
        self.stride / each
    }
}

/// What there is of a band. The rest of its raster counts as missing.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub window: Window,
    pub stored: Plane<'a>,
    pub mask: Option<Plane<'a>>,
    pub encoding: Encoding,
    /// Metres in one unit of its values, for slopes.
    pub z_scale: f64,
}

/// The cells of a result that are not simply their value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// Missing, though no input is.
    pub undefined: u64,
    pub storing: Exceptions,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.undefined += other.undefined;
        self.storing += other.storing;
    }
}

impl Tally {
    /// As [`check_exceptions`].
    pub fn check(
        self,
        cell_type: CellType,
        overflow: Overflow,
        remedy: &'static str,
    ) -> Result<()> {
        check_exceptions(self.storing, cell_type, overflow, remedy)
    }

    pub fn warning(self) -> Option<String> {
        let undefined = self.undefined;
        (undefined > 0).then(|| format!("In {undefined} cell(s) the expression has no value, as x / 0 and log(-1) have none. They are missing."))
    }
}

pub(crate) struct Evaluation<'a> {
    pub program: &'a Program,
    /// The cells to compute.
    pub window: Window,
    /// What slopes and areas are measured by.
    pub geometry: Geometry,
    pub storage: Storage,
    /// Whether the tally is wanted. If not, a GPU's work is only queued, and its tally is empty.
    pub counts: bool,
}

impl Evaluation<'_> {
    /// `bands` has those that the program reads, under the numbers that they were bound with.
    pub fn run_into<'b>(
        &self,
        bands: impl Fn(usize) -> Cells<'b>,
        out: &mut Buffer<u8>,
    ) -> Result<Tally> {
        let (bytes, stride) =
            (out.span_mut(), self.window.size.width * self.storage.cell_type.bytes());
        self.run(bands, Plane::of_buffer(out, stride), bytes)
    }

    /// As [`Self::run_into`].
    pub fn run_into_grid<'b>(
        &self,
        bands: impl Fn(usize) -> Cells<'b>,
        out: &mut Grid<u8>,
    ) -> Result<Tally> {
        let bytes = out.strided_span_mut();
        self.run(bands, Plane::of_grid(out), bytes)
    }

    /// `bytes` are those of `out`, borrowed exclusively.
    fn run<'b>(
        &self,
        bands: impl Fn(usize) -> Cells<'b>,
        out: Plane,
        bytes: SpanMut<u8>,
    ) -> Result<Tally> {
        let Self { program, window, storage, .. } = *self;
        let (device, mut reads) = (out.device, Vec::new());
        for access in &program.schedule.reads {
            let Cells { window: own, stored, mask, encoding, z_scale } = bands(access.band);
            if [stored].iter().chain(&mask).any(|plane| plane.device != device) {
                return Err(Error::DeviceMismatch);
            }
            let mask_stride = mask.map_or(own.size.width, |mask| mask.stride(own.size, 1));
            let start = [window.column.wrapping_sub(own.column), window.row.wrapping_sub(own.row)];
            reads.push(Read {
                cells: stored.bytes,
                mask: mask.map_or(Span::EMPTY, |mask| mask.bytes),
                nodata: encoding.missing_cells(),
                strides: [stored.stride(own.size, encoding.cell_type.bytes()), mask_stride],
                size: own.size,
                start: [0, 1].map(|axis| start[axis] as isize + access.shift[axis]),
                is_plain: u64::from(encoding.is_plain(CellType::Float32) && mask.is_none()),
                padding: 0,
                cell_type: encoding.cell_type as u32,
                cell_bytes: encoding.cell_type.bytes() as u32,
                scale: encoding.scale,
                offset: encoding.additive_offset(),
                z_scale,
            });
        }

        // Where rows do not matter they are taken as one, so that a narrow raster fills its runs.
        let (mut size, stride) = (window.size, out.stride(window.size, storage.cell_type.bytes()));
        let is_alike =
            |read: &Read| (read.size, read.start, read.strides[0]) == (window.size, [0; 2], stride);
        reads.iter_mut().for_each(|read| read.is_plain &= u64::from(is_alike(read)));
        let is_flat = |read: &Read| is_alike(read) && read.strides[1] == stride;
        let is_placed =
            program.measures() || program.uses(Operator::Column) || program.uses(Operator::Row);
        if !is_placed && stride == size.width && reads.iter().all(is_flat) {
            size = Size::new(size.cells(), 1);
            reads.iter_mut().for_each(|read| read.size = size);
        }
        let checked = Checked { evaluation: self, device, reads, size, out: bytes, stride };
        let exceptions = match program.arithmetic(storage.cell_type) {
            Arithmetic::F32 if !device.is_gpu() || gpu::runs_in_f32(program) => {
                checked.run_in(|it| it.to_f64() as f32)
            }
            Arithmetic::F32 | Arithmetic::F64 => checked.run_in(Exact::to_f64),
            Arithmetic::Exact => checked.run_in(|it| it),
        }?;
        Ok(Tally {
            undefined: exceptions.undefined,
            storing: Exceptions { undefined: 0, ..exceptions },
        })
    }
}

/// An evaluation whose cells are all on `device` and within their buffers.
struct Checked<'a> {
    evaluation: &'a Evaluation<'a>,
    device: &'a Device,
    reads: Vec<Read>,
    size: Size,
    out: SpanMut<u8>,
    stride: usize,
}

impl Checked<'_> {
    fn run_in<V: gpu::Entries>(&self, convert: fn(Exact) -> V) -> Result<Exceptions> {
        let Evaluation { program, window, geometry, storage, counts } = *self.evaluation;
        let (device, schedule) = (self.device, &program.schedule);
        let steps = Buffer::from_slice(device, &schedule.steps)?;
        let constants = table(device, schedule.constants.iter().copied().map(convert).collect())?;
        let reads = table(device, self.reads.clone())?;
        let ground = program.uses_relief().then(|| ground_rows(geometry, program.raster, window));
        let ground = table(device, ground.transpose()?.unwrap_or_default())?;
        let areas =
            program.uses(Operator::Area).then(|| cell_areas(geometry, program.raster, window));
        let areas = table(device, areas.transpose()?.unwrap_or_default())?;
        let params = Params {
            steps: steps.span(),
            constants: constants.as_ref().map_or(Span::EMPTY, Buffer::span),
            reads: reads.as_ref().map_or(Span::EMPTY, Buffer::span),
            size: self.size,
            start: [window.column, window.row],
            ground: ground.as_ref().map_or(Span::EMPTY, Buffer::span),
            areas: areas.as_ref().map_or(Span::EMPTY, Buffer::span),
            storage,
            out: self.out,
            stride: self.stride,
            audits_missing: counts && program.facts.can_be_undefined,
        };
        // SAFETY: the cells are checked, the steps are a schedule's, and the tables are those that they name.
        device.dispatch(|backend| unsafe {
            match backend {
                Backend::Gpu(card) => gpu::evaluate(device, card, params, program, counts),
                Backend::Cpu => Ok(cpu::evaluate(&params, schedule.slots)),
            }
        })
    }
}

fn table<T: bytemuck::Pod + Send + Sync>(
    device: &Device,
    elements: Vec<T>,
) -> Result<Option<Buffer<T>>> {
    (!elements.is_empty()).then(|| Buffer::from_vec(device, elements)).transpose()
}
