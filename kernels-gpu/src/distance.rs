//! The distance from one origin to every cell.
//!
//! Cells are named by their whole number of columns and rows from the cell nearest the origin. Those
//! are exact in f64, so a cell gets the same bits in whichever window it is computed.

use glam::DVec2;

use crate::geodesy::{Angle, Ellipsoid, Line};
use crate::intrinsics::thread;
use crate::math::Real;
use crate::{SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 256;
/// The cells that one thread of [`PLANAR`] owns.
pub const QUAD: usize = 4;

/// A way to measure from the origin to a cell.
pub trait Field: Copy + Sync {
    /// The ground distances of `N` cells of a row, from `first` on.
    fn ground<const N: usize>(&self, first: DVec2) -> [f32; N];

    /// The straight line to the point `elevation` metres above a cell.
    fn slant(&self, cell: DVec2, elevation: f32) -> f32;
}

/// An affine map from columns and rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axes {
    pub column_step: DVec2,
    pub row_step: DVec2,
    pub base: DVec2,
}

impl Axes {
    #[inline(always)]
    fn at(&self, column: f64, row: f64) -> DVec2 {
        let step = |from: DVec2, by: DVec2, count: f64| {
            DVec2::new(Real::mul_add(by.x, count, from.x), Real::mul_add(by.y, count, from.y))
        };
        step(step(self.base, self.row_step, row), self.column_step, column)
    }
}

/// Distances on a plane.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plane {
    /// Gives the step from the origin, turned so that rows run along x.
    pub axes: Axes,
    /// The origin's, for slant distances.
    pub elevation: f64,
}

impl Plane {
    #[inline(always)]
    fn squared(&self, column: f64, row: f64) -> f64 {
        let (x, y) = (self.axes.at(column, row).x, self.axes.at(0.0, row).y);
        Real::mul_add(x, x, y * y)
    }
}

impl Field for Plane {
    #[inline(always)]
    fn ground<const N: usize>(&self, first: DVec2) -> [f32; N] {
        let mut cells = [0.0; N];
        for index in 0..N {
            cells[index] = Real::sqrt(self.squared(first.x + index as f64, first.y) as f32);
        }
        cells
    }

    #[inline(always)]
    fn slant(&self, cell: DVec2, elevation: f32) -> f32 {
        let rise = f64::from(elevation) - self.elevation;
        Real::sqrt(Real::mul_add(rise, rise, self.squared(cell.x, cell.y)) as f32)
    }
}

/// Distances on an ellipsoid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Globe {
    ellipsoid: Ellipsoid,
    /// Gives the longitude east of the origin, and the latitude, in degrees.
    axes: Axes,
    /// The origin's reduced latitude.
    origin: Angle,
    /// The origin in its meridian's plane, elevation included.
    eye: DVec2,
}

impl Globe {
    /// For an origin at this latitude and elevation.
    pub fn new(ellipsoid: Ellipsoid, axes: Axes, latitude: f64, elevation: f64) -> Self {
        let origin = ellipsoid.reduce(Angle::from_degrees(latitude));
        Self { ellipsoid, axes, origin, eye: in_space(&ellipsoid, latitude, elevation) }
    }

    #[inline(always)]
    fn reduced(&self, latitude: f64) -> Angle {
        self.ellipsoid.reduce(Angle::from_degrees(latitude))
    }

    /// Measures cells of a row, given the reduced latitude of each place.
    #[inline(always)]
    fn measure<const N: usize>(&self, first: DVec2, reduced: impl Fn(DVec2) -> Angle) -> [f32; N] {
        self.ellipsoid.measure(
            #[inline(always)]
            |index| {
                let place = self.axes.at(first.x + f64::from(index as u32), first.y);
                Line { from: self.origin, to: reduced(place), span: Angle::span_of(place.x) }
            },
        )
    }
}

/// Metres from the axis and above the equator's plane.
#[inline(always)]
fn in_space(ellipsoid: &Ellipsoid, latitude: f64, elevation: f64) -> DVec2 {
    let normal = Angle::from_degrees(latitude);
    let reduced = ellipsoid.reduce(normal);
    let ground = DVec2::new(reduced.cos, ellipsoid.polar() * reduced.sin) * ellipsoid.radius;
    ground + DVec2::new(normal.cos.abs(), normal.sin) * elevation
}

impl Field for Globe {
    #[inline(always)]
    fn ground<const N: usize>(&self, first: DVec2) -> [f32; N] {
        // Most rows are parallels, whose cells share their latitude.
        if N > 1 && self.axes.column_step.y == 0.0 {
            let shared = self.reduced(self.axes.at(first.x, first.y).y);
            return self.measure(first, |_| shared);
        }
        self.measure(
            first,
            #[inline(always)]
            |place| self.reduced(place.y),
        )
    }

    #[inline(always)]
    fn slant(&self, cell: DVec2, elevation: f32) -> f32 {
        let place = self.axes.at(cell.x, cell.y);
        let point = in_space(&self.ellipsoid, place.y, f64::from(elevation));
        let around = point.x * self.eye.x * Angle::span_of(place.x);
        Real::sqrt((point.distance_squared(self.eye) + around) as f32)
    }
}

/// Parameters of every kernel here.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<F> {
    pub field: F,
    /// The name of the window's first cell.
    pub first: DVec2,
    /// Cells in a row of the window.
    pub width: f64,
    /// 1 / `width`.
    pub per_width: f64,
    /// The window's cells. For slant distances they come as elevations.
    pub cells: SpanMut<f32>,
}

impl<F> Params<F> {
    /// The column and row in the window of the cell with this index.
    #[inline(always)]
    fn locate(&self, index: usize) -> DVec2 {
        let row = Real::floor((index as f64 + 0.5) * self.per_width);
        DVec2::new(Real::mul_add(row, -self.width, index as f64), row)
    }
}

/// # Safety
/// `cells` is alive and 16-byte aligned, and nothing else uses it meanwhile.
#[inline(always)]
unsafe fn ground_by_quads(p: Params<Plane>) {
    let index = thread::index_1d() * QUAD;
    let mut cell = p.locate(index);
    if index + QUAD <= p.cells.len() && cell.x <= p.width - QUAD as f64 {
        // SAFETY: the quad is in bounds, aligned, and this thread's alone.
        return unsafe { p.cells.store(index, p.field.ground::<QUAD>(p.first + cell)) };
    }
    // The quad runs over the end of a row.
    for index in index..p.cells.len().min(index + QUAD) {
        // SAFETY: the cell is in bounds, and this thread's alone.
        unsafe { p.cells.store(index, p.field.ground::<1>(p.first + cell)) };
        cell = if cell.x + 1.0 < p.width { cell + DVec2::X } else { DVec2::new(0.0, cell.y + 1.0) };
    }
}

/// # Safety
/// `cells` is alive, and nothing else uses it meanwhile.
#[inline(always)]
unsafe fn ground<F: Field>(p: Params<F>) {
    let index = thread::index_1d();
    if index < p.cells.len() {
        // SAFETY: the cell is in bounds, and this thread's alone.
        unsafe { p.cells.store(index, p.field.ground::<1>(p.first + p.locate(index))) }
    }
}

/// # Safety
/// As [`ground`].
#[inline(always)]
unsafe fn slant<F: Field>(p: Params<F>) {
    let index = thread::index_1d();
    if index < p.cells.len() {
        // SAFETY: the cell is in bounds, and this thread's alone.
        unsafe { p.cells.set(index, p.field.slant(p.first + p.locate(index), p.cells.get(index))) }
    }
}

kernel! {
    /// Each thread writes [`QUAD`] cells.
    pub const PLANAR = distance_planar(Params<Plane>) => ground_by_quads;
    /// Each thread writes one cell.
    pub const GEODESIC = distance_geodesic(Params<Globe>) => ground::<Globe>;
    /// Each thread replaces one elevation.
    pub const PLANAR_SLANT = distance_planar_slant(Params<Plane>) => slant::<Plane>;
    /// Each thread replaces one elevation.
    pub const GLOBE_SLANT = distance_globe_slant(Params<Globe>) => slant::<Globe>;
}
