//! Whether `f32` will do for a run, and whether it did.

use std::borrow::Cow;
use std::f64::consts::PI;
use std::ops::Range;

use kernels_gpu::heat::double::Rates;
use kernels_gpu::heat::gauge::{Reading, SIDE, squares};
use rayon::prelude::*;

use super::HeatOptions;
use super::pace::Pace;
use crate::device::cpu;
use crate::grid::Window;
use crate::{Result, Size};

/// The warning for a run that has lost steps.
pub(crate) const LOST_STEPS: &str = "Some steps were too small for f32 and were lost to rounding, so the \
    result has changed by the wrong amount; use `precision` f64.";

/// The most that an ulp a step may come to over a run, as a share of the first step's gain. A step errs
/// by up to 1.3 ulps and a run's change is at least 0.4 of that gain, so the error is within 0.33% of it.
const SAFE_SHARE: f64 = 0.001;

/// A run of fewer steps cannot lose enough to be worth two readings.
pub(super) const FEWEST_AUDITED_STEPS: u64 = 500;
/// Gains of up to this many ulps are at the mercy of rounding.
const FAINT_ULPS: f64 = 4.0;
/// A loss counts if it is above this many ulps, and above this share of the change nearby.
const LOST_ULPS: f64 = 8.0;
const LOST_SHARE: f64 = 0.05;
/// What is nearby, in units of √(rate × steps) cells: enough to reach from the fringe of a front, where
/// gains are always faint, to its body.
const REACH: f64 = 2.5;
/// The blocks that a core takes at a time.
const TASK: usize = 4096;

/// The distance between `f32`s at the magnitude of a reading's cells and their neighbours.
fn ulp(reading: &Reading) -> f64 {
    let magnitude = (reading.low.abs().max(reading.high.abs()) + reading.steepest) as f32;
    (magnitude.next_up() - magnitude).into()
}

/// Whether `steps` steps of a physical run are sure to be accurate in `f32`, from its first readings.
/// Each square answers for itself, so that a sharp edge does not excuse a gentle slope elsewhere.
pub(super) fn is_harmless(first: &[Reading], steps: u64) -> bool {
    first.iter().all(|square| {
        square.steepest == 0.0 || steps as f64 * ulp(square) <= SAFE_SHARE * square.greatest_gain
    })
}

/// What a gauge has read in each square of a grid.
#[derive(Clone)]
pub(crate) struct Readings {
    size: Size,
    squares: Vec<Reading>,
}

impl Readings {
    /// Windows that are read by themselves start at multiples of this.
    pub const SIDE: usize = SIDE;

    pub(super) fn new(size: Size, squares: Vec<Reading>) -> Self {
        Self { size, squares }
    }

    /// Room for those of a grid, unless so few `steps` call for no audit, or it would take more than `bytes`.
    pub fn for_audit(size: Size, steps: u64, bytes: u64) -> Option<Self> {
        let count = squares(size).cells();
        (steps >= FEWEST_AUDITED_STEPS && (count * size_of::<Reading>()) as u64 <= bytes)
            .then(|| Self::new(size, vec![Reading::NONE; count]))
    }

    /// The indices of the squares of a window that starts at a square's corner.
    fn indices(&self, window: Window) -> impl Iterator<Item = usize> + use<> {
        let (across, own) = (squares(self.size).width, squares(window.size));
        let first = window.row / SIDE * across + window.column / SIDE;
        (0..own.height).flat_map(move |row| first + row * across..first + row * across + own.width)
    }

    /// Those of such a window.
    pub(super) fn of(self, window: Window) -> Self {
        if window.size == self.size {
            return self;
        }
        Self::new(window.size, self.indices(window).map(|index| self.squares[index]).collect())
    }

    /// Takes those of such a window from a `part` of its size.
    pub fn set(&mut self, window: Window, part: &Self) {
        self.indices(window)
            .zip(&part.squares)
            .for_each(|(index, &reading)| self.squares[index] = reading);
    }

    /// As [`is_harmless`].
    pub fn allow_f32(&self, steps: u64) -> bool {
        is_harmless(&self.squares, steps)
    }

    /// Whether rounding has eaten the `steps` from these readings to the `last`, in a run of a whole raster.
    pub fn lost_steps(&self, last: Self, options: &HeatOptions, steps: u64) -> Result<bool> {
        let audit = Audit::of(last, &options.pace(self.size)?, steps);
        Ok(audit.is_some_and(|audit| audit.finds_lost_steps(self)))
    }
}

/// A run in `f32`, from its readings after its steps.
pub(crate) struct Audit {
    size: Size,
    /// Typical of the grid.
    rates: Rates,
    steps: u64,
    last: Vec<Reading>,
}

/// Some columns and rows of squares.
struct Block {
    columns: Range<usize>,
    rows: Range<usize>,
}

impl Block {
    /// In rows of so many.
    fn indices(&self, across: usize) -> impl Iterator<Item = usize> + use<> {
        let columns = self.columns.clone();
        self.rows.clone().flat_map(move |row| columns.clone().map(move |at| row * across + at))
    }
}

impl Audit {
    /// There is none of few steps.
    pub(super) fn of(last: Readings, pace: &Pace, steps: u64) -> Option<Self> {
        let (size, rates) = (last.size, pace.rates[pace.rates.len() / 2]);
        (steps >= FEWEST_AUDITED_STEPS).then_some(Self { size, rates, steps, last: last.squares })
    }

    /// Whether rounding has stalled some part of the grid that should have moved, given the readings before the steps.
    pub fn finds_lost_steps(&self, first: &Readings) -> bool {
        self.finds_loss(|block, lost| lost > LOST_SHARE * self.change(first, &self.nearby(block)))
    }

    /// Whether it could find so, whatever those readings.
    #[cfg(feature = "arrays")]
    pub fn has_suspects(&self) -> bool {
        self.finds_loss(|_, _| true)
    }

    /// Whether some block has a loss that `counts`. The gentler a slope, the larger the block in which it shows above
    /// the noise, so blocks of all sizes are tried, each merged from four of the size before.
    fn finds_loss(&self, counts: impl Fn(&Block, f64) -> bool + Sync) -> bool {
        let (all, mut merged) = (squares(self.size), Cow::Borrowed(&self.last[..]));
        let task = if cpu::has_threads() { TASK } else { usize::MAX };
        (0..=all.width.max(all.height).ilog2()).any(|level| {
            let blocks = |level: u32| {
                Size::new(all.width.div_ceil(1 << level), all.height.div_ceil(1 << level))
            };
            let (across, span) = (blocks(level).width, |at: usize, by: u32, end: usize| {
                at << by..end.min((at + 1) << by)
            });
            let within = |index: usize, by: u32, size: Size| Block {
                columns: span(index % across, by, size.width),
                rows: span(index / across, by, size.height),
            };
            if level > 0 {
                let finer = blocks(level - 1);
                let merge = |index| {
                    within(index, 1, finer)
                        .indices(finer.width)
                        .map(|at| merged[at])
                        .fold(Reading::NONE, Reading::merge)
                };
                merged = (0..blocks(level).cells())
                    .into_par_iter()
                    .with_min_len(task)
                    .map(merge)
                    .collect::<Vec<_>>()
                    .into();
            }
            merged.par_iter().with_min_len(task).enumerate().any(|(index, reading)| {
                let block = within(index, level, all);
                self.loss(&block, *reading).is_some_and(|lost| counts(&block, lost))
            })
        })
    }

    /// What the cells of a block have lost, if that is above their noise.
    fn loss(&self, block: &Block, reading: Reading) -> Option<f64> {
        let ulp = ulp(&reading);
        if reading.steepest == 0.0 || reading.greatest_gain > FAINT_ULPS * ulp {
            return None;
        }
        let mut lost = self.lost_by_one(&reading, ulp);
        let total = reading.total_gain.abs();
        if total > self.rim(block) * ulp {
            let steps = self.settling_steps(&self.nearby(block)).min(self.steps as f64);
            lost = lost.max(steps * (total / reading.cells).min(ulp / 2.0));
        }
        (lost > LOST_ULPS * ulp).then_some(lost)
    }

    /// What one cell would have gained until it met its neighbours, if none can move. At a low rate that
    /// is so even on rough ground, whose gains cancel in a sum.
    fn lost_by_one(&self, reading: &Reading, ulp: f64) -> f64 {
        let turnover = 2.0 * self.rates.across + self.rates.up + self.rates.down;
        let steps = turnover.recip().min(self.steps as f64);
        if reading.greatest_gain < ulp / 2.0 { steps * reading.greatest_gain } else { 0.0 }
    }

    fn indices(&self, block: &Block) -> impl Iterator<Item = usize> + use<> {
        block.indices(squares(self.size).width)
    }

    fn merged(&self, block: &Block) -> Reading {
        self.indices(block).map(|square| self.last[square]).fold(Reading::NONE, Reading::merge)
    }

    /// The sum of the rates across a block's sides. Gains cancel inside it, so noise of an ulp adds at
    /// most this many ulps to their total.
    fn rim(&self, block: &Block) -> f64 {
        let all = squares(self.size);
        let sides = |span: &Range<usize>, end| {
            f64::from(u8::from(span.start > 0) + u8::from(span.end < end))
        };
        let length =
            |span: &Range<usize>, end: usize| (end.min(span.end * SIDE) - span.start * SIDE) as f64;
        self.rates.across * sides(&block.columns, all.width) * length(&block.rows, self.size.height)
            + self.rates.down
                * sides(&block.rows, all.height)
                * length(&block.columns, self.size.width)
    }

    fn nearby(&self, block: &Block) -> Block {
        let widen = |span: &Range<usize>, rate: f64, end: usize| {
            let reach = (REACH * (rate * self.steps as f64).sqrt() / SIDE as f64).ceil() as usize;
            span.start.saturating_sub(reach)..end.min(span.end + reach)
        };
        let all = squares(self.size);
        Block {
            columns: widen(&block.columns, self.rates.across, all.width),
            rows: widen(&block.rows, self.rates.down, all.height),
        }
    }

    /// About how long a gain would have lasted: the steps in which heat crosses the grid, or the ground
    /// between the block's sources.
    fn settling_steps(&self, block: &Block) -> f64 {
        let Reading { cells, contacts, .. } = self.merged(block);
        let touched =
            self.indices(block).filter(|&square| self.last[square].contacts > 0.0).count();
        let by_squares = (SIDE * self.indices(block).count()) as f64 / touched as f64;
        let between = 2.0 * by_squares.min(cells / contacts);
        let along = |side: usize, rate: f64| between.min(side as f64).powi(2) / (PI * PI * rate);
        along(self.size.width, self.rates.across).max(along(self.size.height, self.rates.down))
    }

    /// The most that the run has moved the least or greatest temperature of a square.
    fn change(&self, first: &Readings, block: &Block) -> f64 {
        let change = |square: usize| {
            let (first, last) = (&first.squares[square], &self.last[square]);
            (last.low - first.low).abs().max((last.high - first.high).abs())
        };
        self.indices(block).map(change).fold(0.0, f64::max)
    }
}
