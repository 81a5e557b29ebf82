//! How far a site is from a cell: on the plane, and on the ellipsoid.

use glam::DVec2;

use crate::Span;
use crate::geodesy::{Angle, Ellipsoid, Line, bearing};
use crate::math::Real;

/// A point as seen from one column. A cell of that column is a site with nothing across.
#[derive(Clone, Copy)]
pub struct Site {
    /// Grows with the row.
    pub along: f64,
    /// On an ellipsoid, the distance from its axis.
    pub outward: f64,
    /// Grows with the number of columns between the site and the column.
    pub across: f64,
}

/// Distances between cells.
pub trait Metric: Copy + Sync {
    /// Whether the shortest way between two cells keeps to the rows between them.
    const IS_FLAT: bool = false;
    /// Whether [`lengths`](Self::lengths) gives NaN for a long line.
    const IS_QUICK: bool = false;

    /// The whole columns in a full turn, if a row's two ends can be nearer each other round the back.
    fn period(&self) -> Option<u32>;

    /// The cell in `row`, `gap` columns away.
    ///
    /// # Safety
    /// The metric's tables are alive on this device, and the raster has such a row and such a gap.
    unsafe fn site(&self, row: u32, gap: u32) -> Site;

    /// The site of `row` with no gap, for a caller that also counts rows in `f64`.
    ///
    /// # Safety
    /// As [`site`](Self::site).
    #[inline(always)]
    unsafe fn cell(&self, row: u32, _count: f64) -> Site {
        // SAFETY: by this function's contract.
        unsafe { self.site(row, 0) }
    }

    /// A measure that grows with the distance from `cell` to `site`.
    fn cost(&self, cell: Site, site: Site) -> f64;

    /// Whether, of three sites in the order of their rows, the middle one is nowhere the nearest.
    fn hides(&self, sites: [Site; 3]) -> bool;

    /// The distances from `cell` to `N` sites.
    fn lengths<const N: usize>(&self, cell: Site, site: impl Fn(usize) -> Site) -> [f32; N];

    /// The bearing from a cell in row `from` to the one in row `to`, `columns` further on.
    ///
    /// # Safety
    /// As [`site`](Self::site).
    unsafe fn bearing(&self, from: u32, to: u32, columns: i32) -> f32;
}

/// `count as f64`, by one addition. A GPU converts at a quarter of the rate at which it adds.
#[inline(always)]
pub(super) fn real(count: u32) -> f64 {
    const UNIT_PLACE: f64 = (1_u64 << 52) as f64;
    f64::from_bits(UNIT_PLACE.to_bits() | u64::from(count)) - UNIT_PLACE
}

/// How sharply the cost bends at the middle site, as seen from that site's own row. On the plane it is
/// positive exactly when the site is the nearest somewhere. `middle` is its own cost from there.
#[inline(always)]
fn bend(metric: &impl Metric, [a, b, c]: [Site; 3], middle: f64) -> Bend {
    let cell = Site { across: 0.0, ..b };
    let steps = [b.along - a.along, c.along - b.along];
    let rises = [middle - metric.cost(cell, a), metric.cost(cell, c) - middle];
    Bend { bend: rises[1] * steps[0] - rises[0] * steps[1], steps, first_rise: rises[0] }
}

struct Bend {
    bend: f64,
    steps: [f64; 2],
    first_rise: f64,
}

/// Rectangular cells on a plane. The cost is the squared distance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flat {
    /// A cell's width and height in `unit`s. Squares are 1 by 1, which keeps their costs whole.
    pub sides: DVec2,
    pub unit: f64,
    /// The step from one column to the next, east and north.
    pub column_step: DVec2,
    /// Likewise, from one row to the next.
    pub row_step: DVec2,
}

impl Flat {
    /// The distance that has this cost.
    #[inline(always)]
    pub fn length(&self, cost: f64) -> f32 {
        (Real::sqrt(cost) * self.unit) as f32
    }
}

impl Metric for Flat {
    const IS_FLAT: bool = true;

    #[inline(always)]
    fn period(&self) -> Option<u32> {
        None
    }

    #[inline(always)]
    unsafe fn site(&self, row: u32, gap: u32) -> Site {
        // A GPU takes a slow path for the root of zero, and this one rounds to zero too.
        const NEGLIGIBLE: f64 = 1e-200;
        let across = real(gap) * self.sides.x;
        let across = Real::mul_add(across, across, NEGLIGIBLE);
        Site { along: real(row) * self.sides.y, outward: 0.0, across }
    }

    #[inline(always)]
    unsafe fn cell(&self, _: u32, count: f64) -> Site {
        Site { along: count * self.sides.y, outward: 0.0, across: 0.0 }
    }

    #[inline(always)]
    fn cost(&self, cell: Site, site: Site) -> f64 {
        let along = site.along - cell.along;
        Real::mul_add(along, along, site.across)
    }

    #[inline(always)]
    fn hides(&self, sites @ [_, middle, _]: [Site; 3]) -> bool {
        bend(self, sites, middle.across).bend <= 0.0
    }

    #[inline(always)]
    fn lengths<const N: usize>(&self, cell: Site, site: impl Fn(usize) -> Site) -> [f32; N] {
        let mut lengths = [0.0; N];
        for index in 0..N {
            lengths[index] = self.length(self.cost(cell, site(index)));
        }
        lengths
    }

    #[inline(always)]
    unsafe fn bearing(&self, from: u32, to: u32, columns: i32) -> f32 {
        let step = self.column_step * f64::from(columns) + self.row_step * (real(to) - real(from));
        bearing(step.x, step.y)
    }
}

/// Rows along parallels of an ellipsoid. The cost is the squared chord, in equatorial radii.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round {
    pub ellipsoid: Ellipsoid,
    /// For each row: a site's `along` and `outward`. `along` is the height above the equator's plane,
    /// less `base`, with the ellipsoid turned over if the rows run south.
    pub rows: Span<[f64; 2]>,
    /// For each gap from 0 to the width: a site's `across`, the [span](Angle::span_of) of its longitude.
    pub spans: Span<f64>,
    /// Keeps the heights near a pole precise, where they hardly differ.
    pub base: f64,
    /// 1 / (1 − f) if the rows run north, and its negative if they run south.
    pub sine_per_height: f64,
    /// The whole columns in 360°, or [`NONE`](super::NONE) if the rows reach less than half way round.
    pub period: u32,
    pub columns_run_east: bool,
}

impl Round {
    #[inline(always)]
    fn line(&self, cell: Site, site: Site) -> Line {
        let latitude = |site: Site| Angle {
            sin: (site.along + self.base) * self.sine_per_height,
            cos: site.outward,
        };
        Line { from: latitude(cell), to: latitude(site), span: site.across }
    }
}

impl Metric for Round {
    #[inline(always)]
    fn period(&self) -> Option<u32> {
        (self.period != super::NONE).then_some(self.period)
    }

    #[inline(always)]
    unsafe fn site(&self, row: u32, gap: u32) -> Site {
        // SAFETY: by this function's contract; a row's entry is 16 bytes, and aligned to them.
        unsafe {
            let [[along, outward]] = self.rows.load(row as usize);
            Site { along, outward, across: self.spans.get(gap as usize) }
        }
    }

    #[inline(always)]
    fn cost(&self, cell: Site, site: Site) -> f64 {
        let (along, outward) = (site.along - cell.along, site.outward - cell.outward);
        let around = site.outward * site.across * cell.outward;
        Real::mul_add(along, along, Real::mul_add(outward, outward, around))
    }

    /// In the column's meridian plane, the points as far from one site as from the next are a line.
    /// The middle site is the nearest in a wedge between two such lines, which reaches the surface if
    /// it opens outward from a tip inside the ellipse. On a sphere that tip is always the centre.
    #[inline(always)]
    fn hides(&self, sites @ [a, b, _]: [Site; 3]) -> bool {
        let Bend { bend, steps, first_rise } = bend(self, sites, b.outward * b.across * b.outward);
        let (half_bulge, height) = (0.5 * self.ellipsoid.bulge, b.along + self.base);
        let skew = 2.0 * half_bulge * (steps[0] + steps[1]) * steps[1];
        // The tip's coordinates, each times `opening`.
        let opening = bend + skew * steps[0];
        let outward = b.outward * skew * steps[0];
        let upward = (0.5 * first_rise + height * steps[0]) * skew
            - half_bulge * (a.along + self.base + height) * bend;
        let upward = upward * self.sine_per_height;
        !(opening > 0.0 && outward * outward + upward * upward < opening * opening)
    }

    #[inline(always)]
    fn lengths<const N: usize>(&self, cell: Site, site: impl Fn(usize) -> Site) -> [f32; N] {
        self.ellipsoid.measure(
            #[inline(always)]
            |index| self.line(cell, site(index)),
        )
    }

    #[inline(always)]
    unsafe fn bearing(&self, from: u32, to: u32, columns: i32) -> f32 {
        let gap = columns.unsigned_abs();
        let backward = (columns < 0) != (2 * gap > self.period);
        // SAFETY: by this function's contract.
        let line = unsafe { self.line(self.site(from, 0), self.site(to, gap)) };
        self.ellipsoid.bearing(line, backward == self.columns_run_east)
    }
}

/// [`Round`] for short lines alone, which takes a GPU a third of the registers.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Short(pub Round);

impl Metric for Short {
    const IS_QUICK: bool = true;

    #[inline(always)]
    fn period(&self) -> Option<u32> {
        self.0.period()
    }

    #[inline(always)]
    unsafe fn site(&self, row: u32, gap: u32) -> Site {
        // SAFETY: the contract is the same.
        unsafe { self.0.site(row, gap) }
    }

    #[inline(always)]
    fn cost(&self, cell: Site, site: Site) -> f64 {
        self.0.cost(cell, site)
    }

    #[inline(always)]
    fn hides(&self, sites: [Site; 3]) -> bool {
        self.0.hides(sites)
    }

    #[inline(always)]
    fn lengths<const N: usize>(&self, cell: Site, site: impl Fn(usize) -> Site) -> [f32; N] {
        core::array::from_fn(|index| self.0.ellipsoid.short_length(self.0.line(cell, site(index))))
    }

    #[inline(always)]
    unsafe fn bearing(&self, from: u32, to: u32, columns: i32) -> f32 {
        // SAFETY: the contract is the same.
        unsafe { self.0.bearing(from, to, columns) }
    }
}
