//! The preconditioner: one multigrid cycle, which is symmetric and positive definite.

use std::f64::consts::PI;

use super::operator::{Operator, Vector};
use super::tuning::Smoother;
use crate::Result;

/// What a cycle needs on one level.
pub(super) struct Work {
    /// The lengths of the smoother's steps.
    pub steps: Vec<f64>,
    pub right_side: Vector,
    pub solution: Vector,
    pub spare: Vector,
}

impl Work {
    pub const VECTORS: usize = 3;

    pub fn new(level: &impl Operator, Smoother { steps, lowest }: Smoother) -> Result<Self> {
        // The inverses of a Chebyshev polynomial's roots between `lowest` and 1.
        let angle = |step| PI * (step as f64 + 0.5) / steps as f64;
        let length = |step| 2.0 / (1.0 + lowest + (1.0 - lowest) * f64::cos(angle(step)));
        Ok(Self {
            steps: (0..steps).map(length).collect(),
            right_side: level.zeros()?,
            solution: level.zeros()?,
            spare: level.zeros()?,
        })
    }
}

/// Roughly solves the first level's equations. Its solution holds the first smoothing step already.
pub(super) fn cycle<L: Operator>(levels: &[L], work: &mut [Work]) -> Result<()> {
    let ([level, coarser @ ..], [own, coarser_work @ ..]) = (levels, work) else { return Ok(()) };
    let Work { steps, right_side, solution, spare } = own;
    level.smooth(&steps[1..], right_side, solution, spare)?;
    if let Some(pair) = levels.first_chunk() {
        level.residual(right_side, solution, spare)?;
        let coarse = &mut coarser_work[0];
        L::restrict(pair, spare, &mut coarse.right_side, coarse.steps[0], &mut coarse.solution)?;
        cycle(coarser, coarser_work)?;
        for _ in 1..coarser[0].visits() {
            let Work { steps, right_side, solution, spare } = &mut coarser_work[0];
            coarser[0].smooth(&steps[..1], right_side, solution, spare)?;
            cycle(coarser, coarser_work)?;
        }
        L::prolong(pair, &coarser_work[0].solution, solution)?;
    }
    level.smooth(steps, right_side, solution, spare)
}
