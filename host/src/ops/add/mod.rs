//! Sums of grids and constants: a local operation of map algebra, in a type that interval arithmetic picks.

mod cpu;
mod gpu;
mod in_place;
pub(crate) mod result;
mod sum;

use bytemuck::Zeroable;
use kernels_gpu::add::{Params, Term};
use kernels_gpu::stored::{Exceptions, Storage};
use kernels_gpu::{Span, SpanMut};

pub use self::in_place::add_in_place;
pub use self::sum::Sum;
use crate::Number;
use crate::device::{Backend, Buffer};
use crate::grid::encoding::Encoding;
use crate::{Cell, CellType, Device, Error, Overflow, Result};

/// The cells of one grid in a sum, borrowed from buffers of any element type.
#[derive(Clone)]
pub(crate) struct Operand<'a> {
    /// Borrowed from the cells' buffer, which keeps the spans alive.
    device: &'a Device,
    cells: Span<u8>,
    mask: Span<u8>,
    encoding: Encoding,
}

impl<'a> Operand<'a> {
    pub fn new<T: Cell>(
        cells: &'a Buffer<T>,
        mask: Option<&'a Buffer<u8>>,
        encoding: Encoding,
    ) -> Self {
        assert!(mask.is_none_or(|mask| mask.device() == cells.device()), "a mask is misplaced");
        Self {
            device: cells.device(),
            cells: cells.span().cast(),
            mask: mask.map_or(Span::EMPTY, Buffer::span),
            encoding,
        }
    }

    fn holds(&self, len: usize) -> bool {
        self.cells.len() / self.encoding.cell_type.bytes() >= len
            && (self.mask.is_empty() || self.mask.len() >= len)
    }

    fn term(&self) -> Term {
        Term {
            cells: self.cells,
            mask: self.mask,
            nodata: self.encoding.missing_cells(),
            scale: self.encoding.scale,
            offset: self.encoding.additive_offset(),
            cell_type: self.encoding.cell_type as u64,
        }
    }
}

/// All of a sum but its grids.
pub(crate) struct Rules {
    pub constant: Number,
    pub skip_missing: bool,
    pub storage: Storage,
    /// Whether the exceptions are wanted. If not, a GPU's work is only queued, and none is reported.
    pub counts_exceptions: bool,
}

impl Rules {
    /// For one operand, whose values only change their encoding.
    pub fn storing(storage: Storage) -> Self {
        Self { constant: Number::Integer(0), skip_missing: false, storage, counts_exceptions: true }
    }

    /// Likewise to floats, with NaN for missing cells and infinity for those that are too large.
    pub fn decoding(float: CellType) -> Self {
        let storage = Encoding::plain(float, None).storage(Overflow::Error);
        Self {
            counts_exceptions: false,
            ..Self::storing(Storage { overflows_to_infinity: true, ..storage })
        }
    }
}

/// Sums the first `len` cells of the operands into `out`, whose bytes take the storage's type.
pub(crate) fn add_into<T: Cell>(
    operands: &[Operand],
    rules: &Rules,
    len: usize,
    out: &mut Buffer<T>,
) -> Result<Exceptions> {
    result::check_constant(rules.constant)?;
    let device = out.device().clone();
    if operands.iter().any(|operand| *operand.device != device) {
        return Err(Error::DeviceMismatch);
    }
    let out = out.span_mut().cast::<u8>();
    assert!(out.len() / rules.storage.cell_type.bytes() >= len, "the sum's buffer is too short");
    assert!(operands.iter().all(|operand| operand.holds(len)), "an operand is too short");
    Checked { operands, rules, len, out, device }.run()
}

/// A sum whose buffers are all on `device` and long enough, and whose output nothing else borrows.
struct Checked<'a> {
    operands: &'a [Operand<'a>],
    rules: &'a Rules,
    len: usize,
    out: SpanMut<u8>,
    device: Device,
}

impl Checked<'_> {
    /// Adds in the cheapest type that gives the true sum.
    fn run(&self) -> Result<Exceptions> {
        let Rules { constant, storage, .. } = *self.rules;
        let encodings = || self.operands.iter().map(|operand| &operand.encoding);
        if let (Some(bound), Number::Integer(whole)) =
            (result::integer_bound(encodings()), constant)
        {
            return match bound + whole.abs() {
                bound if bound <= i32::MAX.into() => self.run_in(whole as i32),
                bound if bound <= i64::MAX.into() => self.run_in(whole as i64),
                _ => self.run_in(whole),
            };
        }
        let is_zero = constant == Number::Integer(0);
        let is_f32 =
            |encoding: &Encoding| encoding.cell_type == CellType::Float32 && !encoding.is_scaled();
        // One addition of two f32 is already rounded once.
        if is_zero
            && self.operands.len() <= 2
            && encodings().all(is_f32)
            && storage.cell_type == CellType::Float32
        {
            return self.run_in(-0.0_f32);
        }
        self.run_in(if is_zero { -0.0 } else { constant.to_f64() })
    }

    fn run_in<W: gpu::Entries + Send + Sync>(&self, constant: W) -> Result<Exceptions> {
        self.device.dispatch(|backend| match backend {
            Backend::Gpu(gpu) => gpu::add(self, gpu, constant),
            Backend::Cpu => Ok(cpu::add(self, constant)),
        })
    }

    /// The terms that [`Params`] has no field for.
    fn other_terms(&self) -> Vec<Term> {
        self.operands.iter().skip(2).map(Operand::term).collect()
    }

    fn params<W>(
        &self,
        constant: W,
        others: Span<Term>,
        exceptions: SpanMut<Exceptions>,
    ) -> Params<W> {
        let term = |index| self.operands.get(index).map_or(Term::zeroed(), Operand::term);
        let Rules { skip_missing, storage, .. } = *self.rules;
        Params {
            first: term(0),
            second: term(1),
            others,
            terms: self.operands.len(),
            constant,
            // With one term there is nothing to skip.
            skip_missing: skip_missing && self.operands.len() > 1,
            storage,
            out: self.out,
            len: self.len,
            exceptions,
        }
    }
}
