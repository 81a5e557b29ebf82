//! Filling voids from a second model, by a delta surface (Grohman, Kroenung and Strebeck, 2006).
//!
//! The two models' difference is known on the rim, as far as both have it, and is carried in as a membrane.
//! Most of it is detail that one model lacks, whose slopes a plate would carry on.

use super::FillMethod;
use super::patch::Patch;
use super::problem::{Problem, Task};
use super::runs::Runs;
use super::solver::Convergence;
use super::voids::Parts;
use crate::Result;
use crate::device::Buffer;

/// The values of the `wanted` cells, and the cells that have the `other` model's shape.
pub(super) fn solve(
    problem: &Problem,
    voids: &Parts,
    rim_values: Vec<f64>,
    other: Patch,
    wanted: &Runs,
    task: Task,
) -> Result<((Buffer<f64>, Convergence), Runs)> {
    let (unknown, rim) =
        (problem.unknown(), Patch { cells: problem.rim().clone(), values: rim_values });
    // There is a second solve if both models lack a cell.
    let solves = if unknown.without(&other.cells).is_empty() { 1.0 } else { 2.0 };
    let progress = |share| (task.progress)(share / solves);
    let task = Task { progress: &progress, ..task };

    let (taken, first) = match task.options.method {
        FillMethod::Nearest => (other.within(unknown), Convergence::default()),
        _ => shifted(problem, voids, &rim, other, task)?,
    };
    let (rest, borrowed) = (unknown.without(&taken.cells), taken.cells.clone());
    let (all, convergence) = if rest.is_empty() {
        (taken, first)
    } else {
        let known = Patch::joined(&[rim, taken]);
        let remainder =
            Problem::among(&rest, |around| around.intersection(&known.cells), problem.energy);
        let (values, second) = remainder.lay(
            &Parts::voids(&rest),
            known.within(remainder.rim()).values,
            &rest,
            task,
        )?;
        (
            Patch::joined(&[known, Patch { cells: rest, values: values.into_vec()? }]),
            first.merged(second),
        )
    };
    Ok(((Buffer::from_vec(task.device, all.within(wanted).values)?, convergence), borrowed))
}

/// The other model's cells in the voids, plus the difference. A void beside which it has no cell gets none,
/// since nothing says how far off it is.
fn shifted(
    problem: &Problem,
    voids: &Parts,
    rim: &Patch,
    other: Patch,
    task: Task,
) -> Result<(Patch, Convergence)> {
    let (unknown, mut differences) = (problem.unknown(), other.within(&rim.cells));
    for (difference, own) in
        differences.values.iter_mut().zip(rim.within(&differences.cells).values)
    {
        *difference = own - *difference;
    }
    let mut is_tied = vec![false; unknown.len()];
    for (down, slack) in [(-1, 0), (0, 1), (1, 0)] {
        unknown.pairs(&differences.cells, down, slack, |run, _| is_tied[run] = true);
    }
    let tied = unknown.select(voids.any(|run| is_tied[run]));
    let mut taken = other.within(&tied);
    drop(other);
    if taken.cells.is_empty() {
        return Ok((taken, Convergence::default()));
    }

    let energy = problem.energy.of_membrane();
    let (shifts, convergence) = if differences.cells == rim.cells {
        problem.surface(energy, voids, differences.values, &taken.cells, task)?
    } else {
        let own = Problem::among(&tied, |around| around.intersection(&differences.cells), energy);
        own.surface(
            energy,
            &Parts::voids(&tied),
            differences.within(own.rim()).values,
            &taken.cells,
            task,
        )?
    };
    taken.values.iter_mut().zip(shifts.into_vec()?).for_each(|(value, shift)| *value += shift);
    Ok((taken, convergence))
}
