//! The library's way to evaluate an expression.

use std::sync::Arc;

use super::{Binding, Cells, Evaluation, Expression, Plane, Program, Scope};
use crate::grid::Window;
use crate::grid::encoding::{Encoding, check_nodata};
use crate::{Cell, Error, Geometry, Grid, Number, Overflow, Result, View, ViewMut};

/// An [`Expression`] of grids and numbers, evaluated in one pass. Integers are exact, and floats are
/// computed as `f64` and rounded once.
///
/// ```
/// use rasterkern::{Calc, Device, Grid, Size};
///
/// let device = Device::gpu(0).unwrap_or(Device::cpu());
/// let nir = Grid::from_slice(&device, Size::new(2, 1), &[100_u16, 900])?;
/// let red = Grid::from_slice(&device, Size::new(2, 1), &[300_u16, 300])?;
/// let ndvi = Calc::new("(nir - red) / (nir + red)".parse()?).grid("nir", &nir).grid("red", &red);
/// assert_eq!(ndvi.compute::<f32>()?.to_vec()?, [-0.5, 0.5]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is evaluated until `compute` is called"]
pub struct Calc<'a> {
    expression: Expression,
    names: Vec<(String, Binding)>,
    grids: Vec<(Arc<View<'a, u8>>, Encoding)>,
    geometry: Geometry,
    nodata: Option<Number>,
    overflow: Overflow,
}

impl<'a> Calc<'a> {
    /// With no inputs yet.
    pub fn new(expression: Expression) -> Self {
        let (names, grids, nodata, overflow) = Default::default();
        Self { expression, names, grids, geometry: Geometry::planar(1.0, 1.0), nodata, overflow }
    }

    /// Gives a grid a name. All must have one size and one device.
    pub fn grid<T: Cell>(self, name: &str, grid: &'a Grid<T>) -> Self {
        self.with_grid(name, grid, None)
    }

    /// Likewise, for a grid in which cells that equal `nodata` are missing.
    pub fn grid_with_nodata<T: Cell>(self, name: &str, grid: &'a Grid<T>, nodata: T) -> Self {
        self.with_grid(name, grid, Some(nodata.into()))
    }

    fn with_grid<T: Cell>(mut self, name: &str, grid: &'a Grid<T>, nodata: Option<Number>) -> Self {
        let encoding = Encoding::plain(T::TYPE, nodata);
        self.names.push((name.into(), Binding::Band(self.grids.len(), encoding)));
        self.grids.push((Arc::new(grid.bytes()), encoding));
        self
    }

    /// Gives a number a name.
    pub fn constant<T: Cell>(mut self, name: &str, value: T) -> Self {
        self.names.push((name.into(), Binding::Number(value.into())));
        self
    }

    /// Places the cells, for `x`, `y`, `area`, `slope` and `aspect`. By default they are squares of 1 m.
    /// Heights are in metres.
    pub fn geometry(self, geometry: Geometry) -> Self {
        Self { geometry, ..self }
    }

    /// Sets the value that marks the result's missing cells. Without it floats use NaN, and a missing
    /// integer is an error.
    pub fn nodata<T: Cell>(self, value: T) -> Self {
        Self { nodata: Some(value.into()), ..self }
    }

    /// Sets what becomes of a value that does not fit the result's type.
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Evaluates it on the grids' device, as cells of type `T`.
    pub fn compute<T: Cell>(&self) -> Result<Grid<T>> {
        let no_grid =
            || Error::data("evaluate the expression", "it has no grid; use `compute_into`");
        let (first, encoding) = self.grids.first().ok_or_else(no_grid)?;
        let mut out = Grid::for_output(first.device(), first.size_as(encoding.cell_type))?;
        self.compute_into(&mut out.view_mut()).map(|_| out)
    }

    /// As [`compute`](Self::compute), into cells of the grids' size and device. Returns how many are missing
    /// though no input is, as after a division by zero.
    pub fn compute_into<T: Cell>(&self, out: &mut ViewMut<T>) -> Result<u64> {
        self.expression
            .check_names(&Vec::from_iter(self.names.iter().map(|(name, _)| name.as_str())))?;
        let sizes = self.grids.iter().map(|(grid, encoding)| grid.size_as(encoding.cell_type));
        let expected = sizes.clone().next().unwrap_or(out.size());
        if let Some(found) = sizes.chain([out.size()]).find(|&found| found != expected) {
            return Err(Error::SizeMismatch { expected, found });
        }
        let resolve = |name: &str, band: Option<usize>| match band {
            None | Some(1) => {
                Ok(self.names.iter().find(|(it, _)| it == name).map(|&(_, binding)| binding))
            }
            Some(_) => Err("a grid has one band".into()),
        };
        let scope =
            Scope { resolve: &resolve, raster: expected, transform: self.geometry.transform };
        let (program, window) = (Program::new(&self.expression, &scope)?, Window::whole(expected));
        let nodata = self.nodata.map(|nodata| check_nodata(nodata, T::TYPE)).transpose()?;
        let storage = Encoding::plain(T::TYPE, nodata).storage(self.overflow);
        let cells = |band: usize| {
            let (grid, encoding) = &self.grids[band];
            Cells {
                window,
                stored: Plane::of_grid(grid),
                mask: None,
                encoding: *encoding,
                z_scale: 1.0,
            }
        };
        let evaluation = Evaluation {
            program: &program,
            window,
            geometry: self.geometry,
            storage,
            counts: true,
        };
        let tally = evaluation.run_into_grid(cells, out.bytes_mut().grid_mut())?;
        tally.check(T::TYPE, self.overflow, "choose a wider type, or another `Overflow`")?;
        Ok(tally.undefined)
    }
}
