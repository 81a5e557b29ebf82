//! What the solver asks of a level, and the passes that are the same for every kind.

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::sweep::Output;
use kernels_gpu::fill::vector::{Dot, GROUP, Merge, Reduction, Turn};
use kernels_gpu::{Span, SpanMut};

use super::tuning::{HOST_TALLIES, Smoother};
use crate::device::Buffer;
use crate::ops::pass::run;
use crate::{Device, Result};

/// A value for each unknown of one level, and zeros around them.
pub(super) struct Vector(pub Buffer<f64>);

/// A level's matrix, which is symmetric and positive definite. Two levels in an array follow each other in
/// one hierarchy.
pub(super) trait Operator: Sized + Sync {
    fn device(&self) -> &Device;

    /// The length of its vectors: a multiple of [`LANES`].
    fn len(&self) -> usize;

    /// For a hierarchy of which this is the finest level.
    fn smoother(&self) -> Smoother;

    /// The cycles that it runs for each of the finer level's.
    fn visits(&self) -> usize {
        1
    }

    fn sweep(
        &self,
        output: Output,
        step: f64,
        b: &Vector,
        x: &Vector,
        out: &mut Vector,
    ) -> Result<()>;

    /// `residual −= distance × product`; then `correction` is one Jacobi `step` for it, from zero.
    fn descend(
        &self,
        distance_and_product: (f64, &Vector),
        residual: &mut Vector,
        step_and_correction: (f64, &mut Vector),
    ) -> Result<()>;

    /// `b` is the fine `residual`, restricted; `x` is one Jacobi `step` for it, from zero.
    fn restrict(
        levels: &[Self; 2],
        residual: &Vector,
        b: &mut Vector,
        step: f64,
        x: &mut Vector,
    ) -> Result<()>;

    /// Adds the coarse `correction`, interpolated, to the fine `x`.
    fn prolong(levels: &[Self; 2], correction: &Vector, x: &mut Vector) -> Result<()>;

    fn zeros(&self) -> Result<Vector> {
        Ok(Vector(Buffer::zeroed_in_lines(self.device(), self.len())?))
    }

    fn read(&self, vector: &Vector) -> Span<f64> {
        assert!(vector.0.len() == self.len() && vector.0.device() == self.device());
        vector.0.span()
    }

    fn write(&self, vector: &mut Vector) -> SpanMut<f64> {
        self.read(vector);
        vector.0.span_mut()
    }

    /// `out = A x`.
    fn multiply(&self, x: &Vector, out: &mut Vector) -> Result<()> {
        self.sweep(Output::Product, 0.0, x, x, out)
    }

    /// `out = b − A x`.
    fn residual(&self, b: &Vector, x: &Vector, out: &mut Vector) -> Result<()> {
        self.sweep(Output::Residual, 0.0, b, x, out)
    }

    /// Takes Jacobi steps of these lengths from `x` towards the solution.
    fn smooth(&self, steps: &[f64], b: &Vector, x: &mut Vector, spare: &mut Vector) -> Result<()> {
        for &step in steps {
            self.sweep(Output::Smoothed, step, b, x, spare)?;
            std::mem::swap(x, spare);
        }
        Ok(())
    }

    /// `solution += distance × direction`; then `direction = correction + kept × direction`.
    fn turn(
        &self,
        (distance, solution): (f64, &mut Vector),
        (kept, direction): (f64, &mut Vector),
        correction: &Vector,
    ) -> Result<()> {
        let (direction, solution) = (self.write(direction), self.write(solution));
        let pass = Turn { distance, kept, correction: self.read(correction), direction, solution };
        // SAFETY: the vectors are this level's, and those that change are borrowed exclusively.
        unsafe { run(self.device(), pass) }
    }

    /// The dot product of two vectors and the peak of the first, summed in one order on every device.
    fn reduce(&self, a: &Vector, b: &Vector) -> Result<Reduction> {
        let device = self.device();
        let groups = |len: usize| Buffer::for_output(device, (len / LANES).div_ceil(GROUP) * LANES);
        let mut reductions = groups(self.len())?;
        let pass = Dot { a: self.read(a), b: self.read(b), reductions: reductions.span_mut() };
        // SAFETY: the vectors are this level's, and there are reductions for each group.
        unsafe { run(device, pass) }?;
        while reductions.len() > HOST_TALLIES {
            let mut merged = groups(reductions.len())?;
            // SAFETY: there are reductions for each group.
            unsafe {
                run(device, Merge { parts: reductions.span(), reductions: merged.span_mut() })
            }?;
            reductions = merged;
        }
        Ok(reductions.into_vec()?.into_iter().fold(Reduction::default(), Reduction::merged))
    }
}
