//! Least-cost paths, by descending the costs.
//!
//! From each vertex a path goes straight to the lower cell nearby for which the line and the cell together cost
//! least. For smooth travel that may be several cells away, so it is not bound to eight directions.

use std::ops::Range;

use glam::DVec2;
use kernels_gpu::cost::{Field, NEIGHBOURS, UNREACHED, edge_cost};
use rayon::prelude::*;

use super::Patch;
use super::cpu::{Around, stencil};

/// From a destination to its source.
#[derive(Clone)]
pub struct Path {
    /// Columns and rows. Across the antimeridian, the columns go on beyond the raster's.
    pub vertices: Vec<[isize; 2]>,
    /// Of the destination: infinite if that is not reached.
    pub cost: f64,
    /// Metres on the map.
    pub length: f64,
    /// Whether it has come to its source, or has none.
    pub is_done: bool,
}

impl Path {
    #[cfg(feature = "files")]
    pub(crate) fn new([column, row]: [usize; 2]) -> Self {
        Self {
            vertices: vec![[column as isize, row as isize]],
            cost: UNREACHED,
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
        paths.par_iter_mut().for_each(|path| path.extend(&field, patch, own));
    }

    /// `field` is the patch's.
    fn extend(&mut self, field: &Field, patch: &Patch, own: &Range<usize>) {
        let model = patch.model;
        while !self.is_done && own.contains(&self.row()) {
            let [column, row] = self.vertices[self.vertices.len() - 1];
            let cell = [
                column.rem_euclid(field.size.width as isize) as usize,
                row as usize - patch.rows.start,
            ];
            // SAFETY: the patch is sound and on the CPU, and has the cell.
            let (cost, best) = unsafe {
                let (cost, around) = (field.costs.get(field.index(cell)), Around::of(field, cell));
                let edges = (0..8)
                    .filter(|&it| around.costs[it] < cost && !around.is_cut_off(it))
                    .map(|it| {
                        let added = edge_cost(
                            field.effort,
                            stencil(field, cell[1]).edges[it],
                            around.grounds[it],
                            field.ground(field.index(cell)),
                        );
                        (around.costs[it] + f64::from(added), NEIGHBOURS[it])
                    });
                let mut best = edges.min_by_key(|(total, _)| total.to_bits());
                for by in (0..if field.is_smooth && cost < UNREACHED { field.lines() } else { 0 })
                    .map(|line| field.line_end(line))
                {
                    let Some(from) = field.shifted(cell, by) else { continue };
                    let (before, enough) = (
                        field.costs.get(field.index(from)),
                        best.map_or(UNREACHED, |(total, _)| total),
                    );
                    let total = if before < cost {
                        before + field.line(from, by.map(|it| -it), enough - before)
                    } else {
                        continue;
                    };
                    best = if total < enough { Some((total, by)) } else { best };
                }
                (cost, best.filter(|_| cost < UNREACHED))
            };
            if self.vertices.len() == 1 {
                self.cost = cost;
            }
            match best {
                Some((_, [right, down])) => {
                    self.length +=
                        model.step(row as usize, DVec2::new(right as f64, down as f64)).length();
                    self.vertices.push([column + right, row + down]);
                }
                None => self.is_done = true,
            }
        }
    }
}
