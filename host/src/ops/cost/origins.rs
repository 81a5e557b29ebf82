//! Where each cell's cost came from: the way back, and the cheapest source.
//!
//! Both are derived from the final costs with a fixed rule for ties, so neither depends on the device.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glam::DVec2;
use kernels_gpu::cost::start::Start;
use kernels_gpu::cost::{NEIGHBOURS, UNREACHED, best_ray, by_edge, by_fan, sides_of};
use kernels_gpu::with_cell_type;
use rayon::prelude::*;

use super::Patch;
use super::cpu::{Around, stencil};
use crate::Overflow;
use crate::device::Buffer;
use crate::grid::encoding::Encoding;

/// The value of a cell's cheapest source.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Label {
    /// Any bits.
    pub value: u64,
    /// How much of the cell's cost is interpolated from sources of that value: over a half, or 0 while that is
    /// unknown. Carrying it along keeps borders from following the eight directions.
    pub share: f64,
}

impl Label {
    /// Gives each source, which is a cell that costs nothing, its own of these `stored` cells.
    pub fn seed(labels: &mut [Self], costs: &[f64], stored: &[u8]) {
        let cells = stored.par_chunks(stored.len() / labels.len());
        labels
            .par_iter_mut()
            .zip(costs)
            .zip(cells)
            .filter(|((_, cost), _)| **cost == 0.0)
            .for_each(|((label, _), cell)| {
                let mut bytes = [0; 8];
                bytes[..cell.len()].copy_from_slice(cell);
                *label = Self { value: u64::from_ne_bytes(bytes), share: 1.0 };
            });
    }

    /// The reverse, with the encoding's nodata for those that have no value.
    pub fn store(labels: &[Self], encoding: Encoding, cells: &mut [u8]) {
        let missing = encoding.storage(Overflow::Error).missing;
        with_cell_type!(encoding.cell_type, T => cells.par_chunks_mut(size_of::<T>()).zip(labels).for_each(|(cell, label)| {
            match label.share > 0.0 {
                true => cell.copy_from_slice(&label.value.to_ne_bytes()[..size_of::<T>()]),
                false => cell.copy_from_slice(&missing.get::<T>().to_ne_bytes()),
            }
        }));
    }
}

/// The offer that a cell has taken.
#[derive(Clone, Copy)]
enum Way {
    /// It is a source, or is not reached.
    None,
    Edge(u8),
    /// A fan, and one of its rays.
    Ray(u8, u8),
    /// The line of a source.
    Line(u16),
}

/// A solved patch on the CPU, and its `own` rows, round which it has a [halo](super::HALO).
pub(crate) struct Origins<'a, 'b> {
    patch: &'a Patch<'b>,
    start: Start,
    own: Range<usize>,
}

impl<'a, 'b> Origins<'a, 'b> {
    pub fn new(patch: &'a mut Patch<'b>, sources: &'a Buffer<u8>, own: &Range<usize>) -> Self {
        assert!(!sources.device().is_gpu());
        Self { start: patch.with_sources(sources), own: patch.indices(own), patch }
    }

    fn cell(&self, index: usize) -> [usize; 2] {
        [index % self.start.field.size.width, index / self.start.field.size.width]
    }

    fn way(&self, index: usize) -> Way {
        let (field, cell) = (&self.start.field, self.cell(index));
        // SAFETY: the patch is sound and on the CPU, and no cost is written while it is borrowed.
        unsafe {
            let (cost, to) = (field.costs.get(index), field.ground(index));
            if cost == 0.0 || cost == UNREACHED {
                return Way::None;
            }
            let (around, lengths) = (Around::of(field, cell), stencil(field, cell[1]));
            let from = |index: usize| (around.grounds[index], around.costs[index]);
            let by_edges = |&it: &usize| {
                from(it).1 < cost
                    && !around.is_cut_off(it)
                    && by_edge(field.effort, lengths.edges[it], from(it), to) == cost
            };
            let ends = |fan: usize| sides_of(fan).map(from);
            let by_fans = |&fan: &usize| {
                ends(fan).iter().all(|it| it.1 < cost)
                    && by_fan(field.effort, &lengths.fans[fan], ends(fan), to) == cost
            };
            let by_lines = |&line: &usize| {
                let source = field.shifted(cell, field.line_end(line).map(|it| -it));
                source.is_some_and(|it| {
                    self.start.has_lines(it)
                        && it != cell
                        && field.line(it, field.line_end(line), UNREACHED) == cost
                })
            };
            let ray = |fan: usize| {
                Way::Ray(fan as u8, best_ray(field.effort, &lengths.fans[fan], ends(fan), to) as u8)
            };
            ((0..8).find(by_edges).map(|it| Way::Edge(it as u8)))
                .or_else(|| (0..8).find(by_fans).map(ray))
                .or_else(|| (0..field.lines()).find(by_lines).map(|it| Way::Line(it as u16)))
                .unwrap_or(Way::None)
        }
    }

    /// The columns and rows to the two cells that a way comes from between, and how far it is towards the second.
    fn ends(&self, index: usize, way: Way) -> Option<([[isize; 2]; 2], f64)> {
        match way {
            Way::None => None,
            Way::Edge(neighbour) => Some(([NEIGHBOURS[usize::from(neighbour)]; 2], 0.0)),
            Way::Line(line) => {
                Some(([self.start.field.line_end(line.into()).map(|it| -it); 2], 0.0))
            }
            Way::Ray(fan, ray) => {
                // SAFETY: the patch is sound and on the CPU.
                let across = unsafe { stencil(&self.start.field, self.cell(index)[1]) }.fans
                    [usize::from(fan)]
                .across[usize::from(ray)];
                Some((sides_of(fan.into()).map(|it| NEIGHBOURS[it]), across))
            }
        }
    }

    /// For each cell of its own rows, the degrees clockwise from north to set out on towards the source.
    pub fn bearings(&self) -> Vec<f32> {
        let bearing = |index: usize| {
            let (ends, across) = self.ends(index, self.way(index))?;
            let [side, corner] = ends.map(|[right, down]| DVec2::new(right as f64, down as f64));
            let heading = self
                .patch
                .model
                .step(self.patch.rows.start + self.cell(index)[1], side.lerp(corner, across));
            Some((heading.x.atan2(heading.y).to_degrees().rem_euclid(360.0) as f32) % 360.0)
        };
        self.own.clone().into_par_iter().map(|index| bearing(index).unwrap_or(f32::NAN)).collect()
    }

    /// Gives a label to each cell of its own rows whose way leads back to labelled ones. `labels` are the patch's,
    /// and start out with those of the sources.
    pub fn label(&self, labels: &mut [Label]) {
        let (field, first) = (&self.start.field, self.own.start);
        let way =
            |index: usize| if labels[index].share == 0.0 { self.way(index) } else { Way::None };
        let mut ways: Vec<Way> = self.own.clone().into_par_iter().map(way).collect();
        let mut stack = Vec::new();
        for index in self.own.clone() {
            stack.push(index);
            while let Some(&index) = stack.last() {
                let Some((ends, across)) = self.ends(index, ways[index - first]) else {
                    stack.pop();
                    continue;
                };
                let ends = ends.map(|by| {
                    field.shifted(self.cell(index), by).map_or(index, |it| field.index(it))
                });
                let is_pending =
                    |end: &usize| self.own.contains(end) && !matches!(ways[end - first], Way::None);
                if let Some(end) = ends.into_iter().find(is_pending) {
                    stack.push(end);
                    continue;
                }
                ways[index - first] = Way::None;
                let [side, corner] = ends.map(|it| labels[it]);
                if side.share > 0.0 && corner.share > 0.0 {
                    let of_side =
                        if side.value == corner.value { corner.share } else { 1.0 - corner.share };
                    let share = (1.0 - across) * side.share + across * of_side;
                    labels[index] = if share >= 0.5 {
                        Label { share, ..side }
                    } else {
                        Label { share: 1.0 - share, ..corner }
                    };
                }
            }
        }
    }
}
