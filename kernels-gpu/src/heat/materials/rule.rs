//! What one step does to one cell among materials.
//!
//! Two neighbours work out the same heat for the face between them, so what one loses the other gains.

use bytemuck::{Pod, Zeroable};

use super::Scalar;
use crate::math::Real;

/// The diffusivity between two cells: their harmonic mean, as for resistances in series (Patankar, 1980).
/// It is zero if either is zero or missing.
#[inline(always)]
pub fn between(one: f32, other: f32) -> f64 {
    let (one, other) = (f64::from(one), f64::from(other));
    if (one > 0.0) & (other > 0.0) { 2.0 * one * other / (one + other) } else { 0.0 }
}

/// What is the same for the cells of a row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// For a diffusivity of 1, the heat that a degree drives in a step through a cell's right and lower face.
    pub across: f64,
    pub down: f64,
    /// The degrees by which a unit of that heat warms a cell: the inverse of its area.
    pub warming: f64,
}

/// The conductances of a cell's right and lower faces. Their signs say what the cell is.
#[derive(Clone, Copy)]
pub struct Faces<F> {
    /// Its sign bit is set if the cell is held or missing.
    pub across: F,
    /// Its sign bit is set if the cell is missing.
    pub down: F,
}

impl<F: Scalar> Faces<F> {
    /// Of a missing cell, or one beyond the border.
    #[inline(always)]
    pub fn closed() -> Self {
        Self { across: -F::ZERO, down: -F::ZERO }
    }
}

/// A row's `warming` for a cell with this stored [`Faces::across`].
#[inline(always)]
pub fn if_free<F: Scalar>(across: F, warming: F) -> F {
    if across.has_sign() { F::ZERO } else { warming }
}

/// A cell's next temperature. `rises` are rightwards and downwards across its left, right, upper and lower
/// faces, which have these `conductances`.
#[inline(always)]
pub fn step<F: Scalar>(centre: F, rises: [F; 4], conductances: [F; 4], warming: F) -> F {
    warmed(centre, core::array::from_fn(|face| conductances[face] * rises[face]), warming)
}

/// The same, from the products of those.
#[inline(always)]
pub fn warmed<F: Scalar>(centre: F, [left, right, up, down]: [F; 4], warming: F) -> F {
    Real::mul_add(warming, (right - left) + (down - up), centre)
}
