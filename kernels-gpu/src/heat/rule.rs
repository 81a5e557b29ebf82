//! What one step does to one cell.
//!
//! A rule rounds a product with a fraction only through its `weigh` argument, a fused multiply-add.
//! Its other operations are exact among subnormal numbers, which lets the CPU stand in for them.

use bytemuck::{Pod, Zeroable};

use crate::Span;
use crate::math::Real;

/// The greatest magnitude of a temperature. It leaves room for sums, and for the CPU's scaling.
pub const HOTTEST: f32 = 1e30;

/// What a cell does in a run. A free cell also counts its neighbours that are not missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Role(pub u8);

impl Role {
    const NEIGHBOURS: u8 = 0b111;
    const FREE: u8 = 0b1000;

    /// A missing cell, or one beyond the border.
    pub const MISSING: Self = Self(0);
    /// A source.
    pub const HELD: Self = Self(0b1_0000);
    /// A cell whose magnitude is above [`HOTTEST`]. No run starts with one.
    pub const TOO_HOT: Self = Self(0b10_0000);
    /// A free cell with four neighbours.
    pub const ORDINARY: Self = Self(Self::FREE | 4);

    /// The role and first temperature of a cell, from its value, its value among the sources (NaN
    /// for none), and the number of its neighbours that are not missing.
    #[inline(always)]
    pub fn assign(value: f32, source: f32, zero_is_source: bool, neighbours: u8) -> (Self, f32) {
        let held = !source.is_nan() & (zero_is_source | (source != 0.0));
        // Adding zero turns -0 into 0, which a step would do to a held cell only at times.
        let first = if held { source + 0.0 } else { value };
        let role = if held { Self::HELD } else { Self(Self::FREE | neighbours) };
        let role = if first.abs() > HOTTEST { Self::TOO_HOT } else { role };
        (if value.is_nan() { Self::MISSING } else { role }, first)
    }

    /// Whether steps change this cell.
    #[inline(always)]
    pub fn is_free(self) -> bool {
        self.0 & Self::FREE != 0
    }

    /// The neighbours that a free cell exchanges heat with, and zero for any other cell.
    #[inline(always)]
    pub fn neighbours(self) -> f32 {
        Self::neighbours_in(self.0.into(), 0)
    }

    /// The same, for the role in one byte of a word.
    #[inline(always)]
    pub fn neighbours_in(word: u32, byte: usize) -> f32 {
        // The count goes into the bits of a float that stand for units, with no shift if it lies low
        // enough. A GPU converts integers at an eighth of this speed.
        let (word, place) = if byte < 3 { (word, 8 * byte) } else { (word >> 24, 0) };
        let carrier = (1_u32 << (23 - place)) as f32;
        f32::from_bits(carrier.to_bits() | word & u32::from(Self::NEIGHBOURS) << place) - carrier
    }
}

/// The roles of a lane's four cells.
#[derive(Clone, Copy, PartialEq)]
pub struct Roles(u32);

impl Roles {
    pub const MISSING: Self = Self::all(Role::MISSING.0);
    pub const ORDINARY: Self = Self::all(Role::ORDINARY.0);

    const fn all(bits: u8) -> Self {
        Self(u32::from_le_bytes([bits; 4]))
    }

    /// # Safety
    /// As [`Span::load`].
    #[inline(always)]
    pub unsafe fn read(roles: Span<Role>, index: usize) -> Self {
        // SAFETY: by this function's contract.
        Self(u32::from_le_bytes(unsafe { roles.cast().load(index) }))
    }

    #[inline(always)]
    pub fn neighbours(self) -> [f32; 4] {
        core::array::from_fn(|byte| Role::neighbours_in(self.0, byte))
    }

    /// One for each cell that has neighbours, and zero for any other.
    #[inline(always)]
    pub fn freedom(self) -> [f32; 4] {
        self.neighbours().map(|count| if_linked(count, 1.0))
    }

    #[inline(always)]
    pub fn any_free(self) -> bool {
        self.0 & Self::all(Role::FREE).0 != 0
    }

    #[inline(always)]
    pub fn any_too_hot(self) -> bool {
        self.0 & Self::all(Role::TOO_HOT.0).0 != 0
    }

    /// Whether any is neither free nor held.
    #[inline(always)]
    pub fn any_missing(self) -> bool {
        const { assert!(Role::HELD.0 == Role::FREE << 1) };
        !(self.0 | self.0 >> 1) & Self::all(Role::FREE).0 != 0
    }
}

/// `value`, from 0 to 1, for a cell that has [`Role::neighbours`], and zero for any other.
#[inline(always)]
pub fn if_linked(neighbours: f32, value: f32) -> f32 {
    neighbours.min(value)
}

/// A cell's temperature, and those of its neighbours.
#[derive(Clone, Copy)]
pub struct Cross {
    pub centre: f32,
    pub left: f32,
    pub right: f32,
    pub up: f32,
    pub down: f32,
}

impl Cross {
    /// The sum of the neighbours, by diagonal pairs: each pair also serves a second cell.
    #[inline(always)]
    pub fn around(self) -> f32 {
        (self.left + self.up) + (self.right + self.down)
    }
}

/// What stands in a missing cell under [`even`]: it adds nothing to a sum.
pub const EVEN_BLANK: f32 = 0.0;

/// A step at one rate in all directions. `rate` is zero for a cell that is not free.
#[inline(always)]
pub fn even(
    centre: f32,
    around: f32,
    neighbours: f32,
    rate: f32,
    mut weigh: impl FnMut(f32, f32, f32) -> f32,
) -> f32 {
    weigh(rate, Real::mul_add(-neighbours, centre, around), centre)
}

/// The rates at which the cells of one row exchange heat with their neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Rates {
    pub across: f32,
    pub up: f32,
    pub down: f32,
    /// Makes them one 16-byte access.
    pub padding: f32,
}

impl Rates {
    /// A GPU's table has one for each row of the grid, and this many of any value before them and after.
    pub const MARGIN: usize = 32;
}

/// What stands in a missing cell under [`uneven`]: it spoils every difference that it is part of.
pub const UNEVEN_BLANK: f32 = f32::NAN;

/// A step on cells that are not square. `freedom` is one for a free cell, and zero for any other.
#[inline(always)]
pub fn uneven(
    cross: Cross,
    rates: Rates,
    freedom: f32,
    weigh: impl FnMut(f32, f32, f32) -> f32,
) -> f32 {
    let Cross { centre, left, right, up, down } = cross;
    let rises = [rise(left, centre), rise(centre, right), rise(up, centre), rise(centre, down)];
    risen(centre, rises, rates, freedom, weigh)
}

/// The same, from the rises rightwards and downwards across a cell's sides.
#[inline(always)]
pub fn risen(
    centre: f32,
    [left, right, up, down]: [f32; 4],
    rates: Rates,
    freedom: f32,
    mut weigh: impl FnMut(f32, f32, f32) -> f32,
) -> f32 {
    let gain = weigh(rates.across, right - left, 0.0);
    let gain = weigh(rates.down, down, gain);
    let gain = weigh(rates.up, -up, gain);
    Real::mul_add(freedom, gain, centre)
}

/// The difference between two neighbours, or zero if either is missing.
#[inline(always)]
pub fn rise(from: f32, to: f32) -> f32 {
    let rise = to - from;
    if rise.is_nan() { 0.0 } else { rise }
}
