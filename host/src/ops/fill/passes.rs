//! The safe launchers of the passes over a level of stencils.

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::discretize::{Bounds, Load, Unload};
use kernels_gpu::fill::sweep::{Output, Sweep};
use kernels_gpu::fill::transfer::{Prolong, Restrict};
use kernels_gpu::fill::vector::Descend;

use super::device_runs::DeviceRuns;
use super::level::Level;
use super::operator::{Operator, Vector};
use super::runs::Runs;
use super::sweep;
use super::tuning::Smoother;
use crate::device::Buffer;
use crate::ops::pass::{run, run_by};
use crate::{Device, Result};

impl Level {
    /// The right-hand side and a first guess, given the bounds of each run of unknowns.
    pub fn load(&self, rim: &Runs, values: Vec<f64>, bounds: Vec<Bounds>) -> Result<[Vector; 2]> {
        assert!(values.len() == rim.cells() && bounds.len() == self.unknown.set().runs.len());
        let device = self.device();
        let (rim, values) = (rim.upload(device)?, Buffer::from_vec(device, values)?);
        let bounds = Buffer::from_vec(device, bounds)?;
        let (mut right_side, mut solution) = (self.zeros()?, self.zeros()?);
        let pass = Load {
            matrix: self.matrix(),
            rim: rim.set(),
            rim_values: values.span(),
            unknown: self.unknown.set(),
            bounds: bounds.span(),
            right_side: self.write(&mut right_side),
            solution: self.write(&mut solution),
        };
        // SAFETY: every length was checked.
        unsafe { run(device, pass) }?;
        Ok([right_side, solution])
    }

    /// The values of the `wanted` unknowns, clamped to the bounds of their runs if any are given.
    pub fn unload(&self, x: &Vector, wanted: &Runs, bounds: Vec<Bounds>) -> Result<Buffer<f64>> {
        assert!(bounds.is_empty() || bounds.len() == wanted.len());
        let mut values = Buffer::for_output(self.device(), wanted.cells())?;
        let wanted: DeviceRuns = wanted.upload(self.device())?;
        let bounds = Buffer::from_vec(self.device(), bounds)?;
        let pass = Unload {
            matrix: self.matrix(),
            solution: self.read(x),
            wanted: wanted.set(),
            bounds: bounds.span(),
            values: values.span_mut(),
        };
        // SAFETY: every length was checked.
        unsafe { run(self.device(), pass) }?;
        Ok(values)
    }
}

impl Operator for Level {
    fn device(&self) -> &Device {
        self.parents.device()
    }

    fn len(&self) -> usize {
        self.parents.len() * LANES
    }

    fn smoother(&self) -> Smoother {
        self.smoother
    }

    fn sweep(
        &self,
        output: Output,
        step: f64,
        b: &Vector,
        x: &Vector,
        out: &mut Vector,
    ) -> Result<()> {
        let (b, x, out) = (self.read(b), self.read(x), self.write(out));
        let pass = Sweep { matrix: self.matrix(), shape: self.shape, output, step, x, b, out };
        // SAFETY: the vectors are this level's, and `out` is borrowed exclusively.
        unsafe { run_by(self.device(), pass, sweep::on_cpu) }
    }

    fn descend(
        &self,
        (distance, product): (f64, &Vector),
        residual: &mut Vector,
        (step, correction): (f64, &mut Vector),
    ) -> Result<()> {
        let (residual, correction) = (self.write(residual), self.write(correction));
        let (matrix, product) = (self.matrix(), self.read(product));
        let pass = Descend { matrix, distance, product, residual, step, correction };
        // SAFETY: the vectors are this level's, and those that change are borrowed exclusively.
        unsafe { run(self.device(), pass) }
    }

    fn restrict(
        [fine, coarse]: &[Self; 2],
        residual: &Vector,
        b: &mut Vector,
        step: f64,
        x: &mut Vector,
    ) -> Result<()> {
        let pass = Restrict {
            matrix: coarse.matrix(),
            children: coarse.children.span(),
            halving: fine.halving,
            residual: fine.read(residual),
            right_side: coarse.write(b),
            solution: coarse.write(x),
            step,
        };
        // SAFETY: the levels are linked, and each vector is of the right one.
        unsafe { run(fine.device(), pass) }
    }

    fn prolong([fine, coarse]: &[Self; 2], correction: &Vector, x: &mut Vector) -> Result<()> {
        let pass = Prolong {
            matrix: fine.matrix(),
            parents: fine.parents.span(),
            halving: fine.halving,
            correction: coarse.read(correction),
            solution: fine.write(x),
        };
        // SAFETY: the levels are linked, and each vector is of the right one.
        unsafe { run(fine.device(), pass) }
    }
}
