//! From solved strips to the rasters.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::land::Land;
use super::strips::{LABELS, SOLVING, Strips};
use crate::device::cpu;
use crate::files::Sink;
use crate::grid::Window;
use crate::jobs::job::{Job, Stage};
use crate::ops::cost::{Label, Origins};
use crate::{Result, Size};

pub(super) struct Sinks {
    pub costs: Sink,
    pub values: Option<Sink>,
    pub bearings: Option<Sink>,
}

impl Sinks {
    /// Returns how many cells are reached.
    pub fn fill(&self, job: &Job, land: &Land, strips: &mut Strips) -> Result<usize> {
        let (plan, mut reached) = (strips.plan, 0);
        let window = |index| Window {
            column: 0,
            row: plan.own(index).start,
            size: Size::new(land.grid.size.width, plan.own(index).len()),
        };
        for index in 0..plan.count() {
            let (strip, own) = (strips.load(index)?, plan.own(index));
            job.stage(Stage::Write, || {
                let costs = strip.costs.host()?[strip.indices(&own)].par_iter();
                let costs: Vec<f32> =
                    costs.map(|&it| if it.is_finite() { it as f32 } else { f32::NAN }).collect();
                reached += costs.par_iter().filter(|it| !it.is_nan()).count();
                self.costs.write_values(window(index), &costs)
            })?;
            if let Some(sink) = &self.bearings {
                let (mut patch, sources) = strip.patch(&land.model)?;
                let bearings = job.stage(Stage::Compute, || {
                    Ok(Origins::new(&mut patch, sources, &own).bearings())
                })?;
                job.stage(Stage::Write, || sink.write_values(window(index), &bearings))?;
            }
            job.caller.advance((1.0 - SOLVING) / plan.count() as f64)?;
        }

        let Some(sink) = &self.values else { return Ok(reached) };
        let write = |index, labels: &[Label]| {
            job.stage(Stage::Write, || {
                let mut cells = cpu::zeroed(labels.len() * sink.encoding().cell_type.bytes())?;
                Label::store(labels, sink.encoding(), &mut cells);
                sink.write_stored(window(index), &[&cells])
            })
        };
        let mut waiting = BTreeSet::from_iter(0..plan.count());
        while let Some(index) = waiting.pop_first() {
            let labels = label(job, land, strips, index, &mut waiting)?;
            strips.shelf.as_ref().map_or_else(
                || write(index, &labels),
                |shelf| shelf.put(LABELS, plan.own(index).start, &labels),
            )?;
        }
        if let Some(shelf) = &strips.shelf {
            (0..plan.count())
                .try_for_each(|index| write(index, &shelf.take(LABELS, &plan.own(index))?))?;
        }
        Ok(reached)
    }
}

/// The labels of a strip's own rows, as far as they are known. A neighbour that they tell more is `waiting` again.
fn label(
    job: &Job,
    land: &Land,
    strips: &mut Strips,
    index: usize,
    waiting: &mut BTreeSet<usize>,
) -> Result<Vec<Label>> {
    let (plan, own) = (strips.plan, strips.plan.own(index));
    let rows = land.model.with_halo(&own);
    let mut labels = match &strips.shelf {
        Some(shelf) => shelf.take(LABELS, &rows)?,
        None => cpu::zeroed(land.grid.size.cells())?,
    };
    let strip = strips.load(index)?;
    let (cells, borders) = (
        strip.indices(&own),
        Vec::from_iter(
            plan.neighbours(index).map(|(it, row)| (it, strip.indices(&(row..row + 1)))),
        ),
    );
    let before = Vec::from_iter(borders.iter().map(|(_, row)| labels[row.clone()].to_vec()));
    let values = job.stage(Stage::Read, || land.values(&rows))?;
    job.stage(Stage::Compute, || {
        Label::seed(&mut labels, strip.costs.host()?, &values);
        strip
            .patch(&land.model)
            .map(|(mut patch, sources)| Origins::new(&mut patch, sources, &own).label(&mut labels))
    })?;
    waiting.extend(
        borders
            .into_iter()
            .zip(before)
            .filter(|((_, row), before)| labels[row.clone()] != *before)
            .map(|((it, _), _)| it),
    );
    labels.truncate(cells.end);
    labels.drain(..cells.start);
    Ok(labels)
}
