//! Speckle: so many small voids that they all reach each other, though none is far from data.
//!
//! A cell then feels only those near it. So each core solves a tile with a margin, in its cache and without
//! coarse levels, while the unknowns beyond are held at their latest values. A tile that disagrees with its
//! neighbours along their seams is solved again. That is the alternating method of Schwarz (1870).

use std::sync::Mutex;

use glam::IVec2;
use kernels_gpu::fill::level::REACH;
use kernels_gpu::fill::sweep::Shape;
use rayon::prelude::*;

use super::energy::Energy;
use super::layout::Layout;
use super::level::Level;
use super::numbered::Numbered;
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
use crate::sync::lock;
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
    let (unknown, rim) = rayon::join(|| Numbered::new(unknown), || Numbered::new(rim));
    let mut values = cpu::zeroed(unknown.cells.cells())?;
    let (mut due, mut convergence) = (Vec::from_iter(0..tiles.len()), Convergence::default());
    let mut seams = vec![Vec::new(); tiles.len()];
    let scene = Scene { unknown: &unknown, latest: None, rim: &rim, rim_values, outside, goal };
    for round in 0.. {
        let mut keep = |values: &mut [f64], tile: usize, outcome: Outcome| {
            let mut own = &outcome.values[..];
            unknown.within(tiles[tile]).for_each(|(run, first)| {
                values[first..][..run.cells()]
                    .copy_from_slice(own.split_off(..run.cells()).unwrap_or_default());
            });
            (seams[tile], convergence) = (outcome.seam, convergence.merged(outcome.convergence));
        };
        if round == 0 {
            // No tile reads another's values yet, so each is kept at once.
            let keep = Mutex::new(|tile, outcome| keep(&mut values, tile, outcome));
            cpu::share_out(due.iter(), workers, |&tile| {
                (goal.progress)((tiles.len() as f64).recip())?;
                scene.solve(tiles[tile]).map(|outcome| lock(&keep)(tile, outcome))
            })?;
        } else {
            let (scene, outcomes) =
                (Scene { latest: Some(&values), ..scene }, Mutex::new(Vec::new()));
            cpu::share_out(due.iter(), workers, |&tile| {
                (goal.progress)(0.0)?;
                scene.solve(tiles[tile]).map(|outcome| lock(&outcomes).push((tile, outcome)))
            })?;
            lock(&outcomes).drain(..).for_each(|(tile, outcome)| keep(&mut values, tile, outcome));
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
#[derive(Clone, Copy)]
struct Scene<'a> {
    unknown: &'a Numbered<'a>,
    /// The unknowns' values, after the first round.
    latest: Option<&'a [f64]>,
    rim: &'a Numbered<'a>,
    rim_values: &'a [f64],
    outside: &'a Runs,
    goal: Goal<'a>,
}

impl Scene<'_> {
    fn solve(&self, tile: Rectangle) -> Result<Outcome> {
        let (area, reach) = (tile.grown(IVec2::splat(SPECKLE_MARGIN)), IVec2::splat(REACH as i32));
        let around = area.grown(reach);
        let mut nearby = Vec::new();
        self.unknown.within(around).for_each(|part| nearby.push(part));
        let own = Vec::from_iter(nearby.iter().filter_map(|&(run, first)| {
            area.part_of(run).map(|part| (part, first + (part.start - run.start) as usize))
        }));
        let (unknown, outside): (Runs, _) =
            (own.iter().map(|&(run, _)| run).collect(), around.crop(self.outside));
        let held = self.held(area, &nearby);
        let Goal { energy, tolerance, last_resort, .. } = self.goal;
        let is_membrane = energy.shape() == Shape::Cross;
        let held_values = held.iter().flat_map(|patch| &patch.values);
        let (least, greatest) = held_values.fold((f64::MAX, f64::MIN), |(a, b), &it| {
            (if it < a { it } else { a }, if it > b { it } else { b })
        });

        let layouts = [Layout::single(unknown, &outside)];
        let levels = Level::hierarchy(
            &Device::cpu(),
            &layouts,
            &outside,
            energy,
            if is_membrane { SPECKLE_MEMBRANE } else { SPECKLE_PLATE },
        )?;
        let start = load(&levels[0], &layouts[0], &held)?;
        let (mut solution, convergence) =
            solver::solve(&levels, start, SPECKLE_SHARE * tolerance, last_resort, &|_| Ok(()))?;
        let solution = solution.0.host_mut()?;
        if is_membrane {
            solution.iter_mut().for_each(|value| *value = value.clamp(least, greatest));
        }

        let mut outcome = Outcome { values: Vec::new(), seam: Vec::new(), convergence };
        let seam = tile.grown(reach);
        layouts[0].places(&layouts[0].unknown, |index, _, place| {
            let ((run, first), values) = (own[index], &solution[place]);
            if tile.part_of(run) == Some(run) {
                return outcome.values.extend_from_slice(values);
            }
            for ((column, number), &value) in (run.start..).zip(first..).zip(values) {
                let cell = IVec2::new(column, run.row);
                if tile.has(cell) {
                    outcome.values.push(value);
                } else if seam.has(cell) {
                    outcome.seam.push((number, value));
                }
            }
        });
        Ok(outcome)
    }

    /// The rim within reach of an area, and those of the unknowns `nearby` that are round it. At first they are guessed.
    fn held(&self, area: Rectangle, nearby: &[(Run, usize)]) -> [Patch; 2] {
        fn cut(parts: impl Iterator<Item = (Run, usize)>, values: &[f64]) -> Patch {
            let mut patch = Patch::default();
            parts.for_each(|(run, first)| {
                patch.cells.push(run);
                patch.values.extend(&values[first..][..run.cells()]);
            });
            patch
        }
        let rim = cut(self.rim.within(area.grown(IVec2::splat(REACH as i32))), self.rim_values);
        let sticking_out =
            || nearby.iter().copied().filter(|&(run, _)| area.part_of(run) != Some(run));
        let frame = Runs::from_iter(sticking_out().map(|(run, _)| run)).without(&area.cells());
        let frame = match self.latest {
            Some(latest) => cut(sticking_out(), latest).within(&frame),
            None => {
                let levels = frame
                    .iter()
                    .zip(guesses(&frame, &rim))
                    .flat_map(|(run, level)| std::iter::repeat_n(level, run.cells()));
                Patch { values: levels.collect(), cells: frame }
            }
        };
        [rim, frame]
    }
}

/// The right-hand side and a first guess. [`Level::load`] would search for each segment's rim, and here every
/// segment has one, so it is quicker to lay the rim into a vector.
fn load(level: &Level, layout: &Layout, held: &[Patch; 2]) -> Result<[Vector; 2]> {
    let ([mut rim, mut right_side], mut guess) = ([level.zeros()?, level.zeros()?], level.zeros()?);
    let cells = rim.0.host_mut()?;
    for patch in held {
        let numbers = Vec::from_iter(patch.cells.numbers());
        layout.places(&patch.cells, |run, before, place| {
            cells[place]
                .iter_mut()
                .zip(&patch.values[numbers[run] + before..])
                .for_each(|(cell, &value)| *cell = value);
        });
    }
    level.residual(&guess, &rim, &mut right_side)?;
    let (cells, guesses) = (guess.0.host_mut()?, guesses(&layout.unknown, &held[0]));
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
