//! The library's way to describe a sum.

use std::ops::Deref;
use std::sync::Arc;

use kernels_gpu::stored::Exceptions;
use rayon::prelude::*;

use super::{Operand, Rules, add_into};
use crate::Number;
use crate::device::cpu;
use crate::grid::encoding::{Encoding, Overflow, check_exceptions, check_nodata};
use crate::{Cell, Error, Grid, Result, Size, View, ViewMut};

/// A sum of grids and constants, of any cell types. It is exact for integers, and rounded once for
/// floats, which are added as `f64`.
///
/// A cell that is missing in any grid is missing in the sum.
///
/// ```
/// use rasterkern::{Device, Grid, Size, Sum};
///
/// let device = Device::gpu(0).unwrap_or(Device::cpu());
/// let heights = Grid::from_slice(&device, Size::new(3, 1), &[120_i16, -32768, 32000])?;
/// let raised: Grid<i32> = Sum::new().grid_with_nodata(&heights, -32768).constant(1000).compute()?;
/// assert_eq!(raised.to_vec()?, [1120, -32768, 33000]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is added until `compute` is called"]
pub struct Sum<'a> {
    terms: Vec<Term<'a>>,
    constant: Number,
    nodata: Option<Number>,
    skip_missing: bool,
    overflow: Overflow,
}

/// A grid of any cell type.
#[derive(Clone)]
struct Term<'a> {
    size: Size,
    bytes: Arc<View<'a, u8>>,
    encoding: Encoding,
}

impl Default for Sum<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Sum<'a> {
    /// A sum of nothing yet. It needs at least one grid.
    pub fn new() -> Self {
        Self {
            terms: Vec::new(),
            constant: Number::Integer(0),
            nodata: None,
            skip_missing: false,
            overflow: Overflow::Error,
        }
    }

    /// Adds a grid. All must have one size and one device.
    pub fn grid<T: Cell>(self, grid: &'a Grid<T>) -> Self {
        self.with_grid(grid, None)
    }

    /// Adds a grid in which cells that equal `nodata` are missing.
    pub fn grid_with_nodata<T: Cell>(self, grid: &'a Grid<T>, nodata: T) -> Self {
        self.with_grid(grid, Some(Number::of(nodata)))
    }

    fn with_grid<T: Cell>(mut self, grid: &'a Grid<T>, nodata: Option<Number>) -> Self {
        let encoding = Encoding::plain(T::TYPE, nodata);
        self.terms.push(Term { size: grid.size(), bytes: Arc::new(grid.bytes()), encoding });
        self
    }

    /// Adds a finite number to every cell.
    pub fn constant<T: Cell>(self, value: T) -> Self {
        Self { constant: self.constant.plus(Number::of(value)), ..self }
    }

    /// Sets the value that marks the result's missing cells. By default it is the first nodata among
    /// the grids that the result's type can hold; without one, floats use NaN.
    ///
    /// A float sum that equals it moves by one ulp. An integer one is an [`overflow`](Self::overflow).
    pub fn nodata<T: Cell>(self, value: T) -> Self {
        Self { nodata: Some(Number::of(value)), ..self }
    }

    /// Adds what is there: a cell is missing only if it is missing in every grid.
    pub fn skip_missing(self) -> Self {
        Self { skip_missing: true, ..self }
    }

    /// Sets what becomes of a sum that does not fit the result's type.
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Computes the sum on the grids' device, as cells of type `T`.
    pub fn compute<T: Cell>(&self) -> Result<Grid<T>> {
        let first = self.terms.first().ok_or_else(no_grid)?;
        let mut out = Grid::for_output(first.bytes.device(), first.size)?;
        self.compute_into(&mut out.view_mut()).map(|()| out)
    }

    /// As [`compute`](Self::compute), into cells of the grids' size and device.
    pub fn compute_into<T: Cell>(&self, out: &mut ViewMut<T>) -> Result<()> {
        let expected = self.terms.first().ok_or_else(no_grid)?.size;
        let mut sizes = self.terms.iter().map(|term| term.size).chain([out.size()]);
        if let Some(found) = sizes.find(|&found| found != expected) {
            return Err(Error::SizeMismatch { expected, found });
        }
        if self.terms.iter().any(|term| term.bytes.device() != out.device()) {
            return Err(Error::DeviceMismatch);
        }
        let nodata = match self.nodata {
            Some(nodata) => Some(check_nodata(nodata, T::TYPE)?),
            None => self.terms.iter().find_map(|it| it.encoding.nodata?.as_stored_in(T::TYPE)),
        };
        let rules = Rules {
            constant: self.constant,
            skip_missing: self.skip_missing,
            storage: Encoding::plain(T::TYPE, nodata).storage(self.overflow),
            counts_exceptions: true,
        };
        let (out, grids) = (out.grid_mut(), self.terms.iter().map(|term| &term.bytes));
        let exceptions =
            if out.device().is_gpu() || (out.is_dense() && grids.clone().all(|it| it.is_dense())) {
                let grids = grids.map(|grid| grid.dense()).collect::<Result<Vec<_>>>()?;
                out.write_dense(|out| self.add_dense(&grids, &rules, out))?
            } else {
                cpu::with_threads(|| self.add_rows(&rules, out))?
            };
        check_exceptions(
            exceptions,
            T::TYPE,
            self.overflow,
            "choose a wider type, or another `Overflow`",
        )
    }

    /// Adds these bytes in place of the terms' own.
    fn add_dense<T: Cell>(
        &self,
        grids: &[impl Deref<Target = Grid<u8>>],
        rules: &Rules,
        out: &mut Grid<T>,
    ) -> Result<Exceptions> {
        let operands = grids.iter().zip(&self.terms);
        let operands =
            operands.map(|(grid, term)| Operand::new(grid.buffer(), None, term.encoding));
        add_into(&Vec::from_iter(operands), rules, out.size().cells(), out.buffer_mut())
    }

    /// On the CPU, each row of strided grids is a dense grid of its own.
    fn add_rows<T: Cell>(&self, rules: &Rules, out: &mut Grid<T>) -> Result<Exceptions> {
        let rows = out.par_rows_mut().enumerate().map(|(row, out)| {
            let rows = self.terms.iter().map(|term| term.bytes.row(row));
            let rows = rows.map(|row| View::new(Size::new(row.len(), 1), row));
            let mut out = ViewMut::new(Size::new(out.len(), 1), out)?;
            self.add_dense(&rows.collect::<Result<Vec<_>>>()?, rules, out.grid_mut())
        });
        rows.try_reduce(Exceptions::default, |mut all, row| {
            all += row;
            Ok(all)
        })
    }
}

fn no_grid() -> Error {
    Error::data("add", "the sum has no grid")
}
