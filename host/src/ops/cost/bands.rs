//! Costs on all cores: a band of them at a time, as in Meyer and Sanders's delta-stepping (2003), and within that
//! tile by tile, so that each core stays in its cache. Tiles have four colours, and those of one do not touch.

use std::ops::Range;

use kernels_gpu::cost::{Entry, Field, NEIGHBOURS, UNREACHED};
use rayon::prelude::*;

use super::cpu::{Visit, visit};
use super::patch::Progress;
use crate::Result;

/// A tile's cells a side. The last in each direction also has those that are left over.
const SIDE: usize = 128;
/// The turns that a band should give a tile. More would leave more to correct along its edges.
const TURNS: f64 = 16.0 * SIDE as f64;

struct Tiles {
    counts: [usize; 2],
    /// Each one's waiting cells, and the least of their costs.
    all: Vec<(Vec<Entry>, f64)>,
    /// Those that have any, once each.
    waiting: Vec<usize>,
}

impl Tiles {
    fn new(field: &Field) -> Self {
        let [across, down] = [field.size.width, field.size.height].map(|len| len / SIDE);
        // Round a globe, the first and the last must differ in colour.
        let counts = [if field.wraps { across & !1 } else { across }.max(1), down.max(1)];
        Self {
            counts,
            all: vec![(Vec::new(), UNREACHED); counts[0] * counts[1]],
            waiting: Vec::new(),
        }
    }

    fn place(&self, tile: usize) -> [usize; 2] {
        [tile % self.counts[0], tile / self.counts[0]]
    }

    /// Its columns and its rows.
    fn cells(&self, tile: usize) -> [Range<u32>; 2] {
        let place = self.place(tile);
        [0, 1].map(|axis| {
            (place[axis] * SIDE) as u32..if place[axis] + 1 < self.counts[axis] {
                ((place[axis] + 1) * SIDE) as u32
            } else {
                u32::MAX
            }
        })
    }

    fn add(&mut self, entry: Entry) {
        let [x, y] =
            [0, 1].map(|axis| (entry.cell[axis] as usize / SIDE).min(self.counts[axis] - 1));
        self.extend(y * self.counts[0] + x, entry.cost, |entries| entries.push(entry));
    }

    fn extend(&mut self, tile: usize, least: f64, extend: impl FnOnce(&mut Vec<Entry>)) {
        let (entries, key) = &mut self.all[tile];
        if *key == UNREACHED && least < UNREACHED {
            self.waiting.push(tile);
        }
        extend(entries);
        *key = key.min(least);
    }

    fn least(&self) -> f64 {
        self.waiting.iter().map(|&tile| self.all[tile].1).fold(UNREACHED, f64::min)
    }

    /// Those of one colour that have a cell which costs at most so much.
    fn take(&mut self, colour: usize, most: f64) -> Vec<(usize, Vec<Entry>)> {
        let mut waiting = std::mem::take(&mut self.waiting);
        let is_due = |&mut tile: &mut usize| {
            self.all[tile].1 <= most
                && self.place(tile).map(|it| it % 2) == [colour % 2, colour / 2]
        };
        let due = Vec::from_iter(waiting.extract_if(.., is_due));
        self.waiting = waiting;
        due.into_iter()
            .map(|tile| (tile, std::mem::replace(&mut self.all[tile], (Vec::new(), UNREACHED)).0))
            .collect()
    }
}

/// # Safety
/// The field is [sound](Field), on the CPU, and has the `woken` cells, which are whole rows.
pub(super) unsafe fn lower(
    field: &Field,
    woken: &[Range<usize>],
    progress: Progress,
) -> Result<()> {
    let (mut tiles, width) = (Tiles::new(field), field.size.width);
    // SAFETY: by this function's contract. No cost is written meanwhile.
    let wake = |index: usize| unsafe {
        let cost = Some(field.costs.get(index)).filter(|&cost| cost < UNREACHED)?;
        let cell = [index % width, index / width];
        let mut near = NEIGHBOURS.into_iter().filter_map(|by| field.shifted(cell, by));
        near.any(|it| cost < field.costs.get(field.index(it)))
            .then(|| Entry { cost, cell: cell.map(|it| it as u32) })
    };
    let rows = Vec::from_iter(woken.iter().flat_map(|cells| cells.clone().step_by(width)));
    let woken: Vec<Vec<_>> = rows
        .into_par_iter()
        .map(|first| (first..first + width).filter_map(wake).collect())
        .collect();
    for entry in woken.into_iter().flatten() {
        // SAFETY: it is a cell of the field.
        unsafe { field.costs.set(field.index(entry.cell.map(|it| it as usize)), -entry.cost) };
        tiles.add(entry);
    }

    let mut band = 0.0_f64;
    while let least @ ..UNREACHED = tiles.least() {
        band = band.max(least * f64::EPSILON);
        let (costs, mut turns, mut reached, mut first_visits) = ([least, least + band], 0, 0, 0);
        for phase in 0.. {
            let due = tiles.take(phase % 4, costs[1]);
            first_visits += if phase < 4 { due.len() } else { 0 };
            let visits: Vec<_> = due
                .into_par_iter()
                .map(|(tile, entries)| {
                    // SAFETY: a visit keeps to its tile and the cells beside that, which no other of its colour has.
                    (tile, unsafe { visit(field, tiles.cells(tile), entries, costs) })
                })
                .collect();
            for (tile, Visit { later, beyond, turns: taken, reached: new, .. }) in visits {
                tiles.extend(
                    tile,
                    later.iter().map(|it| it.cost).fold(UNREACHED, f64::min),
                    |entries| *entries = later,
                );
                beyond.into_iter().for_each(|entry| tiles.add(entry));
                (turns, reached) = (turns + taken, reached + new);
            }
            if phase % 4 == 3
                && (tiles.least() > costs[1] || turns as f64 > 2.0 * TURNS * first_visits as f64)
            {
                break;
            }
        }
        let is_too_narrow = tiles.waiting.iter().any(|&tile| tiles.all[tile].1 > costs[1]);
        let factor = (TURNS * first_visits as f64 / turns as f64).sqrt();
        band = (band * factor.clamp(0.25, if is_too_narrow { 2.0 } else { 1.0 })).min(1e300);
        progress(reached as f64 / field.size.cells() as f64)?;
    }
    Ok(())
}
