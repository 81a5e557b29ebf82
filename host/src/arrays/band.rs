//! Arrays to read and to write, as bytes with a cell type.

use std::ops::Deref;

use super::add::convert;
use crate::grid::Packed;
use crate::grid::encoding::Encoding;
use crate::{Cell, CellType, Device, Grid, Number, Result, Size, View, ViewMut};

/// What an array's cells stand for.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub cell_type: CellType,
    /// One that the type cannot hold marks no cell.
    pub nodata: Option<Number>,
    pub scale: f64,
    pub offset: f64,
    pub is_masked: bool,
}

impl Meaning {
    pub(super) fn encoding(self) -> Encoding {
        let Self { cell_type, nodata, scale, offset, is_masked } = self;
        let nodata = nodata.and_then(|nodata| nodata.as_stored_in(cell_type));
        Encoding { cell_type, nodata, scale, offset, masked: is_masked }
    }

    pub fn fits_f32(self) -> bool {
        self.encoding().fits_f32()
    }
}

/// Cells to read.
pub struct Band<'a> {
    pub bytes: View<'a, u8>,
    /// If it is masked, which only the host's can be: a byte for each cell, and zero where that is missing.
    pub valid: Option<View<'a, u8>>,
    pub meaning: Meaning,
}

/// Cells to write.
pub struct Target<'a> {
    pub bytes: ViewMut<'a, u8>,
    pub cell_type: CellType,
}

/// A band as floats, with NaN where it is missing.
pub(super) enum Values<'a, F> {
    Same(View<'a, F>),
    Decoded(Grid<F>),
}

impl<'a> Band<'a> {
    /// Cells that stand for themselves.
    pub(super) fn of<T: Cell>(grid: &'a Grid<T>) -> Self {
        let meaning =
            Meaning { cell_type: T::TYPE, nodata: None, scale: 1.0, offset: 0.0, is_masked: false };
        Self { bytes: grid.bytes(), valid: None, meaning }
    }

    pub fn size(&self) -> Size {
        self.bytes.size_as(self.meaning.cell_type)
    }

    pub(super) fn valid_on(&self, device: &Device) -> Result<Option<Packed<'_, u8>>> {
        self.valid.as_ref().map(|valid| valid.dense_on(device)).transpose()
    }

    /// Its values on `device`. Those that are there already are not copied.
    pub(super) fn values<F: Cell>(&self, device: &Device) -> Result<Values<'_, F>> {
        let encoding = self.meaning.encoding();
        if encoding.is_plain(F::TYPE) {
            let same = self.bytes.cast()?;
            return match same.device() == device {
                true => Ok(Values::Same(same)),
                false => same.to_device(device).map(Values::Decoded),
            };
        }
        let mut values = Grid::for_output(device, self.size())?;
        convert(self, encoding, &mut values).map(|()| Values::Decoded(values))
    }
}

impl Target<'_> {
    pub fn size(&self) -> Size {
        self.bytes.size_as(self.cell_type)
    }

    pub(super) fn cells<T: Cell>(&mut self) -> Result<ViewMut<'_, T>> {
        assert_eq!(self.cell_type, T::TYPE);
        self.bytes.grid_mut().cast_mut()
    }
}

impl<F> Deref for Values<'_, F> {
    type Target = Grid<F>;

    fn deref(&self) -> &Grid<F> {
        match self {
            Self::Same(view) => view,
            Self::Decoded(grid) => grid,
        }
    }
}
