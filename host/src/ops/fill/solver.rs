//! Preconditioned conjugate gradients, which stop on an estimate of the error rather than on the
//! residual: in a wide void, a residual of a micrometre can hide an error of metres.
//!
//! The cycle turns the residual into a correction that falls short of the error by at most the least
//! eigenvalue of the preconditioned matrix. The iteration's own coefficients reveal that eigenvalue.

use kernels_gpu::fill::vector::Reduction;

use super::multigrid::{Work, cycle};
use super::operator::{Operator, Vector};
use super::tuning::{EXPLORED, MARGIN, MOST_ITERATIONS};
use crate::device::Backend;
use crate::{Error, Result};

/// How far a solve went.
#[derive(Clone, Copy, Default)]
pub(super) struct Convergence {
    pub iterations: usize,
    /// The greatest move that the residual asks of a cell, as a Jacobi step.
    pub residual: f64,
    /// The estimate of the greatest error.
    pub error: f64,
}

impl Convergence {
    /// The worse of each.
    pub fn merged(self, next: Self) -> Self {
        Self {
            iterations: self.iterations.max(next.iterations),
            residual: self.residual.max(next.residual),
            error: self.error.max(next.error),
        }
    }
}

/// The finest level's vectors, besides its [`Work`].
pub(super) const VECTORS: usize = 3;

/// Solves the equations of a hierarchy's first level from a `guess`, as [`Solver::solve`] does.
pub(super) fn solve<L: Operator>(
    levels: &[L],
    [right_side, guess]: [Vector; 2],
    tolerance: f64,
    last_resort: f64,
    progress: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<(Vector, Convergence)> {
    let solve = || Solver::new(levels, right_side, guess)?.solve(tolerance, last_resort, progress);
    levels[0].device().dispatch(|backend| match backend {
        Backend::Gpu(_) => solve(),
        // From outside the pool, each of the hundreds of passes would wait for a worker to wake.
        Backend::Cpu => rayon::scope(|_| solve()),
    })
}

struct Solver<'a, L> {
    levels: &'a [L],
    /// On the finest level, the right-hand side is the residual and the solution is its correction.
    work: Vec<Work>,
    right_side: Vector,
    solution: Vector,
    direction: Vector,
    iterations: usize,
    /// The least eigenvalue seen so far.
    eigenvalue: f64,
}

impl<'a, L: Operator> Solver<'a, L> {
    fn new(levels: &'a [L], right_side: Vector, guess: Vector) -> Result<Self> {
        let smoother = levels[0].smoother();
        Ok(Self {
            levels,
            work: levels.iter().map(|level| Work::new(level, smoother)).collect::<Result<_>>()?,
            right_side,
            solution: guess,
            direction: levels[0].zeros()?,
            iterations: 0,
            eigenvalue: 1.0,
        })
    }

    /// Iterates until the error is within `tolerance`, judged by a residual that is computed afresh: the
    /// one that the iteration carries keeps falling after rounding has stopped all progress. Once
    /// it has, an error within `last_resort` will do.
    fn solve(
        mut self,
        tolerance: f64,
        last_resort: f64,
        progress: &dyn Fn(f64) -> Result<()>,
    ) -> Result<(Vector, Convergence)> {
        let mut reduction = self.restart()?;
        // The error falls by about the same factor in each iteration.
        let (first, mut done) = (self.error(reduction), 0.0);
        let mut report = |error: f64| {
            let share = ((first / error).ln() / (first / tolerance).ln()).max(done).min(1.0);
            progress(share - std::mem::replace(&mut done, share))
        };
        let mut last_error = f64::INFINITY;
        loop {
            self.iterate(reduction, tolerance, &mut report)?;
            reduction = self.restart()?;
            let (error, iterations) = (self.error(reduction), self.iterations);
            let gaining = error < last_error / 2.0;
            let stuck = !gaining || iterations >= MOST_ITERATIONS;
            if error <= tolerance || (stuck && error <= last_resort) {
                let residual = self.residual()?;
                return Ok((self.solution, Convergence { iterations, residual, error }));
            }
            if stuck {
                return Err(Error::NotConverged { iterations, error, tolerance });
            }
            last_error = error;
        }
    }

    fn error(&self, reduction: Reduction) -> f64 {
        if reduction.dot.is_finite() {
            MARGIN * reduction.peak / self.eigenvalue
        } else {
            f64::INFINITY
        }
    }

    /// Computes the residual from the solution, and corrects it.
    fn restart(&mut self) -> Result<Reduction> {
        self.levels[0].residual(&self.right_side, &self.solution, &mut self.work[0].right_side)?;
        let reduction = self.descend(0.0)?;
        self.turn(0.0, 0.0)?;
        Ok(reduction)
    }

    fn iterate(
        &mut self,
        start: Reduction,
        tolerance: f64,
        report: &mut impl FnMut(f64) -> Result<()>,
    ) -> Result<()> {
        let finest = &self.levels[0];
        let (mut reduction, mut lanczos) = (start, Lanczos::default());
        while reduction.dot.is_normal() && reduction.dot > 0.0 && self.iterations < MOST_ITERATIONS
        {
            finest.multiply(&self.direction, &mut self.work[0].spare)?;
            let distance = reduction.dot / finest.reduce(&self.direction, &self.work[0].spare)?.dot;
            if !(distance.is_normal() && distance > 0.0) {
                break;
            }
            let next = self.descend(distance)?;
            let kept = next.dot / reduction.dot;
            self.turn(distance, kept)?;
            self.iterations += 1;
            lanczos.push(distance, kept);
            self.eigenvalue = lanczos.least_eigenvalue(self.eigenvalue);
            reduction = next;
            report(self.error(reduction))?;
            let hopeless = reduction.dot < start.dot * f64::EPSILON.powi(2);
            if hopeless
                || (reduction.dot <= EXPLORED * start.dot && self.error(reduction) <= tolerance)
            {
                break;
            }
        }
        Ok(())
    }

    /// Moves the residual, and reduces it with its new correction.
    fn descend(&mut self, distance: f64) -> Result<Reduction> {
        let (finest, Work { steps, right_side, solution, spare }) =
            (&self.levels[0], &mut self.work[0]);
        finest.descend((distance, spare), right_side, (steps[0], solution))?;
        cycle(self.levels, &mut self.work)?;
        finest.reduce(&self.work[0].solution, &self.work[0].right_side)
    }

    fn turn(&mut self, distance: f64, kept: f64) -> Result<()> {
        let correction = &self.work[0].solution;
        self.levels[0].turn((distance, &mut self.solution), (kept, &mut self.direction), correction)
    }

    fn residual(&mut self) -> Result<f64> {
        let (finest, Work { right_side, solution, spare, .. }) =
            (&self.levels[0], &mut self.work[0]);
        finest.descend((0.0, spare), right_side, (1.0, solution))?;
        Ok(finest.reduce(solution, solution)?.peak)
    }
}

/// The tridiagonal matrix that conjugate gradients build, whose least eigenvalue approaches the
/// preconditioned matrix's from above.
#[derive(Default)]
struct Lanczos {
    /// Each row's diagonal entry, and the square of the one to its left.
    rows: Vec<[f64; 2]>,
    /// What the last iteration adds to the next row.
    carried: [f64; 2],
}

impl Lanczos {
    fn push(&mut self, distance: f64, kept: f64) {
        let [diagonal, coupling] = self.carried;
        self.rows.push([diagonal + 1.0 / distance, coupling]);
        self.carried = [kept / distance, kept / (distance * distance)];
    }

    /// The least eigenvalue or `bound`, whichever is less, rounded down by up to a tenth.
    fn least_eigenvalue(&self, mut bound: f64) -> f64 {
        while bound > f64::EPSILON && !self.exceeds(bound) {
            bound *= 0.9;
        }
        bound
    }

    /// Whether every eigenvalue is above `shift`: then elimination meets only positive pivots.
    fn exceeds(&self, shift: f64) -> bool {
        let mut pivot = 1.0;
        self.rows.iter().all(|[diagonal, coupling]| {
            pivot = diagonal - shift - coupling / pivot;
            pivot > 0.0
        })
    }
}
