//! The rules of travel on one raster, and the lengths round its cells.

use std::ops::Range;

use glam::DVec2;
use kernels_gpu::cost::{
    Effort, Fan, MOST_REACH, NEIGHBOURS, RAYS, REACH, Stencil, UNREACHED, sides_of,
};

use super::{CostMethod, HALO, Travel};
use crate::device::choice::Cost;
use crate::ops::ground::{Ground, check_upright};
use crate::{Error, Geometry, Result, Size};

#[derive(Clone, Copy)]
pub(crate) struct Model {
    pub size: Size,
    pub(super) effort: Effort,
    pub(super) reach: [u32; 2],
    pub(super) is_smooth: bool,
    pub(super) wraps: bool,
    /// The least cost that is beyond the greatest.
    pub(super) limit: f64,
    geometry: Geometry,
    /// On a globe, the first and the last row whose centres are well short of the poles.
    between_poles: Option<[f64; 2]>,
}

impl Model {
    pub fn new(
        geometry: Geometry,
        size: Size,
        method: CostMethod,
        travel: Travel,
        has_heights: bool,
        max_cost: Option<f64>,
    ) -> Result<Self> {
        let effort = match (travel, has_heights) {
            (Travel::Length, false) => Effort::Level,
            (Travel::Length, true) => Effort::Surface,
            (Travel::WalkAway, true) => Effort::Away,
            (Travel::WalkTowards, true) => Effort::Towards,
            (_, false) => {
                return Err(Error::argument("travel", "walking", "that needs an `elevation`"));
            }
        };
        // A cost that rounds to the greatest is kept.
        let limit = match max_cost {
            Some(most) if most >= 0.0 => {
                f64::from(most as f32).midpoint((most as f32).next_up().into())
            }
            Some(most) => return Err(Error::argument("greatest cost", most, "give 0 or more")),
            None => UNREACHED,
        }
        .min(f32::MAX.into());
        if size.width.max(size.height) > i32::MAX as usize {
            return Err(Error::argument("size", size, "no side may have 2³¹ cells"));
        }
        let Ground { centres, ellipsoid, .. } = Ground::new(geometry, size)?;
        ellipsoid.map_or(Ok(()), |_| check_upright(geometry))?;
        let down = centres.y_axis.y;
        let wraps =
            size.width > 2 && geometry.longitudes(size.width).is_some_and(|(_, is_round)| is_round);
        let [south, north] = [-90.0, 90.0].map(|pole| (pole - centres.translation.y) / down);
        let between_poles = ellipsoid.map(|_| [south.min(north) + 0.25, south.max(north) - 0.25]);
        let reaches = [0.0, 0.5, 1.0].map(|share| {
            let sides = geometry.cell_size(0.5, 0.5 + share * (size.height - 1) as f64);
            (REACH * sides.max_element() / sides)
                .round()
                .min(DVec2::splat(MOST_REACH.into()))
                .as_uvec2()
        });
        let [columns, rows] = reaches[0].max(reaches[1]).max(reaches[2]).to_array();
        Ok(Self {
            reach: [if wraps { columns.min((size.width as u32 - 1) / 2) } else { columns }, rows],
            size,
            effort,
            is_smooth: method == CostMethod::Smooth,
            wraps,
            limit,
            geometry,
            between_poles,
        })
    }

    /// Its `own` rows with their [halo](super::HALO).
    pub fn with_halo(&self, own: &Range<usize>) -> Range<usize> {
        own.start.saturating_sub(HALO)..(own.end + HALO).min(self.size.height)
    }

    /// The cell that holds a place, where whole numbers are centres.
    pub fn cell_at(&self, place: DVec2) -> Option<[usize; 2]> {
        let far = DVec2::new(self.size.width as f64, self.size.height as f64);
        let place = place + 0.5;
        let place = if self.wraps { place.with_x(place.x.rem_euclid(far.x)) } else { place };
        (place.cmpge(DVec2::ZERO).all() && place.cmple(far).all())
            .then(|| place.min(far - 1.0).to_array().map(|it| it as usize))
    }

    /// A warning, for a grid that seems meant to wrap.
    pub fn doubt(&self) -> Option<String> {
        let (span, _) = self.geometry.longitudes(self.size.width)?;
        let across = span / self.size.width as f64;
        (!self.wraps && span + 1.5 * across > 360.0).then(|| {
            format!("The grid spans {span:.4}° of longitude, and not 360, so no way leads from its last column to its first. If one repeats the other, crop it.")
        })
    }

    pub fn has_heights(&self) -> bool {
        self.effort != Effort::Level
    }

    /// The metres east and north of going so many columns and rows from a cell of `row`, as they are half way.
    pub(super) fn step(&self, row: usize, by: DVec2) -> DVec2 {
        let middle = row as f64 + 0.5 * by.y;
        let middle = self.between_poles.map_or(middle, |[least, most]| middle.max(least).min(most));
        let [across, down] = self.geometry.cell_steps(0.5, middle + 0.5);
        across * by.x + down * by.y
    }

    /// One for each row, or on a plane one for all.
    pub(super) fn stencils(&self, rows: Range<usize>) -> Vec<Stencil> {
        let count = if self.between_poles.is_some() { rows.len() } else { 1 };
        rows.take(count).map(|row| self.stencil(row)).collect()
    }

    fn stencil(&self, row: usize) -> Stencil {
        let edges =
            NEIGHBOURS.map(|[right, down]| self.step(row, DVec2::new(right as f64, down as f64)));
        let fan = |index: usize| {
            let [side, corner] = sides_of(index).map(|it| edges[it]);
            let (angle, mut fan) = (side.angle_to(corner), <Fan as bytemuck::Zeroable>::zeroed());
            // At equal angles, so that no direction is far from a ray, however oblong the cells are.
            let (turn, mut heading) = (DVec2::from_angle(angle / (RAYS + 1) as f64), side);
            for ray in 0..RAYS {
                heading = turn.rotate(heading);
                let across =
                    f64::from((side.perp_dot(heading) / heading.perp_dot(corner - side)) as f32)
                        .clamp(0.0, 1.0);
                (fan.across[ray], fan.lengths[ray]) =
                    (across, side.lerp(corner, across).length() as f32);
                fan.shares[ray] = (1.0 - 0.5 / across).max(0.0) as f32;
            }
            fan
        };
        let steps = [self.step(row, DVec2::X), self.step(row, DVec2::Y * 1e-9) * 1e9]
            .map(|it| it.as_vec2().to_array());
        Stencil { edges: edges.map(|it| it.length() as f32), steps, fans: std::array::from_fn(fan) }
    }

    /// Of so many rows. See docs/performance.md.
    pub fn cost(&self, rows: usize, gpu_bytes: u64) -> Cost {
        /// Cells a second, on the level and otherwise.
        const CORE_RATES: [f64; 2] = [8e6, 4e6];
        const GPU_RATES: [f64; 2] = [1e9, 0.4e9];
        let cells = (rows * self.size.width) as f64;
        Cost {
            cpu_seconds: cells / CORE_RATES[usize::from(self.has_heights())],
            // A winding way takes microseconds for each cell along it.
            gpu_seconds: cells / GPU_RATES[usize::from(self.has_heights())] + 0.2,
            in_f64: true,
            bus_bytes: 17 * (rows * self.size.width) as u64,
            gpu_bytes,
        }
    }
}
