//! Sums, and with them every change of a cell's type.

use kernels_gpu::stored::{Exceptions, Storage};

use super::{Band, Call, DeviceChoice, Meaning, Target};
use crate::grid::encoding::{Encoding, check_exceptions};
use crate::ops::add::result::outlook;
use crate::ops::add::{Operand, Rules, add_into};
use crate::ops::outlook::Outlook;
use crate::{Cell, CellType, Device, Grid, Number, Overflow, Result};

/// All of a sum but its arrays.
#[derive(Clone, Copy)]
pub struct Add {
    pub constant: Number,
    pub skip_missing: bool,
    pub overflow: Overflow,
}

impl Add {
    /// The result's type and, if that is an integer, its nodata. What is asked for is kept. A float's
    /// missing cells are NaN.
    pub fn result(
        self,
        terms: &[Meaning],
        cell_type: Option<CellType>,
        nodata: Option<Number>,
        has_64_bits: bool,
    ) -> Result<(CellType, Option<Number>)> {
        choose_result(&self.outlook(terms.iter().copied())?, cell_type, nodata, has_64_bits)
    }

    fn outlook(self, terms: impl Iterator<Item = Meaning>) -> Result<Outlook> {
        outlook(&[terms.map(Meaning::encoding).collect()], self.constant, self.skip_missing)
    }

    /// For arrays on a GPU it waits only where an integer might not fit. A float that does not fit is
    /// infinite there, where on the host it is an error.
    pub fn run(
        self,
        call: Call,
        terms: &[Band],
        out: &mut Target,
        nodata: Option<Number>,
    ) -> Result<()> {
        let Self { constant, skip_missing, overflow } = self;
        let (home, len, result) = (
            out.bytes.device().clone(),
            out.size().cells(),
            Encoding::plain(out.cell_type, nodata),
        );
        let (is_strict, is_float) = (overflow == Overflow::Error, out.cell_type.is_float());
        let always_fits = self.outlook(terms.iter().map(|it| it.meaning))?.always_fits(result);
        let may_be_unmarked =
            nodata.is_none() && terms.iter().any(|it| it.meaning.cell_type.is_float());
        let rules = Rules {
            constant,
            skip_missing,
            storage: Storage {
                overflows_to_infinity: is_strict && home.is_gpu(),
                ..result.storage(overflow)
            },
            counts_exceptions: !home.is_gpu()
                || (!is_float && (may_be_unmarked || (is_strict && !always_fits))),
        };
        call.check()?;
        // The CPU adds faster than the bus copies.
        let device = match call.device {
            DeviceChoice::Gpu(index) if !home.is_gpu() => Device::gpu(index)?,
            _ => home,
        };
        let terms = Vec::from_iter(terms.iter().map(|band| (band, band.meaning.encoding())));
        let exceptions =
            out.bytes.grid_mut().write_on(&device, |out| add(&terms, &rules, len, out))?;
        let remedy = "pass a wider `dtype`, or in a sum another `nodata` or `overflow`";
        check_exceptions(exceptions, out.cell_type, overflow, remedy)
    }
}

/// As [`Add::result`], for any outlook.
pub(super) fn choose_result(
    outlook: &Outlook,
    cell_type: Option<CellType>,
    nodata: Option<Number>,
    has_64_bits: bool,
) -> Result<(CellType, Option<Number>)> {
    let types =
        Vec::from_iter(CellType::ALL.into_iter().filter(|it| has_64_bits || it.bytes() < 8));
    let natural = outlook.encoding(cell_type, None, &types)?;
    Ok(match natural.cell_type {
        CellType::Float64 if !has_64_bits && cell_type.is_none() => (CellType::Float32, None),
        float if float.is_float() => (float, None),
        integer if nodata.is_none() || natural.nodata.is_none() => (integer, natural.nodata),
        _ => outlook.encoding(cell_type, nodata, &types).map(|it| (it.cell_type, it.nodata))?,
    })
}

/// Writes a band's values, as `encoding` reads them, to a dense grid of floats on any device.
pub(super) fn convert<F: Cell>(band: &Band, encoding: Encoding, out: &mut Grid<F>) -> Result<()> {
    add(&[(band, encoding)], &Rules::decoding(F::TYPE), out.size().cells(), out).map(drop)
}

fn add<T: Cell>(
    terms: &[(&Band, Encoding)],
    rules: &Rules,
    len: usize,
    out: &mut Grid<T>,
) -> Result<Exceptions> {
    let device = out.device().clone();
    let placed =
        terms.iter().map(|(band, _)| Ok((band.bytes.dense_on(&device)?, band.valid_on(&device)?)));
    let placed = placed.collect::<Result<Vec<_>>>()?;
    let operands = placed.iter().zip(terms).map(|((bytes, valid), &(_, encoding))| {
        Operand::new(bytes.buffer(), valid.as_ref().map(|valid| valid.buffer()), encoding)
    });
    add_into(&Vec::from_iter(operands), rules, len, out.buffer_mut())
}
