//! Safe kernels, on grids.

use kernels_gpu::SafeKernel;

use super::{Layer, Program, Ptx, Task, Totals, parameters};
use crate::grid::Window;
use crate::{Cell, CellType, Error, Geometry, Grid, Result, Size, View, ViewMut};

/// One run of a safe kernel of your own, on the device of its grids.
///
/// NaN is a missing float. No integer in a grid is missing, and a missing result of integers is 0.
///
/// ```
/// use rasterkern::{Device, Grid, KernelCall, Ptx, Size};
///
/// kernels_gpu::parameters! {
///     pub struct Line { pub a: f32 = 1.0 }
/// }
/// kernels_gpu::cell_kernel! {
///     pub fn saxpy(x: f32, y: f32, line: &Line) -> f32 { line.a * x + y }
/// }
///
/// let x = Grid::from_slice(&Device::cpu(), Size::new(2, 1), &[1.0_f32, 2.0])?;
/// // With a build script, `include_ptx!("kernels.ptx")` stands here, and the grids may be on a GPU.
/// let call = KernelCall::<Kernel>::new(Ptx::NONE).grid(&x).grid(&x).parameters(Line { a: 10.0 });
/// assert_eq!(call.compute::<f32>()?.to_vec()?, [11.0, 22.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
#[must_use]
pub struct KernelCall<'a, K: SafeKernel> {
    call: Call<'a>,
    parameters: K::Parameters,
}

impl<'a, K: SafeKernel> KernelCall<'a, K> {
    /// One step, with the default parameters, on cells of one metre.
    pub fn new(ptx: Ptx) -> Self {
        Self { call: Call::new(Program::of::<K>(ptx)), parameters: Default::default() }
    }

    /// The next input. It has the type of its argument, and the size and device of the others.
    pub fn grid<T: Cell>(self, grid: &'a Grid<T>) -> Self {
        Self { call: self.call.grid(grid), ..self }
    }

    /// Where the next result goes.
    pub fn output<T: Cell>(self, out: &'a mut ViewMut<T>) -> Self {
        Self { call: self.call.output(out), ..self }
    }

    /// The kernel's parameters.
    pub fn parameters(self, parameters: K::Parameters) -> Self {
        Self { parameters, ..self }
    }

    /// What a [`Place`](kernels_gpu::Place) measures by.
    pub fn geometry(mut self, geometry: Geometry) -> Self {
        self.call.geometry = geometry;
        self
    }

    /// Repeats the kernel, with each step's results as the next one's first inputs. They stay on the device.
    pub fn steps(mut self, steps: u64) -> Self {
        self.call.steps = steps;
        self
    }

    /// Writes the outputs, or returns what a reduction or a histogram comes to.
    ///
    /// A panic in the kernel becomes an error that names it. On a GPU that error comes when a result is
    /// read, and the GPU cannot be used again by this process.
    pub fn run(self) -> Result<K::Total> {
        Ok(K::total(&self.call.run(&parameters::to_words(self.parameters)?)?))
    }

    /// As [`run`](Self::run), with a new grid as the last output.
    pub fn compute<T: Cell>(self) -> Result<Grid<T>> {
        self.call.compute(&parameters::to_words(self.parameters)?)
    }
}

/// A [`KernelCall`] without the kernel's types. Grids are bytes.
pub(crate) struct Call<'a> {
    program: Program,
    inputs: Vec<(View<'a, u8>, CellType)>,
    outputs: Vec<(ViewMut<'a, u8>, CellType)>,
    pub geometry: Geometry,
    steps: u64,
    /// If the grids are a part of the geometry's raster, its size and their first column and row.
    pub within: Option<(Size, [usize; 2])>,
}

impl<'a> Call<'a> {
    pub fn new(program: Program) -> Self {
        let (inputs, outputs, geometry) = (Vec::new(), Vec::new(), Geometry::planar(1.0, 1.0));
        Self { program, inputs, outputs, geometry, steps: 1, within: None }
    }

    pub fn grid<T: Cell>(mut self, grid: &'a Grid<T>) -> Self {
        self.inputs.push((grid.bytes(), T::TYPE));
        self
    }

    pub fn output<T: Cell>(self, out: &'a mut ViewMut<T>) -> Self {
        self.output_as(out, T::TYPE)
    }

    /// An output whose bytes are cells of this type.
    pub fn output_as<T: Cell>(mut self, out: &'a mut ViewMut<T>, cell_type: CellType) -> Self {
        self.outputs.push((out.bytes_mut(), cell_type));
        self
    }

    fn compute<T: Cell>(self, parameters: &[u64]) -> Result<Grid<T>> {
        self.check_inputs()?;
        let (first, cell_type) = &self.inputs[0];
        let mut out = Grid::for_output(first.device(), first.size_as(*cell_type))?;
        let mut view = out.view_mut();
        let call: Call = self;
        call.output(&mut view).run(parameters)?;
        Ok(out)
    }

    pub fn run(mut self, parameters: &[u64]) -> Result<Vec<u64>> {
        let size = self.check()?;
        let (raster, [column, row]) = self.within.unwrap_or((size, [0, 0]));
        let (program, geometry, steps, window) =
            (self.program, self.geometry, self.steps, Window { column, row, size });
        let task = Task {
            raster,
            geometry,
            window,
            covered: window,
            parameters,
            steps,
            go_on: &|| Ok(()),
        };

        let dense = self.inputs.iter().map(|(grid, _)| grid.dense()).collect::<Result<Vec<_>>>()?;
        let inputs =
            Vec::from_iter(dense.iter().map(|grid| Layer { cells: grid.buffer(), mask: None }));
        let stand_in = |(out, _): &(ViewMut<u8>, _)| {
            (!out.is_dense()).then(|| Grid::for_output(out.device(), out.size())).transpose()
        };
        let mut stand_ins = self.outputs.iter().map(stand_in).collect::<Result<Vec<_>>>()?;
        let grids = self
            .outputs
            .iter_mut()
            .zip(&mut stand_ins)
            .map(|((out, _), other)| other.as_mut().unwrap_or(out.grid_mut()));
        let mut outputs =
            Vec::from_iter(grids.map(|grid| Layer { cells: grid.buffer_mut(), mask: None }));
        let mut totals = Totals::new(program, raster);
        totals.include(window, &program.run(task, &inputs, &mut outputs)?);
        for ((out, _), other) in self.outputs.iter_mut().zip(stand_ins) {
            other.map_or(Ok(()), |other| out.copy_from(&other))?;
        }
        Ok(totals.finish())
    }

    fn check_inputs(&self) -> Result<()> {
        let wanted = self.program.signature.inputs().map(|(_, input)| input.cell_type);
        self.check_types("inputs", wanted.collect(), self.inputs.iter().map(|it| it.1).collect())
    }

    /// Returns the size of all grids.
    fn check(&self) -> Result<Size> {
        self.check_inputs()?;
        let wanted = self.program.signature.outputs().iter().map(|output| output.cell_type);
        self.check_types(
            "outputs",
            wanted.collect(),
            self.outputs.iter().map(|it| it.1).collect(),
        )?;
        let sizes = self.inputs.iter().map(|(grid, it)| grid.size_as(*it));
        let mut sizes = sizes.chain(self.outputs.iter().map(|(grid, it)| grid.size_as(*it)));
        let expected = sizes.next().expect("a kernel has an input");
        sizes
            .find(|&size| size != expected)
            .map_or(Ok(expected), |found| Err(Error::SizeMismatch { expected, found }))
    }

    fn check_types(
        &self,
        name: &'static str,
        wanted: Vec<CellType>,
        given: Vec<CellType>,
    ) -> Result<()> {
        let remedy = || format!("those of `{}` are {wanted:?}", self.program.name());
        if given == wanted {
            Ok(())
        } else {
            Err(Error::argument(name, format!("{given:?}"), remedy()))
        }
    }
}
