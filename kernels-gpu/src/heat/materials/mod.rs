//! Heat diffusion with a diffusivity for each cell, in either float.
//!
//! A run keeps its temperatures in [`Layout`](super::Layout)'s padded rows, with zero in missing cells,
//! beside the [`Faces`] of each cell.

pub mod layout;
pub mod rule;
pub mod tile;

use core::ops::{Add, Mul, Neg, Sub};

pub use rule::Faces;

use super::double::layout::Float;
use super::tuning::{MATERIAL_DOUBLE_TILE, MATERIAL_TILE, MaterialTile};
use crate::Kernel;
use crate::math::Real;

/// A float that a run computes in.
pub trait Scalar:
    Float + Real + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    const ZERO: Self;
    const TILE: MaterialTile;
    const FACES: Kernel<layout::Prepare<Self>>;
    const TILES: Kernel<tile::Params<Self>>;
    const RESULT: Kernel<layout::Export<Self>>;

    fn magnitude(self) -> Self;
    /// Whether the sign bit is set, as it also is in -0.
    fn has_sign(self) -> bool;
}

macro_rules! scalar {
    ($float:ident, $tile:expr, $faces:ident, $tiles:ident, $result:ident) => {
        impl Scalar for $float {
            const ZERO: Self = 0.0;
            const TILE: MaterialTile = $tile;
            const FACES: Kernel<layout::Prepare<Self>> = layout::$faces;
            const TILES: Kernel<tile::Params<Self>> = tile::$tiles;
            const RESULT: Kernel<layout::Export<Self>> = layout::$result;

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn has_sign(self) -> bool {
                self.is_sign_negative()
            }
        }
    };
}

scalar!(f32, MATERIAL_TILE, HEAT_FACES_F32, HEAT_MATERIAL_TILES_F32, HEAT_MATERIAL_RESULT_F32);
scalar!(
    f64,
    MATERIAL_DOUBLE_TILE,
    HEAT_FACES_F64,
    HEAT_MATERIAL_TILES_F64,
    HEAT_MATERIAL_RESULT_F64
);
