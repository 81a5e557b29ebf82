//! Speckle: so many small voids that they all reach each other, though none is far from data.
//!
//! A cell then feels only those near it. So each core solves a tile with a margin, in its cache and without
//! coarse levels, while the unknowns beyond are held at their latest values. A tile that disagrees with its
//! neighbours along their seams is solved again. That is the alternating method of Schwarz (1870).

use glam::IVec2;
use kernels_gpu::fill::level::REACH;
use kernels_gpu::fill::sweep::Shape;
use rayon::prelude::*;

use super::energy::Energy;
use super::layout::Layout;
use super::level::Level;
use super::operator::{Operator, Vector};
use super::patch::Patch;
use super::rectangle::Rectangle;
use super::runs::{Run, Runs};
use super::solver::{self, Convergence};
use super::tuning::{
    MOST_ROUNDS, SPECKLE_BARE, SPECKLE_MARGIN, SPECKLE_MEMBRANE, SPECKLE_PLATE, SPECKLE_RUNS,
    SPECKLE_SHARE, SPECKLE_SQUARE, SPECKLE_TILE,
};
use crate::device::cpu;
use crate::{Device, Error, Result};

/// The most bytes that a core takes for a cell of its tile.
const TILE_CELL_BYTES: usize = 100;
/// A tile is at work for each so many unknowns, so that the memory does not depend on the cores.
const CELLS_PER_WORKER: usize = 1 << 18;

/// What a solve is to reach, as the [`solver`] takes it.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub energy: Energy,
    pub tolerance: f64,
    pub last_resort: f64,
    pub progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

pub(super) fn is_speckle(unknown: &Runs, rim: &Runs) -> bool {
    if unknown.len() < SPECKLE_RUNS {
        return false;
    }
    let [unknown, rim] = [unknown, rim].map(|cells| cells.blocks(SPECKLE_SQUARE, SPECKLE_SQUARE));
    let bare = unknown.without(&rim);
    bare.cells() * SPECKLE_BARE <= unknown.cells() && bare.without(&rim.grown(1, 1)).is_empty()
}

// So every tile has a valid cell within its margin.
const _: () = assert!(2 * SPECKLE_SQUARE <= SPECKLE_MARGIN + REACH as i32);

/// The memory that solving takes, beside the rim.
pub(super) fn bytes(unknown: &Runs) -> usize {
    let tile = (SPECKLE_TILE + 2 * SPECKLE_MARGIN).pow(2) as usize * TILE_CELL_BYTES;
    unknown.bytes() + 2 * unknown.cells() * size_of::<f64>() + workers(unknown) * tile
}

fn workers(unknown: &Runs) -> usize {
    (unknown.cells() / CELLS_PER_WORKER).clamp(2, 64)
}

/// A set with a value for each cell, from which rectangles can be cut.
struct Sheet<'a> {
    cells: &'a Runs,
    numbers: Vec<u32>,
}

impl<'a> Sheet<'a> {
    fn new(cells: &'a Runs) -> Self {
        Self { cells, numbers: cells.numbers().map(|number| number as u32).collect() }
    }

    /// The parts of its runs in a rectangle, each with the number of its first cell.
    fn within(&self, area: Rectangle) -> impl Iterator<Item = (Run, usize)> {
        area.meeting(self.cells).map(|(index, run)| {
            (run, self.numbers[index] as usize + (run.start - self.cells[index].start) as usize)
        })
    }
}

/// What a tile's solve has found.
struct Outcome {
    /// For its own unknowns, in reading order.
    values: Vec<f64>,
    /// For its neighbours' unknowns that are within reach: their numbers, and its own values for them.
    seam: Vec<(usize, f64)>,
    convergence: Convergence,
}

/// The value of each `unknown`, in reading order.
pub(super) fn solve(
    unknown: &Runs,
    rim: &Runs,
    rim_values: &[f64],
    outside: &Runs,
    goal: Goal,
) -> Result<(Vec<f64>, Convergence)> {
    let (tiles, workers) =
        (Rectangle::tiles(unknown, IVec2::splat(SPECKLE_TILE)), workers(unknown));
    let (unknown, rim) = rayon::join(|| Sheet::new(unknown), || Sheet::new(rim));
    let (mut values, mut seams) =
        (cpu::zeroed(unknown.cells.cells())?, vec![Vec::new(); tiles.len()]);
    let (mut due, mut convergence) = (Vec::from_iter(0..tiles.len()), Convergence::default());
    for round in 0.. {
        let (latest, share) = if round == 0 {
            (None, (tiles.len() as f64).recip())
        } else {
            (Some(&values[..]), 0.0)
        };
        let scene = Scene { unknown: &unknown, latest, rim: &rim, rim_values, outside, goal };
        let solve = |&tile: &usize| (goal.progress)(share).and_then(|()| scene.solve(tiles[tile]));
        let outcomes = due.par_iter().with_min_len(due.len() / workers).map(solve);
        for (&tile, outcome) in due.iter().zip(outcomes.collect::<Result<Vec<_>>>()?) {
            let mut own = &outcome.values[..];
            for (run, first) in unknown.within(tiles[tile]) {
                values[first..][..run.cells()]
                    .copy_from_slice(own.split_off(..run.cells()).unwrap_or_default());
            }
            (seams[tile], convergence) = (outcome.seam, convergence.merged(outcome.convergence));
        }

        let gap = |seam: &Vec<(usize, f64)>| {
            seam.iter().map(|&(number, own)| (own - values[number]).abs()).fold(0.0, f64::max)
        };
        let gaps: Vec<f64> = seams.par_iter().map(gap).collect();
        // Rounding may have kept the tiles from their share.
        let allowed = (goal.tolerance - convergence.error).max(convergence.error);
        due = (0..tiles.len()).filter(|&tile| gaps[tile] > allowed).collect();
        let error = convergence.error + gaps.into_iter().fold(0.0, f64::max);
        if due.is_empty() {
            convergence.error = error;
            break;
        } else if round == MOST_ROUNDS {
            return Err(Error::NotConverged {
                iterations: round * convergence.iterations,
                error,
                tolerance: goal.tolerance,
            });
        }
    }
    Ok((values, convergence))
}

/// What the tiles of one round work from.
struct Scene<'a> {
    unknown: &'a Sheet<'a>,
    /// The unknowns' values, after the first round.
    latest: Option<&'a [f64]>,
    rim: &'a Sheet<'a>,
    rim_values: &'a [f64],
    outside: &'a Runs,
    goal: Goal<'a>,
}

impl Scene<'_> {
    fn solve(&self, tile: Rectangle) -> Result<Outcome> {
        let (area, reach) = (tile.grown(IVec2::splat(SPECKLE_MARGIN)), IVec2::splat(REACH as i32));
        let around = area.grown(reach);
        let nearby = Vec::from_iter(self.unknown.within(around));
        let own = || {
            nearby.iter().filter_map(|&(run, first)| {
                area.part_of(run).map(|part| (part, first + (part.start - run.start) as usize))
            })
        };
        let (unknown, outside): (Runs, _) =
            (own().map(|(run, _)| run).collect(), around.crop(self.outside));
        let held = self.held(area, &nearby);
        let Goal { energy, tolerance, last_resort, .. } = self.goal;
        let is_membrane = energy.shape() == Shape::Cross;
        let (least, greatest) =
            held.values.iter().fold((f64::MAX, f64::MIN), |(a, b), &it| (it.min(a), it.max(b)));

        let layouts = [Layout::single(unknown, &outside)];
        let levels = Level::hierarchy(
            &Device::cpu(),
            &layouts,
            &outside,
            energy,
            if is_membrane { SPECKLE_MEMBRANE } else { SPECKLE_PLATE },
        )?;
        let start = load(&levels[0], &layouts[0], &held)?;
        let (solution, convergence) =
            solver::solve(&levels, start, SPECKLE_SHARE * tolerance, last_resort, &|_| Ok(()))?;
        let (solution, mut solved) = (solution.0.into_vec()?, Vec::new());
        layouts[0]
            .places(&layouts[0].unknown, |_, _, place| solved.extend_from_slice(&solution[place]));
        if is_membrane {
            solved.iter_mut().for_each(|value| *value = value.clamp(least, greatest));
        }

        let (mut outcome, mut solved) =
            (Outcome { values: Vec::new(), seam: Vec::new(), convergence }, solved.into_iter());
        for (run, first) in own() {
            for ((column, number), value) in (run.start..run.end).zip(first..).zip(&mut solved) {
                let cell = IVec2::new(column, run.row);
                if tile.has(cell) {
                    outcome.values.push(value);
                } else if tile.grown(reach).has(cell) {
                    outcome.seam.push((number, value));
                }
            }
        }
        Ok(outcome)
    }

    /// The rim within reach of an area, and those of the unknowns `nearby` that are round it. At first they are guessed.
    fn held(&self, area: Rectangle, nearby: &[(Run, usize)]) -> Patch {
        fn cut(parts: impl Iterator<Item = (Run, usize)>, values: &[f64]) -> Patch {
            let mut patch = Patch::default();
            for (run, first) in parts {
                patch.cells.push(run);
                patch.values.extend(&values[first..][..run.cells()]);
            }
            patch
        }
        let rim = cut(self.rim.within(area.grown(IVec2::splat(REACH as i32))), self.rim_values);
        let frame = Runs::from_iter(nearby.iter().map(|&(run, _)| run)).without(&area.cells());
        let frame = match self.latest {
            Some(latest) => cut(nearby.iter().copied(), latest).within(&frame),
            None => {
                let levels = frame
                    .iter()
                    .zip(guesses(&frame, &rim))
                    .flat_map(|(run, level)| std::iter::repeat_n(level, run.cells()));
                Patch { values: levels.collect(), cells: frame }
            }
        };
        Patch::joined(&[rim, frame])
    }
}

/// The right-hand side and a first guess. [`Level::load`] would search for each segment's rim, and here every
/// segment has one, so it is quicker to lay the rim into a vector.
fn load(level: &Level, layout: &Layout, held: &Patch) -> Result<[Vector; 2]> {
    let ([mut rim, mut right_side], mut guess) = ([level.zeros()?, level.zeros()?], level.zeros()?);
    let (cells, numbers) = (rim.0.host_mut()?, Vec::from_iter(held.cells.numbers()));
    layout.places(&held.cells, |run, before, place| {
        cells[place]
            .iter_mut()
            .zip(&held.values[numbers[run] + before..])
            .for_each(|(cell, &value)| *cell = value);
    });
    level.residual(&guess, &rim, &mut right_side)?;
    let (cells, guesses) = (guess.0.host_mut()?, guesses(&layout.unknown, held));
    layout.places(&layout.unknown, |run, _, place| cells[place].fill(guesses[run]));
    Ok([right_side, guess])
}

/// For each run, the mean of the values that come before and after it in reading order. Most are its neighbours.
fn guesses(cells: &Runs, known: &Patch) -> Vec<f64> {
    let (mut next, mut number) = (0, 0);
    let around = |run: &Run| {
        while known.cells.get(next).is_some_and(|other| other < run) {
            (next, number) = (next + 1, number + known.cells[next].cells());
        }
        let in_row =
            |index: usize| known.cells.get(index).is_some_and(|other| other.row == run.row);
        let before = if in_row(next.wrapping_sub(1)) || !in_row(next) {
            number.saturating_sub(1)
        } else {
            number
        };
        known.values[before].midpoint(known.values[if in_row(next) { number } else { before }])
    };
    cells.iter().map(around).collect()
}
