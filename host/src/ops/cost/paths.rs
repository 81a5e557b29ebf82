//! Least-cost paths, by descending the costs.
//!
//! From each vertex a path goes straight to the lower cell nearby for which the line and the cell together cost
//! least. For smooth travel that may be several cells away, so it is not bound to eight directions. The costs allow
//! for cutting corners, so while a path is dearer than they are, its vertices move within their cells.

use std::ops::Range;

use glam::DVec2;
use kernels_gpu::cost::{Effort, Field, Ground, NEIGHBOURS, UNREACHED, edge_cost};
use rayon::prelude::*;

use super::Patch;
use super::cpu::{Around, stencil};

/// The columns, and the rows, by which a vertex may lie beside its cell's centre.
const SHIFTS: [f64; 5] = [0.0, -0.2, 0.2, -0.4, 0.4];

/// From a destination to its source.
#[derive(Clone)]
pub struct Path {
    /// Columns and rows, of which the last is a centre. Across the antimeridian, the columns go on beyond the raster's.
    pub vertices: Vec<[f64; 2]>,
    /// Of the destination: infinite if that is not reached.
    pub cost: f64,
    /// The friction summed up to the last vertex but one.
    pub spent: f64,
    /// Metres on the map.
    pub length: f64,
    /// Whether it has come to its source, or has none.
    pub is_done: bool,
}

impl Path {
    pub(crate) fn new(cell: [usize; 2]) -> Self {
        Self {
            vertices: vec![cell.map(|it| it as f64)],
            cost: UNREACHED,
            spent: 0.0,
            length: 0.0,
            is_done: false,
        }
    }

    /// That of its latest vertex.
    pub(crate) fn row(&self) -> usize {
        self.vertices[self.vertices.len() - 1][1] as usize
    }

    /// Each goes on for as long as it is in the `own` rows of a solved patch on the CPU, which has a [halo](super::HALO).
    pub(crate) fn extend_all(paths: &mut [Self], patch: &mut Patch, own: &Range<usize>) {
        assert!(patch.is_on_cpu() && !patch.indices(own).is_empty());
        let field = patch.field();
        paths.par_iter_mut().for_each(|path| {
            while !path.is_done && own.contains(&path.row()) {
                let column =
                    path.vertices[path.vertices.len() - 1][0].rem_euclid(field.size.width as f64);
                path.advance(&Spot {
                    field: &field,
                    patch,
                    cell: [column as usize, path.row() - patch.rows.start],
                });
            }
        });
    }

    fn advance(&mut self, spot: &Spot) {
        let (last, next) = (self.vertices.len() - 1, spot.next());
        let centre = DVec2::from(self.vertices[last]);
        if last == 0 {
            self.cost = spot.cost(DVec2::ZERO);
        } else {
            let before = DVec2::from(self.vertices[last - 1]) - centre;
            let shift = next
                .filter(|_| spot.field.is_smooth)
                .map_or(DVec2::ZERO, |next| spot.best_shift(before, next, self.cost - self.spent));
            self.spent += spot.sum(before, shift);
            self.length += spot.length(before, shift);
            self.vertices[last] = (centre + shift).into();
        }
        self.vertices.extend(next.map(|next| (centre + next).to_array()));
        self.is_done = next.is_none();
    }
}

/// A cell of a solved patch on the CPU, and that patch's field. Places count from the cell's centre.
#[derive(Clone, Copy)]
struct Spot<'a> {
    field: &'a Field,
    patch: &'a Patch<'a>,
    cell: [usize; 2],
}

impl Spot<'_> {
    fn index(&self, centre: DVec2) -> Option<usize> {
        self.field
            .shifted(self.cell, centre.to_array().map(|it| it as isize))
            .map(|it| self.field.index(it))
    }

    fn cost(&self, centre: DVec2) -> f64 {
        // SAFETY: the field is sound and on the CPU, and has the cell.
        self.index(centre).map_or(UNREACHED, |it| unsafe { self.field.costs.get(it) })
    }

    fn ground(&self, centre: DVec2) -> Ground {
        // SAFETY: likewise.
        self.index(centre).map_or(Ground::BARRIER, |it| unsafe { self.field.ground(it) })
    }

    /// Bilinear, among the cells round it that are no barriers.
    fn height(&self, place: DVec2) -> f32 {
        let corners = [DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE].map(|it| place.floor() + it);
        let weighted = corners.map(|it| match self.ground(it) {
            ground if ground.is_barrier() => DVec2::ZERO,
            ground => {
                DVec2::new(ground.height.into(), 1.0) * (1.0 - (it - place).abs()).element_product()
            }
        });
        let [sum, weight] = weighted.iter().sum::<DVec2>().to_array();
        (sum / weight) as f32
    }

    /// What a part of a line counts as, walked backwards.
    fn effort(&self, from: DVec2, to: DVec2, length: f64) -> f64 {
        if self.field.effort == Effort::Level {
            return length;
        }
        let heights = [from, from.midpoint(to), to].map(|it| self.height(it));
        heights
            .windows(2)
            .map(|pair| f64::from(self.field.effort.of(0.5 * length as f32, pair[0] - pair[1])))
            .sum()
    }

    /// There is none at a source, or at a cell that is not reached.
    fn next(&self) -> Option<DVec2> {
        let (Self { field, cell, .. }, cost) =
            (*self, Some(self.cost(DVec2::ZERO)).filter(|it| it.is_finite())?);
        // SAFETY: the field is sound and on the CPU, and has the cell.
        unsafe {
            let (around, own) = (Around::of(field, cell), field.ground(field.index(cell)));
            let edges =
                (0..8).filter(|&it| around.costs[it] < cost && !around.is_cut_off(it)).map(|it| {
                    let added = edge_cost(
                        field.effort,
                        stencil(field, cell[1]).edges[it],
                        around.grounds[it],
                        own,
                    );
                    (around.costs[it] + f64::from(added), NEIGHBOURS[it])
                });
            let mut best = edges.min_by_key(|(total, _)| total.to_bits());
            for by in (0..if field.is_smooth { field.lines() } else { 0 })
                .map(|line| field.line_end(line))
            {
                let Some(from) = field.shifted(cell, by) else { continue };
                let (before, enough) = (
                    field.costs.get(field.index(from)),
                    best.map_or(UNREACHED, |(total, _)| total),
                );
                let total = if before < cost {
                    before + field.line(from, by.map(|it| -it), enough.next_up() - before)
                } else {
                    continue;
                };
                // Where the friction is 0, many steps tie, and the shortest of those is on the straightest way.
                let square = |[right, down]: [isize; 2]| right * right + down * down;
                let is_shorter = best.is_some_and(|(_, other)| square(by) < square(other));
                best = if total < enough || (total == enough && is_shorter) {
                    Some((total, by))
                } else {
                    best
                };
            }
            best.map(|(_, by)| DVec2::from(by.map(|it| it as f64)))
        }
    }

    /// Where to bend between two places. That is the centre if the rest of the way then costs no more than `left`.
    fn best_shift(&self, before: DVec2, next: DVec2, left: f64) -> DVec2 {
        let through = |shift: DVec2| self.sum(before, shift) + self.sum(shift, next);
        if through(DVec2::ZERO) + self.cost(next) <= left {
            return DVec2::ZERO;
        }
        let shifts = SHIFTS.into_iter().flat_map(|y| SHIFTS.map(|x| DVec2::new(x, y)));
        shifts.min_by_key(|&shift| through(shift).to_bits()).unwrap_or_default()
    }

    fn length(&self, from: DVec2, to: DVec2) -> f64 {
        self.patch
            .model
            .step(
                ((self.patch.rows.start + self.cell[1]) as f64 + from.y).round() as usize,
                to - from,
            )
            .length()
    }

    /// The friction summed along a straight line, cell by cell (Amanatides and Woo, Eurographics 1987).
    fn sum(&self, from: DVec2, to: DVec2) -> f64 {
        /// Crossings that are so small a share of it apart are at one corner.
        const CLOSE: f64 = 1e-9;
        let (way, mut cell, mut done, mut total) = (to - from, from.round(), 0.0, 0.0);
        let length = self.length(from, to);
        loop {
            let exits = (cell + 0.5 * way.signum() - from) / way;
            let exit = exits.min_element().min(1.0);
            total += self.effort(from + done * way, from + exit * way, (exit - done) * length)
                * f64::from(self.ground(cell).friction);
            let step =
                DVec2::select(exits.cmple(DVec2::splat(exit + CLOSE)), way.signum(), DVec2::ZERO);
            if exit == 1.0 {
                return total;
            }
            if [DVec2::X, DVec2::Y].iter().all(|&axis| self.ground(cell + step * axis).is_barrier())
            {
                return UNREACHED;
            }
            (cell, done) = (cell + step, exit);
        }
    }
}
