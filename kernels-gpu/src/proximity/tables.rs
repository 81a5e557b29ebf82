//! The metrics' tables. Each device makes its own, so the host has nothing to wait for.

use glam::DVec2;

use super::Stage;
use super::evaluate::limited;
use super::metric::Flat;
use crate::SpanMut;
use crate::geodesy::{Angle, Ellipsoid};

/// Makes the table of [`near::Params::lengths`](super::near::Params::lengths).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lengths {
    pub flat: Flat,
    pub limit: f32,
    pub lengths: SpanMut<f32>,
}

impl Stage for Lengths {
    #[inline(always)]
    fn items(&self) -> usize {
        self.lengths.len()
    }

    #[inline(always)]
    unsafe fn run(&self, squared: usize) {
        // SAFETY: the entry is this item's alone.
        unsafe { self.lengths.set(squared, limited(self.flat.length(squared as f64), self.limit)) }
    }
}

/// Rows along parallels, and columns along meridians.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Graticule {
    pub ellipsoid: Ellipsoid,
    pub first_latitude: f64,
    /// Degrees from one column to the next, and from one row to the next.
    pub steps: DVec2,
    /// 1 or -1 if the grid lies round a pole, with rows taken as running north; otherwise 0.
    pub pole: f64,
}

impl Graticule {
    /// 1 if the rows run north, and -1 if they run south.
    #[inline(always)]
    pub fn upward(&self) -> f64 {
        if self.steps.y > 0.0 { 1.0 } else { -1.0 }
    }
}

/// Makes the tables of a [`Round`](super::metric::Round). An item is a row and a gap.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Angles {
    pub graticule: Graticule,
    pub rows: SpanMut<[f64; 2]>,
    pub spans: SpanMut<f64>,
}

impl Stage for Angles {
    #[inline(always)]
    fn items(&self) -> usize {
        self.rows.len().max(self.spans.len())
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let Graticule { ellipsoid, first_latitude, steps, pole } = self.graticule;
        let latitude = self.graticule.upward() * (first_latitude + steps.y * item as f64);
        let Angle { sin, cos } = ellipsoid.reduce(Angle::from_degrees(latitude));
        let height = if sin * pole > 0.5 { -cos * cos / (sin + pole) } else { sin - pole };
        // SAFETY: the entries are in bounds, and this item's alone.
        unsafe {
            if item < self.rows.len() {
                self.rows.set(item, [ellipsoid.polar() * height, cos]);
            }
            if item < self.spans.len() {
                self.spans.set(item, Angle::span_of(steps.x * item as f64));
            }
        }
    }
}
