//! Which cells of a void lie within a given distance of data, and which valid cell is nearest to each.
//!
//! The valid cell nearest to a missing one is in its void's rim. So [`proximity`] runs on tiles around
//! the unknowns, with the rim as its targets. The tiles' margins start narrow, and widen only for cells
//! that are still in doubt: a thin void costs little, however long the distance.

use glam::{DVec2, IVec2};

use super::numbered::Numbered;
use super::patch::Patch;
use super::problem::Task;
use super::raster;
use super::rectangle::Rectangle;
use super::runs::{Run, Runs};
use super::tuning::{FIRST_MARGIN, LEAST_TILE};
use crate::device::cpu;
use crate::{Device, Geometry, Grid, Proximity, ProximityOptions, Result, Surface, proximity};

/// For each of the `wanted` cells, in reading order, the value of the nearest cell of their `rim`.
pub(super) fn nearest(rim: &Runs, values: &[f64], wanted: &Runs, task: Task) -> Result<Vec<f64>> {
    let (bounds, geometry) =
        (Rectangle::around(&wanted.union(rim)), in_short_numbers(task.options.ruler()));
    let middle = bounds.start.as_dvec2().midpoint(bounds.end.as_dvec2());
    let distance = f64::from(FIRST_MARGIN) * geometry.cell_size(middle.x, middle.y).max_element();
    let (mut reach, numbered) = (Reach { rim, geometry, distance }, Numbered::new(rim));
    let (mut far, mut patches, all) = (wanted.clone(), Vec::new(), wanted.cells());
    while !far.is_empty() {
        let (margin, mut found) = (reach.widest_margin(bounds), Vec::new());
        for (cells, window) in windows(&far, margin, bounds) {
            let Some(Proximity { nearest: Some(nearest), .. }) =
                reach.search(task.device, window, true)?
            else {
                continue;
            };
            let mut known = cpu::zeroed::<f64>(window.size().cells())?;
            for (run, first) in numbered.within(window) {
                known[window.indices(run)].copy_from_slice(&values[first..][..run.cells()]);
            }
            let nearest = nearest.into_vec()?;
            let targets = cells.iter().flat_map(|&run| &nearest[window.indices(run)]);
            let patch = Patch::valid(
                &cells,
                targets.map(|&it| known.get(it as usize).copied().unwrap_or(f64::NAN)).collect(),
            );
            (task.progress)(patch.values.len() as f64 / all as f64)?;
            found.push(patch);
        }
        let found = Patch::joined(&found);
        far = far.without(&found.cells);
        patches.push(found);
        reach.distance *= f64::from(growth(margin));
    }
    Ok(Patch::joined(&patches).values)
}

/// A plane's proportions in so few bits that any multiple is exact. Otherwise rounding, and so a window's place,
/// would decide between two cells that are equally near.
fn in_short_numbers(geometry: Geometry) -> Geometry {
    let (Surface::Plane { .. }, sides) = (geometry.surface, geometry.cell_size(0.0, 0.0)) else {
        return geometry;
    };
    let [width, height] = (sides / sides.min_element()).to_array().map(|side| side as f32);
    Geometry::planar(width.into(), height.into())
}

/// The cells of each tile, and a window with a `margin` round them.
fn windows(
    cells: &Runs,
    margin: IVec2,
    bounds: Rectangle,
) -> impl Iterator<Item = (Runs, Rectangle)> {
    let side = margin.saturating_add(margin).max(IVec2::splat(LEAST_TILE));
    Rectangle::tiles(cells, side).into_iter().map(move |tile| {
        let own = tile.crop(cells);
        let window = Rectangle::around(&own).grown(margin).within(bounds);
        (own, window)
    })
}

/// The factor to the next margin. A window must take less memory than the solver would for a void that is so deep.
fn growth(margin: IVec2) -> i32 {
    if margin.max_element() < LEAST_TILE { 4 } else { 2 }
}

/// A rim, and how far data counts from it.
pub(super) struct Reach<'a> {
    pub rim: &'a Runs,
    pub geometry: Geometry,
    pub distance: f64,
}

impl Reach<'_> {
    /// The cells of `unknown` that are within the distance.
    pub fn within(&self, device: &Device, unknown: &Runs) -> Result<Runs> {
        let bounds = Rectangle::around(&unknown.union(self.rim));
        let widest = self.widest_margin(bounds);
        let (mut far, mut margin) = (unknown.clone(), IVec2::splat(FIRST_MARGIN).min(widest));
        loop {
            let mut still_far = Vec::new();
            for (cells, window) in windows(&far, margin, bounds) {
                still_far.extend_from_slice(&self.beyond(device, cells, window)?);
            }
            still_far.sort();
            far = still_far.into_iter().collect();
            if far.is_empty() || margin == widest {
                return Ok(unknown.without(&far));
            }
            margin = margin.saturating_mul(IVec2::splat(growth(margin))).min(widest);
        }
    }

    /// Those of `cells` that no part of the rim in `window` is near enough to.
    fn beyond(&self, device: &Device, cells: Runs, window: Rectangle) -> Result<Runs> {
        let Some(found) = self.search(device, window, false)? else { return Ok(cells) };
        let IVec2 { x, y } = window.start;
        let placed = |run: Run| Run { row: run.row + y, start: run.start + x, end: run.end + x };
        Ok(raster::missing(&found.distance)?.map(placed).intersection(&cells))
    }

    /// The proximity of a window's cells to its part of the rim, if it has one.
    fn search(
        &self,
        device: &Device,
        window: Rectangle,
        nearest: bool,
    ) -> Result<Option<Proximity>> {
        let rim = window.crop(self.rim);
        if rim.is_empty() {
            return Ok(None);
        }
        let mut targets = cpu::zeroed::<u8>(window.size().cells())?;
        rim.iter().for_each(|&run| targets[window.indices(run)].fill(1));
        let transform =
            self.geometry.transform.shifted(window.start.x.into(), window.start.y.into());
        let mut options = ProximityOptions::new(Geometry { transform, ..self.geometry });
        (options.max_distance, options.nearest) = (Some(self.distance), nearest);
        proximity(&Grid::from_vec(device, window.size(), targets)?, &options).map(Some)
    }

    /// No two cells within `bounds` and within the distance are more columns and rows apart than this.
    fn widest_margin(&self, bounds: Rectangle) -> IVec2 {
        let affine = self.geometry.transform.affine();
        let least_metres = match self.geometry.surface {
            Surface::Plane { metres_per_unit } => DVec2::splat(metres_per_unit),
            Surface::Ellipsoid { semi_major, flattening, degrees_per_unit } => {
                let radians = degrees_per_unit.to_radians();
                let least_radius = semi_major * (1.0 - flattening).powi(2);
                let latitude = |corner: IVec2| affine.transform_point2(corner.as_dvec2()).y.abs();
                let highest = latitude(bounds.start).max(latitude(bounds.end)) * radians;
                let highest = (highest + self.distance / least_radius).min(90_f64.to_radians());
                DVec2::new(highest.cos(), 1.0) * least_radius * radians
            }
        };
        let steps = DVec2::new(affine.x_axis.length(), affine.y_axis.length()) * least_metres;
        (self.distance / steps + 1.0).as_ivec2().min(bounds.end - bounds.start)
    }
}
